#include "ledger/occasions.h"

#include "gputrace/ranges.h"
#include "ledger/state.h"

enum {
    MOST_OVERLAPPING = 1024,
    KEPT_EXTRA_ENDS = 16,
    KEPT_FAILURES_OF_A_STACK = 8,
    /* Of one thread's failures in a row, so many of the last are kept. */
    OPEN_FAILURES = 16,
};

/* The latest reading of one figure. */
struct standing {
    struct node node;
    struct item *reading;
};

uint64_t count_occurrence(struct ledger *ledger, unsigned operation, uint64_t name)
{
    struct counter *counter =
        store_find_or_add(&ledger->store, name, listed_as(LISTED_QUOTA, operation), sizeof *counter);

    return counter->count++;
}

static struct item *begin(struct ledger *ledger, struct thread *thread, const struct event *event,
                          enum item_type type)
{
    return item_begin(ledger, thread, event, type, sizeof(struct item));
}

void range_apply(struct ledger *ledger, struct thread *thread, const struct event *event)
{
    struct item **link = event->size & RANGE_OF_PROCESS ? &ledger->open_ranges : &thread->open_ranges;

    if (event->operation == OPERATION_RANGE_BEGIN) {
        struct item *range = begin(ledger, thread, event, ITEM_SETTING);
        /* It may lie inside the process's range, even if that ends before any block is made. */
        range->parent = link == &ledger->open_ranges ? NULL : item_hold(ledger->open_ranges);
        thread->has_had_ranges |= link == &thread->open_ranges;
        range->next = *link;
        *link = range;
        return;
    }
    for (unsigned looks = 0; *link && looks < MOST_OVERLAPPING; looks++, link = &(*link)->next) {
        struct item *range = *link;
        if (range->first.event.handle == event->handle) {
            *link = range->next;
            item_add(ledger, range, thread, event);
            item_end(ledger, range);
            return;
        }
    }
    if (count_occurrence(ledger, OPERATION_RANGE_END, 0) < KEPT_EXTRA_ENDS)
        begin(ledger, thread, event, ITEM_PLAIN);
}

/* --from, --to and --at go by the first mark of a name. */
void mark_apply(struct ledger *ledger, struct thread *thread, const struct event *event)
{
    struct item *mark = begin(ledger, thread, event, ITEM_PLAIN);

    if (!count_occurrence(ledger, OPERATION_MARK, event->other))
        return;
    item_hold_in(ledger, &ledger->marks[ledger->mark_count++ % KEPT_MARKS], mark);
    item_end(ledger, mark);
}

/* A failure at the end is not called fatal if its thread has got past one from the same stack before. */
static void remember_recovery(struct ledger *ledger, struct thread *thread, struct item *failure)
{
    struct item **kept = thread->recoveries;
    unsigned at = 0;

    while (at + 1 < KEPT_RECOVERIES && kept[at] && kept[at]->first.event.stack != failure->first.event.stack)
        at++;
    item_let_go(ledger, kept[at]);
    for (; at; at--)
        kept[at] = kept[at - 1];
    kept[0] = item_hold(failure);
}

void failures_recover(struct ledger *ledger, struct thread *thread, struct item *success)
{
    success->holds += thread->owes_recovery;
    thread->owes_recovery = false;
    if (thread->failure_moment) {
        *thread->failure_moment = 0;
        ledger->spare_moments[ledger->spare_moment_count++] = thread->failure_moment;
        ledger->stuck_thread_count--;
        thread->failure_moment = NULL;
    }
    if (thread->failures && !thread->has_ended)
        remember_recovery(ledger, thread, thread->failures);
    while (thread->failures) {
        struct item *failure = thread->failures;
        thread->failures = failure->next;
        failure->cause = item_hold(success);
        item_end(ledger, failure);
    }
}

void heartbeat_apply(struct ledger *ledger, struct thread *thread, const struct event *event)
{
    if (event->flags & EVENT_LATE) {
        struct item *success = begin(ledger, thread, event, ITEM_PLAIN);
        failures_recover(ledger, thread, success);
        item_end(ledger, success);
    } else if (event->handle && !thread->has_ended) {
        if (thread->waiter)
            item_end(ledger, thread->waiter);
        thread->waiter = begin(ledger, thread, event, ITEM_SETTING);
    }
}

/* The first few failures and the latest few are moments, so that who held the device then is known. */
static void note_failure_moment(struct ledger *ledger, struct item *failure)
{
    unsigned latest = ledger->failure_count % LATEST_FAILURES;

    if (ledger->failure_count < 2ULL * LATEST_FAILURES)
        ledger->failure_moments[latest] = moment_add(ledger);
    moment_set(ledger, ledger->failure_moments[latest]);
    item_hold_in(ledger, &ledger->failures[latest], failure);
}

