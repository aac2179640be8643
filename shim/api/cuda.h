/* What the CUDA families share. The driver and the runtime use one implementation where their calls agree. */
#ifndef SHIM_CUDA_H
#define SHIM_CUDA_H

#include "api/call.h"
#include "api/cuda_types.h"

#define DRIVER(symbol, name, since, implementation, ...) int implementation(struct call *, __VA_ARGS__);
#define RUNTIME(symbol, name, implementation, ...) int implementation(struct call *, __VA_ARGS__);
#define OPENCL(...)
#include "api/symbols.def"
#undef DRIVER
#undef RUNTIME
#undef OPENCL

/* cuda_device.c */

uint16_t cuda_device(int ordinal);
/* The thread's current context and its device. Neither creates a context nor touches the last error. */
cuda_handle cuda_current_context(void);
uint16_t cuda_current_device(void);
/* The same before a call, which may be the one that starts the driver: then 0. */
uint16_t cuda_expected_device(void);
/* 0 if the driver does not say. */
uint16_t cuda_device_of(cuda_handle pointer);

/* cuda_place.c */

/* Says in `event` where memory of this allocation type and location lies: its device, or EVENT_HOST. */
void cuda_place_at(struct event *event, int type, const struct cuda_location *location);
/* These do the same for memory that is allocated on a stream, or from a pool. */
void cuda_place_on_stream(struct event *event, cuda_handle stream);
void cuda_place_in_pool(struct event *event, cuda_handle pool);
/* Notes that a new stream is on the current device; a driver may not be asked that during a capture. */
void cuda_remember_stream(cuda_handle stream);

/* cuda_memory.c */

/* False if injection refuses the request that `event` describes. */
bool cuda_admits(struct call *call, struct event *event);
/* Records the outcome, and returns `result`. Unless `scoped`, the block outlives its context. */
int cuda_allocated(struct call *call, struct event *event, int result, const cuda_handle *handle,
                   bool scoped);
int cuda_release(struct call *call, enum resource_kind kind, cuda_handle handle);
int cuda_released(struct call *call, int result);

#define FORWARD_ALLOCATION(call, event, ...)                                                                 \
    (cuda_admits(call, event) ? FORWARD(int, call, __VA_ARGS__) : CUDA_OUT_OF_MEMORY)

/* cuda_graph.c */

/* The graph into which work on `stream` goes instead of running, or 0. */
cuda_handle cuda_capturing_graph(const struct call *call, cuda_handle stream);
/* Records that each launch of `graph` allocates `block` at `pointer`. */
void cuda_plan_allocation(struct call *call, cuda_handle graph, cuda_handle pointer, struct event block);
/* Records that each launch of `graph` frees `pointer`. */
void cuda_plan_free(struct call *call, cuda_handle graph, cuda_handle pointer);

#endif
