#include "detect/retries.h"

#include "detect/answers.h"
#include "detect/parting.h"
#include "known/collectors.h"
#include "known/python_code.h"

enum {
    /* A stack makes room for retries if it has at least so many for each request that was given up. */
    RETRIES_FOR_ONE_GIVEN_UP = 2,
    MOST_LOOPS = 1 << 16,
};

/* The retries at one site, after one stack had freed one site's blocks. */
struct retry_loop {
    struct loop loop;
    const struct site *freed_site;
    uint64_t after_old_blocks; /* of its cycles */
    bool needs_collector; /* to count, since another thread freed, or much other work came before the retry */
};

struct retries {
    const struct analysis *analysis;
    struct routine routine;
    struct answers *answers; /* NULL until a request has failed */
    GPtrArray *loops;
    GHashTable *index;              /* a set of the loops */
    GHashTable *retried, *given_up; /* counts, by the stack of the relief */
};

static uint64_t count_at(GHashTable *counts, uint32_t stack)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(counts, GUINT_TO_POINTER(stack)));
}

static void count_one_at(GHashTable *counts, uint32_t stack)
{
    g_hash_table_insert(counts, GUINT_TO_POINTER(stack), GSIZE_TO_POINTER(count_at(counts, stack) + 1));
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
           a->loop.free_stack == b->loop.free_stack && a->needs_collector == b->needs_collector;
}

/* Returns NULL if there is no room for another loop. */
static struct retry_loop *loop_for(struct retries *retries, const struct retry *retry)
{
    const struct relief *relief = &retry->relief;
    struct retry_loop key = {.loop = {.site = retry->site,
                                      .free_stack = relief->stack,
                                      .occasion = FREED_AFTER_FAILURE,
                                      .from = retry->time},
                             .freed_site = relief->site,
                             .needs_collector = retry->is_late || relief->source == BY_OTHER_THREAD};
    struct retry_loop *known = g_hash_table_lookup(retries->index, &key);

    if (!known && retries->loops->len < MOST_LOOPS) {
        g_hash_table_add(retries->index, known = g_memdup2(&key, sizeof key));
        g_ptr_array_add(retries->loops, known);
        if (retries->loops->len == MOST_LOOPS)
            warn_of_too_many_loops(retries->analysis->job, MOST_LOOPS);
    }
    return known;
}

static void count_retry(void *state, const struct retry *retry)
{
    struct retries *retries = state;
    const struct relief *relief = &retry->relief;
    struct retry_loop *known = loop_for(retries, retry);

    if (!known)
        return;
    struct loop *loop = &known->loop;

    known->after_old_blocks += retry->follows_old_block;
    count_one_at(retries->retried, relief->stack);
    if (relief->site && !retry->is_late && !retry->follows_undoing &&
        !routine_has_stack(&retries->routine, relief->stack))
        frees_of_site(&retries->routine, relief->site)->for_retries += relief->blocks;
    loop->failure_stack = retry->failure_stack;
    loop->cycles++;
    loop->collections += retry->follows_collection;
    loop->bytes += retry->bytes;
    loop->driver_time += retry->driver_time;
    loop->to = retry->time;
}

static void count_given_up(void *state, const struct relief *relief)
{
    count_one_at(((struct retries *)state)->given_up, relief->stack);
}

bool retries_allocated(struct retries *retries, const struct block *block, const struct event *event)
{
    return G_UNLIKELY(retries->answers) && answers_allocated(retries->answers, block, event);
}

void retries_freed(struct retries *retries, const struct block *block, const struct event *event,
                   uint64_t burst)
{
    bool is_answer = G_UNLIKELY(retries->answers) && answers_freed(retries->answers, block, event);

    routine_count_free(&retries->routine, block, event->stack, burst, is_answer);
}

void retries_ran_out(struct retries *retries, const struct event *event)
{
    if (!retries->answers)
        retries->answers = answers_start(retries->analysis, &retries->routine,
                                         (struct outcome_listener){retries, count_retry, count_given_up});
    answers_ran_out(retries->answers, event);
}

