#include "detect/trend.h"

#include "detect/series.h"
#include "known/phases.h"

enum {
    /* Libraries compile a program at its first use and keep it, all from one place. */
    FEWEST_COMPILED = 32,
    /* More modules than this from one line of a program's own are judged like any other objects. */
    MOST_LOADED_ON_DEMAND = 128,
    FEWEST_HANDLES = 3,
    /* With no work between them, a pool of handles can be this large: one for each of a device's streams. */
    LARGEST_HANDLE_POOL = 32,
    FEWEST_RISES = 6,
    /* A cache that is still filling looks like a leak, and a process that was stopped cannot show otherwise.
     */
    FEWEST_RISES_IF_CUT_SHORT = 16,
    FEWEST_RISES_FOR_A_NOTE = 5,
    FEWEST_RISES_A_THREAD = 3,
    FEWEST_LONG_STEPS = 3,
    FEWEST_IN_LONG_STEPS = 24,
    /* An age counts once this many blocks have survived it for each that was freed at that age or later. */
    SURVIVORS_A_FREE = 4,
    /* Launches are only counted to within a factor of two, both between the blocks and after them. */
    LAUNCHES_SLACK = 4,
    /* A pace is uneven if the longest pause is more than this many times the mean one. */
    UNEVEN_PAUSES = 3,
    /* A cache that is filled on demand seldom has this many entries. */
    FEWEST_AT_UNEVEN_PACE = 128,
    FEWEST_ENLARGEMENTS = 7,
    LEAST_ENLARGEMENT = 4,
    SMALLEST_ENLARGED = 1 << 20,
};

static const struct step_clock *clock_of(const struct survivor *survivor)
{
    return &survivor->thread->steps.clocks[site_clock(survivor->site)];
}

static uint32_t age_of(const struct survivor *survivor)
{
    uint32_t in_thread = clock_of(survivor)->step - survivor->born.step;

    if (!survivor->outlived_thread)
        return in_thread;
    return MAX(in_thread, survivor->thread->process->steps.clock.step - survivor->born.process_step);
}

/* Where the program marks its steps, what comes before the first is set-up, and the last is still under way.
 */
static bool is_outside_marked_steps(const struct survivor *survivor)
{
    const struct process_state *process = survivor->thread->process;
    const struct process_steps *steps = &process->steps;
    uint64_t longest = MAX(steps->longest_marked, steps->marked == 1 ? steps->first_mark : 0);

    if (process_inherits(process->process, survivor->born.time))
        return true;
    if (!steps->marked)
        return false;
    if (survivor->born.ordinal <= steps->first_mark)
        return true;
    return survivor->born.ordinal > steps->last_mark && process->ordinal - steps->last_mark <= 2 * longest &&
           steps->marked < FEWEST_RISES_IF_CUT_SHORT;
}

uint32_t trend_keep_evidence(struct sample *sample)
{
    uint64_t ages[AGE_CLASSES] = {0}, older = sample->survivors->len, freed = 0;
    unsigned least = 0;
    guint kept = 0;

    FOR_EACH_SURVIVOR_IN (survivor, sample->survivors)
        ages[age_class(age_of(survivor))]++;
    for (unsigned class = 0; class < AGE_CLASSES; class ++)
        freed += sample->lifetimes[class];
    for (; least < AGE_CLASSES - 1 && freed * SURVIVORS_A_FREE > older; least++) {
        freed -= sample->lifetimes[least];
        older -= ages[least];
    }
    FOR_EACH_SURVIVOR_IN (survivor, sample->survivors)
        if (age_class(age_of(survivor)) >= least && !is_outside_marked_steps(survivor))
            survivors_set(sample->survivors, kept++, survivor);
    sample->young = sample->survivors->len - kept;
    sample->survivors->len = kept;
    return least ? 1U << (least - 1) : 0;
}

/* Survivors, oldest first. They are one thread's unless said otherwise. */
struct run {
    const survivor_list *list;
    guint first, count;
};

static inline __attribute__((always_inline)) struct survivor member_of(struct run run, guint index)
{
    return survivor_in(run.list, run.first + index);
}

static struct survivor newest_of(struct run run)
{
    return member_of(run, run.count - 1);
}

static uint32_t step_now(struct run run)
{
    struct survivor newest = newest_of(run);

    return clock_of(&newest)->step;
}

static uint64_t widest_ordinal_gap(struct run run)
{
    uint64_t widest = 0;

    for (guint i = 1; i < run.count; i++)
        widest = MAX(widest, member_of(run, i).born.ordinal - member_of(run, i - 1).born.ordinal);
    return widest;
}

