/* Buffers, images, pipes, and shared virtual and unified memory. */
#include "apis/opencl/opencl.h"

static struct event memory_event(cl_context context, cl_mem_flags flags, size_t size)
{
    return (struct event){.kind = KIND_OPENCL_MEMORY,
                          .size = size,
                          .heap = opencl_context_device(context),
                          .flags = flags & (CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR) ? EVENT_HOST : 0};
}

static bool admits(struct call *call, const struct event *event, cl_int *status)
{
    if (call_admits(call, event))
        return true;
    *status = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    return false;
}

/* Returns `made`. If that is NULL because of its size, the event gets the limit that it was above. */
static void *note_limit(struct event *event, cl_context context, void *made, const cl_int *status)
{
    if (!made && (*status == CL_INVALID_BUFFER_SIZE || *status == CL_INVALID_IMAGE_SIZE)) {
        uint64_t limit = opencl_largest_buffer(context);
        event->other = event->size > limit ? limit : 0;
    }
    return made;
}

#define FORWARD_ALLOCATION(call, event, status, context, ...)                                                \
    (admits(call, event, status)                                                                             \
         ? note_limit(event, context, FORWARD(void *, call, context, __VA_ARGS__), status)                   \
         : NULL)

static bool memory_info(cl_mem memory, cl_mem_info what, void *value, size_t size)
{
    return ASK(clGetMemObjectInfo, memory, what, size, value, (size_t *)NULL) == CL_SUCCESS;
}

static cl_mem buffer_made(struct call *call, struct event *event, cl_mem buffer, cl_mem_flags flags,
                          const cl_int *status)
{
    cl_bool over_svm = CL_FALSE;

    if (buffer && (flags & CL_MEM_USE_HOST_PTR) &&
        memory_info(buffer, CL_MEM_USES_SVM_POINTER, &over_svm, sizeof over_svm) && over_svm)
        event->flags = EVENT_VIEW;
    opencl_watch(event, buffer);
    opencl_created(call, event, buffer, *status);
    return buffer;
}

cl_mem opencl_create_buffer(struct call *call, cl_context context, cl_mem_flags flags, size_t size,
                            void *host, cl_int *status)
{
    OPENCL_STATUS(status);
    struct event event = memory_event(context, flags, size);

    return buffer_made(call, &event,
                       FORWARD_ALLOCATION(call, &event, status, context, flags, size, host, status), flags,
                       status);
}

cl_mem opencl_create_buffer_properties(struct call *call, cl_context context,
                                       const cl_mem_properties *properties, cl_mem_flags flags, size_t size,
                                       void *host, cl_int *status)
{
    OPENCL_STATUS(status);
    struct event event = memory_event(context, flags, size);
    cl_mem buffer = FORWARD_ALLOCATION(call, &event, status, context, properties, flags, size, host, status);

    return buffer_made(call, &event, buffer, flags, status);
}

cl_mem opencl_create_buffer_nvidia(struct call *call, cl_context context, cl_mem_flags flags,
                                   cl_bitfield location, size_t size, void *host, cl_int *status)
{
    enum {
        ON_HOST = 1
    };
    OPENCL_STATUS(status);
    struct event event = memory_event(context, location & ON_HOST ? CL_MEM_ALLOC_HOST_PTR : flags, size);
    cl_mem buffer = FORWARD_ALLOCATION(call, &event, status, context, flags, location, size, host, status);

    return buffer_made(call, &event, buffer, flags, status);
}

cl_mem opencl_create_sub_buffer(struct call *call, cl_mem parent, cl_mem_flags flags,
                                cl_buffer_create_type type, const void *region, cl_int *status)
{
    OPENCL_STATUS(status);
    struct event event = {.kind = KIND_OPENCL_MEMORY, .flags = EVENT_VIEW, .other = (uintptr_t)parent};
    cl_mem view = FORWARD(cl_mem, call, parent, flags, type, region, status);

    if (view && region && type == CL_BUFFER_CREATE_TYPE_REGION)
        event.size = ((const cl_buffer_region *)region)->size;
    opencl_created(call, &event, view, *status);
    return view;
}

