/* The notes that two runs have in common. A baseline only holds what fails. */
#ifndef ANALYZER_SHARED_NOTES_H
#define ANALYZER_SHARED_NOTES_H

#include "detect/finding.h"

/* Sets is_unchanged_note on each of the `new` findings that does not fail, and that `old` has with the same
 * kind, fingerprint, size and count. Both must have been judged. */
void mark_shared_notes(const GPtrArray *old, const GPtrArray *new);

#endif
