/* From a wrapper's frame to the id of its caller's stack. */
#ifndef SHIM_STACK_H
#define SHIM_STACK_H

#include "record/recorder.h"

/* `frame` is an entry point's frame address: its caller's frame pointer, then its return address. */
uint32_t stack_capture(struct recorder *recorder, void *const *frame);

struct stack_cache *stack_cache_create(void);

/* While a library is being unloaded, no remembered address can be trusted. */
void stack_before_unload(void);
void stack_after_unload(void);

/* A child forked in the middle of another thread's unwinding would inherit the unwinder's and loader's locks.
 */
void stack_before_fork(void);
void stack_after_fork(void);
void stack_after_fork_in_child(void);

#endif
