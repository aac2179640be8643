/* loader.c: reaches the driver by the same steps as NVIDIA's runtimes 12.9 and 13.0. */
#include "runtime.h"

#include <dlfcn.h>
#include <pthread.h>

struct driver_table runtime_driver;

static CUresult load_result = (CUresult)cudaErrorInsufficientDriver;

#define REQUEST_ROW(name, suffix, version, flags)                                                            \
    {#name, (void **)&runtime_driver.name##suffix, version, flags},

static const struct request {
    const char *name;
    void **function;
    int version;
    cuuint64_t flags;
} requests[] = {DRIVER_CALLS(REQUEST_ROW)};

static void load(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    __typeof__(cuGetProcAddress_v2) *first_lookup = library ? dlsym(library, "cuGetProcAddress_v2") : NULL;
    void *unused;

    if (!first_lookup)
        return;
    first_lookup("", &unused, 0, LEGACY, NULL);
    first_lookup("cuInit", &unused, 2000, LEGACY, NULL);
    first_lookup("cuGetProcAddress", &unused, 11030, LEGACY, NULL);
    first_lookup("cuGetProcAddress", (void **)&runtime_driver.cuGetProcAddress_v2, 12000, LEGACY, NULL);
    if (!runtime_driver.cuGetProcAddress_v2)
        return;
    for (const struct request *request = requests; request < requests + sizeof requests / sizeof *requests;
         request++) {
        runtime_driver.cuGetProcAddress_v2(request->name, request->function, request->version, request->flags,
                                           NULL);
        if (!*request->function)
            return;
    }
    load_result = runtime_driver.cuInit(0);
}

CUresult runtime_load_driver(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load);
    return load_result;
}

static cudaError_t get_entry_point(const char *name, void **function, unsigned version,
                                   unsigned long long flags, enum cudaDriverEntryPointQueryResult *status)
{
    return WITH_DRIVER(runtime_driver.cuGetProcAddress_v2(name, function, version, flags,
                                                          (CUdriverProcAddressQueryResult *)status));
}

static unsigned long long per_thread_by_default(unsigned long long flags)
{
    return flags == cudaEnableDefault ? cudaEnablePerThreadDefaultStream : flags;
}

EXPORT cudaError_t cudaGetDriverEntryPoint(const char *name, void **function, unsigned long long flags,
                                           enum cudaDriverEntryPointQueryResult *status)
{
    return get_entry_point(name, function, RUNTIME_VERSION, flags, status);
}

EXPORT cudaError_t cudaGetDriverEntryPoint_ptsz(const char *name, void **function, unsigned long long flags,
                                                enum cudaDriverEntryPointQueryResult *status)
{
    return get_entry_point(name, function, RUNTIME_VERSION, per_thread_by_default(flags), status);
}

EXPORT cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned version,
                                                    unsigned long long flags,
                                                    enum cudaDriverEntryPointQueryResult *status)
{
    return get_entry_point(name, function, version, flags, status);
}

EXPORT cudaError_t cudaGetDriverEntryPointByVersion_ptsz(const char *name, void **function, unsigned version,
                                                         unsigned long long flags,
                                                         enum cudaDriverEntryPointQueryResult *status)
{
    return get_entry_point(name, function, version, per_thread_by_default(flags), status);
}
