/* From a wrapper's frame to the id of its caller's stack. */
#ifndef SHIM_STACK_H
#define SHIM_STACK_H

#include "record/recorder.h"

/* Returns the id of the stack, or 0. `frame` is an entry point's frame address: its caller's frame pointer,
 * then its return address. */
uint32_t stack_capture(struct recorder *recorder, void *const *frame);

/* Returns whether the calling thread is inside libc's exit(). It walks the whole stack each time. */
bool stack_is_beneath_exit(void);

/* Gives a new recorder the tables in which stacks are remembered. */
void stack_start(struct recorder *recorder);

/* Call these around a dlclose. While a library is being unloaded, no remembered address can be trusted. */
void stack_before_unload(void);
void stack_after_unload(void);

#endif
