/* What was never given back, and from where. */
#include "detect/leaks.h"

#include "detect/bound.h"
#include "detect/dropped.h"
#include "detect/forgotten.h"
#include "detect/growth_search.h"
#include "detect/parting.h"
#include "detect/references.h"
#include "detect/trend.h"
#include "detect/unaccounted.h"
#include "known/frameworks.h"
#include "known/freeing.h"
#include "known/tensors.h"
#include "model/card.h"
#include "text/progress.h"
#include "text/units.h"

enum {
    /* Explaining more of a path's blocks than this finds no new reference worth the time. */
    MOST_EXPLAINED_BLOCKS = 10000,
};

struct leaks {
    struct analysis *analysis;
    GPtrArray *all;    /* struct leak */
    GHashTable *index; /* findings merge across processes by a key */
    GHashTable *views;
    GHashTable *recursions; /* as recursions_add_all() fills it */
};

static struct leak *leak_for(struct leaks *leaks, enum finding_kind kind, const struct path *path,
                             const char *place)
{
    const struct site *site = path->site;
    char *key =
        g_strdup_printf("%u %u %p %s", kind, site->call, site->heap ? (void *)site->heap->pool : NULL, place);
    struct leak *leak = g_hash_table_lookup(leaks->index, key);

    if (!leak) {
        leak = g_new(struct leak, 1);
        *leak = (struct leak){.finding = analysis_add(leaks->analysis, kind, path->stack, site->call),
                              .path = path,
                              .smallest = UINT64_MAX};
        g_ptr_array_add(leaks->all, leak);
    }
    g_hash_table_insert(leaks->index, key, leak);
    leak->has_sound_process |= !path->process->process->gap;
    return leak;
}

static void add_survivor(struct leaks *leaks, struct leak *leak, const struct path *path,
                         const struct survivor *survivor)
{
    struct analysis *analysis = leaks->analysis;
    struct finding *finding = leak->finding;

    finding->from = finding->count++ ? MIN(finding->from, survivor->born.time) : survivor->born.time;
    finding->to = MAX(finding->to, survivor->born.time);
    finding->bytes += survivor_bytes(analysis->model, survivor);
    leak_note_name(leak, site_block_name(survivor->site, survivor->born.ordinal));
    leak->smallest = MIN(leak->smallest, survivor->size);
    leak->largest = MAX(leak->largest, survivor->size);
    leak->freed_by_shutdown += survivor->fate >= FREED_BY_SHUTDOWN;
    finding_add_device(finding, job_device(analysis->job, survivor->site->device));
    finding_add_thread(finding, survivor->thread->thread, survivor->size, survivor->outlived_thread);
    if (analysis->model->ranges.all)
        finding_add_range(finding, model_range(analysis->model, survivor->range), survivor->size, 1);
    if (!survivor->block)
        return;
    const struct block *block = model_block(analysis->model, survivor->block);
    leak->free_error = block_details(block)->free_error ?: leak->free_error;
    if (path->is_retained)
        finding_relate(finding, "allocation", NULL, symbols_canonical(analysis->symbols, block->site->stack),
                       block->size);
    else if (finding->count <= MOST_EXPLAINED_BLOCKS && !path_buys_slabs(path))
        references_explain(analysis, leaks->views, finding, block);
}

static void add_part(struct finding *finding, struct part part)
{
    GArray *parts = finding->parts;
    struct part *last = parts->len ? &g_array_index(parts, struct part, parts->len - 1) : NULL;

    if (last && last->stack == part.stack) {
        last->bytes += part.bytes;
        last->count += part.count;
    } else if (part.count) {
        g_array_append_val(parts, part);
    }
}

