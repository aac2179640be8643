/* A block's creation, its references, and its end. */
#include "model/folded.h"
#include "model/internal.h"

/* Takes a live block out of everything that counts or lists it. */
static inline void withdraw(struct model *model, struct block *block)
{
    struct process_state *process = block->site->process;

    account(model, block, false);
    if (process->pools)
        addresses_remove(model, block);
    if (!block->view && block_details(block)->scope)
        --*scope_count(process, block_details(block)->scope);
}

/* Ends the bindings of a block that has a nesting, and the blocks that lie in it. Those that are still out
 * when their slab is freed are no leak. */
static G_GNUC_NO_INLINE void end_contents(struct model *model, struct block *block, const struct event *event)
{
    bindings_end(model, block, event);
    for (struct block *inside; (inside = slab_first_block(model, block));) {
        block_note_unreturned(&model->blocks, inside);
        block_end(model, inside, event);
    }
}

static void end_one(struct model *model, struct block *block, const struct event *event)
{
    struct site *site = block->site;
    bool was_bound = block_was_bound(block);

    if (site->names)
        names_note_end(block);
    if (block_details(block)->nesting)
        end_contents(model, block, event);
    if (site->heap)
        slab_leave(model, block);
    if (block->state == BLOCK_LIVE)
        withdraw(model, block);
    if (block->selected) {
        site->frees++;
        model->totals.frees += site->class == SITE_DRIVER_MEMORY;
        /* The end of a bound object counts as that of its memory. */
        if (!was_bound)
            steps_note_end(block, event ? event->stack : 0);
        /* A block that still has references only goes with its slab or its context. */
        if (event && site_is_memory(site) && !block_details(block)->references) {
            notify_of_block(model, model->hear_freed, block, event);
            if (block->watched)
                NOTIFY(model, outlived, block, event);
        }
    }
    block_retire(&model->blocks, block);
}

void block_end(struct model *model, struct block *block, const struct event *event)
{
    while (block) {
        struct block *parent = view_parent(model, block);

        end_one(model, block, event);
        if (parent)
            block_own_details(&model->blocks, parent)->holders--;
        block = parent && !block_is_held(parent) && !block_details(parent)->open_releases ? parent : NULL;
    }
}

/* A heap gives a handle out again only when it is done with the old block, whatever we thought. */
G_GNUC_NO_INLINE void block_displace(struct model *model, struct block *old)
{
    if (old->state == BLOCK_LIVE && !block_details(old)->open_releases) {
        /* A pool may give an empty block the same address as the next, and take both back. */
        if (block_details(old)->heap)
            block_note_unreturned(&model->blocks, old);
        struct block_details *details = block_own_details(&model->blocks, old);
        details->references = details->maps = 0;
        if (!block_details(old)->holders)
            block_end(model, old, NULL);
    }
    block_unlist(&model->blocks, old);
}

static void note_creation(struct model *model, struct thread_state *thread, struct block *block,
                          const struct event *event)
{
    struct site *site = block->site;
    struct share *share = block_details(block)->share;

    thread->process->first_time = thread->process->first_time ?: MAX(event->time, 1);
    site->allocations++;
    site->allocated_bytes += block->size;
    steps_note_creation(thread, block);
    if (thread->process->folded)
        folded_note_creation(block);
    account(model, block, true);
    share->streams_made += site_has(site, TRAIT_STREAM);
    if (!site_is_memory(site))
        return;
    thread->allocations_at[site->heap != NULL]++;
    share->allocations++;
    share->device_allocations += site->on_device;
    if (site->heap) {
        bool is_new = !process_inherits(thread->process->process, event->time);
        site->heap->pool->figures.allocations += is_new;
        site->heap->place->figures.allocations += is_new;
    } else {
        model->totals.allocations++;
        model->totals.allocated_bytes += block->size;
        thread->allocations++;
        thread->last_block = block_index(&model->blocks, block);
    }
    if (G_UNLIKELY(site->allocations == 1))
        NOTIFY(model, site_began, block);
    notify_of_block(model, model->hear_allocated, block, event);
}

static bool reopens(const struct block *block, const struct event *event)
{
    return block->state == BLOCK_LIVE && block->view && (event->flags & EVENT_VIEW) && !event->other &&
           block_details(block)->references > block_details(block)->open_releases &&
           site_has(block->site, TRAIT_REOPENS);
}

static void attach_to_parent(struct model *model, struct block *view, uint64_t handle)
{
    struct block_key key = {handle, block_details(view)->process, 0,
                            (uint8_t)model->job->kinds[block_details(view)->kind].parent};
    struct block *parent = block_find(&model->blocks, key);

    if (parent && parent != view && parent->state == BLOCK_LIVE) {
        block_own_details(&model->blocks, view)->parent = block_index(&model->blocks, parent);
        block_own_details(&model->blocks, parent)->holders++;
    }
}

