#include "gate/suppressions.h"

#include "gate/lines.h"
#include "symbols/names.h"

struct reading {
    GArray *rules;
    const char *path;
};

static void clear_rule(gpointer rule)
{
    g_free(((struct rule *)rule)->pattern);
    pattern_index_free(((struct rule *)rule)->index);
}

GArray *suppressions_new(void)
{
    GArray *rules = g_array_new(false, false, sizeof(struct rule));

    g_array_set_clear_func(rules, clear_rule);
    return rules;
}

/* Returns a text that begins like "expected leak:, thrash: or oom: and a pattern", for all the detectors. */
static const char *expected_rule(void)
{
    g_autoptr(GString) text = g_string_new("expected ");

    for (size_t i = 0; all_detectors[i]; i++) {
        if (i)
            g_string_append(text, all_detectors[i + 1] ? ", " : " or ");
        g_string_append_printf(text, "%s:", all_detectors[i]->rule_name);
    }
    g_string_append(text, " and a pattern, or a kind such as cached: and a pattern");
    return g_intern_string(text->str);
}

/* Returns the number after the pattern's last colon if the pattern ends with it, or else 0. */
static unsigned long line_named_by(const char *pattern)
{
    const char *colon = strrchr(pattern, ':');
    size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
    bool is_at_end = digits && (!colon[1 + digits] || strcmp(colon + 1 + digits, "$") == 0);

    return is_at_end ? strtoul(colon + 1, NULL, 10) : 0;
}

static const char *read_rule(char *line, unsigned number, void *state)
{
    struct reading *reading = state;
    char *pattern = line, *name = g_strstrip(strsep(&pattern, ":"));
    enum finding_kind kind = finding_kind_named(name);
    const struct detector *detector =
        kind < FINDING_KIND_COUNT ? finding_kinds[kind].detector : detector_for_rule(name);

    if (!detector || !pattern)
        return expected_rule();
    if (!*g_strstrip(pattern))
        return "expected a pattern after the colon";
    struct rule rule = {.detector = detector,
                        .kind = kind,
                        .pattern = g_strdup(pattern),
                        .named_line = line_named_by(pattern),
                        .path = reading->path,
                        .line = number};
    g_array_append_val(reading->rules, rule);
    struct rule *first = &g_array_index(reading->rules, struct rule, 0);
    g_clear_pointer(&first->index, pattern_index_free);
    first->some_rule_names_line |= rule.named_line != 0;
    return NULL;
}

char *suppressions_read(GArray *rules, const char *path, char *text)
{
    struct reading reading = {rules, path};

    return text ? read_lines_of(path, text, read_rule, &reading) : read_lines(path, read_rule, &reading);
}

static struct pattern_index *index_of(GArray *rules)
{
    struct rule *first = &g_array_index(rules, struct rule, 0);

    if (!first->index) {
        g_autoptr(GPtrArray) patterns = g_ptr_array_sized_new(rules->len);
        FOR_EACH_VALUE (struct rule, rule, rules)
            g_ptr_array_add(patterns, rule->pattern);
        first->index = pattern_index_new(patterns);
    }
    return first->index;
}

/* If `text` is a file and a line, `line` is that line, and only the rules that name it are tried. So the rule
 * for line 5 does not excuse line 50. Any other text has the line 0. */
static bool text_matches(GArray *rules, const struct finding *finding, const char *text, unsigned line)
{
    const GArray *positions = pattern_index_find(index_of(rules), text);
    bool any = false;

    FOR_EACH_VALUE (guint, position, positions) {
        struct rule *rule = &g_array_index(rules, struct rule, *position);
        bool matches = rule_concerns(rule, finding) && (!line || rule->named_line == line);
        rule->used |= matches;
        any |= matches;
    }
    return any;
}

static bool line_matches(GArray *rules, const struct finding *finding, const struct symbol *symbol)
{
    const char *const files[] = {symbol->file, symbol->path};
    bool any = false;

    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *line = files[i] ? g_strdup_printf("%s:%u", files[i], symbol->line) : NULL;
        any |= line && text_matches(rules, finding, line, symbol->line);
    }
    return any;
}

static bool stack_matches(GArray *rules, const struct finding *finding, const GArray *frames)
{
    bool any = false;

    FOR_EACH_VALUE (const struct symbol, symbol, frames) {
        const char *const texts[] = {symbol->function, former_name(symbol->function), symbol->file,
                                     symbol->path, symbol->module};
        for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
            any |= texts[i] && text_matches(rules, finding, texts[i], 0);
        if (symbol->line && g_array_index(rules, struct rule, 0).some_rule_names_line)
            any |= line_matches(rules, finding, symbol);
    }
    return any;
}

static bool matches_whole_finding(GArray *rules, struct symbols *symbols, const struct finding *finding)
{
    /* The empty text lets a lone * match a finding that has no stack. */
    bool any = text_matches(rules, finding, "", 0);

    /* The collector, which is what people know a loop by, is in the freeing stack. */
    if (finding_detector(finding) == &thrash_detector)
        FOR_EACH_VALUE (struct related, related, finding->related)
            any |= stack_matches(rules, finding, symbols_of(symbols, related->stack));
    return any;
}

void suppressions_apply(GArray *rules, struct symbols *symbols, const struct finding *finding, GArray *pieces)
{
    g_autoptr(GHashTable) matched_stacks = g_hash_table_new(NULL, NULL);

    if (!rules->len)
        return;
    bool matches_all = matches_whole_finding(rules, symbols, finding);
    FOR_EACH_VALUE (struct piece, piece, pieces) {
        piece->suppressed |= stack_matches(rules, finding, symbols_of(symbols, piece->stack)) || matches_all;
        if (piece->allocation != piece->stack)
            piece->suppressed |= stack_matches(rules, finding, symbols_of(symbols, piece->allocation));
        if (piece->suppressed)
            g_hash_table_add(matched_stacks, GUINT_TO_POINTER(piece->stack));
    }
    /* One retain may also have kept a few buffers that were bought elsewhere, for which gputrace 0.1.0 asked
     * no rule. */
    FOR_EACH_VALUE (struct piece, piece, pieces)
        if (piece->was_too_few && g_hash_table_contains(matched_stacks, GUINT_TO_POINTER(piece->stack)))
            piece->suppressed = true;
}
