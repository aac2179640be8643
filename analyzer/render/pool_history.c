#include "render/pool_history.h"

enum {
    STRETCHES_IN_ALL = 2400,
    MOST_STRETCHES = 600,
};

/* The moments that are always mapped. */
enum landmark {
    PEAK,
    FIRST_FAILURE,
    LAST_FAILURE,
    END,
    LANDMARK_COUNT,
};

/* The moments that each stretch gives to the curve. */
enum extreme {
    LEAST_USED,
    MOST_USED,
    MOST_RESERVED,
    EXTREME_COUNT,
};

/* A history while it is recorded. Every `stride`th moment is mapped, and the stride doubles whenever those
 * have too many stays. */
struct recording {
    struct space space;
    struct pool_history history;
    GArray *regular, *curve; /* struct pool_moment */
    struct pool_moment landmarks[LANDMARK_COUNT], extremes[EXTREME_COUNT];
    uint64_t stride, stretch, allocations;
    guint most_stays, most_stretches;
};

struct recorder {
    const struct job *job;
    GPtrArray *recordings;
    GHashTable *by_heap;
};

static bool is_wanted(const struct recording *recording, const struct stay *stay)
{
    if (stay->address >= recording->history.ceiling)
        return false;
    for (const struct pool_moment *mark = recording->landmarks; mark < recording->landmarks + LANDMARK_COUNT;
         mark++)
        if (stay->from <= mark->changes && mark->changes < stay->to)
            return true;
    return (stay->to - 1) / recording->stride * recording->stride >= stay->from;
}

static void drop_unwanted(struct recording *recording)
{
    GArray *stays = recording->history.stays, *regular = recording->regular;
    guint kept = 0;

    FOR_EACH_VALUE (const struct stay, stay, stays)
        if (is_wanted(recording, stay))
            g_array_index(stays, struct stay, kept++) = *stay;
    g_array_set_size(stays, kept);
    kept = 0;
    FOR_EACH_VALUE (const struct pool_moment, moment, regular)
        if (moment->changes % recording->stride == 0)
            g_array_index(regular, struct pool_moment, kept++) = *moment;
    g_array_set_size(regular, kept);
}

/* A segment comes before the block at its start. */
static int by_address(gconstpointer left, gconstpointer right)
{
    const struct stay *a = left, *b = right;

    return -DESCENDING(a->address, b->address) ?: DESCENDING(a->is_segment, b->is_segment);
}

/* Fewer moments are mapped first. If the landmarks alone have too many blocks, only the lower addresses are.
 */
static void thin(struct recording *recording)
{
    GArray *stays = recording->history.stays;

    drop_unwanted(recording);
    while (recording->regular->len >
               (recording->stride > 1 ? recording->most_stretches : 2 * recording->most_stays) ||
           (stays->len > recording->most_stays && recording->regular->len)) {
        recording->stride *= 2;
        drop_unwanted(recording);
    }
    if (stays->len > recording->most_stays) {
        g_array_sort(stays, by_address);
        recording->history.ceiling = g_array_index(stays, struct stay, recording->most_stays).address;
        drop_unwanted(recording);
    }
}

static void add_stay(struct recording *recording, const struct extent *extent, uint64_t to)
{
    struct stay stay = {extent->address, extent->size,       extent->born,     to,
                        extent->stack,   extent->is_segment, extent->is_mapped};

    if (is_wanted(recording, &stay))
        g_array_append_val(recording->history.stays, stay);
    if (recording->history.stays->len > 2 * recording->most_stays ||
        recording->regular->len > 4 * recording->most_stays)
        thin(recording);
}

static void close_stretch(struct recording *recording)
{
    if (recording->extremes[0].changes)
        g_array_append_vals(recording->curve, recording->extremes, EXTREME_COUNT);
    memset(recording->extremes, 0, sizeof recording->extremes);
}

static void note_moment(struct recording *recording, struct pool_moment now)
{
    struct pool_moment *extremes = recording->extremes;
    bool opens_stretch = !extremes[0].changes;

    if (opens_stretch || now.used < extremes[LEAST_USED].used)
        extremes[LEAST_USED] = now;
    if (opens_stretch || now.used > extremes[MOST_USED].used)
        extremes[MOST_USED] = now;
    if (opens_stretch || now.reserved > extremes[MOST_RESERVED].reserved)
        extremes[MOST_RESERVED] = now;
    if (now.changes % recording->stretch == 0)
        close_stretch(recording);
    now.is_mapped = true;
    if (now.changes % recording->stride == 0)
        g_array_append_val(recording->regular, now);
    if (now.used > recording->landmarks[PEAK].used)
        recording->landmarks[PEAK] = now;
    recording->landmarks[END] = now;
}

static void changed(void *state, struct space *space, const struct extent *extent, bool has_come,
                    uint64_t time, uint32_t stack)
{
    struct recording *recording = (struct recording *)space;

    (void)state, (void)stack;
    note_moment(recording,
                (struct pool_moment){space->changes, time, space->used, space->reserved, 0, false});
    if (!has_come)
        add_stay(recording, extent, space->changes);
}

/* A failure is a moment of its own, at which nothing changes. The driver's count too, since not every pool
 * tells of those that it passes on. */
static void failed(void *state, const struct event *event, uint64_t size)
{
    struct recorder *recorder = state;
    const struct heap *failing = job_heap(recorder->job, event->heap);

    FOR_EACH (struct recording, recording, recorder->recordings) {
        const struct heap_state *heap = recording->history.heap;
        struct space *space = &recording->space;
        if (heap->process->process != job_thread(recorder->job, event->thread)->process ||
            heap->place->device != failing->device || (failing->pool && failing->pool != heap->pool->name))
            continue;
        struct pool_moment now = {++space->changes, event->time, space->used, space->reserved, size, true};
        if (!recording->landmarks[FIRST_FAILURE].changes)
            recording->landmarks[FIRST_FAILURE] = now;
        recording->landmarks[LAST_FAILURE] = recording->landmarks[END] = now;
    }
}

