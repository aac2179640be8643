/* The table of blocks, by process, kind and handle. */
#include "model/internal.h"

enum {
    FIRST_BUCKET_BITS = 12,
    /* A second free is explained if it comes within this many frees of the first. */
    GRAVES = 1 << 14,
    MOST_TOUCHES = 32,
};

void blocks_init(struct model *model)
{
    model->block_count = 1;
    model->block_room = 1024;
    model->blocks = g_new0(struct block, model->block_room);
    model->bucket_bits = FIRST_BUCKET_BITS;
    model->buckets = g_new0(uint32_t, 1U << model->bucket_bits);
    model->graves = g_new0(uint32_t, GRAVES);
}

static void free_touches(struct block *block)
{
    while (block->touches) {
        struct touch *touch = block->touches;
        block->touches = touch->next;
        g_free(touch);
    }
}

void blocks_free(struct model *model)
{
    FOR_EACH_BLOCK (block, model)
        free_touches(block);
    g_free(model->blocks);
    g_free(model->buckets);
    g_free(model->graves);
}

static void list(struct model *model, struct block *block)
{
    uint32_t *bucket = block_bucket(model, block->process, block->handle);

    block->next = *bucket;
    *bucket = block_index(model, block);
}

static void grow_buckets(struct model *model)
{
    g_free(model->buckets);
    model->buckets = g_new0(uint32_t, (size_t)1 << ++model->bucket_bits);
    FOR_EACH_BLOCK (block, model)
        if (block->listed)
            list(model, block);
}

struct block *block_add(struct model *model, uint32_t process, unsigned kind, uint64_t handle)
{
    uint32_t at = model->unused_blocks;

    if (++model->listed_count > 1U << (model->bucket_bits - 2))
        grow_buckets(model);
    if (at) {
        model->unused_blocks = model->blocks[at].next;
    } else {
        if (model->block_count == model->block_room) {
            model->block_room *= 2;
            model->blocks = g_renew(struct block, model->blocks, model->block_room);
        }
        at = model->block_count++;
    }
    struct block *block = &model->blocks[at];
    block_init(model, block, process, kind, handle, 0);
    list(model, block);
    return block;
}

void block_unlist(struct model *model, struct block *block)
{
    if (block->listed) {
        uint32_t *link = block_bucket(model, block->process, block->handle);
        while (*link != block_index(model, block))
            link = &model->blocks[*link].next;
        *link = block->next;
        block->listed = false;
        model->listed_count--;
    }
    if (block->state == BLOCK_FREED) {
        model->graves[block->grave] = 0;
        block->state = BLOCK_UNUSED;
        block->next = model->unused_blocks;
        model->unused_blocks = block_index(model, block);
    }
}

void block_bury(struct model *model, struct block *block)
{
    uint32_t *grave = &model->graves[model->burials++ % GRAVES];

    /* A block that was given out again has left its grave empty. */
    if (*grave)
        block_unlist(model, &model->blocks[*grave]);
    *grave = block_index(model, block);
    block->grave = (uint16_t)(grave - model->graves);
    block->state = BLOCK_FREED;
    free_touches(block);
}

struct block *block_find_memory(const struct model *model, uint32_t process, uint64_t handle, unsigned except)
{
    for (uint32_t at = *block_bucket(model, process, handle); at; at = model->blocks[at].next) {
        struct block *block = &model->blocks[at];
        if (block->handle == handle && block->process == process && block->state == BLOCK_LIVE &&
            block->kind != except && !block->site->in_pool && !site_has(block->site, TRAIT_OBJECT))
            return block;
    }
    return NULL;
}

void block_touch(struct block *block, unsigned operation, uint32_t stack)
{
    struct touch **link = &block->touches;

    for (unsigned count = 0; *link; link = &(*link)->next) {
        if ((*link)->operation == operation && (*link)->stack == stack) {
            (*link)->count++;
            return;
        }
        if (++count == MOST_TOUCHES)
            return;
    }
    *link = g_new(struct touch, 1);
    **link = (struct touch){.stack = stack, .count = 1, .operation = (uint8_t)operation};
}

bool block_survives(const struct model *model, const struct block *block)
{
    const struct block *slab = &model->blocks[block->parent];

    if (!block->selected || (block->state != BLOCK_LIVE && block->state != BLOCK_RECLAIMED))
        return false;
    return !block->site->in_pool || !block->parent ||
           (slab->state == BLOCK_LIVE && slab->born.ordinal == block->scope);
}
