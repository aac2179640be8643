#include "ledger/briefs.h"

#include "gputrace/hashing.h"
#include "ledger/state.h"

/* The table need not be cleared, because an old number cannot lead to a later event with the same handle. Two
 * handles in one place only hide a reuse. */
static void look_ahead(struct lookahead *lookahead, const struct event *events, size_t first, size_t count)
{
    for (size_t at = count; at-- > first;) {
        const struct event *event = &events[at];
        uint16_t *next = &lookahead->next_by_handle[event->handle * HASH_MULTIPLIER >> (64 - LOOKAHEAD_BITS)];

        if (event->operation == OPERATION_RELEASE)
            lookahead->is_reused[at] = *next > at && *next < count && events[*next].handle == event->handle &&
                                       events[*next].operation == OPERATION_CREATE &&
                                       events[*next].kind == event->kind && !is_of_pool(&events[*next]);
        *next = (uint16_t)at;
    }
    lookahead->is_done = true;
}

/* Returns whether `release` is all that it takes to end the block of `creation`. */
static bool ends_plainly(const struct event *creation, const struct event *release)
{
    return release->operation == OPERATION_RELEASE && (release->flags & EVENT_COMPLETE) &&
           release->kind == creation->kind && !is_of_pool(release) &&
           !(creation->flags & ~release->flags & EVENT_WATCHED);
}

/* Returns the site of `creation` if its blocks can be brief, or else NULL. A site's first block is kept. */
static struct site *site_of_briefs(struct ledger *ledger, const struct event *creation)
{
    struct site *site = is_of_pool(creation) ? NULL : site_find(ledger, creation, NULL);

    return site && site->class == SITE_DRIVER_MEMORY &&
                   !(site->traits & (TRAIT_RECLAIMS | TRAIT_MAPPING | TRAIT_STREAM))
               ? site
               : NULL;
}

/* Returns whether the three events from `event` on are like those from `model`, on the thread with this id.
 */
static inline bool repeats(const struct event *event, const struct event *model, uint32_t thread)
{
    return event->stack == model->stack && event[1].action == model[1].action &&
           event[2].action == model->action && event[1].handle == event->handle && !event[1].result &&
           event->thread == thread && event[1].thread == thread && event[2].thread == thread;
}

/* Does what the creation would do to an older block with its handle. Returns false if that is not simple. */
static inline bool displaces_plainly(struct ledger *ledger, const struct event *creation)
{
    struct block *old = block_named(ledger, creation);

    if (old && (old->state != BLOCK_FREED || old->is_watched))
        return false;
    if (old)
        store_unlist(&ledger->store, &old->item.node);
    return true;
}

size_t briefs_take(struct ledger *ledger, const struct event *events, size_t first, size_t count)
{
    const struct event *model = &events[first];
    struct thread *thread = ledger->recent_thread;
    struct site *site = ends_plainly(model, model + 1) ? site_of_briefs(ledger, model) : NULL;
    size_t at = first;

    if (!site || !thread || thread->id != model->thread || thread->has_ended || thread->failures)
        return 0;
    if (!ledger->lookahead.is_done)
        look_ahead(&ledger->lookahead, events, first, count);
    struct share *share = thread_share(ledger, thread, site->device);
    struct headroom headroom = account_headroom(site, thread, share);

    for (const struct event *event = model;
         at + 2 < count && repeats(event, model, thread->id) && event->size &&
         event->size <= headroom.bytes && ledger->lookahead.is_reused[at + 1] &&
         displaces_plainly(ledger, event);
         at += 2, event += 2) {
        ledger->time = MAX(ledger->time, event->time);
        if (headroom.history)
            history_note(headroom.history, ledger->time, headroom.level + event->size);
        steps_note_brief(ledger, thread, site, event->size, event[1].stack);
        site->dropped_bytes += event->size;
        thread->last_call_time = ledger->time = MAX(ledger->time, event[1].time);
    }
    size_t blocks = (at - first) / 2;
    site->dropped_count += blocks;
    share->allocations += blocks;
    share->device_allocations += site->on_device ? blocks : 0;
    thread->allocations += blocks;
    return at - first;
}
