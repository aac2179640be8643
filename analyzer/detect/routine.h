/* What a program frees whether or not a request has failed. A full server turns requests away until a session
 * ends, and a refused request gives back what it had made. Those frees follow failures, but are no flush.
 * A free is quiet if it answers no failure. */
#ifndef ANALYZER_ROUTINE_H
#define ANALYZER_ROUTINE_H

#include "model/model.h"

/* The bursts of frees at one stack. */
struct stack_frees {
    uint64_t quiet, answers;
    uint64_t last_burst;
};

/* The frees of one site's blocks. */
struct site_frees {
    uint64_t quiet;
    uint64_t long_lived; /* of the quiet ones, by the measure of their time */
    uint64_t for_retries;
    uint64_t lives; /* the sum for the quietly freed blocks, in creations of their process */
    uint64_t latest_quiet, allocations; /* the quiet ones since the site had made this many blocks */
};

struct routine {
    GArray *by_stack, *by_site;
};

void routine_init(struct routine *routine);
void routine_clear(struct routine *routine);

static inline struct stack_frees *frees_at_stack(const struct routine *routine, uint32_t stack)
{
    if (G_UNLIKELY(stack >= routine->by_stack->len))
        g_array_set_size(routine->by_stack, stack + 1);
    return &g_array_index(routine->by_stack, struct stack_frees, stack);
}

static inline struct site_frees *frees_of_site(const struct routine *routine, const struct site *site)
{
    if (G_UNLIKELY(site->index >= routine->by_site->len))
        g_array_set_size(routine->by_site, site->index + 1);
    return &g_array_index(routine->by_site, struct site_frees, site->index);
}

/* Whether a life is several times as long as those of the site's quietly freed blocks so far. */
static inline bool is_long_life(const struct site_frees *frees, uint64_t life)
{
    enum {
        LONG_LIFE_FACTOR = 4
    };

    return life * MAX(frees->quiet, 1) > LONG_LIFE_FACTOR * MAX(frees->lives, frees->quiet + 1);
}

static inline void count_quiet_free(struct site_frees *frees, const struct block *block)
{
    const struct site *site = block->site;
    uint64_t life = site->process->ordinal - block->born.ordinal;

    frees->long_lived += is_long_life(frees, life);
    frees->quiet++;
    frees->lives += life;
    frees->latest_quiet = frees->allocations == site->allocations ? frees->latest_quiet + 1 : 1;
    frees->allocations = site->allocations;
}

/* Counts a free in the burst with this number. Later bursts have higher ones, whichever thread's they are.
 * `block` is NULL if it is older than the trace. */
static inline void routine_count_free(struct routine *routine, const struct block *block, uint32_t stack,
                                      uint64_t burst, bool is_answer)
{
    struct stack_frees *frees = frees_at_stack(routine, stack);

    if (burst > frees->last_burst) {
        frees->answers += is_answer;
        frees->quiet += !is_answer;
        frees->last_burst = burst;
    }
    if (block && !is_answer)
        count_quiet_free(frees_of_site(routine, block->site), block);
}

/* Whether the stack often frees blocks quietly. */
bool routine_has_stack(const struct routine *routine, uint32_t stack);
/* Whether the site's blocks are often freed quietly, and not only to make room for retries. */
bool routine_has_site(const struct routine *routine, const struct site *site);
/* Whether the site's block with this ordinal has had a long life, as hardly any of its quietly freed ones
 * did. */
bool routine_is_outlived(const struct routine *routine, const struct site *site, uint64_t ordinal);

#endif
