#include "gate/suppressions.h"

#include "gate/lines.h"

struct reading {
    GArray *rules;
    const char *path;
};

static void clear_rule(gpointer rule)
{
    g_free(((struct rule *)rule)->pattern);
}

GArray *suppressions_new(void)
{
    GArray *rules = g_array_new(false, false, sizeof(struct rule));

    g_array_set_clear_func(rules, clear_rule);
    return rules;
}

static const char *read_rule(char *line, unsigned number, void *state)
{
    struct reading *reading = state;
    char *pattern = line, *name = g_strstrip(strsep(&pattern, ":"));

    for (unsigned detector = 0; pattern && detector < DETECTOR_COUNT; detector++) {
        if (g_ascii_strcasecmp(name, rule_names[detector]) != 0)
            continue;
        if (!*g_strstrip(pattern))
            return "expected a pattern after the colon";
        g_array_append_vals(reading->rules,
                            &(struct rule){detector, g_strdup(pattern), reading->path, number, false}, 1);
        return NULL;
    }
    return "expected leak:, thrash:, oversub:, oom: or misuse: and a pattern";
}

char *suppressions_read(GArray *rules, const char *path, char *text)
{
    struct reading reading = {rules, path};

    return text ? read_lines_of(path, text, read_rule, &reading) : read_lines(path, read_rule, &reading);
}

/* Taking each piece at its first place is enough, and never backtracks. */
bool pattern_matches(const char *pattern, const char *text)
{
    bool at_start = *pattern == '^';

    if (!text)
        return false;
    pattern += at_start;
    const char *end = pattern + strlen(pattern);
    bool at_end = end > pattern && end[-1] == '$';
    for (end -= at_end;; at_start = false) {
        const char *star = memchr(pattern, '*', (size_t)(end - pattern));
        size_t length = (size_t)((star ?: end) - pattern), left = strlen(text);

        if (!star && at_end)
            return left >= length && (!at_start || left == length) &&
                   memcmp(text + left - length, pattern, length) == 0;
        const char *found = memmem(text, at_start ? MIN(left, length) : left, pattern, length);
        if (!found || !star)
            return found != NULL;
        text = found + length;
        pattern = star + 1;
    }
}

static bool stack_matches(const struct rule *rule, struct symbols *symbols, uint32_t stack)
{
    FOR_EACH_VALUE (const struct symbol, symbol, symbols_of(symbols, stack)) {
        const char *const texts[] = {symbol->function, symbol->file, symbol->path, symbol->module};
        for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
            if (pattern_matches(rule->pattern, texts[i]))
                return true;
    }
    return false;
}

bool suppressions_match(GArray *rules, struct symbols *symbols, const struct finding *finding)
{
    bool any = false;

    FOR_EACH_VALUE (struct rule, rule, rules) {
        if (rule->detector != finding_detector(finding))
            continue;
        bool matches = stack_matches(rule, symbols, finding->stack) || strcmp(rule->pattern, "*") == 0;
        /* The collector, which is what people know a loop by, is in the freeing stack. */
        FOR_EACH_VALUE (struct related, related, finding->related)
            matches =
                matches || (rule->detector == DETECT_THRASH && stack_matches(rule, symbols, related->stack));
        rule->used |= matches;
        any |= matches;
    }
    return any;
}

char *suppression_for(struct symbols *symbols, const struct finding *finding)
{
    const GArray *frames = symbols_of(symbols, finding->stack);

    if (!frames->len)
        return NULL;
    const struct symbol *symbol = &g_array_index(frames, struct symbol, first_user_frame(frames));
    /* Every Python script has a <module>. */
    bool by_function = symbol->function && !(symbol->function[0] == '<' && symbol->file);
    const char *path = symbol->file ?: symbol->module;
    if (!by_function && !path)
        return NULL;
    g_autofree char *name = by_function ? g_strdup(symbol->function) : g_path_get_basename(path);
    for (char *at = name; *at; at++)
        if (g_ascii_iscntrl(*at) || (*at == '#' && at > name && at[-1] == ' '))
            *at = '*';
    return g_strdup_printf("%s:%s%s$", rule_names[finding_detector(finding)], by_function ? "^" : "", name);
}
