/* memory.c: every family of memory. */
#include "runtime.h"

#include <stdlib.h>

#define ON_HOST (NEEDS_LASTING_CONTEXT | NEEDS_NO_CAPTURE)
#define LARGEST_BLOCK (1ULL << 50)

struct extent {
    size_t width, height, depth;
};

struct pitched {
    CUdeviceptr pointer;
    size_t pitch, width, height;
};

struct channels {
    int bits[4], kind;
};

/* A request that no device could meet is refused before the ledger hears of it. */
static CUresult allocate(CUdeviceptr *pointer, size_t bytes)
{
    if (bytes > LARGEST_BLOCK)
        return CUDA_ERROR_OUT_OF_MEMORY;
    return bytes ? cuMemAlloc_v2(pointer, bytes) : ANSWER(pointer, 0);
}

/* hipFree and hipHostFree each take the other's memory. */
static CUresult free_any(CUdeviceptr pointer)
{
    return block_at(pointer, BLOCK_PINNED) ? cuMemFreeHost((void *)pointer) : cuMemFree_v2(pointer);
}

static CUresult allocate_3d(struct pitched *pitched, struct extent extent)
{
    *pitched = (struct pitched){.width = extent.width, .height = extent.height};
    return cuMemAllocPitch_v2(&pitched->pointer, &pitched->pitch, extent.width, extent.height * extent.depth,
                              4);
}

HIP_RENAMES(hipMalloc, NEEDS_NO_CAPTURE, allocate)
HIP_RENAMES(hipExtMallocWithFlags, NEEDS_NO_CAPTURE, allocate)
HIP_RENAMES(hipMemAllocPitch, NEEDS_NO_CAPTURE, cuMemAllocPitch_v2)
HIP_CALL(hipMallocPitch, NEEDS_NO_CAPTURE,
         (CUdeviceptr * pointer, size_t *pitch, size_t width, size_t height),
         cuMemAllocPitch_v2(pointer, pitch, width, height, 4))
HIP_CALL(hipMalloc3D, NEEDS_NO_CAPTURE, (struct pitched * pitched, struct extent extent),
         allocate_3d(pitched, extent))
HIP_RENAMES(hipMallocManaged, ON_HOST, cuMemAllocManaged)
HIP_RENAMES(hipHostMalloc, ON_HOST, cuMemAllocHost_v2)
HIP_RENAMES(hipHostAlloc, ON_HOST, cuMemAllocHost_v2)
HIP_RENAMES(hipMallocHost, ON_HOST, cuMemAllocHost_v2)
HIP_RENAMES(hipMemAllocHost, ON_HOST, cuMemAllocHost_v2)
HIP_RENAMES(hipFree, NEEDS_NO_CAPTURE, free_any)
HIP_RENAMES(hipHostFree, NEEDS_NO_CAPTURE, free_any)
HIP_RENAMES(hipFreeHost, NEEDS_NO_CAPTURE, free_any)
HIP_RENAMES(hipHostRegister, ON_HOST, cuMemHostRegister_v2)
HIP_RENAMES(hipHostUnregister, NEEDS_DEVICE, cuMemHostUnregister)
HIP_RENAMES(hipPointerGetAttribute, NEEDS_DEVICE, cuPointerGetAttribute)
HIP_RENAMES(hipMemcpy, NEEDS_NO_CAPTURE, cuMemcpy)

static CUDA_ARRAY3D_DESCRIPTOR *shape_of(CUDA_ARRAY3D_DESCRIPTOR *shape, const struct channels *channels,
                                         struct extent extent, unsigned flags)
{
    const int *bits = channels->bits;

    *shape = (CUDA_ARRAY3D_DESCRIPTOR){extent.width, extent.height, extent.depth, .Flags = flags};
    shape->Format = bits[0] == 8    ? CU_AD_FORMAT_UNSIGNED_INT8
                    : bits[0] == 16 ? CU_AD_FORMAT_UNSIGNED_INT16
                                    : CU_AD_FORMAT_UNSIGNED_INT32;
    shape->NumChannels = !!bits[0] + !!bits[1] + !!bits[2] + !!bits[3];
    return shape;
}

#define SHAPE(...) shape_of(&(CUDA_ARRAY3D_DESCRIPTOR){0}, __VA_ARGS__)

HIP_CALL(hipMallocArray, NEEDS_NO_CAPTURE,
         (CUarray * array, const struct channels *channels, size_t width, size_t height, unsigned flags),
         cuArray3DCreate_v2(array, SHAPE(channels, (struct extent){width, height, 0}, flags)))
HIP_CALL(hipMalloc3DArray, NEEDS_NO_CAPTURE,
         (CUarray * array, const struct channels *channels, struct extent extent, unsigned flags),
         cuArray3DCreate_v2(array, SHAPE(channels, extent, flags)))
HIP_CALL(hipMallocMipmappedArray, NEEDS_NO_CAPTURE,
         (CUmipmappedArray * mipmap, const struct channels *channels, struct extent extent, unsigned levels,
          unsigned flags),
         cuMipmappedArrayCreate(mipmap, SHAPE(channels, extent, flags), levels))
HIP_RENAMES(hipArrayCreate, NEEDS_NO_CAPTURE, cuArrayCreate_v2)
HIP_RENAMES(hipArray3DCreate, NEEDS_NO_CAPTURE, cuArray3DCreate_v2)
HIP_RENAMES(hipMipmappedArrayCreate, NEEDS_NO_CAPTURE, cuMipmappedArrayCreate)
HIP_RENAMES(hipFreeArray, NEEDS_NO_CAPTURE, cuArrayDestroy)
HIP_RENAMES(hipArrayDestroy, NEEDS_NO_CAPTURE, cuArrayDestroy)
HIP_RENAMES(hipFreeMipmappedArray, NEEDS_NO_CAPTURE, cuMipmappedArrayDestroy)
HIP_RENAMES(hipMipmappedArrayDestroy, NEEDS_NO_CAPTURE, cuMipmappedArrayDestroy)

