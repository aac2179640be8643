#include "gate/claims.h"

struct matching {
    struct symbols *symbols;
    GHashTable *current; /* the fingerprints of the lines that are not of format 1 */
    bool has_format_1;
    GPtrArray *claims;
    GHashTable *by_key; /* pieces that are judged together share a key */
    GHashTable *by_piece;
};

static void free_claim(gpointer data)
{
    struct claim *claim = data;

    g_free(claim->fingerprint);
    g_free(claim->functions);
    g_free(claim);
}

/* Returns the claim that has this key, which it makes if there is none, and gives it to the piece. */
static struct claim *claim_for(struct matching *matching, const struct finding *finding, struct piece *piece,
                               const char *key, const char *functions)
{
    struct claim *claim = g_hash_table_lookup(matching->by_key, key);

    if (!claim) {
        claim = g_new0(struct claim, 1);
        claim->fingerprint = fingerprint_of(finding_detector(finding), functions);
        claim->functions = g_strdup(functions);
        g_ptr_array_add(matching->claims, claim);
        g_hash_table_insert(matching->by_key, g_strdup(key), claim);
    }
    g_hash_table_insert(matching->by_piece, piece, claim);
    return claim;
}

static bool has_current_line(const struct matching *matching, const struct finding *finding,
                             const char *functions)
{
    g_autofree char *digits = fingerprint_of(finding_detector(finding), functions);

    return g_hash_table_contains(matching->current, digits);
}

/* The baseline's run may have taken fewer paths than this one, or more. Returns the functions of the most
 * exact line that covers the piece, as a new string, or NULL. */
static char *covering_functions(const struct matching *matching, const struct finding *finding,
                                const struct piece *piece)
{
    if (has_current_line(matching, finding, finding->functions))
        return g_strdup(finding->functions);
    for (guint count = FINGERPRINT_FRAMES; count; count--) {
        char *functions = fingerprint_functions(symbols_of(matching->symbols, piece->stack), count);
        if (has_current_line(matching, finding, functions))
            return functions;
        g_free(functions);
    }
    return NULL;
}

/* A path that no line covers counts against the first line that covers another, since it is the same leak.
 * Returns false if no line covers any. */
static bool claim_current_lines(struct matching *matching, const struct finding *finding, GArray *pieces)
{
    g_autofree char *first = NULL;

    FOR_EACH_VALUE (struct piece, piece, pieces)
        if (!first && !piece->suppressed)
            first = covering_functions(matching, finding, piece);
    if (!first)
        return false;
    FOR_EACH_VALUE (struct piece, piece, pieces) {
        if (piece->suppressed)
            continue;
        g_autofree char *own = covering_functions(matching, finding, piece);
        const char *functions = own ?: first;
        piece->is_new = !own;
        g_autofree char *key = g_strdup_printf("%p %s", (const void *)finding, functions);
        struct claim *claim = claim_for(matching, finding, piece, key, functions);
        claim->bytes += piece->bytes;
        claim->count += piece->count;
    }
    return true;
}

static bool could_have_a_former_line(const struct piece *piece)
{
    return piece->former_count && !piece->was_too_few;
}

/* gputrace 0.1.0 had a finding, and a line, for each stack that allocated. */
static void claim_former_lines(struct matching *matching, const struct finding *finding, GArray *pieces)
{
    bool has_larger_piece = false;

    FOR_EACH_VALUE (const struct piece, piece, pieces)
        has_larger_piece |= !piece->suppressed && could_have_a_former_line(piece);
    FOR_EACH_VALUE (struct piece, piece, pieces) {
        bool is_empty = !piece->former_bytes && !piece->former_count;
        if (piece->suppressed || is_empty || (piece->was_too_few && has_larger_piece))
            continue;
        g_autofree char *functions = piece_former_functions(matching->symbols, piece);
        /* Several retains, each with a finding, may keep buffers from one stack. */
        const void *owner = piece->allocation == piece->stack ? finding : NULL;
        g_autofree char *key = g_strdup_printf("%u %p", piece->allocation, owner);
        struct claim *claim = claim_for(matching, finding, piece, key, functions);
        claim->bytes += piece->former_bytes;
        claim->count += piece->former_count;
    }
}

static void settle(const struct matching *matching, struct finding *finding, GArray *pieces)
{
    g_autoptr(GHashTable) counted = g_hash_table_new(NULL, NULL);
    bool has_accepted = false;

    FOR_EACH_VALUE (struct piece, piece, pieces) {
        struct claim *claim = g_hash_table_lookup(matching->by_piece, piece);
        piece->in_baseline = claim && claim->is_accepted;
        has_accepted |= piece->in_baseline;
        if (claim && claim->site && g_hash_table_add(counted, claim)) {
            finding->known_before = true;
            finding->baseline_bytes += claim->site->bytes;
            finding->baseline_count += claim->site->count;
        }
    }
    finding->in_baseline = has_accepted;
    FOR_EACH_VALUE (struct piece, piece, pieces) {
        const struct claim *claim = g_hash_table_lookup(matching->by_piece, piece);
        /* The accepted leak may have further paths, which were too small to get a line. */
        if (matching->has_format_1 && has_accepted && piece->was_too_few && !(claim && claim->site))
            piece->in_baseline = true;
        finding->in_baseline &= piece->in_baseline || piece->suppressed;
    }
    /* What fails for one path, while its total has not grown, is new rather than grown. */
    if (!finding->in_baseline && finding->bytes && finding->bytes <= finding->baseline_bytes)
        finding->known_before = false;
}

void claims_judge(struct analysis *analysis, GHashTable *pieces, GArray *baseline, double tolerance_percent)
{
    g_autoptr(GPtrArray) claims = g_ptr_array_new_with_free_func(free_claim);
    g_autoptr(GHashTable) current = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) by_piece = g_hash_table_new(NULL, NULL);
    struct matching matching = {analysis->symbols, current, baseline_has_format_1(baseline), claims, by_key,
                                by_piece};

    FOR_EACH_VALUE (struct accepted, site, baseline)
        if (!site->is_format_1)
            g_hash_table_add(current, site->fingerprint);
    FOR_EACH (struct finding, finding, analysis->findings) {
        GArray *own = g_hash_table_lookup(pieces, finding);
        if (finding->fails && !claim_current_lines(&matching, finding, own) && matching.has_format_1)
            claim_former_lines(&matching, finding, own);
    }
    baseline_apply(baseline, claims, tolerance_percent);
    FOR_EACH (struct finding, finding, analysis->findings)
        if (finding->fails)
            settle(&matching, finding, g_hash_table_lookup(pieces, finding));
}
