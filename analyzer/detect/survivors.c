#include "detect/survivors.h"

#include <stdlib.h>

#include "detect/finding.h"
#include "detect/trend.h"
#include "known/frameworks.h"
#include "known/phases.h"
#include "known/tensors.h"
#include "text/progress.h"

enum {
    /* Fewer survivors than this in a process can be no trend, so only its unfreed memory needs names. */
    FEWEST_FOR_A_TREND = 3,
};

struct collection {
    struct model *model;
    struct symbols *symbols;
    GPtrArray *paths;
    GArray *freed;
    GHashTable *index;
    struct path **by_site;
    GHashTable *shutdowns; /* by freeing and allocating stack, 1 + whether the free is the shutdown's */
    guint named_sites;
};

static survivor_list *new_list(const struct model *model, GArray *freed)
{
    return g_memdup2(&(survivor_list){.model = model, .freed = g_array_ref(freed)}, sizeof(survivor_list));
}

survivor_list *survivors_new(const struct path *path)
{
    return new_list(path->survivors->model, path->survivors->freed);
}

void survivors_free(survivor_list *list)
{
    g_array_unref(list->freed);
    g_free(list->ids);
    g_free(list);
}

static void add_id(survivor_list *list, uint32_t id, const struct thread_state *thread, uint64_t ordinal)
{
    list->only_thread = !list->len || list->only_thread == thread ? thread : NULL;
    list->is_out_of_order |= ordinal < list->last_ordinal;
    list->last_ordinal = ordinal;
    if (list->len == list->room) {
        list->room += list->room / 2 + 4;
        list->ids = g_renew(uint32_t, list->ids, list->room);
    }
    list->ids[list->len++] = id;
}

void survivors_add(survivor_list *list, const struct survivor *survivor)
{
    add_id(list, survivor->id, survivor->thread, survivor->born.ordinal);
}

static void free_path(gpointer data)
{
    struct path *path = data;

    g_ptr_array_unref(path->sites);
    survivors_free(path->survivors);
    g_free(path);
}

static struct path *path_for(struct collection *collection, const struct site *site, uint32_t raw_stack)
{
    uint32_t stack = symbols_canonical(collection->symbols, raw_stack);
    const struct process *process = site->process->process;
    g_autofree char *key = g_strdup_printf("%u %u %u %u %u %p", process->id, stack, site->call, site->kind,
                                           site->class, site->heap ? (void *)site->heap->pool : NULL);
    struct path *path = g_hash_table_lookup(collection->index, key);

    if (path)
        return path;
    path = g_new(struct path, 1);
    *path = (struct path){.process = site->process,
                          .site = site,
                          .stack = stack,
                          .frames = symbols_of(collection->symbols, stack),
                          .is_retained = raw_stack != site->stack,
                          .sites = g_ptr_array_new(),
                          .survivors = new_list(collection->model, collection->freed)};
    path->library = path->is_retained ? NULL : library_in(path->frames);
    path->makes_tensors = site_is_memory(site) && is_tensor(path->frames, site_pool(site));
    if (path->library && site_is_memory(site) &&
        (library_is_switched_off(path->library, process) || (path->makes_tensors && !site->heap)))
        path->library = NULL;
    g_hash_table_insert(collection->index, g_steal_pointer(&key), path);
    g_ptr_array_add(collection->paths, path);
    return path;
}

static struct path *path_of_site(struct collection *collection, const struct site *site)
{
    struct path **path = &collection->by_site[site->index];

    if (!*path) {
        progress_show("naming", collection->named_sites++, collection->model->sites->len);
        *path = path_for(collection, site, site->stack);
        g_ptr_array_add((*path)->sites, (gpointer)site);
        /* One stack buys slabs for all devices, whichever of them the pool has used so far. */
        if (site->tenant)
            (*path)->site = site;
        (*path)->allocations += site->allocations;
        (*path)->frees += site->frees;
    }
    return *path;
}

static bool shutdown_freed(struct collection *collection, uint32_t free_stack, const struct path *path)
{
    gpointer key = pair_key(free_stack, path->stack), known = g_hash_table_lookup(collection->shutdowns, key);

    if (!known) {
        known = GINT_TO_POINTER(1 + is_shutdown(symbols_of(collection->symbols, free_stack), path->frames));
        g_hash_table_insert(collection->shutdowns, key, known);
    }
    return GPOINTER_TO_INT(known) - 1;
}

/* A pool that counts references retains a buffer while the program uses it. Returns the stack of the retain
 * that nothing undid, or 0. The pool's own release at exit does not count as undoing one. */
static uint32_t unbalanced_retain(struct collection *collection, const struct path *path,
                                  const struct block *block)
{
    uint32_t oldest_open = 0, closed_last = 0;

    for (const struct touch *touch = block_details(block)->touches; touch; touch = touch->next) {
        oldest_open = touch->open ? touch->stack : oldest_open;
        closed_last = touch->was_closed_last ? touch->stack : closed_last;
    }
    if (oldest_open || !closed_last)
        return oldest_open;
    return shutdown_freed(collection, block_free_stack(block), path) ? closed_last : 0;
}

static uint64_t count_retains(const struct block *block)
{
    uint64_t count = 0;

    for (const struct touch *touch = block_details(block)->touches; touch; touch = touch->next)
        count += touch->operation == OPERATION_RETAIN ? touch->count : 0;
    return count;
}

