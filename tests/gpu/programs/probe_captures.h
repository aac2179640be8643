/* probe_captures.h: which calls spoil a stream's capture. The shim must never make one of them by itself. */
#include "probe.h"

#include <initializer_list>
#include <thread>
#include <unistd.h>

/* Prints a call's result during a capture, and that of ending the capture, which fails if the call spoiled
 * it. */
template <typename Call> static void during_capture(const char *question, Call call)
{
    CUstream stream;
    CUgraph graph;

    CHECK(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    int result = call(stream);

    printf("%s = %d, then the capture ends with %d\n", question, result, cuStreamEndCapture(stream, &graph));
}

static void captures(void)
{
    size_t free_bytes, total_bytes;
    CUstreamCaptureStatus status;
    CUdeviceptr block;
    CUmemoryPool pool;
    CUcontext context;
    CUdevice device;
    cuuint64_t bytes;

    start();
    CHECK(cuDeviceGetDefaultMemPool(&pool, 0));
    CUdeviceptr earlier = allocate(MIB), earlier_async = allocate_async(MIB);

    during_capture("cuMemGetInfo", [&](CUstream) { return cuMemGetInfo(&free_bytes, &total_bytes); });
    during_capture("cuCtxGetDevice", [&](CUstream) { return cuCtxGetDevice(&device); });
    during_capture("cuStreamGetCtx", [&](CUstream stream) { return cuStreamGetCtx(stream, &context); });
    during_capture("cuStreamGetDevice", [&](CUstream stream) {
        return ((CUresult(*)(CUstream, CUdevice *))need_function("cuStreamGetDevice"))(stream, &device);
    });
    during_capture("cuStreamIsCapturing of the default stream",
                   [&](CUstream) { return cuStreamIsCapturing(0, &status); });
    during_capture("cuMemPoolGetAttribute", [&](CUstream) {
        return CALL(cuMemPoolGetAttribute, pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes);
    });
    during_capture("cuDeviceGetMemPool", [&](CUstream) { return cuDeviceGetMemPool(&pool, 0); });
    during_capture("cuDeviceGetGraphMemAttribute", [&](CUstream) {
        return CALL(cuDeviceGetGraphMemAttribute, 0, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &bytes);
    });
    during_capture("cuPointerGetAttribute", [&](CUstream) {
        return cuPointerGetAttribute(&device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, earlier);
    });
    during_capture("cuMemAlloc", [&](CUstream) { return cuMemAlloc(&block, MIB); });
    during_capture("cuMemFree", [&](CUstream) { return cuMemFree(earlier); });
    during_capture("cuMemAllocAsync", [&](CUstream stream) { return cuMemAllocAsync(&block, MIB, stream); });
    during_capture("cuMemFreeAsync of a block from before",
                   [&](CUstream stream) { return cuMemFreeAsync(earlier_async, stream); });
}

/* Asks about a call that is made beside a capture: by its thread, by another, and by another that has
 * declared itself unconcerned with captures, as frameworks' allocators do. */
template <typename Call> static void beside_capture(const char *name, Call call)
{
    char question[128];

    during_capture(name, [&](CUstream) { return (int)call(); });
    for (bool is_relaxed : {false, true}) {
        snprintf(question, sizeof question, "%s on another thread%s", name, is_relaxed ? ", relaxed" : "");
        during_capture(question, [&](CUstream) {
            CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
            int result;

            std::thread([&] {
                CHECK(cuCtxSetCurrent(primary));
                if (is_relaxed)
                    CALL(cuThreadExchangeStreamCaptureMode, &mode);
                result = call();
            }).join();
            return result;
        });
    }
}

static void beside_captures(void)
{
    CUmemAllocationProp physical = physical_properties();
    CUmemPoolProps properties = pool_properties();
    CUmemGenericAllocationHandle handle;
    cuuint64_t bytes = 64 * MIB;
    CUmemoryPool pool, new_pool;
    CUstream side, new_stream;
    CUgraphExec executable;
    CUdeviceptr block;
    CUmodule module;
    CUevent event;
    CUgraph graph;

    start();
    CHECK(cuDeviceGetDefaultMemPool(&pool, 0));
    CHECK(cuStreamCreate(&side, CU_STREAM_NON_BLOCKING));
    CHECK(cuGraphCreate(&graph, 0));
    CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    auto allocate_and_free = [&] {
        CUresult result = cuMemAllocAsync(&block, MIB, side);

        return result ? result : cuMemFreeAsync(block, side);
    };

    CHECK(allocate_and_free());
    beside_capture("cuMemPoolGetAttribute", [&] {
        return CALL(cuMemPoolGetAttribute, pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes);
    });
    beside_capture("cuMemPoolSetAttribute",
                   [&] { return cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &bytes); });
    beside_capture("cuMemPoolTrimTo", [&] { return cuMemPoolTrimTo(pool, 0); });
    beside_capture("cuMemPoolCreate", [&] { return cuMemPoolCreate(&new_pool, &properties); });
    beside_capture("cuMemAllocAsync and its free", allocate_and_free);
    beside_capture("cuMemAlloc", [&] { return cuMemAlloc(&block, MIB); });
    beside_capture("cuMemAlloc of too much", [&] { return cuMemAlloc(&block, 4096 * GIB); });
    beside_capture("cuMemCreate", [&] { return cuMemCreate(&handle, 2 * MIB, &physical, 0); });
    beside_capture("cuMemCreate of too much", [&] { return cuMemCreate(&handle, 4096 * GIB, &physical, 0); });
    beside_capture("cuStreamCreate", [&] { return cuStreamCreate(&new_stream, CU_STREAM_NON_BLOCKING); });
    beside_capture("cuStreamSynchronize", [&] { return cuStreamSynchronize(side); });
    beside_capture("cuEventCreate", [&] { return cuEventCreate(&event, 0); });
    beside_capture("cuModuleLoadData", [&] { return CALL(cuModuleLoadData, &module, MODULE_TEXT); });
    beside_capture("cuGraphLaunch", [&] { return cuGraphLaunch(executable, side); });
    /* The shim reads the card's use about once a second. */
    beside_capture("cuMemCreate after a pause", [&] {
        usleep(1100 * 1000);
        return cuMemCreate(&handle, 2 * MIB, &physical, 0);
    });
}
