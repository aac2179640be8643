/* A joined finding is told in the words of the host that has most of it. */
#include "merge/internal.h"

static void take_advice(struct finding *finding, const cJSON *object)
{
    g_ptr_array_set_size(finding->advice, 0);
    FOR_EACH_ITEM (sentence, list_field(object, "advice")) {
        /* The gate will say that again, with the figure of all hosts. */
        if (cJSON_IsString(sentence) && !g_str_has_prefix(sentence->valuestring, PARTLY_EXCUSED) &&
            !g_str_has_prefix(sentence->valuestring, PARTLY_KNOWN))
            g_ptr_array_add(finding->advice, g_utf8_make_valid(sentence->valuestring, -1));
    }
}

static void take_related(struct merge *merge, struct finding *finding, const cJSON *object)
{
    g_array_set_size(finding->related, 0);
    FOR_EACH_ITEM (entry, list_field(object, "related")) {
        struct related related = {.role = kept_field(merge, entry, "role") ?: "",
                                  .caption = kept_field(merge, entry, "caption"),
                                  .bytes = amount_field(entry, "bytes"),
                                  .stack = stack_field(merge, entry),
                                  .idle_in = kept_field(merge, entry, "idle_in_pool"),
                                  .pool = kept_field(merge, entry, "pool")};
        /* The first release wrote no captions. */
        if (!field(entry, "caption") && strcmp(related.role, "holder") != 0)
            related.caption = related.role;
        g_array_append_val(finding->related, related);
    }
}

/* Every text, number or null that the renderer does not write by itself is a detector's own. */
static void take_details(struct merge *merge, struct finding *finding, const cJSON *object)
{
    static const char *const common_keys[] = {"kind",      "fingerprint", "message",        "bytes",
                                              "count",     "call",        "from_ns",        "to_ns",
                                              "caused_by", "doubt",       "baseline_bytes", NULL};

    g_array_set_size(finding->details, 0);
    FOR_EACH_ITEM (value, object) {
        const char *key = value->string;
        if (g_strv_contains(common_keys, key) ||
            !(cJSON_IsString(value) || is_amount(value) || cJSON_IsNull(value)))
            continue;
        finding_detail(finding, (struct detail){job_string(merge->analysis->job, key, strlen(key)),
                                                amount_field(object, key), kept_field(merge, object, key),
                                                cJSON_IsNull(value)});
    }
}

void take_account(struct merge *merge, struct finding *finding, const cJSON *object)
{
    const cJSON *layout = field(object, "layout");

    g_string_assign(finding->message, text_field(object, "message"));
    finding->stack = stack_field(merge, object);
    finding->from = amount_field(object, "from_ns");
    finding->to = amount_field(object, "to_ns");
    take_advice(finding, object);
    take_related(merge, finding, object);
    take_details(merge, finding, object);
    finding->leads = flag_field(layout, "leads");
    finding->is_culprit = flag_field(layout, "is_culprit");
    finding->explains_first = flag_field(layout, "explains_first") && finding->advice->len;
    finding->adds_to_cause = flag_field(layout, "adds_to_cause");
    finding->hides_stack = flag_field(layout, "hides_stack");
    finding->has_holders_stack = flag_field(layout, "has_holders_stack");
    finding->shows_shares = flag_field(layout, "shows_shares");
}
