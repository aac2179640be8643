/* Signs that a line which grows steadily is a cache that fills, a loader or a first pass. Each takes one
 * thread's survivors, and the series of their rises. */
#ifndef ANALYZER_FIRST_LOOP_H
#define ANALYZER_FIRST_LOOP_H

#include "detect/run.h"
#include "detect/series.h"

/* Until a bounded cache is full, or a pass is over, it grows just as a leak does. A process that was stopped
 * before that cannot show more, so the sizes or a function's name are believed for a while. */
bool may_be_in_first_filling(const struct sample *sample, struct run run, const struct series *series);

/* Only a cache both avoids the sizes that it has, and skips the rounds that ask for one of those. */
bool is_cache_by_size_near_its_limit(const struct sample *sample, struct run run,
                                     const struct series *series);

/* The program's first loop has ended, and what came next may well use its blocks. They are a model's weights,
 * or what a first pass had made when the next part of the work did not fit. */
bool was_first_part_of_work(const struct sample *sample, struct run run, const struct series *series);

#endif
