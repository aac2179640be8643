/* The part of the oversub detector that finds released blocks piling up in a driver. */
#ifndef ANALYZER_DEFERRED_H
#define ANALYZER_DEFERRED_H

#include "detect/analysis.h"

/* The blocks of one device that the program has released and the driver has not destroyed. */
struct backlog {
    uint64_t bytes, count;
    uint64_t peak_bytes, peak_count, peak_time;
    uint64_t real_peak; /* the most that they and the live blocks came to together */
    uint64_t entered, destroyed;
};

/* The facts of a `deferred`. */
struct deferral {
    struct finding *finding;
    const struct backlog *backlog;
    const struct device_state *device;
    const struct site *site; /* that had most waiting */
    uint64_t capacity;       /* 0 if it is not known */
};

struct backlogs;

/* Starts watching the model. */
struct backlogs *backlogs_start(struct model *model);
/* Adds its findings on the events so far. */
void backlogs_report(struct analysis *analysis, const struct backlogs *backlogs);
/* Frees all that was noted. */
void backlogs_free(struct backlogs *backlogs);

/* deferred_wording.c: writes the finding's message and advice. */
void deferral_tell(struct analysis *analysis, const struct deferral *deferral);

#endif
