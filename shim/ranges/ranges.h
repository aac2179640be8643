/* The ranges that a program marks for a profiler, through NVTX or ROCTx. Libraries mark them whether or not
 * anybody listens, so unlike gputrace.h's they never start a recording. */
#ifndef SHIM_RANGES_H
#define SHIM_RANGES_H

#include <stdbool.h>

#include "ranges/names.h"

/* A thread has a stack of ranges for each of these, and for each NVTX domain, whose address stands for it. */
enum {
    STACK_OF_NVTX = 1,
    STACK_OF_ROCTX,
};

/* Keeps the ids of a process's ranges apart from one another, and from those of gputrace_range_start(). */
#define NVTX_ID_BIT (1ULL << 62)
#define ROCTX_ID_BIT (1ULL << 63)

/* What an end and its beginning have in common. */
struct range_key {
    uint64_t handle; /* a thread's stack, or the id of a process's range */
    bool is_of_process;
};

/* Returns whether GPUTRACE_RANGES lets these ranges be followed. It is read once, at the first call. */
bool ranges_are_followed(void);

/* Begins a range. These two leave errno alone. */
void range_begin(struct range_key key, struct range_name *name);

/* Ends the latest range with this key. */
void range_end(struct range_key key);

/* Writes the event for the beginning of a range, or with no `name` for its end. The thread must be
 * registered. */
void range_write(struct recorder *recorder, struct range_key key, struct range_name *name, uint64_t time);

/* early.c: the ranges from before the process's first GPU call, which are written if that call comes. */

/* Keeps a range that begins now. */
void early_begin(struct range_key key, struct range_name *name);

/* Ends a range that is still kept, and returns whether there was one. */
bool early_end(struct range_key key);

#endif
