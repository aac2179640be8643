#include "known/python_records.h"

#include <string.h>

#include "known/python_statements.h"

/* Returns the names to which the statement assigns, as alternatives for a pattern, or NULL. */
static char *targets_of(const struct statement *statement)
{
    const char *sign = find_assignment(statement->text);
    g_autofree char *targets = sign ? g_strndup(statement->text, (gsize)(sign - statement->text)) : NULL;

    if (!targets || !g_regex_match_simple("^\\w+(\\s*,\\s*\\w+)*\\s*$", targets, G_REGEX_RAW, 0))
        return NULL;
    g_auto(GStrv) names = g_regex_split_simple("\\s*,\\s*", g_strstrip(targets), G_REGEX_RAW, 0);
    return g_strjoinv("|", names);
}

/* Returns what the statement puts into a container, from the bracket or the sign before it, or NULL. */
static const char *stored_by(const struct statement *statement)
{
    static const char pattern[] =
        "^[\\w.\\[\\]]+(?:\\.(?:append|appendleft|add|insert|put|put_nowait|push|store|"
        "update)(?=\\()|\\[.*?\\]\\s*(?==[^=]))";
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    int end;

    if (!g_regex_match(regex, statement->text, 0, &match) || !g_match_info_fetch_pos(match, 0, NULL, &end))
        return NULL;
    return statement->text + end;
}

/* Only the object itself counts, and not a value such as its item() or its cpu(). Nor does the only argument
 * of an inner call, which is more likely an input than a part of a record. */
static bool has_element(const char *stored, const char *targets)
{
    g_autofree char *pattern = g_strdup_printf(
        "(?!(?<=\\w)\\(\\s*\\w+\\s*\\))[(\\[{,:=]\\s*(%s)(\\.detach\\(\\))?\\s*([,)\\]}]|$)", targets);

    return g_regex_match_simple(pattern, stored, G_REGEX_RAW, 0);
}

bool python_are_stored_together(const GArray *all, guint line, guint other_line)
{
    const struct statement *statements = (const struct statement *)(void *)all->data;
    guint header, one, other;

    if (!find_statements(all, line, &header, &one) || !find_statements(all, other_line, &header, &other))
        return false;
    guint earlier = MIN(one, other), later = MAX(one, other);
    guint scope = indentation_of_scope(statements, later),
          end = MIN(all->len, later + MOST_STATEMENTS_BETWEEN);
    g_autofree char *first = targets_of(&statements[earlier]), *second = targets_of(&statements[later]);
    const char *stored = stored_by(&statements[later]);

    if (first && stored)
        return has_element(stored, first);
    if (!first || !second || strcmp(first, second) == 0)
        return false;
    for (guint at = later + 1;
         at < end && statements[at].indentation >= scope && !opens_scope(&statements[at]); at++) {
        stored = stored_by(&statements[at]);
        if (stored && has_element(stored, first) && has_element(stored, second))
            return true;
    }
    return false;
}
