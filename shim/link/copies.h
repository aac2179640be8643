/* Keeps private copies of one library apart. Two wheels can each bring their own, with the same symbol
 * versions, and the loader then binds the callers of both to one export of the shim's. A block from one copy
 * means nothing to the other, so each call must reach the copy that it would have reached without us. */
#ifndef SHIM_COPIES_H
#define SHIM_COPIES_H

#include "link/hooks.h"
#include "loaded/segments.h"

enum {
    /* Each has an entry point for every hook, and one more stands for a library that was not recognised. */
    MOST_COPIES = ENTRY_COUNT,
    MOST_ROUTES = 128,
};

/* What is known of the code in one range of addresses. */
struct route {
    struct code_range range;
    uint8_t copy;
    bool is_copy;  /* it is that copy itself */
    bool is_bound; /* it is that copy or is linked to it; if not, `copy` is only the first */
};

/* The copies of one API's library. It starts as zeros. */
struct copies {
    unsigned unloads; /* unload_count, when the routes were last cleared */
    unsigned route_count;
    struct route routes[MOST_ROUTES];
    struct copy {
        struct loaded_object library; /* has no `dynamic` if none was recognised */
        bool is_used;
    } all[MOST_COPIES];
    pid_t lock_holder;
};

/* How the library is known. */
struct copied_library {
    const struct api *api;
    const char *mark; /* a symbol that shows a copy under any other name */
    /* Is told of each new copy before any call is routed to it. It runs on the side stack. */
    void (*adopt)(unsigned copy);
};

/* Is route_at() for an address whose route is not known yet. */
struct route route_find(struct copies *copies, const struct copied_library *library, const void *address);

/* Returns what is known of the code at `address`, which the thread is about to run or will return to. */
static inline struct route route_at(struct copies *copies, const struct copied_library *library,
                                    const void *address)
{
    unsigned unloads = __atomic_load_n(&copies->unloads, __ATOMIC_ACQUIRE);
    unsigned count = __atomic_load_n(&copies->route_count, __ATOMIC_ACQUIRE);

    for (unsigned i = 0; i < count; i++) {
        struct route route = copies->routes[i];
        if (!range_holds(route.range, (uintptr_t)address))
            continue;
        /* Routes are only overwritten after an unload. */
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        if (__builtin_expect(unloads == __atomic_load_n(&unload_count, __ATOMIC_RELAXED), 1))
            return route;
    }
    return route_find(copies, library, address);
}

/* Binds the library that holds `caller` to entry points of that copy's own, so that its tail calls go there
 * too. Returns the copy's function for `hook`, or NULL. */
void *copy_bind_caller(const struct copy *copy, const struct hook *hook, const void *caller);

/* Returns the number of the copy that a call of `hook` is for, and makes `*real` that copy's function.
 * `caller` is the return address of a call through the export, and otherwise NULL. */
static inline unsigned copy_for_call(struct copies *copies, const struct copied_library *library,
                                     const struct hook *hook, void **real, const void *caller)
{
    struct route first = route_at(copies, library, *real);

    /* A wrapper, or a copy that was loaded at start-up, is ahead of every private copy. */
    if (!caller || !first.is_copy || copies->all[first.copy].library.stays)
        return first.copy;
    struct route own = route_at(copies, library, caller);
    if (__builtin_expect(!own.is_bound || own.copy == first.copy, 1))
        return first.copy;
    void *function = copy_bind_caller(&copies->all[own.copy], hook, caller);
    *real = function ?: *real;
    return function ? own.copy : first.copy;
}

/* Is helper_find() for a function of this copy. */
void *copy_find_helper(const struct copy *copy, struct helper *helper);

#endif
