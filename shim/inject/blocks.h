/* The live blocks, and how much of each device they fill. All of this runs on the side stack, under the
 * injector's lock.
 */
#ifndef SHIM_INJECT_BLOCKS_H
#define SHIM_INJECT_BLOCKS_H

#include "record/vocabulary.h"

/* What one block takes of a device. */
struct charge {
    uint16_t device;
    uint64_t bytes;
};

/* Returns what the block that `creation` makes will take. Views and host memory take nothing. */
struct charge charge_for(const struct event *creation);

/* Follows an event that creates, retains, maps, unmaps or releases a handle of `kind`, or that gives the
 * result of the calling thread's newest release. */
void blocks_follow(const struct event *event, const struct kind *kind);

/* Returns what a block takes, which is nothing if it is not live. */
struct charge blocks_charge_of(const struct kind *kind, uint64_t handle);

/* Returns the bytes that live blocks take of the device. */
uint64_t blocks_used(uint16_t device);

/* Forgets every block without touching it, as a forked child must. */
void blocks_forget(void);

#endif
