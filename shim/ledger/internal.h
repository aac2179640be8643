/* What the files of the ledger share.
 *
 * Each kept event is an entry in one list, in the order of the trace. Entries belong to items, and stay or go
 * together: an item is a block with all that was done to it, a run of a range, a failure, and so on. An item
 * stays while something holds it. What is live holds itself, and an item holds those without which the
 * analyzer would misread it. One that nothing holds still stays if it was live at one of the moments, which
 * are the peaks and a few failures. So the analyzer finds every peak as it was, with all that made it. */
#ifndef SHIM_LEDGER_INTERNAL_H
#define SHIM_LEDGER_INTERNAL_H

#include "ledger/ledger.h"
#include "ledger/store.h"

#define MIN(left, right) ((left) < (right) ? (left) : (right))
#define MAX(left, right) ((left) > (right) ? (left) : (right))

enum {
    MOST_MOMENTS = 256,
    SITE_GAUGES = 6,
    AGE_CLASSES = 33,
    KEPT_PLAN_RUNS = 16,
    KEPT_MARKS = 1024,
    KEPT_READINGS = 128,
    LATEST_FAILURES = 8,
    KEPT_RECOVERIES = 4,
    STUCK_THREADS = 32, /* so many can each have a moment for a failure that they have not got past */
    HISTORY_POINTS = 256,
    MOST_BACKLOGS = 4,
};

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

enum item_type {
    ITEM_PLAIN,
    ITEM_BLOCK,
    ITEM_SETTING, /* it holds for a stretch, as a range does, and matters to what is made meanwhile */
    ITEM_READING,
    ITEM_THREAD,
    ITEM_PLAN,
};

struct entry {
    struct entry *earlier, *later;
    struct entry *sibling; /* the item's next entry; after the first they are the newest first */
    struct item *item;
    struct event event;
};

struct item {
    struct node node;
    struct entry first;
    uint64_t began, ended;       /* counts of events; `ended` is 0 while it lasts */
    struct item *parent, *cause; /* it holds these */
    struct item *next_retired;
    struct item *next; /* in a list of its type's own: the late frees, the open ranges, a thread's failures */
    struct thread *thread; /* that of its first entry */
    uint32_t holds;
    uint8_t type;
    bool is_retired;
};

/* The bytes in some set of blocks. Its peak is a moment. */
struct gauge {
    struct node node;
    uint64_t bytes, peak;
    uint64_t *moment;
    struct history *history; /* only a device's own gauge has one */
};

struct level {
    uint64_t time, bytes;
};

/* The highest level of a device in each of some equal stretches of time. */
struct history {
    struct history *next;
    uint16_t device;
    uint64_t start, stretch, stretch_end;
    unsigned current, listed;
    struct level points[HISTORY_POINTS];
};

struct pool_name {
    struct node node;
    uint32_t number;
    uint64_t unreturned; /* blocks that ended without a free of their own, which may still come */
};

struct counter {
    struct node node;
    uint64_t count;
};

struct pool {
    struct node node;
    struct pool_name *name;
    uint8_t device;
};

enum site_class {
    SITE_DRIVER_MEMORY,
    SITE_POOL_MEMORY,
    SITE_VIEWS,
    SITE_OBJECTS,
};

/* The figures from here on, and the steps of a thread, mean what their namesakes in analyzer/model/ mean. */
struct site {
    struct node node;
    struct site *next;
    uint32_t number;
    uint8_t class, device;
    bool on_device, buys_slabs;
    uint64_t traits, first_event;
    uint64_t live_count, live_bytes, peak_bytes;
    uint64_t dropped_count, dropped_bytes, dropped_binds;
    uint64_t sole_bytes; /* of its blocks that one object has to itself, until it buys slabs */
    uint16_t heap_of_binds;
    unsigned gauge_count;
    struct gauge *gauges[SITE_GAUGES];
    uint32_t last_thread, last_free_stack;
    uint64_t last_ordinal, comparisons, enlargements, halvings, launches_between, most_launches_between;
    uint64_t last_size, last_launches, largest_size, most_live;
    uint32_t lifetimes[AGE_CLASSES];
};

struct share {
    struct share *next;
    uint8_t device;
    uint64_t allocations, device_allocations, streams_made, demand, peak_demand, peak_ordinal;
};

