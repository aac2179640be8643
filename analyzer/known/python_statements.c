#include "known/python_statements.h"

#include <stdbool.h>
#include <string.h>

#include "known/frames.h"

struct reader {
    GArray *statements;
    struct statement open; /* its text is in `text` */
    GString *text;
    unsigned depth; /* of brackets */
    char quote[4];  /* that ends the string which is being skipped; empty outside one */
};

static void clear_statement(gpointer statement)
{
    g_free(((struct statement *)statement)->text);
}

static void end_statement(struct reader *reader, guint line)
{
    reader->open.last_line = line;
    if (*g_strstrip(reader->text->str)) {
        reader->open.text = g_strdup(reader->text->str);
        g_array_append_val(reader->statements, reader->open);
    }
    g_string_truncate(reader->text, 0);
    reader->open.first_line = line;
}

static bool is_header(const char *text)
{
    static const char *const keywords[] = {"if",     "elif",    "else", "for",   "while", "with", "try",
                                           "except", "finally", "def",  "class", "async", NULL};

    text += strspn(text, " \t");
    g_autofree char *word = g_strndup(text, strcspn(text, " \t("));
    return g_strv_contains(keywords, word);
}

/* Reads the next few characters of a string, and returns what follows them. */
static const char *read_in_string(struct reader *reader, const char *at)
{
    size_t length = strlen(reader->quote);

    if (strncmp(at, reader->quote, length) != 0)
        return at + (at[0] == '\\' && at[1] && at[1] != '\r' ? 2 : 1);
    reader->quote[0] = '\0';
    return at + length;
}

/* Does the same outside a string. */
static const char *read_in_code(struct reader *reader, const char *at, guint line)
{
    if (*at == '"' || *at == '\'') {
        size_t length = at[1] == at[0] && at[2] == at[0] ? 3 : 1;
        g_strlcpy(reader->quote, at, length + 1);
        return at + length;
    }
    reader->depth += strchr("([{", *at) != NULL;
    reader->depth -= reader->depth && strchr(")]}", *at);
    bool ends_header = !reader->depth && at[0] == ':' && at[1] != '=' && is_header(reader->text->str);
    if (ends_header || (!reader->depth && *at == ';'))
        end_statement(reader, line);
    else
        g_string_append_c(reader->text, *at);
    reader->open.indentation += ends_header;
    return at + 1;
}

/* Returns whether the statement goes on in the next line. */
static bool read_line(struct reader *reader, const char *text, guint line)
{
    const char *at = line == 1 && g_str_has_prefix(text, "\uFEFF") ? text + strlen("\uFEFF") : text;

    while (*at && *at != '\r' && (*reader->quote || *at != '#'))
        at = *reader->quote ? read_in_string(reader, at) : read_in_code(reader, at, line);
    bool is_continued = at > text && at[-1] == '\\';
    if (!reader->quote[1] && !is_continued)
        reader->quote[0] = '\0';
    return reader->depth || *reader->quote || is_continued;
}

GArray *python_statements(char *const *lines)
{
    g_autoptr(GString) text = g_string_new("");
    struct reader reader = {.statements = g_array_new(false, false, sizeof(struct statement)), .text = text};
    bool goes_on = false;

    g_array_set_clear_func(reader.statements, clear_statement);
    for (guint line = 1; lines[line - 1]; line++) {
        if (!goes_on)
            reader.open =
                (struct statement){.first_line = line, .indentation = (guint)strspn(lines[line - 1], " \t")};
        goes_on = read_line(&reader, lines[line - 1], line);
        if (goes_on)
            g_string_append_c(text, ' ');
        else
            end_statement(&reader, line);
    }
    return reader.statements;
}

bool opens_loop(const struct statement *statement)
{
    return mentions(statement->text, "^for |^async for |^while |^while(");
}

bool opens_scope(const struct statement *statement)
{
    return mentions(statement->text, "^def |^async def |^class ");
}

const char *find_assignment(const char *text)
{
    int depth = 0;

    for (const char *at = text + (*text != '\0'); *at; at++) {
        depth += (strchr("([{", at[-1]) != NULL) - (strchr(")]}", at[-1]) != NULL);
        if (!depth && at[0] == '=' && at[1] != '=' && !strchr("=<>!", at[-1]))
            return at;
    }
    return NULL;
}

static bool is_among_targets(const char *name, const char *start, const char *end)
{
    g_autofree char *text = g_strndup(start, (size_t)(end - start));

    /* An annotation follows the only target. */
    text[strcspn(text, ":")] = '\0';
    g_auto(GStrv) targets = g_strsplit(text, ",", 0);
    for (char **target = targets; *target; target++)
        if (strcmp(g_strstrip(*target), name) == 0)
            return true;
    return false;
}

bool statement_assigns(const struct statement *statement, const char *name)
{
    for (const char *start = statement->text, *end; (end = find_assignment(start)); start = end + 1)
        if (is_among_targets(name, start, end))
            return true;
    return false;
}

guint header_of(const struct statement *statements, guint index)
{
    for (guint at = index; statements[index].indentation && at--;)
        if (statements[at].indentation < statements[index].indentation)
            return at;
    return NO_BLOCK;
}

guint loop_around(const struct statement *statements, guint index)
{
    while ((index = header_of(statements, index)) != NO_BLOCK && !opens_scope(&statements[index]))
        if (opens_loop(&statements[index]))
            return index;
    return NO_BLOCK;
}

guint indentation_of_scope(const struct statement *statements, guint index)
{
    while ((index = header_of(statements, index)) != NO_BLOCK)
        if (opens_scope(&statements[index]))
            return statements[index].indentation + 1;
    return 0;
}

bool find_statements(const GArray *all, guint line, guint *first, guint *last)
{
    const struct statement *statements = (const struct statement *)(void *)all->data;

    for (*first = 0; *first < all->len && statements[*first].last_line < line;)
        ++*first;
    for (*last = *first; *last + 1 < all->len && statements[*last + 1].first_line <= line;)
        ++*last;
    return *first < all->len;
}
