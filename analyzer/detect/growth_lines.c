/* Which of the paths through one line grow, and whether they are one finding or one for each caller. */
#include "detect/finding.h"
#include "detect/growth_search.h"
#include "detect/passes.h"
#include "detect/single_calls.h"
#include "detect/stepless.h"
#include "text/progress.h"

enum {
    /* A path whose trend is level takes no part in its line's growth if it has this many survivors. */
    SURELY_LEVEL = 16,
    MISSED_PART = 4,
    /* Loading may take a step between two of its parts, but seldom more. */
    FEWEST_STEPS_OF_A_LOOP = 3,
};

/* The part that a path may have in its line's growth. */
enum role {
    BYSTANDER, /* it frees its blocks, or loaded them once */
    EARLY,     /* its few blocks are from the start: a set-up's, or the first of a leak by many paths */
    SUSPECT,
    CULPRIT, /* it grows by itself */
};

/* A culprit's trend is entered in `own_trends`, by path. */
static enum role role_of(const struct search *search, struct path *path, GHashTable *own_trends)
{
    struct sample sample = search_sample(search, path);
    g_autoptr(survivor_list) evidence = sample.survivors;
    g_autoptr(GPtrArray) alone = path_alone(path);
    uint32_t first = UINT32_MAX, last = 0;

    search_add_survivors(search, &sample, alone);
    enum trend trend = trend_of(&sample, trend_keep_evidence(&sample));
    FOR_EACH_SURVIVOR_IN (survivor, evidence) {
        first = MIN(first, survivor->born.step);
        last = MAX(last, survivor->born.step);
    }
    if (trend >= TREND_STEPLESS) {
        g_hash_table_insert(own_trends, path, GUINT_TO_POINTER(trend));
        return CULPRIT;
    }
    if (!evidence->len || (trend >= TREND_LEVEL && evidence->len >= SURELY_LEVEL) ||
        (evidence->len >= FEWEST_GROWING && first == last))
        return BYSTANDER;
    return last ? SUSPECT : EARLY;
}

/* Whether the blocks came over several steps, or mostly in a step of their own, although those were too few
 * for a trend. */
static bool took_steps(const struct path *path)
{
    g_autoptr(GHashTable) steps = g_hash_table_new(hash_pair, NULL);

    FOR_EACH_SURVIVOR (survivor, path)
        g_hash_table_add(steps, pair_key(survivor->thread->thread->id, survivor->born.step));
    uint64_t count = g_hash_table_size(steps);
    return (count >= FEWEST_STEPS_OF_A_LOOP && path->survivors->only_thread) ||
           (count > 1 && count * 2 > path->survivors->len);
}

/* A table whose entries are overwritten is cleaned up at the end, but without those. Python's and Java's
 * memory is exempt, since their collectors leave blocks behind in the same way. */
static bool clean_up_missed_many(const GPtrArray *paths)
{
    uint64_t all = 0, missed = 0;

    FOR_EACH (const struct path, path, paths) {
        if ((site_is_memory(path->site) && has_managed_frames(path->frames)) ||
            !process_ended_ordinarily(path->process->process))
            return false;
        all += path->survivors->len;
        missed += path_count_lost(path);
    }
    return missed >= FEWEST_GROWING && missed >= all / MISSED_PART;
}

/* A data set that is loaded whole fills the device just as a leak does. The run fails in either case. A
 * constructor that runs a model may be the program's main loop. */
static bool was_loading_when_full(const struct search *search, const struct path *path)
{
    return failures_fatal_in(search->failures, path->process->process) && !path->process->steps.marked &&
           is_in_only_call_of_constructor(search->symbols, path->frames) &&
           !has_run_model(path->process, search->growths->paths);
}

static bool add_if_growing(const struct search *search, GPtrArray *paths, enum trend trend, const char *key)
{
    enum growth_shape shape = search->shape;

    paths_lead_with_commonest(paths);
    if (trend < TREND_STEPLESS || search_knows_limit(search, paths))
        return false;
    /* The temporaries of a conversion make steps, but they are no work. */
    if (trend == TREND_STEPLESS || are_only_converted(paths, search->growths->paths)) {
        const struct path *path = paths->pdata[0];
        /* Objects that were made with no work between them, and then destroyed, were a set-up. */
        if (shape == GROWS_THEN_FREED && !site_is_memory(path->site))
            return false;
        struct circumstances circumstances = {
            search->symbols, failures_fatal_in(search->failures, path->process->process),
            g_hash_table_contains(search->growths->with_hidden_pool, path->process),
            shape == GROWS_THEN_FREED};
        enum story story = stepless_story(paths, &circumstances);
        /* A program that loads its objects for good destroys either all of them at its end, or none. */
        if (story == STORY_LOADING && !site_is_memory(path->site) && path->freed_by_program &&
            clean_up_missed_many(paths))
            story = STORY_EITHER;
        if (story == STORY_LOADING || (story == STORY_EITHER && shape == GROWS_THEN_FREED))
            return false;
        shape = story == STORY_EITHER ? GROWS_UNPROVEN : shape;
    }
    if (shape == GROWS_THEN_FREED && clean_up_missed_many(paths))
        shape = GROWS_UNFREED;
    const struct path *first = paths->pdata[0];
    if (shape == GROWS_UNFREED && was_loading_when_full(search, first))
        shape = GROWS_UNPROVEN;
    enum weights_pass pass = pass_over_weights(paths, search->growths->paths);
    if (pass == CONVERTS_WEIGHTS)
        return false;
    bool is_over_weights = pass == MAY_COPY_WEIGHTS && shape != GROWS_THEN_FREED &&
                           !failures_fatal_in(search->failures, first->process->process);
    if (first->holds_numbers && shape != GROWS_UNFREED)
        return false;
    growths_add(search->growths,
                (struct growth){.shape = is_over_weights ? GROWS_UNPROVEN : shape,
                                .is_over_weights = is_over_weights,
                                .is_stepless = trend == TREND_STEPLESS,
                                .has_few_rises = trend == TREND_STEPLESS && took_steps(paths->pdata[0]),
                                .paths = g_ptr_array_ref(paths),
                                .key = g_strdup(key)});
    return true;
}

