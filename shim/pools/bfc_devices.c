#include "pools/bfc_devices.h"

#include <stdint.h>

enum {
    MOST_ALLOCATORS = 256,
    DEVICE_BITS = 8,
    DEVICE_MASK = (1 << DEVICE_BITS) - 1,
};

/* An entry is an allocator's address above its device, which is counted from ON_HOST. It is 0 if unused. */
static uint64_t entries[MOST_ALLOCATORS];
/* No entry from this index on has ever been used. */
static unsigned used;

static uint64_t key_of(const void *allocator)
{
    return (uint64_t)(uintptr_t)allocator << DEVICE_BITS;
}

static bool is_entry_for(uint64_t entry, const void *allocator)
{
    return (entry & ~(uint64_t)DEVICE_MASK) == key_of(allocator);
}

bool bfc_recall_device(const void *allocator, int *device)
{
    unsigned count = __atomic_load_n(&used, __ATOMIC_RELAXED);

    for (unsigned i = 0; i < count; i++) {
        uint64_t entry = __atomic_load_n(&entries[i], __ATOMIC_RELAXED);
        if (is_entry_for(entry, allocator)) {
            *device = ON_HOST + (int)(entry & DEVICE_MASK);
            return true;
        }
    }
    return false;
}

bool bfc_remember_device(const void *allocator, int device)
{
    uint64_t entry = key_of(allocator) | (uint64_t)(device - ON_HOST);

    for (unsigned i = 0; i < MOST_ALLOCATORS; i++) {
        unsigned index = i;
        uint64_t unused = 0;
        __atomic_compare_exchange_n(&used, &index, i + 1, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
        if (__atomic_compare_exchange_n(&entries[i], &unused, entry, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED))
            return true;
    }
    return false;
}

/* Threads that made an allocator's first requests at once have each left an entry. */
void bfc_forget_device(const void *allocator)
{
    for (unsigned i = 0; i < MOST_ALLOCATORS; i++)
        if (is_entry_for(__atomic_load_n(&entries[i], __ATOMIC_RELAXED), allocator))
            __atomic_store_n(&entries[i], 0, __ATOMIC_RELAXED);
}
