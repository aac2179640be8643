/* Blocks that piled up for much of a run, and were then freed together while other work still followed. A
 * list in a training function does that if an evaluation comes after it, and so do the graphs of that
 * evaluation. They are no survivors, so only the ages at which they were freed tell of them. */
#ifndef ANALYZER_DROPPED_H
#define ANALYZER_DROPPED_H

#include "detect/analysis.h"

/* Adds an `accumulating` finding for each such line. The leaks detector calls it when it reports. */
void dropped_report(struct analysis *analysis);

#endif
