/* The advice on what grew, and on what else would look the same. */
#include "detect/leaks_wording.h"

#include "detect/backlog.h"
#include "detect/diagnosis.h"
#include "detect/silent_pools.h"
#include "detect/trend.h"
#include "known/apis.h"
#include "known/freeing.h"
#include "known/notebooks.h"
#include "known/phases.h"
#include "known/pools.h"
#include "known/tensors.h"
#include "known/words.h"
#include "model/card.h"
#include "text/units.h"

enum {
    /* A block that was enlarged more often than this has not been doubled each time. */
    MOST_DOUBLINGS = 64,
};

static void tell_of_handles(const struct leak *leak)
{
    struct finding *finding = leak->finding;
    const struct set_up *set_up = set_up_in(leak->path->frames);

    finding->count = leak->handles;
    g_string_printf(finding->message, "%s %s", COUNT_TEXT(leak->handles, set_up->noun),
                    finding->kind == FINDING_OBJECTS && !leak->freed_by_shutdown ? "never destroyed"
                                                                                 : "kept until the end");
    if (finding->bytes)
        g_string_append_printf(finding->message, ", holding %s", SIZE_TEXT(finding->bytes));
    finding_name_devices(finding);
    finding_advise(finding, "Destroy each %s with %s, or make one and reuse it.", set_up->noun,
                   set_up->destroy);
}

void leak_advise_to_free(struct analysis *analysis, const struct leak *leak, const char *before,
                         const char *after)
{
    const struct path *path = leak->path;
    g_autofree char *advice =
        how_to_free(path->frames, job_call(analysis->job, path->site->call)->name,
                    analysis->job->kinds[path->site->kind].free_function, path->is_retained);

    finding_advise(leak->finding, "%s%s%s", before, advice, after);
}

/* Whoever calls a pool only borrows a block, and must not give it to the driver. */
static void advise_on_own_pool(struct analysis *analysis, const struct leak *leak)
{
    const struct site *site = leak->path->site;
    g_autofree char *free_function =
        paired_free_function(analysis->job->kinds[site->kind].free_function,
                             job_call(analysis->job, site->call)->name, leak->path->frames);

    if (site->steps.enlargements * 4 > site->steps.comparisons * 3)
        finding_advise(leak->finding,
                       "This seems to be a pool or a cache, and most of its blocks are larger than the last. "
                       "When it needs a larger one, let it free those that it has outgrown, with %s.",
                       free_function);
    else
        finding_advise(
            leak->finding,
            "This seems to be a pool or a cache. Look for a caller that never gives its block back, or bound "
            "it and free what it evicts with %s.",
            free_function);
}

/* What a pool's constructor allocates is lost with the whole pool. */
static bool is_made_by_own_pool(const struct path *path)
{
    const GArray *frames = path->frames;
    static const char *const set_up_words[] = {"init", NULL};

    if (!site_is_memory(path->site) || path->site->heap || !names_pool(frames) ||
        is_made_by_library(frames) || is_called_by_wrapper(frames))
        return false;
    const struct symbol *maker = frame_at(frames, first_user_frame(frames));
    return !is_constructor(maker) && !name_has_word(maker->function, set_up_words);
}

static void advise_on_backlog(struct finding *finding)
{
    finding_advise(finding, "These blocks are freed in their turn, but more slowly than they are made. "
                            "If they wait in a queue, bound its length.");
}

static void advise_on_owner(const struct leak *leak)
{
    static const char conclusion[] =
        "One object or one call probably owns them all, so look for what keeps it or skips its clean-up.";

    if (site_has(leak->path->site, TRAIT_CONTEXT))
        finding_advise(leak->finding, "Other lines left blocks or objects in these contexts. Free those too, "
                                      "before each context is destroyed.");
    else if (leak->followers_bytes)
        finding_advise(leak->finding, "Another %s was lost along with these blocks. %s",
                       SIZE_TEXT(leak->followers_bytes), conclusion);
    else
        finding_advise(leak->finding, "Other objects were lost along with these. %s", conclusion);
}

static void tell_of_table(struct analysis *analysis, const struct leak *leak)
{
    const struct path *filler = leak->growth->filler;
    const char *noun = site_noun(analysis, filler->site);
    g_autofree char *filled_at = symbols_describe_with_caller(analysis->symbols, filler->stack),
                    *replaced_at = symbols_describe_with_caller(analysis->symbols,
                                                                growth_main_path(leak->growth)->stack);

    finding_advise(leak->finding,
                   "The clean-up freed %s, as many as %s had made. So %s probably replaces the "
                   "entries of that table, and loses the old ones.",
                   COUNT_TEXT(filler->allocations, noun), filled_at, replaced_at);
    if (!site_is_memory(filler->site))
        finding_advise(leak->finding, "It also lost %s of the first filling.",
                       COUNT_TEXT(path_count_lost(filler), noun));
}

