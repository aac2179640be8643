/* Who holds how much: sites, threads, devices, and all together. */
#include "model/internal.h"

struct process_state *model_process(struct model *model, const struct process *process)
{
    struct process_state **state = (struct process_state **)table_entry(model->processes, process->id);

    if (!*state) {
        *state = g_new0(struct process_state, 1);
        (*state)->process = model->job->processes->pdata[process->id];
        (*state)->sites = g_ptr_array_new();
        (*state)->threads = g_ptr_array_new();
        (*state)->plans = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
        (*state)->scopes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        (*state)->to = UINT64_MAX;
    }
    return *state;
}

struct device_state *model_new_device(struct model *model, uint32_t id)
{
    struct device_state *state = g_new0(struct device_state, 1);
    const char *wanted = model->selection.device;

    state->device = job_device(model->job, id);
    state->selected = !wanted || g_ascii_strcasecmp(wanted, state->device->label) == 0 ||
                      (state->device->uuid && g_ascii_strcasecmp(wanted, state->device->uuid) == 0);
    *table_entry(model->devices, id) = state;
    return state;
}

struct thread_state *model_new_thread(struct model *model, uint32_t id)
{
    struct thread_state *state = g_new0(struct thread_state, 1);

    state->thread = job_thread(model->job, id);
    state->process = model_process(model, state->thread->process);
    state->start_time = model->now;
    g_ptr_array_add(state->process->threads, state);
    *table_entry(model->threads, id) = state;
    return state;
}

struct site *model_site(struct model *model, struct process_state *process, const struct event *event,
                        uint16_t device)
{
    struct site **first = (struct site **)table_entry(model->sites_by_stack, event->stack);
    bool in_pool = job_heap(model->job, event->heap)->pool;
    bool counted =
        !(event->flags & EVENT_VIEW) && !kind_has(model->job, event->kind, TRAIT_OBJECT) && !in_pool;
    bool on_device = counted && !(event->flags & EVENT_HOST);

    for (struct site **link = first; *link;) {
        struct site *site = *link;
        if (site->process == process && site->call == event->call && site->device == device &&
            site->kind == event->kind && site->on_device == on_device && site->counted == counted)
            return site;
        /* Keeps the search short when thousands of processes share a stack. */
        if (site->process->ended)
            *link = site->next;
        else
            link = &site->next;
    }
    struct site *site = g_new(struct site, 1);
    *site = (struct site){.stack = event->stack,
                          .call = event->call,
                          .device = device,
                          .traits = model->job->kinds[event->kind].traits,
                          .in_pool = in_pool,
                          .kind = event->kind,
                          .on_device = on_device,
                          .counted = counted,
                          .index = model->sites->len,
                          .process = process,
                          .next = *first,
                          .first_thread = job_thread(model->job, event->thread)};
    *first = site;
    g_ptr_array_add(model->sites, site);
    g_ptr_array_add(process->sites, site);
    return site;
}

struct share *model_share(struct thread_state *thread, uint16_t device)
{
    struct share **link = &thread->shares;

    while (*link && (*link)->device != device)
        link = &(*link)->next;
    if (!*link) {
        *link = g_new(struct share, 1);
        **link = (struct share){.thread = thread, .device = device};
    }
    return *link;
}

uint64_t *scope_count(struct process_state *process, uint64_t scope)
{
    if (scope != process->last_scope) {
        process->last_scope = scope;
        process->last_scope_count = g_hash_table_lookup(process->scopes, (gpointer)scope);
        if (!process->last_scope_count) {
            process->last_scope_count = g_new0(uint64_t, 1);
            g_hash_table_insert(process->scopes, (gpointer)scope, process->last_scope_count);
        }
    }
    return process->last_scope_count;
}

static inline void change_level(struct level *level, const struct device_state *device, uint64_t bytes,
                                uint64_t count)
{
    if (level->peak_stamp != device->peak_stamp) {
        level->peak_stamp = device->peak_stamp;
        level->bytes_at_peak = level->bytes;
        level->count_at_peak = level->count;
    }
    level->bytes += bytes;
    level->count += count;
    level->peak_bytes = MAX(level->peak_bytes, level->bytes);
}

static void change_pool(struct pool *pool, bool is_slab, uint64_t bytes, uint64_t count)
{
    *(is_slab ? &pool->reserved_bytes : &pool->used_bytes) += bytes;
    pool->live_count += is_slab ? 0 : count;
    pool->peak_used_bytes = MAX(pool->peak_used_bytes, pool->used_bytes);
    pool->peak_reserved_bytes = MAX(pool->peak_reserved_bytes, pool->reserved_bytes);
}

static void change_objects(struct share *share, const struct site *site, uint64_t count)
{
    share->streams += site_has(site, TRAIT_STREAM) ? count : 0;
    share->contexts += site_has(site, TRAIT_CONTEXT) ? count : 0;
    share->peak_streams = MAX(share->peak_streams, share->streams);
    share->peak_contexts = MAX(share->peak_contexts, share->contexts);
}

static inline void change_totals(struct model *model, const struct site *site, struct device_state *device,
                                 uint64_t bytes)
{
    model->totals.bytes += bytes;
    if (model->totals.bytes > model->totals.peak_bytes) {
        model->totals.peak_bytes = model->totals.bytes;
        model->totals.peak_time = model->now;
    }
    device->bytes += site->on_device ? bytes : 0;
    if (device->bytes > device->peak_bytes) {
        device->peak_bytes = device->bytes;
        device->peak_time = model->now;
        device->peak_moment = model->events;
        device->peak_stamp++;
    }
}

/* Taking off is adding the two's complement. */
void account(struct model *model, struct block *block, bool held)
{
    if (!block->selected || block->accounted == held)
        return;
    struct site *site = block->site;
    struct device_state *device = model->devices->pdata[site->device];
    uint64_t count = held ? 1 : UINT64_MAX, bytes = block->view ? 0 : block->size * count;

    block->accounted = held;
    change_level(&site->level, device, bytes, count);
    if (site->pool)
        change_pool(site->pool, site->counted, bytes, count);
    if (!site->counted) {
        change_objects(block->share, site, count);
        return;
    }
    struct thread_state *thread = block->share->thread;
    thread->bytes += bytes;
    thread->peak_bytes = MAX(thread->peak_bytes, thread->bytes);
    if (site->on_device)
        change_level(&block->share->level, device, bytes, count);
    change_totals(model, site, device, bytes);
    if (model->observes_changes)
        NOTIFY(model, changed, site, block->share, (int64_t)bytes);
}

void account_process_end(struct model *model, struct process_state *process)
{
    FOR_EACH (struct site, site, process->sites) {
        struct device_state *device = model_device(model, site->device);
        uint64_t bytes = site->level.bytes;
        if (!site->counted || !site->level.count)
            continue;
        model->totals.live_bytes += bytes;
        model->totals.live_count += site->level.count;
        change_level(&site->level, device, -bytes, -site->level.count);
        change_totals(model, site, device, -bytes);
    }
    FOR_EACH (struct thread_state, thread, process->threads) {
        thread->end_time = thread->ended ? thread->end_time : process->process->end_time;
        for (struct share *share = thread->shares; share; share = share->next)
            change_level(&share->level, model_device(model, share->device), -share->level.bytes,
                         -share->level.count);
    }
    process->ended = true;
    NOTIFY(model, process_ended, process);
}
