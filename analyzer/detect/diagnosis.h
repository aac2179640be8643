/* Why a device was full. `oom` and `oversub` both ask here, so they cannot disagree. */
#ifndef ANALYZER_DIAGNOSIS_H
#define ANALYZER_DIAGNOSIS_H

#include "detect/analysis.h"

enum cause {
    CAUSE_ADDRESS_SPACE,
    CAUSE_HOST_REQUEST,
    CAUSE_ONE_REQUEST, /* it alone is larger than the device */
    CAUSE_GROWTH,
    CAUSE_JOIN,        /* results that had fitted were to be joined into one tensor */
    CAUSE_FAILED_PASS, /* the tensors of a pass that had run out of memory before */
    CAUSE_COLLECTOR,
    CAUSE_DRIVER,      /* its own memory, for objects or otherwise */
    CAUSE_DRIVER_POOL, /* what its pools kept idle */
    CAUSE_FRAGMENTATION,
    CAUSE_POOL_LIMIT, /* the pool refused, and the device had room */
    CAUSE_IDLE_POOL,
    CAUSE_LIBRARY_CACHE,
    CAUSE_INJECTION,
    CAUSE_UNSEEN, /* what was traced left room */
    CAUSE_DEMAND,
};

struct diagnosis {
    enum cause cause;
    const struct load *load;
    const struct failure *failure;   /* or NULL */
    uint64_t bytes;                  /* that the cause held */
    const struct growth *growth;     /* that is the cause, or with CAUSE_DEMAND may have been loading */
    uint64_t growing_bytes;          /* with CAUSE_DEMAND, of all the lines that grew or may have */
    uint64_t training_bytes;         /* with CAUSE_DEMAND, the gradients and optimizers of models that grew */
    const struct library *library;   /* with CAUSE_LIBRARY_CACHE */
    const struct device *unused;     /* with CAUSE_DEMAND, as device_that_workers_missed() gives it */
    const struct process *neighbour; /* with CAUSE_DEMAND, another traced process that held nearly all */
    const struct process *folded;    /* another user of the device, which was coarse then */
    uint64_t left_out_bytes;         /* the most that such users can have held beyond the load */
    bool is_crowding;          /* with CAUSE_DEMAND, of several threads, of which fewer would have fitted */
    bool only_filled_the_rest; /* the growth held little, but much of the room that set-up had left */
    bool is_pools_own_request; /* the driver refused a framework's pool another slab */
    bool is_step_outsized; /* its tensors were several times as large as those of the training steps before */
    bool hardly_fits;      /* with CAUSE_FRAGMENTATION: the request, even without the gaps */
    bool met_pool_limit;   /* a pool refused, although the device had room */
};

/* Whether lines that grew to these `bytes` filled a device on which the program `held` so much. */
static inline bool growth_is_to_blame(uint64_t bytes, uint64_t held)
{
    enum {
        GROWTH_PART = 4
    };

    return bytes >= held / GROWTH_PART;
}

/* Explains a load. `failure` is the request that did not fit, or NULL if none failed. */
struct diagnosis diagnose(struct analysis *analysis, const struct load *load, const struct failure *failure);

/* Whether the user's line of this stack keeps replacing a block by a larger one. */
bool line_keeps_enlarging(struct analysis *analysis, uint32_t stack);

#define OUTGROWN_SLABS                                                                                       \
    "This line's block kept getting larger, so the slabs that it had before were too small to serve again."

/* Whether the request was for addresses and not for memory. */
static inline bool failure_is_of_address_space(const struct job *job, const struct failure *failure)
{
    return kind_has(job, failure->event.kind, TRAIT_ADDRESS_SPACE);
}

/* card_wording.c */

/* These three tell of the causes CAUSE_ADDRESS_SPACE, CAUSE_DRIVER and CAUSE_DRIVER_POOL. */
void tell_of_address_space(struct analysis *analysis, struct finding *finding, const struct load *load);
void tell_of_driver(struct analysis *analysis, struct finding *finding, const struct load *load);
void tell_of_driver_pool(struct analysis *analysis, struct finding *finding, const struct load *load);
/* Gives the finding the split of the whole card, and the other processes on it. */
void tell_of_card(struct finding *finding, const struct load *load);

/* diagnosis_wording.c: gives the finding its `blame`, its cause and the sentences that tell of it. */
void diagnosis_tell(struct analysis *analysis, struct finding *finding, const struct diagnosis *diagnosis);

#endif
