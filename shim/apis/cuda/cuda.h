/* What the CUDA families share. The driver and the runtime use one implementation where their calls agree. */
#ifndef SHIM_CUDA_H
#define SHIM_CUDA_H

#include "apis/cuda/types.h"
#include "calls/call.h"

/* Indices into the kinds in api.c. */
enum cuda_kind {
    KIND_CUDA_MEMORY = 1,
    KIND_CUDA_PINNED,
    KIND_CUDA_REGISTERED,
    KIND_CUDA_IPC,
    KIND_CUDA_ARRAY,
    KIND_CUDA_MIPMAP,
    KIND_CUDA_PHYSICAL,
    KIND_CUDA_MAPPING,
    KIND_CUDA_CONTEXT,
    KIND_CUDA_STREAM,
    KIND_CUDA_EVENT,
};

extern const struct api cuda_api;

/* The implementation of each row. */
#define DRIVER(symbol, name, since, implementation, ...) int implementation(struct call *, __VA_ARGS__);
#define RUNTIME(symbol, name, implementation, ...) int implementation(struct call *, __VA_ARGS__);
#include "apis/cuda/symbols.def"
#undef DRIVER
#undef RUNTIME

/* device.c */

/* Returns the id of the device with this ordinal, or 0 if it is negative. */
uint16_t cuda_device(int ordinal);

/* Returns the thread's current context, or 0. It creates none, and leaves the last error alone. */
cuda_handle cuda_current_context(void);

/* Returns the id of that context's device, with the same care. */
uint16_t cuda_current_device(void);
/* Returns the current device before a call, or 0 if that call is the one that will start the driver. */
uint16_t cuda_expected_device(void);
/* Returns the device that `pointer` lies on, or 0 if the driver does not say. */
uint16_t cuda_device_of(cuda_handle pointer);

/* place.c */

/* Says in `event` where memory of this allocation type and location lies: its device, or EVENT_HOST. */
void cuda_place_at(struct event *event, int type, const struct cuda_location *location);

/* Does the same for memory that is allocated on `stream`. */
void cuda_place_on_stream(struct event *event, cuda_handle stream);

/* Does the same for memory that is allocated from `pool`. */
void cuda_place_in_pool(struct event *event, cuda_handle pool);
/* Notes that a new stream is on the current device; a driver may not be asked that during a capture. */
void cuda_remember_stream(cuda_handle stream);

/* memory.c */

/* Is call_admits(), but finds the device if `event` has none, and sets the runtime's last error on a refusal.
 */
bool cuda_admits(struct call *call, struct event *event);
/* Records the outcome of the allocation that `event` describes, and returns `result`. Unless `scoped`, the
 * block outlives its context. */
int cuda_allocated(struct call *call, struct event *event, int result, const cuda_handle *handle,
                   bool scoped);
/* Forwards and records a call that takes only the handle to release, and returns its result. */
int cuda_release(struct call *call, enum cuda_kind kind, cuda_handle handle);
/* Records the result of a release, and returns it. */
int cuda_released(struct call *call, int result);

/* Calls the real function unless the injector refuses, and returns the result either way. */
#define FORWARD_ALLOCATION(call, event, ...)                                                                 \
    (cuda_admits(call, event) ? FORWARD(int, call, __VA_ARGS__) : CUDA_OUT_OF_MEMORY)

/* graph.c */

/* Returns whether any graph of this process has had a memory node. */
bool cuda_has_plans(void);
/* Returns the graph into which work on `stream` goes instead of running, or 0. */
cuda_handle cuda_capturing_graph(const struct call *call, cuda_handle stream);
/* Records that each launch of `graph` allocates `block` at `pointer`. */
void cuda_plan_allocation(struct call *call, cuda_handle graph, cuda_handle pointer, struct event block);
/* Records that each launch of `graph` frees `pointer`. */
void cuda_plan_free(struct call *call, cuda_handle graph, cuda_handle pointer);

#endif
