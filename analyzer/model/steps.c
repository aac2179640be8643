#include "gputrace/fold.h"
#include "gputrace/ranges.h"
#include "model/internal.h"

enum {
    /* A clock has 32 bits, and a service may launch more kernels than that. */
    MOST_STEPS_AT_ONCE = 1 << 24,
};

static inline void count_lifetime(const struct late_free *late, uint32_t age)
{
    struct site_steps *site = &late->site->steps;

    site->lifetimes = site->lifetimes ?: g_new0(uint32_t, AGE_CLASSES);
    uint32_t *count = &site->lifetimes[age_class(age)];
    *count += *count < UINT32_MAX;
}

/* The work goes on, so the latest frees were no clean-up. */
static inline void advance(struct step_clock *clock, bool is_process_clock)
{
    if (clock->late_count) {
        for (const struct late_free *late = clock->late_frees, *end = late + clock->late_count; late < end;
             late++)
            count_lifetime(late,
                           clock->step - (is_process_clock ? late->born.process_step : late->born.step));
        clock->late_count = 0;
    }
    clock->step += clock->is_due;
    clock->is_due = false;
}

static void begin_step(struct thread_state *thread)
{
    for (unsigned id = 0; id < CLOCK_COUNT; id++)
        thread->steps.clocks[id].is_due = true;
    thread->process->steps.clock.is_due = true;
}

/* A thread that has freed nothing may be loading beside the loop that another thread marks. */
static void follow_marks(struct thread_state *thread)
{
    thread->steps.marked_steps_seen = thread->process->steps.marked;
    for (unsigned id = 0; id < CLOCK_COUNT; id++)
        thread->steps.clocks[id].is_due |= thread->steps.clocks[id].companion != 0;
    thread->process->steps.clock.is_due = true;
}

static inline void compare_with_last(struct site *site, const struct thread_state *thread, uint64_t size)
{
    struct site_steps *steps = &site->steps;

    if (steps->last_thread == thread) {
        uint64_t launches = thread->steps.launches - steps->last_launches;
        steps->comparisons++;
        steps->enlargements += size > steps->last_size;
        steps->halvings += size < steps->last_size / 2;
        steps->launches_between += launches != 0;
        steps->most_launches_between = MAX(steps->most_launches_between, launches);
    } else if (!steps->last_thread) {
        steps->first_size = size;
    }
    steps->last_thread = thread;
    steps->last_size = size;
    steps->last_launches = thread->steps.launches;
    steps->largest_size = MAX(steps->largest_size, size);
}

void steps_note_creation(struct thread_state *thread, struct block *block)
{
    struct site *site = block->site;
    struct process_steps *process = &thread->process->steps;
    struct step_clock *clock = &thread->steps.clocks[site_clock(site)];

    if (thread->steps.marked_steps_seen != process->marked)
        follow_marks(thread);
    advance(&thread->steps.clocks[OBJECT_CLOCK], false);
    if (site_is_memory(site)) {
        /* Another thread's clean-up is no step, so the process takes one only with the thread that takes it.
         */
        process->clock.is_due |= clock->is_due;
        advance(clock, false);
        compare_with_last(site, thread, block->size);
    } else {
        thread->steps.has_costly_objects |= site_has(site, TRAIT_COSTLY);
        process->has_new_plan |= site_has(site, TRAIT_PLAN);
    }
    advance(&process->clock, true);
    if (site->live_count >= site->steps.most_live) {
        site->steps.most_live = site->live_count + 1;
        site->steps.lateness += site->steps.comparisons;
        site->steps.last_height = site->steps.comparisons;
    }
    site->steps.first_ordinal = site->steps.first_ordinal ?: block->born.ordinal;
    site->steps.last_ordinal = thread->steps.last_ordinal = block->born.ordinal;
    block->born.step = clock->step;
    block->born.process_step = process->clock.step;
    block->born.companion = clock->companion;
    block->born.count_before = (uint32_t)site->live_count;
}

