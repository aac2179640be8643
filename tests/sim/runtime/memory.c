/* memory.c: the runtime's allocation calls, each made of at most one driver call. */
#include "runtime.h"

#define ELEMENT_BYTES 4

/* Size 0 is an error to the driver, and a NULL pointer to the runtime. */
static CUresult allocate_nothing(void **pointer)
{
    if (!pointer)
        return CUDA_ERROR_INVALID_VALUE;
    *pointer = NULL;
    return CUDA_SUCCESS;
}

static CUresult allocate_pitched(void **pointer, size_t *pitch, size_t width, size_t height)
{
    if (width && height)
        return runtime_driver.cuMemAllocPitch_v2((CUdeviceptr *)pointer, pitch, width, height, ELEMENT_BYTES);
    if (pitch)
        *pitch = 0;
    return allocate_nothing(pointer);
}

static CUresult allocate_3d(struct cudaPitchedPtr *output, struct cudaExtent extent)
{
    if (!output)
        return CUDA_ERROR_INVALID_VALUE;
    output->xsize = extent.width;
    output->ysize = extent.height;
    return allocate_pitched(&output->ptr, &output->pitch, extent.width, extent.height * extent.depth);
}

static CUresult allocate_pinned(void **pointer, size_t bytes, unsigned flags)
{
    return bytes ? runtime_driver.cuMemHostAlloc(pointer, bytes, flags) : allocate_nothing(pointer);
}

/* 0 is no format, which the driver refuses. */
static CUarray_format format_of(const struct cudaChannelFormatDesc *channels)
{
    static const CUarray_format formats[][3] = {
        [cudaChannelFormatKindSigned] = {CU_AD_FORMAT_SIGNED_INT8, CU_AD_FORMAT_SIGNED_INT16,
                                         CU_AD_FORMAT_SIGNED_INT32},
        [cudaChannelFormatKindUnsigned] = {CU_AD_FORMAT_UNSIGNED_INT8, CU_AD_FORMAT_UNSIGNED_INT16,
                                           CU_AD_FORMAT_UNSIGNED_INT32},
        [cudaChannelFormatKindFloat] = {0, CU_AD_FORMAT_HALF, CU_AD_FORMAT_FLOAT},
    };

    if (channels->f > cudaChannelFormatKindFloat ||
        (channels->x != 8 && channels->x != 16 && channels->x != 32))
        return 0;
    return formats[channels->f][channels->x / 16];
}

static CUDA_ARRAY3D_DESCRIPTOR shape_of(const struct cudaChannelFormatDesc *channels,
                                        struct cudaExtent extent, unsigned flags)
{
    CUDA_ARRAY3D_DESCRIPTOR shape = {
        .Width = extent.width, .Height = extent.height, .Depth = extent.depth, .Flags = flags};

    if (channels) {
        shape.Format = format_of(channels);
        shape.NumChannels = !!channels->x + !!channels->y + !!channels->z + !!channels->w;
    }
    return shape;
}

EXPORT cudaError_t cudaMallocArray(cudaArray_t *array, const struct cudaChannelFormatDesc *channels,
                                   size_t width, size_t height, unsigned flags)
{
    CUDA_ARRAY3D_DESCRIPTOR shape = shape_of(channels, (struct cudaExtent){width, height, 0}, flags);

    return WITH_CONTEXT(runtime_driver.cuArray3DCreate_v2((CUarray *)array, &shape));
}

EXPORT cudaError_t cudaMalloc3DArray(cudaArray_t *array, const struct cudaChannelFormatDesc *channels,
                                     struct cudaExtent extent, unsigned flags)
{
    CUDA_ARRAY3D_DESCRIPTOR shape = shape_of(channels, extent, flags);

    return WITH_CONTEXT(runtime_driver.cuArray3DCreate_v2((CUarray *)array, &shape));
}

EXPORT cudaError_t cudaMallocMipmappedArray(cudaMipmappedArray_t *mipmap,
                                            const struct cudaChannelFormatDesc *channels,
                                            struct cudaExtent extent, unsigned levels, unsigned flags)
{
    CUDA_ARRAY3D_DESCRIPTOR shape = shape_of(channels, extent, flags);

    return WITH_CONTEXT(runtime_driver.cuMipmappedArrayCreate((CUmipmappedArray *)mipmap, &shape, levels));
}

EXPORT cudaError_t cudaFreeArray(cudaArray_t array)
{
    return WITH_CONTEXT(array ? runtime_driver.cuArrayDestroy((CUarray)array) : CUDA_SUCCESS);
}

