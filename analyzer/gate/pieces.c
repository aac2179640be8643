#include "gate/pieces.h"

#include "gate/fingerprint.h"
#include "symbols/first_release.h"

enum {
    /* gputrace 0.1.0 called fewer blocks than this from one stack no growth. */
    FORMER_FEWEST_GROWING = 8,
};

struct splitter {
    struct analysis *analysis;
    GPtrArray *paths;     /* NULL until a finding needs them */
    GHashTable *by_stack; /* an array of struct path for each stack */
};

static const GPtrArray *paths_through(struct splitter *splitter, uint32_t stack)
{
    if (!splitter->paths) {
        splitter->paths = paths_collect(splitter->analysis->model, splitter->analysis->symbols);
        FOR_EACH (struct path, path, splitter->paths) {
            gpointer key = GUINT_TO_POINTER(path->stack);
            if (!g_hash_table_contains(splitter->by_stack, key))
                g_hash_table_insert(splitter->by_stack, key, g_ptr_array_new());
            g_ptr_array_add(g_hash_table_lookup(splitter->by_stack, key), path);
        }
    }
    return g_hash_table_lookup(splitter->by_stack, GUINT_TO_POINTER(stack));
}

static bool is_told_at_retain(const struct finding *finding)
{
    FOR_EACH_VALUE (const struct related, related, finding->related)
        if (strcmp(related->role, "allocation") == 0)
            return true;
    return false;
}

static bool has_blocks_of(const struct splitter *splitter, const struct path *path,
                          const struct finding *finding)
{
    return g_strcmp0(job_call(splitter->analysis->job, path->site->call)->name, finding->call) == 0 &&
           site_is_memory(path->site) == (finding->bytes != 0);
}

/* Whether gputrace 0.1.0 failed the path's blocks only if they grew. */
static bool failed_only_for_growth(const struct path *path)
{
    return path->is_retained || !site_is_memory(path->site) ||
           !process_ended_ordinarily(path->process->process);
}

static struct piece *piece_for(GArray *pieces, uint32_t stack, uint32_t allocation)
{
    FOR_EACH_VALUE (struct piece, piece, pieces)
        if (piece->allocation == allocation)
            return piece;
    g_array_append_vals(pieces,
                        &(struct piece){.stack = stack, .allocation = allocation, .was_too_few = true}, 1);
    return &g_array_index(pieces, struct piece, pieces->len - 1);
}

/* Adds up the path's blocks that nothing freed, by where they were allocated. */
static void add_unfreed(struct splitter *splitter, GArray *pieces, const struct path *path)
{
    FOR_EACH_SURVIVOR (survivor, path) {
        if (!survivor->block)
            continue;
        uint32_t allocation = symbols_canonical(splitter->analysis->symbols, survivor->site->stack);
        struct piece *piece = piece_for(pieces, path->stack, allocation);
        piece->former_bytes += survivor->size;
        piece->former_count++;
        if (piece->former_count >= FORMER_FEWEST_GROWING || !failed_only_for_growth(path))
            piece->was_too_few = false;
    }
}

/* The stack's blocks may be spread over several findings, so the pieces get no more than the part has. What
 * is left over, because the shutdown freed it, goes to the last of them. */
static void share_out(GArray *pieces, struct part part)
{
    FOR_EACH_VALUE (struct piece, piece, pieces) {
        bool is_last = piece == &g_array_index(pieces, struct piece, pieces->len - 1);
        piece->former_bytes = MIN(piece->former_bytes, part.bytes);
        piece->former_count = MIN(piece->former_count, part.count);
        piece->bytes = is_last ? part.bytes : piece->former_bytes;
        piece->count = is_last ? part.count : piece->former_count;
        part.bytes -= piece->bytes;
        part.count -= piece->count;
    }
}

static void split_by_allocation(struct splitter *splitter, GArray *all, const struct finding *finding,
                                struct part part)
{
    const GPtrArray *paths = paths_through(splitter, part.stack);
    g_autoptr(GArray) pieces = g_array_new(false, false, sizeof(struct piece));

    for (guint i = 0; paths && i < paths->len; i++)
        if (has_blocks_of(splitter, paths->pdata[i], finding))
            add_unfreed(splitter, pieces, paths->pdata[i]);
    if (!pieces->len)
        piece_for(pieces, part.stack, part.stack)->was_too_few = part.count < FORMER_FEWEST_GROWING;
    share_out(pieces, part);
    g_array_append_vals(all, pieces->data, pieces->len);
}

static GArray *split(struct splitter *splitter, const struct finding *finding, bool with_former_figures)
{
    GArray *pieces = g_array_new(false, false, sizeof(struct piece));
    /* Both releases give an accumulation at its height, when it has not been freed yet. */
    bool is_unfreed = finding_detector(finding) == &leaks_detector && finding->kind != FINDING_ACCUMULATING;
    bool needs_blocks = is_unfreed && (with_former_figures || is_told_at_retain(finding));

    for (guint i = 0; i < MAX(finding->parts->len, 1); i++) {
        struct part part = {finding->stack, finding->bytes, finding->count};
        if (finding->parts->len)
            part = g_array_index(finding->parts, struct part, i);
        struct piece whole = {.stack = part.stack,
                              .allocation = part.stack,
                              .bytes = part.bytes,
                              .count = part.count,
                              .former_bytes = part.bytes,
                              .former_count = part.count};
        if (needs_blocks)
            split_by_allocation(splitter, pieces, finding, part);
        else
            g_array_append_val(pieces, whole);
    }
    return pieces;
}

GHashTable *pieces_of_findings(struct analysis *analysis, bool with_former_figures)
{
    GHashTable *table = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    g_autoptr(GHashTable) by_stack =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    struct splitter splitter = {.analysis = analysis, .by_stack = by_stack};

    FOR_EACH (struct finding, finding, analysis->findings)
        g_hash_table_insert(table, finding, split(&splitter, finding, with_former_figures));
    g_clear_pointer(&splitter.paths, g_ptr_array_unref);
    return table;
}

char *piece_former_functions(struct symbols *symbols, const struct piece *piece)
{
    if (piece->former_functions)
        return g_strdup(piece->former_functions);
    g_autoptr(GArray) frames = first_release_frames(symbols, piece->allocation);
    return fingerprint_functions(frames, FINGERPRINT_FRAMES);
}
