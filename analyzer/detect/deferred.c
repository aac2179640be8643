#include "detect/deferred.h"

enum {
    /* Below this a backlog is not worth a user's time, however long it is. */
    FEWEST_BYTES = 512 << 10,
    MANY_BLOCKS = 48,
    SEVERAL_BLOCKS = 16,
    MANY_BYTES = 64 << 20,
    /* Double and triple buffering are meant. */
    FEWEST_BLOCKS = 4,
    LARGE_PART_OF_DEVICE = 8,
};

/* One released block. The table of them is keyed by the first two fields. */
struct waiting {
    const struct process_state *process;
    uint64_t handle, size;
    struct site_backlog *from;
};

struct site_backlog {
    const struct site *site;
    const struct thread *thread; /* that made the latest release */
    uint32_t release_stack;
    uint64_t bytes, peak_bytes;
};

struct backlogs {
    GHashTable *waiting;
    GPtrArray *by_device; /* struct backlog, or NULL */
    GPtrArray *by_site;   /* struct site_backlog, or NULL */
};

static guint hash_waiting(gconstpointer key)
{
    const struct waiting *waiting = key;

    return hash_pair((gconstpointer)(waiting->handle ^ (uintptr_t)waiting->process));
}

static gboolean is_same_block(gconstpointer left, gconstpointer right)
{
    const struct waiting *a = left, *b = right;

    return a->process == b->process && a->handle == b->handle;
}

static struct backlog *backlog_of(struct backlogs *backlogs, const struct site *site)
{
    gpointer *backlog = table_entry(backlogs->by_device, site->device);

    if (!*backlog)
        *backlog = g_new0(struct backlog, 1);
    return *backlog;
}

static struct site_backlog *site_backlog_of(struct backlogs *backlogs, const struct site *site)
{
    gpointer *own = table_entry(backlogs->by_site, site->index);

    if (!*own)
        *own = g_memdup2(&(struct site_backlog){.site = site}, sizeof(struct site_backlog));
    return *own;
}

static void take_off(struct backlogs *backlogs, const struct waiting *waiting)
{
    struct backlog *backlog = backlog_of(backlogs, waiting->from->site);

    backlog->bytes -= waiting->size;
    backlog->count--;
    waiting->from->bytes -= waiting->size;
}

static void note_gone(struct backlogs *backlogs, const struct process_state *process, uint64_t handle)
{
    const struct waiting *waiting =
        g_hash_table_lookup(backlogs->waiting, &(struct waiting){.process = process, .handle = handle});

    if (!waiting)
        return;
    take_off(backlogs, waiting);
    backlog_of(backlogs, waiting->from->site)->destroyed++;
    g_hash_table_remove(backlogs->waiting, waiting);
}

static void destroyed(void *state, struct model *model, const struct process_state *process,
                      const struct event *event)
{
    (void)model;
    note_gone(state, process, event->handle);
}

static void allocated(void *state, struct model *model, const struct block *block, const struct event *event)
{
    struct backlog *backlog = backlog_of(state, block->site);

    /* A handle that a driver gives out again was destroyed, even if it never said so. */
    if (!block_details(block)->heap)
        note_gone(state, block->site->process, event->handle);
    backlog->real_peak =
        MAX(backlog->real_peak, model_device(model, block->site->device)->bytes + backlog->bytes);
}

static void outlived(void *state, struct model *model, const struct block *block, const struct event *event)
{
    struct backlogs *backlogs = state;

    if (!block->site->on_device)
        return;
    /* In most runs no block ever waits, and then nothing needs to hear of their every allocation. */
    if (!backlogs->by_site->len)
        model_observe(model, (struct observer){backlogs, .allocated = allocated});
    struct backlog *backlog = backlog_of(backlogs, block->site);
    struct site_backlog *own = site_backlog_of(backlogs, block->site);
    struct waiting waiting = {block->site->process, block->handle, block->size, own};

    g_hash_table_add(backlogs->waiting, g_memdup2(&waiting, sizeof waiting));
    own->thread = job_thread(model->job, event->thread);
    own->release_stack = event->stack;
    own->bytes += block->size;
    own->peak_bytes = MAX(own->peak_bytes, own->bytes);
    backlog->entered++;
    backlog->count++;
    backlog->bytes += block->size;
    if (backlog->bytes > backlog->peak_bytes) {
        backlog->peak_bytes = backlog->bytes;
        backlog->peak_count = backlog->count;
        backlog->peak_time = event->time;
    }
}

