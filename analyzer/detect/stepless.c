#include "detect/stepless.h"

#include "detect/passes.h"
#include "detect/trend.h"
#include "known/freeing.h"
#include "known/notebooks.h"
#include "known/phases.h"

enum {
    /* A process can be killed in the middle of loading a whole data set. */
    FEWEST_ALIKE_IF_KILLED = 2048,
    /* A framework loads through its pool, so blocks beside the pool are something else. */
    FEWEST_ALIKE_BESIDE_A_POOL = 24,
    /* A model's parts may be built through many calls, but not through so many. */
    FEWEST_PATHS_OF_ANY_SIZES = 256,
    FEWEST_RELEASED = 16,
    FEWEST_LOADS_ON_DEMAND = 32,
    FEWEST_LEAKED_KERNELS = 1024,
    LARGEST_STREAM_POOL = 256,
    /* A line filled the device if the others held less than this part. */
    OTHERS_PART = 4,
};

struct tally {
    uint64_t count, most_of_a_thread, size;
    uint64_t released; /* by the program, and kept alive only by a view or a map */
    bool has_one_size, was_never_freed;
};

static struct tally tally_of(const GPtrArray *paths, bool counts_freed)
{
    struct tally tally = {.has_one_size = true, .was_never_freed = true};
    g_autoptr(GHashTable) by_thread = g_hash_table_new(NULL, NULL);

    FOR_EACH (struct path, path, paths) {
        FOR_EACH_SURVIVOR (survivor, path) {
            if (!counts_freed && survivor->fate == FREED_BY_PROGRAM)
                continue;
            tally.has_one_size &= !tally.count++ || survivor->size == tally.size;
            tally.was_never_freed &= survivor->fate <= FREED_WITH_CONTEXT;
            tally.size = survivor->size;
            tally.released +=
                survivor->block && survivor->fate == NEVER_FREED &&
                !block_details(model_block(path->survivors->model, survivor->block))->references;
            size_t own = GPOINTER_TO_SIZE(g_hash_table_lookup(by_thread, survivor->thread)) + 1;
            g_hash_table_insert(by_thread, (gpointer)survivor->thread, GSIZE_TO_POINTER(own));
            tally.most_of_a_thread = MAX(tally.most_of_a_thread, own);
        }
    }
    return tally;
}

static bool fails_anyway(const struct path *path, const struct tally *tally,
                         const struct circumstances *circumstances)
{
    const struct failure *fatal = circumstances->fatal;

    /* A bounded number of objects may be left at exit. */
    if (site_has(path->site, TRAIT_COSTLY))
        return false;
    if (!fatal)
        return tally->was_never_freed && process_ended_ordinarily(path->process->process) &&
               user_can_free(path->frames);
    return symbols_canonical(circumstances->symbols, fatal->event.stack) == path->stack &&
           tally->count * tally->size >= fatal->held - fatal->held / OTHERS_PART;
}

static uint64_t fewest_alike(const struct path *path, const struct circumstances *circumstances)
{
    if (circumstances->has_hidden_pool && !path->is_retained && !path_buys_slabs(path))
        return FEWEST_ALIKE_BESIDE_A_POOL;
    /* Most objects take so little time to make that a kill seldom falls among them. */
    bool may_be_loading = path->process->process->end == END_DIED &&
                          (site_is_memory(path->site) || site_has(path->site, TRAIT_COSTLY));
    return may_be_loading ? FEWEST_ALIKE_IF_KILLED : FEWEST_ALIKE;
}

/* A program may build many kernels first, and then runs each again and again, or not at all. One that makes a
 * kernel for each frame runs each about once. */
static enum story story_of_code(const struct path *path, const struct tally *tally)
{
    uint64_t launches = path_survivor(path, 0).thread->steps.launches, count = tally->most_of_a_thread;
    /* Launches are only counted to within a factor of two. */
    bool ran_each_about_once = launches * 2 >= count && launches <= count * 2;

