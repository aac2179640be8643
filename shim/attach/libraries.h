/* Which of the target's libraries get probes, and where. */
#ifndef ATTACH_LIBRARIES_H
#define ATTACH_LIBRARIES_H

#include "attach/kernel.h"
#include "attach/target.h"

/* Returns whether the target has loaded a GPU library. If not, it prints one line on stderr. */
bool libraries_present(const struct target *target);

/* Probes the GPU libraries that are new since the last call. Once the recording has begun (`late`), what goes
 * unseen is noted in the trace; before, a failure prints one line on stderr and returns false. */
bool libraries_probe(struct target *target, struct kernel *kernel, bool late);

/* Notes in the trace what these libraries keep from attach or from the report. */
void libraries_note_limits(const struct target *target);

#endif
