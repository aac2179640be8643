#include "detect/replacing.h"

#include "detect/passes.h"

enum {
    /* A block of a lower class of age may have been a temporary. */
    LASTING_CLASS = 2,
    /* Blocks that were freed together fill at most two classes of age. Of blocks that were freed one by one,
     * at least this part lies in the others. */
    SPREAD_PART = 8,
    /* A few layers that are freed in their turn leave too little outside two classes, but they fill a third.
     */
    FEWEST_CLASSES_IN_TURN = 3,
    /* A conversion may double each block's size. */
    MOST_WIDENING = 2,
};

/* Blocks that were freed in the course of the work. */
struct freed {
    uint64_t by_class[AGE_CLASSES];
    uint64_t count, bytes;
};

/* The survivors that may be replacements. */
struct claim {
    const GPtrArray *paths, *all;
    struct span span;
    uint32_t first_step;
};

/* Whether the path made its blocks before the claim's. One thread may still be loading when another begins to
 * convert. Many of the path's blocks are then live at once, and none is from a later step. */
static bool is_older(const struct path *path, const struct claim *claim)
{
    const struct site_steps *steps = &path->site->steps;
    struct span span = claim->span;

    if (steps->last_ordinal < span.first)
        return true;
    if (steps->most_live * 2 < path->site->allocations)
        return false;
    if (path->survivors->len)
        return path_survivor(path, path->survivors->len - 1).born.step <= claim->first_step;
    return steps->last_ordinal < span.last - (span.last - span.first) / 4;
}

/* Memory can take the place of any that the program uses, and an object only that of one of its own kind. */
static bool are_interchangeable(const struct site *one, const struct site *other)
{
    return site_is_memory(one) ? site_is_memory(other) && !other->tenant : one->kind == other->kind;
}

/* Whether the path is another one in the claim's process, whose blocks could give way to the claim's. */
static bool is_other_of_its_sort(const struct path *path, const struct claim *claim)
{
    const struct path *own = claim->paths->pdata[0];

    return path->process == own->process && are_interchangeable(own->site, path->site) &&
           !g_ptr_array_find((GPtrArray *)claim->paths, path, NULL);
}

static void add_freed(struct freed *freed, const struct site *site, unsigned least_class)
{
    for (unsigned class = least_class; site->steps.lifetimes && class < AGE_CLASSES; class ++) {
        uint64_t count = site->steps.lifetimes[class];
        freed->by_class[class] += count;
        freed->count += count;
        freed->bytes += count * (site->allocated_bytes / MAX(site->allocations, 1));
    }
}

static bool were_freed_one_by_one(const struct freed *freed)
{
    uint64_t most_in_two = 0;

    for (unsigned class = 1; class < AGE_CLASSES; class ++)
        most_in_two = MAX(most_in_two, freed->by_class[class - 1] + freed->by_class[class]);
    return (freed->count - most_in_two) * SPREAD_PART >= freed->count;
}

static bool were_freed_in_turn(const struct freed *freed)
{
    unsigned classes = 0;

    for (unsigned class = 0; class < AGE_CLASSES; class ++)
        classes += freed->by_class[class] != 0;
    return classes >= FEWEST_CLASSES_IN_TURN;
}

/* After long earlier work, all the weights die in one class of age. Their number then has to tell: there is
 * one for each survivor, or a weight and a bias. Those of the last layer may go in the clean-up. */
static bool are_one_for_each(const struct freed *freed, const struct claim *claim)
{
    uint64_t layers = claim->span.count;

    return freed->count == layers || freed->count == layers - 1 || freed->count == 2 * layers ||
           freed->count == 2 * (layers - 1);
}

/* Returns the factor by which the sizes of the path's survivors differ from those of the freed blocks. */
static uint64_t size_factor(const struct path *path, const struct freed *freed)
{
    uint64_t own = path->bytes / path->survivors->len ?: 1, old = freed->bytes / freed->count ?: 1;

    return MAX(own, old) / MIN(own, old);
}

