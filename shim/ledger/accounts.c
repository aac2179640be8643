#include "ledger/accounts.h"

#include "ledger/state.h"

enum {
    SHORTEST_STRETCH_NS = 1024,
    /* A gauge of all devices together has this in place of one. */
    ALL_DEVICES = 1 << 9,
    ON_HOST = 1 << 8,
};

enum gauge_type {
    GAUGE_ASKED,  /* of drivers */
    GAUGE_IN_USE, /* the same with pools' blocks in place of their slabs */
    GAUGE_IN_DRIVERS_POOLS,
    GAUGE_POOL_USED,
    GAUGE_POOL_RESERVED,
};

_Static_assert(sizeof(struct history) <= LARGEST_PIECE, "it must fit into what is reserved for an event");

void ledger_define_pool(struct ledger *ledger, unsigned id, uint64_t name, unsigned device)
{
    if (!store_reserve(&ledger->store))
        return;
    struct pool *pool = store_find_or_add(&ledger->store, id, LISTED_POOL, sizeof *pool);

    pool->device = (uint8_t)device;
    pool->name = store_find_or_add(&ledger->store, name, LISTED_POOL_NAME, sizeof *pool->name);
    pool->name->number = pool->name->number ?: ++ledger->pool_name_count;
    enum indexing indexing = ledger->pool_name_count > 1 ? INDEXES_POOLS_TOO : INDEXES_DRIVERS;
    if (indexing != ledger->indexing)
        ledger->unindexed = &ledger->entries;
    ledger->indexing = indexing;
}

struct pool *pool_of(struct ledger *ledger, const struct event *event)
{
    if (!store_find(&ledger->store, event->heap, LISTED_POOL))
        ledger_define_pool(ledger, event->heap, 0, 0);
    return store_find(&ledger->store, event->heap, LISTED_POOL);
}

static uint64_t gauge_name(enum gauge_type type, uint32_t pool, unsigned place)
{
    return (uint64_t)pool << 32 | (uint64_t)type << 16 | place;
}

static unsigned place_of(const struct site *site)
{
    return site->device | (site->on_device ? 0 : ON_HOST);
}

static struct gauge *gauge_named(struct ledger *ledger, uint64_t name)
{
    struct gauge *gauge = store_find_or_add(&ledger->store, name, LISTED_GAUGE, sizeof *gauge);

    gauge->moment = gauge->moment ?: moment_add(ledger);
    return gauge;
}

static struct gauge *add_gauge(struct ledger *ledger, struct site *site, uint64_t name)
{
    return site->gauges[site->gauge_count++] = gauge_named(ledger, name);
}

uint64_t device_bytes(const struct ledger *ledger, unsigned device)
{
    const struct gauge *gauge = store_find(&ledger->store, gauge_name(GAUGE_ASKED, 0, device), LISTED_GAUGE);

    return gauge ? gauge->bytes : 0;
}

static struct history *new_history(struct ledger *ledger, uint8_t device)
{
    struct history *history = store_take(&ledger->store, sizeof *history);

    history->next = ledger->histories;
    history->device = device;
    history->start = ledger->time;
    history->stretch = SHORTEST_STRETCH_NS;
    return ledger->histories = history;
}

/* The gauge of what is in use comes last, so that it can be taken away when the site turns out to buy slabs.
 */
static void add_gauges(struct ledger *ledger, struct site *site, const struct event *creation)
{
    if (site->class == SITE_POOL_MEMORY) {
        uint32_t pool = pool_of(ledger, creation)->name->number;
        add_gauge(ledger, site, gauge_name(GAUGE_POOL_USED, pool, ALL_DEVICES));
        add_gauge(ledger, site, gauge_name(GAUGE_POOL_USED, pool, place_of(site)));
    } else {
        add_gauge(ledger, site, gauge_name(GAUGE_ASKED, 0, ALL_DEVICES));
        if (creation->flags & EVENT_FROM_POOL)
            add_gauge(ledger, site, gauge_name(GAUGE_IN_DRIVERS_POOLS, 0, site->device));
    }
    if (site->class == SITE_DRIVER_MEMORY && site->on_device) {
        struct gauge *gauge = add_gauge(ledger, site, gauge_name(GAUGE_ASKED, 0, site->device));
        gauge->history = gauge->history ?: new_history(ledger, site->device);
    }
    if (site->on_device)
        add_gauge(ledger, site, gauge_name(GAUGE_IN_USE, 0, site->device));
}

