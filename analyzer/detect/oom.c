/* For a failed allocation or a sudden death: who held the memory then. */
#include "detect/failures.h"
#include "detect/holders.h"
#include "known/libraries.h"
#include "units.h"

enum {
    /* Each costs a walk over the live blocks. Fatal findings come first. */
    MOST_EXPLAINED = 32,
};

struct inquiry {
    struct finding *finding;
    const struct failure *failure; /* NULL for a sudden end */
    const struct process *process;
    uint64_t moment;
};

struct oom {
    struct analysis *analysis;
    GArray *inquiries;
};

static void process_ended(void *state, struct model *model, const struct process_state *ended)
{
    struct oom *oom = state;
    const struct process *process = ended->process;

    if ((process->end == END_DIED || process->end == END_RUNNING) && !process->gap)
        g_array_append_vals(oom->inquiries,
                            &(struct inquiry){.process = process, .moment = model->events - 1}, 1);
}

static void *start(struct analysis *analysis)
{
    struct oom *oom = g_new(struct oom, 1);

    *oom = (struct oom){analysis, g_array_new(false, false, sizeof(struct inquiry))};
    model_observe(analysis->model, (struct observer){.state = oom, .process_ended = process_ended});
    return oom;
}

static void set_blame(struct finding *finding, const char *blame)
{
    finding_detail(finding, (struct detail){.key = "blame", .text = blame});
}

static bool blame_leak(struct analysis *analysis, struct model *then, struct finding *finding,
                       uint32_t device)
{
    uint64_t bytes;

    finding->cause_stack = growing_holder(then, analysis->symbols, device, &bytes);
    if (!finding->cause_stack)
        return false;
    g_autofree char *place = symbols_describe(analysis->symbols, finding->cause_stack);
    finding_advise(finding, "A leak is to blame: %s belonged to sites that kept growing, most of it to %s.",
                   SIZE_TEXT(bytes), place);
    set_blame(finding, "leak");
    return true;
}

static bool blame_cache(struct analysis *analysis, struct model *then, struct finding *finding,
                        uint32_t device)
{
    const struct library *largest = NULL;
    uint64_t cached = 0;

    FOR_EACH (struct pool, pool, then->pools) {
        uint64_t idle = pool->reserved_bytes - MIN(pool->used_bytes, pool->reserved_bytes);
        if (idle && idle >= finding->bytes) {
            finding_advise(finding,
                           "A cache is to blame: pool \"%s\" kept %s that it had not handed out. Trim it "
                           "before giving up.",
                           pool->name, SIZE_TEXT(idle));
            set_blame(finding, "cache");
            return true;
        }
    }
    FOR_EACH_VALUE (struct related, holder, finding->related) {
        const struct library *library = library_in(symbols_of(analysis->symbols, holder->stack));
        if (library && library->keeping == KEEPS_A_CACHE) {
            largest = largest ?: library;
            cached += holder->bytes;
        }
    }
    if (!largest || cached < model_device(then, device)->bytes / 2)
        return false;
    finding_advise(finding, "A cache may be to blame: %s held %s, in use or not. %s", largest->name,
                   SIZE_TEXT(cached), largest->advice);
    set_blame(finding, "cache");
    return true;
}