enum clock_id {
    MEMORY_CLOCK,
    OBJECT_CLOCK,
    CLOCK_COUNT,
};

struct clock {
    uint32_t step, companion;
    bool is_due;
    uint32_t late_count;
    struct item *late_frees;
};

/* A release whose result has not come yet. */
struct open_release {
    struct open_release *outer;
    struct entry *entry; /* NULL for a pool's, which is settled already */
    struct block *block; /* held; what its handle named, or NULL */
    uint64_t ordinal;
    bool is_known; /* that block could be released */
};

struct thread {
    struct item item;
    struct thread *earlier, *later;
    uint32_t id;
    bool has_started, has_ended, has_costly_objects, has_had_ranges;
    bool owes_recovery; /* a failure of its own is kept for good, and so must its next success be */
    struct clock clocks[CLOCK_COUNT];
    uint64_t marked_steps_seen, launches, last_ordinal, end_ordinal, last_call_time;
    uint64_t allocations, bytes, peak_bytes;
    uint32_t loop_ranges, outer_ranges[2];
    struct share *shares;
    struct open_release *open_release;
    struct item *open_ranges, *failures;      /* the newest first */
    struct item *recoveries[KEPT_RECOVERIES]; /* held; the latest failures that it got past, one a stack */
    uint64_t *failure_moment;                 /* that of its last failure, until it gets past that; or NULL */
    struct item *waiter, *reading;
    struct block *last_bought; /* held; the last block from a driver, in a process that has pools */
};

/* Where a block lies in a slab, what lies in it, and its place among the blocks in order of address. */
struct nesting {
    struct block *slab, *previous, *next, *first_inside;
    struct block *lower, *higher;
    struct block *binding;         /* an object's newest, and a binding's elder */
    struct item *sole;             /* held while it lives: the first object that was bound to this memory */
    const struct event *sole_bind; /* an object's own, while that counts in the pool's use */
    uint8_t depth;
    bool is_indexed, has_tenant, is_bound;
};

enum block_state {
    BLOCK_LIVE,
    BLOCK_RECLAIMED,
    BLOCK_FREED,
};

struct block {
    struct item item;
    struct site *site;
    struct share *share;
    struct nesting *nesting;
    uint64_t ordinal;
    uint32_t step, process_step, companion, count_before;
    uint32_t references, holders, maps, open_releases, free_stack;
    uint8_t state, touches, refusals;
    bool is_accounted, is_demand, is_watched, is_view;
};

struct plan {
    struct item item;
    struct entry *last;
};

struct reading {
    struct item item;
    uint64_t bytes, launches, step;
};

/* Late frees that a step has made old, and whose ages are yet to be counted. */
struct backlog {
    struct item *frees;
    uint32_t step;
    bool is_of_process, counts;
};

/* The end of a context, while the search for what was made in it goes on. */
struct reclaiming {
    struct entry *at;
    struct item *cause;
    uint64_t scope, ordinal;
    uint32_t stack;
};

enum indexing {
    INDEXES_NOTHING,
    INDEXES_DRIVERS,
    INDEXES_POOLS_TOO,
};

struct ledger {
    struct store store;
    uint64_t event_count, time; /* of the events taken in, and of the last */
    uint64_t now;               /* the same count, with each step that a plan took */
    uint64_t extra_effort;      /* that the present event or row has cost */
    struct entry entries;       /* the head of a ring */
    struct item *first_retired, *last_retired;
    uint64_t retired_count;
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
};

/* Returns the qualifier of a node. */
static inline uint64_t listed_as(enum listing listing, uint64_t detail)
{
    return detail << 8 | listing;
}

/* Returns whether the site's blocks own memory. */
static inline bool site_is_memory(const struct site *site)
{
    return site->class <= SITE_POOL_MEMORY;
}

/* Returns whether the event names a pool, and not a driver. */
static inline bool is_of_pool(const struct event *event)
{
    return event->heap >= FIRST_POOL_HEAP;
}

/* Returns the event that made the block. */
static inline const struct event *creation_of(const struct block *block)
{
    return &block->item.first.event;
}

/* Returns the block that the entry makes, or NULL. */
static inline struct block *entry_block(const struct entry *entry)
{
    struct item *item = entry->item;

    return item && item->type == ITEM_BLOCK && entry == &item->first ? (struct block *)item : NULL;
}