static enum site_class class_of(const struct ledger *ledger, const struct event *creation)
{
    if (creation->operation == OPERATION_BIND)
        return SITE_POOL_MEMORY;
    if (ledger->kinds[creation->kind].traits & TRAIT_OBJECT)
        return SITE_OBJECTS;
    if (creation->flags & EVENT_VIEW)
        return SITE_VIEWS;
    return is_of_pool(creation) ? SITE_POOL_MEMORY : SITE_DRIVER_MEMORY;
}

/* The operation is left out, because the qualifier's low byte is needed for the listing. */
static uint64_t site_qualifier(const struct event *creation)
{
    static const struct event telling = {
        .kind = UINT8_MAX, .call = UINT16_MAX, .heap = UINT16_MAX, .flags = EVENT_VIEW | EVENT_HOST};

    return (creation->action & telling.action) | LISTED_SITE;
}

static uint64_t site_name(const struct event *creation, const struct block *slab)
{
    return creation->stack | (slab ? 1 + (uint64_t)place_of(slab->site) : 0) << 32;
}

/* In the store, the way to a site can lead past blocks that have left the processor's caches. */
struct site *site_find(struct ledger *ledger, const struct event *creation, const struct block *slab)
{
    uint64_t name = site_name(creation, slab), qualifier = site_qualifier(creation);
    struct site **recent = &ledger->recent_sites[creation->stack % RECENT_SITES];

    if (!*recent || (*recent)->node.name != name || (*recent)->node.qualifier != qualifier)
        *recent = store_find(&ledger->store, name, qualifier);
    return *recent;
}

struct site *site_for(struct ledger *ledger, const struct event *creation, const struct block *slab)
{
    struct site *site = site_find(ledger, creation, slab);

    if (site)
        return site;
    site =
        store_find_or_add(&ledger->store, site_name(creation, slab), site_qualifier(creation), sizeof *site);
    site->number = ++ledger->site_count;
    site->first_event = ledger->now;
    site->class = (uint8_t)class_of(ledger, creation);
    site->traits = ledger->kinds[creation->kind].traits;
    site->device = slab                   ? slab->site->device
                   : is_of_pool(creation) ? pool_of(ledger, creation)->device
                                          : (uint8_t)creation->heap;
    site->on_device =
        site_is_memory(site) && (slab ? slab->site->on_device : !(creation->flags & EVENT_HOST));
    if (site_is_memory(site))
        add_gauges(ledger, site, creation);
    *(ledger->last_site ? &ledger->last_site->next : &ledger->first_site) = site;
    return ledger->last_site = site;
}

static void halve_history(struct history *history)
{
    for (unsigned i = 0; i < HISTORY_POINTS; i++) {
        struct level point = history->points[i];
        history->points[i] = (struct level){0};
        if (point.bytes > history->points[i / 2].bytes)
            history->points[i / 2] = point;
    }
    history->stretch *= 2;
}

void history_move_on(struct history *history, uint64_t time)
{
    while ((time - history->start) / history->stretch >= HISTORY_POINTS)
        halve_history(history);
    history->current = (unsigned)((time - history->start) / history->stretch);
    history->stretch_end = history->start + (history->current + 1) * history->stretch;
}

static inline void raise_gauge(struct ledger *ledger, struct gauge *gauge, uint64_t bytes)
{
    gauge->bytes += bytes;
    if (gauge->bytes > gauge->peak) {
        gauge->peak = gauge->bytes;
        moment_set(ledger, gauge->moment);
    }
    if (gauge->history)
        history_note(gauge->history, ledger->time, gauge->bytes);
}

void site_note_tenant(struct ledger *ledger, struct site *site, struct block *block)
{
    uint32_t pool = pool_of(ledger, creation_of(block))->name->number;

    /* It is the proof from which the analyzer learns what the site's blocks are. */
    item_hold(&block->item);
    site->buys_slabs = true;
    if (site->on_device) {
        struct gauge *in_use = site->gauges[--site->gauge_count];
        in_use->bytes -= site->live_bytes;
        in_use->peak -= *in_use->moment >= site->first_event ? site->live_bytes : 0;
    }
    raise_gauge(ledger, add_gauge(ledger, site, gauge_name(GAUGE_POOL_RESERVED, pool, ALL_DEVICES)),
                site->live_bytes - site->sole_bytes);
    raise_gauge(ledger, add_gauge(ledger, site, gauge_name(GAUGE_POOL_RESERVED, pool, place_of(site))),
                site->live_bytes - site->sole_bytes);
}

