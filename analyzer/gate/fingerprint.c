/* Changing how a fingerprint is made changes every committed baseline. */
#include "gate/fingerprint.h"

/* A frame with no name goes by its module, whose version is left out so that an upgrade changes nothing. */
static char *stable_name(const struct symbol *symbol)
{
    if (symbol->function)
        return g_strdup(symbol->function);
    char *name = g_path_get_basename(symbol->module ?: "?"), *version = strstr(name, ".so");
    if (version)
        *version = '\0';
    return name;
}

char *fingerprint_functions(const GArray *frames, guint count)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    guint first = first_user_frame(frames);

    for (guint i = first; i < frames->len && names->len < count; i++)
        if (frame_at(frames, i)->is_user || !frame_at(frames, first)->is_user)
            g_ptr_array_add(names, stable_name(frame_at(frames, i)));
    if (count < FINGERPRINT_FRAMES)
        g_ptr_array_add(names, g_strdup("*"));
    g_ptr_array_add(names, NULL);
    return g_strjoinv(" < ", (char **)names->pdata);
}

char *fingerprint_of(const struct detector *detector, const char *functions)
{
    g_autofree char *text = g_strconcat(detector->rule_name, "\n", functions, NULL);
    char *digits = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);

    digits[FINGERPRINT_DIGITS] = '\0';
    return digits;
}

static bool all_parts_have(struct symbols *symbols, const struct finding *finding, const char *functions,
                           guint count)
{
    FOR_EACH_VALUE (const struct part, part, finding->parts) {
        g_autofree char *own = fingerprint_functions(symbols_of(symbols, part->stack), count);
        if (strcmp(own, functions) != 0)
            return false;
    }
    return true;
}

/* Which path is the commonest changes from run to run, so only the functions that all paths share count. */
static char *shared_functions(struct symbols *symbols, const struct finding *finding)
{
    for (guint count = FINGERPRINT_FRAMES;; count--) {
        char *functions = fingerprint_functions(symbols_of(symbols, finding->stack), count);
        if (count == 1 || all_parts_have(symbols, finding, functions, count))
            return functions;
        g_free(functions);
    }
}

void fingerprint(struct symbols *symbols, struct finding *finding)
{
    g_free(finding->functions);
    g_free(finding->fingerprint);
    finding->functions = shared_functions(symbols, finding);
    finding->fingerprint = fingerprint_of(finding_detector(finding), finding->functions);
}
