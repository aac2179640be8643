/* The Go frames behind a cgo call. Go runs C code on the thread's stack, while the callers' frames wait on
 * the goroutine's, linked by frame pointers. That stack stands still until the C code returns or calls Go. */
#ifndef SHIM_GO_H
#define SHIM_GO_H

#include "stack/registers.h"

/* Returns whether the object has Go's runtime in it. */
bool go_is_in(const struct loaded_object *object);

/* If the current frame is the one in which Go called C, moves to its caller on the goroutine's stack, sets
 * `*rest` to the part of that stack which lies above, and returns true. */
bool go_step_to_goroutine(struct registers *registers, struct code_range *rest);

/* Moves to the next frame within `rest`, and returns whether there is one. */
bool go_step_on_goroutine(struct registers *registers, struct code_range rest);

#endif
