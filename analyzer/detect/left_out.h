/* What other processes held at a failure, if their traces have been folded past it. A fold keeps the blocks
 * that were live at its own process's failures, and knows nothing of another's. */
#ifndef ANALYZER_LEFT_OUT_H
#define ANALYZER_LEFT_OUT_H

#include "detect/analysis.h"

/* Fills in `whole` as the failure with an estimate of those blocks in its figures and its load, which the
 * caller must release. Returns the process that lacks most. Returns NULL, and leaves `whole` alone, if they
 * could not have taken much of the room that seems to have been left. */
const struct process *failure_with_left_out(struct analysis *analysis, const struct failure *failure,
                                            struct failure *whole);

#endif
