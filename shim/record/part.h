/* State that a part of the shim keeps for one recording, such as the stack cache. It starts at its first use,
 * and again in a forked child, whose ids are different and whose parent may have held the lock. */
#ifndef SHIM_PART_H
#define SHIM_PART_H

#include <pthread.h>
#include <stdbool.h>

struct recorder;

/* It starts as zeros. */
struct part {
    struct recorder *owner;
    pthread_mutex_t lock;
};

/* Returns whether the part has been started for `recorder`, and so may be read. */
static inline bool part_belongs_to(const struct part *part, const struct recorder *recorder)
{
    return __atomic_load_n(&part->owner, __ATOMIC_ACQUIRE) == recorder;
}

/* Takes the part's lock. If the part is new to `recorder`, it first calls `start` unless that is NULL.
 * Returns false, without the lock, if `start` does. Runs on the side stack. */
bool part_lock(struct part *part, struct recorder *recorder, bool (*start)(void));

/* Gives up the lock that part_lock() took. */
void part_unlock(struct part *part);

#endif