/* Returns the fewest of the path's innermost frames that no bystander has too. */
static char *distinguishing_frames(const struct path *path, const GPtrArray *bystanders)
{
    guint count = 1;

    FOR_EACH (struct path, other, bystanders) {
        for (; count < path->frames->len; count++) {
            g_autofree char *own = path_user_frames(path, count), *others = path_user_frames(other, count);
            if (strcmp(own, others) != 0)
                break;
        }
    }
    return path_user_frames(path, count);
}

/* Blocks of a path that grows do so whatever else is put with them. */
static enum trend trend_of_group(const struct search *search, const GPtrArray *group, GHashTable *own_trends)
{
    enum trend trend = search_trend(search, group);

    FOR_EACH (struct path, path, group) {
        enum trend own = GPOINTER_TO_UINT(g_hash_table_lookup(own_trends, path));
        trend = MAX(trend, own);
    }
    return trend;
}

/* Returns the bystanders whose callers do not leak. One statement can make temporaries beside what it leaks.
 */
static GPtrArray *innocent_callers(const GPtrArray *suspects, const GPtrArray *bystanders)
{
    g_autoptr(GHashTable) leaking = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GPtrArray *innocents = g_ptr_array_new();

    FOR_EACH (struct path, path, suspects)
        g_hash_table_add(leaking, path_user_frames(path, G_MAXUINT));
    FOR_EACH (struct path, path, bystanders) {
        g_autofree char *callers = path_user_frames(path, G_MAXUINT);
        if (!g_hash_table_contains(leaking, callers))
            g_ptr_array_add(innocents, path);
    }
    return innocents;
}

/* Where other callers of a line do not leak, it is a wrapper, and each caller that does is a finding. */
static bool judge_callers(const struct search *search, const GPtrArray *suspects, const GPtrArray *bystanders,
                          GHashTable *own_trends)
{
    g_autoptr(GHashTable) index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) innocents = innocent_callers(suspects, bystanders);
    bool found = false;

    FOR_EACH (struct path, path, suspects)
        add_to_group(index, groups, distinguishing_frames(path, innocents), path);
    FOR_EACH (GPtrArray, group, groups) {
        g_autofree char *key = distinguishing_frames(group->pdata[0], innocents);
        found |= add_if_growing(search, group, trend_of_group(search, group, own_trends), key);
    }
    return found;
}

void judge_climbs(const struct search *search, const GPtrArray *line)
{
    FOR_EACH (struct path, path, line) {
        if (path_buys_slabs(path) || g_hash_table_contains(search->growths->by_path, path))
            continue;
        struct sample sample = search_sample(search, path);
        enum climb climb = climb_of(&sample, search->growths->paths);
        survivors_free(sample.survivors);
        if (climb != CLIMB_UNPROVEN)
            growths_add(search->growths, (struct growth){.shape = GROWS_UNFREED,
                                                         .climb = climb,
                                                         .paths = path_alone(path),
                                                         .key = path_user_frames(path, 1)});
    }
}

void judge_line(const struct search *search, const GPtrArray *line)
{
    g_autoptr(GPtrArray) suspects = g_ptr_array_new(), culprits = g_ptr_array_new(),
                         early = g_ptr_array_new(), bystanders = g_ptr_array_new();
    g_autoptr(GHashTable) own_trends = g_hash_table_new(NULL, NULL);

    FOR_EACH (struct path, path, line) {
        progress_show("judging", search->growths->judgements++, 2 * (uint64_t)search->growths->paths->len);
        if (g_hash_table_contains(search->growths->by_path, path))
            continue;
        enum role role = role_of(search, path, own_trends);
        if (role >= SUSPECT)
            g_ptr_array_add(suspects, path);
        if (role == CULPRIT)
            g_ptr_array_add(culprits, path);
        if (role < SUSPECT)
            g_ptr_array_add(role == EARLY ? early : bystanders, path);
    }
    /* In a run without steps all the blocks of a leak by many paths are early. Many early paths join a leak
     * too, unless a path that frees shows the line to be a wrapper. */
    bool early_are_suspects =
        early->len >= FEWEST_GROWING && (!suspects->len || (culprits->len && !bystanders->len));
    bool has_many_paths = suspects->len > MOST_SEPARATE_PATHS || early_are_suspects;
    g_ptr_array_extend(has_many_paths ? suspects : bystanders, early, NULL, NULL);
    if (!suspects->len)
        return;
    if (!has_many_paths && judge_callers(search, suspects, bystanders, own_trends)) {
        add_single_rounds(search->growths, culprits, line);
        return;
    }
    g_autofree char *key = path_user_frames(suspects->pdata[0], 1);
    if (add_if_growing(search, suspects, trend_of_group(search, suspects, own_trends), key) && has_many_paths)
        add_last_paths(search->growths, suspects, line);
}
