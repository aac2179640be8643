/* What a fork leaves behind. A child inherits every lock that another thread held at that moment, and libc
 * frees only some of its own, and only in fork(). */
#ifndef SHIM_FORKS_H
#define SHIM_FORKS_H

#include <stdbool.h>

/* Starts to follow forks, and has `in_child` called in each child of fork(). Call it once, at load. */
void forks_watch(void (*in_child)(void));

/* Returns whether malloc and stdio are safe in this process, which they are not after a raw clone or _Fork.
 */
bool forks_left_malloc_usable(void);

/* Is atexit(), unless this process may have inherited the lock of the exit handlers from a thread that it
 * does not have. Returns whether the handler was registered. Runs on the side stack. */
bool atexit_if_safe(void (*handler)(void));

#endif
