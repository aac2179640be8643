/* The least of a CUDA driver, in C that any glibc can run. */
#include <stddef.h>

int cuMemAlloc_v2(unsigned long long *address, size_t size)
{
    static unsigned long long next = 1ULL << 40;

    *address = __atomic_fetch_add(&next, size, __ATOMIC_RELAXED);
    return 0;
}

int cuMemFree_v2(unsigned long long address)
{
    return address == 0;
}
