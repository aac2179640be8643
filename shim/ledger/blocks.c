#include "ledger/blocks.h"

#include "ledger/counting.h"
#include "ledger/slabs.h"

enum {
    /* Once a block has this many retains, maps and names, those that are undone are forgotten. */
    KEPT_TOUCHES = 32,
};

struct block *block_find_memory(const struct ledger *ledger, uint64_t handle, unsigned except)
{
    for (struct node *node = *store_chain(&ledger->store, handle); node; node = node->next) {
        struct block *block = (struct block *)node;
        if (node->name == handle && (node->qualifier & ~0xff00ULL) == LISTED_BLOCK &&
            block->state == BLOCK_LIVE && creation_of(block)->kind != except &&
            block->site->class != SITE_OBJECTS)
            return block;
    }
    return NULL;
}

uint64_t *scope_count(struct ledger *ledger, uint64_t scope)
{
    if (!ledger->recent_scope || ledger->recent_scope->node.name != scope)
        ledger->recent_scope = store_find_or_add(&ledger->store, scope, LISTED_SCOPE, sizeof(struct counter));
    return &ledger->recent_scope->count;
}

/* Returns the context whose end reclaims the block, or 0. */
static uint64_t scope_of(const struct block *block)
{
    return block->is_view || is_of_pool(creation_of(block)) ? 0 : creation_of(block)->other;
}

/* Takes a live block out of everything that counts or lists it. */
static inline void withdraw(struct ledger *ledger, struct block *block)
{
    account(ledger, block, false);
    if (block->nesting && block->nesting->is_indexed)
        addresses_remove(ledger, block);
    if (scope_of(block))
        --*scope_count(ledger, scope_of(block));
}

void block_end(struct ledger *ledger, struct block *block, uint32_t free_stack)
{
    for (;;) {
        struct block *parent = block->is_view ? (struct block *)block->item.parent : NULL;
        bool was_bound = block->nesting && block->nesting->is_bound;

        if (block->nesting)
            slab_note_end(ledger, block, free_stack);
        if (block->state == BLOCK_LIVE)
            withdraw(ledger, block);
        block->state = BLOCK_FREED;
        if (!was_bound)
            steps_note_end(ledger, block, free_stack);
        /* Without the news of its destruction, the analyzer would take it to wait in the driver for ever. */
        block->item.holds += block->is_watched;
        item_end(ledger, &block->item);
        if (!parent || --parent->holders || block_is_held(parent) || parent->state == BLOCK_FREED)
            return;
        /* The parent ends with the view, so it is now the parent that cannot be read alone. */
        item_hold_in(ledger, &parent->item.cause, &block->item);
        item_hold_in(ledger, &block->item.parent, NULL);
        block = parent;
    }
}

static void stop_watching(struct ledger *ledger, struct block *block)
{
    if (block->is_watched && block->state == BLOCK_FREED)
        item_let_go(ledger, &block->item);
    block->is_watched = false;
}

/* A heap gives a handle out again only when it is done with the old block. The new one may be left out, so a
 * note says that the old one has gone. */
static void displace(struct ledger *ledger, struct thread *thread, struct block *old,
                     const struct event *event)
{
    if (old->state == BLOCK_LIVE && !old->open_releases) {
        struct event note = *event;
        note.operation = OPERATION_NOTE;
        note.result = NOTE_DISPLACED;
        item_add(ledger, &old->item, thread, &note);
        if (is_of_pool(event))
            pool_of(ledger, event)->name->unreturned++;
        old->references = old->maps = 0;
        old->is_watched = false;
        if (!old->holders)
            block_end(ledger, old, 0);
    } else if (old->is_watched && old->state == BLOCK_FREED) {
        struct event destruction = *event;
        destruction.operation = OPERATION_DESTROY;
        item_add(ledger, &old->item, thread, &destruction);
        stop_watching(ledger, old);
    }
    store_unlist(&ledger->store, &old->item.node);
}

struct block *block_begin(struct ledger *ledger, struct thread *thread, const struct event *event,
                          struct block *slab, struct block *piece)
{
    struct block *block = item_begin(ledger, thread, event, ITEM_BLOCK, sizeof *block);
    struct site *site = block->site = site_for(ledger, event, slab);

    /* The analyzer knows a site by its first block. */
    block->item.holds += !site->last_ordinal;
    block->share = thread_share(ledger, thread, site->device);
    block->references = 1;
    block->is_view = site->class == SITE_VIEWS;
    block->is_watched = event->flags & EVENT_WATCHED;
    note_birth(ledger, thread, site, site->class, event->size, &block->birth);
    if (slab)
        slab_note_tenant(ledger, slab, piece, block);
    account(ledger, block, true);
    count_creation(site, site->class, thread, block->share);
    if (thread->failures && site_is_memory(site))
        failures_recover(ledger, thread, &block->item);
    return block;
}

static void attach_to_parent(struct ledger *ledger, struct block *view)
{
    const struct event *creation = creation_of(view);
    struct event named = {.handle = creation->other,
                          .kind = ledger->kinds[creation->kind].parent ?: creation->kind};
    struct block *parent = block_named(ledger, &named);

    if (parent && parent != view && parent->state == BLOCK_LIVE) {
        view->item.parent = item_hold(&parent->item);
        parent->holders++;
    }
}

static bool reopens(const struct block *block, const struct event *event)
{
    return block->state == BLOCK_LIVE && block->is_view && (event->flags & EVENT_VIEW) && !event->other &&
           block->references > block->open_releases && (block->site->traits & TRAIT_REOPENS);
}

