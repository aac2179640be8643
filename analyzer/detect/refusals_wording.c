/* The message and the advice of `refused`. */
#include "detect/refusals.h"
#include "known/apis.h"
#include "text/units.h"

static void tell_of_occupant(struct analysis *analysis, struct finding *finding,
                             const struct refusal_story *story)
{
    const struct occupant *occupant = &story->refusal->occupant;
    const struct site *site = occupant->site;
    const char *call = job_call(analysis->job, site->call)->name;
    g_autofree char *place = symbols_describe(analysis->symbols, site->stack);
    g_autofree char *undo = paired_free_function(analysis->job->kinds[site->kind].free_function, call,
                                                 symbols_of(analysis->symbols, site->stack));

    finding_advise(finding, "%s took %s at 0x%" G_GINT64_MODIFIER "x before, in %s, and %s.",
                   call ?: "A call", SIZE_TEXT(occupant->size), occupant->handle, place,
                   story->occupant_stays ? "that was never undone" : "still had it");
    if (site->kind != story->refusal->event.kind)
        finding_advise(finding, "The driver knows that memory already, so leave this call out.");
    else if (site_is_memory(site))
        finding_advise(finding,
                       "Call %s before the memory is unmapped or freed: a later allocation may get the same "
                       "address. Register each range once.",
                       undo);
    else
        finding_advise(finding, "Call %s before the range is used again.", undo);
}

static void advise(struct analysis *analysis, struct finding *finding, const struct refusal_story *story)
{
    const struct event *event = &story->refusal->event;
    const struct process *process = job_thread(analysis->job, event->thread)->process;

    if (story->refusal->occupant.site)
        tell_of_occupant(analysis, finding, story);
    else if (limit_exceeded(event))
        finding_advise(finding,
                       "It asked for %s, and the device allows %s in one buffer, however much is free. Split "
                       "the data over several buffers.",
                       SIZE_TEXT(event->size), SIZE_TEXT(event->other));
    else if (story->error.meaning)
        finding_advise(finding, "%s", story->error.meaning);
    else
        finding_advise(finding, "This was not for want of memory, so freeing some would not help.");
    if (story->stopped_program && process->end == END_EXITED)
        finding_advise(finding, "It was the thread's last request, and the program exited with status %d.",
                       process->exit_status);
    else if (story->stopped_program)
        finding_advise(finding, "It was the thread's last request before the process died.");
}

void refusal_tell(struct analysis *analysis, struct finding *finding, const struct refusal_story *story)
{
    const struct refusal *refusal = story->refusal;
    GString *message = finding->message;

    g_string_assign(message, COUNT_TEXT(finding->count, "request"));
    if (finding->bytes || !kind_has(analysis->job, refusal->event.kind, TRAIT_OBJECT))
        g_string_append_printf(message, " for %s", SIZE_TEXT(finding->bytes));
    finding_name_devices(finding);
    g_string_append(message, " failed");
    if (story->error.name)
        g_string_append_printf(message, " with %s", story->error.name);
    else if (!story->error.is_made_up)
        g_string_append_printf(message, " with error %d", refusal->event.result);
    if (refusal->occupant.site)
        g_string_append_printf(message, ", since the range was already %s",
                               site_is_memory(refusal->occupant.site) ? "registered" : "in use");
    else if (limit_exceeded(&refusal->event))
        g_string_append_printf(message, ", since one buffer may have %s at most",
                               SIZE_TEXT(refusal->event.other));
    if (!finding->advice->len)
        advise(analysis, finding, story);
}
