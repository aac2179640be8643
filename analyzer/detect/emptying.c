#include "detect/emptying.h"

#include <xxhash.h>

#include "detect/parting.h"
#include "known/libraries.h"

enum {
    FEWEST_SWEEPS = 20,
    /* A short piece of a log is enough if it shows a collection for every few allocations. */
    FEWEST_SWEEPS_IN_A_LOG = 2,
    LOG_ALLOCATIONS_A_SWEEP = 8,
    /* A cache that gathers more blocks than this between two collections is doing its job. */
    MOST_BLOCKS_A_SWEEP = 64,
    RARELY = 100, /* once in this many times */
};

/* Sums of struct sweep_counts. */
struct sweep_sums {
    uint64_t all, young, fresh, rebought, from_other_thread, from_other_caller, excessive, wasteful, partial,
        out_of_order;
};

/* The sweeps of one allocator, summed over its callers. */
struct evidence {
    struct allocator allocator;
    struct parting parting; /* of the sample */
    struct sweep_sums counts;
    uint64_t blocks;
    uint64_t of_own_blocks; /* sweeps whose blocks had come from this allocator */
};

struct allocators {
    struct symbols *symbols;
    GPtrArray *all;      /* struct evidence */
    GHashTable *by_path; /* struct allocator, salted with its process's id */
};

static bool is_most(uint64_t part, uint64_t whole)
{
    return part * 4 >= whole * 3;
}

static const struct symbol *parting_function(const struct parting *parting)
{
    return frame_at(parting->buying, parting->buying_at);
}

/* Returns whether one call of some function may have made both the frees and the allocation. */
static bool find_allocator(struct symbols *symbols, const struct sweeps *sweeps, struct parting *parting)
{
    const GArray *freeing = symbols_of(symbols, sweeps->free_stack);
    const GArray *buying = symbols_of(symbols, sweeps->site->stack);

    if (!freeing->len || !buying->len)
        return false;
    if (sweeps->site->process->process->omissions & OMITS_CALLERS) {
        *parting = (struct parting){freeing, buying, freeing->len - 1, buying->len - 1};
        return true;
    }
    /* A deeper call of a recursive function has only cleaned up after itself. */
    if (!parting_find(freeing, buying, parting) || parting_frees_in_recursion(parting))
        return false;
    unsigned freeing_line = frame_at(freeing, parting->freeing_at)->line;
    const struct symbol *function = parting_function(parting);
    /* In Python, a statement that allocates also frees whatever it replaces, but only afterwards. */
    if (function->language != LANGUAGE_NATIVE && freeing_line == function->line)
        return false;
    /* A function that allocates first and cleans up after is just a step. */
    return freeing_line <= function->line;
}

static void add_sweeps(struct symbols *symbols, struct evidence *evidence, const struct sweeps *sweeps,
                       const struct parting *parting)
{
    struct sweep_sums *counts = &evidence->counts;

    if (!evidence->allocator.sample || sweeps->counts.all > evidence->allocator.sample->counts.all) {
        evidence->allocator.sample = sweeps;
        evidence->parting = *parting;
    }
    evidence->blocks += sweeps->blocks;
    counts->all += sweeps->counts.all;
    counts->young += sweeps->counts.young;
    if (!parting_is_reached_by(parting, symbols_of(symbols, sweeps->first_origin)) ||
        !parting_is_reached_by(parting, symbols_of(symbols, sweeps->last_origin)))
        return;
    evidence->of_own_blocks += sweeps->counts.all;
    counts->fresh += sweeps->counts.fresh;
    counts->rebought += sweeps->counts.rebought;
    counts->excessive += sweeps->counts.excessive;
    counts->wasteful += sweeps->counts.wasteful;
    counts->partial += sweeps->counts.partial;
    counts->out_of_order += sweeps->counts.out_of_order;
    counts->from_other_thread += sweeps->counts.from_other_thread;
    /* The copies of a call in an unrolled loop are one caller. */
    if (symbols_canonical(symbols, sweeps->last_origin) != symbols_canonical(symbols, sweeps->site->stack))
        counts->from_other_caller += sweeps->counts.from_other_caller;
}

/* A collector that the allocating call ran. One that the program runs between steps is its own choice. */
static bool calls_named_collector(const struct parting *parting)
{
    const char *name = parting_function(parting)->function;
    bool calls_driver = parting->buying_at == 0;

    return collector_in(parting->freeing, parting->freeing_at) == POOL_COLLECTOR &&
           (!name || names_allocator(name) || (calls_driver && strcmp(name, "main") != 0));
}

