/* From findings to an exit status. */
#ifndef ANALYZER_VERDICT_H
#define ANALYZER_VERDICT_H

#include "detect/analysis.h"

/* How an obstacle and a sentence of advice begin. `merge` knows them by that. */
#define NO_ALLOCATION "no allocation was seen"
#define PARTLY_EXCUSED "A suppression or the baseline excuses"
#define PARTLY_KNOWN "The baseline knows the call paths of"

enum status {
    STATUS_CLEAN,
    STATUS_FINDINGS,
    STATUS_ERROR,
    STATUS_INCONCLUSIVE,
};

struct gate_options {
    struct kind_set failing_kinds;
    GArray *rules, *baseline; /* NULL: not given */
    double tolerance_percent;
    uint64_t max_bytes;
    bool allow_incomplete, allow_empty;
    bool is_diff; /* the baseline is another run, not a file */
};

/* All that a renderer of findings needs. */
struct report {
    const char *command;
    struct analysis *analysis;
    enum status status;
    GPtrArray *obstacles; /* why the verdict cannot be "clean"; also among the job's warnings */
    GPtrArray *fixed;     /* for diff: findings that only the old run had, or NULL */
    struct symbols *fixed_symbols;
    bool keeps_pieces;       /* the caller wants `pieces`, for JSON */
    GHashTable *pieces;      /* an array of struct piece for each finding, or NULL */
    unsigned merged_reports; /* for merge: how many were read */
};

/* Returns whether to say how many workers would fit. A run that was not seen whole may have needed more, and
 * beside the other detectors it would be noise. */
static inline bool report_tells_of_room(const struct report *report)
{
    return report->analysis->rooms && report->analysis->rooms->len && report->analysis->detectors->len == 1 &&
           report->status != STATUS_INCONCLUSIVE;
}

/* Warns of every process that was not seen whole. With `obstacles`, adds those warnings there too. */
void warn_of_incomplete(struct analysis *analysis, GPtrArray *obstacles);

/* Marks each finding, and fills report->status and report->obstacles. */
void gate_judge(struct report *report, const struct gate_options *options);
/* The part of that which needs no trace. Each finding comes with `fails` set by its kind and with its entry
 * in report->pieces, and this applies the suppressions, the baseline and --max-bytes. */
void gate_excuse(struct report *report, const struct gate_options *options);
/* Whether a binary in the finding's stack is missing or was rebuilt. */
bool lacks_symbols(struct analysis *analysis, const struct finding *finding);
/* For a diff whose old run lacks symbols, so that its sites cannot be recognised. */
void doubt_new_findings(struct report *report, bool allow_incomplete);
/* Sets report->status from the findings that fail and the obstacles. */
void report_update_status(struct report *report);
/* Frees what the report holds, its analysis included. */
void report_clear(struct report *report);

#endif
