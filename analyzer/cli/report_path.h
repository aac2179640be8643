/* Where a report goes when many ranks are given the same -o. */
#ifndef ANALYZER_REPORT_PATH_H
#define ANALYZER_REPORT_PATH_H

#include "cli/formats.h"

struct report_place {
    char *path; /* NULL for standard output */
    int lock;   /* keeps other ranks from choosing until the report is written, or -1 */
};

/* Chooses the file that `-o pattern` means for a report on `job`. The pattern may be NULL. It may have the
 * %p, %h, %q{VAR} and %% of a trace's path, and %r for the rank. One that ends in / is a folder, which is
 * made if need be, and the report is named after its rank or its process. With `is_first_check`, a file that
 * another rank has just written is left alone, and the report goes beside it. */
void report_place_take(struct report_place *place, const char *pattern, const struct format *format,
                       const struct job *job, bool is_first_check);
/* Frees the place, once the report is written. */
void report_place_leave(struct report_place *place);

#endif
