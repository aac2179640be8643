#include "merge/internal.h"
#include "read/ranks.h"

/* The ranks that share a launch's name and a world size. */
struct launch {
    struct rank first; /* the first that was seen */
    unsigned first_report;
    GHashTable *reports; /* by rank, the number of the first report that has it */
    GArray *repeated;    /* the ranks that another report has too, with other processes */
    struct launch *next_of_size;
};

struct coverage {
    GPtrArray *launches;
    GHashTable *by_key;
    GHashTable *named_by_size; /* the head of a list of the launches that have a name */
};

static void free_launch(gpointer data)
{
    struct launch *launch = data;

    g_hash_table_unref(launch->reports);
    g_array_unref(launch->repeated);
    g_free(launch);
}

struct coverage *coverage_new(void)
{
    struct coverage coverage = {g_ptr_array_new_with_free_func(free_launch),
                                g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                                g_hash_table_new(NULL, NULL)};

    return g_memdup2(&coverage, sizeof coverage);
}

void coverage_free(struct coverage *coverage)
{
    g_ptr_array_unref(coverage->launches);
    g_hash_table_unref(coverage->by_key);
    g_hash_table_unref(coverage->named_by_size);
    g_free(coverage);
}

static struct launch *launch_of(struct coverage *coverage, const struct rank *rank, unsigned report)
{
    g_autofree char *key = g_strdup_printf("%u %s", rank->world_size, rank->launch);
    struct launch *launch = g_hash_table_lookup(coverage->by_key, key);
    gpointer size = GUINT_TO_POINTER(rank->world_size);

    if (launch)
        return launch;
    launch = g_new(struct launch, 1);
    *launch = (struct launch){*rank, report, g_hash_table_new(NULL, NULL),
                              g_array_new(false, false, sizeof(uint32_t)),
                              g_hash_table_lookup(coverage->named_by_size, size)};
    g_ptr_array_add(coverage->launches, launch);
    g_hash_table_insert(coverage->by_key, g_steal_pointer(&key), launch);
    if (*rank->launch)
        g_hash_table_insert(coverage->named_by_size, size, launch);
    return launch;
}

static void add_rank(gpointer rank, gpointer report, gpointer data)
{
    struct launch *launch = data;
    gpointer earlier = g_hash_table_lookup(launch->reports, rank);
    uint32_t number = GPOINTER_TO_UINT(rank);

    if (!earlier)
        g_hash_table_insert(launch->reports, rank, report);
    else if (earlier != report)
        g_array_append_val(launch->repeated, number);
}

void coverage_add(struct merge *merge, const struct host_report *host, const struct process *process)
{
    struct rank rank = rank_of(process);

    if (rank.is_known)
        add_rank(GUINT_TO_POINTER(rank.number), GUINT_TO_POINTER(host->number),
                 launch_of(merge->coverage, &rank, host->number));
}

/* A launcher that reaches other hosts by ssh leaves the scheduler's variables behind. So ranks whose launch
 * has no name belong to the named launch of their size, if there is only one. */
static void adopt_nameless(struct coverage *coverage)
{
    FOR_EACH (struct launch, launch, coverage->launches) {
        struct launch *named =
            g_hash_table_lookup(coverage->named_by_size, GUINT_TO_POINTER(launch->first.world_size));
        if (*launch->first.launch || !named || named->next_of_size)
            continue;
        g_hash_table_foreach(launch->reports, add_rank, named);
        g_hash_table_remove_all(launch->reports);
    }
}

/* Ranks count from 0, so without a world size those below the highest can still be missed. */
static uint32_t size_of(const struct launch *launch)
{
    uint32_t size = launch->first.world_size;
    GHashTableIter iterator;
    gpointer rank;

    g_hash_table_iter_init(&iterator, launch->reports);
    while (g_hash_table_iter_next(&iterator, &rank, NULL))
        size = MAX(size, GPOINTER_TO_UINT(rank) + 1);
    return size;
}

static void judge_launch(struct merge *merge, struct launch *launch, bool is_alone)
{
    g_autoptr(GArray) missing = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GString) ranks = g_string_new("");
    bool is_named = !is_alone && *launch->first.launch;

    for (uint32_t rank = 0, size = size_of(launch); rank < size; rank++)
        if (!g_hash_table_contains(launch->reports, GUINT_TO_POINTER(rank)))
            g_array_append_val(missing, rank);
    if (missing->len) {
        append_ranks(ranks, missing);
        if (launch->first.world_size)
            g_string_append_printf(ranks, " of %s", COUNT_TEXT(launch->first.world_size, ""));
        merge_obstruct(merge, "no report covers %s%s%s", ranks->str, is_named ? " in launch " : "",
                       is_named ? launch->first.launch : "");
    }
    ranks_sort(launch->repeated);
    if (launch->repeated->len) {
        append_ranks(g_string_truncate(ranks, 0), launch->repeated);
        job_warn(merge->analysis->job,
                 "several reports have different processes as %s; if they are of different runs, their "
                 "figures are added up",
                 ranks->str);
    }
}

void coverage_judge(struct merge *merge)
{
    g_autoptr(GPtrArray) launches = g_ptr_array_new();
    g_autoptr(GHashTable) first_reports = g_hash_table_new(NULL, NULL);

    adopt_nameless(merge->coverage);
    FOR_EACH (struct launch, launch, merge->coverage->launches) {
        if (!g_hash_table_size(launch->reports))
            continue;
        g_ptr_array_add(launches, launch);
        g_hash_table_add(first_reports, GUINT_TO_POINTER(launch->first_report));
    }
    /* One run may hold several launches, as when srun starts torchrun. Its reports then have them all. */
    if (g_hash_table_size(first_reports) > 1)
        job_warn(merge->analysis->job,
                 "the reports are of %u different launches, and their figures are added up", launches->len);
    FOR_EACH (struct launch, launch, launches)
        judge_launch(merge, launch, launches->len == 1);
}
