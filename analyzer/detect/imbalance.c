/* Work piled on one device while others idle, and streams or contexts where they serve no memory. */
#include "detect/imbalance.h"

#include "detect/oversub.h"
#include "known/apis.h"
#include "known/frameworks.h"

enum {
    /* A process that holds less than this part of a device may only have touched it. */
    WORKED_ON_PART = 128,
    PILED_THREADS = 4,
    PILED_PROCESSES = 2,
    /* A thread's share is a trifle if it is below this size, and below this part of the largest. */
    LARGEST_TRIFLE = 64 << 10,
    TRIFLING_PART = 1024,
    /* A device is idle beside one that has this many times its threads. */
    IDLE_RATIO = 4,
    /* A thread that sets up a stream for each worker is no finding. */
    STRAY_STREAMS = 32,
    /* A thread is still starting until its process has made this many blocks and objects since. */
    STARTING_CREATIONS = 100,
};

static uint64_t weigh_allocating(const struct share *share)
{
    return share->device_allocations != 0;
}

static bool are_alike(const struct device *left, const struct device *right)
{
    /* The job keeps equal texts once. */
    return left->id && right->id && left != right && left->api == right->api && left->host == right->host &&
           left->capacity == right->capacity;
}

static unsigned count_processes(const GPtrArray *shares)
{
    g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);

    FOR_EACH (struct share, share, shares)
        g_hash_table_add(processes, share->thread->process);
    return g_hash_table_size(processes);
}

/* Whether another process than `own` uses the device that has the shares `others`, or may have been about to.
 * Ranks start at their own pace, so one that was cut short may not have reached its device. */
static bool may_serve_another_rank(const struct job *job, const GPtrArray *others, const struct process *own)
{
    FOR_EACH (struct share, other, others)
        if (other->thread->process->process != own)
            return true;
    FOR_EACH (struct process, process, job->processes)
        if (process != own && !process_ended_ordinarily(process))
            return true;
    return false;
}

/* Each array has the shares of one device that were in use together. */
static bool is_idle_beside(const struct job *job, const GPtrArray *others, const GPtrArray *shares,
                           unsigned processes)
{
    const struct share *first = shares->pdata[0];

    /* Ranks that have a device each are spread, however many threads each one runs. */
    return others->len * IDLE_RATIO <= shares->len &&
           (processes > 1 || !may_serve_another_rank(job, others, first->thread->process->process));
}

/* A thread that only reads a result takes next to nothing, and spreading such threads would gain nothing. */
static guint count_working_threads(const GPtrArray *shares)
{
    uint64_t largest = 0;
    guint count = 0;

    FOR_EACH (struct share, share, shares)
        largest = MAX(largest, share_peak_demand(share));
    FOR_EACH (struct share, share, shares)
        count += share_peak_demand(share) >= MIN(largest / TRIFLING_PART, LARGEST_TRIFLE);
    return count;
}

static void find_pile(struct analysis *analysis, const struct device *device, const GPtrArray *overlaps)
{
    const GPtrArray *shares = overlaps->pdata[device->id];
    unsigned idle = 0, processes = count_processes(shares);

    if (count_working_threads(shares) < PILED_THREADS && processes < PILED_PROCESSES)
        return;
    FOR_EACH (struct device, other, analysis->job->devices)
        idle += are_alike(device, other) && model_device(analysis->model, other->id)->selected &&
                is_idle_beside(analysis->job, overlaps->pdata[other->id], shares, processes);
    if (!idle)
        return;
    struct finding *finding = add_at_largest_holder(analysis, FINDING_IMBALANCE, device->id);
    finding->bytes = model_device(analysis->model, device->id)->peak_bytes;
    finding->count = shares->len;
    finding->shows_shares = true;
    finding_add_device(finding, device);
    /* A pool's idle memory is its process's, and only happens to have been bought by one of the threads. */
    FOR_EACH (struct share, share, shares)
        finding_add_thread(finding, share->thread->thread,
                           processes > 1 ? share->level.peak_bytes : share_peak_demand(share), false);
    pile_tell(analysis, &(struct pile){finding, device, processes, idle});
}

