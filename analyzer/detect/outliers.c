#include "detect/outliers.h"

#include "read/ranks.h"

enum {
    FEWEST_RANKS = 3,
    /* An odd rank holds at least this many percent of the median, and this many bytes more. */
    ODD_PERCENT = 150,
    SMALLEST_EXCESS = 1 << 20,
    /* Its excess is at least this many times the usual distance from the median. The stages of a pipeline
     * differ too, but evenly. */
    ODD_DISTANCES = 5,
    /* If more than one rank in this many is odd, that is the design of the job. */
    COMMONEST_ODDITY = 4,
};

/* The ranks of one launch that run one program. */
struct peers {
    GPtrArray *holdings;   /* one for each rank */
    GHashTable *positions; /* by rank, counted from 1 */
    GHashTable *by_line;   /* for each line's key, an array of the bytes of the ranks that have it */
    uint64_t median;
};

/* The odd ranks that have their excess from one line. */
struct oddity {
    const struct holding *largest;
    const struct held_line *line; /* that of `largest`, or NULL */
    uint64_t line_median;
    GArray *ranks;
};

static void free_peers(gpointer data)
{
    struct peers *peers = data;

    g_ptr_array_unref(peers->holdings);
    g_hash_table_unref(peers->positions);
    g_hash_table_unref(peers->by_line);
    g_free(peers);
}

static void free_oddity(gpointer oddity)
{
    g_array_unref(((struct oddity *)oddity)->ranks);
    g_free(oddity);
}

static GArray *new_amounts(void)
{
    return g_array_new(false, false, sizeof(uint64_t));
}

