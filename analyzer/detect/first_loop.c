#include "detect/first_loop.h"

#include "known/notebooks.h"
#include "known/phases.h"

enum {
    LONGEST_FILLING = 64,
    /* Batches of which the last is short come round in order too, and so do the frames of a few cameras. */
    MOST_STAGED_WEIGHTS = 256,
    FEWEST_SIZES_OF_WEIGHTS = 3,
    /* A cache by size that has this part of all its sizes has shown its limit. */
    FILLED_PART = 8,
};

/* A forward pass keeps an output for each weight, and the weights were made before it. */
static bool follows_as_many_weights(struct run run)
{
    return run.count < member_of(run, 0).born.ordinal;
}

/* PyTorch's tensors have better evidence, in passes.c. */
static bool may_be_first_forward_pass(const struct sample *sample, struct run run)
{
    return !sample->path->makes_tensors && member_of(run, 0).born.step <= 1 && follows_as_many_weights(run) &&
           names_forward_pass(sample->path->frames);
}

static bool began_with_work(struct run run)
{
    return member_of(run, 0).born.step <= 1 && !newest_of(run).thread->process->steps.marked;
}

/* Such a loader makes one weight and frees a temporary in each step. A leak of several blocks in each round
 * has recurring sizes too. passes.c knows PyTorch's loaders. */
static bool may_be_staged_weights(const struct sample *sample, struct run run, const struct series *series)
{
    if (sample->path->makes_tensors || !newest_of(run).born.companion)
        return false;
    return run.count == series->steps->len && run.count <= MOST_STAGED_WEIGHTS &&
           run.size_count >= FEWEST_SIZES_OF_WEIGHTS && run_has_layers(run);
}

bool may_be_in_first_filling(const struct sample *sample, struct run run, const struct series *series)
{
    const GArray *frames = sample->path->frames;

    if (!sample->was_stopped || sample->is_for_note || trend_count_freed_from(sample, 0))
        return false;
    if (may_be_first_forward_pass(sample, run))
        return true;
    if (!sample->is_cut_short || series->steps->len > LONGEST_FILLING)
        return false;
    if (run_sizes_to_choose_from(run) || (began_with_work(run) && may_be_staged_weights(sample, run, series)))
        return true;
    /* Each token adds a block for every layer. */
    return names_generation(frames) || (run.count <= LONGEST_FILLING && names_bounded_work(frames));
}

bool is_cache_by_size_near_its_limit(const struct sample *sample, struct run run, const struct series *series)
{
    uint64_t choices = sample->is_for_note ? 0 : run_sizes_to_choose_from(run);

    return choices && choices / FILLED_PART <= run.count && series_skips_rounds(series);
}

bool was_first_part_of_work(const struct sample *sample, struct run run, const struct series *series)
{
    struct survivor newest = newest_of(run);
    uint64_t last_of_thread = newest.thread->steps.last_ordinal;
    uint64_t made_after = last_of_thread - MIN(last_of_thread, newest.site->steps.last_ordinal);

    if (!began_with_work(run) || series->loop_goes_on || made_after < run.widest_gap ||
        trend_count_freed_from(sample, 0) || is_run_by_cell(sample->path->frames))
        return false;
    if (sample->was_stopped && !sample->is_cut_short && series->now - newest.born.step <= 1 &&
        made_after >= run.count / 2 && follows_as_many_weights(run))
        return true;
    return may_be_staged_weights(sample, run, series);
}
