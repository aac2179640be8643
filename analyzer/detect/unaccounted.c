/* Other processes share a device, so its growth alone proves nothing. It only counts if the driver lists it
 * for the traced processes, or if it came while they were making objects. */
#include "detect/unaccounted.h"

#include "known/apis.h"
#include "model/card.h"
#include "text/units.h"

enum {
    EIGHTHS = 8,
    /* Of the seven steps from one eighth of the work to the next. */
    FEWEST_RISES = 5,
    /* It must still rise in this last part of the work. */
    LAST_PART = 12,
    /* The growth must be this large, or else this part of the device. */
    LEAST_GROWTH = 256 << 20,
    LEAST_PART = 16,
    /* A driver rounds blocks up and can move managed memory in, so growing blocks explain this much of it. */
    BLOCKS_FACTOR = 2,
    /* With no list of processes, no more than this part may have come outside the program's own calls. */
    OUTSIDE_PART = 4,
    FEWEST_NAMED_OBJECTS = 32,
    MOST_NAMED_SITES = 3,
};

struct rise {
    struct card_floor first, last;
    unsigned count;
    uint64_t bytes;       /* of the driver's own */
    uint64_t largest;     /* of one step */
    uint64_t late, early; /* of the last three steps, and of the three before them */
};

static uint64_t excess(uint64_t bytes, uint64_t over)
{
    return bytes > over ? bytes - over : 0;
}

/* An eighth with no reading has the floor of the one before. */
static void find_eighths(const struct card_floor *floors, unsigned count, struct card_floor *eighths)
{
    for (unsigned i = 0; i < count; i++) {
        struct card_floor *eighth = &eighths[i * EIGHTHS / count];
        if (floors[i].is_read && (!eighth->is_read || floors[i].driver < eighth->driver))
            *eighth = floors[i];
    }
    for (unsigned i = 1; i < EIGHTHS; i++)
        if (!eighths[i].is_read)
            eighths[i] = eighths[i - 1];
}

static struct rise measure(const struct card_floor *floors, unsigned count)
{
    struct card_floor eighths[EIGHTHS] = {0};
    struct rise rise = {0};

    find_eighths(floors, count, eighths);
    for (unsigned i = 1; i < EIGHTHS; i++) {
        uint64_t step = eighths[i - 1].is_read ? excess(eighths[i].driver, eighths[i - 1].driver) : 0;
        rise.count += step != 0;
        rise.largest = MAX(rise.largest, step);
        rise.first = rise.first.is_read ? rise.first : eighths[i - 1];
    }
    rise.last = eighths[EIGHTHS - 1];
    rise.bytes = excess(rise.last.driver, rise.first.driver);
    rise.early = excess(eighths[EIGHTHS - 4].driver, eighths[1].driver);
    rise.late = excess(rise.last.driver, eighths[EIGHTHS - 4].driver);
    return rise;
}

/* A start-up that loads code stops before the end, however short the work after it is. */
static bool reaches_the_end(const struct card_floor *floors, unsigned count)
{
    uint64_t before = 0, lately = 0;

    for (unsigned i = 0; i < count; i++) {
        uint64_t *highest = i < count - MAX(count / LAST_PART, 1) ? &before : &lately;
        *highest = MAX(*highest, floors[i].is_read ? floors[i].driver : 0);
    }
    return lately > before;
}

/* The largest step is left out, since a first list of processes can move much at once. */
static bool keeps_growing(const struct rise *rise, uint64_t capacity)
{
    uint64_t steady = excess(rise->bytes, rise->largest);
    uint64_t least = capacity ? MIN(LEAST_GROWTH, capacity / LEAST_PART) : LEAST_GROWTH;

    if (rise->count < FEWEST_RISES || steady < least || rise->late * 4 < rise->early)
        return false;
    if (steady < BLOCKS_FACTOR * excess(rise->last.traced, rise->first.traced))
        return false;
    return rise->last.is_listed || excess(rise->last.other, rise->first.other) <= rise->bytes / OUTSIDE_PART;
}

static int dearest_first(gconstpointer left, gconstpointer right)
{
    const struct site *a = *(struct site *const *)left, *b = *(struct site *const *)right;

    if (site_most_driver_bytes(a) != site_most_driver_bytes(b))
        return DESCENDING(site_most_driver_bytes(a), site_most_driver_bytes(b));
    return DESCENDING(a->steps.most_live, b->steps.most_live) ?: -DESCENDING(a->index, b->index);
}

/* Returns the sites that had many objects on the device, or whose objects were a good part of the growth. A
 * clean-up may have destroyed them since. */
static GPtrArray *find_suspects(const struct model *model, uint32_t device, uint64_t growth)
{
    GPtrArray *sites = g_ptr_array_new();

    FOR_EACH (struct site, site, model->sites)
        if (site->class == SITE_OBJECTS && site->device == device && site->steps.most_live > 1 &&
            (site->steps.most_live >= FEWEST_NAMED_OBJECTS ||
             site_most_driver_bytes(site) >= growth / EIGHTHS))
            g_ptr_array_add(sites, site);
    g_ptr_array_sort(sites, dearest_first);
    g_ptr_array_set_size(sites, (gint)MIN(sites->len, MOST_NAMED_SITES));
    return sites;
}

static void name_suspect(struct analysis *analysis, struct finding *finding, const struct site *site)
{
    const struct kind *kind = &analysis->job->kinds[site->kind];
    g_autofree char *place = symbols_describe_with_caller(analysis->symbols, site->stack);
    g_autofree char *free_function =
        paired_free_function(kind->free_function, job_call(analysis->job, site->call)->name,
                             symbols_of(analysis->symbols, site->stack));

    finding_advise(finding, "With it came %s from %s; %s gives one back.",
                   COUNT_TEXT(site->steps.most_live, kind->noun), place, free_function);
}

static void add(struct analysis *analysis, const struct device *device, const struct rise *rise)
{
    g_autoptr(GPtrArray) suspects = find_suspects(analysis->model, device->id, rise->bytes);
    const struct site *chief = suspects->len ? suspects->pdata[0] : NULL;
    struct finding *finding =
        analysis_add(analysis, FINDING_UNACCOUNTED, chief ? chief->stack : 0, chief ? chief->call : 0);
    const struct growth *growth = g_hash_table_lookup(analysis_growths(analysis)->by_site, chief);

    finding->bytes = rise->bytes;
    finding->count = 1;
    finding->from = rise->first.time;
    finding->to = rise->last.time;
    finding->cause_stack = growth ? growth_main_path(growth)->stack : 0;
    finding_add_device(finding, device);
    g_string_printf(finding->message, "the driver's own memory grew by about %s", SIZE_TEXT(rise->bytes));
    finding_name_devices(finding);
    g_string_append(finding->message, ", which the program's blocks do not explain");
    FOR_EACH (struct site, site, suspects)
        name_suspect(analysis, finding, site);
    if (!chief)
        finding_advise(finding,
                       "No objects that gputrace follows piled up with it. Look for video sessions, another "
                       "graphics API, or code that is compiled or loaded again and again.");
}

void unaccounted_report(struct analysis *analysis)
{
    FOR_EACH (struct device_state, state, analysis->model->devices) {
        unsigned count = 0;
        const struct card_floor *floors =
            state ? card_floors(analysis->model, state->device->id, &count) : NULL;
        if (count < EIGHTHS || !reaches_the_end(floors, count))
            continue;
        struct rise rise = measure(floors, count);
        if (keeps_growing(&rise, analysis_capacity(analysis, state->device)))
            add(analysis, state->device, &rise);
    }
}
