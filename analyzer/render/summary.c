/* What ran, the totals, and who held each device at its peak. */
#include "render/card.h"
#include "render/json_parts.h"
#include "render/prose.h"
#include "render/render.h"
#include "render/terminal.h"
#include "text/units.h"

enum {
    MOST_HOLDERS = 5,
    MOST_JSON_HOLDERS = 20,
    MOST_THREADS = 20,
    MOST_MARKS_SHOWN = 10,
};

static uint64_t lost_events(const struct analysis *analysis)
{
    uint64_t lost = 0;

    FOR_EACH (struct process, process, analysis->job->processes)
        lost += process_is_selected(analysis->job, process) ? process->lost_events : 0;
    return lost;
}

static int by_label(gconstpointer left, gconstpointer right)
{
    return strverscmp((*(struct device_state *const *)left)->device->label,
                      (*(struct device_state *const *)right)->device->label);
}

static GPtrArray *used_devices(const struct model *model)
{
    GPtrArray *devices = g_ptr_array_new();

    FOR_EACH (struct device_state, device, model->devices)
        if (device && device->touched)
            g_ptr_array_add(devices, device);
    g_ptr_array_sort(devices, by_label);
    return devices;
}

static void say_totals(GString *text, const struct analysis *analysis)
{
    const struct totals *totals = &analysis->model->totals;

    g_string_append_printf(text, "\nallocated    %s in %s\n", SIZE_TEXT(totals->allocated_bytes),
                           COUNT_TEXT(totals->allocations, "block"));
    g_string_append_printf(text, "freed        %s\n", COUNT_TEXT(totals->frees, "block"));
    g_string_append_printf(text, "peak         %s (%s)", SIZE_TEXT(totals->peak_bytes),
                           COUNT_TEXT(totals->peak_bytes, "byte"));
    if (job_has_times(analysis->job))
        g_string_append_printf(text, ", %s into the run", DURATION_TEXT(totals->peak_time));
    g_string_append_printf(text, "\nlive at end  %s in %s\n", SIZE_TEXT(totals->live_bytes),
                           COUNT_TEXT(totals->live_count, "block"));
    if (totals->reclaimed_count)
        g_string_append_printf(text, "reclaimed    %s in %s\n", SIZE_TEXT(totals->reclaimed_bytes),
                               COUNT_TEXT(totals->reclaimed_count, "block"));
    if (totals->failures)
        g_string_append_printf(text, "failed       %s\n", COUNT_TEXT(totals->failures, "call"));
}

static void say_history(GString *text, struct history *history, const struct device_state *state)
{
    uint64_t peaks[2 * SPARKLINE_WIDTH];
    uint64_t length = history_peaks(history, state->device->id, 0, peaks, G_N_ELEMENTS(peaks));

    if (!length)
        return;
    say(text, "  %9s  ", "over time");
    say_sparkline(text, peaks, G_N_ELEMENTS(peaks));
    say(text, "  %s", DURATION_TEXT(length));
    end_line(text);
}

static void say_device(FILE *out, GString *text, struct analysis *analysis, const struct device_state *state)
{
    const struct device *device = state->device;
    g_autoptr(load_t) load = load_at_peak(analysis->model, device->id);
    g_autoptr(GArray) sites = load_holders(load, analysis->symbols);
    uint64_t capacity = analysis_capacity(analysis, device);

    end_line(text);
    size_t start = text->len;
    say(text, "%s", device->label);
    paint(out, text, start, STYLE_HEADING);
    for (const char *const *label = device->other_labels; *label; label++)
        say(text, " = %s", *label);
    if (*device->name)
        say(text, "  %s", device->name);
    if (analysis->job->processes->len > 1 && *device->host)
        say(text, " on %s", device->host);
    say(text, ": peak %s", SIZE_TEXT(state->peak_bytes));
    if (capacity)
        say(text, " of %s (%.0f%%)", SIZE_TEXT(capacity),
            100.0 * (double)state->peak_bytes / (double)capacity);
    if (device->budget && device->budget < capacity)
        say(text, ", with a budget of %s", SIZE_TEXT(device->budget));
    say(text, "%s", sites->len ? ", held by" : "");
    end_line(text);
    for (guint i = 0; i < MIN(sites->len, MOST_HOLDERS); i++) {
        const struct holder *holder = &g_array_index(sites, struct holder, i);
        g_autofree char *place = symbols_describe_with_caller(analysis->symbols, holder->stack);
        say(text, "  %9s  ", SIZE_TEXT(holder->bytes));
        if (!holder->idle_in)
            say(text, "%s %s", COUNT_TEXT(holder->count, "block"), holder->pool ? "" : "from ");
        say_pool_of_site(text, holder->pool, holder->idle_in);
        say(text, "%s", place);
        end_line(text);
    }
    say_process_shares(text, load->threads);
}

