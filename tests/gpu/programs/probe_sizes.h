/* probe_sizes.h: the probe's questions about the card's use, which need the card to themselves. */
#include "probe.h"

#include <time.h>

enum {
    MANY = 200
};

/* Prints how much of what `make` takes in a context of its own is still in use after that context's end. */
template <typename Make> static void say_left_by_context(const char *question, Make make)
{
    CUcontext context;

    say_change(NULL);
    CHECK(CREATE_CONTEXT(&context));
    make();
    CHECK(cuCtxDestroy(context));
    CHECK(cuCtxSetCurrent(primary));
    say_change(question);
}

static void teardown(void)
{
    CUmemGenericAllocationHandle physical;
    CUdeviceptr plain, managed, ordered;
    void *pinned, *registered = aligned_alloc(64 * KIB, MIB);

    start();
    say_left_by_context("left of 64 MiB of plain memory", [&] {
        plain = allocate(64 * MIB);
        managed = allocate_managed(MIB);
        pinned = allocate_pinned(MIB);
        CHECK(cuMemHostRegister(registered, MIB, 0));
    });
    say("freeing its plain block", cuMemFree(plain));
    say("freeing its managed block", cuMemFree(managed));
    say("freeing its pinned block", cuMemFreeHost(pinned));
    say("unregistering its range", cuMemHostUnregister(registered));
    say_left_by_context("left of 64 MiB from the pool and 128 MiB of physical memory", [&] {
        ordered = allocate_async(64 * MIB);
        physical = allocate_physical(128 * MIB);
    });
    say("freeing its pool's block", cuMemFreeAsync(ordered, 0));
    say_change("change by that free");
    say("releasing its physical memory", cuMemRelease(physical));
    say_change("change by that release");
}

/* Prints the change in the card's use by many of something. */
template <typename Make> static void say_cost(const char *what, int count, Make make)
{
    char question[128];
    int result = 0;

    say_change(NULL);
    for (int i = 0; i < count && result == 0; i++)
        result = make();
    snprintf(question, sizeof question, "%d of %s", count, what);
    if (result == 0)
        say_change(question);
    else
        say(question, result);
}

template <typename Call> static void say_time(const char *question, Call call)
{
    struct timespec began, ended;

    clock_gettime(CLOCK_MONOTONIC, &began);
    for (int i = 0; i < MANY; i++)
        call();
    clock_gettime(CLOCK_MONOTONIC, &ended);
    printf("%s = %lld ns\n", question,
           ((ended.tv_sec - began.tv_sec) * 1000000000LL + ended.tv_nsec - began.tv_nsec) / MANY);
}

static void say_costs_of_objects(void)
{
    CUmemPoolProps properties = pool_properties();
    CUDA_RESOURCE_DESC resource = {};
    CUDA_TEXTURE_DESC sampling = {};
    CUgraphExec executable;
    CUtexObject texture;
    CUdeviceptr address;
    CUlibrary library;
    CUmemoryPool pool;
    CUstream stream;
    CUmodule module;
    CUevent event;
    CUgraph graph;

    resource.resType = CU_RESOURCE_TYPE_LINEAR;
    resource.res.linear = {allocate(MIB), CU_AD_FORMAT_FLOAT, 1, MIB};
    say_cost("a stream", MANY, [&] { return cuStreamCreate(&stream, 0); });
    say_cost("an event", MANY, [&] { return cuEventCreate(&event, 0); });
    say_cost("a texture", MANY,
             [&] { return CALL(cuTexObjectCreate, &texture, &resource, &sampling, NULL); });
    say_cost("a reservation of 1 GiB", MANY, [&] { return cuMemAddressReserve(&address, GIB, 0, 0, 0); });
    say_cost("an empty pool", 10, [&] { return cuMemPoolCreate(&pool, &properties); });
    say_cost("a module with 4 MiB of data", 10, [&] { return CALL(cuModuleLoadData, &module, MODULE_TEXT); });
    say_cost("a library with 4 MiB of data", 10,
             [&] { return CALL(cuLibraryLoadData, &library, MODULE_TEXT, NULL, NULL, 0, NULL, NULL, 0); });
    CHECK(cuGraphCreate(&graph, 0));
    say_cost("an empty graph's executable, launched", MANY, [&] {
        CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
        return cuGraphLaunch(executable, 0);
    });
}