static inline void add_details(struct model *model, struct thread_state *thread, struct block *block,
                               const struct event *event, struct placement placement)
{
    const struct site *site = block->site;
    struct details_key key = {.share = model_share(thread, site->device),
                              .range =
                                  thread->process->ranges ? ranges_id_for(model, thread, site->stack) : 0,
                              .kind = site->kind};
    struct block_details **latest = &key.share->latest_details[site->class];

    if (placement.heap) {
        key.heap = event->heap;
        key.depth = block_depth(placement.slab) + 1;
        latest = &placement.heap->latest_details;
    } else if (site->class != SITE_VIEWS) {
        key.scope = event->other;
    }
    if (!*latest || !details_have_key(*latest, key))
        *latest = details_for(&model->blocks, key);
    block->details = *latest;
}

void apply_create(struct model *model, struct thread_state *thread, const struct event *event)
{
    struct process_state *process = thread->process;
    struct block_key key = event_key(model, process, event);
    struct block *block = block_find(&model->blocks, key);

    if (block && block->state == BLOCK_FREED) {
        block_reuse(&model->blocks, block);
    } else if (block && reopens(block, event)) {
        block_own_details(&model->blocks, block)->references++;
        return;
    } else {
        if (block)
            block_displace(model, block);
        block = block_add(&model->blocks, key);
    }
    block->size = event->size;
    struct placement placement = key.heap ? slab_place(model, thread, block, event) : (struct placement){0};
    struct heap_state *heap = placement.heap;
    struct site *site = model_site(model, process, event, heap);
    struct device_state *device = site->device_state;

    block->state = BLOCK_LIVE;
    block->view = site->class == SITE_VIEWS;
    block->watched = event->flags & EVENT_WATCHED;
    block->site = site;
    block->born.time = event->time;
    block->born.ordinal = ++process->ordinal;
    add_details(model, thread, block, event, placement);
    if (heap)
        slab_enter(model, block, placement);
    block->selected = device->selected && process_window_holds(process->process, event->time);
    device->touched |= device->selected && site->device;
    model->totals.seen += device->selected && site_is_memory(site);
    if (event->other && block->view) {
        attach_to_parent(model, block, event->other);
    } else if (event->other && !heap) {
        ++*scope_count(process, block_details(block)->scope);
    }
    if (!heap && process->process->sole_pool)
        slab_declare(model, block);
    if (process->pools) {
        addresses_add(model, block);
        if (site->tenant && !site->has_several_tenants)
            heap_claim(model, site->tenant, block, false);
    }
    if (block->selected)
        note_creation(model, thread, block, event);
}

void apply_reference(struct model *model, struct thread_state *thread, const struct event *event)
{
    struct block *block = event_block(model, thread->process, event);

    /* The driver knows a handle that we thought gone, so it is not the block that we knew. */
    if (block && block->state == BLOCK_FREED && event->operation == OPERATION_RETAIN)
        block_unlist(&model->blocks, block);
    if (!block || block->state != BLOCK_LIVE)
        return;
    if (event->operation == OPERATION_UNMAP) {
        block_own_details(&model->blocks, block)->maps -= block_details(block)->maps > 0;
        if (!block_is_held(block) && !block_details(block)->open_releases)
            block_end(model, block, event);
        return;
    }
    if (event->operation == OPERATION_RETAIN)
        block_own_details(&model->blocks, block)->references++;
    else
        block_own_details(&model->blocks, block)->maps += block_details(block)->maps < UINT16_MAX;
    account(model, block, true);
    if (block->site->class != SITE_OBJECTS)
        block_touch(&model->blocks, block, event->operation, event->stack);
}

/* The program did not give back the blocks inside a slab either, so they share its fate. */
static void reclaim(struct model *model, struct block *block)
{
    FOR_EACH_INSIDE (inside, model, block)
        reclaim(model, inside);
    withdraw(model, block);
    block->state = BLOCK_RECLAIMED;
}

/* Blocks born after the context's end was asked for belong to a new context with the same handle. */
void reclaim_context(struct model *model, struct process_state *process, const struct event *release,
                     uint64_t ordinal)
{
    const uint64_t *left = release->handle ? scope_count(process, release->handle) : NULL;

    for (uint32_t at = 1; left && *left && at < model->blocks.count; at++) {
        struct block *block = model_block(model, at);
        if (block->state != BLOCK_LIVE || block->view || block_details(block)->scope != release->handle ||
            block->site->process != process || block->born.ordinal > ordinal ||
            block_details(block)->open_releases || block_details(block)->holders)
            continue;
        if (!site_is_memory(block->site)) {
            block_end(model, block, release);
            continue;
        }
        reclaim(model, block);
        model->totals.reclaimed_count += block->selected;
        model->totals.reclaimed_bytes += block->selected ? block->size : 0;
    }
}
