/* A line that frees its blocks as it goes has only young survivors, and those show no trend. Its count of
 * live blocks can climb all the same. These tell of the ways in which that proves growth. */
#ifndef ANALYZER_CLIMBING_H
#define ANALYZER_CLIMBING_H

#include "detect/trend.h"

enum climb {
    CLIMB_UNPROVEN,
    CLIMB_BY_RENEWAL, /* each round replaces all the blocks and adds more, as hooks do that pile up */
    CLIMB_BY_THREADS, /* one thread after another was abandoned with blocks in hand */
};

/* Judges the sample's path, which did not grow by the trend of its survivors. The sample's list must be
 * empty, and may be filled. `all` are the paths of every line. */
enum climb climb_of(const struct sample *sample, const GPtrArray *all);

#endif
