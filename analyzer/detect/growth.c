#include "detect/growth.h"

#include "detect/backlog.h"
#include "detect/handles.h"
#include "detect/passes.h"
#include "detect/replacing.h"
#include "detect/stepless.h"
#include "detect/trend.h"
#include "known/freeing.h"
#include "known/phases.h"
#include "text/progress.h"

enum {
    /* A line that leaks by more paths than this is at fault itself, and none of its callers. */
    MOST_SEPARATE_PATHS = 4,
    SURELY_LEVEL = 16,
    /* A few blocks that would get no finding otherwise must make up this part of their device's peak. */
    NOTED_PEAK_PART = 8,
};

struct search {
    struct model *model;
    struct symbols *symbols;
    const struct failures *failures;
    struct growths *growths;
    /* A line that calls a library is no allocation wrapper, so its blocks live alike whoever calls it. */
    bool shares_lifetimes;
    uint64_t lifetimes[AGE_CLASSES];
    enum growth_shape shape; /* GROWS_UNFREED or GROWS_THEN_FREED, which decides what survivors count */
    bool is_for_note;        /* as a sample's */
};

/* The part that a path may have in its line's growth. */
enum role {
    BYSTANDER, /* it frees its blocks, or loaded them once */
    EARLY,     /* its few blocks are from the start: a set-up's, or the first of a leak by many paths */
    SUSPECT,
    CULPRIT, /* it grows by itself */
};

/* Returns the path's innermost `count` frames of the user's own as text; without any, its innermost frames.
 */
static char *user_frames(const struct path *path, guint count)
{
    GString *text = g_string_new("");
    guint first = first_user_frame(path->frames);
    bool has_own = path->frames->len && frame_at(path->frames, first)->is_user;

    for (guint i = first; i < path->frames->len && count; i++) {
        const struct symbol *symbol = frame_at(path->frames, i);
        if (has_own && !symbol->is_user)
            continue;
        g_autofree char *location = symbol_location(symbol);
        g_string_append_printf(text, "%s %s\n", symbol->function ?: "", location);
        count--;
    }
    return g_string_free(text, false);
}

static GPtrArray *only_path(struct path *path)
{
    GPtrArray *paths = g_ptr_array_new();

    g_ptr_array_add(paths, path);
    return paths;
}

static struct sample new_sample(const struct search *search, const struct path *path)
{
    const struct process *process = path->process->process;

    return (struct sample){.model = search->model,
                           .symbols = search->symbols,
                           .path = path,
                           .survivors = survivors_new(path),
                           .is_for_note = search->is_for_note,
                           .is_cut_short = !process_ended_ordinarily(process) &&
                                           !failures_fatal_in(search->failures, process)};
}

static void add_lifetimes(uint64_t *lifetimes, const struct path *path)
{
    FOR_EACH (struct site, site, path->sites)
        for (unsigned class = 0; site->steps.lifetimes && class < AGE_CLASSES; class ++)
            lifetimes[class] += site->steps.lifetimes[class];
}

static guint hash_call_site(gconstpointer data)
{
    const struct symbol *symbol = data;

    return g_direct_hash(symbol->function) + (symbol->line ?: (guint)symbol->offset);
}

static gboolean is_same_call_site(gconstpointer left, gconstpointer right)
{
    return same_call_site(left, right);
}

/* Whether the path runs through a line that none before it did. */
static bool brings_new_line(GHashTable *seen, const struct path *path)
{
    bool is_new = false;

    FOR_EACH_VALUE (const struct symbol, symbol, path->frames)
        if (symbol->is_user)
            is_new |= g_hash_table_add(seen, (gpointer)symbol);
    return is_new;
}

/* A script that makes one buffer on each of many lines is no loop, so a path's first block only counts if the
 * program had been through all of its lines before. */
