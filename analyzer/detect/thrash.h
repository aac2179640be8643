/* What the rules of the thrash detector hand to its wording. */
#ifndef ANALYZER_THRASH_H
#define ANALYZER_THRASH_H

#include "detect/analysis.h"

/* The facts of a `gc-loop`, `flush-retry` or `churn`, summed over its processes. */
struct thrashing {
    struct finding *finding;
    const struct site *site; /* the busiest */
    uint32_t free_stack;     /* that goes with it */
    uint64_t driver_time;
    uint64_t resized_cycles; /* that the finding's count leaves out */
    bool may_be_cache;       /* it is churn only because a cache that empties itself is not proven */
};

/* Who frees the blocks of a `sawtooth`. */
enum late_freer {
    FREER_PROGRAM, /* as after a backward pass, which is no finding */
    FREER_JAVA,
    FREER_PYTHON,
    FREER_OTHER_THREAD,
};

/* The facts of a `sawtooth`, summed over its processes. */
struct late_frees {
    struct finding *finding;
    enum late_freer freer;
    uint64_t highest_ramp, driver_time;
};

/* thrash_wording.c: these write the finding's message and advice. */
void thrashing_tell(struct analysis *analysis, const struct thrashing *thrashing);
void late_frees_tell(struct analysis *analysis, const struct late_frees *late_frees);

#endif
