/* The calling thread's Java frames, interpreted or compiled. Call these between java_enter() and
 * java_leave(). They use no JNI function, which is forbidden to a caller inside a critical region. */
#ifndef SHIM_JAVA_H
#define SHIM_JAVA_H

#include "record/definitions.h"
#include "stack/java_vm.h"

/* Fills `positions` with up to `most` frames, innermost first, and returns their count. HotSpot never reuses
 * a method's id, so a position always means the same. */
size_t java_read_positions(java_interface tools, struct java_position *positions, size_t most);

/* Describes the method of `position` in the trace, and returns its frame. A frame that is to be left out has
 * place 0. */
struct frame java_define_frame(struct recorder *recorder, java_interface tools,
                               struct java_position position);

/* Copies the Java thread's name into the `size` bytes at `name`, and returns whether it has one. */
bool java_thread_name(java_interface tools, char *name, size_t size);

#endif
