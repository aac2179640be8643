#include "detect/forgotten.h"

#include "detect/growth_search.h"
#include "detect/parting.h"
#include "known/phases.h"

enum {
    /* A line that frees this part of its blocks as it goes does not gather them. */
    FREED_PART = 8,
    FEWEST_AT_RANDOM = 7,
    /* Rises are at random if no length of pause makes up this part of them. */
    COMMONEST_PAUSE_PART = 2,
    EARLY_PART = 8,
};

static bool is_end_of_owner_in_main(const GArray *freeing, const GArray *allocating)
{
    for (guint i = 1; i < freeing->len; i++)
        if (g_strcmp0(frame_at(freeing, i)->function, "main") == 0)
            return is_destructor_of_owner(frame_at(freeing, i - 1)->function, allocating);
    return false;
}

/* Whether a local variable of a function that ran the whole loop made the free. */
static bool is_end_of_owner_around_loop(const GArray *freeing, const GArray *allocating)
{
    struct parting parting;

    return parting_find(freeing, allocating, &parting) && parting.freeing_at &&
           is_destructor_of_owner(frame_at(freeing, parting.freeing_at - 1)->function, allocating);
}

/* An owner that evicts as it goes is meant to stay small. A filter drops what it does not want at once. */
static bool evicts_as_it_goes(const struct path *path)
{
    struct sample sample = {0};

    path_add_lifetimes(sample.lifetimes, path);
    return trend_count_freed_from(&sample, 0) * FREED_PART >= path->allocations;
}

/* A loop that gathers keeps something in every round, and a cache does so for half of its entries. */
static bool came_at_random(const survivor_list *list)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    guint pauses = 0, commonest = 0;

    for (guint i = 1; i < list->len; i++) {
        uint32_t pause = survivor_in(list, i).born.step - survivor_in(list, i - 1).born.step;
        if (!pause)
            continue;
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, GUINT_TO_POINTER(pause))) + 1;
        g_hash_table_insert(counts, GUINT_TO_POINTER(pause), GUINT_TO_POINTER(count));
        commonest = MAX(commonest, count);
        pauses++;
    }
    return pauses >= FEWEST_AT_RANDOM && commonest * COMMONEST_PAUSE_PART < pauses;
}

/* A free list grows at random too, with each burst that is the largest yet. Such records come ever more
 * seldom, so half of its blocks are from the very start. */
static bool came_mostly_early(const survivor_list *list)
{
    uint32_t first = survivor_in(list, 0).born.step;

    return survivor_in(list, (list->len - 1) / 2).born.step - first <
           (survivor_in(list, list->len - 1).born.step - first) / EARLY_PART;
}

/* Each thread has steps of its own, so one thread's blocks stand for all. */
static bool were_kept_by_chance(const struct path *path, const struct thread_state *thread)
{
    g_autoptr(survivor_list) own = survivors_new(path);

    FOR_EACH_SURVIVOR (survivor, path)
        if (survivor->thread == thread)
            survivors_add(own, survivor);
    return came_at_random(own) && !came_mostly_early(own);
}

bool was_forgotten_in_owner(struct symbols *symbols, const struct growth *growth)
{
    const struct path *path = growth_main_path(growth);

    if (growth->shape != GROWS_THEN_FREED || !path->survivors->len || path_buys_slabs(path))
        return false;
    struct survivor typical = typical_survivor(path);
    const GArray *freeing = symbols_of(symbols, typical.free_stack);
    /* Any other function may be gathering what it works on afterwards, so it takes better evidence. */
    if (!is_end_of_owner_in_main(freeing, path->frames))
        return is_end_of_owner_around_loop(freeing, path->frames) && evicts_as_it_goes(path);
    uint64_t freed_in_work = path->allocations - MIN(path->allocations, path->survivors->len);
    return freed_in_work * FREED_PART >= path->allocations || were_kept_by_chance(path, typical.thread);
}
