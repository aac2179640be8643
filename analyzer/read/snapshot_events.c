/* Turns a snapshot's histories into the events of one process. */
#include <errno.h>

#include "read/snapshot.h"
#include "text/units.h"

enum {
    /* Entries that have no time are taken to lie this many nanoseconds apart. */
    PACE = 1000,
};

/* These are the names that a trace of the same program has. */
#define POOL_NAME "PyTorch"
#define POOL_CALL POOL_NAME "'s allocator"
/* A later time would not fit once it is in nanoseconds. */
#define LAST_MICROSECOND (UINT64_MAX / 4000)

/* One device's history, while it is merged with the others. */
struct lane {
    const GArray *history;
    guint older, next;
    uint16_t driver, pool; /* heaps */
};

struct builder {
    struct job *job;
    GArray *events, *lanes;
    uint32_t thread;
    uint8_t segment_kind, mapping_kind, tensor_kind;
    uint16_t calls[ACTION_COUNT], step_calls[STEP_COUNT];
    enum snapshot_step last_step;
    const struct lane *last_stepping_lane;
    bool has_history, has_times, has_holes;
    uint64_t first_microsecond, time;
    const GArray *ranges;
    guint next_range, open_ranges, snapshots;
};

static const struct snapshot_entry *entry_at(const struct lane *lane, guint index)
{
    return &g_array_index(lane->history, struct snapshot_entry, index);
}

static void add_event(struct builder *builder, struct event event)
{
    event.time = builder->time;
    event.thread = builder->thread;
    g_array_append_val(builder->events, event);
}

static void add_mark(struct builder *builder)
{
    g_autofree char *name = g_strdup_printf("snapshot-%u", ++builder->snapshots);

    add_event(builder, (struct event){.operation = OPERATION_MARK, .other = builder->job->texts->len});
    g_ptr_array_add(builder->job->texts, (gpointer)job_string(builder->job, name, strlen(name)));
}

/* PyTorch's own figures count a tensor as freed once that is asked for, and so do ours. */
static void add_entry(struct builder *builder, const struct lane *lane, const struct snapshot_entry *entry)
{
    struct event event = {.operation = OPERATION_CREATE,
                          .handle = entry->address,
                          .size = entry->size,
                          .stack = entry->stack,
                          .kind = builder->tensor_kind,
                          .call = builder->calls[entry->action],
                          .heap = lane->pool};

    switch (entry->action) {
    case ACTION_FREE_COMPLETED:
        return;
    case ACTION_SNAPSHOT:
        add_mark(builder);
        return;
    case ACTION_OOM:
        event.operation = OPERATION_FAILURE;
        event.flags = EVENT_OUT_OF_MEMORY;
        event.result = ENOMEM;
        event.other = entry->address;
        event.handle = 0;
        break;
    case ACTION_SEGMENT_ALLOC ... ACTION_SEGMENT_UNMAP:
        event.kind = entry->action >= ACTION_SEGMENT_MAP ? builder->mapping_kind : builder->segment_kind;
        event.heap = lane->driver;
        break;
    }
    if (entry->action == ACTION_FREE_REQUESTED || entry->action == ACTION_SEGMENT_FREE ||
        entry->action == ACTION_SEGMENT_UNMAP) {
        event.operation = OPERATION_RELEASE;
        event.flags = EVENT_COMPLETE;
        event.size = 0;
    }
    /* The work of one step may lie on several devices, and so be found in each one's history. */
    if (entry->step && (entry->step != builder->last_step || lane == builder->last_stepping_lane)) {
        add_event(builder, (struct event){.operation = OPERATION_STEP,
                                          .call = builder->step_calls[entry->step],
                                          .stack = entry->stack});
        builder->last_step = entry->step;
        builder->last_stepping_lane = lane;
    }
    add_event(builder, event);
}

static void advance_to(struct builder *builder, uint64_t microseconds)
{
    uint64_t since = MIN(microseconds - MIN(microseconds, builder->first_microsecond), LAST_MICROSECOND);

    builder->time = builder->has_times ? MAX(builder->time + 1, (since + 1) * 1000) : builder->time + PACE;
}

