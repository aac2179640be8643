#include "detect/trend.h"

#include "detect/series.h"
#include "detect/starvation.h"
#include "detect/trend_thread.h"

enum {
    FEWEST_ENLARGEMENTS = 7,
    LEAST_ENLARGEMENT = 4,
    /* A block that has started again from a small size more often than this has a limit. */
    MOST_FRESH_STARTS = 1,
    SMALLEST_ENLARGED = 1 << 20,
    /* A context or a handle takes hundreds of megabytes, which this many ended threads kept from a later one.
     */
    FEWEST_ORPHANED_HANDLES = 5,
    FEWEST_EVICTIONS_WHEN_FULL = 4,
};

/* Whether most of the threads that left the survivors were started only after another of them was joined. The
 * workers of a pool are started together, although they may happen to run one after another. */
static bool threads_succeed_each_other(const struct sample *sample)
{
    g_autoptr(GHashTable) descriptors = g_hash_table_new(NULL, NULL);
    const struct thread_state *last = NULL;
    guint threads = 0, successors = 0;

    FOR_EACH_SURVIVOR_IN (survivor, sample->survivors) {
        if (survivor->thread == last)
            continue;
        last = survivor->thread;
        threads++;
        successors +=
            last->steps.descriptor && !g_hash_table_add(descriptors, (gpointer)last->steps.descriptor);
    }
    return successors * 2 > threads;
}

/* Threads that come and go, and each leave a block. One block for each live thread is only demand. */
static enum trend trend_of_ended_threads(const struct sample *sample, uint32_t least_age)
{
    g_auto(series_t) series = series_new(least_age);
    const struct thread_state *last = NULL, *only_thread = sample->survivors->only_thread;
    guint threads = 0;

    if (only_thread && !only_thread->ended)
        return TREND_UNKNOWN;
    FOR_EACH_SURVIVOR_IN (survivor, sample->survivors) {
        if (survivor->thread != last && survivor->outlived_thread &&
            survivor->thread->steps.end_ordinal < sample->last_ordinal) {
            series_add(&series, survivor->born.process_step);
            threads++;
        }
        last = survivor->thread;
    }
    series.now = sample->path->process->steps.clock.step;
    if (sample->ends_at_starvation) {
        series.now = 0;
        FOR_EACH_VALUE (const uint32_t, step, series.steps)
            series.now = MAX(series.now, *step);
    }
    const struct site *site = sample->path->site;
    bool is_handle = set_up_in(sample->path->frames), is_context = site_has(site, TRAIT_CONTEXT);
    unsigned fewest = MAX(fewest_rises(sample, threads), FEWEST_GROWING - 1);
    if (site_is_memory(site) && !is_handle)
        return series_judge(&series, fewest);
    /* A library may start a thread to build each handle, which tells nothing of the program's jobs. */
    const GArray *frames = sample->path->frames;
    if (frames->len && frame_at(frames, first_user_frame(frames))->is_user &&
        threads_succeed_each_other(sample))
        return series_judge(&series, is_handle || is_context ? FEWEST_ORPHANED_HANDLES : fewest);
    /* Each worker of a pool may keep a handle or a stream. */
    enum trend trend = series_judge(&series, LARGEST_HANDLE_POOL);
    bool is_worth_a_note = is_context && series_judge(&series, FEWEST_ORPHANED_HANDLES) == TREND_RISING;
    return trend == TREND_UNKNOWN && is_worth_a_note ? TREND_STOPPED : trend;
}

static bool some_were_reclaimed(const struct sample *sample)
{
    FOR_EACH_SURVIVOR_IN (survivor, sample->survivors)
        if (survivor->fate == FREED_WITH_CONTEXT)
            return true;
    return false;
}

/* A cache that threads share can have old survivors, but is no larger than it was when they were made. Nor is
 * a line whose blocks went with one context after another. */
