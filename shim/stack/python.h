/* The calling thread's Python frames. They cannot change while the thread is in a native call, so they are
 * read in place: without the GIL, which a hook must never wait for, and without touching reference counts. */
#ifndef SHIM_PYTHON_H
#define SHIM_PYTHON_H

#include "record/definitions.h"
#include "stack/python_interpreter.h"

struct python_frame {
    struct frame frame;
    size_t activation; /* which call of the evaluator runs it, counted from the innermost */
    uintptr_t anchor;  /* an address in that call's native frame; 0 before 3.10 */
};

/* Stands for the innermost `most` frames; 0 if there are none. No lock, no malloc, no system call. */
uint64_t python_hash_frames(const struct interpreter *interpreter, size_t most);

/* Innermost first. Runs aside. */
size_t python_define_frames(struct recorder *recorder, const struct interpreter *interpreter,
                            struct python_frame *frames, size_t most);

/* False unless `threading` started the thread. Runs aside. */
bool python_thread_name(const struct interpreter *interpreter, char *name, size_t size);

#endif
