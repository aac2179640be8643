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
        (*state)->pools = model->indexed_depths ? process_pools_new() : NULL;
        (*state)->scopes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    }
    return *state;
}

struct device_state *model_new_device(struct model *model, uint32_t id)
{
    struct device_state *state = g_new0(struct device_state, 1);
    const char *wanted = model->selection.device;

    state->device = job_device(model->job, id);
    state->selected = !wanted || device_goes_by(state->device, wanted);
    *table_entry(model->devices, id) = state;
    return state;
}

G_GNUC_NO_INLINE struct thread_state *model_new_thread(struct model *model, uint32_t id)
{
    struct thread_state *state = g_new0(struct thread_state, 1);

    state->thread = job_thread(model->job, id);
    state->process = model_process(model, state->thread->process);
    state->start_time = model->now;
    g_ptr_array_add(state->process->threads, state);
    *table_entry(model->threads, id) = state;
    return state;
}

static enum site_class class_of(const struct job *job, const struct event *event,
                                const struct heap_state *heap)
{
    if (kind_has(job, event->kind, TRAIT_OBJECT) && !(heap && heap->process->pools->arriving))
        return SITE_OBJECTS;
    if (event->flags & EVENT_VIEW)
        return SITE_VIEWS;
    return heap ? SITE_POOL_MEMORY : SITE_DRIVER_MEMORY;
}

static struct footprint *add_footprint(struct process_state *process, uint16_t device)
{
    struct footprint footprint = {.next = process->footprints, .device = device};

    return process->footprints = g_memdup2(&footprint, sizeof footprint);
}

/* Returns the creation's site, and makes it the `first` of those with its stack. */
static G_GNUC_NO_INLINE struct site *find_site(struct model *model, struct process_state *process,
                                               const struct event *event, struct heap_state *heap,
                                               struct site **first)
{
    enum site_class class = class_of(model->job, event, heap);
    uint16_t device = heap ? heap->place->device : event_device(model->job, event);
    bool on_device =
        class <= SITE_POOL_MEMORY && (heap ? heap->place->on_device : !(event->flags & EVENT_HOST));

    for (struct site **link = first; *link;) {
        struct site *site = *link;
        if (site->process == process && site->call == event->call && site->device == device &&
            site->kind == event->kind && site->on_device == on_device && site->class == class &&
            site->heap == heap) {
            /* The list is long where thousands of processes share a stack, so the latest goes first. */
            if (link != first) {
                *link = site->next;
                site->next = *first;
                *first = site;
            }
            return site;
        }
        if (site->process->ended)
            *link = site->next;
        else
            link = &site->next;
    }
    struct site *site = g_new(struct site, 1);
    *site = (struct site){.stack = event->stack,
                          .call = event->call,
                          .device = device,
                          .kind = event->kind,
                          .class = class,
                          .on_device = on_device,
                          .index = model->sites->len,
                          .traits = model->job->kinds[event->kind].traits,
                          .process = process,
                          .device_state = model_device(model, device),
                          .footprint = process_footprint(process, device) ?: add_footprint(process, device),
                          .next = *first,
                          .heap = heap,
                          .first_thread = job_thread(model->job, event->thread)};
    *first = site;
    g_ptr_array_add(model->sites, site);
    g_ptr_array_add(process->sites, site);
    return site;
}

struct site *model_site(struct model *model, struct process_state *process, const struct event *event,
                        struct heap_state *heap)
{
    struct site **first = heap ? heap_sites(heap, event->stack)
                               : (struct site **)table_entry(model->sites_by_stack, event->stack);
    /* An object's class also depends on whether it is being bound. */
    bool is_as_before = *first && (*first)->latest_action == event->action && (*first)->process == process &&
                        !(heap && site_has(*first, TRAIT_OBJECT));

    if (!is_as_before)
        find_site(model, process, event, heap, first)->latest_action = event->action;
    return *first;
}

struct share *model_new_share(struct thread_state *thread, uint16_t device)
{
    struct share **link = &thread->shares;

    while (*link)
        link = &(*link)->next;
    *link = g_new(struct share, 1);
    **link = (struct share){.thread = thread, .device = device};
    return *link;
}

