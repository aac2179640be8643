#include "render/timeline.h"

#include "model/card.h"

enum {
    MOST_SERIES = 40, /* in each dimension */
    SERIES_IN_ALL_LANES = 256,
    MOST_NAMED_STACKS = 256, /* in each lane; only these are looked up in the debug information */
    FEWEST_STRETCHES = 4,
    /* Stretches end by time and by count, so there are up to twice as many, each of three samples. */
    SAMPLES_A_STRETCH = 6,
    NO_COLUMN = 0,
};

/* A lane while it is recorded. */
struct track {
    struct lane lane;
    GPtrArray *sites;
    GHashTable *thread_columns, *process_columns;
    uint64_t *now, *highest, *lowest;
    uint64_t changes, stretch_changes;               /* in the whole run, and the most in one stretch */
    uint64_t count, highest_at, lowest_at, end_time; /* of the open stretch */
    uint64_t idle, idle_at_highest, idle_at_lowest;  /* in all pools */
    uint64_t failures_until;
    bool is_changing;        /* `now` is between two samples */
    uint64_t changing_event; /* the count of events when that began */
    struct card_split card;  /* the latest */
    uint64_t fullest_card;   /* the most that the card had in use; 0 once a sample has that */
};

struct timeline {
    struct analysis *analysis;
    struct track **tracks; /* by device id, then the host's */
    guint host;
    uint16_t *site_columns, *pool_columns; /* by the site's index */
    uint64_t stretch_time, failure_time;
};

static void free_track(gpointer data)
{
    struct track *track = data;

    g_array_unref(track->lane.series);
    g_array_unref(track->lane.failures);
    g_array_unref(track->lane.samples);
    g_ptr_array_unref(track->sites);
    g_hash_table_unref(track->thread_columns);
    g_hash_table_unref(track->process_columns);
    g_free(track->now);
    g_free(track);
}

static struct track *add_track(struct timeline *timeline, GPtrArray *tracks, guint index)
{
    if (timeline->tracks[index])
        return timeline->tracks[index];
    struct track track = {
        .lane = {.device = index == timeline->host ? NULL : job_device(timeline->analysis->job, index),
                 .series = g_array_new(false, false, sizeof(struct series)),
                 .failures = g_array_new(false, false, sizeof(struct lane_failure)),
                 .samples = g_array_new(false, false, sizeof(uint64_t))},
        .sites = g_ptr_array_new(),
        .thread_columns = g_hash_table_new(NULL, NULL),
        .process_columns = g_hash_table_new(NULL, NULL)};
    g_ptr_array_add(tracks, g_memdup2(&track, sizeof track));
    return timeline->tracks[index] = tracks->pdata[tracks->len - 1];
}

static guint track_index(const struct timeline *timeline, const struct site *site)
{
    return site->on_device ? site->device : timeline->host;
}

static gpointer add_series(struct track *track, struct series series)
{
    g_array_append_val(track->lane.series, series);
    return GSIZE_TO_POINTER(SAMPLE_SERIES + track->lane.series->len - 1);
}

static int largest_site_first(gconstpointer left, gconstpointer right)
{
    return DESCENDING((*(struct site *const *)left)->level.peak_bytes,
                      (*(struct site *const *)right)->level.peak_bytes);
}

static void choose_sites(struct timeline *timeline, struct track *track, guint most)
{
    g_autoptr(GHashTable) columns = g_hash_table_new(hash_pair, NULL);
    guint named = 0, chosen = 0;

    FOR_EACH (struct site, site, track->sites) {
        uint32_t origin = site_origin(site);
        gpointer column = g_hash_table_lookup(columns, pair_key(origin, site->stack));
        if (!column && named++ < MOST_NAMED_STACKS) {
            uint32_t stack = symbols_canonical(timeline->analysis->symbols, site->stack);
            column = g_hash_table_lookup(columns, pair_key(origin, stack));
            if (!column && chosen++ < most)
                column = add_series(track,
                                    (struct series){BY_SITE, .stack = stack, .call = site->call,
                                                    .pool = site_pool(site), .idle_in = site_idle_in(site)});
            g_hash_table_insert(columns, pair_key(origin, stack), column);
            g_hash_table_insert(columns, pair_key(origin, site->stack), column);
        }
        timeline->site_columns[site->index] = (uint16_t)GPOINTER_TO_SIZE(column);
    }
}

