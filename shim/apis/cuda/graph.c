/* Graphs. Their memory nodes are recorded as plans, which the analyzer carries out at each launch. */
#include <string.h>

#include "apis/cuda/cuda.h"

/* The recorder whose trace has a memory node. A forked child has another. */
static struct recorder *planned_in;

bool cuda_has_plans(void)
{
    struct recorder *recorder = recorder_if_started();

    return recorder && __atomic_load_n(&planned_in, __ATOMIC_RELAXED) == recorder;
}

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

static void record_step(struct call *call, struct event *step)
{
    __atomic_store_n(&planned_in, recorder_get(), __ATOMIC_RELAXED);
    step->kind = KIND_CUDA_MEMORY;
    call_record(call, step);
}

void cuda_plan_allocation(struct call *call, cuda_handle graph, cuda_handle pointer, struct event block)
{
    block.operation = OPERATION_PLAN_CREATE;
    block.handle = pointer;
    block.other = graph;
    record_step(call, &block);
}

void cuda_plan_free(struct call *call, cuda_handle graph, cuda_handle pointer)
{
    record_step(call,
                &(struct event){.operation = OPERATION_PLAN_RELEASE, .handle = pointer, .other = graph});
}

/* Most programs that use graphs have no memory nodes, and their launches cost nothing. */
static void record_if_planned(struct call *call, struct event *event)
{
    if (cuda_has_plans())
        call_record(call, event);
}

static int added_allocation(struct call *call, int result, cuda_handle graph,
                            const struct cuda_allocation_node *node)
{
    if (result == 0 && node) {
        struct event block = {.size = node->size};
        cuda_place_at(&block, node->type, &node->location);
        cuda_plan_allocation(call, graph, node->pointer, block);
    }
    return result;
}

static int added_free(struct call *call, int result, cuda_handle graph, cuda_handle pointer)
{
    if (result == 0)
        cuda_plan_free(call, graph, pointer);
    return result;
}

static int added_node(struct call *call, int result, cuda_handle graph, const struct cuda_node *node)
{
    if (result == 0 && node && node->type == CUDA_NODE_ALLOCATION)
        return added_allocation(call, result, graph, &node->allocation);
    if (result == 0 && node && node->type == CUDA_NODE_FREE)
        return added_free(call, result, graph, node->freed);
    return result;
}

int cuda_add_allocation_node(struct call *call, void *made, cuda_handle graph, const void *after,
                             size_t count, struct cuda_allocation_node *node)
{
    return added_allocation(call, FORWARD(int, call, made, graph, after, count, node), graph, node);
}

int cuda_add_free_node(struct call *call, void *made, cuda_handle graph, const void *after, size_t count,
                       cuda_handle pointer)
{
    return added_free(call, FORWARD(int, call, made, graph, after, count, pointer), graph, pointer);
}

int cuda_add_node(struct call *call, void *made, cuda_handle graph, const void *after, size_t count,
                  struct cuda_node *node)
{
    return added_node(call, FORWARD(int, call, made, graph, after, count, node), graph, node);
}

int cuda_add_node_edges(struct call *call, void *made, cuda_handle graph, const void *after,
                        const void *edges, size_t count, struct cuda_node *node)
{
    return added_node(call, FORWARD(int, call, made, graph, after, edges, count, node), graph, node);
}

static int instantiated(struct call *call, int result, const cuda_handle *executable, cuda_handle graph,
                        uint64_t flags)
{
    if (result == 0 && executable)
        record_if_planned(call,
                          &(struct event){.operation = OPERATION_PLAN_COPY,
                                          .handle = *executable,
                                          .other = graph,
                                          .flags = flags & CUDA_INSTANTIATE_AUTO_FREE ? EVENT_AUTO_FREE : 0});
    return result;
}

int cuda_instantiate(struct call *call, cuda_handle *executable, cuda_handle graph, void *bad_node, char *log,
                     size_t log_size)
{
    return instantiated(call, FORWARD(int, call, executable, graph, bad_node, log, log_size), executable,
                        graph, 0);
}

int cuda_instantiate_flags(struct call *call, cuda_handle *executable, cuda_handle graph, uint64_t flags)
{
    return instantiated(call, FORWARD(int, call, executable, graph, flags), executable, graph, flags);
}

int cuda_instantiate_parameters(struct call *call, cuda_handle *executable, cuda_handle graph,
                                struct cuda_instantiation *parameters)
{
    return instantiated(call, FORWARD(int, call, executable, graph, parameters), executable, graph,
                        parameters ? parameters->flags : 0);
}

int cuda_launch_graph(struct call *call, cuda_handle executable, cuda_handle stream)
{
    struct event failure = {.kind = KIND_CUDA_MEMORY};
    int result = CUDA_OUT_OF_MEMORY;

    if (!cuda_has_plans() || inject_admits_plan(&call->admission, executable, &failure))
        result = FORWARD(int, call, executable, stream);
    if (result == 0)
        record_if_planned(call, &(struct event){.operation = OPERATION_PLAN_RUN, .handle = executable});
    else if (result == CUDA_OUT_OF_MEMORY)
        cuda_allocated(call, &failure, result, NULL, false);
    return result;
}

int cuda_destroy_graph(struct call *call, cuda_handle graph)
{
    record_if_planned(call, &(struct event){.operation = OPERATION_PLAN_END, .handle = graph});
    return FORWARD(int, call, graph);
}
