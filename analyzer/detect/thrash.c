/* Where memory is given back and bought again in a loop, and the time that cost. */
#include "detect/thrash.h"

#include "detect/cycles.h"
#include "detect/emptying.h"
#include "detect/parting.h"
#include "detect/retries.h"
#include "detect/sawtooth.h"
#include "known/frameworks.h"

enum {
    FEWEST_RETRIES = 5,
    /* A pool's retries count once they are this frequent, or this many. */
    ROUNDS_A_RETRY = 16,
    MOST_RARE_RETRIES = 100,
    CHURN_CYCLES = 100,
    /* Of a finding's loops, the busiest few have their freeing stacks shown. */
    MOST_RELATED_LOOPS = 64,
};

struct thrash {
    struct cycles *cycles;
    struct retries *retries;
    struct sweep_watch *sweeps;
    struct sawtooth *sawtooth;
};

/* The loops that may make one finding. */
struct total {
    enum finding_kind kind;
    const struct allocator *allocator; /* or NULL */
    uint64_t cycles, collections;
    uint64_t resized_cycles, resized_driver_time; /* of loops that are not among `loops` */
    GPtrArray *loops;
    struct finding *finding; /* NULL unless they have made one */
};

struct totals_by_key {
    GPtrArray *all;
    GHashTable *index;
};

/* What a fold has kept follows one on another by chance, and must not be read as a loop. */
static bool is_coarse(const struct block *block)
{
    return process_is_coarse_at(block->site->process->process, block->born.time);
}

/* The rules share one observer, since these calls come with nearly every event. */
static void allocated(void *state, struct model *model, const struct block *block, const struct event *event)
{
    const struct thrash *thrash = state;

    (void)model;
    if (is_coarse(block))
        return;
    sweep_watch_allocated(thrash->sweeps, block, event);
    sawtooth_allocated(thrash->sawtooth, block, event);
    cycles_allocated(thrash->cycles, block, event, retries_allocated(thrash->retries, block, event));
}

static void freed(void *state, struct model *model, const struct block *block, const struct event *event)
{
    const struct thrash *thrash = state;

    if (block && is_coarse(block))
        return;
    sweep_watch_freed(thrash->sweeps, block, event);
    if (block)
        sawtooth_freed(thrash->sawtooth, model_thread(model, event->thread), block, event);
    retries_freed(thrash->retries, block, event, cycles_freed(thrash->cycles, block, event));
}

static void failed(void *state, struct model *model, const struct event *event, uint64_t size)
{
    const struct thrash *thrash = state;

    (void)size;
    if (!(event->flags & EVENT_OUT_OF_MEMORY) ||
        process_is_coarse_at(job_thread(model->job, event->thread)->process, event->time))
        return;
    sweep_watch_ran_out(thrash->sweeps, event);
    retries_ran_out(thrash->retries, event);
}

static void *start(struct analysis *analysis)
{
    struct thrash *thrash = g_new(struct thrash, 1);

    thrash->cycles = cycles_start(analysis->model);
    thrash->retries = retries_start(analysis);
    thrash->sweeps = sweep_watch_start(analysis->model);
    thrash->sawtooth = sawtooth_start();
    model_observe(analysis->model,
                  (struct observer){thrash, .allocated = allocated, .freed = freed, .failed = failed});
    return thrash;
}

static int most_allocations_first(gconstpointer left, gconstpointer right)
{
    return DESCENDING((*(struct site *const *)left)->allocations,
                      (*(struct site *const *)right)->allocations);
}

/* Without marks, the rounds are the blocks of a typical site in the pool's loop. The busiest one runs for
 * each layer, and the idlest perhaps once in an epoch. */
static uint64_t rounds_of_pool(const struct heap_state *heap)
{
    if (heap->process->steps.marked)
        return heap->process->steps.marked;
    g_autoptr(GPtrArray) looping = g_ptr_array_new();

    FOR_EACH (struct site, site, heap->process->sites)
        if (site->heap == heap && site->allocations > 2 * site->steps.most_live)
            g_ptr_array_add(looping, site);
    g_ptr_array_sort(looping, most_allocations_first);
    return looping->len ? ((const struct site *)looping->pdata[looping->len / 2])->allocations : 0;
}

static const struct loop *first_loop_of(const struct total *total)
{
    return total->loops->pdata[0];
}

