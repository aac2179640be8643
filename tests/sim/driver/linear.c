/* linear.c: memory that has an address and belongs to a context: linear, pitched, managed and host. */
#include "sim.h"

#define PITCH_ALIGNMENT 512

static CUresult allocate(enum block_kind kind, size_t bytes, CUdeviceptr *address)
{
    return context_allocate((struct block){.kind = kind, .bytes = bytes}, address);
}

static CUresult allocate_pitched(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                                 unsigned element_bytes)
{
    size_t row_bytes = (width + PITCH_ALIGNMENT - 1) / PITCH_ALIGNMENT * PITCH_ALIGNMENT;
    size_t bytes;

    if (!pitch || (element_bytes != 4 && element_bytes != 8 && element_bytes != 16))
        return CUDA_ERROR_INVALID_VALUE;
    if (__builtin_mul_overflow(row_bytes, height, &bytes))
        return CUDA_ERROR_OUT_OF_MEMORY;
    TRY(allocate(BLOCK_LINEAR, bytes, address));
    *pitch = row_bytes;
    return CUDA_SUCCESS;
}

static CUresult allocate_managed(CUdeviceptr *address, size_t bytes, unsigned flags)
{
    if (flags != CU_MEM_ATTACH_GLOBAL && flags != CU_MEM_ATTACH_HOST)
        return CUDA_ERROR_INVALID_VALUE;
    return allocate(BLOCK_MANAGED, bytes, address);
}

static CUresult allocate_pinned(void **pointer, size_t bytes, unsigned flags)
{
    const unsigned known =
        CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED;
    CUdeviceptr address;

    if (!pointer || (flags & ~known))
        return CUDA_ERROR_INVALID_VALUE;
    TRY(allocate(BLOCK_PINNED, bytes, &address));
    *pointer = (void *)address;
    return CUDA_SUCCESS;
}

static CUresult register_host(void *pointer, size_t bytes, unsigned flags)
{
    const unsigned known = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP |
                           CU_MEMHOSTREGISTER_IOMEMORY | CU_MEMHOSTREGISTER_READ_ONLY;
    CUdeviceptr address = (uintptr_t)pointer;

    if (!pointer || !bytes || (flags & ~known))
        return CUDA_ERROR_INVALID_VALUE;
    if (block_overlapping(address, bytes))
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    return context_allocate(
        (struct block){.kind = BLOCK_REGISTERED, .bytes = bytes, .range = {address, bytes}}, &address);
}

ALLOCATOR(cuMemAlloc_v2, (CUdeviceptr * address, size_t bytes), allocate(BLOCK_LINEAR, bytes, address))
ALLOCATOR(cuMemAllocPitch_v2,
          (CUdeviceptr * address, size_t *pitch, size_t width, size_t height, unsigned element_bytes),
          allocate_pitched(address, pitch, width, height, element_bytes))
ALLOCATOR(cuMemAllocManaged, (CUdeviceptr * address, size_t bytes, unsigned flags),
          allocate_managed(address, bytes, flags))
ALLOCATOR(cuMemAllocHost_v2, (void **pointer, size_t bytes), allocate_pinned(pointer, bytes, 0))
ALLOCATOR(cuMemHostAlloc, (void **pointer, size_t bytes, unsigned flags),
          allocate_pinned(pointer, bytes, flags))
ALLOCATOR(cuMemHostRegister, (void *pointer, size_t bytes, unsigned flags),
          register_host(pointer, bytes, flags))
ALLOCATOR(cuMemHostRegister_v2, (void *pointer, size_t bytes, unsigned flags),
          register_host(pointer, bytes, flags))

ENTRY(cuMemFree_v2, (CUdeviceptr address),
      address ? block_free(address, BLOCKS_WITH_DEVICE_POINTER) : CUDA_SUCCESS)
ENTRY(cuMemFreeHost, (void *pointer), pointer ? block_free((uintptr_t)pointer, BLOCK_PINNED) : CUDA_SUCCESS)

EXPORT CUresult cuMemHostUnregister(void *pointer)
{
    ENTER();
    if (pointer && !block_overlapping((uintptr_t)pointer, 1))
        return CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
    return block_free((uintptr_t)pointer, BLOCK_REGISTERED);
}

/* The 32-bit forms still exist, and refuse a modern context. They catch a tracer that hooks by base name. */
ENTRY(cuMemAlloc, (CUdeviceptr_v1 * address, unsigned bytes),
      ((void)address, (void)bytes, CUDA_ERROR_INVALID_CONTEXT))
ENTRY(cuMemFree, (CUdeviceptr_v1 address), ((void)address, CUDA_ERROR_INVALID_CONTEXT))
