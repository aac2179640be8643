/* Finds the process's JVM, and knows when the calling thread may ask it something. */
#ifndef SHIM_JAVA_VM_H
#define SHIM_JAVA_VM_H

#include "parameters.h"
#include "record/recorder.h"
#include "stack/java_types.h"
#include "stack/unwind.h"

/* The function's type is taken from the arguments. */
#define JAVA_CALL(interface, name, ...)                                                                      \
    ((int (*)(java_interface, TYPES_OF(__VA_ARGS__)))(*(interface))[SLOT_##name])(interface, __VA_ARGS__)

/* Returns whether Java frames may belong in this stack. Says so once if they cannot be read. Runs on the side
 * stack. */
bool java_may_run_in(struct recorder *recorder, const struct walk *walk);

/* Forgets the JVM if its library is gone. Runs on the side stack. */
void java_forget_if_unloaded(void);

/* Returns the JVM's tool interface, which is good until java_leave(), or NULL if this thread must not use it
 * now. Never call this or that interface on the side stack or with a lock held: the JVM checks the stack's
 * bounds, needs its signals, and may wait at a safepoint. */
java_interface java_enter(struct recorder *recorder);

/* Ends the use of the interface that java_enter() returned. */
void java_leave(void);

#endif
