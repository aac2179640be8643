/* The calling thread's Java frames, interpreted or compiled. Call these between java_enter() and
 * java_leave(). They use no JNI function, which is forbidden to a caller inside a critical region. */
#ifndef SHIM_JAVA_H
#define SHIM_JAVA_H

#include "record/definitions.h"
#include "stack/java_vm.h"

/* Innermost first. HotSpot never reuses a method's id, so a position always means the same. */
size_t java_read_positions(java_interface tools, struct java_position *positions, size_t most);

/* With place 0 for a frame that is to be left out. */
struct frame java_define_frame(struct recorder *recorder, java_interface tools,
                               struct java_position position);

bool java_thread_name(java_interface tools, char *name, size_t size);

#endif
