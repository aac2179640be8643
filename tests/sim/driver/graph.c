/* graph.c: graphs of allocation and free nodes, which run in the order they were added.
 *
 * An allocation node gets its address when it is added, and its memory at each launch. The address is never
 * given to anyone else, since the memory may outlive the graph. */
#include "sim.h"

struct step {
    CUgraphNodeType type;
    struct block *block;
};

struct CUgraphNode_st {
    struct object object;
    struct step step;
    STAILQ_ENTRY(CUgraphNode_st) siblings;
};

struct CUgraph_st {
    struct object object;
    uint64_t identifier;
    size_t node_count;
    STAILQ_HEAD(, CUgraphNode_st) nodes;
};

/* A copy of the steps, because the graph may be destroyed first. */
struct CUgraphExec_st {
    struct object object;
    bool frees_on_launch;
    size_t step_count;
    struct step steps[];
};

CUresult graph_create(CUgraph *output)
{
    static uint64_t graphs_created;

    if (!output)
        return CUDA_ERROR_INVALID_VALUE;
    CUgraph graph = object_create(OBJECT_GRAPH, sizeof *graph, NULL);
    graph->identifier = ++graphs_created;
    STAILQ_INIT(&graph->nodes);
    *output = graph;
    return CUDA_SUCCESS;
}

uint64_t graph_identifier(CUgraph graph)
{
    return graph->identifier;
}

ENTRY(cuGraphCreate, (CUgraph * graph, unsigned flags),
      flags ? CUDA_ERROR_INVALID_VALUE : graph_create(graph))

EXPORT CUresult cuGraphDestroy(CUgraph graph)
{
    ENTER();
    TRY(object_check(graph, OBJECT_GRAPH));
    for (CUgraphNode node; (node = STAILQ_FIRST(&graph->nodes));) {
        STAILQ_REMOVE_HEAD(&graph->nodes, siblings);
        object_destroy(node);
    }
    object_destroy(graph);
    return CUDA_SUCCESS;
}

static CUresult append(CUgraph graph, CUgraphNodeType type, struct block *block, CUgraphNode *output)
{
    TRY(object_check(graph, OBJECT_GRAPH));
    if (!output)
        return CUDA_ERROR_INVALID_VALUE;
    CUgraphNode node = object_create(OBJECT_NODE, sizeof *node, NULL);
    node->step = (struct step){type, block};
    STAILQ_INSERT_TAIL(&graph->nodes, node, siblings);
    graph->node_count++;
    *output = node;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuGraphClone(CUgraph *clone, CUgraph graph)
{
    ENTER();
    TRY(object_check(graph, OBJECT_GRAPH));
    /* The real driver too refuses a graph with memory nodes. */
    for (CUgraphNode node = STAILQ_FIRST(&graph->nodes); node; node = STAILQ_NEXT(node, siblings))
        if (node->step.block)
            return CUDA_ERROR_NOT_SUPPORTED;
    TRY(graph_create(clone));
    for (size_t i = 0; i < graph->node_count; i++)
        TRY(append(*clone, CU_GRAPH_NODE_TYPE_EMPTY, NULL, &(CUgraphNode){NULL}));
    return CUDA_SUCCESS;
}

static CUresult begin_capture_into(CUstream stream, CUgraph graph)
{
    TRY(object_check(stream, OBJECT_STREAM));
    TRY(object_check(graph, OBJECT_GRAPH));
    if (stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    stream->capture = graph;
    return CUDA_SUCCESS;
}

ENTRY(cuStreamBeginCaptureToGraph,
      (CUstream stream, CUgraph graph, const CUgraphNode *dependencies, const CUgraphEdgeData *edges,
       size_t count, CUstreamCaptureMode mode),
      ((void)dependencies, (void)edges, (void)count, (void)mode, begin_capture_into(stream, graph)))

CUresult graph_add_allocation(CUgraph graph, CUdevice device, size_t bytes, CUdeviceptr *address,
                              CUgraphNode *node)
{
    struct block *block;

    if (!address)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(block_place((struct block){.kind = BLOCK_GRAPH, .bytes = bytes, .device = device}, &block));
    TRY(append(graph, CU_GRAPH_NODE_TYPE_MEM_ALLOC, block, node));
    *address = block->range.start;
    return CUDA_SUCCESS;
}

CUresult graph_add_free(CUgraph graph, CUdeviceptr address, CUgraphNode *node)
{
    struct block *block = block_at(address, BLOCK_GRAPH);

    return block ? append(graph, CU_GRAPH_NODE_TYPE_MEM_FREE, block, node) : CUDA_ERROR_INVALID_VALUE;
}

static CUresult add_allocation(CUgraph graph, const CUmemPoolProps *pool, size_t bytes, CUdeviceptr *address,
                               CUgraphNode *node)
{
    CUdevice device;

    if (pool_device(pool->allocType, &pool->location, &device) != CUDA_SUCCESS)
        return CUDA_ERROR_INVALID_VALUE;
    return graph_add_allocation(graph, device, bytes, address, node);
}

static CUresult check_dependencies(const CUgraphNode *dependencies, size_t count)
{
    if (count && !dependencies)
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t index = 0; index < count; index++)
        TRY(object_check(dependencies[index], OBJECT_NODE));
    return CUDA_SUCCESS;
}

EXPORT CUresult cuGraphAddMemAllocNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                                       size_t count, CUDA_MEM_ALLOC_NODE_PARAMS *parameters)
{
    ENTER();
    TRY(check_dependencies(dependencies, count));
    if (!parameters)
        return CUDA_ERROR_INVALID_VALUE;
    return add_allocation(graph, &parameters->poolProps, parameters->bytesize, &parameters->dptr, node);
}

