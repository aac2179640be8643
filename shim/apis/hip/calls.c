/* The calls that CUDA lacks, or whose parameters differ from those of CUDA's. */
#include "apis/hip/hip.h"

int hip_allocate_flags(struct call *call, cuda_handle *pointer, size_t size, unsigned flags)
{
    struct event event = {.kind = KIND_CUDA_MEMORY, .size = size};

    return cuda_allocated(call, &event, FORWARD_ALLOCATION(call, &event, pointer, size, flags), pointer,
                          true);
}

int hip_allocate_pinned(struct call *call, cuda_handle *pointer, size_t size)
{
    struct event event = {.kind = KIND_CUDA_MEMORY, .size = size, .flags = EVENT_HOST};

    return cuda_allocated(call, &event, FORWARD_ALLOCATION(call, &event, pointer, size), pointer, true);
}

/* No allocation has the type 0, so properties that begin with that are in the early layout. */
static void place_physical(const struct call *call, struct event *event,
                           const struct cuda_physical *properties)
{
    const struct hip_early_physical *early = (const void *)properties;

    if (properties)
        cuda_place_at(call, event, properties->type,
                      properties->type ? &properties->location : &early->location);
}

int hip_create_physical(struct call *call, cuda_handle *handle, size_t size,
                        const struct cuda_physical *properties, uint64_t flags)
{
    struct event event = {.kind = KIND_CUDA_PHYSICAL, .size = size};

    /* Before the call only the injector needs the device, which may be one that does not exist. */
    if (settings_inject())
        place_physical(call, &event, properties);
    int result = FORWARD_ALLOCATION(call, &event, handle, size, properties, flags);
    if (result == 0 || result == CUDA_OUT_OF_MEMORY)
        place_physical(call, &event, properties);
    return cuda_allocated(call, &event, result, handle, false);
}

/* Unlike CUDA's, a child graph is always copied. */
int hip_add_node(struct call *call, void *made, cuda_handle graph, const void *after, size_t count,
                 struct cuda_node *node)
{
    return cuda_added_memory_node(call, FORWARD(int, call, made, graph, after, count, node), graph, node);
}

int hip_instantiate_parameters(struct call *call, cuda_handle *executable, cuda_handle graph,
                               struct hip_instantiation *parameters)
{
    int result = FORWARD_CREATION(call, KIND_CUDA_EXECUTABLE, executable, executable, graph, parameters);

    return cuda_instantiated(call, result, executable, graph, parameters ? parameters->flags : 0);
}

int hip_create_stream(struct call *call, cuda_handle *stream)
{
    return cuda_remember_stream(call, FORWARD_CREATION(call, KIND_CUDA_STREAM, stream, stream), stream);
}

int hip_create_masked_stream(struct call *call, cuda_handle *stream, uint32_t words, const void *mask)
{
    int result = FORWARD_CREATION(call, KIND_CUDA_STREAM, stream, stream, words, mask);

    return cuda_remember_stream(call, result, stream);
}

int hip_create_event(struct call *call, cuda_handle *event)
{
    return FORWARD_CREATION(call, KIND_CUDA_EVENT, event, event);
}

int hip_launch(struct call *call, const void *function, struct hip_dimensions grid,
               struct hip_dimensions block, void *arguments, size_t shared_bytes, cuda_handle stream)
{
    return cuda_launched(call, FORWARD_UNTIMED(call, function, grid, block, arguments, shared_bytes, stream));
}

int hip_launch_between_events(struct call *call, const void *function, struct hip_dimensions grid,
                              struct hip_dimensions block, void *arguments, size_t shared_bytes,
                              cuda_handle stream, cuda_handle start, cuda_handle stop, int flags)
{
    return cuda_launched(call, FORWARD_UNTIMED(call, function, grid, block, arguments, shared_bytes, stream,
                                               start, stop, flags));
}

int hip_launch_configured(struct call *call, const void *configuration, const void *function, void *arguments)
{
    return cuda_launched(call, FORWARD_UNTIMED(call, configuration, function, arguments));
}
