/* Errors and warnings for the person at the terminal. */
#ifndef ANALYZER_COMPLAIN_H
#define ANALYZER_COMPLAIN_H

#include <glib.h>

#include "gputrace/hint.h"

/* Prints one line on stderr, formatted as by printf(). Returns STATUS_ERROR. */
int complain(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Complains that hint->typed, after `prefix`, is no known `what`. It offers the hint's best guess, or failing
 * that says `otherwise`. */
void complain_of_unknown(const char *what, const char *prefix, const struct hint *hint,
                         const char *otherwise);

#endif
