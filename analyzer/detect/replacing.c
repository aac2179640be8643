#include "detect/replacing.h"

enum {
    /* A block of a lower class of age may have been a temporary. */
    LASTING_CLASS = 2,
    /* Blocks that were freed together fill at most two classes of age. Of blocks that were freed one by one,
     * at least this part lies in the others. */
    SPREAD_PART = 8,
    /* A conversion may double each block's size. */
    MOST_WIDENING = 2,
};

/* Blocks that were freed in the course of the work. */
struct freed {
    uint64_t by_class[AGE_CLASSES];
    uint64_t count, bytes;
};

static void add_freed(struct freed *freed, const struct site *site, unsigned least_class)
{
    for (unsigned class = least_class; class < AGE_CLASSES; class ++) {
        uint64_t count = site->steps.lifetimes[class];
        freed->by_class[class] += count;
        freed->count += count;
        freed->bytes += count * (site->allocated_bytes / site->allocations);
    }
}

static bool were_freed_one_by_one(const struct freed *freed)
{
    uint64_t most_in_two = 0;

    for (unsigned class = 1; class < AGE_CLASSES; class ++)
        most_in_two = MAX(most_in_two, freed->by_class[class - 1] + freed->by_class[class]);
    return (freed->count - most_in_two) * SPREAD_PART >= freed->count;
}

static bool makes_up_for(const struct freed *freed, struct span span)
{
    /* The last of the older blocks are freed in the clean-up, and the first are too young to count. */
    return freed->count * 10 >= span.count * 8 && freed->bytes * MOST_WIDENING * 10 >= span.bytes * 8;
}

/* Whether the site made its blocks first, and freed some in the course of the work. One thread may still be
 * loading when another begins to convert, but most of the site's blocks are then live at once. */
static bool is_older_site(const struct site *site, struct span span)
{
    if (!site_is_memory(site) || site->tenant || !site->allocations || !site->steps.lifetimes)
        return false;
    return site->steps.last_ordinal < span.first ||
           (site->steps.last_ordinal < span.last && site->steps.most_live * 4 >= site->allocations * 3);
}

/* Returns the site whose block was freed just before each survivor was made, or NULL. */
static const struct site *steady_companion(const struct model *model, const struct path *path)
{
    struct birth middle = path_survivor(path, path->survivors->len / 2).born,
                 newest = path_survivor(path, path->survivors->len - 1).born;

    /* Marked steps pass without a free, and the companion then stays whatever it was. */
    if (!newest.companion || newest.companion != middle.companion || newest.step == middle.step ||
        path->process->steps.marked)
        return NULL;
    return model->sites->pdata[newest.companion - 1];
}

bool replaces_older_blocks(const struct model *model, const GPtrArray *paths)
{
    const struct path *path = paths->pdata[0];
    struct span span = span_of(paths);
    struct freed meanwhile = {0}, of_companion = {0};

    if (!site_is_memory(path->site) || !path->survivors->len)
        return false;
    /* An older block that lived for more steps than had passed at the first survivor was freed after it. */
    unsigned least_class = age_class(path_survivor(path, 0).born.step) + 1;
    FOR_EACH (struct site, site, path->process->sites)
        if (is_older_site(site, span))
            add_freed(&meanwhile, site, least_class);
    if (makes_up_for(&meanwhile, span) && were_freed_one_by_one(&meanwhile))
        return true;
    const struct site *companion = steady_companion(model, path);
    if (companion && is_older_site(companion, span))
        add_freed(&of_companion, companion, LASTING_CLASS);
    return makes_up_for(&of_companion, span);
}
