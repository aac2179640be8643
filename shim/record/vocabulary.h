/* The kinds and calls that events name. Each gets its id, and is described in the trace, just before the
 * first event that needs it. So whoever makes events keeps its own, and nothing lists them all. */
#ifndef SHIM_VOCABULARY_H
#define SHIM_VOCABULARY_H

#include "gputrace/format.h"

enum {
    NAME_BYTES = 48,
};

struct recorder;

struct trace_id {
    struct recorder *recorder; /* in whose trace the id is valid; a forked child has another */
    uint16_t id;
};

/* What a handle names. Handles of one kind share a free function and never collide. */
struct kind {
    const char *name; /* tells it from kinds that are otherwise alike; NULL for "no kind" */
    const char *api, *noun, *free_function;
    uint64_t traits;

    /* The rest may be left out. */

    struct kind *parent; /* the kind of a view's parent, if that is another */
    /* Returns what a view made by this call is called, or "" if the kind's noun says enough. */
    const char *(*view_noun)(const char *call);
    /* For handles that are retained and released so often that those stacks would cost too much. */
    bool has_stack_only_at_creation;
    struct trace_id known;
};

/* A function as reports name it. */
struct call_name {
    struct trace_id known;
    char name[NAME_BYTES];
};

/* Gives `kind` and `call` their ids in the recorder's trace, and writes their records unless it has them. */
void vocabulary_describe(struct recorder *recorder, struct kind *kind, struct call_name *call);

/* Does the same, at the price of two loads when there is nothing to write. */
static inline void vocabulary_require(struct recorder *recorder, struct kind *kind, struct call_name *call)
{
    if (__builtin_expect(__atomic_load_n(&kind->known.recorder, __ATOMIC_ACQUIRE) != recorder ||
                             __atomic_load_n(&call->known.recorder, __ATOMIC_ACQUIRE) != recorder,
                         0))
        vocabulary_describe(recorder, kind, call);
}

#endif
