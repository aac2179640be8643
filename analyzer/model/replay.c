#include "model/card_events.h"
#include "model/folded.h"
#include "read/stream.h"

enum {
    /* How many events ahead each is prefetched. */
    EVENT_AHEAD = 48,
    BUCKET_AHEAD = 24,
    BLOCK_AHEAD = 14,
    NEXT_AHEAD = 7,
    MOST_MARKS = 1000000,
};

static void free_process(gpointer data)
{
    struct process_state *process = data;

    if (!process)
        return;
    g_ptr_array_unref(process->sites);
    g_ptr_array_unref(process->threads);
    for (struct footprint *next; process->footprints; process->footprints = next) {
        next = process->footprints->next;
        g_free(process->footprints);
    }
    g_hash_table_unref(process->plans);
    g_hash_table_unref(process->scopes);
    g_free(process->steps.clock.late_frees);
    g_clear_pointer(&process->steps.shortages.first, g_array_unref);
    g_clear_pointer(&process->driver_pools, g_hash_table_unref);
    g_clear_pointer(&process->pools, process_pools_free);
    g_clear_pointer(&process->ranges, process_ranges_free);
    g_clear_pointer(&process->folded, folded_state_free);
    g_free(process);
}

static void free_thread(gpointer data)
{
    struct thread_state *thread = data;

    if (!thread)
        return;
    while (thread->shares) {
        struct share *share = thread->shares;
        thread->shares = share->next;
        g_free(share);
    }
    for (unsigned id = 0; id < CLOCK_COUNT; id++)
        g_free(thread->steps.clocks[id].late_frees);
    g_free(thread->open_releases);
    g_clear_pointer(&thread->listed, g_array_unref);
    g_clear_pointer(&thread->open_ranges, g_array_unref);
    g_free(thread);
}

static void free_site(gpointer data)
{
    struct site *site = data;

    g_free(site->steps.lifetimes);
    g_free(site->cost);
    g_clear_pointer(&site->names, site_names_free);
    g_free(site);
}

static void free_device(gpointer data)
{
    struct device_state *device = data;

    if (device)
        g_clear_pointer(&device->card, card_free);
    g_free(device);
}

struct model *model_new(struct job *job, const struct selection *selection)
{
    struct model *model = g_new0(struct model, 1);

    model->job = job;
    model->selection = *selection;
    model->processes = g_ptr_array_new_with_free_func(free_process);
    model->threads = g_ptr_array_new_with_free_func(free_thread);
    model->devices = g_ptr_array_new_with_free_func(free_device);
    model->sites = g_ptr_array_new_with_free_func(free_site);
    model->sites_by_stack = g_ptr_array_new();
    model->pools = g_ptr_array_new_with_free_func(pool_free);
    model->driver_pools = g_ptr_array_new_with_free_func(pool_free);
    model->pools_by_name = g_hash_table_new(NULL, NULL);
    model->marks = g_array_new(false, false, sizeof(struct mark));
    model->observers = g_array_new(false, false, sizeof(struct observer));
    model->hear_allocated = g_array_new(false, false, sizeof(struct block_listener));
    model->hear_freed = g_array_new(false, false, sizeof(struct block_listener));
    block_table_init(&model->blocks);
    return model;
}

void model_free(struct model *model)
{
    GPtrArray *tables[] = {model->processes, model->threads,        model->devices,
                           model->sites,     model->sites_by_stack, model->pools};

    bindings_free(model);
    block_table_free(&model->blocks);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_ptr_array_unref(tables[i]);
    g_ptr_array_unref(model->driver_pools);
    g_hash_table_unref(model->pools_by_name);
    model_ranges_clear(&model->ranges);
    g_array_unref(model->marks);
    g_array_unref(model->observers);
    g_array_unref(model->hear_allocated);
    g_array_unref(model->hear_freed);
    g_free(model);
}

