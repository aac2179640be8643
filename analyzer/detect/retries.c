#include "detect/retries.h"

#include "detect/parting.h"
#include "detect/routine.h"
#include "known/apis.h"
#include "known/collectors.h"
#include "known/python_code.h"

enum {
    /* CuPy asks three times before it frees anything, and a program may add a try of its own. A thread that
     * fails more often has turned requests away. */
    MOST_TRIES = 4,
    /* A retry's block may be larger than the refused request by this part, since allocators round sizes up.
     */
    ROUNDING_PART = 4,
    /* A stack makes room for retries if it has at least so many for each request that was given up. */
    RETRIES_A_MISS = 2,
    MOST_LOOPS = 1 << 16,
};

/* The free that most likely answered a failure. */
struct relief {
    enum {
        NO_RELIEF,
        BY_OWN_THREAD,
        BY_OTHER_THREAD,
    } source;
    uint32_t stack;
    const struct site *site; /* NULL if the block is older than the trace */
    uint64_t ordinal;        /* of the block */
};

/* A thread's latest failure at one depth. */
struct refusal {
    enum {
        SETTLED,
        ANSWERING, /* the thread has not allocated since */
        RESUMING,  /* it has, as an operation does that is run again from its start */
        WORKING,   /* it has also freed again, so only the refused call itself can still be a retry */
    } stage;
    uint64_t moment; /* as a struct failure has it */
    uint32_t stack;
    uint64_t size;  /* 0 if any block would do */
    uint64_t tries; /* failures in a row, with no frees that were followed by the same call at once */
    uint64_t driver_time;
    struct relief relief;
    bool has_other_size; /* the refused call has since asked for another size */
    bool has_collected;  /* the thread has freed a pool's block since a driver refused it */
    bool has_given_up;   /* that pool has failed too, so later frees are those of the error's way out */
};

/* The retries at one site, after one stack had freed one site's blocks. */
struct retry_loop {
    struct loop loop;
    const struct site *freed_site;
    bool is_by_other_thread;
};

struct retries {
    const struct analysis *analysis;
    struct routine routine;
    GPtrArray *refusals; /* by depth_index() */
    GPtrArray *loops;
    GHashTable *index;  /* a set of the loops */
    GHashTable *misses; /* by freeing stack, how often the refused call went on with another size */
};

static struct refusal *refusal_of(const struct retries *retries, uint32_t thread, unsigned depth)
{
    return retries->refusals->len ? known_entry(retries->refusals, depth_index(thread, depth)) : NULL;
}

static struct refusal *refusal_for(struct retries *retries, uint32_t thread, unsigned depth)
{
    gpointer *entry = table_entry(retries->refusals, depth_index(thread, depth));

    return *entry = *entry ?: g_new0(struct refusal, 1);
}

static uint64_t misses_of(const struct retries *retries, uint32_t stack)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(retries->misses, GUINT_TO_POINTER(stack)));
}

static void settle(struct retries *retries, struct refusal *refusal)
{
    uint32_t stack = refusal->relief.stack;

    if (refusal->has_other_size)
        g_hash_table_insert(retries->misses, GUINT_TO_POINTER(stack),
                            GSIZE_TO_POINTER(misses_of(retries, stack) + 1));
    refusal->has_other_size = false;
    refusal->stage = SETTLED;
}

void retries_ran_out(struct retries *retries, const struct event *event)
{
    const struct job *job = retries->analysis->job;
    unsigned depth = failure_depth(job, event);
    struct refusal *of_driver = refusal_for(retries, event->thread, 0),
                   *refusal = refusal_for(retries, event->thread, depth);
    bool is_answering = refusal->stage == ANSWERING;
    /* A cache that evicts one block at a time fails again after each. */
    bool is_next_try = refusal->stage == RESUMING || (is_answering && !refusal->relief.source);

    of_driver->has_given_up = depth > 0;
    of_driver->has_collected &= of_driver->stage == ANSWERING && !of_driver->has_given_up;
    settle(retries, refusal);
    refusal->stage = ANSWERING;
    refusal->moment = retries->analysis->model->events;
    refusal->stack = event->stack;
    /* A block that fails at its first use is tried again by another use, and not by an allocation. */
    refusal->size = event->flags & EVENT_LATE ? 0 : event->size;
    refusal->tries = is_next_try ? refusal->tries + 1 : 1;
    refusal->driver_time = (is_answering ? refusal->driver_time : 0) + event_duration(event);
    refusal->relief = (struct relief){0};
}

