/* What each site allocated, held at its device's peak, and left behind. */
#ifndef ANALYZER_USAGE_H
#define ANALYZER_USAGE_H

#include "model/model.h"

enum measure {
    MEASURE_ALLOCATED,
    MEASURE_PEAK,
    MEASURE_LIVE,
    MEASURE_RECLAIMED,
    MEASURE_COUNT,
};

struct usage {
    const struct site *site;
    uint64_t bytes[MEASURE_COUNT], blocks[MEASURE_COUNT];
};

/* A struct usage for each site of a driver's memory, after the replay. */
GArray *usage_collect(struct model *model);
void usage_add(struct usage *sum, const struct usage *usage);

#endif
