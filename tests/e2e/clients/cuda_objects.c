/* Makes one kind of CUDA object in one pattern: cuda_objects KIND PATTERN [COUNT]. */
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MIB ((size_t)1 << 20)
#define CHECK(call)                                                                                          \
    do {                                                                                                     \
        int error = (call);                                                                                  \
        if (error) {                                                                                         \
            fprintf(stderr, "line %d: error %d\n", __LINE__, error);                                         \
            exit(1);                                                                                         \
        }                                                                                                    \
    } while (0)

CUresult cuGraphicsGLRegisterBuffer(CUgraphicsResource *resource, unsigned buffer, unsigned flags);

static CUstream stream;
static CUgraph pattern;

/* Each kind has a function that makes one and returns it, and one that destroys it. */
#define KIND(name, type, making, destroying)                                                                 \
    static uint64_t make_##name(void)                                                                        \
    {                                                                                                        \
        type made;                                                                                           \
        CHECK(making);                                                                                       \
        return (uint64_t)made;                                                                               \
    }                                                                                                        \
    static void destroy_##name(uint64_t handle)                                                              \
    {                                                                                                        \
        type made = (type)handle;                                                                            \
        CHECK(destroying);                                                                                   \
    }

static const CUDA_RESOURCE_DESC resource;
static const struct cudaResourceDesc runtime_resource;
static const CUmemPoolProps on_device = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                         .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
static const CUDA_EXTERNAL_MEMORY_HANDLE_DESC external = {.size = MIB};
static const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC semaphore;
static const CUmulticastObjectProp multicast = {.size = 2 * MIB};
/* How nvcc's wrapper around a file's code begins. */
static const uint32_t wrapped_code[6] = {0x466243b1, 1};

static CUresult capture(CUgraph *graph)
{
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    return cuStreamEndCapture(stream, graph);
}

static CUresult capture_into(CUgraph *graph)
{
    CHECK(cuGraphCreate(graph, 0));
    CHECK(cuStreamBeginCaptureToGraph(stream, *graph, NULL, NULL, 0, CU_STREAM_CAPTURE_MODE_GLOBAL));
    return cuStreamEndCapture(stream, graph);
}

static CUresult capture_and_instantiate(CUgraphExec *executable)
{
    CUgraph graph;

    CHECK(capture(&graph));
    CHECK(cuGraphInstantiate(executable, graph, 0));
    return cuGraphDestroy(graph);
}

static CUresult link_and_load(CUmodule *module)
{
    CUlinkState linker;

    CHECK(cuLinkCreate(0, NULL, NULL, &linker));
    CHECK(cuModuleLoadDataEx(module, "code", 0, NULL, NULL));
    return cuLinkDestroy(linker);
}

// clang-format off
#define KINDS(X) \
    X(module, CUmodule, cuModuleLoadData(&made, "code"), cuModuleUnload(made)) \
    X(linked_module, CUmodule, link_and_load(&made), cuModuleUnload(made)) \
    X(library, CUlibrary, cuLibraryLoadData(&made, "code", NULL, NULL, 0, NULL, NULL, 0), cuLibraryUnload(made)) \
    X(built_in, CUlibrary, cuLibraryLoadData(&made, wrapped_code, NULL, NULL, 0, NULL, NULL, 0), cuLibraryUnload(made)) \
    X(linker, CUlinkState, cuLinkCreate(0, NULL, NULL, &made), cuLinkDestroy(made)) \
    X(texture, CUtexObject, cuTexObjectCreate(&made, &resource, NULL, NULL), cuTexObjectDestroy(made)) \
    X(runtime_texture, cudaTextureObject_t, cudaCreateTextureObject(&made, &runtime_resource, NULL, NULL), cudaDestroyTextureObject(made)) \
    X(surface, CUsurfObject, cuSurfObjectCreate(&made, &resource), cuSurfObjectDestroy(made)) \
    X(graph, CUgraph, capture(&made), cuGraphDestroy(made)) \
    X(lent_graph, CUgraph, capture_into(&made), cuGraphDestroy(made)) \
    X(clone, CUgraph, cuGraphClone(&made, pattern), cuGraphDestroy(made)) \
    X(executable, CUgraphExec, capture_and_instantiate(&made), cuGraphExecDestroy(made)) \
    X(runtime_executable, cudaGraphExec_t, cudaGraphInstantiateWithFlags(&made, pattern, 0), cudaGraphExecDestroy(made)) \
    X(event, CUevent, cuEventCreate(&made, 0), cuEventDestroy(made)) \
    X(stream, CUstream, cuStreamCreate(&made, 0), cuStreamDestroy(made)) \
    X(pool, CUmemoryPool, cuMemPoolCreate(&made, &on_device), cuMemPoolDestroy(made)) \
    X(reservation, CUdeviceptr, cuMemAddressReserve(&made, 64 * MIB, 0, 0, 0), cuMemAddressFree(made, 64 * MIB)) \
    X(graphics, CUgraphicsResource, cuGraphicsGLRegisterBuffer(&made, 1, 0), cuGraphicsUnregisterResource(made)) \
    X(external_memory, CUexternalMemory, cuImportExternalMemory(&made, &external), cuDestroyExternalMemory(made)) \
    X(semaphore, CUexternalSemaphore, cuImportExternalSemaphore(&made, &semaphore), cuDestroyExternalSemaphore(made)) \
    X(multicast, CUmemGenericAllocationHandle, cuMulticastCreate(&made, &multicast), cuMemRelease(made)) \
    X(green_context, CUgreenCtx, cuGreenCtxCreate(&made, NULL, 0, 0), cuGreenCtxDestroy(made))