/* Ranges are kept apart from the history, and may go back further than it does. */
static void add_ranges_until(struct builder *builder, uint64_t microseconds)
{
    for (; builder->has_times && builder->next_range < builder->ranges->len; builder->next_range++) {
        const struct snapshot_range *range =
            &g_array_index(builder->ranges, struct snapshot_range, builder->next_range);
        if (range->microseconds > microseconds)
            return;
        if (range->microseconds < builder->first_microsecond || (!range->begins && !builder->open_ranges))
            continue;
        builder->open_ranges += range->begins ? 1 : -1;
        advance_to(builder, range->microseconds);
        add_event(builder,
                  (struct event){.operation = range->begins ? OPERATION_RANGE_BEGIN : OPERATION_RANGE_END,
                                 .other = range->text});
    }
}

/* Without times, the devices are taken to have gone through their histories side by side. */
static double position(const struct builder *builder, const struct lane *lane)
{
    if (builder->has_times)
        return (double)entry_at(lane, lane->next)->microseconds;
    return (double)(lane->next - lane->older) / (lane->history->len - lane->older);
}

static struct lane *earliest_lane(const struct builder *builder)
{
    struct lane *earliest = NULL;

    FOR_EACH_VALUE (struct lane, lane, builder->lanes)
        if (lane->next < lane->history->len &&
            (!earliest || position(builder, lane) < position(builder, earliest)))
            earliest = lane;
    return earliest;
}

/* What is older than the history is made at time 0. Where it has no stack, a frame says why. */
static void add_older(struct builder *builder)
{
    uint32_t before = snapshot_remark(builder->job, "before the history");

    FOR_EACH_VALUE (struct lane, lane, builder->lanes) {
        for (; lane->next < lane->older; lane->next++) {
            struct snapshot_entry entry = *entry_at(lane, lane->next);
            entry.stack = entry.stack ?: before;
            entry.step = STEP_NONE;
            add_entry(builder, lane, &entry);
        }
    }
}

static void add_events(struct builder *builder)
{
    add_older(builder);
    for (struct lane *lane; (lane = earliest_lane(builder)); lane->next++) {
        const struct snapshot_entry *entry = entry_at(lane, lane->next);
        add_ranges_until(builder, entry->microseconds);
        advance_to(builder, entry->microseconds);
        add_entry(builder, lane, entry);
    }
    add_ranges_until(builder, UINT64_MAX);
}

static void define_kinds(struct builder *builder)
{
    static const char *const calls[ACTION_COUNT] = {
        [ACTION_ALLOC] = POOL_CALL,           [ACTION_OOM] = POOL_CALL,
        [ACTION_FREE_REQUESTED] = POOL_CALL,  [ACTION_SEGMENT_ALLOC] = "cudaMalloc",
        [ACTION_SEGMENT_FREE] = "cudaFree",   [ACTION_SEGMENT_MAP] = "cuMemMap",
        [ACTION_SEGMENT_UNMAP] = "cuMemUnmap"};
    struct job *job = builder->job;
    struct kind segment = {"TORCH_SEGMENT", "CUDA", "block", "torch.cuda.empty_cache()", 0, TRAIT_ADDRESSED};
    struct kind mapping = segment;

    mapping.traits |= TRAIT_MAPPING;
    builder->segment_kind = (uint8_t)job_add_kind(job, segment);
    builder->mapping_kind = (uint8_t)job_add_kind(job, mapping);
    builder->tensor_kind = (uint8_t)job_add_kind(
        job, (struct kind){"POOL_BLOCK", "", "tensor", "the pool's own free function", 0, TRAIT_ADDRESSED});
    for (size_t action = 0; action < ACTION_COUNT; action++)
        builder->calls[action] = calls[action] ? (uint16_t)job_add_call(job, calls[action], "") : 0;
    builder->step_calls[STEP_BACKWARD] = (uint16_t)job_add_call(job, "backward", "");
    builder->step_calls[STEP_OPTIMIZER] = (uint16_t)job_add_call(job, "Optimizer.step", "");
}

/* One entry is no history, since PyTorch keeps each device's latest even with enabled="state". */
static bool has_history(const struct snapshot_device *device)
{
    guint entries = 0;

    FOR_EACH_VALUE (const struct snapshot_entry, entry, device->history)
        entries += entry->action != ACTION_SNAPSHOT;
    return entries > 1;
}

/* Nothing says which card a snapshot's device is, so those of two files are never taken for one. */
static bool add_lane(struct builder *builder, struct process *process, unsigned ordinal,
                     struct snapshot_device *device)
{
    g_autofree char *identity = g_strdup_printf("snapshot %u %u", process->id, ordinal);
    struct job *job = builder->job;

