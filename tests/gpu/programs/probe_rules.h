/* probe_rules.h: the probe's questions about results and lifetimes, which other users of the card do not
 * affect. */
#include "probe.h"

static void errors(void)
{
    CUdeviceptr block = 1, other;
    CUdevice device;
    CUcontext context;
    size_t free_bytes, total_bytes, device_bytes, pitch;
    void *pinned, *plain = aligned_alloc(64 * KIB, MIB);

    say("cuMemAlloc before cuInit", cuMemAlloc(&block, MIB));
    say("cuCtxGetCurrent before cuInit", cuCtxGetCurrent(&context));
    CHECK(cuInit(0));
    say("cuMemAlloc with no context", cuMemAlloc(&block, MIB));
    say("cuMemGetInfo with no context", cuMemGetInfo(&free_bytes, &total_bytes));
    say("cuCtxGetDevice with no context", cuCtxGetDevice(&device));
    say("cuMemFree of 0 with no context", cuMemFree(0));
    start();
    CHECK(cuMemGetInfo(&free_bytes, &total_bytes));
    CHECK(cuDeviceTotalMem(&device_bytes, 0));
    say("cuMemGetInfo's total is cuDeviceTotalMem's", total_bytes == device_bytes);
    block = 1;
    say("cuMemAlloc of 0 bytes", cuMemAlloc(&block, 0));
    say("its output is untouched", block == 1);
    block = 1;
    say("cuMemAlloc of twice the card", cuMemAlloc(&block, 2 * total_bytes));
    say("that output is untouched", block == 1);
    say("cuMemAlloc of SIZE_MAX", cuMemAlloc(&block, (size_t)-1));
    say("cuMemAlloc with no output", cuMemAlloc(NULL, MIB));
    say("cuMemAllocManaged of 0 bytes", cuMemAllocManaged(&block, 0, CU_MEM_ATTACH_GLOBAL));
    say("cuMemAllocHost of 0 bytes", cuMemAllocHost(&pinned, 0));
    say("cuMemAllocAsync of 0 bytes", cuMemAllocAsync(&block, 0, 0));
    say("cuMemFree of 0", cuMemFree(0));
    say("cuMemFreeHost of NULL", cuMemFreeHost(NULL));
    say("cuMemFreeAsync of 0", cuMemFreeAsync(0, 0));
    CHECK(cuMemAllocPitch(&block, &pitch, 1000, 10, 4));
    say("pitch for 1000 bytes", pitch);
    block = allocate(4 * MIB);
    say("cuMemFree inside a block", cuMemFree(block + 4096));
    say("cuMemFreeHost of device memory", cuMemFreeHost((void *)block));
    CHECK(cuMemFree(block));
    say("cuMemFree twice", cuMemFree(block));
    other = allocate(4 * MIB);
    say("a freed address is handed out again", other == block);
    say("cuMemFreeAsync of plain memory", cuMemFreeAsync(other, 0));
    say("cuMemFree of pinned memory", cuMemFree((CUdeviceptr)allocate_pinned(MIB)));
    say("cuMemFreeAsync of pinned memory", cuMemFreeAsync((CUdeviceptr)allocate_pinned(MIB), 0));
    say("cuMemHostUnregister of pinned memory", cuMemHostUnregister(allocate_pinned(MIB)));
    say("cuMemFreeHost inside pinned memory", cuMemFreeHost((char *)allocate_pinned(MIB) + 4096));
    say("cuMemFreeHost of managed memory", cuMemFreeHost((void *)allocate_managed(MIB)));
    say("cuMemFreeAsync of managed memory", cuMemFreeAsync(allocate_managed(MIB), 0));
    say("cuMemFree of malloc's memory", cuMemFree((CUdeviceptr)plain));
    say("cuMemHostUnregister of what is not registered", cuMemHostUnregister(plain));
    CHECK(cuMemHostRegister(plain, MIB, 0));
    say("cuMemHostRegister twice", cuMemHostRegister(plain, MIB, 0));
    say("cuMemHostRegister of a part again", cuMemHostRegister((char *)plain + 64 * KIB, 64 * KIB, 0));
    say("cuMemHostRegister of pinned memory", cuMemHostRegister(allocate_pinned(MIB), MIB, 0));
    say("cuMemHostUnregister inside a range", cuMemHostUnregister((char *)plain + 64 * KIB));
    say("cuMemFreeHost of registered memory", cuMemFreeHost(plain));
    say("cuMemAddressReserve of 2^60 bytes", cuMemAddressReserve(&block, (size_t)1 << 60, 0, 0, 0));
    say("cudaMalloc of 0 bytes", cudaMalloc(&pinned, 0));
    say("cudaMalloc of twice the card", cudaMalloc(&pinned, 2 * total_bytes));
    say("cudaFree of NULL", cudaFree(NULL));
    say("cudaFree of pinned memory", cudaFree(allocate_pinned(MIB)));
    say("cudaFreeHost of device memory", cudaFreeHost((void *)allocate(MIB)));
}

