/* Graphs. Their memory nodes are recorded as plans, which the analyzer carries out at each launch. */
#include "apis/cuda/cuda.h"

/* The recorder whose trace has a memory node. A forked child has another. */
static struct recorder *planned_in;
/* Whether a graph or an executable has been made since the last launch of one. */
static bool has_new_graph;

bool cuda_has_plans(void)
{
    struct recorder *recorder = recorder_if_started();

    return recorder && __atomic_load_n(&planned_in, __ATOMIC_RELAXED) == recorder;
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
    block.flags |= block.flags & EVENT_HOST ? 0 : EVENT_FROM_POOL;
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

void cuda_note_new_graph(void)
{
    __atomic_store_n(&has_new_graph, true, __ATOMIC_RELAXED);
}

/* The first launch after new graphs shows whether they were all made before the work, or one for each round.
 */
static void record_launch(struct call *call, cuda_handle executable)
{
    bool is_first = __atomic_load_n(&has_new_graph, __ATOMIC_RELAXED) &&
                    __atomic_exchange_n(&has_new_graph, false, __ATOMIC_RELAXED);

    if (is_first || cuda_has_plans())
        call_record(call, &(struct event){.operation = OPERATION_PLAN_RUN, .handle = executable});
}

static int added_allocation(struct call *call, int result, cuda_handle graph,
                            const struct cuda_allocation_node *node)
{
    if (result == 0 && node) {
        struct event block = {.size = node->size};
        cuda_place_at(call, &block, node->type, &node->location);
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

int cuda_added_memory_node(struct call *call, int result, cuda_handle graph, const struct cuda_node *node)
{
    if (result == 0 && node && node->type == CUDA_NODE_ALLOCATION)
        return added_allocation(call, result, graph, &node->allocation);
    if (result == 0 && node && node->type == CUDA_NODE_FREE)
        return added_free(call, result, graph, node->freed);
    return result;
}

static int added_node(struct call *call, int result, cuda_handle graph, const struct cuda_node *node)
{
    /* The parent has taken the child over, and the program must no longer destroy it. */
    if (result == 0 && node && node->type == CUDA_NODE_GRAPH && node->child.ownership == CUDA_CHILD_IS_MOVED)
        call_record(call, &(struct event){.operation = OPERATION_RELEASE,
                                          .kind = KIND_CUDA_GRAPH,
                                          .handle = node->child.graph,
                                          .flags = EVENT_COMPLETE});
    return cuda_added_memory_node(call, result, graph, node);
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

int cuda_instantiated(struct call *call, int result, const cuda_handle *executable, cuda_handle graph,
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
    int result =
        FORWARD_CREATION(call, KIND_CUDA_EXECUTABLE, executable, executable, graph, bad_node, log, log_size);

    return cuda_instantiated(call, result, executable, graph, 0);
}

int cuda_instantiate_flags(struct call *call, cuda_handle *executable, cuda_handle graph, uint64_t flags)
{
    int result = FORWARD_CREATION(call, KIND_CUDA_EXECUTABLE, executable, executable, graph, flags);

    return cuda_instantiated(call, result, executable, graph, flags);
}

int cuda_instantiate_parameters(struct call *call, cuda_handle *executable, cuda_handle graph,
                                struct cuda_instantiation *parameters)
{
    int result = FORWARD_CREATION(call, KIND_CUDA_EXECUTABLE, executable, executable, graph, parameters);

    return cuda_instantiated(call, result, executable, graph, parameters ? parameters->flags : 0);
}

int cuda_launch_graph(struct call *call, cuda_handle executable, cuda_handle stream)
{
    struct event failure = {.kind = KIND_CUDA_MEMORY};
    int result = CUDA_OUT_OF_MEMORY;

    if (!cuda_has_plans() || inject_admits_plan(&call->admission, executable, &failure))
        result = FORWARD(int, call, executable, stream);
    if (call->admission.refused)
        return cuda_allocated(call, &failure, result, NULL, false);
    if (result == 0)
        record_launch(call, executable);
    return cuda_launched(call, result);
}

int cuda_create_graph(struct call *call, cuda_handle *graph, unsigned flags)
{
    return FORWARD_CREATION(call, KIND_CUDA_GRAPH, graph, graph, flags);
}

int cuda_clone_graph(struct call *call, cuda_handle *clone, cuda_handle graph)
{
    return FORWARD_CREATION(call, KIND_CUDA_GRAPH, clone, clone, graph);
}

static int destroy_plan(struct call *call, enum cuda_kind kind, cuda_handle plan)
{
    record_if_planned(call, &(struct event){.operation = OPERATION_PLAN_END, .handle = plan});
    return cuda_destroy_object(call, kind, plan);
}

int cuda_destroy_graph(struct call *call, cuda_handle graph)
{
    return destroy_plan(call, KIND_CUDA_GRAPH, graph);
}

int cuda_destroy_executable(struct call *call, cuda_handle executable)
{
    return destroy_plan(call, KIND_CUDA_EXECUTABLE, executable);
}
