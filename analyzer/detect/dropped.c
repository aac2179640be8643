#include "detect/dropped.h"

#include "detect/leaks.h"
#include "detect/passes.h"
#include "known/tensors.h"
#include "text/units.h"

enum {
    FEWEST_DROPPED = 32,
    /* Ages are known to a power of two. These classes below the oldest are compared. */
    COMPARED_CLASSES = 3,
    /* At an even pace each class has half the blocks of the next older one. This allows for chance. */
    THINNEST_PART = 4,
    /* The blocks must have lived for this part of the steps, and made up this part of the device's peak. */
    RUN_PART = 2,
    PEAK_PART = 8,
    /* The line went on for this part of its process's creations, and left at most this part of its blocks. */
    CREATIONS_PART = 4,
    LEFT_PART = 16,
    /* With fewer backward passes, the activations of a single one could span that much of the run. */
    FEWEST_MARKED_STEPS = 16,
    MARKED_STEPS_A_PILE = 8,
};

static unsigned oldest_class(const uint32_t *lifetimes)
{
    unsigned class = AGE_CLASSES - 1;

    while (class && !lifetimes[class])
        class --;
    return class;
}

/* Blocks that were made together and replaced one by one have the same ages, but their line fell silent
 * early. A line that has begun another pile is bounded by the round that frees it. */
static bool came_gradually_and_went(const struct site *site)
{
    uint64_t left = site->allocations;

    for (unsigned class = 0; class < AGE_CLASSES; class ++)
        left -= MIN(left, site->steps.lifetimes[class]);
    return site->steps.last_ordinal >= site->process->ordinal / CREATIONS_PART &&
           site->steps.last_ordinal / 3 >= site->steps.most_live / 2 &&
           left <= site->steps.most_live / LEFT_PART;
}

/* Blocks that came at an even pace and went together have every age up to the greatest. Those of a model or
 * of a cache that filled early are all old, and a list that is emptied in each round has too many of them. */
static bool rose_once_and_fell(const struct site *site)
{
    const struct site_steps *steps = &site->steps;

    if (!steps->lifetimes || steps->most_live < FEWEST_DROPPED || !steps->last_thread)
        return false;
    unsigned oldest = oldest_class(steps->lifetimes);
    uint32_t now = steps->last_thread->steps.clocks[MEMORY_CLOCK].step;
    if (oldest <= COMPARED_CLASSES + 1 || ((uint64_t)RUN_PART << oldest) <= now)
        return false;
    uint64_t old = steps->lifetimes[oldest];
    for (unsigned class = oldest - 1; class >= oldest - COMPARED_CLASSES; class --) {
        if (!steps->lifetimes[class] ||
            (uint64_t)steps->lifetimes[class] * THINNEST_PART < steps->lifetimes[class + 1])
            return false;
        old += steps->lifetimes[class];
    }
    /* The piles of several threads are not all at their height at once. */
    bool is_shared = steps->comparisons + 1 < site->allocations;
    return old <= steps->most_live * (is_shared ? 2 : 1) && old * 2 >= steps->most_live &&
           came_gradually_and_went(site);
}

static bool held_much(struct model *model, const struct site *site)
{
    return site->level.peak_bytes >= model_device(model, site->device)->peak_bytes / PEAK_PART;
}

static bool is_worth_a_note(struct analysis *analysis, const struct site *site)
{
    if (!held_much(analysis->model, site) || site->tenant ||
        g_hash_table_contains(analysis_growths(analysis)->by_site, site))
        return false;
    const GArray *frames = symbols_of(analysis->symbols, site->stack);
    if (is_tensor(frames, site_pool(site)))
        return site->process->steps.marked >= FEWEST_MARKED_STEPS;
    const struct library *library = site->heap ? NULL : library_in(frames);
    return !library || library->keeping != KEEPS_A_CACHE;
}

/* An evaluation that sums its losses without no_grad keeps every batch's graph. If the sum is reset in each
 * epoch, nothing grows, but the peak follows the size of the data set. */
static bool piled_up_in_graphs(struct analysis *analysis, const struct site *site)
{
    uint64_t marked = site->process->steps.marked;

    if (!site_is_memory(site) || !site->steps.lifetimes || site->steps.most_live < FEWEST_DROPPED ||
        !held_much(analysis->model, site))
        return false;
    /* Training with retain_graph=True also drops its graphs, but it drops a pile in every step. */
    if (marked && site->allocations / site->steps.most_live > marked / MARKED_STEPS_A_PILE)
        return false;
    return is_tensor(symbols_of(analysis->symbols, site->stack), site_pool(site)) &&
           drops_graph(symbols_of(analysis->symbols, site->steps.last_free_stack)) &&
           !g_hash_table_contains(analysis_growths(analysis)->by_site, site);
}

/* The graphs hold tensors of many lines, and the largest stands for them. Returns NULL if there is none. */
static const struct site *largest_pile_in_graphs(struct analysis *analysis,
                                                 const struct process_state *process)
{
    const struct site *largest = NULL;

    FOR_EACH (const struct site, site, process->sites)
        if ((!largest || site->level.peak_bytes > largest->level.peak_bytes) &&
            piled_up_in_graphs(analysis, site))
            largest = site;
    return largest && held_more_than_one_pass(largest, analysis_growths(analysis)->paths) ? largest : NULL;
}

static void advise(struct analysis *analysis, struct finding *finding, const struct site *site,
                   bool is_in_graphs)
{
    const GArray *frames = symbols_of(analysis->symbols, site->stack);

    if (is_in_graphs) {
        advise_on_unused_graphs(finding,
                                "They piled up in autograd graphs, which were then dropped without a "
                                "backward pass. A longer loop needs more.");
        return;
    }
    finding_advise(finding, "They piled up for much of the run, and were then freed together. Unless that "
                            "loop only loads, a longer run needs more.");
    if (is_tensor(frames, site_pool(site)))
        finding_advise(finding, "If a list keeps them, put %s.detach().cpu() in it instead.",
                       may_be_number(frames, site->steps.largest_size) ? ".item() or " : "");
}

/* Threads, devices and processes may each have a site with the same stack, and they share one finding. */
static void add_site(struct analysis *analysis, struct finding *finding, const struct site *site,
                     bool is_in_graphs)
{
    finding->bytes += site->level.peak_bytes;
    finding->count += site->steps.most_live;
    finding_add_device(finding, job_device(analysis->job, site->device));
    finding_add_thread(finding, site->first_thread, site->level.peak_bytes, false);
    g_string_printf(finding->message, "%s in %s", SIZE_TEXT(finding->bytes),
                    COUNT_TEXT(finding->count, "block"));
    if (site->heap)
        g_string_append_printf(finding->message, " from pool \"%s\"", site->heap->pool->name);
    finding_name_devices(finding);
    if (!finding->advice->len)
        advise(analysis, finding, site, is_in_graphs);
}

void dropped_report(struct analysis *analysis)
{
    g_autoptr(GHashTable) merged = g_hash_table_new(hash_pair, NULL);

    FOR_EACH (const struct process_state, process, analysis->model->processes) {
        if (!process)
            continue;
        const struct site *in_graphs = largest_pile_in_graphs(analysis, process);
        FOR_EACH (const struct site, site, process->sites)
            if (site == in_graphs ||
                (site_is_memory(site) && rose_once_and_fell(site) && is_worth_a_note(analysis, site)))
                add_site(analysis,
                         analysis_merge(analysis, merged, FINDING_ACCUMULATING, site->stack, site->call),
                         site, site == in_graphs);
    }
}