static int highest_peak_first(gconstpointer left, gconstpointer right)
{
    return DESCENDING((*(struct thread_state *const *)left)->peak_bytes,
                      (*(struct thread_state *const *)right)->peak_bytes);
}

static void say_threads(GString *text, const struct analysis *analysis)
{
    g_autoptr(GPtrArray) threads = g_ptr_array_new();

    FOR_EACH (struct thread_state, thread, analysis->model->threads)
        if (thread && thread->allocations)
            g_ptr_array_add(threads, thread);
    g_ptr_array_sort(threads, highest_peak_first);
    g_string_append(text, threads->len ? "\n       peak  live at end  allocations\n" : "");
    for (guint i = 0; i < MIN(threads->len, MOST_THREADS); i++) {
        const struct thread_state *thread = threads->pdata[i];
        say(text, "  %9s  %11s  %11s  ", SIZE_TEXT(thread->peak_bytes), SIZE_TEXT(thread->bytes),
            COUNT_TEXT(thread->allocations, ""));
        say_thread(text, analysis->job, thread->thread);
        say(text, "%s",
            thread->ended && thread->bytes_at_end ? ", which ended while its blocks lived on" : "");
        end_line(text);
    }
    if (threads->len > MOST_THREADS)
        g_string_append_printf(text, "  and %s\n", COUNT_TEXT(threads->len - MOST_THREADS, "more thread"));
}

static void say_pool_figures(GString *text, const struct pool_figures *figures)
{
    say(text, ": at most %s used of %s reserved; at the end %s of %s", SIZE_TEXT(figures->peak_used),
        SIZE_TEXT(pool_peak_reserved(figures)), SIZE_TEXT(figures->left_used),
        SIZE_TEXT(figures->left_reserved));
    end_line(text);
}

static void say_pools(GString *text, const struct model *model, const GPtrArray *pools)
{
    FOR_EACH (struct pool, pool, pools) {
        end_line(text);
        say(text, "pool \"%s\"", pool->name);
        say_pool_figures(text, &pool->figures);
        for (guint i = 0; pool->devices->len > 1 && i < pool->devices->len; i++) {
            const struct pool_device *place = pool->devices->pdata[i];
            say(text, "  on %s", pool_device_label(model->job, place));
            say_pool_figures(text, &place->figures);
        }
    }
}

static void say_annotations(GString *text, const struct model *model)
{
    say_pools(text, model, model->pools);
    say_pools(text, model, model->driver_pools);
    g_string_append(text, model->marks->len ? "\nmarks\n" : "");
    for (guint i = 0; i < MIN(model->marks->len, MOST_MARKS_SHOWN); i++) {
        const struct mark *mark = &g_array_index(model->marks, struct mark, i);
        say(text, "  %9s  %s", DURATION_TEXT(mark->time), mark->name);
        end_line(text);
    }
    if (model->marks->len > MOST_MARKS_SHOWN)
        g_string_append_printf(text, "  and %s\n",
                               COUNT_TEXT(model->marks->len - MOST_MARKS_SHOWN, "more mark"));
}

