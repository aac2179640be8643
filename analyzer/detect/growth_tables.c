/* One call fills a table, another replaces its entries without freeing them, and a clean-up frees what the
 * table has at the end. Neither call alone shows growth, since chance decides which blocks are lost. But the
 * clean-up frees exactly as many blocks as the first call made. */
#include "detect/growth_search.h"
#include "known/freeing.h"

/* A collector may free any of a library's objects before the exit, and leave the others. */
static bool has_lost_blocks(const struct path *path)
{
    const struct process *process = path->process->process;

    return process_ended_ordinarily(process) && !process->gap && path_count_lost(path) &&
           user_can_free(path->frames) && !path_buys_slabs(path) && !set_up_in(path->frames);
}

/* Returns the key under which a path is listed whose blocks left this many places to another's. */
static gpointer key_of_places(const struct path *path, uint64_t places)
{
    return pair_key(path->process->process->id << 8 | path->site->kind, (uint32_t)places);
}

/* Equal counts alone are often chance. With none of the filler's blocks left for the clean-up, the sizes
 * and the steps must fit too. */
static bool has_replaced_every_entry(const struct path *replacer, const struct path *filler)
{
    struct survivor oldest = path_survivor(replacer, 0),
                    newest = path_survivor(replacer, replacer->survivors->len - 1);

    return site_is_memory(filler->site) && path_count_lost(replacer) >= filler->allocations &&
           filler->site->steps.largest_size == replacer->site->steps.largest_size &&
           newest.born.step - oldest.born.step >= filler->allocations;
}

static bool replaces_entries_of(const struct path *replacer, const struct path *filler)
{
    if (filler->site->steps.last_ordinal >= replacer->site->steps.first_ordinal ||
        path_count_lost(filler) + path_count_lost(replacer) < FEWEST_GROWING ||
        g_strcmp0(site_pool(filler->site), site_pool(replacer->site)) != 0)
        return false;
    if (filler->freed_by_program)
        return filler->site->steps.last_free_stack == replacer->site->steps.last_free_stack;
    return has_replaced_every_entry(replacer, filler);
}

static void add_table(struct growths *growths, struct path *replacer, struct path *filler)
{
    growths_add(growths, (struct growth){.shape = GROWS_UNFREED,
                                         .paths = path_alone(replacer),
                                         .key = path_user_frames(replacer, G_MAXUINT),
                                         .filler = filler});
    /* The filler's objects are bounded. They are no finding, so no baseline or suppression has them. */
    if (site_is_memory(filler->site))
        growths_extend(growths, g_hash_table_lookup(growths->by_path, replacer), filler);
}

void find_overwritten_tables(struct growths *growths)
{
    g_autoptr(GHashTable) index = g_hash_table_new_full(hash_pair, NULL, NULL, (GDestroyNotify)g_slist_free);

    FOR_EACH (struct path, path, growths->paths) {
        if (path->allocations < FEWEST_GROWING || path->site->steps.most_live < path->site->allocations ||
            !has_lost_blocks(path))
            continue;
        gpointer key = key_of_places(path, path->allocations - path->freed_by_program), fillers = NULL;
        g_hash_table_steal_extended(index, key, NULL, &fillers);
        g_hash_table_insert(index, key, g_slist_prepend(fillers, path));
    }
    FOR_EACH (struct path, path, growths->paths) {
        if (!path->freed_by_program || !has_lost_blocks(path))
            continue;
        GSList *filler = g_hash_table_lookup(index, key_of_places(path, path->freed_by_program));
        for (; filler && !g_hash_table_contains(growths->by_path, path); filler = filler->next)
            if (!g_hash_table_contains(growths->by_path, filler->data) &&
                replaces_entries_of(path, filler->data))
                add_table(growths, path, filler->data);
    }
}
