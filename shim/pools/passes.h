/* The backward passes that are under way, and who began each. A pass runs on the autograd threads, while the
 * thread that began it waits or takes part. Nothing here takes a lock. */
#ifndef SHIM_PASSES_H
#define SHIM_PASSES_H

#include <stdbool.h>
#include <stdint.h>

enum {
    PASS_SETS = 128,
    PASSES_IN_SET = 8,
};

struct pass_caller {
    uint32_t stack, thread;
    uint32_t waiter;      /* the tid of the thread that began the outermost pass */
    uint32_t outer_stack; /* what the caller was working for, if this is a pass inside a pass */
};

/* Remembers a pass by its hash, which must be odd. Its end is not seen, so it stays until it is the one in
 * its set that has been idle for longest. */
void pass_begin(uint64_t hash, struct pass_caller caller);

/* Gets the caller of a pass, which then counts as active. Returns false if the pass is not known. */
bool pass_find(uint64_t hash, struct pass_caller *caller);

#endif
