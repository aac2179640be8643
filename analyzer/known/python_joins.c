#include "known/python_joins.h"

#include <string.h>

#include "known/python_statements.h"

/* Returns the first group of a match, for g_free(), or NULL. `name` takes the place of %s in the pattern. */
static char *find_name(const char *text, const char *pattern, const char *name)
{
    /* Most statements lack the name, and then no pattern needs compiling. */
    if (!strstr(text, name))
        return NULL;
    g_autofree char *escaped = g_regex_escape_string(name, -1);
    g_autoptr(GString) whole = g_string_new(pattern);
    g_autoptr(GMatchInfo) match = NULL;

    g_string_replace(whole, "%s", escaped, 1);
    g_autoptr(GRegex) regex = g_regex_new(whole->str, G_REGEX_RAW, 0, NULL);
    return regex && g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

static bool has_match(const char *text, const char *pattern, const char *name)
{
    g_autofree char *found = find_name(text, pattern, name);

    return found != NULL;
}

static bool empties(const char *text, const char *list)
{
    return has_match(text, "^(?:del\\s+)?(%s)(?:\\.clear\\(|\\[:\\])", list);
}

/* Whether a round of the loop around the join, if there is one, begins with a new list or empties it. */
static bool is_new_for_each_join(const GArray *all, guint join, const char *list)
{
    const struct statement *statements = (const struct statement *)(void *)all->data;
    guint loop = loop_around(statements, join);

    if (loop == NO_BLOCK)
        return true;
    for (guint at = loop + 1; at < all->len && statements[at].indentation > statements[loop].indentation;
         at++)
        if (statement_assigns(&statements[at], list) || empties(statements[at].text, list))
            return true;
    return false;
}

/* A join inside the loop is a running figure, and no sign that the list will ever be complete. */
static bool is_joined_after_loop(const GArray *all, guint append, const char *list)
{
    const struct statement *statements = (const struct statement *)(void *)all->data;
    guint loop = loop_around(statements, append), at = append;

    if (loop == NO_BLOCK || has_match(statements[loop].text, "^(while)\\W+(True|1)\\W*$", ""))
        return false;
    while (at < all->len && statements[at].indentation > statements[loop].indentation)
        at++;
    guint scope = indentation_of_scope(statements, append), end = MIN(all->len, at + MOST_STATEMENTS_BETWEEN);
    for (; at < end && statements[at].indentation >= scope; at++) {
        if (has_match(statements[at].text, "\\.(cat|concat|concatenate|[vh]?stack)\\(\\s*%s\\s*[,)]", list))
            return is_new_for_each_join(all, at, list);
        if (statement_assigns(&statements[at], list))
            return false;
    }
    return false;
}

/* Follows the variable that the statement at `origin` assigns, until it is assigned again. */
static enum destination follow_variable(const GArray *all, guint origin, const char *variable)
{
    const struct statement *statements = (const struct statement *)(void *)all->data;
    guint scope = indentation_of_scope(statements, origin),
          end = MIN(all->len, origin + MOST_STATEMENTS_BETWEEN);
    enum destination destination = DESTINATION_UNKNOWN;

    for (guint at = origin + 1; at < end && statements[at].indentation >= scope; at++) {
        const char *text = statements[at].text;
        g_autofree char *list = find_name(text, "^([\\w.]+)\\.append\\(%s(\\.detach\\(\\))?\\)$", variable);
        if (list && !is_joined_after_loop(all, at, list))
            return DESTINATION_UNKNOWN;
        if (list)
            destination = DESTINATION_JOIN;
        else if (has_match(text, "^(return) %s$", variable))
            return DESTINATION_CALLER;
        else if (statement_assigns(&statements[at], variable) || opens_scope(&statements[at]))
            break;
    }
    return destination;
}

enum destination python_destination(const GArray *all, guint line)
{
    guint first, last;

    if (!find_statements(all, line, &first, &last))
        return DESTINATION_UNKNOWN;
    const struct statement *statements = (const struct statement *)(void *)all->data;
    /* Of two statements on one line, either may have made the object. */
    if (last > first && statements[last - 1].indentation == statements[last].indentation)
        return DESTINATION_UNKNOWN;
    const char *text = statements[last].text;
    g_autofree char *list = find_name(text, "^([\\w.]+)\\.append\\(", "");
    g_autofree char *variable = find_name(text, "^(\\w+)\\s*(?::[^=]*)?=[^=]", "");
    if (list)
        return is_joined_after_loop(all, last, list) ? DESTINATION_JOIN : DESTINATION_UNKNOWN;
    if (variable)
        return follow_variable(all, last, variable);
    return g_str_has_prefix(text, "return ") ? DESTINATION_CALLER : DESTINATION_UNKNOWN;
}
