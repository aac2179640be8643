/* The part of the thrash detector that finds ramps freed late and in bursts. */
#ifndef ANALYZER_SAWTOOTH_H
#define ANALYZER_SAWTOOTH_H

#include "detect/analysis.h"

struct sawtooth;

/* Returns a count of no ramps yet. */
struct sawtooth *sawtooth_start(void);
/* These two take what the model's observers hear. `thread` made the free, and `block` is never NULL. */
void sawtooth_allocated(struct sawtooth *sawtooth, const struct block *block, const struct event *event);
void sawtooth_freed(struct sawtooth *sawtooth, const struct thread_state *thread, const struct block *block,
                    const struct event *event);
/* Adds its findings on the events so far. */
void sawtooth_report(struct analysis *analysis, const struct sawtooth *sawtooth);
void sawtooth_free(struct sawtooth *sawtooth);

#endif
