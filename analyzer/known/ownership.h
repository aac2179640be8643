#ifndef ANALYZER_OWNERSHIP_H
#define ANALYZER_OWNERSHIP_H

#include "known/frames.h"

/* Whether a frame is the user's own code, and not the system's, a runtime's or an installed library's. */
bool is_users_own(const struct symbol *symbol, bool in_program);

#endif
