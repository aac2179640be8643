/* A run in the formats of other tools. */
#ifndef ANALYZER_EXPORT_H
#define ANALYZER_EXPORT_H

#include <stdio.h>

#include "detect/analysis.h"
#include "model/usage.h"

/* Calls are written as the replay meets them, so this one begins before it and ends after it. */
void export_perfetto_begin(FILE *out, struct analysis *analysis);
void export_perfetto_end(FILE *out, struct analysis *analysis);

void export_pprof(FILE *out, struct analysis *analysis);
void export_folded(FILE *out, struct analysis *analysis, enum measure measure);
void export_csv(FILE *out, struct analysis *analysis);

#endif
