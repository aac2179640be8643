/* A driver's own pools, such as CUDA's stream-ordered ones. The trace has each of their blocks, and now and
 * then a reading of what they have reserved. */
#include "model/card_events.h"

#define LARGEST_POOL (1ULL << 50)

static struct driver_pool *pool_of(struct process_state *process, uint64_t handle)
{
    process->driver_pools = process->driver_pools ?: g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct driver_pool *pool = g_hash_table_lookup(process->driver_pools, (gpointer)handle);

    if (!pool) {
        pool = g_new0(struct driver_pool, 1);
        g_hash_table_insert(process->driver_pools, (gpointer)handle, pool);
    }
    return pool;
}

/* The handle of a pool that has ended can be given to a new one. Blocks can outlive their pool, and then keep
 * its account open. */
static void renew_if_closed(struct driver_pool *pool)
{
    if (!pool->is_closed)
        return;
    pool->is_closed = false;
    pool->threshold = pool->threshold_stack = 0;
    if (!pool->used)
        *pool = (struct driver_pool){0};
}

static struct pool *row_named(struct model *model, const char *name)
{
    FOR_EACH (struct pool, row, model->driver_pools)
        if (row->name == name)
            return row;
    struct pool row = {.name = name, .devices = g_ptr_array_new_with_free_func(g_free)};
    g_ptr_array_add(model->driver_pools, g_memdup2(&row, sizeof row));
    return model->driver_pools->pdata[model->driver_pools->len - 1];
}

static struct pool_device *place_in(struct pool *row, uint16_t device)
{
    FOR_EACH (struct pool_device, place, row->devices)
        if (place->device == device)
            return place;
    struct pool_device place = {.device = device, .on_device = true};
    g_ptr_array_add(row->devices, g_memdup2(&place, sizeof place));
    return row->devices->pdata[row->devices->len - 1];
}

static void resize(struct model *model, struct driver_pool *pool, uint64_t used, uint64_t reserved)
{
    uint64_t idle = reserved - MIN(reserved, used);

    if (!pool->row)
        return;
    struct pool_figures *both[] = {&pool->row->figures, &pool->place->figures};
    for (size_t i = 0; i < G_N_ELEMENTS(both); i++) {
        both[i]->used += used - pool->used;
        both[i]->reserved += used + idle - (pool->used + pool->idle);
        both[i]->peak_used = MAX(both[i]->peak_used, both[i]->used);
        both[i]->peak_reserved = MAX(both[i]->peak_reserved, both[i]->reserved);
    }
    if (idle != pool->idle)
        card_change_idle(model, pool->place->device, idle - pool->idle);
    pool->used = used;
    pool->idle = idle;
}

static void allocated(void *state, struct model *model, const struct block *block, const struct event *event)
{
    const struct site *site = block->site;

    (void)state;
    if (!(event->flags & EVENT_FROM_POOL) || !block_details(block)->scope)
        return;
    struct driver_pool *pool = pool_of(site->process, block_details(block)->scope);
    renew_if_closed(pool);
    if (!pool->row) {
        bool serves_plans = block_details(block)->scope == plan_pool_of(site->device);
        g_autofree char *name = g_strdup_printf("%s %s", model->job->kinds[site->kind].api,
                                                serves_plans ? "graphs" : "stream-ordered");
        pool->name = job_string(model->job, name, strlen(name));
        pool->row = row_named(model, pool->name);
        pool->place = place_in(pool->row, site->device);
        pool->first_stack = site->stack;
    }
    pool->row->figures.allocations++;
    pool->place->figures.allocations++;
    resize(model, pool, pool->used + block->size, pool->used + pool->idle);
}

/* Until the next reading a pool is taken to keep what its threshold allows, or what it had at the last. One
 * that was never read may have been trimmed unseen, as under attach. */
