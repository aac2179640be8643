#include "ledger/items.h"

#include "ledger/counting.h"
#include "ledger/plans.h"
#include "ledger/prefetch.h"
#include "ledger/slabs.h"

enum {
    /* It is more than an event retires, so that the queue stays short. */
    EXAMINED_AN_EVENT = 3,
    LONGEST_SEARCH = 256,
    LOOKS_AN_EFFORT = 4,
};

_Static_assert(sizeof(struct thread) <= LARGEST_REUSED && sizeof(struct block) <= LARGEST_REUSED,
               "items are given back to the store");

static void link_entry(struct entry *entry, struct entry *earlier)
{
    entry->earlier = earlier;
    entry->later = earlier->later;
    earlier->later->earlier = entry;
    earlier->later = entry;
}

static void unlink_entry(const struct entry *entry)
{
    entry->earlier->later = entry->later;
    entry->later->earlier = entry->earlier;
}

void entry_append(struct ledger *ledger, struct entry *entry)
{
    entry->when = ledger->now;
    link_entry(entry, ledger->entries.earlier);
}

void entry_move(struct entry *entry, struct entry *earlier)
{
    unlink_entry(entry);
    link_entry(entry, earlier);
}

void *item_begin(struct ledger *ledger, struct thread *thread, const struct event *event, enum item_type type,
                 size_t size)
{
    struct item *item = store_take(&ledger->store, size);

    item->first.item = item;
    item->first.event = *event;
    entry_append(ledger, &item->first);
    item->thread = thread;
    item->holds = 1;
    item->type = (uint8_t)type;
    thread->item.holds++;
    return item;
}

struct entry *entry_add(struct ledger *ledger, struct thread *thread, const struct event *event)
{
    struct entry *entry = store_take_raw(&ledger->store, sizeof *entry);

    entry->item = NULL;
    entry->sibling = NULL;
    entry->event = *event;
    entry_append(ledger, entry);
    thread->item.holds++;
    return entry;
}

void entry_give(struct entry *entry, struct item *item)
{
    entry->item = item;
    entry->sibling = item->first.sibling;
    item->first.sibling = entry;
}

void entry_drop(struct ledger *ledger, struct entry *entry)
{
    const struct item *owner = entry->item;
    struct thread *thread = owner && owner->thread->id == entry->event.thread
                                ? owner->thread
                                : thread_find(ledger, entry->event.thread);

    /* A thread's own entries do not hold it. */
    if (owner != &thread->item)
        item_let_go(ledger, &thread->item);
    unlink_entry(entry);
    store_give_back(&ledger->store, entry, sizeof *entry);
}

void item_add(struct ledger *ledger, struct item *item, struct thread *thread, const struct event *event)
{
    entry_give(entry_add(ledger, thread, event), item);
}

static void enqueue(struct queue *queue, struct item *item)
{
    item->is_retired = true;
    item->next_retired = NULL;
    *(queue->count++ ? &queue->last->next_retired : &queue->first) = item;
    queue->last = item;
}

static struct item *dequeue(struct queue *queue)
{
    struct item *item = queue->first;

    queue->first = item->next_retired;
    /* These were last touched at least a thousand events ago. */
    if (--queue->count) {
        __builtin_prefetch(queue->first->first.earlier, 1);
        __builtin_prefetch(queue->first->first.later, 1);
        __builtin_prefetch(queue->first->first.sibling);
        if (queue->count > 1)
            prefetch_piece(queue->first->next_retired, sizeof(struct block));
    }
    item->is_retired = false;
    return item;
}

void item_let_go(struct ledger *ledger, struct item *item)
{
    if (item && !--item->holds && !item->is_retired)
        enqueue(&ledger->retired, item);
}

void item_hold_in(struct ledger *ledger, struct item **holder, struct item *item)
{
    item_hold(item);
    item_let_go(ledger, *holder);
    *holder = item;
}

void item_end(struct ledger *ledger, struct item *item)
{
    item->ended = ledger->now;
    item_let_go(ledger, item);
}

uint64_t *moment_add(struct ledger *ledger)
{
    return ledger->moment_count < MOST_MOMENTS ? &ledger->moments[ledger->moment_count++]
                                               : store_take(&ledger->store, sizeof(uint64_t));
}

/* Whose range a block was made in is the analyzer's to say, so any thread's block or failure counts. */
static bool spans_something_kept(struct ledger *ledger, const struct item *setting)
{
    const struct entry *entry = setting->first.later;

    for (unsigned looks = 0; looks < LONGEST_SEARCH; looks++, entry = entry->later) {
        ledger->extra_effort += looks % LOOKS_AN_EFFORT == LOOKS_AN_EFFORT - 1;
        if (entry == &ledger->entries)
            return false;
        const struct item *item = entry->item;
        if (item == setting || (item && entry == &item->first && entry->when >= setting->ended))
            return false;
        if (item && entry == &item->first &&
            (item->type == ITEM_BLOCK || entry->event.operation == OPERATION_FAILURE))
            return true;
    }
    return true;
}

