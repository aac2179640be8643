#include "inject/blocks.h"

#include <search.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "record/definitions.h"

struct block {
    const struct kind *kind;
    uint64_t handle, size;
    uint64_t context; /* whose end reclaims it, or 0 */
    uint64_t ordinal;
    struct charge charge;
    unsigned references, maps, views, open_releases;
    struct block *parent;
    LIST_ENTRY(block) siblings;
};

/* A release whose result is not known yet. The driver may refuse it, so nothing is given back before then.
 * Its blocks are found at once, because another thread may get their handles before the result comes. */
struct open_release {
    struct open_release *older;
    const struct thread *thread;
    uint64_t ending_context, last_ordinal;
    size_t block_count;
    struct block *blocks[];
};

static struct table {
    void *by_handle; /* a tsearch tree */
    LIST_HEAD(, block) all;
    struct open_release *open_releases;
    uint64_t last_ordinal;
    uint64_t used[MOST_DEVICES];
} table;

static int compare(const void *left_block, const void *right_block)
{
    const struct block *left = left_block, *right = right_block;

    if (left->kind != right->kind)
        return (uintptr_t)left->kind < (uintptr_t)right->kind ? -1 : 1;
    if (left->handle != right->handle)
        return left->handle < right->handle ? -1 : 1;
    return 0;
}

static struct block *find(const struct kind *kind, uint64_t handle)
{
    struct block **found = tfind(&(struct block){.kind = kind, .handle = handle}, &table.by_handle, compare);

    return found ? *found : NULL;
}

static void unlist(struct block *block)
{
    if (find(block->kind, block->handle) == block)
        tdelete(block, &table.by_handle, compare);
}

/* Ends the block if nothing holds it, and then the parents that only it kept alive. */
static void end_if_unheld(struct block *block)
{
    while (block && !block->references && !block->maps && !block->views && !block->open_releases) {
        struct block *parent = block->parent;
        table.used[block->charge.device] -= block->charge.bytes;
        unlist(block);
        LIST_REMOVE(block, siblings);
        free(block);
        if (parent)
            parent->views--;
        block = parent;
    }
}

/* The driver is done with the block's handle, whatever we had counted. A view may still hold its memory. */
static void abandon(struct block *block)
{
    unlist(block);
    block->references = block->maps = 0;
    end_if_unheld(block);
}

struct charge charge_for(const struct event *creation)
{
    bool fills_device = !(creation->flags & (EVENT_VIEW | EVENT_HOST));

    return (struct charge){creation->heap, fills_device ? creation->size : 0};
}

static void create(const struct event *event, const struct kind *kind)
{
    struct block *old = find(kind, event->handle);

    if (old)
        abandon(old);
    struct block *block = malloc(sizeof *block);
    if (!block)
        return;
    *block = (struct block){.kind = kind,
                            .handle = event->handle,
                            .size = event->size,
                            .ordinal = ++table.last_ordinal,
                            .charge = charge_for(event),
                            .references = 1};
    if (event->flags & EVENT_VIEW)
        block->parent = find(kind->parent ?: kind, event->other);
    else
        block->context = event->other;
    if (!tsearch(block, &table.by_handle, compare)) {
        free(block);
        return;
    }
    LIST_INSERT_HEAD(&table.all, block, siblings);
    if (block->parent)
        block->parent->views++;
    table.used[block->charge.device] += block->charge.bytes;
}

/* Returns how many blocks the release covers, and stores them in `blocks` unless that is NULL. One unmap can
 * cover several mappings, which lie end to end. */
static size_t find_released(const struct event *release, const struct kind *kind, struct block **blocks)
{
    size_t count = 0;

    for (uint64_t done = 0;;) {
        struct block *block = find(kind, release->handle + done);
        if (!block)
            return count;
        if (blocks)
            blocks[count] = block;
        count++;
        done += block->size;
        if (!(kind->traits & TRAIT_MAPPING) || !block->size || done >= release->size)
            return count;
    }
}

static void open_release(const struct event *event, const struct kind *kind)
{
    size_t count = find_released(event, kind, NULL);
    struct open_release *release = malloc(sizeof *release + count * sizeof(struct block *));

    if (!release)
        return;
    release->older = table.open_releases;
    release->thread = &this_thread;
    release->ending_context = kind->traits & TRAIT_RECLAIMS ? event->handle : 0;
    release->last_ordinal = table.last_ordinal;
    release->block_count = find_released(event, kind, release->blocks);
    for (size_t i = 0; i < release->block_count; i++)
        release->blocks[i]->open_releases++;
    table.open_releases = release;
}

/* Blocks made after the context's end was asked for belong to a new context with the same handle. */
static void reclaim(const struct open_release *release)
{
    struct block *next;

    /* A block with a context is no view, so ending it never ends the next one. */
    for (struct block *block = LIST_FIRST(&table.all); block; block = next) {
        next = LIST_NEXT(block, siblings);
        if (block->context == release->ending_context && block->ordinal <= release->last_ordinal)
            abandon(block);
    }
}

static void close_release(const struct event *result)
{
    bool accepted = !result->result || (result->flags & EVENT_SHUT_DOWN);
    struct open_release **link = &table.open_releases;

    while (*link && (*link)->thread != &this_thread)
        link = &(*link)->older;
    struct open_release *release = *link;
    if (!release)
        return;
    *link = release->older;
    for (size_t i = 0; i < release->block_count; i++) {
        struct block *block = release->blocks[i];
        block->open_releases--;
        if (accepted && block->references)
            block->references--;
        end_if_unheld(block);
    }
    if (accepted && release->ending_context)
        reclaim(release);
    free(release);
}

static void change_holders(const struct event *event, struct block *block)
{
    if (event->operation == OPERATION_RETAIN) {
        block->references++;
    } else if (event->operation == OPERATION_MAP) {
        block->maps++;
    } else if (block->maps) {
        block->maps--;
        end_if_unheld(block);
    }
}

void blocks_follow(const struct event *event, const struct kind *kind)
{
    struct block *block;

    switch (event->operation) {
    case OPERATION_CREATE:
        if (!(kind->traits & TRAIT_OBJECT))
            create(event, kind);
        break;
    case OPERATION_RELEASE:
        open_release(event, kind);
        if (event->flags & EVENT_COMPLETE)
            close_release(event);
        break;
    case OPERATION_RESULT:
        close_release(event);
        break;
    case OPERATION_RETAIN:
    case OPERATION_MAP:
    case OPERATION_UNMAP:
        block = find(kind, event->handle);
        if (block)
            change_holders(event, block);
        break;
    }
}

struct charge blocks_charge_of(const struct kind *kind, uint64_t handle)
{
    const struct block *block = find(kind, handle);

    return block ? block->charge : (struct charge){0};
}

uint64_t blocks_used(uint16_t device)
{
    return table.used[device];
}

void blocks_forget(void)
{
    table = (struct table){0};
}
