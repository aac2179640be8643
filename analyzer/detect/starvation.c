#include "detect/starvation.h"

#include "detect/holdings.h"
#include "detect/run.h"

enum {
    FEWEST_SHORTAGES = 4,
    /* The first of them may come this many of the line's longest pauses after its last block. */
    SLACK_PAUSES = 3,
    /* Survivors explain a shortage only if they are this part of the device's peak. */
    PEAK_PART = 8,
};

/* The shortages that a sample's survivors can explain. */
struct explained {
    guint count, of_work;
    uint64_t first_ordinal;
};

/* Whether the request may have been for a temporary: it was another line's, or this call makes those too. */
static bool is_of_work(const struct sample *sample, const struct shortage *shortage)
{
    const struct path *path = sample->path;

    return path->site->steps.lifetimes ||
           line_key(sample->symbols, shortage->stack, 1) != line_key(sample->symbols, path->stack, 1);
}

/* A pool gets past many of a driver's refusals by emptying itself, so its blocks go by its own failures. */
static struct explained explained_by(const struct sample *sample, uint64_t bytes, uint64_t from)
{
    const struct site *site = sample->path->site;
    struct explained explained = {0};

    FOR_EACH_VALUE (const struct shortage, shortage, site->process->steps.shortages.first) {
        if (shortage->ordinal < from || shortage->device != site->device || shortage->size > bytes ||
            shortage->is_of_pool != (site->heap != NULL))
            continue;
        if (!explained.count++)
            explained.first_ordinal = shortage->ordinal;
        explained.of_work += explained.of_work < FEWEST_SHORTAGES && is_of_work(sample, shortage);
    }
    return explained;
}

/* Whether some site made blocks both up to `during` and from `after` on. */
static bool has_lasting_loop(const struct process_state *process, uint64_t during, uint64_t after)
{
    FOR_EACH (const struct site, site, process->sites)
        if (site_is_memory(site) && !site->tenant && site->steps.first_ordinal <= during &&
            site->steps.last_ordinal >= after)
            return true;
    return false;
}

enum starvation sample_cut_at_starvation(struct sample *sample)
{
    const struct site *site = sample->path->site;
    const struct process_state *process = site->process;
    survivor_list *survivors = sample->survivors;
    uint64_t bytes = 0;

    if (!process->steps.shortages.first || !site->on_device || survivors->len < FEWEST_GROWING)
        return NOT_STARVED;
    FOR_EACH_SURVIVOR_IN (survivor, survivors)
        bytes += survivor->size;
    if (bytes < site->device_state->peak_bytes / PEAK_PART)
        return NOT_STARVED;
    survivors_sort_by_birth(survivors);
    struct run all = run_of(survivors, 0, survivors->len);
    uint64_t middle = member_of(all, all.count / 2).born.ordinal, slack = SLACK_PAUSES * all.widest_gap;
    struct explained explained = explained_by(sample, bytes, middle);
    uint64_t first = explained.first_ordinal, last = process->steps.shortages.last_ordinal;

    if (explained.count < FEWEST_SHORTAGES || first > newest_of(all).born.ordinal + slack ||
        process->ordinal - last > (last - first) / 2 + slack ||
        !has_lasting_loop(process, middle, first + (last - first) / 2 + 1))
        return NOT_STARVED;
    while (survivor_in(survivors, survivors->len - 1).born.ordinal > first)
        survivors->len--;
    sample->ends_at_starvation = true;
    return explained.of_work >= FEWEST_SHORTAGES ? WORK_WAS_STARVED : LINE_WAS_REFUSED;
}
