#include "detect/numbers.h"

#include "known/frameworks.h"

enum {
    /* Numbers that take this much in one process are a leak like any other. */
    MOST_BYTES_OF_NUMBERS = 64 << 20,
};

/* What a path's survivors are. Larger arrays that the program freed were not kept with its numbers. */
struct tally {
    uint64_t largest_number; /* 0 if the path makes no arrays */
    uint64_t numbers, kept_arrays;
};

static struct tally tally_of(const struct path *path)
{
    struct tally tally = {0};

    if (path->survivors->len && site_is_memory(path->site) && has_managed_frames(path->frames))
        tally.largest_number = smallest_array_block(path->frames, site_pool(path->site));
    if (!tally.largest_number)
        return tally;
    FOR_EACH_SURVIVOR (survivor, path) {
        tally.numbers += survivor->size <= tally.largest_number;
        tally.kept_arrays += survivor->size > tally.largest_number && survivor->fate != FREED_BY_PROGRAM;
    }
    return tally;
}

/* Takes the numbers out of the path, and returns a path of them. What the sites freed in the course of the
 * work counts only for the old path. */
static struct path *take_numbers(struct path *path, uint64_t largest_number)
{
    g_autoptr(survivor_list) all = path->survivors;
    struct path *numbers = g_memdup2(path, sizeof *path);

    g_ptr_array_ref(numbers->sites);
    numbers->survivors = survivors_new(path);
    path->survivors = survivors_new(path);
    numbers->frees = numbers->bytes = numbers->freed_by_program = numbers->freed_by_shutdown = 0;
    path->bytes = path->freed_by_program = path->freed_by_shutdown = 0;
    FOR_EACH_SURVIVOR_IN (survivor, all) {
        struct path *owner = survivor->size <= largest_number ? numbers : path;
        survivors_add(owner->survivors, survivor);
        owner->bytes += survivor->size;
        owner->freed_by_program += survivor->fate == FREED_BY_PROGRAM;
        owner->freed_by_shutdown += survivor->fate == FREED_BY_SHUTDOWN;
        path->frees -= owner == numbers && !survivor->block && path->frees;
    }
    numbers->allocations = numbers->survivors->len;
    path->allocations -= MIN(path->allocations, numbers->allocations);
    return numbers;
}

void paths_set_numbers_apart(GPtrArray *paths)
{
    g_autoptr(GHashTable) bytes_by_process = g_hash_table_new(NULL, NULL);
    guint count = paths->len;
    g_autofree struct tally *tallies = g_new(struct tally, count);

    for (guint i = 0; i < count; i++) {
        const struct path *path = paths->pdata[i];
        size_t bytes = GPOINTER_TO_SIZE(g_hash_table_lookup(bytes_by_process, path->process));
        tallies[i] = tally_of(path);
        bytes += tallies[i].numbers * tallies[i].largest_number;
        g_hash_table_insert(bytes_by_process, (gpointer)path->process, GSIZE_TO_POINTER(bytes));
    }
    for (guint i = 0; i < count; i++) {
        struct path *path = paths->pdata[i];
        if (tallies[i].numbers <= tallies[i].kept_arrays ||
            GPOINTER_TO_SIZE(g_hash_table_lookup(bytes_by_process, path->process)) >= MOST_BYTES_OF_NUMBERS)
            continue;
        if (tallies[i].numbers < path->survivors->len)
            g_ptr_array_add(paths, path = take_numbers(path, tallies[i].largest_number));
        path->holds_numbers = true;
    }
}
