/* CUDA as link/ and the trace know it. */
#include "apis/cuda/cuda.h"

#define KIND(name, noun, free_function, traits, ...)                                                         \
    [KIND_CUDA_##name] = {"CUDA_" #name, "CUDA", noun, free_function, traits, .known = {0}, __VA_ARGS__}

/* Baselines and traces of format 1 know these by their names and traits. */
static struct kind kinds[] = {
    KIND(MEMORY, "block", "cuMemFree or cudaFree", TRAIT_ADDRESSED | TRAIT_REOPENS),
    KIND(PINNED, "block", "cuMemFreeHost or cudaFreeHost", TRAIT_ADDRESSED),
    KIND(REGISTERED, "block", "cuMemHostUnregister or cudaHostUnregister", TRAIT_ADDRESSED),
    KIND(IPC, "block", "cuIpcCloseMemHandle or cudaIpcCloseMemHandle", TRAIT_REOPENS),
    KIND(ARRAY, "block", "cuArrayDestroy or cudaFreeArray", 0),
    KIND(MIPMAP, "block", "cuMipmappedArrayDestroy or cudaFreeMipmappedArray", TRAIT_REOPENS),
    KIND(PHYSICAL, "block", "cuMemRelease", TRAIT_REOPENS),
    KIND(MAPPING, "mapping", "cuMemUnmap", TRAIT_ADDRESSED | TRAIT_MAPPING,
         .parent = &kinds[KIND_CUDA_PHYSICAL]),
    KIND(CONTEXT, "context", "cuCtxDestroy", TRAIT_OBJECT | TRAIT_CONTEXT | TRAIT_RECLAIMS),
    KIND(STREAM, "stream", "cuStreamDestroy or cudaStreamDestroy", TRAIT_OBJECT | TRAIT_STREAM),
    KIND(EVENT, "event", "cuEventDestroy or cudaEventDestroy", TRAIT_OBJECT),
};

#define RELEASE_1 "libcudart.so.11.0"
#define RELEASE_2 "libcudart.so.12"
#define RELEASE_3 "libcudart.so.13"

#define DRIVER(symbol, call, since, implementation, ...)                                                     \
    HOOK(symbol, call, LAYER_DRIVER, UNVERSIONED, "", implementation, int, __VA_ARGS__)
#define RUNTIME(symbol, call, implementation, ...)                                                           \
    HOOK(symbol, call, LAYER_RUNTIME, PER_RELEASE, "", implementation, int, __VA_ARGS__)

#define API_SYMBOLS "apis/cuda/symbols.def"
#define API_KINDS kinds
#define WITHOUT_DRIVER(type, last_argument) CUDA_NOT_INITIALIZED
#include "calls/entry_points.h"

const struct api cuda_api = {
    API_HOOKS,
    .prefix = "cu",
    .libraries = (const char *const[]){"libcuda", "libcudart", NULL},
    .releases = {RELEASE_1, RELEASE_2, RELEASE_3},
};
