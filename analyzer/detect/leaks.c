/* What was never given back, and from where. */
#include "detect/keepers.h"
#include "detect/trend.h"
#include "known/libraries.h"
#include "units.h"

enum {
    /* Explaining more of a finding's blocks than this finds no new keeper worth the time. */
    MOST_EXPLAINED_BLOCKS = 10000,
    LARGEST_STREAM_POOL = 256,
};

/* What the wording of a finding needs, summed over its processes. */
struct tally {
    const struct site *site;
    uint64_t allocations, frees, smallest, largest;
    double bytes_a_second;
    int free_error;
    bool has_sound_process;
    const struct survivors *last_group;
};

struct leaks {
    struct analysis *analysis;
    GHashTable *merged, *tallies, *keepers;
};

static struct tally *tally_of(struct leaks *leaks, struct finding *finding, const struct site *site)
{
    struct tally *tally = g_hash_table_lookup(leaks->tallies, finding);

    if (!tally) {
        tally = g_memdup2(&(struct tally){.site = site, .smallest = UINT64_MAX}, sizeof *tally);
        g_hash_table_insert(leaks->tallies, finding, tally);
    }
    tally->has_sound_process |= !site->process->process->gap;
    return tally;
}

static bool is_cache_or_set_up(struct leaks *leaks, const struct survivors *group)
{
    const struct library *library = library_in(symbols_of(leaks->analysis->symbols, group->stack));

    return library && library->keeping != MAY_BE_POOLED;
}

static bool is_cached(struct leaks *leaks, const struct survivors *group)
{
    const struct site *site = group->largest;

    /* When a pool's own blocks leak, they are the finding, and its slabs only follow. */
    if (site->pool)
        return site->counted && (!group->growing || site->pool->live_count);
    return !group->growing && is_cache_or_set_up(leaks, group);
}

static enum finding_kind kind_of(const struct survivors *group, const struct block *block, bool cached)
{
    const struct process *process = group->largest->process->process;

    if (block->view || site_has(block->site, TRAIT_OBJECT))
        return FINDING_OBJECTS;
    if (cached)
        return FINDING_CACHED;
    if (group->growing)
        return FINDING_GROWING;
    if (block->state == BLOCK_RECLAIMED)
        return FINDING_RECLAIMED;
    return process_ended_ordinarily(process) && !process->gap ? FINDING_UNFREED : FINDING_HELD;
}

static void add_group(struct leaks *leaks, const struct survivors *group)
{
    struct analysis *analysis = leaks->analysis;
    const struct block *oldest = survivor(analysis->model, group, 0),
                       *newest = survivor(analysis->model, group, group->blocks->len - 1);

    if ((oldest->view || site_has(oldest->site, TRAIT_OBJECT)) && !group->growing)
        return;
    /* Frameworks make a pool of streams all at once, whenever the first is asked for. */
    if (site_has(oldest->site, TRAIT_STREAM) &&
        newest->born.ordinal - oldest->born.ordinal < 2 * (uint64_t)group->blocks->len &&
        group->blocks->len <= LARGEST_STREAM_POOL && is_cache_or_set_up(leaks, group))
        return;
    /* A view that keeps a released parent alive is told of with that parent. */
    if (newest->view && newest->parent && !analysis->model->blocks[newest->parent].references)
        return;
    bool cached = is_cached(leaks, group);
    for (guint i = 0; i < group->blocks->len; i++) {
        const struct block *block = survivor(analysis->model, group, i);
        struct finding *finding = analysis_merge(analysis, leaks->merged, kind_of(group, block, cached),
                                                 group->stack, block->site->call);
        struct tally *tally = tally_of(leaks, finding, block->site);
        const struct thread_state *thread = block->share->thread;
        uint64_t size = block->view ? 0 : block->size;

        if (tally->last_group != group) {
            tally->last_group = group;
            tally->allocations += group->allocations;
            tally->frees += group->frees;
            if (newest->born.time > oldest->born.time)
                tally->bytes_a_second += (double)(group->bytes - oldest->size) * 1e9 /
                                         (double)(newest->born.time - oldest->born.time);
        }
        finding->from = finding->count++ ? MIN(finding->from, block->born.time) : block->born.time;
        finding->to = MAX(finding->to, block->born.time);
        finding->bytes += size;
        tally->smallest = MIN(tally->smallest, size);
        tally->largest = MAX(tally->largest, size);
        tally->free_error = block->free_error ?: tally->free_error;
        finding_add_device(finding, job_device(analysis->job, block->site->device));
        finding_add_thread(finding, thread->thread, size, thread->ended);
        if (i < MOST_EXPLAINED_BLOCKS)
            keepers_explain(analysis, leaks->keepers, finding, block);
    }
}

