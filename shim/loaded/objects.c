#include "loaded/objects.h"

enum {
    /* A freed entry can lead anywhere, even in a circle. */
    MOST_OBJECTS = 1 << 16,
    MOST_ATTEMPTS = 8,
};

/* The linker defines both. */
extern const char shim_start[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));
extern const char shim_end[] __asm__("_end") __attribute__((visibility("hidden")));

bool is_shim_address(uintptr_t address)
{
    return address >= (uintptr_t)shim_start && address < (uintptr_t)shim_end;
}

bool object_read(const struct loaded_object *object, void *into, uintptr_t from, size_t size)
{
    if (!object->stays)
        return peek(into, from, size);
    copy_unchecked(into, from, size);
    return true;
}

/* One pass along the loader's list. */
struct pass {
    struct loaded_object last;
    bool found;
    size_t count;
    uint64_t stamp;
};

/* Everything up to the loader's own entry was loaded at start-up, and is never unloaded. */
static struct pass follow_list(object_test *test, void *argument, size_t most)
{
    struct pass pass = {0};
    struct loaded_object next = {.stays = true};
    struct link_map entry;

    for (const struct link_map *at = _r_debug.r_map; at && !pass.found && pass.count < most;
         at = entry.l_next) {
        pass.last = next;
        if (!object_read(&next, &entry, (uintptr_t)at, sizeof entry))
            break;
        pass.last.base = entry.l_addr;
        pass.last.dynamic = entry.l_ld;
        pass.last.name = entry.l_name;
        pass.count++;
        pass.stamp = stamp_with(stamp_with(stamp_with(pass.stamp, (uintptr_t)at), entry.l_addr),
                                (uintptr_t)entry.l_ld);
        pass.found = test && test(&pass.last, argument);
        next.after_shim |= entry.l_ld == _DYNAMIC;
        if (entry.l_addr == _r_debug.r_ldbase && at != _r_debug.r_map)
            next.stays = false;
    }
    return pass;
}

/* A pass may have followed an entry just as it was freed, and so have missed the rest of the list or made an
 * object up. No other pass can have seen that same entry, so two passes that agree have seen the true list.
 */
static bool is_confirmed(const struct pass *pass)
{
    /* Searches tend to end at the same object, which is the GPU library. */
    static uint64_t last_found;

    if (pass->last.stays || (pass->found && pass->stamp == __atomic_load_n(&last_found, __ATOMIC_RELAXED)))
        return true;
    if (follow_list(NULL, NULL, pass->found ? pass->count : MOST_OBJECTS).stamp != pass->stamp)
        return false;
    if (pass->found)
        __atomic_store_n(&last_found, pass->stamp, __ATOMIC_RELAXED);
    return true;
}

bool objects_search(object_test *test, void *argument, struct loaded_object *found)
{
    struct pass pass = follow_list(test, argument, MOST_OBJECTS);

    for (unsigned attempts = 1; attempts < MOST_ATTEMPTS && !is_confirmed(&pass); attempts++)
        pass = follow_list(test, argument, MOST_OBJECTS);
    *found = pass.last;
    return pass.found;
}

uint64_t objects_stamp(void)
{
    return follow_list(NULL, NULL, MOST_OBJECTS).stamp | 1;
}

static bool is_shim_or(const struct loaded_object *object, void *dynamic)
{
    return object->dynamic == dynamic || object->dynamic == _DYNAMIC;
}

bool loaded_before_shim(const struct loaded_object *object)
{
    struct loaded_object first;

    return objects_search(is_shim_or, (void *)object->dynamic, &first) && first.dynamic != _DYNAMIC;
}
