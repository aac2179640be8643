/* The writer's and the packer's parts in amending a release, which gputrace/amending.h explains. It saves one
 * of the three positions of an allocation and its free, and so a third of the time that threads wait for one.
 */
#ifndef SHIM_TICKETS_H
#define SHIM_TICKETS_H

#include "gputrace/amending.h"
#include "record/recorder.h"

/* A release whose call is under way. There is none without a recorder. */
struct open_ticket {
    struct recorder *recorder;
    uint64_t position, ticket;
};

/* Replaces an open ticket, and returns the word that the release then has. The word is all that changes, so
 * it needs no ordering of its own. */
static inline uint64_t ticket_settle(struct event *release, uint64_t ticket, uint64_t replacement)
{
    bool is_replaced = __atomic_compare_exchange_n(&release->other, &ticket, replacement, false,
                                                   __ATOMIC_RELAXED, __ATOMIC_RELAXED);

    return is_replaced ? replacement : ticket;
}

/* Is for the packer, and returns a release's `other` once that can no longer change. */
static inline uint64_t ticket_close(struct event *release)
{
    uint64_t other = __atomic_load_n(&release->other, __ATOMIC_RELAXED);

    return __builtin_expect(ticket_is_open(other), 0) ? ticket_settle(release, other, 0) : other;
}

/* Is for the writer, after the call. Returns whether the release was amended, which only a plain success can
 * be. Otherwise the caller must write a result. */
static inline bool ticket_amend(struct recorder *recorder, const struct open_ticket *open,
                                bool is_plain_success, uint32_t duration)
{
    /* A child that was forked inside the call has another recorder, and the position is its parent's. */
    if (open->recorder != recorder)
        return false;
    const struct ring ring = ring_at(recorder->ring.header, RING_SLOTS);
    struct event *release = &ring_slot(&ring, open->position)->event;
    uint64_t amended = open->ticket | TICKET_AMENDED | duration;

    /* What the thread wrote during the call, as in a driver's callback, must come before the result. A signal
     * handler can still write just after this test. Its calls are over by the swap, so the trace is right. */
    if (is_plain_success && duration < QUICK_RELEASE_NS && this_thread.last_position == open->position)
        return ticket_settle(release, open->ticket, amended) == amended;
    ticket_settle(release, open->ticket, 0);
    return false;
}

#endif
