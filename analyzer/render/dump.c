/* Every event, one a line. */
#include <inttypes.h>

#include "gputrace/fold.h"
#include "read/stream.h"
#include "render/json_parts.h"
#include "render/prose.h"
#include "render/render.h"

struct dump {
    FILE *out;
    struct analysis *analysis;
    bool as_json;
    GHashTable *stacks; /* each as it is printed */
    GString *line;
};

static const char *operation_name(const struct job *job, const struct event *event)
{
    static const char *const names[] = {[OPERATION_CREATE] = "allocate",
                                        [OPERATION_RETAIN] = "retain",
                                        [OPERATION_RELEASE] = "release",
                                        [OPERATION_RESULT] = "result",
                                        [OPERATION_MAP] = "map",
                                        [OPERATION_UNMAP] = "unmap",
                                        [OPERATION_FAILURE] = "failure",
                                        [OPERATION_THREAD_END] = "thread-end",
                                        [OPERATION_HEARTBEAT] = "heartbeat",
                                        [OPERATION_MARK] = "mark",
                                        [OPERATION_PLAN_CREATE] = "graph-allocate",
                                        [OPERATION_PLAN_RELEASE] = "graph-release",
                                        [OPERATION_PLAN_COPY] = "graph-instantiate",
                                        [OPERATION_PLAN_RUN] = "graph-launch",
                                        [OPERATION_PLAN_END] = "graph-destroy",
                                        [OPERATION_RANGE_BEGIN] = "range-begin",
                                        [OPERATION_RANGE_END] = "range-end",
                                        [OPERATION_STEP] = "step",
                                        [OPERATION_CARD_USE] = "card-use",
                                        [OPERATION_TENANT] = "card-process",
                                        [OPERATION_POOL_SIZE] = "pool-size",
                                        [OPERATION_POOL_THRESHOLD] = "pool-threshold",
                                        [OPERATION_BIND] = "bind",
                                        [OPERATION_NAME] = "name",
                                        [OPERATION_DESTROY] = "destroy",
                                        [OPERATION_LAUNCHES] = "launches"};

    if (event->operation == OPERATION_CREATE &&
        (kind_has(job, event->kind, TRAIT_OBJECT) || (event->flags & EVENT_VIEW)))
        return event->flags & EVENT_VIEW ? "view" : "create";
    return event->operation < G_N_ELEMENTS(names) ? names[event->operation] : "unknown";
}

static const char *text_of(const struct dump *dump, const struct event *event)
{
    const struct job *job = dump->analysis->job;

    if (event->operation == OPERATION_MARK || event->operation == OPERATION_RANGE_BEGIN ||
        ((event->operation == OPERATION_TENANT || event->operation == OPERATION_NAME) && event->other))
        return job->texts->pdata[event->other];
    return job_heap(job, event->heap)->pool;
}

/* A reading of the card has a count of launches in that field, and a bind has its offset. */
static bool has_result(const struct event *event)
{
    if (event->operation == OPERATION_CARD_USE || event->operation == OPERATION_BIND)
        return false;
    return event->operation != OPERATION_RELEASE || (event->flags & EVENT_COMPLETE);
}

static const char *printed_stack(struct dump *dump, uint32_t stack)
{
    char *printed = g_hash_table_lookup(dump->stacks, GUINT_TO_POINTER(stack));

    if (printed)
        return printed;
    if (dump->as_json) {
        cJSON *holder = cJSON_CreateObject();
        json_stack(holder, dump->analysis->symbols, stack);
        char *text = cJSON_PrintUnformatted(cJSON_GetObjectItem(holder, "stack"));
        printed = g_strdup(text);
        cJSON_free(text);
        cJSON_Delete(holder);
    } else {
        printed = symbols_describe(dump->analysis->symbols, stack);
    }
    g_hash_table_insert(dump->stacks, GUINT_TO_POINTER(stack), printed);
    return printed;
}

