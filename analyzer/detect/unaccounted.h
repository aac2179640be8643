/* A device whose use keeps growing by far more than the trace explains. */
#ifndef ANALYZER_UNACCOUNTED_H
#define ANALYZER_UNACCOUNTED_H

#include "detect/analysis.h"

/* Adds an `unaccounted` finding for each such device. The leaks detector calls it when it reports. */
void unaccounted_report(struct analysis *analysis);

#endif
