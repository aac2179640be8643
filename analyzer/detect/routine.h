/* Which frees a program makes whether or not a request has failed. A full server turns requests away until
 * another one ends. So its frees follow failures too, but they are no flush of a cache. */
#ifndef ANALYZER_ROUTINE_H
#define ANALYZER_ROUTINE_H

#include "model/model.h"

struct routine {
    GArray *by_stack;  /* struct free_counts */
    GArray *emptyings; /* uint32_t by a site's index: how often a routine free took its last block */
};

/* A stack's bursts of frees. cycles.c decides which of them answer a failure. */
struct free_counts {
    uint64_t routine, answers;
    uint64_t last_burst;
};

void routine_init(struct routine *routine);
void routine_clear(struct routine *routine);

/* Serves routine_count_free(). */
void routine_count_emptying(struct routine *routine, const struct site *site);

/* Counts a free at `stack` in the burst with this number. `block` is NULL if it is older than the trace. */
static inline void routine_count_free(struct routine *routine, const struct block *block, uint32_t stack,
                                      uint64_t burst, bool is_answer)
{
    if (G_UNLIKELY(stack >= routine->by_stack->len))
        g_array_set_size(routine->by_stack, stack + 1);
    struct free_counts *counts = &g_array_index(routine->by_stack, struct free_counts, stack);

    if (counts->last_burst != burst) {
        counts->answers += is_answer;
        counts->routine += !is_answer;
        counts->last_burst = burst;
    }
    if (block && !is_answer && !block->site->live_count)
        routine_count_emptying(routine, block->site);
}

/* Whether many of the stack's bursts so far, or a fair part of them, were no answer. */
bool routine_has_stack(const struct routine *routine, uint32_t stack);

/* Whether the block, which is freed after a failure, may be the failed request's own. */
bool routine_would_free(const struct routine *routine, const struct block *block);

#endif