    builder->has_history |= has_history(device);
    if (!snapshot_complete_history(device))
        return job_fail(
            job,
            "%s: cannot be read as a PyTorch snapshot: its expandable segments lie in millions of pieces",
            process->trace_path);
    if (!device->history->len)
        return true;
    uint16_t id =
        (uint16_t)job_add_device(
            job, &(struct device){.api = "cuda", .host = "", .name = "PyTorch's device", .number = ordinal},
            identity)
            ->id;
    struct lane lane = {device->history, device->older, 0, (uint16_t)job_add_heap(job, NULL, id),
                        (uint16_t)job_add_heap(job, process->sole_pool, id)};
    g_array_append_val(builder->lanes, lane);
    builder->has_holes |= device->has_holes;
    for (guint i = lane.older; i < lane.history->len; i++) {
        builder->has_times &= entry_at(&lane, i)->microseconds != 0;
        builder->first_microsecond = MIN(builder->first_microsecond, entry_at(&lane, i)->microseconds);
    }
    return true;
}

static void warn_of_omissions(const struct builder *builder, struct source *source)
{
    const char *path = source->process->trace_path;
    uint64_t older = 0, stacks = 0;

    FOR_EACH_VALUE (const struct lane, lane, builder->lanes) {
        for (guint i = 0; i < lane->history->len; i++) {
            bool is_tensor = entry_at(lane, i)->action == ACTION_ALLOC;
            older += is_tensor && i < lane->older;
            stacks += is_tensor && entry_at(lane, i)->stack;
        }
    }
    if (!builder->has_history) {
        source_note_gap(source, "the snapshot has no history, so no leak could show; call "
                                "torch.cuda.memory._record_memory_history() early in the program");
        return;
    }
    if (builder->has_holes)
        source_note_gap(source, "its history lacks some allocations or frees, as it does with skip_actions");
    if (older)
        job_warn(builder->job,
                 "%s: the history begins after %s had been made, so only what came later is judged", path,
                 COUNT_TEXT(older, "tensor"));
    if (!stacks)
        job_warn(builder->job, "%s has no stacks; record with context=\"all\" to see the lines", path);
    if (!builder->has_times)
        job_warn(builder->job, "%s has no times, so each entry is shown as 1 microsecond", path);
}

static int by_time(gconstpointer left, gconstpointer right)
{
    return -DESCENDING(((const struct snapshot_range *)left)->microseconds,
                       ((const struct snapshot_range *)right)->microseconds);
}

static void describe_process(struct job *job, struct process *process, const struct snapshot *snapshot)
{
    process->source_noun = "a PyTorch snapshot";
    process->omissions = OMITS_OLDER_BLOCKS | OMITS_BEGINNING | OMITS_END | OMITS_DURATIONS;
    process->end = END_CUT;
    process->sole_pool = job_string(job, POOL_NAME, strlen(POOL_NAME));
    g_ptr_array_add(process->argv,
                    (gpointer)job_string(job, process->trace_path, strlen(process->trace_path)));
    if (snapshot->settings) {
        process->settings = g_hash_table_new(g_str_hash, g_str_equal);
        g_hash_table_insert(process->settings, "PYTORCH_CUDA_ALLOC_CONF", (gpointer)snapshot->settings);
    }
}

bool snapshot_add_process(struct job *job, const char *path, struct snapshot *snapshot)
{
    struct source *source = source_new(job, path);
    struct process *process = source->process;
    struct thread *thread = job_add_thread(job, process, 0);
    g_autoptr(GArray) lanes = g_array_new(false, false, sizeof(struct lane));
    struct builder builder = {job,
                              .lanes = lanes,
                              .thread = thread->id,
                              .has_times = true,
                              .first_microsecond = UINT64_MAX,
                              .ranges = snapshot->ranges};

    builder.events = source->log_events = g_array_new(false, false, sizeof(struct event));
    source->log_totals = g_array_new(false, false, sizeof(struct dated_totals));
    thread->name = "unknown"; /* A snapshot names no threads, so one stands for them all. */
    describe_process(job, process, snapshot);
    define_kinds(&builder);
    for (guint ordinal = 0; ordinal < snapshot->devices->len; ordinal++)
        if (!add_lane(&builder, process, ordinal,
                      &g_array_index(snapshot->devices, struct snapshot_device, ordinal)))
            return false;
    builder.has_times &= builder.first_microsecond <= LAST_MICROSECOND;
    if (builder.has_times)
        process->began_wall = builder.first_microsecond * 1000;
    else
        process->omissions |= OMITS_TIMES;
    g_array_sort(snapshot->ranges, by_time);
    add_events(&builder);
    warn_of_omissions(&builder, source);
    return true;
}
