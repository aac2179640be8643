/* pool.c: stream-ordered allocation. Its blocks belong to no context, and outlive their pool. */
#include "sim.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* What a pool has handed out, and what it keeps. It is never freed, since blocks can outlive their pool. */
struct pool_account {
    CUdevice device;
    uint64_t used, idle, threshold, most_used, most_reserved;
};

struct CUmemPoolHandle_st {
    struct object object;
    CUdevice device; /* NO_DEVICE for a pool of host or managed memory */
    bool is_default;
    struct pool_account *account;
};

static CUmemoryPool default_pools[MOST_DEVICES], current_pools[MOST_DEVICES];

static CUmemoryPool create_pool(CUdevice device)
{
    CUmemoryPool pool = object_create(OBJECT_POOL, sizeof *pool, NULL);

    pool->device = device;
    pool->account = calloc(1, sizeof *pool->account);
    if (!pool->account)
        abort();
    pool->account->device = device;
    return pool;
}

static void set_idle(struct pool_account *pool, uint64_t idle)
{
    if (pool->device != NO_DEVICE)
        cards[pool->device].pool_idle += idle - pool->idle;
    pool->idle = idle;
}

static void trim(struct pool_account *pool, uint64_t kept)
{
    uint64_t most_idle = kept > pool->used ? kept - pool->used : 0;

    if (pool->idle > most_idle)
        set_idle(pool, most_idle);
}

/* A real pool gives back its excess at the next synchronisation. Here every stream has always finished. */
void pool_take_back(struct pool_account *pool, size_t bytes)
{
    pool->used -= bytes;
    set_idle(pool, pool->idle + bytes);
    trim(pool, pool->threshold);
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
    pool->account->threshold = 0;
    trim(pool->account, 0);
    object_destroy(pool);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t kept)
{
    ENTER();
    TRY(object_check(pool, OBJECT_POOL));
    trim(pool->account, kept);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    ENTER();
    TRY(object_check(pool, OBJECT_POOL));
    if (!attribute || !value)
        return CUDA_ERROR_INVALID_VALUE;
    if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        pool->account->threshold = *(cuuint64_t *)value;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    static struct call_counter stale = {.name = "stale pool"};
    cuuint64_t *bytes = value;

    /* This gives another thread the time to destroy the pool, if the caller has not ruled that out. */
    sched_yield();
    ENTER();
    if (!object_is(pool, OBJECT_POOL))
        ledger_note_call(&stale);
    TRY(object_check(pool, OBJECT_POOL));
    const struct pool_account *account = pool->account;
    switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
        return ANSWER(bytes, account->threshold);
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT:
        return ANSWER(bytes, account->used + account->idle);
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
        return ANSWER(bytes, account->most_reserved);
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT:
        return ANSWER(bytes, account->used);
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH:
        return ANSWER(bytes, account->most_used);
    default:
        return ANSWER((int *)value, 1); /* every kind of reuse is allowed */
    }
}

/* What the pool keeps is used first, and never fragments. Returns what it kept before. */
static uint64_t offer(struct pool_account *pool, size_t bytes)
{
    uint64_t idle = pool->idle;

    set_idle(pool, idle > bytes ? idle - bytes : 0);
    return idle;
}

static CUresult settle(struct pool_account *pool, size_t bytes, uint64_t idle_before, CUresult result)
{
    if (result != CUDA_SUCCESS) {
        set_idle(pool, idle_before);
        return result;
    }
    pool->used += bytes;
    pool->most_used = MAX(pool->most_used, pool->used);
    pool->most_reserved = MAX(pool->most_reserved, pool->used + pool->idle);
    return CUDA_SUCCESS;
}

static CUresult take_from(struct pool_account *pool, CUdeviceptr *address, size_t bytes)
{
    struct block model = {.kind = BLOCK_ASYNC, .bytes = bytes, .device = pool->device, .pool = pool};
    uint64_t idle = offer(pool, bytes);

    return settle(pool, bytes, idle, block_allocate(model, address));
}

static struct pool_account *graph_pool(CUdevice device)
{
    static struct pool_account pools[MOST_DEVICES];

    pools[device].device = device;
    pools[device].threshold = prices.graph_pool;
    return &pools[device];
}

CUresult pool_awaken_for_graph(struct block *block)
{
    if (block->device == NO_DEVICE)
        return block_awaken(block);
    block->pool = graph_pool(block->device);
    uint64_t idle = offer(block->pool, block->bytes);
    return settle(block->pool, block->bytes, idle, block_awaken(block));
}

EXPORT CUresult cuDeviceGraphMemTrim(CUdevice device)
{
    ENTER();
    TRY(device_check(device));
    trim(graph_pool(device), 0);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute, void *value)
{
    ENTER();
    TRY(device_check(device));
    if (attribute != CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT)
        return CUDA_ERROR_NOT_SUPPORTED;
    return ANSWER((cuuint64_t *)value, graph_pool(device)->used + graph_pool(device)->idle);
}

static CUresult allocate_in(CUmemoryPool pool, CUdeviceptr *address, size_t bytes, CUstream stream)
{
    if (bytes == 0)
        return ANSWER(address, 0);
    if (stream_capture(stream))
        return graph_add_allocation(stream_capture(stream), pool->device, bytes, address,
                                    &(CUgraphNode){NULL});
    return take_from(pool->account, address, bytes);
}

static CUresult allocate(CUdeviceptr *address, size_t bytes, CUstream stream)
{
    CUcontext context;

    TRY(stream_context(stream, &context));
    return allocate_in(current_pools[context->device] ?: default_pool(context->device), address, bytes,
                       stream);
}

static CUresult allocate_from_pool(CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream)
{
    TRY(stream_context(stream, &(CUcontext){NULL}));
    TRY(object_check(pool, OBJECT_POOL));
    return allocate_in(pool, address, bytes, stream);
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
