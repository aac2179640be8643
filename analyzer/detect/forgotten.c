#include "detect/forgotten.h"

#include "known/phases.h"

enum {
    /* A line that frees this part of its blocks as it goes does not gather them. */
    FREED_PART = 8,
    FEWEST_AT_RANDOM = 7,
    /* Rises are at random if no length of pause makes up this part of them. */
    COMMONEST_PAUSE_PART = 2,
    EARLY_PART = 8,
};

/* A loop that gathers keeps something in every round, and a cache does so for half of its entries. */
static bool came_at_random(const struct path *path)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    guint pauses = 0, commonest = 0;

    for (guint i = 1; i < path->survivors->len; i++) {
        uint32_t pause = path_survivor(path, i).born.step - path_survivor(path, i - 1).born.step;
        if (!pause)
            continue;
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, GUINT_TO_POINTER(pause))) + 1;
        g_hash_table_insert(counts, GUINT_TO_POINTER(pause), GUINT_TO_POINTER(count));
        commonest = MAX(commonest, count);
        pauses++;
    }
    return path->survivors->only_thread && pauses >= FEWEST_AT_RANDOM &&
           commonest * COMMONEST_PAUSE_PART < pauses;
}

/* A free list grows at random too, with each burst that is the largest yet. Such records come ever more
 * seldom, so half of its blocks are from the very start. */
static bool came_mostly_early(const struct path *path)
{
    guint count = path->survivors->len;
    uint32_t first = path_survivor(path, 0).born.step;

    return path_survivor(path, (count - 1) / 2).born.step - first <
           (path_survivor(path, count - 1).born.step - first) / EARLY_PART;
}

bool was_forgotten_in_main(struct symbols *symbols, const struct growth *growth)
{
    const struct path *path = growth_main_path(growth);

    if (growth->shape != GROWS_THEN_FREED || !path->survivors->len || path_buys_slabs(path))
        return false;
    struct survivor typical = path_survivor(path, path->survivors->len / 2);
    if (!is_end_of_owner_in_main(symbols_of(symbols, typical.free_stack), path->frames))
        return false;
    uint64_t freed_in_work = path->allocations - MIN(path->allocations, path->survivors->len);
    return freed_in_work * FREED_PART >= path->allocations ||
           (came_at_random(path) && !came_mostly_early(path));
}