/* What a reset must end, though it belongs to no context of the driver's. */
static struct pooled {
    int device;
    CUdeviceptr block;
    CUmemoryPool pool;
    struct pooled *next;
} * pooled;

static CUresult keep(CUresult result, struct pooled entry)
{
    struct pooled *kept = result == CUDA_SUCCESS ? malloc(sizeof *kept) : NULL;

    if (kept) {
        *kept = entry;
        kept->next = pooled;
        pooled = kept;
    }
    return result;
}

static CUresult keep_block(CUresult result, const CUdeviceptr *pointer)
{
    const struct block *block = result == CUDA_SUCCESS ? block_at(*pointer, BLOCK_ASYNC) : NULL;

    return block ? keep(result, (struct pooled){block->device, .block = *pointer}) : result;
}

static CUresult create_pool(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    TRY(cuMemPoolCreate(pool, properties));
    return keep(CUDA_SUCCESS, (struct pooled){properties->location.id, .pool = *pool});
}

void reset_pools(int device)
{
    for (const struct pooled *entry = pooled; entry; entry = entry->next) {
        struct block *block = entry->block ? block_at(entry->block, BLOCK_ASYNC) : NULL;
        if (block && block->device == device)
            block_release(block, FATE_RECLAIMED);
        if (entry->pool && entry->device == device && object_is(entry->pool, OBJECT_POOL))
            cuMemPoolDestroy(entry->pool);
    }
}

HIP_CALL(hipMallocAsync, NEEDS_DEVICE, (CUdeviceptr * pointer, size_t bytes, CUstream stream),
         keep_block(cuMemAllocAsync(pointer, bytes, stream), pointer))
HIP_CALL(hipMallocFromPoolAsync, NEEDS_DEVICE,
         (CUdeviceptr * pointer, size_t bytes, CUmemoryPool pool, CUstream stream),
         keep_block(cuMemAllocFromPoolAsync(pointer, bytes, pool, stream), pointer))
HIP_RENAMES(hipFreeAsync, NEEDS_DEVICE, cuMemFreeAsync)
HIP_RENAMES(hipMemPoolCreate, NEEDS_DEVICE, create_pool)
HIP_RENAMES(hipMemPoolDestroy, NEEDS_DEVICE, cuMemPoolDestroy)
HIP_RENAMES(hipMemPoolTrimTo, NEEDS_DEVICE, cuMemPoolTrimTo)
HIP_RENAMES(hipMemPoolSetAttribute, NEEDS_DEVICE, cuMemPoolSetAttribute)
HIP_RENAMES(hipMemPoolGetAttribute, NEEDS_NO_CAPTURE, cuMemPoolGetAttribute)
HIP_RENAMES(hipMemPoolExportPointer, NEEDS_DEVICE, cuMemPoolExportPointer)
HIP_RENAMES(hipMemPoolImportPointer, NEEDS_DEVICE, cuMemPoolImportPointer)
HIP_RENAMES(hipDeviceGetDefaultMemPool, NEEDS_DEVICE, cuDeviceGetDefaultMemPool)
HIP_RENAMES(hipDeviceGetMemPool, NEEDS_DEVICE, cuDeviceGetMemPool)
HIP_RENAMES(hipDeviceSetMemPool, NEEDS_DEVICE, cuDeviceSetMemPool)

/* A client that is compiled against the headers of HIP 5.2 has its fields in another order. */
static CUresult create_physical(CUmemGenericAllocationHandle *handle, size_t bytes, const void *properties,
                                unsigned long long flags)
{
    const struct {
        unsigned char compression;
        CUmemLocation location;
        CUmemAllocationHandleType handle_types;
        CUmemAllocationType type;
    } *early = properties;
    const CUmemAllocationProp reordered = {early->type, early->handle_types, .location = early->location};

    return cuMemCreate(handle, bytes, early->compression ? properties : &reordered, flags);
}

HIP_RENAMES(hipMemCreate, NEEDS_DEVICE, create_physical)
HIP_RENAMES(hipMemRelease, NEEDS_DEVICE, cuMemRelease)
HIP_RENAMES(hipMemRetainAllocationHandle, NEEDS_DEVICE, cuMemRetainAllocationHandle)
HIP_RENAMES(hipMemAddressReserve, NEEDS_DEVICE, cuMemAddressReserve)
HIP_RENAMES(hipMemAddressFree, NEEDS_DEVICE, cuMemAddressFree)
HIP_RENAMES(hipMemMap, NEEDS_DEVICE, cuMemMap)
HIP_RENAMES(hipMemUnmap, NEEDS_DEVICE, cuMemUnmap)
HIP_RENAMES(hipMemSetAccess, NEEDS_DEVICE, cuMemSetAccess)

HIP_RENAMES(hipIpcGetMemHandle, NEEDS_DEVICE, cuIpcGetMemHandle)
HIP_CALL(hipIpcOpenMemHandle, NEEDS_DEVICE, (CUdeviceptr * pointer, CUipcMemHandle handle, unsigned flags),
         cuIpcOpenMemHandle_v2(pointer, handle, flags))
HIP_RENAMES(hipIpcCloseMemHandle, NEEDS_DEVICE, cuIpcCloseMemHandle)
HIP_RENAMES(hipExternalMemoryGetMappedBuffer, NEEDS_DEVICE, cuExternalMemoryGetMappedBuffer)
