/* pool.c: stream-ordered allocation. Its blocks belong to no context, and outlive their pool. */
#include "sim.h"

#include <string.h>

struct CUmemPoolHandle_st {
    struct object object;
    CUdevice device; /* NO_DEVICE for a pool of host or managed memory */
    bool is_default;
};

static CUmemoryPool default_pools[MOST_DEVICES], current_pools[MOST_DEVICES];

static CUmemoryPool create_pool(CUdevice device)
{
    CUmemoryPool pool = object_create(OBJECT_POOL, sizeof *pool, NULL);

    pool->device = device;
    return pool;
}

static CUmemoryPool default_pool(CUdevice device)
{
    static CUmemoryPool off_device;
    CUmemoryPool *pool = device == NO_DEVICE ? &off_device : &default_pools[device];

    if (!*pool) {
        *pool = create_pool(device);
        (*pool)->is_default = true;
    }
    return *pool;
}

CUresult pool_device(CUmemAllocationType type, const CUmemLocation *location, CUdevice *device)
{
    bool is_managed = type == CU_MEM_ALLOCATION_TYPE_MANAGED;

    if (!location || (type != CU_MEM_ALLOCATION_TYPE_PINNED && !is_managed) ||
        (location->type == CU_MEM_LOCATION_TYPE_NONE && !is_managed))
        return CUDA_ERROR_INVALID_VALUE;
    if (location->type == CU_MEM_LOCATION_TYPE_DEVICE)
        TRY(device_check(location->id));
    *device = location->type == CU_MEM_LOCATION_TYPE_DEVICE && !is_managed ? location->id : NO_DEVICE;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemGetDefaultMemPool(CUmemoryPool *pool, CUmemLocation *location, CUmemAllocationType type)
{
    CUdevice device;

    ENTER();
    TRY(pool_device(type, location, &device));
    return ANSWER(pool, default_pool(device));
}

EXPORT CUresult cuMemGetMemPool(CUmemoryPool *pool, CUmemLocation *location, CUmemAllocationType type)
{
    CUdevice device;

    ENTER();
    TRY(pool_device(type, location, &device));
    if (device != NO_DEVICE && current_pools[device])
        return ANSWER(pool, current_pools[device]);
    return ANSWER(pool, default_pool(device));
}

EXPORT CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device)
{
    ENTER();
    TRY(device_check(device));
    return ANSWER(pool, default_pool(device));
}

EXPORT CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice device)
{
    ENTER();
    TRY(device_check(device));
    return ANSWER(pool, current_pools[device] ? current_pools[device] : default_pool(device));
}

EXPORT CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool)
{
    ENTER();
    TRY(object_check(pool, OBJECT_POOL));
    if (device_check(device) != CUDA_SUCCESS || pool->device != device)
        return CUDA_ERROR_INVALID_VALUE;
    current_pools[device] = pool;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    CUdevice device;

    ENTER();
    if (!properties)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(pool_device(properties->allocType, &properties->location, &device));
    return ANSWER(pool, create_pool(device));
}

EXPORT CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    ENTER();
    TRY(object_check(pool, OBJECT_POOL));
    if (pool->is_default)
        return CUDA_ERROR_INVALID_VALUE;
    if (pool->device != NO_DEVICE && pool == current_pools[pool->device])
        current_pools[pool->device] = NULL;
    object_destroy(pool);
    return CUDA_SUCCESS;
}

/* These pools cache nothing, so there is nothing to trim or to tune. */
ENTRY(cuMemPoolTrimTo, (CUmemoryPool pool, size_t keep), ((void)keep, object_check(pool, OBJECT_POOL)))
ENTRY(cuMemPoolSetAttribute, (CUmemoryPool pool, CUmemPool_attribute attribute, void *value),
      attribute &&value ? object_check(pool, OBJECT_POOL) : CUDA_ERROR_INVALID_VALUE)

static CUresult allocate_on(CUdevice device, CUdeviceptr *address, size_t bytes, CUstream stream)
{
    if (bytes == 0)
        return ANSWER(address, 0);
    if (stream_capture(stream))
        return graph_add_allocation(stream_capture(stream), device, bytes, address, &(CUgraphNode){NULL});
    return block_allocate((struct block){.kind = BLOCK_ASYNC, .bytes = bytes, .device = device}, address);
}

static CUresult allocate(CUdeviceptr *address, size_t bytes, CUstream stream)
{
    CUcontext context;

    TRY(stream_context(stream, &context));
    return allocate_on(context->device, address, bytes, stream);
}

static CUresult allocate_from_pool(CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream)
{
    TRY(stream_context(stream, &(CUcontext){NULL}));
    TRY(object_check(pool, OBJECT_POOL));
    return allocate_on(pool->device, address, bytes, stream);
}

static CUresult free_in_order(CUdeviceptr address, CUstream stream)
{
    TRY(stream_context(stream, &(CUcontext){NULL}));
    if (!address)
        return CUDA_SUCCESS;
    if (stream_capture(stream))
        return graph_add_free(stream_capture(stream), address, &(CUgraphNode){NULL});
    return block_free(address, BLOCKS_WITH_DEVICE_POINTER & ~BLOCK_MANAGED);
}

WITH_PTSZ(ALLOCATOR, cuMemAllocAsync, (CUdeviceptr * address, size_t bytes, CUstream stream),
          allocate(address, bytes, stream))
WITH_PTSZ(ALLOCATOR, cuMemAllocFromPoolAsync,
          (CUdeviceptr * address, size_t bytes, CUmemoryPool pool, CUstream stream),
          allocate_from_pool(address, bytes, pool, stream))
WITH_PTSZ(ENTRY, cuMemFreeAsync, (CUdeviceptr address, CUstream stream), free_in_order(address, stream))

EXPORT CUresult cuMemPoolExportPointer(CUmemPoolPtrExportData *data, CUdeviceptr address)
{
    ENTER();
    const struct block *block = block_at(address, BLOCK_ASYNC);
    if (!block || !data)
        return CUDA_ERROR_INVALID_VALUE;
    memset(data, 0, sizeof *data);
    memcpy(data->reserved, &block->bytes, sizeof block->bytes);
    return CUDA_SUCCESS;
}

/* Unlike the real driver, this takes any pool, so that one process can play both sides. */
EXPORT CUresult cuMemPoolImportPointer(CUdeviceptr *address, CUmemoryPool pool, CUmemPoolPtrExportData *data)
{
    struct block view = {.kind = BLOCK_IMPORTED, .is_view = true};

    ENTER();
    TRY(object_check(pool, OBJECT_POOL));
    if (!data)
        return CUDA_ERROR_INVALID_VALUE;
    memcpy(&view.bytes, data->reserved, sizeof view.bytes);
    view.device = pool->device;
    return block_allocate(view, address);
}
