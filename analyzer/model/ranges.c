#include "gputrace/ranges.h"
#include "gputrace/hashing.h"
#include "model/internal.h"
#include "text/units.h"

enum {
    /* Ending a run takes time for each open one that began after it. */
    MOST_OVERLAPPING = 1024,
    /* A long path shows its outermost name and this many of its innermost. */
    INNER_NAMES = 3,
    LONGEST_NAME = 120,
};

static guint hash_range(gconstpointer key)
{
    const struct range *range = key;

    return (guint)(((uintptr_t)range->name * 31 + (uintptr_t)range->parent) * HASH_MULTIPLIER >> 32);
}

static gboolean same_range(gconstpointer left, gconstpointer right)
{
    const struct range *a = left, *b = right;

    return a->name == b->name && a->parent == b->parent;
}

static struct range *range_inside(struct model_ranges *ranges, const struct range *parent, const char *name)
{
    if (!ranges->all) {
        ranges->all = g_ptr_array_new_with_free_func(g_free);
        ranges->index = g_hash_table_new(hash_range, same_range);
        g_ptr_array_add(ranges->all, NULL);
    }
    struct range wanted = {
        .name = name, .parent = parent, .id = ranges->all->len, .depth = parent ? parent->depth + 1 : 0};
    struct range *range = g_hash_table_lookup(ranges->index, &wanted);

    if (!range) {
        range = g_memdup2(&wanted, sizeof wanted);
        range->outermost = parent ? parent->outermost : range;
        g_ptr_array_add(ranges->all, range);
        g_hash_table_add(ranges->index, range);
    }
    return range;
}

const struct range *model_range(const struct model *model, uint32_t id)
{
    return id ? model->ranges.all->pdata[id] : NULL;
}

static void prepend_name(GString *path, const char *name)
{
    bool is_long = g_utf8_strlen(name, -1) > LONGEST_NAME;

    g_string_prepend(path, path->len ? " > " : "");
    g_string_prepend(path, is_long ? "..." : *name ? "" : "(no name)");
    g_string_prepend_len(path, name, is_long ? g_utf8_offset_to_pointer(name, LONGEST_NAME) - name : -1);
}

char *range_path(const struct range *range)
{
    GString *path = g_string_new("");

    for (unsigned count = 0; range && (count < INNER_NAMES || range->depth <= 1); count++) {
        prepend_name(path, range->name);
        range = range->parent;
    }
    if (range) {
        prepend_name(path, "...");
        prepend_name(path, range->outermost->name);
    }
    return g_string_free(path, false);
}

static const struct range_run *latest_run(const GArray *open)
{
    return open && open->len ? &g_array_index(open, struct range_run, open->len - 1) : NULL;
}

/* Where the trace does not name the thread that waits, it is nearly always the one that last did something
 * with ranges. */
struct thread_state *ranges_waiter(const struct model *model, const struct thread_state *thread,
                                   uint32_t stack)
{
    struct thread_state *waiter = thread->waiter;

    if (!job_stack(model->job, stack)->is_joined)
        return NULL;
    if (!waiter && thread->process->ranges)
        waiter = thread->process->ranges->latest;
    return waiter != thread ? waiter : NULL;
}

static const struct range *present_range(const struct thread_state *thread, const struct thread_state *waiter)
{
    const struct range_run *own = latest_run(thread->open_ranges),
                           *wide = latest_run(thread->process->ranges->open);

    if (!own && waiter)
        own = latest_run(waiter->open_ranges);
    /* What other threads begin meanwhile is no part of this thread's own range. */
    if (!own || (wide && wide->thread == own->thread && wide->serial > own->serial))
        return wide ? wide->range : NULL;
    return own->range;
}

uint32_t ranges_id_for(const struct model *model, const struct thread_state *thread, uint32_t stack)
{
    const struct range *range = present_range(thread, ranges_waiter(model, thread, stack));

    return range ? range->id : 0;
}

const struct range *model_range_of_call(struct model *model, const struct event *event)
{
    const struct thread_state *thread = model_thread(model, event->thread);

    return thread->process->ranges ? present_range(thread, ranges_waiter(model, thread, event->stack)) : NULL;
}

GArray *ranges_open_on(struct thread_state *thread)
{
    if (!thread->open_ranges)
        thread->open_ranges = g_array_new(false, false, sizeof(struct range_run));
    return thread->open_ranges;
}

static void begin_run(struct model *model, struct thread_state *thread, const struct event *event)
{
    struct process_ranges *ranges = thread->process->ranges;
    struct range_run run = {.thread = thread,
                            .handle = event->handle,
                            .start_time = event->time,
                            .serial = model->events,
                            .ordinal = thread->process->ordinal,
                            .stack = event->stack,
                            .is_of_process = event->size & RANGE_OF_PROCESS,
                            .is_for_profiler = event->size & RANGE_FOR_PROFILER};
    GArray *open = run.is_of_process ? ranges->open : ranges_open_on(thread);

    if (run.is_of_process && open->len == MOST_OVERLAPPING) {
        if (!ranges->left_out++)
            job_warn(model->job,
                     "more than %u ranges of a whole process were open at once; the later ones are left out",
                     MOST_OVERLAPPING);
        return;
    }
    /* A process's ranges overlap in any order, so none of them lies inside another. */
    struct range *range =
        range_inside(&model->ranges, run.is_of_process ? NULL : present_range(thread, thread->waiter),
                     model->job->texts->pdata[event->other]);
    range->earlier_run = range->latest_run;
    range->latest_run = run.ordinal;
    run.range = range;
    g_array_append_val(open, run);
    NOTIFY(model, range_began, &run);
}

