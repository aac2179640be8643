/* The events that are about no block: ranges, marks, heartbeats, failures and readings. */
#ifndef SHIM_LEDGER_OCCASIONS_H
#define SHIM_LEDGER_OCCASIONS_H

#include "ledger/items.h"

enum {
    KEPT_MARKS = 1024,
    KEPT_READINGS = 128,
    LATEST_FAILURES = 8,
    STUCK_THREADS = 32, /* so many can each have a moment for a failure that they have not got past */
};

struct reading {
    struct item item;
    uint64_t bytes, launches, step;
};

struct failure {
    struct item item;
    uint64_t ordinal; /* of the last creation before it */
};

/* Each applies one event. */
void range_apply(struct ledger *ledger, struct thread *thread, const struct event *event);
void mark_apply(struct ledger *ledger, struct thread *thread, const struct event *event);
void heartbeat_apply(struct ledger *ledger, struct thread *thread, const struct event *event);
void failure_apply(struct ledger *ledger, struct thread *thread, const struct event *event);
void reading_apply(struct ledger *ledger, struct thread *thread, const struct event *event);
/* Notes that the thread, which has failures, has got past them with `success`. */
void failures_recover(struct ledger *ledger, struct thread *thread, struct item *success);
/* Returns how many events with this operation and stack, or text, there were before this one. */
uint64_t count_occurrence(struct ledger *ledger, unsigned operation, uint64_t name);

#endif
