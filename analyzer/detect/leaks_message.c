/* The first line of a leak's finding: how much, of what, how fast, and when the device will be full. */
#include "detect/bound.h"
#include "detect/diagnosis.h"
#include "detect/leaks_wording.h"
#include "detect/starvation.h"
#include "known/apis.h"
#include "known/tensors.h"
#include "text/units.h"

enum {
    LONGEST_NAME = 60,
};

/* A pool's blocks fill what it has reserved, before it asks the device for more. */
static uint64_t room_for(struct analysis *analysis, const struct site *site, const struct device *device,
                         uint64_t capacity)
{
    uint64_t room = capacity - MIN(model_device(analysis->model, device->id)->peak_bytes, capacity);

    if (!site->heap)
        return room;
    const struct pool_figures *figures = &site->heap->place->figures;
    uint64_t idle = figures->peak_reserved - MIN(figures->peak_used, figures->peak_reserved);
    return heap_is_preallocated(site->heap, capacity) ? idle : room + idle;
}

bool leak_helped_to_fill(const struct analysis *analysis, const struct leak *leak)
{
    const struct failure *fatal = failures_fatal_in(analysis->failures, leak->path->process->process);
    uint64_t bytes = leak->finding->bytes + leak->followers_bytes;

    return fatal && growth_is_to_blame(bytes, fatal->held) && bytes >= fatal->size;
}

/* A request that no device of this size could meet says nothing of how full it was. */
static bool has_run_out(const struct analysis *analysis, const struct leak *leak, const struct device *device,
                        uint64_t capacity)
{
    const struct failure *fatal = failures_fatal_in(analysis->failures, leak->path->process->process);

    return fatal && fatal->device == device->id && fatal->size <= capacity &&
           !(fatal->event.flags & EVENT_HOST);
}

/* Whether the leak took much of the device, and an ordinary request failed there late in its growth. A pool's
 * gaps may still look like room. */
static bool has_starved_requests(const struct leak *leak, uint64_t capacity)
{
    const GArray *shortages = leak->path->process->steps.shortages.first;
    uint64_t bytes = leak->finding->bytes + leak->followers_bytes;

    if (!shortages || !growth_is_to_blame(bytes, capacity))
        return false;
    FOR_EACH_VALUE (const struct shortage, shortage, shortages)
        if (shortage_may_follow_from(shortage, leak->path->site, bytes) &&
            shortage->ordinal >= typical_survivor(leak->path).born.ordinal)
            return true;
    return false;
}

static void describe_outlook(struct analysis *analysis, const struct leak *leak)
{
    struct finding *finding = leak->finding;
    const struct device *device =
        finding->devices->len == 1 && leak->path->site->on_device ? finding->devices->pdata[0] : NULL;
    uint64_t capacity = device ? analysis_capacity(analysis, device) : 0;

    if (!capacity)
        return;
    uint64_t room = room_for(analysis, leak->path->site, device, capacity);
    double nanoseconds = (double)room / (leak->bytes_a_second + leak->followers_bytes_a_second) * 1e9;
    bool has_fast_followers = leak->followers_bytes_a_second * 10 > leak->bytes_a_second;
    if (room < leak->largest || has_starved_requests(leak, capacity))
        g_string_append_printf(finding->message, " (%s, full)", SIZE_TEXT(capacity));
    else if (nanoseconds < 0x1p62 && !has_run_out(analysis, leak, device, capacity))
        g_string_append_printf(finding->message, " (%s, full in about %s%s)", SIZE_TEXT(capacity),
                               DURATION_TEXT((uint64_t)nanoseconds),
                               has_fast_followers ? " counting its effects" : "");
}

const char *site_noun(const struct analysis *analysis, const struct site *site)
{
    if (site->class != SITE_VIEWS)
        return analysis->job->kinds[site->kind].noun;
    const char *noun = job_call(analysis->job, site->call)->view_noun;
    return *noun ? noun : "view";
}

