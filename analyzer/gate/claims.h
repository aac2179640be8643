/* Finds the lines of a baseline that each finding is to be judged by. */
#ifndef ANALYZER_CLAIMS_H
#define ANALYZER_CLAIMS_H

#include "gate/baseline.h"
#include "gate/pieces.h"

/* Judges the findings of `analysis` that fail. `pieces` is from pieces_of_findings(). It sets in_baseline on
 * the findings and their pieces, and gives the findings the baseline's figures. */
void claims_judge(struct analysis *analysis, GHashTable *pieces, GArray *baseline, double tolerance_percent);

#endif
