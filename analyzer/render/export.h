/* A run in the formats of other tools. */
#ifndef ANALYZER_EXPORT_H
#define ANALYZER_EXPORT_H

#include <stdio.h>

#include "detect/analysis.h"
#include "model/usage.h"

/* Calls are written as the replay meets them, so this one begins before it and ends after it. */
void export_perfetto_begin(FILE *out, struct analysis *analysis);
void export_perfetto_end(FILE *out, struct analysis *analysis);

/* Writes a replayed analysis as a gzipped pprof profile. */
void export_pprof(FILE *out, struct analysis *analysis);
/* Writes it as a snapshot for PyTorch's memory viewer. */
void export_torch(FILE *out, struct analysis *analysis);
/* Writes it as folded stacks, each with its bytes by `measure`. */
void export_folded(FILE *out, struct analysis *analysis, enum measure measure);
/* Writes it as CSV, with a row for each site. */
void export_csv(FILE *out, struct analysis *analysis);

#endif
