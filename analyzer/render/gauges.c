#include "render/gauges.h"

#include "model/bindings.h"
#include "model/card.h"
#include "model/folded.h"
#include "read/folded.h"

/* The floors need this long to show a rise by their usual stretches. */
#define SHORTEST_PAST_NS (60 * UINT64_C(1000000000))

/* The bytes in use on one device, over time. */
struct device_past {
    uint64_t used;
    /* Those of processes that have ended. They come off only when something else happens, so that the last
     * picture of a run still shows how it grew. */
    uint64_t leaving, left_at;
    struct floors floors;
    bool is_folded;
};

struct gauges {
    struct model *model;
    bool keeps_ended;
    uint64_t shortages;
    GPtrArray *pasts;   /* struct device_past, by the device's id */
    GArray *site_bytes; /* what each site has added to its device's `used` */
    GPtrArray *kept;    /* struct device_gauges of the processes that count though their events are over */
};

static void free_device_gauges(gpointer data)
{
    struct device_gauges *gauges = data;

    if (!gauges)
        return;
    g_hash_table_unref(gauges->by_pool);
    g_hash_table_unref(gauges->by_stack);
    g_free(gauges);
}

/* The table has host memory first, and then each device by its id. */
static struct device_gauges *gauges_of(GPtrArray *table, const struct job *job, uint32_t device,
                                       bool on_device)
{
    struct device_gauges **entry = (struct device_gauges **)table_entry(table, on_device ? device + 1 : 0);

    if (!*entry) {
        *entry = g_new(struct device_gauges, 1);
        **entry = (struct device_gauges){.device = on_device ? job_device(job, device) : NULL,
                                         .by_pool = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                         .by_stack = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    }
    return *entry;
}

static void add(struct gauge *sum, struct gauge gauge)
{
    sum->used += gauge.used;
    sum->reserved += gauge.reserved;
}

static void add_under(GHashTable *table, gconstpointer key, struct gauge gauge)
{
    if (!g_hash_table_contains(table, key))
        g_hash_table_insert(table, (gpointer)key, g_new0(struct gauge, 1));
    add(g_hash_table_lookup(table, key), gauge);
}

static void add_sites(GPtrArray *table, const struct job *job, const struct process_state *process)
{
    FOR_EACH (const struct site, site, process->sites) {
        if (!site_is_backed(site) || !site->level.bytes)
            continue;
        struct device_gauges *gauges = gauges_of(table, job, site->device, site->on_device);
        struct gauge gauge = {site->level.bytes, site->level.bytes};
        FOR_EACH (const struct heap_state, heap, site->tenant ? process->pools->heaps : &(GPtrArray){0})
            gauge.used -= heap->idle_site == site ? MIN(heap->idle, gauge.used) : 0;
        add(&gauges->whole, gauge);
        add_under(gauges->by_stack, GUINT_TO_POINTER(site->stack), gauge);
    }
}

static void add_pools(GPtrArray *table, const struct job *job, const struct process_state *process)
{
    FOR_EACH (const struct heap_state, heap, process->pools->heaps) {
        struct gauge gauge = {heap->used + heap->sole_used,
                              MAX((int64_t)(heap->reserved + heap->sole_reserved), 0)};
        add_under(gauges_of(table, job, heap->place->device, heap->place->on_device)->by_pool,
                  heap->pool->name, gauge);
    }
}

/* The blocks of a driver's own pool are among the sites' already, but what it keeps idle is not. */
static void add_driver_pools(GPtrArray *table, const struct job *job, const struct process_state *process)
{
    const struct driver_pool *pool;
    GHashTableIter iterator;

    g_hash_table_iter_init(&iterator, process->driver_pools);
    while (g_hash_table_iter_next(&iterator, NULL, (gpointer *)&pool)) {
        if (!pool->row)
            continue;
        struct device_gauges *gauges = gauges_of(table, job, pool->place->device, true);
        add_under(gauges->by_pool, pool->row->name, (struct gauge){pool->used, pool->used + pool->idle});
        gauges->whole.reserved += pool->idle;
    }
}

static void add_process(GPtrArray *table, const struct job *job, const struct process_state *process)
{
    add_sites(table, job, process);
    if (process->pools)
        add_pools(table, job, process);
    if (process->driver_pools)
        add_driver_pools(table, job, process);
}

static void let_go(struct device_past *past)
{
    if (!past->leaving)
        return;
    past->used -= past->leaving;
    past->leaving = 0;
    floors_note(&past->floors, past->left_at, past->used);
}

static void change(struct gauges *gauges, const struct site *site, uint64_t bytes)
{
    if (!site->on_device)
        return;
    struct device_past **past = (struct device_past **)table_entry(gauges->pasts, site->device);
    *past = *past ?: g_new0(struct device_past, 1);
    if (site->index >= gauges->site_bytes->len)
        g_array_set_size(gauges->site_bytes, site->index + 1);
    g_array_index(gauges->site_bytes, uint64_t, site->index) += bytes;
    let_go(*past);
    (*past)->used += bytes;
    /* A fold keeps the blocks that lasted, and those pile up towards its end even if the use was steady. */
    bool is_coarse = process_is_coarse_at(site->process->process, gauges->model->now);
    (*past)->is_folded |= is_coarse;
    if (!is_coarse)
        floors_note(&(*past)->floors, gauges->model->now, (*past)->used);
    else if ((*past)->floors.has_begun)
        (*past)->floors = (struct floors){0};
}

static void accounted(void *gauges, G_GNUC_UNUSED struct model *model, const struct block *block, bool held)
{
    if (!block_tenant(block))
        change(gauges, block->site, held ? block_bytes(block) : -block_bytes(block));
}

static void became_slab(void *gauges, G_GNUC_UNUSED struct model *model, const struct block *block)
{
    change(gauges, block->site, -block_bytes(block));
}

static void failed(void *gauges, G_GNUC_UNUSED struct model *model, const struct event *event,
                   G_GNUC_UNUSED uint64_t size)
{
    ((struct gauges *)gauges)->shortages += (event->flags & EVENT_OUT_OF_MEMORY) != 0;
}

static void process_ending(void *state, struct model *model, const struct process_state *process)
{
    struct gauges *gauges = state;
    bool goes_on = process->process->end == END_RUNNING || process->process->end == END_CUT;

    if (goes_on || gauges->keeps_ended)
        add_process(gauges->kept, model->job, process);
    FOR_EACH (const struct site, site, process->sites) {
        uint64_t bytes = site->index < gauges->site_bytes->len
                             ? g_array_index(gauges->site_bytes, uint64_t, site->index)
                             : 0;
        if (goes_on || !bytes)
            continue;
        struct device_past *past = gauges->pasts->pdata[site->device];
        past->leaving += bytes;
        past->left_at = model->now;
    }
}

struct gauges *gauges_start(struct model *model, bool keeps_ended)
{
    struct gauges *gauges = g_new(struct gauges, 1);

    *gauges = (struct gauges){model,
                              keeps_ended,
                              0,
                              g_ptr_array_new_with_free_func(g_free),
                              g_array_new(false, true, sizeof(uint64_t)),
                              g_ptr_array_new_with_free_func(free_device_gauges)};
    model_observe(model, (struct observer){gauges, .accounted = accounted, .became_slab = became_slab,
                                           .failed = failed, .process_ending = process_ending});
    return gauges;
}

void gauges_free(struct gauges *gauges)
{
    g_ptr_array_unref(gauges->pasts);
    g_array_unref(gauges->site_bytes);
    g_ptr_array_unref(gauges->kept);
    g_free(gauges);
}

uint64_t gauges_shortages(const struct gauges *gauges)
{
    uint64_t count = gauges->shortages;

    FOR_EACH (const struct process_state, process, gauges->model->processes)
        count += process ? folded_missing_shortages(process) : 0;
    return count;
}

static void copy_gauge(gpointer key, gpointer gauge, gpointer table)
{
    add_under(table, key, *(struct gauge *)gauge);
}

GPtrArray *gauges_read(struct gauges *gauges, uint64_t now)
{
    const struct job *job = gauges->model->job;
    GPtrArray *table = g_ptr_array_new_with_free_func(free_device_gauges);

    FOR_EACH (const struct device_gauges, kept, gauges->kept) {
        if (!kept)
            continue;
        struct device_gauges *copy = gauges_of(table, job, kept->device ? kept->device->id : 0, kept->device);
        copy->whole = kept->whole;
        g_hash_table_foreach(kept->by_pool, copy_gauge, copy->by_pool);
        g_hash_table_foreach(kept->by_stack, copy_gauge, copy->by_stack);
    }
    FOR_EACH (const struct process_state, process, gauges->model->processes)
        if (process && !process->ended)
            add_process(table, job, process);
    FOR_EACH (struct device_past, past, gauges->pasts) {
        if (!past)
            continue;
        if (!gauges->keeps_ended)
            let_go(past);
        struct device_gauges *device = gauges_of(table, job, past_at, true);
        uint64_t end = past->leaving ? past->left_at : now;
        uint64_t detail_from = past->floors.has_begun ? past->floors.began : job_coarse_until(job);
        device->rise = floors_rise(&past->floors, end);
        device->is_rise_unknown =
            past->is_folded && !device->rise.per_second && end < detail_from + SHORTEST_PAST_NS;
    }
    for (guint at = table->len; at--;)
        if (!table->pdata[at])
            g_ptr_array_remove_index(table, at);
    return table;
}