static const struct site *companion_of(const struct sample *sample, struct birth born)
{
    return born.companion ? sample->model->sites->pdata[born.companion - 1] : NULL;
}

static guint count_sizes(struct run run)
{
    g_autoptr(GHashTable) sizes = g_hash_table_new(NULL, NULL);

    for (guint i = 0; i < run.count; i++)
        if (!i || member_of(run, i).size != member_of(run, i - 1).size)
            g_hash_table_add(sizes, (gpointer)member_of(run, i).size);
    return g_hash_table_size(sizes);
}

/* A loader that copies each weight through a temporary takes a step with each. */
static bool is_staged_loading(const struct sample *sample, struct run run)
{
    const struct site *companion = companion_of(sample, newest_of(run).born);

    return companion && names_model_loading(sample->path->frames) &&
           names_model_loading(symbols_of(sample->symbols, companion->stack));
}

/* A comprehension that ran once has made its blocks at an even pace, and they were used afterwards. */
static bool is_one_comprehension(const struct sample *sample, struct run run)
{
    struct survivor newest = newest_of(run);
    uint64_t length = newest.born.ordinal - member_of(run, 0).born.ordinal;

    return is_in_comprehension(sample->path->frames) && widest_ordinal_gap(run) * (run.count - 1) == length &&
           newest.thread->steps.last_ordinal > newest.born.ordinal;
}

/* Whether nine blocks in ten have the size of the one in the middle. */
static bool is_mostly_one_size(struct run run)
{
    guint alike = 0;

    for (guint i = 0; i < run.count; i++)
        alike += member_of(run, i).size == member_of(run, run.count / 2).size;
    return (uint64_t)alike * 10 >= (uint64_t)run.count * 9;
}

/* Whether kernels ran between most of the blocks, as they do in a loop of work and seldom while loading. */
static bool launches_between(struct run run)
{
    const struct site_steps *steps = &newest_of(run).site->steps;

    return steps->launches_between * 4 > steps->comparisons * 3;
}

static bool thread_has_moved_on(struct run run)
{
    struct survivor newest = newest_of(run);

    return newest.thread->steps.last_ordinal - newest.born.ordinal >= widest_ordinal_gap(run);
}

/* Returns how many kernels the thread has launched since the line's last block. */
static uint64_t launches_after(struct run run)
{
    struct survivor newest = newest_of(run);
    const struct site_steps *steps = &newest.site->steps;

    return steps->last_thread == newest.thread ? newest.thread->steps.launches - steps->last_launches : 0;
}

/* Whether the thread has done more since its newest block than it did between two of them. */
static bool went_on_to_other_work(const struct sample *sample, struct run run)
{
    if (launches_after(run) > LAUNCHES_SLACK * newest_of(run).site->steps.most_launches_between)
        return true;
    return !launches_between(run) && (!sample->is_latest || thread_has_moved_on(run));
}

/* Work that allocates nothing takes no steps, so only its launches show that it dwarfs what came before. */
static bool were_made_for_launches(struct run run)
{
    uint64_t most_in_a_round = newest_of(run).site->steps.most_launches_between + 1;

    return launches_after(run) / LAUNCHES_SLACK / run.count > most_in_a_round;
}

static bool is_stepless_to_the_end(const struct sample *sample, struct run run)
{
    uint32_t now = step_now(run);

    /* After much work, a few blocks at the end are its results. */
    return run.count >= FEWEST_GROWING && now == newest_of(run).born.step && now / BURST_PART <= run.count &&
           !went_on_to_other_work(sample, run);
}

/* Whether the thread went on working for far longer than it took to make them. */
static bool were_made_at_start_up(struct run run)
{
    uint32_t first = member_of(run, 0).born.step, last = newest_of(run).born.step;

    return (step_now(run) - last) / BURST_PART > last - first + 1;
}

/* Each context or handle is costly, and a program needs one for a thread and a device. */
static bool repeats_handle(const struct sample *sample, struct run run)
{
    bool is_context = site_has(sample->path->site, TRAIT_CONTEXT);
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL), totals = g_hash_table_new(NULL, NULL);

    const struct set_up *set_up =
        site_has(sample->path->site, TRAIT_COMPILED) ? NULL : set_up_in(sample->path->frames);
    if (!is_context && (!set_up || set_up->is_cached_by_shape))
        return false;
    bool is_stepless =
        (is_context || site_is_memory(sample->path->site)) && is_stepless_to_the_end(sample, run);
    for (guint i = 0; i < run.count; i++) {
        struct survivor survivor = member_of(run, i);
        const struct site *companion = companion_of(sample, survivor.born);
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, survivor.site));
        /* A temporary of the library's own is no work between two of its handles. */
        bool follows_work = i && survivor.born.step > member_of(run, i - 1).born.step &&
                            !(companion && set_up_in(symbols_of(sample->symbols, companion->stack)));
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