static void end_run(struct model *model, GArray *open, guint index, uint64_t time, bool is_unfinished)
{
    struct range_run run = g_array_index(open, struct range_run, index);

    run.end_time = MAX(time, run.start_time);
    run.is_unfinished = is_unfinished;
    run.is_outlived = index + 1 < open->len;
    if (model->ranges.counted)
        run.use = range_use_close(open, index);
    g_array_remove_index(open, index);
    NOTIFY(model, range_ended, &run);
}

static void apply_end(struct model *model, struct thread_state *thread, const struct event *event)
{
    struct process_ranges *ranges = thread->process->ranges;
    GArray *open = event->size & RANGE_OF_PROCESS ? ranges->open : ranges_open_on(thread);

    for (guint index = open->len; index-- && open->len - index <= MOST_OVERLAPPING;) {
        const struct range_run *run = &g_array_index(open, struct range_run, index);
        if (run->handle == event->handle) {
            ranges->last_ended = run->range->name;
            end_run(model, open, index, event->time, false);
            return;
        }
    }
    if (open == ranges->open && ranges->left_out) {
        ranges->left_out--;
    } else if (!(thread->process->process->omissions & OMITS_OLDER_BLOCKS)) {
        /* A forked child, on the other hand, may well end what its parent began. */
        model->ranges.faults.extra_ends++;
        if (!ranges->faults.extra_ends++)
            ranges->before_extra_end = ranges->last_ended;
    }
}

void ranges_apply(struct model *model, struct thread_state *thread, const struct event *event)
{
    struct process_state *process = thread->process;

    if (!process->ranges) {
        process->ranges = g_new0(struct process_ranges, 1);
        process->ranges->open = g_array_new(false, false, sizeof(struct range_run));
    }
    if (event->operation == OPERATION_RANGE_BEGIN)
        begin_run(model, thread, event);
    else
        apply_end(model, thread, event);
    if (latest_run(thread->open_ranges) && !thread->waiter)
        process->ranges->latest = thread;
}

void ranges_note_waiter(struct thread_state *thread, uint64_t tid)
{
    const GPtrArray *threads = thread->process->threads;

    /* A tid is given out again once its thread has ended. */
    for (guint index = threads->len; index--;) {
        struct thread_state *other = threads->pdata[index];
        if (other->thread->tid == tid) {
            thread->waiter = other;
            return;
        }
    }
}

static void end_open_runs(struct model *model, struct process_ranges *ranges, GArray *open, uint64_t time,
                          bool is_fault)
{
    if (is_fault && latest_run(open)) {
        ranges->first_unended = ranges->first_unended ?: g_array_index(open, struct range_run, 0).range->name;
        ranges->faults.missing_ends += open->len;
        model->ranges.faults.missing_ends += open->len;
    }
    while (latest_run(open))
        end_run(model, open, open->len - 1, time, true);
}

void ranges_end_thread(struct model *model, struct thread_state *thread, uint64_t time)
{
    end_open_runs(model, thread->process->ranges, thread->open_ranges, time, true);
}

static char *quoted(const char *name)
{
    g_autofree char *path = range_path(&(struct range){.name = name});

    return g_strdup_printf("\"%s\"", path);
}

/* They name no process, so that the processes of one program share a warning. */
static void warn_of_faults(struct job *job, const struct process_ranges *ranges)
{
    const struct range_faults *faults = &ranges->faults;

    if (faults->extra_ends) {
        g_autofree char *last = ranges->before_extra_end ? quoted(ranges->before_extra_end) : NULL;
        job_warn(job, "%s found no open range and %s ignored%s%s; was a range popped twice?",
                 COUNT_TEXT(faults->extra_ends, "pop"), faults->extra_ends == 1 ? "was" : "were",
                 !last                     ? ""
                 : faults->extra_ends == 1 ? ", after the end of "
                                           : ", the first after the end of ",
                 last ?: "");
    }
    if (faults->missing_ends) {
        g_autofree char *first = quoted(ranges->first_unended);
        if (faults->missing_ends == 1)
            job_warn(job, "the range %s was never popped, so it counts as open to the end", first);
        else
            job_warn(job, "%s were never popped, so they count as open to the end; one is %s",
                     COUNT_TEXT(faults->missing_ends, "range"), first);
    }
}

void ranges_end_process(struct model *model, struct process_state *process)
{
    const struct process *traced = process->process;
    /* A program that is stopped, or stops on an error, has no chance to end its ranges. */
    bool has_finished = process_ended_ordinarily(traced) && !traced->exit_status && !traced->gap;

    FOR_EACH (struct thread_state, thread, process->threads)
        end_open_runs(model, process->ranges, thread->open_ranges, traced->end_time, has_finished);
    end_open_runs(model, process->ranges, process->ranges->open, traced->end_time, has_finished);
    warn_of_faults(model->job, process->ranges);
}

void process_ranges_free(struct process_ranges *ranges)
{
    g_array_unref(ranges->open);
    g_free(ranges);
}

void model_ranges_clear(struct model_ranges *ranges)
{
    g_clear_pointer(&ranges->all, g_ptr_array_unref);
    g_clear_pointer(&ranges->index, g_hash_table_unref);
    g_clear_pointer(&ranges->counted, g_array_unref);
}
