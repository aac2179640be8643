/* The shim's own use of the dynamic loader. */
#ifndef SHIM_LOADER_H
#define SHIM_LOADER_H

/* Runs `work`, and leaves the thread's pending dlerror, and the text of its last one, as they were. */
void keeping_dlerror(void (*work)(void *), void *argument);

#endif
