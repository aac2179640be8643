/* Findings as JSON. Keys may be added, and never removed or renamed. */
#include "detect/crowd.h"
#include "render/json_merging.h"
#include "render/json_parts.h"
#include "render/prose.h"
#include "render/render.h"

static void add_details(cJSON *object, const struct finding *finding)
{
    FOR_EACH_VALUE (const struct detail, detail, finding->details) {
        if (detail->text)
            json_text(object, detail->key, detail->text);
        else
            json_integer_or_null(object, detail->key, detail->number, !detail->unknown);
    }
    json_integer_or_null(object, "from_ns", finding->from, finding->to);
    json_integer_or_null(object, "to_ns", finding->to, finding->to);
    json_text(object, "caused_by", finding->cause ? finding->cause->fingerprint : NULL);
    json_text(object, "doubt", finding->doubt);
    cJSON_AddBoolToObject(object, "in_baseline", finding->in_baseline);
    json_integer_or_null(object, "baseline_bytes", finding->baseline_bytes, finding->known_before);
}

static void add_ranges(cJSON *object, const GArray *parts)
{
    enum {
        MOST_RANGES = 1000
    };
    cJSON *list = cJSON_AddArrayToObject(object, "ranges");

    for (guint i = 0; i < MIN(parts->len, MOST_RANGES); i++) {
        const struct range_part *part = &g_array_index(parts, struct range_part, i);
        g_autofree char *path = part->range ? range_path(part->range) : NULL;
        cJSON *entry = json_append(list);
        json_text(entry, "name", part->range ? part->range->name : NULL);
        json_text(entry, "path", path);
        json_integer(entry, "bytes", part->bytes);
        json_integer(entry, "count", part->count);
    }
}

static cJSON *add_finding(cJSON *list, struct symbols *symbols, const struct finding *finding)
{
    cJSON *object = json_append(list);

    json_text(object, "kind", finding_kinds[finding->kind].name);
    cJSON_AddBoolToObject(object, "fails", finding->fails);
    cJSON_AddBoolToObject(object, "suppressed", finding->suppressed);
    json_text(object, "fingerprint", finding->fingerprint);
    json_text(object, "message", finding->message->str);
    cJSON *advice = cJSON_AddArrayToObject(object, "advice");
    FOR_EACH (const char, sentence, finding->advice)
        cJSON_AddItemToArray(advice, cJSON_CreateString(sentence));
    json_integer(object, "bytes", finding->bytes);
    json_integer(object, "count", finding->count);
    cJSON *devices = cJSON_AddArrayToObject(object, "devices");
    FOR_EACH (struct device, device, finding->devices)
        cJSON_AddItemToArray(devices, cJSON_CreateString(device->label));
    json_text(object, "call", finding->call);
    add_details(object, finding);
    json_thread_bytes(object, finding->threads);
    add_ranges(object, finding->ranges);
    json_stack(object, symbols, finding->stack);
    cJSON *all_related = cJSON_AddArrayToObject(object, "related");
    FOR_EACH_VALUE (const struct related, related, finding->related) {
        cJSON *entry = json_append(all_related);
        json_text(entry, "role", related->role);
        json_integer(entry, "bytes", related->bytes);
        if (related->pool)
            json_text(entry, "pool", related->pool);
        if (related->idle_in)
            json_text(entry, "idle_in_pool", related->idle_in);
        json_stack(entry, symbols, related->stack);
    }
    return object;
}

static void add_rooms(cJSON *document, const GArray *rooms)
{
    cJSON *list = cJSON_AddArrayToObject(document, "room");

    FOR_EACH_VALUE (const struct crowd, crowd, rooms) {
        cJSON *object = json_append(list);
        json_text(object, "device", crowd->device->label);
        json_integer(object, "capacity", crowd->capacity);
        json_text(object, "worker", crowd_noun(crowd));
        json_integer(object, "worker_bytes", crowd->worker_bytes);
        json_integer(object, "shared_bytes", crowd->common_bytes);
        json_integer(object, "workers_that_fit", crowd_fitting(crowd));
    }
}

void render_json(FILE *out, const struct report *report)
{
    struct analysis *analysis = report->analysis;

    /* Looking names up can add warnings, so it comes first. */
    FOR_EACH (struct finding, finding, analysis->findings)
        FOR_EACH_VALUE (const struct related, related, finding->related)
            symbols_of(analysis->symbols, related->stack);
    cJSON *document = json_document(report->command, analysis->job);
    json_text(document, "verdict", verdict_name(report->status));
    cJSON *findings = cJSON_AddArrayToObject(document, "findings");
    FOR_EACH (struct finding, finding, analysis->findings) {
        cJSON *object = add_finding(findings, analysis->symbols, finding);
        bool is_compared = finding->fails || finding->in_baseline || finding->is_unchanged_note;
        if (report->fixed)
            json_text(object, "change", is_compared ? change_name(finding) : NULL);
    }
    if (report->fixed) {
        cJSON *fixed = cJSON_AddArrayToObject(document, "fixed");
        FOR_EACH (struct finding, finding, report->fixed)
            add_finding(fixed, report->fixed_symbols, finding);
    }
    if (report_tells_of_room(report))
        add_rooms(document, analysis->rooms);
    json_for_merging(document, report);
    json_write(out, document, false);
}
