/* Launches, and the other calls that ask for no memory and yet can run out of it. The driver loads code and
 * makes room for a kernel's local variables only when they are needed. */
#include "apis/cuda/cuda.h"

enum {
    /* A thread thinks of a reading when it records its count of launches, and otherwise this seldom. */
    LAUNCHES_A_LOOK = 32,
};

static void stamp(struct call *call)
{
    if (!call->ended)
        call->started = call->ended = clock_now();
}

int cuda_needed_memory(struct call *call, int result)
{
    if (__builtin_expect(result != CUDA_OUT_OF_MEMORY, 1) || call->silent)
        return result;
    stamp(call);
    cuda_allocated(call, &(struct event){.kind = KIND_CUDA_MEMORY}, result, NULL, false);
    this_thread.enqueue_failed = true;
    return result;
}

void cuda_note_success(struct call *call)
{
    if (__builtin_expect(!this_thread.enqueue_failed, 1))
        return;
    this_thread.enqueue_failed = false;
    call_record(call, &(struct event){.operation = OPERATION_HEARTBEAT, .flags = EVENT_LATE});
}

int cuda_launched(struct call *call, int result)
{
    if (result)
        return cuda_needed_memory(call, result);
    cuda_note_success(call);
    call_launched(call);
    uint64_t count = this_thread.launches;
    if ((count % LAUNCHES_A_LOOK == 0 || (count & (count - 1)) == 0) && recorder_if_started()) {
        stamp(call);
        cuda_read_card_in_turn(call);
    }
    return result;
}

int cuda_launch(struct call *call, cuda_handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                cuda_handle stream, void *arguments, void *extra)
{
    return cuda_launched(call, FORWARD_UNTIMED(call, function, grid_x, grid_y, grid_z, block_x, block_y,
                                               block_z, shared_bytes, stream, arguments, extra));
}

int cuda_launch_cooperative(struct call *call, cuda_handle function, unsigned grid_x, unsigned grid_y,
                            unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,
                            unsigned shared_bytes, cuda_handle stream, void *arguments)
{
    return cuda_launched(call, FORWARD_UNTIMED(call, function, grid_x, grid_y, grid_z, block_x, block_y,
                                               block_z, shared_bytes, stream, arguments));
}

int cuda_launch_configured(struct call *call, const void *configuration, cuda_handle function,
                           void *arguments, void *extra)
{
    return cuda_launched(call, FORWARD_UNTIMED(call, configuration, function, arguments, extra));
}

int cuda_get_code(struct call *call, void *code, cuda_handle owner)
{
    return cuda_needed_memory(call, FORWARD_UNTIMED(call, code, owner));
}

int cuda_get_function(struct call *call, void *function, cuda_handle module, const void *name)
{
    return cuda_needed_memory(call, FORWARD_UNTIMED(call, function, module, name));
}

int cuda_load_function(struct call *call, cuda_handle function)
{
    return cuda_needed_memory(call, FORWARD_UNTIMED(call, function));
}

int cuda_upload_graph(struct call *call, cuda_handle executable, cuda_handle stream)
{
    return cuda_needed_memory(call, FORWARD_UNTIMED(call, executable, stream));
}

int cuda_set_limit(struct call *call, int limit, size_t value)
{
    return cuda_needed_memory(call, FORWARD_UNTIMED(call, limit, value));
}

int cuda_set_access(struct call *call, cuda_handle address, size_t size, const void *access, size_t count)
{
    return cuda_needed_memory(call, FORWARD_UNTIMED(call, address, size, access, count));
}
