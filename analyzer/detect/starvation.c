#include "detect/starvation.h"

enum {
    FEWEST_SHORTAGES = 4,
    /* The first failure may come this many of the run's longest pauses after its last block. */
    SLACK_PAUSES = 3,
};

/* Whether some site made blocks both up to `during` and from `after` on. A loader's temporaries end with it.
 */
static bool has_lasting_loop(const struct process_state *process, uint64_t during, uint64_t after)
{
    FOR_EACH (const struct site, site, process->sites)
        if (site_is_memory(site) && !site->tenant && site->steps.first_ordinal <= during &&
            site->steps.last_ordinal >= after)
            return true;
    return false;
}

guint count_before_starvation(struct run run)
{
    struct survivor newest = newest_of(run);
    const struct process_state *process = newest.thread->process;
    const struct shortages *all = &process->steps.shortages;
    const struct shortages_of_heaps *own = newest.site->heap ? &all->of_pools : &all->of_drivers;

    if (own->count < FEWEST_SHORTAGES || !site_is_memory(newest.site))
        return 0;
    uint64_t middle = member_of(run, run.count / 2).born.ordinal, stop = newest.born.ordinal;
    uint64_t slack = SLACK_PAUSES * run.widest_gap;
    bool began_at_the_stop = own->first_ordinal >= middle && own->first_ordinal <= stop + slack;
    uint64_t failing = all->last_ordinal - own->first_ordinal;
    bool went_on = process->ordinal - all->last_ordinal <= failing / 2 + slack;
    guint count = run.count / 2;

    if (!began_at_the_stop || !went_on ||
        !has_lasting_loop(process, middle, own->first_ordinal + failing / 2 + 1))
        return 0;
    while (count < run.count && member_of(run, count).born.ordinal <= own->first_ordinal)
        count++;
    return count;
}
