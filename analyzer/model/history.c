#include "model/history.h"

enum {
    STEPS = 256,
    SHORTEST_STEP = 16,
};

struct past {
    uint64_t bytes;
    uint64_t peaks[STEPS];
};

/* All devices share one clock, which starts at the first allocation. */
struct history {
    GPtrArray *devices; /* struct past, by id */
    uint64_t start, step, longest_step;
    size_t current;
    bool started;
};

static void double_step(struct history *history)
{
    FOR_EACH (struct past, past, history->devices)
        for (size_t i = 0; past && i <= history->current; i++)
            past->peaks[i / 2] = i % 2 ? MAX(past->peaks[i / 2], past->peaks[i]) : past->peaks[i];
    history->current /= 2;
    history->step *= 2;
}

static void forget(struct history *history, uint64_t steps)
{
    size_t kept = steps > history->current ? 0 : history->current + 1 - steps;

    FOR_EACH (struct past, past, history->devices) {
        if (past && kept)
            memmove(past->peaks, past->peaks + steps, kept * sizeof *past->peaks);
        else if (past)
            past->peaks[0] = past->bytes;
    }
    history->current = kept ? kept - 1 : 0;
    history->start += steps * history->step;
}

static void advance(struct history *history, uint64_t now)
{
    if (now < history->start || now - history->start < (history->current + 1) * history->step)
        return;
    while ((now - history->start) / history->step >= STEPS && history->step < history->longest_step)
        double_step(history);
    if ((now - history->start) / history->step >= STEPS)
        forget(history, (now - history->start) / history->step - (STEPS - 1));
    size_t target = (now - history->start) / history->step;
    FOR_EACH (struct past, past, history->devices)
        for (size_t i = history->current + 1; past && i <= target; i++)
            past->peaks[i] = past->bytes;
    history->current = target;
}

static void settled(void *state, struct model *model, const struct site *site, int64_t driver_bytes)
{
    struct history *history = state;

    if (!site->on_device || !driver_bytes)
        return;
    history->start = history->started ? history->start : model->now;
    history->started = true;
    advance(history, model->now);
    if (site->device >= history->devices->len)
        g_ptr_array_set_size(history->devices, site->device + 1);
    struct past **past = (struct past **)&history->devices->pdata[site->device];
    *past = *past ?: g_new0(struct past, 1);
    (*past)->bytes = model_device(model, site->device)->bytes;
    (*past)->peaks[history->current] = MAX((*past)->peaks[history->current], (*past)->bytes);
}

static void held_more(void *state, struct model *model, uint32_t device, uint64_t bytes)
{
    struct history *history = state;
    struct past *past = device < history->devices->len ? history->devices->pdata[device] : NULL;

    if (!past)
        return;
    advance(history, model->now);
    past->peaks[history->current] = MAX(past->peaks[history->current], past->bytes + bytes);
}

static void process_ended(void *state, struct model *model, const struct process_state *process)
{
    struct history *history = state;

    (void)process;
    FOR_EACH (struct past, past, history->devices) {
        if (!past || past->bytes == model_device(model, past_at)->bytes)
            continue;
        advance(history, model->now);
        past->bytes = model_device(model, past_at)->bytes;
    }
}

struct history *history_start(struct model *model, uint64_t longest_step)
{
    struct history *history = g_new(struct history, 1);

    *history = (struct history){g_ptr_array_new_with_free_func(g_free), .step = SHORTEST_STEP,
                                .longest_step = longest_step};
    model_observe(model, (struct observer){history, .settled = settled, .held_more = held_more,
                                           .process_ended = process_ended});
    return history;
}

void history_free(struct history *history)
{
    if (history)
        g_ptr_array_unref(history->devices);
    g_free(history);
}

uint64_t history_peaks(struct history *history, uint32_t device, uint64_t now, uint64_t *peaks, size_t count)
{
    const struct past *past = device < history->devices->len ? history->devices->pdata[device] : NULL;

    memset(peaks, 0, count * sizeof *peaks);
    if (!past)
        return 0;
    advance(history, now);
    size_t steps = history->current + 1;
    for (size_t part = 0; part < count; part++)
        for (size_t i = part * steps / count; i < MAX((part + 1) * steps / count, part * steps / count + 1);
             i++)
            peaks[part] = MAX(peaks[part], past->peaks[i]);
    return steps * history->step;
}
