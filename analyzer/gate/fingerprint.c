/* Changing how a fingerprint is made changes every committed baseline. */
#include "gate/fingerprint.h"

#include "known/ownership.h"
#include "symbols/names.h"
#include "symbols/rust.h"

enum {
    FINGERPRINT_FRAMES = 3,
};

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

static char *innermost_functions(const GArray *frames)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    guint first = first_user_frame(frames);

    for (guint i = first; i < frames->len && names->len < FINGERPRINT_FRAMES; i++) {
        const struct symbol *symbol = &g_array_index(frames, struct symbol, i);
        if (symbol->is_user || !g_array_index(frames, struct symbol, first).is_user)
            g_ptr_array_add(names, stable_name(symbol));
    }
    g_ptr_array_add(names, NULL);
    return g_strjoinv(" < ", (char **)names->pdata);
}

static char *digest(const struct finding *finding, const char *functions)
{
    g_autofree char *text = g_strconcat(finding_detector(finding)->rule_name, "\n", functions, NULL);
    char *digits = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);

    digits[FINGERPRINT_DIGITS] = '\0';
    return digits;
}

void fingerprint(struct symbols *symbols, struct finding *finding)
{
    g_autoptr(GArray) frames = g_array_copy((GArray *)symbols_of(symbols, finding->stack));

    /* Rust's generics are compiled into the program, and differ with the compiler and its options. */
    FOR_EACH_VALUE (struct symbol, symbol, frames)
        symbol->is_user &= !is_in_rust_library(symbol->function);
    g_free(finding->functions);
    g_free(finding->fingerprint);
    finding->functions = innermost_functions(frames);
    finding->fingerprint = digest(finding, finding->functions);
}

char *former_fingerprint(struct symbols *symbols, const struct finding *finding)
{
    g_autoptr(GArray) frames = g_array_copy((GArray *)symbols_of(symbols, finding->stack));

    FOR_EACH_VALUE (struct symbol, symbol, frames) {
        const char *former = former_name(symbol->function);
        if (!former)
            continue;
        /* A name that was left mangled was not known for one of the standard library's. */
        symbol->function = former;
        symbol->is_user |= is_users_own(symbol, !mentions(symbol->module, ".so"));
    }
    g_autofree char *functions = innermost_functions(frames);
    return digest(finding, functions);
}