static int largest_amount_first(gconstpointer left, gconstpointer right)
{
    return DESCENDING(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Returns the median of `count` amounts, of which `sorted` has all but the zeros. */
static uint64_t median_of(const GArray *sorted, guint count)
{
    uint64_t upper = (count - 1) / 2 < sorted->len ? g_array_index(sorted, uint64_t, (count - 1) / 2) : 0;
    uint64_t lower = count / 2 < sorted->len ? g_array_index(sorted, uint64_t, count / 2) : 0;

    return lower + (upper - lower) / 2;
}

/* A rank's helper processes inherit its variables, so its largest process stands for it. */
static void add_peer(struct peers *peers, const struct holding *holding, uint32_t rank)
{
    guint position = GPOINTER_TO_UINT(g_hash_table_lookup(peers->positions, GUINT_TO_POINTER(rank)));

    if (!position) {
        g_ptr_array_add(peers->holdings, (gpointer)holding);
        g_hash_table_insert(peers->positions, GUINT_TO_POINTER(rank), GUINT_TO_POINTER(peers->holdings->len));
    } else if (holding->peak_bytes > ((struct holding *)peers->holdings->pdata[position - 1])->peak_bytes) {
        peers->holdings->pdata[position - 1] = (gpointer)holding;
    }
}

/* Returns an array of struct peers. A rank that uses no device memory is nobody's peer. */
static GPtrArray *group_peers(const GArray *holdings)
{
    GPtrArray *groups = g_ptr_array_new_with_free_func(free_peers);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    FOR_EACH_VALUE (const struct holding, holding, holdings) {
        const GPtrArray *argv = holding->process->argv;
        struct rank rank = rank_of(holding->process);
        if (!holding->peak_bytes || !rank.is_known)
            continue;
        g_autofree char *program = g_path_get_basename(argv->len ? argv->pdata[0] : "");
        g_autofree char *key = g_strdup_printf("%u %s\n%s", rank.world_size, rank.launch, program);
        struct peers *peers = g_hash_table_lookup(by_key, key);
        if (!peers) {
            peers = g_new(struct peers, 1);
            *peers = (struct peers){
                .holdings = g_ptr_array_new(),
                .positions = g_hash_table_new(NULL, NULL),
                .by_line = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
            g_ptr_array_add(groups, peers);
            g_hash_table_insert(by_key, g_steal_pointer(&key), peers);
        }
        add_peer(peers, holding, rank.number);
    }
    return groups;
}

/* Sets the peers' median, and returns the holdings of those that are odd. */
static GPtrArray *pick_odd(struct peers *peers)
{
    g_autoptr(GArray) amounts = new_amounts();
    GPtrArray *odd = g_ptr_array_new();

    FOR_EACH (const struct holding, holding, peers->holdings)
        g_array_append_val(amounts, holding->peak_bytes);
    g_array_sort(amounts, largest_amount_first);
    uint64_t median = peers->median = median_of(amounts, amounts->len);
    FOR_EACH_VALUE (uint64_t, amount, amounts)
        *amount = MAX(*amount, median) - MIN(*amount, median);
    g_array_sort(amounts, largest_amount_first);
    uint64_t usual_distance = median_of(amounts, amounts->len);
    FOR_EACH (const struct holding, holding, peers->holdings) {
        uint64_t excess = holding->peak_bytes - MIN(holding->peak_bytes, median);
        if ((double)holding->peak_bytes * 100 >= (double)median * ODD_PERCENT && excess >= SMALLEST_EXCESS &&
            excess / ODD_DISTANCES >= usual_distance)
            g_ptr_array_add(odd, (gpointer)holding);
    }
    return odd;
}

static void sort_amounts(G_GNUC_UNUSED gpointer key, gpointer amounts, G_GNUC_UNUSED gpointer unused)
{
    g_array_sort(amounts, largest_amount_first);
}

static void index_lines(struct peers *peers)
{
    FOR_EACH (const struct holding, holding, peers->holdings) {
        FOR_EACH_VALUE (const struct held_line, line, holding->lines) {
            if (!g_hash_table_contains(peers->by_line, line->key))
                g_hash_table_insert(peers->by_line, (gpointer)line->key, new_amounts());
            g_array_append_val(g_hash_table_lookup(peers->by_line, line->key), line->bytes);
        }
    }
    g_hash_table_foreach(peers->by_line, sort_amounts, NULL);
}

/* Returns the oddity of one rank, without its `ranks`. Its line is the one that exceeds its own median by
 * most, which need not be the rank's largest. */
static struct oddity explain(const struct peers *peers, const struct holding *holding)
{
    struct oddity oddity = {.largest = holding};
    uint64_t largest_excess = 0;

    FOR_EACH_VALUE (const struct held_line, line, holding->lines) {
        uint64_t median = median_of(g_hash_table_lookup(peers->by_line, line->key), peers->holdings->len);
        if (line->bytes > median && line->bytes - median > largest_excess) {
            largest_excess = line->bytes - median;
            oddity.line = line;
            oddity.line_median = median;
        }
    }
    return oddity;
}

static void tell(struct analysis *analysis, const struct peers *peers, struct oddity *oddity)
{
    const struct holding *largest = oddity->largest;
    const struct held_line *line = oddity->line;
    const char *host = largest->process->host;
    uint32_t rank = rank_of(largest->process).number;
    struct finding *finding = finding_new(FINDING_OUTLIER, line ? line->stack : 0, line ? line->call : NULL);

    g_ptr_array_add(analysis->findings, finding);
    finding->bytes = largest->peak_bytes - peers->median;
    finding->count = oddity->ranks->len;
    finding_detail(finding, (struct detail){"rank", .number = rank});
    finding_detail(finding, (struct detail){"peak_bytes", .number = largest->peak_bytes});
    finding_detail(finding, (struct detail){"median_bytes", .number = peers->median});
    ranks_sort(oddity->ranks);
    append_ranks(finding->message, oddity->ranks);
    bool is_from_one_line = line && line->bytes - oddity->line_median >= finding->bytes / 2;
    g_string_append_printf(finding->message, " %s %.1f times the median, from %s",
                           finding->count == 1 ? "holds" : "hold up to",
                           (double)largest->peak_bytes / (double)peers->median,
                           is_from_one_line ? "this line" : "several lines");
    finding_advise(finding, "At its peak, rank %u%s%s had %s in use. The median of %s is %s.", rank,
                   *host ? " on " : "", host, SIZE_TEXT(largest->peak_bytes),
                   COUNT_TEXT(peers->holdings->len, "rank"), SIZE_TEXT(peers->median));
    if (line)
        finding_advise(finding, "This line held %s of that, and its median is %s.", SIZE_TEXT(line->bytes),
                       SIZE_TEXT(oddity->line_median));
    finding_advise(finding, "The fullest rank is the first to run out of memory. Look for uneven shards or "
                            "batches, and for results that are gathered or kept on that rank alone.");
}

static void judge_peers(struct analysis *analysis, struct peers *peers)
{
    g_autoptr(GPtrArray) odd = pick_odd(peers);
    g_autoptr(GPtrArray) oddities = g_ptr_array_new_with_free_func(free_oddity);
    g_autoptr(GHashTable) by_line = g_hash_table_new(NULL, NULL);

    if (!odd->len || odd->len > MAX(1, peers->holdings->len / COMMONEST_ODDITY))
        return;
    index_lines(peers);
    FOR_EACH (const struct holding, holding, odd) {
        struct oddity own = explain(peers, holding);
        const char *key = own.line ? own.line->key : NULL;
        struct oddity *oddity = g_hash_table_lookup(by_line, key);
        uint32_t rank = rank_of(holding->process).number;
        own.ranks = oddity ? oddity->ranks : g_array_new(false, false, sizeof rank);
        g_array_append_val(own.ranks, rank);
        if (!oddity) {
            oddity = g_memdup2(&own, sizeof own);
            g_ptr_array_add(oddities, oddity);
            g_hash_table_insert(by_line, (gpointer)key, oddity);
        } else if (holding->peak_bytes > oddity->largest->peak_bytes) {
            *oddity = own;
        }
    }
    FOR_EACH (struct oddity, oddity, oddities)
        tell(analysis, peers, oddity);
}

void find_outliers(struct analysis *analysis, const GArray *holdings)
{
    g_autoptr(GPtrArray) groups = group_peers(holdings);

    FOR_EACH (struct peers, peers, groups)
        if (peers->holdings->len >= FEWEST_RANKS)
            judge_peers(analysis, peers);
}