static void add_block(struct collection *collection, const struct block *block)
{
    struct path *path = path_of_site(collection, block->site);
    uint32_t id = (uint32_t)(block - model_block(collection->model, 0));
    uint32_t retain = block_details(block)->touches && path_buys_slabs(path)
                          ? unbalanced_retain(collection, path, block)
                          : 0;

    if (retain) {
        path = path_for(collection, block->site, retain);
        path->reused += count_retains(block) > 1;
    }
    add_id(path->survivors, id, block_details(block)->share->thread, block->born.ordinal);
}

static void add_late_frees(struct collection *collection, const struct step_clock *clock,
                           bool outlived_thread)
{
    for (const struct late_free *late = clock->late_frees;
         late && late < clock->late_frees + clock->late_count; late++) {
        struct path *path = path_of_site(collection, late->site);
        bool by_shutdown = late->went_with_slab || shutdown_freed(collection, late->free_stack, path);
        struct freed_survivor freed = {late, by_shutdown ? FREED_BY_SHUTDOWN : FREED_BY_PROGRAM,
                                       outlived_thread};
        uint32_t id = FIRST_FREED_SURVIVOR + collection->freed->len;
        g_array_append_val(collection->freed, freed);
        add_id(path->survivors, id, late->thread, late->born.ordinal);
        path->freed_by_program += !by_shutdown;
        path->freed_by_shutdown += by_shutdown;
    }
}

static uint64_t count_survivors(const struct process_state *process)
{
    uint64_t count = process->steps.clock.late_count;

    FOR_EACH (struct site, site, process->sites)
        count += site->allocations - site->frees;
    FOR_EACH (struct thread_state, thread, process->threads)
        for (unsigned id = 0; id < CLOCK_COUNT; id++)
            count += thread->steps.clocks[id].late_count;
    return count;
}

static void add_freed(struct collection *collection, const struct process_state *process)
{
    FOR_EACH (struct site, site, process->sites)
        if (trend_enlarges(site))
            path_of_site(collection, site);
    if (count_survivors(process) < FEWEST_FOR_A_TREND)
        return;
    add_late_frees(collection, &process->steps.clock, true);
    FOR_EACH (struct thread_state, thread, process->threads)
        for (unsigned id = 0; id < CLOCK_COUNT; id++)
            add_late_frees(collection, &thread->steps.clocks[id], false);
    FOR_EACH (struct site, site, process->sites)
        if (site->allocations)
            path_of_site(collection, site);
}

static int oldest_first(gconstpointer left, gconstpointer right, gpointer list)
{
    uint64_t a = survivor_with_id(list, *(const uint32_t *)left).born.ordinal,
             b = survivor_with_id(list, *(const uint32_t *)right).born.ordinal;

    return -DESCENDING(a, b);
}

static int by_thread(gconstpointer left, gconstpointer right, gpointer list)
{
    uint32_t a = survivor_with_id(list, *(const uint32_t *)left).thread->thread->id,
             b = survivor_with_id(list, *(const uint32_t *)right).thread->thread->id;

    return -DESCENDING(a, b) ?: oldest_first(left, right, list);
}

void survivors_sort_by_birth(survivor_list *list)
{
    if (!list->is_out_of_order)
        return;
    qsort_r(list->ids, list->len, sizeof *list->ids, oldest_first, list);
    list->is_out_of_order = false;
    list->last_ordinal = list->len ? survivor_in(list, list->len - 1).born.ordinal : 0;
}

void survivors_sort_by_thread(survivor_list *list)
{
    if (list->only_thread || !list->len)
        return;
    qsort_r(list->ids, list->len, sizeof *list->ids, by_thread, list);
    list->is_out_of_order = true;
}

GPtrArray *paths_collect(struct model *model, struct symbols *symbols)
{
    g_autoptr(GHashTable) index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                          shutdowns = g_hash_table_new(hash_pair, NULL);
    g_autofree struct path **by_site = g_new0(struct path *, model->sites->len);
    g_autoptr(GArray) freed = g_array_new(false, false, sizeof(struct freed_survivor));
    struct collection collection = {model,
                                    symbols,
                                    g_ptr_array_new_with_free_func(free_path),
                                    freed,
                                    index,
                                    by_site,
                                    .shutdowns = shutdowns};

    FOR_EACH_BLOCK (block, model)
        if (block_survives(block) && !block_has_stand_in(model, block))
            add_block(&collection, block);
    FOR_EACH (struct process_state, process, model->processes)
        if (process)
            add_freed(&collection, process);
    FOR_EACH (struct path, path, collection.paths) {
        survivors_sort_by_birth(path->survivors);
        FOR_EACH_SURVIVOR (survivor, path)
            path->bytes += survivor->size;
    }
    return collection.paths;
}

bool path_fills_frameworks_cache(const struct path *path)
{
    uint64_t largest = 0;

    if (!site_is_memory(path->site))
        return makes_frameworks_own_object(path->frames);
    FOR_EACH_SURVIVOR (survivor, path)
        largest = MAX(largest, survivor->size);
    return largest && is_tensorflow_scalar(path->frames, largest);
}

struct span span_of(const GPtrArray *paths)
{
    struct span span = {.first = UINT64_MAX};

    FOR_EACH (struct path, path, paths) {
        FOR_EACH_SURVIVOR (survivor, path) {
            span.first = MIN(span.first, survivor->born.ordinal);
            span.last = MAX(span.last, survivor->born.ordinal);
        }
        span.count += path->survivors->len;
        span.bytes += path->bytes;
    }
    return span;
}

bool path_makes_workspace(const struct path *path)
{
    return path->makes_tensors && tensor_work_in(path->frames) == WORK_MAKES_WORKSPACE;
}
