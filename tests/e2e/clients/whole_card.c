/* Fills a card with more than its blocks: whole_card SCENARIO [COUNT]. A failed call ends it with status 1.
 */
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define MIB ((size_t)1 << 20)
#define CHECK(call) ((call) ? exit(1) : (void)0)

static int count;

static void *allocate(size_t bytes)
{
    void *block;

    CHECK(cudaMalloc(&block, bytes));
    return block;
}

static void launch(void)
{
    CHECK(cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
}

static CUmemoryPool primed_pool(size_t bytes, uint64_t threshold)
{
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemoryPool pool;
    CUdeviceptr block;

    CHECK(cuMemPoolCreate(&pool, &properties));
    CHECK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold));
    CHECK(cuMemAllocFromPoolAsync(&block, bytes, pool, NULL));
    CHECK(cuMemFreeAsync(block, NULL));
    return pool;
}

/* Ten modules, 300 MiB in a pool, and 1,000 MiB of blocks. Then it asks for COUNT MiB. */
static void some_of_each(void)
{
    CUmodule module;

    allocate(600 * MIB);
    for (int i = 0; i < 10; i++)
        CHECK(cuModuleLoadData(&module, "code"));
    primed_pool(300 * MIB, UINT64_MAX);
    allocate(400 * MIB);
    allocate(count * MIB);
}

static void work_units(int unloads)
{
    CUmodule modules[36];

    for (int unit = 0; unit < 40; unit++) {
        void *data = allocate(200 * MIB);
        for (int i = 0; i < 36; i++)
            CHECK(cuModuleLoadData(&modules[i], "kernel")); /* each unit's */
        for (int i = 0; unloads && i < 36; i++)
            CHECK(cuModuleUnload(modules[i]));
        CHECK(cudaFree(data));
    }
}

static void modules(void)
{
    work_units(count);
}

/* COUNT is 0 to do nothing about the pool, 1 to trim it, 2 to destroy it and 3 to give it a low threshold. */
static void hoard(void)
{
    void *weights = allocate(1024 * MIB);
    CUmemoryPool pool = primed_pool(6500 * MIB, count == 3 ? 100 * MIB : UINT64_MAX);

    CHECK(cudaDeviceSynchronize());
    if (count == 1)
        CHECK(cuMemPoolTrimTo(pool, 0));
    if (count == 2)
        CHECK(cuMemPoolDestroy(pool));
    CHECK(cudaFree(allocate(1024 * MIB)));
    CHECK(cudaFree(weights));
}

static void default_pool(void)
{
    cudaMemPool_t pool;
    void *block;

    CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
    CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &(uint64_t){UINT64_MAX}));
    for (int i = 1; i <= 3; i++) {
        CHECK(cudaMallocAsync(&block, i * 100 * MIB, NULL));
        CHECK(cudaFreeAsync(block, NULL));
    }
    CHECK(cudaFree(allocate(count * MIB)));
}

/* The default pool keeps 300 MiB, although the program tries to destroy it. Then it asks for COUNT MiB. */
static void refused_destroy(void)
{
    CUmemoryPool pool;
    int wanted = count;

    count = 1;
    default_pool();
    CHECK(cuDeviceGetDefaultMemPool(&pool, 0));
    CHECK(cuMemPoolDestroy(pool) != CUDA_ERROR_INVALID_VALUE);
    CHECK(cudaFree(allocate(wanted * MIB)));
}

/* A graph with a temporary of 6 GiB runs once and is destroyed. With COUNT its pool is trimmed. */
static void graph_pool(void)
{
    CUstream stream;
    CUdeviceptr temporary;
    CUgraph graph;
    CUgraphExec executable;

    CHECK(cudaStreamCreate(&stream));
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cuMemAllocAsync(&temporary, 6144 * MIB, stream));
    CHECK(cuMemFreeAsync(temporary, stream));
    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuGraphInstantiate(&executable, graph, 0));
    CHECK(cuGraphLaunch(executable, stream));
    CHECK(cuGraphExecDestroy(executable));
    CHECK(cuGraphDestroy(graph));
    if (count)
        CHECK(cuDeviceGraphMemTrim(0));
    CHECK(cudaFree(allocate(4096 * MIB)));
}

static void pool_per_job(void)
{
    CHECK(cudaSetDevice(0));
    for (int job = 0; job < 100; job++) {
        CUmemoryPool pool = primed_pool(128 * MIB, UINT64_MAX);
        if (count)
            CHECK(cuMemPoolDestroy(pool));
    }
}

/* Each of 70 tables reserves COUNT MiB of addresses. */
static void tables(void)
{
    CUdeviceptr addresses[70];

    CHECK(cudaSetDevice(0));
    for (int i = 0; i < 70; i++)
        CHECK(cuMemAddressReserve(&addresses[i], count * MIB, 0, 0, 0));
    CHECK(cudaFree(allocate(MIB)));
    for (int i = 0; i < 70; i++)
        CHECK(cuMemAddressFree(addresses[i], count * MIB));
}

static void contexts(void)
{
    CUcontext context;
    CUdeviceptr frame;

    CHECK(cuInit(0));
    for (int i = 0; i < 6; i++) {
        CHECK(cuCtxCreate(&context, NULL, 0, 0));
        CHECK(cuMemAlloc(&frame, 8 * MIB));
        CHECK(cuMemFree(frame));
        CHECK(count ? cuCtxDestroy(context) : cuCtxPopCurrent(&context));
    }
}

