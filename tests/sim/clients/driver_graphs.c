/* driver_graphs.c: memory that comes alive at a graph's launch. */
#include "driver_families.h"

#define LAUNCHES 3

static CUgraph new_graph(void)
{
    CUgraph graph;

    CHECK(driver.cuGraphCreate(&graph, 0));
    return graph;
}

static CUdeviceptr add_allocation(CUgraph graph, size_t bytes, CUdevice device, CUgraphNode *node)
{
    CUDA_MEM_ALLOC_NODE_PARAMS parameters = {.poolProps = pool_on(device), .bytesize = bytes};

    CHECK(driver.cuGraphAddMemAllocNode(node, graph, NULL, 0, &parameters));
    return parameters.dptr;
}

/* The graph goes before the first launch, and neither it nor the executable takes any memory along. */
static void launch_and_destroy(CUgraphExec executable, CUgraph graph, int launches)
{
    CHECK(driver.cuGraphDestroy(graph));
    for (int launch = 0; launch < launches; launch++)
        CHECK(driver.cuGraphLaunch(executable, NULL));
    CHECK(driver.cuGraphExecDestroy(executable));
}

void run_graph_nodes(void)
{
    CUgraphNode allocation_node, free_node;
    CUgraphExec executable;

    /* Allocated and freed within each launch. */
    CUgraph graph = new_graph();
    CUdeviceptr address = add_allocation(graph, MIB, 0, &allocation_node);
    CHECK(driver.cuGraphAddMemFreeNode(&free_node, graph, &allocation_node, 1, address));
    CHECK(driver.cuGraphInstantiate(&executable, graph, NULL, NULL, 0));
    launch_and_destroy(executable, graph, LAUNCHES);

    /* Allocated by the launch, and freed by an ordinary call. */
    graph = new_graph();
    address = add_allocation(graph, 15 * MIB, other_device, &allocation_node);
    CHECK(driver.cuGraphInstantiate_v2(&executable, graph, NULL, NULL, 0));
    launch_and_destroy(executable, graph, 1);
    CHECK_UNLESS_LEAKING(driver.cuMemFree_v2(address));
}

/* One graph allocates, and another frees. */
void run_graph_generic_nodes(void)
{
    CUgraphNodeParams small = {.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC,
                               .alloc = {.poolProps = pool_on(0), .bytesize = MIB}};
    CUgraphNodeParams large = small;
    CUgraphNodeParams release = {.type = CU_GRAPH_NODE_TYPE_MEM_FREE};
    CUgraphExec executable;
    CUgraphNode node;

    large.alloc.bytesize = 16 * MIB;
    CUgraph graph = new_graph();
    CHECK(driver.cuGraphAddNode(&node, graph, NULL, 0, &small));
    CHECK(driver.cuGraphAddNode_v2(&node, graph, NULL, NULL, 0, &large));
    CHECK(driver.cuGraphInstantiateWithFlags(&executable, graph, 0));
    launch_and_destroy(executable, graph, 1);

    graph = new_graph();
    release.free.dptr = small.alloc.dptr;
    CHECK(driver.cuGraphAddNode_v2(&node, graph, NULL, NULL, 0, &release));
    release.free.dptr = large.alloc.dptr;
    CHECK_UNLESS_LEAKING(driver.cuGraphAddNode(&node, graph, NULL, 0, &release));
    CHECK(driver.cuGraphInstantiateWithFlags(&executable, graph, 0));
    launch_and_destroy(executable, graph, 1);
}

/* No launch, so no memory at all. */
void run_graph_unlaunched(void)
{
    CUgraph graph = new_graph();
    CUgraphExec executable;
    CUgraphNode node;

    add_allocation(graph, MIB, 0, &node);
    CHECK(driver.cuGraphInstantiateWithFlags(&executable, graph, 0));
    launch_and_destroy(executable, graph, 0);
}

void run_capture(void)
{
    CUgraphExec executable;
    CUdeviceptr address;
    CUmemoryPool pool;
    CUstream stream;
    CUgraph graph;

    /* To a _ptsz call NULL is the per-thread stream, which can be captured. To any other it is not. */
    stream = default_stream_is_per_thread ? NULL : CU_STREAM_PER_THREAD;
    CHECK(driver.cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(driver.cuMemAllocAsync(&address, MIB, stream));
    CHECK(driver.cuMemFreeAsync(address, stream));
    CHECK(driver.cuStreamEndCapture(stream, &graph));
    CHECK(driver.cuGraphInstantiateWithFlags(&executable, graph, 0));
    launch_and_destroy(executable, graph, LAUNCHES);

    CHECK(driver.cuDeviceGetDefaultMemPool(&pool, other_device));
    CHECK(driver.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CHECK(driver.cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(driver.cuMemAllocFromPoolAsync(&address, 17 * MIB, pool, stream));
    CHECK(driver.cuStreamEndCapture(stream, &graph));
    CHECK(driver.cuGraphInstantiateWithFlags(&executable, graph, 0));
    launch_and_destroy(executable, graph, 1);
    CHECK_UNLESS_LEAKING(driver.cuMemFreeAsync(address, stream));
    CHECK(driver.cuStreamDestroy_v2(stream));
}

/* Each launch frees what the one before it left, so only the last launch can leak. */
void run_auto_free(void)
{
    CUDA_GRAPH_INSTANTIATE_PARAMS parameters = {.flags = CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH};

    for (int uses_parameters = 0; uses_parameters <= 1; uses_parameters++) {
        CUgraph graph = new_graph();
        CUgraphExec executable;
        CUgraphNode node;
        CUdeviceptr address = add_allocation(graph, 18 * MIB, 0, &node);

        if (uses_parameters)
            CHECK(driver.cuGraphInstantiateWithParams(&executable, graph, &parameters));
        else
            CHECK(driver.cuGraphInstantiateWithFlags(&executable, graph, parameters.flags));
        launch_and_destroy(executable, graph, LAUNCHES);
        CHECK_UNLESS_LEAKING(driver.cuMemFree_v2(address));
    }
}
