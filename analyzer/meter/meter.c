#include "meter/meter.h"

#include "read/follow.h"
#include "read/stream.h"

enum {
    /* A thread can be put to sleep in the middle of writing an event, and later ones wait behind it. */
    PAUSE_MICROSECONDS = 500,
    MOST_PAUSES = 60000,
};

/* What is known of the block at one index. It is stale unless the ordinal is that block's. */
struct entry {
    uint64_t ordinal;
    struct tally *tally;
    uint8_t charge;
    bool is_held;
};

static uint32_t index_of(const struct model *model, const struct block *block)
{
    return (uint32_t)(block - model_block(model, 0));
}

/* Returns the entry of a block that counts in this stretch, or NULL. */
static struct entry *entry_of(const struct meter *meter, const struct block *block)
{
    uint32_t index = index_of(meter->analysis->model, block);

    if (block->born.ordinal <= meter->first_ordinal || index >= meter->entries->len)
        return NULL;
    struct entry *entry = &g_array_index(meter->entries, struct entry, index);
    return entry->ordinal == block->born.ordinal ? entry : NULL;
}

struct holding tally_at_peak(const struct meter *meter, const struct tally *tally)
{
    return tally->peak_stamp == meter->peak_stamp ? tally->at_peak : tally->now;
}

void meter_take_peak(struct meter *meter)
{
    if (meter->bytes > meter->peak_bytes) {
        meter->peak_bytes = meter->bytes;
        meter->peak_stamp++;
    }
}

static void set_held(struct meter *meter, struct entry *entry, uint64_t size, bool held)
{
    if (entry->is_held == held)
        return;
    struct tally *tally = entry->tally;
    /* Taking off is adding the two's complement. */
    uint64_t count = held ? 1 : UINT64_MAX, bytes = size * count;

    entry->is_held = held;
    tally->at_peak = tally_at_peak(meter, tally);
    tally->peak_stamp = meter->peak_stamp;
    tally->now.bytes += bytes;
    tally->now.count += count;
    meter->bytes += bytes;
    if (entry->charge == CHARGE_FULL) {
        meter->left.bytes += bytes;
        meter->left.count += count;
    }
}

static struct tally *tally_for(struct meter *meter, const struct site *site)
{
    struct tally *tally = g_hash_table_lookup(meter->tallies, site);

    if (!tally) {
        tally = g_memdup2(&(struct tally){.site = site}, sizeof *tally);
        g_hash_table_insert(meter->tallies, (gpointer)site, tally);
    }
    return tally;
}

static void allocated(void *state, struct model *model, const struct block *block, const struct event *event)
{
    struct meter *meter = state;

    (void)event;
    /* A driver's block is looked at between the stretches too, since it may be a slab that they all use. */
    if (block_tenant(block) || (!meter->is_counting && block->site->heap))
        return;
    enum charge charge = charge_of(meter, block->site, block->size);
    if (!meter->is_counting || charge == CHARGE_NONE)
        return;
    uint32_t index = index_of(model, block);
    if (index >= meter->entries->len)
        g_array_set_size(meter->entries, index + 1);
    struct entry *entry = &g_array_index(meter->entries, struct entry, index);
    *entry = (struct entry){block->born.ordinal, tally_for(meter, block->site), (uint8_t)charge, false};
    set_held(meter, entry, block->size, true);
}

static void accounted(void *state, struct model *model, const struct block *block, bool held)
{
    struct entry *entry = entry_of(state, block);

    (void)model;
    if (!entry)
        return;
    /* The peak is only taken before a free, since a new block may yet turn out to be a slab. */
    if (!held)
        meter_take_peak(state);
    set_held(state, entry, block->size, held);
}

static void became_slab(void *state, struct model *model, const struct block *block)
{
    struct entry *entry = entry_of(state, block);

    (void)model;
    if (entry) {
        set_held(state, entry, block->size, false);
        entry->ordinal = 0;
    }
}

struct meter *meter_new(struct analysis *analysis)
{
    struct meter *meter = g_new(struct meter, 1);

    *meter = (struct meter){.analysis = analysis,
                            .entries = g_array_new(false, true, sizeof(struct entry)),
                            .tallies = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    charges_init(&meter->charges);
    model_observe(analysis->model, (struct observer){meter, .allocated = allocated, .accounted = accounted,
                                                     .became_slab = became_slab});
    return meter;
}

void meter_free(struct meter *meter)
{
    charges_clear(&meter->charges);
    g_array_unref(meter->entries);
    g_hash_table_unref(meter->tallies);
    analysis_free(meter->analysis);
    g_free(meter);
}

static void apply_new_events(struct model *model)
{
    struct stream stream;
    struct batch batch;

    follow_refresh(model->job, (char *[]){NULL});
    stream_resume(&stream, model->job);
    while (stream_next(&stream, &batch))
        for (size_t at = 0; at < batch.count; at++)
            model_apply(model, batch.process, &batch.events[at]);
    stream_finish(&stream);
}

bool meter_catch_up(struct meter *meter)
{
    struct model *model = meter->analysis->model;
    const struct source *source = model->job->sources->pdata[0];

    apply_new_events(model);
    /* Only the first look sets the goal, or a busy thread could keep it out of reach. */
    uint64_t goal = follow_newest_position(source);
    for (unsigned pauses = 0; !follow_has_reached(source, goal); pauses++) {
        if (pauses == MOST_PAUSES)
            return false;
        g_usleep(PAUSE_MICROSECONDS);
        apply_new_events(model);
    }
    return true;
}

void meter_start(struct meter *meter)
{
    struct analysis *analysis = meter->analysis;

    g_hash_table_remove_all(meter->tallies);
    meter->first_ordinal = model_process(analysis->model, analysis->job->processes->pdata[0])->ordinal;
    meter->bytes = meter->peak_bytes = 0;
    meter->left = (struct holding){0};
    meter->is_counting = true;
}

char *meter_obstacle(struct meter *meter)
{
    const struct process *process = meter->analysis->job->processes->pdata[0];
    const char *framework = unseen_framework(meter);

    if (process->gap)
        return g_strdup_printf("the trace is incomplete: %s", process->gap);
    if (process->has_unknown_kinds)
        return g_strdup("the trace holds a kind of resource that this gputrace-report does not know");
    if (process->blind)
        return g_strdup("the process made GPU calls that could not be followed");
    if (process->end != END_RUNNING)
        return g_strdup("the trace is no longer being written");
    if (framework)
        return g_strdup_printf("the blocks inside %s's pool are not followed, as with GPUTRACE_POOLS=0 or a "
                               "release that gputrace does not know",
                               framework);
    return NULL;
}
