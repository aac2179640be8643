/* Judges sweeps: which allocators empty their cache on the way to each allocation. */
#ifndef ANALYZER_EMPTYING_H
#define ANALYZER_EMPTYING_H

#include "detect/analysis.h"
#include "detect/sweeps.h"

enum emptying {
    DOES_NOT_EMPTY,
    EMPTIES_OR_REPLACES, /* the trace fits a cache as well as one buffer that is made anew */
    EMPTIES_ITSELF,
};

/* A function of one process that frees on one path and then allocates on another, whoever calls it. */
struct allocator {
    enum emptying emptying;
    uint64_t path;               /* the path_hash() of its allocation */
    uint64_t fewest_cycles;      /* that make its sweeps a loop */
    const struct sweeps *sample; /* those of its busiest caller */
};

struct allocators;

/* Judges the sweeps so far. */
struct allocators *allocators_judge(struct analysis *analysis, struct sweep_watch *watch);
/* Returns the allocator through which the site allocates, if it empties itself or may; else NULL. */
const struct allocator *allocators_find(const struct allocators *allocators, const struct site *site);
void allocators_free(struct allocators *allocators);

#endif
