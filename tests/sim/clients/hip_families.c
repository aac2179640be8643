/* hip_families FAMILY|all clean|leak [ROUTE]: uses each family of HIP's calls, through AMD's own header.
 * Under `leak` it leaves out what frees. `--list` prints the families. */
#include "hip_client.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

enum {
    /* So many objects from one line, with work between them, are a pile. */
    OBJECTS = 40,
};

static bool leaks;
static const char *route = "linked";

static void *checked(void *function, const char *name)
{
    if (!function) {
        fprintf(stderr, "%s was not found by %s\n", name, route);
        exit(9);
    }
    return function;
}

/* Any route but the first two is the name of one of HIP's own look-ups. */
static void *find(const char *name, void *linked)
{
    void *library = dlopen("libamdhip64.so", RTLD_NOW), *function = NULL;

    if (strcmp(route, "linked") == 0)
        return linked;
    if (strcmp(route, "dlsym") == 0)
        return checked(dlsym(library, name), name);
    void *look_up = checked(dlsym(library, route), route);
    if (strstr(route, "ProcAddress"))
        ((int (*)(const char *, void **, int, uint64_t, void *))look_up)(name, &function, 500, 0, NULL);
    else
        ((int (*)(const char *, void **, uint64_t, void *))look_up)(name, &function, 0, NULL);
    return checked(function, name);
}

#define CALL(name, ...) OK(((__typeof__(name) *)find(#name, (void *)name))(__VA_ARGS__))
#define FREE(name, ...)                                                                                      \
    do {                                                                                                     \
        if (!leaks)                                                                                          \
            CALL(name, __VA_ARGS__);                                                                         \
    } while (0)

static void linear(void)
{
    void *blocks[5];
    size_t pitch;
    hipPitchedPtr box;

    CALL(hipMalloc, &blocks[0], MIB);
    CALL(hipExtMallocWithFlags, &blocks[1], 2 * MIB, hipDeviceMallocFinegrained);
    CALL(hipMallocPitch, &blocks[2], &pitch, 1000, 300);
    CALL(hipMemAllocPitch, &blocks[3], &pitch, 700, 200, 4);
    CALL(hipMalloc3D, &box, make_hipExtent(100, 20, 30));
    blocks[4] = box.ptr;
    for (int i = 0; i < 5; i++)
        FREE(hipFree, blocks[i]);
    CALL(hipMalloc, &blocks[0], 0);
    CALL(hipFree, NULL);
}

static void second_device(void)
{
    void *block;

    CALL(hipSetDevice, 1);
    CALL(hipMalloc, &block, 3 * MIB);
    CALL(hipSetDevice, 0);
    FREE(hipFree, block);
}

static void host(void)
{
    static char own[1 << 16];
    void *blocks[5];

    CALL(hipMallocManaged, &blocks[0], MIB, hipMemAttachGlobal);
    CALL(hipHostMalloc, &blocks[1], 2 * MIB, hipHostMallocDefault);
    CALL(hipHostAlloc, &blocks[2], 3 * MIB, 0);
    CALL(hipMallocHost, &blocks[3], 4 * MIB);
    CALL(hipMemAllocHost, &blocks[4], 5 * MIB);
    CALL(hipHostRegister, own, sizeof own, 0);
    FREE(hipFree, blocks[0]);
    FREE(hipHostFree, blocks[1]);
    FREE(hipFreeHost, blocks[2]);
    FREE(hipFree, blocks[3]);
    FREE(hipHostFree, blocks[4]);
    FREE(hipHostUnregister, own);
}

static void arrays(void)
{
    hipChannelFormatDesc channels = {16, 16, 0, 0, hipChannelFormatKindUnsigned};
    HIP_ARRAY_DESCRIPTOR flat = {300, 200, HIP_AD_FORMAT_FLOAT, 4};
    HIP_ARRAY3D_DESCRIPTOR deep = {64, 32, 16, HIP_AD_FORMAT_UNSIGNED_INT8, 2, 0};
    hipArray_t made[4];
    hipMipmappedArray_t mipmaps[2];

    CALL(hipMallocArray, &made[0], &channels, 100, 50, 0);
    CALL(hipMalloc3DArray, &made[1], &channels, make_hipExtent(10, 20, 30), hipArrayLayered);
    CALL(hipArrayCreate, &made[2], &flat);
    CALL(hipArray3DCreate, &made[3], &deep);
    CALL(hipMallocMipmappedArray, &mipmaps[0], &channels, make_hipExtent(64, 64, 6), 3, hipArrayCubemap);
    CALL(hipMipmappedArrayCreate, &mipmaps[1], &deep, 4);
    FREE(hipFreeArray, made[0]);
    FREE(hipFreeArray, made[1]);
    FREE(hipArrayDestroy, made[2]);
    FREE(hipArrayDestroy, made[3]);
    FREE(hipFreeMipmappedArray, mipmaps[0]);
    FREE(hipMipmappedArrayDestroy, mipmaps[1]);
}

