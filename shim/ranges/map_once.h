/* A table that costs a process nothing until it first uses a profiler's ranges. */
#ifndef SHIM_MAP_ONCE_H
#define SHIM_MAP_ONCE_H

#include <sys/mman.h>

#include "record/side_stack.h"

/* Returns `*table`, which the first call makes `size` bytes of zeros, or NULL without memory. */
static inline void *map_once(void **table, size_t size)
{
    void *known = __atomic_load_n(table, __ATOMIC_ACQUIRE);

    if (known)
        return known;
    void *made = map_pages(size);
    if (!made || __atomic_compare_exchange_n(table, &known, made, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return made;
    munmap(made, size);
    return known;
}

#endif
