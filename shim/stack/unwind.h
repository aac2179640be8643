/* A full walk of the native stack. Runs aside. */
#ifndef SHIM_UNWIND_H
#define SHIM_UNWIND_H

#include "gputrace/format.h"
#include "stack/cache.h"

enum {
    WALK_MAX_CHECKS = 3 * STACK_MAX_FRAMES,
};

struct walk {
    uintptr_t frame;
    size_t count;
    bool cut;
    bool repeatable; /* the checks hold everything that the walk depended on */
    size_t check_count;
    uintptr_t addresses[STACK_MAX_FRAMES]; /* inside each call instruction, not after it */
    struct check checks[WALK_MAX_CHECKS];
};

/* Loads the unwinder if need be, so it may wait for the loader. */
void unwind_prepare(void);
/* Needs walk->frame, and walk->repeatable set if checks are wanted. */
void unwind(struct walk *walk, size_t depth);
void unwind_forget_code(void);

#endif