/* A view that keeps a released parent alive is told of with that parent, and so is the mapping of a slab. */
static bool only_keeps_parent(const struct model *model, const struct path *path)
{
    guint live = 0, keeping = 0;

    FOR_EACH_SURVIVOR (survivor, path) {
        const struct block *parent =
            survivor->block ? view_parent(model, model_block(model, survivor->block)) : NULL;
        live += survivor->block != 0;
        keeping += parent && (!block_details(parent)->references ||
                              (block_tenant(parent) && site_has(path->site, TRAIT_MAPPING)));
    }
    /* A process can be killed between making a view and releasing its parent, so most are enough. */
    return keeping * 2 > live;
}

static bool has_blocks_inside(const struct model *model, const struct survivor *survivor)
{
    return survivor->block && slab_first_block(model, model_block(model, survivor->block));
}

/* A Cleaner's thread runs on while the JVM shuts down, and the stacks of its frees then have no Java frames.
 */
static bool is_left_to_java_collector(struct symbols *symbols, const struct path *path,
                                      const struct site *site)
{
    const GArray *freeing = symbols_of(symbols, site->steps.last_free_stack);

    if (freeing->len && path->frames->len && !has_managed_frames(freeing))
        return frame_at(path->frames, first_user_frame(path->frames))->language == LANGUAGE_JAVA;
    return collector_in(freeing, freeing->len) == JAVA_COLLECTOR;
}

static enum excuse excuse_for(struct leaks *leaks, const struct path *path, const struct survivor *survivor)
{
    const struct process *process = path->process->process;

    if (path_is_divided(path) && slab_is_excused(leaks->analysis, path, survivor))
        return SLABS_OF_A_POOL;
    /* What one pool took from another must go back to it, unless a leak inside already tells of it. */
    if (path_buys_slabs(path) && !path_is_divided(path) &&
        (!path->site->heap || has_blocks_inside(leaks->analysis->model, survivor)))
        return SLABS_OF_A_POOL;
    if ((!path->site->heap || site_is_bound(path->site)) &&
        (set_up_in(path->frames) || (path->library && path->library->keeping == KEEPS_ITS_SET_UP)))
        return OWNED_BY_LIBRARY;
    if (path_makes_workspace(path))
        return OWNED_BY_LIBRARY;
    if (survivor->fate == FREED_WITH_CONTEXT)
        return user_can_free(path->frames) ? NO_EXCUSE : OWNED_BY_LIBRARY;
    if (failures_fatal_in(leaks->analysis->failures, process) &&
        (process->exit_status || process->end != END_EXITED))
        return STOPPED_BY_FAILURE;
    if (!process_ended_ordinarily(process) || process->gap)
        return STILL_AT_WORK;
    if (!user_can_free(path->frames))
        return OWNED_BY_LIBRARY;
    if (is_left_to_java_collector(leaks->analysis->symbols, path, survivor->site))
        return AWAITS_COLLECTOR;
    return is_object_of_python_worker(path->frames) ? NO_FINALIZERS : NO_EXCUSE;
}

static enum finding_kind kind_of_bounded(enum excuse excuse, const struct survivor *survivor)
{
    if (excuse == NO_EXCUSE)
        return survivor->fate == FREED_WITH_CONTEXT ? FINDING_RECLAIMED : FINDING_UNFREED;
    return excuse == SLABS_OF_A_POOL || excuse == OWNED_BY_LIBRARY ? FINDING_CACHED : FINDING_HELD;
}

/* What a framework keeps for itself was made by whichever lines came first, and those say nothing about it.
 * Returns the key of the one finding that tells of it all, or NULL if the path's blocks are something else.
 */
static const char *framework_keeping(const struct path *path, enum excuse excuse)
{
    if (excuse == SLABS_OF_A_POOL && path_buys_seen_slabs(path))
        return path->site->tenant->pool->name;
    if (excuse == SLABS_OF_A_POOL && !path->site->on_device && path->library &&
        (has_managed_frames(path->frames) || is_called_by_xla(path->frames)))
        return path->library->name;
    if (excuse != OWNED_BY_LIBRARY)
        return NULL;
    if (path_fills_frameworks_cache(path))
        return "scalars";
    if (path->makes_tensors)
        return path_makes_workspace(path) ? "workspaces" : "tensors";
    if (makes_frameworks_own_handle(path->frames))
        return set_up_in(path->frames)->noun;
    return path->site->heap && frames_mention(path->frames, "^tensorflow::") ? "tensors" : NULL;
}

