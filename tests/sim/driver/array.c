/* array.c: arrays and mipmapped arrays. They have a size but no contents. */
#include "sim.h"

/* Keeps the size arithmetic from overflowing; real devices allow less. */
#define LONGEST_SIDE ((size_t)1 << 18)

static size_t channel_bytes(CUarray_format format)
{
    switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
        return 1;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
        return 2;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
        return 4;
    default:
        return 0;
    }
}

static size_t at_least_one(size_t value)
{
    return value ? value : 1;
}

static bool is_valid(const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    return shape && shape->Width && shape->Width <= LONGEST_SIDE && shape->Height <= LONGEST_SIDE &&
           shape->Depth <= LONGEST_SIDE && channel_bytes(shape->Format) &&
           (shape->NumChannels == 1 || shape->NumChannels == 2 || shape->NumChannels == 4);
}

/* The number of levels is clamped, as cuda.h documents: at least one, and none past the single element. */
static size_t array_bytes(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels)
{
    bool depth_is_layers = shape->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
    size_t layers = depth_is_layers ? at_least_one(shape->Depth) : 1;
    size_t width = shape->Width, height = shape->Height, depth = depth_is_layers ? 0 : shape->Depth;
    size_t elements = 0;

    for (unsigned level = 0; level < at_least_one(levels) && (width || height || depth); level++) {
        elements += at_least_one(width) * at_least_one(height) * at_least_one(depth) * layers;
        width /= 2;
        height /= 2;
        depth /= 2;
    }
    return elements * channel_bytes(shape->Format) * shape->NumChannels;
}

static CUresult create(enum block_kind kind, const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels,
                       CUdeviceptr *handle)
{
    if (!is_valid(shape))
        return CUDA_ERROR_INVALID_VALUE;
    return context_allocate((struct block){.kind = kind, .bytes = array_bytes(shape, levels)}, handle);
}

static CUresult create_3d(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    CUdeviceptr handle;

    TRY(create(BLOCK_ARRAY, shape, 1, array ? &handle : NULL));
    return ANSWER(array, (CUarray)handle);
}

static CUresult create_2d(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *shape)
{
    if (!shape)
        return CUDA_ERROR_INVALID_VALUE;
    CUDA_ARRAY3D_DESCRIPTOR flat = {.Width = shape->Width,
                                    .Height = shape->Height,
                                    .Format = shape->Format,
                                    .NumChannels = shape->NumChannels};
    return create_3d(array, &flat);
}

static CUresult create_mipmap(CUmipmappedArray *mipmap, const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels)
{
    CUdeviceptr handle;

    TRY(create(BLOCK_MIPMAP, shape, levels, mipmap ? &handle : NULL));
    return ANSWER(mipmap, (CUmipmappedArray)handle);
}

static CUresult destroy(const void *handle, enum block_kind kind)
{
    return block_free((uintptr_t)handle, kind) == CUDA_SUCCESS ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

ALLOCATOR(cuArrayCreate_v2, (CUarray * array, const CUDA_ARRAY_DESCRIPTOR *shape), create_2d(array, shape))
ALLOCATOR(cuArray3DCreate_v2, (CUarray * array, const CUDA_ARRAY3D_DESCRIPTOR *shape),
          create_3d(array, shape))
ALLOCATOR(cuMipmappedArrayCreate,
          (CUmipmappedArray * mipmap, const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels),
          create_mipmap(mipmap, shape, levels))
ENTRY(cuArrayDestroy, (CUarray array), destroy(array, BLOCK_ARRAY))
ENTRY(cuMipmappedArrayDestroy, (CUmipmappedArray mipmap), destroy(mipmap, BLOCK_MIPMAP))