void scope_look_up(struct process_state *process, uint64_t scope)
{
    process->last_scope = scope;
    process->last_scope_count = g_hash_table_lookup(process->scopes, (gpointer)scope);
    if (!process->last_scope_count) {
        process->last_scope_count = g_new0(uint64_t, 1);
        g_hash_table_insert(process->scopes, (gpointer)scope, process->last_scope_count);
    }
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

static void change_objects(struct share *share, const struct site *site, uint64_t count)
{
    share->streams += site_has(site, TRAIT_STREAM) ? count : 0;
    share->contexts += site_has(site, TRAIT_CONTEXT) ? count : 0;
    share->peak_streams = MAX(share->peak_streams, share->streams);
    share->peak_contexts = MAX(share->peak_contexts, share->contexts);
}

static inline void change_totals(struct model *model, const struct site *site, uint64_t bytes)
{
    struct device_state *device = site->device_state;

    model->totals.bytes += bytes;
    if (model->totals.bytes > model->totals.peak_bytes) {
        model->totals.peak_bytes = model->totals.bytes;
        model->totals.peak_time = model->now;
    }
    if (!site->on_device)
        return;
    site->footprint->bytes += bytes;
    site->footprint->peak_bytes = MAX(site->footprint->peak_bytes, site->footprint->bytes);
    device->bytes += bytes;
    if (device->bytes > device->peak_bytes) {
        device->peak_bytes = device->bytes;
        device->peak_time = model->now;
        device->peak_stamp++;
    }
}

static inline void change_levels(struct site *site, struct share *share, uint64_t bytes, uint64_t count)
{
    const struct device_state *device = site->device_state;

    change_level(&site->level, device, bytes, count);
    if (site->on_device)
        change_level(&share->level, device, bytes, count);
}

void account_level(struct model *model, struct site *site, struct share *share, uint64_t bytes,
                   uint64_t count)
{
    change_levels(site, share, bytes, count);
    if (model->observes_levels)
        NOTIFY(model, changed, site, share, (int64_t)bytes);
}

/* The peak is only taken before a free, since a block may yet turn out to be a slab. */
static inline void change_demand(struct share *share, const struct site *site, uint64_t bytes, bool held)
{
    if (!held && share->demand > share->peak_demand) {
        share->peak_demand = share->demand;
        share->peak_demand_ordinal = site->process->ordinal;
    }
    share->demand += site->on_device ? bytes : 0;
}

static inline void change_driver_bytes(struct model *model, const struct site *site,
                                       struct thread_state *thread, uint64_t bytes)
{
    thread->bytes += bytes;
    thread->peak_bytes = MAX(thread->peak_bytes, thread->bytes);
    change_totals(model, site, bytes);
}

static G_GNUC_NO_INLINE void change_accounts(struct model *model, struct block *block, bool held)
{
    struct site *site = block->site;
    struct share *share = block_details(block)->share;
    uint64_t count = held ? 1 : UINT64_MAX, bytes = block_bytes(block) * count;

    block->accounted = held;
    site->live_count += count;
    if (!site_is_memory(site)) {
        change_objects(share, site, count);
        return;
    }
    uint64_t own_bytes = block_tenant(block) ? 0 : bytes;
    uint64_t driver_bytes = site->class == SITE_DRIVER_MEMORY ? bytes : 0;

    if (block_details(block)->nesting && !held)
        slab_account_inside(model, block, false);
    uint64_t earlier_peak = share->level.peak_bytes;
    site->live_bytes += bytes;
    account_level(model, site, share, own_bytes, count);
    change_demand(share, site, own_bytes, held);
    if (site->heap || block_details(block)->nesting)
        heap_account(model, block, count);
    /* Until here, a pool's new block was also counted as that pool's idle memory. */
    share->level.peak_bytes = MAX(earlier_peak, share->level.bytes);
    change_driver_bytes(model, site, share->thread, driver_bytes);
    if (model->observes_levels) {
        NOTIFY(model, accounted, block, held);
        NOTIFY(model, settled, site, (int64_t)driver_bytes);
    }
    if (block_details(block)->nesting && held)
        slab_account_inside(model, block, true);
}

/* What change_accounts() comes to for a driver's memory that is no slab, when nobody observes the levels. */
static inline __attribute__((always_inline)) void change_plainly(struct model *model, struct block *block,
                                                                 bool held)
{
    struct site *site = block->site;
    struct share *share = block_details(block)->share;
    uint64_t count = held ? 1 : UINT64_MAX, bytes = block->size * count;

    site->live_count += count;
    site->live_bytes += bytes;
    change_levels(site, share, bytes, count);
    change_demand(share, site, bytes, held);
    change_driver_bytes(model, site, share->thread, bytes);
    block->accounted = held;
}

static inline __attribute__((always_inline)) void set_accounted(struct model *model, struct block *block,
                                                                bool held)
{
    if (!block->selected || block->accounted == held)
        return;
    if (block->site->class == SITE_DRIVER_MEMORY && !block_details(block)->nesting && !model->observes_levels)
        change_plainly(model, block, held);
    else
        change_accounts(model, block, held);
}

void account_add(struct model *model, struct block *block)
{
    set_accounted(model, block, true);
}

void account_take_off(struct model *model, struct block *block)
{
    set_accounted(model, block, false);
}

static void empty_level(struct level *level, const struct device_state *device)
{
    change_level(level, device, -level->bytes, -level->count);
}

void account_process_end(struct model *model, struct process_state *process)
{
    NOTIFY(model, process_ending, process);
    FOR_EACH (struct site, site, process->sites) {
        empty_level(&site->level, site->device_state);
        if (site->class != SITE_DRIVER_MEMORY)
            continue;
        model->totals.live_bytes += site->live_bytes;
        model->totals.live_count += site->live_count;
        change_totals(model, site, -site->live_bytes);
    }
    FOR_EACH (struct thread_state, thread, process->threads) {
        thread->end_time = thread->ended ? thread->end_time : process->process->end_time;
        for (struct share *share = thread->shares; share; share = share->next)
            empty_level(&share->level, model_device(model, share->device));
    }
    if (process->pools)
        heaps_end_process(process);
    process->ended = true;
    NOTIFY(model, process_ended, process);
}
