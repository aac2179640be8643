/* Sites, and the gauges whose peaks are the moments. */
#ifndef SHIM_LEDGER_ACCOUNTS_H
#define SHIM_LEDGER_ACCOUNTS_H

#include "ledger/items.h"

struct block;

enum {
    SITE_GAUGES = 6,
    AGE_CLASSES = 33,
    HISTORY_POINTS = 256,
    RECENT_SITES = 1024,
    ON_HOST = 1 << 8,
};

struct peak {
    uint64_t bytes;
    uint64_t *moment;
};

/* The bytes in some set of blocks. */
struct gauge {
    struct node node;
    uint64_t bytes;
    struct peak peak;
    /* Of what is in use, the peak before the newest of a driver's sites. That one may yet buy slabs. */
    struct peak earlier_peak;
    struct history *history; /* only a device's own gauge has one */
};

struct level {
    uint64_t time, bytes;
};

/* The highest level of a device in each of some equal stretches of time. */
struct history {
    struct history *next;
    const struct gauge *gauge;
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

/* The figures of a site and of a share mean what their namesakes in analyzer/model/ mean. */
struct site {
    struct node node;
    uint32_t number;
    uint8_t class, device;
    bool on_device, buys_slabs;
    bool is_demand; /* its blocks count towards what their thread demands of the device */
    bool can_have_young;
    uint16_t heap_of_binds;
    uint32_t last_free_stack;
    uint64_t traits;
    uint64_t live_count, live_bytes, dropped_count, dropped_bytes;
    struct history *history;           /* that shows its blocks, or NULL */
    struct gauge *gauges[SITE_GAUGES]; /* the unused ones are NULL */
    uint64_t peak_bytes;
    uint32_t last_thread, gauge_count;
    uint64_t last_ordinal, comparisons, enlargements, halvings, launches_between, most_launches_between;
    uint64_t last_size, last_launches, largest_size, most_live, lateness, last_height;
    uint64_t lifetimes[AGE_CLASSES];

    /* Most events touch none of these. */
    struct site *next;
    uint64_t first_event, dropped_binds;
    uint64_t sole_bytes; /* of its blocks that one object has to itself, until it buys slabs */
};

struct share {
    struct share *next;
    uint8_t device;
    uint64_t allocations, device_allocations, streams_made, demand, peak_demand, peak_ordinal;
};

/* Returns whether blocks of this class own memory. */
static inline bool class_is_memory(enum site_class class)
{
    return class <= SITE_POOL_MEMORY;
}

/* Returns whether the site's blocks own memory. */
static inline bool site_is_memory(const struct site *site)
{
    return class_is_memory(site->class);
}

/* Returns the site's device, with ON_HOST if its blocks are in the host's memory. */
static inline unsigned place_of(const struct site *site)
{
    return site->device | (site->on_device ? 0 : ON_HOST);
}

/* Returns whether the event names a pool, and not a driver. */
static inline bool is_of_pool(const struct event *event)
{
    return event->heap >= FIRST_POOL_HEAP;
}

/* Returns the site of a new block that lies in `slab`, which may be NULL. */
struct site *site_for(struct ledger *ledger, const struct event *creation, const struct block *slab);
/* Notes that `block` has shown its slab's site to buy slabs. */
void site_note_tenant(struct ledger *ledger, struct site *site, struct block *block);
/* Adds the block to all that counts it, or takes it off. Either may be repeated. */
void account(struct ledger *ledger, struct block *block, bool held);
/* Makes the stretch that holds `time` the current one. */
void history_move_on(struct history *history, uint64_t time);
/* Notes a device's level at this time, which is no earlier than the last. */
static inline void history_note(struct history *history, uint64_t time)
{
    uint64_t bytes = history->gauge->bytes;

    if (time >= history->stretch_end)
        history_move_on(history, time);
    if (bytes > history->points[history->current].bytes)
        history->points[history->current] = (struct level){time, bytes};
}
/* Adds an object that has `memory` to itself to its pool's use, or takes it off. */
void account_sole(struct ledger *ledger, const struct block *memory, const struct event *bind, bool held);
/* Takes a block that has turned out to be a slab out of its thread's demand. */
void account_slab(struct block *slab);
/* Returns the pool that an event names. */
struct pool *pool_of(struct ledger *ledger, const struct event *event);
/* Returns the bytes that the process has asked of a device's driver. */
uint64_t device_bytes(const struct ledger *ledger, unsigned device);

#endif
