/* Runs the shim's own wrappers over the calls that the probes saw, so a call means the same either way. */
#ifndef ATTACH_REPLAY_H
#define ATTACH_REPLAY_H

#include "attach/records.h"
#include "attach/target.h"
#include "record/recorder.h"

/* Prepares to write the calls of `target` to `recorder`. */
void replay_begin(struct target *target, struct recorder *recorder);

/* Takes the next record from the probes, and writes the events that it makes. */
void replay_record(const struct probe_record *record);

/* Returns how the target ended and sets `*status`, or returns END_OPEN if the records have shown no end. */
enum process_end replay_end(int *status);

#endif