static bool is_needed(struct ledger *ledger, const struct item *item)
{
    if (is_recent(ledger, item->ended))
        return true;
    if (item->type == ITEM_SETTING)
        return spans_something_kept(ledger, item);
    return (item->type == ITEM_BLOCK || item->type == ITEM_READING) &&
           spans_a_moment(ledger, item->first.when, item->ended);
}

static void drop_block(struct ledger *ledger, struct block *block)
{
    count_dropped_block(block->site, creation_of(block)->size);
    if (block->nesting)
        store_give_back(&ledger->store, block->nesting, sizeof *block->nesting);
}

/* A bind that made no block belongs to its object, whose parent is the memory from `site`. */
static void count_dropped_bind(struct site *site, const struct event *bind)
{
    site->dropped_binds++;
    site->heap_of_binds = bind->heap;
}

static void count_dropped(struct ledger *ledger, const struct event *event)
{
    if (event->operation != OPERATION_FAILURE)
        return;
    bool is_shortage = event->flags & EVENT_OUT_OF_MEMORY;

    ledger->dropped_shortages += is_shortage;
    /* The totals count what the program asked of a driver for memory. */
    ledger->dropped_failures +=
        !is_of_pool(event) && (is_shortage || !(ledger->kinds[event->kind].traits & TRAIT_OBJECT));
}

static void drop(struct ledger *ledger, struct item *item)
{
    static const size_t sizes[] = {
        [ITEM_PLAIN] = sizeof(struct item),     [ITEM_BLOCK] = sizeof(struct block),
        [ITEM_SETTING] = sizeof(struct item),   [ITEM_READING] = sizeof(struct reading),
        [ITEM_THREAD] = sizeof(struct thread),  [ITEM_PLAN] = sizeof(struct plan),
        [ITEM_FAILURE] = sizeof(struct failure)};

    for (struct entry *entry = item->first.sibling, *next; entry; entry = next) {
        next = entry->sibling;
        if (entry->event.operation == OPERATION_BIND)
            count_dropped_bind(((struct block *)item->parent)->site, &entry->event);
        entry_drop(ledger, entry);
    }
    unlink_entry(&item->first);
    store_unlist(&ledger->store, &item->node);
    item_let_go(ledger, item->parent);
    item_let_go(ledger, item->cause);
    if (item->type == ITEM_BLOCK)
        drop_block(ledger, (struct block *)item);
    else
        count_dropped(ledger, &item->first.event);
    if (item->type == ITEM_THREAD)
        thread_drop(ledger, item->thread);
    else
        item_let_go(ledger, &item->thread->item);
    store_give_back(&ledger->store, item, sizes[item->type]);
}

enum outcome {
    HELD,
    SPARED,
    DROPPED,
};

static enum outcome examine_first(struct ledger *ledger, struct queue *queue)
{
    struct item *item = dequeue(queue);

    /* Whoever has taken hold of it since will retire it again. */
    if (item->holds)
        return HELD;
    if (is_needed(ledger, item)) {
        enqueue(&ledger->spared, item);
        return SPARED;
    }
    drop(ledger, item);
    return DROPPED;
}

/* A peak can have a great many blocks, and stand for weeks. So the spared items are only looked at again
 * while others join them. */
void items_collect(struct ledger *ledger)
{
    uint64_t most = EXAMINED_AN_EVENT * (ledger->now - ledger->collected_at);

    ledger->collected_at = ledger->now;
    for (; most && ledger->retired.count && !is_recent(ledger, ledger->retired.first->ended); most--) {
        if (examine_first(ledger, &ledger->retired) != SPARED)
            continue;
        for (unsigned looks = 0; looks < LOOKS_A_SPARED_ITEM && ledger->spared.count; looks++)
            examine_first(ledger, &ledger->spared);
    }
}

uint64_t items_begin_sweep(struct ledger *ledger)
{
    struct queue *retired = &ledger->retired, *spared = &ledger->spared;

    /* The spared ones are the older, and go in front. */
    if (spared->count) {
        spared->last->next_retired = retired->count ? retired->first : NULL;
        *retired = (struct queue){spared->first, retired->count ? retired->last : spared->last,
                                  spared->count + retired->count};
        spared->count = 0;
    }
    return retired->count;
}

bool items_sweep_one(struct ledger *ledger)
{
    return examine_first(ledger, &ledger->retired) == DROPPED;
}
