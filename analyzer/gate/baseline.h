/* The findings that a project has accepted, in a file that it can commit. */
#ifndef ANALYZER_BASELINE_H
#define ANALYZER_BASELINE_H

#include "detect/analysis.h"
#include "gate/fingerprint.h"

/* One accepted site. */
struct accepted {
    const struct detector *detector;
    char fingerprint[FINGERPRINT_DIGITS + 1];
    uint64_t bytes, count;
    /* Sites of one origin were written together, and add up. Of two origins only the larger counts. An origin
     * is a line of format 2, a whole file of format 1, or the old run of a diff. */
    guint origin;
    bool is_format_1; /* its line may be a site of its own, or a copy that a merge left */
    bool seen;        /* false: its line matched nothing */
    bool continues_line;
    const char *doubted_for; /* the functions of a finding whose verdict hung on what its line is */
};

/* An amount that asks to be accepted under one fingerprint: a finding, or some of its pieces. */
struct claim {
    char *fingerprint, *functions;
    uint64_t bytes, count;
    const struct accepted *site; /* the one that it was compared with, or NULL */
    bool is_accepted;
};

/* Returns an empty array of struct accepted. */
GArray *baseline_new(void);

/* baseline_file.c */

/* Adds the sites of the file at `path`, or with `text` parses that in its place. Returns NULL, or the error.
 */
char *baseline_read(GArray *baseline, const char *path, char *text);
/* Returns the text of a file that accepts `findings`. */
char *baseline_text(const GPtrArray *findings);

/* baseline.c */

/* Accepts one finding of a diff's old run. */
void baseline_add(GArray *baseline, const struct finding *finding);
/* Returns whether some line is of the format that gputrace 0.1.0 wrote. */
bool baseline_has_format_1(const GArray *baseline);
/* Sets `site` and `is_accepted` on each of `claims`. */
void baseline_apply(GArray *baseline, GPtrArray *claims, double tolerance_percent);
/* After baseline_apply(), warns of each verdict that hung on repeated lines of format 1. */
void baseline_warn_of_doubts(const GArray *baseline, struct job *job);

#endif
