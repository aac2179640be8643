/* --pid, --from and --to. */
#include "model/internal.h"
#include "read/stream.h"

/* False if the bound is a mark's name. */
static bool as_time(const char *bound, uint64_t *time)
{
    char *end;
    double seconds = g_ascii_strtod(bound, &end);

    if (!g_ascii_isdigit(bound[bound[0] == '.']) || (*end && strcmp(end, "s") != 0))
        return false;
    *time = seconds < 1e10 ? (uint64_t)(seconds * 1e9) : UINT64_MAX - 1;
    return true;
}

/* Each process goes by its own first such mark, and one that has none by the run's first. */
static bool resolve_mark(struct model *model, const char *name, bool is_end)
{
    g_autofree uint64_t *times = g_new0(uint64_t, model->job->processes->len);
    uint64_t earliest = 0;
    struct stream stream;
    struct batch batch;

    stream_start(&stream, model->job, 0);
    while (stream_next(&stream, &batch)) {
        uint64_t after = is_end ? model_process(model, batch.process)->from : 0,
                 *time = &times[batch.process->id];
        for (const struct event *event = batch.events; !*time && event < batch.events + batch.count; event++)
            if (event->operation == OPERATION_MARK && event->time > after &&
                strcmp(model->job->texts->pdata[event->other], name) == 0)
                *time = event->time;
        earliest = earliest ?: *time;
    }
    stream_finish(&stream);
    FOR_EACH (struct process, process, model->job->processes) {
        struct process_state *state = model_process(model, process);
        *(is_end ? &state->to : &state->from) = times[process->id] ?: earliest;
    }
    return earliest ||
           job_fail(model->job, "--%s %s: not a number of seconds, and no mark%s has that name",
                    is_end ? "to" : "from", name, is_end && model->selection.from ? " after --from" : "");
}

static bool resolve_bound(struct model *model, const char *bound, bool is_end)
{
    uint64_t time;

    if (!bound)
        return true;
    if (!as_time(bound, &time))
        return resolve_mark(model, bound, is_end);
    FOR_EACH (struct process, process, model->job->processes) {
        struct process_state *state = model_process(model, process);
        if (is_end && time < state->from)
            return job_fail(model->job, "--to %s lies before --from %s", bound, model->selection.from);
        *(is_end ? &state->to : &state->from) = time;
    }
    return true;
}

bool selection_resolve(struct model *model)
{
    const struct selection *selection = &model->selection;
    bool found = !selection->pid;

    FOR_EACH (struct process, process, model->job->processes)
        found |= process->pid == selection->pid;
    if (!found)
        return job_fail(model->job, "--pid %u: no such process in the trace; `summary` lists them",
                        selection->pid);
    return resolve_bound(model, selection->from, false) && resolve_bound(model, selection->to, true);
}
