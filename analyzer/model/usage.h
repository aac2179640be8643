/* What each site allocated, held at its device's peak, and left behind. */
#ifndef ANALYZER_USAGE_H
#define ANALYZER_USAGE_H

#include "model/model.h"

enum measure {
    MEASURE_ALLOCATED,
    MEASURE_PEAK,
    MEASURE_LIVE,
    MEASURE_RECLAIMED,
    MEASURE_COUNT,
};

struct usage {
    const struct site *site;
    uint64_t bytes[MEASURE_COUNT], blocks[MEASURE_COUNT];
};

/* Returns a struct usage for each site of memory, after the replay. At the peak and at the end a slab's bytes
 * go to the blocks inside it, so those measures add up to what the drivers held. */
GArray *usage_collect(struct model *model);
void usage_add(struct usage *sum, const struct usage *usage);

#endif
