/* Finds a snapshot's parts in its pickle, and checks them. */
#include "read/snapshot.h"

enum {
    MOST_DEVICES = 255,
    LONGEST_TEXT = 4096,
};

#define LARGEST_SIZE (1ULL << 50)

const char *const snapshot_action_names[ACTION_COUNT] = {
    [ACTION_UNKNOWN] = "",
    [ACTION_ALLOC] = "alloc",
    [ACTION_FREE_REQUESTED] = "free_requested",
    [ACTION_FREE_COMPLETED] = "free_completed",
    [ACTION_SEGMENT_ALLOC] = "segment_alloc",
    [ACTION_SEGMENT_FREE] = "segment_free",
    [ACTION_SEGMENT_MAP] = "segment_map",
    [ACTION_SEGMENT_UNMAP] = "segment_unmap",
    [ACTION_OOM] = "oom",
    [ACTION_SNAPSHOT] = "snapshot",
};

struct reader {
    struct job *job;
    const char *path;
    const struct pickle *pickle;
    struct snapshot snapshot;
    struct snapshot_stacks *stacks;
    bool *was_read; /* by the index of a value */
    bool has_exact_sizes;
};

static bool refuse(struct reader *reader, const char *reason)
{
    return job_fail(reader->job, "%s: cannot be read as a PyTorch snapshot: %s", reader->path, reason);
}

static const struct value *find(const struct reader *reader, const struct value *record, const char *key,
                                enum value_type type)
{
    return pickle_find(reader->pickle, record, key, type);
}

static uint64_t find_number(const struct reader *reader, const struct value *record, const char *key,
                            uint64_t otherwise)
{
    const struct value *found = find(reader, record, key, VALUE_NUMBER);

    return found ? found->number : otherwise;
}

static const char *find_text(const struct reader *reader, const struct value *record, const char *key)
{
    const struct value *found = find(reader, record, key, VALUE_TEXT);

    return found && found->count ? job_string(reader->job, found->text, MIN(found->count, LONGEST_TEXT))
                                 : NULL;
}

/* A pickle can name one value any number of times, so a small file could stand for billions of entries. In a
 * real one only frames are shared. */
static bool read_once(struct reader *reader, const struct value *record)
{
    bool *was_read = &reader->was_read[record - reader->pickle->values];

    if (*was_read)
        return refuse(reader, "it names the same segment, block or entry twice");
    *was_read = true;
    return true;
}

static bool check_extent(struct reader *reader, const struct snapshot_entry *entry)
{
    return (entry->size <= LARGEST_SIZE && entry->address < UINT64_MAX - 2 * LARGEST_SIZE) ||
           refuse(reader, "a segment, a block or an entry has no address or no size of up to 1 PiB");
}

static struct snapshot_device *device_at(struct reader *reader, uint64_t ordinal)
{
    GArray *devices = reader->snapshot.devices;

    if (ordinal >= MOST_DEVICES) {
        refuse(reader, "it has more than 255 devices");
        return NULL;
    }
    while (devices->len <= ordinal) {
        struct snapshot_device device = {.segments = g_array_new(false, false, sizeof(struct snapshot_entry)),
                                         .blocks = g_array_new(false, false, sizeof(struct snapshot_entry)),
                                         .history = g_array_new(false, false, sizeof(struct snapshot_entry))};
        g_array_append_val(devices, device);
    }
    return &g_array_index(devices, struct snapshot_device, ordinal);
}

static uint32_t stack_of(struct reader *reader, const struct value *record)
{
    return snapshot_stack(reader->stacks, find(reader, record, "frames", VALUE_LIST));
}

/* PyTorch 2.0 keeps a block's frames in a list of its uses. */
static bool read_block_stack(struct reader *reader, const struct value *record, uint32_t *stack)
{
    const struct value *uses = find(reader, record, "history", VALUE_LIST);

    if (uses && uses->count) {
        record = pickle_item(reader->pickle, uses, 0);
        if (!read_once(reader, record))
            return false;
    }
    *stack = stack_of(reader, record);
    return true;
}

/* The blocks lie end to end, and older releases give them no address. */
static bool read_blocks(struct reader *reader, struct snapshot_device *device, const struct value *blocks,
                        const struct snapshot_entry *segment)
{
    uint64_t address = segment->address;

    for (uint32_t i = 0; blocks && i < blocks->count; i++) {
        const struct value *record = pickle_item(reader->pickle, blocks, i);
        if (!read_once(reader, record))
            return false;
        struct snapshot_entry block = {address, find_number(reader, record, "size", UINT64_MAX),
                                       .action = ACTION_ALLOC, .is_size_exact = true};
        if (!check_extent(reader, &block))
            return false;
        address += block.size;
        if (address > segment->address + segment->size)
            return refuse(reader, "a segment's blocks are larger than the segment");
        if (!value_is(find(reader, record, "state", VALUE_TEXT), "active_allocated"))
            continue;
        if (!read_block_stack(reader, record, &block.stack))
            return false;
        g_array_append_val(device->blocks, block);
    }
    return true;
}

static bool read_segment(struct reader *reader, const struct value *record)
{
    struct snapshot_device *device = device_at(reader, find_number(reader, record, "device", 0));
    struct snapshot_entry segment = {find_number(reader, record, "address", UINT64_MAX),
                                     find_number(reader, record, "total_size", UINT64_MAX),
                                     .action = find_number(reader, record, "is_expandable", false)
                                                   ? ACTION_SEGMENT_MAP
                                                   : ACTION_SEGMENT_ALLOC};

    if (!device || !check_extent(reader, &segment))
        return false;
    segment.stack = stack_of(reader, record);
    g_array_append_val(device->segments, segment);
    return read_blocks(reader, device, find(reader, record, "blocks", VALUE_LIST), &segment);
}

