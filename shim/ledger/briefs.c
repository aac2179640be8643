#include "ledger/briefs.h"

#include "ledger/counting.h"

/* Returns whether the two events make and free a block as those of `model` do. */
static inline bool repeats(const struct event *pair, const struct event *model)
{
    return pair[0].action == model[0].action && pair[0].stack == model[0].stack &&
           pair[0].thread == model[0].thread && pair[1].action == model[1].action &&
           pair[1].thread == model[0].thread && pair[1].handle == pair[0].handle && !pair[1].result;
}

static bool begins_loop(const struct event *events, const struct event *end)
{
    if (end - events < RECENT_EVENTS + 2 || events[0].operation != OPERATION_CREATE ||
        events[1].operation != OPERATION_RELEASE || !(events[1].flags & EVENT_COMPLETE) ||
        events[1].kind != events[0].kind)
        return false;
    for (const struct event *pair = events; pair < events + RECENT_EVENTS; pair += 2)
        if (!repeats(pair, events))
            return false;
    return true;
}

static inline void count_brief(struct ledger *ledger, struct thread *thread, struct site *site,
                               struct event *pair)
{
    struct birth birth;

    put_in_order(ledger, &pair[0]);
    ledger->now++;
    note_birth(ledger, thread, site, SITE_DRIVER_MEMORY, pair[0].size, &birth);
    count_creation(site, SITE_DRIVER_MEMORY, thread, thread_share(ledger, thread, site->device));
    put_in_order(ledger, &pair[1]);
    ledger->now++;
    ++*lifetimes_at(site, 0);
    count_dropped_block(site, pair[0].size);
    note_death(thread, site, SITE_DRIVER_MEMORY, &thread->clocks[MEMORY_CLOCK], pair[1].stack);
    thread->last_call_time = ledger->time;
    ledger->young.dropped++;
}

static inline bool begins_stretch(const struct site *site, const struct event *creation)
{
    return site->history && creation->time >= site->history->stretch_end;
}

/* Every block of the loop comes on top of the same others. So only the largest so far can make a peak, or a
 * point in the present stretch of the history. Such a block is taken in as a young one. */
size_t briefs_take(struct ledger *ledger, struct event *events, const struct event *end)
{
    /* Looking for a loop takes long, and would be repeated for each block that cannot be young. */
    struct site *site = events->operation == OPERATION_CREATE ? site_find(ledger, events, NULL) : NULL;
    struct thread *thread =
        site && site->can_have_young && begins_loop(events, end) ? thread_find(ledger, events->thread) : NULL;
    struct event *pair = events;
    uint64_t largest = 0;

    for (; thread && end - pair >= RECENT_EVENTS + 2 && repeats(pair + RECENT_EVENTS, events); pair += 2) {
        if (pair == events || begins_stretch(site, pair)) {
            largest = 0;
        } else if (pair->size <= largest && !store_has_name(&ledger->store, pair->handle)) {
            count_brief(ledger, thread, site, pair);
            continue;
        }
        size_t taken = store_reserve(&ledger->store) ? young_take(ledger, pair, pair + 2) : 0;
        if (taken < 2)
            return (size_t)(pair - events) + taken;
        largest = MAX(largest, pair->size);
    }
    return (size_t)(pair - events);
}
