/* One replay of a job, watched by the chosen detectors. */
#ifndef ANALYZER_ANALYSIS_H
#define ANALYZER_ANALYSIS_H

#include "detect/finding.h"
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
    struct history *history; /* NULL unless a command has started one */
    GPtrArray *findings;
};

struct detector {
    /* Adds its observer to the model, if it needs one. May be NULL. */
    void *(*start)(struct analysis *analysis);
    /* Adds its findings and frees its state. */
    void (*finish)(struct analysis *analysis, void *state);
};

extern const struct detector leaks_detector, thrash_detector, oversub_detector, oom_detector, misuse_detector;

/* NULL with job->error set. The analysis owns the job only if it is made. */
struct analysis *analysis_new(struct job *job, const struct analysis_options *options, unsigned detectors);
/* After the model has seen the events: collects the findings, worst first. */
void analysis_finish(struct analysis *analysis);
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

/* Hash keys are pointers, which hold 64 bits on every supported machine. */
static inline gpointer pair_key(uint64_t high, uint32_t low)
{
    return (gpointer)(high << 32 | low);
}

static inline guint hash_pair(gconstpointer key)
{
    return (guint)((uintptr_t)key * 0x9e3779b97f4a7c15 >> 32);
}

#endif
