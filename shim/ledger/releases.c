#include "ledger/releases.h"

#include "ledger/state.h"

enum {
    /* So many wrong frees are kept from each stack, and so many refused ones of each block. */
    KEPT_OFFENCES = 16,
};

/* A release on its way to whichever item it turns out to belong to. */
struct release {
    const struct event *event; /* with its result */
    struct entry *intent, *result;
    struct thread *thread;
    uint64_t ordinal;
};

static void give(const struct release *release, struct item *item)
{
    entry_give(release->intent, item);
    if (release->result)
        entry_give(release->result, item);
}

static void forget(struct ledger *ledger, const struct release *release)
{
    entry_drop(ledger, release->intent);
    if (release->result)
        entry_drop(ledger, release->result);
}

/* Returns a new item for a release that belongs to no block. It holds itself. */
static struct item *keep_alone(struct ledger *ledger, const struct release *release)
{
    struct event nothing = {.time = ledger->time, .thread = release->thread->id};
    struct item *item = item_begin(ledger, release->thread, &nothing, ITEM_PLAIN, sizeof *item);

    give(release, item);
    return item;
}

/* `block` is what the handle names or last named, or NULL. Returns whether the release is kept. */
static bool keep_offence(struct ledger *ledger, const struct release *release, struct block *block)
{
    if (count_occurrence(ledger, OPERATION_RELEASE, release->event->stack) >= KEPT_OFFENCES) {
        forget(ledger, release);
        return false;
    }
    keep_alone(ledger, release)->cause = item_hold((struct item *)block);
    return true;
}

/* A pool cannot refuse, so its block ends at once. */
static void settle_in_pool(struct ledger *ledger, const struct release *release)
{
    struct block *block = block_named(ledger, release->event);
    struct pool_name *pool = pool_of(ledger, release->event)->name;

    if (block && (block->state != BLOCK_FREED || block->references)) {
        give(release, &block->item);
        block->references = 0;
        if (block->state != BLOCK_FREED)
            block_end(ledger, block, release->event->stack);
        else
            pool->unreturned -= pool->unreturned > 0;
    } else if (pool->unreturned) {
        pool->unreturned--;
        forget(ledger, release);
    } else {
        keep_offence(ledger, release, block);
    }
}

/* One unmap can cover several mappings. The analyzer finds each from the one before, which must stay. */
static void release_following(struct ledger *ledger, struct block *first, const struct event *event)
{
    struct event next = *event;

    for (struct block *before = first; creation_of(before)->size;) {
        next.handle += creation_of(before)->size;
        struct block *block = next.handle - event->handle < event->size ? block_named(ledger, &next) : NULL;
        if (!can_be_released(block))
            return;
        item_hold_in(ledger, &block->item.cause, &before->item);
        block->references--;
        if (!block_is_held(block))
            block_end(ledger, block, event->stack);
        before = block;
    }
}

static void settle_known(struct ledger *ledger, const struct release *release, struct block *block)
{
    const struct event *event = release->event;
    bool is_freed = !event->result || (event->flags & EVENT_SHUT_DOWN);
    uint64_t traits = block->site->traits;

    block->free_stack = event->stack;
    if (event->flags & EVENT_WATCHED) {
        block->is_watched = false;
        block->maps = 0;
    }
    block->references -= is_freed && block->references;
    bool is_plain = !(traits & (TRAIT_RECLAIMS | TRAIT_MAPPING));
    if (is_freed ? is_plain && block_forget_retain(ledger, block) : block->refusals >= KEPT_OFFENCES)
        forget(ledger, release);
    else
        give(release, &block->item);
    block->refusals += !is_freed && block->refusals < KEPT_OFFENCES;
    if (!block_is_held(block))
        block_end(ledger, block, event->stack);
    else if (!is_freed)
        account(ledger, block, true);
    if (is_freed && (traits & TRAIT_MAPPING))
        release_following(ledger, block, event);
    if (!event->result && (traits & TRAIT_RECLAIMS))
        reclaim_begin(ledger, event, release->ordinal, &block->item);
}

/* `named` is the block that the handle named when the call began, which was not one that could be released.
 */
static void settle_unknown(struct ledger *ledger, const struct release *release, struct block *named)
{
    const struct event *event = release->event;
    uint64_t traits = ledger->kinds[event->kind].traits;
    struct block *other =
        traits & TRAIT_OBJECT ? NULL : block_find_memory(ledger, event->handle, event->kind);

    if (!event->result && (traits & TRAIT_RECLAIMS)) {
        struct item *item = keep_alone(ledger, release);
        reclaim_begin(ledger, event, release->ordinal, item);
        item_end(ledger, item);
    } else if (named && named->state == BLOCK_RECLAIMED && (event->flags & EVENT_SHUT_DOWN)) {
        give(release, &named->item);
        block_end(ledger, named, event->stack);
    } else if ((traits & TRAIT_OBJECT) && !(named && (traits & TRAIT_BINDABLE))) {
        forget(ledger, release);
    } else if (can_be_released(other) && !event->result && !(event->flags & EVENT_UNCHECKED)) {
        /* This driver takes either function. */
        settle_known(ledger, release, other);
    } else if (!keep_offence(ledger, release, other ?: named)) {
        ledger->dropped_unknown_frees += !other && !named && !event->result;
    }
}

void release_open(struct ledger *ledger, struct thread *thread, struct entry *entry, struct block *block,
                  bool is_known)
{
    struct open_release *open = store_take_raw(&ledger->store, sizeof *open);

    *open = (struct open_release){thread->open_release, entry,
                                  (struct block *)item_hold((struct item *)block), ledger->ordinal, is_known};
    thread->open_release = open;
    /* The bytes come off now, because another thread may be given them before the call returns. */
    if (is_known && ++block->open_releases == block->references && !block->holders && !block->maps)
        account(ledger, block, false);
}

void release_begin(struct ledger *ledger, struct thread *thread, const struct event *event)
{
    struct release release = {event, entry_add(ledger, thread, event), NULL, thread, ledger->ordinal};
    bool is_complete = event->flags & EVENT_COMPLETE;

    if (is_of_pool(event)) {
        /* Its result says nothing, and is not kept. */
        release.intent->event.flags |= EVENT_COMPLETE;
        settle_in_pool(ledger, &release);
        if (is_complete)
            return;
        release.intent = NULL;
    }
    struct block *block = release.intent ? block_named(ledger, event) : NULL;
    bool is_known = can_be_released(block);
    if (is_complete) {
        (is_known ? settle_known : settle_unknown)(ledger, &release, block);
        return;
    }
    release_open(ledger, thread, release.intent, block, is_known);
}

void release_finish(struct ledger *ledger, struct thread *thread, const struct event *result)
{
    if (!thread->open_release)
        return;
    struct open_release open = *thread->open_release;

    store_give_back(&ledger->store, thread->open_release, sizeof open);
    thread->open_release = open.outer;
    if (!open.entry)
        return;
    struct event whole = open.entry->event;
    struct release release = {&whole, open.entry, entry_add(ledger, thread, result), thread, open.ordinal};
    whole.result = result->result;
    whole.flags |= result->flags;
    if (open.is_known)
        open.block->open_releases--;
    (open.is_known ? settle_known : settle_unknown)(ledger, &release, open.block);
    item_let_go(ledger, (struct item *)open.block);
}