/* A replacement gets freed in the end, resembles what it replaces, and is made after its temporaries. */
static bool is_likelier_replacement(const struct path *rival, const struct path *path,
                                    const struct freed *freed)
{
    struct survivor own = path_survivor(path, 0), other = path_survivor(rival, 0);

    if ((own.fate > FREED_WITH_CONTEXT) != (other.fate > FREED_WITH_CONTEXT))
        return other.fate > FREED_WITH_CONTEXT;
    if (size_factor(rival, freed) != size_factor(path, freed))
        return size_factor(rival, freed) < size_factor(path, freed);
    return other.born.ordinal > own.born.ordinal;
}

/* A freed block makes up for one new block only. Returns how many the other lines of the loop account for. */
static uint64_t count_claimed(const struct claim *claim, const struct freed *freed)
{
    const struct path *path = claim->paths->pdata[0];
    uint64_t count = 0;

    FOR_EACH (struct path, rival, claim->all) {
        if (rival->survivors->len * 2 < path->survivors->len || !is_other_of_its_sort(rival, claim))
            continue;
        uint64_t middle = typical_survivor(rival).born.ordinal;
        if (middle > claim->span.first && middle < claim->span.last && !is_older(rival, claim) &&
            is_likelier_replacement(rival, path, freed))
            count += rival->survivors->len;
    }
    return count;
}

/* The last of the older blocks are freed in the clean-up, and the first are too young to count. */
static bool is_enough_for(const struct freed *freed, const struct claim *claim)
{
    return freed->count * 10 >= claim->span.count * 8 &&
           freed->bytes * MOST_WIDENING * 10 >= claim->span.bytes * 8;
}

static bool makes_up_for(const struct freed *freed, const struct claim *claim)
{
    return is_enough_for(freed, claim) &&
           freed->count * 10 >= (claim->span.count + count_claimed(claim, freed)) * 8;
}

/* Returns the site whose block was freed just before each survivor was made, or NULL. */
static const struct site *steady_companion(const struct model *model, const struct path *path)
{
    struct birth middle = typical_survivor(path).born,
                 newest = path_survivor(path, path->survivors->len - 1).born;

    /* Marked steps pass without a free, and the companion then stays whatever it was. */
    if (!newest.companion || newest.companion != middle.companion || newest.step == middle.step ||
        path->process->steps.marked)
        return NULL;
    return model->sites->pdata[newest.companion - 1];
}

bool replaces_older_blocks(const struct model *model, const GPtrArray *paths, const GPtrArray *all)
{
    const struct path *path = paths->pdata[0];
    struct freed meanwhile = {0}, of_companion = {0}, weights = {0}, old_weights = {0};

    if (!path->survivors->len)
        return false;
    struct claim claim = {paths, all, span_of(paths), path_survivor(path, 0).born.step};
    const struct site *companion = steady_companion(model, path);
    FOR_EACH (struct path, other, all) {
        if (!other->frees || !is_older(other, &claim) || !is_other_of_its_sort(other, &claim))
            continue;
        FOR_EACH (struct site, site, other->sites) {
            /* A block that lived for more steps than had passed at the first survivor was freed after it. */
            add_freed(&meanwhile, site, age_class(claim.first_step) + 1);
            if (path_builds_model(other)) {
                add_freed(&weights, site, age_class(claim.first_step) + 1);
                add_freed(&old_weights, site, MAX(age_class(claim.first_step / 2), LASTING_CLASS));
            }
            if (site == companion)
                add_freed(&of_companion, site, LASTING_CLASS);
        }
    }
    /* One weight may give way to the tensors of several lines, such as its integers and their scale. */
    if (path->makes_tensors && !path_builds_model(path) &&
        ((were_freed_in_turn(&weights) && is_enough_for(&weights, &claim)) ||
         (are_one_for_each(&old_weights, &claim) && is_enough_for(&old_weights, &claim))))
        return true;
    return (were_freed_one_by_one(&meanwhile) && makes_up_for(&meanwhile, &claim)) ||
           makes_up_for(&of_companion, &claim);
}
