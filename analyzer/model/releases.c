/* A release and its result, and the frees that should not have been made. */
#include "model/internal.h"

static void suspect(struct open_release *release, enum suspicion suspicion, const struct block *block)
{
    release->suspicion = suspicion;
    release->site_stack = block->site->stack;
    release->earlier_free_stack = block_free_stack(block);
    release->block_size = block->view ? 0 : block->size;
    release->block_kind = block_details(block)->kind;
    release->block_name = block_name(block);
    release->block_device = block->site->device;
}

/* A pool cannot refuse, even once its context has ended, and its block may go with its slab before a result
 * could come. */
static void release_in_pool(struct model *model, struct process_state *process, struct open_release *release)
{
    const struct event *event = &release->event;
    struct block_key key = event_key(model, process, event);
    struct block *block = block_find(&model->blocks, key);

    if (block && (block->state == BLOCK_LIVE || block->state == BLOCK_RECLAIMED)) {
        block_drop_references(block);
        block_set_free_stack(&model->blocks, block, event->stack);
        block_end(model, block, event);
    } else if (block_take_unreturned(&model->blocks, key) || (block && block_details(block)->references)) {
        /* It went with its slab, so this is its first free. */
        if (block) {
            block_drop_references(block);
            block_set_free_stack(&model->blocks, block, event->stack);
        }
    } else if (block) {
        suspect(release, SUSPECT_DOUBLE_FREE, block);
    } else {
        release->suspicion = SUSPECT_UNKNOWN_FREE;
    }
}

/* The bytes come off now, because another thread may be given them before the call returns. */
static void open_release(struct model *model, struct process_state *process, struct open_release *release)
{
    const struct event *event = &release->event;
    struct block *block = event_block(model, process, event), *other;

    if (job_heap(model->job, event->heap)->pool) {
        release_in_pool(model, process, release);
    } else if (block && block->state == BLOCK_LIVE &&
               block_details(block)->references > block_details(block)->open_releases &&
               block_details(block)->open_releases < UINT16_MAX) {
        release->block = block_index(&model->blocks, block);
        block_set_free_stack(&model->blocks, block, event->stack);
        if (++block_own_details(&model->blocks, block)->open_releases == block_details(block)->references &&
            !block_details(block)->holders && !block_details(block)->maps)
            account(model, block, false);
    } else if (kind_has(model->job, event->kind, TRAIT_OBJECT)) {
        /* Other objects are made in places that we do not see, or share one handle among equals. */
        if (block && block->state == BLOCK_FREED && kind_has(model->job, event->kind, TRAIT_BINDABLE))
            suspect(release, SUSPECT_DOUBLE_FREE, block);
    } else if ((other =
                    block_find_memory(&model->blocks, process->process->id, event->handle, event->kind))) {
        suspect(release, SUSPECT_WRONG_FREE, other);
    } else if (!block) {
        release->suspicion = SUSPECT_UNKNOWN_FREE;
    } else if (block->state != BLOCK_RECLAIMED) {
        suspect(release, SUSPECT_DOUBLE_FREE, block);
    }
}

/* Drivers differ on whether a map keeps a released block alive, and this one has answered. */
static void note_destruction(struct block *block)
{
    block->watched = false;
    if (block_details(block)->maps)
        block->details->maps = 0;
}

void apply_destruction(struct model *model, struct process_state *process, const struct event *event)
{
    struct block *block = event_block(model, process, event);

    if (!block || block->state != BLOCK_LIVE) {
        NOTIFY(model, destroyed, process, event);
        return;
    }
    note_destruction(block);
    if (block_is_held(block) || block_details(block)->open_releases)
        return;
    /* A report should name the program's last release as the free. */
    struct event release = *event;
    release.stack = block_free_stack(block);
    block_end(model, block, &release);
}

static void close_known(struct model *model, struct block *block, const struct event *event, bool freed)
{
    struct block_details *details = block_own_details(&model->blocks, block);

    details->open_releases--;
    if (event->flags & EVENT_WATCHED)
        note_destruction(block);
    if (freed) {
        details->references -= details->references > 0;
        if (details->touches)
            block_touch(&model->blocks, block, OPERATION_RELEASE, event->stack);
    } else {
        details->free_error = event->result;
    }
    if (!block_is_held(block) && !block_details(block)->open_releases)
        block_end(model, block, event);
    else if (!freed)
        account(model, block, true);
}

/* The runtime's teardown can come before a destructor's free, and the program is not to blame for that. */
static void free_after_shutdown(struct model *model, struct process_state *process, const struct event *event)
{
    struct block *block = event_block(model, process, event);

    if (!block || block_details(block)->heap || block->state != BLOCK_RECLAIMED)
        return;
    model->totals.reclaimed_count -= block->selected;
    model->totals.reclaimed_bytes -= block->selected ? block->size : 0;
    block_end(model, block, event);
}

static void close_wrong_free(struct model *model, struct thread_state *thread,
                             const struct open_release *release, bool accepted, bool returned)
{
    struct event as_meant = release->event;

    as_meant.kind = release->block_kind;
    as_meant.flags |= EVENT_COMPLETE;
    struct block *block = event_block(model, thread->process, &as_meant);
    bool is_live = block && block->state == BLOCK_LIVE;
    if (accepted) {
        /* This driver takes either function. */
        if (is_live && block_details(block)->references > block_details(block)->open_releases)
            apply_release(model, thread, &as_meant);
        return;
    }
    /* The block stays, and its leak should say that the program tried. */
    if (is_live && returned && as_meant.result)
        block_own_details(&model->blocks, block)->free_error = as_meant.result;
    NOTIFY(model, misused, &(struct misuse){release, false, returned});
}

static void close_suspect(struct model *model, struct thread_state *thread,
                          const struct open_release *release, bool returned)
{
    const struct event *event = &release->event;
    struct process_state *process = thread->process;
    bool accepted = returned && !event->result && !(event->flags & EVENT_UNCHECKED);

    if (job_heap(model->job, event->heap)->pool) {
        NOTIFY(model, misused, &(struct misuse){release, false, true});
    } else if (process->process->omissions & OMITS_OUTCOME) {
        NOTIFY(model, freed, NULL, event);
    } else if (release->suspicion == SUSPECT_WRONG_FREE) {
        close_wrong_free(model, thread, release, accepted, returned);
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
        close_known(model, model_block(model, release->block), event, freed);
    else if (shut_down)
        free_after_shutdown(model, thread->process, event);
    else if (release->suspicion)
        close_suspect(model, thread, release, returned);
    if (kind_has(model->job, event->kind, TRAIT_RECLAIMS) && !event->result)
        reclaim_context(model, thread->process, event, release->ordinal);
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
        struct block *block = event_block(model, thread->process, &next);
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
                              ? model_block(model, release->block)->size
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
    struct block *block = event_block(model, process, event);
    if (!block || block->state != BLOCK_LIVE || block_details(block)->references != 1 ||
        block_details(block)->open_releases || block_details(block)->holders || block_details(block)->maps)
        return false;
    if (event->flags & EVENT_WATCHED)
        note_destruction(block);
    block_drop_references(block);
    block_end(model, block, event);
    block->freed.stack = event->stack;
    return true;
}

static G_GNUC_NO_INLINE void release_in_steps(struct model *model, struct thread_state *thread,
                                              const struct event *event)
{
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

void apply_release(struct model *model, struct thread_state *thread, const struct event *event)
{
    if (!release_simply(model, thread->process, event))
        release_in_steps(model, thread, event);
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
