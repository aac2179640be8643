/* What `gputrace attach` is told of an API. It watches a process from outside, and runs the API's own
 * wrappers over copies of each call's arguments. An API describes itself in its attach.c, as NAME_probed. */
#ifndef SHIM_PROBED_H
#define SHIM_PROBED_H

#include "link/api.h"
#include "parameters.h"

enum {
    MOST_PARAMETERS = 14,
    /* As a pointee's size: an array of handles, as many as the argument before it says. */
    HANDLE_ARRAY = UINT16_MAX,
};

struct parameter {
    uint16_t size;
    uint16_t pointee_bytes; /* how much to copy from behind it; 0 if the wrapper treats it as a mere number */
};

struct probed_function {
    const char *symbol;
    struct parameter parameters[MOST_PARAMETERS + 1]; /* then one of size 0 */
};

/* Describes a function from its parameter types. The API defines POINTEE_BYTES(type), in which
 * POINTER_TO(type) makes one case of a _Generic. */
// clang-format off
#define POINTER_TO(type) type *: sizeof(type)
#define AS_DESCRIPTION(type, number) {sizeof(type), POINTEE_BYTES(type)}
#define PROBED_FUNCTION(symbol, ...) {#symbol, {EACH(AS_DESCRIPTION, __VA_ARGS__)}},
// clang-format on

/* A library that makes calls which attach cannot see, and what to tell the user if it is loaded. */
struct blind_spot {
    const char *library, *notice;
};

struct probed_api {
    /* First one for each hook, in their order, and then any that are only overheard and make no events. */
    const struct probed_function *functions;
    unsigned function_count;

    /* The rest may be left out. Each list ends with NULL. */

    /* The calls that get no probe, since they make no events or too few for what a probe costs. */
    const char *const *unprobed_calls;
    /* A library whose allocations all pass through another, so that none is missed if it is probed late. */
    const char *runtime_library;
    const struct blind_spot *blind_spots;

    /* The wrappers ask the driver questions, which cannot be done from outside. These three are called with
     * this_thread set to the target's thread. */

    /* Learns from a call that returned 0. The pointers among its `count` arguments can be followed. */
    void (*overhear)(unsigned function, const uint64_t *arguments, unsigned count);
    /* Returns a function that answers in place of the driver's `symbol`, or NULL. */
    void *(*answerer)(const char *symbol);
    /* Forgets what was overheard of a thread that has ended. */
    void (*forget_thread)(void);
};

#endif
