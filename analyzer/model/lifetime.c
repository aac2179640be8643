/* A block's life: its creation, its references, and the ways in which it ends. */
#include "model/internal.h"

static bool is_held(const struct block *block)
{
    return block->references || block->holders || block->maps;
}

static void leave_scope(struct process_state *process, struct block *block)
{
    if (block->scope && !block->site->in_pool && block->state == BLOCK_LIVE)
        --*scope_count(process, block->scope);
}

/* Ends the block, and the parents that only it kept alive. Without `event`, nobody was seen to free it. */
static void finish(struct model *model, struct block *block, const struct event *event)
{
    struct process_state *process = block->site->process;

    while (block) {
        struct block *parent = block->view && block->parent ? &model->blocks[block->parent] : NULL;

        account(model, block, false);
        leave_scope(process, block);
        process->frees += !block->view;
        if (block->selected) {
            block->site->frees++;
            model->totals.frees += block->site->counted;
        }
        if (event && block->selected && block->site->counted)
            NOTIFY(model, freed, block, event);
        block_bury(model, block);
        if (parent)
            parent->holders--;
        block = parent && !is_held(parent) && !parent->open_releases ? parent : NULL;
    }
}

/* A driver gives a handle out again only when it is done with the old block, whatever we thought. */
static void displace(struct model *model, struct block *old)
{
    if (old->state == BLOCK_LIVE && !old->open_releases) {
        old->references = old->maps = 0;
        if (!old->holders)
            finish(model, old, NULL);
    }
    block_unlist(model, old);
}

static void note_creation(struct model *model, struct thread_state *thread, struct block *block,
                          const struct event *event)
{
    struct site *site = block->site;
    struct share *share = block->share;

    site->allocations++;
    site->allocated_bytes += block->size;
    account(model, block, true);
    if (site->level.count > site->growth.peak_count)
        growth_rise(&site->growth, block->born, thread->process->frees, site->frees);
    share->streams_made += site_has(site, TRAIT_STREAM);
    if (!site->counted)
        return;
    model->totals.allocations++;
    model->totals.allocated_bytes += block->size;
    share->allocations++;
    thread->allocations++;
    thread->last_block = block_index(model, block);
    NOTIFY(model, allocated, block, event);
}

void apply_create(struct model *model, struct thread_state *thread, const struct event *event)
{
    struct process_state *process = thread->process;
    uint32_t id = process->process->id;
    struct block *block = block_find(model, id, event->kind, event->handle);
    bool view = event->flags & EVENT_VIEW;

    /* Opening the same import again is counted by the driver. */
    if (block && view && !event->other && block->view && block->references > block->open_releases &&
        block->state == BLOCK_LIVE && site_has(block->site, TRAIT_REOPENS)) {
        block->references++;
        return;
    }
    if (block && block->state == BLOCK_FREED) {
        block_reset(model, block);
    } else {
        if (block)
            displace(model, block);
        block = block_add(model, id, event->kind, event->handle);
    }
    struct device_state *device = model_device(model, event_device(model->job, event));
    struct block *parent = view && event->other
                               ? block_find(model, id, model->job->kinds[event->kind].parent, event->other)
                               : NULL;

    block->state = BLOCK_LIVE;
    block->references = 1;
    block->view = view;
    block->size = event->size;
    block->site = model_site(model, process, event, event_device(model->job, event));
    block->share = model_share(thread, event_device(model->job, event));
    block->born = (struct instant){event->time, ++process->ordinal};
    block->thread_ordinal = (uint32_t)thread->allocations;
    block->selected = device->selected && event->time >= process->from && event->time <= process->to;
    device->touched |= device->selected && event_device(model->job, event);
    model->totals.seen +=
        device->selected && (block->site->counted || job_heap(model->job, event->heap)->pool);
    if (parent && parent->state == BLOCK_LIVE) {
        block->parent = block_index(model, parent);
        parent->holders++;
    }
    if (job_heap(model->job, event->heap)->pool) {
        pool_adopt(model, thread, block, event);
    } else if (!view && event->other) {
        block->scope = event->other;
        ++*scope_count(process, block->scope);
    }
    if (!block->selected)
        return;
    process->first = process->first.ordinal ? process->first : block->born;
    process->last = block->born;
    note_creation(model, thread, block, event);
}

