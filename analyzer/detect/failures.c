#include "detect/failures.h"

#include "detect/finding.h"
#include "known/libraries.h"
#include "known/pools.h"

enum {
    /* While one thread aborts, the others can make a few more calls, but not this many. */
    CREATIONS_AFTER_SURVIVING = 32,
    /* A framework that defers its errors may dispatch whole steps before the script waits for one. */
    CREATIONS_BEFORE_A_LATE_ERROR = 4096,
    /* A pool reports a failure from other functions than a success, but no further out than this. */
    MOST_FRAMES_OF_A_POOL = 4,
};

/* A free by a thread that never allocates, such as a finalizer's. */
struct reaping {
    uint32_t stack;
    uint64_t moment;
};

static void free_failure(gpointer data)
{
    struct failure *failure = data;

    g_clear_pointer(&failure->load, load_release);
    g_clear_pointer(&failure->earlier.load, load_release);
    g_free(failure);
}

static void free_attempt(gpointer data)
{
    struct attempt *attempt = data;

    g_clear_pointer(&attempt->load, load_release);
    g_free(attempt);
}

static struct failure *copy_failure(const struct failure *failure)
{
    struct failure *copy = g_memdup2(failure, sizeof *failure);

    copy->load = failure->load ? load_acquire(failure->load) : NULL;
    copy->earlier.load = failure->earlier.load ? load_acquire(failure->earlier.load) : NULL;
    return copy;
}

static struct failure *open_failure(const struct failures *failures, const struct event *event)
{
    return g_hash_table_size(failures->open)
               ? g_hash_table_lookup(failures->open, GUINT_TO_POINTER(event->thread))
               : NULL;
}

uint32_t failures_reaping_since(const struct failures *failures, const struct process *process,
                                uint64_t moment)
{
    const struct reaping *latest = g_hash_table_lookup(failures->reapings, process);

    return latest && latest->moment > moment ? latest->stack : 0;
}

static void recovered(void *state, struct model *model, const struct event *event)
{
    struct failures *failures = state;
    struct failure *failure = open_failure(failures, event);

    (void)model;
    if (!failure)
        return;
    if (!failure->relief_stack)
        failure->relief_stack = failures_reaping_since(failures, failure->thread->process, failure->moment);
    gpointer key = pair_key(failure->event.thread, failure->event.stack);
    struct failure *known = g_hash_table_lookup(failures->recovered, key);
    if (known) {
        failure->count += known->count;
        known->count = failure->count;
        known->ordinal = failure->ordinal;
    }
    if (!known || failure->size > known->size)
        g_hash_table_insert(failures->recovered, key, copy_failure(failure));
    g_hash_table_remove(failures->open, GUINT_TO_POINTER(event->thread));
}

static void allocated(void *state, struct model *model, const struct block *block, const struct event *event)
{
    (void)block;
    recovered(state, model, event);
}

static void note_reaping(struct failures *failures, const struct process *process, uint32_t stack)
{
    struct reaping *latest = g_hash_table_lookup(failures->reapings, process);

    if (!latest)
        g_hash_table_insert(failures->reapings, (gpointer)process, latest = g_new(struct reaping, 1));
    *latest = (struct reaping){stack, failures->model->events};
}

static void freed(void *state, struct model *model, const struct block *block, const struct event *event)
{
    struct failures *failures = state;
    struct failure *failure = open_failure(failures, event);
    struct attempt *attempt = block && block->site->heap
                                  ? g_hash_table_lookup(failures->attempts, block->site->process->process)
                                  : NULL;

    if (failure)
        failure->relief_stack = event->stack;
    else if (g_hash_table_size(failures->open) &&
             thread_only_frees(model_thread(model, event->thread), block))
        note_reaping(failures, job_thread(model->job, event->thread)->process, event->stack);
    if (attempt && block->born.ordinal <= attempt->requests[0].ordinal)
        attempt->freed_bytes += block->size;
}

/* Hands the process's latest attempt to the failure, which takes its place. */
static void note_attempt(struct failures *failures, struct failure *failure)
{
    struct attempt *latest = g_hash_table_lookup(failures->attempts, failure->thread->process);

    if (!latest)
        g_hash_table_insert(failures->attempts, failure->thread->process, latest = g_new0(struct attempt, 1));
    failure->earlier = *latest;
    *latest = (struct attempt){load_acquire(failure->load), {{failure->event.stack, failure->ordinal}}, 0};
    memcpy(latest->requests + 1, failure->earlier.requests,
           sizeof latest->requests - sizeof *latest->requests);
}

/* A pool gives up only after it has tried the driver. Those tries are part of its one failure, and what it
 * keeps idle is nobody's demand. */
