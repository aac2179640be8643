/* Making and finishing a recorder, for the shim and for the commands that write a trace. Call these aside. */
#ifndef SHIM_OPEN_H
#define SHIM_OPEN_H

#include "record/recorder.h"
#include "record/run.h"

/* NULL, after one line on stderr, if there can be no trace. */
struct recorder *recorder_open(const char *output, const struct run *run);
void recorder_close(struct recorder *recorder, enum process_end end, int status);

#endif
