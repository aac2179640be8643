/* Which threads and processes ask more of a device than it has. */
#include "detect/oversub.h"

#include "detect/failures.h"
#include "detect/holders.h"
#include "units.h"

struct overrun {
    uint32_t stack; /* that first took the thread over its budget */
    uint16_t call, device;
    uint64_t peak_bytes, time;
};

struct oversub {
    struct analysis *analysis;
    GHashTable *overruns; /* by struct thread_state */
};

static void allocated(void *state, struct model *model, const struct block *block, const struct event *event)
{
    struct oversub *oversub = state;
    struct thread_state *thread = block->share->thread;
    uint64_t held = 0;

    (void)model;
    for (const struct share *share = thread->shares; share; share = share->next)
        held += share->level.bytes;
    if (held <= oversub->analysis->options.thread_budget)
        return;
    struct overrun *overrun = g_hash_table_lookup(oversub->overruns, thread);
    if (!overrun) {
        overrun = g_memdup2(&(struct overrun){event->stack, event->call, block->site->device, 0, event->time},
                            sizeof *overrun);
        g_hash_table_insert(oversub->overruns, thread, overrun);
    }
    overrun->peak_bytes = MAX(overrun->peak_bytes, held);
}

static void *start(struct analysis *analysis)
{
    struct oversub *oversub = g_new(struct oversub, 1);

    *oversub = (struct oversub){analysis, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    if (analysis->options.thread_budget)
        model_observe(analysis->model, (struct observer){.state = oversub, .allocated = allocated});
    return oversub;
}

static void add_overruns(struct oversub *oversub)
{
    struct analysis *analysis = oversub->analysis;
    g_autoptr(GHashTable) merged = g_hash_table_new(hash_pair, NULL);

    FOR_EACH (struct thread_state, thread, analysis->model->threads) {
        const struct overrun *overrun = g_hash_table_lookup(oversub->overruns, thread);
        if (!overrun)
            continue;
        struct finding *finding =
            analysis_merge(analysis, merged, FINDING_THREAD_BUDGET, overrun->stack, overrun->call);
        if (!finding->count++) {
            finding->from = finding->to = overrun->time;
            finding_advise(
                finding,
                "This call took the thread over its budget. Free earlier, or work in smaller batches.");
            finding_detail(finding,
                           (struct detail){.key = "budget", .number = analysis->options.thread_budget});
        }
        finding->bytes = MAX(finding->bytes, overrun->peak_bytes);
        finding->shows_shares = true;
        finding_add_device(finding, job_device(analysis->job, overrun->device));
        finding_add_thread(finding, thread->thread, overrun->peak_bytes, false);
        g_string_printf(finding->message, "%s held up to %s, against a budget of %s",
                        COUNT_TEXT(finding->count, "thread"), SIZE_TEXT(finding->bytes),
                        SIZE_TEXT(analysis->options.thread_budget));
        finding_name_devices(finding);
    }
}

static bool is_main(const struct thread_bytes *holder)
{
    return holder->thread->tid == holder->thread->process->pid;
}

/* "Such a thread" is the hungriest worker. A main thread that is no worker holds what they all share. */
static void tell_what_fits(struct finding *finding, uint64_t capacity)
{
    uint64_t worker = 0, largest = 0, common = 0, orphaned = 0, ended = 0;

    finding_sort_threads(finding);
    FOR_EACH_VALUE (struct thread_bytes, holder, finding->threads) {
        worker = MAX(worker, is_main(holder) ? 0 : holder->bytes);
        largest = MAX(largest, holder->bytes);
        orphaned += holder->ended ? holder->bytes : 0;
        ended += holder->ended;
    }
    FOR_EACH_VALUE (struct thread_bytes, holder, finding->threads)
        if (worker && is_main(holder) &&
            (holder->bytes > worker + worker / 4 || holder->bytes < worker - worker / 4))
            common += holder->bytes;
    worker = worker ?: largest;
    uint64_t fit = worker && common < capacity ? (capacity - common) / worker : 0;
    finding->count = finding->threads->len;
    finding_detail(finding, (struct detail){.key = "threads_that_fit", .number = fit});
    finding_detail(finding, (struct detail){.key = "capacity", .number = capacity});
    if (fit)
        finding_advise(finding, "At %s each, %s such %s%s%s. Run no more at once, or make each hold less.",
                       SIZE_TEXT(worker), COUNT_TEXT(fit, ""), fit == 1 ? "thread fits" : "threads fit",
                       common ? " beside the main thread's " : "", common ? SIZE_TEXT(common) : "");
    else
        finding_advise(finding, "Not even one such thread fits. Hold less at once, or use a larger device.");
    if (ended)
        finding_advise(finding, "%s had ended, and still held %s.", COUNT_TEXT(ended, "thread"),
                       SIZE_TEXT(orphaned));
}

struct excess {
    struct analysis *analysis;
    struct finding *finding;
    uint32_t device;
    const struct failure *failure;
};

static void visit_worst(struct model *then, size_t index, void *state)
{
    const struct excess *excess = state;
    struct finding *finding = excess->finding;
    uint64_t growing, held = model_device(then, excess->device)->bytes;

    (void)index;
    finding_add_holders(finding, then, excess->analysis->symbols, excess->device, NOW);
    if (excess->failure)
        finding_add_thread(finding, job_thread(then->job, excess->failure->event.thread),
                           excess->failure->demand - held, false);
    finding->cause_stack = growing_holder(then, excess->analysis->symbols, excess->device, &growing);
}

/* The site that held most; with nothing held, the request that failed. */
static void take_largest_site(struct analysis *analysis, struct finding *finding, uint32_t device,
                              const struct failure *failure)
{
    if (finding->related->len)
        finding->stack = g_array_index(finding->related, struct related, 0).stack;
    else if (failure)
        finding->stack = symbols_canonical(analysis->symbols, failure->event.stack);
    finding->call = failure ? job_call(analysis->job, failure->event.call)->name : NULL;
    g_autoptr(GArray) sites = holding_sites(analysis->model, analysis->symbols, device, AT_PEAK);
    FOR_EACH_VALUE (struct holder, site, sites)
        finding->call =
            site->stack == finding->stack ? job_call(analysis->job, site->call)->name : finding->call;
}

static const struct failure *worst_fatal_failure(const struct analysis *analysis,
                                                 const struct device_state *device)
{
    const struct failure *worst = NULL;

    FOR_EACH (struct failure, failure, analysis->failures->all)
        if (failure->fatal && event_device(analysis->job, &failure->event) == device->device->id &&
            failure->demand > (worst ? worst->demand : device->peak_bytes) &&
            !job_thread(analysis->job, failure->event.thread)->process->gap)
            worst = failure;
    return worst;
}

static bool find_excess(struct analysis *analysis, const struct device_state *device, uint64_t capacity)
{
    const struct failure *failure = worst_fatal_failure(analysis, device);
    uint64_t demand = failure ? failure->demand : device->peak_bytes,
             moment = failure ? failure->moment : device->peak_moment;

    if (demand <= capacity)
        return false;
    struct finding *finding = analysis_add(analysis, FINDING_OVER_CAPACITY, 0, 0);
    finding->bytes = demand;
    finding->from = finding->to = failure ? failure->event.time : device->peak_time;
    finding_add_device(finding, device->device);
    model_revisit(analysis->model, &moment, 1, visit_worst,
                  &(struct excess){analysis, finding, device->device->id, failure});
    take_largest_site(analysis, finding, device->device->id, failure);
    tell_what_fits(finding, capacity);
    g_string_printf(finding->message, "%s asked for %s at once on %s, which has %s",
                    COUNT_TEXT(finding->count, "thread"), SIZE_TEXT(demand), device->device->label,
                    SIZE_TEXT(capacity));
    if (failure && !(failure->event.flags & EVENT_LATE))
        finding_advise(finding, "This counts a request for %s that failed.", SIZE_TEXT(failure->size));
    return true;
}

/* A piece of a log shows few of the blocks, but the allocator's own totals are true. */
static bool find_reported_excess(struct analysis *analysis, const struct device_state *device,
                                 uint64_t capacity)
{
    FOR_EACH (struct site, site, analysis->model->sites) {
        const struct reported_totals *reported = &site->process->process->reported;
        if (site->device != device->device->id || reported->locked_bytes <= MAX(capacity, device->peak_bytes))
            continue;
        struct finding *finding = analysis_add(analysis, FINDING_OVER_CAPACITY, site->stack, site->call);
        finding->bytes = reported->locked_bytes;
        finding->count = reported->buffers;
        finding_add_device(finding, device->device);
        finding_detail(finding, (struct detail){.key = "threads_that_fit", .unknown = true});
        finding_detail(finding, (struct detail){.key = "capacity", .number = capacity});
        g_string_printf(finding->message, "%s in %s was in use on %s, which has %s%s",
                        SIZE_TEXT(finding->bytes), COUNT_TEXT(finding->count, "buffer"),
                        device->device->label, analysis->options.capacity ? "" : "about ",
                        SIZE_TEXT(capacity));
        finding_advise(finding,
                       "These are %s's own totals, against its limit of %s. The log does not show "
                       "which threads held them.",
                       reported->allocator, SIZE_TEXT(reported->limit_bytes));
        finding_advise(finding, "Run fewer threads at once, or let arrays go out of scope sooner.");
        return true;
    }
    return false;
}

struct edge {
    uint64_t time;
    const struct share *share;
    bool opens;
};

static int by_time(gconstpointer left, gconstpointer right)
{
    const struct edge *a = left, *b = right;

    return -DESCENDING(a->time, b->time) ?: DESCENDING(a->opens, b->opens);
}

static uint64_t life_end(const struct thread_state *thread)
{
    return !thread->ended && thread->thread->process->end == END_RUNNING ? UINT64_MAX : thread->end_time;
}

GPtrArray *heaviest_overlap(struct model *model, uint32_t device, uint64_t (*weigh)(const struct share *),
                            uint64_t *total)
{
    g_autoptr(GArray) edges = g_array_new(false, false, sizeof(struct edge));
    GPtrArray *shares = g_ptr_array_new();
    uint64_t sum = 0, moment = 0;

    FOR_EACH (struct thread_state, thread, model->threads)
        for (const struct share *share = thread ? thread->shares : NULL; share; share = share->next)
            if (share->device == device && weigh(share))
                g_array_append_vals(
                    edges,
                    (struct edge[]){{thread->start_time, share, true},
                                    {MAX(life_end(thread), thread->start_time), share, false}},
                    2);
    g_array_sort(edges, by_time);
    *total = 0;
    FOR_EACH_VALUE (struct edge, edge, edges) {
        sum += edge->opens ? weigh(edge->share) : -weigh(edge->share);
        moment = sum > *total ? edge->time : moment;
        *total = MAX(*total, sum);
    }
    FOR_EACH_VALUE (struct edge, edge, edges)
        if (edge->opens && edge->time <= moment && MAX(life_end(edge->share->thread), edge->time) >= moment)
            g_ptr_array_add(shares, (gpointer)edge->share);
    return shares;
}

static uint64_t weigh_peak(const struct share *share)
{
    return share->level.peak_bytes;
}

static void find_latent(struct analysis *analysis, const struct device_state *device, uint64_t capacity)
{
    uint64_t total;
    g_autoptr(GPtrArray) shares = heaviest_overlap(analysis->model, device->device->id, weigh_peak, &total);

    if (total <= capacity)
        return;
    g_autoptr(GArray) sites = holding_sites(analysis->model, analysis->symbols, device->device->id, AT_PEAK);
    const struct holder *largest = sites->len ? &g_array_index(sites, struct holder, 0) : &(struct holder){0};
    struct finding *finding = analysis_add(analysis, FINDING_LATENT, largest->stack, largest->call);
    finding->bytes = total;
    finding->shows_shares = true;
    finding_add_device(finding, device->device);
    FOR_EACH (struct share, share, shares)
        finding_add_thread(finding, share->thread->thread, share->level.peak_bytes, false);
    finding_advise(finding,
                   "It fitted, at %s, only because their peaks did not meet. Unless a lock keeps them apart, "
                   "one day they will.",
                   SIZE_TEXT(device->peak_bytes));
    tell_what_fits(finding, capacity);
    g_string_printf(finding->message, "the peaks of %s add up to %s on %s, which has %s",
                    COUNT_TEXT(finding->count, "thread"), SIZE_TEXT(total), device->device->label,
                    SIZE_TEXT(capacity));
}

/* Under `check` the leak that they are says this. */
static void warn_of_orphans(struct analysis *analysis)
{
    uint64_t threads = 0, bytes = 0;

    FOR_EACH (struct thread_state, thread, analysis->model->threads) {
        threads += thread && thread->ended && thread->bytes;
        bytes += thread && thread->ended ? thread->bytes : 0;
    }
    if (threads && !(analysis->detectors >> DETECT_LEAKS & 1))
        job_warn(analysis->job, "%s ended and left %s that was never freed; `leaks` says from where",
                 COUNT_TEXT(threads, "thread"), SIZE_TEXT(bytes));
}

static void finish(struct analysis *analysis, void *state)
{
    g_autofree struct oversub *oversub = state;

    FOR_EACH (struct device_state, device, analysis->model->devices) {
        uint64_t capacity = device ? analysis_capacity(analysis, device->device) : 0;
        if (device && device->peak_bytes && !capacity && device->device->id)
            job_warn(analysis->job,
                     "the size of %s is not known, so it was not checked; give it with --capacity",
                     device->device->label);
        if (capacity && !find_reported_excess(analysis, device, capacity) &&
            !find_excess(analysis, device, capacity))
            find_latent(analysis, device, capacity);
    }
    add_overruns(oversub);
    find_imbalance(analysis);
    warn_of_orphans(analysis);
    g_hash_table_unref(oversub->overruns);
}

const struct detector oversub_detector = {start, finish};