/* Returns what tells the path's finding from the others. The paths of a growth that is not proven are one
 * finding, as they would be if it were. So are the operations of one statement that each have such growth. */
static char *place_of_bounded(const struct leaks *leaks, const struct path *path,
                              const struct growth *unproven)
{
    if (!unproven)
        return g_strdup_printf("%" G_GINT64_MODIFIER "x",
                               hash_without_recursion(leaks->recursions, path->frames));
    return unproven->paths->len > 1 ? g_strdup(unproven->key) : path_user_frames(path, G_MAXUINT);
}

static void add_bounded(struct leaks *leaks, const struct path *path, const struct growth *growth)
{
    bool is_gathered = growth && growth->shape == GROWS_UNPROVEN;
    g_autofree char *place = place_of_bounded(leaks, path, is_gathered ? growth : NULL);
    struct leak *by_fate[FREED_WITH_CONTEXT + 1][2] = {0};

    FOR_EACH_SURVIVOR (survivor, path) {
        if (survivor->fate > FREED_WITH_CONTEXT || bound_object_is_excused(leaks->analysis, survivor))
            continue;
        struct leak **leak = &by_fate[survivor->fate][has_blocks_inside(leaks->analysis->model, survivor)];
        if (!*leak) {
            enum excuse excuse = excuse_for(leaks, path, survivor);
            const char *keeping = framework_keeping(path, excuse);
            *leak = leak_for(leaks, kind_of_bounded(excuse, survivor), path, keeping ?: place);
            (*leak)->excuse = excuse;
            (*leak)->finding->hides_stack = keeping;
        }
        add_survivor(leaks, *leak, path, survivor);
        add_part((*leak)->finding, (struct part){.stack = path->stack, .bytes = survivor->size, .count = 1});
    }
}

/* Several blocks of one statement may grow, and its finding tells of one. What is computed from a joined
 * tensor only follows its size. */
static bool stands_better_for_statement(const struct path *path, const struct path *other)
{
    if (joins_tensors(path->frames) != joins_tensors(other->frames))
        return joins_tensors(path->frames);
    return path->site->steps.largest_size > other->site->steps.largest_size;
}

static void add_enlargement(struct leaks *leaks, const struct growth *growth)
{
    const struct path *path = growth_main_path(growth);
    struct leak *leak = leak_for(leaks, FINDING_ACCUMULATING, path, growth->key);

    if (path->stack != leak->path->stack) {
        if (!stands_better_for_statement(path, leak->path))
            return;
        *leak = (struct leak){.finding = leak->finding,
                              .path = path,
                              .smallest = UINT64_MAX,
                              .has_sound_process = leak->has_sound_process};
        leak->finding->stack = path->stack;
        g_array_set_size(leak->finding->threads, 0);
    }
    leak->growth = growth;
    FOR_EACH (struct site, site, path->sites) {
        if (trend_enlarges(site) == NOT_ENLARGING)
            continue;
        leak->smallest = MIN(leak->smallest, site->steps.first_size);
        leak->largest = MAX(leak->largest, site->steps.largest_size);
        leak->enlargements = MAX(leak->enlargements, site->steps.enlargements);
        finding_add_device(leak->finding, job_device(leaks->analysis->job, site->device));
        finding_add_thread(leak->finding, site->first_thread, site->steps.largest_size, false);
    }
    leak->finding->bytes = leak->largest;
    leak->finding->count = 1;
}

/* Sums the growth's bytes by when they were made, in equal parts of the time between `from` and `to`. */
static void sum_by_time(uint64_t added[CURVE_POINTS], const struct growth *growth, uint64_t from, uint64_t to)
{
    FOR_EACH (struct path, path, growth->paths)
        FOR_EACH_SURVIVOR (survivor, path)
            if (growth_includes(growth, survivor))
                added[(unsigned __int128)(survivor->born.time - from) * CURVE_POINTS / (to - from + 1)] +=
                    survivor->size;
}

