/* The page's ranges: the rows of bars under the timeline, and the table. */
#include "detect/range_table.h"
#include "render/html.h"

enum {
    MOST_LEVELS = 4, /* of one thread, or of one process's own ranges */
    MOST_STRIPS = 10,
    MOST_BARS = 800, /* in one strip */
    MOST_TABLE_ROWS = 200,
    LONGEST_NAME = 100,
};

/* One run, or several that lie close together. It then has the name of the one with the highest peak. */
struct bar {
    uint64_t start, end, count, peak_bytes, left_bytes;
    const char *name;
};

/* The runs of one thread, or those of one whole process. A run takes the first level that is free. */
struct owner {
    const struct thread *thread;
    bool is_process;
    uint64_t open[MOST_LEVELS]; /* the serial of the run on each level, or 0 */
    GArray *bars[MOST_LEVELS];
    uint64_t time; /* of the runs on the first level */
};

struct strips {
    GPtrArray *owners;
    GHashTable *index;
    bool is_thinned, has_hidden;
};

static void free_owner(gpointer data)
{
    struct owner *owner = data;

    for (unsigned level = 0; level < MOST_LEVELS; level++)
        g_clear_pointer(&owner->bars[level], g_array_unref);
    g_free(owner);
}

static struct owner *owner_of(struct strips *strips, const struct range_run *run)
{
    gpointer key = run->is_of_process ? (gpointer)run->thread->process : (gpointer)run->thread;
    struct owner *owner = g_hash_table_lookup(strips->index, key);

    if (!owner) {
        owner = g_memdup2(&(struct owner){.thread = run->thread->thread, .is_process = run->is_of_process},
                          sizeof *owner);
        g_ptr_array_add(strips->owners, owner);
        g_hash_table_insert(strips->index, key, owner);
    }
    return owner;
}

static unsigned level_with(const struct owner *owner, uint64_t serial)
{
    unsigned level = 0;

    while (level < MOST_LEVELS && owner->open[level] != serial)
        level++;
    return level;
}

static void range_began(void *state, struct model *model, const struct range_run *run)
{
    struct owner *owner = owner_of(state, run);
    unsigned level = level_with(owner, 0);

    (void)model;
    if (level < MOST_LEVELS)
        owner->open[level] = run->serial;
}

/* Any two neighbours that remain are longer than the grain together, so at most half of the bars do. */
static void thin(GArray *bars)
{
    struct bar *all = (struct bar *)(void *)bars->data;
    uint64_t grain = (all[bars->len - 1].end - all[0].start) / (MOST_BARS / 4) + 1;
    guint kept = 1;

    for (const struct bar *bar = all + 1; bar < all + bars->len; bar++) {
        struct bar *last = &all[kept - 1];
        if (bar->end - last->start > grain) {
            all[kept++] = *bar;
            continue;
        }
        last->name = bar->peak_bytes > last->peak_bytes ? bar->name : last->name;
        last->peak_bytes = MAX(last->peak_bytes, bar->peak_bytes);
        last->left_bytes += bar->left_bytes;
        last->count += bar->count;
        last->end = bar->end;
    }
    g_array_set_size(bars, kept);
}

static void range_ended(void *state, struct model *model, const struct range_run *run)
{
    struct strips *strips = state;
    struct owner *owner = owner_of(strips, run);
    unsigned level = level_with(owner, run->serial);
    struct bar bar = {run->start_time,     run->end_time,       1,
                      run->use.peak_bytes, run->use.left_bytes, run->range->name};

    (void)model;
    if (level == MOST_LEVELS) {
        strips->has_hidden = true;
        return;
    }
    owner->open[level] = 0;
    if (!range_run_is_selected(run))
        return;
    owner->time += level ? 0 : bar.end - bar.start;
    owner->bars[level] = owner->bars[level] ?: g_array_new(false, false, sizeof(struct bar));
    if (g_array_append_val(owner->bars[level], bar)->len > MOST_BARS) {
        thin(owner->bars[level]);
        strips->is_thinned = true;
    }
}

