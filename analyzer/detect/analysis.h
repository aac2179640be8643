/* One replay of a job, watched by the chosen detectors. */
#ifndef ANALYZER_ANALYSIS_H
#define ANALYZER_ANALYSIS_H

#include "detect/growth.h"
#include "model/history.h"

struct analysis_options {
    struct selection selection;
    uint64_t capacity, thread_budget; /* 0: not given */
    const char *sysroot;
    bool hides_source;
    GPtrArray *libraries; /* the patterns of --library, or NULL */
};

struct running_detector {
    const struct detector *detector;
    void *state;
};

struct analysis {
    struct job *job;
    struct model *model;
    struct symbols *symbols;
    struct analysis_options options;
    GArray *detectors; /* struct running_detector */
    struct failures *failures;
    struct growths *growths;         /* NULL but while a report is made; see analysis_growths() */
    struct history *history;         /* NULL unless a command has started one */
    struct range_table *range_table; /* the same */
    GPtrArray *findings;
    GArray *rooms; /* the struct crowds of the devices that oversub found large enough */
};

/* Starts `detectors`, a list that ends in NULL, or none if it is NULL. Returns the analysis, which then owns
 * the job, or NULL with job->error set. */
struct analysis *analysis_new(struct job *job, const struct analysis_options *options,
                              const struct detector *const *detectors);
/* Returns whether `detector` is among those that the analysis was given. */
bool analysis_runs(const struct analysis *analysis, const struct detector *detector);
/* Replaces the findings by those on the events that the model has seen so far, worst first. */
void analysis_report(struct analysis *analysis);
/* For detectors, while they report: returns what has grown. All of them get the same answer. */
const struct growths *analysis_growths(struct analysis *analysis);
/* Whoever asks for them outside a report calls this afterwards, since the model may go on. */
void analysis_drop_growths(struct analysis *analysis);
/* Frees the analysis with its job and its findings. */
void analysis_free(struct analysis *analysis);

/* Adds a finding and returns it. `call` is the number of the API's function in the job, or 0. */
struct finding *analysis_add(struct analysis *analysis, enum finding_kind kind, uint32_t stack,
                             unsigned call);

/* Findings merge by site: this returns the one in `merged` that has this kind and site, or adds it. */
struct finding *analysis_merge(struct analysis *analysis, GHashTable *merged, enum finding_kind kind,
                               uint32_t stack, unsigned call);

/* Returns the size to judge the device by, or 0 if none is known. */
static inline uint64_t analysis_capacity(const struct analysis *analysis, const struct device *device)
{
    if (analysis->options.capacity || !device->id)
        return analysis->options.capacity;
    return device->capacity;
}

#endif
