#include "gate/generated_rules.h"

#include "detect/holdings.h"
#include "known/words.h"
#include "text/printable.h"

enum {
    DEEPEST_WRAPPER = 4,
};

GHashTable *lines_of_tidy_callers(struct analysis *analysis)
{
    GHashTable *lines = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) leaking = g_hash_table_new(NULL, NULL);

    /* The shutdown may have freed all the blocks of a leak. */
    FOR_EACH (const struct finding, finding, analysis->findings) {
        if (!finding->fails || finding_detector(finding) != &leaks_detector)
            continue;
        g_hash_table_add(leaking, GUINT_TO_POINTER(finding->stack));
        FOR_EACH_VALUE (const struct part, part, finding->parts)
            g_hash_table_add(leaking, GUINT_TO_POINTER(part->stack));
    }
    FOR_EACH (const struct site, site, analysis->model->sites) {
        if (!site->frees || site->live_count ||
            g_hash_table_contains(leaking,
                                  GUINT_TO_POINTER(symbols_canonical(analysis->symbols, site->stack))))
            continue;
        for (guint depth = 1; depth <= DEEPEST_WRAPPER + 1; depth++)
            g_hash_table_add(lines, (gpointer)line_key(analysis->symbols, site->stack, depth));
    }
    return lines;
}

/* A run may have no tidy caller of its wrapper, and a later leak would still pass through it. A constructor
 * that is given a size is such a wrapper. */
static bool is_named_as_wrapper(const GArray *frames)
{
    const char *function = frame_at(frames, first_user_frame(frames))->function;
    g_autofree char *class = constructed_class(function);

    return mentions(function, "alloc|Alloc") || (class && mentions(function, "(unsigned long"));
}

/* Returns how many of the user's frames belong to wrappers, which other callers may use too. */
static guint count_wrappers(struct symbols *symbols, GHashTable *tidy_lines, const struct finding *finding)
{
    for (guint wrappers = 0; wrappers <= DEEPEST_WRAPPER; wrappers++) {
        const char *lines = line_key(symbols, finding->stack, wrappers + 1);
        FOR_EACH_VALUE (const struct part, part, finding->parts)
            if (line_key(symbols, part->stack, wrappers + 1) != lines)
                return 0;
        if (!g_hash_table_contains(tidy_lines, lines) &&
            (wrappers || !is_named_as_wrapper(symbols_of(symbols, finding->stack))))
            return wrappers;
    }
    return 0;
}

/* Returns the index of the next of the user's frames outside the one at `index`, or the number of frames. */
static guint next_user_frame(const GArray *frames, guint index)
{
    while (++index < frames->len && !frame_at(frames, index)->is_user)
        continue;
    return index;
}

/* Every Python script has a <module>, and comprehensions share their names too. */
static bool is_nameless(const struct symbol *symbol)
{
    return !symbol->function ||
           (symbol->language != LANGUAGE_NATIVE && symbol->function[0] == '<' && symbol->file);
}

/* Returns the pattern for frames[index], without its anchor at the end, or NULL. */
static char *pattern_for(const GArray *frames, guint index)
{
    const struct symbol *symbol = frame_at(frames, index);
    const char *path = symbol->file ?: symbol->module;
    bool runs_everything = (symbol->is_user && next_user_frame(frames, index) == frames->len) ||
                           g_strcmp0(symbol->function, "main") == 0;
    bool by_line = (runs_everything || is_nameless(symbol)) && symbol->file && symbol->line;

    if (!by_line && !is_nameless(symbol))
        return g_strconcat("^", symbol->function, NULL);
    if (!path)
        return NULL;
    g_autofree char *name = g_path_get_basename(path);
    /* It would be read as an anchor. */
    if (name[0] == '^')
        name[0] = '*';
    return by_line ? g_strdup_printf("%s:%u", name, symbol->line) : g_steal_pointer(&name);
}

char *generate_rule(struct symbols *symbols, GHashTable *tidy_lines, const struct finding *finding)
{
    const GArray *frames = symbols_of(symbols, finding->stack);

    if (!frames->len)
        return NULL;
    guint index = first_user_frame(frames);
    guint wrappers =
        finding_detector(finding) == &leaks_detector ? count_wrappers(symbols, tidy_lines, finding) : 0;
    for (; wrappers && next_user_frame(frames, index) < frames->len; wrappers--)
        index = next_user_frame(frames, index);
    g_autofree char *name = pattern_for(frames, index);
    if (!name)
        return NULL;
    g_autofree char *pattern = printable(name);
    /* This would be read as the start of a comment. */
    for (char *at = pattern; *at; at++)
        if (at[0] == ' ' && at[1] == '#')
            at[1] = '*';
    /* A rule for what is only a note must not hide a later leak in the same function. */
    const struct kind_description *kind = &finding_kinds[finding->kind];
    return g_strdup_printf("%s:%s$", kind->fails_by_default ? kind->detector->rule_name : kind->name,
                           pattern);
}
