/* For a failed allocation or a sudden death: who held the memory then. */
#include <signal.h>

#include "detect/diagnosis.h"
#include "detect/fragmentation.h"
#include "detect/holdings.h"
#include "known/frameworks.h"
#include "read/ranks.h"
#include "text/units.h"

enum {
    /* Each costs a walk over the sites and their names. Fatal findings come first. */
    MOST_EXPLAINED = 32,
    FULL_PART = 10,
    /* The rest of the card belongs in a message if it is this part of what was held. */
    NOTABLE_PART = 10,
    /* This much pinned or managed memory may have been too much for the host. */
    NOTABLE_ON_HOST = 1 << 30,
};

/* A process that died, or still runs, and the load on the device of which it held most. */
struct sudden_end {
    const struct process *process;
    const struct site *largest;
    uint64_t held, on_host;
    struct load *load;
};

/* A pool's idle memory is put down to whoever bought its first slab, and that line says little. */
static bool tells_more(const struct site *site, const struct site *other)
{
    return !site->tenant != !other->tenant ? !site->tenant : site->level.bytes > other->level.bytes;
}

static void find_largest_site(struct model *model, const struct process_state *process,
                              struct sudden_end *end)
{
    g_autofree uint64_t *by_device = g_new0(uint64_t, model->job->devices->len);

    FOR_EACH (struct site, site, process->sites)
        by_device[site->device] += site->on_device ? site->level.bytes : 0;
    FOR_EACH (struct site, site, process->sites) {
        if (!site->on_device || !site->level.bytes || by_device[site->device] < end->held)
            continue;
        if (!end->largest || by_device[site->device] > end->held || tells_more(site, end->largest))
            end->largest = site;
        end->held = by_device[site->device];
    }
}

static void process_ending(void *state, struct model *model, const struct process_state *ending)
{
    GArray *ends = state;
    struct sudden_end end = {.process = ending->process};

    if ((end.process->end != END_DIED && end.process->end != END_RUNNING) || end.process->gap ||
        ends->len == MOST_EXPLAINED)
        return;
    /* A person stopped it from the keyboard, and needs no explanation. */
    if (end.process->exit_status == -SIGINT)
        return;
    find_largest_site(model, ending, &end);
    if (!end.largest)
        return;
    FOR_EACH (const struct site, site, ending->sites)
        end.on_host += site->class == SITE_DRIVER_MEMORY && !site->on_device ? site->live_bytes : 0;
    end.load = load_now(model, end.largest->device);
    g_array_append_val(ends, end);
}

static void clear_end(gpointer end)
{
    load_release(((struct sudden_end *)end)->load);
}

static void *start(struct analysis *analysis)
{
    GArray *ends = g_array_new(false, false, sizeof(struct sudden_end));

    g_array_set_clear_func(ends, clear_end);
    model_observe(analysis->model, (struct observer){ends, .process_ending = process_ending});
    return ends;
}

static void describe_load(struct analysis *analysis, struct finding *finding, const struct load *load,
                          uint64_t held, const struct process *own)
{
    uint64_t capacity = analysis_capacity(analysis, job_device(analysis->job, load->device)), others = 0;

    finding_add_holders(finding, load, analysis->symbols);
    FOR_EACH_VALUE (struct thread_bytes, holder, load->threads)
        others += holder->thread->process != own ? holder->bytes : 0;
    g_string_append_printf(finding->message, ", while %s", SIZE_TEXT(held));
    if (capacity)
        g_string_append_printf(finding->message, " of %s", SIZE_TEXT(capacity));
    g_string_append(finding->message, " was held");
    if (others)
        g_string_append_printf(finding->message, ", %s of it by other processes", SIZE_TEXT(others));
    uint64_t besides = card_used(&load->card) - MIN(card_used(&load->card), load->bytes);
    if (load->card.is_read && besides > load->bytes / NOTABLE_PART)
        g_string_append_printf(finding->message, ", and %s more was in use on the card", SIZE_TEXT(besides));
    finding_detail(finding, (struct detail){.key = "held_bytes", .number = held});
    finding_detail(finding, (struct detail){.key = "other_processes_bytes", .number = others});
    finding_detail(finding, (struct detail){.key = "capacity", .number = capacity, .unknown = !capacity});
}

static bool has_failed(const struct analysis *analysis, const struct process *process)
{
    FOR_EACH (struct failure, failure, analysis->failures->all)
        if (failure->thread->process == process)
            return true;
    return false;
}

static bool was_killed_after_failure(const struct analysis *analysis, const struct process *process)
{
    FOR_EACH (struct failure, failure, analysis->failures->all)
        if (failure->thread->process == process && failure->preceded_kill)
            return true;
    return false;
}

