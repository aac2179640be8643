#include "link/bypass.h"

#include <stdio.h>

#include "link/forwarders.h"
#include "link/hooks.h"
#include "loaded/imports.h"
#include "record/recorder.h"
#include "record/side_stack.h"

static bool is_hooked(const char *name)
{
    return hook_named(name) != NULL;
}

static bool is_gpu_library(const struct loaded_object *object, void *name)
{
    return object->after_shim && object_find(object, name, NULL) && !object_has_variable(object, name) &&
           !forwards_through_shim(object, name);
}

static bool is_bypass(const char *name, const void *bound)
{
    struct loaded_object library;

    return bound && !is_shim_address((uintptr_t)bound) &&
           objects_search(is_gpu_library, (void *)name, &library) &&
           bound == object_address_of(&library, name);
}

static bool has_bypass(const struct loaded_object *object, void *unused)
{
    (void)unused;
    return imports_search(object, is_hooked, is_bypass);
}

static void tell_of(const struct loaded_object *object)
{
    static struct recorder *told;
    struct recorder *recorder = recorder_if_started();
    char name[300] = "", notice[512];

    for (size_t i = 0; i < sizeof name - 1 && peek(&name[i], (uintptr_t)object->name + i, 1) && name[i]; i++)
        continue;
    snprintf(notice, sizeof notice,
             "%s is bound straight to the GPU library, as by RTLD_DEEPBIND, and its calls are not seen",
             name);
    if (__atomic_exchange_n(&told, recorder, __ATOMIC_RELAXED) != recorder)
        recorder_notice(true, notice);
}

static void check_all(void *unused)
{
    struct loaded_object object;

    if (objects_search(has_bypass, unused, &object))
        tell_of(&object);
}

static void check_handle(void *handle)
{
    const struct link_map *entry = handle;
    /* The program still holds the handle. */
    struct loaded_object object = {entry->l_addr, entry->l_ld, entry->l_name, .stays = true};

    if (has_bypass(&object, NULL))
        tell_of(&object);
}

void bypass_check_all(void)
{
    if (recorder_if_started())
        run_on_side_stack(check_all, NULL);
}

__attribute__((constructor)) static void check_at_exit(void)
{
    recorder_on_exit(bypass_check_all);
}

void bypass_check_handle(void *handle)
{
    if (handle && recorder_if_started())
        run_on_side_stack(check_handle, handle);
}
