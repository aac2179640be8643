/* Someone else's preloaded library, which wraps dlsym, puts and an allocation, and counts what it sees. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static int lookups, allocations, lines;

static void *real_dlsym(void *handle, const char *name)
{
    void *(*real)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
    void *found = real(handle, name);

    /* Not a tail call, so that RTLD_NEXT means the next after this library. */
    __asm__ volatile("");
    return found;
}

void *dlsym(void *handle, const char *name)
{
    lookups += strcmp(name, "getpid") == 0;
    return real_dlsym(handle, name);
}

int puts(const char *text)
{
    lines++;
    return ((int (*)(const char *))real_dlsym(RTLD_NEXT, "puts"))(text);
}

int cuMemAlloc_v2(uint64_t *pointer, size_t size)
{
    allocations++;
    return ((int (*)(uint64_t *, size_t))real_dlsym(RTLD_NEXT, "cuMemAlloc_v2"))(pointer, size);
}

__attribute__((destructor)) static void tell(void)
{
    fprintf(stderr, "other hook: %d lookups, %d allocations, %d lines\n", lookups, allocations, lines);
}