static void add_survivors(const struct search *search, struct sample *sample, const GPtrArray *paths)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(hash_call_site, is_same_call_site);

    memcpy(sample->lifetimes, search->lifetimes, sizeof sample->lifetimes);
    FOR_EACH (struct path, path, paths) {
        bool skips =
            paths->len > MOST_SEPARATE_PATHS && brings_new_line(seen, path) && path->allocations == 1;
        /* A ring that leaks what it overwrites still frees its newest blocks at the end. */
        bool takes_all =
            search->shape == GROWS_THEN_FREED || path->freed_by_program * 2 < path->survivors->len;
        if (!search->shares_lifetimes)
            add_lifetimes(sample->lifetimes, path);
        FOR_EACH_SURVIVOR (survivor, path)
            if (!skips && (takes_all || survivor->fate != FREED_BY_PROGRAM))
                survivors_add(sample->survivors, survivor);
    }
}

static enum trend trend_of_paths(const struct search *search, const GPtrArray *paths)
{
    struct sample sample = new_sample(search, paths->pdata[0]);

    add_survivors(search, &sample, paths);
    enum trend trend = trend_of(&sample, trend_keep_evidence(&sample));
    survivors_free(sample.survivors);
    return trend;
}

/* A culprit's trend is entered in `own_trends`, by path. */
static enum role role_of(const struct search *search, struct path *path, GHashTable *own_trends)
{
    struct sample sample = new_sample(search, path);
    g_autoptr(survivor_list) evidence = sample.survivors;
    g_autoptr(GPtrArray) alone = only_path(path);
    uint32_t first = UINT32_MAX, last = 0;

    add_survivors(search, &sample, alone);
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

static int most_survivors_first(gconstpointer left, gconstpointer right)
{
    const struct path *a = *(struct path *const *)left, *b = *(struct path *const *)right;

    /* The operations of one line make about as many tensors each, of very different sizes. */
    if (a->makes_tensors && a->bytes != b->bytes)
        return DESCENDING(a->bytes, b->bytes);
    if (a->survivors->len != b->survivors->len)
        return DESCENDING(a->survivors->len, b->survivors->len);
    if (a->site->live_bytes != b->site->live_bytes)
        return DESCENDING(a->site->live_bytes, b->site->live_bytes);
    return -DESCENDING(a->frames->len, b->frames->len);
}

static void index_path(struct growths *growths, struct growth *growth, struct path *path)
{
    g_hash_table_insert(growths->by_path, path, growth);
    FOR_EACH (struct site, site, path->sites)
        g_hash_table_insert(growths->by_site, site, growth);
}

static void add_growth(struct growths *growths, struct growth growth)
{
    struct growth *added = g_memdup2(&growth, sizeof growth);

    g_ptr_array_sort(added->paths, most_survivors_first);
    g_ptr_array_add(growths->all, added);
    FOR_EACH (struct path, path, added->paths)
        index_path(growths, added, path);
}

static bool has_known_limit(const struct search *search, const GPtrArray *paths)
{
    return is_bounded_by_model(paths, search->growths->paths) ||
           replaces_older_blocks(search->model, paths, search->growths->paths);
}

static bool add_if_growing(const struct search *search, GPtrArray *paths, enum trend trend, const char *key)
{
    enum growth_shape shape = search->shape;

    if (trend < TREND_STEPLESS || has_known_limit(search, paths))
        return false;
    if (trend == TREND_STEPLESS) {
        const struct path *path = paths->pdata[0];
        /* Objects that were made with no work between them, and then destroyed, were a set-up. */
        if (shape == GROWS_THEN_FREED && !site_is_memory(path->site))
            return false;
        struct circumstances circumstances = {
            search->symbols, failures_fatal_in(search->failures, path->process->process),
            g_hash_table_contains(search->growths->with_hidden_pool, path->process),
            shape == GROWS_THEN_FREED};
        enum story story = stepless_story(paths, &circumstances);
        if (story == STORY_LOADING || (story == STORY_EITHER && shape == GROWS_THEN_FREED))
            return false;
        shape = story == STORY_EITHER ? GROWS_UNPROVEN : shape;
    }
    add_growth(search->growths, (struct growth){.shape = shape,
                                                .is_stepless = trend == TREND_STEPLESS,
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
            g_autofree char *own = user_frames(path, count), *others = user_frames(other, count);
            if (strcmp(own, others) != 0)
                break;
        }
    }
    return user_frames(path, count);
}

static void add_to_group(GHashTable *index, GPtrArray *groups, char *key, struct path *path)
{
    GPtrArray *group = g_hash_table_lookup(index, key);

    if (!group)
        g_ptr_array_add(groups, group = g_ptr_array_new());
    g_hash_table_insert(index, key, group);
    g_ptr_array_add(group, path);
}

/* Blocks of a path that grows do so whatever else is put with them. */
static enum trend trend_of_group(const struct search *search, const GPtrArray *group, GHashTable *own_trends)
{
    enum trend trend = trend_of_paths(search, group);