/* Returns the qualifier of the block that the event names. All drivers count as one, since a free names no
 * device. */
static inline uint64_t block_qualifier(const struct event *event)
{
    return listed_as(LISTED_BLOCK, (uint64_t)(is_of_pool(event) ? event->heap : 0) << 8 | event->kind);
}

/* ledger.c */

/* Does the work that the last event left unfinished. Returns false if the effort or the memory ran out. */
bool ledger_catch_up(struct ledger *ledger, int64_t *effort);

/* items.c */

/* Returns a new item of `size` bytes that holds itself, with `event` as its first entry. */
void *item_begin(struct ledger *ledger, struct thread *thread, const struct event *event, enum item_type type,
                 size_t size);
/* Returns a new entry at the end of the list, which belongs to no item yet. */
struct entry *entry_add(struct ledger *ledger, struct thread *thread, const struct event *event);
/* Puts an entry that has no place yet at the end of the list. */
void entry_append(struct ledger *ledger, struct entry *entry);
/* Gives such an entry to an item. */
void entry_give(struct entry *entry, struct item *item);
/* Forgets an entry that belongs to no item. */
void entry_drop(struct ledger *ledger, struct entry *entry);
/* Adds `event` to the item's entries. */
void item_add(struct ledger *ledger, struct item *item, struct thread *thread, const struct event *event);
/* Keeps an item until item_let_go(), or for good. It may be NULL, and is returned. */
static inline struct item *item_hold(struct item *item)
{
    if (item)
        item->holds++;
    return item;
}
/* Undoes one item_hold(). `item` may be NULL. */
void item_let_go(struct ledger *ledger, struct item *item);
/* Makes `*holder` hold `item` in place of what it held. Either may be NULL. */
void item_hold_in(struct ledger *ledger, struct item **holder, struct item *item);
/* Notes that the item is over, so that it no longer holds itself. */
void item_end(struct ledger *ledger, struct item *item);
/* Drops a few items that are no longer needed. Only these two free an item, between two events. */
void items_collect(struct ledger *ledger);
/* Looks at the item that was retired first, and returns whether it was dropped. */
bool items_examine_oldest(struct ledger *ledger);
/* Returns a place for a new moment. Beyond MOST_MOMENTS, it is one that counts for nothing. */
uint64_t *moment_add(struct ledger *ledger);
/* Makes the present event the moment at `place`. */
static inline void moment_set(struct ledger *ledger, uint64_t *place)
{
    *place = ledger->latest_moment = ledger->now;
}

/* threads.c */

/* Returns the thread with this id, or NULL. */
struct thread *thread_find(const struct ledger *ledger, uint32_t id);
/* Returns the thread that made the event, which starts with its first. */
struct thread *thread_of(struct ledger *ledger, const struct event *event);
/* Applies the end of a thread. */
void thread_end(struct ledger *ledger, struct thread *thread, const struct event *event);
/* Frees what a thread has besides its item. */
void thread_drop(struct ledger *ledger, struct thread *thread);
/* Returns the thread's share of a device. */
struct share *thread_share(struct ledger *ledger, struct thread *thread, uint8_t device);

/* accounts.c */

/* Returns the site of a new block that lies in `slab`, which may be NULL. */
struct site *site_for(struct ledger *ledger, const struct event *creation, const struct block *slab);
/* Notes that `block` has shown its slab's site to buy slabs. */
void site_note_tenant(struct ledger *ledger, struct site *site, struct block *block);
/* Adds the block to all that counts it, or takes it off. Either may be repeated. */
void account(struct ledger *ledger, struct block *block, bool held);
/* Adds an object that has `memory` to itself to its pool's use, or takes it off. */
void account_sole(struct ledger *ledger, const struct block *memory, const struct event *bind, bool held);
/* Takes a block that has turned out to be a slab out of its thread's demand. */
void account_slab(struct block *slab);
/* Returns the pool that an event names. */
struct pool *pool_of(struct ledger *ledger, const struct event *event);
/* Returns the bytes that the process has asked of a device's driver. */
uint64_t device_bytes(const struct ledger *ledger, unsigned device);

/* blocks.c */