/* With COUNT, each round also makes a texture, of which only the newest 50 are kept. */
static void loop(void)
{
    static const CUDA_RESOURCE_DESC resource;
    CUtexObject textures[50] = {0};

    for (int round = 0; round < 400; round++) {
        void *buffer = allocate(MIB);
        CUtexObject *texture = &textures[round % 50];
        if (*texture)
            CHECK(cuTexObjectDestroy(*texture));
        if (count)
            CHECK(cuTexObjectCreate(texture, &resource, NULL, NULL));
        launch();
        CHECK(cudaFree(buffer));
    }
}

/* A module for each round. They are unloaded after the loop, or with COUNT they go with their context. */
static void clean_up(void)
{
    CUmodule loaded[300];

    for (int round = 0; round < 300; round++) {
        CHECK(cudaFree(allocate(MIB)));
        CHECK(cuModuleLoadData(&loaded[round], "code")); /* until the clean-up */
        launch();
    }
    for (int round = 0; !count && round < 300; round++)
        CHECK(cuModuleUnload(loaded[round]));
    CHECK(cudaDeviceReset());
}

/* Each job has a context of its own, and leaves its few objects to the end of that. */
static void reset_per_job(void)
{
    CUmodule module;
    CUstream stream;

    for (int job = 0; job < 100; job++) {
        CHECK(cudaStreamCreate(&stream));
        for (int i = 0; i < 10; i++)
            CHECK(cuModuleLoadData(&module, "code"));
        launch();
        CHECK(cudaFree(allocate(MIB)));
        CHECK(cudaDeviceReset());
    }
}

static void only_launches(void)
{
    CHECK(cudaFree(allocate(MIB)));
    for (int round = 0; round < count; round++)
        launch();
}

static void texture_per_launch(void)
{
    static const CUDA_RESOURCE_DESC resource;
    CUtexObject texture;

    CHECK(cudaSetDevice(0));
    for (int round = 0; round < 400; round++) {
        CHECK(cuTexObjectCreate(&texture, &resource, NULL, NULL));
        launch();
    }
}

static void *allocate_many(void *context)
{
    CUdeviceptr block;

    CHECK(cuCtxSetCurrent(context));
    for (int i = 0; i < count; i++) {
        CHECK(cuMemAlloc(&block, MIB));
        CHECK(cuMemFree(block));
    }
    return NULL;
}

static void pairs(void)
{
    CUcontext context;

    CHECK(cuInit(0));
    CHECK(cuCtxCreate(&context, NULL, 0, 0));
    allocate_many(context);
}

/* Another thread allocates COUNT times during a capture, which is still open at the exit. */
static void capture(void)
{
    CUcontext context;
    CUstream stream;
    pthread_t thread;

    CHECK(cuInit(0));
    CHECK(cuCtxCreate(&context, NULL, 0, 0));
    CHECK(cuStreamCreate(&stream, 0));
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    CHECK(pthread_create(&thread, NULL, allocate_many, context));
    CHECK(pthread_join(thread, NULL));
}

/* Modules fill the card after a capture was begun. COUNT is 0 to leave it open, 1 to destroy its stream, 2 to
 * reset the device and 3 to end it. */
static void after_capture(void)
{
    CUstream stream;
    CUgraph graph;

    CHECK(cudaStreamCreate(&stream));
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    if (count == 1)
        CHECK(cuStreamDestroy(stream));
    if (count == 2)
        CHECK(cudaDeviceReset());
    if (count == 3)
        CHECK(cuStreamEndCapture(stream, &graph));
    work_units(0);
}

static void *use_pools(void *unused)
{
    CHECK(cudaSetDevice(0));
    for (int i = 0; i < count; i++) {
        void *too_large;
        CUmemoryPool pool = primed_pool(MIB, UINT64_MAX);
        /* Every failure brings a reading of all the pools. */
        CHECK(cudaMalloc(&too_large, MIB << 20) != cudaErrorMemoryAllocation);
        CHECK(cuMemPoolDestroy(pool));
    }
    return unused;
}

static void pools_on_threads(void)
{
    pthread_t threads[4];

    for (int i = 0; i < 4; i++)
        CHECK(pthread_create(&threads[i], NULL, use_pools, NULL));
    for (int i = 0; i < 4; i++)
        CHECK(pthread_join(threads[i], NULL));
}

static void no_context(void)
{
    CUlibrary library;
    CUdeviceptr address;

    CHECK(cuInit(0));
    CHECK(cuLibraryLoadData(&library, "code", NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cuMemAddressReserve(&address, 2 * MIB, 0, 0, 0));
}

int main(int argc, char **argv)
{
#define SCENARIO(name)                                                                                       \
    if (strcmp(argv[1], #name) == 0)                                                                         \
    name()
    count = argc > 2 ? atoi(argv[2]) : 0;
    SCENARIO(some_of_each);
    SCENARIO(modules);
    SCENARIO(hoard);
    SCENARIO(default_pool);
    SCENARIO(graph_pool);
    SCENARIO(pool_per_job);
    SCENARIO(tables);
    SCENARIO(contexts);
    SCENARIO(loop);
    SCENARIO(only_launches);
    SCENARIO(refused_destroy);
    SCENARIO(clean_up);
    SCENARIO(reset_per_job);
    SCENARIO(texture_per_launch);
    SCENARIO(pairs);
    SCENARIO(capture);
    SCENARIO(after_capture);
    SCENARIO(pools_on_threads);
    SCENARIO(no_context);
    return 0;
}
