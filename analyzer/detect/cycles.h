/* Counts cycles: a free, followed on that thread by an allocation of the same size. thrash.c judges them. */
#ifndef ANALYZER_CYCLES_H
#define ANALYZER_CYCLES_H

#include "model/model.h"

enum occasion {
    FREED_EARLIER,
    FREED_ON_THE_WAY, /* in the thread's last burst of frees */
    FREED_AFTER_FAILURE,
};

/* The cycles between one freeing and one allocating place in one process. */
struct loop {
    const struct site *site; /* that allocates */
    uint32_t free_stack;
    enum occasion occasion;
    uint64_t cycles, bytes, driver_time, from, to;
    uint64_t rounds; /* bursts of frees: emptying a pool once is one, however many blocks it held */
    /* Cycles in which a block just bought was given up from inside the call that bought the next. */
    uint64_t flushed;
    uint64_t last_burst;
};

struct cycles;

struct cycles *cycles_start(struct model *model);
/* Of struct loop. */
const GPtrArray *cycles_loops(const struct cycles *cycles);
/* Calls `each` for the threads that went round loops that allocate at `site`. */
void cycles_each_thread(const struct cycles *cycles, const struct site *site,
                        void (*each)(const struct thread *, uint64_t bytes, void *), void *state);
void cycles_free(struct cycles *cycles);

/* How many outer frames two stacks have in common. */
uint32_t shared_frames(const struct stack *left, const struct stack *right);

#endif
