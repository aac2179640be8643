#include "detect/trend_thread.h"

#include "detect/first_loop.h"
#include "detect/passes.h"
#include "detect/series.h"
#include "detect/single_calls.h"
#include "detect/trend_objects.h"
#include "known/notebooks.h"
#include "known/phases.h"

enum {
    /* Libraries compile a program at its first use and keep it, all from one place. */
    FEWEST_COMPILED = 32,
    /* More modules than this from one line of a program's own are judged like any other objects. */
    MOST_LOADED_ON_DEMAND = 128,
    FEWEST_RISES = 6,
    /* A cache that is still filling looks like a leak, and a process that was stopped cannot show otherwise.
     */
    FEWEST_RISES_IF_CUT_SHORT = 20,
    FEWEST_BLOCKS_IF_CUT_SHORT = 32,
    FEWEST_RISES_FOR_A_NOTE = 5,
    FEWEST_RISES_A_THREAD = 3,
    FEWEST_LONG_STEPS = 3,
    FEWEST_IN_LONG_STEPS = 24,
    /* A pace is uneven if the longest pause is more than this many times the mean one. */
    UNEVEN_PAUSES = 3,
    /* A cache that is filled on demand seldom has this many entries. */
    FEWEST_AT_UNEVEN_PACE = 128,
    /* A model may set each of its layers up in such a round, and few have more layers than this. */
    FEWEST_ROUNDS_OF_SEVERAL = 128,
    MOST_BLOCKS_A_ROUND = 8,
    SHORT_AFTERMATH_PART = 3,
};

const struct site *companion_of(const struct sample *sample, struct birth born)
{
    return born.companion ? sample->model->sites->pdata[born.companion - 1] : NULL;
}

bool has_no_temporaries_among(const struct sample *sample, struct run run)
{
    const struct site *companion = companion_of(sample, newest_of(run).born);

    return !companion || companion->steps.last_ordinal < member_of(run, 0).born.ordinal;
}

/* A loader that copies each weight through a temporary takes a step with each. */
static bool is_staged_loading(const struct sample *sample, struct run run)
{
    const struct site *companion = companion_of(sample, newest_of(run).born);

    return companion && names_model_loading(sample->path->frames) &&
           names_model_loading(symbols_of(sample->symbols, companion->stack));
}

/* The blocks of a comprehension that ran once were used afterwards. Without its source, only an even pace
 * shows that it ran once. */
static bool is_one_comprehension(const struct sample *sample, struct run run)
{
    struct survivor newest = newest_of(run);
    uint64_t length = newest.born.ordinal - member_of(run, 0).born.ordinal;
    const GArray *frames = sample->path->frames;

    if (newest.thread->steps.last_ordinal <= newest.born.ordinal)
        return false;
    if (is_in_comprehension(frames) && run.widest_gap * (run.count - 1) == length)
        return true;
    bool has_ended = !sample->was_stopped || run_thread_has_moved_on(run);
    bool has_marks = newest.thread->process->steps.last_mark > member_of(run, 0).born.ordinal;
    return run.count >= FEWEST_GROWING && has_ended && !has_marks &&
           is_in_only_run_of_comprehension(sample->symbols, frames);
}

/* Whether the thread has done more since its newest block than it did between two of them. */
static bool went_on_to_other_work(const struct sample *sample, struct run run)
{
    struct survivor newest = newest_of(run);
    uint64_t after = run_launches_after(run), between = newest.site->steps.most_launches_between;

    /* A path that made only one of the line's blocks has seen no launches between two. */
    if (!newest.site->steps.comparisons)
        between = (newest.thread->steps.launches - after + run.count - 1) / run.count;
    if (after > LAUNCHES_SLACK * between)
        return true;
    return !run_has_launches_between(run) && (!sample->is_latest || run_thread_has_moved_on(run));
}

/* Work that allocates nothing takes no steps, so only its launches show that it dwarfs what came before. */
static bool were_made_for_launches(const struct sample *sample, struct run run)
{
    uint64_t most_in_a_round = newest_of(run).site->steps.most_launches_between + 1;
    const struct process_steps *steps = &newest_of(run).thread->process->steps;

    if (sample->ends_at_starvation)
        return false;
    /* One launch of a graph stands for many kernels, and a program that begins on graphs has loaded. */
    if (steps->plan_run_count && steps->plan_runs[0] >= newest_of(run).born.ordinal &&
        run_launches_after(run) >= run.count + LAUNCHES_SLACK * most_in_a_round)
        return true;
    /* A process that is killed while it leaks is killed in the leaking loop, unless it is a notebook. */
    if (sample->is_cut_short && !is_run_by_cell(sample->path->frames) && run_has_launches_between(run) &&
        run_launches_after(run) / most_in_a_round > MAX(run.count / SHORT_AFTERMATH_PART, LAUNCHES_SLACK))
        return true;
    return run_launches_after(run) / LAUNCHES_SLACK / run.count > most_in_a_round;
}

