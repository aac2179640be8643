/* The live view as lines of text: the same for the screen and for a snapshot. */
#include "read/folded.h"
#include "render/prose.h"
#include "text/progress.h"
#include "text/units.h"
#include "top/top.h"

enum {
    BAR_WIDTH = 10,
    WIDEST_HISTORY = 60,
    NEARLY_FULL_PERCENT = 90,
    MOST_NAMED_SITES = 64,
    SNAPSHOT_ROWS = 10,
};

enum section_id {
    DEVICES,
    FINDINGS,
    BIGGEST_SITES,
    GROWING_SITES,
    POOLS,
    BIGGEST_PROCESSES,
    BIGGEST_THREADS,
    GROWING_THREADS,
    SECTION_COUNT,
};

/* A site, or with `thread` a thread. */
struct row {
    const struct thread *thread;
    const struct site *site; /* the first of those that are merged */
    uint32_t stack;
    uint64_t bytes, growth;
};

static void clear_line(gpointer line)
{
    g_free(((struct line *)line)->text);
}

GArray *new_lines(void)
{
    GArray *lines = g_array_new(false, false, sizeof(struct line));

    g_array_set_clear_func(lines, clear_line);
    return lines;
}

static void add_line(GArray *lines, enum style style, const char *text)
{
    g_array_append_vals(lines, &(struct line){g_strdup(text), style}, 1);
}

static void say_progress(GString *text, const struct job *job)
{
    uint64_t read, whole;

    stream_measure(job, &read, &whole);
    g_autofree char *bar = progress_text("reading", read, whole);
    say(text, "%s", bar);
}

static void add_status(GArray *lines, const struct watch *watch)
{
    const struct job *job = watch->analysis->job;
    const struct totals *totals = &watch->analysis->model->totals;
    const struct process *first = job->processes->pdata[0];
    g_autofree char *name = g_path_get_basename(first->argv->len ? first->argv->pdata[0] : first->trace_path);
    g_autoptr(GString) text = g_string_new("");
    unsigned running = watch_running(watch);
    uint64_t in_pools = 0;

    say(text, "%s: ", name);
    if (watch->stream.size)
        say_progress(text, job);
    else if (watch->is_cut)
        say(text, "%s", end_name(END_CUT));
    else if (job->processes->len > 1)
        say(text, "%u of %s running", running, COUNT_TEXT(job->processes->len, "process"));
    else
        say(text, "%s", end_name(first->end));
    say(text, ", %s, %s, %s", DURATION_TEXT(watch_now(watch)), COUNT_TEXT(totals->allocations, "allocation"),
        COUNT_TEXT(totals->frees, "free"));
    if (totals->failures)
        say(text, ", %s failed", COUNT_TEXT(totals->failures, ""));
    FOR_EACH (struct pool, pool, watch->analysis->model->pools)
        in_pools += pool->figures.allocations;
    if (in_pools)
        say(text, "; pools handed out %s", COUNT_TEXT(in_pools, "block"));
    add_line(lines, STYLE_HEADING, text->str);
}

static int fullest_first(gconstpointer left, gconstpointer right)
{
    const struct device_state *a = *(struct device_state *const *)left,
                              *b = *(struct device_state *const *)right;

    return DESCENDING(a->bytes, b->bytes) ?: DESCENDING(a->peak_bytes, b->peak_bytes)
                                         ?: strverscmp(a->device->label, b->device->label);
}

/* Returns the time that its history covers. */
static uint64_t add_device(GArray *lines, struct watch *watch, const struct device_state *state,
                           unsigned columns)
{
    uint64_t capacity = analysis_capacity(watch->analysis, state->device), peaks[WIDEST_HISTORY], covered = 0;
    double percent = capacity ? 100.0 * (double)state->bytes / (double)capacity : 0;
    g_autoptr(GString) text = g_string_new("");

    say(text, "%-9s %9s", state->device->label, SIZE_TEXT(state->bytes));
    if (capacity)
        say(text, " of %-8s [%-*.*s] %3.0f%%", SIZE_TEXT(capacity), BAR_WIDTH,
            (int)(MIN(percent, 100) * BAR_WIDTH / 100 + 0.5), "##########", percent);
    say(text, "  peak %-8s ", SIZE_TEXT(state->peak_bytes));
    size_t width = MIN(columns - MIN(columns, text->len), WIDEST_HISTORY);
    if (width) {
        /* After the end, it stays as it was at the last change. */
        covered = history_peaks(watch->analysis->history, state->device->id,
                                watch_has_ended(watch) ? 0 : watch_now(watch), peaks, width);
        say_sparkline(text, peaks, width);
    }
    add_line(lines, percent >= NEARLY_FULL_PERCENT ? STYLE_BAD : STYLE_PLAIN, g_strchomp(text->str));
    return covered;
}

