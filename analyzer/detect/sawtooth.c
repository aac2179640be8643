#include "detect/sawtooth.h"

#include "detect/thrash.h"
#include "known/collectors.h"
#include "known/frameworks.h"
#include "known/libraries.h"
#include "known/python_code.h"
#include "known/tensors.h"

enum {
    /* A ramp ends when what the site holds falls to this part of its top. */
    FALL_RATIO = 8,
    FEWEST_BLOCKS = 8,
    FEWEST_RAMPS = 3,
};

/* The ramp that a site is climbing. */
struct ramp {
    uint64_t top_bytes, top_count, driver_time;
    uint64_t frees, frees_by_others; /* others are threads that never allocate */
    uint64_t frees_by_maker;         /* the thread that made the site's last block */
};

/* One site's ramps. */
struct ramps {
    struct ramp current;
    uint64_t count, bytes, highest, driver_time, from, to;
    uint64_t freed_by_others, with_blocks_spared;
    uint64_t handed_over;    /* ramps of which the maker freed nothing, as with a queue */
    uint64_t most_of_others; /* the live blocks that may be of other threads than `thread` */
    uint32_t free_stack, thread;
    bool just_fell_at_once;
};

struct sawtooth {
    GArray *by_site;
};

static struct ramps *ramps_of(struct sawtooth *sawtooth, const struct site *site)
{
    if (site->index >= sawtooth->by_site->len)
        g_array_set_size(sawtooth->by_site, site->index + 1);
    return &g_array_index(sawtooth->by_site, struct ramps, site->index);
}

/* Most sites never hold enough blocks for a ramp, and are spared a record. The others' first ramp lacks the
 * time of its first few calls. */
static bool can_ramp(const struct site *site)
{
    return site->steps.most_live >= FEWEST_BLOCKS;
}

void sawtooth_allocated(struct sawtooth *sawtooth, const struct block *block, const struct event *event)
{
    if (!can_ramp(block->site))
        return;
    struct ramps *ramps = ramps_of(sawtooth, block->site);
    struct ramp *ramp = &ramps->current;

    ramp->top_bytes = MAX(ramp->top_bytes, block->site->live_bytes);
    ramp->top_count = MAX(ramp->top_count, block->site->live_count);
    ramp->driver_time += event_duration(event);
    uint64_t earlier = block->site->live_count - 1;
    uint32_t last_thread = ramps->thread ?: block->site->first_thread->id;
    if (last_thread != event->thread || ramps->most_of_others > earlier)
        ramps->most_of_others = earlier;
    ramps->thread = event->thread;
    ramps->with_blocks_spared += ramps->just_fell_at_once && earlier > ramps->most_of_others;
    ramps->just_fell_at_once = false;
}

static void count_ramp(struct ramps *ramps, const struct event *last_free)
{
    const struct ramp *ramp = &ramps->current;

    if (!ramps->count)
        ramps->from = last_free->time;
    ramps->count++;
    ramps->to = last_free->time;
    /* A line that frees its blocks as it goes does not wait for a collector, whatever stays after its fall.
     */
    ramps->just_fell_at_once = ramp->frees <= 2 * ramp->top_count;
    ramps->freed_by_others += ramp->frees_by_others * 2 > ramp->frees;
    ramps->handed_over += !ramp->frees_by_maker;
    ramps->bytes += ramp->top_bytes;
    ramps->highest = MAX(ramps->highest, ramp->top_bytes);
    ramps->driver_time += ramp->driver_time;
    /* The last ramp often ends with the clean-up at exit, so an early one tells who frees. */
    if (ramps->count < FEWEST_RAMPS)
        ramps->free_stack = last_free->stack;
}

void sawtooth_freed(struct sawtooth *sawtooth, const struct thread_state *thread, const struct block *block,
                    const struct event *event)
{
    if (!can_ramp(block->site))
        return;
    struct ramps *ramps = ramps_of(sawtooth, block->site);
    struct ramp *ramp = &ramps->current;

    ramp->frees++;
    ramp->frees_by_maker += event->thread == ramps->thread;
    ramp->frees_by_others += thread_only_frees(thread, block);
    ramp->driver_time += event_duration(event);
    if (block->site->live_bytes > ramp->top_bytes / FALL_RATIO)
        return;
    /* One statement may make a large batch and its small labels. Freeing the batch alone is then no burst. */
    if (ramp->top_count >= FEWEST_BLOCKS && ramp->frees * 2 >= ramp->top_count)
        count_ramp(ramps, event);
    *ramp = (struct ramp){0};
}

struct sawtooth *sawtooth_start(void)
{
    struct sawtooth *sawtooth = g_new(struct sawtooth, 1);

    sawtooth->by_site = g_array_new(false, true, sizeof(struct ramps));
    return sawtooth;
}

/* The interpreter's own frames are folded away or stripped, so its collector is known by its habits: it
 * spares what is still in use, or strikes in the middle of the very statement that allocates. It runs on
 * whichever thread makes objects, and so also on the one that makes the blocks. */