EXPORT CUresult cuGraphAddMemFreeNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                                      size_t count, CUdeviceptr address)
{
    ENTER();
    TRY(check_dependencies(dependencies, count));
    return graph_add_free(graph, address, node);
}

static CUresult add_node(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies, size_t count,
                         CUgraphNodeParams *parameters)
{
    TRY(check_dependencies(dependencies, count));
    if (!parameters)
        return CUDA_ERROR_INVALID_VALUE;
    switch (parameters->type) {
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        return add_allocation(graph, &parameters->alloc.poolProps, parameters->alloc.bytesize,
                              &parameters->alloc.dptr, node);
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        return graph_add_free(graph, parameters->free.dptr, node);
    case CU_GRAPH_NODE_TYPE_EMPTY:
        return append(graph, parameters->type, NULL, node);
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

ENTRY(cuGraphAddNode,
      (CUgraphNode * node, CUgraph graph, const CUgraphNode *dependencies, size_t count,
       CUgraphNodeParams *parameters),
      add_node(node, graph, dependencies, count, parameters))
ENTRY(cuGraphAddNode_v2,
      (CUgraphNode * node, CUgraph graph, const CUgraphNode *dependencies, const CUgraphEdgeData *edges,
       size_t count, CUgraphNodeParams *parameters),
      ((void)edges, add_node(node, graph, dependencies, count, parameters)))

static CUresult instantiate(CUgraphExec *output, CUgraph graph, unsigned long long flags)
{
    CUgraphNode node;

    TRY(object_check(graph, OBJECT_GRAPH));
    if (!output)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(object_create_costly(OBJECT_EXECUTABLE, sizeof **output + graph->node_count * sizeof(struct step),
                             prices.object, output));
    CUgraphExec executable = *output;
    executable->frees_on_launch = flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    for (node = STAILQ_FIRST(&graph->nodes); node; node = STAILQ_NEXT(node, siblings))
        executable->steps[executable->step_count++] = node->step;
    return CUDA_SUCCESS;
}

static CUresult instantiate_with_log(CUgraphExec *executable, CUgraph graph, CUgraphNode *culprit, char *log,
                                     size_t log_bytes)
{
    if (culprit)
        *culprit = NULL;
    if (log && log_bytes)
        *log = '\0';
    return instantiate(executable, graph, 0);
}

static CUresult instantiate_with_parameters(CUgraphExec *executable, CUgraph graph,
                                            CUDA_GRAPH_INSTANTIATE_PARAMS *parameters)
{
    if (!parameters)
        return CUDA_ERROR_INVALID_VALUE;
    CUresult result = instantiate(executable, graph, parameters->flags);
    parameters->hErrNode_out = NULL;
    parameters->result_out =
        result == CUDA_SUCCESS ? CUDA_GRAPH_INSTANTIATE_SUCCESS : CUDA_GRAPH_INSTANTIATE_ERROR;
    return result;
}

ENTRY(cuGraphInstantiate,
      (CUgraphExec * executable, CUgraph graph, CUgraphNode *culprit, char *log, size_t log_bytes),
      instantiate_with_log(executable, graph, culprit, log, log_bytes))
ENTRY(cuGraphInstantiate_v2,
      (CUgraphExec * executable, CUgraph graph, CUgraphNode *culprit, char *log, size_t log_bytes),
      instantiate_with_log(executable, graph, culprit, log, log_bytes))
ENTRY(cuGraphInstantiateWithFlags, (CUgraphExec * executable, CUgraph graph, unsigned long long flags),
      instantiate(executable, graph, flags))
ENTRY(cuGraphInstantiateWithParams,
      (CUgraphExec * executable, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *parameters),
      instantiate_with_parameters(executable, graph, parameters))
ENTRY(cuGraphInstantiateWithParams_ptsz,
      (CUgraphExec * executable, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *parameters),
      instantiate_with_parameters(executable, graph, parameters))
ENTRY(cuGraphExecDestroy, (CUgraphExec executable), object_check_and_destroy(executable, OBJECT_EXECUTABLE))

/* What the last launch left live must go first, and only the auto-free flag lets the driver free it. */
static CUresult clear_last_launch(CUgraphExec executable)
{
    for (size_t index = 0; index < executable->step_count; index++) {
        const struct step *step = &executable->steps[index];

        if (step->type != CU_GRAPH_NODE_TYPE_MEM_ALLOC || !step->block->is_live)
            continue;
        if (!executable->frees_on_launch)
            return CUDA_ERROR_INVALID_VALUE;
        block_release(step->block, FATE_FREED);
    }
    return CUDA_SUCCESS;
}

static CUresult launch(CUgraphExec executable, CUstream stream)
{
    TRY(stream_context(stream, &(CUcontext){NULL}));
    TRY(object_check(executable, OBJECT_EXECUTABLE));
    if (stream_capture(stream))
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    TRY(clear_last_launch(executable));
    for (size_t index = 0; index < executable->step_count; index++) {
        const struct step *step = &executable->steps[index];

        if (step->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
            TRY(ledger_note_result(pool_awaken_for_graph(step->block)));
        else if (step->type == CU_GRAPH_NODE_TYPE_MEM_FREE)
            TRY(block_free(step->block->range.start, BLOCK_GRAPH));
    }
    return CUDA_SUCCESS;
}

WITH_PTSZ(ENTRY, cuGraphLaunch, (CUgraphExec executable, CUstream stream), launch(executable, stream))

EXPORT CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    ENTER();
    TRY(object_check(graph, OBJECT_GRAPH));
    if (!count)
        return CUDA_ERROR_INVALID_VALUE;
    CUgraphNode node = STAILQ_FIRST(&graph->nodes);
    for (size_t index = 0; nodes && index < *count; index++) {
        nodes[index] = node;
        node = node ? STAILQ_NEXT(node, siblings) : NULL;
    }
    if (!nodes || *count > graph->node_count)
        *count = graph->node_count;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type)
{
    ENTER();
    TRY(object_check(node, OBJECT_NODE));
    return ANSWER(type, node->step.type);
}

static CUresult check_node(CUgraphNode node, CUgraphNodeType type)
{
    TRY(object_check(node, OBJECT_NODE));
    return node->step.type == type ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

EXPORT CUresult cuGraphMemAllocNodeGetParams(CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS *output)
{
    ENTER();
    TRY(check_node(node, CU_GRAPH_NODE_TYPE_MEM_ALLOC));
    const struct block *block = node->step.block;
    CUDA_MEM_ALLOC_NODE_PARAMS parameters = {
        .poolProps.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
        .poolProps.location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = block->device},
        .bytesize = block->bytes,
        .dptr = block->range.start,
    };
    return ANSWER(output, parameters);
}

EXPORT CUresult cuGraphMemFreeNodeGetParams(CUgraphNode node, CUdeviceptr *address)
{
    ENTER();
    TRY(check_node(node, CU_GRAPH_NODE_TYPE_MEM_FREE));
    return ANSWER(address, node->step.block->range.start);
}
