#include "detect/gathering.h"

#include "detect/holdings.h"
#include "detect/passes.h"
#include "detect/run.h"
#include "known/frameworks.h"
#include "known/tensors.h"

enum {
    /* PyTorch rounds each size up to a multiple of this, and a large one by up to an eighth more. */
    SMALLEST_TENSOR = 512,
    ROUNDING_PART = 8,
    /* A tensor above LARGEST_EXACT_BLOCK may get a block that is up to MOST_UNSPLIT larger than it needs. */
    LARGEST_EXACT_BLOCK = 1 << 20,
    MOST_UNSPLIT = 1 << 20,
    FEWEST_TOKENS = 6,
    PROMPT_PART = 16,
    CACHE_PART = 16,
    MARKED_STEPS_A_RESULT = 8,
};

static bool is_about(uint64_t size, uint64_t sum, uint64_t count)
{
    return size + count * SMALLEST_TENSOR + sum / ROUNDING_PART >= sum && size <= sum + sum / ROUNDING_PART;
}

/* One line may join several lists, and make other tensors besides those that it gathers. */
static bool joins_them_all(const struct site *site, const struct path *main_path, struct span span)
{
    const uint64_t sizes[] = {site->steps.first_size, site->steps.last_size, site->steps.largest_size};
    guint count = main_path->survivors->len;
    uint64_t typical = count ? typical_survivor(main_path).size : 0;

    /* One call of a compiled function returns many arrays, and joining its losses says nothing of the rest.
     */
    if (!main_path->makes_tensors && (count < span.count - span.count / ROUNDING_PART ||
                                      !run_is_mostly_one_size(run_of(main_path->survivors, 0, count))))
        typical = span.bytes / MAX(count, 1);

    for (size_t i = 0; site->steps.last_ordinal > span.last && i < G_N_ELEMENTS(sizes); i++)
        if (is_about(sizes[i], span.bytes, span.count) || is_about(sizes[i], typical * count, count))
            return true;
    return false;
}

/* Whether the site ended at its longest, or lengthened in most rounds. A batch that is joined from a changing
 * number of parts does neither. A round makes about as many blocks as are live at once. */
static bool lengthened_steadily(const struct site_steps *steps)
{
    uint64_t slack = steps->last_size > LARGEST_EXACT_BLOCK ? MOST_UNSPLIT : 0;

    return steps->last_size + slack >= steps->largest_size ||
           steps->enlargements * steps->most_live * 3 >= steps->comparisons * 2;
}

/* A cache of keys and values is joined anew for each token. Only the next request makes it short again. */
static bool lengthens_throughout(const struct site *site, struct span span)
{
    const struct site_steps *steps = &site->steps;

    return steps->enlargements >= FEWEST_TOKENS && !steps->halvings && lengthened_steadily(steps) &&
           steps->last_ordinal > span.last - (span.last - span.first) / ROUNDING_PART;
}

/* Each token replaces its sequence's cache, so an old one belongs to a sequence that was abandoned. One from
 * the very start may be the prompt's, which is saved for the next question. */
static bool has_left_earlier_caches(const struct path *path, struct span span)
{
    uint64_t length = span.last - span.first;

    FOR_EACH_SURVIVOR (survivor, path)
        if (survivor->born.ordinal > span.first + length / PROMPT_PART)
            return survivor->born.ordinal < span.first + length / 2;
    return false;
}

/* Whether the path freed more blocks in the course of the work than it kept, not counting temporaries. */
static bool keeps_few(const struct path *path)
{
    uint64_t freed = 0;

    FOR_EACH (const struct site, site, path->sites)
        freed += site_count_freed_from(site, 1);
    return freed > path->survivors->len;
}

/* A line that frees most of what it makes may have served many requests. A small tensor that lengthens
 * outside the model, such as a log, does not speak against that. */
