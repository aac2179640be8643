/* A quick release that succeeds needs no second event for its result. Its writer amends it in the ring.
 *
 * Such a release is written with a ticket in `other`. One compare-and-swap of that word then settles it:
 * either the writer amends it, or the ticket is withdrawn and a result follows as usual. The packer withdraws
 * the ticket of a call that is still under way, so no chunk has one. */
#ifndef GPUTRACE_AMENDING_H
#define GPUTRACE_AMENDING_H

#include "gputrace/format.h"

/* A ticket holds its position, so a writer that comes a lap late cannot take another release for its own. */
#define TICKET (1ULL << 63)
#define TICKET_AMENDED (1ULL << 62)

enum {
    /* An amended ticket has the call's duration in these low bits. */
    TICKET_DURATION_BITS = 16,
    /* An amended release counts as over from its start, so only a call that is about that short may be one.
     */
    QUICK_RELEASE_NS = 2000,
};

/* Returns the ticket of a release at this position of the ring. */
static inline uint64_t ticket_for(uint64_t position)
{
    return TICKET | (position << TICKET_DURATION_BITS & (TICKET_AMENDED - 1));
}

/* Returns whether `other` is a ticket that may yet be amended. */
static inline bool ticket_is_open(uint64_t other)
{
    return (other & (TICKET | TICKET_AMENDED)) == TICKET;
}

/* Returns the duration in an amended ticket. */
static inline uint32_t ticket_duration(uint64_t ticket)
{
    return (uint32_t)(ticket % (1U << TICKET_DURATION_BITS));
}

/* Returns whether an event that was copied from a ring is a release that may yet be amended. */
static inline bool event_awaits_amendment(const struct event *event)
{
    return event->operation == OPERATION_RELEASE && ticket_is_open(event->other);
}

/* Returns an event that was copied from a ring, as a chunk would have it. */
static inline struct event event_without_ticket(struct event event)
{
    if (event.operation != OPERATION_RELEASE || !(event.other & TICKET))
        return event;
    if (event.other & TICKET_AMENDED) {
        event.flags |= EVENT_COMPLETE;
        event.duration = ticket_duration(event.other);
    }
    event.other = 0;
    return event;
}

#endif
