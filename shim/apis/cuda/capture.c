/* Streams that are captured into graphs. */
#include <string.h>

#include "apis/cuda/cuda.h"

enum {
    MOST_LENT_GRAPHS = 64,
    MOST_OPEN_CAPTURES = 64,
};

/* The graphs that the program gave to a capture. Its end hands the same one back, which is then not new. */
static cuda_handle lent_graphs[MOST_LENT_GRAPHS];

/* Each has paused the shim's questions. A slot is free if its stream is 0. */
static struct open_capture {
    cuda_handle stream, context;
} open_captures[MOST_OPEN_CAPTURES];

/* CUDA 13 has only a later form of the question, with one more parameter. */
static bool ask_for_graph(struct cuda_driver *driver, cuda_handle stream, cuda_handle *graph)
{
    int status = 0;
    void *unwanted = NULL;

    return ASK_DRIVER(driver, CAPTURE_INFO, stream, &status, unwanted, graph, unwanted, unwanted) == 0 ||
           (!driver->sole && ASK(cuStreamGetCaptureInfo_v3, stream, &status, unwanted, graph, unwanted,
                                 unwanted, unwanted) == 0);
}

cuda_handle cuda_capturing_graph(const struct call *call, cuda_handle stream)
{
    struct cuda_driver *driver = driver_of(call);
    cuda_handle graph = 0;
    int status = 0;

    if (driver->sole && !(cuda_is_asking_paused() && cuda_knows_devices(driver)))
        return 0;
    /* The legacy default stream cannot capture, and asking about it can spoil another stream's capture. */
    if (!stream && !driver->sole && strstr(cuda_api.hooks[call->hook].symbol, "_ptsz"))
        stream = CUDA_PER_THREAD_STREAM;
    if (call->silent || stream < CUDA_PER_THREAD_STREAM ||
        ASK_DRIVER(driver, IS_CAPTURING, stream, &status) || status != CUDA_CAPTURE_ACTIVE)
        return 0;
    if (!ask_for_graph(driver, stream, &graph))
        recorder_notice(true,
                        "this driver does not tell which graph a stream captures; its memory is not seen");
    return graph ?: stream;
}

/* Returns whether there was a slot with `old` to put `new` in. */
static bool replace_lent_graph(cuda_handle old, cuda_handle new)
{
    for (unsigned i = 0; i < MOST_LENT_GRAPHS; i++) {
        cuda_handle expected = old;
        if (__atomic_compare_exchange_n(&lent_graphs[i], &expected, new, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED))
            return true;
    }
    return false;
}

/* Of the default streams only a thread's own can capture, and 0 is one of its names. */
static cuda_handle capturing_stream(cuda_handle stream)
{
    return stream ?: CUDA_PER_THREAD_STREAM;
}

static bool replace_stream(struct open_capture *capture, cuda_handle old, cuda_handle new)
{
    return __atomic_load_n(&capture->stream, __ATOMIC_RELAXED) == old &&
           __atomic_compare_exchange_n(&capture->stream, &old, new, false, __ATOMIC_RELAXED,
                                       __ATOMIC_RELAXED);
}

static cuda_handle context_of_capture(struct call *call)
{
    struct cuda_driver *driver = driver_of(call);

    return driver->sole ? driver->sole->context_on(call, cuda_current_device(call)) : cuda_current_context();
}

static int capture_begun(struct call *call, cuda_handle stream, int result)
{
    if (result) {
        cuda_resume_asking();
        return result;
    }
    for (unsigned i = 0; i < MOST_OPEN_CAPTURES; i++) {
        if (replace_stream(&open_captures[i], 0, capturing_stream(stream))) {
            __atomic_store_n(&open_captures[i].context, context_of_capture(call), __ATOMIC_RELAXED);
            break;
        }
    }
    return result;
}

/* Returns whether the stream had a capture open. */
static bool forget_capture(cuda_handle stream)
{
    for (unsigned i = 0; i < MOST_OPEN_CAPTURES; i++)
        if (replace_stream(&open_captures[i], capturing_stream(stream), 0))
            return true;
    return false;
}

int cuda_destroy_stream(struct call *call, cuda_handle stream)
{
    /* This comes first, because another thread may be given the handle as soon as the stream has gone. */
    bool was_capturing = stream > CUDA_PER_THREAD_STREAM && forget_capture(stream);
    int result = cuda_destroy_object(call, KIND_CUDA_STREAM, stream);

    if (was_capturing && result == 0)
        cuda_resume_asking();
    return result;
}

void cuda_abandon_captures(cuda_handle context)
{
    for (unsigned i = 0; i < MOST_OPEN_CAPTURES; i++) {
        struct open_capture *capture = &open_captures[i];
        cuda_handle stream = __atomic_load_n(&capture->stream, __ATOMIC_RELAXED);
        if (stream && __atomic_load_n(&capture->context, __ATOMIC_RELAXED) == context &&
            replace_stream(capture, stream, 0))
            cuda_resume_asking();
    }
}

int cuda_begin_capture(struct call *call, cuda_handle stream)
{
    cuda_pause_asking();
    return capture_begun(call, stream, FORWARD(int, call, stream));
}

int cuda_begin_capture_mode(struct call *call, cuda_handle stream, int mode)
{
    cuda_pause_asking();
    return capture_begun(call, stream, FORWARD(int, call, stream, mode));
}

int cuda_begin_capture_into(struct call *call, cuda_handle stream, cuda_handle graph, const void *after,
                            const void *edges, size_t count, int mode)
{
    cuda_pause_asking();
    int result = FORWARD(int, call, stream, graph, after, edges, count, mode);

    if (result == 0)
        replace_lent_graph(0, graph);
    return capture_begun(call, stream, result);
}

int cuda_end_capture(struct call *call, cuda_handle stream, cuda_handle *graph)
{
    int result = FORWARD(int, call, stream, graph);

    if (result == 0 || result == CUDA_CAPTURE_INVALIDATED || result == CUDA_CAPTURE_UNJOINED) {
        forget_capture(stream);
        cuda_resume_asking();
    }
    if (result || !graph || !*graph || replace_lent_graph(*graph, 0))
        return cuda_needed_memory(call, result);
    return cuda_object_made(call, (struct event){.kind = KIND_CUDA_GRAPH}, result, graph,
                            (struct cuda_reading){0});
}
