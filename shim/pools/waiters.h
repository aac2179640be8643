/* TensorFlow and JAX run some of a call's work on threads that have no Python frames. Nothing there says
 * whose work it is, so it is put down to the line that waits for the framework, if there is only one such
 * line. */
#ifndef SHIM_WAITERS_H
#define SHIM_WAITERS_H

#include "pools/pool.h"

enum {
    MOST_WAITERS = 64,
};

/* The threads that are inside one framework. It starts as zeros. */
struct waiters {
    uint64_t slots[MOST_WAITERS]; /* a stack's id with its process's id above it, or 0 */
    unsigned most_used;
};

/* Notes that the calling thread, whose entry point has this `frame`, begins to wait. Returns a ticket. */
uint64_t *waiters_enter(struct waiters *waiters, const struct pool *pool, void *const *frame);

/* Ends that wait, given its ticket. The frameworks' C interfaces throw nothing that could skip this. */
void waiters_leave(uint64_t *ticket);

/* Returns the stack that the calling thread works for, or 0 if it runs Python itself or that is not known. */
uint32_t waiters_stack(const struct waiters *waiters);

#endif