/* One call may return both what leaks and a state that the next call replaces. The last state then looks like
 * a sudden rise. Returns the bytes that the growth would have had at its earlier pace, if that is so. */
static uint64_t bytes_without_state(const struct leak *leak, const uint64_t added[CURVE_POINTS],
                                    uint64_t bytes, uint64_t first_size)
{
    uint64_t count = leak->finding->count, last = added[CURVE_POINTS - 1], earlier = bytes - last;
    bool frees_as_it_goes = leak->frees >= leak->freed_by_shutdown + count / 2;

    if (frees_as_it_goes && count >= CURVE_POINTS && added[CURVE_POINTS / 2] && earlier > first_size &&
        last > earlier)
        return earlier + earlier / (CURVE_POINTS - 1);
    return bytes;
}

/* A pool keeps its idle slabs apart for each stream, so it grows with the streams and not with its blocks. */
static bool piles_up_idle_slabs(const struct growth *growth)
{
    const struct path *path = growth_main_path(growth);
    const struct heap_state *tenant = path->site->tenant;

    return path_buys_seen_slabs(path) && !tenant->is_of_bindings && growth->shape == GROWS_UNFREED &&
           !growth->is_stepless &&
           span_of(growth->paths).bytes / IDLE_FACTOR >= tenant->place->figures.peak_used;
}

static void add_growing(struct leaks *leaks, const struct growth *growth, enum finding_kind kind)
{
    const struct path *main_path = growth_main_path(growth);
    /* A pool that piles slabs up does so for all the lines that use it. */
    bool is_of_pool = kind == FINDING_ACCUMULATING && piles_up_idle_slabs(growth);
    g_autofree char *place =
        g_strconcat(growth_is_of_numbers(growth) ? "numbers " : "",
                    is_of_pool ? main_path->site->tenant->pool->name : growth->key, NULL);
    struct leak *leak = leak_for(leaks, kind, main_path, place);
    uint64_t first_time = UINT64_MAX, last_time = 0, first_size = 0, bytes = 0;
    uint64_t added[CURVE_POINTS] = {0}, sum = 0;

    leak->growth = leak->growth ?: growth;
    FOR_EACH (struct path, path, growth->paths) {
        struct part part = {.stack = path->stack};
        FOR_EACH_SURVIVOR (survivor, path) {
            if (!growth_includes(growth, survivor))
                continue;
            add_survivor(leaks, leak, path, survivor);
            part.bytes += survivor->size;
            part.count++;
            first_size = survivor->born.time < first_time ? survivor->size : first_size;
            first_time = MIN(first_time, survivor->born.time);
            last_time = MAX(last_time, survivor->born.time);
        }
        add_part(leak->finding, part);
        bytes += part.bytes;
        leak->allocations += path->allocations;
        leak->frees += path->frees;
    }
    leak->handles += growth->handles;
    sum_by_time(added, growth, first_time, last_time);
    for (size_t point = 0; point < CURVE_POINTS; point++)
        leak->finding->curve[point] += sum += added[point];
    bytes = bytes_without_state(leak, added, bytes, first_size);
    /* Blocks that each round replaces are all from the last round, however long their number took to grow. */
    if (last_time > first_time && growth->climb != CLIMB_BY_RENEWAL)
        leak->bytes_a_second += (double)(bytes - first_size) * 1e9 / (double)(last_time - first_time);
}

/* What one pool took from another must go back to it, unless the blocks inside are the ones that leak. */
static bool are_empty_slabs(const struct model *model, const struct path *path)
{
    guint in_use = 0;

    if (path_is_divided(path))
        return slabs_were_left_empty(model, path);
    FOR_EACH_SURVIVOR (survivor, path)
        in_use += has_blocks_inside(model, survivor);
    return path->site->heap && in_use * 2 < path->survivors->len;
}