void model_observe(struct model *model, struct observer observer)
{
    g_array_append_val(model->observers, observer);
    if (observer.allocated)
        g_array_append_vals(model->hear_allocated,
                            &(struct block_listener){observer.state, observer.allocated}, 1);
    if (observer.freed)
        g_array_append_vals(model->hear_freed, &(struct block_listener){observer.state, observer.freed}, 1);
    model->observes_levels |= observer.changed || observer.accounted || observer.settled;
}

static void apply_failure(struct model *model, struct thread_state *thread, const struct event *event)
{
    struct process_state *process = thread->process;
    struct device_state *device = model_device(model, event_device(model->job, event));
    const struct block *used = event->flags & EVENT_LATE ? event_block(model, process, event) : NULL;

    if (!device->selected || !process_window_holds(process->process, event->time))
        return;
    device->touched |= event_device(model->job, event) != 0;
    /* Programs try objects out, such as code for several processors, and those refusals ask for no memory. */
    bool asked_for_memory =
        (event->flags & EVENT_OUT_OF_MEMORY) || !kind_has(model->job, event->kind, TRAIT_OBJECT);
    model->totals.failures += asked_for_memory && !job_heap(model->job, event->heap)->pool;
    if ((event->flags & EVENT_OUT_OF_MEMORY) && kind_has(model->job, event->kind, TRAIT_DIVISIBLE))
        bindings_note_refusal(process);
    steps_note_failure(model, process, event);
    NOTIFY(model, failed, event, used && used->state == BLOCK_LIVE ? used->size : event->size);
}

static void apply_mark(struct model *model, const struct process *process, const struct event *event)
{
    struct mark mark = {model->job->texts->pdata[event->other], process, event->time};

    if (model->marks->len < MOST_MARKS)
        g_array_append_val(model->marks, mark);
    else if (!model->marks_left_out++)
        job_warn(model->job,
                 "only the first million marks are listed; --from, --to and --at still find them all");
}

static void end_process(struct model *model, struct process_state *process)
{
    FOR_EACH (struct thread_state, thread, process->threads)
        while (thread->open_count)
            apply_result(model, thread, NULL);
    if (process->ranges)
        ranges_end_process(model, process);
    account_process_end(model, process);
    driver_pools_end_process(model, process);
    cards_end_process(model, process);
}

/* Ranges are also ended on the way out of an error, and begun by threads that never use a device. */
static inline bool shows_work(const struct event *event)
{
    const uint64_t others = 1 << OPERATION_THREAD_END | 1 << OPERATION_RANGE_BEGIN | 1 << OPERATION_RANGE_END;

    return !(others >> (event->operation % 64) & 1) && !event_is_reading(event);
}

/* Returns the event's thread, having noted how far the run and the thread have come. */
static inline struct thread_state *move_on_to(struct model *model, const struct event *event, bool is_work)
{
    model->now = MAX(model->now, event->time);
    struct thread_state *thread = model_thread(model, event->thread);

    thread->end_time = event->time;
    if (is_work)
        thread->last_call_time = event->time;
    return thread;
}