/* What a process does with one device. Pinned host memory is no use of it, since any device would serve. */
struct device_use {
    bool allocates_here, pins_here, allocates_elsewhere;
};

static struct device_use use_of(const struct job *job, const struct process_state *process, uint16_t device)
{
    struct device_use use = {0};

    FOR_EACH (struct site, site, process->sites) {
        if (!site_is_memory(site) || !site->allocations || (site->heap && !site->on_device))
            continue;
        bool pins = !site->on_device && call_pins_host_memory(job_call(job, site->call)->name);
        use.allocates_here |= site->device == device && !pins;
        use.pins_here |= site->device == device && pins;
        use.allocates_elsewhere |= site->device != device && !pins;
    }
    return use;
}

static bool is_stray(const struct share *share, struct device_use use)
{
    if (share->peak_streams >= STRAY_STREAMS && !share->allocations)
        return true;
    /* A process that has nothing but pinned memory needs its context somewhere. */
    return !use.allocates_here && (use.allocates_elsewhere || !use.pins_here);
}

/* Whether `site` tells more than `other` of where a thread's streams and contexts came from. */
static bool is_likelier_maker(const struct thread *thread, const struct site *site, const struct site *other)
{
    if (!other)
        return true;
    if ((site->first_thread == thread) != (other->first_thread == thread))
        return site->first_thread == thread;
    return site->allocations > other->allocations;
}

/* Returns the likeliest of `maker`, which may be NULL, and the sites of the share's streams and contexts. */
static const struct site *likeliest_maker(const struct share *share, const struct site *maker)
{
    FOR_EACH (struct site, site, share->thread->process->sites)
        if (site_has(site, TRAIT_STREAM | TRAIT_CONTEXT) && site->allocations &&
            site->device == share->device && is_likelier_maker(share->thread->thread, site, maker))
            maker = site;
    return maker;
}

/* Whether the trace may have ended between a new thread's choice of a device and its first allocation. */
static bool was_starting(const struct thread_state *thread, const struct site *maker)
{
    const struct process_state *process = thread->process;

    return !process_ended_ordinarily(process->process) && !thread->ended && !thread->allocations &&
           site_has(maker, TRAIT_CONTEXT) &&
           process->ordinal - maker->steps.last_ordinal < STARTING_CREATIONS;
}

/* XLA sets a device up on several threads, for one reason. They share the finding `*of_xla`, which shows the
 * user's line if one of them has it. */
static struct finding *finding_for(struct analysis *analysis, GHashTable *merged, struct finding **of_xla,
                                   const struct site *maker)
{
    const GArray *frames = symbols_of(analysis->symbols, maker->stack);

    if (!is_called_by_xla(frames))
        return analysis_merge(analysis, merged, FINDING_IMBALANCE, maker->stack, maker->call);
    *of_xla = *of_xla ?: analysis_add(analysis, FINDING_IMBALANCE, maker->stack, maker->call);
    if (frame_at(frames, first_user_frame(frames))->is_user) {
        (*of_xla)->stack = symbols_canonical(analysis->symbols, maker->stack);
        (*of_xla)->call = job_call(analysis->job, maker->call)->name;
    }
    return *of_xla;
}

/* `totals` has the struct strays of each finding in `merged`. */
static void find_strays(struct analysis *analysis, GHashTable *merged, GHashTable *totals,
                        struct finding **of_xla, const struct thread_state *thread)
{
    g_autoptr(GPtrArray) shares = g_ptr_array_new();
    const struct site *maker = NULL;
    bool pinned_there = false;

