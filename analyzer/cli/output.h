/* Where a command writes. A file appears whole or not at all, so a failure leaves the old one as it was. */
#ifndef ANALYZER_OUTPUT_H
#define ANALYZER_OUTPUT_H

#include <stdio.h>

#include "read/job.h"

struct output {
    FILE *file;
    const char *path;
    char *temporary; /* NULL if `file` is the destination itself */
};

/* NULL or "-" is standard output. Refuses to replace one of the job's inputs, or unless `may_replace_trace`
 * any trace. These complain, and return false, on failure. */
bool output_open(struct output *output, const char *path, const struct job *job, bool may_replace_trace);
bool output_close(struct output *output, bool keep);

#endif
