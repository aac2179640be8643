/* One verdict from the JSON reports of many hosts. Each report is read, added to the rest and forgotten, so
 * the memory follows the processes and the distinct sites. */
#ifndef ANALYZER_MERGE_H
#define ANALYZER_MERGE_H

#include "gate/verdict.h"

struct merge_options {
    const struct analysis_options *analysis;
    const struct gate_options *gate;
    struct kind_set
        chosen_kinds;   /* those that --fail-on decides; the others fail as they did on their hosts */
    const char *output; /* where the merged report will go, or NULL */
};

/* Reads the reports at `paths`, a list of files and folders that ends in NULL, and fills `report` with the
 * judged result. What cannot be read is among its obstacles. Returns NULL, or a new string that says why the
 * result must not be written. The caller clears the report in either case. */
char *merge_reports(struct report *report, char *const *paths, const struct merge_options *options);

#endif
