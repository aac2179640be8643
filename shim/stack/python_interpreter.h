/* Finds the process's CPython, and tells its code from other code. */
#ifndef SHIM_PYTHON_INTERPRETER_H
#define SHIM_PYTHON_INTERPRETER_H

#include "record/recorder.h"
#include "stack/python_layout.h"
#include "stack/unwind.h"

/* Never changed or freed once it is published. */
struct interpreter {
    const char *(*version)(void);
    const struct python_layout *layout; /* NULL for a version or build that the shim cannot read */
    const char *(*thread_state)(void);
    int (*is_finalizing)(void);
    const char *code_type, *string_type;
    struct code_range object, evaluator, program, libc;
    bool program_is_python; /* and not an application that embeds it */
};

/* Returns the interpreter that python_may_run_in() last found, or NULL. */
const struct interpreter *python_interpreter(void);

/* Returns whether Python frames may belong in this stack. Says so once if they cannot be read. Runs on the
 * side stack. */
bool python_may_run_in(struct recorder *recorder, const struct walk *walk);

/* Returns whether the walk reached the beginning of its thread. Generated code, such as Numba's, stops it
 * short. */
static inline bool python_walk_is_whole(const struct interpreter *interpreter, const struct walk *walk)
{
    uintptr_t last = walk->count && !walk->cut ? walk->addresses[walk->count - 1] : 0;

    return range_holds(interpreter->program, last) || range_holds(interpreter->libc, last);
}

/* Returns whether a native frame is the interpreter's own, which its Python frames stand for. */
static inline bool python_folds(const struct interpreter *interpreter, uintptr_t address)
{
    /* In an application that links the interpreter statically, little tells its code from the application's.
     */
    if (range_holds(interpreter->program, address))
        return interpreter->program_is_python || range_holds(interpreter->evaluator, address);
    return range_holds(interpreter->object, address);
}

/* Forgets the interpreter if its library is gone. Runs on the side stack. */
void python_forget_if_unloaded(void);

#endif
