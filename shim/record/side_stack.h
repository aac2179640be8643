/* Every slow path runs on a side stack: a stack of the shim's own, with signals blocked and cancellation off.
 * So a small thread cannot overflow, and a handler or a cancellation never finds one of our locks held. Where
 * a comment says that a function runs on the side stack, its caller must have switched there already. */
#ifndef SHIM_SIDE_STACK_H
#define SHIM_SIDE_STACK_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Calls `work` with `argument` on a side stack, and keeps errno. Calls may nest. Returns false, with the work
 * not done, if no stack could be had. */
bool run_on_side_stack(void (*work)(void *), void *argument);

/* Calls `work` unless that has been done, and waits if another thread is doing it. `*state` starts as 0.
 * Unlike pthread_once, it starts again in a child that was forked in the middle, however it was forked. Runs
 * on the side stack. */
void run_once(pid_t *state, void (*work)(void));

/* Sleeps for a tenth of a millisecond. Runs on the side stack, since sleeping is a cancellation point. */
void pause_briefly(void);

/* Takes back the SIGXFSZ or SIGPIPE that our own write raised when it failed with `error`. Runs on the side
 * stack. */
void absorb_write_signal(int error);

/* Returns `size` bytes of zeroed pages, which cost nothing until they are touched, or NULL without memory. */
void *map_pages(size_t size);

#endif
