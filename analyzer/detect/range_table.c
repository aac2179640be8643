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
    row->count++;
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

void range_table_free(struct range_table *table)
{
    if (!table)
        return;
    g_ptr_array_unref(table->rows);
    g_hash_table_unref(table->by_name);
    g_free(table);
}
