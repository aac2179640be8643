/* pointer.c: questions about an address. */
#include "sim.h"

static CUresult find(CUdeviceptr address, const struct block **output)
{
    const struct block *block = block_overlapping(address, 1);

    if (!block || !block->is_live || (block->kind & BLOCKS_WITH_HANDLE))
        return CUDA_ERROR_INVALID_VALUE;
    if (block->kind == BLOCK_RESERVATION)
        block = virtual_block_mapped_at(address);
    *output = block;
    return block ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

EXPORT CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr address)
{
    const struct block *block;

    ENTER();
    TRY(find(address, &block));
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return ANSWER((int *)data, block->device);
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        return ANSWER((CUcontext *)data, block->owner);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return ANSWER((unsigned *)data,
                      block->kind & BLOCKS_ON_HOST ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return ANSWER((unsigned *)data, block->kind == BLOCK_MANAGED);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        return ANSWER((CUdeviceptr *)data, address);
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

EXPORT CUresult cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *bytes, CUdeviceptr address)
{
    ENTER();
    const struct block *block = block_overlapping(address, 1);
    if (!block || !block->is_live || (block->kind & BLOCKS_WITH_HANDLE))
        return CUDA_ERROR_NOT_FOUND;
    if (base)
        *base = block->range.start;
    if (bytes)
        *bytes = block->bytes;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *pointer, unsigned flags)
{
    const struct block *block;

    ENTER();
    TRY(find((uintptr_t)pointer, &block));
    if (flags || !(block->kind & (BLOCKS_ON_HOST | BLOCK_MANAGED)))
        return CUDA_ERROR_INVALID_VALUE;
    return ANSWER(address, (uintptr_t)pointer);
}