static void describe_pool_failure(struct model *model, struct failure *failure, const struct failure *open)
{
    const struct process_pools *pools = model_thread(model, failure->event.thread)->process->pools;

    failure->count = ++failure->pool_count;
    failure->driver_refused = open && !open->pool;
    if (failure->driver_refused) {
        failure->event.other = open->event.other;
        failure->event.flags |= open->event.flags & (EVENT_INJECTED | EVENT_FORCED);
    }
    for (guint i = 0; pools && i < pools->heaps->len; i++) {
        const struct heap_state *heap = pools->heaps->pdata[i];
        if (heap->pool->name == failure->pool && heap->place->device == failure->device &&
            heap->place->on_device)
            failure->demand -= MIN(failure->demand, heap->idle);
    }
}

static void failed(void *state, struct model *model, const struct event *event, uint64_t size)
{
    struct failures *failures = state;
    const struct failure *open = open_failure(failures, event);
    const struct heap *heap = job_heap(model->job, event->heap);
    /* A block that fails at its first use was counted when it was made. */
    uint64_t added = event->flags & (EVENT_LATE | EVENT_HOST) ? 0 : size;
    uint64_t held = model_device(model, heap->device)->bytes;

    if (!(event->flags & EVENT_OUT_OF_MEMORY))
        return;
    /* Most runs never fail, and then nothing needs to hear of their every allocation. */
    if (!failures->is_listening)
        model_observe(model, (struct observer){failures, .allocated = allocated, .freed = freed});
    failures->is_listening = true;
    struct failure failure = {
        .event = *event,
        .thread = job_thread(model->job, event->thread),
        .range = model_range_of_call(model, event),
        .device = heap->device,
        .pool = heap->pool,
        .size = size,
        .count = open ? open->count + 1 : 1,
        .first_stack = open ? open->first_stack : event->stack,
        .pool_count = open ? open->pool_count : 0,
        .held = held,
        .demand = added > UINT64_MAX - held ? UINT64_MAX : held + added,
        .moment = model->events,
        .ordinal = model_thread(model, event->thread)->process->ordinal,
        .load = failures->loads ? loads_take(failures->loads, heap->device, heap->pool ? 0 : size) : NULL};
    if (failure.pool)
        describe_pool_failure(model, &failure, open);
    if (failure.pool && failure.load)
        note_attempt(failures, &failure);
    g_hash_table_insert(failures->open, GUINT_TO_POINTER(event->thread), g_memdup2(&failure, sizeof failure));
}

struct failures *failures_start(struct model *model, bool wants_holders)
{
    struct failures *failures = g_new(struct failures, 1);

    *failures = (struct failures){.model = model,
                                  .open = g_hash_table_new_full(NULL, NULL, NULL, free_failure),
                                  .recovered = g_hash_table_new_full(hash_pair, NULL, NULL, free_failure),
                                  .attempts = g_hash_table_new_full(NULL, NULL, NULL, free_attempt),
                                  .reapings = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                  .all = g_ptr_array_new_with_free_func(free_failure),
                                  .fatal = g_hash_table_new(NULL, NULL),
                                  .loads = wants_holders ? loads_new(model) : NULL};
    model_observe(model, (struct observer){failures, .failed = failed, .recovered = recovered});
    return failures;
}

/* Whether the failure was its thread's last call, and the process left blocks behind. What other threads did
 * afterwards is a matter of timing, and plays no part. */
static bool gave_up(struct model *model, const struct failure *failure)
{
    const struct thread_state *failed = model_thread(model, failure->event.thread);
    bool holds_memory = false;

    FOR_EACH (struct thread_state, thread, failed->process->threads)
        holds_memory |= thread->bytes != 0;
    return holds_memory && failed->last_call_time <= failure->event.time &&
           !(failure->event.flags & EVENT_INJECTED);
}

static uint64_t creations_since(struct model *model, const struct failure *failure)
{
    return model_thread(model, failure->event.thread)->process->ordinal - failure->ordinal;
}

static bool process_made_much_since(struct model *model, const struct failure *failure)
{
    return creations_since(model, failure) >= CREATIONS_AFTER_SURVIVING;
}

/* A program that dies of a failure does so at once. This one was killed later, or between two attempts. */
static bool was_carrying_on(const struct failures *failures, const struct failure *failure)
{
    const struct event *event = &failure->event;
    bool was_to_retry = failure->count == 1 &&
                        g_hash_table_contains(failures->recovered, pair_key(event->thread, event->stack));
    const struct thread_state *thread = model_thread(failures->model, event->thread);

    return was_to_retry || thread->last_call_time > event->time ||
           (!thread->ended && process_made_much_since(failures->model, failure));
}

static bool is_fatal(const struct failures *failures, struct symbols *symbols, const struct failure *failure)
{
    struct model *model = failures->model;
    const struct process *process = failure->thread->process;

    /* Frees after the failure are those of the error's way out, and only an allocation shows a recovery. */
    if (process->omissions & OMITS_END)
        return true;
    if (!process_ended_ordinarily(process))
        return process_may_have_crashed(process) && !was_carrying_on(failures, failure);
    if (process->end != END_EXITED || process->exit_status)
        return true;
    /* A program that exits with 0 has dealt with the failure, perhaps from a cache that no trace shows. */
    const GArray *frames = symbols_of(symbols, failure->event.stack);
    return gave_up(model, failure) && !has_managed_frames(frames) && !library_in(frames);
}