static bool may_be_cache_for(const struct path *path, const struct growth *growth, struct span span)
{
    return path->makes_tensors && !has_left_earlier_caches(path, span) &&
           (model_call_in(path->frames) < path->frames->len || path->bytes >= span.bytes / CACHE_PART ||
            !keeps_few(growth_main_path(growth)));
}

static bool joins(const struct path *path)
{
    if (path->makes_tensors)
        return joins_tensors(path->frames);
    return site_is_memory(path->site) && !path_buys_slabs(path) && joins_arrays(path->frames);
}

static bool source_joins_result(struct symbols *symbols, const GArray *frames)
{
    FOR_EACH_VALUE (const struct symbol, symbol, frames) {
        if (!symbol->is_user)
            continue;
        struct python_flow *flow = symbols_python_flow(symbols, symbol);
        enum destination destination =
            flow ? python_flow_destination(flow, symbol->line) : DESTINATION_UNKNOWN;
        if (destination != DESTINATION_CALLER)
            return destination == DESTINATION_JOIN;
    }
    return false;
}

/* A list has one result of its line for each round, so something else keeps those of a second operation. */
static bool was_to_be_joined(struct symbols *symbols, const struct growth *growth)
{
    const struct path *path = growth_main_path(growth);
    const struct process *process = path->process->process;

    return (!process_ended_ordinarily(process) || process->exit_status) && growth->paths->len == 1 &&
           source_joins_result(symbols, path->frames);
}

/* What a training loop keeps of every step grows for as long as it trains, whatever is done with it later.
 * The results of its folds or epochs are far fewer. */
static bool is_kept_of_every_step(const struct process_state *process, struct span span)
{
    return span_has_marks(process, span) && span.count > process->steps.marked / MARKED_STEPS_A_RESULT;
}

bool failed_to_join(struct symbols *symbols, const struct growth *growth, const GPtrArray *all,
                    const struct failure *failure)
{
    if (!growth || !failure || !joins_tensors(symbols_of(symbols, failure->event.stack)))
        return false;
    const struct process_state *process = growth_main_path(growth)->process;
    const char *line = line_key(symbols, failure->event.stack, LINE_FRAMES);
    struct span span = span_of(growth->paths);

    /* A loop that joins its whole history in every round has not finished gathering. */
    FOR_EACH (struct path, path, all)
        if (path->process == process && joins(path) && line_key(symbols, path->stack, LINE_FRAMES) == line)
            return false;
    return process->process == failure->thread->process && !is_kept_of_every_step(process, span) &&
           is_about(failure->size, span.bytes, span.count);
}

enum gathering gathering_of(struct symbols *symbols, const struct growth *growth, const GPtrArray *all)
{
    const struct process_state *process = growth_main_path(growth)->process;
    struct span span = span_of(growth->paths);
    bool is_in_training = span_has_marks(process, span);

    if (is_kept_of_every_step(process, span))
        return NOT_GATHERED;
    FOR_EACH (struct path, path, all) {
        if (path->process != process || !joins(path) ||
            g_strcmp0(site_pool(path->site), site_pool(growth_main_path(growth)->site)) != 0)
            continue;
        /* What a model joins in each of its calls has the size of a list outside it only by chance. */
        bool is_of_layer = model_call_in(path->frames) < path->frames->len &&
                           !are_in_one_model_call(path->frames, growth_main_path(growth)->frames) &&
                           path->allocations > span.count;
        /* Only PyTorch shows whether a loop trains. */
        bool may_be_cache = !is_in_training && may_be_cache_for(path, growth, span);
        FOR_EACH (struct site, site, path->sites) {
            if (may_be_cache && lengthens_throughout(site, span))
                return PART_OF_SEQUENCE;
            if (!is_of_layer && joins_them_all(site, growth_main_path(growth), span) &&
                site->steps.last_ordinal > process->steps.last_mark)
                return JOINED_AFTERWARDS;
        }
    }
    return was_to_be_joined(symbols, growth) ? TO_BE_JOINED : NOT_GATHERED;
}