    FOR_EACH (struct path, path, group) {
        enum trend own = GPOINTER_TO_UINT(g_hash_table_lookup(own_trends, path));
        trend = MAX(trend, own);
    }
    return trend;
}

/* Where other callers of a line do not leak, it is a wrapper, and each caller that does is a finding. */
static bool judge_callers(const struct search *search, const GPtrArray *suspects, const GPtrArray *bystanders,
                          GHashTable *own_trends)
{
    g_autoptr(GHashTable) index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    bool found = false;

    FOR_EACH (struct path, path, suspects)
        add_to_group(index, groups, distinguishing_frames(path, bystanders), path);
    FOR_EACH (GPtrArray, group, groups) {
        g_autofree char *key = distinguishing_frames(group->pdata[0], bystanders);
        found |= add_if_growing(search, group, trend_of_group(search, group, own_trends), key);
    }
    return found;
}

static guint count_blocks_of_first_step(const struct path *path)
{
    struct survivor first = path_survivor(path, 0);
    guint count = 0;

    FOR_EACH_SURVIVOR (survivor, path)
        count += survivor->thread == first.thread && survivor->born.step == first.born.step;
    return count;
}

/* A model that is loaded before a loop, and again in each round, leaks by both paths. */
static bool is_first_round_of(const struct path *path, const struct path *culprit)
{
    if (!path->survivors->len || path->frees)
        return false;
    struct survivor own = path_survivor(path, 0), next = path_survivor(culprit, 0);
    guint count = count_blocks_of_first_step(path);
    return count > 1 && count == count_blocks_of_first_step(culprit) && own.size == next.size &&
           own.born.ordinal < next.born.ordinal;
}

static void add_first_rounds(struct growths *growths, const GPtrArray *culprits, const GPtrArray *bystanders)
{
    FOR_EACH (struct path, culprit, culprits) {
        struct growth *growth = g_hash_table_lookup(growths->by_path, culprit);
        FOR_EACH (struct path, path, bystanders) {
            if (!growth || g_hash_table_contains(growths->by_path, path) || !is_first_round_of(path, culprit))
                continue;
            g_ptr_array_add(growth->paths, path);
            index_path(growths, growth, path);
        }
    }
}

static void judge_line(const struct search *search, const GPtrArray *line)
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
        add_first_rounds(search->growths, culprits, bystanders);
        return;
    }
    g_autofree char *key = user_frames(suspects->pdata[0], 1);
    add_if_growing(search, suspects, trend_of_group(search, suspects, own_trends), key);
}

static int most_bytes_of_path_first(gconstpointer left, gconstpointer right)
{
    return DESCENDING((*(struct path *const *)left)->bytes, (*(struct path *const *)right)->bytes);
}

/* `paths` are all that lie beneath one call of a vendor library. They are one finding, or none. */
static bool judge_handles(const struct search *search, GPtrArray *paths)
{
    g_autoptr(survivor_list) handles = handles_among(paths, search->shape == GROWS_THEN_FREED);
    uint64_t count = handles->len;

    if (!count)
        return false;
    const struct site *site = survivor_in(handles, 0).site;
    struct sample sample = {0};
    FOR_EACH (struct path, path, paths)
        if (!sample.path && g_ptr_array_find(path->sites, site, NULL))
            sample = new_sample(search, path);
    if (!sample.path)
        return false;
    g_autoptr(survivor_list) evidence = sample.survivors;
    FOR_EACH_SURVIVOR_IN (handle, handles)
        survivors_add(evidence, handle);
    for (unsigned class = 0; site->steps.lifetimes && class < AGE_CLASSES; class ++)
        sample.lifetimes[class] = site->steps.lifetimes[class];
    enum trend trend = trend_of(&sample, trend_keep_evidence(&sample));
    bool piles_up = trend == TREND_RISING || (trend == TREND_STEPLESS && handles_are_many_alike(handles));
    if (!piles_up)
        return false;
    add_growth(search->growths, (struct growth){.shape = search->shape,
                                                .paths = g_ptr_array_ref(paths),
                                                .key = user_frames(sample.path, G_MAXUINT),
                                                .handles = count});
    g_ptr_array_sort(paths, most_bytes_of_path_first);
    return true;
}