static uint64_t successes_of_refused_call(const struct job *job, const struct loop *loop)
{
    uint64_t count = 0;

    FOR_EACH (const struct site, site, loop->site->process->sites)
        count += is_site_of_call(job, site, loop->failure_stack) ? site->allocations : 0;
    return count;
}

/* Stripped code shows no order. A driver's block then counts as a second try, since a cache makes its own in
 * that way. In a pool it is another operation of the same statement. */
static bool comes_before_refused_call(struct symbols *symbols, const struct loop *loop)
{
    struct parting parting;

    if (!parting_find(symbols_of(symbols, loop->failure_stack), symbols_of(symbols, loop->site->stack),
                      &parting))
        return false;
    uint32_t line = frame_at(parting.buying, parting.buying_at)->line,
             refused_line = frame_at(parting.freeing, parting.freeing_at)->line;

    return line == refused_line ? loop->site->heap != NULL : line < refused_line;
}

/* Such a block begins the next round. That is a retry only if the refused call goes on to succeed. */
static bool is_only_next_round(struct symbols *symbols, const struct loop *loop)
{
    return comes_before_refused_call(symbols, loop) &&
           successes_of_refused_call(symbols_job(symbols), loop) < loop->cycles;
}

bool runs_garbage_collector(struct symbols *symbols, uint32_t stack)
{
    const GArray *frames = symbols_of(symbols, stack);
    const char *line = symbols_users_python_line(symbols, frames);

    return names_garbage_collector(frames) || (line && python_statement_collects(line));
}

/* Python drops a failed request's tensors on the last line of its handler, which is often gc.collect(). */
static bool is_collection(struct symbols *symbols, const struct retry_loop *retry)
{
    uint32_t stack = retry->loop.free_stack;

    if (retry->after_old_blocks * 2 > retry->loop.cycles)
        return runs_garbage_collector(symbols, stack);
    return names_garbage_collector(symbols_of(symbols, stack));
}

/* A collector frees what is dead at any site, and a pool's slabs have no routine of their own. */
static bool made_room(const struct retries *retries, struct symbols *symbols, const struct retry_loop *retry)
{
    const struct site *site = retry->freed_site;
    uint32_t stack = retry->loop.free_stack;

    if (retry->needs_collector)
        return is_collection(symbols, retry);
    if (routine_has_stack(&retries->routine, stack))
        return false;
    return !site || site->tenant || !routine_has_site(&retries->routine, site) ||
           is_collection(symbols, retry);
}

GPtrArray *retries_judge(const struct retries *retries)
{
    struct symbols *symbols = retries->analysis->symbols;
    GPtrArray *loops = g_ptr_array_new();

    FOR_EACH (struct retry_loop, retry, retries->loops) {
        uint32_t stack = retry->loop.free_stack;
        if (count_at(retries->retried, stack) >=
                RETRIES_FOR_ONE_GIVEN_UP * count_at(retries->given_up, stack) &&
            made_room(retries, symbols, retry) && !is_only_next_round(symbols, &retry->loop))
            g_ptr_array_add(loops, &retry->loop);
    }
    return loops;
}

struct retries *retries_start(const struct analysis *analysis)
{
    struct retries *retries = g_new(struct retries, 1);

    *retries = (struct retries){.analysis = analysis,
                                .loops = g_ptr_array_new_with_free_func(g_free),
                                .index = g_hash_table_new(hash_loop, is_same_loop),
                                .retried = g_hash_table_new(NULL, NULL),
                                .given_up = g_hash_table_new(NULL, NULL)};
    routine_init(&retries->routine);
    return retries;
}

void retries_free(struct retries *retries)
{
    g_clear_pointer(&retries->answers, answers_free);
    routine_clear(&retries->routine);
    g_hash_table_unref(retries->index);
    g_ptr_array_unref(retries->loops);
    g_hash_table_unref(retries->retried);
    g_hash_table_unref(retries->given_up);
    g_free(retries);
}
