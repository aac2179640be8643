/* Threads, and what each has of each device. */
#ifndef SHIM_LEDGER_THREADS_H
#define SHIM_LEDGER_THREADS_H

#include "ledger/steps.h"

enum {
    KEPT_RECOVERIES = 4,
};

/* Its figures and steps mean what their namesakes in analyzer/model/ mean. */
struct thread {
    struct item item;
    struct thread *earlier, *later;
    uint32_t id;
    bool has_started, has_ended, has_costly_objects, has_had_ranges;
    bool owes_recovery; /* a failure of its own is kept for good, and so must its next success be */
    struct clock clocks[CLOCK_COUNT];
    uint64_t marked_steps_seen, launches, last_ordinal, end_ordinal, last_call_time;
    uint64_t last_memory_event; /* the count of events when it last made memory */
    uint64_t allocations, bytes, peak_bytes;
    uint32_t loop_ranges, outer_ranges[2];
    struct share *shares;
    struct open_release *open_release;
    struct young_release *young_release;      /* its only open release, if that is of a young block */
    struct item *open_ranges, *failures;      /* the newest first */
    struct item *recoveries[KEPT_RECOVERIES]; /* held; the latest failures that it got past, one a stack */
    uint64_t *failure_moment;                 /* that of its last failure, until it gets past that; or NULL */
    struct item *waiter, *reading;
    struct block *last_bought; /* held; the last block from a driver, in a process that has pools */
};

/* Returns the thread with this id, or NULL. */
struct thread *thread_find(const struct ledger *ledger, uint32_t id);
/* Returns the thread that made the event, which starts with its first. */
struct thread *thread_of(struct ledger *ledger, const struct event *event);
/* Applies the end of a thread. */
void thread_end(struct ledger *ledger, struct thread *thread, const struct event *event);
/* Frees what a thread has besides its item. */
void thread_drop(struct ledger *ledger, struct thread *thread);
/* Serves thread_share(). */
struct share *thread_find_share(struct ledger *ledger, struct thread *thread, uint8_t device);

/* Returns the thread's share of a device. */
static inline struct share *thread_share(struct ledger *ledger, struct thread *thread, uint8_t device)
{
    struct share *first = thread->shares;

    return first && first->device == device ? first : thread_find_share(ledger, thread, device);
}

#endif
