/* Out-of-memory failures, and whether each thread got past them. */
#ifndef ANALYZER_FAILURES_H
#define ANALYZER_FAILURES_H

#include "model/model.h"

/* One thread's failures at one place, told by the largest, or for a fatal one by the last. */
struct failure {
    struct event event;
    uint64_t size, count;
    uint64_t demand; /* what the device would have held with it */
    uint64_t moment; /* for model_revisit() */
    bool fatal;
};

struct failures {
    struct model *model;
    GHashTable *open, *index; /* by thread; by thread and stack */
    GPtrArray *all;           /* whole after failures_finish(), by moment */
};

struct failures *failures_start(struct model *model);
void failures_finish(struct failures *failures);
void failures_free(struct failures *failures);

#endif
