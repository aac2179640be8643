/* A history may begin long after the program did, and it gives the size that a tensor asked for where the
 * allocator counts that of its block. Both are worked out here from the state at the end. */
#include "read/snapshot.h"

enum {
    /* These are the caching allocator's. It rounds requests up, and serves small ones from segments of their
     * own. A large block also keeps what is left of its gap, unless that could serve another large request.
     */
    GRANULE = 512,
    LARGEST_SMALL_REQUEST = 1 << 20,
    MOST_EXTRA_PIECES = 4 << 20,
};

#define ADDRESS_KEY(address) ((gpointer)(uintptr_t)(address))

static int by_value(gconstpointer left, gconstpointer right)
{
    return -DESCENDING(*(const uint64_t *)left, *(const uint64_t *)right);
}

static int by_key(gconstpointer left, gconstpointer right)
{
    return -DESCENDING((uintptr_t)left, (uintptr_t)right);
}

static bool is_mapping(const struct snapshot_entry *entry)
{
    return entry->action == ACTION_SEGMENT_MAP || entry->action == ACTION_SEGMENT_UNMAP;
}

static void add_edges(GTree *edges, const GArray *entries)
{
    FOR_EACH_VALUE (const struct snapshot_entry, entry, entries) {
        if (is_mapping(entry)) {
            g_tree_insert(edges, ADDRESS_KEY(entry->address), NULL);
            g_tree_insert(edges, ADDRESS_KEY(entry->address + entry->size), NULL);
        }
    }
}

/* Returns false if more than `*allowance` pieces would be added. */
static bool cut_at_edges(GArray **entries, GTree *edges, int64_t *allowance)
{
    GArray *pieces = g_array_sized_new(false, false, sizeof(struct snapshot_entry), (*entries)->len);

    FOR_EACH_VALUE (const struct snapshot_entry, entry, *entries) {
        struct snapshot_entry piece = *entry;
        GTreeNode *edge = is_mapping(entry) ? g_tree_upper_bound(edges, ADDRESS_KEY(entry->address)) : NULL;
        for (; edge && (uintptr_t)g_tree_node_key(edge) < entry->address + entry->size && --*allowance >= 0;
             edge = g_tree_node_next(edge)) {
            piece.size = (uintptr_t)g_tree_node_key(edge) - piece.address;
            g_array_append_val(pieces, piece);
            piece.address += piece.size;
        }
        piece.size = entry->size - (piece.address - entry->address);
        g_array_append_val(pieces, piece);
    }
    g_array_unref(*entries);
    *entries = pieces;
    return *allowance >= 0;
}

/* An expandable segment is mapped and unmapped in stretches that need not match. Cut wherever one of them
 * begins or ends, each piece comes and goes whole. */
static bool cut_mappings(struct snapshot_device *device)
{
    g_autoptr(GTree) edges = g_tree_new(by_key);
    int64_t allowance = MOST_EXTRA_PIECES;

    add_edges(edges, device->history);
    add_edges(edges, device->segments);
    return !g_tree_nnodes(edges) || (cut_at_edges(&device->history, edges, &allowance) &&
                                     cut_at_edges(&device->segments, edges, &allowance));
}

/* Segments, or blocks. */
struct layer {
    GHashTable *live; /* by address: the entry that stands for it, while the history is walked backwards */
    GArray *unmade;   /* the entries that make those of which the history has only the end */
};

static void start_layer(struct layer *layer, GArray *at_the_end)
{
    *layer = (struct layer){g_hash_table_new(NULL, NULL),
                            g_array_new(false, false, sizeof(struct snapshot_entry))};
    FOR_EACH_VALUE (struct snapshot_entry, entry, at_the_end)
        g_hash_table_insert(layer->live, ADDRESS_KEY(entry->address), entry);
}

static void undo_making(struct layer *layer, struct snapshot_entry *entry)
{
    const struct snapshot_entry *later = g_hash_table_lookup(layer->live, ADDRESS_KEY(entry->address));

    if (later && later->action == ACTION_ALLOC) {
        entry->size = later->size;
        entry->is_size_exact = true;
    }
    g_hash_table_remove(layer->live, ADDRESS_KEY(entry->address));
}

