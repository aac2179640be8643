/* A Python source as a list of simple statements and block headers. It is a rough reading, which accepts any
 * text. */
#ifndef ANALYZER_PYTHON_STATEMENTS_H
#define ANALYZER_PYTHON_STATEMENTS_H

#include <glib.h>
#include <stdbool.h>

#define NO_BLOCK G_MAXUINT

enum {
    /* A result is followed through no more than so many. */
    MOST_STATEMENTS_BETWEEN = 200,
};

struct statement {
    guint first_line, last_line; /* counted from 1 */
    guint indentation;           /* a body on its header's line has one more than the header */
    char *text;                  /* on one line, without comments, strings or indentation */
};

/* Returns the struct statements of `lines`, which end with NULL. */
GArray *python_statements(char *const *lines);

/* Whether the statement is the header of a loop, or that of a function or a class. */
bool opens_loop(const struct statement *statement);
bool opens_scope(const struct statement *statement);

/* Returns the first = of an assignment, which may be one such as +=, or NULL if the text is none. */
const char *find_assignment(const char *text);

/* Whether the statement gives `name` a new value. One such as += does not count. */
bool statement_assigns(const struct statement *statement, const char *name);

/* Returns the index of the header of the block that has `statements[index]`, or NO_BLOCK. */
guint header_of(const struct statement *statements, guint index);

/* Returns the index of the innermost loop around the statement in its function, or NO_BLOCK. */
guint loop_around(const struct statement *statements, guint index);

/* Returns the least indentation of a statement in the function that has `statements[index]`. */
guint indentation_of_scope(const struct statement *statements, guint index);

/* Finds the indexes of the first and the last statement on `line`, which may be a header and its body.
 * Returns false if there is none. */
bool find_statements(const GArray *all, guint line, guint *first, guint *last);

#endif
