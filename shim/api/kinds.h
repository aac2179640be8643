/* What a handle names. Handles of one kind share a free function and never collide. */
#ifndef SHIM_KINDS_H
#define SHIM_KINDS_H

#include "record/definitions.h"

/* Constant, API, noun, free function, the kind of a view's parent if that is another, traits. */
// clang-format off
#define RESOURCE_KINDS(X) \
    X(CUDA_MEMORY, "CUDA", "block", "cuMemFree or cudaFree", NONE, TRAIT_ADDRESSED | TRAIT_REOPENS) \
    X(CUDA_PINNED, "CUDA", "block", "cuMemFreeHost or cudaFreeHost", NONE, TRAIT_ADDRESSED) \
    X(CUDA_REGISTERED, "CUDA", "block", "cuMemHostUnregister or cudaHostUnregister", NONE, TRAIT_ADDRESSED) \
    X(CUDA_IPC, "CUDA", "block", "cuIpcCloseMemHandle or cudaIpcCloseMemHandle", NONE, TRAIT_REOPENS) \
    X(CUDA_ARRAY, "CUDA", "block", "cuArrayDestroy or cudaFreeArray", NONE, 0) \
    X(CUDA_MIPMAP, "CUDA", "block", "cuMipmappedArrayDestroy or cudaFreeMipmappedArray", NONE, TRAIT_REOPENS) \
    X(CUDA_PHYSICAL, "CUDA", "block", "cuMemRelease", NONE, TRAIT_REOPENS) \
    X(CUDA_MAPPING, "CUDA", "mapping", "cuMemUnmap", CUDA_PHYSICAL, TRAIT_ADDRESSED | TRAIT_MAPPING) \
    X(CUDA_CONTEXT, "CUDA", "context", "cuCtxDestroy", NONE, TRAIT_OBJECT | TRAIT_CONTEXT | TRAIT_RECLAIMS) \
    X(CUDA_STREAM, "CUDA", "stream", "cuStreamDestroy or cudaStreamDestroy", NONE, TRAIT_OBJECT | TRAIT_STREAM) \
    X(CUDA_EVENT, "CUDA", "event", "cuEventDestroy or cudaEventDestroy", NONE, TRAIT_OBJECT) \
    X(OPENCL_MEMORY, "OpenCL", "block", "clReleaseMemObject", NONE, TRAIT_TRUSTED) \
    X(OPENCL_SVM, "OpenCL", "block", "clSVMFree", NONE, TRAIT_ADDRESSED) \
    X(OPENCL_USM, "OpenCL", "block", "clMemFreeINTEL", NONE, TRAIT_ADDRESSED) \
    X(OPENCL_CONTEXT, "OpenCL", "context", "clReleaseContext", NONE, TRAIT_OBJECT | TRAIT_CONTEXT) \
    X(OPENCL_QUEUE, "OpenCL", "queue", "clReleaseCommandQueue", NONE, TRAIT_OBJECT | TRAIT_STREAM) \
    X(OPENCL_PROGRAM, "OpenCL", "program", "clReleaseProgram", NONE, TRAIT_OBJECT | TRAIT_COMPILED) \
    X(OPENCL_KERNEL, "OpenCL", "kernel", "clReleaseKernel", NONE, TRAIT_OBJECT | TRAIT_COMPILED) \
    X(OPENCL_EVENT, "OpenCL", "event", "clReleaseEvent", NONE, TRAIT_OBJECT) \
    X(POOL_BLOCK, "", "block", "the pool's own free function", NONE, TRAIT_ADDRESSED)
// clang-format on

#define KIND_CONSTANT(name, ...) KIND_##name,
enum resource_kind {
    KIND_NONE,
    RESOURCE_KINDS(KIND_CONSTANT) KIND_COUNT
};

extern const struct kind_description resource_kinds[KIND_COUNT];

#endif
