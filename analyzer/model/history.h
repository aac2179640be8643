/* Each device's memory over time, coarsely and in constant space, kept as the replay goes. */
#ifndef ANALYZER_HISTORY_H
#define ANALYZER_HISTORY_H

#include "model/model.h"

struct history;

/* It covers the whole run until its steps are `longest_step` long, and from then on forgets the oldest. */
struct history *history_start(struct model *model, uint64_t longest_step);
void history_free(struct history *history);

/* The most that the device held in each of `count` equal parts of the time covered, whose length it returns.
 * That time ends at `now`, or at the last change if that is later. */
uint64_t history_peaks(struct history *history, uint32_t device, uint64_t now, uint64_t *peaks, size_t count);

#endif