// clang-format on

KINDS(KIND)

#define ROW(name, ...) {#name, make_##name, destroy_##name},
static const struct kind {
    const char *name;
    uint64_t (*make)(void);
    void (*destroy)(uint64_t);
} kinds[] = {KINDS(ROW){NULL, NULL, NULL}};

static void launch(int times)
{
    while (times--)
        CHECK(cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
}

static void use_a_buffer(void)
{
    void *buffer;

    CHECK(cudaMalloc(&buffer, MIB));
    CHECK(cudaFree(buffer));
}

/* Each round needs a new object. The program may destroy it, and may work with buffers or only with kernels.
 */
static void one_a_round(const struct kind *kind, int rounds, const char *pattern)
{
    uint64_t *objects = calloc((size_t)rounds, sizeof *objects);

    for (int round = 0; round < rounds; round++) {
        objects[round] = kind->make();
        if (strstr(pattern, "buffers"))
            use_a_buffer();
        else
            launch(2);
        if (strstr(pattern, "waits"))
            CHECK(cudaDeviceSynchronize());
        if (strstr(pattern, "destroy"))
            kind->destroy(objects[round]);
    }
    for (int round = strstr(pattern, "partial") ? rounds / 3 : 0;
         strstr(pattern, "clean-up") && round < rounds; round++)
        kind->destroy(objects[round]);
    if (strstr(pattern, "epilogue"))
        launch(10);
    free(objects);
}

/* All are made first, and perhaps tried out. None is ever destroyed. */
static void start_up(const struct kind *kind, int count, const char *pattern)
{
    for (int i = 0; i < count; i++) {
        kind->make();
        launch(strstr(pattern, "warm") != NULL);
        if (strstr(pattern, "waits"))
            CHECK(cudaDeviceSynchronize());
    }
    launch(strstr(pattern, "short") ? 10 : 100);
}

/* Each executable is captured after a kernel that warms up. After each `set` of them, the newest is launched.
 */
static void graphs_in_sets(const struct kind *kind, int count, int set)
{
    for (int i = 1; i <= count; i++) {
        launch(1);
        CUgraphExec executable = (CUgraphExec)kind->make();
        if (i % set == 0)
            CHECK(cuGraphLaunch(executable, stream));
    }
}

/* Requests have keys at random, and each key has an object. With `room` below `keys` the oldest is evicted.
 */
static void cache(const struct kind *kind, int keys, int room)
{
    uint64_t by_key[256] = {0};
    int order[256] = {0}, made = 0;

    for (int request = 0; request < 2000; request++) {
        int key = rand() % keys;
        if (!by_key[key]) {
            int *slot = &order[made++ % room];
            if (made > room) {
                kind->destroy(by_key[*slot]);
                by_key[*slot] = 0;
            }
            by_key[ *slot = key] = kind->make();
        }
        launch(1);
    }
}

int main(int argc, char **argv)
{
    const struct kind *kind = kinds;
    int count = argc > 3 ? atoi(argv[3]) : 100;

    while (strcmp(kind->name, argv[1]) != 0)
        kind++;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cuGraphCreate(&pattern, 0));
    use_a_buffer();
    if (strstr(argv[2], "own code"))
        CHECK(cuModuleLoadData(&(CUmodule){0}, "code"));
    if (strstr(argv[2], "start-up"))
        start_up(kind, count, argv[2]);
    else if (strstr(argv[2], "sets"))
        graphs_in_sets(kind, count, atoi(argv[2]));
    else if (strstr(argv[2], "cache"))
        cache(kind, count, strstr(argv[2], "evicting") ? count / 4 : count);
    else
        one_a_round(kind, count, argv[2]);
    if (strstr(argv[2], "reset"))
        CHECK(cudaDeviceReset());
    return 0;
}
