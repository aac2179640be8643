#include "pools/original.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "link/hooks.h"
#include "loaded/symbols.h"
#include "record/side_stack.h"

struct search {
    const char *symbol;
    uintptr_t caller;
    struct running_object calling;
    void *function;
};

static bool is_beside_caller(const struct loaded_object *object, const struct search *search)
{
    const char *caller = search->calling.object.name, *slash = strrchr(caller, '/');
    char start[PATH_MAX];
    size_t length = slash ? (size_t)(slash - caller) + 1 : 0;

    return length && length <= sizeof start && object_read(object, start, (uintptr_t)object->name, length) &&
           memcmp(start, caller, length) == 0;
}

static bool defines_beside_caller(const struct loaded_object *object, void *argument)
{
    struct search *search = argument;

    if (!object->after_shim || !is_beside_caller(object, search))
        return false;
    search->function = object_address_of(object, search->symbol);
    return search->function != NULL;
}

/* A library that was loaded before the caller's own copy comes first only if all the program can see it, as
 * it can see another preloaded tool. Those are the libraries that stay. */
static void find(void *argument)
{
    struct search *search = argument;
    void *first = find_after_shim(search->symbol, NULL);
    struct loaded_object owner;

    if (!object_running(search->caller, &search->calling)) {
        search->calling.range = (struct code_range){search->caller, 1};
        search->function = first;
    } else if (!first || (object_containing(first, &owner) && owner.stays) ||
               !objects_search(defines_beside_caller, search, &owner)) {
        search->function = first;
    }
}

static void remember(struct original *original, struct binding *binding, const struct search *search,
                     unsigned generation)
{
    if (!binding && __atomic_load_n(&original->claimed, __ATOMIC_RELAXED) < MOST_CALLING_LIBRARIES) {
        unsigned index = __atomic_fetch_add(&original->claimed, 1, __ATOMIC_RELAXED);
        binding = index < MOST_CALLING_LIBRARIES ? &original->bindings[index] : NULL;
        if (binding) {
            __atomic_store_n(&binding->caller.start, search->calling.range.start, __ATOMIC_RELAXED);
            __atomic_store_n(&binding->caller.size, search->calling.range.size, __ATOMIC_RELEASE);
        }
    }
    if (!binding)
        return;
    __atomic_store_n(&binding->function, search->function, __ATOMIC_RELAXED);
    __atomic_store_n(&binding->generation, generation, __ATOMIC_RELEASE);
}

static struct binding *binding_for(struct original *original, uintptr_t caller)
{
    for (struct binding *binding = original->bindings; binding < original->bindings + MOST_CALLING_LIBRARIES;
         binding++) {
        uintptr_t size = __atomic_load_n(&binding->caller.size, __ATOMIC_ACQUIRE);
        if (caller - __atomic_load_n(&binding->caller.start, __ATOMIC_RELAXED) < size)
            return binding;
    }
    return NULL;
}

void *original_for(struct original *original, const char *symbol, const void *caller)
{
    unsigned generation = __atomic_load_n(&helper_generation, __ATOMIC_RELAXED);
    struct binding *binding = binding_for(original, (uintptr_t)caller);

    if (__builtin_expect(binding && __atomic_load_n(&binding->generation, __ATOMIC_ACQUIRE) == generation, 1))
        return __atomic_load_n(&binding->function, __ATOMIC_RELAXED);
    int error = errno;
    struct search search = {.symbol = symbol, .caller = (uintptr_t)caller};
    run_on_side_stack(find, &search);
    if (search.function)
        remember(original, binding, &search, generation);
    errno = error;
    return search.function;
}