/* A program that ends well may keep a handful of small results. */
static bool are_few_worth_a_note(const struct search *search, const GPtrArray *paths)
{
    const struct path *path = paths->pdata[0];
    bool is_told_anyway = !process_ended_ordinarily(path->process->process) ||
                          (path_survivor(path, 0).fate <= FREED_WITH_CONTEXT && user_can_free(path->frames));

    return is_told_anyway ||
           span_of(paths).bytes >=
               model_device(search->model, path->site->device)->peak_bytes / NOTED_PEAK_PART;
}

static bool note_if_unproven(const struct search *search, GPtrArray *paths)
{
    const struct path *path = paths->pdata[0];
    /* A name is too little to clear a line of filling the device. */
    bool is_cleared = (names_preparation(path->frames) || is_in_comprehension(path->frames)) &&
                      !failures_fatal_in(search->failures, path->process->process);
    struct search lenient = *search;
    struct growth growth = {.shape = GROWS_UNPROVEN};

    if (path_buys_slabs(path) || is_cleared)
        return false;
    lenient.is_for_note = site_is_memory(path->site);
    enum trend trend = trend_of_paths(search, paths), hint = trend_of_paths(&lenient, paths);
    bool has_stopped = trend == TREND_STOPPED || (trend == TREND_LEVEL && hint == TREND_STOPPED);
    growth.is_backlog = paths->len == 1 && is_backlog(path);
    growth.has_few_rises =
        trend <= TREND_LEVEL && hint == TREND_RISING && are_few_worth_a_note(search, paths);
    if (!(has_stopped || growth.is_backlog || growth.has_few_rises) || has_known_limit(search, paths))
        return false;
    growth.paths = g_ptr_array_ref(paths);
    growth.key = user_frames(path, 1);
    add_growth(search->growths, growth);
    return true;
}

static void note_unproven_growth(const struct search *search, const GPtrArray *line)
{
    g_autoptr(GPtrArray) left = g_ptr_array_new();

    FOR_EACH (struct path, path, line)
        if (path->survivors->len && !g_hash_table_contains(search->growths->by_path, path))
            g_ptr_array_add(left, path);
    if (left->len > MOST_SEPARATE_PATHS && note_if_unproven(search, left))
        return;
    FOR_EACH (struct path, path, left) {
        g_autoptr(GPtrArray) alone = only_path(path);
        note_if_unproven(search, alone);
    }
}

static void find_enlargements(struct growths *growths)
{
    FOR_EACH (struct path, path, growths->paths) {
        bool enlarges = false;
        FOR_EACH (struct site, site, path->sites)
            enlarges |= trend_enlarges(site);
        if (!enlarges || g_hash_table_contains(growths->by_path, path) || path_buys_slabs(path))
            continue;
        add_growth(growths, (struct growth){.shape = GROWS_BY_REPLACING,
                                            .paths = only_path(path),
                                            .key = user_frames(path, G_MAXUINT)});
    }
}

static void free_growth(gpointer data)
{
    struct growth *growth = data;

    g_ptr_array_unref(growth->paths);
    g_free(growth->key);
    g_free(growth);
}

/* Libraries load a kernel's code when it is first needed, all through a run, and keep it. */
static bool is_librarys_code(const struct path *path)
{
    return site_has(path->site, TRAIT_COMPILED) && site_has(path->site, TRAIT_COSTLY) &&
           is_made_by_library(path->frames);
}

/* Returns what all the paths beneath one call of a vendor library have in common. */
static char *key_of_handle(const struct path *path)
{
    g_autofree char *call = user_frames(path, G_MAXUINT);

    return g_strdup_printf("%u %s %s", path->process->process->id, set_up_in(path->frames)->noun, call);
}

