/* Judging findings against the sites that were accepted. */
#include "gate/baseline.h"

/* The findings and the accepted sites of one fingerprint, either all memory or all objects. */
struct group {
    GPtrArray *findings, *sites;
};

/* What has no bytes, such as events, goes by its count. */
static uint64_t amount_found(const struct finding *finding)
{
    return finding->bytes ?: finding->count;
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
    struct accepted site = {
        .detector = finding_detector(finding), .bytes = finding->bytes, .count = finding->count};

    g_strlcpy(site.fingerprint, finding->fingerprint, sizeof site.fingerprint);
    g_array_append_val(baseline, site);
}

static void free_group(gpointer data)
{
    struct group *group = data;

    g_ptr_array_unref(group->findings);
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

static uint64_t distance(const struct accepted *site, const struct finding *finding)
{
    uint64_t accepted = amount_accepted(site), found = amount_found(finding);

    return MAX(accepted, found) - MIN(accepted, found);
}

static struct accepted *closest(const GPtrArray *sites, const struct finding *finding)
{
    struct accepted *best = NULL;

    FOR_EACH (struct accepted, site, sites)
        if (!best || distance(site, finding) < distance(best, finding))
            best = site;
    return best;
}

/* Names that were cut at a dot gave several functions one fingerprint, so each finding takes one line. */
void baseline_rename_former(GArray *baseline, struct analysis *analysis, struct kind_set failing_kinds)
{
    g_autoptr(GHashTable) groups = group_sites(baseline);

    FOR_EACH (struct finding, finding, analysis->findings) {
        if (!failing_kinds.has[finding->kind])
            continue;
        fingerprint(analysis->symbols, finding);
        g_autofree char *former = former_fingerprint(analysis->symbols, finding);
        if (strcmp(former, finding->fingerprint) == 0)
            continue;
        GPtrArray *sites = group_for(groups, former, finding->bytes)->sites;
        struct accepted *site = closest(sites, finding);
        if (site) {
            g_strlcpy(site->fingerprint, finding->fingerprint, sizeof site->fingerprint);
            g_ptr_array_remove(sites, site);
        }
    }
}

/* Two lines of one function share a fingerprint. Pairing them with the sites, unchanged ones first, leaves
 * only the new or grown one to fail. */
static void pair_up(GPtrArray *sites, const GPtrArray *findings, double tolerance_percent)
{
    g_autoptr(GPtrArray) unpaired = g_ptr_array_new();
    enum {
        UNCHANGED,
        FITTING,
        ANY
    } pass;

    g_ptr_array_extend(unpaired, sites, NULL, NULL);
    for (pass = UNCHANGED; pass <= ANY; pass++) {
        FOR_EACH (struct finding, finding, findings) {
            struct accepted *site = finding->known_before ? NULL : closest(unpaired, finding);
            if (!site)
                continue;
            bool fits = within(amount_found(finding), amount_accepted(site), tolerance_percent);
            if ((pass == UNCHANGED && distance(site, finding)) || (pass == FITTING && !fits))
                continue;
            g_ptr_array_remove(unpaired, site);
            finding->known_before = true;
            finding->in_baseline = fits;
            finding->baseline_bytes = site->bytes;
            finding->baseline_count = site->count;
        }
    }
}

static int largest_finding_first(gconstpointer left, gconstpointer right)
{
    return DESCENDING(amount_found(*(struct finding *const *)left),
                      amount_found(*(struct finding *const *)right));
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
static bool each_has_a_site(const GPtrArray *sites, const GPtrArray *findings, double tolerance_percent)
{
    FOR_EACH (struct finding, finding, findings)
        if (finding_at >= sites->len ||
            !within(amount_found(finding), amount_accepted(sites->pdata[finding_at]), tolerance_percent))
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

    g_ptr_array_sort(group->findings, largest_finding_first);
    FOR_EACH (struct finding, finding, group->findings)
        found += amount_found(finding);
    FOR_EACH (GPtrArray, sites, origins)
        if (allowance(sites) > allowance(chosen))
            chosen = sites;
    /* Another compiler may split one site in two, or join two, so the sums decide first. */
    bool passes = within(found, allowance(chosen), tolerance_percent);
    if (!passes) {
        /* Failing that, lines of format 1 may each excuse one site, and the user is told of the doubt. */
        FOR_EACH (GPtrArray, sites, origins) {
            if (!passes && each_has_a_site(sites, group->findings, tolerance_percent)) {
                chosen = sites;
                passes = true;
            }
        }
        struct accepted *largest = chosen->pdata[0];
        if (largest->is_format_1 && chosen->len > 1)
            largest->doubted_for = ((struct finding *)group->findings->pdata[0])->functions;
    }
    pair_up(chosen, group->findings, tolerance_percent);
    FOR_EACH (struct finding, finding, group->findings)
        finding->in_baseline |= passes;
    FOR_EACH (struct accepted, site, group->sites)
        site->seen = true;
}

void baseline_apply(GArray *baseline, GPtrArray *findings, double tolerance_percent)
{
    g_autoptr(GHashTable) groups = group_sites(baseline);
    GHashTableIter iterator;
    struct group *group;

    /* A line that matches nothing is counted once, by its first site. */
    FOR_EACH_VALUE (struct accepted, site, baseline)
        site->seen = site->continues_line;
    FOR_EACH (struct finding, finding, findings)
        g_ptr_array_add(group_for(groups, finding->fingerprint, finding->bytes)->findings, finding);
    g_hash_table_iter_init(&iterator, groups);
    while (g_hash_table_iter_next(&iterator, NULL, (gpointer *)&group))
        if (group->sites->len && group->findings->len)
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