static void choose_pools(struct timeline *timeline, struct track *track, guint most)
{
    g_autoptr(GHashTable) used = g_hash_table_new(g_str_hash, g_str_equal),
                          idle = g_hash_table_new(g_str_hash, g_str_equal);
    guint chosen = 0;

    FOR_EACH (struct site, site, track->sites) {
        struct series series = {BY_POOL, .pool = site->tenant ? NULL : site_pool(site),
                                .idle_in = site_idle_in(site)};
        const char *name = series.idle_in ?: series.pool;
        if (!name)
            continue;
        GHashTable *columns = series.idle_in ? idle : used;
        gpointer column = g_hash_table_lookup(columns, name);
        if (!column && chosen++ < most) {
            column = add_series(track, series);
            g_hash_table_insert(columns, (gpointer)name, column);
        }
        timeline->pool_columns[site->index] = (uint16_t)GPOINTER_TO_SIZE(column);
    }
}

/* The model keeps no account of a thread's host memory, so there its peak over all stands in. */
static void choose_threads(struct timeline *timeline, struct track *track, guint most)
{
    g_autoptr(GArray) threads = g_array_new(false, false, sizeof(struct thread_bytes));
    const struct device *device = track->lane.device;

    FOR_EACH (struct thread_state, thread, timeline->analysis->model->threads) {
        uint64_t peak = thread && !device ? thread->peak_bytes : 0;
        for (const struct share *share = thread && device ? thread->shares : NULL; share; share = share->next)
            peak += share->device == device->id ? share->level.peak_bytes : 0;
        if (peak)
            g_array_append_vals(threads, &(struct thread_bytes){thread->thread, peak, false}, 1);
    }
    g_array_sort(threads, most_bytes_first);
    g_array_set_size(threads, MIN(threads->len, most));
    FOR_EACH_VALUE (struct thread_bytes, entry, threads)
        g_hash_table_insert(track->thread_columns, (gpointer)entry->thread,
                            add_series(track, (struct series){BY_THREAD, .thread = entry->thread,
                                                              .process = entry->thread->process}));
}

static void choose_series(struct timeline *timeline, struct track *track, guint most)
{
    choose_sites(timeline, track, most);
    choose_threads(timeline, track, most);
    FOR_EACH (struct site, site, track->sites) {
        struct process *process = site->process->process;
        if (g_hash_table_size(track->process_columns) < most &&
            !g_hash_table_contains(track->process_columns, process))
            g_hash_table_insert(track->process_columns, process,
                                add_series(track, (struct series){BY_PROCESS, .process = process}));
    }
}

static void keep(struct track *track, const uint64_t *row)
{
    g_array_append_vals(track->lane.samples, row, (guint)lane_row_length(&track->lane));
}

static void close_stretch(struct track *track)
{
    bool rose_first = track->highest_at < track->lowest_at;
    uint64_t first = MIN(track->highest_at, track->lowest_at),
             second = MAX(track->highest_at, track->lowest_at);

    if (!track->count)
        return;
    keep(track, rose_first ? track->highest : track->lowest);
    if (second > first)
        keep(track, rose_first ? track->lowest : track->highest);
    if (track->count > second)
        keep(track, track->now);
    track->lane.thinned |= track->count > 1U + (second > first) + (track->count > second);
    track->count = 0;
}

static void before_change(struct timeline *timeline, struct track *track, uint64_t time)
{
    if (time >= track->end_time || track->count >= track->stretch_changes)
        close_stretch(track);
    if (time >= track->end_time)
        track->end_time = time + timeline->stretch_time;
    track->now[SAMPLE_TIME] = time;
}

