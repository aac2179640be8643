/* The findings that a project has accepted, in a file that it can commit. */
#ifndef ANALYZER_BASELINE_H
#define ANALYZER_BASELINE_H

#include "detect/finding.h"

struct accepted {
    enum detector_id detector;
    char fingerprint[17];
    uint64_t bytes, count;
    bool seen;
};

/* An array of struct accepted. */
GArray *baseline_new(void);
/* NULL, or the error. With `text`, parses that in place of the file. */
char *baseline_read(GArray *baseline, const char *path, char *text);
void baseline_add(GArray *baseline, const struct finding *finding);
/* Sets in_baseline and the old figures on each of `findings`. */
void baseline_apply(GArray *baseline, GPtrArray *findings, double tolerance_percent);
/* The text of a file that accepts `findings`. */
char *baseline_text(const GPtrArray *findings);

/* Sets finding->fingerprint and finding->functions. */
void fingerprint(struct symbols *symbols, struct finding *finding);

#endif
