/* What the rules of the misuse detector hand to its wording. */
#ifndef ANALYZER_MISUSE_H
#define ANALYZER_MISUSE_H

#include "detect/analysis.h"

/* The wrong frees of one thread, stack and sort, told by the first. */
struct offence {
    struct open_release release;
    uint64_t count, bytes;
    bool accepted, returned;
    bool is_in_several_pools; /* one line can free into any number of them */
};

/* misuse_wording.c: writes the finding's message from its totals. If it has no advice yet, it gets that for
 * `offence`. */
void offence_tell(struct analysis *analysis, struct finding *finding, const struct offence *offence);

#endif