static void advise_on_growth(struct analysis *analysis, const struct leak *leak, bool is_explained)
{
    struct finding *finding = leak->finding;
    const struct site *site = leak->path->site;
    bool is_memory = site_is_memory(site);
    uint64_t frees = leak->frees - MIN(leak->frees, leak->freed_by_shutdown);

    if (leak->growth->filler)
        tell_of_table(analysis, leak);
    else if (!leak->path->is_retained)
        finding_advise(finding, "This %s %s %s and %s %s%s.", finding->parts->len ? "line" : "site",
                       is_memory ? "allocated" : "made",
                       COUNT_TEXT(leak->allocations, site_noun(analysis, site)),
                       is_memory ? "freed" : "released", frees ? COUNT_TEXT(frees, "") : "none",
                       leak->freed_by_shutdown ? " before the end" : "");
    /* The paths of one line of tensors are mostly the operations of its model. */
    if (finding->parts->len && !leak->path->makes_tensors && !leak->growth->filler)
        finding_advise(finding, "That counts its %s that grow; the stack is that of the commonest.",
                       COUNT_TEXT(finding->parts->len, "call path"));
    if (leak->shares_owner)
        advise_on_owner(leak);
    if (leak->growth->climb == CLIMB_UNPROVEN && is_backlog(leak->path))
        advise_on_backlog(finding);
    if (leak->growth->climb == CLIMB_BY_RENEWAL)
        finding_advise(finding,
                       "Each round replaces all these blocks and adds more, so whatever owns them piles up. "
                       "Look for a hook, a callback or a listener that is added and never removed.");
    else if (leak->growth->climb == CLIMB_BY_THREADS)
        finding_advise(finding,
                       "One thread after another stopped with these blocks in hand, and never ended. A "
                       "loader does that when nobody reads its queue. Tell each to stop, and join it.");
    else if (leak->path->makes_tensors && has_managed_frames(leak->path->frames))
        leak_advise_on_tensors(leak);
    else if (!is_explained && is_made_by_own_pool(leak->path))
        advise_on_own_pool(analysis, leak);
    else if (!is_explained)
        leak_advise_to_free(analysis, leak, "", ".");
    const char *keeper =
        how_to_empty_metric(leak->path->frames) ?: hidden_keeper_in(site_pool(site), leak->path->frames);
    if (keeper)
        finding_advise(finding, "%s", keeper);
    /* Workers that are replaced, and each leave a block, look like a loop that leaks. */
    if (leak->ended_threads >= FEWEST_GROWING && leak->ended_threads * 2 >= finding->count)
        finding_advise(finding, "%s ended while their %s lived on; free each thread's when it ends.",
                       COUNT_TEXT(leak->ended_threads, "thread"), is_memory ? "blocks" : "objects");
}

static const char *how_to_bound(const struct path *path)
{
    if (joins_tensors(path->frames) && tensor_work_in(path->frames) == WORK_RUNS_FORWARD)
        return "If it is a cache of keys and values, each layer has its own. Then shorten the sequence, or "
               "use a smaller batch.";
    if (joins_tensors(path->frames))
        return "Bound its size. If it only gathers results, move each piece to the CPU and join them there.";
    if (path->makes_tensors)
        return "Bound its size.";
    if (user_can_free(path->frames) && path->site->steps.enlargements > MOST_DOUBLINGS)
        return "Bound its size, or allocate it once at its full size. If it must grow, double it each time.";
    return "Bound its size, or allocate it once at its full size.";
}

static void advise_on_accumulation(struct analysis *analysis, const struct leak *leak)
{
    struct finding *finding = leak->finding;

    if (leak_is_enlargement(leak))
        finding_advise(
            finding,
            "It was replaced by a larger block %s in all. Unless it has a limit, a longer run needs more. %s",
            COUNT_TEXT(leak->enlargements, "time"), how_to_bound(leak->path));
    else if (path_buys_seen_slabs(leak->path))
        finding_advise(finding,
                       "Pool \"%s\" was still buying memory at the end, although at most %s of it was ever "
                       "in use. %s",
                       leak->path->site->tenant->pool->name,
                       SIZE_TEXT(leak->path->site->tenant->place->figures.peak_used),
                       line_keeps_enlarging(analysis, leak->path->stack)
                           ? OUTGROWN_SLABS
                           : "An idle slab serves neither a larger block nor another stream. So round "
                             "growing sizes up to a few, and reuse streams if you make new ones.");
    else if (path_buys_slabs(leak->path))
        finding_advise(finding,
                       "This pool was still buying memory at the end. Two stories fit: its cache was "
                       "filling with new sizes, or the blocks inside it leak.");
    else if (!leak->unproven)
        finding_advise(finding, "It grew for as long as its loop ran, and was freed only after it. Unless "
                                "that loop only loads, a longer run needs more.");
    if (!leak_is_enlargement(leak) && !leak->unproven && !leak->holds_graph && leak->path->makes_tensors &&
        model_call_in(leak->path->frames) < leak->path->frames->len)
        finding_advise(
            finding, "If you keep only a slice of each, .clone() it, since a slice keeps its whole tensor.");
    /* A block and its replacement are live together for a moment. */
    if (leak_is_enlargement(leak) && leak->path->site->steps.most_live > 2)
        finding_advise(finding, "The line held up to %s at once, so together they took more.",
                       COUNT_TEXT(leak->path->site->steps.most_live, "such block"));
    if (leak_is_enlargement(leak) && leak->followers)
        finding_advise(finding, "The tensors of %s grew in the same way.",
                       COUNT_TEXT(leak->followers, "other operation"));
    else if (leak->holds_graph)
        leak_advise_on_tensors(leak);
}