static void freed(void *state, struct model *model, const struct block *block, const struct event *event)
{
    GHashTable *pools = block && block_details(block)->scope ? block->site->process->driver_pools : NULL;
    struct driver_pool *pool =
        pools ? g_hash_table_lookup(pools, (gpointer)block_details(block)->scope) : NULL;

    (void)state, (void)event;
    if (!pool)
        return;
    uint64_t kept = pool->is_read && !pool->is_closed ? MAX(pool->threshold, pool->last_read) : 0;
    resize(model, pool, pool->used - MIN(pool->used, block->size), MIN(pool->used + pool->idle, kept));
}

/* Most runs have no such pool, and then nothing needs to hear of their every allocation. */
void driver_pools_listen(struct model *model)
{
    if (!model->hears_driver_pools)
        model_observe(model, (struct observer){.allocated = allocated, .freed = freed});
    model->hears_driver_pools = true;
}

static bool is_made_by_program(struct model *model, struct process_state *process, const struct event *event)
{
    const struct block *object = event_block(model, process, event);

    return object && object->state == BLOCK_LIVE;
}

void driver_pools_apply(struct model *model, struct process_state *process, const struct event *event)
{
    uint64_t handle =
        event->handle == PLAN_POOL ? plan_pool_of(event_device(model->job, event)) : event->handle;
    struct driver_pool *pool = pool_of(process, handle);

    if (event->operation == OPERATION_POOL_THRESHOLD) {
        const struct block *object = event_block(model, process, event);
        renew_if_closed(pool);
        pool->maker = object && object->state == BLOCK_LIVE ? object->site : NULL;
        pool->threshold = event->size;
        pool->threshold_stack = event->stack;
        return;
    }
    pool->is_read = true;
    pool->trimmer = event->call;
    pool->last_read = MIN(event->size, LARGEST_POOL);
    resize(model, pool, pool->used, pool->last_read);
    pool->is_closed = event->flags & EVENT_COMPLETE;
    /* Only a pool that the program did not make can turn out to be still there. */
    if (pool->is_closed && !pool->used && is_made_by_program(model, process, event))
        g_hash_table_remove(process->driver_pools, (gpointer)handle);
}

void driver_pools_end_process(struct model *model, struct process_state *process)
{
    GHashTableIter iterator;
    gpointer value;

    if (!process->driver_pools)
        return;
    for (g_hash_table_iter_init(&iterator, process->driver_pools);
         g_hash_table_iter_next(&iterator, NULL, &value);) {
        struct driver_pool *pool = value;
        if (!pool->row)
            continue;
        struct pool_figures *both[] = {&pool->row->figures, &pool->place->figures};
        for (size_t i = 0; i < G_N_ELEMENTS(both); i++) {
            both[i]->left_used += pool->used;
            both[i]->left_reserved += pool->used + pool->idle;
        }
        if (pool->maker && pool->idle)
            card_add_left_idle(model, pool->maker, pool->idle);
        resize(model, pool, 0, 0);
    }
    g_clear_pointer(&process->driver_pools, g_hash_table_unref);
}

static uint64_t idle_now(const struct site *maker)
{
    uint64_t idle = 0;
    GHashTableIter iterator;
    gpointer value;

    if (!maker->process->driver_pools)
        return 0;
    for (g_hash_table_iter_init(&iterator, maker->process->driver_pools);
         g_hash_table_iter_next(&iterator, NULL, &value);) {
        const struct driver_pool *pool = value;
        idle += pool->maker == maker ? pool->idle : 0;
    }
    return idle;
}

uint64_t driver_pools_idle_of(struct model *model, const struct site *maker)
{
    return idle_now(maker) + card_left_idle(model, maker);
}

struct driver_pool driver_pool_idlest(const struct model *model, uint32_t device)
{
    struct driver_pool idlest = {0};
    GHashTableIter iterator;
    gpointer value;

    FOR_EACH (struct process_state, process, model->processes) {
        if (!process || !process->driver_pools)
            continue;
        for (g_hash_table_iter_init(&iterator, process->driver_pools);
             g_hash_table_iter_next(&iterator, NULL, &value);) {
            const struct driver_pool *pool = value;
            if (pool->row && pool->place->device == device && pool->idle > idlest.idle)
                idlest = *pool;
        }
    }
    idlest.makers_idle = idlest.maker ? idle_now(idlest.maker) : 0;
    return idlest;
}
