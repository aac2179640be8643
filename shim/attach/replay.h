/* Runs the shim's own wrappers over the calls that the probes saw, so a call means the same either way. */
#ifndef ATTACH_REPLAY_H
#define ATTACH_REPLAY_H

#include "attach/records.h"
#include "attach/target.h"
#include "record/recorder.h"

void replay_begin(struct target *target, struct recorder *recorder);
void replay_record(const struct probe_record *record);

/* How the target ended, as far as the records have shown; END_OPEN if they have not. */
enum process_end replay_end(int *status);

#endif