/* Applies an event that is neither a creation nor a release. */
static G_GNUC_NO_INLINE void apply_other(struct model *model, const struct process *process,
                                         const struct event *event)
{
    if (event->operation == OPERATION_PROCESS_END) {
        model->now = MAX(model->now, process->end_time);
        end_process(model, model_process(model, process));
        return;
    }
    /* These are no calls of the program's, so they say nothing of what a thread did last. */
    if (event->operation == OPERATION_DESTROY || event->operation == OPERATION_NOTE) {
        model->now = MAX(model->now, event->time);
        (event->operation == OPERATION_NOTE ? folded_apply
                                            : apply_destruction)(model, model_process(model, process), event);
        return;
    }
    struct thread_state *thread = move_on_to(model, event, shows_work(event));
    switch (event->operation) {
    case OPERATION_RESULT:
        apply_result(model, thread, event);
        break;
    case OPERATION_RETAIN:
    case OPERATION_MAP:
    case OPERATION_UNMAP:
        apply_reference(model, thread, event);
        break;
    case OPERATION_BIND:
        apply_bind(model, thread, event);
        break;
    case OPERATION_NAME:
        apply_name(model, thread->process, event);
        break;
    case OPERATION_FAILURE:
        apply_failure(model, thread, event);
        break;
    case OPERATION_THREAD_END:
        thread->ended = true;
        thread->bytes_at_end = thread->bytes;
        steps_apply(model, thread, event);
        if (thread->process->ranges)
            ranges_end_thread(model, thread, event->time);
        break;
    case OPERATION_RANGE_BEGIN:
    case OPERATION_RANGE_END:
        ranges_apply(model, thread, event);
        steps_apply(model, thread, event);
        break;
    case OPERATION_STEP:
    case OPERATION_LAUNCHES:
        steps_apply(model, thread, event);
        break;
    case OPERATION_HEARTBEAT:
        if (event->flags & EVENT_LATE)
            NOTIFY(model, recovered, event);
        else if (event->handle)
            ranges_note_waiter(thread, event->handle);
        break;
    case OPERATION_CARD_USE:
    case OPERATION_TENANT:
    case OPERATION_POOL_SIZE:
        apply_reading(model, thread, event);
        break;
    case OPERATION_POOL_THRESHOLD:
        driver_pools_apply(model, thread->process, event);
        break;
    case OPERATION_MARK:
        apply_mark(model, process, event);
        break;
    case OPERATION_PLAN_CREATE ... OPERATION_PLAN_END:
        steps_apply(model, thread, event);
        apply_plan(model, thread, event);
        break;
    }
}

static inline __attribute__((always_inline)) void apply(struct model *model, const struct process *process,
                                                        const struct event *event)
{
    model->events++;
    if (event->operation == OPERATION_CREATE) {
        struct thread_state *thread = move_on_to(model, event, true);
        if (event->flags & EVENT_FROM_POOL)
            driver_pools_listen(model);
        apply_create(model, thread, event);
    } else if (event->operation == OPERATION_RELEASE) {
        apply_release(model, move_on_to(model, event, true), event);
    } else {
        apply_other(model, process, event);
    }
}

void model_apply(struct model *model, const struct process *process, const struct event *event)
{
    apply(model, process, event);
}

/* Nearly every event starts with dependent cache misses: a bucket, the first block there, and the next. Each
 * can be under way before the event is reached. GCC drops a call to a function that only prefetches, unless
 * it is inlined first. */
static inline __attribute__((always_inline)) void prefetch(const struct block_table *table, uint32_t process,
                                                           const struct event *event)
{
    /* Another core may have decoded it. */
    __builtin_prefetch(&event[EVENT_AHEAD], 0, 0);
    __builtin_prefetch(block_bucket(table, process, event[BUCKET_AHEAD].handle));
    uint32_t later = *block_bucket(table, process, event[BLOCK_AHEAD].handle);
    __builtin_prefetch(&table->all[later]);
    __builtin_prefetch(&table->next[later]);
    uint32_t soon = *block_bucket(table, process, event[NEXT_AHEAD].handle);
    __builtin_prefetch(&table->all[table->next[soon]]);
}

void model_prefetch(const struct model *model, const struct batch *batch, size_t at)
{
    if (batch->count - at > EVENT_AHEAD)
        prefetch(&model->blocks, batch->process->id, &batch->events[at]);
}

/* The whole of a usual creation and release is compiled into this loop. What is rare is marked not to be. */
static __attribute__((flatten)) void apply_batch(struct model *model, struct batch batch)
{
    uint32_t process = batch.process->id;

    for (const struct event *event = batch.events, *end = event + batch.count; event < end; event++) {
        if (end - event > EVENT_AHEAD)
            prefetch(&model->blocks, process, event);
        apply(model, batch.process, event);
    }
}

void model_replay(struct model *model)
{
    struct stream stream;
    struct batch batch;

    stream_start(&stream, model->job);
    while (stream_next(&stream, &batch))
        apply_batch(model, batch);
    stream_finish(&stream);
}
