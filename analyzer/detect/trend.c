#include "detect/trend.h"

#include "detect/analysis.h"

enum {
    QUARTERS_NEEDED = 3,
    /* Libraries compile a program at its first use and keep it, all from one place. */
    FEWEST_COMPILED = 32,
    /* A site active for less than this share of the run, on both clocks, is a burst. */
    SMALLEST_SHARE = 10,
    /* Quiet after the last new block counts as shutdown for up to this many times the growth's own length. */
    LONGEST_QUIET = 20,
    SHUTDOWN_PER_STARTUP = 4,
};

/* From the site's first block to the process's last. */
struct window {
    struct instant from, to;
    unsigned time_quarters, ordinal_quarters; /* a bit for each that a block was born in */
};

static unsigned quarter(uint64_t at, uint64_t from, uint64_t to)
{
    return to > from && at > from ? (unsigned)MIN((unsigned __int128)(at - from) * 4 / (to - from), 3) : 0;
}

static void window_note(struct window *window, struct instant born)
{
    window->time_quarters |= 1U << quarter(born.time, window->from.time, window->to.time);
    window->ordinal_quarters |= 1U << quarter(born.ordinal, window->from.ordinal, window->to.ordinal);
}

static bool is_spread(const struct window *window)
{
    return __builtin_popcount(window->time_quarters) >= QUARTERS_NEEDED ||
           __builtin_popcount(window->ordinal_quarters) >= QUARTERS_NEEDED;
}

static bool is_burst(const struct window *window, const struct process_state *process)
{
    return (window->to.time - window->from.time) * SMALLEST_SHARE <
               process->last.time - process->first.time &&
           (window->to.ordinal - window->from.ordinal) * SMALLEST_SHARE <
               process->last.ordinal - process->first.ordinal;
}

/* In the window's last quarter, or within two of the site's own steps of its end. */
static bool is_recent(const struct window *window, struct instant last, uint64_t count)
{
    uint64_t step = (last.ordinal - window->from.ordinal) / count + 1;

    return quarter(last.time, window->from.time, window->to.time) == 3 ||
           window->to.ordinal - last.ordinal <= 2 * step;
}

/* Loading weights also adds block after block. What sets it apart is all that comes after it. */
static bool lasts_to_the_end(const struct model *model, const struct site *site, const struct window *window,
                             struct instant last, uint64_t count)
{
    const struct process_state *state = site->process;
    const struct process *process = state->process;
    uint64_t end = state->ended ? process->end_time : model->now;
    uint64_t length = last.time - window->from.time, quiet = end > last.time ? end - last.time : 0;
    uint64_t startup = state->first.time > process->start_time ? state->first.time - process->start_time : 0;
    /* A working loop gives other memory back as it goes. */
    bool among_frees = (site->growth.frees_at_last_rise - site->growth.frees_at_first) * 2 >= count;

    if (!is_recent(window, last, count) || is_burst(window, state))
        return false;
    /* When a killed process died is not known, so a start-up burst would seem to reach its end. */
    if (state->ended && !process_ended_ordinarily(process) && process->end != END_DETACHED)
        return (among_frees && quiet <= length * LONGEST_QUIET) ||
               (quiet <= length && length * LONGEST_QUIET >= end - MIN(end, process->start_time));
    return among_frees || quiet <= MAX(length * LONGEST_QUIET, startup / SHUTDOWN_PER_STARTUP);
}

/* A full cache that replaces its entries has young survivors too, but was as large long ago. */
static bool has_levelled_off(const struct site *site, const struct window *window, uint64_t count)
{
    struct instant nearly_full = growth_reached(&site->growth, count - count / 8);

    return site->frees && count * 2 >= site->growth.peak_count &&
           quarter(nearly_full.ordinal, window->from.ordinal, window->to.ordinal) < 2;
}

