/* Out-of-memory failures, and whether each thread got past them. */
#ifndef ANALYZER_FAILURES_H
#define ANALYZER_FAILURES_H

#include "detect/load.h"

enum {
    KEPT_ATTEMPTS = 8,
};

/* A request that a pool refused, and what its process has freed since of the pools' blocks that it had then.
 */
struct attempt {
    struct load *load; /* NULL if there was no such request, or no holders were asked for */
    struct refused_request {
        uint32_t stack;        /* 0 in an unused place */
        uint64_t ordinal;      /* its process's count of creations */
    } requests[KEPT_ATTEMPTS]; /* its own, and then those before it */
    uint64_t freed_bytes;
};

/* One thread's failures at one place, told by the largest, or for a fatal one by the last. */
struct failure {
    struct event event;
    const struct thread *thread;
    const struct range *range; /* in which it happened, or NULL */
    uint16_t device;
    const char *pool; /* that refused, or NULL for a driver */
    uint64_t size, count;
    uint64_t held;         /* on the device */
    uint64_t demand;       /* what the device would have held with it */
    uint64_t moment;       /* orders the failures */
    uint64_t ordinal;      /* its process's count of creations, at the last of them */
    uint32_t first_stack;  /* of the first of the failures that came in a row with this one */
    uint32_t relief_stack; /* of the last free that can have let the thread succeed again, or 0 */
    uint64_t pool_count;   /* of the failures in `count` that were a pool's own */
    bool driver_refused;   /* the pool that failed had asked the driver for more */
    bool fatal;
    bool preceded_kill;     /* it was its thread's last call, and the process was then killed */
    struct load *load;      /* NULL if no holders were asked for */
    struct attempt earlier; /* for a pool's failure, its process's last one before it */
};

struct failures {
    struct model *model;
    GHashTable *open;      /* by thread, those that no success has followed yet */
    GHashTable *recovered; /* by thread and stack */
    GHashTable *attempts;  /* by process, the latest */
    GHashTable *reapings;  /* the same, of frees by threads that never allocate */
    GPtrArray *all;        /* as of the last failures_judge(), in their order */
    GHashTable *fatal;     /* the same by process: its last fatal one */
    struct loads *loads;
    bool is_listening; /* to allocations and frees */
};

/* Starts watching the model. With `wants_holders`, each failure keeps who held its device. */
struct failures *failures_start(struct model *model, bool wants_holders);
/* Fills `all` from the events so far. It may be called again after more. */
void failures_judge(struct failures *failures, struct symbols *symbols);
/* Returns the failure that stopped the process, or NULL. */
const struct failure *failures_fatal_in(const struct failures *failures, const struct process *process);
/* A finalizer's thread may make room for one that waits. Returns the stack of the process's latest free by a
 * thread that never allocates, or 0 if there was none after the failure at this `moment`. */
uint32_t failures_reaping_since(const struct failures *failures, const struct process *process,
                                uint64_t moment);
/* Whether it was a framework's pool that a driver refused another slab. */
bool failure_is_of_slab(const struct failure *failure, struct symbols *symbols);
void failures_free(struct failures *failures);

/* Whether the site's blocks come from the call that failed. */
bool failure_is_of_site(const struct job *job, const struct failure *failure, const struct site *site);
/* The same for a failure at this stack, which a pool reported if the site is a pool's. */
bool is_site_of_call(const struct job *job, const struct site *site, uint32_t failure_stack);

#endif
