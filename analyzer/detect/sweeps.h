/* Counts sweeps. A sweep is a run of frees from one stack, after which the thread allocates. An allocator
 * that empties its cache makes one, and so does a resize or a plain loop. emptying.c tells them apart. */
#ifndef ANALYZER_SWEEPS_H
#define ANALYZER_SWEEPS_H

#include "model/model.h"

/* A block's age is the number of blocks that its thread has allocated since. */
enum {
    FRESH_AGE = 1, /* as x is when y = f(x) has run */
    OLD_AGE = 8,
};

/* The sweeps that had one freeing stack, and were followed by an allocation at one site. */
struct sweeps {
    const struct site *site;
    uint32_t free_stack;
    /* The stacks that had allocated the first and the last block of the latest sweep. */
    uint32_t first_origin, last_origin;
    /* Counting stops when `all` is full, which keeps the proportions. */
    struct sweep_counts {
        uint32_t all;
        uint32_t young; /* it freed a block that was not old */
        uint32_t fresh; /* it freed a fresh block, and no old one */
        /* It freed only the process's newest block of some size, and that size was allocated again. */
        uint32_t rebought;
        uint32_t from_other_thread; /* of those, the ones whose block another thread had rebought */
        uint32_t from_other_caller; /* and those whose block came by another stack, while more was held */
        /* It freed the process's newest block together with those of other threads or stacks, and went on
         * when it had made room for the request. */
        uint32_t excessive;
        /* It freed its thread's newest block, one of the size that was then asked for, and those of other
         * stacks. */
        uint32_t wasteful;
        /* It spared the process's newest block, and the last one that the thread had made at the site. */
        uint32_t partial;
        uint32_t out_of_order; /* it freed one of a thread's blocks after a younger one */
    } counts;
    uint64_t blocks;
};

struct sweep_watch;

/* Returns a count of no sweeps yet. */
struct sweep_watch *sweep_watch_start(struct model *model);
/* These three take what the model's observers hear. The last is for a failure for want of memory. */
void sweep_watch_allocated(struct sweep_watch *watch, const struct block *block, const struct event *event);
void sweep_watch_freed(struct sweep_watch *watch, const struct block *block, const struct event *event);
void sweep_watch_ran_out(struct sweep_watch *watch, const struct event *event);
/* Returns the struct sweeps so far. */
const GPtrArray *sweep_watch_all(const struct sweep_watch *watch);
/* Returns the stack that last freed a block of the site, or 0. */
uint32_t sweep_watch_last_free(const struct sweep_watch *watch, const struct site *site);
void sweep_watch_free(struct sweep_watch *watch);

#endif
