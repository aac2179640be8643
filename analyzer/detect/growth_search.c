#include "detect/growth_search.h"

#include "detect/passes.h"
#include "detect/replacing.h"

char *path_user_frames(const struct path *path, guint count)
{
    GString *text = g_string_new("");
    guint first = first_user_frame(path->frames);
    bool has_own = path->frames->len && frame_at(path->frames, first)->is_user;

    for (guint i = first; i < path->frames->len && count; i++) {
        const struct symbol *symbol = frame_at(path->frames, i);
        if (has_own && !symbol->is_user)
            continue;
        g_autofree char *location = symbol_location(symbol);
        g_string_append_printf(text, "%s %s\n", symbol->function ?: "", location);
        count--;
    }
    return g_string_free(text, false);
}

GPtrArray *path_alone(struct path *path)
{
    GPtrArray *paths = g_ptr_array_new();

    g_ptr_array_add(paths, path);
    return paths;
}

void path_add_lifetimes(uint64_t *lifetimes, const struct path *path)
{
    FOR_EACH (struct site, site, path->sites)
        for (unsigned class = 0; site->steps.lifetimes && class < AGE_CLASSES; class ++)
            lifetimes[class] += site->steps.lifetimes[class];
}

void add_to_group(GHashTable *index, GPtrArray *groups, char *key, struct path *path)
{
    GPtrArray *group = g_hash_table_lookup(index, key);

    if (!group)
        g_ptr_array_add(groups, group = g_ptr_array_new());
    g_hash_table_insert(index, key, group);
    g_ptr_array_add(group, path);
}

static bool was_stopped(const struct search *search, const struct process *process)
{
    return !process_ended_ordinarily(process) || failures_fatal_in(search->failures, process);
}

struct sample search_sample(const struct search *search, const struct path *path)
{
    const struct process *process = path->process->process;

    return (struct sample){.model = search->model,
                           .symbols = search->symbols,
                           .failures = search->failures,
                           .path = path,
                           .survivors = survivors_new(path),
                           .is_for_note = search->is_for_note,
                           .was_stopped = was_stopped(search, process),
                           .is_cut_short = !process_ended_ordinarily(process) &&
                                           !failures_fatal_in(search->failures, process)};
}

static guint hash_call_site(gconstpointer data)
{
    const struct symbol *symbol = data;

    return g_direct_hash(symbol->function) + (symbol->line ?: (guint)symbol->offset);
}

static gboolean is_same_call_site(gconstpointer left, gconstpointer right)
{
    return same_call_site(left, right);
}

GHashTable *call_sites_new(void)
{
    return g_hash_table_new(hash_call_site, is_same_call_site);
}

bool call_sites_cover(GHashTable *seen, const struct path *path)
{
    FOR_EACH_VALUE (const struct symbol, symbol, path->frames)
        if (symbol->is_user && !g_hash_table_contains(seen, symbol))
            return false;
    return true;
}

bool call_sites_add(GHashTable *seen, const struct path *path)
{
    bool is_new = false;

    FOR_EACH_VALUE (const struct symbol, symbol, path->frames)
        if (symbol->is_user)
            is_new |= g_hash_table_add(seen, (gpointer)symbol);
    return is_new;
}

/* A script that makes one buffer on each of many lines is no loop, so a path's first block only counts if the
 * program had been through all of its lines before. */
void search_add_survivors(const struct search *search, struct sample *sample, const GPtrArray *paths)
{
    g_autoptr(GHashTable) seen = call_sites_new();

    memcpy(sample->lifetimes, search->lifetimes, sizeof sample->lifetimes);
    FOR_EACH (struct path, path, paths) {
        bool skips = paths->len > MOST_SEPARATE_PATHS && call_sites_add(seen, path) && path->allocations == 1;
        /* A ring that leaks what it overwrites still frees its newest blocks at the end. */
        bool takes_all =
            search->shape == GROWS_THEN_FREED || path->freed_by_program * 2 < path->survivors->len;
        if (!search->shares_lifetimes)
            path_add_lifetimes(sample->lifetimes, path);
        FOR_EACH_SURVIVOR (survivor, path)
            if (!skips && (takes_all || survivor->fate != FREED_BY_PROGRAM))
                survivors_add(sample->survivors, survivor);
    }
}

enum trend search_trend(const struct search *search, const GPtrArray *paths)
{
    struct sample sample = search_sample(search, paths->pdata[0]);

    search_add_survivors(search, &sample, paths);
    enum trend trend = trend_of(&sample, trend_keep_evidence(&sample));
    survivors_free(sample.survivors);
    return trend;
}

static bool has_growing_models(const struct growths *growths, const struct process_state *process)
{
    FOR_EACH (const struct growth, growth, growths->all) {
        const struct path *path = growth_main_path(growth);
        if (growth->shape != GROWS_UNPROVEN && path->process == process && path_builds_model(path))
            return true;
    }
    return false;
}

static int longest_list_first(gconstpointer left, gconstpointer right)
{
    return DESCENDING((*(struct path *const *)left)->survivors->len,
                      (*(struct path *const *)right)->survivors->len);
}

void paths_lead_with_commonest(GPtrArray *paths)
{
    g_ptr_array_sort(paths, longest_list_first);
}

bool search_knows_limit(const struct search *search, const GPtrArray *paths)
{
    const struct path *first = paths->pdata[0];

    if (was_stopped(search, first->process->process) &&
        are_of_unfinished_step(search->symbols, paths, search->growths->paths))
        return true;
    if (belong_to_new_models(paths, search->growths->paths))
        return !has_growing_models(search->growths, first->process);
    return is_bounded_by_model(paths, search->growths->paths) ||
           replaces_older_blocks(search->model, paths, search->growths->paths);
}

static int most_survivors_first(gconstpointer left, gconstpointer right)
{
    const struct path *a = *(struct path *const *)left, *b = *(struct path *const *)right;

    /* The operations of one line make about as many tensors each, of very different sizes. */
    if (a->makes_tensors && a->bytes != b->bytes)
        return DESCENDING(a->bytes, b->bytes);
    if (a->survivors->len != b->survivors->len)
        return DESCENDING(a->survivors->len, b->survivors->len);
    if (a->site->live_bytes != b->site->live_bytes)
        return DESCENDING(a->site->live_bytes, b->site->live_bytes);
    return -DESCENDING(a->frames->len, b->frames->len);
}

static void index_path(struct growths *growths, struct growth *growth, struct path *path)
{
    g_hash_table_insert(growths->by_path, path, growth);
    /* Numbers take too little to be blamed for what their sites hold. */
    if (growth_is_of_numbers(growth))
        return;
    FOR_EACH (struct site, site, path->sites)
        g_hash_table_insert(growths->by_site, site, growth);
}

void growths_add(struct growths *growths, struct growth growth)
{
    struct growth *added = g_memdup2(&growth, sizeof growth);

    g_ptr_array_sort(added->paths, most_survivors_first);
    g_ptr_array_add(growths->all, added);
    FOR_EACH (struct path, path, added->paths)
        index_path(growths, added, path);
}

void growths_extend(struct growths *growths, struct growth *growth, struct path *path)
{
    g_ptr_array_add(growth->paths, path);
    index_path(growths, growth, path);
}