static bool looks_like_python_collector(const GArray *freeing, const GArray *buying,
                                        const struct ramps *ramps)
{
    if (ramps->handed_over * 2 > ramps->count)
        return false;
    FOR_EACH_VALUE (const struct symbol, at, freeing) {
        if (at->language != LANGUAGE_PYTHON)
            continue;
        /* Numba queues its frees, and makes them several at a time. */
        if (mentions(at->path, "/numba/"))
            return false;
        FOR_EACH_VALUE (const struct symbol, other, buying)
            if (other->function == at->function && other->file == at->file && other->line == at->line)
                return true;
        return ramps->with_blocks_spared >= FEWEST_RAMPS;
    }
    return false;
}

/* Whether the freeing line drops the blocks itself, as its source or a library's name for it shows. Clearing
 * a list can spare the newest block, just as the collector does. */
static bool frees_on_purpose(struct symbols *symbols, const GArray *freeing)
{
    const char *line = symbols_users_python_line(symbols, freeing);

    return (line && python_statement_drops(line)) || names_librarys_emptying(freeing);
}

/* A backward pass frees what the forward pass made, on a thread of its own, and makes what the next step
 * frees. A line that calls a model also drops the result and the graph of its last call. */
static bool is_rhythm_of_training(const GArray *freeing, const GArray *buying)
{
    if (tensor_work_in(freeing) == WORK_RUNS_BACKWARD || tensor_work_in(buying) == WORK_RUNS_BACKWARD)
        return true;
    FOR_EACH_VALUE (const struct symbol, other, buying)
        if (freeing->len && same_call_site(other, frame_at(freeing, first_user_frame(freeing))))
            return true;
    return false;
}

static enum late_freer freer_of(struct symbols *symbols, const struct site *site, const struct ramps *ramps)
{
    const GArray *freeing = symbols_of(symbols, ramps->free_stack);
    enum collector collector = collector_in(freeing, freeing->len);

    if (collector == JAVA_COLLECTOR)
        return FREER_JAVA;
    if (collector == PYTHON_COLLECTOR)
        return FREER_PYTHON;
    const GArray *buying = symbols_of(symbols, site->stack);
    /* A pool that cannot get all the pieces of an expansion gives the others back before it has used them. */
    const struct library *library = library_in(buying);
    if (!site->heap && process_has_pools(site->process) && library && library->keeping == KEEPS_A_CACHE)
        return FREER_PROGRAM;
    bool is_frameworks = is_tensor(buying, site_pool(site)) || (site->heap && has_managed_frames(buying));
    if (is_frameworks && is_rhythm_of_training(freeing, buying))
        return FREER_PROGRAM;
    /* XLA frees an array on a thread of its own whenever a kernel still used it as the script let go. */
    if (ramps->freed_by_others >= FEWEST_RAMPS && is_called_by_xla(freeing))
        return FREER_PROGRAM;
    if (ramps->freed_by_others >= FEWEST_RAMPS)
        return FREER_OTHER_THREAD;
    if (collector == NO_COLLECTOR && looks_like_python_collector(freeing, buying, ramps) &&
        !frees_on_purpose(symbols, freeing))
        return FREER_PYTHON;
    return FREER_PROGRAM;
}

static void add_ramps(struct analysis *analysis, struct late_frees *total, const struct site *site,
                      const struct ramps *ramps)
{
    struct finding *finding = total->finding;

    total->highest_ramp = MAX(total->highest_ramp, ramps->highest);
    total->driver_time += ramps->driver_time;
    finding->count += ramps->count;
    finding->bytes += ramps->bytes;
    finding->to = MAX(finding->to, ramps->to);
    finding_add_device(finding, job_device(analysis->job, site->device));
    finding_add_thread(finding, job_thread(analysis->job, ramps->thread), ramps->bytes, false);
    finding_relate(finding, "free", "freed at", symbols_canonical(analysis->symbols, ramps->free_stack),
                   ramps->bytes);
}

void sawtooth_report(struct analysis *analysis, const struct sawtooth *sawtooth)
{
    g_autoptr(GHashTable) merged = g_hash_table_new(hash_pair, NULL);
    g_autoptr(GHashTable) totals = g_hash_table_new_full(NULL, NULL, NULL, g_free);

    for (guint index = 0; index < sawtooth->by_site->len; index++) {
        const struct ramps *ramps = &g_array_index(sawtooth->by_site, struct ramps, index);
        const struct site *site = analysis->model->sites->pdata[index];
        /* Slabs are the pool's to keep and give back. It is the blocks in them that can be freed late. */
        if (ramps->count < FEWEST_RAMPS || site->tenant)
            continue;
        enum late_freer freer = freer_of(analysis->symbols, site, ramps);
        if (freer == FREER_PROGRAM)
            continue;
        struct finding *finding = analysis_merge(analysis, merged, FINDING_SAWTOOTH, site->stack, site->call);
        struct late_frees *total = g_hash_table_lookup(totals, finding);
        if (!total) {
            total = g_memdup2(&(struct late_frees){.finding = finding, .freer = freer}, sizeof *total);
            g_hash_table_insert(totals, finding, total);
            finding->from = ramps->from;
        }
        add_ramps(analysis, total, site, ramps);
    }
    FOR_EACH (struct finding, finding, analysis->findings) {
        const struct late_frees *total = g_hash_table_lookup(totals, finding);
        if (total)
            late_frees_tell(analysis, total);
    }
}

void sawtooth_free(struct sawtooth *sawtooth)
{
    g_array_unref(sawtooth->by_site);
    g_free(sawtooth);
}
