/* The table of ranges. */
#include "render/json_parts.h"
#include "render/prose.h"
#include "render/range_lines.h"
#include "render/render.h"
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

static void say_row(GString *text, const struct range_row *row, const struct range_lines *lines)
{
    say(text, "%9s  %11s  %9s  %11s  ", COUNT_TEXT(row->count, ""), COUNT_TEXT(row->use.allocations, ""),
        SIZE_TEXT(row->use.peak_bytes), SIZE_TEXT(row->use.left_bytes));
    if (lines->by_name) {
        say_sparkline(text, g_hash_table_lookup(lines->by_name, row->name), SPARKLINE_WIDTH);
        say(text, "  ");
    }
    say_shortened(text, *row->name ? row->name : "(no name)", LONGEST_NAME);
    if (row->unfinished && row->count == 1)
        say(text, "  (still open)");
    else if (row->unfinished)
        say(text, "  (%s still open)", COUNT_TEXT(row->unfinished, ""));
    end_line(text);
}

static void say_table(FILE *out, GString *text, struct analysis *analysis, guint count)
{
    g_autoptr(GPtrArray) rows = range_table_rows(analysis->range_table, MOST_ROWS);
    struct range_lines lines =
        is_terminal(out) ? range_lines_record(analysis, rows) : (struct range_lines){0};
    size_t start = text->len;

    say(text, "%9s  %11s  %9s  %11s  ", "runs", "allocations", "peak", "left behind");
    if (lines.by_name)
        say(text, "%-*s  ", SPARKLINE_WIDTH, "when");
    say(text, "range");
    paint(out, text, start, STYLE_HEADING);
    end_line(text);
    FOR_EACH (struct range_row, row, rows)
        say_row(text, row, &lines);
    if (lines.by_name) {
        say(text, "%46s  ", "memory over time");
        say_sparkline(text, lines.memory, SPARKLINE_WIDTH);
        say(text, "  %s", DURATION_TEXT(lines.end - lines.start));
        end_line(text);
    }
    range_lines_clear(&lines);
    if (count > MOST_ROWS)
        g_string_append_printf(text, "and %s with lower figures, which --format json lists\n",
                               COUNT_TEXT(count - MOST_ROWS, "more range"));
    g_string_append(text, "\nThe peak is the most that one run added to what was live at its start.\n"
                          "Left behind is what the runs made and had not freed by their own end, summed.\n");
}

void render_ranges_text(FILE *out, struct analysis *analysis)
{
    g_autoptr(GString) text = g_string_new("");
    g_autoptr(GPtrArray) rows = range_table_rows(analysis->range_table, G_MAXUINT);

    say_processes(text, analysis);
    end_line(text);
    if (rows->len)
        say_table(out, text, analysis, rows->len);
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
    g_autoptr(GPtrArray) rows = range_table_rows(analysis->range_table, G_MAXUINT);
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