void render_summary_text(FILE *out, struct analysis *analysis)
{
    g_autoptr(GString) text = g_string_new("");
    g_autoptr(GPtrArray) devices = used_devices(analysis->model);

    say_processes(text, analysis);
    say_totals(text, analysis);
    FOR_EACH (struct device_state, device, devices) {
        say_device(out, text, analysis, device);
        if (analysis->history && is_terminal(out))
            say_history(text, analysis->history, device);
        say_card(text, analysis, device->device->id);
    }
    say_threads(text, analysis);
    say_annotations(text, analysis->model);
    FOR_EACH (const char, warning, analysis->job->warnings) {
        g_string_append(text, warning_at ? "" : "\n");
        say(text, "warning: %s", warning);
        end_line(text);
    }
    fputs(text->str, out);
}

static cJSON *totals_json(const struct analysis *analysis)
{
    const struct totals *totals = &analysis->model->totals;
    cJSON *object = cJSON_CreateObject();

    json_integer(object, "allocations", totals->allocations);
    json_integer(object, "allocated_bytes", totals->allocated_bytes);
    json_integer(object, "frees", totals->frees);
    json_integer(object, "failures", totals->failures);
    json_integer(object, "peak_bytes", totals->peak_bytes);
    json_integer(object, "live_count", totals->live_count);
    json_integer(object, "live_bytes", totals->live_bytes);
    json_integer(object, "lost_events", lost_events(analysis));
    json_integer(object, "reclaimed_count", totals->reclaimed_count);
    json_integer(object, "reclaimed_bytes", totals->reclaimed_bytes);
    return object;
}

static void add_process(cJSON *list, const struct process *process)
{
    cJSON *object = json_append(list);

    json_integer(object, "id", process->id);
    json_integer_or_null(object, "pid", process->pid, process->pid);
    json_text(object, "host", *process->host ? process->host : NULL);
    json_rank(object, process);
    cJSON *argv = cJSON_AddArrayToObject(object, "argv");
    FOR_EACH (const char, argument, process->argv)
        cJSON_AddItemToArray(argv, cJSON_CreateString(argument));
    json_integer_or_null(object, "exit_status", (uint8_t)process->exit_status, process->end == END_EXITED);
    json_text(object, "end", end_name(process->end));
    json_text(object, "trace", process->trace_path);
    json_integer(object, "start_ns", process->start_time);
    json_integer(object, "end_ns", process->end_time);
    json_integer_or_null(object, "coarse_until_ns", process->folded.until, process->folded.keep);
}

static void add_device(cJSON *list, struct analysis *analysis, const struct device_state *state)
{
    const struct device *device = state->device;
    g_autoptr(load_t) load = load_at_peak(analysis->model, device->id);
    g_autoptr(GArray) sites = load_holders(load, analysis->symbols);
    uint64_t capacity = analysis_capacity(analysis, device);
    cJSON *object = json_append(list);

    json_text(object, "id", device->label);
    json_text(object, "name", *device->name ? device->name : NULL);
    json_text(object, "uuid", device->uuid);
    json_text(object, "host", *device->host ? device->host : NULL);
    json_integer_or_null(object, "capacity", capacity, capacity);
    json_integer_or_null(object, "budget", device->budget, device->budget);
    cJSON *other_ids = cJSON_AddArrayToObject(object, "other_ids");
    for (const char *const *label = device->other_labels; *label; label++)
        cJSON_AddItemToArray(other_ids, cJSON_CreateString(*label));
    json_integer(object, "peak_bytes", state->peak_bytes);
    json_card(object, analysis, device->id);
    cJSON *peak = cJSON_AddObjectToObject(object, "at_peak");
    json_integer(peak, "time_ns", state->peak_time);
    json_thread_bytes(peak, load->threads);
    cJSON *holders = cJSON_AddArrayToObject(peak, "sites");
    for (guint i = 0; i < MIN(sites->len, MOST_JSON_HOLDERS); i++) {
        const struct holder *holder = &g_array_index(sites, struct holder, i);
        cJSON *entry = json_append(holders);
        json_integer(entry, "bytes", holder->bytes);
        json_integer(entry, "count", holder->count);
        json_text(entry, "call", job_call(analysis->job, holder->call)->name);
        json_text(entry, "pool", holder->pool);
        json_text(entry, "idle_in_pool", holder->idle_in);
        json_stack(entry, analysis->symbols, holder->stack);
    }
}

