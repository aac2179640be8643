#include "model/card_events.h"
#include "model/folded.h"

/* No device has this much, and sums of smaller figures cannot overflow. */
#define LARGEST_READING (1ULL << 50)

struct card {
    struct card_split latest; /* only the parts that readings decide */
    struct card_split at_peak, fullest;
    uint64_t peak_stamp;
    int64_t listed_excess; /* how much more the last list showed for the driver than the sites' estimates */
    GPtrArray *sites;      /* of the objects that have a cost, in the processes that still run */
    GPtrArray *readers;    /* those processes, if they have read this device */
    GArray *tenants;
    uint64_t found_in_use; /* what nothing explained at the latest reader's first reading */
    uint32_t host_pid;     /* the only reader's, if it is in a container and has been recognised */
    GHashTable *left_idle; /* bytes, by the site that made the pools */
    struct card_floor floors[CARD_FLOORS];
    uint64_t work;
    unsigned floor_shift; /* each floor covers two to this power of the work */
};

static struct card *card_of(struct device_state *device)
{
    if (!device->card) {
        device->card = g_new0(struct card, 1);
        device->card->sites = g_ptr_array_new();
        device->card->readers = g_ptr_array_new();
        device->card->left_idle = g_hash_table_new(NULL, NULL);
        device->card->peak_stamp = device->peak_stamp;
    }
    return device->card;
}

void card_free(struct card *card)
{
    g_ptr_array_unref(card->sites);
    g_ptr_array_unref(card->readers);
    g_hash_table_unref(card->left_idle);
    g_clear_pointer(&card->tenants, g_array_unref);
    g_free(card);
}

static uint64_t less_by(uint64_t bytes, uint64_t part)
{
    return bytes - MIN(bytes, part);
}

static struct card_split with_blocks(struct card_split split, uint64_t time, uint64_t bytes, uint64_t idle)
{
    split.time = time;
    split.blocks = less_by(bytes, idle);
    split.idle = bytes - split.blocks + split.idle_in_driver;
    return split;
}

struct card_split card_now(struct model *model, uint32_t id)
{
    const struct device_state *device = model_device(model, id);
    uint64_t idle = 0;

    FOR_EACH (struct pool, pool, model->pools)
        FOR_EACH (struct pool_device, place, pool->devices)
            if (place->device == id && place->on_device)
                idle += MAX((int64_t)(place->figures.reserved - place->figures.used), 0);
    return with_blocks(device->card ? device->card->latest : (struct card_split){0}, model->now,
                       device->bytes, idle);
}

struct card_split card_at_peak(struct model *model, uint32_t id)
{
    const struct device_state *device = model_device(model, id);
    const struct card *card = device->card;
    struct card_split split = {0};
    uint64_t idle = 0;

    if (card)
        split = card->peak_stamp == device->peak_stamp ? card->at_peak : card->latest;
    FOR_EACH (struct site, site, model->sites)
        if (site->tenant && site->device == id && site->on_device)
            idle += level_at_peak(&site->level, device);
    return with_blocks(split, device->peak_time, device->peak_bytes, idle);
}

/* Of two that are as full, the one that is better known counts. */
static bool is_fuller(const struct card_split *split, const struct card_split *other)
{
    if (card_used(split) != card_used(other))
        return card_used(split) > card_used(other);
    return split->is_listed && !other->is_listed;
}

struct card_split card_at_fullest(struct model *model, uint32_t id)
{
    const struct card *card = model_device(model, id)->card;
    struct card_split at_peak = card_at_peak(model, id);

    if (card && card->fullest.is_read && (!at_peak.is_read || is_fuller(&card->fullest, &at_peak)))
        return card->fullest;
    return at_peak;
}

GArray *card_tenants(struct model *model, uint32_t id)
{
    const struct card *card = model_device(model, id)->card;

    return card && card->tenants ? g_array_ref(card->tenants) : NULL;
}

const struct card_floor *card_floors(struct model *model, uint32_t id, unsigned *count)
{
    const struct card *card = model_device(model, id)->card;

    *count = card ? (unsigned)(card->work >> card->floor_shift) + 1 : 0;
    return card ? card->floors : NULL;
}

/* As with a level, what it had at the peak is saved before it next changes. What is learned in the very call
 * that made the peak belongs to the peak. A free can have the same time, and does not. */