/* Returns the block that the event names, in whatever state, or NULL. */
static inline struct block *block_named(const struct ledger *ledger, const struct event *event)
{
    return store_find(&ledger->store, event->handle, block_qualifier(event));
}
/* Returns a driver's live memory or view with this handle, of any kind but `except`, or NULL. */
struct block *block_find_memory(const struct ledger *ledger, uint64_t handle, unsigned except);
/* Returns whether a reference, a view, a map or a release under way keeps the block alive. */
static inline bool block_is_held(const struct block *block)
{
    return block->references || block->holders || block->maps || block->open_releases;
}
/* Applies a creation. */
void block_create(struct ledger *ledger, struct thread *thread, const struct event *event);
/* Begins the block of a creation or a bind, which lies in `slab` unless that is NULL. `piece` is the slab's
 * mapping in which the block begins, or NULL. */
struct block *block_begin(struct ledger *ledger, struct thread *thread, const struct event *event,
                          struct block *slab, struct block *piece);
/* Ends a block, what lay in it, and the parents that only it kept alive. */
void block_end(struct ledger *ledger, struct block *block, uint32_t free_stack);
/* Applies a retain, a map, an unmap, a name or a destruction. */
void block_touch(struct ledger *ledger, struct thread *thread, const struct event *event);
/* Forgets the retain that a release has just undone, if the block has enough of such. Returns whether it did.
 */
bool block_forget_retain(struct ledger *ledger, struct block *block);
/* Returns the count of the live blocks that the end of the context `scope` would reclaim. */
uint64_t *scope_count(struct ledger *ledger, uint64_t scope);
/* Begins to end what was made in the context that `release` ends, which must then stay with `cause`. */
void reclaim_begin(struct ledger *ledger, const struct event *release, uint64_t ordinal, struct item *cause);
/* Goes on with that for one entry. */
void reclaim_continue(struct ledger *ledger);

/* releases.c */

/* These two apply a release and its result. */
void release_begin(struct ledger *ledger, struct thread *thread, const struct event *event);
void release_finish(struct ledger *ledger, struct thread *thread, const struct event *result);

/* slabs.c */

/* Notes that the sites of a new block's slab, and of the further pieces that it lies across, buy slabs. */
void slab_note_tenant(struct ledger *ledger, struct block *slab, struct block *piece, struct block *block);
/* Begins a pool's block, in the slab that it lies in. */
struct block *slab_create_inside(struct ledger *ledger, struct thread *thread, const struct event *event);
/* Applies a bind. */
void slab_bind(struct ledger *ledger, struct thread *thread, const struct event *event);
/* Takes an ending block that has a nesting out of its slab, and ends what lies in it or stands for it. */
void slab_note_end(struct ledger *ledger, struct block *block, uint32_t free_stack);
/* Ends one more of the blocks in the slab that is being emptied. */
void slab_continue_emptying(struct ledger *ledger);
/* Returns the block's nesting, which is made at its first use. */
struct nesting *nesting_of(struct ledger *ledger, struct block *block);

/* addresses.c */

/* Lists a live block by its address, if a pool's block could ever be looked for in it. */
void addresses_add(struct ledger *ledger, struct block *block);
/* Undoes that, for a block that is listed. */
void addresses_remove(struct ledger *ledger, struct block *block);
/* Returns the live block of this depth of nesting that holds `address`, or NULL. */
struct block *addresses_find(const struct ledger *ledger, unsigned depth, uint64_t address);

/* steps.c */

/* Fills in the steps of a block's birth. Call it before the block is accounted. */
void steps_note_creation(struct ledger *ledger, struct thread *thread, struct block *block);
/* Notes that a block has ended, and holds it until its thread goes on with its work. */
void steps_note_end(struct ledger *ledger, struct block *block, uint32_t free_stack);
/* Applies a step, a count of launches, a plan's run, or the beginning or end of a range. */
void steps_apply(struct ledger *ledger, struct thread *thread, const struct event *event);
/* Lets go of the late frees of a thread that has ended. Their ages never count. */
void steps_forget_late_frees(struct ledger *ledger, struct clock *clock);
/* Counts the age of one free of the backlog. */
void steps_continue_backlog(struct ledger *ledger);

/* plans.c */

/* Applies an event that builds, copies, runs or ends a plan. */
void plan_apply(struct ledger *ledger, struct thread *thread, const struct event *event);

/* occasions.c: the events that are about no block. */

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
