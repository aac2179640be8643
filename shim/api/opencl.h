/* What the OpenCL families share. */
#ifndef SHIM_OPENCL_H
#define SHIM_OPENCL_H

#include "api/call.h"
#include "api/opencl_types.h"

#define DRIVER(...)
#define RUNTIME(...)
#define OPENCL(symbol, version, template, detail, type, ...)                                                 \
    DECLARE_##template(type detail(struct call *, __VA_ARGS__);)
#define DECLARE_CUSTOM(...) __VA_ARGS__
#define DECLARE_NO_RESULT(...) __VA_ARGS__
#define DECLARE_CREATE(...)
#define DECLARE_RETAIN(...)
#define DECLARE_RELEASE(...)
#define DECLARE_ENQUEUE(...)
#include "api/symbols.def"
#undef DRIVER
#undef RUNTIME
#undef OPENCL

/* The error is wanted even when the program passes no place for it. */
#define OPENCL_STATUS(status)                                                                                \
    cl_int own_status_ = CL_SUCCESS;                                                                         \
    (status) = (status) ?: &own_status_

/* opencl_device.c */

uint16_t opencl_device(cl_device_id device);
uint16_t opencl_context_device(cl_context context);
uint16_t opencl_queue_device(cl_command_queue queue);

/* opencl_object.c */

/* Records a creation, or without a handle its failure. */
void opencl_created(struct call *call, struct event *event, const void *handle, cl_int status);
void opencl_object_created(struct call *call, enum resource_kind kind, void *handle, cl_int status);
cl_int opencl_retain(struct call *call, enum resource_kind kind, void *handle);
cl_int opencl_release(struct call *call, enum resource_kind kind, void *handle);
void opencl_enqueued(struct call *call, cl_command_queue queue, cl_mem memory, const cl_event *event,
                     cl_int status);

#endif
