#include "detect/numbers.h"

#include "known/frameworks.h"

enum {
    /* Numbers that take this much are a leak like any other. */
    MOST_BYTES_OF_NUMBERS = 64 << 20,
};

static bool has_mostly_numbers(const struct path *path, uint64_t largest_number)
{
    uint64_t count = 0;

    FOR_EACH_SURVIVOR (survivor, path)
        count += survivor->size <= largest_number;
    return count * 2 > path->survivors->len && count * largest_number < MOST_BYTES_OF_NUMBERS;
}

/* Takes the numbers out of the path, and returns a path of them. What the sites freed in the course of the
 * work counts only for the old path.
 */
static struct path *take_numbers(struct path *path, uint64_t largest_number)
{
    g_autoptr(survivor_list) all = path->survivors;
    struct path *numbers = g_memdup2(path, sizeof *path);

    g_ptr_array_ref(numbers->sites);
    numbers->survivors = survivors_new(path);
    path->survivors = survivors_new(path);
    numbers->frees = numbers->bytes = numbers->freed_by_program = path->bytes = path->freed_by_program = 0;
    FOR_EACH_SURVIVOR_IN (survivor, all) {
        struct path *owner = survivor->size <= largest_number ? numbers : path;
        survivors_add(owner->survivors, survivor);
        owner->bytes += survivor->size;
        owner->freed_by_program += survivor->fate == FREED_BY_PROGRAM;
        path->frees -= owner == numbers && !survivor->block && path->frees;
    }
    numbers->allocations = numbers->survivors->len;
    path->allocations -= MIN(path->allocations, numbers->allocations);
    return numbers;
}

static bool has_only_numbers(const struct path *path, uint64_t largest_number)
{
    FOR_EACH_SURVIVOR (survivor, path)
        if (survivor->size > largest_number)
            return false;
    return true;
}

void paths_set_numbers_apart(GPtrArray *paths)
{
    for (guint i = 0, count = paths->len; i < count; i++) {
        struct path *path = paths->pdata[i];
        if (!path->survivors->len || !site_is_memory(path->site) || !has_managed_frames(path->frames))
            continue;
        uint64_t largest_number = smallest_array_block(path->frames, site_pool(path->site));
        if (!largest_number || !has_mostly_numbers(path, largest_number))
            continue;
        if (!has_only_numbers(path, largest_number))
            g_ptr_array_add(paths, path = take_numbers(path, largest_number));
        path->holds_numbers = true;
    }
}
