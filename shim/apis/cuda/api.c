/* CUDA as link/ and the trace know it. */
#include <string.h>

#include "apis/cuda/cuda.h"

#define KIND(name, noun, free_function, traits, ...)                                                         \
    [KIND_CUDA_##name] = {"CUDA_" #name, "CUDA", noun, free_function, traits, .known = {0}, __VA_ARGS__}

#define COSTLY_OBJECT (TRAIT_OBJECT | TRAIT_COSTLY)

/* cuMemRelease ends a multicast object as it does any handle, so the two are of one kind. */
static const char *physical_view_noun(const char *call)
{
    return strcmp(call, "cuMulticastCreate") == 0 ? "multicast object" : "";
}

static struct cuda_pools pools;

struct cuda_driver nvidia_driver = {
    /* Baselines know these by their names, and traces of format 1 also by their traits. */
    .kinds =
        {
            KIND(MEMORY, "block", "cuMemFree or cudaFree", TRAIT_ADDRESSED | TRAIT_REOPENS),
            KIND(PINNED, "block", "cuMemFreeHost or cudaFreeHost", TRAIT_ADDRESSED),
            KIND(REGISTERED, "block", "cuMemHostUnregister or cudaHostUnregister", TRAIT_ADDRESSED),
            KIND(IPC, "block", "cuIpcCloseMemHandle or cudaIpcCloseMemHandle", TRAIT_REOPENS),
            KIND(ARRAY, "block", "cuArrayDestroy or cudaFreeArray", 0),
            KIND(MIPMAP, "block", "cuMipmappedArrayDestroy or cudaFreeMipmappedArray", TRAIT_REOPENS),
            KIND(PHYSICAL, "block", "cuMemRelease", TRAIT_REOPENS, .view_noun = physical_view_noun),
            KIND(MAPPING, "mapping", "cuMemUnmap", TRAIT_ADDRESSED | TRAIT_MAPPING,
                 .parent = &nvidia_driver.kinds[KIND_CUDA_PHYSICAL]),
            KIND(CONTEXT, "context", "cuCtxDestroy", TRAIT_OBJECT | TRAIT_CONTEXT | TRAIT_RECLAIMS),
            KIND(STREAM, "stream", "cuStreamDestroy or cudaStreamDestroy", TRAIT_OBJECT | TRAIT_STREAM),
            KIND(EVENT, "event", "cuEventDestroy or cudaEventDestroy", TRAIT_OBJECT),
            KIND(MODULE, "module", "cuModuleUnload", COSTLY_OBJECT | TRAIT_COMPILED),
            KIND(LIBRARY, "library module", "cuLibraryUnload or cudaLibraryUnload",
                 COSTLY_OBJECT | TRAIT_COMPILED),
            KIND(LINKER, "linker", "cuLinkDestroy", COSTLY_OBJECT | TRAIT_DRAFT),
            KIND(TEXTURE, "texture object", "cuTexObjectDestroy or cudaDestroyTextureObject", COSTLY_OBJECT),
            KIND(SURFACE, "surface object", "cuSurfObjectDestroy or cudaDestroySurfaceObject", COSTLY_OBJECT),
            KIND(GRAPH, "graph", "cuGraphDestroy or cudaGraphDestroy",
                 COSTLY_OBJECT | TRAIT_PLAN | TRAIT_DRAFT),
            KIND(EXECUTABLE, "graph executable", "cuGraphExecDestroy or cudaGraphExecDestroy",
                 COSTLY_OBJECT | TRAIT_PLAN),
            KIND(POOL, "stream-ordered pool", "cuMemPoolDestroy or cudaMemPoolDestroy", COSTLY_OBJECT),
            KIND(RESERVATION, "address reservation", "cuMemAddressFree", COSTLY_OBJECT | TRAIT_ADDRESS_SPACE),
            KIND(GRAPHICS, "graphics registration",
                 "cuGraphicsUnregisterResource or cudaGraphicsUnregisterResource", COSTLY_OBJECT),
            KIND(EXTERNAL_MEMORY, "external memory object",
                 "cuDestroyExternalMemory or cudaDestroyExternalMemory", COSTLY_OBJECT),
            KIND(SEMAPHORE, "external semaphore",
                 "cuDestroyExternalSemaphore or cudaDestroyExternalSemaphore", COSTLY_OBJECT),
            KIND(GREEN_CONTEXT, "green context", "cuGreenCtxDestroy", COSTLY_OBJECT),
        },
    .questions =
        {
            [QUESTION_DEVICE_COUNT] = {.symbol = "cuDeviceGetCount"},
            [QUESTION_CURRENT_DEVICE] = {.symbol = "cuCtxGetDevice"},
            [QUESTION_MEMORY_INFO] = {.symbol = "cuMemGetInfo_v2"},
            [QUESTION_POINTER_ATTRIBUTE] = {.symbol = "cuPointerGetAttribute"},
            [QUESTION_IS_CAPTURING] = {.symbol = "cuStreamIsCapturing"},
            [QUESTION_CAPTURE_INFO] = {.symbol = "cuStreamGetCaptureInfo_v2"},
            [QUESTION_CAPTURE_MODE] = {.symbol = "cuThreadExchangeStreamCaptureMode"},
            [QUESTION_CURRENT_POOL] = {.symbol = "cuDeviceGetMemPool"},
            [QUESTION_POOL_ATTRIBUTE] = {.symbol = "cuMemPoolGetAttribute"},
            [QUESTION_GRAPH_POOL_ATTRIBUTE] = {.symbol = "cuDeviceGetGraphMemAttribute"},
        },
    .pools = &pools,
    .pool_trimmer.name = "cuMemPoolTrimTo or cudaMemPoolTrimTo",
    .graph_trimmer.name = "cuDeviceGraphMemTrim or cudaDeviceGraphMemTrim",
    .describe = cuda_describe_device,
    .scoped_objects = ~(1U << KIND_CUDA_CONTEXT | 1U << KIND_CUDA_GREEN_CONTEXT | 1U << KIND_CUDA_LIBRARY |
                        1U << KIND_CUDA_GRAPH | 1U << KIND_CUDA_POOL | 1U << KIND_CUDA_RESERVATION),
};

#define RELEASE_1 "libcudart.so.11.0"
#define RELEASE_2 "libcudart.so.12"
#define RELEASE_3 "libcudart.so.13"

#define DRIVER(symbol, call, since, implementation, ...)                                                     \
    HOOK(symbol, call, LAYER_DRIVER, UNVERSIONED, "", implementation, int, __VA_ARGS__)
#define RUNTIME(symbol, call, implementation, ...)                                                           \
    HOOK(symbol, call, LAYER_RUNTIME, PER_RELEASE, "", implementation, int, __VA_ARGS__)

#define API_SYMBOLS "apis/cuda/symbols.def"
#define API_KINDS nvidia_driver.kinds
#define WITHOUT_DRIVER(type, last_argument) CUDA_NOT_INITIALIZED
#include "calls/entry_points.h"

const struct api cuda_api = {
    API_HOOKS,
    .prefix = "cu",
    .libraries = (const char *const[]){"libcuda", "libcudart", NULL},
    .releases = {RELEASE_1, RELEASE_2, RELEASE_3},
};
