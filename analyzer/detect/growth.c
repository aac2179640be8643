#include "detect/growth.h"

#include "detect/growth_search.h"
#include "detect/handles.h"
#include "detect/numbers.h"
#include "detect/passes.h"
#include "known/freeing.h"
#include "known/tensors.h"
#include "text/progress.h"

static void find_enlargements(struct growths *growths)
{
    FOR_EACH (struct path, path, growths->paths) {
        enum enlarging surest = NOT_ENLARGING;
        FOR_EACH (struct site, site, path->sites)
            surest = MAX(surest, trend_enlarges(site));
        /* The sizes of other tensors than joined ones follow those of the batches. */
        if (surest == ENLARGING_UNEVENLY && path->makes_tensors && !joins_tensors(path->frames))
            continue;
        if (surest == NOT_ENLARGING || g_hash_table_contains(growths->by_path, path) ||
            path_buys_slabs(path) || is_part_of_handle(path))
            continue;
        growths_add(growths, (struct growth){.shape = GROWS_BY_REPLACING,
                                             .paths = path_alone(path),
                                             .key = path_user_frames(path, G_MAXUINT)});
    }
}

/* Workers get uneven shares of the work. One that did too little to prove a leak runs the same code. */
static void share_proof_among_processes(struct growths *growths)
{
    g_autoptr(GHashTable) proven = g_hash_table_new(NULL, NULL);

    FOR_EACH (struct growth, growth, growths->all)
        if (growth->shape == GROWS_UNFREED && !growth->handles && !growth_is_of_numbers(growth))
            g_hash_table_insert(proven, GUINT_TO_POINTER(growth_main_path(growth)->stack), growth);
    FOR_EACH (struct growth, growth, growths->all) {
        const struct path *path = growth_main_path(growth);
        const struct growth *leak = g_hash_table_lookup(proven, GUINT_TO_POINTER(path->stack));
        if (!leak || growth->shape != GROWS_UNPROVEN || growth->is_backlog || growth->keeps_climbing ||
            path->freed_by_program || growth_main_path(leak)->process == path->process)
            continue;
        growth->shape = GROWS_UNFREED;
        g_free(growth->key);
        growth->key = g_strdup(leak->key);
    }
}

static void free_growth(gpointer data)
{
    struct growth *growth = data;

    g_ptr_array_unref(growth->paths);
    g_free(growth->key);
    g_free(growth);
}

/* Libraries load a kernel's code when it is first needed, all through a run, and keep it. */
static bool is_librarys_code(const struct path *path)
{
    return site_has(path->site, TRAIT_COMPILED) && site_has(path->site, TRAIT_COSTLY) &&
           is_made_by_library(path->frames);
}

/* Returns what all the paths beneath one call of a vendor library have in common. */
static char *key_of_handle(const struct path *path)
{
    g_autofree char *call = path_user_frames(path, G_MAXUINT);

    return g_strdup_printf("%u %s %s", path->process->process->id, set_up_in(path->frames)->noun, call);
}

/* Returns what all the paths through one line have in common. One call of a trainer may both build a model
 * and train it, and the model is then judged by itself. */
static char *key_of_line(const struct path *path)
{
    const struct site *site = path->site;
    g_autofree char *line = path_user_frames(path, 1);

    return g_strdup_printf("%u %u %u %u %d %d %d %p %p %s", path->process->process->id, site->call,
                           site->kind, site->class, path_buys_slabs(path), path_builds_model(path),
                           path->holds_numbers, (const void *)path->library,
                           site->heap ? (void *)site->heap->pool : NULL, line);
}

/* Sorts the paths that can grow into `calls`, beneath one call of a vendor library each, and `lines`. */
static void group_paths(struct growths *growths, GPtrArray *calls, GPtrArray *lines)
{
    g_autoptr(GHashTable) index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    guint grouped = 0;

    FOR_EACH (struct path, path, growths->paths) {
        progress_show("grouping", grouped++, growths->paths->len);
        if (path_fills_frameworks_cache(path) || path_makes_workspace(path) || is_librarys_code(path))
            continue;
        if (path_buys_slabs(path) && !path->site->tenant)
            g_hash_table_add(growths->with_hidden_pool, (gpointer)path->process);
        if (!is_part_of_handle(path))
            add_to_group(index, lines, key_of_line(path), path);
        else if (!adds_to_known_handles(path, growths->paths))
            add_to_group(index, calls, key_of_handle(path), path);
    }
}

static void search_call(struct search search, GPtrArray *paths)
{
    if (judge_handles(&search, paths))
        return;
    search.shape = GROWS_THEN_FREED;
    judge_handles(&search, paths);
}

static void search_line(struct search unfreed, const GPtrArray *line)
{
    const struct path *first = line->pdata[0];

    unfreed.shares_lifetimes = is_called_by_wrapper(first->frames);
    for (guint i = 0; unfreed.shares_lifetimes && i < line->len; i++)
        path_add_lifetimes(unfreed.lifetimes, line->pdata[i]);
    judge_line(&unfreed, line);
    if (first->holds_numbers)
        return;
    bool takes_memory = site_is_memory(first->site) || site_has(first->site, TRAIT_COSTLY);
    if (takes_memory) {
        judge_climbs(&unfreed, line);
        struct search then_freed = unfreed;
        then_freed.shape = GROWS_THEN_FREED;
        judge_line(&then_freed, line);
    }
    if (takes_memory || site_has(first->site, TRAIT_CONTEXT))
        note_unproven_growth(&unfreed, line);
}

struct growths *growths_find(struct model *model, struct symbols *symbols, const struct failures *failures)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) calls = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) later_lines = g_ptr_array_new();
    struct growths *growths = g_new(struct growths, 1);
    struct search search = {model, symbols, failures, growths, .shape = GROWS_UNFREED};

    *growths = (struct growths){paths_collect(model, symbols), g_ptr_array_new_with_free_func(free_growth),
                                g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL),
                                .with_hidden_pool = g_hash_table_new(NULL, NULL)};
    paths_set_numbers_apart(growths->paths);
    find_overwritten_tables(growths);
    group_paths(growths, calls, lines);
    FOR_EACH (GPtrArray, paths, calls)
        search_call(search, paths);
    /* Whether gradients and optimizers grow can depend on whether their models do. */
    FOR_EACH (GPtrArray, line, lines)
        if (path_builds_model(line->pdata[0]))
            search_line(search, line);
        else
            g_ptr_array_add(later_lines, line);
    FOR_EACH (GPtrArray, line, later_lines)
        search_line(search, line);
    prove_kept_graphs(growths, symbols);
    share_proof_among_processes(growths);
    find_enlargements(growths);
    return growths;
}

void growths_free(struct growths *growths)
{
    g_ptr_array_unref(growths->all);
    g_ptr_array_unref(growths->paths);
    g_hash_table_unref(growths->by_path);
    g_hash_table_unref(growths->by_site);
    g_hash_table_unref(growths->with_hidden_pool);
    g_clear_pointer(&growths->callers_that_free, g_hash_table_unref);
    g_free(growths);
}
