/* Contexts, streams and events. Only the driver's calls are wrapped: the runtime's all end in one of them. */
#include "apis/cuda/cuda.h"
#include "record/definitions.h"
#include "stack/exiting.h"

static cuda_handle primary_contexts[MOST_DEVICES];

static int context_made(struct call *call, int result, const cuda_handle *context, int ordinal,
                        struct cuda_reading before)
{
    struct event event = {.kind = KIND_CUDA_CONTEXT};

    if (result == 0 || result == CUDA_OUT_OF_MEMORY)
        event.heap = cuda_device(call, ordinal);
    return cuda_object_made(call, event, result, context, before);
}

int cuda_create_context(struct call *call, cuda_handle *context, unsigned flags, int ordinal)
{
    struct cuda_reading before = cuda_read_before(call, KIND_CUDA_CONTEXT);

    return context_made(call, FORWARD(int, call, context, flags, ordinal), context, ordinal, before);
}

int cuda_create_context_affinity(struct call *call, cuda_handle *context, void *affinities, int count,
                                 unsigned flags, int ordinal)
{
    struct cuda_reading before = cuda_read_before(call, KIND_CUDA_CONTEXT);
    int result = FORWARD(int, call, context, affinities, count, flags, ordinal);

    return context_made(call, result, context, ordinal, before);
}

int cuda_create_context_parameters(struct call *call, cuda_handle *context, void *parameters, unsigned flags,
                                   int ordinal)
{
    struct cuda_reading before = cuda_read_before(call, KIND_CUDA_CONTEXT);
    int result = FORWARD(int, call, context, parameters, flags, ordinal);

    return context_made(call, result, context, ordinal, before);
}

int cuda_destroy_context(struct call *call, cuda_handle context)
{
    int result = cuda_destroy_object(call, KIND_CUDA_CONTEXT, context);

    if (result == 0)
        cuda_abandon_captures(context);
    return result;
}

static bool primary_is_active(int ordinal)
{
    unsigned flags;
    int active = 0;

    return ASK(cuDevicePrimaryCtxGetState, ordinal, &flags, &active) == 0 && active;
}

int cuda_retain_primary(struct call *call, cuda_handle *context, int ordinal)
{
    bool was_active = primary_is_active(ordinal);
    int result = FORWARD(int, call, context, ordinal);

    if (result == 0 && context && ordinal >= 0 && ordinal < MOST_DEVICES)
        __atomic_store_n(&primary_contexts[ordinal], *context, __ATOMIC_RELAXED);
    /* The context is not current yet, so its device cannot be read. */
    return was_active ? result : context_made(call, result, context, ordinal, (struct cuda_reading){0});
}

/* The runtime lets go of its context when the process exits. What is live then was never freed, and the
 * program did not ask for it to be reclaimed. */
static void primary_ended(struct call *call, int ordinal)
{
    if (ordinal < 0 || ordinal >= MOST_DEVICES || process_is_exiting())
        return;
    cuda_handle context = __atomic_load_n(&primary_contexts[ordinal], __ATOMIC_RELAXED);
    if (!context)
        return;
    cuda_abandon_captures(context);
    call_record(call, &(struct event){.operation = OPERATION_RELEASE,
                                      .kind = KIND_CUDA_CONTEXT,
                                      .handle = context,
                                      .flags = EVENT_COMPLETE});
}

int cuda_release_primary(struct call *call, int ordinal)
{
    int result = FORWARD(int, call, ordinal);

    if (result == 0 && !primary_is_active(ordinal))
        primary_ended(call, ordinal);
    return result;
}

int cuda_reset_primary(struct call *call, int ordinal)
{
    int result = FORWARD(int, call, ordinal);

    if (result == 0)
        primary_ended(call, ordinal);
    return result;
}

int cuda_create_green_context(struct call *call, cuda_handle *context, void *resources, int ordinal,
                              unsigned flags)
{
    struct cuda_reading before = cuda_read_before(call, KIND_CUDA_GREEN_CONTEXT);
    int result = FORWARD(int, call, context, resources, ordinal, flags);
    struct event event = {.kind = KIND_CUDA_GREEN_CONTEXT, .heap = result ? 0 : cuda_device(call, ordinal)};

    return cuda_object_made(call, event, result, context, before);
}

int cuda_destroy_green_context(struct call *call, cuda_handle context)
{
    return cuda_destroy_object(call, KIND_CUDA_GREEN_CONTEXT, context);
}

int cuda_create_green_stream(struct call *call, cuda_handle *stream, cuda_handle context, unsigned flags,
                             int priority)
{
    return FORWARD_CREATION(call, KIND_CUDA_STREAM, stream, stream, context, flags, priority);
}

int cuda_create_stream(struct call *call, cuda_handle *stream, unsigned flags)
{
    return cuda_remember_stream(call, FORWARD_CREATION(call, KIND_CUDA_STREAM, stream, stream, flags),
                                stream);
}

int cuda_create_stream_priority(struct call *call, cuda_handle *stream, unsigned flags, int priority)
{
    return cuda_remember_stream(
        call, FORWARD_CREATION(call, KIND_CUDA_STREAM, stream, stream, flags, priority), stream);
}

/* This is when a pool gives back what is above its threshold. */
static int synchronized(struct call *call, int result)
{
    this_thread.has_synchronized = true;
    call_heartbeat(call);
    if (result == 0 && recorder_if_started())
        cuda_read_card_in_turn(call);
    return result;
}

int cuda_synchronize_stream(struct call *call, cuda_handle stream)
{
    return synchronized(call, FORWARD(int, call, stream));
}

int cuda_synchronize(struct call *call, cuda_nothing nothing)
{
    return synchronized(call, FORWARD(int, call, nothing));
}

int cuda_create_event(struct call *call, cuda_handle *event, unsigned flags)
{
    return FORWARD_CREATION(call, KIND_CUDA_EVENT, event, event, flags);
}

int cuda_open_event(struct call *call, cuda_handle *event, struct cuda_ipc_handle handle)
{
    return FORWARD_CREATION(call, KIND_CUDA_EVENT, event, event, handle);
}

int cuda_import_event(struct call *call, cuda_handle *event, void *fence, unsigned flags)
{
    return FORWARD_CREATION(call, KIND_CUDA_EVENT, event, event, fence, flags);
}

int cuda_destroy_event(struct call *call, cuda_handle event)
{
    return cuda_destroy_object(call, KIND_CUDA_EVENT, event);
}