static void add_accumulating(struct leaks *leaks, const GPtrArray *groups)
{
    struct analysis *analysis = leaks->analysis;
    g_autofree bool *has_survivors = g_new0(bool, analysis->model->sites->len);

    FOR_EACH (struct survivors, group, groups)
        FOR_EACH (struct site, site, group->sites)
            has_survivors[site->index] = true;
    FOR_EACH (struct site, site, analysis->model->sites) {
        bool is_memory = site->pool ? !site->counted : site->counted;
        if (!is_memory || has_survivors[site->index] || !site_accumulated(analysis->model, site))
            continue;
        struct finding *finding =
            analysis_merge(analysis, leaks->merged, FINDING_ACCUMULATING, site->stack, site->call);
        tally_of(leaks, finding, site);
        finding->bytes += site->level.peak_bytes;
        finding->count += site->growth.peak_count;
        finding_add_device(finding, job_device(analysis->job, site->device));
        finding_add_thread(finding, site->first_thread, site->level.peak_bytes, false);
    }
}

static void describe_outlook(struct analysis *analysis, struct finding *finding, const struct tally *tally)
{
    const struct device *device =
        finding->devices->len == 1 && tally->site->on_device ? finding->devices->pdata[0] : NULL;
    uint64_t capacity = device ? analysis_capacity(analysis, device) : 0;

    if (!capacity || tally->bytes_a_second < 1)
        return;
    uint64_t used = model_device(analysis->model, device->id)->peak_bytes;
    double nanoseconds = used < capacity ? (double)(capacity - used) / tally->bytes_a_second * 1e9 : 0;
    if (capacity - MIN(used, capacity) < tally->largest)
        g_string_append_printf(finding->message, " (%s, full)", SIZE_TEXT(capacity));
    else if (nanoseconds < 0x1p62)
        g_string_append_printf(finding->message, " (%s, full in about %s)", SIZE_TEXT(capacity),
                               DURATION_TEXT((uint64_t)nanoseconds));
}

static void describe(struct analysis *analysis, struct finding *finding, const struct tally *tally)
{
    const struct site *site = tally->site;
    bool has_rate = finding->kind == FINDING_GROWING && !(site->process->process->omissions & OMITS_TIMES) &&
                    tally->bytes_a_second >= 1 && tally->bytes_a_second < 0x1p62;

    if (finding->kind == FINDING_OBJECTS) {
        g_string_printf(finding->message, "%s never released",
                        COUNT_TEXT(finding->count, site_has(site, TRAIT_OBJECT)
                                                       ? analysis->job->kinds[site->kind].noun
                                                       : "view"));
        finding_name_devices(finding);
        return;
    }
    g_string_printf(finding->message, "%s in %s", SIZE_TEXT(finding->bytes),
                    COUNT_TEXT(finding->count, "block"));
    if (finding->count > 1 && tally->smallest == tally->largest)
        g_string_append_printf(finding->message, " of %s", SIZE_TEXT(tally->largest));
    if (site->in_pool)
        g_string_append_printf(finding->message, " from pool \"%s\"", site->pool->name);
    else if (!site->on_device)
        g_string_append(finding->message, " of host or managed memory");
    if (has_rate) {
        g_string_append_printf(finding->message, ", +%s/s", SIZE_TEXT((uint64_t)tally->bytes_a_second));
        finding_detail(finding,
                       (struct detail){.key = "bytes_per_second", .number = (uint64_t)tally->bytes_a_second});
    }
    finding_name_devices(finding);
    if (has_rate)
        describe_outlook(analysis, finding, tally);
}