void apply_reference(struct model *model, struct thread_state *thread, const struct event *event)
{
    struct block *block = block_find(model, thread->process->process->id, event->kind, event->handle);

    /* The driver knows a handle that we thought gone, so it is not the block that we knew. */
    if (block && block->state == BLOCK_FREED && event->operation == OPERATION_RETAIN)
        block_unlist(model, block);
    if (!block || block->state != BLOCK_LIVE)
        return;
    if (event->operation == OPERATION_UNMAP) {
        block->maps -= block->maps > 0;
        if (!is_held(block) && !block->open_releases)
            finish(model, block, event);
        return;
    }
    if (event->operation == OPERATION_RETAIN)
        block->references++;
    else
        block->maps += block->maps < UINT16_MAX;
    account(model, block, true);
    if (!kind_has(model->job, block->kind, TRAIT_OBJECT))
        block_touch(block, event->operation, event->stack);
}

/* Blocks born after the context's end was asked for belong to a new context with the same handle. */
static void reclaim(struct model *model, struct process_state *process, const struct open_release *release)
{
    uint64_t *left = release->event.handle ? scope_count(process, release->event.handle) : NULL;

    for (uint32_t at = 1; left && *left && at < model->block_count; at++) {
        struct block *block = &model->blocks[at];
        if (block->state != BLOCK_LIVE || block->scope != release->event.handle ||
            block->site->process != process || block->site->in_pool ||
            block->born.ordinal > release->ordinal || block->open_releases || block->holders)
            continue;
        if (!block->site->counted) {
            finish(model, block, NULL);
            continue;
        }
        account(model, block, false);
        leave_scope(process, block);
        block->state = BLOCK_RECLAIMED;
        model->totals.reclaimed_count += block->selected;
        model->totals.reclaimed_bytes += block->selected ? block->size : 0;
    }
}

static void suspect(struct open_release *release, enum suspicion suspicion, const struct block *block)
{
    release->suspicion = suspicion;
    release->site_stack = block->site->stack;
    release->earlier_free_stack = block->free_stack;
    release->block_size = block->view ? 0 : block->size;
    release->block_kind = block->kind;
    release->block_device = block->site->device;
}

/* The bytes come off now, because another thread may be given them before the call returns. */
static void open_release(struct model *model, struct process_state *process, struct open_release *release)
{
    const struct event *event = &release->event;
    struct block *block = block_find(model, process->process->id, event->kind, event->handle), *other;

    if (block && block->state == BLOCK_LIVE && block->references > block->open_releases &&
        block->open_releases < UINT16_MAX) {
        release->block = block_index(model, block);
        block->free_stack = event->stack;
        if (++block->open_releases == block->references && !block->holders && !block->maps)
            account(model, block, false);
    } else if (kind_has(model->job, event->kind, TRAIT_OBJECT) || job_heap(model->job, event->heap)->pool) {
        return;
    } else if ((other = block_find_memory(model, process->process->id, event->handle, event->kind))) {
        suspect(release, SUSPECT_WRONG_FREE, other);
    } else if (!block) {
        release->suspicion = SUSPECT_UNKNOWN_FREE;
    } else if (block->state != BLOCK_RECLAIMED) {
        suspect(release, SUSPECT_DOUBLE_FREE, block);
    }
}

static void close_known(struct model *model, struct block *block, const struct event *event, bool freed)
{
    block->open_releases--;
    if (freed) {
        block->references -= block->references > 0;
        if (block->touches)
            block_touch(block, OPERATION_RELEASE, event->stack);
    } else {
        block->free_error = event->result;
    }
    if (!is_held(block) && !block->open_releases)
        finish(model, block, event);
    else if (!freed)
        account(model, block, true);
}

/* The runtime's teardown can come before a destructor's free, and the program is not to blame for that. */
static void free_after_shutdown(struct model *model, struct process_state *process, const struct event *event)
{
    struct block *block = block_find(model, process->process->id, event->kind, event->handle);

    if (!block || block->state != BLOCK_RECLAIMED)
        return;
    model->totals.reclaimed_count -= block->selected;
    model->totals.reclaimed_bytes -= block->selected ? block->size : 0;
    finish(model, block, event);
}

