/* Blocks in the order of their addresses. Those of one depth do not overlap, so each depth has one tree. Most
 * runs never ask about their innermost blocks, which are the many, and then pay nothing for them. */
#include "model/internal.h"

static int by_address(gconstpointer left, gconstpointer right)
{
    return -DESCENDING((uintptr_t)left, (uintptr_t)right);
}

static unsigned depth_of(const struct block *block)
{
    return block->nesting ? block->nesting->depth : 0;
}

static bool has_addresses(const struct block *block)
{
    return block->size && site_has(block->site, TRAIT_ADDRESSED);
}

static GTree *tree_of(const struct process_state *process, unsigned depth)
{
    gpointer *tree = table_entry(process->pools->addresses, depth);

    *tree = *tree ?: g_tree_new(by_address);
    return *tree;
}

static GTree *existing_index(const struct model *model, const struct block *block)
{
    unsigned depth = depth_of(block);

    return (model->indexed_depths >> depth & 1) && has_addresses(block) ? tree_of(block->site->process, depth)
                                                                        : NULL;
}

void addresses_add(struct model *model, const struct block *block)
{
    GTree *index = existing_index(model, block);

    if (index)
        g_tree_insert(index, (gpointer)block->handle, GUINT_TO_POINTER(block_index(&model->blocks, block)));
}

void addresses_remove(struct model *model, const struct block *block)
{
    GTree *index = existing_index(model, block);

    /* A later block may have taken the address while this one's free was under way. */
    if (index &&
        GPOINTER_TO_UINT(g_tree_lookup(index, (gpointer)block->handle)) == block_index(&model->blocks, block))
        g_tree_remove(index, (gpointer)block->handle);
}

/* Finding one process's blocks takes a walk over everybody's. So a depth is indexed for all processes at
 * once, and those that begin later keep theirs from the start. */
static GTree *index_of(struct model *model, const struct process_state *process, unsigned depth)
{
    if (model->indexed_depths >> depth & 1)
        return tree_of(process, depth);
    model->indexed_depths |= 1U << depth;
    FOR_EACH (struct process_state, other, model->processes)
        if (other && !other->pools && !other->ended)
            other->pools = process_pools_new();
    FOR_EACH_BLOCK (block, model)
        if (block->state == BLOCK_LIVE && !block->site->process->ended && depth_of(block) == depth)
            addresses_add(model, block);
    return tree_of(process, depth);
}

static struct block *block_at(const struct model *model, GTreeNode *node)
{
    return model_block(model, GPOINTER_TO_UINT(g_tree_node_value(node)));
}

struct block *addresses_find(struct model *model, struct process_state *process, unsigned depth,
                             uint64_t address)
{
    GTree *index = index_of(model, process, depth);
    GTreeNode *after = g_tree_upper_bound(index, (gpointer)address);
    GTreeNode *node = after ? g_tree_node_previous(after) : g_tree_node_last(index);
    struct block *block = node ? block_at(model, node) : NULL;

    return block && address - block->handle < block->size ? block : NULL;
}

struct block *memory_behind(const struct model *model, struct block *block)
{
    while (block && block->view)
        block = view_parent(model, block);
    return block;
}

static uint64_t largest_gap_between(struct model *model, GTree *blocks, uint64_t start, uint64_t end)
{
    uint64_t largest = 0;

    for (GTreeNode *node = g_tree_lower_bound(blocks, (gpointer)start); node; node = g_tree_node_next(node)) {
        const struct block *block = block_at(model, node);
        if (block->handle >= end)
            break;
        largest = MAX(largest, block->handle - MIN(block->handle, start));
        start = MAX(start, block->handle + block->size);
    }
    return MAX(largest, end - MIN(end, start));
}

uint64_t heap_largest_gap(struct model *model, const struct heap_state *heap)
{
    GTree *slabs = index_of(model, heap->process, heap->depth - 1);
    GTree *blocks = index_of(model, heap->process, heap->depth);
    uint64_t largest = 0, start = 0, end = 0;
    bool ends_in_mapping = false;

    for (GTreeNode *node = g_tree_node_first(slabs); node; node = g_tree_node_next(node)) {
        struct block *piece = block_at(model, node);
        const struct block *slab = memory_behind(model, piece);
        bool is_mapping = site_has(piece->site, TRAIT_MAPPING);
        if (!slab || block_tenant(slab) != heap)
            continue;
        if (!is_mapping || !ends_in_mapping || piece->handle != end) {
            largest = MAX(largest, largest_gap_between(model, blocks, start, end));
            start = piece->handle;
        }
        end = piece->handle + piece->size;
        ends_in_mapping = is_mapping;
    }
    return MAX(largest, largest_gap_between(model, blocks, start, end));
}
