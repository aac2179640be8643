/* The messages and the advice of `imbalance`. */
#include "detect/imbalance.h"
#include "known/apis.h"
#include "known/frameworks.h"
#include "text/units.h"

void pile_tell(struct analysis *analysis, const struct pile *pile)
{
    struct finding *finding = pile->finding;
    const char *choice = how_to_choose_device(pile->device, symbols_of(analysis->symbols, finding->stack));

    g_string_printf(finding->message, "%s of %s allocate on %s while %s like it %s little or nothing",
                    COUNT_TEXT(finding->count, "thread"), COUNT_TEXT(pile->processes, "process"),
                    pile->device->label, COUNT_TEXT(pile->idle_devices, "device"),
                    pile->idle_devices == 1 ? "does" : "do");
    finding_advise(finding,
                   "Each share is the most that its thread held, and they need not have come at once.");
    if (choice)
        finding_advise(finding,
                       "A new thread or process starts on the first device. If the work should be spread, "
                       "choose a device in each %s.",
                       choice);
    else
        finding_advise(finding, "If the work should be spread, let each thread or process make its context "
                                "on a device of its own.");
}

static void write_stray_message(const struct job *job, const struct strays *strays)
{
    struct finding *finding = strays->finding;
    g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);

    FOR_EACH_VALUE (const struct thread_bytes, holder, finding->threads)
        g_hash_table_add(processes, holder->thread->process);
    bool is_one_for_each_process =
        finding->threads->len > 1 && g_hash_table_size(processes) == finding->threads->len;
    g_string_printf(finding->message, "%s held ",
                    COUNT_TEXT(finding->threads->len, is_one_for_each_process ? "process" : "thread"));
    if (strays->streams && strays->contexts)
        g_string_append_printf(finding->message, "%s streams and contexts", COUNT_TEXT(finding->count, ""));
    else
        g_string_append(finding->message, COUNT_TEXT(finding->count, job->kinds[strays->site->kind].noun));
    finding_name_devices(finding);
    g_string_append_printf(finding->message, " where %s %s", finding->threads->len == 1 ? "it" : "they",
                           strays->pinned_there ? "only pinned host memory" : "allocated nothing");
}

void strays_tell(struct analysis *analysis, const struct strays *strays)
{
    struct finding *finding = strays->finding;
    const struct device *device = job_device(analysis->job, strays->site->device);
    const char *choice = how_to_choose_device(device, symbols_of(analysis->symbols, finding->stack));
    bool is_first_device = finding->devices->len == 1 && device->number == 0;
    g_autofree char *xla_reason = why_xla_takes_every_device(device);

    write_stray_message(analysis->job, strays);
    if (is_called_by_xla(symbols_of(analysis->symbols, finding->stack)))
        finding_advise(finding, "%s", xla_reason);
    else if (choice && is_first_device && site_has(strays->site, TRAIT_CONTEXT))
        finding_advise(
            finding,
            "This line made a context on %s, where every process starts, but the work is on another "
            "device. Each context takes device memory that no allocation shows. Choose the "
            "process's own device first, %s%s.",
            device->label, choice, strays->pinned_there ? ", and pin host memory after that" : "");
    else
        finding_advise(finding, "Each takes device memory that no allocation shows. Make them on first use, "
                                "on the device that needs them.");
}