static void look_up(const char *name, int version, int flags)
{
    CUdriverProcAddressQueryResult status = CU_GET_PROC_ADDRESS_SUCCESS;
    void *function = NULL;
    int result = cuGetProcAddress(name, &function, version, flags, &status);

    printf("\"%s\" at %d with flags %d = %d, status %d, %s\n", name, version, flags, result, (int)status,
           function ? "found" : "NULL");
}

static void lookups(void)
{
    void *function;

    look_up("cuMemAlloc", 12000, 0);
    CHECK(cuInit(0));
    look_up("cuNoSuchFunction", 12000, 0);
    look_up("", 12000, 0);
    look_up("cuMemAlloc_v2", 12000, 0);
    look_up("cuMemAllocAsync", 11000, 0);
    look_up("cuMemAlloc", 99000, 0);
    look_up("cuMemAlloc", 12000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    CHECK(cuGetProcAddress("cuMemAlloc", &function, 12000, 0, NULL));
    say("the answer for cuMemAlloc is the exported cuMemAlloc_v2", function == (void *)FIND(cuMemAlloc));
}

static int is_primary_active(void)
{
    unsigned flags;
    int active;

    CHECK(cuDevicePrimaryCtxGetState(0, &flags, &active));
    return active;
}

static void contexts(void)
{
    CUcontext context, again;
    CUdeviceptr block;
    CUdevice device;

    start();
    block = allocate(4 * MIB);
    CHECK(CREATE_CONTEXT(&context));
    say("cuMemFree of another context's block", cuMemFree(block));
    block = allocate(4 * MIB);
    CHECK(cuCtxSetCurrent(NULL));
    say("cuMemFree with no current context", cuMemFree(block));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuCtxDestroy(context));
    CHECK(cuCtxGetCurrent(&again));
    say("no context is current after cuCtxDestroy", again == NULL);
    CHECK(cuCtxSetCurrent(primary));
    CHECK(cuDevicePrimaryCtxRetain(&again, 0));
    say("a second retain gives the same context", again == primary);
    CHECK(cuDevicePrimaryCtxRelease(0));
    say("active after one of two releases", is_primary_active());
    CHECK(cuDevicePrimaryCtxRelease(0));
    say("active after the last release", is_primary_active());
    say("cuMemAlloc after the last release", cuMemAlloc(&block, MIB));
    say("cuCtxGetDevice after the last release", cuCtxGetDevice(&device));
    say("one release too many", cuDevicePrimaryCtxRelease(0));
    CHECK(cuDevicePrimaryCtxRetain(&again, 0));
    say("the primary context keeps its handle", again == primary);
    CHECK(cuCtxSetCurrent(again));
    block = allocate(4 * MIB);
    /* This ends only the process's own context. */
    CHECK(cuDevicePrimaryCtxReset(0));
    say("active after a reset", is_primary_active());
    say("cuMemFree after a reset", cuMemFree(block));
    say("cuMemAlloc after a reset", cuMemAlloc(&block, MIB));
    say("a release after a reset", cuDevicePrimaryCtxRelease(0));
}

static void pools(void)
{
    CUmemPoolProps properties = pool_properties();
    cuuint64_t keep_all = (cuuint64_t)-1;
    CUmemoryPool pool;
    CUdeviceptr block;

    start();
    CHECK(cuDeviceGetDefaultMemPool(&pool, 0));
    say_size("the default release threshold", pool_bytes(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD));
    block = allocate_async(MIB);
    say_size("used for 1 MiB", pool_bytes(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT));
    say_size("reserved for 1 MiB", pool_bytes(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT));
    CHECK(cuMemFreeAsync(block, 0));
    say_size("reserved after the free", pool_bytes(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT));
    CHECK(cuCtxSynchronize());
    say_size("reserved after synchronizing", pool_bytes(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT));
    say("cuMemFreeAsync twice", cuMemFreeAsync(block, 0));
    CHECK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep_all));
    CHECK(cuMemFreeAsync(allocate_async(100 * MIB), 0));
    CHECK(cuCtxSynchronize());
    say_size("kept of 100 MiB under a high threshold",
             pool_bytes(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT));
    CHECK(cuMemPoolTrimTo(pool, 40 * MIB));
    say_size("kept after a trim to 40 MiB", pool_bytes(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT));
    CHECK(cuMemPoolTrimTo(pool, 0));
    say_size("kept after a trim to 0", pool_bytes(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT));
    say("cuMemFree of a pool's block", cuMemFree(allocate_async(MIB)));
    say("destroying the default pool", cuMemPoolDestroy(pool));
    CHECK(cuMemPoolCreate(&pool, &properties));
    CHECK(cuMemAllocFromPoolAsync(&block, MIB, pool, 0));
    say("destroying a pool with a live block", cuMemPoolDestroy(pool));
    say("freeing that block", cuMemFreeAsync(block, 0));
}

