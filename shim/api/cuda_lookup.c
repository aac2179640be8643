/* cuGetProcAddress. cudaGetDriverEntryPoint needs no wrapper, since the runtime answers it from here. */
#include <stdio.h>
#include <string.h>

#include "api/cuda.h"

/* The newest form of `name` that `version` knows, in the stream flavour asked for if there is one. */
static enum hook choose(const char *name, int version, uint64_t flags)
{
    enum hook chosen = HOOK_COUNT;

    for (enum hook hook = 0; hook < HOOK_COUNT && hooks[hook].layer == LAYER_DRIVER; hook++) {
        if (hooks[hook].since > version || strcmp(call_name(hooks[hook].call), name) != 0 ||
            (strstr(hooks[hook].symbol, "_ptsz") && !(flags & CUDA_ASK_PER_THREAD_STREAM)))
            continue;
        if (chosen == HOOK_COUNT || hooks[hook].since >= hooks[chosen].since)
            chosen = hook;
    }
    return chosen;
}

/* A later CUDA may have changed the function's parameters, and then our wrapper would garble them. */
static bool is_known_form(const struct call *call, const char *name, void *function, int version,
                          uint64_t flags)
{
    void *known = NULL;
    char notice[256];

    if (version <= CUDA_NEWEST_KNOWN)
        return true;
    ((int (*)(const char *, void **, int, uint64_t, int *))call->real)(name, &known, CUDA_NEWEST_KNOWN, flags,
                                                                       NULL);
    if (known == function)
        return true;
    snprintf(notice, sizeof notice, "%s of CUDA %d is newer than this gputrace, and its calls are not seen",
             name, version);
    recorder_notice(true, notice);
    return false;
}

static int substitute(const struct call *call, int result, const char *name, void **function, int version,
                      uint64_t flags)
{
    if (result || !name || !function || !*function)
        return result;
    enum hook hook = choose(name, version, flags);
    if (hook != HOOK_COUNT && is_known_form(call, name, *function, version, flags))
        *function = hook_substitute(hook, *function);
    return result;
}

int cuda_get_address(struct call *call, const char *name, void **function, int version, uint64_t flags)
{
    return substitute(call, FORWARD(int, call, name, function, version, flags), name, function, version,
                      flags);
}

int cuda_get_address_status(struct call *call, const char *name, void **function, int version, uint64_t flags,
                            int *status)
{
    return substitute(call, FORWARD(int, call, name, function, version, flags, status), name, function,
                      version, flags);
}