static hipMemPool_t make_pool(int device)
{
    hipMemPoolProps properties = {hipMemAllocationTypePinned, .location = {hipMemLocationTypeDevice, device}};
    hipMemPool_t pool;

    CALL(hipMemPoolCreate, &pool, &properties);
    return pool;
}

static void stream_ordered(void)
{
    hipMemPool_t pool = make_pool(1);
    hipStream_t stream;
    void *blocks[2];

    CALL(hipStreamCreate, &stream);
    CALL(hipMallocAsync, &blocks[0], MIB, stream);
    CALL(hipMallocFromPoolAsync, &blocks[1], 2 * MIB, pool, stream);
    FREE(hipFreeAsync, blocks[0], stream);
    FREE(hipFreeAsync, blocks[1], stream);
    CALL(hipStreamSynchronize, stream);
    CALL(hipStreamDestroy, stream);
    CALL(hipMemPoolDestroy, pool);
}

static void virtual(void)
{
    hipMemAllocationProp properties = {.type = hipMemAllocationTypePinned,
                                       .location = {hipMemLocationTypeDevice, 1}};
    hipMemGenericAllocationHandle_t handle, again;
    void *address;

    CALL(hipMemCreate, &handle, 4 * MIB, &properties, 0);
    CALL(hipMemAddressReserve, &address, 4 * MIB, 0, NULL, 0);
    CALL(hipMemMap, address, 4 * MIB, 0, handle, 0);
    CALL(hipMemRetainAllocationHandle, &again, address);
    CALL(hipMemRelease, again);
    CALL(hipMemRelease, handle);
    FREE(hipMemUnmap, address, 4 * MIB);
    FREE(hipMemAddressFree, address, 4 * MIB);
}

static void imported(void)
{
    hipExternalMemoryHandleDesc source = {.size = MIB};
    hipExternalMemoryBufferDesc part = {.size = MIB};
    hipExternalMemory_t external;
    hipIpcMemHandle_t handle;
    void *block, *view;

    CALL(hipMalloc, &block, MIB);
    CALL(hipIpcGetMemHandle, &handle, block);
    CALL(hipIpcOpenMemHandle, &view, handle, hipIpcMemLazyEnablePeerAccess);
    CALL(hipIpcCloseMemHandle, view);
    CALL(hipImportExternalMemory, &external, &source);
    CALL(hipExternalMemoryGetMappedBuffer, &view, external, &part);
    CALL(hipFree, view);
    CALL(hipDestroyExternalMemory, external);
    FREE(hipFree, block);
}

/* The first block outlives the graph, and the second lives for one launch. */
static void captured(void)
{
    hipStream_t stream;
    hipGraph_t graph;
    hipGraphExec_t executable;
    void *brief, *kept;

    CALL(hipStreamCreateWithFlags, &stream, hipStreamNonBlocking);
    CALL(hipStreamBeginCapture, stream, hipStreamCaptureModeGlobal);
    CALL(hipMallocAsync, &kept, MIB, stream);
    CALL(hipMallocAsync, &brief, 5 * MIB, stream);
    CALL(hipFreeAsync, brief, stream);
    CALL(hipStreamEndCapture, stream, &graph);
    CALL(hipGraphInstantiateWithFlags, &executable, graph, hipGraphInstantiateFlagAutoFreeOnLaunch);
    for (int launch = 0; launch < 3; launch++)
        CALL(hipGraphLaunch, executable, stream);
    FREE(hipFree, kept);
    CALL(hipGraphExecDestroy, executable);
    CALL(hipGraphDestroy, graph);
    CALL(hipStreamDestroy, stream);
}

static void launch(void)
{
    static const dim3 grid = {2, 3, 4}, block = {5, 6, 7};

    CALL(hipLaunchKernel, "kernel", grid, block, NULL, 8, NULL);
    CALL(hipLaunchCooperativeKernel, "kernel", grid, block, NULL, 8, NULL);
    CALL(hipExtLaunchKernel, "kernel", grid, block, NULL, 8, NULL, NULL, NULL, 0);
    CALL(hipModuleLaunchKernel, NULL, 2, 3, 4, 5, 6, 7, 8, NULL, NULL, NULL);
}

