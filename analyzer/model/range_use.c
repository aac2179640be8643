/* What each run of a range allocates, adds at most, and leaves behind.
 *
 * The open runs of a thread or a process divide its time into stretches. An event changes only the latest
 * stretch, and the one in which its block was made, so deep nesting costs no more. A run that ends adds up
 * the stretches from its own on, and hands its own to the run before it. */
#include "model/internal.h"

enum {
    OWN,
    WAITERS,
    PROCESS,
    LIST_COUNT,
};

/* The lists of open runs that a live block counts in. Any may be NULL. */
struct counted {
    GArray *lists[LIST_COUNT];
    bool counts;
};

static struct counted *counted_of(struct model *model, const struct block *block)
{
    GArray *all = model->ranges.counted;
    guint index = block_index(&model->blocks, block);

    if (index >= all->len)
        g_array_set_size(all, index + 1);
    return &g_array_index(all, struct counted, index);
}

static struct range_stretch *latest_stretch(GArray *open)
{
    return open && open->len ? &g_array_index(open, struct range_run, open->len - 1).stretch : NULL;
}

/* Returns the stretch in which the block was made, or NULL if it is older than all the open runs. */
static struct range_stretch *stretch_of_birth(GArray *open, const struct block *block)
{
    guint low = 0, high = open ? open->len : 0;

    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(open, struct range_run, middle).ordinal < block->born.ordinal)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &g_array_index(open, struct range_run, low - 1).stretch : NULL;
}

/* A peak is only taken before a free, by when a pool has nearly always divided the slab that it has just
 * bought. */
static void take_off(struct range_stretch *stretch, uint64_t bytes)
{
    stretch->recent_peak = MAX(stretch->recent_peak, stretch->added);
    stretch->added -= (int64_t)bytes;
}

static void note_driver_block(struct range_stretch *stretch)
{
    stretch->earlier_peak = MAX(stretch->earlier_peak, stretch->recent_peak);
    stretch->recent_peak = 0;
    stretch->has_driver_block = true;
}

static void count_in(GArray *open, const struct block *block, bool held)
{
    struct range_stretch *latest = latest_stretch(open), *birth = stretch_of_birth(open, block);

    if (latest && held && !block->site->heap)
        note_driver_block(latest);
    if (latest && held)
        latest->added += (int64_t)block_bytes(block);
    else if (latest)
        take_off(latest, block_bytes(block));
    if (birth) {
        birth->use.left_count += held ? 1 : UINT64_MAX;
        birth->use.left_bytes += held ? block_bytes(block) : -block_bytes(block);
    }
}

static GArray *list_of_process(const struct process_state *process)
{
    return process->ranges ? process->ranges->open : NULL;
}

static void accounted(void *state, struct model *model, const struct block *block, bool held)
{
    struct counted *counted = counted_of(model, block);

    (void)state;
    if (held) {
        struct thread_state *thread = block_details(block)->share->thread,
                            *waiter = ranges_waiter(model, thread, block->site->stack);
        *counted = (struct counted){{ranges_open_on(thread), waiter ? ranges_open_on(waiter) : NULL},
                                    .counts = !block_tenant(block)};
    }
    counted->lists[PROCESS] = list_of_process(block->site->process);
    for (unsigned list = 0; counted->counts && list < LIST_COUNT; list++)
        count_in(counted->lists[list], block, held);
}

static void allocated(void *state, struct model *model, const struct block *block, const struct event *event)
{
    const struct counted *counted = counted_of(model, block);

    (void)state, (void)event;
    for (unsigned list = 0; counted->counts && list < LIST_COUNT; list++) {
        struct range_stretch *latest = latest_stretch(counted->lists[list]);
        if (latest) {
            latest->use.allocations++;
            latest->use.allocated_bytes += block->size;
        }
    }
}

/* A thread that frees what another had made before its ranges began has that much more room in them. */
static void freed(void *state, struct model *model, const struct block *block, const struct event *event)
{
    const struct counted *counted = block ? counted_of(model, block) : NULL;

    (void)state;
    if (!counted || !counted->counts)
        return;
    struct thread_state *thread = model_thread(model, event->thread),
                        *waiter = ranges_waiter(model, thread, event->stack);
    GArray *lists[] = {thread->open_ranges, waiter ? waiter->open_ranges : NULL};
    for (size_t list = 0; list < G_N_ELEMENTS(lists); list++) {
        GArray *open = lists[list];
        if (latest_stretch(open) && open != counted->lists[OWN] && open != counted->lists[WAITERS] &&
            !stretch_of_birth(open, block))
            take_off(latest_stretch(open), block->size);
    }
}

/* The runs that are still open never had the slab. One that has ended keeps it: that run did leave it behind.
 */
static void became_slab(void *state, struct model *model, const struct block *block)
{
    struct counted *counted = counted_of(model, block);

    (void)state;
    for (unsigned list = 0; counted->counts && list < LIST_COUNT; list++) {
        struct range_stretch *birth = stretch_of_birth(counted->lists[list], block);
        if (!birth)
            continue;
        birth->use.allocations--;
        birth->use.allocated_bytes -= block->size;
        birth->use.left_count--;
        birth->use.left_bytes -= block->size;
        birth->added -= (int64_t)block->size;
        birth->recent_peak -= (int64_t)block->size;
    }
    counted->counts = false;
}

/* Makes `first` cover `next` too, which came right after it. */
static void extend(struct range_stretch *first, const struct range_stretch *next)
{
    if (next->has_driver_block) {
        note_driver_block(first);
        first->earlier_peak = MAX(first->earlier_peak, first->added + next->earlier_peak);
    }
    first->recent_peak = MAX(first->recent_peak, first->added + next->recent_peak);
    first->added += next->added;
    first->use.allocations += next->use.allocations;
    first->use.allocated_bytes += next->use.allocated_bytes;
    first->use.left_count += next->use.left_count;
    first->use.left_bytes += next->use.left_bytes;
}

struct range_use range_use_close(GArray *open, guint index)
{
    struct range_run *runs = (struct range_run *)(void *)open->data;
    struct range_stretch whole = runs[index].stretch;

    for (guint later = index + 1; later < open->len; later++)
        extend(&whole, &runs[later].stretch);
    if (index)
        extend(&runs[index - 1].stretch, &runs[index].stretch);
    whole.use.peak_bytes = (uint64_t)MAX(whole.earlier_peak, MAX(whole.recent_peak, whole.added));
    return whole.use;
}

void range_use_start(struct model *model)
{
    if (model->ranges.counted)
        return;
    model->ranges.counted = g_array_new(false, true, sizeof(struct counted));
    model_observe(model, (struct observer){.allocated = allocated,
                                           .freed = freed,
                                           .accounted = accounted,
                                           .became_slab = became_slab});
}