static bool is_mostly_idle(const struct load *load)
{
    return load->idle.bytes > load->bytes / 2;
}

/* Returns what is idle in a pool, if that is most of the load or the pool took most of the device at its
 * start. The device then only seems full. */
static uint64_t idle_room(const struct load *load, uint64_t capacity)
{
    if (is_mostly_idle(load))
        return load->idle.bytes;
    FOR_EACH_VALUE (const struct site_load, entry, load->sites)
        if (entry->site->tenant && entry->site == entry->site->tenant->idle_site &&
            heap_is_preallocated(entry->site->tenant, capacity))
            return entry->bytes;
    return 0;
}

/* Returns the largest holder of the line that holds most, since one line can have several. The load has other
 * processes' blocks too, so it serves only for a process that had the device to itself. The user can do
 * nothing about a framework's own handles. */
static struct holder largest_holder(struct analysis *analysis, const struct sudden_end *end)
{
    g_autoptr(GArray) holders = load_holders(end->load, analysis->symbols);
    g_autoptr(GHashTable) by_line = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct holder largest = {.stack = end->largest->stack, .call = end->largest->call};

    FOR_EACH_VALUE (const struct holder, holder, holders) {
        if (end->load->bytes != end->held || holder->idle_in ||
            makes_frameworks_own_handle(symbols_of(analysis->symbols, holder->stack)))
            continue;
        gpointer line = (gpointer)line_key(analysis->symbols, holder->stack, LINE_FRAMES);
        struct holder *sum = g_hash_table_lookup(by_line, line);
        if (sum)
            sum->bytes += holder->bytes;
        else
            g_hash_table_insert(by_line, line, sum = g_memdup2(holder, sizeof *holder));
        if (sum->bytes > largest.bytes)
            largest = *sum;
    }
    return largest;
}

/* A host that runs out of memory sends SIGKILL. A trace without a signal cannot rule that out. */
static bool may_be_hosts_kill(const struct process *process)
{
    return process->end == END_DIED && (!process->exit_status || process->exit_status == -SIGKILL);
}

static void tell_of_room(struct finding *finding, const struct sudden_end *end, bool has_room)
{
    if (is_mostly_idle(end->load))
        finding_advise(finding, "Most of that was idle in pool \"%s\", which could have used it again.",
                       end->load->idle.name);
    if (!has_room)
        finding_advise(finding, "The device was not full, unless memory that was not traced took the rest.");
    else if (end->on_host < NOTABLE_ON_HOST || !may_be_hosts_kill(end->process))
        finding_advise(finding, "The device had room, so GPU memory is unlikely to be the cause.");
    else
        finding_advise(finding,
                       "The device had room, but the process also held %s of pinned or managed memory. That "
                       "comes from the host, which may have run out.",
                       SIZE_TEXT(end->on_host));
}

static void add_sudden_end(struct analysis *analysis, const struct sudden_end *end)
{
    struct holder largest = largest_holder(analysis, end);
    struct finding *finding = analysis_add(analysis, FINDING_SUDDEN_END, largest.stack, largest.call);
    const struct device *device = job_device(analysis->job, end->load->device);
    uint64_t capacity = analysis_capacity(analysis, device);
    struct diagnosis diagnosis = diagnose(analysis, end->load, NULL);
    /* The real card's use says nothing of one whose size the user has given. */
    uint64_t used = analysis->options.capacity ? end->load->bytes : card_used(&end->load->card);
    used -= MIN(used, idle_room(end->load, capacity));
    bool is_full = capacity && used >= capacity - capacity / FULL_PART;

    finding->has_holders_stack = true;
    finding->count = 1;
    finding->bytes = end->held;
    finding->from = finding->to = end->process->end_time;
    finding_add_device(finding, device);
    g_string_printf(finding->message, "%s %s with no %s", PROCESS_TEXT(end->process),
                    end->process->end == END_DIED ? "died" : "still runs",
                    has_failed(analysis, end->process) ? "fatal failure" : "failed call");
    finding_name_devices(finding);
    describe_load(analysis, finding, end->load, end->load->bytes, end->process);
    /* With much room left, a leak is a fault of its own and did not end the process. */
    bool has_room = capacity && used < capacity / 2;
    if (is_full || (diagnosis.cause == CAUSE_GROWTH && !diagnosis.only_filled_the_rest && !has_room)) {
        diagnosis_tell(analysis, finding, &diagnosis);
    } else if (capacity) {
        tell_of_room(finding, end, has_room);
        finding_detail(finding, (struct detail){.key = "blame", .text = "elsewhere"});
    }
    tell_of_card(finding, end->load);
    if (is_full)
        finding_advise(finding,
                       "The device was full. Some drivers then stall or crash instead of failing a call.");
}