    for (struct share *share = thread->shares; share; share = share->next) {
        if (!share->device || share->device_allocations || !(share->peak_streams + share->peak_contexts))
            continue;
        struct device_use use = use_of(analysis->job, thread->process, share->device);
        if (!is_stray(share, use))
            continue;
        g_ptr_array_add(shares, share);
        maker = likeliest_maker(share, maker);
        pinned_there |= use.pins_here && share->allocations;
    }
    if (!maker || was_starting(thread, maker))
        return;
    struct finding *finding = finding_for(analysis, merged, of_xla, maker);
    struct strays *strays = g_hash_table_lookup(totals, finding);
    if (!strays) {
        strays = g_memdup2(&(struct strays){.finding = finding, .site = maker}, sizeof *strays);
        g_hash_table_insert(totals, finding, strays);
    }
    strays->pinned_there |= pinned_there;
    finding_add_thread(finding, thread->thread, 0, false);
    FOR_EACH (struct share, share, shares) {
        strays->streams += share->peak_streams;
        strays->contexts += share->peak_contexts;
        finding_add_device(finding, job_device(analysis->job, share->device));
    }
    finding->count = strays->streams + strays->contexts;
}

static bool is_main_thread(const struct thread *thread)
{
    return thread->tid == thread->process->pid;
}

static bool only_main_thread_allocates(const struct process_state *process, uint32_t device)
{
    bool allocates = false;

    FOR_EACH (struct thread_state, thread, process->threads) {
        for (const struct share *share = thread->shares; share; share = share->next) {
            if (share->device != device || !share->device_allocations)
                continue;
            if (!is_main_thread(thread->thread))
                return false;
            allocates = true;
        }
    }
    return allocates;
}

const struct device *device_that_workers_missed(struct analysis *analysis, const struct failure *failure)
{
    const struct device *full = job_device(analysis->job, failure->device);
    const struct process_state *process = model_process(analysis->model, failure->thread->process);

    if (full->number != 0 || is_main_thread(failure->thread) || failure->thread->stands_in)
        return NULL;
    FOR_EACH (const struct device, other, analysis->job->devices) {
        uint64_t capacity = analysis_capacity(analysis, other),
                 peak = model_device(analysis->model, other->id)->peak_bytes;
        if (are_alike(full, other) && capacity - MIN(capacity, peak) >= failure->size &&
            only_main_thread_allocates(process, other->id))
            return other;
    }
    return NULL;
}

const struct device *device_with_light_load(struct analysis *analysis, const struct failure *failure)
{
    const struct device *full = job_device(analysis->job, failure->device);
    const struct process_state *process = model_process(analysis->model, failure->thread->process);

    FOR_EACH (const struct device, other, analysis->job->devices) {
        const struct footprint *footprint = process_footprint(process, (uint16_t)other->id);
        uint64_t capacity = analysis_capacity(analysis, other),
                 peak = model_device(analysis->model, other->id)->peak_bytes;
        if (are_alike(full, other) && footprint && footprint->peak_bytes >= capacity / WORKED_ON_PART &&
            peak < capacity / 2)
            return other;
    }
    return NULL;
}

static bool allocates_at_all(const struct process_state *process)
{
    FOR_EACH (struct thread_state, thread, process->threads)
        if (thread->allocations)
            return true;
    return false;
}

void find_imbalance(struct analysis *analysis)
{
    struct model *model = analysis->model;
    struct finding *of_xla = NULL;
    uint64_t threads;
    g_autoptr(GPtrArray) overlaps = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) merged = g_hash_table_new(hash_pair, NULL);
    g_autoptr(GHashTable) totals = g_hash_table_new_full(NULL, NULL, NULL, g_free);

    FOR_EACH (struct device, device, analysis->job->devices)
        g_ptr_array_add(overlaps, heaviest_overlap(model, device->id, weigh_allocating, &threads));
    FOR_EACH (struct device, device, analysis->job->devices)
        find_pile(analysis, device, overlaps);
    FOR_EACH (struct process_state, process, model->processes)
        if (process && allocates_at_all(process))
            FOR_EACH (struct thread_state, thread, process->threads)
                find_strays(analysis, merged, totals, &of_xla, thread);
    FOR_EACH (struct finding, finding, analysis->findings) {
        const struct strays *strays = g_hash_table_lookup(totals, finding);
        if (strays)
            strays_tell(analysis, strays);
    }
}
