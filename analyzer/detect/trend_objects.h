/* The ways in which one thread's objects grow that blocks of memory do not. */
#ifndef ANALYZER_TREND_OBJECTS_H
#define ANALYZER_TREND_OBJECTS_H

#include "detect/run.h"
#include "detect/series.h"

/* Whether the run has more contexts, or handles of a library, than a program needs. */
bool repeats_handle(const struct sample *sample, struct run run);

/* Whether the run's cheap objects, whose rises are in `series`, kept coming for as long as its launches did.
 */
bool keeps_pace_with_launches(const struct sample *sample, const struct series *series, struct run run);

/* Whether the run is a few streams with only launches between them, as when a program tries each out. */
bool may_be_warmed_up_streams(const struct sample *sample, struct run run);

#endif
