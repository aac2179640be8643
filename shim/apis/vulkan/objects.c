/* The objects of a device, and their names. */
#include "apis/vulkan/vulkan.h"
#include "calls/names.h"

enum {
    /* Each new name costs a write to the trace and a place in a table, and some programs number every object.
     */
    MOST_NAMES = 100000,
};

/* Without their binds, all buffers and images would seem never to have been bound. */
static bool is_followed(const struct call *call, enum vulkan_kind kind)
{
    return !(call->kinds[kind].traits & TRAIT_BINDABLE) || !settings()->ignores_pools;
}

void vulkan_created(struct call *call, enum vulkan_kind kind, uint16_t id, const vulkan_handle *object,
                    int result)
{
    struct event event = {.kind = kind, .heap = id, .result = result};

    if (vulkan_is_out_of_memory(result))
        event.flags = EVENT_OUT_OF_MEMORY;
    else if (!result && *object && is_followed(call, kind))
        event.handle = *object;
    else
        return;
    call_created(call, &event);
    /* Launches are recorded at powers of two, which would hide the even pace of a leak. */
    this_thread.launches = 0;
}

int vulkan_create(struct call *call, enum vulkan_kind kind, vulkan_handle device, const void *request,
                  const void *allocator, vulkan_handle *object)
{
    int result = FORWARD_UNTIMED(call, device, request, allocator, object);

    vulkan_created(call, kind, vulkan_device_id(vulkan_device(device)), object, result);
    return result;
}

void vulkan_destroy(struct call *call, enum vulkan_kind kind, vulkan_handle device, vulkan_handle object,
                    const void *allocator)
{
    call_releasing(call, kind, is_followed(call, kind) ? object : 0, 0);
    FORWARD_VOID(call, device, object, allocator);
    call_released(call, 0, EVENT_UNCHECKED);
}

/* A call that fails for one pipeline may still make the others, and it clears the handles of the rest. A
 * layer that turns the call away clears nothing, so after any other error the handles are not trusted. */
static void record_pipelines(struct call *call, vulkan_handle device, uint32_t count,
                             const vulkan_handle *pipelines, int result)
{
    uint16_t id = vulkan_device_id(vulkan_device(device));

    for (uint32_t i = 0; (result >= 0 || vulkan_is_out_of_memory(result)) && i < count; i++)
        vulkan_created(call, KIND_VULKAN_PIPELINE, id, &pipelines[i], 0);
    if (result < 0)
        vulkan_created(call, KIND_VULKAN_PIPELINE, id, NULL, result);
}

int vulkan_create_pipelines(struct call *call, vulkan_handle device, vulkan_handle cache, uint32_t count,
                            const void *requests, const void *allocator, vulkan_handle *pipelines)
{
    int result = FORWARD(int, call, device, cache, count, requests, allocator, pipelines);

    record_pipelines(call, device, count, pipelines, result);
    return result;
}

/* A deferred call writes its handles later, from any thread, so its pipelines are not followed. */
int vulkan_create_ray_pipelines(struct call *call, vulkan_handle device, vulkan_handle deferral,
                                vulkan_handle cache, uint32_t count, const void *requests,
                                const void *allocator, vulkan_handle *pipelines)
{
    int result = FORWARD(int, call, device, deferral, cache, count, requests, allocator, pipelines);

    if (!deferral)
        record_pipelines(call, device, count, pipelines, result);
    return result;
}

static enum vulkan_kind kind_of_type(uint32_t type, bool is_of_marker)
{
#define KIND(name, noun, free_function, traits, object_type, marker_type)                                    \
    if (type == (uint32_t[]){object_type, marker_type}[is_of_marker])                                        \
        return KIND_VULKAN_##name;
#include "apis/vulkan/kinds.def"
#undef KIND
    return KIND_VULKAN_NONE;
}

static int set_name(struct call *call, vulkan_handle device, const struct vulkan_object_name *naming,
                    bool is_of_marker)
{
    int result = FORWARD_UNTIMED(call, device, naming);
    enum vulkan_kind kind = result ? KIND_VULKAN_NONE : kind_of_type(naming->object_type, is_of_marker);
    struct recorder *recorder = kind && is_followed(call, kind) ? recorder_get() : NULL;

    if (!recorder)
        return result;
    struct event event = {.operation = OPERATION_NAME, .kind = kind, .handle = naming->object};
    if (naming->name && *naming->name &&
        __atomic_load_n(&recorder->ids.last_text, __ATOMIC_RELAXED) < MOST_NAMES)
        event.other = id_of_name(recorder, RECORD_TEXT, naming->name);
    call_record(call, &event);
    return result;
}

int vulkan_set_name(struct call *call, vulkan_handle device, const struct vulkan_object_name *naming)
{
    return set_name(call, device, naming, false);
}

int vulkan_set_marker_name(struct call *call, vulkan_handle device, const struct vulkan_object_name *naming)
{
    return set_name(call, device, naming, true);
}
