/* Whether a site grows with the run. Every rule compares one stretch with another, so none depends on the
 * machine's speed. doc/detectors.md gives the reasons. */
#ifndef ANALYZER_TREND_H
#define ANALYZER_TREND_H

#include "model/model.h"
#include "symbols/symbols.h"

/* The blocks that one process still holds from one site, over all its devices. */
struct survivors {
    struct site *largest;
    uint32_t stack; /* canonical */
    GPtrArray *sites;
    GArray *blocks; /* indexes, oldest first */
    uint64_t bytes, allocations, frees;
    bool growing;
};

/* If a process has not ended, the model's present moment counts as its end. */
GPtrArray *survivors_collect(struct model *model, struct symbols *symbols);

/* For a site that has no survivors: whether it grew to the end, and only then let go. */
bool site_accumulated(const struct model *model, const struct site *site);

/* The survivor at `index`, counting from the oldest. */
static inline struct block *survivor(const struct model *model, const struct survivors *group, guint index)
{
    return &model->blocks[g_array_index(group->blocks, uint32_t, index)];
}

#endif
