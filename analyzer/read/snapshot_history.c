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

/* Returns the segments or the blocks of the end, by address. As the history is undone, each address comes to
 * have the entry that ended what lay there. */
static GHashTable *index_by_address(GArray *at_the_end)
{
    GHashTable *live = g_hash_table_new(NULL, NULL);

    FOR_EACH_VALUE (struct snapshot_entry, entry, at_the_end)
        g_hash_table_insert(live, ADDRESS_KEY(entry->address), entry);
    return live;
}

/* Returns whether the snapshot says what became of the thing that `entry` made. */
static bool undo_making(GHashTable *live, struct snapshot_entry *entry)
{
    const struct snapshot_entry *later = g_hash_table_lookup(live, ADDRESS_KEY(entry->address));

    if (later && later->action == ACTION_ALLOC) {
        entry->size = later->size;
        entry->is_size_exact = true;
    }
    return g_hash_table_remove(live, ADDRESS_KEY(entry->address));
}

/* Appends the entries that make what is `live` to `older`, in the order of their addresses. */
static void add_makings(GArray *older, GHashTable *live)
{
    static const uint8_t making[ACTION_COUNT] = {[ACTION_FREE_REQUESTED] = ACTION_ALLOC,
                                                 [ACTION_SEGMENT_FREE] = ACTION_SEGMENT_ALLOC,
                                                 [ACTION_SEGMENT_UNMAP] = ACTION_SEGMENT_MAP};
    GList *addresses = g_list_sort(g_hash_table_get_keys(live), by_key);

    for (const GList *address = addresses; address; address = address->next) {
        struct snapshot_entry entry =
            *(const struct snapshot_entry *)g_hash_table_lookup(live, address->data);
        if (making[entry.action]) {
            entry.action = making[entry.action];
            entry.stack = 0;
        }
        entry.microseconds = 0;
        g_array_append_val(older, entry);
    }
    g_list_free(addresses);
}

/* Undoing the history leaves what was there before it, and the entries that make that are put first. */
static void add_older(struct snapshot_device *device)
{
    g_autoptr(GArray) older = g_array_new(false, false, sizeof(struct snapshot_entry));
    g_autoptr(GHashTable) segments = index_by_address(device->segments),
                          blocks = index_by_address(device->blocks);

    for (guint i = device->history->len; i--;) {
        struct snapshot_entry *entry = &g_array_index(device->history, struct snapshot_entry, i);
        switch (entry->action) {
        case ACTION_ALLOC:
            device->has_holes |= !undo_making(blocks, entry);
            break;
        case ACTION_SEGMENT_ALLOC:
        case ACTION_SEGMENT_MAP:
            undo_making(segments, entry);
            break;
        case ACTION_FREE_REQUESTED:
            device->has_holes |= !g_hash_table_insert(blocks, ADDRESS_KEY(entry->address), entry);
            break;
        case ACTION_SEGMENT_FREE:
        case ACTION_SEGMENT_UNMAP:
            g_hash_table_insert(segments, ADDRESS_KEY(entry->address), entry);
            break;
        }
    }
    add_makings(older, segments);
    add_makings(older, blocks);
    g_array_prepend_vals(device->history, older->data, older->len);
    device->older = older->len;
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

/* With skip_actions=["free_requested"], a free is only seen when it is complete. */
static void add_skipped_requests(struct snapshot_device *device)
{
    FOR_EACH_VALUE (const struct snapshot_entry, entry, device->history)
        if (entry->action == ACTION_FREE_REQUESTED)
            return;
    g_autoptr(GArray) recorded = device->history;
    device->history = g_array_sized_new(false, false, sizeof(struct snapshot_entry), recorded->len);
    FOR_EACH_VALUE (const struct snapshot_entry, entry, recorded) {
        struct snapshot_entry request = *entry;
        request.action = ACTION_FREE_REQUESTED;
        if (entry->action == ACTION_FREE_COMPLETED)
            g_array_append_val(device->history, request);
        g_array_append_val(device->history, *entry);
    }
}

bool snapshot_complete_history(struct snapshot_device *device)
{
    if (!cut_mappings(device))
        return false;
    add_skipped_requests(device);
    add_older(device);
    work_out_sizes(device->history, device->older);
    return true;
}
