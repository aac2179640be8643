#ifndef ANALYZER_OVERSUB_H
#define ANALYZER_OVERSUB_H

#include "detect/analysis.h"

/* The part of the oversub detector that is in imbalance.c. */
void find_imbalance(struct analysis *analysis);

/* The threads' shares of a device that were alive together when their weights added up to most. */
GPtrArray *heaviest_overlap(struct model *model, uint32_t device, uint64_t (*weigh)(const struct share *),
                            uint64_t *total);

#endif