/* A pool keeps its idle slabs until the device is full. So a healthy job whose shapes change meets that now
 * and then. Dead blocks that wait for a full device are a fault however seldom it fills. Training has other
 * reasons to free blocks after a failure, such as a batch that it skips. */
static bool are_enough_retries(const struct total *total)
{
    const struct site *site = first_loop_of(total)->site;
    uint64_t rare = site->tenant ? rounds_of_pool(site->tenant) / ROUNDS_A_RETRY : 0;

    return total->cycles >= CLAMP(rare, FEWEST_RETRIES, MOST_RARE_RETRIES) ||
           (total->collections >= FEWEST_RETRIES && !site->process->steps.marked);
}

static bool is_enough(const struct total *total)
{
    switch (total->kind) {
    case FINDING_FLUSH_RETRY:
        return are_enough_retries(total);
    case FINDING_GC_LOOP:
        return total->cycles >= total->allocator->fewest_cycles;
    default:
        return total->cycles >= CHURN_CYCLES;
    }
}

static void add_thread(const struct thread *thread, uint64_t bytes, void *finding)
{
    finding_add_thread(finding, thread, bytes, false);
}

static int most_cycles_first(gconstpointer left, gconstpointer right)
{
    return DESCENDING((*(struct loop *const *)left)->cycles, (*(struct loop *const *)right)->cycles);
}

/* An allocator frees whatever it has cached. Churn is a matter of the site's own blocks. */
static uint32_t free_stack_to_show(const struct total *total, const struct loop *loop)
{
    return total->kind == FINDING_CHURN ? loop->own_free_stack : loop->free_stack;
}

static void relate_loop(struct symbols *symbols, struct finding *finding, const struct total *total,
                        const struct loop *loop)
{
    finding_relate(finding, "free", "freed at", symbols_canonical(symbols, free_stack_to_show(total, loop)),
                   loop->bytes);
    if (total->kind == FINDING_FLUSH_RETRY &&
        symbols_canonical(symbols, loop->failure_stack) != finding->stack)
        finding_relate(finding, "failure", NULL, symbols_canonical(symbols, loop->failure_stack),
                       loop->bytes);
}

static void add_finding(struct analysis *analysis, const struct cycles *cycles, struct total *total)
{
    g_autoptr(GHashTable) sites = g_hash_table_new(NULL, NULL);

    g_ptr_array_sort(total->loops, most_cycles_first);
    const struct loop *busiest = first_loop_of(total);
    struct thrashing thrashing = {.site = busiest->site,
                                  .free_stack = free_stack_to_show(total, busiest),
                                  .driver_time = total->resized_driver_time,
                                  .resized_cycles = total->resized_cycles,
                                  .may_be_cache = total->kind == FINDING_CHURN && total->allocator};
    if (total->kind == FINDING_GC_LOOP) {
        thrashing.site = total->allocator->sample->site;
        thrashing.free_stack = total->allocator->sample->free_stack;
    }
    struct finding *finding =
        analysis_add(analysis, total->kind, thrashing.site->stack, thrashing.site->call);
    thrashing.finding = total->finding = finding;
    finding->from = busiest->from;
    finding->count = total->cycles;
    finding_relate(finding, "free", "freed at", symbols_canonical(analysis->symbols, thrashing.free_stack),
                   0);
    FOR_EACH (struct loop, loop, total->loops) {
        finding->bytes += loop->bytes;
        finding->from = MIN(finding->from, loop->from);
        finding->to = MAX(finding->to, loop->to);
        thrashing.driver_time += loop->driver_time;
        finding_add_device(finding, job_device(analysis->job, loop->site->device));
        if (loop_at < MOST_RELATED_LOOPS)
            relate_loop(analysis->symbols, finding, total, loop);
        if (g_hash_table_add(sites, (gpointer)loop->site))
            cycles_each_thread(cycles, loop->site, add_thread, finding);
    }
    thrashing_tell(analysis, &thrashing);
}

static gpointer key_of(enum finding_kind kind, uint64_t place)
{
    return GSIZE_TO_POINTER(place * FINDING_KIND_COUNT + kind);
}

static struct total *add_loop(struct totals_by_key *totals, enum finding_kind kind, uint64_t place,
                              struct loop *loop)
{
    gpointer key = key_of(kind, place);
    struct total *total = g_hash_table_lookup(totals->index, key);

