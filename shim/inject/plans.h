/* Plans: lists of allocations and frees that take effect each time they are run. All of this runs on the side
 * stack, under the injector's lock. */
#ifndef SHIM_INJECT_PLANS_H
#define SHIM_INJECT_PLANS_H

#include "inject/blocks.h"

/* Follows an event that adds to, copies, runs or ends a plan. It ignores any other. */
void plans_follow(const struct event *event, const struct kind *kind);

/* Tries a run of the plan `handle` without doing it. `room` has the free bytes of each device, and is used
 * up. Returns the first allocation that does not fit, or one of 0 bytes if all do. */
struct charge plans_first_misfit(uint64_t handle, uint64_t room[]);

/* Forgets every plan without touching it, as a forked child must. */
void plans_forget(void);

#endif