/* Of two moments with one total, the higher is that at which the pools had handed out more. */
static int compare_with_now(const struct track *track, const uint64_t *row, uint64_t idle)
{
    return DESCENDING(track->now[SAMPLE_TOTAL], row[SAMPLE_TOTAL]) ?: DESCENDING(idle, track->idle);
}

/* Fills in the card's columns, and returns all that is in use on it. */
static uint64_t split_card(struct track *track)
{
    uint64_t *parts = &track->now[lane_card_column(&track->lane, 0)], total = track->now[SAMPLE_TOTAL];

    parts[CARD_BLOCKS] = total - MIN(track->idle, total);
    parts[CARD_IDLE] = total - parts[CARD_BLOCKS] + track->card.idle_in_driver;
    parts[CARD_DRIVER] = track->card.driver;
    parts[CARD_OTHER] = track->card.other;
    parts[CARD_IS_ESTIMATE] = !track->card.is_listed;
    return parts[CARD_BLOCKS] + parts[CARD_IDLE] + parts[CARD_DRIVER] + parts[CARD_OTHER];
}

static void after_change(struct track *track)
{
    size_t size = lane_row_length(&track->lane) * sizeof *track->now;
    bool is_fullest =
        track->lane.card_other && split_card(track) == track->fullest_card && track->fullest_card;

    track->is_changing = false;
    if (++track->count == 1 || compare_with_now(track, track->highest, track->idle_at_highest) < 0) {
        track->idle_at_highest = track->idle;
        memcpy(track->highest, track->now, size);
        track->highest_at = track->count;
    }
    if (track->count == 1 || compare_with_now(track, track->lowest, track->idle_at_lowest) > 0) {
        track->idle_at_lowest = track->idle;
        memcpy(track->lowest, track->now, size);
        track->lowest_at = track->count;
    }
    /* The card may be fullest when the program's blocks are not. A stretch keeps its last moment. */
    if (is_fullest) {
        track->fullest_card = 0;
        close_stretch(track);
    }
}

static void add_to(struct track *track, size_t column, uint64_t bytes)
{
    track->now[column] += column == NO_COLUMN ? 0 : bytes;
}

/* Returns the site as the first replay left it, which knows whether it was to buy slabs. */
static const struct site *first_replays(const struct timeline *timeline, const struct site *site)
{
    return timeline->analysis->model->sites->pdata[site->index];
}

static void add_to_site(const struct timeline *timeline, struct track *track, const struct site *site,
                        uint64_t bytes)
{
    add_to(track, timeline->site_columns[site->index], bytes);
    add_to(track, timeline->pool_columns[site->index], bytes);
    track->idle += first_replays(timeline, site)->tenant ? bytes : 0;
}

/* Both replays make the same sites in the same order, unless the file was damaged between them. */
static struct track *track_of(const struct timeline *timeline, const struct site *site)
{
    guint index = track_index(timeline, site);

    if (site->index >= timeline->analysis->model->sites->len)
        return NULL;
    const struct site *known = first_replays(timeline, site);
    return site_is_backed(known) && index == track_index(timeline, known) ? timeline->tracks[index] : NULL;
}

/* The row of the last sample is only kept when its stretch closes, so that must come before any change. One
 * event may move bytes between the card's parts in several changes, so a card's sample stays open until the
 * next event. */
static void begin_sample(struct timeline *timeline, struct track *track, const struct model *model)
{
    if (track->is_changing && track->lane.card_other && track->changing_event != model->events)
        after_change(track);
    if (!track->is_changing)
        before_change(timeline, track, model->now);
    track->is_changing = true;
    track->changing_event = model->events;
}

static void end_sample(struct track *track)
{
    if (!track->lane.card_other)
        after_change(track);
}

