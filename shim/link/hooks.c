#include "link/hooks.h"

#include <sys/mman.h>
#include <unistd.h>

#include "api/calls.h"
#include "link/rebind.h"
#include "loaded/symbols.h"
#include "record/recorder.h"

const struct hook_description hooks[HOOK_COUNT] = {
#define DRIVER(symbol, call, since, ...) {#symbol, CALL_##call, since, LAYER_DRIVER},
#define RUNTIME(symbol, call, ...) {#symbol, CALL_##call, 0, LAYER_RUNTIME},
#define OPENCL(symbol, ...) {#symbol, CALL_##symbol, 0, LAYER_OPENCL},
#include "api/symbols.def"
};

void *hook_reals[HOOK_COUNT][ENTRY_COUNT];
unsigned helper_generation = 1;

enum hook hook_named(const char *symbol)
{
    if (!symbol || symbol[0] != 'c' || (symbol[1] != 'u' && symbol[1] != 'l'))
        return HOOK_COUNT;
    for (enum hook hook = 0; hook < HOOK_COUNT; hook++)
        if (same_text(hooks[hook].symbol, symbol))
            return hook;
    return HOOK_COUNT;
}

/* Python wheels carry copies with a hash in the name, as in libOpenCL-cf4d6695.so.1. */
static bool is_named(const char *path, const char *stem)
{
    const char *name = path;

    for (const char *at = path; *at; at++)
        if (*at == '/')
            name = at + 1;
    while (*stem && *name == *stem)
        name++, stem++;
    return !*stem && (*name == '.' || *name == '-');
}

bool is_driver(const struct loaded_object *object)
{
    return is_named(object->name, "libcuda") || is_named(object->name, "libcudart") ||
           is_named(object->name, "libOpenCL") || object_find(object, "clIcdGetPlatformIDsKHR", NULL);
}

void *hook_own_function(enum hook hook, const void *caller)
{
    return rebind_driver_at(caller, hook);
}

static unsigned exported_entries(enum hook hook)
{
    return hooks[hook].layer == LAYER_RUNTIME ? ENTRY_RUNTIME_13 + 1 : ENTRY_LINKED + 1;
}

/* A library that was missing may have been loaded along with the one that has just been bound. */
static void look_for_helpers_again(void)
{
    __atomic_add_fetch(&helper_generation, 1, __ATOMIC_RELAXED);
}

void *hook_link(enum hook hook, unsigned entry)
{
    static const char *const versions[] = {NULL, "libcudart.so.11.0", "libcudart.so.12", "libcudart.so.13"};

    if (entry >= exported_entries(hook))
        return NULL;
    void *real = find_after_shim(hooks[hook].symbol, versions[entry]);
    if (real)
        rebind_driver_at(real, HOOK_COUNT);
    __atomic_store_n(&hook_reals[hook][entry], real, __ATOMIC_RELAXED);
    look_for_helpers_again();
    return real;
}

void *hook_substitute(enum hook hook, void *real)
{
    if (!real || is_shim_address((uintptr_t)real))
        return real;
    for (unsigned entry = exported_entries(hook); entry < ENTRY_COUNT; entry++) {
        void *bound = NULL;
        if (__atomic_compare_exchange_n(&hook_reals[hook][entry], &bound, real, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED)) {
            rebind_driver_at(real, HOOK_COUNT);
            look_for_helpers_again();
        } else if (bound != real) {
            continue;
        }
        return hook_entry(hook, entry);
    }
    recorder_notice(true,
                    "too many copies of one GPU library are loaded; calls into the latest are not seen");
    return real;
}

void *helper_find(struct helper *helper)
{
    unsigned generation = __atomic_load_n(&helper_generation, __ATOMIC_RELAXED);
    void *address = find_after_shim(helper->symbol, NULL);

    __atomic_store_n(&helper->address, address, __ATOMIC_RELAXED);
    __atomic_store_n(&helper->generation, generation, __ATOMIC_RELEASE);
    return address;
}

static bool is_mapped(const void *address)
{
    unsigned char resident;

    return mincore((void *)((uintptr_t)address & -(uintptr_t)getpagesize()), 1, &resident) == 0 ||
           errno != ENOMEM;
}

/* Exported entry points just look again. The others are given up only once their function is unmapped. */
void hooks_forget_unloaded(void)
{
    look_for_helpers_again();
    for (enum hook hook = 0; hook < HOOK_COUNT; hook++) {
        for (unsigned entry = 0; entry < ENTRY_COUNT; entry++) {
            void **slot = &hook_reals[hook][entry], *real = __atomic_load_n(slot, __ATOMIC_RELAXED);
            if (real && (entry < exported_entries(hook) || !is_mapped(real)))
                __atomic_store_n(slot, NULL, __ATOMIC_RELAXED);
        }
    }
}
