/* The Trace Event Format, which Perfetto and chrome://tracing read. */
#include <inttypes.h>

#include "read/ranks.h"
#include "render/export.h"
#include "render/json_parts.h"
#include "render/timeline.h"

enum {
    SLOW_CALL_NANOSECONDS = 100000,
    /* Perfetto draws no deeper. */
    DEEPEST_RANGE = 250,
    MOST_NUMBERS = 2400000,
    MOST_STRETCHES = 50000,
    /* The devices' tracks need a process, and no real one has a pid this high. */
    DEVICES_PID = (1 << 22) + 1,
};

static void add_microseconds(cJSON *object, const char *key, uint64_t nanoseconds)
{
    char digits[32];

    snprintf(digits, sizeof digits, "%" PRIu64 ".%03u", nanoseconds / 1000, (unsigned)(nanoseconds % 1000));
    cJSON_AddRawToObject(object, key, digits);
}

static cJSON *new_event(const char *phase, const char *name, uint32_t pid, uint32_t tid, uint64_t time)
{
    cJSON *event = cJSON_CreateObject();

    json_text(event, "ph", phase);
    json_text(event, "name", name);
    json_integer(event, "pid", pid);
    json_integer(event, "tid", tid);
    add_microseconds(event, "ts", time);
    return event;
}

static void write_event(FILE *out, cJSON *event)
{
    fputc(',', out);
    json_write(out, event, true);
}

static cJSON *name_event(const char *what, uint32_t pid, uint32_t tid, const char *name)
{
    cJSON *event = new_event("M", what, pid, tid, 0);

    json_text(cJSON_AddObjectToObject(event, "args"), "name", name);
    return event;
}

static void write_call(FILE *out, cJSON *slice, struct model *model, const struct event *event,
                       uint16_t device, uint64_t size)
{
    cJSON *arguments = cJSON_AddObjectToObject(slice, "args");

    json_integer(arguments, "bytes", size);
    json_text(arguments, "device", job_device(model->job, device)->label);
    if (job_heap(model->job, event->heap)->pool)
        json_text(arguments, "pool", job_heap(model->job, event->heap)->pool);
    cJSON_AddNumberToObject(arguments, "result", event->result);
    write_event(out, slice);
}

/* A free is stamped before its call, and all else after. */
static void write_if_slow(FILE *out, struct model *model, const struct event *event, uint16_t device,
                          uint64_t size)
{
    if (event_duration(event) < SLOW_CALL_NANOSECONDS)
        return;
    const struct thread *thread = job_thread(model->job, event->thread);
    uint64_t before = event->operation == OPERATION_RELEASE ? 0 : MIN(event->time, event_duration(event));
    cJSON *slice = new_event("X", job_call(model->job, event->call)->name, thread->process->pid, thread->tid,
                             event->time - before);

    json_text(slice, "cat", "slow");
    add_microseconds(slice, "dur", event_duration(event));
    write_call(out, slice, model, event, device, size);
}

static void called(void *out, struct model *model, const struct block *block, const struct event *event)
{
    /* A free does not say which device its block is on. */
    if (block)
        write_if_slow(out, model, event, block->site->device, block->size);
    else
        write_if_slow(out, model, event, event_device(model->job, event), event->size);
}

static void failed(void *out, struct model *model, const struct event *event, uint64_t size)
{
    const struct thread *thread = job_thread(model->job, event->thread);
    g_autofree char *name = g_strconcat(job_call(model->job, event->call)->name, " failed", NULL);
    cJSON *instant = new_event("i", name, thread->process->pid, thread->tid, event->time);

    write_if_slow(out, model, event, event_device(model->job, event), size);
    json_text(instant, "cat", "failure");
    json_text(instant, "s", "t");
    write_call(out, instant, model, event, event_device(model->job, event), size);
}

static void add_use(cJSON *slice, const struct range_run *run)
{
    cJSON *arguments = cJSON_AddObjectToObject(slice, "args");

    json_integer(arguments, "allocations", run->use.allocations);
    json_integer(arguments, "peak_bytes", run->use.peak_bytes);
    json_integer(arguments, "left_bytes", run->use.left_bytes);
}

static cJSON *range_event(const char *phase, const struct range_run *run, uint64_t time)
{
    const struct thread *thread = run->thread->thread;
    cJSON *event = new_event(phase, run->range->name, thread->process->pid, thread->tid, time);

    json_text(event, "cat", "range");
    return event;
}

/* It gets a track apart from its thread's. */
static void write_overlapping(FILE *out, const struct range_run *run)
{
    cJSON *ends[] = {range_event("b", run, run->start_time), range_event("e", run, run->end_time)};

    add_use(ends[0], run);
    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
        json_address(cJSON_AddObjectToObject(ends[i], "id2"), "local", run->serial);
        write_event(out, ends[i]);
    }
}

static void range_ended(void *out, struct model *model, const struct range_run *run)
{
    if (!range_run_is_selected(run))
        return;
    if (run->is_of_process || run->is_outlived) {
        write_overlapping(out, run);
    } else if (run->range->depth >= DEEPEST_RANGE) {
        job_warn(model->job, "the ranges that lie inside %d others or more are left out", DEEPEST_RANGE);
    } else {
        cJSON *slice = range_event("X", run, run->start_time);
        add_microseconds(slice, "dur", run->end_time - run->start_time);
        add_use(slice, run);
        write_event(out, slice);
    }
}