static const char *step_call_for(const GArray *frames)
{
    switch (language_of(frames)) {
    case LANGUAGE_PYTHON:
        return "Calling gputrace.step() in the loop";
    case LANGUAGE_JAVA:
        return "Calling the C function gputrace_step() in the loop, through JNI or JNA,";
    default:
        return "Calling gputrace_step() in the loop";
    }
}

/* Where the trace cannot decide, the reader is told what else would look the same. */
static void tell_other_story(const struct analysis *analysis, const struct leak *leak)
{
    const char *things = site_is_memory(leak->path->site) ? "blocks" : "objects";

    if (leak->unproven && leak->unproven->is_over_weights)
        finding_advise(
            leak->finding,
            "This loop ran no model, and kept no more than a few copies of the weights would take. "
            "Two stories fit: it converts the weights, or it leaks.");
    else if (leak->unproven && leak->unproven->is_stepless && !leak->unproven->has_few_rises)
        finding_advise(
            leak->finding,
            "Hardly anything was freed while this line added its %s, so the program showed no step. "
            "Two stories fit: it was loading, or it leaks. %s would tell them apart.",
            things, step_call_for(leak->path->frames));
    else if (leak->unproven && leak->unproven->is_backlog)
        advise_on_backlog(leak->finding);
    else if (leak->unproven && leak->unproven->keeps_climbing)
        finding_advise(leak->finding,
                       "This line frees blocks as it goes, but the most that it held kept rising. "
                       "Two stories fit: the work needs more as it goes, or whatever owns them leaks.");
    else if (leak->unproven && leak->unproven->has_few_rises)
        finding_advise(leak->finding,
                       "This line went on adding %s up to the end, but not for long enough to prove growth. "
                       "Two stories fit: it has a limit, or it leaks.%s",
                       things,
                       failures_fatal_in(analysis->failures, leak->path->process->process)
                           ? ""
                           : " A longer run would tell them apart.");
    else if (leak->unproven && is_in_rerun_cell(leak->path->frames))
        finding_advise(
            leak->finding,
            "This line kept adding blocks, and its cell was run more than once. "
            "Two stories fit: you meant to keep them, or a list or an output still refers to them.");
    else if (leak->unproven)
        finding_advise(leak->finding,
                       "This line added %s for as long as its loop ran. "
                       "Two stories fit: that loop was loading, or it leaks.",
                       things);
    else if (leak->may_be_filling && !site_is_memory(leak->path->site))
        finding_advise(leak->finding,
                       "The trace ends before it could show a limit. If this line sets up a fixed "
                       "number of objects, or fills a cache of bounded size, it is no leak.");
    else if (leak->may_be_filling && !leak->holds_graph && leak->gathering == NOT_GATHERED)
        finding_advise(leak->finding,
                       "The trace ends before it could show a limit. If this line loads a model, fills a "
                       "cache of bounded size, or gathers results for later, it is no leak%s.",
                       leak_helped_to_fill(analysis, leak) ? ", but needs more memory than there was" : "");
    else if (leak->growth && !leak->holds_graph && leak->gathering == NOT_GATHERED &&
             growth_may_be_loading(leak->growth))
        finding_advise(leak->finding,
                       "If this loop only loads what the code after it uses, it is no leak. "
                       "%s that does the work would show that.",
                       step_call_for(leak->path->frames));
}

