/* From a wrapper's frame to the id of its caller's stack. */
#ifndef SHIM_STACK_H
#define SHIM_STACK_H

#include "record/recorder.h"

/* Returns the id of the stack, or 0. `frame` is an entry point's frame address: its caller's frame pointer,
 * then its return address. */
uint32_t stack_capture(struct recorder *recorder, void *const *frame);

/* Stops the use of remembered stacks, whose addresses cannot be trusted while a library is being unloaded.
 * Call it before a dlclose. */
void stack_before_unload(void);

/* Forgets what lay in the unloaded libraries, and lets remembered stacks be used again. Call it after the
 * dlclose. */
void stack_after_unload(void);

#endif
