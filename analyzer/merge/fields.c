/* Reading the values of a report, which may have been edited or damaged. */
#include <inttypes.h>

#include "merge/internal.h"

const cJSON *list_field(const cJSON *object, const char *key)
{
    return cJSON_IsArray(field(object, key)) ? field(object, key) : NULL;
}

const char *text_field(const cJSON *object, const char *key)
{
    return cJSON_GetStringValue(field(object, key));
}

const char *kept_field(struct merge *merge, const cJSON *object, const char *key)
{
    const char *text = text_field(object, key);

    return text ? job_string(merge->analysis->job, text, strlen(text)) : NULL;
}

bool is_amount(const cJSON *value)
{
    return cJSON_IsNumber(value) && value->valuedouble >= 0 && value->valuedouble <= 0x1p64;
}

/* A request for SIZE_MAX bytes is read as the next number that a double can hold. */
uint64_t amount_field(const cJSON *object, const char *key)
{
    const cJSON *value = field(object, key);

    if (!is_amount(value))
        return 0;
    return value->valuedouble < 0x1p64 ? (uint64_t)value->valuedouble : UINT64_MAX;
}

bool flag_field(const cJSON *object, const char *key)
{
    return cJSON_IsTrue(field(object, key));
}

static struct symbol read_frame(struct merge *merge, const cJSON *frame)
{
    const char *language = text_field(frame, "lang");
    struct symbol symbol = {.function = kept_field(merge, frame, "function"),
                            .file = kept_field(merge, frame, "file"),
                            .path = kept_field(merge, frame, "path"),
                            .line = (unsigned)amount_field(frame, "line"),
                            .module = kept_field(merge, frame, "module"),
                            .offset = g_ascii_strtoull(text_field(frame, "offset") ?: "", NULL, 16),
                            .language = LANGUAGE_NATIVE,
                            .is_user = flag_field(frame, "user"),
                            .unavailable = flag_field(frame, "unavailable")};

    symbol.path = symbol.path ?: symbol.file;
    if (g_strcmp0(language, "python") == 0)
        symbol.language = LANGUAGE_PYTHON;
    else if (g_strcmp0(language, "java") == 0)
        symbol.language = LANGUAGE_JAVA;
    return symbol;
}

uint32_t stack_field(struct merge *merge, const cJSON *object)
{
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct symbol));
    g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_SHA1);
    bool cut = flag_field(object, "stack_cut");

    FOR_EACH_ITEM (frame, list_field(object, "stack")) {
        struct symbol symbol = read_frame(merge, frame);
        /* The job keeps equal texts once. */
        const uint64_t identity[] = {(uintptr_t)symbol.function,
                                     (uintptr_t)symbol.file,
                                     (uintptr_t)symbol.path,
                                     (uintptr_t)symbol.module,
                                     symbol.line,
                                     symbol.offset,
                                     symbol.language,
                                     symbol.is_user,
                                     symbol.unavailable,
                                     cut};
        g_checksum_update(digest, (const guchar *)identity, sizeof identity);
        g_array_append_val(frames, symbol);
    }
    if (!frames->len)
        return 0;
    uint32_t stack = GPOINTER_TO_UINT(g_hash_table_lookup(merge->stacks, g_checksum_get_string(digest)));
    if (!stack) {
        stack = symbols_add_stack(merge->analysis->symbols, g_steal_pointer(&frames), cut);
        g_hash_table_insert(merge->stacks, g_strdup(g_checksum_get_string(digest)), GUINT_TO_POINTER(stack));
    }
    return stack;
}

static bool is_whole_finding(const cJSON *finding)
{
    return text_field(finding, "kind") && text_field(finding, "message") &&
           cJSON_IsBool(field(finding, "fails")) && is_amount(field(finding, "bytes")) &&
           is_amount(field(finding, "count")) && list_field(finding, "stack");
}

static bool judges_traces(const char *command)
{
    for (const struct detector *const *detector = all_detectors; *detector; detector++)
        if (strcmp(command, (*detector)->command) == 0)
            return true;
    return strcmp(command, "check") == 0;
}

char *document_fault(const cJSON *document)
{
    static const char *const verdicts[] = {"clean", "findings", "inconclusive", NULL};
    const char *command = text_field(document, "command"), *verdict = text_field(document, "verdict");
    bool fails = false;

    if (!command || !amount_field(document, "schema"))
        return g_strdup("is not a report of gputrace");
    if (amount_field(document, "schema") > 1)
        return g_strdup("is of a newer format; upgrade gputrace");
    if (!judges_traces(command))
        return g_strdup_printf("was written by `%.32s`, and merge takes the reports of `check`", command);
    if (!verdict || !g_strv_contains(verdicts, verdict) || !list_field(document, "findings"))
        return g_strdup("is damaged: it lacks its verdict or its findings");
    FOR_EACH_ITEM (finding, list_field(document, "findings")) {
        if (!is_whole_finding(finding))
            return g_strdup("is damaged: one of its findings is not whole");
        fails |= flag_field(finding, "fails");
    }
    if (fails != (strcmp(verdict, "findings") == 0))
        return g_strdup("is damaged: its verdict does not fit its findings");
    return NULL;
}