/* Says what to look for, should a line whose growth is not proven leak. */
static void advise_on_suspect(const struct analysis *analysis, const struct leak *leak)
{
    const struct path *path = leak->path;

    if (how_to_empty_metric(path->frames)) {
        finding_advise(leak->finding, "%s", how_to_empty_metric(path->frames));
        return;
    }
    if (path->makes_tensors && leak_advise_on_suspect_tensors(analysis, leak))
        return;
    /* What a script takes from the driver itself has no finalizer, unless an object of its own takes it. */
    bool has_finalizer = !user_can_free(path->frames) || frames_mention(path->frames, "^__init__|.__init__");
    if (language_of(path->frames) == LANGUAGE_PYTHON && has_finalizer && path->site->steps.lifetimes &&
        !leak->unproven->is_backlog && (leak->unproven->keeps_climbing || leak->unproven->has_few_rises))
        finding_advise(
            leak->finding,
            "If no list or dict keeps them, a reference cycle may, since Python's collector runs "
            "seldom and does not feel GPU pressure. If gc.collect() in the loop helps, break that cycle.");
}

/* A pool has advice of its own, and a library's arrays are not freed by hand. */
static bool has_outgrown_its_blocks(const struct leak *leak)
{
    enum {
        FEWEST_ENLARGEMENTS = 4
    };
    const struct path *path = leak->path;
    const struct site_steps *steps = &path->site->steps;

    return (leak->growth || leak->unproven) && !path->frees && steps->enlargements >= FEWEST_ENLARGEMENTS &&
           steps->enlargements == steps->comparisons && steps->last_size / 2 >= steps->first_size &&
           user_can_free(path->frames) && !path_buys_slabs(path) && !is_made_by_own_pool(path);
}

/* Objects have no size of their own, and a reservation's is no memory. */
static void tell_what_objects_take(const struct leak *leak)
{
    struct finding *finding = leak->finding;
    uint64_t bytes = 0;

    if (site_has(leak->path->site, TRAIT_ADDRESS_SPACE)) {
        finding_advise(finding, "They take %s of address space, and no memory.", SIZE_TEXT(finding->bytes));
        finding_detail(finding, (struct detail){.key = "address_space_bytes", .number = finding->bytes});
        finding->bytes = 0;
    }
    if (site_has(leak->path->site, TRAIT_BINDABLE))
        finding_advise(finding, "They were never bound, or their memory was imported or has been freed.");
    FOR_EACH (struct path, path, leak->growth->paths)
        FOR_EACH (struct site, site, path->sites)
            bytes += site_most_driver_bytes(site);
    if (!bytes)
        return;
    finding_advise(finding, "The driver holds about %s for them.", SIZE_TEXT(bytes));
    finding_detail(finding, (struct detail){.key = "driver_bytes", .number = bytes});
}

void leak_tell(struct analysis *analysis, const struct leak *leak)
{
    struct finding *finding = leak->finding;
    const struct path *path = leak->path;
    /* A retain, a view or a map has been named, or a free was refused. Freeing is then not what is missing.
     */
    bool is_explained = finding->advice->len || leak->free_error;

    if (leak->handles) {
        tell_of_handles(leak);
        return;
    }
    if (leak->growth && path->site->class == SITE_OBJECTS)
        tell_what_objects_take(leak);
    leak_describe(analysis, leak);
    if (path->site->class == SITE_OBJECTS && is_on_opengl_drivers_thread(path->frames)) {
        finding->doubt = "an OpenGL driver made them on a thread of its own, and no line of the program did";
        return;
    }
    if (path->is_retained)
        finding_advise(finding, "This line took a buffer from a library's pool, and never gave it back.");
    if (leak->growth && growth_is_of_numbers(leak->growth)) {
        finding_advise(
            finding,
            "These are single numbers or tiny arrays, and they keep coming. That matters only "
            "in a very long run. If a list keeps them, turn each into a Python number, as with float().");
        return;
    }
    if (!leak->growth)
        leak_advise_on_bounded(analysis, leak, is_explained);
    else if (leak->gathering != NOT_GATHERED)
        leak_advise_on_tensors(leak);
    else if (finding->kind == FINDING_ACCUMULATING)
        advise_on_accumulation(analysis, leak);
    else
        advise_on_growth(analysis, leak, is_explained);
    if (leak->free_error) {
        finding_advise(finding, "The program did try to free it, and the driver answered with error %d.",
                       leak->free_error);
    } else {
        if (has_outgrown_its_blocks(leak))
            finding_advise(
                finding,
                "Each block is larger than the last. If it takes the place of that one, free the old one.");
        tell_other_story(analysis, leak);
        if (leak->unproven)
            advise_on_suspect(analysis, leak);
    }
    if ((leak->growth || leak->unproven) && !finding->cause && is_in_rerun_cell(path->frames) &&
        is_shown_by_cell(path->frames))
        finding_advise(finding,
                       "If the cell's last line has a value, the notebook keeps it in Out[n] for each run. "
                       "Pass it to print(), or assign it to a name.");
    if (tell_of_silent_pool(analysis, leak))
        return;
    if (path->library && path->library->keeping != KEEPS_ITS_SET_UP && site_is_memory(path->site) &&
        !path->site->heap && !path->site->tenant)
        finding_advise(finding, "%s", path->library->advice);
}