static bool has_risen(const struct sample *sample)
{
    g_autoptr(GHashTable) lowest = g_hash_table_new(NULL, NULL), highest = g_hash_table_new(NULL, NULL);
    GHashTableIter iterator;
    gpointer site, known;
    uint64_t rise = 0;

    FOR_EACH_SURVIVOR_IN (survivor, sample->survivors) {
        guint before = survivor->born.count_before;
        if (!g_hash_table_lookup_extended(lowest, survivor->site, NULL, &known) ||
            before < GPOINTER_TO_UINT(known))
            g_hash_table_insert(lowest, (gpointer)survivor->site, GUINT_TO_POINTER(before));
        if (before >= GPOINTER_TO_UINT(g_hash_table_lookup(highest, survivor->site)))
            g_hash_table_insert(highest, (gpointer)survivor->site, GUINT_TO_POINTER(before + 1));
    }
    for (g_hash_table_iter_init(&iterator, lowest); g_hash_table_iter_next(&iterator, &site, &known);)
        rise += GPOINTER_TO_UINT(g_hash_table_lookup(highest, site)) - GPOINTER_TO_UINT(known);
    return rise * 2 >= sample->survivors->len;
}

/* A burst at the start, such as a warm-up, also sets a height that the line never passes. */
static bool has_stayed_at_its_height(const struct path *path)
{
    guint count = path->survivors->len;

    return count && path_survivor(path, count - 1).born.count_before + 2 >= path->site->steps.most_live;
}

/* A cache frees nothing until it is full, and from then on makes no block without evicting one. A leak that
 * has filled the device may be made to do the same. */
static bool has_become_full(const struct sample *sample)
{
    const struct site *site = sample->path->site;
    const struct site_steps *steps = &site->steps;
    uint64_t evictions = site->allocations - steps->most_live;

    return evictions >= FEWEST_EVICTIONS_WHEN_FULL && !site->last_before_full &&
           sample->survivors->len <= steps->most_live && steps->comparisons + 1 == site->allocations &&
           steps->last_height + 1 == steps->most_live && has_stayed_at_its_height(sample->path) &&
           trend_count_freed_from(sample, 0) * 2 >= evictions;
}

/* A program that captures its graphs at start-up runs kernels between them, to warm up, but launches graphs
 * only afterwards. One that makes a graph for each round launches it in that round. One launch among them is
 * allowed, for a second set from the same line. `run` may be several threads'. */
static bool are_plans_made_ahead(const struct sample *sample, struct run run)
{
    const struct process_steps *steps = &sample->path->process->steps;
    unsigned among = 0;

    if (!site_has(sample->path->site, TRAIT_PLAN))
        return false;
    for (unsigned i = 0; i < steps->plan_run_count; i++) {
        if (steps->plan_runs[i] >= newest_of(run).born.ordinal)
            return among <= 1;
        among += steps->plan_runs[i] >= member_of(run, 0).born.ordinal;
    }
    return false;
}

static guint count_devices(const struct sample *sample)
{
    g_autoptr(GHashTable) devices = g_hash_table_new(NULL, NULL);
    int last = -1;

    FOR_EACH_SURVIVOR_IN (survivor, sample->survivors) {
        if (survivor->site->device != last)
            g_hash_table_add(devices, GUINT_TO_POINTER(survivor->site->device));
        last = survivor->site->device;
    }
    return g_hash_table_size(devices);
}

/* Workers that run the same code start at different times. One that is still loading takes no steps, and the
 * others have shown that the loading ends. */
static bool some_thread_has_finished_loading(const struct path *path)
{
    guint loaded = 0;

    if (path->survivors->only_thread)
        return false;
    FOR_EACH_SURVIVOR (survivor, path)
        loaded += !survivor->born.step && survivor_clock(survivor)->step;
    return loaded >= FEWEST_ALIKE;
}

/* Among many threads that run one line, chance makes one look unlike the rest. Each block is a vote for its
 * thread's trend. */
static enum trend count_votes(const guint *votes)
{
    if (votes[TREND_RISING] && votes[TREND_RISING] >= votes[TREND_LEVEL])
        return TREND_RISING;
    if (votes[TREND_STEPLESS])
        return TREND_STEPLESS;
    if (votes[TREND_STOPPED] > votes[TREND_LEVEL])
        return TREND_STOPPED;
    return votes[TREND_LEVEL] ? TREND_LEVEL : TREND_UNKNOWN;
}

/* Where a pool's threads take a line's jobs by turns, each shows only a random part of them. So if the
 * threads disagree, all their blocks are judged as one series, on the clock of the process. */
