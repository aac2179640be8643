/* The suppression rule that --gen-suppressions proposes for a finding. A rule matches any frame of a stack,
 * so it must not name a function that unrelated allocations pass through. */
#ifndef ANALYZER_GENERATED_RULES_H
#define ANALYZER_GENERATED_RULES_H

#include "detect/analysis.h"

/* Returns the set of the lines through which some caller's blocks were made and then all freed, as keys of
 * line_key(). */
GHashTable *lines_of_tidy_callers(struct analysis *analysis);

/* Returns a rule that matches the finding, or NULL if its stack has no name to match. */
char *generate_rule(struct symbols *symbols, GHashTable *tidy_lines, const struct finding *finding);

#endif
