/* The table of ranges. */
#include "detect/range_table.h"
#include "render/json_parts.h"
#include "render/prose.h"
#include "render/render.h"
#include "render/terminal.h"
#include "text/units.h"

enum {
    MOST_ROWS = 40,
    LONGEST_NAME = 200,
};

void render_ranges_begin(FILE *out, struct analysis *analysis)
{
    (void)out;
    analysis->range_table = range_table_start(analysis->model);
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

/* Returns the rows that have a run in the selection. */
static GPtrArray *rows_of(const struct analysis *analysis)
{
    GPtrArray *rows = g_ptr_array_new();

    FOR_EACH (struct range_row, row, analysis->range_table->rows)
        if (row->count)
            g_ptr_array_add(rows, row);
    return rows;
}

/* Returns the set of the rows that a long table shows: half for what they left, and the rest for their peaks.
 */
static GHashTable *choose_rows(GPtrArray *rows)
{
    GHashTable *chosen = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) sorted = g_ptr_array_copy(rows, NULL, NULL);

    g_ptr_array_sort(sorted, most_left_first);
    FOR_EACH (struct range_row, row, sorted)
        if (row_at < MOST_ROWS / 2 && row->use.left_bytes)
            g_hash_table_add(chosen, row);
    g_ptr_array_sort(sorted, highest_peak_first);
    FOR_EACH (struct range_row, row, sorted)
        if (g_hash_table_size(chosen) < MOST_ROWS)
            g_hash_table_add(chosen, row);
    return chosen;
}

static void say_row(GString *text, const struct range_row *row)
{
    say(text, "%9s  %11s  %9s  %11s  ", COUNT_TEXT(row->count, ""), COUNT_TEXT(row->use.allocations, ""),
        SIZE_TEXT(row->use.peak_bytes), SIZE_TEXT(row->use.left_bytes));
    say_shortened(text, *row->name ? row->name : "(no name)", LONGEST_NAME);
    if (row->unfinished && row->count == 1)
        say(text, "  (still open)");
    else if (row->unfinished)
        say(text, "  (%s still open)", COUNT_TEXT(row->unfinished, ""));
    end_line(text);
}

static void say_table(FILE *out, GString *text, GPtrArray *rows)
{
    g_autoptr(GHashTable) chosen = choose_rows(rows);
    size_t start = text->len;

    say(text, "%9s  %11s  %9s  %11s  %s", "runs", "allocations", "peak", "left behind", "range");
    paint(out, text, start, STYLE_HEADING);
    end_line(text);
    FOR_EACH (struct range_row, row, rows)
        if (g_hash_table_contains(chosen, row))
            say_row(text, row);
    if (rows->len > MOST_ROWS)
        g_string_append_printf(text, "and %s with lower figures, which --format json lists\n",
                               COUNT_TEXT(rows->len - MOST_ROWS, "more range"));
    g_string_append(text, "\nThe peak is the most that one run added to what was live at its start.\n"
                          "Left behind is what the runs made and had not freed by their own end, summed.\n");
}

void render_ranges_text(FILE *out, struct analysis *analysis)
{
    g_autoptr(GString) text = g_string_new("");
    g_autoptr(GPtrArray) rows = rows_of(analysis);

    say_processes(text, analysis);
    end_line(text);
    if (rows->len)
        say_table(out, text, rows);
    else if (analysis->range_table->rows->len)
        g_string_append(text, "No range ran in the selected time.\n");
    else
        g_string_append(text,
                        "No range was recorded. Name a stretch of work with gputrace.range() in Python,\n"
                        "gputrace_range_push() in C, NVTX or ROCTx.\n");
    FOR_EACH (const char, warning, analysis->job->warnings) {
        g_string_append(text, warning_at ? "" : "\n");
        say(text, "warning: %s", warning);
        end_line(text);
    }
    fputs(text->str, out);
}

void render_ranges_json(FILE *out, struct analysis *analysis)
{
    g_autoptr(GPtrArray) rows = rows_of(analysis);
    cJSON *document = json_document("ranges", analysis->job),
          *ranges = cJSON_AddArrayToObject(document, "ranges");

    FOR_EACH (struct range_row, row, rows) {
        cJSON *entry = json_append(ranges);
        json_text(entry, "name", row->name);
        json_integer(entry, "count", row->count);
        json_integer(entry, "allocations", row->use.allocations);
        json_integer(entry, "peak_bytes", row->use.peak_bytes);
        json_integer(entry, "left_bytes", row->use.left_bytes);
        json_integer(entry, "left_count", row->use.left_count);
        json_integer(entry, "allocated_bytes", row->use.allocated_bytes);
        json_integer(entry, "time_ns", row->time);
        json_integer(entry, "unfinished", row->unfinished);
    }
    json_integer(document, "extra_pops", analysis->model->ranges.faults.extra_ends);
    json_integer(document, "missing_pops", analysis->model->ranges.faults.missing_ends);
    json_write(out, document, false);
}
