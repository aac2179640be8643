#include "ledger/threads.h"

#include "ledger/state.h"

enum {
    /* Later ones are forgotten once they have ended and nothing of theirs is kept. */
    THREADS_KEPT_FOR_GOOD = 1024,
};

struct thread *thread_find(const struct ledger *ledger, uint32_t id)
{
    return store_find(&ledger->store, id, LISTED_THREAD);
}

void ledger_define_thread(struct ledger *ledger, uint32_t id)
{
    if (thread_find(ledger, id) || !store_reserve(&ledger->store))
        return;
    struct thread *thread = store_take(&ledger->store, sizeof *thread);

    store_list(&ledger->store, &thread->item.node, id, LISTED_THREAD);
    thread->item.type = ITEM_THREAD;
    thread->item.thread = thread;
    thread->item.holds = 1;
    thread->id = id;
    ledger->highest_thread = MAX(ledger->highest_thread, id);
}

bool ledger_has_thread(const struct ledger *ledger, uint32_t id)
{
    return thread_find(ledger, id);
}

static void start(struct ledger *ledger, struct thread *thread, uint64_t time)
{
    thread->has_started = true;
    thread->item.first = (struct entry){
        .item = &thread->item,
        .event = {
            .time = time, .thread = thread->id, .operation = OPERATION_NOTE, .result = NOTE_THREAD_START}};
    entry_append(ledger, &thread->item.first);
    thread->earlier = ledger->last_thread;
    *(thread->earlier ? &thread->earlier->later : &ledger->first_thread) = thread;
    ledger->last_thread = thread;
    /* Notes that are about no thread are written as the first one's. */
    thread->item.holds += !thread->earlier;
}

struct thread *thread_of(struct ledger *ledger, const struct event *event)
{
    /* The destruction of a block can name the thread that made it, long after that has ended. */
    struct thread *thread = thread_find(ledger, event->thread) ?: ledger->first_thread;

    if (thread && !thread->has_started)
        start(ledger, thread, event->time);
    return ledger->recent_thread = thread;
}

void thread_end(struct ledger *ledger, struct thread *thread, const struct event *event)
{
    if (thread->has_ended)
        return;
    item_add(ledger, &thread->item, thread, event);
    thread->item.holds--;
    thread->has_ended = true;
    thread->end_ordinal = ledger->ordinal;
    ledger->clock.is_due |= thread->last_call_time || !thread->has_had_ranges;
    while (thread->open_ranges) {
        struct item *range = thread->open_ranges;
        thread->open_ranges = range->next;
        item_end(ledger, range);
    }
    if (thread->waiter)
        item_end(ledger, thread->waiter);
    thread->waiter = NULL;
    item_hold_in(ledger, &thread->reading, NULL);
    item_let_go(ledger, (struct item *)thread->last_bought);
    thread->last_bought = NULL;
    for (unsigned i = 0; i < KEPT_RECOVERIES && !thread->failures; i++)
        item_hold_in(ledger, &thread->recoveries[i], NULL);
    if (ledger->ended_threads < THREADS_KEPT_FOR_GOOD) {
        ledger->ended_threads++;
        ledger->kept_ended_thread = thread->id;
        return;
    }
    for (unsigned id = 0; id < CLOCK_COUNT; id++)
        steps_forget_late_frees(ledger, &thread->clocks[id]);
    item_end(ledger, &thread->item);
}

void thread_drop(struct ledger *ledger, struct thread *thread)
{
    while (thread->shares) {
        struct share *share = thread->shares;
        thread->shares = share->next;
        store_give_back(&ledger->store, share, sizeof *share);
    }
    thread->earlier->later = thread->later;
    *(thread->later ? &thread->later->earlier : &ledger->last_thread) = thread->earlier;
    ledger->recent_thread = NULL;
}

struct share *thread_find_share(struct ledger *ledger, struct thread *thread, uint8_t device)
{
    struct share **link = &thread->shares;

    while (*link && (*link)->device != device)
        link = &(*link)->next;
    if (!*link) {
        *link = store_take(&ledger->store, sizeof **link);
        (*link)->device = device;
    }
    return *link;
}