static void change(struct model *model, struct device_state *device, struct card_split latest)
{
    struct card *card = card_of(device);

    if (card->peak_stamp != device->peak_stamp)
        card->at_peak = card->latest;
    card->peak_stamp = device->peak_stamp;
    card->latest = latest;
    if (model->now == device->peak_time && device->bytes == device->peak_bytes)
        card->at_peak = latest;
    NOTIFY(model, card_changed, device->device->id);
}

void card_change_idle(struct model *model, uint32_t id, uint64_t bytes)
{
    struct device_state *device = model_device(model, id);
    struct card_split latest = card_of(device)->latest;

    latest.idle_in_driver += bytes;
    change(model, device, latest);
}

uint64_t card_left_idle(struct model *model, const struct site *maker)
{
    const struct card *card = model_device(model, maker->device)->card;

    return card ? GPOINTER_TO_SIZE(g_hash_table_lookup(card->left_idle, maker)) : 0;
}

void card_add_left_idle(struct model *model, const struct site *maker, uint64_t bytes)
{
    g_hash_table_insert(card_of(model_device(model, maker->device))->left_idle, (gpointer)maker,
                        GSIZE_TO_POINTER(card_left_idle(model, maker) + bytes));
}

/* A driver takes its memory in large pieces, and one object pays for many that follow. So the dearest of
 * those measured is left out of the price of those that were not. */
static uint64_t estimate(const struct site_cost *cost, uint64_t count)
{
    if (!cost->measured)
        return count ? cost->guess : 0;
    uint64_t unmeasured = less_by(count, cost->measured);
    unsigned __int128 bytes = (unsigned __int128)cost->bytes * (count - unmeasured) / cost->measured;
    if (cost->measured > 1)
        bytes += (unsigned __int128)(cost->bytes - cost->largest) * unmeasured / (cost->measured - 1);
    else if (unmeasured)
        bytes += cost->guess;
    return (uint64_t)MIN(bytes, LARGEST_READING);
}

uint64_t site_driver_bytes(const struct site *site)
{
    return site->cost ? estimate(site->cost, site->live_count) : 0;
}

uint64_t site_most_driver_bytes(const struct site *site)
{
    return site->cost ? estimate(site->cost, site->steps.most_live) : 0;
}

static uint64_t sum_of_estimates(const struct card *card)
{
    uint64_t sum = 0;

    FOR_EACH (struct site, site, card->sites)
        sum += site_driver_bytes(site);
    return sum;
}

static struct site_cost *cost_of(struct card *card, struct site *site)
{
    if (!site->cost) {
        site->cost = g_new0(struct site_cost, 1);
        g_ptr_array_add(card->sites, site);
    }
    return site->cost;
}

/* Divides the `rest` of a reading, which neither blocks nor pools explain. */
static void divide(struct model *model, struct device_state *device, uint64_t rest)
{
    const struct card *card = device->card;
    struct card_split latest = card->latest;
    int64_t driver = (int64_t)sum_of_estimates(card) + card->listed_excess;

    latest.is_read = true;
    latest.driver = MIN((uint64_t)MAX(driver, 0), rest);
    latest.other = rest - latest.driver;
    latest.in_objects = 0;
    latest.costliest = (struct driver_objects){0};
    FOR_EACH (struct site, site, card->sites) {
        uint64_t bytes = MIN(site_driver_bytes(site), latest.driver);
        if (site_has(site, TRAIT_CONTEXT) && site->live_count < 2)
            continue;
        latest.in_objects = MIN(latest.in_objects + bytes, latest.driver);
        if (bytes > latest.costliest.bytes)
            latest.costliest = (struct driver_objects){site, site->live_count, bytes};
    }
    change(model, device, latest);
}

/* The driver cannot be asked anything before a process has a context. So what the process's first reading
 * adds is taken for that context, unless it is too much for one. */
static void guess_first_context(struct card *card, struct process_state *process, uint32_t device,
                                uint64_t rest)
{
    uint64_t added = less_by(rest, card->latest.driver + card->latest.other);

    g_ptr_array_add(card->readers, process);
    card->found_in_use = rest;
    card->host_pid = 0;
    if (added > LARGEST_CONTEXT) {
        card->latest.lacks_context = true;
        card->latest.other += added;
        return;
    }
    FOR_EACH (struct site, site, process->sites) {
        if (site_has(site, TRAIT_CONTEXT) && site->device == device && site->live_count) {
            cost_of(card, site)->guess = added;
            return;
        }
    }
}

