/* In which ranges the blocks of a peak were made. */
#include "detect/peak.h"
#include "read/stream.h"

static int largest_first(gconstpointer left, gconstpointer right)
{
    return DESCENDING(((const struct range_bytes *)left)->bytes, ((const struct range_bytes *)right)->bytes);
}

static void sum_by_range(const struct analysis *analysis, const struct model *model, struct peak *peak)
{
    g_autoptr(GHashTable) positions = g_hash_table_new(NULL, NULL); /* counted from 1 */

    FOR_EACH_BLOCK (block, model) {
        const struct site *site = block->site;
        if (!block->accounted || !site->on_device || site->device != peak->device->id ||
            site->process->ended || !site_is_backed(site) ||
            ((const struct site *)analysis->model->sites->pdata[site->index])->tenant)
            continue;
        const char *name =
            block_details(block)->range ? model_range(model, block_details(block)->range)->name : NULL;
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
    struct model *model = model_new(analysis->job, &analysis->options.selection);
    struct stream stream;
    struct batch batch;

    stream_start(&stream, analysis->job);
    while (stream_next(&stream, &batch)) {
        for (const struct event *event = batch.events; event < batch.events + batch.count; event++) {
            model_apply(model, batch.process, event);
            FOR_EACH (struct peak, peak, peaks)
                if (peak->event == model->events)
                    sum_by_range(analysis, model, peak);
        }
    }
    stream_finish(&stream);
    model_free(model);
}
