#include "detect/handles.h"

#include "detect/run.h"
#include "detect/trend.h"

enum {
    /* What a library makes only for its first handle lies in this first part of all that it made. */
    FIRST_CALL_PART = 4,
    MOST_PARTS_FROM_ONE_PLACE = 8,
    /* A cache by shape has one handle for each, and only a few shapes need equal memory. */
    FEWEST_OF_A_SIZE = 8,
};

static guint count_of(GHashTable *counts, const struct survivor *survivor)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(counts, GUINT_TO_POINTER(survivor->site->stack)));
}

/* Between the markers of two handles lie their other parts. Without those, a row of markers is a loop inside
 * one call, unless a block of memory is all that a handle has. */
static void add_handles(survivor_list *handles, const survivor_list *all, GHashTable *counts,
                        const struct survivor *marker)
{
    bool is_whole_handle = marker->size != 0;
    uint64_t previous = 0;

    FOR_EACH_SURVIVOR_IN (survivor, all)
        is_whole_handle &= survivor->site->stack == marker->site->stack || count_of(counts, survivor) == 1;
    FOR_EACH_SURVIVOR_IN (survivor, all) {
        if (survivor->site->stack != marker->site->stack)
            continue;
        if (is_whole_handle || !previous || survivor->born.ordinal != previous + 1)
            survivors_add(handles, survivor);
        previous = survivor->born.ordinal;
    }
}

/* Whether the sizes repeat with this period, and no work lies within one period. */
static bool sizes_repeat_after(const survivor_list *list, guint period)
{
    for (guint i = period; i < list->len; i++) {
        struct survivor survivor = survivor_in(list, i);
        if (survivor.size != survivor_in(list, i - period).size ||
            survivor.born.step != survivor_in(list, i - i % period).born.step)
            return false;
    }
    return true;
}

/* One place in a library may make several of a handle's blocks. Their sizes then repeat with each handle. */
static void keep_one_of_each_period(survivor_list *handles)
{
    for (guint period = 1; period <= MIN(MOST_PARTS_FROM_ONE_PLACE, handles->len / 2); period++) {
        if (!sizes_repeat_after(handles, period))
            continue;
        guint kept = 0;
        for (guint i = 0; i < handles->len; i += period) {
            struct survivor first = survivor_in(handles, i);
            survivors_set(handles, kept++, &first);
        }
        handles->len = kept;
        return;
    }
}

/* A library makes some things in a loop, such as an event for each of its queues. The place inside it that
 * made fewest is one that runs once for each handle. */
survivor_list *handles_among(const GPtrArray *paths, bool with_destroyed)
{
    g_autoptr(survivor_list) all = survivors_new(paths->pdata[0]);
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL); /* by stack */
    survivor_list *handles = survivors_new(paths->pdata[0]);
    struct survivor marker = {0};

    FOR_EACH (struct path, path, paths) {
        FOR_EACH_SURVIVOR (survivor, path) {
            if (survivor->fate == FREED_BY_PROGRAM && !with_destroyed)
                continue;
            survivors_add(all, survivor);
            g_hash_table_insert(counts, GUINT_TO_POINTER(survivor->site->stack),
                                GUINT_TO_POINTER(count_of(counts, survivor) + 1));
        }
    }
    survivors_sort_by_birth(all);
    for (guint i = all->len / FIRST_CALL_PART; i < all->len; i++) {
        struct survivor survivor = survivor_in(all, i);
        if (!marker.site || count_of(counts, &survivor) < count_of(counts, &marker) ||
            (count_of(counts, &survivor) == count_of(counts, &marker) && survivor.size > marker.size))
            marker = survivor;
    }
    /* The parts of handles that several threads make at once lie among each other. */
    survivors_sort_by_thread(all);
    if (marker.site)
        add_handles(handles, all, counts, &marker);
    if (!set_up_in(((const struct path *)paths->pdata[0])->frames)->is_cached_by_shape)
        keep_one_of_each_period(handles);
    survivors_sort_by_birth(handles);
    return handles;
}

bool handles_are_many_alike(const survivor_list *handles)
{
    return handles->len >= FEWEST_ALIKE &&
           run_of(handles, 0, handles->len).size_count <= handles->len / FEWEST_OF_A_SIZE;
}

/* The code that a library loads belongs to the library, and a pool's block to whoever asked the pool. */
bool is_part_of_handle(const struct path *path)
{
    return !path->site->heap && !path_buys_slabs(path) && !site_has(path->site, TRAIT_COMPILED) &&
           set_up_in(path->frames);
}

/* A handle that a library builds on a thread of its own is on no line that a finding could name. */
static bool makes_handles_for_user(const struct path *path)
{
    return path->survivors->len && !is_later_use_of_handle(path->frames) &&
           frame_at(path->frames, first_user_frame(path->frames))->is_user;
}

bool adds_to_known_handles(const struct path *path, const GPtrArray *all)
{
    const struct set_up *set_up = set_up_in(path->frames);

    if (!is_later_use_of_handle(path->frames))
        return false;
    FOR_EACH (struct path, other, all)
        if (other->process == path->process && set_up_in(other->frames) == set_up &&
            makes_handles_for_user(other))
            return true;
    return false;
}
