/* Where memory is given back and bought again in a loop, and the time that cost. */
#include "detect/cycles.h"
#include "detect/sawtooth.h"
#include "known/libraries.h"
#include "known/ownership.h"
#include "text/units.h"

enum {
    FLUSH_RETRY_ROUNDS = 5,
    GC_LOOP_ROUNDS = 20,
    /* A short piece of a log is enough if it shows a collection for every few allocations. */
    LOG_ROUNDS = 2,
    LOG_ALLOCATIONS_A_ROUND = 8,
    CHURN_CYCLES = 100,
};

struct thrash {
    struct cycles *cycles;
    struct sawtooth *sawtooth;
};

/* Loops of one kind that go through the same line of an allocator, whoever called it. */
struct total {
    enum finding_kind kind;
    uint64_t cycles, rounds;
    GPtrArray *loops;
};

static void *start(struct analysis *analysis)
{
    struct thrash thrash = {cycles_start(analysis->model), sawtooth_start(analysis->model)};

    return g_memdup2(&thrash, sizeof thrash);
}

void tell_driver_time(struct analysis *analysis, struct finding *finding, uint64_t driver_time)
{
    uint64_t run_time = 0;
    bool known = false;

    FOR_EACH (struct process, process, analysis->job->processes) {
        bool takes_part = false;
        FOR_EACH_VALUE (struct thread_bytes, entry, finding->threads)
            takes_part |= entry->thread->process == process;
        run_time += takes_part ? process->end_time - MIN(process->start_time, process->end_time) : 0;
        known |= takes_part && !(process->omissions & OMITS_TIMES);
    }
    finding_detail(finding, (struct detail){.key = "driver_ns", .number = driver_time, .unknown = !known});
    finding_detail(finding, (struct detail){.key = "run_ns", .number = run_time, .unknown = !known});
    finding_sort_threads(finding);
    if (known && run_time)
        finding_advise(finding, "These calls took %s in the driver%s, %.1f%% of the run.",
                       DURATION_TEXT(driver_time), finding->threads->len > 1 ? " over all threads" : "",
                       100.0 * (double)driver_time / (double)run_time);
}

/* A collector that the allocating call ran. One that the program runs between steps is its own choice. */
static bool collector_is_named(struct analysis *analysis, const struct loop *loop)
{
    const GArray *freeing = symbols_of(analysis->symbols, loop->free_stack),
                 *buying = symbols_of(analysis->symbols, loop->site->stack);
    guint own = freeing->len, other = buying->len;

    while (own && other &&
           same_call_site(&g_array_index(freeing, struct symbol, own - 1),
                          &g_array_index(buying, struct symbol, other - 1)))
        own--, other--;
    if (loop->site->process->process->omissions & OMITS_CALLERS)
        return collector_in(freeing, freeing->len) == POOL_COLLECTOR;
    if (!own || collector_in(freeing, own - 1) != POOL_COLLECTOR)
        return false;
    /* The function in which the two stacks part. One that allocates first and cleans up after is just a step.
     */
    const struct symbol *parting = &g_array_index(freeing, struct symbol, own - 1);
    const char *name = parting->function;
    if (other && parting->line > g_array_index(buying, struct symbol, other - 1).line)
        return false;
    return !name ||
           mentions(name, "lloc|cquire|btain|reate|eserve|pool|Pool|cache|Cache|uffer|emory|get|Get|take|"
                          "Take|new|New") ||
           (other == 1 && strcmp(name, "main") != 0);
}

static enum finding_kind kind_of(struct analysis *analysis, const struct loop *loop)
{
    if (loop->occasion != FREED_ON_THE_WAY)
        return loop->occasion == FREED_AFTER_FAILURE ? FINDING_FLUSH_RETRY : FINDING_CHURN;
    if (collector_is_named(analysis, loop))
        return FINDING_GC_LOOP;
    const GArray *freeing = symbols_of(analysis->symbols, loop->free_stack);
    return loop->flushed * 4 >= loop->cycles * 3 && collector_in(freeing, freeing->len) == NO_COLLECTOR
               ? FINDING_GC_LOOP
               : FINDING_CHURN;
}

static bool is_enough(const struct total *total)
{
    const struct process_state *process = ((const struct loop *)total->loops->pdata[0])->site->process;

    if (total->kind == FINDING_FLUSH_RETRY)
        return total->rounds >= FLUSH_RETRY_ROUNDS;
    if (total->kind == FINDING_CHURN)
        return total->cycles >= CHURN_CYCLES;
    return total->rounds >= GC_LOOP_ROUNDS ||
           ((process->process->omissions & OMITS_OUTCOME) && total->rounds >= LOG_ROUNDS &&
            total->rounds * LOG_ALLOCATIONS_A_ROUND >= process->ordinal);
}

static void add_thread(const struct thread *thread, uint64_t bytes, void *finding)
{
    finding_add_thread(finding, thread, bytes, false);
}

