/* streams.c: streams, events, captures and graphs. */
#include "forward.h"

FORWARD(cudaStreamCreateWithFlags, (cudaStream_t * stream, unsigned flags),
        runtime_driver.cuStreamCreate(stream, flags))
FORWARD(cudaStreamCreateWithPriority, (cudaStream_t * stream, unsigned flags, int priority),
        DRIVER(cuStreamCreateWithPriority, 5050)(stream, flags, priority))
FORWARD(cudaStreamGetPriority, (cudaStream_t stream, int *priority), ((void)stream, ANSWER(priority, 0)))
FORWARD(cudaStreamSynchronize, (cudaStream_t stream), DRIVER(cuStreamSynchronize, 2000)(stream))
FORWARD(cudaStreamQuery, (cudaStream_t stream), DRIVER(cuStreamQuery, 2000)(stream))
FORWARD(cudaStreamWaitEvent, (cudaStream_t stream, cudaEvent_t event, unsigned flags),
        DRIVER(cuStreamWaitEvent, 3020)(stream, event, flags))
FORWARD(cudaLaunchHostFunc, (cudaStream_t stream, cudaHostFn_t function, void *data),
        DRIVER(cuLaunchHostFunc, 10000)(stream, function, data))
FORWARD(cudaStreamAddCallback,
        (cudaStream_t stream, cudaStreamCallback_t callback, void *data, unsigned flags),
        DRIVER(cuStreamAddCallback, 5000)(stream, (CUstreamCallback)callback, data, flags))

FORWARD(cudaEventCreateWithFlags, (cudaEvent_t * event, unsigned flags),
        runtime_driver.cuEventCreate(event, flags))
FORWARD(cudaEventRecord, (cudaEvent_t event, cudaStream_t stream), DRIVER(cuEventRecord, 2000)(event, stream))
FORWARD(cudaEventRecordWithFlags, (cudaEvent_t event, cudaStream_t stream, unsigned flags),
        ((void)flags, DRIVER(cuEventRecord, 2000)(event, stream)))
FORWARD(cudaEventQuery, (cudaEvent_t event), DRIVER(cuEventQuery, 2000)(event))
FORWARD(cudaEventSynchronize, (cudaEvent_t event), DRIVER(cuEventSynchronize, 2000)(event))
FORWARD(cudaEventElapsedTime, (float *milliseconds, cudaEvent_t start, cudaEvent_t end),
        DRIVER(cuEventElapsedTime, 12080)(milliseconds, start, end))

FORWARD(cudaStreamBeginCapture, (cudaStream_t stream, enum cudaStreamCaptureMode mode),
        DRIVER(cuStreamBeginCapture, 10010)(stream, (CUstreamCaptureMode)mode))
FORWARD(cudaStreamEndCapture, (cudaStream_t stream, cudaGraph_t *graph),
        DRIVER(cuStreamEndCapture, 10000)(stream, graph))
FORWARD(cudaStreamIsCapturing, (cudaStream_t stream, enum cudaStreamCaptureStatus *status),
        DRIVER(cuStreamIsCapturing, 10000)(stream, (CUstreamCaptureStatus *)status))

static CUresult describe_capture(cudaStream_t stream, void *status, void *identifier, cudaGraph_t *graph,
                                 const cudaGraphNode_t **dependencies, size_t *count)
{
    return DRIVER(cuStreamGetCaptureInfo, 11030)(stream, status, identifier, graph, dependencies, count);
}

FORWARD(cudaStreamGetCaptureInfo_v2,
        (cudaStream_t stream, void *status, void *identifier, cudaGraph_t *graph,
         const cudaGraphNode_t **dependencies, size_t *count),
        describe_capture(stream, status, identifier, graph, dependencies, count))

/* Before CUDA 12 this call had only its first three parameters. */
FALLBACK cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, enum cudaStreamCaptureStatus *status,
                                              unsigned long long *identifier, cudaGraph_t *graph,
                                              const cudaGraphNode_t **dependencies,
                                              const cudaGraphEdgeData **edges, size_t *count)
{
    if (RUNTIME_VERSION < 13000)
        return WITH_CONTEXT(describe_capture(stream, status, identifier, NULL, NULL, NULL));
    if (edges)
        *edges = NULL;
    return WITH_CONTEXT(describe_capture(stream, status, identifier, graph, dependencies, count));
}

FORWARD(cudaGraphGetNodes, (cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count),
        DRIVER(cuGraphGetNodes, 10000)(graph, nodes, count))
FORWARD(cudaGraphInstantiateWithFlags,
        (cudaGraphExec_t * executable, cudaGraph_t graph, unsigned long long flags),
        DRIVER(cuGraphInstantiateWithFlags, 11040)(executable, graph, flags))
/* Before CUDA 12 the third parameter was a place for an error. */
FORWARD(cudaGraphInstantiate, (cudaGraphExec_t * executable, cudaGraph_t graph, unsigned long long flags),
        DRIVER(cuGraphInstantiateWithFlags, 11040)(executable, graph, RUNTIME_VERSION < 12000 ? 0 : flags))
FORWARD(cudaGraphLaunch, (cudaGraphExec_t executable, cudaStream_t stream),
        DRIVER(cuGraphLaunch, 10000)(executable, stream))
FORWARD(cudaGraphExecDestroy, (cudaGraphExec_t executable), DRIVER(cuGraphExecDestroy, 10000)(executable))
FORWARD(cudaGraphDestroy, (cudaGraph_t graph), DRIVER(cuGraphDestroy, 10000)(graph))
