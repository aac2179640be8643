/* block.c: the table of memory blocks of every family, searchable by any address inside one. */
#include "sim.h"

#include <search.h>
#include <stdlib.h>

static void *blocks;

int range_compare(const void *left, const void *right)
{
    const struct range *first = left, *second = right;

    if (first->start < second->start)
        return second->start - first->start >= first->length ? -1 : 0;
    return first->start - second->start >= second->length;
}

static bool takes_space(const struct block *block)
{
    return !(block->kind & (BLOCKS_WITH_HANDLE | BLOCK_REGISTERED));
}

CUresult block_place(struct block model, struct block **placed)
{
    if (model.bytes == 0)
        return CUDA_ERROR_INVALID_VALUE;
    if (takes_space(&model)) {
        model.range = (struct range){space_take(model.bytes), model.bytes};
        if (!model.range.start)
            return CUDA_ERROR_OUT_OF_MEMORY;
    }
    struct block *block = malloc(sizeof *block);
    if (!block)
        abort();
    *block = model;
    if (block->kind & BLOCKS_WITH_HANDLE)
        block->range = (struct range){(uintptr_t)block, 1};
    if (!tsearch(block, &blocks, range_compare))
        abort();
    if (block->owner)
        LIST_INSERT_HEAD(&block->owner->blocks, block, siblings);
    *placed = block;
    return CUDA_SUCCESS;
}

static void block_remove(struct block *block)
{
    tdelete(block, &blocks, range_compare);
    if (block->owner)
        LIST_REMOVE(block, siblings);
    if (takes_space(block))
        space_give_back(block->range.start, block->bytes);
    free(block);
}

CUresult block_awaken(struct block *block)
{
    TRY(ledger_charge(block));
    block->is_live = true;
    return CUDA_SUCCESS;
}

CUresult block_allocate(struct block model, CUdeviceptr *address)
{
    struct block *block;

    if (!address)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(block_place(model, &block));
    CUresult result = block_awaken(block);
    if (result == CUDA_SUCCESS)
        *address = block->range.start;
    else
        block_remove(block);
    return result;
}

void block_release(struct block *block, enum block_fate fate)
{
    ledger_discharge(block, fate);
    if (block->pool)
        pool_take_back(block->pool, block->bytes);
    block->is_live = false;
    /* A graph's block keeps its address for the next launch. */
    if (block->kind != BLOCK_GRAPH)
        block_remove(block);
}

struct block *block_overlapping(CUdeviceptr address, size_t length)
{
    struct block **found = tfind(&(struct range){address, length}, &blocks, range_compare);

    return found ? *found : NULL;
}

struct block *block_at(CUdeviceptr address, unsigned kinds)
{
    struct block *block = block_overlapping(address, 1);

    return block && block->range.start == address && (block->kind & kinds) ? block : NULL;
}

CUresult block_free(CUdeviceptr address, unsigned kinds)
{
    struct block *block = block_at(address, kinds);

    if (!block || !block->is_live)
        return CUDA_ERROR_INVALID_VALUE;
    block_release(block, FATE_FREED);
    return CUDA_SUCCESS;
}
