/* Ties each wrapped symbol to the function that it stands in for. */
#ifndef SHIM_HOOKS_H
#define SHIM_HOOKS_H

#include "link/api.h"

/* Calls `search` on the side stack. A search takes kilobytes of stack, which a signal handler may not have.
 * Without a side stack it is still done, since the program's call cannot go on otherwise. */
void run_search(void (*search)(void *), void *argument);

/* Returns the hook for `symbol`, or NULL if it is not wrapped. It calls nothing in libc. */
struct hook *hook_named(const char *symbol);

/* Returns the API that `hook` belongs to. */
const struct api *hook_api(const struct hook *hook);

/* Returns whether the object implements a GPU API. A library of the program's may define the same names. */
bool is_driver(const struct loaded_object *object);

/* Returns the driver's own function if the call that returns to `caller` is a driver's call to itself that
 * came before we could rebind the driver. Otherwise returns NULL. */
void *hook_own_function(const struct hook *hook, const void *caller);

/* Finds, remembers and returns the real function behind an exported entry point, or NULL if there is none. */
void *hook_link(struct hook *hook, unsigned entry);

/* Returns an entry point that forwards to `real`, for a lookup to hand out. If none is left it tells the
 * user, and returns `real`. */
void *hook_substitute(struct hook *hook, void *real);

enum {
    KNOWN_CALLERS = 1024,
};

/* Return addresses that are known to lie in an implementation, each in the slot that its remainder gives. */
extern const void *implementing_callers[KNOWN_CALLERS] __attribute__((visibility("hidden")));

/* Is hook_caller_implements() for a caller that is not known yet. */
bool hook_examine_caller(const struct hook *hook, const void *caller);

/* Returns whether the code at `caller` is part of an implementation of the hook's API, or of a wrapper around
 * one. If not, it is the program's. */
static inline bool hook_caller_implements(const struct hook *hook, const void *caller)
{
    return __atomic_load_n(&implementing_callers[(uintptr_t)caller % KNOWN_CALLERS], __ATOMIC_RELAXED) ==
               caller ||
           hook_examine_caller(hook, caller);
}

/* Counts the calls of the next function. */
extern unsigned unload_count __attribute__((visibility("hidden")));

/* Forgets every function whose library is gone. Call it after a dlclose. */
void hooks_forget_unloaded(void);

/* An unwrapped function for the shim's own questions to a driver. */
struct helper {
    const char *symbol;
    void *address;
    unsigned generation;
};

/* It changes whenever a library may have come or gone. */
extern unsigned helper_generation __attribute__((visibility("hidden")));

/* Looks the helper up afresh, and returns its address or NULL. */
void *helper_find(struct helper *helper);

/* Returns the helper's address, or NULL if no library has it. */
static inline void *helper_address(struct helper *helper)
{
    if (__atomic_load_n(&helper->generation, __ATOMIC_ACQUIRE) ==
        __atomic_load_n(&helper_generation, __ATOMIC_RELAXED))
        return __atomic_load_n(&helper->address, __ATOMIC_RELAXED);
    return helper_find(helper);
}

#endif
