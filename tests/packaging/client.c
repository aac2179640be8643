/* Leaks one block by each route to the driver. It loads libpthread only late, as a host of plug-ins does. */
#include <assert.h>
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <gputrace.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

typedef int allocator(unsigned long long *address, size_t size);

allocator cuMemAlloc_v2;
int cuMemFree_v2(unsigned long long address);

enum {
    PAIRS = 10000, /* enough to go round the ring */
};

static void *churn(void *unused)
{
    unsigned long long address;

    for (int i = 0; i < PAIRS; i++) {
        cuMemAlloc_v2(&address, 256);
        cuMemFree_v2(address);
    }
    return unused;
}

static void churn_on_two_threads(void)
{
    void *library = dlopen("libpthread.so.0", RTLD_NOW);
    __typeof__(pthread_create) *create = dlsym(library, "pthread_create");
    __typeof__(pthread_join) *join = dlsym(library, "pthread_join");
    pthread_t thread;

    assert(create(&thread, NULL, churn, NULL) == 0);
    churn(NULL);
    assert(join(thread, NULL) == 0);
}

static void leak_by_each_route(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    allocator *by_handle = dlsym(driver, "cuMemAlloc_v2");
    allocator *by_default = dlsym(RTLD_DEFAULT, "cuMemAlloc_v2");
    allocator *by_next = dlsym(RTLD_NEXT, "cuMemAlloc_v2");
    unsigned long long address;

    cuMemAlloc_v2(&address, 1 << 20); /* linked */
    by_handle(&address, 2 << 20);     /* handle */
    by_default(&address, 4 << 20);    /* default */
    by_next(&address, 8 << 20);       /* next */
}

int main(void)
{
    assert(dlsym(RTLD_DEFAULT, "strlen") && !dlerror());
    assert(!dlsym(RTLD_DEFAULT, "clCreateBuffer") && strstr(dlerror(), "clCreateBuffer"));
    assert(!dlvsym(RTLD_DEFAULT, "clCreateBuffer", "OPENCL_1.0"));
    churn_on_two_threads();
    gputrace_mark("leaking");
    leak_by_each_route(); /* caller */
    puts(gnu_get_libc_version());
    return 0;
}
