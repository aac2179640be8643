/* virtual.c: virtual memory management. Physical memory goes with its last reference or mapping. */
#include "sim.h"

#include <search.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define GRANULARITY ((size_t)2 << 20)

struct mapping {
    struct range range;
    struct block *physical;
};

static void *mappings;

static struct mapping *mapping_overlapping(CUdeviceptr address, size_t length)
{
    struct mapping **found = tfind(&(struct range){address, length}, &mappings, range_compare);

    return found ? *found : NULL;
}

struct block *virtual_block_mapped_at(CUdeviceptr address)
{
    const struct mapping *mapping = mapping_overlapping(address, 1);

    return mapping ? mapping->physical : NULL;
}

static CUresult find_physical(CUmemGenericAllocationHandle handle, struct block **physical)
{
    *physical = block_at(handle, BLOCK_PHYSICAL);
    return *physical && (*physical)->references ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static void free_if_unused(struct block *physical)
{
    if (!physical->references && !physical->mappings)
        block_release(physical, FATE_FREED);
}

static CUresult create(CUmemGenericAllocationHandle *handle, size_t bytes,
                       const CUmemAllocationProp *properties, unsigned long long flags)
{
    struct block model = {.kind = BLOCK_PHYSICAL, .bytes = bytes, .device = NO_DEVICE, .references = 1};

    if (flags || bytes % GRANULARITY || !properties || properties->type != CU_MEM_ALLOCATION_TYPE_PINNED ||
        properties->location.type == CU_MEM_LOCATION_TYPE_INVALID)
        return CUDA_ERROR_INVALID_VALUE;
    if (properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE) {
        TRY(device_check(properties->location.id));
        model.device = properties->location.id;
    }
    return block_allocate(model, handle);
}

ALLOCATOR(cuMemCreate,
          (CUmemGenericAllocationHandle * handle, size_t bytes, const CUmemAllocationProp *properties,
           unsigned long long flags),
          create(handle, bytes, properties, flags))
ENTRY(cuMemGetAllocationGranularity,
      (size_t * granularity, const CUmemAllocationProp *properties, CUmemAllocationGranularity_flags option),
      ((void)option, properties ? ANSWER(granularity, GRANULARITY) : CUDA_ERROR_INVALID_VALUE))

EXPORT CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    struct block *physical;

    ENTER();
    TRY(find_physical(handle, &physical));
    physical->references--;
    free_if_unused(physical);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address)
{
    ENTER();
    struct block *physical = virtual_block_mapped_at((uintptr_t)address);
    if (!physical)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(ANSWER(handle, physical->range.start));
    physical->references++;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemAddressReserve(CUdeviceptr *address, size_t bytes, size_t alignment, CUdeviceptr hint,
                                    unsigned long long flags)
{
    ENTER();
    (void)hint;
    if (flags || bytes % GRANULARITY || alignment > GRANULARITY)
        return CUDA_ERROR_INVALID_VALUE;
    return block_allocate((struct block){.kind = BLOCK_RESERVATION, .bytes = bytes, .is_view = true},
                          address);
}

EXPORT CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes)
{
    ENTER();
    const struct block *reservation = block_at(address, BLOCK_RESERVATION);
    if (!reservation || reservation->bytes != bytes || mapping_overlapping(address, bytes))
        return CUDA_ERROR_INVALID_VALUE;
    return block_free(address, BLOCK_RESERVATION);
}

static bool is_reserved(CUdeviceptr address, size_t bytes)
{
    const struct block *block = block_overlapping(address, 1);

    return block && block->kind == BLOCK_RESERVATION && bytes <= block->range.start + block->bytes - address;
}

EXPORT CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset,
                         CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    struct block *physical;

    ENTER();
    TRY(find_physical(handle, &physical));
    if (flags || offset || !bytes || bytes > physical->bytes || (address | bytes) % GRANULARITY ||
        !is_reserved(address, bytes) || mapping_overlapping(address, bytes))
        return CUDA_ERROR_INVALID_VALUE;
    struct mapping *mapping = malloc(sizeof *mapping);
    if (!mapping)
        abort();
    *mapping = (struct mapping){{address, bytes}, physical};
    if (!tsearch(mapping, &mappings, range_compare))
        abort();
    physical->mappings++;
    return CUDA_SUCCESS;
}

/* A range may span several adjacent mappings, but may not cut one. */
static CUresult check_whole_mappings(CUdeviceptr address, size_t bytes)
{
    do {
        const struct mapping *mapping = mapping_overlapping(address, 1);

        if (!mapping || mapping->range.start != address || mapping->range.length > bytes)
            return CUDA_ERROR_INVALID_VALUE;
        address += mapping->range.length;
        bytes -= mapping->range.length;
    } while (bytes);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemUnmap(CUdeviceptr address, size_t bytes)
{
    ENTER();
    TRY(check_whole_mappings(address, bytes));
    for (struct mapping *mapping; (mapping = mapping_overlapping(address, bytes));) {
        tdelete(mapping, &mappings, range_compare);
        mapping->physical->mappings--;
        free_if_unused(mapping->physical);
        free(mapping);
    }
    return CUDA_SUCCESS;
}

ENTRY(cuMemSetAccess, (CUdeviceptr address, size_t bytes, const CUmemAccessDesc *access, size_t count),
      access &&count ? check_whole_mappings(address, bytes) : CUDA_ERROR_INVALID_VALUE)

/* The descriptor carries only the size. Unlike a real one, it does not keep the memory alive. */
EXPORT CUresult cuMemExportToShareableHandle(void *output, CUmemGenericAllocationHandle handle,
                                             CUmemAllocationHandleType type, unsigned long long flags)
{
    struct block *physical;

    ENTER();
    TRY(find_physical(handle, &physical));
    if (!output || flags || type != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)
        return CUDA_ERROR_INVALID_VALUE;
    int descriptor = memfd_create("simulated-gpu-memory", 0);
    if (descriptor < 0)
        return CUDA_ERROR_OPERATING_SYSTEM;
    if (ftruncate(descriptor, physical->bytes) != 0) {
        close(descriptor);
        return CUDA_ERROR_OPERATING_SYSTEM;
    }
    *(int *)output = descriptor;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *descriptor,
                                               CUmemAllocationHandleType type)
{
    struct stat status;

    ENTER();
    if (type != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR || fstat((intptr_t)descriptor, &status) != 0)
        return CUDA_ERROR_INVALID_VALUE;
    struct block view = {.kind = BLOCK_PHYSICAL, .bytes = status.st_size, .is_view = true, .references = 1};
    return block_allocate(view, handle);
}

/* Nothing can be bound to it, so it is only a handle to release. */
EXPORT CUresult cuMulticastCreate(CUmemGenericAllocationHandle *handle,
                                  const CUmulticastObjectProp *properties)
{
    ENTER();
    if (!properties)
        return CUDA_ERROR_INVALID_VALUE;
    struct block view = {.kind = BLOCK_PHYSICAL, .bytes = properties->size, .is_view = true, .references = 1};
    return block_allocate(view, handle);
}
