/* Code that a script's source shows to have run once, outside any loop. What it makes is bounded. */
#ifndef ANALYZER_SINGLE_CALLS_H
#define ANALYZER_SINGLE_CALLS_H

#include "symbols/symbols.h"

/* Whether the stack lies in such a call of a constructor. */
bool is_in_only_call_of_constructor(struct symbols *symbols, const GArray *frames);

/* Whether the user's innermost line is such a comprehension. */
bool is_in_only_run_of_comprehension(struct symbols *symbols, const GArray *frames);

#endif