    if (site_has(path->site, TRAIT_COSTLY) || !ran_each_about_once || count < FEWEST_ALIKE ||
        names_preparation(path->frames))
        return STORY_LOADING;
    return count < FEWEST_LEAKED_KERNELS ? STORY_EITHER : STORY_GROWTH;
}

/* A loader that is called all through the work, as for textures, has kernels between many of its blocks. */
static bool was_stopped_while_loading_on_demand(const struct path *path)
{
    const struct site_steps *steps = &path->site->steps;

    return !process_ended_ordinarily(path->process->process) && !path->makes_tensors &&
           steps->launches_between >= FEWEST_LOADS_ON_DEMAND;
}

/* A cell that loads the same things again frees those of its last run, and one that has a cache seldom loads
 * anything. */
static bool is_kept_of_each_run_of_cell(const struct path *path, const struct tally *tally)
{
    unsigned runs = count_runs_of_cell(path->frames);
    bool has_older = false, has_earlier = false, has_latest = false;

    if (runs < FEWEST_GROWING || tally->count < runs || path->site->steps.lifetimes)
        return false;
    FOR_EACH_SURVIVOR (survivor, path) {
        const struct range *range = model_range(path->survivors->model, survivor->range);
        if (!range)
            continue;
        uint64_t ordinal = survivor->born.ordinal;
        has_older |= ordinal <= range->outermost->earlier_run;
        has_earlier |= ordinal > range->outermost->earlier_run && ordinal <= range->outermost->latest_run;
        has_latest |= ordinal > range->outermost->latest_run;
    }
    /* The process may have been killed at the start of the latest run. */
    return has_older && has_earlier && (has_latest || !process_ended_ordinarily(path->process->process));
}

enum story stepless_story(const GPtrArray *paths, const struct circumstances *circumstances)
{
    const struct path *path = paths->pdata[0];
    struct tally tally = tally_of(paths, circumstances->counts_freed);
    /* Frameworks make a pool of streams all at once, whenever the first is asked for. */
    bool is_stream_pool =
        site_has(path->site, TRAIT_STREAM) && path->library && tally.count <= LARGEST_STREAM_POOL;

    if (is_stream_pool)
        return STORY_LOADING;
    if (site_has(path->site, TRAIT_COMPILED))
        return story_of_code(path, &tally);
    if (is_kept_of_each_run_of_cell(path, &tally))
        return STORY_GROWTH;
    /* A script that fills the device with parameters before it has used any has a model that is too large. */
    if (path_builds_model(path) && !path->process->steps.clock.step)
        return STORY_LOADING;
    /* A name is too little to clear a line of filling the device. */
    if (names_preparation(path->frames) || path_builds_model(path))
        return circumstances->fatal || was_stopped_while_loading_on_demand(path) ? STORY_EITHER
                                                                                 : STORY_LOADING;
    /* A pool that hands the same buffers out again shows steps that no allocation does. */
    if (path->reused * 2 > tally.count && (process_ended_ordinarily(path->process->process) ||
                                           tally.most_of_a_thread >= FEWEST_ALIKE_BESIDE_A_POOL))
        return STORY_GROWTH;
    /* No loader releases what it has just made. CUDA's virtual memory is the exception, for it lives on in
     * its mapping. */
    if (tally.released >= FEWEST_RELEASED && !site_has(path->site, TRAIT_REOPENS))
        return STORY_GROWTH;
    if (!tally.has_one_size && paths->len < FEWEST_PATHS_OF_ANY_SIZES)
        return STORY_EITHER;
    /* Where the run fails in any case, or only a note can come of it, the likelier story is told. */
    if (circumstances->counts_freed || fails_anyway(path, &tally, circumstances))
        return STORY_GROWTH;
    /* No loader reaches one line by so many paths. */
    if (paths->len >= FEWEST_ALIKE)
        return STORY_GROWTH;
    if (tally.most_of_a_thread >= fewest_alike(path, circumstances))
        return STORY_GROWTH;
    return site_has(path->site, TRAIT_COSTLY) ? STORY_LOADING : STORY_EITHER;
}
