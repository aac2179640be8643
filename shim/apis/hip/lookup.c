/* hipGetProcAddress and hipGetDriverEntryPoint. Each release has its own rules for which form of a name they
 * give, but the answer is always one of the library's exports. So we go by the address. */
#include <stdio.h>
#include <string.h>

#include "apis/hip/hip.h"
#include "loaded/segments.h"
#include "loaded/symbols.h"

/* Each form of a function has the function's name, and perhaps a suffix. */
static struct hook *hook_at(const char *name, const void *function)
{
    struct loaded_object library;
    size_t length = strlen(name);

    if (!object_containing(function, &library))
        return NULL;
    for (struct hook *hook = hip_api.hooks; hook < hip_api.hooks + hip_api.hook_count; hook++)
        if (strncmp(hook->symbol, name, length) == 0 && object_address_of(&library, hook->symbol) == function)
            return hook;
    return NULL;
}

/* A later HIP may have changed the function's parameters, and then our wrapper would garble them. Without a
 * device's properties no block is missed. */
static void tell_of_unknown_form(const char *name)
{
    char notice[256];

    snprintf(notice, sizeof notice,
             "HIP gave out a form of %s that gputrace does not know, and its calls are not seen", name);
    recorder_notice(strcmp(name, "hipGetDeviceProperties") != 0, notice);
}

static int substitute(int result, const char *name, void **function)
{
    if (result || !name || !function || !*function || is_shim_address((uintptr_t)*function))
        return result;
    struct hook *hook = hook_at(name, *function);
    if (hook)
        *function = hook_substitute(hook, *function);
    else if (hook_named(name))
        tell_of_unknown_form(name);
    return result;
}

int hip_get_address(struct call *call, const char *name, void **function, int version, uint64_t flags,
                    int *status)
{
    return substitute(FORWARD(int, call, name, function, version, flags, status), name, function);
}

int hip_get_entry_point(struct call *call, const char *name, void **function, uint64_t flags, int *status)
{
    return substitute(FORWARD(int, call, name, function, flags, status), name, function);
}