static void advise(struct analysis *analysis, struct finding *finding, const struct process *process)
{
    const struct library *library = library_in(symbols_of(analysis->symbols, finding->stack));
    const struct reported_totals *reported = &process->reported;

    if (finding->kind == FINDING_CHURN) {
        finding_advise(finding, "Allocate once outside the loop, or use a pool.");
        return;
    }
    if (finding->kind == FINDING_FLUSH_RETRY)
        finding_advise(finding, "The device is so full that the cache must be emptied to make room. Hold "
                                "less, or ask for fewer different sizes.");
    else
        finding_advise(finding, "The allocator empties its cache on the way to each allocation, as one does "
                                "that is over its limit. Hold less at once, or raise the limit.");
    if (reported->limit_buffers)
        finding_advise(finding, "%s had %s in use against a limit of %s, and %s against %s (%s).",
                       reported->allocator, SIZE_TEXT(reported->locked_bytes),
                       SIZE_TEXT(reported->limit_bytes), COUNT_TEXT(reported->buffers, "buffer"),
                       COUNT_TEXT(reported->limit_buffers, ""), reported->limit_setting);
    else if (library && library->keeping == KEEPS_A_CACHE)
        finding_advise(finding, "The allocator is %s.", library->name);
}

static int most_cycles_first(gconstpointer left, gconstpointer right)
{
    return DESCENDING((*(struct loop *const *)left)->cycles, (*(struct loop *const *)right)->cycles);
}

static void add_finding(struct analysis *analysis, const struct cycles *cycles, const struct total *total)
{
    g_autoptr(GHashTable) sites = g_hash_table_new(NULL, NULL);
    uint64_t driver_time = 0;

    g_ptr_array_sort(total->loops, most_cycles_first);
    const struct loop *busiest = total->loops->pdata[0];
    struct finding *finding = analysis_add(analysis, total->kind, busiest->site->stack, busiest->site->call);
    finding->from = busiest->from;
    finding->count = total->cycles;
    FOR_EACH (struct loop, loop, total->loops) {
        finding->bytes += loop->bytes;
        finding->from = MIN(finding->from, loop->from);
        finding->to = MAX(finding->to, loop->to);
        driver_time += loop->driver_time;
        finding_add_device(finding, job_device(analysis->job, loop->site->device));
        if (loop_at < 64)
            finding_relate(finding, "free", "freed at",
                           symbols_canonical(analysis->symbols, loop->free_stack), loop->bytes);
        if (g_hash_table_add(sites, (gpointer)loop->site))
            cycles_each_thread(cycles, loop->site, add_thread, finding);
    }
    g_string_printf(finding->message, "%s of %s, buying %s again", COUNT_TEXT(finding->count, "cycle"),
                    total->kind == FINDING_FLUSH_RETRY ? "out of memory, free and retry"
                                                       : "free and allocate",
                    SIZE_TEXT(finding->bytes));
    finding_name_devices(finding);
    tell_driver_time(analysis, finding, driver_time);
    advise(analysis, finding, busiest->site->process->process);
}

/* Churn belongs to the whole stack. An allocator's loop is one fault, told by its own innermost frames. */
static gpointer total_key(struct analysis *analysis, const struct loop *loop, enum finding_kind kind)
{
    const struct stack *buying = job_stack(analysis->job, loop->site->stack);

    if (kind == FINDING_CHURN)
        return pair_key(kind, symbols_canonical(analysis->symbols, buying->id));
    uint32_t own =
        MIN(buying->count,
            MAX(1, buying->count - shared_frames(buying, job_stack(analysis->job, loop->free_stack))));
    return pair_key(kind, (uint32_t)XXH3_64bits(buying->frames, own * sizeof *buying->frames));
}

static void free_total(gpointer data)
{
    g_ptr_array_unref(((struct total *)data)->loops);
    g_free(data);
}

static void report(struct analysis *analysis, void *state)
{
    const struct thrash *thrash = state;
    g_autoptr(GHashTable) index = g_hash_table_new(hash_pair, NULL);
    g_autoptr(GPtrArray) totals = g_ptr_array_new_with_free_func(free_total);
    uint64_t rounds = 0;

    FOR_EACH (struct loop, loop, cycles_loops(thrash->cycles))
        rounds += loop->rounds;
    FOR_EACH (struct loop, loop, cycles_loops(thrash->cycles)) {
        /* Looking names up is the cost here, and with so few cycles nothing can come of it. */
        if (rounds < LOG_ROUNDS || (rounds < FLUSH_RETRY_ROUNDS && loop->cycles < CHURN_CYCLES &&
                                    !(loop->site->process->process->omissions & OMITS_OUTCOME)))
            continue;
        enum finding_kind kind = kind_of(analysis, loop);
        /* Handing the same block out again is what a pool is for. It is only waste where another pool does
         * it. */
        if (loop->site->heap && kind != FINDING_FLUSH_RETRY && (kind == FINDING_CHURN || !loop->site->tenant))
            continue;
        gpointer key = total_key(analysis, loop, kind);
        struct total *total = g_hash_table_lookup(index, key);
        if (!total) {
            total = g_memdup2(&(struct total){.kind = kind, .loops = g_ptr_array_new()}, sizeof *total);
            g_hash_table_insert(index, key, total);
            g_ptr_array_add(totals, total);
        }
        total->cycles += loop->cycles;
        total->rounds += loop->rounds;
        g_ptr_array_add(total->loops, loop);
    }
    FOR_EACH (struct total, total, totals)
        if (is_enough(total))
            add_finding(analysis, thrash->cycles, total);
    sawtooth_report(analysis, thrash->sawtooth);
}

static void free_thrash(void *state)
{
    struct thrash *thrash = state;

    sawtooth_free(thrash->sawtooth);
    cycles_free(thrash->cycles);
    g_free(thrash);
}

const struct detector thrash_detector = {
    .command = "thrash",
    .rule_name = "thrash",
    .purpose = "Where memory is given back and bought again in a loop",
    .examples = "trace.bin\narrayfire.log",
    .start = start,
    .report = report,
    .free = free_thrash,
};
