/* One replay of a job, watched by the chosen detectors. */
#ifndef ANALYZER_ANALYSIS_H
#define ANALYZER_ANALYSIS_H

#include "detect/growth.h"
#include "model/history.h"

struct analysis_options {
    struct selection selection;
    uint64_t capacity, thread_budget; /* 0: not given */
    const char *sysroot;
};

struct analysis {
    struct job *job;
    struct model *model;
    struct symbols *symbols;
    struct analysis_options options;
    unsigned detectors; /* a bit for each */
    void *states[DETECTOR_COUNT];
    struct failures *failures;
    struct growths *growths; /* NULL but while a report is made; see analysis_growths() */
    struct history *history; /* NULL unless a command has started one */
    GPtrArray *findings;
};

struct detector {
    /* Adds its observers to the model, and returns its state. May be NULL. */
    void *(*start)(struct analysis *analysis);
    /* Adds its findings on the events so far. It leaves its state as it is, since more events may follow. */
    void (*report)(struct analysis *analysis, void *state);
    /* May be NULL. */
    void (*free)(void *state);
    bool needs_holders; /* at each failure */
};

extern const struct detector leaks_detector, thrash_detector, oversub_detector, oom_detector, misuse_detector;

/* NULL with job->error set. The analysis owns the job only if it is made. */
struct analysis *analysis_new(struct job *job, const struct analysis_options *options, unsigned detectors);
/* Replaces the findings by those on the events that the model has seen so far, worst first. */
void analysis_report(struct analysis *analysis);
/* For detectors, while they report: returns what has grown. All of them get the same answer. */
const struct growths *analysis_growths(struct analysis *analysis);
void analysis_free(struct analysis *analysis);

struct finding *analysis_add(struct analysis *analysis, enum finding_kind kind, uint32_t stack,
                             unsigned call);

/* Findings merge by site: this returns the one in `merged` that has this kind and site, or adds it. */
struct finding *analysis_merge(struct analysis *analysis, GHashTable *merged, enum finding_kind kind,
                               uint32_t stack, unsigned call);

static inline uint64_t analysis_capacity(const struct analysis *analysis, const struct device *device)
{
    return device->id ? analysis->options.capacity ?: device->capacity : analysis->options.capacity;
}

#endif
