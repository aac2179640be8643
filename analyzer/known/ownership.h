#ifndef ANALYZER_OWNERSHIP_H
#define ANALYZER_OWNERSHIP_H

#include "symbols/symbols.h"

/* Whether a frame is the user's own code, and not the system's, a runtime's or an installed library's. */
bool is_users_own(const struct symbol *symbol, bool in_program);

/* Whether one of the |-separated `patterns` occurs in `text`, which may be NULL. */
bool mentions(const char *text, const char *patterns);

#endif