static void costs(void)
{
    CUDA_MEM_ALLOC_NODE_PARAMS parameters = node_parameters(64 * MIB);
    size_t free_bytes, total_bytes;
    CUgraphExec executable;
    CUcontext context;
    CUdeviceptr block;
    CUgraphNode node;
    CUgraph graph;

    start();
    say_size("in use with one context", used());
    say_cost("a second context", 1, [&] { return CREATE_CONTEXT(&context); });
    say_cost("a block of 1 byte", 1, [&] { return cuMemAlloc(&block, 1); });
    say_cost("a block of 1 KiB", MANY, [&] { return cuMemAlloc(&block, KIB); });
    say_cost("a block of 1 MiB and 1 byte", 10, [&] { return cuMemAlloc(&block, MIB + 1); });
    say_cost("a block of 3 MiB", 10, [&] { return cuMemAlloc(&block, 3 * MIB); });
    say_cost("64 MiB of untouched managed memory", 1, [&] { return !allocate_managed(64 * MIB); });
    say_cost("64 MiB of pinned memory", 1, [&] { return !allocate_pinned(64 * MIB); });
    say_cost("1 MiB from the default pool", 1, [&] { return cuMemAllocAsync(&block, MIB, 0); });
    say_costs_of_objects();
    CHECK(cuGraphCreate(&graph, 0));
    CHECK(cuGraphAddMemAllocNode(&node, graph, NULL, 0, &parameters));
    say_cost("an executable that allocates 64 MiB", 1,
             [&] { return cuGraphInstantiateWithFlags(&executable, graph, 0); });
    say_cost("its launch", 1, [&] { return cuGraphLaunch(executable, 0); });
    say_cost("the free of its block", 1, [&] { return cuMemFreeAsync(parameters.dptr, 0); });
    say_cost("a trim of graphs' memory", 1, [&] { return CALL(cuDeviceGraphMemTrim, 0); });
    say_time("time of cuMemGetInfo", [&] { cuMemGetInfo(&free_bytes, &total_bytes); });
    say_time("time of cuMemAlloc and cuMemFree of 4 MiB", [&] { cuMemFree(allocate(4 * MIB)); });
    say_time("time of cuMemAlloc and cuMemFree of 1 KiB", [&] { cuMemFree(allocate(KIB)); });
}

/* `variable` holds the library's path. The first handle also pays for the library's code. */
static void say_handle_costs(const char *variable, const char *create_name, const char *destroy_name)
{
    const char *path = getenv(variable);
    void *module = path ? dlopen(path, RTLD_NOW) : NULL, *handle = NULL;

    if (!module) {
        say(create_name, ABSENT);
        return;
    }
    auto create = (int (*)(void **))dlsym(module, create_name);
    auto destroy = (int (*)(void *))dlsym(module, destroy_name);

    say_cost(create_name, 1, [&] { return create(&handle); });
    say_cost(create_name, 4, [&] { return create(&handle); });
    say_cost(destroy_name, 1, [&] { return destroy(handle); });
}

static void vendors(void)
{
    start();
    say_handle_costs("LIBCUBLAS", "cublasCreate_v2", "cublasDestroy_v2");
    say_handle_costs("LIBCUBLASLT", "cublasLtCreate", "cublasLtDestroy");
    say_handle_costs("LIBCUSPARSE", "cusparseCreate", "cusparseDestroy");
    say_handle_costs("LIBCUSOLVER", "cusolverDnCreate", "cusolverDnDestroy");
    say_handle_costs("LIBCUDNN", "cudnnCreate", "cudnnDestroy");
}
