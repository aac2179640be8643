/* The part of the misuse detector that finds requests which failed for a reason other than memory. */
#ifndef ANALYZER_REFUSALS_H
#define ANALYZER_REFUSALS_H

#include "detect/analysis.h"
#include "known/errors.h"

/* A live block that already had some of the addresses that were asked for. */
struct occupant {
    const struct site *site; /* NULL if there was none */
    uint32_t index;
    uint64_t ordinal, handle, size;
};

/* The refusals of one thread, stack and error. */
struct refusal {
    struct event event; /* the latest */
    uint64_t first_time, count, bytes;
    uint64_t ordinal;         /* how many creations its process had made by the latest */
    uint64_t made_good;       /* how many of them the thread's next allocation made up for */
    struct occupant occupant; /* of the latest that had one */
};

/* The facts of a `refused`. */
struct refusal_story {
    const struct refusal *refusal;
    struct known_error error;
    bool stopped_program;
    bool occupant_stays; /* it was never given up */
};

/* Returns the device's limit for one block if the refused request was above it, or else 0. */
static inline uint64_t limit_exceeded(const struct event *request)
{
    return !(request->flags & EVENT_VIEW) && request->other < request->size ? request->other : 0;
}

struct refusals;

/* Starts watching the model. */
struct refusals *refusals_start(struct model *model);
/* Adds its findings on the events so far. */
void refusals_report(struct analysis *analysis, const struct refusals *refusals);
/* Frees all that was noted. */
void refusals_free(struct refusals *refusals);

/* refusals_wording.c: writes the finding's message from its totals. If it has no advice yet, it gets that for
 * `story`. */
void refusal_tell(struct analysis *analysis, struct finding *finding, const struct refusal_story *story);

#endif