/* Only for a request that fails: the driver tells the size of an image that exists. */
static size_t pixel_bytes(const cl_image_format *format)
{
    size_t channels = 4;

    switch (format ? format->image_channel_order : CL_RGBA) {
    case CL_R:
    case CL_A:
    case CL_INTENSITY:
    case CL_LUMINANCE:
    case CL_DEPTH:
        channels = 1;
        break;
    case CL_RG:
    case CL_RA:
        channels = 2;
        break;
    }
    switch (format ? format->image_channel_data_type : CL_FLOAT) {
    case CL_UNORM_SHORT_565:
    case CL_UNORM_SHORT_555:
        return 2;
    case CL_UNORM_INT_101010:
        return 4;
    case CL_SNORM_INT8:
    case CL_UNORM_INT8:
    case CL_SIGNED_INT8:
    case CL_UNSIGNED_INT8:
        return channels;
    case CL_SIGNED_INT32:
    case CL_UNSIGNED_INT32:
    case CL_FLOAT:
        return channels * 4;
    default:
        return channels * 2;
    }
}

static struct event image_event(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                                const cl_image_desc *shape)
{
    struct event event = memory_event(context, flags, 0);

    if (!shape)
        return event;
    cl_mem_object_type type = shape->image_type;
    event.size = pixel_bytes(format) * shape->image_width;
    if (type == CL_MEM_OBJECT_IMAGE2D || type == CL_MEM_OBJECT_IMAGE2D_ARRAY || type == CL_MEM_OBJECT_IMAGE3D)
        event.size *= shape->image_height;
    if (type == CL_MEM_OBJECT_IMAGE3D)
        event.size *= shape->image_depth;
    if (type == CL_MEM_OBJECT_IMAGE1D_ARRAY || type == CL_MEM_OBJECT_IMAGE2D_ARRAY)
        event.size *= shape->image_array_size;
    if (shape->buffer && (type == CL_MEM_OBJECT_IMAGE1D_BUFFER || type == CL_MEM_OBJECT_IMAGE2D)) {
        event.flags = EVENT_VIEW;
        event.other = (uintptr_t)shape->buffer;
    }
    return event;
}

static cl_mem measured(struct call *call, struct event *event, cl_mem memory, const cl_int *status)
{
    size_t size = 0;

    if (memory && memory_info(memory, CL_MEM_SIZE, &size, sizeof size) && size)
        event->size = size;
    opencl_watch(event, memory);
    opencl_created(call, event, memory, *status);
    return memory;
}

cl_mem opencl_create_image(struct call *call, cl_context context, cl_mem_flags flags,
                           const cl_image_format *format, const cl_image_desc *shape, void *host,
                           cl_int *status)
{
    OPENCL_STATUS(status);
    struct event event = image_event(context, flags, format, shape);
    cl_mem image = FORWARD_ALLOCATION(call, &event, status, context, flags, format, shape, host, status);

    return measured(call, &event, image, status);
}

cl_mem opencl_create_image_properties(struct call *call, cl_context context,
                                      const cl_mem_properties *properties, cl_mem_flags flags,
                                      const cl_image_format *format, const cl_image_desc *shape, void *host,
                                      cl_int *status)
{
    OPENCL_STATUS(status);
    struct event event = image_event(context, flags, format, shape);
    cl_mem image =
        FORWARD_ALLOCATION(call, &event, status, context, properties, flags, format, shape, host, status);

    return measured(call, &event, image, status);
}

cl_mem opencl_create_image_2d(struct call *call, cl_context context, cl_mem_flags flags,
                              const cl_image_format *format, size_t width, size_t height, size_t row_pitch,
                              void *host, cl_int *status)
{
    OPENCL_STATUS(status);
    struct event event = memory_event(context, flags, pixel_bytes(format) * width * height);
    cl_mem image = FORWARD_ALLOCATION(call, &event, status, context, flags, format, width, height, row_pitch,
                                      host, status);

    return measured(call, &event, image, status);
}

cl_mem opencl_create_image_3d(struct call *call, cl_context context, cl_mem_flags flags,
                              const cl_image_format *format, size_t width, size_t height, size_t depth,
                              size_t row_pitch, size_t slice_pitch, void *host, cl_int *status)
{
    OPENCL_STATUS(status);
    struct event event = memory_event(context, flags, pixel_bytes(format) * width * height * depth);
    cl_mem image = FORWARD_ALLOCATION(call, &event, status, context, flags, format, width, height, depth,
                                      row_pitch, slice_pitch, host, status);

    return measured(call, &event, image, status);
}

