/* What the hook of a framework's pool records. Each framework has a file beside this one. */
#ifndef SHIM_POOL_H
#define SHIM_POOL_H

#include "calls/call.h"

enum {
    POOL_DEVICES = 64,
    /* In place of a device's ordinal: the block is on the device of the memory that it lies in. */
    DEVICE_OF_SLAB = -1,
};

struct pool {
    const char *name;
    struct kind kinds[2];
    struct call_name call;
    struct trace_id heaps[1 + POOL_DEVICES];
    bool has_stepped_back;
};

/* Initialises a struct pool. `noun` is what the framework's users call a block. */
#define POOL(name_, noun)                                                                                    \
    {                                                                                                        \
        .name = name_,                                                                                       \
        .kinds = {[1] = {"POOL_BLOCK", "", noun, "the pool's own free function",                             \
                         .traits = TRAIT_ADDRESSED}},                                                        \
        .call.name = name_ "'s allocator"                                                                    \
    }

/* Returns whether the pool's doings are to be recorded. They are not before the process's first GPU call, so
 * a program that computes on the CPU alone gets no trace. Nor are they under GPUTRACE_POOLS=0. */
static inline bool pool_is_followed(const struct pool *pool)
{
    return recorder_if_started() && !settings()->ignores_pools &&
           !__atomic_load_n(&pool->has_stepped_back, __ATOMIC_RELAXED);
}

/* The rest may be called once pool_is_followed() has agreed, and leave errno alone. `frame` is the frame
 * address of the function that the framework called, and `device` an ordinal of CUDA's or HIP's, or
 * DEVICE_OF_SLAB. */

/* Records that the pool has handed out a block. */
void pool_allocated(struct pool *pool, void *const *frame, int device, uint64_t address, uint64_t bytes);

/* Records that the pool takes a block back. Call it before another thread can be given that block. */
void pool_freed(struct pool *pool, void *const *frame, int device, uint64_t address);

/* Records that the pool has given up on a request for want of memory. */
void pool_failed(struct pool *pool, void *const *frame, int device, uint64_t bytes);

/* Records that the program's main loop has gone round once, as `call` shows. */
void pool_stepped(struct call_name *call, void *const *frame);

/* Records that the calling thread now works for the one with this tid, so that its blocks count in that one's
 * ranges. */
void pool_works_for(uint32_t tid);

/* Stops following the pool, and tells the user once. `reason` ends the sentence that says so. If some of its
 * blocks were recorded, their frees will be missing, and the run becomes inconclusive. */
void pool_step_back(struct pool *pool, const char *reason);

#endif
