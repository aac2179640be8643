/* What the OpenCL families share. */
#ifndef SHIM_OPENCL_H
#define SHIM_OPENCL_H

#include "apis/opencl/types.h"
#include "calls/call.h"

/* Indices into the kinds in api.c. */
enum opencl_kind {
    KIND_OPENCL_MEMORY = 1,
    KIND_OPENCL_SVM,
    KIND_OPENCL_USM,
    KIND_OPENCL_CONTEXT,
    KIND_OPENCL_QUEUE,
    KIND_OPENCL_PROGRAM,
    KIND_OPENCL_KERNEL,
    KIND_OPENCL_EVENT,
};

extern const struct api opencl_api;

/* The implementation of each CUSTOM row. */
#define OPENCL(symbol, version, template, detail, type, ...)                                                 \
    DECLARE_##template(type detail(struct call *, __VA_ARGS__);)
#define DECLARE_CUSTOM(...) __VA_ARGS__
#define DECLARE_CREATE(...)
#define DECLARE_RETAIN(...)
#define DECLARE_RELEASE(...)
#define DECLARE_ENQUEUE(...)
#define DECLARE_LAUNCH(...)
#define DECLARE_READ(...)
#include "apis/opencl/symbols.def"
#undef OPENCL

/* The error is wanted even when the program passes no place for it. */
#define OPENCL_STATUS(status)                                                                                \
    cl_int own_status_ = CL_SUCCESS;                                                                         \
    (status) = (status) ?: &own_status_

/* api.c */

/* Returns the trace's id of a kind, of which an event must have been recorded. */
uint8_t opencl_kind_id(enum opencl_kind kind);

/* destruction.c */

/* Stops opencl_watch() for good if it could change how the platform with this `name` behaves. */
void opencl_consider_watching(cl_platform_id platform, const char *name);

/* Asks the driver to tell when it destroys `memory`, which may be NULL, and notes that in its creation. */
void opencl_watch(struct event *creation, cl_mem memory);

/* device.c */

/* Returns the id of `device`, or 0 if the driver does not say. */
uint16_t opencl_device(cl_device_id device);

/* Does the same for a context's devices. */
uint16_t opencl_context_device(cl_context context);

/* Does the same for a queue's device. */
uint16_t opencl_queue_device(cl_command_queue queue);

/* Returns the most bytes that a device of the context allows in one buffer, or 0 if the driver does not say.
 */
uint64_t opencl_largest_buffer(cl_context context);

/* object.c */

/* Records the creation that `event` describes, or without a handle its failure with `status`. */
void opencl_created(struct call *call, struct event *event, const void *handle, cl_int status);
/* Does the same for a handle that owns no memory. It only records a failure that is for want of memory. */
void opencl_object_created(struct call *call, enum opencl_kind kind, void *handle, cl_int status);

/* Forwards and records a call that adds a reference to `handle`, and returns its status. */
cl_int opencl_retain(struct call *call, enum opencl_kind kind, void *handle);

/* Does the same for a call that gives a reference up. */
cl_int opencl_release(struct call *call, enum opencl_kind kind, void *handle);
/* Records the event that a command made, or its failure for want of memory. `memory` and `event` may be NULL.
 */
void opencl_enqueued(struct call *call, cl_command_queue queue, cl_mem memory, const cl_event *event,
                     cl_int status);

#endif
