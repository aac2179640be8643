/* Libraries that define a GPU library's functions only to pass each call on, as TensorFlow's trampolines do.
 * A caller that is bound to such a stub is still seen, if the stub finds the real function through the shim.
 */
#ifndef SHIM_FORWARDERS_H
#define SHIM_FORWARDERS_H

#include "loaded/objects.h"

/* Tells that `caller` asked the shim's dlsym for the wrapped function `name`, and that it is at `found`. */
void forwarders_note_lookup(const struct loaded_object *caller, const char *name, const void *found);

/* Returns whether the object defines `name` under a symbol version of its own project, as a stub does and no
 * vendor's library. */
bool has_version_of_its_own(const struct loaded_object *object, const char *name);

/* Returns whether the object's definition of `name` is a stub whose calls come through the shim. Runs on the
 * side stack.
 */
bool forwards_through_shim(const struct loaded_object *object, const char *name);

#endif
