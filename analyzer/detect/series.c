#include "detect/series.h"

enum {
    /* Growth has stopped after a quiet this many times as long as its longest pause. */
    QUIET_PAUSES = 3,
    /* Other code may run afterwards, such as a notebook's next cell, for this part of the growth's length. */
    AFTERMATH_PART = 3,
    AFTERMATH_PART_OF_WARM_UP = 16,
    /* A burst with this many rises is growth after all. */
    LONGEST_BURST = 64,
    FEWEST_RISES_IF_STOPPED = 24,
    EIGHTHS = 8,
    FEWEST_RISING_EIGHTHS = 3,
};

struct series series_new(uint32_t least_age)
{
    return (struct series){g_array_new(false, false, sizeof(uint32_t)), .least_age = least_age};
}

void series_clear(struct series *series)
{
    g_array_unref(series->steps);
}

static uint32_t step_at(const struct series *series, guint index)
{
    return g_array_index(series->steps, uint32_t, index);
}

static uint32_t last_step(const struct series *series)
{
    return step_at(series, series->steps->len - 1);
}

void series_add(struct series *series, uint32_t step)
{
    if (!series->steps->len || last_step(series) != step)
        g_array_append_val(series->steps, step);
}

static int ascending(gconstpointer left, gconstpointer right)
{
    return -DESCENDING(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* The last step in which a rise could have shown. */
static uint32_t end_step(const struct series *series)
{
    return MAX(last_step(series), series->now - MIN(series->now, series->least_age));
}

static uint64_t quiet_of(const struct series *series)
{
    return end_step(series) - last_step(series);
}

static uint64_t length_of(const struct series *series)
{
    return last_step(series) - step_at(series, 0);
}

/* Whether the loop has ended, and little has run since. */
static bool has_short_aftermath(const struct series *series)
{
    unsigned part = series->may_be_warm_up ? AFTERMATH_PART_OF_WARM_UP : AFTERMATH_PART;

    return !series->loop_goes_on && quiet_of(series) <= length_of(series) / part;
}

bool series_reaches_the_end(struct series *series)
{
    uint64_t longest_pause = 0;

    g_array_sort(series->steps, ascending);
    for (guint i = 1; i < series->steps->len; i++)
        longest_pause = MAX(longest_pause, step_at(series, i) - step_at(series, i - 1));
    /* The rises must outlast a block's usual life, and the least age may be twice that. */
    if (length_of(series) < series->least_age / 2)
        return false;
    if (quiet_of(series) <= QUIET_PAUSES * longest_pause)
        return true;
    return has_short_aftermath(series) && !series->is_only_tried_out;
}

bool series_skips_rounds(const struct series *series)
{
    uint64_t shortest = UINT32_MAX, longest = 0;

    for (guint i = 1; i < series->steps->len; i++) {
        shortest = MIN(shortest, step_at(series, i) - step_at(series, i - 1));
        longest = MAX(longest, step_at(series, i) - step_at(series, i - 1));
    }
    return longest >= 2 * shortest;
}

/* Whether the rises up to `end` are more than a burst or two. The first eighth is warm-up. */
static bool is_spread_out(const struct series *series, uint32_t end)
{
    uint32_t first = step_at(series, 0);
    unsigned eighths = 0;

    FOR_EACH_VALUE (uint32_t, step, series->steps)
        eighths |= 1U << ((uint64_t)(*step - first) * EIGHTHS / ((uint64_t)(end - first) + 1));
    return (unsigned)__builtin_popcount(eighths >> 1) >= MIN(FEWEST_RISING_EIGHTHS, series->steps->len / 2);
}

/* Returns the variance of the pauses. It compares neighbours, so that a gradual slowing adds little. */
static double variance_of_pauses(const struct series *series)
{
    double sum = 0;

    for (guint i = 2; i < series->steps->len; i++) {
        double change = (double)step_at(series, i) - 2.0 * step_at(series, i - 1) + step_at(series, i - 2);
        sum += change * change;
    }
    return sum / (2.0 * (series->steps->len - 2));
}

/* Whether the rises lie earlier than chance explains. This is the trend test of Lewis and Robinson: at a
 * steady pace their mean lies midway to `end`, with a variance that follows from that of the pauses. */
static bool is_early_beyond_chance(const struct series *series, uint32_t end)
{
    const double fewest_deviations = 2;
    double count = series->steps->len, lead = 0, middle = ((double)step_at(series, 0) + end) / 2;

    FOR_EACH_VALUE (uint32_t, step, series->steps)
        lead += (middle - *step) / count;
    double variance = variance_of_pauses(series) * count / 12;
    return lead > 0 && lead * lead > fewest_deviations * fewest_deviations * variance;
}

/* Returns how many times as many rises a leak may have in its first half as in its second. It may begin by
 * filling a cache. Blocks of many sizes are likelier a cache by shape, and a process that was cut short may
 * have shown only the beginning of a cache's slowing. */
static double most_slowing(const struct series *series)
{
    static const double by_signs_of_a_cache[] = {3, 1.4, 1.2};

    return by_signs_of_a_cache[series->sizes_differ + series->may_be_filling];
}

/* A cache misses ever more seldom as it fills. A leak keeps its pace. */
static bool slows_like_a_cache(const struct series *series, uint32_t end)
{
    uint32_t middle = step_at(series, 0) + (end - step_at(series, 0)) / 2;
    guint early = 0;

    FOR_EACH_VALUE (uint32_t, step, series->steps)
        early += *step <= middle;
    return early > (series->steps->len - early) * most_slowing(series) && is_early_beyond_chance(series, end);
}

enum trend series_judge(struct series *series, unsigned fewest_rises)
{
    unsigned rises = series->steps->len;

    if (rises < fewest_rises)
        return TREND_UNKNOWN;
    bool reaches_the_end = series_reaches_the_end(series);
    unsigned fewest_if_stopped = series->may_be_rerun_cell ? FEWEST_GROWING : FEWEST_RISES_IF_STOPPED;
    if (!reaches_the_end && (series->loop_goes_on || rises < fewest_if_stopped))
        return TREND_LEVEL;
    if (!reaches_the_end && series->may_be_warm_up && !has_short_aftermath(series))
        return TREND_LEVEL;
    uint32_t first = step_at(series, 0), end = series->loop_goes_on ? end_step(series) : last_step(series);
    if (rises < LONGEST_BURST && (uint64_t)(series->now - first) * BURST_PART < series->now)
        return TREND_LEVEL;
    if (!is_spread_out(series, end) || (!series->may_slow_down && slows_like_a_cache(series, end)))
        return TREND_LEVEL;
    return reaches_the_end ? TREND_RISING : TREND_STOPPED;
}
