/* Making and finishing a recorder, for the shim and for the commands that write a trace. Call these on the
 * side stack. */
#ifndef SHIM_OPEN_H
#define SHIM_OPEN_H

#include "record/recorder.h"
#include "record/run.h"

/* Returns a recorder for `run` that writes where the pattern `output` says. If there can be no trace, it
 * returns NULL after one line on stderr. */
struct recorder *recorder_open(const char *output, const struct run *run);

/* Empties the ring into the trace, marks the trace with the process's `end` and exit `status`, and removes
 * the ring's file. */
void recorder_close(struct recorder *recorder, enum process_end end, int status);

#endif
