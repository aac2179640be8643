/* A coroutine is its stack pointer. Not swapcontext, whose system calls took most of the tracer's time. */
#ifndef ATTACH_COROUTINE_H
#define ATTACH_COROUTINE_H

#include <stddef.h>

/* Leaves the caller in `*from`, and goes on with `to`. */
void coroutine_switch(void **from, void *to);

/* Returns a coroutine that will run `body`, which never returns, on the stack below `top`. That is aligned to
 * 16 bytes. */
static inline void *coroutine_create(void *top, void (*body)(void))
{
    enum {
        SAVED_REGISTERS = 6
    };
    void **words = top;

    *--words = NULL;
    *--words = body;
    return words - SAVED_REGISTERS;
}

#endif