/* Returns whether the free answers a failure of its thread. */
static G_GNUC_NO_INLINE bool note_free_after_failure(struct retries *retries, const struct block *block,
                                                     const struct event *event)
{
    struct refusal *of_driver = refusal_of(retries, event->thread, 0),
                   *refusal = refusal_of(retries, event->thread, block_depth(block));
    struct relief relief = {BY_OWN_THREAD, event->stack, block ? block->site : NULL,
                            block ? block->born.ordinal : 0};

    if (of_driver && block_depth(block))
        of_driver->has_collected = of_driver->stage == ANSWERING && !of_driver->has_given_up;
    if (!refusal || refusal->stage == SETTLED)
        return false;
    if (refusal->stage != ANSWERING) {
        refusal->stage = WORKING;
        if (refusal->has_other_size)
            settle(retries, refusal);
        return false;
    }
    /* The failed request's own blocks are the youngest, so the oldest is the likeliest to have made room. */
    if (!refusal->relief.source || relief.ordinal < refusal->relief.ordinal)
        refusal->relief = relief;
    refusal->driver_time += event_duration(event);
    return refusal->tries <= MOST_TRIES;
}

void retries_freed(struct retries *retries, const struct block *block, const struct event *event,
                   uint64_t burst)
{
    bool is_answer = G_UNLIKELY(retries->refusals->len) && note_free_after_failure(retries, block, event);

    routine_count_free(&retries->routine, block, event, burst, is_answer);
}

static guint hash_loop(gconstpointer data)
{
    const struct retry_loop *retry = data;

    return g_direct_hash(retry->loop.site) * 31 + g_direct_hash(retry->freed_site) + retry->loop.free_stack;
}

static gboolean is_same_loop(gconstpointer left, gconstpointer right)
{
    const struct retry_loop *a = left, *b = right;

    return a->loop.site == b->loop.site && a->freed_site == b->freed_site &&
           a->loop.free_stack == b->loop.free_stack && a->is_by_other_thread == b->is_by_other_thread;
}

/* Returns NULL if there is no room for another loop. */
static struct loop *loop_for(struct retries *retries, const struct site *site, const struct relief *relief)
{
    struct retry_loop key = {{.site = site,
                              .free_stack = relief->stack,
                              .occasion = FREED_AFTER_FAILURE,
                              .from = retries->analysis->model->now},
                             relief->site,
                             relief->source == BY_OTHER_THREAD};
    struct retry_loop *retry = g_hash_table_lookup(retries->index, &key);

    if (!retry && retries->loops->len < MOST_LOOPS) {
        g_hash_table_add(retries->index, retry = g_memdup2(&key, sizeof key));
        g_ptr_array_add(retries->loops, retry);
        if (retries->loops->len == MOST_LOOPS)
            warn_of_too_many_loops(retries->analysis->job, MOST_LOOPS);
    }
    return retry ? &retry->loop : NULL;
}

static void count_retry(struct retries *retries, const struct refusal *refusal, const struct block *block,
                        const struct event *event)
{
    struct loop *loop = loop_for(retries, block->site, &refusal->relief);

    if (!loop)
        return;
    if (refusal->relief.site)
        routine_count_retry(&retries->routine, refusal->relief.site);
    loop->failure_stack = refusal->stack;
    loop->cycles++;
    loop->collections += refusal->has_collected;
    loop->bytes += event->size;
    loop->driver_time += refusal->driver_time + event_duration(event);
    loop->to = event->time;
}

static bool has_refused_size(const struct job *job, const struct refusal *refusal, const struct block *block)
{
    uint16_t call = block->site->call;

    if (block->size < refusal->size)
        return false;
    return !refusal->size || block->size - refusal->size <= refusal->size / ROUNDING_PART ||
           (call && call_pads_rows(job_call(job, call)->name));
}

static void end_answer(const struct retries *retries, struct refusal *refusal, const struct process *process)
{
    uint32_t reaping = failures_reaping_since(retries->analysis->failures, process, refusal->moment);

    if (reaping && !refusal->relief.source)
        refusal->relief = (struct relief){.source = BY_OTHER_THREAD, .stack = reaping};
    refusal->stage = refusal->relief.source ? RESUMING : SETTLED;
}