static void add_devices(GArray *lines, struct watch *watch, unsigned columns)
{
    g_autoptr(GPtrArray) devices = g_ptr_array_new();
    uint64_t covered = 0;

    FOR_EACH (struct device_state, device, watch->analysis->model->devices)
        if (device && (device->touched || device->peak_bytes))
            g_ptr_array_add(devices, device);
    g_ptr_array_sort(devices, fullest_first);
    FOR_EACH (struct device_state, device, devices) {
        uint64_t length = add_device(lines, watch, device, columns);
        covered = MAX(covered, length);
    }
    g_autofree char *title = covered ? g_strdup_printf("Devices, with their last %s", DURATION_TEXT(covered))
                                     : g_strdup("Devices");
    g_array_prepend_vals(lines, &(struct line){g_steal_pointer(&title), STYLE_HEADING}, 1);
}

static void add_findings(GArray *lines, const struct watch *watch)
{
    add_line(lines, STYLE_HEADING, "Findings");
    FOR_EACH_VALUE (const struct line, finding, watch->findings)
        add_line(lines, finding->style, finding->text);
    FOR_EACH (struct process, process, watch->analysis->job->processes) {
        g_autoptr(GString) text = g_string_new("");
        if (!process->gap)
            continue;
        say(text, "warning: %s is incomplete: %s", process->trace_path, process->gap);
        add_line(lines, STYLE_UNSURE, text->str);
    }
    if (lines->len == 1)
        add_line(lines, STYLE_PLAIN, "none so far");
    uint64_t coarse_until = job_coarse_until(watch->analysis->job);
    if (coarse_until) {
        g_autofree char *text = g_strdup_printf(
            "warning: the run's first %s are coarse, and not judged for thrash", DURATION_TEXT(coarse_until));
        add_line(lines, STYLE_UNSURE, text);
    }
}

static int biggest_first(gconstpointer left, gconstpointer right)
{
    return DESCENDING(((const struct row *)left)->bytes, ((const struct row *)right)->bytes);
}

static int fastest_first(gconstpointer left, gconstpointer right)
{
    return DESCENDING(((const struct row *)left)->growth, ((const struct row *)right)->growth);
}

static void merge_sites(GArray *rows)
{
    g_autoptr(GHashTable) firsts = g_hash_table_new(hash_pair, NULL);
    guint kept = 0;

    FOR_EACH_VALUE (struct row, row, rows) {
        gpointer key = pair_key(row->site->heap ? row->site->heap->pool->number : 0, row->stack);
        struct row *first = g_hash_table_lookup(firsts, key);
        if (first) {
            first->bytes += row->bytes;
            first->growth += row->growth;
        } else {
            first = &g_array_index(rows, struct row, kept++);
            *first = *row;
            g_hash_table_insert(firsts, key, first);
        }
    }
    g_array_set_size(rows, kept);
}

/* Once the run is over nothing is held, so the tables go back to each device's peak. */
static GArray *site_rows(const struct watch *watch, GCompareFunc order)
{
    struct model *model = watch->analysis->model;
    GArray *rows = g_array_new(false, false, sizeof(struct row));
    uint64_t now = watch_now(watch);
    bool has_ended = watch_has_ended(watch);

    FOR_EACH (struct site, site, model->sites) {
        struct row row = {NULL, site, site->stack, site->level.bytes,
                          growth_rate(watch->site_gains, site->index, now)};
        if (has_ended)
            row = (struct row){
                NULL, site, site->stack,
                site->on_device ? level_at_peak(&site->level, model_device(model, site->device)) : 0, 0};
        if (row.bytes)
            g_array_append_val(rows, row);
    }
    merge_sites(rows);
    g_array_sort(rows, order);
    g_array_set_size(rows, MIN(rows->len, MOST_NAMED_SITES));
    FOR_EACH_VALUE (struct row, row, rows)
        row->stack = symbols_canonical(watch->analysis->symbols, row->stack);
    merge_sites(rows);
    return rows;
}

static GArray *thread_rows(const struct watch *watch)
{
    struct model *model = watch->analysis->model;
    GArray *rows = g_array_new(false, false, sizeof(struct row));
    uint64_t now = watch_now(watch);
    bool has_ended = watch_has_ended(watch);

    FOR_EACH (struct thread_state, state, model->threads) {
        if (!state)
            continue;
        struct row row = {.thread = state->thread};
        if (!state->process->ended)
            row.growth = growth_rate(watch->thread_gains, state_at, now);
        for (const struct share *share = state->shares; share; share = share->next)
            row.bytes += has_ended ? level_at_peak(&share->level, model_device(model, share->device))
                                   : share->level.bytes;
        if (row.bytes)
            g_array_append_val(rows, row);
    }
    return rows;
}

