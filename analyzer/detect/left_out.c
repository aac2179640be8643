#include "detect/left_out.h"

#include "model/folded.h"

enum {
    ROOM_PART = 4,
};

static uint64_t kept_bytes(const struct load *load, const struct process *process)
{
    uint64_t bytes = 0;

    FOR_EACH_VALUE (const struct thread_bytes, holder, load->threads)
        bytes += holder->thread->process == process ? holder->bytes : 0;
    return bytes;
}

/* The history has only the highest level of each stretch, so this can be too much. */
static uint64_t most_left_out(const struct process_state *process, const struct failure *failure)
{
    if (process->process == failure->thread->process || process->process->start_time >= failure->event.time ||
        !process_is_coarse_at(process->process, failure->event.time) || !process->threads->len)
        return 0;
    uint64_t most = folded_most_held_near(process, failure->device, failure->event.time);

    return most - MIN(most, kept_bytes(failure->load, process->process));
}

/* Returns how much of the device could be blocks that no trace has. They pass for the driver's own where it
 * lists the processes. Where it does not, they pass for a stranger's or for the failing process's context. */
static uint64_t unexplained_bytes(const struct failure *failure, uint64_t capacity)
{
    const struct card_split *card = &failure->load->card;

    if (!card->is_read)
        return capacity - MIN(capacity, failure->held);
    return card->driver - MIN(card->driver, card->in_objects) + (card->is_listed ? 0 : card->other);
}

static struct load *copy_load(struct load *load)
{
    struct load *copy = g_rc_box_dup(sizeof *load, load);

    copy->sites = g_array_ref(load->sites);
    copy->threads = g_array_copy(load->threads);
    copy->tenants = load->tenants ? g_array_ref(load->tenants) : NULL;
    copy->idle.pins = load->idle.pins ? g_array_ref(load->idle.pins) : NULL;
    return copy;
}

/* No fold says which thread had the blocks, so they go to the process's largest holder or its first thread.
 */
static void add_holding(GArray *holders, const struct process_state *process, uint64_t bytes)
{
    const struct thread_state *first = process->threads->pdata[0];

    FOR_EACH_VALUE (struct thread_bytes, holder, holders) {
        if (holder->thread->process == process->process) {
            holder->bytes += bytes;
            return;
        }
    }
    g_array_append_vals(holders, &(struct thread_bytes){.thread = first->thread, .bytes = bytes}, 1);
}

static void add_to_figures(struct failure *failure, uint64_t bytes)
{
    struct card_split *card = &failure->load->card;
    uint64_t of_others = card->is_listed ? 0 : MIN(card->other, bytes);

    failure->held += bytes;
    failure->demand += bytes;
    failure->load->bytes += bytes;
    card->blocks += bytes;
    card->other -= of_others;
    card->driver -= MIN(card->driver, bytes - of_others);
}

const struct process *failure_with_left_out(struct analysis *analysis, const struct failure *failure,
                                            struct failure *whole)
{
    uint64_t capacity = analysis_capacity(analysis, job_device(analysis->job, failure->device));
    uint64_t unexplained = unexplained_bytes(failure, capacity), together = 0, most = 0;
    g_autoptr(load_t) load = copy_load(failure->load);
    const struct process *largest = NULL;

    FOR_EACH (const struct process_state, process, analysis->model->processes) {
        uint64_t bytes = process ? MIN(most_left_out(process, failure), unexplained - together) : 0;
        if (!bytes)
            continue;
        add_holding(load->threads, process, bytes);
        together += bytes;
        largest = bytes > most ? process->process : largest;
        most = MAX(most, bytes);
    }
    if (failure->demand >= capacity || together <= (capacity - failure->demand) / ROOM_PART)
        return NULL;
    g_array_sort(load->threads, most_bytes_first);
    *whole = *failure;
    whole->load = g_steal_pointer(&load);
    add_to_figures(whole, together);
    return largest;
}
