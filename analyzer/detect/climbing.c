#include "detect/climbing.h"

#include "detect/passes.h"
#include "detect/run.h"
#include "detect/series.h"
#include "detect/trend_thread.h"
#include "known/tensors.h"

enum {
    FEWEST_RENEWED = 32,
    /* A server that is still taking on sessions renews the state of each, and has not reached its limit. */
    FEWEST_RENEWED_IF_CUT_SHORT = 128,
    /* A hook is no session, so its stack settles that doubt. */
    FEWEST_HOOKS = 20,
    /* The hooks on one layer all see the same output, whereas each sequence has a length of its own. */
    FEWEST_OF_A_SIZE = 4,
    /* Twenty rounds that each replace all the blocks make ten times as many as are live at the end. */
    FEWEST_RENEWALS = 10,
    /* A queue holds several blocks. One for each thread is that thread's own state. */
    FEWEST_IN_HAND = 2,
};

static uint64_t nearly_all(uint64_t count)
{
    return count - count / 8;
}

/* Whether the count stayed high while the survivors were made, and never fell. Work that needs more in each
 * round gives it all back between two, and a queue's length goes up and down. */
static bool replaced_one_by_one(const struct path *path, const struct site *site)
{
    uint64_t least = nearly_all(site->steps.most_live);

    FOR_EACH_SURVIVOR (survivor, path) {
        if (survivor->site != site || survivor->born.count_before < least)
            return false;
        least = survivor->born.count_before;
    }
    return true;
}

/* Rounds that each replace all the blocks get ever longer, so the average new height comes after a third of
 * the allocations. In a queue that lengthens at an even pace it comes after half of them. */
static bool climbed_in_lengthening_rounds(const struct site_steps *steps)
{
    const double earliest = 0.25, latest = 0.4;

    if (steps->comparisons / FEWEST_RENEWALS < steps->most_live)
        return false;
    double lateness = (double)steps->lateness / (double)steps->most_live / (double)steps->comparisons;
    return lateness >= earliest && lateness <= latest && steps->last_height >= nearly_all(steps->comparisons);
}

static guint fewest_renewed(const struct sample *sample)
{
    if (is_in_hook(sample->path->frames))
        return FEWEST_HOOKS;
    return sample->is_cut_short ? FEWEST_RENEWED_IF_CUT_SHORT : FEWEST_RENEWED;
}

static bool renews_ever_more(const struct sample *sample)
{
    const struct path *path = sample->path;
    const struct site *site = path_survivor(path, 0).site;
    guint count = path->survivors->len;

    if (count < fewest_renewed(sample) || count < nearly_all(site->steps.most_live))
        return false;
    return climbed_in_lengthening_rounds(&site->steps) && replaced_one_by_one(path, site) &&
           run_of(path->survivors, 0, count).size_count <= count / FEWEST_OF_A_SIZE;
}

/* Whether the thread had been working, stopped with the run's blocks in hand, and then made nothing while its
 * process took more steps than the thread ever did. */
static bool was_abandoned(struct run run)
{
    struct survivor oldest = member_of(run, 0), newest = newest_of(run);
    const struct thread_state *thread = newest.thread;
    uint32_t own_steps = run_step_now(run);

    return !thread->ended && run.count >= FEWEST_IN_HAND && own_steps &&
           own_steps - newest.born.step <= run.count + newest.born.step - oldest.born.step &&
           thread->process->steps.clock.step - newest.born.process_step > own_steps;
}

static bool was_left_by_abandoned_threads(const struct sample *sample)
{
    const struct path *path = sample->path;
    survivor_list *list = sample->survivors;
    uint64_t blocks = 0, own_steps = 0, lowest = UINT64_MAX, highest = 0;

    if (path->survivors->only_thread || !path_survivor(path, 0).site->steps.lifetimes)
        return false;
    g_auto(series_t) series = series_new(0);
    FOR_EACH_SURVIVOR (survivor, path)
        survivors_add(list, survivor);
    survivors_sort_by_thread(list);
    for (guint first = 0; first < list->len;) {
        struct run run = run_of_thread(list, first);
        first += run.count;
        if (!was_abandoned(run))
            continue;
        struct birth last = newest_of(run).born;
        series_add(&series, last.process_step);
        blocks += run.count;
        own_steps += run_step_now(run);
        lowest = MIN(lowest, last.count_before);
        highest = MAX(highest, last.count_before);
    }
    series.now = path->process->steps.clock.step;
    /* A pool's workers hold their blocks side by side, so the count is high before the first falls idle. And
     * workers that take turns do the process's work themselves, where loaders feed another thread's. */
    return blocks && (highest - lowest) * 2 >= blocks && own_steps * 2 <= series.now &&
           series_judge(&series, MAX(fewest_rises(sample, 0), FEWEST_GROWING)) == TREND_RISING;
}

/* Between the hooks of two layers, the second layer makes its output. */
static bool are_hooks_of_one_layer(const struct path *path)
{
    return is_in_hook(path->frames) && run_of(path->survivors, 0, path->survivors->len).widest_gap == 1;
}

enum climb climb_of(const struct sample *sample, const GPtrArray *all)
{
    const struct path *path = sample->path;

    if (!site_is_memory(path->site) || path->freed_by_program * 2 >= path->survivors->len)
        return CLIMB_UNPROVEN;
    if (renews_ever_more(sample) && (are_hooks_of_one_layer(path) || !may_be_state_of_parameters(path, all)))
        return CLIMB_BY_RENEWAL;
    return was_left_by_abandoned_threads(sample) ? CLIMB_BY_THREADS : CLIMB_UNPROVEN;
}
