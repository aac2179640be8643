#include "ledger/accounts.h"

#include "ledger/counting.h"

enum {
    SHORTEST_STRETCH_NS = 1024,
    /* A gauge of all devices together has this in place of one. */
    ALL_DEVICES = 1 << 9,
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
    promotion_begin(ledger);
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

static struct gauge *gauge_named(struct ledger *ledger, uint64_t name)
{
    struct gauge *gauge = store_find_or_add(&ledger->store, name, LISTED_GAUGE, sizeof *gauge);

    gauge->peak.moment = gauge->peak.moment ?: moment_add(ledger);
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

static struct history *new_history(struct ledger *ledger, const struct gauge *gauge, uint8_t device)
{
    struct history *history = store_take(&ledger->store, sizeof *history);

    history->next = ledger->histories;
    history->gauge = gauge;
    history->device = device;
    history->start = ledger->time;
    history->stretch = SHORTEST_STRETCH_NS;
    return ledger->histories = history;
}

static void copy_peak(struct peak *to, const struct peak *from)
{
    to->bytes = from->bytes;
    *to->moment = *from->moment;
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
        site->history = gauge->history = gauge->history ?: new_history(ledger, gauge, site->device);
    }
    if (!site->on_device)
        return;
    struct gauge *in_use = add_gauge(ledger, site, gauge_name(GAUGE_IN_USE, 0, site->device));

    in_use->earlier_peak.moment = in_use->earlier_peak.moment ?: moment_add(ledger);
    if (site->class == SITE_DRIVER_MEMORY)
        copy_peak(&in_use->earlier_peak, &in_use->peak);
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
    site->is_demand = site->on_device =
        site_is_memory(site) && (slab ? slab->site->on_device : !(creation->flags & EVENT_HOST));
    site->can_have_young =
        site->class == SITE_DRIVER_MEMORY && !(site->traits & (TRAIT_RECLAIMS | TRAIT_MAPPING));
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

static void take_out_of_peak(struct peak *peak, const struct site *site)
{
    peak->bytes -= *peak->moment >= site->first_event ? MIN(peak->bytes, site->live_bytes) : 0;
}

/* The site's blocks have turned out to be slabs, so a peak that they made may be none. */
static void take_out_of_use(struct gauge *in_use, const struct site *site)
{
    in_use->bytes -= site->live_bytes;
    take_out_of_peak(&in_use->peak, site);
    take_out_of_peak(&in_use->earlier_peak, site);
    if (in_use->earlier_peak.bytes >= in_use->peak.bytes)
        copy_peak(&in_use->peak, &in_use->earlier_peak);
}

void site_note_tenant(struct ledger *ledger, struct site *site, struct block *block)
{
    uint32_t pool = pool_of(ledger, creation_of(block))->name->number;

    /* It is the proof from which the analyzer learns what the site's blocks are. */
    item_hold(&block->item);
    site->buys_slabs = true;
    site->is_demand = false;
    if (site->on_device)
        take_out_of_use(site->gauges[--site->gauge_count], site);
    raise_gauge(ledger, add_gauge(ledger, site, gauge_name(GAUGE_POOL_RESERVED, pool, ALL_DEVICES)),
                site->live_bytes - site->sole_bytes);
    raise_gauge(ledger, add_gauge(ledger, site, gauge_name(GAUGE_POOL_RESERVED, pool, place_of(site))),
                site->live_bytes - site->sole_bytes);
}

void account(struct ledger *ledger, struct block *block, bool held)
{
    struct site *site = block->site;
    uint64_t bytes = creation_of(block)->size;

    if (block->is_accounted == held)
        return;
    block->is_accounted = held;
    site->live_count += held ? 1 : UINT64_MAX;
    if (!site_is_memory(site))
        return;
    if (held) {
        add_bytes(ledger, site, site->class, block->item.thread, block->share, bytes);
        block->is_demand = site->is_demand;
    } else {
        take_off_bytes(ledger, site, site->class, block->item.thread, block->share, bytes, block->is_demand);
    }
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
    share->peak_demand -= share->peak_ordinal >= slab->birth.ordinal ? MIN(share->peak_demand, bytes) : 0;
    share->demand -= bytes;
}
