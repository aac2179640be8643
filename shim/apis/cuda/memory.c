/* Linear, pitched, managed, pinned, stream-ordered and imported memory. */
#include "apis/cuda/cuda.h"
#include "loaded/segments.h"
#include "loaded/symbols.h"

/* The runtime keeps its own last error. A request that it must refuse sets that as a real failure would. */
static void fail_in_runtime(struct call *call)
{
    struct loaded_object runtime;
    cuda_handle unused;
    size_t impossible = (size_t)1 << 60;
    struct call attempt = *call;

    if (!object_containing(call->real, &runtime))
        return;
    attempt.real = object_address_of(&runtime, "cudaMalloc");
    if (attempt.real)
        FORWARD(int, &attempt, &unused, impossible);
}

bool cuda_admits_injecting(struct call *call, const struct event *event)
{
    if (inject_admits(&call->admission, event->heap ?: cuda_expected_device(call), event->size, event->flags))
        return true;
    if (call->layer == LAYER_RUNTIME)
        fail_in_runtime(call);
    return false;
}

void cuda_describe_failure(const struct call *call, struct event *event)
{
    event->heap = event->heap ?: cuda_current_device(call);
    if (event->result != CUDA_OUT_OF_MEMORY || call->admission.refused || (event->flags & EVENT_HOST) ||
        event->heap != cuda_current_device(call))
        return;
    struct cuda_reading reading = cuda_read_full_card(call);
    if (reading.device)
        event->other = reading.free + 1;
}

static __attribute__((noinline)) void describe_failure(struct call *call, struct event *event, int result)
{
    const struct cuda_sole_runtime *sole = driver_of(call)->sole;

    event->result = result;
    if (result == CUDA_OUT_OF_MEMORY) {
        event->flags |= EVENT_OUT_OF_MEMORY;
        this_thread.enqueue_failed = false;
    }
    if (sole)
        sole->describe_failure(call, event);
    else
        cuda_describe_failure(call, event);
}

/* Where a context is no more than a device's time between two resets, the host's memory outlives it. */
static inline cuda_handle context_of_block(struct call *call, const struct event *event, bool scoped)
{
    const struct cuda_sole_runtime *sole = driver_of(call)->sole;

    if (!sole)
        return scoped ? cuda_current_context() : event->other;
    cuda_handle context = sole->context_on(call, event->heap);
    return scoped && !(event->flags & EVENT_HOST) ? context : event->other;
}

static inline __attribute__((always_inline)) int allocated(struct call *call, struct event *event, int result,
                                                           const cuda_handle *handle, bool scoped)
{
    /* The runtime accepts a size of 0, and may leave the output as it was. */
    if (call->silent ||
        (result == 0 && (!handle || !*handle || (!event->size && !(event->flags & EVENT_VIEW))))) {
        inject_cancel(&call->admission);
        return result;
    }
    if (result) {
        describe_failure(call, event, result);
    } else {
        event->heap = event->heap ?: cuda_current_device(call);
        event->handle = *handle;
        event->other = context_of_block(call, event, scoped);
    }
    call_created(call, event);
    if (!result)
        cuda_read_card_if_due(call);
    return result;
}

int cuda_allocated(struct call *call, struct event *event, int result, const cuda_handle *handle, bool scoped)
{
    return allocated(call, event, result, handle, scoped);
}

int cuda_released(struct call *call, int result)
{
    call_released(call, result, result == CUDA_SHUT_DOWN ? EVENT_SHUT_DOWN : 0);
    return result;
}

int cuda_release(struct call *call, enum cuda_kind kind, cuda_handle handle)
{
    return call_release(call, kind, handle, CUDA_SHUT_DOWN);
}

int cuda_allocate(struct call *call, cuda_handle *pointer, size_t size)
{
    struct event event = {.kind = KIND_CUDA_MEMORY, .size = size};

    return allocated(call, &event, FORWARD_ALLOCATION(call, &event, pointer, size), pointer, true);
}

int cuda_allocate_managed(struct call *call, cuda_handle *pointer, size_t size, unsigned flags)
{
    struct event event = {.kind = KIND_CUDA_MEMORY, .size = size, .flags = EVENT_HOST};

    return cuda_allocated(call, &event, FORWARD_ALLOCATION(call, &event, pointer, size, flags), pointer,
                          true);
}

int cuda_allocate_pitched(struct call *call, cuda_handle *pointer, size_t *pitch, size_t width, size_t height,
                          unsigned element_size)
{
    struct event event = {.kind = KIND_CUDA_MEMORY, .size = width * height};
    int result = FORWARD_ALLOCATION(call, &event, pointer, pitch, width, height, element_size);

    if (result == 0 && pitch && event.size)
        event.size = *pitch * height;
    return cuda_allocated(call, &event, result, pointer, true);
}

int cuda_allocate_rows(struct call *call, cuda_handle *pointer, size_t *pitch, size_t width, size_t height)
{
    /* The runtime's form lacks only the last argument, which travels in a register and is not read. */
    return cuda_allocate_pitched(call, pointer, pitch, width, height, 0);
}

int cuda_allocate_3d(struct call *call, struct cuda_pitched *pitched, struct cuda_extent extent)
{
    struct event event = {.kind = KIND_CUDA_MEMORY, .size = extent.width * extent.height * extent.depth};
    int result = FORWARD_ALLOCATION(call, &event, pitched, extent);

    if (result == 0 && pitched && event.size)
        event.size = pitched->pitch * extent.height * extent.depth;
    return cuda_allocated(call, &event, result, pitched ? &pitched->pointer : NULL, true);
}