/* Whether some block of the site outlived the library's call that made it. */
static bool keeps_blocks(struct symbols *symbols, const struct sweep_watch *watch, const struct site *site)
{
    uint32_t free_stack = sweep_watch_last_free(watch, site);
    struct parting parting;

    if (site->live_count > MOST_BLOCKS_A_SWEEP || (site->live_count && !free_stack))
        return true;
    return free_stack &&
           (!parting_find(symbols_of(symbols, free_stack), symbols_of(symbols, site->stack), &parting) ||
            parting.buying_at >= first_user_frame(parting.buying));
}

/* A stripped library has no names. Its memory manager differs from a routine that makes scratch buffers in
 * that the program's long-lived blocks come from it too. */
static bool is_known_manager(struct symbols *symbols, const struct sweep_watch *watch,
                             const struct evidence *evidence)
{
    const struct parting *parting = &evidence->parting;

    if (!cache_limit_of(library_in(parting->buying)) || parting_function(parting)->is_user ||
        !is_most(evidence->of_own_blocks, evidence->counts.all))
        return false;
    FOR_EACH (struct site, site, evidence->allocator.sample->site->process->sites)
        if (site_is_memory(site) && parting_is_reached_by(parting, symbols_of(symbols, site->stack)) &&
            keeps_blocks(symbols, watch, site))
            return true;
    return false;
}

/* Whether the blocks are a pool's slabs, and the pool hands out its own blocks from the same call. */
static bool is_annotated_pool(struct symbols *symbols, const struct evidence *evidence)
{
    const struct site *slabs = evidence->allocator.sample->site;
    const struct parting *parting = &evidence->parting;

    if (!slabs->tenant)
        return false;
    FOR_EACH (struct site, site, slabs->process->sites) {
        struct parting handing_out;
        if (site->heap == slabs->tenant &&
            parting_find(symbols_of(symbols, site->stack), parting->buying, &handing_out) &&
            handing_out.freeing_at == 0 && handing_out.buying_at >= parting->buying_at)
            return true;
    }
    return false;
}

/* A thread's outermost function is a loop, and no allocator. */
static bool has_caller(const struct parting *parting)
{
    for (guint i = parting->buying_at + 1; i < parting->buying->len; i++)
        if (frame_at(parting->buying, i)->is_user)
            return true;
    return false;
}

static bool may_be_cache(const struct evidence *evidence)
{
    const struct parting *parting = &evidence->parting;
    const char *name = parting_function(parting)->function;
    enum collector collector = collector_in(parting->freeing, parting->freeing_at);

    if (collector == PYTHON_COLLECTOR || collector == JAVA_COLLECTOR ||
        (collector == EXPLICIT_TRIM && !names_allocator(name)))
        return false;
    /* An LRU cache and a ring give up their oldest block, and an emptied cache its newest too. */
    return has_caller(parting) && !names_replacement(name) &&
           is_most(evidence->counts.fresh, evidence->counts.all);
}

/* A worker that either takes a block off a queue or puts one on also frees several blocks in a row. It takes
 * them in order, though, and often leaves its own last one waiting. */
static bool may_be_queue(const struct evidence *evidence)
{
    const struct sweep_sums *counts = &evidence->counts;

    return !counts->out_of_order && counts->partial * RARELY > counts->all &&
           !names_allocator(parting_function(&evidence->parting)->function);
}

/* Within one line, or without debug information, only the order of the code tells a function that frees its
 * last call's block from one that frees its own scratch buffer. */
static bool frees_before_it_buys(const struct parting *parting)
{
    const struct symbol *freeing = frame_at(parting->freeing, parting->freeing_at),
                        *buying = parting_function(parting);

    return freeing->line == buying->line ? freeing->offset < buying->offset : freeing->line < buying->line;
}

/* A buffer that is replaced has one user, and needs no function that makes room. */
static bool is_more_than_one_buffer(const struct evidence *evidence)
{
    const struct parting *parting = &evidence->parting;
    const struct sweep_sums *counts = &evidence->counts;
    bool has_own_collector = parting->freeing_at > parting->buying_at;

    return counts->from_other_thread ||
           (has_own_collector && is_most(counts->from_other_caller, counts->all)) ||
           (names_allocator(parting_function(parting)->function) &&
            names_making_room(parting->freeing, parting->freeing_at));
}

static enum emptying judge_by_shape(const struct evidence *evidence)
{
    const struct parting *parting = &evidence->parting;
    const struct sweep_sums *counts = &evidence->counts;
    const struct symbol *function = parting_function(parting);

    if (!may_be_cache(evidence))
        return DOES_NOT_EMPTY;
    /* A library may gather the frees of a Python or Java function's objects, and make them all at once. */
    bool frees_itself = function->language == LANGUAGE_NATIVE || !function->is_user ||
                        frame_at(parting->freeing, 0)->is_user || names_allocator(function->function);
    if ((counts->excessive || is_most(counts->wasteful, counts->all)) && frees_itself &&
        !may_be_queue(evidence))
        return EMPTIES_ITSELF;
    if (is_most(counts->rebought, counts->all) && is_more_than_one_buffer(evidence))
        return EMPTIES_ITSELF;
    return frees_before_it_buys(parting) ? EMPTIES_OR_REPLACES : DOES_NOT_EMPTY;
}

