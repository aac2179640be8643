/* Gives each live handle a small number, by which its facts are found in an array. It takes no lock. */
#ifndef SHIM_VULKAN_SLOTS_H
#define SHIM_VULKAN_SLOTS_H

#include <stdbool.h>

#include "apis/vulkan/types.h"

enum {
    MOST_SLOTS = 1024,
    NO_SLOT = MOST_SLOTS,
};

/* It starts as zeros. Only the slots below `reach` have ever been taken, so a search is short. */
struct slots {
    unsigned reach;
    vulkan_handle handles[MOST_SLOTS];
};

/* Returns how many slots a search must look at. */
static inline unsigned slots_reach(const struct slots *slots)
{
    return __atomic_load_n(&slots->reach, __ATOMIC_ACQUIRE);
}

/* Returns the handle that has this slot, or 0. */
static inline vulkan_handle slots_handle(const struct slots *slots, unsigned slot)
{
    return __atomic_load_n(&slots->handles[slot], __ATOMIC_ACQUIRE);
}

/* Returns the slot of `handle`, or NO_SLOT. */
static inline unsigned slots_find(const struct slots *slots, vulkan_handle handle)
{
    for (unsigned slot = 0, reach = handle ? slots_reach(slots) : 0; slot < reach; slot++)
        if (slots_handle(slots, slot) == handle)
            return slot;
    return NO_SLOT;
}

/* Does the same, but gives a new handle a slot if one is left. */
static inline unsigned slots_take(struct slots *slots, vulkan_handle handle)
{
    unsigned known = slots_find(slots, handle);

    for (unsigned slot = 0; handle && known == NO_SLOT && slot < MOST_SLOTS; slot++) {
        vulkan_handle none = 0;
        if (!__atomic_compare_exchange_n(&slots->handles[slot], &none, handle, false, __ATOMIC_ACQ_REL,
                                         __ATOMIC_RELAXED))
            continue;
        for (unsigned reach = slots_reach(slots); reach <= slot;)
            __atomic_compare_exchange_n(&slots->reach, &reach, slot + 1, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_RELAXED);
        return slot;
    }
    return known;
}

/* Frees a slot, which may be NO_SLOT. Call it before the driver can give the handle out again. */
static inline void slots_give_back(struct slots *slots, unsigned slot)
{
    if (slot != NO_SLOT)
        __atomic_store_n(&slots->handles[slot], 0, __ATOMIC_RELEASE);
}

#endif