static void virtual_memory(void)
{
    CUmemAllocationProp properties = physical_properties();
    CUmemGenericAllocationHandle first, second, retained;
    CUdeviceptr address;
    size_t granularity;

    start();
    CHECK(cuMemGetAllocationGranularity(&granularity, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    say_size("granularity", granularity);
    say("cuMemCreate of an odd size", cuMemCreate(&first, MIB + 1, &properties, 0));
    first = allocate_physical(4 * MIB);
    second = allocate_physical(4 * MIB);
    CHECK(cuMemAddressReserve(&address, 16 * MIB, 0, 0, 0));
    CHECK(cuMemMap(address, 4 * MIB, 0, first, 0));
    CHECK(cuMemMap(address + 4 * MIB, 4 * MIB, 0, second, 0));
    say("mapping over a mapping", cuMemMap(address, 4 * MIB, 0, second, 0));
    say("mapping half of a handle", cuMemMap(address + 12 * MIB, 2 * MIB, 0, second, 0));
    CHECK(cuMemRetainAllocationHandle(&retained, (void *)(address + 4096)));
    say("a retained handle is the same handle", retained == first);
    CHECK(cuMemRelease(retained));
    say("releasing a mapped handle", cuMemRelease(first));
    say("cuMemFree of a mapping", cuMemFree(address));
    say("freeing a reservation that has mappings", cuMemAddressFree(address, 16 * MIB));
    say("unmapping half of a mapping", cuMemUnmap(address, 2 * MIB));
    say("one unmap over two mappings", cuMemUnmap(address, 8 * MIB));
    say("unmapping where nothing is mapped", cuMemUnmap(address, 4 * MIB));
    CHECK(cuMemMap(address, 4 * MIB, 0, second, 0));
    say("one unmap over a mapping and a gap", cuMemUnmap(address, 8 * MIB));
    CHECK(cuMemAddressReserve(&address, 16 * MIB, 0, 0, 0));
    say("freeing half of a reservation", cuMemAddressFree(address, 8 * MIB));
}

static void graphs(void)
{
    CUDA_MEM_ALLOC_NODE_PARAMS parameters = node_parameters(8 * MIB);
    CUgraphExec executable, second;
    CUgraphNode node;
    CUgraph graph;

    start();
    CHECK(cuGraphCreate(&graph, 0));
    CHECK(cuGraphAddMemAllocNode(&node, graph, NULL, 0, &parameters));
    CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    say("a second executable of a graph that allocates", cuGraphInstantiateWithFlags(&second, graph, 0));
    CHECK(cuGraphLaunch(executable, 0));
    say("launching again while the block is live", cuGraphLaunch(executable, 0));
    say("cuMemFreeAsync of a graph's block", cuMemFreeAsync(parameters.dptr, 0));
    say("launching again after the free", cuGraphLaunch(executable, 0));
    CHECK(cuCtxSynchronize());
    CHECK(cuGraphExecDestroy(executable));
    CHECK(cuGraphDestroy(graph));
    say("cuMemFree of the block after its graph is gone", cuMemFree(parameters.dptr));

    CHECK(cuGraphCreate(&graph, 0));
    CHECK(cuGraphAddMemAllocNode(&node, graph, NULL, 0, &parameters));
    CHECK(cuGraphInstantiateWithFlags(&executable, graph, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH));
    CHECK(cuGraphLaunch(executable, 0));
    say("launching again with automatic frees", cuGraphLaunch(executable, 0));
    CHECK(cuCtxSynchronize());
    say("cuMemFree before a graph's first launch", [] {
        CUDA_MEM_ALLOC_NODE_PARAMS unborn = node_parameters(8 * MIB);
        CUgraphNode unborn_node;
        CUgraph unlaunched;

        CHECK(cuGraphCreate(&unlaunched, 0));
        CHECK(cuGraphAddMemAllocNode(&unborn_node, unlaunched, NULL, 0, &unborn));
        return cuMemFree(unborn.dptr);
    }());
}
