/* What the hooks share that attach themselves to a framework while it is being loaded. */
#ifndef SHIM_POOLS_ATTACH_H
#define SHIM_POOLS_ATTACH_H

#include <stdlib.h>
#include <string.h>

#include "pools/pool.h"

/* Returns whether a framework may be changed at all. The settings are not read yet, because a program may
 * set them up to its first GPU call. */
static inline bool attaching_is_allowed(void)
{
    const char *setting = getenv("GPUTRACE_POOLS");

    return !setting || strcmp(setting, "0") != 0;
}

/* Is pool_step_back() for a pool that may not have made a GPU call yet. */
static inline void attaching_failed(struct pool *pool, const char *reason)
{
    if (recorder_get() && pool_is_followed(pool))
        pool_step_back(pool, reason);
}

/* These are the watchers of link/watchers.h, one in each framework's file. */
void *cupy_found(void *function, const void *caller);
void *jax_found(void *function, const void *caller);
void *tensorflow_found(void *function, const void *caller);

#endif
