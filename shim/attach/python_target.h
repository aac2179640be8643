/* Finds the target's CPython from outside, and tells the probes where it keeps its frames. */
#ifndef ATTACH_PYTHON_TARGET_H
#define ATTACH_PYTHON_TARGET_H

#include "attach/kernel.h"
#include "attach/target.h"
#include "stack/python_interpreter.h"

/* Looks for an interpreter among the modules that are new since the last call, until it has found one. */
void python_look_for(struct target *target, struct kernel *kernel);

/* Returns the interpreter that was found if its frames can be read, and otherwise NULL. Only its layout and
 * its ranges of code are filled in. */
const struct interpreter *python_of_target(void);

/* Says once that the interpreter which was found cannot be read, if that is so. */
void python_say_if_unreadable(void);

#endif
