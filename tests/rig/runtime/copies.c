/* copies.c: copies and fills, questions about an address, and the settings of pools. */
#include "forward.h"

#include <stdbool.h>

/* The simulator's graphs hold no copies. Like a kernel, one that is captured does nothing. */
static bool is_captured(cudaStream_t stream)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;

    DRIVER(cuStreamIsCapturing, 10000)(stream, &status);
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

static CUresult copy(void *target, const void *source, size_t bytes, cudaStream_t stream)
{
    if (is_captured(stream))
        return CUDA_SUCCESS;
    return DRIVER(cuMemcpyAsync, 4000)((CUdeviceptr)target, (CUdeviceptr)source, bytes, stream);
}

static CUresult copy_rows(char *target, size_t target_pitch, const char *source, size_t source_pitch,
                          size_t width, size_t height, cudaStream_t stream)
{
    CUresult result = CUDA_SUCCESS;

    for (size_t row = 0; row < height && result == CUDA_SUCCESS; row++)
        result = copy(target + row * target_pitch, source + row * source_pitch, width, stream);
    return result;
}

static CUresult fill(void *target, int value, size_t bytes, cudaStream_t stream)
{
    if (!bytes || is_captured(stream))
        return CUDA_SUCCESS;
    return DRIVER(cuMemsetD8Async, 3020)((CUdeviceptr)target, value, bytes, stream);
}

FORWARD(cudaMemcpy, (void *target, const void *source, size_t bytes, enum cudaMemcpyKind kind),
        ((void)kind, copy(target, source, bytes, NULL)))
FORWARD(cudaMemcpyAsync,
        (void *target, const void *source, size_t bytes, enum cudaMemcpyKind kind, cudaStream_t stream),
        ((void)kind, copy(target, source, bytes, stream)))
FORWARD(cudaMemcpyPeer,
        (void *target, int target_device, const void *source, int source_device, size_t bytes),
        ((void)target_device, (void)source_device, copy(target, source, bytes, NULL)))
FORWARD(cudaMemcpyPeerAsync,
        (void *target, int target_device, const void *source, int source_device, size_t bytes,
         cudaStream_t stream),
        ((void)target_device, (void)source_device, copy(target, source, bytes, stream)))
FORWARD(cudaMemcpy2DAsync,
        (void *target, size_t target_pitch, const void *source, size_t source_pitch, size_t width,
         size_t height, enum cudaMemcpyKind kind, cudaStream_t stream),
        ((void)kind, copy_rows(target, target_pitch, source, source_pitch, width, height, stream)))
FORWARD(cudaMemset, (void *target, int value, size_t bytes), fill(target, value, bytes, NULL))
FORWARD(cudaMemsetAsync, (void *target, int value, size_t bytes, cudaStream_t stream),
        fill(target, value, bytes, stream))

static CUresult describe_pointer(struct cudaPointerAttributes *attributes, const void *pointer)
{
    PFN_cuPointerGetAttribute_v4000 ask = DRIVER(cuPointerGetAttribute, 4000);
    unsigned type, is_managed = 0;

    attributes->type = cudaMemoryTypeUnregistered;
    attributes->device = cudaInvalidDeviceId;
    attributes->devicePointer = attributes->hostPointer = NULL;
    if (ask(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)pointer) != CUDA_SUCCESS)
        return CUDA_SUCCESS;
    ask(&is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, (CUdeviceptr)pointer);
    ask(&attributes->device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, (CUdeviceptr)pointer);
    attributes->type = is_managed ? cudaMemoryTypeManaged : (enum cudaMemoryType)type;
    attributes->devicePointer = (void *)pointer;
    if (attributes->type != cudaMemoryTypeDevice)
        attributes->hostPointer = (void *)pointer;
    return CUDA_SUCCESS;
}

FORWARD_WITHOUT_CONTEXT(cudaPointerGetAttributes,
                        (struct cudaPointerAttributes * attributes, const void *pointer),
                        describe_pointer(attributes, pointer))
FORWARD(cudaHostGetDevicePointer, (void **address, void *pointer, unsigned flags),
        DRIVER(cuMemHostGetDevicePointer, 3020)((CUdeviceptr *)address, pointer, flags))

FORWARD(cudaDeviceGetMemPool, (cudaMemPool_t * pool, int device),
        DRIVER(cuDeviceGetMemPool, 11020)(pool, device))
FORWARD(cudaMemPoolTrimTo, (cudaMemPool_t pool, size_t keep), DRIVER(cuMemPoolTrimTo, 11020)(pool, keep))
FORWARD(cudaMemPoolGetAttribute, (cudaMemPool_t pool, enum cudaMemPoolAttr which, void *value),
        DRIVER(cuMemPoolGetAttribute, 11020)(pool, (CUmemPool_attribute)which, value))
FORWARD(cudaMemPoolSetAttribute, (cudaMemPool_t pool, enum cudaMemPoolAttr which, void *value),
        DRIVER(cuMemPoolSetAttribute, 11020)(pool, (CUmemPool_attribute)which, value))