EXPORT cudaError_t cudaFreeMipmappedArray(cudaMipmappedArray_t mipmap)
{
    return WITH_CONTEXT(mipmap ? runtime_driver.cuMipmappedArrayDestroy((CUmipmappedArray)mipmap)
                               : CUDA_SUCCESS);
}

EXPORT cudaError_t cudaMalloc(void **pointer, size_t bytes)
{
    return WITH_CONTEXT(bytes ? runtime_driver.cuMemAlloc_v2((CUdeviceptr *)pointer, bytes)
                              : allocate_nothing(pointer));
}

EXPORT cudaError_t cudaMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height)
{
    return WITH_CONTEXT(allocate_pitched(pointer, pitch, width, height));
}

EXPORT cudaError_t cudaMalloc3D(struct cudaPitchedPtr *pointer, struct cudaExtent extent)
{
    return WITH_CONTEXT(allocate_3d(pointer, extent));
}

EXPORT cudaError_t cudaMallocManaged(void **pointer, size_t bytes, unsigned flags)
{
    return WITH_CONTEXT(bytes ? runtime_driver.cuMemAllocManaged((CUdeviceptr *)pointer, bytes, flags)
                              : allocate_nothing(pointer));
}

EXPORT cudaError_t cudaFree(void *pointer)
{
    return WITH_CONTEXT(pointer ? runtime_driver.cuMemFree_v2((CUdeviceptr)pointer) : CUDA_SUCCESS);
}

EXPORT cudaError_t cudaMallocHost(void **pointer, size_t bytes)
{
    return WITH_CONTEXT(allocate_pinned(pointer, bytes, 0));
}

EXPORT cudaError_t cudaHostAlloc(void **pointer, size_t bytes, unsigned flags)
{
    return WITH_CONTEXT(allocate_pinned(pointer, bytes, flags));
}

EXPORT cudaError_t cudaFreeHost(void *pointer)
{
    return WITH_CONTEXT(pointer ? runtime_driver.cuMemFreeHost(pointer) : CUDA_SUCCESS);
}

EXPORT cudaError_t cudaHostRegister(void *pointer, size_t bytes, unsigned flags)
{
    return WITH_CONTEXT(runtime_driver.cuMemHostRegister_v2(pointer, bytes, flags));
}

EXPORT cudaError_t cudaHostUnregister(void *pointer)
{
    return WITH_CONTEXT(runtime_driver.cuMemHostUnregister(pointer));
}

EXPORT cudaError_t cudaMemGetInfo(size_t *available, size_t *total)
{
    return WITH_CONTEXT(runtime_driver.cuMemGetInfo_v2(available, total));
}

EXPORT cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int device)
{
    return WITH_CONTEXT(runtime_driver.cuDeviceGetDefaultMemPool(pool, device));
}

EXPORT cudaError_t cudaMallocAsync(void **pointer, size_t bytes, cudaStream_t stream)
{
    return WITH_CONTEXT(runtime_driver.cuMemAllocAsync((CUdeviceptr *)pointer, bytes, stream));
}

EXPORT cudaError_t cudaMallocFromPoolAsync(void **pointer, size_t bytes, cudaMemPool_t pool,
                                           cudaStream_t stream)
{
    return WITH_CONTEXT(runtime_driver.cuMemAllocFromPoolAsync((CUdeviceptr *)pointer, bytes, pool, stream));
}

EXPORT cudaError_t cudaFreeAsync(void *pointer, cudaStream_t stream)
{
    return WITH_CONTEXT(runtime_driver.cuMemFreeAsync((CUdeviceptr)pointer, stream));
}

EXPORT cudaError_t cudaMallocAsync_ptsz(void **pointer, size_t bytes, cudaStream_t stream)
{
    return WITH_CONTEXT(runtime_driver.cuMemAllocAsync_ptsz((CUdeviceptr *)pointer, bytes, stream));
}

EXPORT cudaError_t cudaMallocFromPoolAsync_ptsz(void **pointer, size_t bytes, cudaMemPool_t pool,
                                                cudaStream_t stream)
{
    return WITH_CONTEXT(
        runtime_driver.cuMemAllocFromPoolAsync_ptsz((CUdeviceptr *)pointer, bytes, pool, stream));
}

EXPORT cudaError_t cudaFreeAsync_ptsz(void *pointer, cudaStream_t stream)
{
    return WITH_CONTEXT(runtime_driver.cuMemFreeAsync_ptsz((CUdeviceptr)pointer, stream));
}
