/* cuGetProcAddress. cudaGetDriverEntryPoint needs no wrapper, since the runtime answers it from here. */
#include <stdio.h>
#include <string.h>

#include "apis/cuda/cuda.h"

/* For each hook, the CUDA version from which cuGetProcAddress means it. It never means one of the runtime's.
 */
static const int since[] = {
#define DRIVER(symbol, call, since, ...) since,
#define RUNTIME(...) 0,
#include "apis/cuda/symbols.def"
};

/* Returns the newest form of `name` that `version` knows, in the stream flavour asked for if there is one. */
static struct hook *choose(const char *name, int version, uint64_t flags)
{
    struct hook *chosen = NULL;
    int newest = 1;

    for (unsigned i = 0; i < cuda_api.hook_count; i++) {
        struct hook *hook = &cuda_api.hooks[i];
        if (since[i] < newest || since[i] > version || strcmp(hook->call.name, name) != 0)
            continue;
        if (strstr(hook->symbol, "_ptsz") && !(flags & CUDA_ASK_PER_THREAD_STREAM))
            continue;
        chosen = hook;
        newest = since[i];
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
    struct hook *hook = choose(name, version, flags);
    if (hook && is_known_form(call, name, *function, version, flags))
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
