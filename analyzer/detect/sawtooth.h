/* The part of the thrash detector that finds ramps freed late and in bursts. */
#ifndef ANALYZER_SAWTOOTH_H
#define ANALYZER_SAWTOOTH_H

#include "detect/analysis.h"

struct sawtooth;

/* Starts watching the model. */
struct sawtooth *sawtooth_start(struct model *model);
/* Adds its findings on the events so far. */
void sawtooth_report(struct analysis *analysis, const struct sawtooth *sawtooth);
void sawtooth_free(struct sawtooth *sawtooth);

#endif