    if (!total) {
        total = g_memdup2(&(struct total){.kind = kind, .loops = g_ptr_array_new()}, sizeof *total);
        g_hash_table_insert(totals->index, key, total);
        g_ptr_array_add(totals->all, total);
    }
    total->cycles += loop->cycles;
    total->collections += loop->collections;
    g_ptr_array_add(total->loops, loop);
    return total;
}

/* An allocator's loop is one fault whoever calls it, so it is told by the frames up to the allocator's. */
static struct parting parting_of(struct symbols *symbols, const struct loop *loop)
{
    const GArray *freeing = symbols_of(symbols, loop->free_stack);
    const GArray *buying = symbols_of(symbols, loop->site->stack);
    struct parting parting;

    if (!parting_find(freeing, buying, &parting))
        return (struct parting){freeing, buying, freeing->len - 1, buying->len - 1};
    return parting;
}

/* Adds the loops of retries, and returns the set of the paths on which a `flush-retry` frees. */
static GHashTable *add_retries(struct symbols *symbols, const GPtrArray *retries,
                               struct totals_by_key *totals)
{
    GHashTable *flushes = g_hash_table_new(hash_pair, NULL);

    FOR_EACH (struct loop, loop, retries) {
        struct parting parting = parting_of(symbols, loop);
        add_loop(totals, FINDING_FLUSH_RETRY, path_hash(parting.buying, parting.buying_at), loop);
    }
    FOR_EACH (struct total, total, totals->all) {
        if (!is_enough(total))
            continue;
        FOR_EACH (struct loop, loop, total->loops) {
            struct parting parting = parting_of(symbols, loop);
            g_hash_table_add(flushes, GSIZE_TO_POINTER(path_hash(parting.freeing, parting.freeing_at)));
        }
    }
    return flushes;
}

static void add_other_loop(struct symbols *symbols, const struct allocators *allocators, GHashTable *flushes,
                           struct totals_by_key *totals, struct loop *loop)
{
    const struct site *site = loop->site;

    /* Handing the same block out again is what a pool is for. It is only waste where another pool keeps
     * taking the block for a slab and giving it back. */
    if (site->heap && !site->tenant)
        return;
    const struct allocator *allocator = allocators_find(allocators, site);
    struct total *total;
    if (allocator && allocator->emptying == EMPTIES_ITSELF)
        total = add_loop(totals, FINDING_GC_LOOP, allocator->path, loop);
    else if (site->heap || !loop->gives_back ||
             (g_hash_table_size(flushes) && path_lookup(flushes, symbols_of(symbols, loop->free_stack), 0)))
        return;
    else
        total = add_loop(totals, FINDING_CHURN, symbols_canonical(symbols, site->stack), loop);
    if (!total->allocator)
        total->allocator = allocator;
}

/* A stack that has enough cycles at equal sizes keeps that count, since a baseline may hold it. */
static void add_resized_loops(struct symbols *symbols, const struct allocators *allocators,
                              const GPtrArray *loops, struct totals_by_key *totals)
{
    g_autoptr(GPtrArray) resized = g_ptr_array_new();

    FOR_EACH (struct loop, loop, loops) {
        if (loop->occasion != FREED_AT_ANOTHER_SIZE || loop->site->tenant)
            continue;
        const struct allocator *allocator = allocators_find(allocators, loop->site);
        struct total *total = g_hash_table_lookup(
            totals->index, key_of(FINDING_CHURN, symbols_canonical(symbols, loop->site->stack)));
        if (allocator && allocator->emptying == EMPTIES_ITSELF)
            continue;
        if (total && is_enough(total)) {
            total->resized_cycles += loop->cycles;
            total->resized_driver_time += loop->driver_time;
        } else {
            g_ptr_array_add(resized, loop);
        }
    }
    FOR_EACH (struct loop, loop, resized)
        add_loop(totals, FINDING_CHURN, symbols_canonical(symbols, loop->site->stack), loop);
}

static void free_total(gpointer data)
{
    g_ptr_array_unref(((struct total *)data)->loops);
    g_free(data);
}

/* A compiler does this once for each function, and no script can change how it allocates. */
static bool is_work_of_compiler(struct symbols *symbols, const struct total *total)
{
    const struct loop *loop = first_loop_of(total);

    return total->kind == FINDING_CHURN && is_called_by_xlas_tuner(symbols_of(symbols, loop->site->stack));
}