static void advise_on_kind(struct analysis *analysis, struct finding *finding, const struct tally *tally,
                           const struct library *library)
{
    const struct site *site = tally->site;
    const char *free_function = analysis->job->kinds[site->kind].free_function;

    switch (finding->kind) {
    case FINDING_GROWING:
    case FINDING_OBJECTS:
        finding_advise(finding, "This site %s %s and %s %s.", site->counted ? "allocated" : "made",
                       COUNT_TEXT(tally->allocations, analysis->job->kinds[site->kind].noun),
                       site_has(site, TRAIT_OBJECT) ? "released" : "freed",
                       tally->frees ? COUNT_TEXT(tally->frees, "") : "none");
        if (!finding->related->len)
            finding_advise(finding, "Give each back with %s once it is no longer needed, or reuse one.",
                           free_function);
        break;
    case FINDING_UNFREED:
        if (!finding->related->len && !tally->free_error)
            finding_advise(finding,
                           "Live at exit, but not growing. Free it with %s, or suppress it if that is meant.",
                           free_function);
        break;
    case FINDING_RECLAIMED:
        finding_advise(finding,
                       "Freed only because its context was destroyed or reset. Free it first with %s.",
                       free_function);
        break;
    case FINDING_HELD:
        finding_advise(finding, "Live when the trace ends; the program may have meant to free it later.");
        break;
    case FINDING_ACCUMULATING:
        finding_advise(
            finding,
            "It grew through the whole run and was freed only at the end, so a longer run needs more.");
        break;
    default:
        if (site->pool)
            finding_advise(finding, "Slabs of pool \"%s\", whose blocks are followed one by one.",
                           site->pool->name);
        else
            finding_advise(
                finding, "Owned by %s%s.", library->name,
                library->keeping == KEEPS_A_CACHE ? "; the stack is only that of whoever made it grow" : "");
    }
}

/* Workers that are replaced, and each leave a block, look like a loop that leaks. */
static void tell_of_ended_threads(struct finding *finding)
{
    uint64_t ended = 0;

    finding_sort_threads(finding);
    FOR_EACH_VALUE (struct thread_bytes, entry, finding->threads)
        ended += entry->ended;
    if (ended >= GROWTH_MINIMUM && ended * 2 >= finding->count)
        finding_advise(finding, "%s ended while their blocks lived on; free each thread's when it ends.",
                       COUNT_TEXT(ended, "thread"));
}

static void advise(struct analysis *analysis, struct finding *finding, const struct tally *tally)
{
    const struct library *library =
        tally->site->pool ? NULL : library_in(symbols_of(analysis->symbols, finding->stack));

    advise_on_kind(analysis, finding, tally, library);
    if (finding->kind == FINDING_GROWING)
        tell_of_ended_threads(finding);
    if (tally->free_error)
        finding_advise(finding, "The program did try to free it, and the driver answered with error %d.",
                       tally->free_error);
    if (library && finding->kind != FINDING_OBJECTS &&
        (finding->kind == FINDING_CACHED || library->keeping != KEEPS_ITS_SET_UP))
        finding_advise(finding, "%s", library->advice);
    if (!tally->has_sound_process)
        finding->doubt = LOST_EVENTS_DOUBT;
}

static void finish(struct analysis *analysis, void *state)
{
    g_autoptr(GPtrArray) groups = survivors_collect(analysis->model, analysis->symbols);
    g_autoptr(GHashTable) merged = g_hash_table_new(hash_pair, NULL),
                          keepers = keepers_index(analysis->model);
    g_autoptr(GHashTable) tallies = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct leaks leaks = {analysis, merged, tallies, keepers};

    (void)state;
    FOR_EACH (struct survivors, group, groups)
        add_group(&leaks, group);
    add_accumulating(&leaks, groups);
    FOR_EACH (struct finding, finding, analysis->findings) {
        const struct tally *tally = g_hash_table_lookup(tallies, finding);
        if (tally) {
            describe(analysis, finding, tally);
            advise(analysis, finding, tally);
        }
    }
}

const struct detector leaks_detector = {.finish = finish};
