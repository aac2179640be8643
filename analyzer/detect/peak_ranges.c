/* In which ranges the blocks of a peak were made. */
#include "detect/peak.h"
#include "read/stream.h"

struct ranges {
    GHashTable *open;    /* by thread, the names of its open ranges */
    GPtrArray *by_block; /* the name of the range that each was made in */
};

static GPtrArray *open_ranges(struct ranges *ranges, uint32_t thread)
{
    GPtrArray *names = g_hash_table_lookup(ranges->open, GUINT_TO_POINTER(thread));

    if (!names) {
        names = g_ptr_array_new();
        g_hash_table_insert(ranges->open, GUINT_TO_POINTER(thread), names);
    }
    return names;
}

/* An autograd thread has no ranges of its own. The main thread is nearly always the one that waits for it. */
static uint32_t thread_with_ranges(struct model *model, uint32_t id)
{
    const struct thread_state *worker = model_thread(model, id);

    if (!worker->thread->stands_in)
        return id;
    FOR_EACH (struct thread_state, thread, worker->process->threads)
        if (thread->thread->tid == thread->thread->process->pid)
            return thread->thread->id;
    return id;
}

static void allocated(void *state, struct model *model, const struct block *block, const struct event *event)
{
    struct ranges *ranges = state;
    const GPtrArray *names = open_ranges(ranges, thread_with_ranges(model, event->thread));

    *table_entry(ranges->by_block, (uint32_t)(block - model_block(model, 0))) =
        names->len ? names->pdata[names->len - 1] : NULL;
}

static void follow_range(struct ranges *ranges, const struct job *job, const struct event *event)
{
    if (event->operation == OPERATION_RANGE_BEGIN)
        g_ptr_array_add(open_ranges(ranges, event->thread), job->texts->pdata[event->other]);
    if (event->operation != OPERATION_RANGE_END)
        return;
    GPtrArray *names = open_ranges(ranges, event->thread);
    if (names->len)
        g_ptr_array_set_size(names, (gint)names->len - 1);
}

static int largest_first(gconstpointer left, gconstpointer right)
{
    return DESCENDING(((const struct range_bytes *)left)->bytes, ((const struct range_bytes *)right)->bytes);
}

static void sum_by_range(const struct ranges *ranges, const struct analysis *analysis,
                         const struct model *model, struct peak *peak)
{
    g_autoptr(GHashTable) positions = g_hash_table_new(NULL, NULL); /* counted from 1 */

    FOR_EACH_BLOCK (block, model) {
        const struct site *site = block->site;
        if (!block->accounted || !site->on_device || site->device != peak->device->id ||
            site->process->ended || !site_is_backed(site) ||
            ((const struct site *)analysis->model->sites->pdata[site->index])->tenant)
            continue;
        const char *name = *table_entry(ranges->by_block, (uint32_t)(block - model_block(model, 0)));
        guint position = GPOINTER_TO_UINT(g_hash_table_lookup(positions, name));
        if (!position) {
            position = g_array_append_vals(peak->ranges, &(struct range_bytes){.name = name}, 1)->len;
            g_hash_table_insert(positions, (gpointer)name, GUINT_TO_POINTER(position));
        }
        g_array_index(peak->ranges, struct range_bytes, position - 1).bytes += block->size;
        g_array_index(peak->ranges, struct range_bytes, position - 1).count++;
    }
    g_array_sort(peak->ranges, largest_first);
}

void peaks_add_ranges(struct analysis *analysis, GPtrArray *peaks)
{
    g_autoptr(GHashTable) open = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) by_block = g_ptr_array_new();
    struct ranges ranges = {open, by_block};
    struct model *model = model_new(analysis->job, &analysis->options.selection);
    struct stream stream;
    struct batch batch;

    model_observe(model, (struct observer){&ranges, .allocated = allocated});
    stream_start(&stream, analysis->job);
    while (stream_next(&stream, &batch)) {
        for (const struct event *event = batch.events; event < batch.events + batch.count; event++) {
            follow_range(&ranges, analysis->job, event);
            model_apply(model, batch.process, event);
            FOR_EACH (struct peak, peak, peaks)
                if (peak->event == model->events)
                    sum_by_range(&ranges, analysis, model, peak);
        }
    }
    stream_finish(&stream);
    model_free(model);
}