/* One flush may serve the retries of several calls. And while the program's own dead blocks fill a pool, the
 * pool must retry for its slabs too. */
static bool explains_retries(struct symbols *symbols, const struct total *cause, const struct total *effect)
{
    const struct loop *causing = first_loop_of(cause), *following = first_loop_of(effect);

    if (causing->site->device != following->site->device)
        return false;
    return (causing->site->heap && following->site->tenant == causing->site->heap) ||
           symbols_canonical(symbols, causing->free_stack) ==
               symbols_canonical(symbols, following->free_stack);
}

static int likeliest_cause_first(gconstpointer left, gconstpointer right)
{
    const struct total *a = *(struct total *const *)left, *b = *(struct total *const *)right;

    return DESCENDING(!first_loop_of(a)->site->tenant, !first_loop_of(b)->site->tenant)
               ?: DESCENDING(a->cycles, b->cycles);
}

static void link_retries(struct symbols *symbols, const GPtrArray *totals)
{
    g_autoptr(GPtrArray) retries = g_ptr_array_new(), causes = g_ptr_array_new();

    FOR_EACH (struct total, total, totals)
        if (total->finding && total->kind == FINDING_FLUSH_RETRY)
            g_ptr_array_add(retries, total);
    g_ptr_array_sort(retries, likeliest_cause_first);
    FOR_EACH (struct total, effect, retries) {
        FOR_EACH (const struct total, cause, causes)
            if (!effect->finding->cause && explains_retries(symbols, cause, effect))
                effect->finding->cause = cause->finding;
        if (!effect->finding->cause)
            g_ptr_array_add(causes, effect);
    }
}

static void report_loops(struct analysis *analysis, const struct thrash *thrash, const GPtrArray *loops,
                         const GPtrArray *retries)
{
    struct totals_by_key totals = {g_ptr_array_new_with_free_func(free_total),
                                   g_hash_table_new(hash_pair, NULL)};
    struct allocators *allocators = allocators_judge(analysis, thrash->sweeps);
    g_autoptr(GHashTable) flushes = add_retries(analysis->symbols, retries, &totals);

    FOR_EACH (struct loop, loop, loops)
        if (loop->occasion == FREED_EARLIER || loop->occasion == FREED_ON_THE_WAY)
            add_other_loop(analysis->symbols, allocators, flushes, &totals, loop);
    add_resized_loops(analysis->symbols, allocators, loops, &totals);
    FOR_EACH (struct total, total, totals.all)
        if (is_enough(total) && !is_work_of_compiler(analysis->symbols, total))
            add_finding(analysis, thrash->cycles, total);
    link_retries(analysis->symbols, totals.all);
    allocators_free(allocators);
    g_ptr_array_unref(totals.all);
    g_hash_table_unref(totals.index);
}

/* Looking names up is the cost of a report, and with few cycles nothing can come of it. */
static bool has_cycles_to_judge(const GPtrArray *loops)
{
    uint64_t cycles = 0;

    FOR_EACH (struct loop, loop, loops) {
        cycles += loop->cycles;
        if (cycles >= FEWEST_RETRIES || (loop->site->process->process->omissions & OMITS_OUTCOME))
            return true;
    }
    return false;
}

static void report(struct analysis *analysis, void *state)
{
    const struct thrash *thrash = state;
    const GPtrArray *loops = cycles_loops(thrash->cycles);
    g_autoptr(GPtrArray) retries = retries_judge(thrash->retries);

    if (has_cycles_to_judge(loops) || has_cycles_to_judge(retries))
        report_loops(analysis, thrash, loops, retries);
    sawtooth_report(analysis, thrash->sawtooth);
}

static void free_thrash(void *state)
{
    struct thrash *thrash = state;

    sawtooth_free(thrash->sawtooth);
    sweep_watch_free(thrash->sweeps);
    retries_free(thrash->retries);
    cycles_free(thrash->cycles);
    g_free(thrash);
}

const struct detector thrash_detector = {
    .command = "thrash",
    .rule_name = "thrash",
    .purpose = "Where memory is freed and allocated again in a loop",
    .examples = "trace.bin\narrayfire.log",
    .start = start,
    .report = report,
    .free = free_thrash,
};
