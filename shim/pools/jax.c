/* JAX's pool on each device. It lies in a plugin that exports one function, which returns a table of the
 * rest. */
#include "link/rebind.h"
#include "loaded/file_symbols.h"
#include "pools/attach.h"
#include "pools/bfc.h"

enum {
    POOL_TABLE = BFC_SYMBOL_COUNT,
    EXECUTE,
    SYMBOL_COUNT,
    MOST_API_SLOTS = 1024,
};

static struct bfc_framework jax = {.pool = POOL("JAX", "array")};

/* The first plugin that was attached to. A program that loads a second one runs on only one of them. */
static struct {
    struct loaded_object object;
    uintptr_t *(*get_api)(void);
    void *(*execute)(void *arguments);
} plugin;

/* A computation on several devices is launched by a thread for each, while the caller waits here. */
static void *execute(void *arguments)
{
    uint64_t *ticket = waiters_enter(&jax.waiters, &jax.pool, __builtin_frame_address(0));
    void *error = plugin.execute(arguments);

    waiters_leave(ticket);
    return error;
}

/* The table begins with its own size in bytes. */
static uintptr_t *get_api(void)
{
    uintptr_t *api = plugin.get_api();
    size_t count = api ? api[0] / sizeof *api : 0;

    for (size_t i = 1; i < count && count <= MOST_API_SLOTS; i++)
        if (api[i] == (uintptr_t)plugin.execute)
            rebind_word(&plugin.object, &api[i], api[i], (uintptr_t)execute);
    return api;
}

void *jax_found(void *function, const void *caller)
{
    static const char *const names[] = {
        BFC_SYMBOLS,
        [POOL_TABLE] = "_ZTVN3tsl12BFCAllocatorE",
        [EXECUTE] = "_ZN4pjrt29PJRT_LoadedExecutable_ExecuteEP34PJRT_LoadedExecutable_Execute_Args",
    };
    struct code_range found[SYMBOL_COUNT];
    struct loaded_object object;
    uintptr_t *(*none)(void) = NULL;

    (void)caller;
    if (!object_containing(function, &object) || !library_is_named(object.name, "xla_cuda_plugin") ||
        !attaching_is_allowed())
        return NULL;
    file_symbols_find(&object, names, found, SYMBOL_COUNT);
    if (!found[POOL_TABLE].size) {
        attaching_failed(&jax.pool, "its CUDA plugin has no symbols that show where the allocator is");
        return NULL;
    }
    if (!bfc_attach(&jax, &object, found[POOL_TABLE], found) || !found[EXECUTE].size ||
        !__atomic_compare_exchange_n(&plugin.get_api, &none, function, false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED))
        return NULL;
    plugin.object = object;
    plugin.execute = (void *)found[EXECUTE].start;
    return get_api;
}
