/* Pools that report their blocks, and which of the driver's blocks are their slabs. */
#include "model/internal.h"

enum {
    /* A pool whose blocks are not addresses would make every one a search of all blocks. */
    MOST_FRUITLESS_SEARCHES = 8,
};

static struct pool *pool_named(struct model *model, const char *name)
{
    FOR_EACH (struct pool, pool, model->pools)
        if (pool->name == name)
            return pool;
    struct pool *pool = g_new0(struct pool, 1);
    pool->name = name;
    g_ptr_array_add(model->pools, pool);
    return pool;
}

static bool contains(const struct block *slab, const struct block *block)
{
    return slab->state == BLOCK_LIVE && slab->process == block->process && slab->site->counted &&
           site_has(slab->site, TRAIT_ADDRESSED) && block->handle - slab->handle < slab->size;
}

/* Whether the slab was allocated beneath the same call into the pool that now hands out the block. */
static bool bought_for(const struct model *model, const struct block *slab, const struct block *block)
{
    if (slab->state != BLOCK_LIVE || slab->process != block->process ||
        slab->born.ordinal + 2 < block->born.ordinal)
        return false;
    const struct stack *bought = job_stack(model->job, slab->site->stack),
                       *given = job_stack(model->job, block->site->stack);
    return given->count > 1 && bought->count >= given->count &&
           memcmp(&bought->frames[bought->count - given->count + 1], &given->frames[1],
                  (given->count - 1) * sizeof(struct frame)) == 0;
}

static struct block *search(struct model *model, struct pool *pool, const struct block *block)
{
    if (pool->fruitless_searches >= MOST_FRUITLESS_SEARCHES)
        return NULL;
    FOR_EACH_BLOCK (slab, model)
        if (contains(slab, block))
            return slab;
    pool->fruitless_searches++;
    return NULL;
}

/* The block is the slab's handle, a view of it, or an address inside it. */
static struct block *find_slab(struct model *model, struct thread_state *thread, struct pool *pool,
                               const struct block *block)
{
    struct block *slab = block_find_memory(model, block->process, block->handle, 0);

    for (uint32_t at = slab ? block_index(model, slab) : 0; at; at = model->blocks[at].parent)
        if (!model->blocks[at].view)
            return &model->blocks[at];
    if (contains(&model->blocks[pool->last_slab], block))
        return &model->blocks[pool->last_slab];
    if (contains(&model->blocks[thread->last_block], block))
        return &model->blocks[thread->last_block];
    return search(model, pool, block);
}

static void claim_site(struct pool *pool, struct site *site)
{
    if (site->pool || !site->counted)
        return;
    site->pool = pool;
    pool->reserved_bytes += site->level.bytes;
    pool->peak_reserved_bytes = MAX(pool->peak_reserved_bytes, pool->reserved_bytes);
}

void pool_adopt(struct model *model, struct thread_state *thread, struct block *block,
                const struct event *event)
{
    struct pool *pool = block->site->pool ?: pool_named(model, job_heap(model->job, event->heap)->pool);
    struct block *slab = find_slab(model, thread, pool, block);

    if (slab) {
        block->site = model_site(model, thread->process, event, slab->site->device);
        block->share = model_share(thread, slab->site->device);
        block->selected = model_device(model, slab->site->device)->selected &&
                          event->time >= thread->process->from && event->time <= thread->process->to;
        pool->last_slab = block->parent = block_index(model, slab);
        block->scope = slab->born.ordinal;
        claim_site(pool, slab->site);
    } else if (bought_for(model, &model->blocks[thread->last_block], block)) {
        claim_site(pool, model->blocks[thread->last_block].site);
    }
    block->site->pool = block->site->pool ?: pool;
    block->site->pool->allocations += block->selected;
}
