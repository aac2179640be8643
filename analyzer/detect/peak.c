#include "detect/peak.h"

#include "detect/diagnosis.h"
#include "text/units.h"

struct device_use {
    uint64_t bytes;
    uint64_t peak_bytes, peak_time, peak_event;
    uint64_t stamp;          /* changes with every new peak */
    struct card_split *card; /* at the peak */
};

/* What a site held at its device's peak is saved just before it next changes. */
struct site_use {
    uint64_t bytes, count, bytes_at_peak, count_at_peak, stamp;
};

struct search {
    const struct model *first; /* the replay that has shown which sites buy slabs */
    struct device_use *devices;
    struct site_use *sites;
};

static bool buys_slabs(const struct search *search, const struct site *site)
{
    return ((const struct site *)search->first->sites->pdata[site->index])->tenant;
}

/* A running program may have added events since the first replay. */
static bool counts(const struct search *search, const struct site *site)
{
    return site->on_device && site_is_backed(site) && site->index < search->first->sites->len;
}

static void set_use(struct search *search, const struct site *site, uint64_t bytes, uint64_t count)
{
    struct device_use *device = &search->devices[site->device];
    struct site_use *use = &search->sites[site->index];

    if (use->stamp != device->stamp)
        *use = (struct site_use){use->bytes, use->count, use->bytes, use->count, device->stamp};
    if (!buys_slabs(search, site))
        device->bytes += bytes - use->bytes;
    use->bytes = bytes;
    use->count = count;
}

static void changed(void *state, struct model *model, const struct site *site, const struct share *share,
                    int64_t bytes)
{
    (void)model, (void)share, (void)bytes;
    if (counts(state, site))
        set_use(state, site, site->level.bytes, site->level.count);
}

static void settled(void *state, struct model *model, const struct site *site, int64_t driver_bytes)
{
    struct search *search = state;

    (void)driver_bytes;
    if (!counts(search, site))
        return;
    struct device_use *device = &search->devices[site->device];
    if (device->bytes <= device->peak_bytes)
        return;
    *device =
        (struct device_use){device->bytes, device->bytes,     model->now,
                            model->events, device->stamp + 1, device->card ?: g_new(struct card_split, 1)};
    *device->card = card_now(model, site->device);
}

/* What is learned in the very call that made the peak belongs to it. A free can have the same time, and does
 * not. */
static void card_changed(void *state, struct model *model, uint32_t id)
{
    struct device_use *device = &((struct search *)state)->devices[id];

    if (device->card && model->now == device->peak_time && device->bytes == device->peak_bytes)
        *device->card = card_now(model, id);
}

static void process_ended(void *state, struct model *model, const struct process_state *process)
{
    (void)model;
    FOR_EACH (struct site, site, process->sites)
        if (counts(state, site))
            set_use(state, site, 0, 0);
}

static uint64_t bytes_of_growth(struct analysis *analysis, const struct load *load)
{
    uint64_t bytes = 0;

    FOR_EACH_VALUE (const struct site_load, entry, load->sites) {
        const struct growth *growth = g_hash_table_lookup(analysis_growths(analysis)->by_site, entry->site);
        bytes += growth && growth->shape == GROWS_UNFREED && !entry->site->tenant ? entry->bytes : 0;
    }
    return bytes;
}

/* Tensors that pile up have roles too, but the advice for those would only put the failure off. Graphs
 * that nothing uses have advice of their own. */
static GPtrArray *advice_on(struct analysis *analysis, const struct peak *peak)
{
    uint64_t grown = peak->roles.has_tensors ? bytes_of_growth(analysis, peak->load) : 0;

    if (grown / 2 <= peak->roles.unused_graphs ||
        !growth_is_to_blame(grown, peak->bytes - MIN(peak->bytes, peak->roles.set_up)))
        return roles_advice(&peak->roles);
    GPtrArray *advice = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(advice,
                    g_strdup_printf("Lines that kept adding blocks held %s of this, so look at those first. "
                                    "`gputrace-report leaks` tells of them.",
                                    SIZE_TEXT(grown)));
    return advice;
}

static struct peak *new_peak(struct analysis *analysis, const struct search *search,
                             const struct device *device)
{
    const struct device_use *use = &search->devices[device->id];
    struct peak *peak = g_new(struct peak, 1);

    *peak = (struct peak){device,
                          use->peak_time,
                          use->peak_bytes,
                          use->peak_event,
                          load_new(device->id),
                          .ranges = g_array_new(false, false, sizeof(struct range_bytes))};
    FOR_EACH (struct site, site, analysis->model->sites) {
        const struct site_use *held = &search->sites[site->index];
        struct site_load entry = {site, held->bytes, held->count};
        if (held->stamp == use->stamp)
            entry = (struct site_load){site, held->bytes_at_peak, held->count_at_peak};
        if (site->device == device->id && entry.bytes) {
            g_array_append_val(peak->load->sites, entry);
            peak->load->bytes += entry.bytes;
        }
    }
    const struct failure *fatal = NULL;
    FOR_EACH (struct failure, failure, analysis->failures->all)
        fatal = failure->fatal && failure->device == device->id ? failure : fatal;
    peak->roles = roles_of(analysis->symbols, peak->load, fatal);
    peak->load->card = *use->card;
    peak->roles.bytes[ROLE_IDLE] += use->card->idle_in_driver;
    peak->roles.bytes[ROLE_DRIVER] = use->card->driver;
    peak->advice = advice_on(analysis, peak);
    return peak;
}

static void free_peak(gpointer data)
{
    struct peak *peak = data;

    load_release(peak->load);
    g_ptr_array_unref(peak->advice);
    g_array_unref(peak->ranges);
    g_free(peak);
}

static int by_label(gconstpointer left, gconstpointer right)
{
    return strverscmp((*(struct peak *const *)left)->device->label,
                      (*(struct peak *const *)right)->device->label);
}

GPtrArray *peaks_find(struct analysis *analysis)
{
    GPtrArray *peaks = g_ptr_array_new_with_free_func(free_peak);
    struct model *model = model_new(analysis->job, &analysis->options.selection);
    g_autofree struct device_use *devices = g_new0(struct device_use, UINT16_MAX + 1);
    g_autofree struct site_use *sites = g_new0(struct site_use, analysis->model->sites->len);
    struct search search = {analysis->model, devices, sites};

    model_observe(model, (struct observer){&search, .changed = changed, .settled = settled,
                                           .card_changed = card_changed, .process_ended = process_ended});
    model_replay(model);
    model_free(model);
    FOR_EACH (struct device, device, analysis->job->devices) {
        if (devices[device->id].peak_bytes)
            g_ptr_array_add(peaks, new_peak(analysis, &search, device));
        g_free(devices[device->id].card);
    }
    analysis_drop_growths(analysis);
    g_ptr_array_sort(peaks, by_label);
    if (analysis->model->ranges.all)
        peaks_add_ranges(analysis, peaks);
    return peaks;
}