static void add_touch(struct ledger *ledger, struct block *block, struct thread *thread,
                      const struct event *event)
{
    item_add(ledger, &block->item, thread, event);
    block->touches += block->touches < UINT8_MAX;
}

void block_create(struct ledger *ledger, struct thread *thread, const struct event *event)
{
    struct block *block = block_named(ledger, event);

    if (block && reopens(block, event)) {
        block->references++;
        add_touch(ledger, block, thread, event);
        return;
    }
    if (block)
        displace(ledger, thread, block, event);
    block = is_of_pool(event) ? slab_create_inside(ledger, thread, event)
                              : block_begin(ledger, thread, event, NULL, NULL);
    store_list(&ledger->store, &block->item.node, event->handle, block_qualifier(event));
    if (block->is_view && event->other && !is_of_pool(event))
        attach_to_parent(ledger, block);
    else if (scope_of(block))
        ++*scope_count(ledger, scope_of(block));
    if (!ledger->indexing)
        return;
    addresses_add(ledger, block);
    if (block->site->class == SITE_DRIVER_MEMORY && !thread->has_ended) {
        item_let_go(ledger, (struct item *)thread->last_bought);
        thread->last_bought = (struct block *)item_hold(&block->item);
    }
}

/* Forgets the block's newest entry with the operation `opening`, unless one with `closing` came after it. */
static bool forget_latest(struct ledger *ledger, struct block *block, unsigned opening, unsigned closing)
{
    struct entry **link = &block->item.first.sibling;

    if (block->touches <= KEPT_TOUCHES)
        return false;
    for (unsigned looks = 0; *link && looks < KEPT_TOUCHES; looks++, link = &(*link)->sibling) {
        struct entry *entry = *link;
        unsigned operation =
            entry->event.operation == OPERATION_CREATE ? OPERATION_RETAIN : entry->event.operation;
        if (operation == opening) {
            *link = entry->sibling;
            entry_drop(ledger, entry);
            return true;
        }
        if (operation == closing)
            break;
    }
    return false;
}

bool block_forget_retain(struct ledger *ledger, struct block *block)
{
    return block->references && forget_latest(ledger, block, OPERATION_RETAIN, OPERATION_RELEASE);
}

static void touch_freed(struct ledger *ledger, struct block *block, struct thread *thread,
                        const struct event *event)
{
    if (event->operation == OPERATION_DESTROY && block->is_watched) {
        item_add(ledger, &block->item, thread, event);
        stop_watching(ledger, block);
    } else if (event->operation == OPERATION_RETAIN) {
        /* The driver knows a handle that we thought gone, so it is not the block that we knew. */
        item_add(ledger, &block->item, thread, event);
        stop_watching(ledger, block);
        store_unlist(&ledger->store, &block->item.node);
    }
}

void block_touch(struct ledger *ledger, struct thread *thread, const struct event *event)
{
    struct block *block = block_named(ledger, event);

    if (block && block->state == BLOCK_FREED)
        touch_freed(ledger, block, thread, event);
    if (!block || block->state != BLOCK_LIVE)
        return;
    switch (event->operation) {
    case OPERATION_RETAIN:
        block->references++;
        account(ledger, block, true);
        break;
    case OPERATION_MAP:
        block->maps++;
        account(ledger, block, true);
        break;
    case OPERATION_UNMAP:
        if (!block->maps)
            return;
        block->maps--;
        if (block->references && forget_latest(ledger, block, OPERATION_MAP, OPERATION_UNMAP))
            return;
        break;
    case OPERATION_DESTROY:
        block->is_watched = false;
        block->maps = 0;
        break;
    default:
        forget_latest(ledger, block, event->operation, OPERATION_NOTHING);
    }
    add_touch(ledger, block, thread, event);
    if (!block_is_held(block))
        block_end(ledger, block, event->operation == OPERATION_DESTROY ? block->free_stack : event->stack);
}

void reclaim_begin(struct ledger *ledger, const struct event *release, uint64_t ordinal, struct item *cause)
{
    if (release->handle && *scope_count(ledger, release->handle))
        ledger->reclaiming =
            (struct reclaiming){ledger->entries.earlier, cause, release->handle, ordinal, release->stack};
}

/* The program did not give these back, so they go on holding themselves. */
static void reclaim(struct ledger *ledger, struct block *block)
{
    for (struct block *inside = block->nesting ? block->nesting->first_inside : NULL; inside;
         inside = inside->nesting->next)
        if (inside->state == BLOCK_LIVE)
            reclaim(ledger, inside);
    withdraw(ledger, block);
    block->state = BLOCK_RECLAIMED;
}

/* The search goes from the newest entry back, since a context's blocks are younger than it is. */
void reclaim_continue(struct ledger *ledger)
{
    struct reclaiming *search = &ledger->reclaiming;
    const struct entry *entry = search->at;
    struct block *block = entry_block(entry);

    if (block && block->state == BLOCK_LIVE && scope_of(block) == search->scope &&
        block->birth.ordinal <= search->ordinal && !block->open_releases && !block->holders) {
        item_hold_in(ledger, &block->item.cause, search->cause);
        if (site_is_memory(block->site))
            reclaim(ledger, block);
        else
            block_end(ledger, block, search->stack);
    }
    search->at = entry != &ledger->entries && *scope_count(ledger, search->scope) ? entry->earlier : NULL;
}
