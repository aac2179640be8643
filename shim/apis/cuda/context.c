/* Contexts, streams and events. Only the driver's calls are wrapped: the runtime's all end in one of them. */
#include "apis/cuda/cuda.h"
#include "record/definitions.h"
#include "stack/exiting.h"

static cuda_handle primary_contexts[MOST_DEVICES];

static int object_made(struct call *call, enum cuda_kind kind, int result, const cuda_handle *handle,
                       int ordinal)
{
    struct event event = {.kind = kind};

    call->silent = false;
    if (result == CUDA_OUT_OF_MEMORY && !this_thread.in_runtime) {
        event.heap = cuda_device(ordinal);
        return cuda_allocated(call, &event, result, NULL, false);
    }
    if (result || !handle)
        return result;
    event.handle = *handle;
    event.heap = kind == KIND_CUDA_CONTEXT ? cuda_device(ordinal) : cuda_current_device();
    event.other = kind == KIND_CUDA_CONTEXT ? 0 : cuda_current_context();
    if (kind == KIND_CUDA_STREAM)
        cuda_remember_stream(*handle);
    call_created(call, &event);
    return result;
}

static int destroy(struct call *call, enum cuda_kind kind, cuda_handle handle)
{
    call->silent = false;
    return cuda_release(call, kind, handle);
}

int cuda_create_context(struct call *call, cuda_handle *context, unsigned flags, int ordinal)
{
    return object_made(call, KIND_CUDA_CONTEXT, FORWARD(int, call, context, flags, ordinal), context,
                       ordinal);
}

int cuda_create_context_affinity(struct call *call, cuda_handle *context, void *affinities, int count,
                                 unsigned flags, int ordinal)
{
    int result = FORWARD(int, call, context, affinities, count, flags, ordinal);

    return object_made(call, KIND_CUDA_CONTEXT, result, context, ordinal);
}

int cuda_create_context_parameters(struct call *call, cuda_handle *context, void *parameters, unsigned flags,
                                   int ordinal)
{
    int result = FORWARD(int, call, context, parameters, flags, ordinal);

    return object_made(call, KIND_CUDA_CONTEXT, result, context, ordinal);
}

int cuda_destroy_context(struct call *call, cuda_handle context)
{
    return destroy(call, KIND_CUDA_CONTEXT, context);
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
    return was_active ? result : object_made(call, KIND_CUDA_CONTEXT, result, context, ordinal);
}

/* The runtime lets go of its context when the process exits. What is live then was never freed, and the
 * program did not ask for it to be reclaimed. */
static void primary_ended(struct call *call, int ordinal)
{
    if (ordinal < 0 || ordinal >= MOST_DEVICES || process_is_exiting())
        return;
    cuda_handle context = __atomic_load_n(&primary_contexts[ordinal], __ATOMIC_RELAXED);
    if (context)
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

int cuda_create_stream(struct call *call, cuda_handle *stream, unsigned flags)
{
    return object_made(call, KIND_CUDA_STREAM, FORWARD(int, call, stream, flags), stream, -1);
}

int cuda_create_stream_priority(struct call *call, cuda_handle *stream, unsigned flags, int priority)
{
    return object_made(call, KIND_CUDA_STREAM, FORWARD(int, call, stream, flags, priority), stream, -1);
}

int cuda_destroy_stream(struct call *call, cuda_handle stream)
{
    return destroy(call, KIND_CUDA_STREAM, stream);
}

int cuda_synchronize_stream(struct call *call, cuda_handle stream)
{
    int result = FORWARD(int, call, stream);

    call_heartbeat(call);
    return result;
}

int cuda_create_event(struct call *call, cuda_handle *event, unsigned flags)
{
    return object_made(call, KIND_CUDA_EVENT, FORWARD(int, call, event, flags), event, -1);
}

int cuda_destroy_event(struct call *call, cuda_handle event)
{
    return destroy(call, KIND_CUDA_EVENT, event);
}