struct growths *growths_find(struct model *model, struct symbols *symbols, const struct failures *failures)
{
    g_autoptr(GHashTable) index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) calls = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    struct growths *growths = g_new(struct growths, 1);

    *growths = (struct growths){paths_collect(model, symbols), g_ptr_array_new_with_free_func(free_growth),
                                g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL),
                                .with_hidden_pool = g_hash_table_new(NULL, NULL)};
    guint grouped = 0;
    FOR_EACH (struct path, path, growths->paths) {
        progress_show("grouping", grouped++, growths->paths->len);
        const struct site *site = path->site;
        if (path_fills_frameworks_cache(path) || path_makes_workspace(path) || is_librarys_code(path))
            continue;
        if (path_buys_slabs(path) && !site->tenant)
            g_hash_table_add(growths->with_hidden_pool, (gpointer)path->process);
        if (is_part_of_handle(path)) {
            if (!adds_to_known_handles(path, growths->paths))
                add_to_group(index, calls, key_of_handle(path), path);
            continue;
        }
        g_autofree char *line = user_frames(path, 1);
        add_to_group(index, lines,
                     g_strdup_printf("%u %u %u %u %d %p %p %s", path->process->process->id, site->call,
                                     site->kind, site->class, path_buys_slabs(path),
                                     (const void *)path->library,
                                     site->heap ? (void *)site->heap->pool : NULL, line),
                     path);
    }
    FOR_EACH (GPtrArray, paths, calls) {
        struct search search = {model, symbols, failures, growths, .shape = GROWS_UNFREED};
        if (judge_handles(&search, paths))
            continue;
        search.shape = GROWS_THEN_FREED;
        judge_handles(&search, paths);
    }
    FOR_EACH (GPtrArray, line, lines) {
        const struct path *first = line->pdata[0];
        struct search unfreed = {model,
                                 symbols,
                                 failures,
                                 growths,
                                 .shape = GROWS_UNFREED,
                                 .shares_lifetimes = is_called_by_wrapper(first->frames)};
        for (guint i = 0; unfreed.shares_lifetimes && i < line->len; i++)
            add_lifetimes(unfreed.lifetimes, line->pdata[i]);
        struct search then_freed = unfreed;
        then_freed.shape = GROWS_THEN_FREED;
        judge_line(&unfreed, line);
        if (!site_is_memory(first->site) && !site_has(first->site, TRAIT_COSTLY))
            continue;
        judge_line(&then_freed, line);
        note_unproven_growth(&unfreed, line);
    }
    find_enlargements(growths);
    return growths;
}

static bool began_with_work_and_freed_nothing(const struct path *path)
{
    return !path->site->steps.lifetimes && path_survivor(path, 0).born.step <= 1;
}

bool growth_may_be_loading(const struct growth *growth)
{
    const struct path *path = growth_main_path(growth);
    struct span span = span_of(growth->paths);

    if (growth->shape != GROWS_UNFREED || !site_is_memory(path->site) || path->process->steps.marked ||
        path_survivor(path, 0).fate != FREED_BY_SHUTDOWN)
        return false;
    /* The rest of a loop's last round is shorter than a whole round. */
    bool other_code_followed =
        (path->process->ordinal - span.last) * (span.count - 1) >= span.last - span.first;
    return other_code_followed && began_with_work_and_freed_nothing(path);
}

bool growth_may_be_filling(const struct growth *growth, const struct failures *failures)
{
    const struct path *path = growth_main_path(growth);
    const struct process *process = path->process->process;

    if (growth->shape != GROWS_UNFREED || set_up_in(path->frames) ||
        (process_ended_ordinarily(process) && !failures_fatal_in(failures, process)))
        return false;
    return began_with_work_and_freed_nothing(path);
}

void growths_free(struct growths *growths)
{
    g_ptr_array_unref(growths->all);
    g_ptr_array_unref(growths->paths);
    g_hash_table_unref(growths->by_path);
    g_hash_table_unref(growths->by_site);
    g_hash_table_unref(growths->with_hidden_pool);
    g_free(growths);
}