static bool is_growing(const struct model *model, const struct survivors *group, uint64_t count_of_largest)
{
    const struct site *site = group->largest;
    struct window window = {.from = site->growth.first, .to = site->process->last};
    guint count = group->blocks->len;

    if (count < (site_has(site, TRAIT_COMPILED) ? FEWEST_COMPILED : GROWTH_MINIMUM))
        return false;
    FOR_EACH (struct site, other, group->sites)
        window.from = other->growth.first.ordinal < window.from.ordinal ? other->growth.first : window.from;
    for (guint i = 0; i < count; i++)
        window_note(&window, survivor(model, group, i)->born);
    return is_spread(&window) && !has_levelled_off(site, &window, count_of_largest) &&
           lasts_to_the_end(model, site, &window, survivor(model, group, count - 1)->born, count);
}

bool site_accumulated(const struct model *model, const struct site *site)
{
    const struct growth *growth = &site->growth;
    struct window window = {.from = growth->first, .to = site->process->last};

    if (growth->peak_count < GROWTH_MINIMUM || growth->own_frees_at_last_rise * 2 > growth->peak_count)
        return false;
    for (uint64_t eighth = 0; eighth <= 8; eighth++)
        window_note(&window, growth_reached(growth, growth->peak_count * eighth / 8));
    return is_spread(&window) &&
           lasts_to_the_end(model, site, &window, growth->last_rise, growth->peak_count);
}

static void free_group(gpointer data)
{
    struct survivors *group = data;

    g_ptr_array_unref(group->sites);
    g_array_unref(group->blocks);
    g_free(group);
}

static int oldest_first(gconstpointer left, gconstpointer right, gpointer blocks)
{
    const struct block *all = blocks;

    return -DESCENDING(all[*(const uint32_t *)left].born.ordinal, all[*(const uint32_t *)right].born.ordinal);
}

static struct survivors *group_for(GHashTable *index, GPtrArray *groups, struct site *site, uint32_t stack)
{
    g_autofree char *key = g_strdup_printf("%u %u %u %u %d", site->process->process->id, stack, site->call,
                                           site->kind, site->counted);
    struct survivors *group = g_hash_table_lookup(index, key);

    if (!group) {
        group = g_new(struct survivors, 1);
        *group = (struct survivors){.largest = site,
                                    .stack = stack,
                                    .sites = g_ptr_array_new(),
                                    .blocks = g_array_new(false, false, sizeof(uint32_t))};
        g_hash_table_insert(index, g_steal_pointer(&key), group);
        g_ptr_array_add(groups, group);
    }
    g_ptr_array_add(group->sites, site);
    group->allocations += site->allocations;
    group->frees += site->frees;
    return group;
}

GPtrArray *survivors_collect(struct model *model, struct symbols *symbols)
{
    GPtrArray *groups = g_ptr_array_new_with_free_func(free_group);
    g_autoptr(GHashTable) index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree struct survivors **by_site = g_new0(struct survivors *, model->sites->len);
    g_autofree uint64_t *counts = g_new0(uint64_t, model->sites->len);

    FOR_EACH_BLOCK (block, model)
        if (block_survives(model, block))
            counts[block->site->index]++;
    FOR_EACH_BLOCK (block, model) {
        if (!block_survives(model, block))
            continue;
        struct site *site = block->site;
        /* A few objects or views at the end are no finding, and naming them would only cost time. */
        if ((block->view || site_has(site, TRAIT_OBJECT)) && counts[site->index] < GROWTH_MINIMUM / 4)
            continue;
        struct survivors **group = &by_site[site->index];
        uint32_t at = (uint32_t)(block - model->blocks);
        *group = *group ?: group_for(index, groups, site, symbols_canonical(symbols, site->stack));
        (*group)->largest = counts[site->index] > counts[(*group)->largest->index] ? site : (*group)->largest;
        (*group)->bytes += block->view ? 0 : block->size;
        g_array_append_val((*group)->blocks, at);
    }
    FOR_EACH (struct survivors, group, groups) {
        g_array_sort_with_data(group->blocks, oldest_first, model->blocks);
        group->growing = is_growing(model, group, counts[group->largest->index]);
    }
    return groups;
}