static struct site_spaces spaces_of(void *state, const struct site *site)
{
    struct recorder *recorder = state;

    return (struct site_spaces){.as_block = g_hash_table_lookup(recorder->by_heap, site->heap),
                                .as_segment = site->has_several_tenants
                                                  ? NULL
                                                  : g_hash_table_lookup(recorder->by_heap, site->tenant)};
}

static int by_changes(gconstpointer left, gconstpointer right)
{
    const struct pool_moment *a = left, *b = right;

    return -DESCENDING(a->changes, b->changes) ?: DESCENDING(a->is_mapped, b->is_mapped);
}

static void add_live(struct recording *recording, GTree *extents)
{
    for (GTreeNode *node = g_tree_node_first(extents); node; node = g_tree_node_next(node)) {
        const struct extent *extent = g_tree_node_value(node);
        struct extent inside = implied_block(extent);
        add_stay(recording, extent, recording->space.changes + 1);
        if (extent->is_implied)
            add_stay(recording, &inside, recording->space.changes + 1);
    }
}

static void finish(struct recording *recording)
{
    struct pool_history *history = &recording->history;
    uint64_t last = 0;

    add_live(recording, recording->space.segments);
    add_live(recording, recording->space.blocks);
    thin(recording);
    close_stretch(recording);
    g_array_sort(history->stays, by_address);
    g_array_append_vals(recording->curve, recording->regular->data, recording->regular->len);
    g_array_append_vals(recording->curve, recording->landmarks, LANDMARK_COUNT);
    g_array_sort(recording->curve, by_changes);
    FOR_EACH_VALUE (const struct pool_moment, moment, recording->curve) {
        if (moment->changes > last)
            g_array_append_val(history->moments, *moment);
        last = moment->changes;
    }
    history->is_thinned = recording->stride > 1;
    history->has_made_up_places = recording->space.has_made_up_places;
}

static void free_recording(gpointer data)
{
    struct recording *recording = data;

    space_clear(&recording->space);
    g_array_unref(recording->regular);
    g_array_unref(recording->curve);
    g_free(recording);
}

static void free_history(gpointer data)
{
    struct pool_history *history = data;

    g_array_unref(history->moments);
    g_array_unref(history->stays);
    g_free(history);
}

static int largest_first(gconstpointer left, gconstpointer right)
{
    const struct heap_state *a = *(struct heap_state *const *)left, *b = *(struct heap_state *const *)right;

    return DESCENDING(a->place->figures.peak_used, b->place->figures.peak_used);
}

static void start_recording(struct recorder *recorder, const struct heap_state *heap)
{
    struct recording recording = {.history = {heap, g_array_new(false, false, sizeof(struct pool_moment)),
                                              g_array_new(false, false, sizeof(struct stay)),
                                              .ceiling = UINT64_MAX},
                                  .regular = g_array_new(false, false, sizeof(struct pool_moment)),
                                  .curve = g_array_new(false, false, sizeof(struct pool_moment)),
                                  .stride = 1};

    space_init(&recording.space);
    g_ptr_array_add(recorder->recordings, g_memdup2(&recording, sizeof recording));
    g_hash_table_insert(recorder->by_heap, (gpointer)heap,
                        recorder->recordings->pdata[recorder->recordings->len - 1]);
}

static void share_out_limits(struct recorder *recorder, const struct model *model, guint most_stays)
{
    FOR_EACH (const struct site, site, model->sites) {
        struct site_spaces spaces = spaces_of(recorder, site);
        if (spaces.as_block)
            ((struct recording *)spaces.as_block)->allocations += site->allocations;
        if (spaces.as_segment)
            ((struct recording *)spaces.as_segment)->allocations += site->allocations;
    }
    FOR_EACH (struct recording, recording, recorder->recordings) {
        recording->most_stays = most_stays / recorder->recordings->len;
        recording->most_stretches = MIN(STRETCHES_IN_ALL / recorder->recordings->len, MOST_STRETCHES);
        recording->stretch = 2 * recording->allocations / recording->most_stretches + 1;
    }
}

GPtrArray *pool_histories_record(struct analysis *analysis, guint most_pools, guint most_stays, guint *count)
{
    g_autoptr(GPtrArray) heaps = g_ptr_array_new(),
                         recordings = g_ptr_array_new_with_free_func(free_recording);
    g_autoptr(GHashTable) by_heap = g_hash_table_new(NULL, NULL);
    GPtrArray *histories = g_ptr_array_new_with_free_func(free_history);
    struct recorder recorder = {analysis->job, recordings, by_heap};

    FOR_EACH (const struct process_state, process, analysis->model->processes)
        if (process && process->pools)
            FOR_EACH (struct heap_state, heap, process->pools->heaps)
                if (heap->place->figures.peak_used || pool_peak_reserved(&heap->place->figures))
                    g_ptr_array_add(heaps, heap);
    *count = heaps->len;
    if (!heaps->len)
        return histories;
    g_ptr_array_sort(heaps, largest_first);
    for (guint i = 0; i < MIN(heaps->len, most_pools); i++)
        start_recording(&recorder, heaps->pdata[i]);
    share_out_limits(&recorder, analysis->model, most_stays);
    layout_replay(analysis, &(struct layout_follower){&recorder, spaces_of, changed, failed});
    FOR_EACH (struct recording, recording, recordings) {
        finish(recording);
        g_ptr_array_add(histories, g_memdup2(&recording->history, sizeof recording->history));
    }
    return histories;
}
