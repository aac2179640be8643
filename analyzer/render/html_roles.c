/* What each device's memory was for when most was in use. */
#include "detect/peak.h"
#include "render/html.h"

enum {
    MOST_DEVICES = 16,
    LONGEST_NAME = 100,
    LONGEST_SENTENCE = 600,
};

/* Finding the peaks takes another replay, and only tensors have roles. They come from a pool or from Python.
 */
static bool may_have_roles(const struct analysis *analysis)
{
    GHashTableIter iterator;
    gpointer place;

    for (g_hash_table_iter_init(&iterator, analysis->job->places);
         g_hash_table_iter_next(&iterator, NULL, &place);)
        if (((const struct place *)place)->language == LANGUAGE_PYTHON)
            return true;
    return analysis->model->pools->len;
}

static void add_peak(cJSON *object, const struct peak *peak)
{
    cJSON *roles = cJSON_AddArrayToObject(object, "roles"),
          *advice = cJSON_AddArrayToObject(object, "advice");

    cJSON_AddItemToObject(object, "device", page_text(peak->device->label, LONGEST_NAME));
    json_integer(object, "time", peak->time);
    json_integer(object, "bytes", peak->bytes);
    for (unsigned role = 0; role < ROLE_COUNT; role++) {
        cJSON *entry = json_append(roles);
        json_text(entry, "words", role_names[role].words);
        json_integer(entry, "bytes", peak->roles.bytes[role]);
        cJSON_AddBoolToObject(entry, "inUse", role < ROLE_IDLE);
    }
    FOR_EACH (const char, sentence, peak->advice)
        cJSON_AddItemToArray(advice, page_text(sentence, LONGEST_SENTENCE));
}

void page_add_roles(cJSON *document, struct analysis *analysis)
{
    g_autoptr(GPtrArray) peaks = may_have_roles(analysis) ? peaks_find(analysis) : g_ptr_array_new();
    cJSON *list = cJSON_AddArrayToObject(document, "peaks");
    guint count = 0;

    FOR_EACH (const struct peak, peak, peaks)
        if (peak->roles.has_tensors && count++ < MOST_DEVICES)
            add_peak(json_append(list), peak);
    json_integer(document, "peakCount", count);
}