void export_perfetto_begin(FILE *out, struct analysis *analysis)
{
    fputs("{\"traceEvents\":[\n", out);
    json_write(out, name_event("process_name", DEVICES_PID, 0, "GPU memory"), true);
    range_use_start(analysis->model);
    model_observe(analysis->model, (struct observer){out, .allocated = called, .freed = called,
                                                     .failed = failed, .range_ended = range_ended});
}

static void write_counters(FILE *out, const struct lane *lane)
{
    for (size_t at = 0; at < lane->samples->len; at += lane_row_length(lane)) {
        const uint64_t *row = &g_array_index(lane->samples, uint64_t, at);
        /* A pool's blocks come and go without changing what the driver holds. */
        if (at && lane_row_length(lane) > SAMPLE_SERIES &&
            row[SAMPLE_TOTAL] == (row - lane_row_length(lane))[SAMPLE_TOTAL])
            continue;
        cJSON *event = new_event("C", lane_label(lane), DEVICES_PID, 0, row[SAMPLE_TIME]);
        json_integer(cJSON_AddObjectToObject(event, "args"), "bytes", row[SAMPLE_TOTAL]);
        write_event(out, event);
    }
}

/* Perfetto names the track by `name` and `key` together. */
static void write_changes(FILE *out, const struct lane *lane, size_t column, const char *name,
                          const char *key)
{
    uint64_t before = 0;

    for (size_t at = 0; at < lane->samples->len; at += lane_row_length(lane)) {
        const uint64_t *row = &g_array_index(lane->samples, uint64_t, at);
        if (row[column] == before)
            continue;
        before = row[column];
        cJSON *event = new_event("C", name, DEVICES_PID, 0, row[SAMPLE_TIME]);
        json_integer(cJSON_AddObjectToObject(event, "args"), key, before);
        write_event(out, event);
    }
}

static void write_pool_counter(FILE *out, const struct lane *lane, guint index)
{
    const struct series *series = &g_array_index(lane->series, struct series, index);
    g_autofree char *name = g_strdup_printf("%s pool %s", lane_label(lane), series->idle_in ?: series->pool);

    write_changes(out, lane, SAMPLE_SERIES + index, name, series->idle_in ? "idle" : "used");
}

/* A track has one name, so it is called an estimate if it ever was one. */
static void write_card_counters(FILE *out, const struct lane *lane)
{
    const char *const parts[] = {[CARD_BLOCKS] = "the program's blocks",
                                 [CARD_IDLE] = "idle in pools",
                                 [CARD_DRIVER] = "the driver's own",
                                 [CARD_OTHER] = lane->card_other};
    g_autofree char *name = g_strdup_printf("%s card:", lane_label(lane));
    bool has_estimates = false;

    for (size_t at = 0; at < lane->samples->len; at += lane_row_length(lane)) {
        const uint64_t *card = &g_array_index(lane->samples, uint64_t, at + lane_card_column(lane, 0));
        has_estimates |= card[CARD_IS_ESTIMATE] && (card[CARD_DRIVER] || card[CARD_OTHER]);
    }
    for (enum card_column part = 0; part < G_N_ELEMENTS(parts); part++) {
        g_autofree char *key =
            g_strconcat(parts[part], has_estimates && part >= CARD_DRIVER ? " (an estimate)" : "", NULL);
        write_changes(out, lane, lane_card_column(lane, part), name, key);
    }
}

static void write_coarse_end(FILE *out, const struct process *process)
{
    cJSON *event = new_event("i", "end of the coarse part, where only lasting blocks are shown", process->pid,
                             process->pid, process->folded.until);

    json_text(event, "cat", "coarse");
    json_text(event, "s", "p");
    write_event(out, event);
}

void export_perfetto_end(FILE *out, struct analysis *analysis)
{
    g_autoptr(GPtrArray) lanes =
        timeline_record(analysis, (struct timeline_limits){MOST_NUMBERS, MOST_STRETCHES, false});
    const struct model *model = analysis->model;

    FOR_EACH (struct lane, lane, lanes) {
        write_counters(out, lane);
        for (guint index = 0; index < lane->series->len; index++)
            write_pool_counter(out, lane, index);
        if (lane->card_other)
            write_card_counters(out, lane);
    }
    FOR_EACH (struct process_state, state, model->processes) {
        if (!state || !state->threads->len)
            continue;
        const struct process *process = state->process;
        g_autoptr(GString) name =
            g_string_new(process->argv->len ? process->argv->pdata[0] : process->trace_path);
        if (rank_of(process).is_known)
            g_string_append_printf(name, " (rank %u)", rank_of(process).number);
        write_event(out, name_event("process_name", process->pid, 0, name->str));
        if (process->folded.keep)
            write_coarse_end(out, process);
        FOR_EACH (struct thread_state, thread, state->threads)
            if (*thread->thread->name)
                write_event(
                    out, name_event("thread_name", process->pid, thread->thread->tid, thread->thread->name));
    }
    FOR_EACH_VALUE (struct mark, mark, model->marks) {
        cJSON *event = new_event("i", mark->name, mark->process->pid, mark->process->pid, mark->time);
        json_text(event, "cat", "mark");
        json_text(event, "s", "p");
        write_event(out, event);
    }
    fputs("],\"displayTimeUnit\":\"ns\"}\n", out);
}
