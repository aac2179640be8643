/* stream.c: streams, their capture into graphs, and events. */
#include "sim.h"

static __thread struct CUstream_st per_thread_stream;

static bool is_legacy(CUstream stream)
{
    return !stream || stream == CU_STREAM_LEGACY;
}

CUresult stream_context(CUstream stream, CUcontext *context)
{
    if (is_legacy(stream) || stream == CU_STREAM_PER_THREAD)
        return context_current(context);
    TRY(object_check(stream, OBJECT_STREAM));
    *context = stream->object.owner;
    return CUDA_SUCCESS;
}

static CUresult check(CUstream stream)
{
    return stream_context(stream, &(CUcontext){NULL});
}

static CUstream state_of(CUstream stream)
{
    return stream == CU_STREAM_PER_THREAD ? &per_thread_stream : stream;
}

CUgraph stream_capture(CUstream stream)
{
    return is_legacy(stream) ? NULL : state_of(stream)->capture;
}

static CUresult create_stream(CUstream *stream, unsigned flags)
{
    CUcontext context;

    TRY(context_current(&context));
    if (flags & ~CU_STREAM_NON_BLOCKING)
        return CUDA_ERROR_INVALID_VALUE;
    return object_create_costly(OBJECT_STREAM, sizeof **stream, prices.stream, stream);
}

static CUresult get_context(CUstream stream, CUcontext *output, CUgreenCtx *green)
{
    CUcontext context;

    TRY(stream_context(stream, &context));
    if (green)
        *green = NULL;
    return ANSWER(output, context);
}

static CUresult get_device(CUstream stream, CUdevice *device)
{
    CUcontext context;

    TRY(stream_context(stream, &context));
    return ANSWER(device, context->device);
}

static CUresult synchronize(CUstream stream)
{
    TRY(check(stream));
    return stream_capture(stream) ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : CUDA_SUCCESS;
}

ENTRY(cuStreamCreate, (CUstream * stream, unsigned flags), create_stream(stream, flags))
ENTRY(cuStreamCreateWithPriority, (CUstream * stream, unsigned flags, int priority),
      ((void)priority, create_stream(stream, flags)))
ENTRY(cuStreamDestroy, (CUstream stream), object_check_and_destroy(stream, OBJECT_STREAM))
ENTRY(cuStreamDestroy_v2, (CUstream stream), object_check_and_destroy(stream, OBJECT_STREAM))
WITH_PTSZ(ENTRY, cuStreamGetCtx, (CUstream stream, CUcontext *context), get_context(stream, context, NULL))
WITH_PTSZ(ENTRY, cuStreamGetCtx_v2, (CUstream stream, CUcontext *context, CUgreenCtx *green),
          get_context(stream, context, green))
WITH_PTSZ(ENTRY, cuStreamGetDevice, (CUstream stream, CUdevice *device), get_device(stream, device))
WITH_PTSZ(ENTRY, cuStreamSynchronize, (CUstream stream), synchronize(stream))
WITH_PTSZ(ENTRY, cuStreamQuery, (CUstream stream), synchronize(stream))

static CUresult begin_capture(CUstream stream, CUstreamCaptureMode mode)
{
    TRY(check(stream));
    if (mode > CU_STREAM_CAPTURE_MODE_RELAXED)
        return CUDA_ERROR_INVALID_VALUE;
    if (is_legacy(stream))
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (stream_capture(stream))
        return CUDA_ERROR_ILLEGAL_STATE;
    return graph_create(&state_of(stream)->capture);
}

static CUresult end_capture(CUstream stream, CUgraph *graph)
{
    TRY(check(stream));
    if (!stream_capture(stream))
        return CUDA_ERROR_ILLEGAL_STATE;
    TRY(ANSWER(graph, stream_capture(stream)));
    state_of(stream)->capture = NULL;
    return CUDA_SUCCESS;
}

/* Nodes run in the order they were added, so there are never dependencies to report. */
static CUresult describe_capture(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *identifier,
                                 CUgraph *graph, const CUgraphNode **dependencies,
                                 const CUgraphEdgeData **edges, size_t *count)
{
    TRY(check(stream));
    CUgraph capture = stream_capture(stream);
    TRY(ANSWER(status, capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE));
    if (!capture)
        return CUDA_SUCCESS;
    if (identifier)
        *identifier = graph_identifier(capture);
    if (graph)
        *graph = capture;
    if (dependencies)
        *dependencies = NULL;
    if (edges)
        *edges = NULL;
    if (count)
        *count = 0;
    return CUDA_SUCCESS;
}

WITH_PTSZ(ENTRY, cuStreamBeginCapture, (CUstream stream),
          begin_capture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL))
WITH_PTSZ(ENTRY, cuStreamBeginCapture_v2, (CUstream stream, CUstreamCaptureMode mode),
          begin_capture(stream, mode))
WITH_PTSZ(ENTRY, cuStreamEndCapture, (CUstream stream, CUgraph *graph), end_capture(stream, graph))
WITH_PTSZ(ENTRY, cuStreamIsCapturing, (CUstream stream, CUstreamCaptureStatus *status),
          describe_capture(stream, status, NULL, NULL, NULL, NULL, NULL))
WITH_PTSZ(ENTRY, cuStreamGetCaptureInfo,
          (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *identifier),
          describe_capture(stream, status, identifier, NULL, NULL, NULL, NULL))
WITH_PTSZ(ENTRY, cuStreamGetCaptureInfo_v2,
          (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *identifier, CUgraph *graph,
           const CUgraphNode **dependencies, size_t *count),
          describe_capture(stream, status, identifier, graph, dependencies, NULL, count))
WITH_PTSZ(ENTRY, cuStreamGetCaptureInfo_v3,
          (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *identifier, CUgraph *graph,
           const CUgraphNode **dependencies, const CUgraphEdgeData **edges, size_t *count),
          describe_capture(stream, status, identifier, graph, dependencies, edges, count))

static CUresult create_event(CUevent *event, unsigned flags)
{
    CUcontext context;

    TRY(context_current(&context));
    if (flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS))
        return CUDA_ERROR_INVALID_VALUE;
    return ANSWER(event, object_create(OBJECT_EVENT, sizeof(struct object), context));
}

static CUresult check_both(CUevent event, CUstream stream)
{
    TRY(check(stream));
    return object_check(event, OBJECT_EVENT);
}

ENTRY(cuEventCreate, (CUevent * event, unsigned flags), create_event(event, flags))
ENTRY(cuEventDestroy, (CUevent event), object_check_and_destroy(event, OBJECT_EVENT))
ENTRY(cuEventDestroy_v2, (CUevent event), object_check_and_destroy(event, OBJECT_EVENT))
ENTRY(cuEventQuery, (CUevent event), object_check(event, OBJECT_EVENT))
ENTRY(cuEventSynchronize, (CUevent event), object_check(event, OBJECT_EVENT))
WITH_PTSZ(ENTRY, cuEventRecord, (CUevent event, CUstream stream), check_both(event, stream))
WITH_PTSZ(ENTRY, cuStreamWaitEvent, (CUstream stream, CUevent event, unsigned flags),
          ((void)flags, check_both(event, stream)))