bool retries_allocated(struct retries *retries, const struct block *block, const struct event *event)
{
    struct refusal *refusal = refusal_of(retries, event->thread, block_depth(block));

    if (!refusal || refusal->stage == SETTLED)
        return false;
    bool is_refused_call = block->site->stack == refusal->stack;

    if (refusal->stage == ANSWERING)
        end_answer(retries, refusal, block->site->process->process);
    if (refusal->stage == SETTLED || (refusal->stage == WORKING && !is_refused_call))
        return false;
    if (!has_refused_size(retries->analysis->job, refusal, block)) {
        refusal->has_other_size |= is_refused_call;
        return false;
    }
    count_retry(retries, refusal, block, event);
    refusal->has_other_size = false;
    refusal->stage = SETTLED;
    return true;
}

static uint64_t allocations_at(const struct process_state *process, uint32_t stack)
{
    uint64_t count = 0;

    FOR_EACH (const struct site, site, process->sites)
        count += site->stack == stack ? site->allocations : 0;
    return count;
}

/* A line before the refused one begins the next round. That is a retry only if it goes on to succeed there.
 */
static bool is_only_next_round(struct symbols *symbols, const struct loop *loop)
{
    struct parting parting;

    if (!parting_find(symbols_of(symbols, loop->failure_stack), symbols_of(symbols, loop->site->stack),
                      &parting))
        return false;
    uint32_t line = frame_at(parting.buying, parting.buying_at)->line;

    return line && line < frame_at(parting.freeing, parting.freeing_at)->line &&
           allocations_at(loop->site->process, loop->failure_stack) < loop->cycles;
}

bool runs_garbage_collector(struct symbols *symbols, uint32_t stack)
{
    const GArray *frames = symbols_of(symbols, stack);
    const char *line = symbols_users_python_line(symbols, frames);

    return names_garbage_collector(frames) || (line && python_statement_collects(line));
}

/* A collector frees what is dead at any site, and a pool's slabs have no routine of their own. */
static bool made_room(const struct retries *retries, struct symbols *symbols, const struct retry_loop *retry)
{
    const struct site *site = retry->freed_site;
    uint32_t stack = retry->loop.free_stack;

    if (retry->is_by_other_thread)
        return runs_garbage_collector(symbols, stack);
    if (routine_has_stack(&retries->routine, stack))
        return false;
    return !site || site->tenant || !routine_has_site(&retries->routine, site) ||
           runs_garbage_collector(symbols, stack);
}

GPtrArray *retries_judge(const struct retries *retries)
{
    struct symbols *symbols = retries->analysis->symbols;
    g_autoptr(GHashTable) by_stack = g_hash_table_new(NULL, NULL);
    GPtrArray *loops = g_ptr_array_new();

    FOR_EACH (const struct retry_loop, retry, retries->loops) {
        gpointer key = GUINT_TO_POINTER(retry->loop.free_stack);
        uint64_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(by_stack, key)) + retry->loop.cycles;
        g_hash_table_insert(by_stack, key, GSIZE_TO_POINTER(count));
    }
    FOR_EACH (struct retry_loop, retry, retries->loops) {
        uint32_t stack = retry->loop.free_stack;
        uint64_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(by_stack, GUINT_TO_POINTER(stack)));
        if (count >= RETRIES_A_MISS * misses_of(retries, stack) && made_room(retries, symbols, retry) &&
            !is_only_next_round(symbols, &retry->loop))
            g_ptr_array_add(loops, &retry->loop);
    }
    return loops;
}

struct retries *retries_start(const struct analysis *analysis)
{
    struct retries *retries = g_new(struct retries, 1);

    *retries = (struct retries){.analysis = analysis,
                                .refusals = g_ptr_array_new_with_free_func(g_free),
                                .loops = g_ptr_array_new_with_free_func(g_free),
                                .index = g_hash_table_new(hash_loop, is_same_loop),
                                .misses = g_hash_table_new(NULL, NULL)};
    routine_init(&retries->routine);
    return retries;
}

void retries_free(struct retries *retries)
{
    routine_clear(&retries->routine);
    g_ptr_array_unref(retries->refusals);
    g_hash_table_unref(retries->index);
    g_ptr_array_unref(retries->loops);
    g_hash_table_unref(retries->misses);
    g_free(retries);
}
