#include "detect/backlog.h"

#include "detect/run.h"

enum {
    SHORTEST_BACKLOG = 32,
    /* A queue must have grown by this many blocks, and by this part of its length, while its oldest waited.
     */
    LEAST_LENGTHENING = 16,
    LENGTHENING_PART = 32,
    QUARTERS = 4,
    /* New heights come on average after half of the blocks if the count rises evenly, and after a third if
     * each round makes them all anew. */
    LATE_PART = 4,
};

/* Returns how many blocks were waiting when the survivor at this quarter of the queue joined it. */
static int64_t length_at(const struct path *path, unsigned quarter)
{
    uint64_t index = (uint64_t)(path->survivors->len - 1) * quarter / QUARTERS;

    return path_survivor(path, (guint)index).born.count_before;
}

/* The block that last left a queue had waited nearly as long as the one that is now at its head. */
static bool frees_its_oldest(const struct path *path)
{
    struct survivor oldest = path_survivor(path, 0);
    unsigned least = age_class((survivor_clock(&oldest)->step - oldest.born.step) / 2);

    return site_count_freed_from(oldest.site, least) > 0;
}

bool is_backlog(const struct path *path)
{
    if (!site_is_memory(path->site) || path->survivors->len < SHORTEST_BACKLOG || !frees_its_oldest(path))
        return false;
    int64_t first = length_at(path, 0), last = length_at(path, QUARTERS), rise = last - first;

    if (first < LEAST_LENGTHENING || rise < LEAST_LENGTHENING || rise < last / LENGTHENING_PART ||
        (uint64_t)last * 10 < path->site->steps.most_live * 9)
        return false;
    /* Those before the oldest survivor must have left while the others joined. Else the queue is draining. */
    if ((path->survivors->len - rise) * 2 < first || (int64_t)path->survivors->len * 10 < last * 9)
        return false;
    /* Each quarter must have half of its share of the rise, which a queue that has reached its limit lacks.
     */
    for (unsigned quarter = 0; quarter < QUARTERS; quarter++)
        if ((length_at(path, quarter + 1) - length_at(path, quarter)) * QUARTERS * 2 < rise)
            return false;
    return true;
}

/* A list that is copied whole in each round is live twice at its height, and once between two rounds. */
static bool is_at_its_longest(const struct path *path)
{
    uint64_t most = path->site->steps.most_live, left = path->survivors->len - path->freed_by_program;

    if (left * 10 >= most * 8)
        return true;
    return left * 10 >= most * 4 && (uint64_t)path_survivor(path, 0).born.count_before * 10 >= most * 4 &&
           path->site->steps.last_height + 2 * most >= path->site->steps.comparisons;
}

bool keeps_climbing(const struct path *path)
{
    const struct site_steps *steps = &path->site->steps;

    if (steps->most_live < SHORTEST_BACKLOG || !is_at_its_longest(path))
        return false;
    /* This many blocks had been made at the average new height. Plain filling makes half of the most. */
    uint64_t made = steps->lateness / steps->most_live;
    return made * 4 >= steps->most_live * 3 && made >= steps->comparisons / LATE_PART;
}
