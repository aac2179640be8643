/* Judging claims against the sites that were accepted. */
#include "gate/baseline.h"

/* The claims and the accepted sites of one fingerprint, either all memory or all objects. */
struct group {
    GPtrArray *claims, *sites;
};

/* What has no bytes, such as events, goes by its count. */
static uint64_t amount_found(const struct claim *claim)
{
    return claim->bytes ?: claim->count;
}

static uint64_t amount_accepted(const struct accepted *site)
{
    return site->bytes ?: site->count;
}

static bool within(long double found, long double allowed, double tolerance_percent)
{
    return found * 100 <= allowed * (100 + (long double)tolerance_percent);
}

GArray *baseline_new(void)
{
    return g_array_new(false, false, sizeof(struct accepted));
}

void baseline_add(GArray *baseline, const struct finding *finding)
{
    struct accepted site = {.detector = finding_detector(finding),
                            .bytes = finding->unsuppressed_bytes,
                            .count = finding->unsuppressed_count};

    g_strlcpy(site.fingerprint, finding->fingerprint, sizeof site.fingerprint);
    g_array_append_val(baseline, site);
}

bool baseline_has_format_1(const GArray *baseline)
{
    FOR_EACH_VALUE (const struct accepted, site, baseline)
        if (site->is_format_1)
            return true;
    return false;
}

static void free_group(gpointer data)
{
    struct group *group = data;

    g_ptr_array_unref(group->claims);
    g_ptr_array_unref(group->sites);
    g_free(group);
}

static struct group *group_for(GHashTable *groups, const char *fingerprint_text, uint64_t bytes)
{
    g_autofree char *key = g_strconcat(fingerprint_text, bytes ? " memory" : " objects", NULL);
    struct group *group = g_hash_table_lookup(groups, key);

    if (!group) {
        group = g_new(struct group, 1);
        *group = (struct group){g_ptr_array_new(), g_ptr_array_new()};
        g_hash_table_insert(groups, g_steal_pointer(&key), group);
    }
    return group;
}

static GHashTable *group_sites(GArray *baseline)
{
    GHashTable *groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_group);

    FOR_EACH_VALUE (struct accepted, site, baseline)
        g_ptr_array_add(group_for(groups, site->fingerprint, site->bytes)->sites, site);
    return groups;
}

static uint64_t distance(const struct accepted *site, const struct claim *claim)
{
    uint64_t accepted = amount_accepted(site), found = amount_found(claim);

    return MAX(accepted, found) - MIN(accepted, found);
}

static struct accepted *closest(const GPtrArray *sites, const struct claim *claim)
{
    struct accepted *best = NULL;

    FOR_EACH (struct accepted, site, sites)
        if (!best || distance(site, claim) < distance(best, claim))
            best = site;
    return best;
}

/* Two lines of one function share a fingerprint. Pairing them with the sites, unchanged ones first, leaves
 * only the new or grown one to fail. */
static void pair_up(GPtrArray *sites, const GPtrArray *claims, double tolerance_percent)
{
    g_autoptr(GPtrArray) unpaired = g_ptr_array_new();
    enum {
        UNCHANGED,
        FITTING,
        ANY
    } pass;

    g_ptr_array_extend(unpaired, sites, NULL, NULL);
    for (pass = UNCHANGED; pass <= ANY; pass++) {
        FOR_EACH (struct claim, claim, claims) {
            struct accepted *site = claim->site ? NULL : closest(unpaired, claim);
            if (!site)
                continue;
            bool fits = within(amount_found(claim), amount_accepted(site), tolerance_percent);
            if ((pass == UNCHANGED && distance(site, claim)) || (pass == FITTING && !fits))
                continue;
            g_ptr_array_remove(unpaired, site);
            claim->site = site;
            claim->is_accepted = fits;
        }
    }
}

static int largest_claim_first(gconstpointer left, gconstpointer right)
{
    return DESCENDING(amount_found(*(struct claim *const *)left),
                      amount_found(*(struct claim *const *)right));
}

