/* The table of wrapped symbols, and how each is tied to the function that it stands in for. */
#ifndef SHIM_HOOKS_H
#define SHIM_HOOKS_H

#include <stdbool.h>
#include <stdint.h>

enum layer {
    LAYER_DRIVER,
    LAYER_RUNTIME,
    LAYER_OPENCL,
};

/* One process can hold several libraries with the same symbol, so each hook has several entry points, and
 * each entry point its own real function. The first are exported; the rest are handed out by lookups. */
enum {
    ENTRY_LINKED,
    ENTRY_RUNTIME_11,
    ENTRY_RUNTIME_12,
    ENTRY_RUNTIME_13,
    ENTRY_COUNT = 8,
};

struct hook_description {
    const char *symbol;
    uint16_t call;
    uint16_t since; /* the CUDA version from which cuGetProcAddress means this symbol */
    uint8_t layer;
};

enum hook {
#define DRIVER(symbol, ...) HOOK_##symbol,
#define RUNTIME DRIVER
#define OPENCL DRIVER
#include "api/symbols.def"
#undef DRIVER
#undef RUNTIME
#undef OPENCL
    HOOK_COUNT
};

extern const struct hook_description hooks[HOOK_COUNT];
extern void *hook_reals[HOOK_COUNT][ENTRY_COUNT] __attribute__((visibility("hidden")));

void *hook_entry(enum hook hook, unsigned entry);

/* HOOK_COUNT if `symbol` is not wrapped. Calls nothing. */
enum hook hook_named(const char *symbol);

struct loaded_object;

/* Returns whether the object implements a GPU API. A library of the program's may define the same names. */
bool is_driver(const struct loaded_object *object);

/* Returns the driver's own function if the call that returns to `caller` is a driver's call to itself that
 * came before we could rebind the driver. Otherwise returns NULL. */
void *hook_own_function(enum hook hook, const void *caller);

/* Finds the real function behind an exported entry point; NULL if the process has none. */
void *hook_link(enum hook hook, unsigned entry);

/* An entry point that forwards to `real`. */
void *hook_substitute(enum hook hook, void *real);

/* An unwrapped function for the shim's own questions to a driver. */
struct helper {
    const char *symbol;
    void *address;
    unsigned generation;
};

extern unsigned helper_generation __attribute__((visibility("hidden")));

void *helper_find(struct helper *helper);

static inline void *helper_address(struct helper *helper)
{
    if (__atomic_load_n(&helper->generation, __ATOMIC_ACQUIRE) ==
        __atomic_load_n(&helper_generation, __ATOMIC_RELAXED))
        return __atomic_load_n(&helper->address, __ATOMIC_RELAXED);
    return helper_find(helper);
}

/* After a dlclose: forgets every function whose library is gone. */
void hooks_forget_unloaded(void);

#endif
