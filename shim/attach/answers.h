/* The wrappers ask the driver questions. Here they are answered from what has been overheard, or not at all.
 */
#ifndef ATTACH_ANSWERS_H
#define ATTACH_ANSWERS_H

#include <stdint.h>

enum {
    MOST_PUSHED_CONTEXTS = 16,
};

/* A thread's CUDA contexts. It starts with one that is not known, which is 0. */
struct context_stack {
    uint64_t contexts[MOST_PUSHED_CONTEXTS];
    unsigned top;
    int device_of_unknown; /* its ordinal plus one */
};

/* Says whose call is being replayed. */
void answers_use(struct context_stack *contexts);

/* Learns from a call that returned 0. The pointers among `words` can be followed. */
void answers_overhear(unsigned function, const uint64_t *words);

#endif
