#include "detect/routine.h"

enum {
    /* Frees are routine if there are at most so many answers for each quiet one. */
    MOST_ANSWERS = 4,
    /* A server that is full for long still had a quiet time at its start. */
    ENOUGH_QUIET_BURSTS = 5,
    /* A site's first blocks may live through a library's set-up. */
    MOST_LONG_LIVED = 4,
};

void routine_init(struct routine *routine)
{
    routine->by_stack = g_array_new(false, true, sizeof(struct stack_frees));
    routine->by_site = g_array_new(false, true, sizeof(struct site_frees));
}

void routine_clear(struct routine *routine)
{
    g_array_unref(routine->by_stack);
    g_array_unref(routine->by_site);
}

static bool is_often(uint64_t quiet, uint64_t answers)
{
    return quiet && quiet * MOST_ANSWERS >= answers;
}

/* Frees whose stack is not known may be several places'. */
bool routine_has_stack(const struct routine *routine, uint32_t stack)
{
    const struct stack_frees *frees = frees_at_stack(routine, stack);

    return stack && (frees->quiet >= ENOUGH_QUIET_BURSTS || is_often(frees->quiet, frees->answers));
}

/* The frees after the site's last block are its clean-up, which even a cache without a limit has. */
bool routine_has_site(const struct routine *routine, const struct site *site)
{
    const struct site_frees *frees = frees_of_site(routine, site);
    uint64_t cleaned_up = frees->allocations == site->allocations ? frees->latest_quiet : 0;

    return is_often(frees->quiet - cleaned_up, frees->for_retries);
}

bool routine_is_outlived(const struct routine *routine, const struct site *site, uint64_t ordinal)
{
    const struct site_frees *frees = frees_of_site(routine, site);

    return frees->long_lived <= MOST_LONG_LIVED && is_long_life(frees, site->process->ordinal - ordinal);
}