static void card_changed(void *state, struct model *model, uint32_t device)
{
    struct timeline *timeline = state;
    struct track *track = device < timeline->host ? timeline->tracks[device] : NULL;

    if (!track || !track->lane.card_other)
        return;
    begin_sample(timeline, track, model);
    track->card = card_now(model, device);
}

static void changed(void *state, struct model *model, const struct site *site, const struct share *share,
                    int64_t bytes)
{
    struct timeline *timeline = state;
    struct track *track = track_of(timeline, site);

    if (!track)
        return;
    begin_sample(timeline, track, model);
    add_to_site(timeline, track, site, (uint64_t)bytes);
    add_to(track, GPOINTER_TO_SIZE(g_hash_table_lookup(track->thread_columns, share->thread->thread)),
           (uint64_t)bytes);
    add_to(track, GPOINTER_TO_SIZE(g_hash_table_lookup(track->process_columns, site->process->process)),
           (uint64_t)bytes);
}

static void settled(void *state, struct model *model, const struct site *site, int64_t driver_bytes)
{
    struct track *track = track_of(state, site);

    if (!track)
        return;
    if (track->lane.card_other)
        begin_sample(state, track, model);
    track->now[SAMPLE_TOTAL] += (uint64_t)driver_bytes;
    end_sample(track);
}

/* A folded trace only knows the highest total of each stretch, and not whose blocks made it. */
static void held_more(void *state, struct model *model, uint32_t device, uint64_t bytes)
{
    struct timeline *timeline = state;
    struct track *track = device < timeline->host ? timeline->tracks[device] : NULL;
    const uint64_t there_and_back[] = {bytes, -bytes};

    for (size_t i = 0; track && i < G_N_ELEMENTS(there_and_back); i++) {
        begin_sample(timeline, track, model);
        track->now[SAMPLE_TOTAL] += there_and_back[i];
        after_change(track);
    }
}

static void process_ending(void *state, struct model *model, const struct process_state *process)
{
    struct timeline *timeline = state;
    g_autoptr(GPtrArray) emptied = g_ptr_array_new();

    /* Each process is cut at its own mark, and only those that are cut last hold their memory to the end. */
    if (process->process->end == END_RUNNING ||
        (process->process->end == END_CUT && model->now >= timeline->analysis->model->now))
        return;
    FOR_EACH (struct site, site, process->sites) {
        struct track *track = track_of(timeline, site);
        if (!track || (!site->level.bytes && !site->live_bytes))
            continue;
        if (!g_ptr_array_find(emptied, track, NULL))
            g_ptr_array_add(emptied, track);
        begin_sample(timeline, track, model);
        add_to_site(timeline, track, site, -site->level.bytes);
        add_to(track, SAMPLE_TOTAL, site->class == SITE_DRIVER_MEMORY ? -site->live_bytes : 0);
    }
    FOR_EACH (struct track, track, emptied) {
        for (guint i = 0; i < track->lane.series->len; i++)
            if (g_array_index(track->lane.series, struct series, i).process == process->process)
                track->now[SAMPLE_SERIES + i] = 0;
        end_sample(track);
    }
}

static void failed(void *state, struct model *model, const struct event *event, uint64_t size)
{
    struct timeline *timeline = state;
    struct track *track =
        timeline->tracks[event->flags & EVENT_HOST ? timeline->host : event_device(model->job, event)];

    if (!track)
        return;
    GArray *failures = track->lane.failures;
    if (model->now >= track->failures_until) {
        g_array_append_vals(failures, &(struct lane_failure){model->now, size, 0, event->call}, 1);
        track->failures_until = model->now + timeline->failure_time;
    }
    g_array_index(failures, struct lane_failure, failures->len - 1).count++;
}

