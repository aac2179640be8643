/* The exports that have a line for each site: folded stacks and CSV. */
#include <inttypes.h>

#include "render/export.h"
#include "render/prose.h"
#include "text/progress.h"

/* Outermost first. The separator cannot be escaped, so a name's own become colons. */
static void say_folded(GString *text, struct symbols *symbols, const struct site *site, enum measure measure)
{
    const GArray *frames = symbols_of(symbols, site->stack);

    for (guint i = frames->len; i--;) {
        const struct symbol *symbol = &g_array_index(frames, struct symbol, i);
        g_autofree char *name = symbol->function ? g_strdup(symbol->function) : symbol_location(symbol);
        say(text, "%s;", g_strdelimit(name, ";", ':'));
    }
    g_autofree char *last = usage_box_name(symbols_job(symbols), site, measure);
    say(text, "%s", g_strdelimit(last, ";", ':'));
}

static int by_text(gconstpointer left, gconstpointer right, gpointer unused)
{
    (void)unused;
    return strcmp(left, right);
}

static gboolean write_folded(gpointer stack, gpointer bytes, gpointer out)
{
    fprintf(out, "%s %zu\n", (const char *)stack, GPOINTER_TO_SIZE(bytes));
    return false;
}

void export_folded(FILE *out, struct analysis *analysis, enum measure measure)
{
    g_autoptr(GArray) usages = usage_collect(analysis->model);
    g_autoptr(GTree) lines = g_tree_new_full(by_text, NULL, g_free, NULL);
    guint done = 0;

    FOR_EACH_VALUE (const struct usage, usage, usages) {
        progress_show("naming", done++, usages->len);
        if (!usage->bytes[measure])
            continue;
        GString *text = g_string_new("");
        say_folded(text, analysis->symbols, usage->site, measure);
        size_t bytes = GPOINTER_TO_SIZE(g_tree_lookup(lines, text->str)) + usage->bytes[measure];
        g_tree_insert(lines, g_string_free(text, false), GSIZE_TO_POINTER(bytes));
    }
    progress_wipe();
    g_tree_foreach(lines, write_folded, out);
}

/* Quotes do not keep a spreadsheet from running a formula; an apostrophe does. */
static void write_cell(FILE *out, const char *content, const char *separator)
{
    g_autoptr(GString) text = g_string_new("");

    say(text, "%s", content);
    char first = text->str[strspn(text->str, " ")];
    g_string_replace(text, "\"", "\"\"", 0);
    fprintf(out, "\"%s%s\"%s", first && strchr("=+-@", first) ? "'" : "", text->str, separator);
}

static void write_row(FILE *out, struct analysis *analysis, const struct usage *usage)
{
    const struct site *site = usage->site;
    const GArray *frames = symbols_of(analysis->symbols, site->stack);
    const struct symbol *own =
        frames->len ? &g_array_index(frames, struct symbol, first_user_frame(frames)) : &(struct symbol){0};
    g_autoptr(GString) stack = g_string_new("");

    write_cell(out, own->function ?: "", ",");
    write_cell(out, own->file ?: own->module ?: "", ",");
    if (own->line)
        fprintf(out, "%u", own->line);
    fputc(',', out);
    write_cell(out, job_call(analysis->job, site->call)->name, ",");
    write_cell(out, site->on_device ? job_device(analysis->job, site->device)->label : "host", ",");
    fprintf(out, "%u,", site->process->process->pid);
    for (unsigned measure = 0; measure <= MEASURE_RECLAIMED; measure++)
        fprintf(out, "%" PRIu64 ",%" PRIu64 ",", usage->blocks[measure], usage->bytes[measure]);
    say_folded(stack, analysis->symbols, site, MEASURE_ALLOCATED);
    write_cell(out, stack->str, ",");
    write_cell(out, site_pool(site) ?: "", ",");
    write_cell(out, site_idle_in(site) ?: "", ",");
    fprintf(out, "%" PRIu64 ",%" PRIu64 "\r\n", usage->blocks[MEASURE_POOLED], usage->bytes[MEASURE_POOLED]);
}

static int most_allocated_first(gconstpointer left, gconstpointer right)
{
    const struct usage *a = *(struct usage *const *)left, *b = *(struct usage *const *)right;

    return DESCENDING(a->bytes[MEASURE_ALLOCATED] + a->bytes[MEASURE_POOLED],
                      b->bytes[MEASURE_ALLOCATED] + b->bytes[MEASURE_POOLED]);
}

void export_csv(FILE *out, struct analysis *analysis)
{
    g_autoptr(GArray) usages = usage_collect(analysis->model);
    g_autoptr(GHashTable) merged = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    guint done = 0;

    FOR_EACH_VALUE (struct usage, usage, usages) {
        const struct site *site = usage->site;
        progress_show("naming", done++, usages->len);
        char *key = g_strdup_printf("%u %u %d %u", symbols_canonical(analysis->symbols, site->stack),
                                    site_origin(site), site->on_device ? site->device : -1,
                                    site->process->process->id);
        struct usage *row = g_hash_table_lookup(merged, key);
        g_hash_table_insert(merged, key, row ?: usage);
        if (row)
            usage_add(row, usage);
        else
            g_ptr_array_add(rows, usage);
    }
    progress_wipe();
    g_ptr_array_sort(rows, most_allocated_first);
    fputs("function,file,line,call,device,pid,allocations,allocated_bytes,peak_count,peak_bytes,live_count,"
          "live_bytes,reclaimed_count,reclaimed_bytes,stack,pool,idle_in_pool,pooled_count,pooled_bytes\r\n",
          out);
    for (guint i = 0; i < rows->len; i++) {
        progress_show_writing(out, i, rows->len);
        write_row(out, analysis, rows->pdata[i]);
    }
}