/* An abort at the failure leaves the same calls as a program that handles it, and is then killed or waits. */
static void tell_of_unseen_end(struct finding *finding, const struct process *process)
{
    if (process->end == END_DIED && !process->exit_status)
        finding_advise(
            finding, "The process died with no further call on this thread, and the trace lacks the signal. "
                     "If it handled the error and was then killed, the failure was not fatal. "
                     "`gputrace run` records the signal of the program that it starts.");
    else if (process->end == END_RUNNING)
        finding_advise(finding, "The process still runs, with no further call on this thread. If it has "
                                "handled the error, the failure was not fatal.");
}

static void explain_failure(struct analysis *analysis, struct finding *finding, const struct failure *failure)
{
    const struct event *event = &failure->event;
    struct diagnosis diagnosis = diagnose(analysis, failure->load, failure);

    if (diagnosis.cause != CAUSE_ADDRESS_SPACE)
        describe_load(analysis, finding, failure->load, failure->held,
                      job_thread(analysis->job, event->thread)->process);
    diagnosis_tell(analysis, finding, &diagnosis);
    finding->adds_to_cause = failure->pool;
    if (failure->pool)
        tell_of_pool_at_failure(finding, failure);
    if (diagnosis.cause == CAUSE_FRAGMENTATION)
        add_fragmented(analysis, failure);
    /* Where threads crowd the device, `over-capacity` tells it better, with how many would fit. */
    finding->leads = failure->fatal && !diagnosis.is_crowding;
    if (failure->preceded_kill)
        finding_advise(finding, "This was the thread's last call before the process was killed. It does not "
                                "fail, because a scheduler or a person may have sent the signal.");
    if (failure->fatal && !(failure->thread->process->omissions & OMITS_END))
        tell_of_unseen_end(finding, failure->thread->process);
    if (event->flags & EVENT_LATE)
        finding_advise(
            finding,
            "%s allocates a buffer at its first use, so this call is the victim; the holders are the cause.",
            analysis->job->kinds[event->kind].api);
    if (!(event->flags & (EVENT_HOST | EVENT_INJECTED)))
        tell_of_card(finding, failure->load);
    if (event->other)
        finding_advise(finding, "The driver said that %s was free.", SIZE_TEXT(event->other - 1));
    if (event->flags & EVENT_INJECTED)
        finding_advise(finding, "The failure was brought on by %s.",
                       event->flags & EVENT_FORCED ? "GPUTRACE_FAIL" : "GPUTRACE_DEVICE_MEMORY");
}

static enum finding_kind kind_of_failure(const struct failure *failure)
{
    if (failure->fatal)
        return FINDING_FATAL;
    return failure->preceded_kill ? FINDING_SUDDEN_END : FINDING_RECOVERED;
}

/* Adds the failure to the finding of `leader`, which is the failure itself or one that was added before. */
static void add_failure(struct analysis *analysis, GHashTable *merged, const struct failure *failure,
                        const struct failure *leader)
{
    const struct event *event = &failure->event;
    const struct thread *thread = job_thread(analysis->job, event->thread);
    struct finding *finding =
        analysis_merge(analysis, merged, kind_of_failure(failure), leader->event.stack, event->call);

    finding_add_device(finding, job_device(analysis->job, failure->device));
    if (!finding->count) {
        finding->bytes = failure->size;
        finding->from = event->time;
        finding->doubt = LOST_EVENTS_DOUBT;
        const char *wanting =
            failure_is_of_address_space(analysis->job, failure) ? "address space" : "memory";
        if (failure->preceded_kill)
            g_string_printf(finding->message, "%s was killed after it ran out of %s",
                            PROCESS_TEXT(thread->process), wanting);
        else if (thread->process->pid)
            g_string_printf(finding->message, "thread \"%s\" (%s) ran out of %s", thread->name,
                            BRACKETED_PROCESS_TEXT(thread->process), wanting);
        else
            g_string_printf(finding->message, "the program ran out of %s", wanting);
        if (failure->size)
            g_string_append_printf(finding->message, " for %s", SIZE_TEXT(failure->size));
        if (failure->pool)
            g_string_append_printf(finding->message, " in pool \"%s\"", failure->pool);
        finding_name_devices(finding);
        finding_detail(finding, (struct detail){.key = "failed_pid", .number = thread->process->pid});
        finding_detail(finding, (struct detail){.key = "failed_tid", .number = thread->tid});
        if (g_hash_table_size(merged) <= MOST_EXPLAINED)
            explain_failure(analysis, finding, failure);
    }
    if (failure->count > 1 &&
        line_key(analysis->symbols, failure->first_stack, 1) != line_key(analysis->symbols, event->stack, 1))
        finding_relate(finding, "failure", "after a failure at",
                       symbols_canonical(analysis->symbols, failure->first_stack), 0);
    finding->count += failure->count;
    finding->from = MIN(finding->from, event->time);
    finding->to = MAX(finding->to, event->time);
    finding->doubt = thread->process->gap ? finding->doubt : NULL;
    finding_add_thread(finding, thread, 0, false);
    finding_add_range(finding, failure->range, failure->size, failure->count);
}

