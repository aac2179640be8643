/* More demand than a device can hold: in fact, or but for luck. */
#include "detect/diagnosis.h"
#include "detect/oversub.h"
#include "text/units.h"

static bool is_main(const struct thread_bytes *holder)
{
    return holder->thread->tid == holder->thread->process->pid;
}

/* Whether the holders are several processes with one thread each. Their user thinks of them as processes. */
static bool are_processes(const struct finding *finding)
{
    g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);

    FOR_EACH_VALUE (struct thread_bytes, holder, finding->threads)
        if (!holder->thread->stands_in && !g_hash_table_add(processes, (gpointer)holder->thread->process))
            return false;
    return g_hash_table_size(processes) > 1;
}

static const char *holder_noun(const struct finding *finding)
{
    return are_processes(finding) ? "process" : "thread";
}

/* "Such a thread" is the hungriest worker. A main thread that is no worker holds what they all share. */
static void tell_what_fits(struct finding *finding, uint64_t capacity, bool advises)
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
    finding->count = 0;
    FOR_EACH_VALUE (struct thread_bytes, holder, finding->threads)
        finding->count += !holder->thread->stands_in || finding->threads->len == 1;
    finding_detail(finding, (struct detail){.key = "threads_that_fit", .number = fit});
    finding_detail(finding, (struct detail){.key = "capacity", .number = capacity});
    if (advises && fit)
        finding_advise(finding, "At %s each, %s %s%s%s. Run no more at once, or make each hold less.",
                       SIZE_TEXT(worker),
                       COUNT_TEXT(fit, are_processes(finding) ? "such process" : "such thread"),
                       fit == 1 ? "fits" : "fit", common ? " beside the main thread's " : "",
                       common ? SIZE_TEXT(common) : "");
    else if (advises)
        finding_advise(finding, "Not even one such %s fits. Hold less at once, or use a larger device.",
                       holder_noun(finding));
    if (ended)
        finding_advise(finding, "%s had ended, and still held %s.", COUNT_TEXT(ended, "thread"),
                       SIZE_TEXT(orphaned));
}

static const struct failure *worst_fatal_failure(const struct analysis *analysis,
                                                 const struct device_state *device)
{
    const struct failure *worst = NULL;

    FOR_EACH (struct failure, failure, analysis->failures->all)
        if (failure->fatal && failure->device == device->device->id &&
            failure->demand > (worst ? worst->demand : device->peak_bytes) && !failure->thread->process->gap)
            worst = failure;
    return worst;
}

static bool find_over_capacity(struct analysis *analysis, const struct device_state *device,
                               uint64_t capacity)
{
    const struct failure *failure = worst_fatal_failure(analysis, device);
    uint64_t demand = failure ? failure->demand : device->peak_bytes;

    if (demand <= capacity)
        return false;
    g_autoptr(load_t) load =
        failure ? load_acquire(failure->load) : load_at_peak(analysis->model, device->device->id);
    g_autoptr(GArray) holders = load_holders(load, analysis->symbols);
    struct diagnosis diagnosis = diagnose(analysis, load, failure);
    /* With nothing held, the site is that of the request that failed. */
    struct holder largest = {0};
    if (holders->len)
        largest = g_array_index(holders, struct holder, 0);
    else if (failure)
        largest = (struct holder){.stack = failure->event.stack, .call = failure->event.call};
    struct finding *finding = analysis_add(analysis, FINDING_OVER_CAPACITY, largest.stack, largest.call);

    finding->bytes = demand;
    finding->from = finding->to = failure ? failure->event.time : device->peak_time;
    finding_add_device(finding, device->device);
    finding_add_holders(finding, load, analysis->symbols);
    if (failure)
        finding_add_thread(finding, failure->thread, demand - MIN(demand, failure->held), false);
    diagnosis_tell(analysis, finding, &diagnosis);
    tell_what_fits(finding, capacity, diagnosis_is_crowding(&diagnosis));
    g_string_printf(finding->message, "%s asked for %s at once on %s, which has %s",
                    COUNT_TEXT(finding->count, holder_noun(finding)), SIZE_TEXT(demand),
                    device->device->label, SIZE_TEXT(capacity));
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

/* A thread that stands in for another never reaches its peak beside that one's. */
static uint64_t own_peak_demand(const struct share *share)
{
    return share->thread->thread->stands_in ? 0 : share_peak_demand(share);
}

static void find_latent(struct analysis *analysis, const struct device_state *device, uint64_t capacity)
{
    uint64_t total;
    g_autoptr(GPtrArray) shares =
        heaviest_overlap(analysis->model, device->device->id, own_peak_demand, &total);

    if (total <= capacity)
        return;
    struct finding *finding = add_at_largest_holder(analysis, FINDING_LATENT, device->device->id);
    finding->bytes = total;
    finding->shows_shares = true;
    finding_add_device(finding, device->device);
    FOR_EACH (struct share, share, shares)
        finding_add_thread(finding, share->thread->thread, share_peak_demand(share), false);
    finding_advise(finding,
                   "It fitted, at %s, only because their peaks did not meet. Unless a lock keeps them apart, "
                   "one day they will.",
                   SIZE_TEXT(device->peak_bytes));
    tell_what_fits(finding, capacity, true);
    g_string_printf(finding->message, "the peaks of %s add up to %s on %s, which has %s",
                    COUNT_TEXT(finding->count, holder_noun(finding)), SIZE_TEXT(total), device->device->label,
                    SIZE_TEXT(capacity));
}

void find_excess(struct analysis *analysis, const struct device_state *device, uint64_t capacity)
{
    if (!find_reported_excess(analysis, device, capacity) && !find_over_capacity(analysis, device, capacity))
        find_latent(analysis, device, capacity);
}