static unsigned fewest_rises(const struct sample *sample, guint blocks)
{
    const struct site *site = sample->path->site;

    if (site_has(site, TRAIT_COMPILED) && !(site_has(site, TRAIT_COSTLY) && blocks > MOST_LOADED_ON_DEMAND))
        return FEWEST_COMPILED;
    if (sample->is_for_note)
        return FEWEST_RISES_FOR_A_NOTE;
    return sample->is_cut_short && blocks < 2 * FEWEST_RISES_IF_CUT_SHORT ? FEWEST_RISES_IF_CUT_SHORT
                                                                          : FEWEST_RISES;
}

/* A main thread that grew while no other worked may have been setting up for them. */
static bool is_main_thread_alone(struct run run)
{
    struct birth first = member_of(run, 0).born, last = newest_of(run).born;
    const struct thread *thread = newest_of(run).thread->thread;

    return thread->tid == thread->process->pid && site_is_memory(newest_of(run).site) &&
           last.step - first.step == last.process_step - first.process_step;
}

static void series_of_thread(struct series *series, const struct sample *sample, struct run run)
{
    struct survivor newest = newest_of(run);
    const struct site *companion = companion_of(sample, newest.born);

    series->now = step_now(run);
    /* A thread that only allocates has no steps of its own, but the others may have. */
    bool borrows_steps = series->now == member_of(run, 0).born.step && run.count >= FEWEST_ALIKE &&
                         count_sizes(run) == 1 && !thread_has_moved_on(run);
    if (borrows_steps)
        series->now = newest.thread->process->steps.clock.step;
    else if (is_main_thread_alone(run))
        series->now = newest.born.step + newest.thread->process->steps.clock.step - newest.born.process_step;
    if (site_was_cut_off(newest.site) && !borrows_steps)
        series->now = MIN(series->now, MAX(newest.site->step_when_full, newest.born.step));
    series->is_cut_short = sample->is_cut_short && !sample->is_for_note;
    series->may_be_warm_up = site_has(newest.site, TRAIT_COSTLY);
    series->is_only_tried_out =
        series->may_be_warm_up && site_has(newest.site, TRAIT_COMPILED | TRAIT_PLAN) &&
        (!companion || companion->steps.last_ordinal < member_of(run, 0).born.ordinal);
    for (guint i = 0; i < run.count; i++)
        series_add(series, borrows_steps ? member_of(run, i).born.process_step : member_of(run, i).born.step);
    series->sizes_differ = count_sizes(run) * 4 > run.count * 3;
    /* It may be other threads that went on with the loop, and they may have gone on adding blocks too. */
    uint64_t last_rise = sample->is_for_note ? sample->last_ordinal : newest.born.ordinal;
    series->loop_goes_on = companion && companion->steps.last_ordinal > last_rise + widest_ordinal_gap(run);
}

/* Threads that come and go, and each leave a block. One block for each live thread is only demand. */
static enum trend trend_of_ended_threads(const struct sample *sample, uint32_t least_age)
{
    g_auto(series_t) series = series_new(least_age);
    const struct thread_state *last = NULL;
    uint64_t newest = 0;

