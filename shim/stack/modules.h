/* Addresses to modules and offsets, which mean the same after an unload and in another process. Runs aside.
 */
#ifndef SHIM_MODULES_H
#define SHIM_MODULES_H

#include "record/definitions.h"
#include "stack/unwind.h"

/* Returns an empty table for the modules that stacks run through, or NULL without memory. */
struct module_table *modules_create(void);

/* Fills `frames` with the module and offset of each frame of the walk. */
void modules_locate(struct recorder *recorder, const struct walk *walk, struct frame *frames);

/* Drops the modules that are no longer loaded, and with them the remembered stacks. */
void modules_forget_unloaded(struct recorder *recorder);

#endif