static void close_suspect(struct model *model, struct thread_state *thread,
                          const struct open_release *release, bool returned)
{
    const struct event *event = &release->event;
    struct process_state *process = thread->process;
    bool accepted = returned && !event->result && !(event->flags & EVENT_UNCHECKED);

    if (process->process->omissions & OMITS_OUTCOME) {
        NOTIFY(model, freed, NULL, event);
    } else if (accepted && release->suspicion == SUSPECT_WRONG_FREE) {
        /* This driver takes either function. */
        struct event as_meant = *event;
        as_meant.kind = release->block_kind;
        as_meant.flags |= EVENT_COMPLETE;
        struct block *block = block_find(model, process->process->id, as_meant.kind, event->handle);
        if (block && block->state == BLOCK_LIVE && block->references > block->open_releases)
            apply_release(model, thread, &as_meant);
    } else if (release->suspicion == SUSPECT_UNKNOWN_FREE && returned && !event->result) {
        process->unknown_frees++;
    } else {
        NOTIFY(model, misused, &(struct misuse){release, accepted, returned});
    }
}

static void close_release(struct model *model, struct thread_state *thread,
                          const struct open_release *release, bool returned)
{
    const struct event *event = &release->event;
    bool shut_down = event->flags & EVENT_SHUT_DOWN, freed = !event->result || shut_down;

    if (release->block)
        close_known(model, &model->blocks[release->block], event, freed);
    else if (shut_down)
        free_after_shutdown(model, thread->process, event);
    else if (release->suspicion)
        close_suspect(model, thread, release, returned);
    if (kind_has(model->job, event->kind, TRAIT_RECLAIMS) && !event->result)
        reclaim(model, thread->process, release);
}

/* One unmap can cover several mappings, which lie end to end. */
static void release_following(struct model *model, struct thread_state *thread, const struct event *event,
                              uint64_t done)
{
    struct event next = *event;

    next.flags |= EVENT_COMPLETE;
    next.size = 0;
    while (done && done < event->size) {
        next.handle = event->handle + done;
        struct block *block = block_find(model, thread->process->process->id, event->kind, next.handle);
        if (!block || block->state != BLOCK_LIVE || !block->size)
            return;
        done += block->size;
        apply_release(model, thread, &next);
    }
}

static void settle(struct model *model, struct thread_state *thread, const struct open_release *release,
                   bool returned)
{
    const struct event *event = &release->event;
    uint64_t first_size = kind_has(model->job, event->kind, TRAIT_MAPPING) && release->block
                              ? model->blocks[release->block].size
                              : 0;

    close_release(model, thread, release, returned);
    if (first_size && (!event->result || (event->flags & EVENT_SHUT_DOWN)))
        release_following(model, thread, event, first_size);
}

/* Nearly every release: the last reference to a plain block, with its result at hand. */
static bool release_simply(struct model *model, const struct process_state *process,
                           const struct event *event)
{
    if (!(event->flags & EVENT_COMPLETE) || event->result ||
        kind_has(model->job, event->kind, TRAIT_RECLAIMS | TRAIT_MAPPING))
        return false;
    struct block *block = block_find(model, process->process->id, event->kind, event->handle);
    if (!block || block->state != BLOCK_LIVE || block->references != 1 || block->open_releases ||
        block->holders || block->maps)
        return false;
    block->references = 0;
    block->free_stack = event->stack;
    finish(model, block, event);
    return true;
}

void apply_release(struct model *model, struct thread_state *thread, const struct event *event)
{
    if (release_simply(model, thread->process, event))
        return;
    struct open_release release = {.event = *event, .ordinal = thread->process->ordinal};

    open_release(model, thread->process, &release);
    if (event->flags & EVENT_COMPLETE) {
        settle(model, thread, &release, true);
        return;
    }
    if (thread->open_count == thread->open_room) {
        thread->open_room = thread->open_room * 2 ?: 1;
        thread->open_releases = g_renew(struct open_release, thread->open_releases, thread->open_room);
    }
    thread->open_releases[thread->open_count++] = release;
}

void apply_result(struct model *model, struct thread_state *thread, const struct event *result)
{
    if (!thread->open_count)
        return;
    struct open_release release = thread->open_releases[--thread->open_count];
    if (result) {
        release.event.result = result->result;
        release.event.flags |= result->flags;
        release.event.duration = result->duration;
    }
    settle(model, thread, &release, result != NULL);
}
