/* The message and the advice of `deferred`. */
#include "detect/deferred.h"
#include "known/queues.h"
#include "text/units.h"

void deferral_tell(struct analysis *analysis, const struct deferral *deferral)
{
    struct finding *finding = deferral->finding;
    const struct backlog *backlog = deferral->backlog;
    const GArray *frames = symbols_of(analysis->symbols, finding->stack);

    g_string_printf(finding->message, "%s in %s waited behind queued commands", SIZE_TEXT(finding->bytes),
                    COUNT_TEXT(finding->count, "released buffer"));
    finding_name_devices(finding);
    finding_advise(finding, "The program held %s at most, but the driver had to keep %s%s%s.",
                   SIZE_TEXT(deferral->device->peak_bytes), SIZE_TEXT(backlog->real_peak),
                   deferral->capacity ? " of the device's " : "",
                   deferral->capacity ? SIZE_TEXT(deferral->capacity) : "");
    finding_advise(
        finding,
        "The host runs ahead of the device, and %s. Wait every few rounds with %s, or use the same "
        "buffers again.",
        backlog->peak_count == backlog->entered ? "never waits" : "seldom waits",
        how_to_wait(analysis->job->kinds[deferral->site->kind].api, frames));
    if (!backlog->destroyed)
        finding_advise(finding, "None of them was ever destroyed. If the program does wait, then it is the "
                                "driver that keeps them.");
}
