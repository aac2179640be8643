/* Names come from the traced program, and must stay text wherever they are shown. */
#ifndef ANALYZER_PRINTABLE_H
#define ANALYZER_PRINTABLE_H

#include <glib.h>
#include <stdbool.h>

/* Whether a terminal, an editor or an XML parser would act on `character` instead of showing it: controls,
 * line separators and Unicode's bidirectional controls. */
bool is_obeyed(gunichar character);

/* Appends `raw` to `text` as valid UTF-8, with each obeyed character written as \xNN or \uNNNN. */
void append_printable(GString *text, const char *raw);

/* Returns the same as a new string, which the caller frees. */
char *printable(const char *raw);

#endif