static void dump_json(struct dump *dump, const struct event *event)
{
    const struct job *job = dump->analysis->job;
    const struct thread *thread = job_thread(job, event->thread);
    cJSON *object = cJSON_CreateObject();

    /* Scripts that count the program's calls go by the key. */
    json_text(object, event_is_reading(event) ? "reading" : "event", operation_name(job, event));
    json_integer(object, "time_ns", event->time);
    json_integer_or_null(object, "pid", thread->process->pid, thread->process->pid);
    json_integer(object, "tid", thread->tid);
    json_text(object, "thread", *thread->name ? thread->name : NULL);
    json_text(object, "call", event->call ? job_call(job, event->call)->name : NULL);
    if (event->handle && event->operation != OPERATION_RESULT)
        json_address(object, "handle", event->handle);
    else
        cJSON_AddNullToObject(object, "handle");
    json_integer_or_null(object, "bytes", event->size, event->size);
    json_text(object, "device",
              event_device(job, event) ? job_device(job, event_device(job, event))->label : NULL);
    cJSON_AddItemToObject(object, "result",
                          has_result(event) ? cJSON_CreateNumber(event->result) : cJSON_CreateNull());
    json_integer_or_null(object, "duration_ns", event_duration(event),
                         has_result(event) &&
                             !(thread->process->omissions & (OMITS_TIMES | OMITS_DURATIONS)));
    if (event->operation == OPERATION_BIND) {
        json_address(object, "memory", event->other);
        json_integer(object, "offset", event_offset(event));
    }
    if (text_of(dump, event))
        json_text(object, "name", text_of(dump, event));
    cJSON_AddRawToObject(object, "stack", printed_stack(dump, event->stack));
    json_write(dump->out, object, true);
}

static void dump_text(struct dump *dump, const struct event *event)
{
    const struct job *job = dump->analysis->job;
    const struct thread *thread = job_thread(job, event->thread);
    GString *line = g_string_truncate(dump->line, 0);

    g_string_printf(line, "%.9f %u/%u %s", (double)event->time / 1e9, thread->process->pid, thread->tid,
                    operation_name(job, event));
    if (event->call)
        g_string_append_printf(line, " %s", job_call(job, event->call)->name);
    if (text_of(dump, event))
        say(line, " \"%s\"", text_of(dump, event));
    if (event->handle && event->operation != OPERATION_RESULT)
        g_string_append_printf(line, " 0x%" PRIx64, event->handle);
    if (event->size)
        g_string_append_printf(line, " %" PRIu64 " B", event->size);
    if (event_device(job, event))
        say(line, " %s", job_device(job, event_device(job, event))->label);
    if (event->result && has_result(event))
        g_string_append_printf(line, " error %d", event->result);
    if (event->operation == OPERATION_BIND)
        g_string_append_printf(line, " in 0x%" PRIx64 "+%" PRIu64, event->other, event_offset(event));
    else if (event_duration(event))
        g_string_append_printf(line, " %" PRIu64 " ns", event_duration(event));
    if (event->stack)
        say(line, " at %s", printed_stack(dump, event->stack));
    end_line(line);
    fputs(line->str, dump->out);
}

/* An event that names no device, such as a free, is never left out by --device. */
static bool is_chosen(struct model *model, const struct process *process, const struct event *event)
{
    return event->operation != OPERATION_NOTHING && event->operation != OPERATION_PROCESS_END &&
           process_window_holds(process, event->time) &&
           (!event_device(model->job, event) ||
            model_device(model, event_device(model->job, event))->selected);
}

void render_dump(FILE *out, struct analysis *analysis, bool as_json)
{
    g_autoptr(GHashTable) stacks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GString) line = g_string_new("");
    struct dump dump = {out, analysis, as_json, stacks, line};
    struct stream stream;
    struct batch batch;

    stream_start(&stream, analysis->job);
    while (!ferror(out) && stream_next(&stream, &batch))
        for (const struct event *event = batch.events; event < batch.events + batch.count; event++)
            if (event->operation != OPERATION_NOTE && is_chosen(analysis->model, batch.process, event))
                (as_json ? dump_json : dump_text)(&dump, event);
    stream_finish(&stream);
    warn_of_incomplete(analysis, NULL);
    /* The warnings are only known now, and the first line must be an event's. */
    if (as_json)
        json_write(out, json_document("dump", analysis->job), true);
}
