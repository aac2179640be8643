#include "detect/crowd.h"

#include "text/units.h"

/* A thread that stands in for another does the main thread's work, as in a backward pass. */
static bool is_worker(const struct thread *thread)
{
    return thread->tid != thread->process->pid && !thread->stands_in;
}

/* At a failure, most workers are only part of the way to their peak. */
static uint64_t need_of_worker(struct model *model, const struct thread_bytes *holder, uint32_t device)
{
    for (const struct share *share = model_thread(model, holder->thread->id)->shares; share;
         share = share->next)
        if (share->device == device)
            return MAX(holder->bytes, share_peak_demand(share));
    return holder->bytes;
}

/* A main thread that holds about as much as the workers is one of them. Any other holds what they share. */
struct crowd crowd_of_threads(struct model *model, const GArray *holders, const struct device *device,
                              uint64_t capacity)
{
    struct crowd crowd = {device, capacity, .is_of_processes = false};
    uint64_t largest = 0;

    FOR_EACH_VALUE (const struct thread_bytes, holder, holders) {
        if (!is_worker(holder->thread))
            continue;
        crowd.count++;
        largest = MAX(largest, holder->bytes);
        crowd.worker_bytes = MAX(crowd.worker_bytes, need_of_worker(model, holder, device->id));
    }
    uint64_t least = largest - largest / 4, most = largest + largest / 4;
    FOR_EACH_VALUE (const struct thread_bytes, holder, holders) {
        if (is_worker(holder->thread))
            continue;
        if (holder->thread->stands_in || holder->bytes < least || holder->bytes > most)
            crowd.common_bytes += holder->bytes;
        else
            crowd.count++;
    }
    return crowd;
}

/* A process needs its own peak, which has its pools' idle memory. Its holders come to more than that if they
 * count a request that failed, or peaks that did not meet. */
struct crowd crowd_of_processes(struct model *model, const GArray *holders, const struct device *device,
                                uint64_t capacity)
{
    struct crowd crowd = {device, capacity, .is_of_processes = true};
    g_autoptr(GHashTable) sums = g_hash_table_new(NULL, NULL);

    FOR_EACH_VALUE (const struct thread_bytes, holder, holders) {
        struct process_state *process = model_process(model, holder->thread->process);
        const struct footprint *footprint = process_footprint(process, (uint16_t)device->id);
        uint64_t sum = GPOINTER_TO_SIZE(g_hash_table_lookup(sums, process)) + holder->bytes;

        g_hash_table_insert(sums, process, GSIZE_TO_POINTER(sum));
        crowd.worker_bytes = MAX(crowd.worker_bytes, MAX(sum, footprint ? footprint->peak_bytes : 0));
    }
    crowd.count = g_hash_table_size(sums);
    return crowd;
}

char *crowd_describe(const struct crowd *crowd)
{
    uint64_t count = crowd_fitting(crowd);

    return g_strdup_printf("At %s each, %s %s", SIZE_TEXT(crowd->worker_bytes),
                           COUNT_TEXT(count, crowd->is_of_processes ? "such process" : "such thread"),
                           count == 1 ? "fits" : "fit");
}
