/* Which file a process records to, and which old ones it may clear away. */
#ifndef SHIM_TRACE_PATH_H
#define SHIM_TRACE_PATH_H

#include <stdbool.h>

#include "record/run.h"

/* Expands a GPUTRACE_OUTPUT `pattern` to an absolute `path`, which ends in a slash for a folder. Returns 0,
 * or a negative errno. */
int trace_path_expand(const char *pattern, const struct run *run, char path[PATH_MAX]);

/* Returns a locked, empty file at `path` or at a sibling's name, which `path` then holds; or a negative
 * errno. `foreign` tells that `path` holds something that is no trace. */
int trace_path_claim(char path[PATH_MAX], const struct run *run, bool *foreign);

/* Removes the traces at `path` and its siblings' names that ended before the run began. */
void trace_path_clear(const char *path, const struct run *run);

/* Locks an open file, and returns false only if someone else holds the lock. Some network file systems have
 * no locks. */
bool lock_file(int descriptor);

#endif
