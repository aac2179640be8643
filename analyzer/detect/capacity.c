/* More demand than a device can hold: in fact, or but for luck. */
#include "detect/crowd.h"
#include "detect/diagnosis.h"
#include "detect/oversub.h"
#include "text/units.h"

enum {
    MANAGED_PART = 16,
};

static void advise_on_crowd(struct finding *finding, const struct crowd *crowd)
{
    g_autofree char *fitting = crowd_describe(crowd);

    if (crowd_fitting(crowd))
        finding_advise(finding, "%s%s%s. Run no more at once, or make each hold less.", fitting,
                       crowd->common_bytes ? " beside the main thread's " : "",
                       crowd->common_bytes ? SIZE_TEXT(crowd->common_bytes) : "");
    else
        finding_advise(finding, "Not even one such %s fits. Hold less at once, or use a larger device.",
                       crowd_noun(crowd));
}

/* Adds to the finding how many of its workers fit, and returns the word for its holders. */
static const char *tell_what_fits(struct analysis *analysis, struct finding *finding,
                                  const struct device *device, uint64_t capacity, bool advises)
{
    uint64_t orphaned = 0, ended = 0;

    finding_sort_threads(finding);
    finding->count = 0;
    FOR_EACH_VALUE (struct thread_bytes, holder, finding->threads) {
        orphaned += holder->ended ? holder->bytes : 0;
        ended += holder->ended;
        finding->count += !holder->thread->stands_in || finding->threads->len == 1;
    }
    struct crowd threads = crowd_of_threads(analysis->model, finding->threads, device, capacity),
                 processes = crowd_of_processes(analysis->model, finding->threads, device, capacity);
    /* The user thinks of processes with one thread each as processes. */
    bool are_processes = processes.count > 1 && finding->count <= processes.count;
    const struct crowd *crowd = are_processes || !threads.count ? &processes : &threads;

    finding_detail(finding, (struct detail){.key = "threads_that_fit", .number = crowd_fitting(crowd)});
    finding_detail(finding, (struct detail){.key = "capacity", .number = capacity});
    /* Processes that each have one helper thread are no crowd of threads. */
    if (advises && (crowd == &processes || processes.count == 1 || threads.count > processes.count))
        advise_on_crowd(finding, crowd);
    if (advises && crowd != &processes && processes.count > 1 &&
        (crowd_fitting(&processes) || threads.count <= processes.count))
        advise_on_crowd(finding, &processes);
    if (ended)
        finding_advise(finding, "%s had ended, and still held %s.", COUNT_TEXT(ended, "thread"),
                       SIZE_TEXT(orphaned));
    return are_processes ? "process" : "thread";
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
    const char *noun = tell_what_fits(analysis, finding, device->device, capacity, diagnosis.is_crowding);
    bool rounds_to_capacity = strcmp(SIZE_TEXT(demand), SIZE_TEXT(capacity)) == 0;
    g_string_printf(finding->message, "%s asked for %s%s at once on %s, which has %s",
                    COUNT_TEXT(finding->count, noun), rounds_to_capacity ? "just over " : "",
                    SIZE_TEXT(demand), device->device->label, SIZE_TEXT(capacity));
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

/* A run that died of memory needed more than it shows, and so may one of which only a stretch is chosen. */
static bool shows_all_demand(const struct analysis *analysis, const struct device_state *device)
{
    FOR_EACH (struct failure, failure, analysis->failures->all)
        if (failure->fatal && failure->device == device->device->id)
            return false;
    return !analysis->options.selection.from && !analysis->options.selection.to;
}

/* Notes how many workers would fit on a device that had room for all. `total` is their peaks' sum. */
static void note_room(struct analysis *analysis, const struct device_state *device, uint64_t capacity,
                      const GPtrArray *shares, uint64_t total)
{
    g_autoptr(GArray) holders = g_array_new(false, false, sizeof(struct thread_bytes));

    FOR_EACH (struct share, share, shares)
        g_array_append_vals(
            holders,
            &(struct thread_bytes){.thread = share->thread->thread, .bytes = share_peak_demand(share)}, 1);
    struct crowd threads = crowd_of_threads(analysis->model, holders, device->device, capacity),
                 processes = crowd_of_processes(analysis->model, holders, device->device, capacity);

    /* The threads' peaks leave out what pools keep idle. */
    threads.common_bytes += device->peak_bytes - MIN(device->peak_bytes, total);
    if (processes.count == 1 && threads.count > 1)
        g_array_append_val(analysis->rooms, threads);
    g_array_append_val(analysis->rooms, processes);
}

static bool has_refused(const struct analysis *analysis, const struct device *device)
{
    FOR_EACH (const struct failure, failure, analysis->failures->all)
        if (failure->device == device->id)
            return true;
    return false;
}

static void find_latent(struct analysis *analysis, const struct device_state *device, uint64_t capacity,
                        uint64_t with_managed)
{
    /* The workers' shares leave managed memory out, so they say how many fit only if it adds little. */
    bool is_counted_whole = with_managed - with_managed / MANAGED_PART <= device->peak_bytes;
    uint64_t total;
    g_autoptr(GPtrArray) shares =
        heaviest_overlap(analysis->model, device->device->id, own_peak_demand, &total);

    if (total && total <= capacity && is_counted_whole && shows_all_demand(analysis, device))
        note_room(analysis, device, capacity, shares, total);
    if (total <= capacity)
        return;
    struct finding *finding = add_at_largest_holder(analysis, FINDING_LATENT, device->device->id);
    finding->bytes = total;
    finding->shows_shares = true;
    finding_add_device(finding, device->device);
    FOR_EACH (struct share, share, shares)
        finding_add_thread(finding, share->thread->thread, share_peak_demand(share), false);
    if (has_refused(analysis, device->device))
        finding_advise(finding,
                       "They stayed within the device only because it refused some of their requests.");
    else
        finding_advise(
            finding,
            "It fitted, at %s, only because their peaks did not meet. Unless a lock keeps them apart, "
            "one day they will.",
            SIZE_TEXT(device->peak_bytes));
    const char *noun = tell_what_fits(analysis, finding, device->device, capacity, true);
    g_string_printf(finding->message, "the peaks of %s add up to %s on %s, which has %s",
                    COUNT_TEXT(finding->count, noun), SIZE_TEXT(total), device->device->label,
                    SIZE_TEXT(capacity));
}

void find_excess(struct analysis *analysis, const struct device_state *device, uint64_t capacity,
                 uint64_t with_managed)
{
    if (!find_reported_excess(analysis, device, capacity) && !find_over_capacity(analysis, device, capacity))
        find_latent(analysis, device, capacity, with_managed);
}
