/* The part of the thrash detector that finds ramps freed late and in bursts. */
#ifndef ANALYZER_SAWTOOTH_H
#define ANALYZER_SAWTOOTH_H

#include "detect/analysis.h"

struct sawtooth;

struct sawtooth *sawtooth_start(struct model *model);
/* Adds its findings on the events so far. */
void sawtooth_report(struct analysis *analysis, const struct sawtooth *sawtooth);
void sawtooth_free(struct sawtooth *sawtooth);

/* In thrash.c: adds driver_ns, and a sentence with its share of the run. */
void tell_driver_time(struct analysis *analysis, struct finding *finding, uint64_t driver_time);

#endif