static int longest_first(gconstpointer left, gconstpointer right)
{
    const struct owner *a = *(struct owner *const *)left, *b = *(struct owner *const *)right;

    return DESCENDING(a->is_process, b->is_process) ?: DESCENDING(a->time, b->time);
}

/* [start, end, name, runs, peak, left behind]. The name is an index, since most runs repeat theirs. */
static void add_bar(cJSON *bars, cJSON *names, GHashTable *positions, const struct bar *bar)
{
    if (!g_hash_table_contains(positions, bar->name)) {
        g_hash_table_insert(positions, (gpointer)bar->name, GUINT_TO_POINTER(g_hash_table_size(positions)));
        cJSON_AddItemToArray(names, page_text(bar->name, LONGEST_NAME));
    }
    const double values[] = {(double)bar->start,
                             (double)bar->end,
                             GPOINTER_TO_UINT(g_hash_table_lookup(positions, bar->name)),
                             (double)bar->count,
                             (double)bar->peak_bytes,
                             (double)bar->left_bytes};
    cJSON_AddItemToArray(bars, cJSON_CreateDoubleArray(values, G_N_ELEMENTS(values)));
}

static void add_strips(cJSON *object, struct strips *strips)
{
    cJSON *list = cJSON_AddArrayToObject(object, "strips"), *names = cJSON_AddArrayToObject(object, "names");
    g_autoptr(GHashTable) positions = g_hash_table_new(NULL, NULL);
    unsigned count = 0;

    g_ptr_array_sort(strips->owners, longest_first);
    FOR_EACH (const struct owner, owner, strips->owners) {
        for (unsigned level = 0; level < MOST_LEVELS; level++) {
            if (!owner->bars[level] || count++ >= MOST_STRIPS)
                continue;
            cJSON *strip = json_append(list), *bars = cJSON_AddArrayToObject(strip, "bars");
            cJSON_AddItemToObject(strip, "name", page_text(owner->thread->name, LONGEST_NAME));
            json_integer(strip, "pid", owner->thread->process->pid);
            json_integer_or_null(strip, "tid", owner->thread->tid, !owner->is_process);
            FOR_EACH_VALUE (const struct bar, bar, owner->bars[level])
                add_bar(bars, names, positions, bar);
        }
    }
    cJSON_AddBoolToObject(object, "thinned", strips->is_thinned);
    cJSON_AddBoolToObject(object, "hidden", strips->has_hidden || count > MOST_STRIPS);
}

static void add_table(cJSON *object, const struct range_table *table)
{
    g_autoptr(GPtrArray) all = range_table_rows(table, G_MAXUINT),
                         rows = range_table_rows(table, MOST_TABLE_ROWS);
    cJSON *list = cJSON_AddArrayToObject(object, "rows");

    json_integer(object, "rowCount", all->len);
    FOR_EACH (const struct range_row, row, rows) {
        cJSON *entry = json_append(list);
        cJSON_AddItemToObject(entry, "name", page_text(row->name, LONGEST_NAME));
        json_integer(entry, "count", row->count);
        json_integer(entry, "allocations", row->use.allocations);
        json_integer(entry, "peak", row->use.peak_bytes);
        json_integer(entry, "left", row->use.left_bytes);
    }
}

void page_add_ranges(cJSON *document, struct analysis *analysis)
{
    g_autoptr(GPtrArray) owners = g_ptr_array_new_with_free_func(free_owner);
    g_autoptr(GHashTable) index = g_hash_table_new(NULL, NULL);
    struct strips strips = {.owners = owners, .index = index};
    struct model *model = model_new(analysis->job, &analysis->options.selection);
    struct range_table *table = range_table_start(model);
    cJSON *object = cJSON_AddObjectToObject(document, "ranges");

    model_observe(model, (struct observer){&strips, .range_began = range_began, .range_ended = range_ended});
    if (analysis->model->ranges.all)
        model_replay(model);
    add_strips(object, &strips);
    add_table(object, table);
    range_table_free(table);
    model_free(model);
}
