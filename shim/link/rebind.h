/* A driver that is not linked with -Bsymbolic reaches its own functions through the loader, which binds those
 * references to the shim's exports. Its internal calls would then count as the program's, and a dispatch
 * table would lead back to the shim for ever. So we point such references at the driver's own functions.
 *
 * Looking at who calls would not do. After a tail call, the driver's call and the call of a program's
 * callback have the same return address. */
#ifndef SHIM_REBIND_H
#define SHIM_REBIND_H

#include "link/hooks.h"
#include "loaded/objects.h"

/* Rebinds `driver`, which must stay loaded meanwhile. Doing it again changes nothing. Returns the driver's
 * own function for `wanted` if that reference has only now been rebound, and otherwise NULL. `wanted` may be
 * NULL. */
void *rebind_driver(const struct loaded_object *driver, const struct hook *wanted);

/* Does the same for the object that holds `address`, if that is a driver. */
void *rebind_driver_at(const void *address, const struct hook *wanted);

/* Returns whether the object's lazy call of the wrapped function `name`, whose slot holds `bound`, has not
 * been made yet and will go to the shim. */
bool would_bind_to_shim(const struct loaded_object *object, const char *name, uintptr_t bound);

/* Changes a word of the data of `object`, which must stay loaded meanwhile, even if the loader has made it
 * read-only. Returns whether the word held `old` and now holds `new`. */
bool rebind_word(const struct loaded_object *object, uintptr_t *word, uintptr_t old, uintptr_t new);

#endif
