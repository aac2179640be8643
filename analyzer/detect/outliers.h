/* The odd one out among the ranks of a parallel job. */
#ifndef ANALYZER_OUTLIERS_H
#define ANALYZER_OUTLIERS_H

#include "detect/holdings.h"

/* Adds a finding for each line at which a few ranks hold far more than the rest. `holdings` is an array of
 * struct holding. */
void find_outliers(struct analysis *analysis, const GArray *holdings);

#endif
