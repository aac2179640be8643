#include "pools/passes.h"

#include <stddef.h>

enum {
    /* No pass has this hash, which is even. */
    BEING_WRITTEN = 2,
};

static struct pass {
    uint64_t hash;
    uint64_t last_active; /* `passes_begun` at that time, or 0 in an empty slot */
    struct pass_caller caller;
} passes[PASS_SETS][PASSES_IN_SET];

static uint64_t passes_begun;

static struct pass *set_of(uint64_t hash)
{
    return passes[hash / 2 % PASS_SETS];
}

/* Returns the slot of an earlier pass with this hash, or else the idlest one, and gets the hash in it. */
static struct pass *choose_slot(uint64_t hash, uint64_t *present)
{
    struct pass *set = set_of(hash), *idlest = NULL;
    uint64_t earliest = UINT64_MAX;

    for (struct pass *pass = set; pass < set + PASSES_IN_SET; pass++) {
        uint64_t found = __atomic_load_n(&pass->hash, __ATOMIC_ACQUIRE);
        uint64_t last_active = __atomic_load_n(&pass->last_active, __ATOMIC_RELAXED);
        if (found == hash || (found != BEING_WRITTEN && last_active < earliest)) {
            idlest = pass;
            earliest = last_active;
            *present = found;
        }
        if (found == hash)
            break;
    }
    return idlest;
}

void pass_begin(uint64_t hash, struct pass_caller caller)
{
    struct pass *pass;
    uint64_t present = 0;

    do {
        pass = choose_slot(hash, &present);
        if (!pass)
            return;
    } while (!__atomic_compare_exchange_n(&pass->hash, &present, BEING_WRITTEN, false, __ATOMIC_SEQ_CST,
                                          __ATOMIC_RELAXED));
    __atomic_store_n(&pass->last_active, __atomic_add_fetch(&passes_begun, 1, __ATOMIC_RELAXED),
                     __ATOMIC_RELAXED);
    __atomic_store_n(&pass->caller.stack, caller.stack, __ATOMIC_RELEASE);
    __atomic_store_n(&pass->caller.thread, caller.thread, __ATOMIC_RELEASE);
    __atomic_store_n(&pass->caller.waiter, caller.waiter, __ATOMIC_RELEASE);
    __atomic_store_n(&pass->caller.outer_stack, caller.outer_stack, __ATOMIC_RELEASE);
    __atomic_store_n(&pass->hash, hash, __ATOMIC_RELEASE);
}

bool pass_find(uint64_t hash, struct pass_caller *caller)
{
    struct pass *set = set_of(hash);

    for (struct pass *pass = set; pass < set + PASSES_IN_SET; pass++) {
        if (__atomic_load_n(&pass->hash, __ATOMIC_ACQUIRE) != hash)
            continue;
        __atomic_store_n(&pass->last_active, __atomic_load_n(&passes_begun, __ATOMIC_RELAXED),
                         __ATOMIC_RELAXED);
        /* Acquire: keeps the second reading of the hash after these. */
        caller->stack = __atomic_load_n(&pass->caller.stack, __ATOMIC_ACQUIRE);
        caller->thread = __atomic_load_n(&pass->caller.thread, __ATOMIC_ACQUIRE);
        caller->waiter = __atomic_load_n(&pass->caller.waiter, __ATOMIC_ACQUIRE);
        caller->outer_stack = __atomic_load_n(&pass->caller.outer_stack, __ATOMIC_ACQUIRE);
        return __atomic_load_n(&pass->hash, __ATOMIC_RELAXED) == hash;
    }
    return false;
}
