/* Files that people write, a line at a time. */
#ifndef ANALYZER_LINES_H
#define ANALYZER_LINES_H

#include <glib.h>
#include <stdbool.h>

/* Returns NULL, or what is wrong with the line. */
typedef const char *line_reader(char *line, unsigned number, void *state);

/* Calls `read` for each line that has more than blanks and a comment, without those. Returns NULL, or an
 * error that names the file and the line. */
char *read_lines(const char *path, line_reader *read, void *state);
char *read_lines_of(const char *path, char *text, line_reader *read, void *state);

#endif