/* A failure that its thread never gets past may be the fatal one, however many others follow. */
static void note_stuck_thread(struct ledger *ledger, struct thread *thread)
{
    if (!thread->failure_moment && ledger->stuck_thread_count < STUCK_THREADS) {
        ledger->stuck_thread_count++;
        thread->failure_moment = ledger->spare_moment_count
                                     ? ledger->spare_moments[--ledger->spare_moment_count]
                                     : moment_add(ledger);
    }
    if (thread->failure_moment)
        moment_set(ledger, thread->failure_moment);
}

void failure_apply(struct ledger *ledger, struct thread *thread, const struct event *event)
{
    struct failure *whole = item_begin(ledger, thread, event, ITEM_FAILURE, sizeof *whole);
    struct item *failure = &whole->item, *last = failure;

    whole->ordinal = ledger->ordinal;
    note_failure_moment(ledger, failure);
    note_stuck_thread(ledger, thread);
    bool is_among_first =
        count_occurrence(ledger, OPERATION_FAILURE, event->stack) < KEPT_FAILURES_OF_A_STACK;
    if (ledger->failure_count++ < FOLD_FIRST_FAILURES || is_among_first) {
        item_hold(failure);
        thread->owes_recovery = true;
    }
    if (event->flags & EVENT_LATE)
        failure->parent = item_hold((struct item *)block_named(ledger, event));
    failure->next = thread->failures;
    thread->failures = failure;
    for (unsigned count = 1; last && count < OPEN_FAILURES; count++)
        last = last->next;
    if (last && last->next) {
        item_end(ledger, last->next);
        last->next = NULL;
    }
}

/* Keeps readings that lie evenly over the whole run: when there are too many, every other one goes. */
static void sample(struct ledger *ledger, struct item *reading)
{
    uint64_t count = ledger->reading_count++;

    if (count >> ledger->reading_shift == KEPT_READINGS) {
        for (unsigned i = 0; i < KEPT_READINGS; i++) {
            struct item *kept = ledger->readings[i];
            ledger->readings[i] = NULL;
            if (i % 2)
                item_let_go(ledger, kept);
            else
                ledger->readings[i / 2] = kept;
        }
        ledger->reading_shift++;
    }
    if (count % (1ULL << ledger->reading_shift) == 0)
        ledger->readings[count >> ledger->reading_shift] = item_hold(reading);
}

static struct standing *standing_for(struct ledger *ledger, unsigned operation, unsigned heap,
                                     uint64_t handle)
{
    return store_find_or_add(&ledger->store, handle, listed_as(LISTED_STANDING, heap << 8 | operation),
                             sizeof(struct standing));
}

/* A reading stands until the next of the same figure, and is kept if it stood at a moment. */
void reading_apply(struct ledger *ledger, struct thread *thread, const struct event *event)
{
    if (event->operation == OPERATION_TENANT && thread->reading) {
        item_add(ledger, thread->reading, thread, event);
        item_hold_in(ledger, &standing_for(ledger, OPERATION_TENANT, event->heap, 0)->reading,
                     thread->reading);
        if (event->flags & EVENT_COMPLETE)
            item_hold_in(ledger, &thread->reading, NULL);
        return;
    }
    bool is_of_card = event->operation == OPERATION_CARD_USE || event->operation == OPERATION_TENANT;
    struct standing *standing = standing_for(ledger, is_of_card ? OPERATION_CARD_USE : event->operation,
                                             event->heap, is_of_card ? 0 : event->handle);
    struct reading *reading = item_begin(ledger, thread, event, ITEM_READING, sizeof *reading);
    struct block *object = event->handle ? block_named(ledger, event) : NULL;

    reading->bytes = device_bytes(ledger, event->heap);
    reading->launches = thread->launches;
    reading->step = thread->clocks[MEMORY_CLOCK].step;
    if (standing->reading)
        item_end(ledger, standing->reading);
    else if (is_of_card)
        item_hold(&reading->item);
    standing->reading = &reading->item;
    if (!is_of_card) {
        reading->item.parent = item_hold((struct item *)object);
        return;
    }
    if (object && object->state == BLOCK_LIVE && !object->is_view && !object->item.parent)
        object->item.parent = item_hold(&reading->item);
    if (!thread->has_ended && !(event->flags & EVENT_COMPLETE))
        item_hold_in(ledger, &thread->reading, &reading->item);
    sample(ledger, &reading->item);
}
