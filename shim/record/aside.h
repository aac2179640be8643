/* Every slow path runs "aside": on a stack of the shim's own, with signals blocked and cancellation off.
 * So a small thread cannot overflow, and a handler or a cancellation never finds one of our locks held. */
#ifndef SHIM_ASIDE_H
#define SHIM_ASIDE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Keeps errno. Calls may nest. False, with the work not done, if no stack could be had. */
bool run_aside(void (*work)(void *), void *argument);

/* Runs `work` unless that has been done, and waits if another thread is doing it. `*state` starts as 0.
 * Unlike pthread_once, it starts again in a child that was forked in the middle, however it was forked. Runs
 * aside. */
void run_once(pid_t *state, void (*work)(void));

/* Sleeps for a tenth of a millisecond. Runs aside, since sleeping is a cancellation point. */
void aside_pause(void);

/* Takes back the SIGXFSZ or SIGPIPE that our own write raised when it failed with `error`. */
void aside_absorb_signal(int error);

/* Zeroed pages, which cost nothing until touched; NULL when there are none. */
void *map_pages(size_t size);

#endif
