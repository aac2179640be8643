/* room.c: prints each step's result and the first device's free bytes after it.
 *
 * On a simulated device of some size, the driver's ledger gives these numbers. Under GPUTRACE_DEVICE_MEMORY
 * of that size the injector gives them, and the two must agree. The scenarios are written for 10 MiB. */
#include <cuda.h>

#include "../../programs/scenario.h"

#define STEP(call) tell(#call, call)

static const CUmemLocation first_device = {CU_MEM_LOCATION_TYPE_DEVICE, 0};

static void tell(const char *call, CUresult result)
{
    size_t room, capacity;

    EXPECT(cuMemGetInfo(&room, &capacity) == CUDA_SUCCESS);
    printf("%d %zu %s\n", result, room / MIB, call);
}

SCENARIO(refused_frees)
{
    CUmemGenericAllocationHandle handle;
    CUdeviceptr block, base, other;
    CUstream gone;

    STEP(cuMemAllocAsync(&block, 6 * MIB, NULL));
    STEP(cuStreamCreate(&gone, 0));
    STEP(cuStreamDestroy(gone));
    STEP(cuMemFreeAsync(block, gone));
    STEP(cuMemFreeHost((void *)block));
    STEP(cuMemAlloc(&other, 6 * MIB));
    STEP(cuMemFreeAsync(block, NULL));
    STEP(cuMemFreeAsync(block, NULL));

    STEP(cuMemAddressReserve(&base, 8 * MIB, 0, 0, 0));
    STEP(cuMemCreate(&handle, 4 * MIB,
                     &(CUmemAllocationProp){CU_MEM_ALLOCATION_TYPE_PINNED, .location = first_device}, 0));
    STEP(cuMemMap(base, 4 * MIB, 0, handle, 0));
    STEP(cuMemRelease(handle));
    STEP(cuMemRelease(handle));
    STEP(cuMemUnmap(base, 2 * MIB));
    STEP(cuMemUnmap(base, 4 * MIB));
}

SCENARIO(context_ends)
{
    CUdeviceptr block, survivor;
    CUcontext context;

    STEP(cuMemAlloc(&block, MIB));
    STEP(cuCtxCreate(&context, NULL, 0, 0));
    STEP(cuMemAlloc(&block, 4 * MIB));
    STEP(cuMemAllocAsync(&survivor, 2 * MIB, NULL));
    STEP(cuCtxDestroy(context));
    STEP(cuMemFree(block));
    STEP(cuMemFreeAsync(survivor, NULL));

    /* A primary context refuses to be destroyed, and its memory lasts until its last release. */
    STEP(cuDevicePrimaryCtxRetain(&context, 0));
    STEP(cuDevicePrimaryCtxRetain(&context, 0));
    STEP(cuCtxPushCurrent(context));
    STEP(cuMemAlloc(&block, 8 * MIB));
    STEP(cuCtxPopCurrent(NULL));
    STEP(cuCtxDestroy(context));
    STEP(cuDevicePrimaryCtxRelease(0));
    STEP(cuMemAlloc(&block, 2 * MIB));
    STEP(cuDevicePrimaryCtxRelease(0));
    STEP(cuMemAlloc(&block, 9 * MIB));
}

SCENARIO(mappings)
{
    const CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, .location = first_device};
    CUmemGenericAllocationHandle small, large, retained, extra;
    CUdeviceptr base;

    STEP(cuMemAddressReserve(&base, 16 * MIB, 0, 0, 0));
    STEP(cuMemCreate(&small, 2 * MIB, &properties, 0));
    STEP(cuMemCreate(&large, 6 * MIB, &properties, 0));
    STEP(cuMemMap(base, 2 * MIB, 0, small, 0));
    STEP(cuMemMap(base + 2 * MIB, 6 * MIB, 0, large, 0));
    STEP(cuMemMap(base + 8 * MIB, 6 * MIB, 0, large, 0));
    STEP(cuMemRelease(small));
    STEP(cuMemRelease(large));
    STEP(cuMemCreate(&extra, 4 * MIB, &properties, 0));
    STEP(cuMemUnmap(base, 8 * MIB));
    STEP(cuMemRetainAllocationHandle(&retained, (void *)(base + 8 * MIB)));
    STEP(cuMemUnmap(base + 8 * MIB, 6 * MIB));
    STEP(cuMemRelease(retained));
}

/* Returns a graph that takes and frees `scratch` bytes twice, and then takes `kept` bytes at `*result`. */
static CUgraphExec capture(size_t scratch, size_t kept, CUdeviceptr *result)
{
    CUstream stream = CU_STREAM_PER_THREAD;
    CUgraphExec executable;
    CUgraph graph;

    EXPECT(!cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    for (int i = 0; i < 2; i++)
        EXPECT(!cuMemAllocAsync(result, scratch, stream) && !cuMemFreeAsync(*result, stream));
    EXPECT(!cuMemAllocAsync(result, kept, stream) && !cuStreamEndCapture(stream, &graph));
    EXPECT(!cuGraphInstantiate(&executable, graph, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH));
    EXPECT(!cuGraphDestroy(graph));
    return executable;
}

SCENARIO(graph_memory)
{
    CUdeviceptr kept, block;
    CUgraphExec executable = capture(7 * MIB, 6 * MIB, &kept), freeing;
    CUgraphNode node;
    CUgraph graph;

    STEP(cuGraphLaunch(executable, NULL));
    STEP(cuGraphLaunch(executable, NULL));
    STEP(cuMemAlloc(&block, 5 * MIB));
    STEP(cuMemFree(kept));
    STEP(cuMemAlloc(&block, 4 * MIB));
    STEP(cuGraphLaunch(executable, NULL));
    STEP(cuMemFree(block));
    STEP(cuGraphLaunch(executable, NULL));
    STEP(cuGraphExecDestroy(executable));

    STEP(cuGraphCreate(&graph, 0));
    STEP(cuGraphAddMemFreeNode(&node, graph, NULL, 0, kept));
    STEP(cuGraphInstantiate(&freeing, graph, 0));
    STEP(cuGraphLaunch(freeing, NULL));
}

int main(int argc, char **argv)
{
    CUcontext context;

    (void)argc;
    EXPECT(cuInit(0) == CUDA_SUCCESS && cuCtxCreate(&context, NULL, 0, 0) == CUDA_SUCCESS);
    return run_scenario(argv);
}