bool is_stepless_to_the_end(const struct sample *sample, struct run run)
{
    uint32_t now = run_step_now(run);

    /* After much work, a few blocks at the end are its results. */
    return run.count >= FEWEST_GROWING && now == newest_of(run).born.step && now / BURST_PART <= run.count &&
           !went_on_to_other_work(sample, run);
}

unsigned fewest_rises(const struct sample *sample, guint blocks)
{
    const struct site *site = sample->path->site;

    if (site_has(site, TRAIT_COMPILED) && !(site_has(site, TRAIT_COSTLY) && blocks > MOST_LOADED_ON_DEMAND))
        return FEWEST_COMPILED;
    if (sample->is_for_note)
        return FEWEST_RISES_FOR_A_NOTE;
    return sample->is_cut_short && blocks < FEWEST_BLOCKS_IF_CUT_SHORT ? FEWEST_RISES_IF_CUT_SHORT
                                                                       : FEWEST_RISES;
}

/* A main thread that grew while no other worked may have been setting up for them. */
static bool is_main_thread_alone(struct run run)
{
    struct birth first = member_of(run, 0).born, last = newest_of(run).born;
    const struct thread *thread = newest_of(run).thread->thread;

    return thread->tid == thread->process->pid && site_is_memory(newest_of(run).site) &&
           last.step - first.step == last.process_step - first.process_step;
}

void note_signs_of_cache(struct series *series, const struct sample *sample, struct run run)
{
    if (sample->is_for_note)
        return;
    series->may_be_filling = sample->is_cut_short && trend_count_freed_from(sample, 0) < FEWEST_GROWING;
    series->sizes_differ = run.size_count * 4 > run.count * 3;
}

static void series_of_thread(struct series *series, const struct sample *sample, struct run run)
{
    struct survivor newest = newest_of(run);
    const struct site *companion = companion_of(sample, newest.born);

    series->now = run_step_now(run);
    /* A thread that only allocates has no steps of its own, but the others may have. */
    bool borrows_steps = series->now == member_of(run, 0).born.step && run.count >= FEWEST_ALIKE &&
                         run.size_count == 1 && !run_thread_has_moved_on(run) && !sample->has_loaded_before;
    if (borrows_steps)
        series->now = newest.thread->process->steps.clock.step;
    else if (is_main_thread_alone(run))
        series->now = newest.born.step + newest.thread->process->steps.clock.step - newest.born.process_step;
    if (site_was_cut_off(newest.site) && !borrows_steps)
        series->now = MIN(series->now, MAX(newest.site->step_when_full, newest.born.step));
    note_signs_of_cache(series, sample, run);
    series->may_be_rerun_cell = run.size_count == 1 && is_run_by_cell(sample->path->frames);
    series->may_be_warm_up = site_has(newest.site, TRAIT_COSTLY);
    series->is_only_tried_out = series->may_be_warm_up &&
                                site_has(newest.site, TRAIT_COMPILED | TRAIT_PLAN) &&
                                has_no_temporaries_among(sample, run);
    for (guint i = 0; i < run.count; i++)
        series_add(series, borrows_steps ? member_of(run, i).born.process_step : member_of(run, i).born.step);
    series->may_slow_down = sample->is_for_note && run_ascends(run);
    /* It may be other threads that went on with the loop, and they may have gone on adding blocks too. */
    uint64_t last_rise = sample->is_for_note ? sample->last_ordinal : newest.born.ordinal;
    series->loop_goes_on = companion && companion->steps.last_ordinal > last_rise + run.widest_gap;
    if (sample->ends_at_starvation) {
        series->now = borrows_steps ? newest.born.process_step : newest.born.step;
        series->loop_goes_on = false;
    }
}

/* A cache that is filled on demand misses ever more seldom, and without steps only the launches show that.
 * Blocks that were left at an exit fail in any case. */
static bool may_be_filled_on_demand(const struct sample *sample, struct run run)
{
    struct survivor newest = newest_of(run);
    uint64_t longest_pause = MAX(newest.site->steps.most_launches_between, run_launches_after(run));

    if (run.count >= FEWEST_AT_UNEVEN_PACE || (!sample->is_cut_short && newest.fate != FREED_BY_SHUTDOWN))
        return false;
    return longest_pause / UNEVEN_PAUSES > newest.thread->steps.launches / run.count;
}

/* A framework fills nearly every array by a kernel, so there a launch between two is little sign of work. */
static bool may_be_filled_by_framework(const struct path *path, struct run run)
{
    if (path_builds_model(path))
        return true;
    return run.count < FEWEST_ALIKE &&
           (path->makes_tensors || (path->site->heap && has_managed_frames(path->frames)));
}

