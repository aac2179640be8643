/* driver_routes.c: the ways of finding the driver's functions. */
#include "driver_routes.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct driver_table driver;
bool default_stream_is_per_thread;

/* The second build names no driver symbol, so that the driver arrives only with dlopen, and RTLD_LOCAL. */
#ifdef DRIVER_IS_NOT_LINKED
#define LINKED(symbol) NULL
#else
#define LINKED(symbol) symbol
#endif

#define FORM(symbol)                                                                                         \
    {                                                                                                        \
#symbol, LINKED(symbol)                                                                              \
    }
#define ROW(name, suffix, version)                                                                           \
    {#name, version, (void **)&driver.name##suffix, FORM(name##suffix), FORM(name##suffix)},
#define STREAM_ROW(name, suffix, version)                                                                    \
    {#name, version, (void **)&driver.name##suffix, FORM(name##suffix), FORM(name##suffix##_ptsz)},

static const struct call {
    const char *name;
    int version;
    void **slot;
    struct form {
        const char *symbol;
        void *linked;
    } legacy, per_thread;
} calls[] = {DRIVER_CALLS(ROW, STREAM_ROW)};

static void *library_symbol(const char *symbol)
{
    static void *library;

    if (!library && !(library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL))) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    return dlsym(library, symbol);
}

static const struct form *form_of(const struct call *call)
{
    return default_stream_is_per_thread ? &call->per_thread : &call->legacy;
}

static cuuint64_t lookup_flags(void)
{
    return default_stream_is_per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                                        : CU_GET_PROC_ADDRESS_DEFAULT;
}

static void find_linked(const struct call *call)
{
    *call->slot = form_of(call)->linked;
}

static void find_by_dlsym(const struct call *call)
{
    *call->slot = library_symbol(form_of(call)->symbol);
}

static void find_by_proc_address(const struct call *call)
{
    __typeof__(cuGetProcAddress_v2) *look_up = library_symbol("cuGetProcAddress_v2");
    CUdriverProcAddressQueryResult status = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;

    look_up(call->name, call->slot, call->version, lookup_flags(), &status);
    if (status != CU_GET_PROC_ADDRESS_SUCCESS)
        *call->slot = NULL;
}

static void find_by_old_proc_address(const struct call *call)
{
    __typeof__(cuGetProcAddress) *look_up = library_symbol("cuGetProcAddress");

    look_up(call->name, call->slot, call->version, lookup_flags());
}

static const struct route {
    const char *name, *per_thread_name;
    void (*find)(const struct call *call);
} routes[] = {
    {"linked", "linked-ptsz", find_linked},
    {"dlsym", "dlsym-ptsz", find_by_dlsym},
    {"procaddress", "procaddress-ptsz", find_by_proc_address},
    {"procaddress-v1", "procaddress-v1-ptsz", find_by_old_proc_address},
};

static void fill_table(const struct route *route)
{
    for (const struct call *call = calls; call < calls + sizeof calls / sizeof *calls; call++) {
        route->find(call);
        if (!*call->slot) {
            fprintf(stderr, "route %s does not find %s\n", route->name, form_of(call)->symbol);
            exit(1);
        }
    }
}

bool driver_connect(const char *name)
{
    for (const struct route *route = routes; route < routes + sizeof routes / sizeof *routes; route++) {
        default_stream_is_per_thread = strcmp(name, route->per_thread_name) == 0;
        if (default_stream_is_per_thread || strcmp(name, route->name) == 0) {
            fill_table(route);
            return true;
        }
    }
    return false;
}