static void add_table(GArray *lines, const struct watch *watch, const char *title, bool of_sites,
                      GCompareFunc order)
{
    g_autoptr(GArray) rows = of_sites ? site_rows(watch, order) : thread_rows(watch);

    g_array_sort(rows, order);
    g_array_set_size(rows, MIN(rows->len, MOST_NAMED_SITES));
    g_autofree char *heading = g_strconcat(title, watch_has_ended(watch) ? " at the peak" : NULL, NULL);
    add_line(lines, STYLE_HEADING, heading);
    FOR_EACH_VALUE (const struct row, row, rows) {
        if (order == fastest_first && !row->growth)
            break;
        g_autofree char *growth = row->growth ? g_strdup_printf("+%s/s", SIZE_TEXT(row->growth)) : NULL,
                        *place = of_sites ? symbols_describe_with_caller(watch->analysis->symbols, row->stack)
                                          : NULL;
        g_autoptr(GString) text = g_string_new("");
        say(text, "%9s %12s  ", SIZE_TEXT(row->bytes), growth ?: "");
        if (row->site)
            say_pool_of_site(text, site_pool(row->site), site_idle_in(row->site));
        say(text, "%s", place ?: "");
        if (row->thread)
            say_thread(text, watch->analysis->job, row->thread);
        if (row->thread && *row->thread->name)
            say(text, ", tid %u", row->thread->tid);
        add_line(lines, STYLE_PLAIN, text->str);
    }
}

static void add_processes(GArray *lines, const struct watch *watch)
{
    if (watch->analysis->job->processes->len < 2)
        return;
    g_autoptr(GArray) rows = thread_rows(watch),
                      threads = g_array_new(false, false, sizeof(struct thread_bytes));
    FOR_EACH_VALUE (const struct row, row, rows)
        g_array_append_vals(threads, &(struct thread_bytes){row->thread, row->bytes, false}, 1);
    g_autoptr(GArray) sums = sum_by_process(threads);
    g_array_set_size(sums, MIN(sums->len, MOST_NAMED_SITES));
    add_line(lines, STYLE_HEADING,
             watch_has_ended(watch) ? "Biggest processes at the peak" : "Biggest processes");
    FOR_EACH_VALUE (const struct process_bytes, sum, sums) {
        g_autoptr(GString) text = g_string_new("");
        say(text, "%9s %12s  ", SIZE_TEXT(sum->bytes), "");
        say_process_name(text, sum->process);
        add_line(lines, STYLE_PLAIN, text->str);
    }
}

static void add_pools(GArray *lines, const struct watch *watch)
{
    const struct model *model = watch->analysis->model;
    bool has_ended = watch_has_ended(watch);

    add_line(lines, STYLE_HEADING, has_ended ? "Pools, at their most" : "Pools");
    FOR_EACH (struct pool, pool, model->pools) {
        FOR_EACH (struct pool_device, place, pool->devices) {
            uint64_t used = has_ended ? place->figures.peak_used : place->figures.used;
            uint64_t reserved = has_ended ? pool_peak_reserved(&place->figures) : place->figures.reserved;
            if ((!used && !reserved) || lines->len > MOST_NAMED_SITES)
                continue;
            g_autoptr(GString) text = g_string_new("");
            say(text, "%9s used of %s reserved  \"%s\" on %s", SIZE_TEXT(used), SIZE_TEXT(reserved),
                pool->name, pool_device_label(model->job, place));
            add_line(lines, STYLE_PLAIN, text->str);
        }
    }
}

/* The sections take turns at the rows. A section's first row comes with its title. */
static void share_out_rows(GArray *const *sections, guint *shown, unsigned rows)
{
    for (unsigned before = rows + 1; rows < before;) {
        before = rows;
        for (unsigned id = 0; id < SECTION_COUNT; id++) {
            unsigned more = shown[id] ? 1 : 2;
            if (more <= rows && shown[id] + more <= sections[id]->len) {
                shown[id] += more;
                rows -= more;
            }
        }
    }
}

GArray *top_lines(struct watch *watch, unsigned rows, unsigned columns)
{
    GArray *lines = new_lines(), *sections[SECTION_COUNT];
    guint shown[SECTION_COUNT] = {0};

    for (unsigned id = 0; id < SECTION_COUNT; id++)
        sections[id] = new_lines();
    add_status(lines, watch);
    add_devices(sections[DEVICES], watch, columns);
    add_findings(sections[FINDINGS], watch);
    add_table(sections[BIGGEST_SITES], watch, "Biggest sites", true, biggest_first);
    add_table(sections[GROWING_SITES], watch, "Fastest-growing sites", true, fastest_first);
    add_pools(sections[POOLS], watch);
    add_processes(sections[BIGGEST_PROCESSES], watch);
    add_table(sections[BIGGEST_THREADS], watch, "Biggest threads", false, biggest_first);
    add_table(sections[GROWING_THREADS], watch, "Fastest-growing threads", false, fastest_first);
    share_out_rows(sections, shown, rows ? rows - 1 : G_MAXINT);
    for (unsigned id = 0; id < SECTION_COUNT; id++) {
        guint count = rows || id <= FINDINGS ? shown[id] : MIN(shown[id], 1 + SNAPSHOT_ROWS);
        if (count && !rows)
            add_line(lines, STYLE_PLAIN, "");
        for (guint i = 0; i < count; i++) {
            const struct line *line = &g_array_index(sections[id], struct line, i);
            g_autofree char *text =
                i || count == sections[id]->len || id > FINDINGS
                    ? g_strdup(line->text)
                    : g_strdup_printf("%s (%u of %u)", line->text, count - 1, sections[id]->len - 1);
            add_line(lines, line->style, text);
        }
        g_array_unref(sections[id]);
    }
    return lines;
}
