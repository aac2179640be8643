/* What link/ is told of each API. doc/development.md says how to add one. */
#ifndef SHIM_API_H
#define SHIM_API_H

#include "loaded/objects.h"
#include "record/vocabulary.h"

enum {
    /* One process can hold several libraries with the same symbol, so each hook has several entry points, and
     * each entry point has its own real function. The first are exported, and lookups hand out the rest. */
    ENTRY_COUNT = 8,
    /* The most releases of one library that can have an exported entry point each. */
    RELEASE_COUNT = 3,
};

/* One wrapped symbol. It holds no pointer at first, so that a process relocates nothing of it at its start.
 */
struct hook {
    void *reals[ENTRY_COUNT];
    void *former_reals[1 + RELEASE_COUNT]; /* of the exported entry points, which a dlclose does not clear */
    struct call_name call;
    char symbol[NAME_BYTES];
    bool is_per_release; /* the entry points from 1 are exported under the versions in the API's `releases` */
};

struct api {
    /* calls/entry_points.h makes these three from the API's symbols. */
    struct hook *hooks;
    unsigned hook_count;
    void *(*entry_point)(unsigned hook, unsigned entry);

    /* How all of its symbols begin. It spares most lookups a search. */
    const char *prefix;
    /* The libraries that implement it, each up to the first '.' or '-' of its name. The list ends with NULL.
     */
    const char *const *libraries;

    /* The rest may be left out. */

    /* A symbol that marks a library of any other name as one of its drivers. */
    const char *driver_symbol;
    /* The symbol versions of a library whose releases can be loaded side by side. */
    const char *releases[RELEASE_COUNT];
    /* Returns whether this dlsym is the API's own loader looking for a vendor's library. Such a lookup gets
     * the real function. */
    bool (*is_vendor_lookup)(const struct hook *hook, const struct loaded_object *caller,
                             const struct loaded_object *owner);
    /* A function whose name a library is sure to give to a variable, if it does that with any of them.
     * link/namesakes.h says why that matters. */
    const char *namesake;
};

/* Every API, and then NULL. apis/table.c defines it. */
extern const struct api *const apis[] __attribute__((visibility("hidden")));

/* Returns whether the file at `path` is the library `stem`. Python wheels carry copies with a hash in the
 * name, as in libname-cf4d6695.so.1. */
static inline bool library_is_named(const char *path, const char *stem)
{
    const char *name = path;

    for (const char *at = path; *at; at++)
        if (*at == '/')
            name = at + 1;
    while (*stem && *name == *stem)
        name++, stem++;
    return !*stem && (*name == '.' || *name == '-');
}

/* Returns whether the file at `path` is one of the API's libraries. */
static inline bool api_has_library(const struct api *api, const char *path)
{
    for (const char *const *stem = api->libraries; *stem; stem++)
        if (library_is_named(path, *stem))
            return true;
    return false;
}

#endif
