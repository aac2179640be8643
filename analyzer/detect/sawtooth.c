#include "detect/sawtooth.h"

#include "known/libraries.h"
#include "text/units.h"

enum {
    RAMP_RATIO = 8,
    FEWEST_TEETH = 3,
};

/* One site's ramps. A tooth ends when what the site holds falls to an eighth of its top. */
struct teeth {
    uint64_t top_bytes, top_count, frees, frees_by_others, time;
    uint64_t count, count_by_others, bytes, highest, driver_time, from, to;
    uint64_t count_with_leftovers;
    uint32_t free_stack, thread;
    bool just_fell;
};

struct sawtooth {
    GArray *by_site;
};

static struct teeth *teeth_of(struct sawtooth *sawtooth, const struct site *site)
{
    if (site->index >= sawtooth->by_site->len)
        g_array_set_size(sawtooth->by_site, site->index + 1);
    return &g_array_index(sawtooth->by_site, struct teeth, site->index);
}

static void allocated(void *state, struct model *model, const struct block *block, const struct event *event)
{
    struct teeth *teeth = teeth_of(state, block->site);

    (void)model;
    teeth->top_bytes = MAX(teeth->top_bytes, block->site->live_bytes);
    teeth->top_count = MAX(teeth->top_count, block->site->live_count);
    teeth->time += event_duration(event);
    teeth->thread = event->thread;
    teeth->count_with_leftovers += teeth->just_fell && block->site->live_count > 1;
    teeth->just_fell = false;
}

static void freed(void *state, struct model *model, const struct block *block, const struct event *event)
{
    if (!block)
        return;
    struct teeth *teeth = teeth_of(state, block->site);

    teeth->frees++;
    teeth->frees_by_others += !model_thread(model, event->thread)->allocations_at[block->heap != 0];
    teeth->time += event_duration(event);
    if (block->site->live_bytes > teeth->top_bytes / RAMP_RATIO)
        return;
    if (teeth->top_count >= RAMP_RATIO) {
        teeth->from = teeth->count++ ? teeth->from : event->time;
        teeth->to = event->time;
        teeth->just_fell = true;
        teeth->count_by_others += teeth->frees_by_others * 2 > teeth->frees;
        teeth->bytes += teeth->top_bytes;
        teeth->highest = MAX(teeth->highest, teeth->top_bytes);
        teeth->driver_time += teeth->time;
        /* Not the last tooth's, which is often the clean-up at exit. */
        teeth->free_stack = teeth->count < FEWEST_TEETH ? event->stack : teeth->free_stack;
    }
    teeth->top_bytes = teeth->top_count = teeth->frees = teeth->frees_by_others = teeth->time = 0;
}

struct sawtooth *sawtooth_start(struct model *model)
{
    struct sawtooth *sawtooth = g_new(struct sawtooth, 1);

    sawtooth->by_site = g_array_new(false, true, sizeof(struct teeth));
    model_observe(model, (struct observer){.state = sawtooth, .allocated = allocated, .freed = freed});
    return sawtooth;
}

/* The interpreter's own frames are folded away or stripped, so its collector is known by its habits: it
 * spares what is still in use, or strikes in the middle of the very statement that allocates. */
static bool looks_like_python_collector(const GArray *freeing, const GArray *buying,
                                        const struct teeth *teeth)
{
    FOR_EACH_VALUE (const struct symbol, at, freeing) {
        if (at->language != LANGUAGE_PYTHON)
            continue;
        FOR_EACH_VALUE (const struct symbol, other, buying)
            if (other->function == at->function && other->file == at->file && other->line == at->line)
                return true;
        return teeth->count_with_leftovers >= FEWEST_TEETH;
    }
    return false;
}

/* NULL if the program itself frees, as after a backward pass. */
static const char *advice_for(struct analysis *analysis, const struct site *site, const struct teeth *teeth)
{
    const GArray *frames = symbols_of(analysis->symbols, teeth->free_stack);
    enum collector collector = collector_in(frames, frames->len);

    if (!collector && teeth->count_by_others < FEWEST_TEETH &&
        looks_like_python_collector(frames, symbols_of(analysis->symbols, site->stack), teeth))
        collector = PYTHON_COLLECTOR;
    switch (collector) {
    case JAVA_COLLECTOR:
        return "A finalizer or Cleaner frees these, and the JVM's collector does not feel GPU pressure. "
               "Release each buffer yourself, as with try-with-resources.";
    case PYTHON_COLLECTOR:
        return "Python's cycle collector frees these, and it does not feel GPU pressure. Break the reference "
               "cycle, or release each buffer yourself.";
    default:
        return teeth->count_by_others >= FEWEST_TEETH
                   ? "A thread that never allocates frees these, as a finalizer or a Cleaner does. Release "
                     "each where it is last used, or bound the queue."
                   : NULL;
    }
}

void sawtooth_report(struct analysis *analysis, const struct sawtooth *sawtooth)
{
    g_autoptr(GHashTable) merged = g_hash_table_new(hash_pair, NULL);
    g_autoptr(GHashTable) totals = g_hash_table_new_full(NULL, NULL, NULL, g_free);

    for (guint index = 0; index < sawtooth->by_site->len; index++) {
        const struct teeth *teeth = &g_array_index(sawtooth->by_site, struct teeth, index);
        const struct site *site = analysis->model->sites->pdata[index];
        const char *advice = teeth->count >= FEWEST_TEETH ? advice_for(analysis, site, teeth) : NULL;
        if (!advice)
            continue;
        struct finding *finding = analysis_merge(analysis, merged, FINDING_SAWTOOTH, site->stack, site->call);
        if (!finding->count) {
            finding_advise(finding, "%s", advice);
            finding->from = teeth->from;
            g_hash_table_insert(totals, finding, g_new0(struct teeth, 1));
        }
        struct teeth *total = g_hash_table_lookup(totals, finding);
        total->highest = MAX(total->highest, teeth->highest);
        total->driver_time += teeth->driver_time;
        finding->count += teeth->count;
        finding->bytes += teeth->bytes;
        finding->to = MAX(finding->to, teeth->to);
        finding_add_device(finding, job_device(analysis->job, site->device));
        finding_add_thread(finding, job_thread(analysis->job, teeth->thread), teeth->bytes, false);
        finding_relate(finding, "free", "freed at", symbols_canonical(analysis->symbols, teeth->free_stack),
                       teeth->bytes);
    }
    FOR_EACH (struct finding, finding, analysis->findings) {
        const struct teeth *total = g_hash_table_lookup(totals, finding);
        if (!total)
            continue;
        g_string_printf(finding->message, "%s of up to %s, each freed late and in a burst",
                        COUNT_TEXT(finding->count, "ramp"), SIZE_TEXT(total->highest));
        finding_name_devices(finding);
        tell_driver_time(analysis, finding, total->driver_time);
    }
}

void sawtooth_free(struct sawtooth *sawtooth)
{
    g_array_unref(sawtooth->by_site);
    g_free(sawtooth);
}
