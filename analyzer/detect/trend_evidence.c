/* Which survivors are old enough to prove anything. */
#include "detect/run.h"
#include "detect/trend.h"
#include "known/freeing.h"

enum {
    /* An age counts once this many blocks have survived it for each that was freed at that age or later. */
    SURVIVORS_A_FREE = 4,
    /* With fewer marked steps than this, the blocks of the one under way would distort the trend. */
    FEW_MARKED_STEPS = 16,
    FEWEST_EVICTIONS = 2,
    /* Last frees that take fewer than this part of a line's blocks are no clean-up of it. */
    CLEANED_PART = 8,
    /* Each class of age is twice as old as the one before. */
    HIGHER_PILE_CLASSES = 2,
};

static uint32_t age_of(const struct survivor *survivor)
{
    uint32_t in_thread = survivor_clock(survivor)->step - survivor->born.step;

    if (!survivor->outlived_thread)
        return in_thread;
    return MAX(in_thread, survivor->thread->process->steps.clock.step - survivor->born.process_step);
}

/* Where the program marks its steps, what comes before the first is set-up, and the last is still under way.
 */
static bool is_outside_marked_steps(const struct survivor *survivor, bool counts_set_up)
{
    const struct process_state *process = survivor->thread->process;
    const struct process_steps *steps = &process->steps;
    uint64_t longest = MAX(steps->longest_marked, steps->marked == 1 ? steps->first_mark : 0);

    if (process_inherits(process->process, survivor->born.time))
        return true;
    if (!steps->marked)
        return false;
    if (survivor->born.ordinal <= steps->first_mark)
        return !counts_set_up;
    return survivor->born.ordinal > steps->last_mark && process->ordinal - steps->last_mark <= 2 * longest &&
           steps->marked < FEW_MARKED_STEPS;
}

static unsigned oldest_class(const uint64_t *ages)
{
    unsigned class = AGE_CLASSES - 1;

    while (class && !ages[class])
        class --;
    return class;
}

uint64_t trend_count_freed_from(const struct sample *sample, unsigned least_class)
{
    uint64_t freed = 0;

    for (unsigned class = MAX(least_class, age_class(LASTING_AGE)); class < AGE_CLASSES; class ++)
        freed += sample->lifetimes[class];
    return freed;
}

/* A ring or a cache that has just become full has freed only a few blocks, but those were its oldest. */
static bool has_begun_to_turn_over(const struct sample *sample, const uint64_t *ages)
{
    unsigned oldest = oldest_class(ages);

    /* Where most blocks are freed far younger, a few old ones only happened to live longest. */
    return trend_count_freed_from(sample, oldest) >= FEWEST_EVICTIONS &&
           trend_count_freed_from(sample, oldest - MIN(oldest, 1)) * 2 >= trend_count_freed_from(sample, 0);
}

/* A line that has given back whole piles may be in the middle of one that is a few times as high. */
static bool is_in_another_pile(const struct sample *sample, const uint64_t *ages)
{
    struct survivor oldest = survivor_in(sample->survivors, 0);
    unsigned least_class = oldest_class(ages) - MIN(oldest_class(ages), HIGHER_PILE_CLASSES);

    return !oldest.born.count_before && age_class(oldest.born.step) >= least_class &&
           trend_count_freed_from(sample, least_class) >= FEWEST_GROWING;
}

/* Whether the program ended by freeing many of the line's blocks, and yet left most of the others. A
 * collector does that too, so only native code counts. */
static bool outlived_clean_up(const struct sample *sample)
{
    const struct path *path = sample->path;
    uint64_t left = 0;

    if (sample->was_stopped || path->freed_by_program < FEWEST_GROWING ||
        path->freed_by_program * CLEANED_PART < path->survivors->len || has_managed_frames(path->frames) ||
        !user_can_free(path->frames))
        return false;
    FOR_EACH_SURVIVOR_IN (survivor, sample->survivors)
        left += survivor->fate == NEVER_FREED;
    return left * 2 > sample->survivors->len;
}

uint32_t trend_keep_evidence(struct sample *sample)
{
    uint64_t ages[AGE_CLASSES] = {0}, older = sample->survivors->len, freed = 0;
    unsigned least = 0;
    guint kept = 0;
    /* A line that went on after the first marked step, as with a model for each fold, had begun before it. */
    bool counts_set_up =
        sample->is_for_note && sample->survivors->last_ordinal > sample->path->process->steps.first_mark;

    FOR_EACH_SURVIVOR_IN (survivor, sample->survivors)
        ages[age_class(age_of(survivor))]++;
    /* What a clean-up has left is lost, however young it is. */
    if (!outlived_clean_up(sample))
        for (unsigned class = 0; class < AGE_CLASSES; class ++)
            freed += sample->lifetimes[class];
    if (sample->is_cut_short && older &&
        (has_begun_to_turn_over(sample, ages) || is_in_another_pile(sample, ages)))
        least = AGE_CLASSES - 1;
    for (; least < AGE_CLASSES - 1 && freed * SURVIVORS_A_FREE > older; least++) {
        freed -= sample->lifetimes[least];
        older -= ages[least];
    }
    FOR_EACH_SURVIVOR_IN (survivor, sample->survivors)
        if (age_class(age_of(survivor)) >= least && !is_outside_marked_steps(survivor, counts_set_up))
            survivors_set(sample->survivors, kept++, survivor);
    sample->young = sample->survivors->len - kept;
    sample->survivors->len = kept;
    return least ? 1U << (least - 1) : 0;
}