static char *thread_and_line(struct analysis *analysis, const struct failure *failure)
{
    return g_strdup_printf("%u %s", failure->thread->id,
                           line_key(analysis->symbols, failure->event.stack, LINE_FRAMES));
}

/* A pool that is about to give up empties itself and tries again, perhaps with success at first. */
static bool is_part_of_pools_failure(struct analysis *analysis, const struct failure *failure,
                                     GHashTable *where_pools_failed)
{
    if (!failure_is_of_slab(failure, analysis->symbols))
        return false;
    const struct failure *fatal = failures_fatal_in(analysis->failures, failure->thread->process);
    g_autofree char *place = thread_and_line(analysis, failure);

    return (fatal && fatal->pool) || g_hash_table_contains(where_pools_failed, place);
}

static int largest_request_first(gconstpointer left, gconstpointer right)
{
    return DESCENDING((*(struct failure *const *)left)->size, (*(struct failure *const *)right)->size);
}

/* One line of a script runs many operations, and chance decides which of them meets a full device. So the
 * failures that it got past are one finding, which the largest of them explains. */
static void add_recoveries_of_scripts(struct analysis *analysis, GHashTable *merged, GPtrArray *failures)
{
    g_autoptr(GHashTable) leaders = g_hash_table_new(NULL, NULL);

    g_ptr_array_sort(failures, largest_request_first);
    FOR_EACH (struct failure, failure, failures) {
        gpointer line = (gpointer)line_key(analysis->symbols, failure->event.stack, G_MAXUINT);
        if (!g_hash_table_contains(leaders, line))
            g_hash_table_insert(leaders, line, failure);
        const struct failure *largest = g_hash_table_lookup(leaders, line);
        add_failure(analysis, merged, failure,
                    largest->event.call == failure->event.call ? largest : failure);
    }
}

static void add_failures(struct analysis *analysis)
{
    g_autoptr(GHashTable) merged = g_hash_table_new(hash_pair, NULL);
    g_autoptr(GHashTable) where_pools_failed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) of_scripts = g_ptr_array_new();

    FOR_EACH (struct failure, failure, analysis->failures->all)
        if (failure->pool)
            g_hash_table_add(where_pools_failed, thread_and_line(analysis, failure));
    FOR_EACH (struct failure, failure, analysis->failures->all)
        if (failure->fatal)
            add_failure(analysis, merged, failure, failure);
    FOR_EACH (struct failure, failure, analysis->failures->all) {
        if (failure->fatal || is_part_of_pools_failure(analysis, failure, where_pools_failed))
            continue;
        if (!failure->preceded_kill &&
            has_managed_frames(symbols_of(analysis->symbols, failure->event.stack)))
            g_ptr_array_add(of_scripts, failure);
        else
            add_failure(analysis, merged, failure, failure);
    }
    add_recoveries_of_scripts(analysis, merged, of_scripts);
}

static bool has_failed_elsewhere(const struct finding *finding)
{
    FOR_EACH_VALUE (const struct related, related, finding->related)
        if (strcmp(related->role, "failure") == 0)
            return true;
    return false;
}

static void report(struct analysis *analysis, void *state)
{
    const GArray *ends = state;

    add_failures(analysis);
    /* A failure that was fatal, or that the kill followed, has told of its process's end. */
    FOR_EACH_VALUE (const struct sudden_end, end, ends)
        if (!failures_fatal_in(analysis->failures, end->process) &&
            !was_killed_after_failure(analysis, end->process))
            add_sudden_end(analysis, end);
    FOR_EACH (struct finding, finding, analysis->findings)
        if (finding_detector(finding) == &oom_detector && finding->count > 1)
            finding_advise(finding, "It failed %s %s.", COUNT_TEXT(finding->count, "time"),
                           has_failed_elsewhere(finding) ? "in all" : "here");
}

const struct detector oom_detector = {
    .command = "oom",
    .rule_name = "oom",
    .purpose = "For a failed allocation or a sudden death, who held the memory then",
    .examples = "trace.bin",
    .start = start,
    .report = report,
    .free = (GDestroyNotify)g_array_unref,
    .needs_holders = true,
    .needs_outcome = true,
};
