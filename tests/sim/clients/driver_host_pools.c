/* driver_host_pools.c: stream-ordered memory that fills no device, by every way to come by it. */
#include "driver_families.h"

static const CUmemPoolProps places[] = {
    {CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_HOST}},
    {CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_HOST_NUMA, 1}},
    {CU_MEM_ALLOCATION_TYPE_MANAGED, .location = {CU_MEM_LOCATION_TYPE_NONE}},
    {CU_MEM_ALLOCATION_TYPE_MANAGED, .location = {CU_MEM_LOCATION_TYPE_HOST}},
    {CU_MEM_ALLOCATION_TYPE_MANAGED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}},
};

static void allocate_from(CUmemoryPool pool)
{
    CUdeviceptr address;

    CHECK(driver.cuMemAllocFromPoolAsync(&address, MIB, pool, NULL));
    CHECK_UNLESS_LEAKING(driver.cuMemFreeAsync(address, NULL));
}

/* The same calls also give a device's own pool, which may get the handle of a host pool that is gone. */
static void use_a_device(void)
{
    CUmemPoolProps properties = pool_on(other_device);
    CUmemoryPool pools[2];
    CUdeviceptr address;

    CHECK(driver.cuMemGetDefaultMemPool(&pools[0], &properties.location, properties.allocType));
    CHECK(driver.cuMemPoolCreate(&pools[1], &properties));
    for (int i = 0; i < 2; i++) {
        CHECK(driver.cuMemAllocFromPoolAsync(&address, KIB, pools[i], NULL));
        CHECK(driver.cuMemFreeAsync(address, NULL));
    }
    CHECK(driver.cuMemPoolDestroy(pools[1]));
}

void run_host_pools(void)
{
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        CUmemLocation location = places[i].location;
        CUmemoryPool pool;

        CHECK(driver.cuMemGetMemPool(&pool, &location, places[i].allocType));
        allocate_from(pool);
        CHECK(driver.cuMemGetDefaultMemPool(&pool, &location, places[i].allocType));
        allocate_from(pool);
        CHECK(driver.cuMemPoolCreate(&pool, &places[i]));
        allocate_from(pool);
        CHECK(driver.cuMemPoolDestroy(pool));
    }
    use_a_device();
}

void run_host_nodes(void)
{
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        CUDA_MEM_ALLOC_NODE_PARAMS plain = {.poolProps = places[i], .bytesize = MIB};
        CUgraphNodeParams generic = {.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC,
                                     .alloc = {.poolProps = places[i], .bytesize = MIB}};
        CUgraphExec executable;
        CUdeviceptr captured;
        CUmemoryPool pool;
        CUgraphNode node;
        CUgraph graph;

        CHECK(driver.cuMemPoolCreate(&pool, &places[i]));
        CHECK(driver.cuStreamBeginCapture_v2(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_GLOBAL));
        CHECK(driver.cuMemAllocFromPoolAsync(&captured, MIB, pool, CU_STREAM_PER_THREAD));
        CHECK(driver.cuStreamEndCapture(CU_STREAM_PER_THREAD, &graph));
        CHECK(driver.cuGraphAddMemAllocNode(&node, graph, NULL, 0, &plain));
        CHECK(driver.cuGraphAddNode(&node, graph, NULL, 0, &generic));
        CHECK(driver.cuGraphInstantiateWithFlags(&executable, graph, 0));
        CHECK(driver.cuGraphLaunch(executable, NULL));
        CHECK_UNLESS_LEAKING(driver.cuMemFree_v2(captured));
        CHECK_UNLESS_LEAKING(driver.cuMemFree_v2(plain.dptr));
        CHECK_UNLESS_LEAKING(driver.cuMemFree_v2(generic.alloc.dptr));
        CHECK(driver.cuGraphExecDestroy(executable));
        CHECK(driver.cuGraphDestroy(graph));
        CHECK(driver.cuMemPoolDestroy(pool));
    }
    use_a_device();
}
