/* All that a ledger holds, and the keys under which its store lists things. */
#ifndef SHIM_LEDGER_STATE_H
#define SHIM_LEDGER_STATE_H

#include "ledger/accounts.h"
#include "ledger/addresses.h"
#include "ledger/occasions.h"
#include "ledger/promotion.h"
#include "ledger/threads.h"

#define MIN(left, right) ((left) < (right) ? (left) : (right))
#define MAX(left, right) ((left) > (right) ? (left) : (right))

/* What is listed in the store, as the low byte of a node's qualifier. */
enum listing {
    LISTED_BLOCK = 1,
    LISTED_YOUNG,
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
    uint64_t collected_at;      /* what `now` was when items were last collected */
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
    uint32_t kept_ended_thread; /* it stands in for forgotten ones, since it allocates no more */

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
    struct young young;
    struct promotion promotion;
};

/* Returns the qualifier of a node. */
static inline uint64_t listed_as(enum listing listing, uint64_t detail)
{
    return detail << 8 | listing;
}

/* Returns what the node is listed as, or 0 if it is not listed. */
static inline enum listing listing_of(const struct node *node)
{
    return (uint8_t)node->qualifier;
}

/* Returns the qualifier of the block that the event names. All drivers count as one, since a free names no
 * device. */
static inline uint64_t block_qualifier(const struct event *event)
{
    return listed_as(LISTED_BLOCK, (uint64_t)(is_of_pool(event) ? event->heap : 0) << 8 | event->kind);
}

/* Returns the qualifier of a creation's site. The operation is left out, because the low byte is needed for
 * the listing. */
static inline uint64_t site_qualifier(const struct event *creation)
{
    static const struct event telling = {
        .kind = UINT8_MAX, .call = UINT16_MAX, .heap = UINT16_MAX, .flags = EVENT_VIEW | EVENT_HOST};

    return (creation->action & telling.action) | LISTED_SITE;
}

/* Returns the name of the site of a creation whose block lies in `slab`, which may be NULL. */
static inline uint64_t site_name(const struct event *creation, const struct block *slab)
{
    return creation->stack | (slab ? 1 + (uint64_t)place_of(slab->site) : 0) << 32;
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

/* Returns whether a moment lies between two counts of events, or is one of them. */
static inline bool spans_a_moment(const struct ledger *ledger, uint64_t began, uint64_t ended)
{
    if (began > ledger->latest_moment)
        return false;
    for (unsigned i = 0; i < ledger->moment_count; i++)
        if (ledger->moments[i] >= began && ledger->moments[i] <= ended)
            return true;
    return false;
}

/* Returns whether what ended at this count of events is too recent to be dropped. */
static inline bool is_recent(const struct ledger *ledger, uint64_t ended)
{
    return ended + RECENT_EVENTS > ledger->now;
}

/* Makes the event's time the ledger's, and sets it right if it is out of order. The event is only written to
 * then, because a wide copy of what a narrow store has just changed stalls the processor. */
static inline void put_in_order(struct ledger *ledger, struct event *event)
{
    if (event->time < ledger->time)
        event->time = ledger->time;
    ledger->time = event->time;
}

/* Returns the site of a new block that lies in `slab`, which may be NULL. Returns NULL if the site has had no
 * block. In the store, the way to a site can lead past blocks that have left the processor's caches. */
static inline struct site *site_find(struct ledger *ledger, const struct event *creation,
                                     const struct block *slab)
{
    uint64_t name = site_name(creation, slab), qualifier = site_qualifier(creation);
    struct site **recent = &ledger->recent_sites[creation->stack % RECENT_SITES];

    if (!*recent || (*recent)->node.name != name || (*recent)->node.qualifier != qualifier)
        *recent = store_find(&ledger->store, name, qualifier);
    return *recent;
}

/* Does the work that the last event left unfinished. Returns false if the effort or the memory ran out. */
bool ledger_catch_up(struct ledger *ledger, int64_t *effort);

#endif
