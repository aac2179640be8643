#include "detect/routine.h"

enum {
    /* Frees are routine if there are at most so many answers for each quiet burst, or enough quiet bursts. */
    MOST_ANSWERS_A_BURST = 4,
    ENOUGH_OF_A_STACK = 5,
    /* A cache that is trimmed now and then can still wait for a full device most of the time. */
    ENOUGH_OF_A_SITE = 32,
};

void routine_init(struct routine *routine)
{
    routine->by_stack = g_array_new(false, true, sizeof(struct bursts));
    routine->by_site = g_array_new(false, true, sizeof(struct bursts));
}

void routine_clear(struct routine *routine)
{
    g_array_unref(routine->by_stack);
    g_array_unref(routine->by_site);
}

void routine_count_retry(struct routine *routine, const struct site *site)
{
    bursts_at(routine->by_site, site->index)->answers++;
}

static bool is_routine(uint64_t quiet, uint64_t answers, uint64_t enough)
{
    return quiet >= enough || (quiet && quiet * MOST_ANSWERS_A_BURST >= answers);
}

/* Frees whose stack is not known may be several places'. */
bool routine_has_stack(const struct routine *routine, uint32_t stack)
{
    const struct bursts *bursts = bursts_at(routine->by_stack, stack);

    return stack && is_routine(bursts->quiet, bursts->answers, ENOUGH_OF_A_STACK);
}

/* A burst after the site's last block is its clean-up, which even a cache without a limit has. */
bool routine_has_site(const struct routine *routine, const struct site *site)
{
    const struct bursts *bursts = bursts_at(routine->by_site, site->index);

    return is_routine(bursts->quiet - (bursts->allocations == site->allocations), bursts->answers,
                      ENOUGH_OF_A_SITE);
}
