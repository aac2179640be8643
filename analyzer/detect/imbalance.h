/* What the rules for `imbalance` hand to its wording. */
#ifndef ANALYZER_IMBALANCE_H
#define ANALYZER_IMBALANCE_H

#include "detect/analysis.h"

/* Threads that allocate on one device while others like it idle. The finding's count is that of the threads.
 */
struct pile {
    struct finding *finding;
    const struct device *device;
    unsigned processes, idle_devices;
};

/* Streams and contexts on devices where they serve no memory, summed over the threads that hold them. */
struct strays {
    struct finding *finding;
    const struct site *site; /* that made most of them */
    uint64_t streams, contexts;
    bool pinned_there; /* their processes pinned host memory through those devices */
};

/* imbalance_wording.c: these write the finding's message and advice. */
void pile_tell(struct analysis *analysis, const struct pile *pile);
void strays_tell(struct analysis *analysis, const struct strays *strays);

/* A new thread starts on the first device, whichever its creator had chosen. If a worker's request failed
 * there, this returns another device that had room for it, on which the process had memory but none of its
 * workers did. Otherwise it returns NULL. */
const struct device *device_that_workers_missed(struct analysis *analysis, const struct failure *failure);

/* Returns a device like the full one that the failing process also worked on, and that was never half full.
 * Returns NULL if there is none. */
const struct device *device_with_light_load(struct analysis *analysis, const struct failure *failure);

#endif
