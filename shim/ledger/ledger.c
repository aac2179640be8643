/* Taking events in. */
#include "ledger/briefs.h"
#include "ledger/plans.h"
#include "ledger/prefetch.h"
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
        if (ledger->promotion.stage != NOT_PROMOTING) {
            promotion_continue(ledger);
        } else if (ledger->emptying) {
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
    if (ledger->promotion.stage != NOT_PROMOTING || ledger->emptying || ledger->reclaiming.at ||
        ledger->backlog_count || ledger->unindexed)
        return ledger_catch_up(ledger, effort);
    return *effort > 0 && store_reserve(&ledger->store);
}

/* Returns the event's thread, and sets the event right if it is out of order or its thread is forgotten. */
static inline struct thread *place(struct ledger *ledger, struct event *event)
{
    struct thread *thread = ledger->recent_thread;

    put_in_order(ledger, event);
    if (thread && thread->id == event->thread)
        return thread;
    thread = thread_of(ledger, event);
    if (thread && thread->id != event->thread)
        event->thread = thread->id;
    return thread;
}

/* Takes in an event that is no young block's. Returns false if a promotion must come first, and begins it. */
static inline bool take_one(struct ledger *ledger, struct event *event)
{
    ledger->now++;
    struct thread *thread = place(ledger, event);

    if (thread && ledger->young.used && young_stand_in_way(ledger, thread, event)) {
        promotion_begin(ledger);
        ledger->now--;
        return false;
    }
    if (thread)
        apply(ledger, thread, event);
    return true;
}

size_t ledger_take(struct ledger *ledger, struct event *events, size_t count, int64_t *effort)
{
    struct event *event = events, *end = events + count;

    /* Nothing is dropped while work is unfinished, since that work holds none of what it points to. */
    while (event < end && is_ready(ledger, effort)) {
        items_collect(ledger);
        bool allows_young = !ledger->indexing && ledger->now >= ledger->young.paused_until;
        size_t taken = allows_young ? (briefs_take(ledger, event, end) ?: young_take(ledger, event, end)) : 0;

        if (!taken) {
            prefetch_blocks(&ledger->store, event, end, sizeof(struct block));
            taken = take_one(ledger, event) ? 1 : 0;
        }
        event += taken;
        ledger->event_count += taken;
        *effort -= (int64_t)(taken + ledger->extra_effort);
        ledger->extra_effort = 0;
    }
    return (size_t)(event - events);
}
