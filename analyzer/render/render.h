/* Reports to text. Names come from a trace, so each format makes sure that they stay plain text. */
#ifndef ANALYZER_RENDER_H
#define ANALYZER_RENDER_H

#include <stdio.h>

#include "gate/verdict.h"

/* Each of these writes a judged report to `out`, in the format that it is named for. */
void render_text(FILE *out, const struct report *report);
void render_json(FILE *out, const struct report *report);
void render_junit(FILE *out, const struct report *report);
void render_sarif(FILE *out, const struct report *report);
void render_markdown(FILE *out, const struct report *report);
/* A suppressions file that would excuse every failing finding. */
void render_suppressions(FILE *out, const struct report *report);

/* These two write the summary of a replayed analysis. */
void render_summary_text(FILE *out, struct analysis *analysis);
void render_summary_json(FILE *out, struct analysis *analysis);
/* These two write what filled each device at its peak. */
void render_peak_text(FILE *out, struct analysis *analysis);
void render_peak_json(FILE *out, struct analysis *analysis);
/* The first of these starts the table of ranges before the replay, and the others write it. */
void render_ranges_begin(FILE *out, struct analysis *analysis);
void render_ranges_text(FILE *out, struct analysis *analysis);
void render_ranges_json(FILE *out, struct analysis *analysis);
/* Reads the job's events itself, and writes one a line. */
void render_dump(FILE *out, struct analysis *analysis, bool as_json);

#endif