int cuda_free(struct call *call, cuda_handle pointer)
{
    return cuda_release(call, KIND_CUDA_MEMORY, pointer);
}

int cuda_allocate_pinned(struct call *call, cuda_handle *pointer, size_t size)
{
    struct event event = {.kind = KIND_CUDA_PINNED, .size = size, .flags = EVENT_HOST};

    return cuda_allocated(call, &event, FORWARD_ALLOCATION(call, &event, pointer, size), pointer, true);
}

int cuda_allocate_pinned_flags(struct call *call, cuda_handle *pointer, size_t size, unsigned flags)
{
    struct event event = {.kind = KIND_CUDA_PINNED, .size = size, .flags = EVENT_HOST};

    return cuda_allocated(call, &event, FORWARD_ALLOCATION(call, &event, pointer, size, flags), pointer,
                          true);
}

int cuda_free_pinned(struct call *call, cuda_handle pointer)
{
    return cuda_release(call, KIND_CUDA_PINNED, pointer);
}

int cuda_register(struct call *call, cuda_handle pointer, size_t size, unsigned flags)
{
    /* A refusal names the range too, so that a report can find what stood in its way. */
    struct event event = {.kind = KIND_CUDA_REGISTERED, .handle = pointer, .size = size, .flags = EVENT_HOST};

    return cuda_allocated(call, &event, FORWARD_ALLOCATION(call, &event, pointer, size, flags), &pointer,
                          true);
}

int cuda_unregister(struct call *call, cuda_handle pointer)
{
    return cuda_release(call, KIND_CUDA_REGISTERED, pointer);
}

/* Under capture the call only adds a node, and the memory comes alive when the graph is launched. `pool` is 0
 * for the device's current one. */
static int allocated_on_stream(struct call *call, struct event *event, int result, const cuda_handle *pointer,
                               cuda_handle graph, cuda_handle pool)
{
    bool made = result == 0 && pointer && *pointer && event->size && !call->silent;

    if (graph && made) {
        cuda_plan_allocation(call, graph, *pointer, *event);
        return result;
    }
    if (made && !(event->flags & EVENT_HOST)) {
        int ordinal = cuda_ordinal_of(call, *pointer);
        event->heap = cuda_device(call, ordinal) ?: event->heap;
        cuda_note_pool(call, event, pool, ordinal);
    }
    /* HIP's reset ends its pools. A block whose pool is not known goes with the context instead. */
    return cuda_allocated(call, event, result, pointer, driver_of(call)->sole && !event->other);
}

int cuda_allocate_async(struct call *call, cuda_handle *pointer, size_t size, cuda_handle stream)
{
    struct event event = {.kind = KIND_CUDA_MEMORY, .size = size};
    cuda_handle graph = cuda_capturing_graph(call, stream);

    cuda_place_on_stream(call, &event, stream);
    int result =
        graph || cuda_admits(call, &event) ? FORWARD(int, call, pointer, size, stream) : CUDA_OUT_OF_MEMORY;

    return allocated_on_stream(call, &event, result, pointer, graph, 0);
}

int cuda_allocate_from_pool(struct call *call, cuda_handle *pointer, size_t size, cuda_handle pool,
                            cuda_handle stream)
{
    struct event event = {.kind = KIND_CUDA_MEMORY, .size = size};
    cuda_handle graph = cuda_capturing_graph(call, stream);

    cuda_place_in_pool(call, &event, pool);
    int result = graph || cuda_admits(call, &event) ? FORWARD(int, call, pointer, size, pool, stream)
                                                    : CUDA_OUT_OF_MEMORY;

    return allocated_on_stream(call, &event, result, pointer, graph, pool);
}

int cuda_free_async(struct call *call, cuda_handle pointer, cuda_handle stream)
{
    cuda_handle graph = cuda_capturing_graph(call, stream);

    if (!graph) {
        call_releasing(call, KIND_CUDA_MEMORY, pointer, 0);
        return cuda_released(call, FORWARD(int, call, pointer, stream));
    }
    int result = FORWARD(int, call, pointer, stream);
    if (result == 0)
        cuda_plan_free(call, graph, pointer);
    return result;
}

/* Someone else's memory, recorded so that giving it back does not look like misuse. */
static int imported(struct call *call, enum cuda_kind kind, int result, const cuda_handle *handle)
{
    return cuda_allocated(call, &(struct event){.kind = kind, .flags = EVENT_VIEW}, result, handle, false);
}

int cuda_open_ipc(struct call *call, cuda_handle *pointer, struct cuda_ipc_handle handle, unsigned flags)
{
    return imported(call, KIND_CUDA_IPC, FORWARD(int, call, pointer, handle, flags), pointer);
}

int cuda_close_ipc(struct call *call, cuda_handle pointer)
{
    return cuda_release(call, KIND_CUDA_IPC, pointer);
}

int cuda_import_memory(struct call *call, cuda_handle *pointer, cuda_handle source, const void *description)
{
    return imported(call, KIND_CUDA_MEMORY, FORWARD(int, call, pointer, source, description), pointer);
}

int cuda_import_mipmap(struct call *call, cuda_handle *mipmap, cuda_handle source, const void *description)
{
    return imported(call, KIND_CUDA_MIPMAP, FORWARD(int, call, mipmap, source, description), mipmap);
}

int cuda_import_physical(struct call *call, cuda_handle *handle, void *shared, int type)
{
    return imported(call, KIND_CUDA_PHYSICAL, FORWARD(int, call, handle, shared, type), handle);
}