/* Another thread may have allocated during the call. So an object is put down for no more than has come,
 * since the reading before, that nothing else explains. */
static void measure_object(struct card *card, struct site *site, uint64_t rise, uint64_t rest)
{
    struct site_cost *cost = cost_of(card, site);
    uint64_t without_it =
        sum_of_estimates(card) - site_driver_bytes(site) + estimate(cost, less_by(site->live_count, 1));
    int64_t explained = (int64_t)(without_it + card->latest.other) + card->listed_excess;

    rise = MIN(rise, less_by(rest, (uint64_t)MAX(explained, 0)));
    cost->measured++;
    cost->bytes += rise;
    cost->largest = MAX(cost->largest, rise);
}

static void merge_floors(struct card *card)
{
    for (size_t i = 0; i < CARD_FLOORS; i++) {
        struct card_floor floor = card->floors[i], *merged = &card->floors[i / 2];
        card->floors[i].is_read = false;
        if (floor.is_read &&
            (!merged->is_read || floor.driver + floor.other < merged->driver + merged->other))
            *merged = floor;
    }
    card->floor_shift++;
}

/* Adds what the thread has done since it last read a device. `recent_launches` are not in its steps yet. */
static void add_work(struct card *card, struct thread_state *thread, uint64_t recent_launches)
{
    uint64_t work = thread->steps.launches + recent_launches + thread->steps.clocks[MEMORY_CLOCK].step;

    card->work += MIN(less_by(work, thread->work_at_reading), UINT32_MAX);
    thread->work_at_reading = work;
    while (card->work >> card->floor_shift >= CARD_FLOORS)
        merge_floors(card);
}

static void note_reading(struct model *model, struct device_state *device)
{
    struct card *card = device->card;
    struct card_split now = card_now(model, device->device->id);

    if (!card->fullest.is_read || card->fullest.time == now.time || is_fuller(&now, &card->fullest))
        card->fullest = now;
    struct card_floor *floor = &card->floors[card->work >> card->floor_shift];
    if (!floor->is_read || floor->time == now.time || now.driver + now.other < floor->driver + floor->other)
        *floor =
            (struct card_floor){true, now.is_listed, now.time, model->totals.bytes, now.driver, now.other};
}

static void apply_use(struct model *model, struct device_state *device, struct thread_state *thread,
                      const struct event *event)
{
    struct card *card = card_of(device);
    const struct block *object = event->handle ? event_block(model, thread->process, event) : NULL;
    uint64_t used = MIN(event->size, LARGEST_READING),
             rise = event->other ? less_by(used, event->other - 1) : 0;
    uint64_t rest = less_by(used, device->bytes + card->latest.idle_in_driver);
    bool is_first = !g_ptr_array_find(card->readers, thread->process, NULL);
    bool has_object = object && object->state == BLOCK_LIVE && object->site->class == SITE_OBJECTS &&
                      object->site->device == device->device->id;

    if (is_first)
        guess_first_context(card, thread->process, device->device->id, less_by(rest, rise));
    if (has_object && event->other)
        measure_object(card, object->site, rise, rest);
    else if (has_object && !is_first && site_has(object->site, TRAIT_CONTEXT))
        measure_object(card, object->site, LARGEST_CONTEXT, rest);
    divide(model, device, rest);
    add_work(card, thread, (uint64_t)MAX(event->result, 0));
    note_reading(model, device);
}

static bool is_reader(const struct card *card, uint32_t pid)
{
    FOR_EACH (struct process_state, process, card->readers)
        if (process->process->pid == pid)
            return true;
    return false;
}

/* Returns the pid by which the list knows the only traced process, or 0. If several are large enough to be
 * it, it is the one of its size, provided that the larger ones were there before it. */
static uint32_t find_host_pid(const struct card *card, const GArray *tenants, uint64_t traced)
{
    uint64_t ceiling = traced + sum_of_estimates(card) + LARGEST_CONTEXT, larger_bytes = 0;
    guint fitting = 0, larger = 0;
    uint32_t smallest = 0;

    FOR_EACH_VALUE (const struct tenant, tenant, tenants) {
        if (tenant->pid == card->host_pid)
            return tenant->pid;
        if (tenant->bytes < traced)
            continue;
        smallest = tenant->pid;
        fitting += tenant->bytes <= ceiling;
        larger += tenant->bytes > ceiling;
        larger_bytes += tenant->bytes > ceiling ? tenant->bytes : 0;
    }
    return fitting + larger == 1 || (fitting == 1 && larger_bytes <= card->found_in_use) ? smallest : 0;
}

