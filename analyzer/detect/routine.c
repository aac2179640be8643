#include "detect/routine.h"

enum {
    /* A stack is routine if it has at most so many answers for each other burst, or enough other bursts. */
    MOST_ANSWERS_A_BURST = 4,
    ENOUGH_BURSTS = 32,
    /* A cache may be trimmed once or twice, but a request's blocks are all freed again and again. */
    FEWEST_EMPTYINGS = 5,
    /* A driver's block that has lived this many steps is taken to be no part of the present request. */
    STEPS_OF_A_REQUEST = 4,
};

void routine_init(struct routine *routine)
{
    routine->by_stack = g_array_new(false, true, sizeof(struct free_counts));
    routine->emptyings = g_array_new(false, true, sizeof(uint32_t));
}

void routine_clear(struct routine *routine)
{
    g_array_unref(routine->by_stack);
    g_array_unref(routine->emptyings);
}

void routine_count_emptying(struct routine *routine, const struct site *site)
{
    if (site->index >= routine->emptyings->len)
        g_array_set_size(routine->emptyings, site->index + 1);
    uint32_t *count = &g_array_index(routine->emptyings, uint32_t, site->index);

    *count += *count < FEWEST_EMPTYINGS;
}

/* Frees whose stack is not known may be several places'. */
bool routine_has_stack(const struct routine *routine, uint32_t stack)
{
    if (!stack || stack >= routine->by_stack->len)
        return false;
    const struct free_counts *counts = &g_array_index(routine->by_stack, struct free_counts, stack);
    return counts->routine >= ENOUGH_BURSTS ||
           (counts->routine && counts->routine * MOST_ANSWERS_A_BURST >= counts->answers);
}

/* A framework takes a step with each operation, so the age of its blocks says nothing. */
bool routine_would_free(const struct routine *routine, const struct block *block)
{
    const struct site *site = block->site;
    uint32_t now = block_details(block)->share->thread->steps.clocks[site_clock(site)].step;

    return site->index < routine->emptyings->len &&
           g_array_index(routine->emptyings, uint32_t, site->index) == FEWEST_EMPTYINGS && !site->tenant &&
           (site->heap || now - block->born.step < STEPS_OF_A_REQUEST);
}
