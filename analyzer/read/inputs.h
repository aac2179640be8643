#ifndef ANALYZER_INPUTS_H
#define ANALYZER_INPUTS_H

#include "read/job.h"

/* Adds what the TRACE arguments name: traces with their siblings, folders of traces, snapshots and logs. */
bool inputs_open(struct job *job, char *const *paths);

/* Whether the file begins as a trace or a ring does. */
bool is_trace_file(const char *path);

#endif
