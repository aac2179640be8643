#include "detect/trend_objects.h"

#include "detect/trend_thread.h"

enum {
    FEWEST_LAUNCHES_OF_WORK = 4,
    FEWEST_ROUNDS_OF_LAUNCHES = 4,
    FEWEST_STREAMS_OF_JOBS = 20,
    /* Fewer rises than this show no pace. */
    FEWEST_DOUBLINGS = 3,
    /* The last two doublings come after this part of the steps. */
    EARLY_PART = 3,
    /* They must have this part of the objects. An even pace gives them half, but a pool may fill first. */
    LATE_PART = 4,
    /* A ring of events that is still filling looks like a leak. */
    FEWEST_IF_CUT_SHORT = 256,
    LARGEST_RING = 1024,
};

/* Whether the thread went on working for far longer than it took to make them. */
static bool were_made_at_start_up(struct run run)
{
    uint32_t first = member_of(run, 0).born.step, last = newest_of(run).born.step;

    return (run_step_now(run) - last) / BURST_PART > last - first + 1;
}

/* Work that allocates nothing shows only in its launches. A program may try each of a few handles out, but
 * far more launches then follow the last. */
static bool were_each_used_by_launches(struct run run)
{
    const struct site_steps *steps = &newest_of(run).site->steps;

    return steps->launches_between >= FEWEST_ROUNDS_OF_LAUNCHES &&
           steps->most_launches_between >= FEWEST_LAUNCHES_OF_WORK &&
           run_launches_after(run) <= LAUNCHES_SLACK * steps->most_launches_between;
}

/* Each context or handle is costly, and a program needs one for a thread and a device. */
bool repeats_handle(const struct sample *sample, struct run run)
{
    bool is_context = site_has(sample->path->site, TRAIT_CONTEXT);
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL), totals = g_hash_table_new(NULL, NULL);

    const struct set_up *set_up =
        site_has(sample->path->site, TRAIT_COMPILED) ? NULL : set_up_in(sample->path->frames);
    if (!is_context && (!set_up || set_up->is_cached_by_shape))
        return false;
    bool is_stepless =
        (is_context || site_is_memory(sample->path->site)) && is_stepless_to_the_end(sample, run);
    bool has_launches = run.count >= FEWEST_HANDLES && were_each_used_by_launches(run);
    for (guint i = 0; i < run.count; i++) {
        struct survivor survivor = member_of(run, i);
        const struct site *companion = companion_of(sample, survivor.born);
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, survivor.site));
        /* A temporary of the library's own is no work between two of its handles. */
        bool follows_work =
            i && (has_launches || (survivor.born.step > member_of(run, i - 1).born.step &&
                                   !(companion && set_up_in(symbols_of(sample->symbols, companion->stack)))));
        guint made = GPOINTER_TO_UINT(g_hash_table_lookup(totals, survivor.site)) + 1;
        g_hash_table_insert(totals, (gpointer)survivor.site, GUINT_TO_POINTER(made));
        if (made > LARGEST_HANDLE_POOL || (made >= FEWEST_GROWING && is_stepless))
            return true;
        if (count && !follows_work)
            continue;
        if (count + 1 == FEWEST_HANDLES && (is_context || !were_made_at_start_up(run)))
            return true;
        g_hash_table_insert(counts, (gpointer)survivor.site, GUINT_TO_POINTER(count + 1));
    }
    return false;
}

/* Whether the run's objects are cheap ones, such as events, and only launches made steps between them. */
static bool has_only_rough_steps(const struct sample *sample, struct run run)
{
    const struct site *site = sample->path->site;

    return !site_is_memory(site) && !site_has(site, TRAIT_COSTLY | TRAIT_COMPILED) &&
           newest_of(run).thread->steps.has_costly_objects && has_no_temporaries_among(sample, run);
}

/* Launches are recorded at powers of two, and a cheap object does not restart that count. So its rises always
 * seem to slow, and only the number of objects in each shows their pace. */
bool keeps_pace_with_launches(const struct sample *sample, const struct series *series, struct run run)
{
    uint32_t first = member_of(run, 0).born.step, length = newest_of(run).born.step - first;
    uint32_t quiet = series->now - first - length;
    uint64_t late = 0;

    /* The last round's own launches may complete a doubling, but a ring that has filled looks the same. */
    if (run.count < (sample->is_cut_short ? FEWEST_IF_CUT_SHORT : FEWEST_ALIKE) ||
        series->steps->len < FEWEST_DOUBLINGS ||
        quiet > (run.count > LARGEST_RING ? 2 * (uint64_t)length : 0) || !has_only_rough_steps(sample, run))
        return false;
    for (guint i = 0; i < run.count; i++)
        late += member_of(run, i).born.step - first >= length / EARLY_PART;
    return late * LATE_PART >= run.count;
}

bool may_be_warmed_up_streams(const struct sample *sample, struct run run)
{
    return site_has(sample->path->site, TRAIT_STREAM) && run.count < FEWEST_STREAMS_OF_JOBS &&
           newest_of(run).born.step > member_of(run, 0).born.step && has_only_rough_steps(sample, run);
}