/* Puts the entries that make what is still live into `first`, in the order of their addresses. */
static void finish_layer(struct layer *layer, GArray *first)
{
    GHashTableIter iterator;
    gpointer known;

    for (g_hash_table_iter_init(&iterator, layer->live); g_hash_table_iter_next(&iterator, NULL, &known);) {
        struct snapshot_entry entry = *(const struct snapshot_entry *)known;
        if (entry.action == ACTION_FREE_REQUESTED || entry.action == ACTION_SEGMENT_FREE ||
            entry.action == ACTION_SEGMENT_UNMAP)
            entry.stack = 0;
        if (entry.action == ACTION_FREE_REQUESTED)
            entry.action = ACTION_ALLOC;
        if (entry.action == ACTION_SEGMENT_FREE)
            entry.action = ACTION_SEGMENT_ALLOC;
        if (entry.action == ACTION_SEGMENT_UNMAP)
            entry.action = ACTION_SEGMENT_MAP;
        entry.microseconds = 0;
        g_array_append_val(layer->unmade, entry);
    }
    /* An entry begins with its address. */
    g_array_sort(layer->unmade, by_value);
    g_array_append_vals(first, layer->unmade->data, layer->unmade->len);
    g_array_unref(layer->unmade);
    g_hash_table_unref(layer->live);
}

/* Undoing the history leaves what was there before it. Returns how many entries were put first to make that.
 */
static guint add_older(struct snapshot_device *device)
{
    g_autoptr(GArray) older = g_array_new(false, false, sizeof(struct snapshot_entry));
    struct layer segments, blocks;

    start_layer(&segments, device->segments);
    start_layer(&blocks, device->blocks);
    for (guint i = device->history->len; i--;) {
        struct snapshot_entry *entry = &g_array_index(device->history, struct snapshot_entry, i);
        switch (entry->action) {
        case ACTION_ALLOC:
            undo_making(&blocks, entry);
            break;
        case ACTION_SEGMENT_ALLOC:
        case ACTION_SEGMENT_MAP:
            undo_making(&segments, entry);
            break;
        case ACTION_FREE_REQUESTED:
            g_hash_table_insert(blocks.live, ADDRESS_KEY(entry->address), entry);
            break;
        case ACTION_SEGMENT_FREE:
        case ACTION_SEGMENT_UNMAP:
            g_hash_table_insert(segments.live, ADDRESS_KEY(entry->address), entry);
            break;
        }
    }
    finish_layer(&segments, older);
    finish_layer(&blocks, older);
    g_array_prepend_vals(device->history, older->data, older->len);
    return older->len;
}

/* Returns how far it is from `address` to the next block, or to the end of its segment; 0 if it lies in no
 * segment of a fixed size. */
static uint64_t gap_at(GTree *segments, GTree *blocks, uint64_t address)
{
    GTreeNode *after = g_tree_upper_bound(segments, ADDRESS_KEY(address));
    GTreeNode *segment = after ? g_tree_node_previous(after) : g_tree_node_last(segments);
    GTreeNode *next_block = g_tree_upper_bound(blocks, ADDRESS_KEY(address));
    uint64_t end = segment ? (uintptr_t)g_tree_node_value(segment) : 0;

    if (next_block)
        end = MIN(end, (uintptr_t)g_tree_node_key(next_block));
    return end > address ? end - address : 0;
}

static void work_out_size(struct snapshot_entry *entry, GTree *segments, GTree *blocks)
{
    uint64_t rounded = (entry->size + GRANULE - 1) / GRANULE * GRANULE;

    if (entry->is_size_exact)
        return;
    uint64_t gap = rounded > LARGEST_SMALL_REQUEST ? gap_at(segments, blocks, entry->address) : 0;
    entry->size = gap >= rounded && gap - rounded <= LARGEST_SMALL_REQUEST ? gap : rounded;
    entry->is_size_exact = true;
}

static void work_out_sizes(GArray *history, guint older)
{
    g_autoptr(GTree) segments = g_tree_new(by_key), large_blocks = g_tree_new(by_key);

    /* Each older block is bounded by all the others. */
    for (guint i = 0; i < older; i++) {
        const struct snapshot_entry *entry = &g_array_index(history, struct snapshot_entry, i);
        if (entry->action == ACTION_ALLOC && entry->size > LARGEST_SMALL_REQUEST)
            g_tree_insert(large_blocks, ADDRESS_KEY(entry->address), NULL);
    }
    FOR_EACH_VALUE (struct snapshot_entry, entry, history) {
        gpointer key = ADDRESS_KEY(entry->address);
        if (entry->action == ACTION_ALLOC)
            work_out_size(entry, segments, large_blocks);
        if (entry->action == ACTION_ALLOC && entry->size > LARGEST_SMALL_REQUEST)
            g_tree_insert(large_blocks, key, NULL);
        else if (entry->action == ACTION_FREE_COMPLETED && entry->size > LARGEST_SMALL_REQUEST)
            g_tree_remove(large_blocks, key);
        else if (entry->action == ACTION_SEGMENT_ALLOC)
            g_tree_insert(segments, key, ADDRESS_KEY(entry->address + entry->size));
        else if (entry->action == ACTION_SEGMENT_FREE)
            g_tree_remove(segments, key);
    }
}

int64_t snapshot_complete_history(struct snapshot_device *device)
{
    if (!cut_mappings(device))
        return -1;
    guint older = add_older(device);
    work_out_sizes(device->history, older);
    return older;
}
