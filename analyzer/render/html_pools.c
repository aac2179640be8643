/* The page's table of pools, and the history of each. */
#include <inttypes.h>

#include "render/html.h"
#include "render/pool_history.h"

enum {
    MOST_ROWS = 100,
    MOST_HISTORIES = 16,
    MOST_STAYS = 16000,
    LONGEST_NAME = 100,
};

static void name_pool(cJSON *object, const struct job *job, const struct pool *pool,
                      const struct pool_device *place)
{
    cJSON_AddItemToObject(object, "name", page_text(pool->name, LONGEST_NAME));
    cJSON_AddItemToObject(object, "device", page_text(pool_device_label(job, place), LONGEST_NAME));
}

static void add_table(cJSON *document, const struct model *model)
{
    cJSON *list = cJSON_AddArrayToObject(document, "pools");
    guint count = 0;

    FOR_EACH (struct pool, pool, model->pools) {
        FOR_EACH (struct pool_device, place, pool->devices) {
            if (count++ >= MOST_ROWS)
                continue;
            cJSON *object = json_append(list);
            name_pool(object, model->job, pool, place);
            json_integer(object, "allocations", place->figures.allocations);
            json_integer(object, "peakUsed", place->figures.peak_used);
            json_integer(object, "peakReserved", pool_peak_reserved(&place->figures));
            json_integer(object, "used", place->figures.left_used);
            json_integer(object, "reserved", place->figures.left_reserved);
        }
    }
    json_integer(document, "poolCount", count);
}

/* Adds a row to a flat list of numbers. */
static void append_row(GString *list, const int64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(list, "%s%" PRId64, list->len > 1 ? "," : "", numbers[i]);
}

/* Each row has the time, the bytes used and the bytes reserved, as differences from the row before, and then
 * whether the moment is mapped. */
static void add_moments(cJSON *object, const struct pool_history *history)
{
    g_autoptr(GString) list = g_string_new("[");
    cJSON *failures = cJSON_AddArrayToObject(object, "failures");
    struct pool_moment before = {0};
    guint index = 0;

    FOR_EACH_VALUE (const struct pool_moment, moment, history->moments) {
        int64_t row[] = {(int64_t)(moment->time - before.time), (int64_t)(moment->used - before.used),
                         (int64_t)(moment->reserved - before.reserved), moment->is_mapped};
        append_row(list, row, G_N_ELEMENTS(row));
        if (moment->failed_size) {
            cJSON *failure = json_append(failures);
            json_integer(failure, "moment", index);
            json_integer(failure, "bytes", moment->failed_size);
        }
        before = *moment;
        index++;
    }
    cJSON_AddRawToObject(object, "moments", g_string_append_c(list, ']')->str);
}

/* Returns the index of the first moment that has seen so many changes. */
static int64_t moment_index(const GArray *moments, uint64_t changes)
{
    guint low = 0, high = moments->len;

    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(moments, struct pool_moment, middle).changes < changes)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Each row has the distance from the address of the row before, the size, the first moment and the number of
 * moments. Last comes a block's stack, or -1 for a segment, or -2 for a piece of virtual memory. */
static void add_stays(cJSON *object, const struct pool_history *history, struct stack_tree *tree,
                      size_t tree_bytes)
{
    g_autoptr(GString) list = g_string_new("[");
    uint64_t before = history->stays->len ? g_array_index(history->stays, struct stay, 0).address : 0;

    FOR_EACH_VALUE (const struct stay, stay, history->stays) {
        int64_t from = moment_index(history->moments, stay->from);
        int64_t what = stay->is_mapped ? -2 : -1;
        if (!stay->is_segment)
            what = stack_tree_add(tree, stay->stack, tree_bytes);
        /* A segment that reaches above the ceiling would look empty there. */
        uint64_t size = stay->is_segment ? MIN(stay->size, history->ceiling - stay->address) : stay->size;
        int64_t row[] = {(int64_t)(stay->address - before), (int64_t)size, from,
                         moment_index(history->moments, stay->to) - from, what};
        append_row(list, row, G_N_ELEMENTS(row));
        before = stay->address;
    }
    cJSON_AddRawToObject(object, "stays", g_string_append_c(list, ']')->str);
}

void page_add_pools(cJSON *document, struct analysis *analysis, struct stack_tree *tree, size_t tree_bytes)
{
    guint count;
    g_autoptr(GPtrArray) histories = pool_histories_record(analysis, MOST_HISTORIES, MOST_STAYS, &count);
    cJSON *list = cJSON_AddArrayToObject(document, "poolHistories");

    add_table(document, analysis->model);
    json_integer(document, "poolHistoryCount", count);
    FOR_EACH (const struct pool_history, history, histories) {
        if (!history->moments->len)
            continue;
        cJSON *object = json_append(list);
        name_pool(object, analysis->job, history->heap->pool, history->heap->place);
        json_integer(object, "pid", history->heap->process->process->pid);
        cJSON_AddBoolToObject(object, "thinned", history->is_thinned);
        cJSON_AddBoolToObject(object, "madeUp", history->has_made_up_places);
        add_moments(object, history);
        add_stays(object, history, tree, tree_bytes);
    }
}
