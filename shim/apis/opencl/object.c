/* Reference-counted objects, and the commands that make events. */
#include "apis/opencl/opencl.h"

static bool is_out_of_memory(cl_int status)
{
    return status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_RESOURCES ||
           status == CL_OUT_OF_HOST_MEMORY;
}

void opencl_created(struct call *call, struct event *event, const void *handle, cl_int status)
{
    event->handle = (uintptr_t)handle;
    if (!handle) {
        event->result = status ?: CL_INVALID_VALUE;
        event->flags |= is_out_of_memory(status) ? EVENT_OUT_OF_MEMORY : 0;
        /* Attach cannot learn the reason if the program passes no place for it. */
        event->flags |= status ? 0 : EVENT_UNCHECKED;
        event->other = event->flags & EVENT_VIEW ? 0 : event->other;
    }
    call_created(call, event);
}

void opencl_object_created(struct call *call, enum opencl_kind kind, void *handle, cl_int status)
{
    /* The only memory objects that come here are imported from OpenGL or EGL. */
    struct event event = {.kind = kind, .flags = kind == KIND_OPENCL_MEMORY ? EVENT_VIEW : 0};

    if (!handle && !is_out_of_memory(status))
        return;
    if (handle && kind == KIND_OPENCL_CONTEXT)
        event.heap = opencl_context_device(handle);
    else if (handle && kind == KIND_OPENCL_QUEUE)
        event.heap = opencl_queue_device(handle);
    opencl_created(call, &event, handle, status);
}

cl_int opencl_create_kernels(struct call *call, cl_program program, cl_uint room, cl_kernel *kernels,
                             cl_uint *count)
{
    cl_uint own_count = 0;

    count = count ?: &own_count;
    cl_int status = FORWARD(cl_int, call, program, room, kernels, count);
    for (cl_uint i = 0; status == CL_SUCCESS && kernels && i < *count && i < room; i++)
        opencl_object_created(call, KIND_OPENCL_KERNEL, kernels[i], status);
    return status;
}

cl_int opencl_retain(struct call *call, enum opencl_kind kind, void *handle)
{
    call_retaining(call, kind, (uintptr_t)handle);
    cl_int status = FORWARD(cl_int, call, handle);

    call_retained(call, kind, (uintptr_t)handle, status);
    return status;
}

cl_int opencl_release(struct call *call, enum opencl_kind kind, void *handle)
{
    return call_release(call, kind, (uintptr_t)handle, 0);
}

/* Drivers allocate a buffer at its first use, so this is where they often run out of memory. */
void opencl_enqueued(struct call *call, cl_command_queue queue, cl_mem memory, const cl_event *event,
                     cl_int status)
{
    if (status == CL_SUCCESS && event && *event) {
        opencl_object_created(call, KIND_OPENCL_EVENT, *event, status);
    } else if (is_out_of_memory(status)) {
        struct event failure = {.kind = KIND_OPENCL_MEMORY,
                                .handle = (uintptr_t)memory,
                                .result = status,
                                .flags = EVENT_OUT_OF_MEMORY | EVENT_LATE,
                                .heap = opencl_queue_device(queue)};
        call_created(call, &failure);
        this_thread.enqueue_failed = true;
        return;
    }
    /* The first command to succeed after a failure shows that the thread has recovered. */
    if (status == CL_SUCCESS && this_thread.enqueue_failed) {
        this_thread.enqueue_failed = false;
        call_record(call, &(struct event){.operation = OPERATION_HEARTBEAT, .flags = EVENT_LATE});
    }
    call_heartbeat(call);
}

static void record_mapping(struct call *call, enum operation operation, cl_mem memory)
{
    call_record(call, &(struct event){
                          .operation = operation, .kind = KIND_OPENCL_MEMORY, .handle = (uintptr_t)memory});
}

static void *mapped(struct call *call, cl_command_queue queue, cl_mem memory, const cl_event *event,
                    void *pointer, cl_int status)
{
    if (pointer)
        record_mapping(call, OPERATION_MAP, memory);
    opencl_enqueued(call, queue, memory, event, status);
    return pointer;
}

void *opencl_map_buffer(struct call *call, cl_command_queue queue, cl_mem memory, cl_bool blocking,
                        cl_map_flags flags, size_t offset, size_t size, cl_uint count, const cl_event *after,
                        cl_event *event, cl_int *status)
{
    OPENCL_STATUS(status);
    void *pointer =
        FORWARD(void *, call, queue, memory, blocking, flags, offset, size, count, after, event, status);

    return mapped(call, queue, memory, event, pointer, *status);
}

void *opencl_map_image(struct call *call, cl_command_queue queue, cl_mem memory, cl_bool blocking,
                       cl_map_flags flags, const size_t *origin, const size_t *region, size_t *row_pitch,
                       size_t *slice_pitch, cl_uint count, const cl_event *after, cl_event *event,
                       cl_int *status)
{
    OPENCL_STATUS(status);
    void *pointer = FORWARD(void *, call, queue, memory, blocking, flags, origin, region, row_pitch,
                            slice_pitch, count, after, event, status);

    return mapped(call, queue, memory, event, pointer, *status);
}

cl_int opencl_unmap(struct call *call, cl_command_queue queue, cl_mem memory, void *pointer, cl_uint count,
                    const cl_event *after, cl_event *event)
{
    cl_int status = FORWARD(cl_int, call, queue, memory, pointer, count, after, event);

    if (status == CL_SUCCESS)
        record_mapping(call, OPERATION_UNMAP, memory);
    opencl_enqueued(call, queue, memory, event, status);
    return status;
}
