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

/* Returns a hash of the innermost `most` frames, or 0 if there are none. It takes no lock, no malloc and no
 * system call. */
uint64_t python_hash_frames(const struct interpreter *interpreter, size_t most);

/* Fills `frames` with up to `most` frames, innermost first, describes their functions in the trace, and
 * returns their count. Runs on the side stack. */
size_t python_define_frames(struct recorder *recorder, const struct interpreter *interpreter,
                            struct python_frame *frames, size_t most);

/* Copies the thread's name into the `size` bytes at `name`. Returns false unless `threading` started the
 * thread. Runs on the side stack. */
bool python_thread_name(const struct interpreter *interpreter, char *name, size_t size);

#endif
