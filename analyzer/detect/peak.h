/* What filled each device when most was in use. What a pool keeps idle is not in use. */
#ifndef ANALYZER_PEAK_H
#define ANALYZER_PEAK_H

#include "detect/roles.h"

struct range_bytes {
    const char *name; /* of the innermost range in which the blocks were made, or NULL for none */
    uint64_t bytes, count;
};

struct peak {
    const struct device *device;
    uint64_t time, bytes;
    uint64_t event;    /* how many events a replay has applied by then */
    struct load *load; /* its sites include the pools' idle memory; it has no threads */
    struct roles roles;
    GPtrArray *advice; /* sentences */
    GArray *ranges;    /* struct range_bytes, largest first; empty if the program has no ranges */
};

/* Returns a struct peak for each device that was used, in the order of their names. The analysis must have
 * been replayed. A slab looks like memory in use until a pool divides it, so this replays the job again, and
 * once more if it has ranges. */
GPtrArray *peaks_find(struct analysis *analysis);

/* peak_ranges.c: fills in the ranges of the peaks. */
void peaks_add_ranges(struct analysis *analysis, GPtrArray *peaks);

#endif