cl_mem opencl_create_pipe(struct call *call, cl_context context, cl_mem_flags flags, cl_uint packet_size,
                          cl_uint packets, const cl_pipe_properties *properties, cl_int *status)
{
    OPENCL_STATUS(status);
    struct event event = memory_event(context, flags, (size_t)packet_size * packets);
    cl_mem pipe =
        FORWARD_ALLOCATION(call, &event, status, context, flags, packet_size, packets, properties, status);

    return measured(call, &event, pipe, status);
}

void *opencl_allocate_svm(struct call *call, cl_context context, cl_svm_mem_flags flags, size_t size,
                          cl_uint alignment)
{
    /* The call gives no reason. Programs probe with it for fine-grained support, which is no lack of memory.
     */
    bool plain = size && !(flags & (CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS));
    cl_int status = plain ? CL_MEM_OBJECT_ALLOCATION_FAILURE : CL_INVALID_VALUE;
    struct event event = {.kind = KIND_OPENCL_SVM,
                          .size = size,
                          .heap = opencl_context_device(context),
                          .flags = flags & CL_MEM_SVM_FINE_GRAIN_BUFFER ? EVENT_HOST : 0};
    void *pointer = FORWARD_ALLOCATION(call, &event, &status, context, flags, size, alignment);

    opencl_created(call, &event, pointer, status);
    return pointer;
}

void opencl_free_svm(struct call *call, cl_context context, void *pointer)
{
    call_releasing(call, KIND_OPENCL_SVM, (uintptr_t)pointer, 0);
    FORWARD_VOID(call, context, pointer);
    call_released(call, CL_SUCCESS, EVENT_UNCHECKED);
}

cl_int opencl_enqueue_free_svm(struct call *call, cl_command_queue queue, cl_uint count, void **pointers,
                               opencl_svm_callback callback, void *data, cl_uint waits, const cl_event *after,
                               cl_event *event)
{
    cl_uint intents = 0;

    /* With a callback it is the callback that frees, through clSVMFree. */
    for (cl_uint i = 0; !callback && pointers && i < count; i++) {
        if (pointers[i])
            call_record(call, &(struct event){.operation = OPERATION_RELEASE,
                                              .kind = KIND_OPENCL_SVM,
                                              .handle = (uintptr_t)pointers[i]});
        intents += pointers[i] != NULL;
    }
    cl_int status = FORWARD(cl_int, call, queue, count, pointers, callback, data, waits, after, event);
    while (intents--)
        call_released(call, status, EVENT_UNCHECKED);
    opencl_enqueued(call, queue, NULL, event, status);
    return status;
}

void *opencl_allocate_host_usm(struct call *call, cl_context context, const cl_properties *properties,
                               size_t size, cl_uint alignment, cl_int *status)
{
    OPENCL_STATUS(status);
    struct event event = {
        .kind = KIND_OPENCL_USM, .size = size, .flags = EVENT_HOST, .heap = opencl_context_device(context)};
    void *pointer = FORWARD_ALLOCATION(call, &event, status, context, properties, size, alignment, status);

    opencl_created(call, &event, pointer, *status);
    return pointer;
}

static void *allocate_usm(struct call *call, unsigned flags, cl_context context, cl_device_id device,
                          const cl_properties *properties, size_t size, cl_uint alignment, cl_int *status)
{
    OPENCL_STATUS(status);
    struct event event = {.kind = KIND_OPENCL_USM,
                          .size = size,
                          .flags = flags,
                          .heap = device ? opencl_device(device) : opencl_context_device(context)};
    void *pointer =
        FORWARD_ALLOCATION(call, &event, status, context, device, properties, size, alignment, status);

    opencl_created(call, &event, pointer, *status);
    return pointer;
}

void *opencl_allocate_device_usm(struct call *call, cl_context context, cl_device_id device,
                                 const cl_properties *properties, size_t size, cl_uint alignment,
                                 cl_int *status)
{
    return allocate_usm(call, 0, context, device, properties, size, alignment, status);
}

void *opencl_allocate_shared_usm(struct call *call, cl_context context, cl_device_id device,
                                 const cl_properties *properties, size_t size, cl_uint alignment,
                                 cl_int *status)
{
    return allocate_usm(call, EVENT_HOST, context, device, properties, size, alignment, status);
}

cl_int opencl_free_usm(struct call *call, cl_context context, void *pointer)
{
    call_releasing(call, KIND_OPENCL_USM, (uintptr_t)pointer, 0);
    cl_int status = FORWARD(cl_int, call, context, pointer);

    call_released(call, status, 0);
    return status;
}
