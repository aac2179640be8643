/* What each site allocated, held at its device's peak, and left behind. */
#ifndef ANALYZER_USAGE_H
#define ANALYZER_USAGE_H

#include "model/model.h"

enum measure {
    MEASURE_ALLOCATED,
    MEASURE_PEAK,
    MEASURE_LIVE,
    MEASURE_RECLAIMED,
    MEASURE_POOLED, /* handed out by pools, whereas MEASURE_ALLOCATED is what the drivers handed out */
    MEASURE_COUNT,
};

struct usage {
    const struct site *site;
    uint64_t bytes[MEASURE_COUNT], blocks[MEASURE_COUNT];
};

/* Returns a struct usage for each site of memory, after the replay. At the peak and at the end a slab's bytes
 * go to the blocks inside it, so those measures add up to what the drivers held. */
GArray *usage_collect(struct model *model);
/* Adds every measure of `usage` to `sum`. */
void usage_add(struct usage *sum, const struct usage *usage);
/* Returns a new string that names the innermost box of the site's stack in a flame graph of `measure`: its
 * call, its pool, or the pool that keeps its bytes idle. */
char *usage_box_name(const struct job *job, const struct site *site, enum measure measure);

#endif