static void blame_failure(struct analysis *analysis, struct model *then, struct finding *finding,
                          const struct failure *failure)
{
    const struct event *event = &failure->event;
    uint64_t capacity =
        analysis_capacity(analysis, job_device(analysis->job, event_device(analysis->job, event)));
    bool too_big = capacity && failure->size > capacity, roomy = capacity && failure->demand < capacity / 2;

    if (event->flags & EVENT_HOST) {
        finding_advise(finding, "The request was for pinned or managed memory, which comes from the host.");
        set_blame(finding, "elsewhere");
    } else if (too_big) {
        finding_advise(finding, "Sheer demand is to blame: this request alone is larger than the device.");
        set_blame(finding, "demand");
    } else if (blame_leak(analysis, then, finding, event_device(analysis->job, event)) ||
               blame_cache(analysis, then, finding, event_device(analysis->job, event))) {
        /* Told above. */
    } else if (event->flags & EVENT_FORCED) {
        set_blame(finding, "injected");
    } else if (roomy) {
        finding_advise(finding, "The traced processes left room for it. Look for a process that was not "
                                "traced, fragmentation, or a limit on one block's size.");
        set_blame(finding, "elsewhere");
    } else {
        finding_advise(finding, "Sheer demand is to blame: nothing was growing. Hold less at once, or run "
                                "fewer threads or processes on this device.");
        set_blame(finding, "demand");
    }
    if (event->flags & EVENT_LATE)
        finding_advise(finding,
                       "%s allocates a buffer at its first use, so this call is the victim; the "
                       "holders are the cause.",
                       analysis->job->kinds[event->kind].api);
    if (event->other)
        finding_advise(finding, "The driver said that %s was free.", SIZE_TEXT(event->other - 1));
    if (event->flags & EVENT_INJECTED)
        finding_advise(finding, "The failure was brought on by %s.",
                       event->flags & EVENT_FORCED ? "GPUTRACE_FAIL" : "GPUTRACE_DEVICE_MEMORY");
}

static void describe_load(struct analysis *analysis, struct model *then, struct finding *finding,
                          uint32_t device, const struct process *own)
{
    uint64_t capacity = analysis_capacity(analysis, job_device(analysis->job, device)), others = 0,
             held = model_device(then, device)->bytes;

    finding_add_holders(finding, then, analysis->symbols, device, NOW);
    FOR_EACH_VALUE (struct thread_bytes, holder, finding->threads)
        others += holder->thread->process != own ? holder->bytes : 0;
    g_string_append_printf(finding->message, ", while %s", SIZE_TEXT(held));
    if (capacity)
        g_string_append_printf(finding->message, " of %s", SIZE_TEXT(capacity));
    g_string_append(finding->message, " was held");
    if (others)
        g_string_append_printf(finding->message, ", %s of it by other processes", SIZE_TEXT(others));
    finding_detail(finding, (struct detail){.key = "held_bytes", .number = held});
    finding_detail(finding, (struct detail){.key = "other_processes_bytes", .number = others});
    finding_detail(finding, (struct detail){.key = "capacity", .number = capacity, .unknown = !capacity});
}

/* The device on which the process held most. */
static const struct site *largest_site(struct model *then, const struct process *process, uint64_t *held)
{
    g_autofree uint64_t *by_device = g_new0(uint64_t, then->job->devices->len);
    const GPtrArray *sites = model_process(then, process)->sites;
    const struct site *largest = NULL;

    FOR_EACH (struct site, site, sites)
        by_device[site->device] += site->on_device ? site->level.bytes : 0;
    FOR_EACH (struct site, site, sites)
        if (site->on_device && site->level.bytes &&
            (!largest || (DESCENDING(by_device[site->device], by_device[largest->device])
                              ?: DESCENDING(site->level.bytes, largest->level.bytes)) < 0))
            largest = site;
    *held = largest ? by_device[largest->device] : 0;
    return largest;
}

static void explain_sudden_end(struct analysis *analysis, struct model *then, const struct process *process)
{
    uint64_t held;
    const struct site *site = largest_site(then, process, &held);

    if (!site)
        return;
    struct finding *finding = analysis_add(analysis, FINDING_SUDDEN_END, site->stack, site->call);
    const struct device *device = job_device(analysis->job, site->device);
    uint64_t capacity = analysis_capacity(analysis, device);

    finding->count = 1;
    finding->from = finding->to = process->end_time;
    finding_add_device(finding, device);
    g_string_printf(finding->message, "pid %u %s with no failed call", process->pid,
                    process->end == END_DIED ? "died" : "still runs");
    finding_name_devices(finding);
    describe_load(analysis, then, finding, site->device, process);
    if (!blame_leak(analysis, then, finding, site->device) && capacity) {
        bool full = model_device(then, site->device)->bytes >= capacity - capacity / 10;
        finding_advise(
            finding, full ? "The device was full. Some drivers then stall or crash instead of failing a call."
                          : "The device had room, so GPU memory is unlikely to be the cause.");
        set_blame(finding, full ? "demand" : "elsewhere");
    }
    finding->bytes = held;
}

