/* What a program frees whether or not a request has failed. A full server turns requests away until a session
 * ends, and a refused request gives back what it had made. Those frees follow failures, but are no flush. */
#ifndef ANALYZER_ROUTINE_H
#define ANALYZER_ROUTINE_H

#include "model/model.h"

/* The bursts of frees at one stack, or of one site's blocks. */
struct bursts {
    uint64_t quiet;   /* that answered no failure */
    uint64_t answers; /* of a site, only those that a retry followed */
    uint64_t last;
    uint64_t allocations; /* that the site had made by its last quiet burst */
};

struct routine {
    GArray *by_stack, *by_site; /* struct bursts */
};

void routine_init(struct routine *routine);
void routine_clear(struct routine *routine);

static inline struct bursts *bursts_at(GArray *table, uint32_t index)
{
    if (G_UNLIKELY(index >= table->len))
        g_array_set_size(table, index + 1);
    return &g_array_index(table, struct bursts, index);
}

/* A thread that only frees others' blocks is in one burst for ever, so each new block counts for its site. */
static inline void count_quiet_free(struct bursts *bursts, const struct block *block,
                                    const struct event *event, uint64_t burst)
{
    if (bursts->allocations == block->site->allocations ||
        (burst <= bursts->last && block_details(block)->share->thread->thread->id == event->thread))
        return;
    bursts->quiet++;
    bursts->last = burst;
    bursts->allocations = block->site->allocations;
}

/* Counts a free in the burst with this number. Later bursts have higher ones, whichever thread's they are.
 * `block` is NULL if it is older than the trace. */
static inline void routine_count_free(struct routine *routine, const struct block *block,
                                      const struct event *event, uint64_t burst, bool is_answer)
{
    struct bursts *of_stack = bursts_at(routine->by_stack, event->stack);

    if (burst > of_stack->last) {
        of_stack->answers += is_answer;
        of_stack->quiet += !is_answer;
        of_stack->last = burst;
    }
    if (block && !is_answer)
        count_quiet_free(bursts_at(routine->by_site, block->site->index), block, event, burst);
}

/* Counts a retry for which a block of the site may have made room. */
void routine_count_retry(struct routine *routine, const struct site *site);

/* Whether the stack often frees blocks while no failure waits for an answer. */
bool routine_has_stack(const struct routine *routine, uint32_t stack);
/* Whether the site's blocks are often freed in that way. */
bool routine_has_site(const struct routine *routine, const struct site *site);

#endif