/* Pinned memory and events outlive a reset, and the program may still free them. */
static void reset(void)
{
    hipMemPool_t pool;
    hipStream_t stream;
    hipEvent_t event;
    void *blocks[3], *pinned, *elsewhere;

    CALL(hipMalloc, &elsewhere, MIB);
    CALL(hipSetDevice, 1);
    pool = make_pool(1);
    CALL(hipStreamCreate, &stream);
    CALL(hipEventCreate, &event);
    CALL(hipHostMalloc, &pinned, MIB, 0);
    CALL(hipMalloc, &blocks[0], 2 * MIB);
    CALL(hipMallocAsync, &blocks[1], 3 * MIB, stream);
    CALL(hipMallocFromPoolAsync, &blocks[2], 4 * MIB, pool, stream);
    for (int i = 0; i < 3; i++)
        FREE(hipFree, blocks[i]);
    CALL(hipDeviceReset);
    CALL(hipEventDestroy, event);
    CALL(hipHostFree, pinned);
    CALL(hipMalloc, &blocks[0], MIB);
    CALL(hipDeviceSynchronize);
    CALL(hipFree, blocks[0]);
    CALL(hipSetDevice, 0);
    CALL(hipFree, elsewhere);
}

#define PILE(type, destroy, create, ...)                                                                     \
    do {                                                                                                     \
        type made;                                                                                           \
        CALL(create, &made, ##__VA_ARGS__);                                                                  \
        FREE(destroy, made);                                                                                 \
    } while (0)

static void make_objects(hipGraph_t graph)
{
    static const uint32_t mask = 1;
    hipMemPoolProps pool = {hipMemAllocationTypePinned, .location = {hipMemLocationTypeDevice, 0}};

    PILE(hipStream_t, hipStreamDestroy, hipStreamCreateWithPriority, 0, 0);
    PILE(hipStream_t, hipStreamDestroy, hipExtStreamCreateWithCUMask, 1, &mask);
    PILE(hipEvent_t, hipEventDestroy, hipEventCreateWithFlags, hipEventDisableTiming);
    PILE(hipModule_t, hipModuleUnload, hipModuleLoadData, "image");
    PILE(hipTextureObject_t, hipDestroyTextureObject, hipCreateTextureObject, &(hipResourceDesc){0}, NULL,
         NULL);
    PILE(hipTextureObject_t, hipTexObjectDestroy, hipTexObjectCreate, &(HIP_RESOURCE_DESC){0}, NULL, NULL);
    PILE(hipSurfaceObject_t, hipDestroySurfaceObject, hipCreateSurfaceObject, &(hipResourceDesc){0});
    PILE(hipGraph_t, hipGraphDestroy, hipGraphClone, graph);
    PILE(hipGraphExec_t, hipGraphExecDestroy, hipGraphInstantiate, graph, NULL, NULL, 0);
    PILE(hipMemPool_t, hipMemPoolDestroy, hipMemPoolCreate, &pool);
    PILE(hipExternalMemory_t, hipDestroyExternalMemory, hipImportExternalMemory,
         &(hipExternalMemoryHandleDesc){.size = MIB});
    PILE(hipExternalSemaphore_t, hipDestroyExternalSemaphore, hipImportExternalSemaphore,
         &(hipExternalSemaphoreHandleDesc){0});
}

static void objects(void)
{
    hipGraph_t graph;

    CALL(hipGraphCreate, &graph, 0);
    for (int round = 0; round < OBJECTS; round++) {
        void *scratch;
        make_objects(graph);
        CALL(hipMalloc, &scratch, MIB);
        launch();
        CALL(hipFree, scratch);
    }
    CALL(hipGraphDestroy, graph);
}

/* The reset comes first, so that it takes nothing that a later family leaves. */
static const struct {
    const char *name;
    void (*run)(void);
} families[] = {
    {"reset", reset},     {"linear", linear},     {"second-device", second_device},
    {"host", host},       {"arrays", arrays},     {"stream-ordered", stream_ordered},
    {"virtual", virtual}, {"imported", imported}, {"captured", captured},
    {"objects", objects},
};

int main(int count, char **words)
{
    bool lists = count == 2 && strcmp(words[1], "--list") == 0, has_run = false;

    leaks = count > 2 && strcmp(words[2], "leak") == 0;
    route = count > 3 ? words[3] : route;
    for (size_t i = 0; i < sizeof families / sizeof *families; i++) {
        if (lists)
            puts(families[i].name);
        if (count > 2 && (strcmp(words[1], "all") == 0 || strcmp(words[1], families[i].name) == 0)) {
            families[i].run();
            has_run = true;
        }
    }
    return lists || has_run ? 0 : 2;
}
