/* From the probes' copies of Python frames to stacks like the shim's. */
#ifndef ATTACH_PYTHON_FRAMES_H
#define ATTACH_PYTHON_FRAMES_H

#include "attach/unwind.h"

/* Keeps a frame for its thread's next call. */
void python_take_frame(const struct python_record *record);

/* Returns the id of the stack that has the `native` frames of the call which `entry` begins, and among them
 * the Python frames that came before that record. Returns 0 if there were none. */
uint32_t python_stack_of(const struct probe_record *entry, const struct unwound *native);

#endif
