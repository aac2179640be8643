/* All that a ledger holds, and the keys under which its store lists things. */
#ifndef SHIM_LEDGER_STATE_H
#define SHIM_LEDGER_STATE_H

#include "ledger/accounts.h"
#include "ledger/addresses.h"
#include "ledger/briefs.h"
#include "ledger/occasions.h"
#include "ledger/threads.h"

#define MIN(left, right) ((left) < (right) ? (left) : (right))
#define MAX(left, right) ((left) > (right) ? (left) : (right))

/* What is listed in the store, as the low byte of a node's qualifier. */
enum listing {
    LISTED_BLOCK = 1,
    LISTED_THREAD,
    LISTED_SITE,
    LISTED_POOL,
    LISTED_POOL_NAME,
    LISTED_GAUGE,
    LISTED_PLAN,
    LISTED_SCOPE,
    LISTED_QUOTA,
    LISTED_STANDING,
};

struct counter {
    struct node node;
    uint64_t count;
};

struct ledger {
    struct store store;
    uint64_t event_count, time; /* of the events taken in, and of the last */
    uint64_t now;               /* the same count, with each step that a plan took */
    uint64_t extra_effort;      /* that the present event or row has cost */
    struct entry entries;       /* the head of a ring */
    struct queue retired;       /* not yet looked at */
    struct queue spared;        /* needed when they were last looked at */
    uint64_t moments[MOST_MOMENTS], latest_moment;
    unsigned moment_count;

    struct {
        uint64_t traits;
        uint8_t parent;
    } kinds[UINT8_MAX + 1];
    struct site *first_site, *last_site;
    struct thread *first_thread, *last_thread, *recent_thread;
    struct history *histories;
    struct counter *recent_scope;
    uint32_t site_count, pool_name_count, highest_thread, ended_threads;

    struct clock clock;
    uint64_t ordinal, marked, first_mark, last_mark, longest_marked;
    uint64_t plan_runs[KEPT_PLAN_RUNS];
    unsigned plan_run_count;
    bool has_new_plan;

    struct block *by_address;
    enum indexing indexing;

    struct item *open_ranges; /* of the whole process */
    struct item *marks[KEPT_MARKS], *readings[KEPT_READINGS], *failures[LATEST_FAILURES];
    uint64_t mark_count, reading_count, failure_count;
    uint64_t dropped_failures, dropped_shortages, dropped_unknown_frees;
    uint64_t *failure_moments[LATEST_FAILURES], *spare_moments[STUCK_THREADS];
    unsigned stuck_thread_count, spare_moment_count;
    unsigned reading_shift;

    /* Work that one event left unfinished, because it was too much for one turn. */
    struct backlog backlogs[MOST_BACKLOGS];
    unsigned backlog_count;
    struct reclaiming reclaiming;
    struct entry *unindexed;
    struct block *emptying;
    uint32_t emptying_stack;

    /* How far the listing has come. */
    enum {
        LISTING_SWEEP,
        LISTING_ENTRIES,
        LISTING_SITES,
        LISTING_THREADS,
        LISTING_PROCESS,
        LISTED_ALL,
    } listing;
    uint64_t unswept;
    unsigned sweeps;
    bool has_swept_something;
    const struct entry *next_entry;
    const struct site *next_site;
    const struct thread *next_thread;
    const struct share *next_share;

    struct site *recent_sites[RECENT_SITES]; /* by their stacks */
    struct lookahead lookahead;
};

/* Returns the qualifier of a node. */
static inline uint64_t listed_as(enum listing listing, uint64_t detail)
{
    return detail << 8 | listing;
}

/* Returns the qualifier of the block that the event names. All drivers count as one, since a free names no
 * device. */
static inline uint64_t block_qualifier(const struct event *event)
{
    return listed_as(LISTED_BLOCK, (uint64_t)(is_of_pool(event) ? event->heap : 0) << 8 | event->kind);
}

/* Returns the block that the event names, in whatever state, or NULL. */
static inline struct block *block_named(const struct ledger *ledger, const struct event *event)
{
    return store_find(&ledger->store, event->handle, block_qualifier(event));
}

/* Makes the present event the moment at `place`. */
static inline void moment_set(struct ledger *ledger, uint64_t *place)
{
    *place = ledger->latest_moment = ledger->now;
}

/* Does the work that the last event left unfinished. Returns false if the effort or the memory ran out. */
bool ledger_catch_up(struct ledger *ledger, int64_t *effort);

#endif