/* In a container the driver lists the pids that the host knows. The traced processes are then only found if
 * they are all that is listed, or if there is one and its size gives it away. `tenants` are largest first. */
static bool take_out_own(struct card *card, GArray *tenants, uint64_t traced, uint64_t *own)
{
    guint by_pid = 0, kept = 0;

    FOR_EACH_VALUE (const struct tenant, tenant, tenants)
        by_pid += is_reader(card, tenant->pid);
    bool are_all_own = !by_pid && tenants->len == card->readers->len;
    card->host_pid = !by_pid && card->readers->len == 1 ? find_host_pid(card, tenants, traced) : 0;
    if (!by_pid && !are_all_own && !card->host_pid)
        return false;
    FOR_EACH_VALUE (const struct tenant, tenant, tenants) {
        if (are_all_own || (by_pid ? is_reader(card, tenant->pid) : tenant->pid == card->host_pid))
            *own += tenant->bytes;
        else
            g_array_index(tenants, struct tenant, kept++) = *tenant;
    }
    g_array_set_size(tenants, kept);
    return *own != 0;
}

static int largest_first(gconstpointer left, gconstpointer right)
{
    return DESCENDING(((const struct tenant *)left)->bytes, ((const struct tenant *)right)->bytes);
}

static void apply_tenant(struct model *model, struct device_state *device, struct thread_state *thread,
                         const struct event *event)
{
    struct card *card = card_of(device);
    struct tenant tenant = {(uint32_t)event->handle,
                            event->other ? model->job->texts->pdata[event->other] : NULL,
                            MIN(event->size, LARGEST_READING)};
    uint64_t traced = device->bytes + card->latest.idle_in_driver, own = 0;

    thread->listed = thread->listed ?: g_array_new(false, false, sizeof tenant);
    g_array_append_val(thread->listed, tenant);
    if (!(event->flags & EVENT_COMPLETE))
        return;
    g_clear_pointer(&card->tenants, g_array_unref);
    card->tenants = g_steal_pointer(&thread->listed);
    g_array_sort(card->tenants, largest_first);
    if (!card->latest.is_read || !take_out_own(card, card->tenants, traced, &own))
        return;
    card->listed_excess =
        (int64_t)MIN(less_by(own, traced), LARGEST_READING) - (int64_t)sum_of_estimates(card);
    card->latest.is_listed = true;
    card->latest.lacks_context = false;
    divide(model, device, card->latest.driver + card->latest.other);
    note_reading(model, device);
}

/* The blocks that a fold left out were on the device at the time, and must not pass for the driver's. */
static void apply_to_card(struct model *model, struct device_state *device, struct thread_state *thread,
                          const struct event *event)
{
    uint64_t missing = folded_missing_bytes(thread->process);

    device->bytes += missing;
    (event->operation == OPERATION_CARD_USE ? apply_use : apply_tenant)(model, device, thread, event);
    device->bytes -= missing;
}

/* With --from the older blocks are not counted, and would pass for something else. */
void apply_reading(struct model *model, struct thread_state *thread, const struct event *event)
{
    const struct process *process = thread->process->process;
    struct device_state *device = model_device(model, event_device(model->job, event));

    if (process->from || !process_window_holds(process, event->time))
        return;
    if (event->operation == OPERATION_POOL_SIZE)
        driver_pools_apply(model, thread->process, event);
    else if (device->selected && device->device->id)
        apply_to_card(model, device, thread, event);
}

/* What the driver held for the process goes with it. */
void cards_end_process(struct model *model, struct process_state *process)
{
    FOR_EACH (struct device_state, device, model->devices) {
        struct card *card = device ? device->card : NULL;
        if (!card || !g_ptr_array_remove(card->readers, process))
            continue;
        FOR_EACH (struct thread_state, thread, process->threads)
            if (thread->work_at_reading)
                add_work(card, thread, 0);
        card->listed_excess -= card->listed_excess / (card->readers->len + 1);
        for (guint i = card->sites->len; i--;)
            if (((struct site *)card->sites->pdata[i])->process == process)
                g_ptr_array_remove_index_fast(card->sites, i);
        int64_t left = (int64_t)sum_of_estimates(card) + card->listed_excess;
        divide(model, device, card->latest.other + MIN(card->latest.driver, (uint64_t)MAX(left, 0)));
    }
}