static inline void add(struct ledger *ledger, struct block *block, uint64_t bytes)
{
    struct site *site = block->site;
    struct thread *thread = block->item.thread;

    site->live_bytes += bytes;
    site->peak_bytes = MAX(site->peak_bytes, site->live_bytes);
    for (unsigned i = 0; i < site->gauge_count; i++)
        raise_gauge(ledger, site->gauges[i], bytes);
    block->is_demand = site->on_device && !site->buys_slabs;
    block->share->demand += block->is_demand ? bytes : 0;
    thread->bytes += site->class == SITE_DRIVER_MEMORY ? bytes : 0;
    thread->peak_bytes = MAX(thread->peak_bytes, thread->bytes);
}

static inline void take_off(const struct ledger *ledger, struct block *block, uint64_t bytes)
{
    struct site *site = block->site;

    site->live_bytes -= bytes;
    for (unsigned i = 0; i < site->gauge_count; i++)
        site->gauges[i]->bytes -= bytes;
    /* The peak is only taken before a free, since a block may yet turn out to be a slab. */
    if (block->share->demand > block->share->peak_demand) {
        block->share->peak_demand = block->share->demand;
        block->share->peak_ordinal = ledger->ordinal;
    }
    block->share->demand -= block->is_demand ? bytes : 0;
    block->item.thread->bytes -= site->class == SITE_DRIVER_MEMORY ? bytes : 0;
}

void account(struct ledger *ledger, struct block *block, bool held)
{
    if (block->is_accounted == held)
        return;
    block->is_accounted = held;
    block->site->live_count += held ? 1 : UINT64_MAX;
    if (!site_is_memory(block->site))
        return;
    if (held)
        add(ledger, block, creation_of(block)->size);
    else
        take_off(ledger, block, creation_of(block)->size);
}

static uint64_t room_below(uint64_t peak, uint64_t bytes)
{
    return peak > bytes ? peak - bytes : 0;
}

struct headroom account_headroom(const struct site *site, const struct thread *thread,
                                 const struct share *share)
{
    struct headroom headroom = {.bytes = room_below(site->peak_bytes, site->live_bytes)};

    headroom.bytes = MIN(headroom.bytes, room_below(thread->peak_bytes, thread->bytes));
    headroom.bytes = MIN(headroom.bytes, room_below(share->peak_demand, share->demand));
    for (unsigned i = 0; i < site->gauge_count; i++) {
        const struct gauge *gauge = site->gauges[i];
        headroom.bytes = MIN(headroom.bytes, room_below(gauge->peak, gauge->bytes));
        if (gauge->history) {
            headroom.history = gauge->history;
            headroom.level = gauge->bytes;
        }
    }
    return headroom;
}

void account_sole(struct ledger *ledger, const struct block *memory, const struct event *bind, bool held)
{
    struct site *site = memory->site;
    const unsigned places[] = {ALL_DEVICES, place_of(site)};
    uint32_t pool = pool_of(ledger, bind)->name->number;
    uint64_t sign = held ? 1 : UINT64_MAX, reserved = site->buys_slabs ? 0 : creation_of(memory)->size;

    site->sole_bytes += sign * reserved;
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        raise_gauge(ledger, gauge_named(ledger, gauge_name(GAUGE_POOL_USED, pool, places[i])),
                    sign * bind->size);
        raise_gauge(ledger, gauge_named(ledger, gauge_name(GAUGE_POOL_RESERVED, pool, places[i])),
                    sign * reserved);
    }
}

void account_slab(struct block *slab)
{
    struct share *share = slab->share;
    uint64_t bytes = slab->is_accounted && slab->is_demand ? creation_of(slab)->size : 0;

    slab->is_demand = false;
    share->peak_demand -= share->peak_ordinal >= slab->ordinal ? MIN(share->peak_demand, bytes) : 0;
    share->demand -= bytes;
}
