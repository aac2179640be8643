/* Tells whether exit() is under way, when libraries may have been torn down and must not be asked anything.
 */
#ifndef SHIM_EXITING_H
#define SHIM_EXITING_H

#include <stdbool.h>

/* Returns whether exit() has begun to take the process down. In the child of a threaded parent this walks the
 * stack, and so only the exiting thread can tell. */
bool process_is_exiting(void);

#endif