/* Any event that is not a block's may be a reading of the card. */
static void add_cards(struct model *model, GPtrArray *tracks)
{
    uint64_t readings = model->events;

    FOR_EACH (struct site, site, model->sites)
        readings -= MIN(readings, site->allocations + site->frees);
    FOR_EACH (struct track, track, tracks) {
        const struct device *device = track->lane.device;
        struct card_split fullest = device ? card_at_fullest(model, device->id) : (struct card_split){0};
        if (!fullest.is_read || !(fullest.driver || fullest.other || fullest.idle_in_driver))
            continue;
        track->lane.card_other = card_other_name(&fullest);
        track->fullest_card = card_used(&fullest);
        track->changes += readings;
    }
}

static void share_out_limits(struct timeline *timeline, GPtrArray *tracks, struct timeline_limits limits)
{
    const struct model *model = timeline->analysis->model;
    uint64_t began = model->now;
    size_t columns = 0;

    FOR_EACH (struct process_state, process, model->processes)
        began = process && process->first_time ? MIN(began, process->first_time) : began;
    FOR_EACH (struct track, track, tracks) {
        guint most = MIN(SERIES_IN_ALL_LANES / tracks->len, MOST_SERIES);
        g_ptr_array_sort(track->sites, largest_site_first);
        choose_pools(timeline, track, most);
        if (limits.with_series)
            choose_series(timeline, track, most);
        columns += lane_row_length(&track->lane);
    }
    size_t stretches =
        CLAMP(limits.numbers / SAMPLES_A_STRETCH / MAX(columns, 1), FEWEST_STRETCHES, limits.stretches);
    timeline->stretch_time = (model->now - began) / stretches + 1;
    /* The totals do not count a pool's own failures. */
    if (model->totals.failures > stretches || model->pools->len)
        timeline->failure_time = model->now / stretches + 1;
    FOR_EACH (struct track, track, tracks) {
        size_t length = lane_row_length(&track->lane);
        track->stretch_changes =
            track->changes <= stretches * SAMPLES_A_STRETCH ? 1 : track->changes / stretches + 1;
        track->now = g_new0(uint64_t, 3 * length);
        track->highest = track->now + length;
        track->lowest = track->highest + length;
    }
}

static int by_label(gconstpointer left, gconstpointer right)
{
    const struct lane *a = *(struct lane *const *)left, *b = *(struct lane *const *)right;

    return !a->device - !b->device ?: strverscmp(lane_label(a), lane_label(b));
}

GPtrArray *timeline_record(struct analysis *analysis, struct timeline_limits limits)
{
    const struct model *model = analysis->model;
    GPtrArray *tracks = g_ptr_array_new_with_free_func(free_track);
    g_autofree struct track **by_device = g_new0(struct track *, analysis->job->devices->len + 1);
    g_autofree uint16_t *site_columns = g_new0(uint16_t, model->sites->len),
                        *pool_columns = g_new0(uint16_t, model->sites->len);
    struct timeline timeline = {.analysis = analysis,
                                .tracks = by_device,
                                .host = analysis->job->devices->len,
                                .site_columns = site_columns,
                                .pool_columns = pool_columns};

    FOR_EACH (struct device_state, device, model->devices)
        if (device && device->touched)
            add_track(&timeline, tracks, device->device->id);
    FOR_EACH (struct site, site, model->sites) {
        if (!site_is_backed(site) || (!site->allocations && !site->level.peak_bytes))
            continue;
        struct track *track = add_track(&timeline, tracks, track_index(&timeline, site));
        g_ptr_array_add(track->sites, site);
        track->changes += 2 * site->allocations;
    }
    add_cards(analysis->model, tracks);
    share_out_limits(&timeline, tracks, limits);
    struct model *again = model_new(analysis->job, &model->selection);
    model_observe(again, (struct observer){&timeline, .changed = changed, .settled = settled,
                                           .failed = failed, .held_more = held_more,
                                           .card_changed = card_changed, .process_ending = process_ending});
    model_replay(again);
    model_free(again);
    FOR_EACH (struct track, track, tracks) {
        if (track->is_changing && track->lane.card_other)
            after_change(track);
        close_stretch(track);
    }
    g_ptr_array_sort(tracks, by_label);
    return tracks;
}