/* A round may make a few blocks before it launches its kernels. That is weaker evidence, so it takes more
 * rounds, and blocks of one size. */
static bool has_rounds_of_kernels(struct run run)
{
    const struct site_steps *steps = &newest_of(run).site->steps;

    return run_has_launches_between(run) ||
           (steps->launches_between >= FEWEST_ROUNDS_OF_SEVERAL &&
            steps->launches_between * MOST_BLOCKS_A_ROUND >= steps->comparisons &&
            run_is_mostly_one_size(run));
}

/* Weights can be filled by kernels too, but they have several sizes. A lazy library in Python makes them all
 * in the one call that first uses them. */
static bool is_loop_of_kernels(const struct sample *sample, struct run run)
{
    if (!has_rounds_of_kernels(run) || names_preparation(sample->path->frames) ||
        may_be_filled_by_framework(sample->path, run) || may_be_filled_on_demand(sample, run))
        return false;
    if (sample->is_cut_short)
        return run.count >= FEWEST_RISES_IF_CUT_SHORT && run_is_mostly_one_size(run);
    return run_is_mostly_one_size(run) || !has_managed_frames(sample->path->frames);
}

/* Judges a loop that freed nothing, and after which little ran. In a notebook that is one more cell, but a
 * service that has filled its shards may have answered its first few queries. */
static enum trend trend_before_aftermath(const struct sample *sample, struct run run)
{
    uint64_t steps_after = run_step_now(run) - newest_of(run).born.step;

    if (run.count < FEWEST_ALIKE || run_step_now(run) / BURST_PART > run.count ||
        MAX(steps_after, run_launches_after(run)) > run.count / SHORT_AFTERMATH_PART ||
        !run_is_mostly_one_size(run))
        return TREND_UNKNOWN;
    if (is_run_by_cell(sample->path->frames))
        return is_loop_of_kernels(sample, run) ? TREND_RISING : TREND_STOPPED;
    return is_loop_of_kernels(sample, run) ? TREND_STOPPED : TREND_UNKNOWN;
}

/* A library that frees several blocks at a time takes few steps, and a leak then adds many blocks in each. */
static bool rises_in_every_step(const struct series *series, struct run run)
{
    guint rises = series->steps->len;

    /* Steps that other threads mark, or take by ending, also pass for a thread that is still loading. */
    if (newest_of(run).thread->process->steps.marked ||
        newest_of(run).born.step == member_of(run, 0).born.step)
        return false;
    return rises >= FEWEST_LONG_STEPS && rises > series->now - member_of(run, 0).born.step &&
           run.count >= FEWEST_IN_LONG_STEPS && run_is_mostly_one_size(run);
}

enum trend trend_of_thread(const struct sample *sample, struct run run, uint32_t least_age,
                           struct small_threads *small)
{
    g_auto(series_t) series = series_new(least_age);

    if (repeats_handle(sample, run))
        return TREND_RISING;
    if (may_be_warmed_up_streams(sample, run))
        return TREND_LEVEL;
    series_of_thread(&series, sample, run);
    if (keeps_pace_with_launches(sample, &series, run))
        return TREND_RISING;
    enum trend trend = run.count + sample->young >= FEWEST_GROWING || sample->is_for_note
                           ? series_judge(&series, fewest_rises(sample, run.count))
                           : TREND_UNKNOWN;
    if ((series.steps->len > 1 && (is_staged_loading(sample, run) || were_made_for_launches(sample, run))) ||
        is_one_comprehension(sample, run))
        return trend > TREND_LEVEL ? TREND_STOPPED : TREND_LEVEL;
    if (trend == TREND_RISING && was_first_part_of_work(sample, run, &series))
        return TREND_STOPPED;
    if (trend == TREND_RISING && is_cache_by_size_near_its_limit(sample, run, &series))
        return TREND_LEVEL;
    if (trend != TREND_LEVEL && series.steps->len >= FEWEST_RISES_A_THREAD &&
        may_be_in_first_filling(sample, run, &series))
        return TREND_UNKNOWN;
    small->threads++;
    if (trend == TREND_UNKNOWN && series.steps->len >= FEWEST_RISES_A_THREAD &&
        series_reaches_the_end(&series)) {
        small->rising++;
        small->rises += series.steps->len - 1;
    }
    if (trend != TREND_UNKNOWN)
        return trend;
    if (!is_stepless_to_the_end(sample, run))
        return trend_before_aftermath(sample, run);
    return is_loop_of_kernels(sample, run) || rises_in_every_step(&series, run) ? TREND_RISING
                                                                                : TREND_STEPLESS;
}
