/* Who holds a device: now, or at its peak. */
#ifndef ANALYZER_HOLDERS_H
#define ANALYZER_HOLDERS_H

#include "detect/analysis.h"

enum when {
    NOW,
    AT_PEAK,
};

struct holder {
    uint32_t stack; /* canonical */
    uint16_t call;
    uint64_t bytes, count;
};

/* The largest sites, largest first. */
GArray *holding_sites(struct model *model, struct symbols *symbols, uint32_t device, enum when when);
/* Every struct thread_bytes, largest first. */
GArray *holding_threads(struct model *model, uint32_t device, enum when when);

/* Adds both to a finding. */
void finding_add_holders(struct finding *finding, struct model *model, struct symbols *symbols,
                         uint32_t device, enum when when);

/* The site whose growth explains why a device is full, and its bytes; 0 if there is none. */
uint32_t growing_holder(struct model *model, struct symbols *symbols, uint32_t device, uint64_t *bytes);

#endif
