/* Growth that a program without a leak could have shown too. */
#include "detect/backlog.h"
#include "detect/growth_search.h"
#include "detect/passes.h"
#include "known/freeing.h"
#include "known/phases.h"

enum {
    /* A few blocks that would get no finding otherwise must make up this part of their device's peak. */
    NOTED_PEAK_PART = 8,
    /* Many healthy lists of small results get longer from one request to the next. */
    LEAST_CLIMBING_BYTES = 1 << 20,
};

/* A program that ends well may keep a handful of small results. */
static bool are_few_worth_a_note(const struct search *search, const GPtrArray *paths)
{
    const struct path *path = paths->pdata[0];
    bool is_told_anyway = !process_ended_ordinarily(path->process->process) ||
                          (path_survivor(path, 0).fate <= FREED_WITH_CONTEXT && user_can_free(path->frames));

    return is_told_anyway ||
           span_of(paths).bytes >=
               model_device(search->model, path->site->device)->peak_bytes / NOTED_PEAK_PART;
}

/* A name is too little to clear a line of filling the device. */
static bool is_named_as_loader(const struct search *search, const struct path *path)
{
    return (names_preparation(path->frames) || is_in_comprehension(path->frames)) &&
           !failures_fatal_in(search->failures, path->process->process);
}

static bool note_if_unproven(const struct search *search, GPtrArray *paths)
{
    const struct path *path = paths->pdata[0];
    struct search lenient = *search;
    struct growth growth = {.shape = GROWS_UNPROVEN};

    if (path_buys_slabs(path))
        return false;
    lenient.is_for_note = site_is_memory(path->site);
    enum trend trend = search_trend(search, paths), hint = search_trend(&lenient, paths);
    /* A loader that is still being called at the end, as for each fold of a cross-validation, is no set-up.
     */
    bool is_loader = is_named_as_loader(search, path);
    growth.has_stopped =
        !is_loader && (trend == TREND_STOPPED || (trend == TREND_LEVEL && hint == TREND_STOPPED));
    growth.is_backlog = !is_loader && paths->len == 1 && is_backlog(path);
    growth.has_few_rises =
        trend <= TREND_LEVEL && hint == TREND_RISING && are_few_worth_a_note(search, paths);
    growth.keeps_climbing = !growth.has_stopped && paths->len == 1 && keeps_climbing(path) &&
                            span_of(paths).bytes >= LEAST_CLIMBING_BYTES;
    if (!(growth.has_stopped || growth.is_backlog || growth.has_few_rises || growth.keeps_climbing) ||
        search_knows_limit(search, paths))
        return false;
    growth.paths = g_ptr_array_ref(paths);
    growth.key = path_user_frames(path, 1);
    growths_add(search->growths, growth);
    return true;
}

/* A wrapper's other callers loaded their blocks in one go, or free them as they go. */
static bool may_add_blocks_over_time(const struct path *path)
{
    guint count = path->survivors->len;

    if (count >= FEWEST_GROWING &&
        path_survivor(path, 0).born.step == path_survivor(path, count - 1).born.step)
        return false;
    return count >= FEWEST_GROWING || path->allocations < (uint64_t)count * FEWEST_GROWING;
}

static bool is_left(const struct search *search, const struct path *path)
{
    return path->survivors->len && !g_hash_table_contains(search->growths->by_path, path);
}

void note_unproven_growth(const struct search *search, const GPtrArray *line)
{
    g_autoptr(GPtrArray) adding = g_ptr_array_new();

    FOR_EACH (struct path, path, line)
        if (is_left(search, path) && may_add_blocks_over_time(path))
            g_ptr_array_add(adding, path);
    paths_lead_with_commonest(adding);
    if (adding->len > MOST_SEPARATE_PATHS)
        note_if_unproven(search, adding);
    FOR_EACH (struct path, path, line) {
        if (!is_left(search, path))
            continue;
        g_autoptr(GPtrArray) alone = path_alone(path);
        note_if_unproven(search, alone);
    }
}

/* Whether no more steps came before the first survivor than two rounds take, at the pace of the others. */
static bool began_in_first_rounds(const struct path *path)
{
    guint count = path->survivors->len;
    uint64_t first = path_survivor(path, 0).born.step, last = path_survivor(path, count - 1).born.step;

    return first <= 1 + 2 * (last - MIN(first, last)) / count;
}

bool growth_may_be_loading(const struct growth *growth)
{
    const struct path *path = growth_main_path(growth);
    struct span span = span_of(growth->paths);

    if (growth->shape != GROWS_UNFREED || !site_is_memory(path->site) || path->process->steps.marked ||
        path_survivor(path, 0).fate != FREED_BY_SHUTDOWN)
        return false;
    /* The rest of a loop's last round is shorter than a whole round. */
    bool other_code_followed =
        (path->process->ordinal - span.last) * (span.count - 1) >= span.last - span.first;
    return other_code_followed && !path->site->steps.lifetimes && path_survivor(path, 0).born.step <= 1;
}

/* The layers of a model share a stack, and the last one's result may be kept while the others' are freed. */
static bool has_freed_lasting_blocks(const struct path *path)
{
    return site_count_freed_from(path->site, path->makes_tensors ? age_class(LASTING_AGE) : 0) > 0;
}

bool growth_may_be_filling(const struct growth *growth, const struct failures *failures)
{
    const struct path *path = growth_main_path(growth);
    const struct process *process = path->process->process;

    if (growth->shape != GROWS_UNFREED || set_up_in(path->frames) ||
        (process_ended_ordinarily(process) && !failures_fatal_in(failures, process)))
        return false;
    /* An evaluation that follows the training begins its own rounds. */
    const struct process_steps *steps = &path->process->steps;
    bool follows_training = steps->marked && steps->last_mark < path_survivor(path, 0).born.ordinal;
    return !has_freed_lasting_blocks(path) && (follows_training || began_in_first_rounds(path));
}

bool growth_may_keep_models(const struct growth *growth)
{
    return growth && growth->shape == GROWS_UNPROVEN && growth->has_few_rises &&
           path_builds_model(growth_main_path(growth));
}