static uint64_t fewest_sweeps(const struct process_state *process)
{
    if (!(process->process->omissions & OMITS_OUTCOME))
        return FEWEST_SWEEPS;
    uint64_t dense = (process->ordinal + LOG_ALLOCATIONS_A_SWEEP - 1) / LOG_ALLOCATIONS_A_SWEEP;
    return CLAMP(dense, FEWEST_SWEEPS_IN_A_LOG, FEWEST_SWEEPS);
}

static enum emptying judge(struct symbols *symbols, const struct sweep_watch *watch,
                           const struct evidence *evidence)
{
    const struct parting *parting = &evidence->parting;
    const struct sweep_sums *counts = &evidence->counts;
    const struct process *process = evidence->allocator.sample->site->process->process;

    if (counts->all < evidence->allocator.fewest_cycles)
        return DOES_NOT_EMPTY;
    const struct library *library = library_in(parting->buying);
    if (evidence->blocks > counts->all * MOST_BLOCKS_A_SWEEP ||
        (library && library_is_switched_off(library, process)))
        return DOES_NOT_EMPTY;
    if (process->omissions & OMITS_CALLERS)
        return collector_in(parting->freeing, parting->freeing->len) == POOL_COLLECTOR ? EMPTIES_ITSELF
                                                                                       : DOES_NOT_EMPTY;
    if (is_known_manager(symbols, watch, evidence))
        return EMPTIES_ITSELF;
    bool frees_young_blocks = counts->young * 2 >= counts->all;
    if (frees_young_blocks && (calls_named_collector(parting) || is_annotated_pool(symbols, evidence)))
        return EMPTIES_ITSELF;
    return judge_by_shape(evidence);
}

static void gather(struct allocators *allocators, struct sweep_watch *watch)
{
    g_autoptr(GHashTable) index = g_hash_table_new(hash_pair, NULL);
    const GPtrArray *all = sweep_watch_all(watch);

    FOR_EACH (struct sweeps, sweeps, all) {
        const struct site *site = sweeps->site;
        uint64_t fewest = fewest_sweeps(site->process);
        struct parting parting;

        /* Looking names up is the cost here, so it is spared where nothing can come of it. A pool that hands
         * the same block out again is doing its job, unless another pool takes it for a slab. */
        if (site->process->ordinal < fewest || (site->heap && !site->tenant) ||
            !find_allocator(allocators->symbols, sweeps, &parting))
            continue;
        uint64_t path = path_hash(parting.buying, parting.buying_at);
        uint64_t identity[] = {path, path_hash(parting.freeing, parting.freeing_at),
                               (uintptr_t)site->process};
        gpointer key = GSIZE_TO_POINTER(XXH3_64bits(identity, sizeof identity));
        struct evidence *evidence = g_hash_table_lookup(index, key);
        if (!evidence) {
            evidence = g_new0(struct evidence, 1);
            evidence->allocator = (struct allocator){.path = path, .fewest_cycles = fewest};
            g_hash_table_insert(index, key, evidence);
            g_ptr_array_add(allocators->all, evidence);
        }
        add_sweeps(allocators->symbols, evidence, sweeps, &parting);
    }
}

struct allocators *allocators_judge(struct analysis *analysis, struct sweep_watch *watch)
{
    struct allocators *allocators = g_new(struct allocators, 1);

    *allocators = (struct allocators){analysis->symbols, g_ptr_array_new_with_free_func(g_free),
                                      g_hash_table_new(hash_pair, NULL)};
    gather(allocators, watch);
    FOR_EACH (struct evidence, evidence, allocators->all) {
        struct allocator *allocator = &evidence->allocator;
        gpointer key = GSIZE_TO_POINTER(allocator->path ^ allocator->sample->site->process->process->id);
        const struct allocator *known = g_hash_table_lookup(allocators->by_path, key);

        allocator->emptying = judge(analysis->symbols, watch, evidence);
        if (allocator->emptying > (known ? known->emptying : DOES_NOT_EMPTY))
            g_hash_table_insert(allocators->by_path, key, allocator);
    }
    return allocators;
}

const struct allocator *allocators_find(const struct allocators *allocators, const struct site *site)
{
    if (!g_hash_table_size(allocators->by_path))
        return NULL;
    return path_lookup(allocators->by_path, symbols_of(allocators->symbols, site->stack),
                       site->process->process->id);
}

void allocators_free(struct allocators *allocators)
{
    g_ptr_array_unref(allocators->all);
    g_hash_table_unref(allocators->by_path);
    g_free(allocators);
}
