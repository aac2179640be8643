/* From a copy of the top of a stack to its frames. */
#ifndef ATTACH_UNWIND_H
#define ATTACH_UNWIND_H

#include "attach/records.h"
#include "attach/target.h"
#include "record/definitions.h"

/* While a probed call runs, the kernel has its own address in place of the call's return address. */
struct diversion {
    uint64_t place, return_address;
    const struct diversion *outer;
};

struct unwound {
    size_t count;
    bool cut;
    struct frame frames[STACK_MAX_FRAMES];
    uint64_t addresses[STACK_MAX_FRAMES];
    uint64_t ends[STACK_MAX_FRAMES]; /* where each frame ends on the stack, or 0 */
};

/* Fills `stack` from the copy in `record`. `own->outer` leads to the calls that the thread is already in, and
 * the rest of `own` is filled in. */
void unwind_record(struct target *target, const struct probe_record *record, struct diversion *own,
                   struct unwound *stack);

#endif
