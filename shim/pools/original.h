/* Finds the framework's own function behind one that the shim exports in its place. */
#ifndef SHIM_ORIGINAL_H
#define SHIM_ORIGINAL_H

#include "loaded/segments.h"

enum {
    MOST_CALLING_LIBRARIES = 8,
};

/* A process can hold two copies of a framework, so each library that calls has an answer of its own. It
 * starts as zeros. */
struct original {
    unsigned claimed;
    struct binding {
        struct code_range caller;
        void *function;
        unsigned generation;
    } bindings[MOST_CALLING_LIBRARIES];
};

/* Returns the function named `symbol` that the code at `caller` would reach without the shim, or NULL if no
 * library has one. It leaves errno alone. */
void *original_for(struct original *original, const char *symbol, const void *caller);

#endif
