/* From a wrapper's frame to the id of its caller's stack. */
#ifndef SHIM_STACK_H
#define SHIM_STACK_H

#include "record/recorder.h"

/* Returns the id of the stack, or 0. `frame` is an entry point's frame address: its caller's frame pointer,
 * then its return address. */
uint32_t stack_capture(struct recorder *recorder, void *const *frame);

/* Call these around a dlclose. While a library is being unloaded, no remembered address can be trusted. */
void stack_before_unload(void);
void stack_after_unload(void);

#endif
