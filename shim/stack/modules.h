/* Addresses to modules and offsets, which mean the same after an unload and in another process. Runs aside.
 */
#ifndef SHIM_MODULES_H
#define SHIM_MODULES_H

#include "record/definitions.h"

void modules_locate(struct recorder *recorder, const uintptr_t *addresses, size_t count,
                    struct frame *frames);

/* Whether a module that some stack ran through has been unloaded since the last call. */
bool modules_one_was_unloaded(struct recorder *recorder);

#endif