static void add_thread(cJSON *list, const struct job *job, const struct thread_state *state)
{
    const struct thread *thread = state->thread;
    cJSON *object = json_append(list);
    uint64_t streams = 0;

    json_integer(object, "id", thread->id - 1);
    json_integer(object, "process", thread->process->id);
    json_integer_or_null(object, "pid", thread->process->pid, thread->process->pid);
    json_integer(object, "tid", thread->tid);
    json_text(object, "name", *thread->name ? thread->name : NULL);
    cJSON *devices = cJSON_AddArrayToObject(object, "devices");
    for (const struct share *share = state->shares; share; share = share->next) {
        streams += share->streams_made;
        if (share->device && share->allocations + share->peak_streams + share->peak_contexts)
            cJSON_AddItemToArray(devices, cJSON_CreateString(job_device(job, share->device)->label));
    }
    json_integer(object, "streams", streams);
    json_integer(object, "start_ns", state->start_time);
    json_integer(object, "end_ns", state->end_time);
    json_integer(object, "allocations", state->allocations);
    json_integer(object, "peak_bytes", state->peak_bytes);
    json_integer(object, "live_bytes", state->bytes);
}

static void add_pool_figures(cJSON *object, const struct pool_figures *figures)
{
    json_integer(object, "allocations", figures->allocations);
    json_integer(object, "used_bytes", figures->left_used);
    json_integer(object, "reserved_bytes", figures->left_reserved);
    json_integer(object, "peak_used_bytes", figures->peak_used);
    json_integer(object, "peak_reserved_bytes", pool_peak_reserved(figures));
}

static void add_pools(cJSON *list, const struct model *model, const GPtrArray *pools)
{
    FOR_EACH (struct pool, pool, pools) {
        cJSON *object = json_append(list);
        json_text(object, "name", pool->name);
        add_pool_figures(object, &pool->figures);
        cJSON *devices = cJSON_AddArrayToObject(object, "devices");
        FOR_EACH (struct pool_device, place, pool->devices) {
            cJSON *entry = json_append(devices);
            json_text(entry, "id",
                      place->device || !place->on_device ? pool_device_label(model->job, place) : NULL);
            add_pool_figures(entry, &place->figures);
        }
    }
}

static void add_annotations(cJSON *document, const struct model *model)
{
    cJSON *pools = cJSON_AddArrayToObject(document, "pools"),
          *marks = cJSON_AddArrayToObject(document, "marks");

    add_pools(pools, model, model->pools);
    add_pools(pools, model, model->driver_pools);
    FOR_EACH_VALUE (struct mark, mark, model->marks) {
        cJSON *object = json_append(marks);
        json_text(object, "name", mark->name);
        json_integer(object, "process", mark->process->id);
        json_integer(object, "time_ns", mark->time);
    }
}

void render_summary_json(FILE *out, struct analysis *analysis)
{
    g_autoptr(GPtrArray) used = used_devices(analysis->model);
    cJSON *devices = cJSON_CreateArray();

    /* Looking names up can add warnings, so it comes first. */
    FOR_EACH (struct device_state, device, used)
        add_device(devices, analysis, device);
    cJSON *document = json_document("summary", analysis->job);
    cJSON_AddItemToObject(document, "totals", totals_json(analysis));
    cJSON *processes = cJSON_AddArrayToObject(document, "processes");
    FOR_EACH (struct process, process, analysis->job->processes)
        if (process_is_selected(analysis->job, process))
            add_process(processes, process);
    cJSON_AddItemToObject(document, "devices", devices);
    cJSON *threads = cJSON_AddArrayToObject(document, "threads");
    FOR_EACH (struct thread_state, thread, analysis->model->threads)
        if (thread)
            add_thread(threads, analysis->job, thread);
    add_annotations(document, analysis->model);
    json_write(out, document, false);
}
