/* Taking events in. */
#include "ledger/plans.h"
#include "ledger/releases.h"
#include "ledger/slabs.h"
#include "ledger/state.h"

struct ledger *ledger_create(void)
{
    struct ledger *ledger = store_map(sizeof *ledger);

    if (!ledger || !store_init(&ledger->store))
        return NULL;
    ledger->entries.earlier = ledger->entries.later = &ledger->entries;
    return ledger;
}

void ledger_define_kind(struct ledger *ledger, unsigned id, unsigned parent, uint64_t traits)
{
    ledger->kinds[id & UINT8_MAX].parent = (uint8_t)parent;
    ledger->kinds[id & UINT8_MAX].traits = traits;
}

bool ledger_has_failed(const struct ledger *ledger)
{
    return ledger->store.failed;
}

void ledger_describe(const struct ledger *ledger, struct fold_header *header)
{
    header->time = ledger->time;
    header->events = ledger->event_count;
    header->threads = ledger->highest_thread;
}

/* Nothing is known of what the event means, so it stays for good, and so does the block that it names. */
static void keep_unknown(struct ledger *ledger, struct thread *thread, const struct event *event)
{
    struct item *item = item_begin(ledger, thread, event, ITEM_PLAIN, sizeof *item);

    item->parent = item_hold((struct item *)block_named(ledger, event));
}

static inline void apply(struct ledger *ledger, struct thread *thread, const struct event *event)
{
    switch (event->operation) {
    case OPERATION_CREATE:
        block_create(ledger, thread, event);
        break;
    case OPERATION_RELEASE:
        release_begin(ledger, thread, event);
        break;
    case OPERATION_RESULT:
        release_finish(ledger, thread, event);
        break;
    case OPERATION_RETAIN:
    case OPERATION_MAP:
    case OPERATION_UNMAP:
    case OPERATION_NAME:
        block_touch(ledger, thread, event);
        break;
    case OPERATION_BIND:
        slab_bind(ledger, thread, event);
        break;
    case OPERATION_STEP:
    case OPERATION_LAUNCHES:
        steps_apply(ledger, thread, event);
        break;
    case OPERATION_PLAN_CREATE ... OPERATION_PLAN_END:
        steps_apply(ledger, thread, event);
        plan_apply(ledger, thread, event);
        break;
    case OPERATION_MARK:
        mark_apply(ledger, thread, event);
        break;
    case OPERATION_HEARTBEAT:
        heartbeat_apply(ledger, thread, event);
        break;
    case OPERATION_FAILURE:
        failure_apply(ledger, thread, event);
        break;
    /* The rest are no sign that the thread is at work. */
    case OPERATION_NOTHING:
        return;
    case OPERATION_RANGE_BEGIN:
    case OPERATION_RANGE_END:
        range_apply(ledger, thread, event);
        steps_apply(ledger, thread, event);
        return;
    case OPERATION_DESTROY:
        block_touch(ledger, thread, event);
        return;
    case OPERATION_THREAD_END:
        thread_end(ledger, thread, event);
        return;
    case OPERATION_CARD_USE ... OPERATION_POOL_THRESHOLD:
        reading_apply(ledger, thread, event);
        if (event_is_reading(event))
            return;
        break;
    default:
        keep_unknown(ledger, thread, event);
    }
    thread->last_call_time = event->time;
}

static void index_next(struct ledger *ledger)
{
    struct entry *entry = ledger->unindexed->later;
    struct block *block = entry_block(entry);

    if (block && block->state == BLOCK_LIVE && creation_of(block)->operation == OPERATION_CREATE)
        addresses_add(ledger, block);
    ledger->unindexed = entry == &ledger->entries ? NULL : entry;
}

bool ledger_catch_up(struct ledger *ledger, int64_t *effort)
{
    enum {
        EFFORT_OF_INDEXING = 4
    };

    for (; *effort > 0 && store_reserve(&ledger->store); --*effort) {
        if (ledger->emptying) {
            slab_continue_emptying(ledger);
        } else if (ledger->reclaiming.at) {
            reclaim_continue(ledger);
        } else if (ledger->backlog_count) {
            steps_continue_backlog(ledger);
        } else if (ledger->unindexed) {
            index_next(ledger);
            *effort -= EFFORT_OF_INDEXING;
        } else {
            return true;
        }
    }
    return false;
}

/* Is ledger_catch_up(), without a call if there is nothing to do. */
static inline bool is_ready(struct ledger *ledger, int64_t *effort)
{
    if (ledger->emptying || ledger->reclaiming.at || ledger->backlog_count || ledger->unindexed)
        return ledger_catch_up(ledger, effort);
    return *effort > 0 && store_reserve(&ledger->store);
}

/* Returns the event's thread, and sets the event right if it is out of order or its thread is forgotten. It
 * is only written to then, because a wide copy of what a narrow store has just changed stalls the processor.
 */
static inline struct thread *place(struct ledger *ledger, struct event *event)
{
    struct thread *thread = ledger->recent_thread;

    if (event->time < ledger->time)
        event->time = ledger->time;
    ledger->time = event->time;
    if (thread && thread->id == event->thread)
        return thread;
    thread = thread_of(ledger, event);
    if (thread && thread->id != event->thread)
        event->thread = thread->id;
    return thread;
}

enum {
    BUCKETS_AHEAD = 24,
    FIRST_NODES_AHEAD = 16,
    BLOCKS_AHEAD = 8,
};

/* A block that has lived long has left the processor's caches, and so has each step of the way to it. So each
 * step is asked for some events before the next needs it. */
static inline __attribute__((always_inline)) void prefetch_blocks(const struct store *store,
                                                                  const struct event *event)
{
    uint64_t handle = event[BLOCKS_AHEAD].handle;
    const struct node *node = *store_chain(store, handle);

    __builtin_prefetch(store_chain(store, event[BUCKETS_AHEAD].handle));
    __builtin_prefetch(*store_chain(store, event[FIRST_NODES_AHEAD].handle));
    if (node && node->name != handle)
        node = node->next;
    if (node)
        block_prefetch(node);
}

size_t ledger_take(struct ledger *ledger, struct event *events, size_t count, int64_t *effort)
{
    enum {
        BRIEF_EVENTS_AN_EFFORT = 2,
    };
    size_t taken = 0;

    ledger->lookahead.is_done = false;
    /* Nothing is dropped while work is unfinished, since that work holds none of what it points to. */
    for (; taken < count && is_ready(ledger, effort); taken++) {
        size_t brief =
            taken + 2 < count && looks_brief(&events[taken]) ? briefs_take(ledger, events, taken, count) : 0;
        if (brief) {
            ledger->now += brief;
            ledger->event_count += brief;
            *effort -= (int64_t)(brief / BRIEF_EVENTS_AN_EFFORT);
            taken += brief - 1;
            continue;
        }
        if (taken + BUCKETS_AHEAD < count)
            prefetch_blocks(&ledger->store, &events[taken]);
        items_collect(ledger);
        ledger->now++;
        ledger->event_count++;
        struct thread *thread = place(ledger, &events[taken]);
        if (thread)
            apply(ledger, thread, &events[taken]);
        *effort -= 1 + (int64_t)ledger->extra_effort;
        ledger->extra_effort = 0;
    }
    return taken;
}
