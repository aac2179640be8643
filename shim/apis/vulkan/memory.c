/* Blocks of device memory, and the buffers and images that are bound inside them. */
#include "apis/vulkan/vulkan.h"
#include "calls/names.h"

static bool is_import(const struct vulkan_memory_request *request)
{
    for (const struct vulkan_header *next = request->header.next; next; next = next->next)
        if ((next->type == VULKAN_IMPORT_FD || next->type == VULKAN_IMPORT_HOST_POINTER) &&
            ((const struct vulkan_import *)next)->handle_type)
            return true;
    return false;
}

static bool is_on_host(const struct vulkan_device *device, uint32_t memory_type)
{
    return device && memory_type < VULKAN_MOST_MEMORY_TYPES && (device->host_types >> memory_type & 1);
}

static __attribute__((noinline, cold)) void describe_failure(const struct call *call, struct event *event,
                                                             const struct vulkan_device *device, int result)
{
    uint64_t budget, left;

    event->result = result;
    event->other = 0;
    if (!vulkan_is_out_of_memory(result))
        return;
    event->flags |= EVENT_OUT_OF_MEMORY;
    if (!call->admission.refused && !(event->flags & EVENT_HOST) &&
        vulkan_read_budget(device, &budget, &left))
        event->other = left + 1;
}

int vulkan_allocate(struct call *call, vulkan_handle device, const struct vulkan_memory_request *request,
                    const void *allocator, vulkan_handle *memory)
{
    /* A validation layer turns such a call away, and the program lives on. */
    if (!request || !memory)
        return FORWARD(int, call, device, request, allocator, memory);
    const struct vulkan_device *known = vulkan_device(device);
    struct event event = {.kind = KIND_VULKAN_MEMORY, .size = request->size, .heap = vulkan_device_id(known)};
    int result = VULKAN_OUT_OF_DEVICE_MEMORY;

    if (is_import(request))
        event.flags = EVENT_VIEW;
    else
        event.other = device;
    event.flags |= is_on_host(known, request->memory_type) ? EVENT_HOST : 0;
    if (call_admits(call, &event))
        result = FORWARD(int, call, device, request, allocator, memory);
    else
        *memory = 0;
    if (result)
        describe_failure(call, &event, known, result);
    else
        event.handle = *memory;
    call_created(call, &event);
    vulkan_expect_uploads();
    return result;
}

/* Returns the id of the pool that all bound resources belong to, or 0 if it has none. */
static uint16_t pool_id(void)
{
    static struct trace_id known;
    struct recorder *recorder = recorder_get();

    if (!recorder)
        return 0;
    if (__builtin_expect(__atomic_load_n(&known.recorder, __ATOMIC_ACQUIRE) != recorder, 0)) {
        uint64_t id = id_of_name(recorder, RECORD_HEAP, "Vulkan");
        __atomic_store_n(&known.id, id <= UINT16_MAX ? (uint16_t)id : 0, __ATOMIC_RELAXED);
        __atomic_store_n(&known.recorder, recorder, __ATOMIC_RELEASE);
    }
    return __atomic_load_n(&known.id, __ATOMIC_RELAXED);
}

/* An image whose planes are bound one by one may only be asked about a plane. */
static uint64_t size_of_plane(const struct vulkan_device *known, vulkan_handle device, vulkan_handle image,
                              const struct vulkan_plane *plane)
{
    struct vulkan_plane which = {{VULKAN_PLANE_QUERY, NULL}, plane->aspect};
    struct vulkan_requirements_2 answer = {.header.type = VULKAN_REQUIREMENTS_2};

    if (known->measure_plane)
        known->measure_plane(device, &(struct vulkan_image_query){{VULKAN_IMAGE_QUERY, &which}, image},
                             &answer);
    return answer.requirements.size;
}

/* A bind does not say how much it takes, so the driver is asked. */
static inline uint64_t size_of(enum vulkan_kind kind, vulkan_handle device, const struct vulkan_bind *bind)
{
    const struct vulkan_device *known = vulkan_device(device);
    const struct vulkan_plane *plane = vulkan_extension_of(&bind->header, VULKAN_BIND_PLANE);
    struct vulkan_requirements answer = {0};

    if (!known)
        return 0;
    if (plane)
        return size_of_plane(known, device, bind->resource, plane);
    __auto_type measure = kind == KIND_VULKAN_BUFFER ? known->measure_buffer : known->measure_image;
    if (measure)
        measure(device, bind->resource, &answer);
    return answer.size;
}

/* An image that is bound to a swapchain's memory names no block. */
static inline void record_bind(struct call *call, enum vulkan_kind kind, vulkan_handle device,
                               const struct vulkan_bind *bind)
{
    if (!bind->memory || settings()->ignores_pools)
        return;
    struct event event = {.operation = OPERATION_BIND,
                          .kind = kind,
                          .heap = pool_id(),
                          .handle = bind->resource,
                          .size = size_of(kind, device, bind),
                          .other = bind->memory};

    event_set_offset(&event, bind->offset);
    if (event.heap && event.size)
        call_record(call, &event);
    vulkan_expect_uploads();
}

static void record_failure(struct call *call, enum vulkan_kind kind, vulkan_handle device, int result)
{
    vulkan_created(call, kind, vulkan_device_id(vulkan_device(device)), NULL, result);
}

int vulkan_bind(struct call *call, enum vulkan_kind kind, vulkan_handle device, vulkan_handle resource,
                vulkan_handle memory, uint64_t offset)
{
    int result = FORWARD_UNTIMED(call, device, resource, memory, offset);

    if (result)
        record_failure(call, kind, device, result);
    else
        record_bind(call, kind, device,
                    &(struct vulkan_bind){.resource = resource, .memory = memory, .offset = offset});
    return result;
}

int vulkan_bind_several(struct call *call, enum vulkan_kind kind, vulkan_handle device, uint32_t count,
                        const struct vulkan_bind *binds)
{
    int result = FORWARD_UNTIMED(call, device, count, binds);

    if (result)
        record_failure(call, kind, device, result);
    for (uint32_t i = 0; !result && i < count; i++)
        record_bind(call, kind, device, &binds[i]);
    return result;
}