static void visit(struct model *then, size_t index, void *state)
{
    struct oom *oom = state;
    const struct inquiry *inquiry = &g_array_index(oom->inquiries, struct inquiry, index);

    if (!inquiry->failure) {
        explain_sudden_end(oom->analysis, then, inquiry->process);
        return;
    }
    describe_load(oom->analysis, then, inquiry->finding, event_device(then->job, &inquiry->failure->event),
                  inquiry->process);
    blame_failure(oom->analysis, then, inquiry->finding, inquiry->failure);
}

static void add_failure(struct oom *oom, GHashTable *merged, const struct failure *failure)
{
    struct analysis *analysis = oom->analysis;
    const struct event *event = &failure->event;
    const struct thread *thread = job_thread(analysis->job, event->thread);
    struct finding *finding = analysis_merge(
        analysis, merged, failure->fatal ? FINDING_FATAL : FINDING_RECOVERED, event->stack, event->call);

    if (!finding->count) {
        finding->bytes = failure->size;
        finding->from = event->time;
        finding->doubt = LOST_EVENTS_DOUBT;
        finding_add_device(finding, job_device(analysis->job, event_device(analysis->job, event)));
        g_string_printf(finding->message, "thread \"%s\" (pid %u) ran out of memory", thread->name,
                        thread->process->pid);
        if (failure->size)
            g_string_append_printf(finding->message, " for %s", SIZE_TEXT(failure->size));
        finding_name_devices(finding);
        finding_detail(finding, (struct detail){.key = "failed_pid", .number = thread->process->pid});
        finding_detail(finding, (struct detail){.key = "failed_tid", .number = thread->tid});
        if (g_hash_table_size(merged) <= MOST_EXPLAINED)
            g_array_append_vals(oom->inquiries,
                                &(struct inquiry){finding, failure, thread->process, failure->moment}, 1);
    }
    finding->count += failure->count;
    finding->to = MAX(finding->to, event->time);
    finding->doubt = thread->process->gap ? finding->doubt : NULL;
    finding_add_device(finding, job_device(analysis->job, event_device(analysis->job, event)));
    finding_add_thread(finding, thread, 0, false);
}

static int by_moment(gconstpointer left, gconstpointer right)
{
    return -DESCENDING(((const struct inquiry *)left)->moment, ((const struct inquiry *)right)->moment);
}

/* A fatal failure explains its process's end. */
static void drop_explained_ends(struct oom *oom)
{
    g_autoptr(GHashTable) explained = g_hash_table_new(NULL, NULL);

    FOR_EACH (struct failure, failure, oom->analysis->failures->all)
        if (failure->fatal)
            g_hash_table_add(explained, job_thread(oom->analysis->job, failure->event.thread)->process);
    for (guint i = oom->inquiries->len; i--;)
        if (i >= MOST_EXPLAINED ||
            g_hash_table_contains(explained, g_array_index(oom->inquiries, struct inquiry, i).process))
            g_array_remove_index(oom->inquiries, i);
}

static void finish(struct analysis *analysis, void *state)
{
    g_autofree struct oom *oom = state;
    g_autoptr(GHashTable) merged = g_hash_table_new(hash_pair, NULL);

    drop_explained_ends(oom);
    for (int fatal = 1; fatal >= 0; fatal--)
        FOR_EACH (struct failure, failure, analysis->failures->all)
            if (failure->fatal == fatal)
                add_failure(oom, merged, failure);
    g_array_sort(oom->inquiries, by_moment);
    g_autofree uint64_t *moments = g_new(uint64_t, oom->inquiries->len);
    for (guint i = 0; i < oom->inquiries->len; i++)
        moments[i] = g_array_index(oom->inquiries, struct inquiry, i).moment;
    model_revisit(analysis->model, moments, oom->inquiries->len, visit, oom);
    FOR_EACH (struct finding, finding, analysis->findings)
        if (finding_detector(finding) == DETECT_OOM && finding->count > 1)
            finding_advise(finding, "It failed %s here.", COUNT_TEXT(finding->count, "time"));
    g_array_unref(oom->inquiries);
}

const struct detector oom_detector = {start, finish};
