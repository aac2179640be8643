/* Gauges as text that is valid both as OpenMetrics and in Prometheus's older format, which is what
 * node_exporter's textfile collector reads. */
#ifndef ANALYZER_OPENMETRICS_H
#define ANALYZER_OPENMETRICS_H

#include <stdio.h>

#include "render/gauges.h"

/* Adds `assignment`, which is NAME=VALUE, to `labels`, the text that every sample is to carry. Returns NULL,
 * or what is wrong with it. */
const char *openmetrics_add_label(GString *labels, const char *assignment);

/* Writes the gauges as they are at the run's time `now`. `labels` may be NULL. */
void openmetrics_write(FILE *out, struct analysis *analysis, struct gauges *gauges, uint64_t now,
                       const GString *labels);

#endif