static bool is_leak(const struct leaks *leaks, const struct growth *growth)
{
    const struct path *path = growth_main_path(growth);

    return growth->shape == GROWS_UNFREED && !path->holds_numbers &&
           (!path_buys_slabs(path) || are_empty_slabs(leaks->analysis->model, path));
}

/* Whether the block was made on `line`, or by a constructor that it calls. */
static bool is_made_for_line(const GArray *frames, const struct symbol *line)
{
    guint first = first_user_frame(frames);

    if (frames->len && same_call_site(line, frame_at(frames, first)))
        return true;
    return is_in_constructor(frames) && first + 1 < frames->len &&
           same_call_site(line, frame_at(frames, first + 1));
}

/* A library's array holds events as well as memory. Then the array is the leak or the suspect, and one
 * finding tells of it. So it is with a queue that a statement makes for the object that it builds. */
static bool comes_with_leaked_memory(struct leaks *leaks, const struct path *objects)
{
    if (user_can_free(objects->frames))
        return false;
    const struct symbol *line = frame_at(objects->frames, first_user_frame(objects->frames));
    FOR_EACH (struct growth, growth, analysis_growths(leaks->analysis)->all) {
        const struct path *path = growth_main_path(growth);
        bool is_told = is_leak(leaks, growth) || growth->shape == GROWS_UNPROVEN;
        if (site_is_memory(path->site) && is_told && path->process == objects->process &&
            is_made_for_line(path->frames, line))
            return true;
    }
    return false;
}

/* Returns the kind of finding that tells of a growth, or FINDING_KIND_COUNT if none does. */
static enum finding_kind kind_of_growth(struct leaks *leaks, const struct growth *growth)
{
    const struct path *path = growth_main_path(growth);
    const struct site *site = path->site;

    if (growth->handles)
        return growth->shape == GROWS_UNFREED ? FINDING_OBJECTS : FINDING_ACCUMULATING;
    if (!site_is_memory(site) &&
        (only_keeps_parent(leaks->analysis->model, path) || comes_with_leaked_memory(leaks, path)))
        return FINDING_KIND_COUNT;
    if (is_leak(leaks, growth) || was_forgotten_in_owner(leaks->analysis->symbols, growth))
        return site_is_memory(site) ? FINDING_GROWING : FINDING_OBJECTS;
    if (piles_up_idle_slabs(growth))
        return FINDING_ACCUMULATING;
    /* A pool's slabs never leak, but its blocks may. Where those are not seen, its growth is worth a note. */
    if (path_buys_slabs(path) &&
        (growth->is_stepless || path_buys_seen_slabs(path) || (site->tenant && site->tenant->live_count)))
        return FINDING_KIND_COUNT;
    if (growth->shape != GROWS_UNPROVEN)
        return FINDING_ACCUMULATING;
    /* Memory that is `unfreed` or `held` is told as that, with both stories. */
    struct survivor oldest = path_survivor(path, 0);
    bool is_told = site_is_memory(site) && oldest.fate <= FREED_WITH_CONTEXT &&
                   !survivor_is_orphan(leaks->analysis->model, &oldest) &&
                   excuse_for(leaks, path, &oldest) != OWNED_BY_LIBRARY;
    return is_told ? FINDING_KIND_COUNT : FINDING_ACCUMULATING;
}

/* Whether the growth's finding already has the blocks that its paths never freed. */
static bool has_own_finding(struct leaks *leaks, const struct growth *growth)
{
    return is_leak(leaks, growth) || growth_is_of_numbers(growth) ||
           (growth->shape == GROWS_UNPROVEN && kind_of_growth(leaks, growth) == FINDING_ACCUMULATING);
}

static void add_growth(struct leaks *leaks, const struct growth *growth)
{
    enum finding_kind kind = kind_of_growth(leaks, growth);

    if (growth->shape == GROWS_BY_REPLACING)
        add_enlargement(leaks, growth);
    else if (kind != FINDING_KIND_COUNT)
        add_growing(leaks, growth, kind);
}