static bool rise_together(const struct sample *sample, struct run all, uint32_t least_age)
{
    g_auto(series_t) series = series_new(least_age);

    survivors_sort_by_birth(sample->survivors);
    FOR_EACH_SURVIVOR_IN (survivor, sample->survivors)
        series_add(&series, survivor->born.process_step);
    series.now = sample->path->process->steps.clock.step;
    series.loop_goes_on = true;
    note_signs_of_cache(&series, sample, all);
    return series_judge(&series, fewest_rises(sample, all.count)) == TREND_RISING;
}

static enum trend trend_of_threads(struct sample *sample, uint32_t least_age)
{
    struct small_threads small = {0};
    guint votes[TREND_RISING + 1] = {0};

    /* One or two for each device are what a program needs. */
    if (sample->survivors->len < FEWEST_HANDLES * MAX(count_devices(sample), 1))
        return TREND_UNKNOWN;
    if (has_become_full(sample) || ((least_age > 1 || some_were_reclaimed(sample)) && !has_risen(sample)))
        return TREND_LEVEL;
    survivors_sort_by_birth(sample->survivors);
    struct run all = run_of(sample->survivors, 0, sample->survivors->len);
    if (are_plans_made_ahead(sample, all))
        return TREND_LEVEL;
    sample->last_ordinal = newest_of(all).born.ordinal;
    sample->is_latest = sample->path->process->ordinal - newest_of(all).born.ordinal < all.widest_gap;
    sample->has_loaded_before = some_thread_has_finished_loading(sample->path);
    survivors_sort_by_thread(sample->survivors);
    for (guint first = 0; first < all.count;) {
        struct run run = sample->survivors->only_thread ? all : run_of_thread(sample->survivors, first);
        votes[trend_of_thread(sample, run, least_age, &small)] += run.count;
        first += run.count;
    }
    enum trend trend = count_votes(votes);
    if (small.rising * 2 > small.threads && small.rises >= 3 * (uint64_t)fewest_rises(sample, 0))
        return TREND_RISING;
    enum trend of_ended = trend_of_ended_threads(sample, least_age);
    /* Threads that were stopped may disagree because only some of them had finished loading. */
    if (votes[TREND_RISING] && trend != TREND_RISING && !sample->was_stopped && !sample->ends_at_starvation &&
        rise_together(sample, all, least_age))
        return TREND_RISING;
    return MAX(trend, of_ended);
}

enum trend trend_of(struct sample *sample, uint32_t least_age)
{
    enum trend trend = trend_of_threads(sample, least_age);
    enum starvation starvation = trend == TREND_RISING ? NOT_STARVED : sample_cut_at_starvation(sample);

    if (starvation == NOT_STARVED || trend_of_threads(sample, least_age) != TREND_RISING)
        return trend;
    return starvation == WORK_WAS_STARVED ? TREND_RISING : MAX(trend, TREND_STOPPED);
}

/* A pool rounds sizes up, and may hand out a larger block whole, so a block that grows a little each time
 * often stays as it was or shrinks. Its sizes still end at the top, and lie evenly between the first and the
 * last. */
static bool enlarges_unevenly(const struct site *site)
{
    const struct site_steps *steps = &site->steps;

    return site->heap && !steps->halvings &&
           steps->last_size >= steps->largest_size - steps->largest_size / 8 &&
           site->allocated_bytes / site->allocations <= steps->largest_size / 5 * 3;
}

enum enlarging trend_enlarges(const struct site *site)
{
    const struct site_steps *steps = &site->steps;

    if (steps->enlargements < FEWEST_ENLARGEMENTS || steps->halvings > MOST_FRESH_STARTS ||
        steps->largest_size < SMALLEST_ENLARGED ||
        steps->largest_size / LEAST_ENLARGEMENT < steps->first_size ||
        steps->most_live * 4 > site->allocations || !site->allocations)
        return NOT_ENLARGING;
    if (steps->enlargements * 10 >= steps->comparisons * 9)
        return ENLARGING_EVERY_TIME;
    return enlarges_unevenly(site) ? ENLARGING_UNEVENLY : NOT_ENLARGING;
}