    FOR_EACH_SURVIVOR_IN (survivor, sample->survivors)
        newest = MAX(newest, survivor->born.ordinal);
    FOR_EACH_SURVIVOR_IN (survivor, sample->survivors) {
        if (survivor->thread != last && survivor->outlived_thread &&
            survivor->thread->steps.end_ordinal < newest)
            series_add(&series, survivor->born.process_step);
        last = survivor->thread;
    }
    series.now = sample->path->process->steps.clock.step;
    /* Threads that were started together can run one after another, and each may keep a handle or a stream.
     */
    if (!site_is_memory(sample->path->site) || set_up_in(sample->path->frames))
        return series_judge(&series, LARGEST_HANDLE_POOL);
    return series_judge(&series, MAX(fewest_rises(sample, 0), FEWEST_GROWING - 1));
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

/* A cache that is filled on demand misses ever more seldom, and without steps only the launches show that.
 * Blocks that were left at an exit fail in any case. */
static bool may_be_filled_on_demand(const struct sample *sample, struct run run)
{
    struct survivor newest = newest_of(run);
    uint64_t longest_pause = MAX(newest.site->steps.most_launches_between, launches_after(run));

    if (run.count >= FEWEST_AT_UNEVEN_PACE || (!sample->is_cut_short && newest.fate != FREED_BY_SHUTDOWN))
        return false;
    return longest_pause / UNEVEN_PAUSES > newest.thread->steps.launches / run.count;
}

/* Weights can be filled by kernels too, but they have several sizes. A lazy library in Python makes them all
 * in the one call that first uses them. */
static bool is_loop_of_kernels(const struct sample *sample, struct run run)
{
    if (!launches_between(run) || names_preparation(sample->path->frames) ||
        may_be_filled_on_demand(sample, run))
        return false;
    if (sample->is_cut_short)
        return run.count >= FEWEST_RISES_IF_CUT_SHORT && is_mostly_one_size(run);
    return is_mostly_one_size(run) || !has_managed_frames(sample->path->frames);
}

/* A library that frees several blocks at a time takes few steps, and a leak then adds many blocks in each. */
static bool rises_in_every_step(const struct series *series, struct run run)
{
    guint rises = series->steps->len;

    /* Steps that other threads mark also pass for a thread that is still loading. */
    if (newest_of(run).thread->process->steps.marked)
        return false;
    return rises >= FEWEST_LONG_STEPS && rises > series->now - member_of(run, 0).born.step &&
           run.count >= FEWEST_IN_LONG_STEPS && is_mostly_one_size(run);
}

/* What the threads show that have too few rises to be judged alone. */
struct small_threads {
    guint threads, rising;
    uint64_t rises;
};

static enum trend trend_of_thread(const struct sample *sample, struct run run, uint32_t least_age,
                                  struct small_threads *small)
{
    g_auto(series_t) series = series_new(least_age);

    if (repeats_handle(sample, run))
        return TREND_RISING;
    series_of_thread(&series, sample, run);
    enum trend trend = run.count + sample->young >= FEWEST_GROWING || sample->is_for_note
                           ? series_judge(&series, fewest_rises(sample, run.count))
                           : TREND_UNKNOWN;
    if ((series.steps->len > 1 && (is_staged_loading(sample, run) || were_made_for_launches(run))) ||
        is_one_comprehension(sample, run))
        return trend > TREND_LEVEL ? TREND_STOPPED : TREND_LEVEL;
    small->threads++;
    if (trend == TREND_UNKNOWN && series.steps->len >= FEWEST_RISES_A_THREAD &&
        series_reaches_the_end(&series)) {
        small->rising++;
        small->rises += series.steps->len - 1;
    }
    if (trend != TREND_UNKNOWN || !is_stepless_to_the_end(sample, run))
        return trend;
    return is_loop_of_kernels(sample, run) || rises_in_every_step(&series, run) ? TREND_RISING
                                                                                : TREND_STEPLESS;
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

enum trend trend_of(struct sample *sample, uint32_t least_age)
{
    struct small_threads small = {0};
    guint votes[TREND_RISING + 1] = {0};

    /* One or two for each device are what a program needs. */
    if (sample->survivors->len < FEWEST_HANDLES * MAX(count_devices(sample), 1))
        return TREND_UNKNOWN;
    if ((least_age > 1 || some_were_reclaimed(sample)) && !has_risen(sample))
        return TREND_LEVEL;
    survivors_sort_by_birth(sample->survivors);
    struct run all = {sample->survivors, 0, sample->survivors->len};
    if (are_plans_made_ahead(sample, all))
        return TREND_LEVEL;
    sample->last_ordinal = newest_of(all).born.ordinal;
    sample->is_latest =
        sample->path->process->ordinal - newest_of(all).born.ordinal < widest_ordinal_gap(all);
    survivors_sort_by_thread(sample->survivors);
    for (guint first = 0, end = 0; first < sample->survivors->len; first = end) {
        while (end < sample->survivors->len && member_of(all, end).thread == member_of(all, first).thread)
            end++;
        enum trend own =
            trend_of_thread(sample, (struct run){sample->survivors, first, end - first}, least_age, &small);
        votes[own] += end - first;
    }
    enum trend trend = count_votes(votes);
    if (small.rising * 2 > small.threads && small.rises >= 3 * (uint64_t)fewest_rises(sample, 0))
        return TREND_RISING;
    enum trend of_ended = trend_of_ended_threads(sample, least_age);
    return MAX(trend, of_ended);
}

bool trend_enlarges(const struct site *site)
{
    const struct site_steps *steps = &site->steps;

    return steps->enlargements >= FEWEST_ENLARGEMENTS && steps->enlargements * 10 >= steps->comparisons * 9 &&
           steps->largest_size >= SMALLEST_ENLARGED &&
           steps->largest_size / LEAST_ENLARGEMENT >= steps->first_size &&
           steps->most_live * 4 <= site->allocations;
}
