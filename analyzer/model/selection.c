#include "model/selection.h"

#include "read/stream.h"

enum bound_id {
    FROM,
    TO,
    AT,
    BOUND_COUNT,
};

struct bound {
    const char *option, *text; /* `text` is NULL if the option was not given */
    bool is_mark;
    uint64_t time;   /* for a mark, that of the run's first; 0 if there is none */
    uint64_t *marks; /* each process's own first, by its id */
};

/* False if the text is a mark's name. */
static bool as_time(const char *text, uint64_t *time)
{
    char *end;
    double seconds = g_ascii_strtod(text, &end);

    if (!g_ascii_isdigit(text[text[0] == '.']) || (*end && strcmp(end, "s") != 0))
        return false;
    *time = seconds < 1e10 ? (uint64_t)(seconds * 1e9 + 0.5) : UINT64_MAX - 1;
    return true;
}

/* Each process goes by its own first such mark, and one that has none by the run's first. */
static uint64_t time_for(const struct bound *bound, const struct process *process)
{
    return bound->is_mark && bound->marks[process->id] ? bound->marks[process->id] : bound->time;
}

static void note_mark(struct bound *bounds, const struct process *process, const char *name, uint64_t time)
{
    const struct bound *from = &bounds[FROM];
    struct bound *to = &bounds[TO];
    bool is_after_from = !from->text || ((from->time || !from->is_mark) && time > time_for(from, process));

    for (struct bound *bound = bounds; bound < bounds + BOUND_COUNT; bound++) {
        if (!bound->is_mark || bound->marks[process->id] || strcmp(bound->text, name) != 0 ||
            (bound == to && !is_after_from))
            continue;
        bound->marks[process->id] = time;
        bound->time = bound->time ?: time;
        /* The process has a --from of its own after all, so its --to must come later still. */
        if (bound == from && to->is_mark) {
            to->marks[process->id] = 0;
            is_after_from = false;
        }
    }
}

static void find_marks(struct job *job, struct bound *bounds)
{
    struct stream stream;
    struct batch batch;

    stream_start(&stream, job);
    while (stream_next(&stream, &batch))
        for (const struct event *event = batch.events; event < batch.events + batch.count; event++)
            if (event->operation == OPERATION_MARK)
                note_mark(bounds, batch.process, job->texts->pdata[event->other], MAX(event->time, 1));
    stream_finish(&stream);
}

static bool apply_bounds(struct job *job, const struct bound *bounds)
{
    bool has_window = false;

    for (const struct bound *bound = bounds; bound < bounds + BOUND_COUNT; bound++)
        if (bound->is_mark && !bound->time)
            return job_fail(job, "--%s %s: not a number of seconds, and no mark%s has that name",
                            bound->option, bound->text,
                            bound == &bounds[TO] && bounds[FROM].text ? " after --from" : "");
    FOR_EACH (struct process, process, job->processes) {
        process->from = time_for(&bounds[FROM], process);
        if (bounds[TO].text)
            process->to = time_for(&bounds[TO], process);
        if (bounds[AT].text)
            process->cut_time = time_for(&bounds[AT], process);
        if (!bounds[TO].is_mark && process->to < process->from)
            return job_fail(job, "--to %s lies before --from %s", bounds[TO].text, bounds[FROM].text);
        has_window |= process->cut_time >= process->from;
    }
    if (bounds[AT].text && bounds[FROM].text && !has_window)
        return job_fail(job, "--at %s lies before --from %s", bounds[AT].text, bounds[FROM].text);
    return true;
}

static bool has_begun_by_the_cut(struct job *job)
{
    struct stream stream;

    stream_start(&stream, job);
    bool has_begun = stream.size;
    stream_finish(&stream);
    return has_begun;
}

bool selection_resolve(const struct selection *selection, struct job *job)
{
    struct bound bounds[BOUND_COUNT] = {{.option = "from", .text = selection->from},
                                        {.option = "to", .text = selection->to},
                                        {.option = "at", .text = selection->at}};
    g_autofree uint64_t *marks = g_new0(uint64_t, (size_t)BOUND_COUNT * job->processes->len);
    bool has_process = !selection->pid, has_marks = false;

    FOR_EACH (struct process, process, job->processes)
        has_process |= process->pid == selection->pid;
    if (!has_process)
        return job_fail(job, "--pid %u: no such process in the trace; `summary` lists them", selection->pid);
    for (size_t id = 0; id < BOUND_COUNT; id++) {
        bounds[id].marks = marks + id * job->processes->len;
        bounds[id].is_mark = bounds[id].text && !as_time(bounds[id].text, &bounds[id].time);
        has_marks |= bounds[id].is_mark;
    }
    if (has_marks)
        find_marks(job, bounds);
    job->only_pid = selection->pid;
    if (!apply_bounds(job, bounds))
        return false;
    return !selection->at || has_begun_by_the_cut(job) ||
           job_fail(job, "--at %s lies before the start of %s", selection->at,
                    selection->pid ? "that process" : "every process");
}
