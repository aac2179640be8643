/* The settings of frameworks' pools, by the names that the pools have in a trace. */
#ifndef ANALYZER_POOLS_H
#define ANALYZER_POOLS_H

#include "known/frames.h"

/* A pool that a library may keep, and that shows neither in a stack nor in a trace. */
struct silent_pool {
    const char *name;
    const char *files;      /* of the library, as mentions() takes them */
    const char *switch_off; /* begins a sentence that ends with "to see the right line" */
    const char *switch_on;  /* ends a sentence; NULL if the pool is on by default */
};

/* Returns the pool that the stack's block may have been bought for, or NULL. */
const struct silent_pool *silent_pool_in(const GArray *frames);

/* Whether a gradient tape can keep the pool's blocks. `pool` may be NULL. */
bool pool_serves_tapes(const char *pool);

/* Whether the pool's framework raises an error only when the script waits for the result. */
bool pool_defers_errors(const char *pool);

/* Whether the pool hands a freed block out again only for the stream that had it. */
bool pool_keeps_streams_apart(const char *pool);

/* Returns a sentence on what keeps the pool's blocks where their user may not expect it, or NULL. `pool` may
 * be NULL. */
const char *hidden_keeper_in(const char *pool, const GArray *frames);

/* Returns a sentence on the setting with which the pool's idle memory fits any size. Returns NULL if there is
 * none, or `process` had it already. */
const char *setting_against_gaps(const char *pool, const struct process *process,
                                 const struct device *device);

/* Returns a sentence on that setting, or else on what the program can do about the pool's fragmentation. */
const char *cure_for_fragmentation(const char *pool, const struct process *process,
                                   const struct device *device);

/* Returns a sentence on how to make the pool give back what it keeps idle. `is_own_request` says that it was
 * a framework's pool that asked for more. */
const char *how_to_trim(const char *pool, bool is_own_request);

/* Whether the stack is in a call by which the user's code makes a pool give back its idle slabs. */
bool is_call_to_trim(const GArray *frames);

/* Returns a sentence on what sets the pool's own limit, or NULL if that is not known. */
const char *limit_of_pool(const char *pool);

#endif