static enum snapshot_action action_named(const struct value *name)
{
    for (enum snapshot_action action = ACTION_ALLOC; action < ACTION_COUNT; action++)
        if (value_is(name, snapshot_action_names[action]))
            return action;
    return ACTION_UNKNOWN;
}

static bool read_entry(struct reader *reader, GArray *history, const struct value *record)
{
    const struct value *name = find(reader, record, "action", VALUE_TEXT);
    struct snapshot_entry entry = {.microseconds = find_number(reader, record, "time_us", 0),
                                   .action = action_named(name),
                                   .is_size_exact = reader->has_exact_sizes};

    if (!name)
        return refuse(reader, "an entry of its history has no action");
    if (entry.action == ACTION_UNKNOWN) {
        job_warn(reader->job, "%s: skipped entries with the unknown action \"%.40s\"", reader->path,
                 find_text(reader, record, "action") ?: "");
        return true;
    }
    if (entry.action == ACTION_OOM) {
        /* A request that cannot be met may have any size. */
        entry.address = find_number(reader, record, "device_free", UINT64_MAX) + 1;
        entry.size = find_number(reader, record, "size", 0);
    } else if (entry.action != ACTION_SNAPSHOT) {
        entry.address = find_number(reader, record, "addr", UINT64_MAX);
        entry.size = find_number(reader, record, "size", UINT64_MAX);
        if (!check_extent(reader, &entry))
            return false;
    }
    if (entry.action != ACTION_FREE_COMPLETED)
        entry.stack = stack_of(reader, record);
    g_array_append_val(history, entry);
    return true;
}

static bool read_history(struct reader *reader, uint32_t ordinal, const struct value *entries)
{
    if (entries->type != VALUE_LIST)
        return refuse(reader, "its device_traces are not lists");
    if (!entries->count)
        return true;
    struct snapshot_device *device = device_at(reader, ordinal);
    for (uint32_t i = 0; device && i < entries->count; i++) {
        const struct value *record = pickle_item(reader->pickle, entries, i);
        if (!read_once(reader, record) || !read_entry(reader, device->history, record))
            return false;
    }
    if (device)
        snapshot_stacks_find_steps(reader->stacks, device->history);
    return device;
}

static bool read_range(struct reader *reader, const struct value *record)
{
    struct snapshot_range range = {find_number(reader, record, "time_us", 0),
                                   .begins = value_is(find(reader, record, "stage", VALUE_TEXT), "START")};
    const char *name = find_text(reader, record, "name");

    if (!name || !range.microseconds)
        return true;
    if (range.begins) {
        range.text = reader->job->texts->len;
        g_ptr_array_add(reader->job->texts, (gpointer)name);
    }
    g_array_append_val(reader->snapshot.ranges, range);
    return true;
}

static bool read_each(struct reader *reader, const struct value *list,
                      bool (*read)(struct reader *, const struct value *))
{
    for (uint32_t i = 0; list && i < list->count; i++) {
        const struct value *record = pickle_item(reader->pickle, list, i);
        if (!read_once(reader, record) || !read(reader, record))
            return false;
    }
    return true;
}

/* torch.cuda.memory_snapshot() gives only the list of segments. */
static bool read_parts(struct reader *reader, const struct value *root)
{
    const struct value *segments =
        root->type == VALUE_LIST ? root : find(reader, root, "segments", VALUE_LIST);
    const struct value *histories = find(reader, root, "device_traces", VALUE_LIST);

    if (!segments)
        return refuse(reader, "it is a pickle of something else, with no list of segments");
    reader->has_exact_sizes = find(reader, root, SNAPSHOT_EXPORT_KEY, VALUE_TEXT);
    reader->snapshot.settings =
        find_text(reader, find(reader, root, "allocator_settings", VALUE_DICT), "PYTORCH_CUDA_ALLOC_CONF");
    if (!read_each(reader, segments, read_segment))
        return false;
    for (uint32_t ordinal = 0; histories && ordinal < histories->count; ordinal++)
        if (!read_history(reader, ordinal, pickle_item(reader->pickle, histories, ordinal)))
            return false;
    return read_each(reader, find(reader, root, "external_annotations", VALUE_LIST), read_range);
}

static void clear_device(gpointer data)
{
    struct snapshot_device *device = data;

    g_array_unref(device->segments);
    g_array_unref(device->blocks);
    g_array_unref(device->history);
}

bool snapshot_import(struct job *job, const char *path, const uint8_t *bytes, size_t size)
{
    g_autoptr(GArray) devices = g_array_new(false, false, sizeof(struct snapshot_device)),
                      ranges = g_array_new(false, false, sizeof(struct snapshot_range));
    struct pickle pickle;
    g_autofree char *refusal = pickle_read(&pickle, bytes, size);
    struct reader reader = {job, path, &pickle, .snapshot = {.devices = devices, .ranges = ranges}};
    bool is_read = false;

    g_array_set_clear_func(devices, clear_device);
    if (refusal) {
        refuse(&reader, refusal);
    } else {
        reader.stacks = snapshot_stacks_new(job, &pickle);
        reader.was_read = g_new0(bool, pickle.count);
        is_read = read_parts(&reader, pickle.root);
        snapshot_stacks_free(reader.stacks);
        g_free(reader.was_read);
    }
    pickle_clear(&pickle);
    return is_read && snapshot_add_process(job, path, &reader.snapshot);
}
