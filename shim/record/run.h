/* A run is the first process that loads the shim, with its descendants. One variable carries its start time
 * and folder down to them. */
#ifndef SHIM_RUN_H
#define SHIM_RUN_H

#include <limits.h>
#include <stdint.h>

#define RUN_VARIABLE "GPUTRACE_RUN"

struct run {
    uint64_t began; /* wall clock */
    const char *folder;
    char variable[sizeof RUN_VARIABLE + 24 + PATH_MAX]; /* GPUTRACE_RUN=began:folder */
};

/* Fills in `run` as one that begins now, in the current folder. */
void run_begin(struct run *run);

/* Returns the run that this process belongs to, and begins one if there is none. */
const struct run *current_run(void);

/* Adds `variable`, a NAME=value that lives for ever, to the environment. Call it only while the shim loads.
 */
void export_variable(char *variable);

#endif