static int by_origin_then_largest(gconstpointer left_pointer, gconstpointer right_pointer)
{
    const struct accepted *left = *(struct accepted *const *)left_pointer,
                          *right = *(struct accepted *const *)right_pointer;

    return DESCENDING(right->origin, left->origin)
               ?: DESCENDING(amount_accepted(left), amount_accepted(right));
}

/* What the sites of one origin, largest first, allow for certain. Lines of format 1 do not add up, because
 * they may be copies of each other. */
static long double allowance(const GPtrArray *sites)
{
    long double sum = 0;

    FOR_EACH (struct accepted, site, sites) {
        sum += amount_accepted(site);
        if (site->is_format_1)
            break;
    }
    return sum;
}

/* Both arrays have the largest first. */
static bool each_has_a_site(const GPtrArray *sites, const GPtrArray *claims, double tolerance_percent)
{
    FOR_EACH (struct claim, claim, claims)
        if (claim_at >= sites->len ||
            !within(amount_found(claim), amount_accepted(sites->pdata[claim_at]), tolerance_percent))
            return false;
    return true;
}

/* Returns the sites of each origin as an array of their own, largest first. */
static GPtrArray *split_by_origin(GPtrArray *sites)
{
    GPtrArray *origins = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    const struct accepted *previous = NULL;

    g_ptr_array_sort(sites, by_origin_then_largest);
    FOR_EACH (struct accepted, site, sites) {
        if (!previous || previous->origin != site->origin)
            g_ptr_array_add(origins, g_ptr_array_new());
        g_ptr_array_add(origins->pdata[origins->len - 1], site);
        previous = site;
    }
    return origins;
}

static void apply_to_group(struct group *group, double tolerance_percent)
{
    g_autoptr(GPtrArray) origins = split_by_origin(group->sites);
    GPtrArray *chosen = origins->pdata[0];
    long double found = 0;

    g_ptr_array_sort(group->claims, largest_claim_first);
    FOR_EACH (struct claim, claim, group->claims)
        found += amount_found(claim);
    FOR_EACH (GPtrArray, sites, origins)
        if (allowance(sites) > allowance(chosen))
            chosen = sites;
    /* Another compiler may split one site in two, or join two, so the sums decide first. */
    bool passes = within(found, allowance(chosen), tolerance_percent);
    if (!passes) {
        /* Failing that, lines of format 1 may each excuse one site, and the user is told of the doubt. */
        FOR_EACH (GPtrArray, sites, origins) {
            if (!passes && each_has_a_site(sites, group->claims, tolerance_percent)) {
                chosen = sites;
                passes = true;
            }
        }
        struct accepted *largest = chosen->pdata[0];
        if (largest->is_format_1 && chosen->len > 1)
            largest->doubted_for = g_intern_string(((struct claim *)group->claims->pdata[0])->functions);
    }
    pair_up(chosen, group->claims, tolerance_percent);
    FOR_EACH (struct claim, claim, group->claims)
        claim->is_accepted |= passes;
    FOR_EACH (struct accepted, site, group->sites)
        site->seen = true;
}

void baseline_apply(GArray *baseline, GPtrArray *claims, double tolerance_percent)
{
    g_autoptr(GHashTable) groups = group_sites(baseline);
    GHashTableIter iterator;
    struct group *group;

    /* A line that matches nothing is counted once, by its first site. */
    FOR_EACH_VALUE (struct accepted, site, baseline)
        site->seen = site->continues_line;
    FOR_EACH (struct claim, claim, claims)
        g_ptr_array_add(group_for(groups, claim->fingerprint, claim->bytes)->claims, claim);
    g_hash_table_iter_init(&iterator, groups);
    while (g_hash_table_iter_next(&iterator, NULL, (gpointer *)&group))
        if (group->sites->len && group->claims->len)
            apply_to_group(group, tolerance_percent);
}

void baseline_warn_of_doubts(const GArray *baseline, struct job *job)
{
    FOR_EACH_VALUE (const struct accepted, site, baseline)
        if (site->doubted_for)
            job_warn(job,
                     "the baseline has several lines for %s, and its format cannot tell sites from copies "
                     "left by a merge, so each line may excuse one site; check them, then run "
                     "--write-baseline",
                     site->doubted_for);
}
