#include "render/range_lines.h"

struct recording {
    struct range_lines lines;
    uint64_t bytes; /* that the drivers have held since the last change */
    size_t part;    /* in which that was */
};

static size_t part_of(const struct range_lines *lines, uint64_t time)
{
    uint64_t since = CLAMP(time, lines->start, lines->end) - lines->start;

    return (size_t)((unsigned __int128)since * SPARKLINE_WIDTH /
                    ((unsigned __int128)(lines->end - lines->start) + 1));
}

static void hold_until(struct recording *recording, uint64_t time)
{
    struct range_lines *lines = &recording->lines;
    size_t last = part_of(lines, time);

    if (time < lines->start)
        return;
    for (size_t part = recording->part; part <= last; part++)
        lines->memory[part] = MAX(lines->memory[part], recording->bytes);
    recording->part = time > lines->end ? SPARKLINE_WIDTH : last;
}

static void note_total(struct recording *recording, const struct model *model)
{
    hold_until(recording, model->now);
    recording->bytes = model->totals.bytes;
}

static void settled(void *state, struct model *model, const struct site *site, int64_t driver_bytes)
{
    (void)site, (void)driver_bytes;
    note_total(state, model);
}

static void process_ended(void *state, struct model *model, const struct process_state *process)
{
    (void)process;
    note_total(state, model);
}

static void range_ended(void *state, struct model *model, const struct range_run *run)
{
    const struct range_lines *lines = &((struct recording *)state)->lines;
    uint64_t *line = g_hash_table_lookup(lines->by_name, run->range->name);

    (void)model;
    if (!line || !range_run_is_selected(run))
        return;
    for (size_t part = part_of(lines, run->start_time); part <= part_of(lines, run->end_time); part++)
        line[part] = 1;
}

struct range_lines range_lines_record(struct analysis *analysis, const GPtrArray *rows)
{
    struct recording recording = {
        .lines = {.start = UINT64_MAX, .by_name = g_hash_table_new_full(NULL, NULL, NULL, g_free)}};
    struct range_lines *lines = &recording.lines;
    struct model *model = model_new(analysis->job, &analysis->options.selection);

    FOR_EACH (const struct range_row, row, rows) {
        lines->start = MIN(lines->start, row->first_start);
        lines->end = MAX(lines->end, row->last_end);
        g_hash_table_insert(lines->by_name, (gpointer)row->name, g_new0(uint64_t, SPARKLINE_WIDTH));
    }
    model_observe(model, (struct observer){&recording, .settled = settled, .process_ended = process_ended,
                                           .range_ended = range_ended});
    model_replay(model);
    model_free(model);
    return *lines;
}

void range_lines_clear(struct range_lines *lines)
{
    g_clear_pointer(&lines->by_name, g_hash_table_unref);
}