bool is_site_of_call(const struct job *job, const struct site *site, uint32_t failure_stack)
{
    if (site->stack == failure_stack || !site->heap || !site->stack || !failure_stack)
        return site->stack == failure_stack;
    const struct stack *served = job_stack(job, site->stack), *refused = job_stack(job, failure_stack);
    uint32_t longer = MAX(served->count, refused->count), shorter = MIN(served->count, refused->count);
    uint32_t outer = longer - MIN(longer, MOST_FRAMES_OF_A_POOL);

    return outer && outer <= shorter &&
           memcmp(served->frames + served->count - outer, refused->frames + refused->count - outer,
                  outer * sizeof *served->frames) == 0;
}

bool failure_is_of_site(const struct job *job, const struct failure *failure, const struct site *site)
{
    return failure->pool ? is_site_of_call(job, site, failure->event.stack)
                         : site->stack == failure->event.stack;
}

/* This reads only figures that a fold keeps. */
static bool has_succeeded_since(struct model *model, const struct failure *failure)
{
    FOR_EACH (struct site, site, model_process(model, failure->thread->process)->sites)
        if (failure_is_of_site(model->job, failure, site) && site->steps.last_ordinal > failure->ordinal)
            return true;
    return false;
}

static bool process_defers_errors(const struct process_state *process)
{
    if (!process_has_pools(process))
        return false;
    FOR_EACH (const struct heap_state, heap, process->pools->heaps)
        if (pool_defers_errors(heap->pool->name))
            return true;
    return false;
}

/* A framework's error leaves through the script's handlers, and past an executor's other jobs, which may
 * still make a few tensors. While an error is deferred, what depends on the failed operation does not run,
 * but all else does. */
static bool was_last_gasp(struct model *model, struct symbols *symbols, const struct failure *failure)
{
    const struct process *process = failure->thread->process;
    const struct process_state *state = model_process(model, process);

    if (process->end != END_EXITED || !process->exit_status)
        return false;
    if (!failure->pool && (!process_has_pools(state) || failure_is_of_slab(failure, symbols) ||
                           !has_managed_frames(symbols_of(symbols, failure->event.stack))))
        return false;
    if (!process_made_much_since(model, failure))
        return true;
    return process_defers_errors(state) && creations_since(model, failure) < CREATIONS_BEFORE_A_LATE_ERROR &&
           !has_succeeded_since(model, failure);
}

static int by_moment(gconstpointer left, gconstpointer right)
{
    return -DESCENDING((*(struct failure *const *)left)->moment, (*(struct failure *const *)right)->moment);
}

void failures_judge(struct failures *failures, struct symbols *symbols)
{
    GHashTableIter iterator;
    gpointer known;

    g_ptr_array_set_size(failures->all, 0);
    g_hash_table_remove_all(failures->fatal);
    for (g_hash_table_iter_init(&iterator, failures->recovered);
         g_hash_table_iter_next(&iterator, NULL, &known);)
        g_ptr_array_add(failures->all, copy_failure(known));
    for (g_hash_table_iter_init(&iterator, failures->open);
         g_hash_table_iter_next(&iterator, NULL, &known);) {
        struct failure *failure = copy_failure(known);
        failure->fatal = is_fatal(failures, symbols, failure);
        failure->preceded_kill = !failure->fatal && failure->thread->process->end == END_DIED &&
                                 !was_carrying_on(failures, failure) &&
                                 !process_made_much_since(failures->model, failure);
        failure->relief_stack = 0;
        g_ptr_array_add(failures->all, failure);
    }
    g_ptr_array_sort(failures->all, by_moment);
    FOR_EACH (struct failure, failure, failures->all)
        if (failure->fatal)
            g_hash_table_insert(failures->fatal, failure->thread->process, failure);
    for (guint i = failures->all->len; i--;) {
        struct failure *failure = failures->all->pdata[i];
        if (!failures_fatal_in(failures, failure->thread->process) &&
            was_last_gasp(failures->model, symbols, failure)) {
            failure->fatal = true;
            g_hash_table_insert(failures->fatal, failure->thread->process, failure);
        }
    }
}

const struct failure *failures_fatal_in(const struct failures *failures, const struct process *process)
{
    return g_hash_table_lookup(failures->fatal, process);
}

bool failure_is_of_slab(const struct failure *failure, struct symbols *symbols)
{
    const GArray *frames = symbols_of(symbols, failure->event.stack);
    const struct library *library = library_in(frames);

    return !failure->pool && failure->size && library && library->keeping == KEEPS_A_CACHE &&
           !set_up_in(frames);
}

void failures_free(struct failures *failures)
{
    g_hash_table_unref(failures->open);
    g_hash_table_unref(failures->recovered);
    g_hash_table_unref(failures->attempts);
    g_hash_table_unref(failures->reapings);
    g_hash_table_unref(failures->fatal);
    g_ptr_array_unref(failures->all);
    g_clear_pointer(&failures->loads, loads_free);
    g_free(failures);
}
