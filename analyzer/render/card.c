#include "render/card.h"

#include "render/prose.h"
#include "text/units.h"

enum {
    MOST_TENANTS_SHOWN = 5,
};

static void say_part(GString *text, uint64_t bytes, const char *name, bool is_estimate)
{
    say(text, "  %9s  %s%s", SIZE_TEXT(bytes), name, is_estimate ? " (an estimate)" : "");
}

static void say_tenants(GString *text, const GArray *tenants)
{
    for (guint i = 0; tenants && i < MIN(tenants->len, MOST_TENANTS_SHOWN); i++) {
        const struct tenant *tenant = &g_array_index(tenants, struct tenant, i);
        say(text, "  %9s    last listed: pid %u", "", tenant->pid);
        if (tenant->name)
            say(text, " (%s)", tenant->name);
        if (tenant->bytes)
            say(text, " with %s", SIZE_TEXT(tenant->bytes));
        end_line(text);
    }
}

void say_card(GString *text, struct analysis *analysis, uint32_t id)
{
    struct card_split split = card_at_fullest(analysis->model, id);
    const struct driver_objects *objects = &split.costliest;
    g_autoptr(GArray) tenants = card_tenants(analysis->model, id);

    if (!split.is_read || !(split.driver || split.other || split.idle_in_driver))
        return;
    say(text, "  The whole card was fullest %s into the run, with %s in use:", DURATION_TEXT(split.time),
        SIZE_TEXT(card_used(&split)));
    end_line(text);
    say_part(text, split.blocks, "the program's blocks", false);
    end_line(text);
    say_part(text, split.idle, "idle in pools", false);
    end_line(text);
    say_part(text, split.driver, "the driver's own", !split.is_listed);
    end_line(text);
    if (objects->site) {
        g_autofree char *place = symbols_describe_with_caller(analysis->symbols, objects->site->stack);
        say(text, "  %9s    about %s for %s from %s", "", SIZE_TEXT(objects->bytes),
            COUNT_TEXT(objects->count, analysis->job->kinds[objects->site->kind].noun), place);
        end_line(text);
    }
    say_part(text, split.other, card_other_name(&split), !split.is_listed);
    end_line(text);
    say_tenants(text, tenants);
}

void json_card_split(cJSON *card, const char *key, struct card_split split)
{
    if (!split.is_read) {
        cJSON_AddNullToObject(card, key);
        return;
    }
    cJSON *object = cJSON_AddObjectToObject(card, key);
    json_integer(object, "time_ns", split.time);
    json_integer(object, "used_bytes", card_used(&split));
    json_integer(object, "blocks_bytes", split.blocks);
    json_integer(object, "idle_bytes", split.idle);
    json_integer(object, "driver_bytes", split.driver);
    json_integer(object, "other_bytes", split.other);
    cJSON_AddBoolToObject(object, "estimated", !split.is_listed);
}

void json_card(cJSON *device, struct analysis *analysis, uint32_t id)
{
    struct card_split fullest = card_at_fullest(analysis->model, id);
    g_autoptr(GArray) tenants = card_tenants(analysis->model, id);

    if (!fullest.is_read) {
        cJSON_AddNullToObject(device, "card");
        return;
    }
    cJSON *card = cJSON_AddObjectToObject(device, "card");
    json_card_split(card, "fullest", fullest);
    json_card_split(card, "at_peak", card_at_peak(analysis->model, id));
    cJSON *list = cJSON_AddArrayToObject(card, "processes");
    for (guint i = 0; tenants && i < tenants->len; i++) {
        const struct tenant *tenant = &g_array_index(tenants, struct tenant, i);
        cJSON *object = json_append(list);
        json_integer(object, "pid", tenant->pid);
        json_text(object, "name", tenant->name);
        json_integer_or_null(object, "bytes", tenant->bytes, tenant->bytes);
    }
}
