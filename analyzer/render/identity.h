/* CI systems follow a finding from run to run by its name, and show two of one name as one. */
#ifndef ANALYZER_IDENTITY_H
#define ANALYZER_IDENTITY_H

#include "detect/analysis.h"

/* Numbers the findings that share a kind and their functions, from 1, in the order of their source lines.
 * Sizes, times and process ids play no part. Returns a new table from each finding to its number. */
GHashTable *number_namesakes(struct analysis *analysis);

#endif
