#include "detect/run.h"

enum {
    FEWEST_LAYERS = 3,
    MOST_SIZES_OF_A_LAYER = 24,
    /* This part of a model's weights may lie outside its layers, as an embedding does. */
    ODD_PART = 10,
};

uint32_t run_step_now(struct run run)
{
    struct survivor newest = newest_of(run);

    return survivor_clock(&newest)->step;
}

struct run run_of(const survivor_list *list, guint first, guint count)
{
    g_autoptr(GHashTable) sizes = g_hash_table_new(NULL, NULL);
    uint64_t widest = 0, last_ordinal = 0, last_size = 0;

    for (guint i = 0; i < count; i++) {
        struct survivor survivor = survivor_in(list, first + i);
        if (i)
            widest = MAX(widest, survivor.born.ordinal - last_ordinal);
        if (!i || survivor.size != last_size)
            g_hash_table_add(sizes, (gpointer)survivor.size);
        last_ordinal = survivor.born.ordinal;
        last_size = survivor.size;
    }
    return (struct run){list, first, count, widest, g_hash_table_size(sizes)};
}

bool run_is_mostly_one_size(struct run run)
{
    guint alike = 0;

    for (guint i = 0; i < run.count; i++)
        alike += member_of(run, i).size == member_of(run, run.count / 2).size;
    return (uint64_t)alike * 10 >= (uint64_t)run.count * 9;
}

bool run_ascends(struct run run)
{
    for (guint i = 1; i < run.count; i++)
        if (member_of(run, i).size <= member_of(run, i - 1).size)
            return false;
    return newest_of(run).size / 2 >= member_of(run, 0).size;
}

static uint64_t greatest_common_divisor(uint64_t a, uint64_t b)
{
    return b ? greatest_common_divisor(b, a % b) : a;
}

uint64_t run_sizes_to_choose_from(struct run run)
{
    const uint64_t fewest_expected_repeats = 3;
    uint64_t smallest = UINT64_MAX, largest = 0, unit = 0;
    guint rises = 0;

    if (run.size_count < run.count)
        return 0;
    for (guint i = 0; i < run.count; i++) {
        uint64_t size = member_of(run, i).size;
        smallest = MIN(smallest, size);
        largest = MAX(largest, size);
        unit = greatest_common_divisor(size, unit);
        rises += i && size > member_of(run, i - 1).size;
    }
    /* Sizes that count up or down are not drawn by chance. */
    if (!unit || MIN(rises, run.count - 1 - rises) < run.count / 4)
        return 0;
    /* Any pair of blocks is alike once in as many times as there are sizes to choose from. */
    uint64_t pairs = (uint64_t)run.count * (run.count - 1) / 2, choices = (largest - smallest) / unit + 1;
    return pairs / fewest_expected_repeats >= choices ? choices : 0;
}

static bool sizes_repeat_after(struct run run, guint period)
{
    guint odd = 0;

    for (guint i = period; i < run.count && odd <= run.count / ODD_PART; i++)
        odd += member_of(run, i).size != member_of(run, i - period).size;
    return odd <= run.count / ODD_PART;
}

bool run_has_layers(struct run run)
{
    if (sizes_repeat_after(run, 1))
        return false;
    for (guint period = 2; period <= MIN(MOST_SIZES_OF_A_LAYER, run.count / FEWEST_LAYERS); period++)
        if (sizes_repeat_after(run, period))
            return true;
    return false;
}

bool run_has_launches_between(struct run run)
{
    const struct site_steps *steps = &newest_of(run).site->steps;

    return steps->launches_between * 4 > steps->comparisons * 3;
}

uint64_t run_launches_after(struct run run)
{
    struct survivor newest = newest_of(run);
    const struct site_steps *steps = &newest.site->steps;

    return steps->last_thread == newest.thread ? newest.thread->steps.launches - steps->last_launches : 0;
}

bool run_thread_has_moved_on(struct run run)
{
    struct survivor newest = newest_of(run);

    return newest.thread->steps.last_ordinal - newest.born.ordinal >= run.widest_gap;
}

struct run run_of_thread(const survivor_list *list, guint first)
{
    guint end = first;

    while (end < list->len && survivor_in(list, end).thread == survivor_in(list, first).thread)
        end++;
    return run_of(list, first, end - first);
}
