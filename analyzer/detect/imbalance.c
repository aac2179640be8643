/* Work piled on one device while others idle, and streams or contexts where they serve no memory. */
#include "detect/oversub.h"
#include "text/units.h"

enum {
    PILED_THREADS = 4,
    PILED_PROCESSES = 2,
    /* A device is idle beside one that has this many times its threads. */
    IDLE_RATIO = 4,
    /* A thread that sets up a stream for each worker is no finding. */
    STRAY_STREAMS = 32,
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

static void find_pile(struct analysis *analysis, const struct device *device, const GPtrArray *shares,
                      const uint64_t *loads)
{
    unsigned idle = 0, processes = count_processes(shares);

    if (shares->len < PILED_THREADS && processes < PILED_PROCESSES)
        return;
    FOR_EACH (struct device, other, analysis->job->devices)
        idle += are_alike(device, other) && model_device(analysis->model, other->id)->selected &&
                loads[other->id] * IDLE_RATIO <= shares->len;
    if (!idle)
        return;
    struct finding *finding = add_at_largest_holder(analysis, FINDING_IMBALANCE, device->id);
    finding->bytes = model_device(analysis->model, device->id)->peak_bytes;
    finding->count = shares->len;
    finding->shows_shares = true;
    finding_add_device(finding, device);
    FOR_EACH (struct share, share, shares)
        finding_add_thread(finding, share->thread->thread, share->level.peak_bytes, false);
    g_string_printf(finding->message, "%s of %s allocate on %s while %s like it %s little or nothing",
                    COUNT_TEXT(shares->len, "thread"), COUNT_TEXT(processes, "process"), device->label,
                    COUNT_TEXT(idle, "device"), idle == 1 ? "does" : "do");
    finding_advise(finding, "A new thread or process starts on the first device. If the work should be "
                            "spread, choose a device in each.");
}

static bool process_allocates_on(const struct process_state *process, uint16_t device)
{
    FOR_EACH (struct site, site, process->sites)
        if (site->on_device && site->device == device && site->allocations)
            return true;
    return false;
}

static const struct site *busiest_maker(const struct thread_state *thread)
{
    const struct site *busiest = NULL;

    FOR_EACH (struct site, site, thread->process->sites)
        if (site_has(site, TRAIT_STREAM | TRAIT_CONTEXT) && site->allocations &&
            (!busiest ||
             (DESCENDING(site->first_thread == thread->thread, busiest->first_thread == thread->thread)
                  ?: DESCENDING(site->allocations, busiest->allocations)) < 0))
            busiest = site;
    return busiest;
}

static bool is_stray(const struct share *share)
{
    return share->device && !share->device_allocations && share->peak_streams + share->peak_contexts &&
           (share->peak_streams >= STRAY_STREAMS ||
            !process_allocates_on(share->thread->process, share->device));
}

static void find_strays(struct analysis *analysis, GHashTable *merged, const struct thread_state *thread)
{
    struct finding *finding = NULL;

    for (const struct share *share = thread->shares; share; share = share->next) {
        if (!is_stray(share))
            continue;
        if (!finding) {
            const struct site *site = busiest_maker(thread);
            finding = analysis_merge(analysis, merged, FINDING_IMBALANCE, site->stack, site->call);
            finding_add_thread(finding, thread->thread, 0, false);
        }
        finding->count += share->peak_streams + share->peak_contexts;
        finding_add_device(finding, job_device(analysis->job, share->device));
    }
    if (!finding)
        return;
    g_string_printf(finding->message, "%s held %s streams and contexts",
                    COUNT_TEXT(finding->threads->len, "thread"), COUNT_TEXT(finding->count, ""));
    finding_name_devices(finding);
    g_string_append_printf(finding->message, " where %s allocated nothing",
                           finding->threads->len == 1 ? "it" : "they");
    if (!finding->advice->len)
        finding_advise(finding, "Each takes device memory that no allocation shows. Make them on first use, "
                                "on the device that needs them.");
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
    g_autofree uint64_t *loads = g_new0(uint64_t, analysis->job->devices->len);
    g_autoptr(GPtrArray) overlaps = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) merged = g_hash_table_new(hash_pair, NULL);

    FOR_EACH (struct device, device, analysis->job->devices)
        g_ptr_array_add(overlaps, heaviest_overlap(model, device->id, weigh_allocating, &loads[device->id]));
    FOR_EACH (struct device, device, analysis->job->devices)
        find_pile(analysis, device, overlaps->pdata[device->id], loads);
    FOR_EACH (struct process_state, process, model->processes)
        if (process && allocates_at_all(process))
            FOR_EACH (struct thread_state, thread, process->threads)
                find_strays(analysis, merged, thread);
}