void steps_note_end(const struct block *block, uint32_t free_stack)
{
    const struct block_details *details = block_details(block);
    struct site *site = block->site;
    struct thread_state *thread = details->share->thread;
    struct step_clock *clock = &thread->steps.clocks[site_clock(site)],
                      *objects = &thread->steps.clocks[OBJECT_CLOCK];
    struct step_clock *keeper = thread->ended ? &thread->process->steps.clock : clock;

    if (keeper->late_count == keeper->late_room) {
        keeper->late_room = keeper->late_room * 2 ?: 1;
        keeper->late_frees = g_renew(struct late_free, keeper->late_frees, keeper->late_room);
    }
    /* A pool's block can go with its slab, and an object with its context. The program gave back neither. */
    bool was_swept_away = details->references && (site->heap || site->class == SITE_OBJECTS);
    keeper->late_frees[keeper->late_count++] = (struct late_free){
        site, thread, block->size, block->born, free_stack, details->range, was_swept_away};
    site->steps.last_free_stack = free_stack;
    /* The thread's next allocation will count the block's age. */
    if (site->steps.lifetimes)
        __builtin_prefetch(&site->steps.lifetimes[age_class(clock->step - block->born.step)]);
    if (site_has(site, TRAIT_DRAFT))
        return;
    objects->is_due = true;
    clock->companion = objects->companion = site->index < LAST_COMPANION ? site->index + 1 : 0;
    keeper->is_due = true;
}

void steps_note_failure(const struct model *model, struct process_state *process, const struct event *event)
{
    struct shortages *shortages = &process->steps.shortages;
    const struct heap *heap = job_heap(model->job, event->heap);
    bool is_among_first = shortages->failures++ < FOLD_FIRST_FAILURES;

    if (!(event->flags & EVENT_OUT_OF_MEMORY))
        return;
    shortages->count++;
    shortages->last_ordinal = process->ordinal;
    if (!is_among_first)
        return;
    struct shortage shortage = {process->ordinal, event->size, event->stack, heap->device,
                                heap->pool != NULL};
    shortages->first = shortages->first ?: g_array_new(false, false, sizeof shortage);
    g_array_append_val(shortages->first, shortage);
}

static void mark_step(struct process_state *process)
{
    struct process_steps *steps = &process->steps;

    if (steps->marked++)
        steps->longest_marked = MAX(steps->longest_marked, process->ordinal - steps->last_mark);
    else
        steps->first_mark = process->ordinal;
    steps->last_mark = process->ordinal;
}

/* Libraries put a profiler's ranges around any call, also around each layer that they load. A process's
 * ranges are tests or cells, which are no rounds of one loop. */
static bool tells_of_loop(const struct event *range)
{
    return !(range->size & (RANGE_FOR_PROFILER | RANGE_OF_PROCESS));
}

/* An outermost range that comes again is a round of the program's loop. */
static void begin_range(struct thread_state *thread, const char *name)
{
    struct thread_steps *steps = &thread->steps;

    if (steps->open_ranges++)
        return;
    if (name == steps->outer_range || name == steps->last_outer_range)
        begin_step(thread);
    steps->last_outer_range = steps->outer_range;
    steps->outer_range = name;
}

/* A program that has made its graphs or loaded its code may only launch from then on, and that is its work.
 */
static void count_launches(struct thread_state *thread, uint64_t count)
{
    struct step_clock *objects = &thread->steps.clocks[OBJECT_CLOCK];

    thread->steps.launches += count;
    if (!thread->steps.has_costly_objects)
        return;
    advance(objects, false);
    objects->step += (uint32_t)MIN(count, MOST_STEPS_AT_ONCE);
}

static void note_plan_run(struct process_state *process)
{
    struct process_steps *steps = &process->steps;

    if (steps->has_new_plan && steps->plan_run_count < KEPT_PLAN_RUNS)
        steps->plan_runs[steps->plan_run_count++] = process->ordinal;
    steps->has_new_plan = false;
}

void steps_apply(struct model *model, struct thread_state *thread, const struct event *event)
{
    switch (event->operation) {
    case OPERATION_STEP:
        mark_step(thread->process);
        thread->steps.marked_steps_seen = thread->process->steps.marked;
        begin_step(thread);
        break;
    case OPERATION_LAUNCHES:
        count_launches(thread, (event->size + 1) / 2);
        break;
    case OPERATION_PLAN_RUN:
        note_plan_run(thread->process);
        break;
    case OPERATION_RANGE_BEGIN:
        if (tells_of_loop(event))
            begin_range(thread, model->job->texts->pdata[event->other]);
        break;
    case OPERATION_RANGE_END:
        thread->steps.open_ranges -= thread->steps.open_ranges > 0 && tells_of_loop(event);
        break;
    case OPERATION_THREAD_END:
        thread->steps.end_ordinal = thread->process->ordinal;
        thread->steps.descriptor = event->handle;
        /* A thread that only marked ranges has done no work. */
        thread->process->steps.clock.is_due |= thread->last_call_time || !thread->open_ranges;
        break;
    }
}