void leak_note_name(struct leak *leak, const char *name)
{
    for (size_t i = 0; name && i < MOST_TOLD_NAMES; i++) {
        leak->names[i] = leak->names[i] ?: name;
        if (leak->names[i] == name)
            return;
    }
    leak->has_more_names |= name != NULL;
}

static void describe_names(const struct leak *leak)
{
    g_autoptr(GString) names = g_string_new("");

    for (size_t i = 0; i < MOST_TOLD_NAMES && leak->names[i]; i++) {
        g_autofree char *name =
            g_utf8_substring(leak->names[i], 0, MIN(g_utf8_strlen(leak->names[i], -1), LONGEST_NAME));
        g_string_append_printf(names, "%s\"%s%s\"", i ? ", " : "", name,
                               strcmp(name, leak->names[i]) != 0 ? "..." : "");
    }
    if (!names->len)
        return;
    g_string_append_printf(leak->finding->message, ", named %s%s", names->str,
                           leak->has_more_names ? " and more" : "");
    finding_detail(leak->finding, (struct detail){.key = "name", .text = leak->names[0]});
}

void leak_describe(struct analysis *analysis, const struct leak *leak)
{
    struct finding *finding = leak->finding;
    const struct site *site = leak->path->site;
    bool has_rate = finding->kind == FINDING_GROWING && !(site->process->process->omissions & OMITS_TIMES) &&
                    leak->bytes_a_second >= 1 && leak->bytes_a_second < 0x1p62;

    if (!site_is_memory(site))
        g_string_printf(finding->message, "%s %s", COUNT_TEXT(finding->count, site_noun(analysis, site)),
                        leak->freed_by_shutdown || (leak->growth && leak->growth->shape == GROWS_THEN_FREED)
                            ? "kept until the end"
                            : "never released");
    else if (leak_is_enlargement(leak))
        g_string_printf(finding->message, "one block grew from %s to %s", SIZE_TEXT(leak->smallest),
                        SIZE_TEXT(leak->largest));
    else
        g_string_printf(
            finding->message, "%s in %s", SIZE_TEXT(finding->bytes),
            COUNT_TEXT(finding->count, site_is_bound(site) ? site_noun(analysis, site) : "block"));
    if (finding->bytes && finding->count > 1 && leak->smallest == leak->largest)
        g_string_append_printf(finding->message, " of %s", SIZE_TEXT(leak->largest));
    if (site->heap) {
        g_string_append_printf(finding->message, " from pool \"%s\"", site->heap->pool->name);
        finding_detail(finding, (struct detail){.key = "pool", .text = site->heap->pool->name});
    } else if (site_is_memory(site) && !site->on_device) {
        g_string_append_printf(finding->message, " of %s memory",
                               host_memory_of_call(job_call(analysis->job, site->call)->name));
    }
    describe_names(leak);
    if (has_rate) {
        g_string_append_printf(finding->message, ", +%s/s", SIZE_TEXT((uint64_t)leak->bytes_a_second));
        finding_detail(finding,
                       (struct detail){.key = "bytes_per_second", .number = (uint64_t)leak->bytes_a_second});
    }
    finding_name_devices(finding);
    /* The finding that this one follows tells when the device is full, from the rates of both. */
    if (has_rate && !finding->cause)
        describe_outlook(analysis, leak);
    if (leak->followers_bytes > finding->bytes && !leak_is_enlargement(leak))
        g_string_append_printf(finding->message, ", and %s more with them", SIZE_TEXT(leak->followers_bytes));
    g_autofree char *operation = leak->path->makes_tensors ? tensor_operation(leak->path->frames) : NULL;
    if (operation)
        finding_detail(finding, (struct detail){.key = "operation", .text = g_intern_string(operation)});
    if (finding->parts->len)
        finding_detail(finding, (struct detail){.key = "paths", .number = finding->parts->len});
}
