/* Streams that are captured into graphs. */
#include <string.h>

#include "apis/cuda/cuda.h"

enum {
    MOST_LENT_GRAPHS = 64,
};

/* The graphs that the program gave to a capture. Its end hands the same one back, which is then not new. */
static cuda_handle lent_graphs[MOST_LENT_GRAPHS];

cuda_handle cuda_capturing_graph(const struct call *call, cuda_handle stream)
{
    cuda_handle graph = 0;
    int status = 0;
    void *unwanted = NULL;

    /* The legacy default stream cannot capture, and asking about it can spoil another stream's capture. */
    if (!stream && strstr(cuda_api.hooks[call->hook].symbol, "_ptsz"))
        stream = CUDA_PER_THREAD_STREAM;
    if (call->silent || stream < CUDA_PER_THREAD_STREAM || ASK(cuStreamIsCapturing, stream, &status) ||
        status != CUDA_CAPTURE_ACTIVE)
        return 0;
    if (ASK(cuStreamGetCaptureInfo_v2, stream, &status, unwanted, &graph, unwanted, unwanted) &&
        ASK(cuStreamGetCaptureInfo_v3, stream, &status, unwanted, &graph, unwanted, unwanted, unwanted))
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

static int capture_begun(int result)
{
    if (result)
        cuda_resume_asking();
    return result;
}

int cuda_begin_capture(struct call *call, cuda_handle stream)
{
    cuda_pause_asking();
    return capture_begun(FORWARD(int, call, stream));
}

int cuda_begin_capture_mode(struct call *call, cuda_handle stream, int mode)
{
    cuda_pause_asking();
    return capture_begun(FORWARD(int, call, stream, mode));
}

int cuda_begin_capture_into(struct call *call, cuda_handle stream, cuda_handle graph, const void *after,
                            const void *edges, size_t count, int mode)
{
    cuda_pause_asking();
    int result = FORWARD(int, call, stream, graph, after, edges, count, mode);

    if (result == 0)
        replace_lent_graph(0, graph);
    return capture_begun(result);
}

int cuda_end_capture(struct call *call, cuda_handle stream, cuda_handle *graph)
{
    int result = FORWARD(int, call, stream, graph);

    if (result == 0 || result == CUDA_CAPTURE_INVALIDATED || result == CUDA_CAPTURE_UNJOINED)
        cuda_resume_asking();
    if (result || !graph || !*graph || replace_lent_graph(*graph, 0))
        return cuda_needed_memory(call, result);
    return cuda_object_made(call, (struct event){.kind = KIND_CUDA_GRAPH}, result, graph,
                            (struct cuda_reading){0});
}
