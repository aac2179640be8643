/* Addresses to modules and offsets, which mean the same after an unload and in another process. Runs on the
 * side stack.
 */
#ifndef SHIM_MODULES_H
#define SHIM_MODULES_H

#include "record/definitions.h"
#include "stack/unwind.h"

/* Fills `frames` with the module and offset of each frame of the walk. */
void modules_locate(struct recorder *recorder, const struct walk *walk, struct frame *frames);

/* Drops the modules that are no longer loaded, and with them the remembered stacks. */
void modules_forget_unloaded(struct recorder *recorder);

#endif
