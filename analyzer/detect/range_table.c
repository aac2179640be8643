#include "detect/range_table.h"

static void range_began(void *state, struct model *model, const struct range_run *run)
{
    struct range_table *table = state;
    const char *name = run->range->name;

    (void)model;
    if (g_hash_table_contains(table->by_name, name))
        return;
    struct range_row *row = g_new0(struct range_row, 1);
    row->name = name;
    g_ptr_array_add(table->rows, row);
    g_hash_table_insert(table->by_name, (gpointer)name, row);
}

static void range_ended(void *state, struct model *model, const struct range_run *run)
{
    struct range_row *row = g_hash_table_lookup(((struct range_table *)state)->by_name, run->range->name);

    (void)model;
    if (!range_run_is_selected(run))
        return;
    row->first_start = row->count++ ? MIN(row->first_start, run->start_time) : run->start_time;
    row->last_end = MAX(row->last_end, run->end_time);
    row->unfinished += run->is_unfinished;
    row->time += run->end_time - run->start_time;
    row->use.allocations += run->use.allocations;
    row->use.allocated_bytes += run->use.allocated_bytes;
    row->use.peak_bytes = MAX(row->use.peak_bytes, run->use.peak_bytes);
    row->use.left_count += run->use.left_count;
    row->use.left_bytes += run->use.left_bytes;
}

struct range_table *range_table_start(struct model *model)
{
    struct range_table *table = g_new(struct range_table, 1);

    *table = (struct range_table){g_ptr_array_new_with_free_func(g_free), g_hash_table_new(NULL, NULL)};
    range_use_start(model);
    model_observe(model, (struct observer){table, .range_began = range_began, .range_ended = range_ended});
    return table;
}

static int highest_peak_first(gconstpointer left, gconstpointer right)
{
    return DESCENDING((*(struct range_row *const *)left)->use.peak_bytes,
                      (*(struct range_row *const *)right)->use.peak_bytes);
}

static int most_left_first(gconstpointer left, gconstpointer right)
{
    return DESCENDING((*(struct range_row *const *)left)->use.left_bytes,
                      (*(struct range_row *const *)right)->use.left_bytes);
}

/* Returns the set of `most` of the rows, which it sorts. */
static GHashTable *choose_rows(GPtrArray *rows, guint most)
{
    GHashTable *chosen = g_hash_table_new(NULL, NULL);

    g_ptr_array_sort(rows, most_left_first);
    FOR_EACH (struct range_row, row, rows)
        if (row_at < most / 2 && row->use.left_bytes)
            g_hash_table_add(chosen, row);
    g_ptr_array_sort(rows, highest_peak_first);
    FOR_EACH (struct range_row, row, rows)
        if (g_hash_table_size(chosen) < most)
            g_hash_table_add(chosen, row);
    return chosen;
}

GPtrArray *range_table_rows(const struct range_table *table, guint most)
{
    GPtrArray *rows = g_ptr_array_new();

    FOR_EACH (struct range_row, row, table->rows)
        if (row->count)
            g_ptr_array_add(rows, row);
    if (rows->len <= most)
        return rows;
    g_autoptr(GHashTable) chosen = choose_rows(rows, most);
    g_ptr_array_set_size(rows, 0);
    FOR_EACH (struct range_row, row, table->rows)
        if (g_hash_table_contains(chosen, row))
            g_ptr_array_add(rows, row);
    return rows;
}

void range_table_free(struct range_table *table)
{
    if (!table)
        return;
    g_ptr_array_unref(table->rows);
    g_hash_table_unref(table->by_name);
    g_free(table);
}