static int by_stack(gconstpointer left, gconstpointer right)
{
    return -DESCENDING(((const struct part *)left)->stack, ((const struct part *)right)->stack);
}

/* Several processes may have added a part for one stack. */
static void settle_parts(struct finding *finding)
{
    struct part *parts = (struct part *)(void *)finding->parts->data;
    guint kept = 0;

    g_array_sort(finding->parts, by_stack);
    FOR_EACH_VALUE (const struct part, part, finding->parts) {
        if (kept && parts[kept - 1].stack == part->stack) {
            parts[kept - 1].bytes += part->bytes;
            parts[kept - 1].count += part->count;
        } else {
            parts[kept++] = *part;
        }
    }
    g_array_set_size(finding->parts, kept > 1 ? kept : 0);
}

static void tell_what_pools_keep(struct model *model, const struct leak *leak)
{
    uint64_t bytes = 0;

    FOR_EACH (struct path, path, leak->growth->paths)
        FOR_EACH (struct site, site, path->sites)
            bytes += driver_pools_idle_of(model, site);
    if (!bytes)
        return;
    finding_advise(leak->finding, "They keep %s that the program had freed.", SIZE_TEXT(bytes));
    finding_detail(leak->finding, (struct detail){.key = "idle_bytes", .number = bytes});
}

static void report(struct analysis *analysis, void *state)
{
    const struct growths *growths = analysis_growths(analysis);
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                          views = references_index_views(analysis->model),
                          recursions = g_hash_table_new(NULL, NULL);
    struct leaks leaks = {analysis, all, index, views, recursions};
    guint counted = 0, explained = 0;

    (void)state;
    FOR_EACH (struct growth, growth, growths->all)
        add_growth(&leaks, growth);
    FOR_EACH (struct path, path, growths->paths)
        recursions_add_all(recursions, path->frames);
    FOR_EACH (struct path, path, growths->paths) {
        const struct growth *growth = g_hash_table_lookup(growths->by_path, path);
        progress_show("counting", counted++, growths->paths->len);
        /* A bounded number of objects or views is no finding. */
        if (site_is_memory(path->site) && !(growth && has_own_finding(&leaks, growth)))
            add_bounded(&leaks, path, growth);
    }
    leaks_link_tensors(analysis, all);
    leaks_link_owners(analysis, all);
    FOR_EACH (struct leak, leak, all) {
        progress_show("explaining", explained++, all->len);
        settle_parts(leak->finding);
        finding_sort_threads(leak->finding);
        FOR_EACH_VALUE (struct thread_bytes, entry, leak->finding->threads)
            leak->ended_threads += entry->ended;
        if (!leak->has_sound_process)
            leak->finding->doubt = LOST_EVENTS_DOUBT;
        const struct growth *growth = g_hash_table_lookup(growths->by_path, leak->path);
        if (growth && growth->shape == GROWS_UNPROVEN && !path_buys_slabs(leak->path))
            leak->unproven = growth;
        leak->finding->may_be_leak = leak->unproven;
        leak->finding->lacks_history =
            leak->unproven && process_inherits(leak->path->process->process, leak->finding->from);
        leak->may_be_filling =
            growth && !path_buys_seen_slabs(leak->path) && growth_may_be_filling(growth, analysis->failures);
        leak_tell(analysis, leak);
        if (leak->growth && leak->finding->kind == FINDING_OBJECTS)
            tell_what_pools_keep(analysis->model, leak);
    }
    dropped_report(analysis);
    unaccounted_report(analysis);
}

const struct detector leaks_detector = {
    .command = "leaks",
    .rule_name = "leak",
    .purpose = "What was never given back, and from where",
    .examples = "trace.bin\n--from step-10 --to step-20 trace.bin",
    .report = report,
    .needs_outcome = true,
};