static void process_ended(void *state, struct model *model, const struct process_state *process)
{
    struct backlogs *backlogs = state;
    GHashTableIter iterator;
    gpointer key;

    (void)model;
    for (g_hash_table_iter_init(&iterator, backlogs->waiting);
         g_hash_table_iter_next(&iterator, &key, NULL);) {
        const struct waiting *waiting = key;
        if (waiting->process == process) {
            take_off(backlogs, waiting);
            g_hash_table_iter_remove(&iterator);
        }
    }
}

struct backlogs *backlogs_start(struct model *model)
{
    struct backlogs *backlogs = g_new(struct backlogs, 1);

    *backlogs =
        (struct backlogs){g_hash_table_new_full(hash_waiting, is_same_block, g_free, NULL),
                          g_ptr_array_new_with_free_func(g_free), g_ptr_array_new_with_free_func(g_free)};
    model_observe(model, (struct observer){backlogs, .outlived = outlived, .destroyed = destroyed,
                                           .process_ended = process_ended});
    return backlogs;
}

/* Only what the backlog added to the device's peak counts. So the blocks that a program releases at its end,
 * while its last commands run, are no finding. */
static bool is_worth_telling(const struct backlog *backlog, uint64_t own_peak, uint64_t capacity)
{
    uint64_t added = backlog->real_peak - MIN(backlog->real_peak, own_peak);

    if (backlog->peak_count < FEWEST_BLOCKS || added < FEWEST_BYTES)
        return false;
    if (own_peak <= capacity && backlog->real_peak > capacity)
        return true;
    if (added < own_peak / 4)
        return false;
    if (capacity && added >= capacity / LARGE_PART_OF_DEVICE)
        return true;
    /* A host that waits now and then lets many more blocks through than ever wait together. */
    if (backlog->peak_count <= backlog->entered / 4)
        return false;
    return backlog->peak_count >= MANY_BLOCKS ||
           (backlog->peak_count >= SEVERAL_BLOCKS && added >= MANY_BYTES);
}

static const struct site_backlog *largest_on(const struct backlogs *backlogs, uint32_t device)
{
    const struct site_backlog *largest = NULL;

    FOR_EACH (const struct site_backlog, own, backlogs->by_site)
        if (own && own->site->device == device && (!largest || own->peak_bytes > largest->peak_bytes))
            largest = own;
    return largest;
}

void backlogs_report(struct analysis *analysis, const struct backlogs *backlogs)
{
    for (uint32_t id = 0; id < backlogs->by_device->len; id++) {
        const struct backlog *backlog = backlogs->by_device->pdata[id];
        if (!backlog)
            continue;
        const struct device_state *device = model_device(analysis->model, id);
        uint64_t capacity = analysis_capacity(analysis, device->device);
        if (!is_worth_telling(backlog, device->peak_bytes, capacity))
            continue;
        const struct site_backlog *largest = largest_on(backlogs, id);
        struct finding *finding =
            analysis_add(analysis, FINDING_DEFERRED, largest->site->stack, largest->site->call);

        finding->bytes = backlog->peak_bytes;
        finding->count = backlog->peak_count;
        finding->from = finding->to = backlog->peak_time;
        finding_add_device(finding, device->device);
        finding_add_thread(finding, largest->thread, largest->peak_bytes, false);
        finding_relate(finding, "free", "released at",
                       symbols_canonical(analysis->symbols, largest->release_stack), largest->peak_bytes);
        finding_detail(finding, (struct detail){.key = "real_peak_bytes", .number = backlog->real_peak});
        deferral_tell(analysis, &(struct deferral){finding, backlog, device, largest->site, capacity});
    }
}

void backlogs_free(struct backlogs *backlogs)
{
    g_hash_table_unref(backlogs->waiting);
    g_ptr_array_unref(backlogs->by_device);
    g_ptr_array_unref(backlogs->by_site);
    g_free(backlogs);
}
