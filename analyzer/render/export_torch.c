/* A snapshot for PyTorch's memory viewer. A pool's slabs are its segments, and any other block of a driver is
 * a segment that one block fills. The viewer in the browser has an unpickler of its own, which knows only the
 * opcodes that Python writes for a real snapshot, so no others are used here. */
#include "read/snapshot.h"
#include "render/export.h"
#include "render/layout.h"
#include "text/progress.h"
#include "text/units.h"

enum {
    PROTOCOL = 4,
    MOST_CHANGES = 1000000,
    MOST_DEVICES = 255,
    BATCH = 1000, /* the browser passes all the items of one APPENDS as a function's arguments */
    KNOWN_WORDS = 509,
    LARGEST_SMALL_SEGMENT = 2 << 20,
};

/* A snapshot shows one process, so each process's part of a device is a device of its own there. */
struct portion {
    struct space space;
    const struct process *process;
    const struct device *device;
    int number; /* in the snapshot; -1 if it is left out */
};

struct entry {
    uint64_t address, size, time;
    uint32_t stack;
    uint8_t action, number;
};

/* Where the pickle remembers a text that is a constant of this program. */
struct known_word {
    const char *text;
    uint32_t slot;
};

struct exporter {
    FILE *out;
    struct analysis *analysis;
    GPtrArray *portions;
    GHashTable *portion_index;
    struct portion *numbered[MOST_DEVICES];
    GArray *changes; /* a ring of the latest */
    uint64_t change_count;
    GHashTable *text_slots, *frame_slots, *stack_slots; /* one more than where the pickle remembers each */
    uint8_t pending[1 << 16]; /* stdio is too slow for a gigabyte in pieces of one to nine bytes */
    size_t pending_size;
    uint32_t slots;
    struct known_word words[KNOWN_WORDS]; /* by their addresses */
    uint64_t items, items_written;        /* segments and changes, for the progress bar */
    uint64_t last_free_bytes;             /* at the latest failure */
};

static void flush(struct exporter *exporter)
{
    fwrite(exporter->pending, 1, exporter->pending_size, exporter->out);
    exporter->pending_size = 0;
}

/* Writes the low `width` bytes of the number, and zeros beyond its eight. */
static inline void put_unsigned(struct exporter *exporter, uint64_t number, unsigned width)
{
    const uint64_t bytes[] = {GUINT64_TO_LE(number), 0};

    if (exporter->pending_size > sizeof exporter->pending - sizeof bytes)
        flush(exporter);
    memcpy(exporter->pending + exporter->pending_size, bytes, sizeof bytes);
    exporter->pending_size += width;
}

static inline void put_opcode(struct exporter *exporter, enum pickle_opcode opcode)
{
    put_unsigned(exporter, opcode, 1);
}

static void put_number(struct exporter *exporter, uint64_t number)
{
    /* The top bit is a sign, and so must be clear. */
    unsigned width = g_bit_storage(number) / 8 + 1;

    if (number <= UINT8_MAX) {
        put_opcode(exporter, PICKLE_BININT1);
        put_unsigned(exporter, number, 1);
    } else {
        put_opcode(exporter, PICKLE_LONG1);
        put_unsigned(exporter, width, 1);
        put_unsigned(exporter, number, width);
    }
}

static void put_reference(struct exporter *exporter, uint32_t slot)
{
    bool is_short = slot <= UINT8_MAX;

    put_unsigned(exporter, (uint64_t)slot << 8 | (is_short ? PICKLE_BINGET : PICKLE_LONG_BINGET),
                 is_short ? 2 : 5);
}

/* Refers to what the pickle remembers under `key`, and returns whether it has anything there. */
static bool recall(struct exporter *exporter, GHashTable *slots, gconstpointer key)
{
    uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(slots, key));

    if (known)
        put_reference(exporter, known - 1);
    return known;
}

static void remember(struct exporter *exporter, GHashTable *slots, gpointer key)
{
    put_opcode(exporter, PICKLE_MEMOIZE);
    g_hash_table_insert(slots, key, GUINT_TO_POINTER(++exporter->slots));
}

static void put_text(struct exporter *exporter, const char *text)
{
    if (recall(exporter, exporter->text_slots, text))
        return;
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    put_opcode(exporter, PICKLE_BINUNICODE);
    put_unsigned(exporter, strlen(valid), 4);
    flush(exporter);
    fputs(valid, exporter->out);
    remember(exporter, exporter->text_slots, g_strdup(text));
}

/* The same for a constant. Each block repeats twenty of those, so they are found without reading them. */
static void put_word(struct exporter *exporter, const char *text)
{
    struct known_word *word = &exporter->words[(uintptr_t)text % KNOWN_WORDS];

    if (word->text == text) {
        put_reference(exporter, word->slot);
        return;
    }
    put_text(exporter, text);
    *word = (struct known_word){text, GPOINTER_TO_UINT(g_hash_table_lookup(exporter->text_slots, text)) - 1};
}

static void put_word_item(struct exporter *exporter, const char *key, const char *word)
{
    put_word(exporter, key);
    put_word(exporter, word);
}

static void put_text_item(struct exporter *exporter, const char *key, const char *text)
{
    put_word(exporter, key);
    put_text(exporter, text);
}

static void put_number_item(struct exporter *exporter, const char *key, uint64_t number)
{
    put_word(exporter, key);
    put_number(exporter, number);
}

/* PICKLE_SETITEMS ends a dictionary, and PICKLE_APPENDS a list. */
static void begin(struct exporter *exporter, enum pickle_opcode container)
{
    put_opcode(exporter, container);
    put_opcode(exporter, PICKLE_MARK);
}

/* Comes before each item of a list, of which `*count` have been written. */
static void next_item(struct exporter *exporter, uint64_t *count)
{
    if (++*count % BATCH == 0) {
        progress_show_writing(exporter->out, exporter->items_written, exporter->items);
        put_opcode(exporter, PICKLE_APPENDS);
        put_opcode(exporter, PICKLE_MARK);
    }
}

static void put_frame(struct exporter *exporter, const struct symbol *symbol)
{
    g_autofree char *location = symbol_location(symbol);
    const char *file = symbol->path ?: symbol->file ?: location, *name = symbol->function ?: "??";
    g_autofree char *key = g_strdup_printf("%zu %s%s %u", strlen(file), file, name, symbol->line);

    if (recall(exporter, exporter->frame_slots, key))
        return;
    begin(exporter, PICKLE_EMPTY_DICT);
    put_text_item(exporter, "name", name);
    put_text_item(exporter, "filename", file);
    put_number_item(exporter, "line", symbol->line);
    put_opcode(exporter, PICKLE_SETITEMS);
    remember(exporter, exporter->frame_slots, g_steal_pointer(&key));
}

static void put_frames_item(struct exporter *exporter, uint32_t stack)
{
    uint64_t count = 0;

    put_word(exporter, "frames");
    if (recall(exporter, exporter->stack_slots, GUINT_TO_POINTER(stack)))
        return;
    begin(exporter, PICKLE_EMPTY_LIST);
    FOR_EACH_VALUE (const struct symbol, symbol, symbols_of(exporter->analysis->symbols, stack)) {
        next_item(exporter, &count);
        put_frame(exporter, symbol);
    }
    put_opcode(exporter, PICKLE_APPENDS);
    remember(exporter, exporter->stack_slots, GUINT_TO_POINTER(stack));
}

static void put_block(struct exporter *exporter, uint64_t *count, struct extent block, bool is_live)
{
    if (!block.size)
        return;
    next_item(exporter, count);
    begin(exporter, PICKLE_EMPTY_DICT);
    put_number_item(exporter, "address", block.address);
    put_number_item(exporter, "size", block.size);
    put_number_item(exporter, "requested_size", is_live ? block.size : 0);
    put_word_item(exporter, "state", is_live ? "active_allocated" : "inactive");
    put_frames_item(exporter, block.stack);
    put_opcode(exporter, PICKLE_SETITEMS);
}

/* The viewer adds up sizes to find addresses, so the gaps are blocks too. Returns the bytes in use. */
static uint64_t put_blocks(struct exporter *exporter, const struct space *space, const struct extent *segment)
{
    uint64_t at = segment->address, end = at + segment->size, used = 0, count = 0;

    begin(exporter, PICKLE_EMPTY_LIST);
    if (segment->is_implied) {
        put_block(exporter, &count, *segment, true);
        put_opcode(exporter, PICKLE_APPENDS);
        return segment->size;
    }
    for (GTreeNode *node = g_tree_lower_bound(space->blocks, (gpointer)at);
         node && (uintptr_t)g_tree_node_key(node) < end; node = g_tree_node_next(node)) {
        const struct extent *block = g_tree_node_value(node);
        put_block(exporter, &count, (struct extent){.address = at, .size = block->address - at}, false);
        put_block(exporter, &count, *block, true);
        at = block->address + block->size;
        used += block->size;
    }
    put_block(exporter, &count, (struct extent){.address = at, .size = end - at}, false);
    put_opcode(exporter, PICKLE_APPENDS);
    return used;
}

static void put_segment(struct exporter *exporter, const struct portion *portion,
                        const struct extent *segment)
{
    begin(exporter, PICKLE_EMPTY_DICT);
    put_number_item(exporter, "device", (uint64_t)portion->number);
    put_number_item(exporter, "address", segment->address);
    put_number_item(exporter, "total_size", segment->size);
    put_number_item(exporter, "stream", 0);
    put_word_item(exporter, "segment_type", segment->size <= LARGEST_SMALL_SEGMENT ? "small" : "large");
    put_word(exporter, "segment_pool_id");
    put_number(exporter, 0);
    put_number(exporter, 0);
    put_opcode(exporter, PICKLE_TUPLE2);
    put_word(exporter, "is_expandable");
    put_opcode(exporter, segment->is_mapped ? PICKLE_NEWTRUE : PICKLE_NEWFALSE);
    put_frames_item(exporter, segment->stack);
    put_word(exporter, "blocks");
    uint64_t used = put_blocks(exporter, &portion->space, segment);
    put_number_item(exporter, "allocated_size", used);
    put_number_item(exporter, "active_size", used);
    put_number_item(exporter, "requested_size", used);
    put_opcode(exporter, PICKLE_SETITEMS);
}

/* Pieces that are mapped side by side are one expandable segment. */
static void put_segments_of(struct exporter *exporter, const struct portion *portion, uint64_t *count)
{
    for (GTreeNode *node = g_tree_node_first(portion->space.segments); node;) {
        struct extent segment = *(const struct extent *)g_tree_node_value(node);
        while ((node = g_tree_node_next(node))) {
            const struct extent *next = g_tree_node_value(node);
            if (!segment.is_mapped || !next->is_mapped || next->address != segment.address + segment.size)
                break;
            segment.size += next->size;
        }
        next_item(exporter, count);
        exporter->items_written++;
        put_segment(exporter, portion, &segment);
    }
}

static void put_entry(struct exporter *exporter, uint64_t *count, const struct entry *entry,
                      enum snapshot_action action)
{
    /* A job without traces counts each process's time from its own beginning. */
    uint64_t began =
        exporter->analysis->job->began_wall ?: exporter->numbered[entry->number]->process->began_wall;

    next_item(exporter, count);
    begin(exporter, PICKLE_EMPTY_DICT);
    put_word_item(exporter, "action", snapshot_action_names[action]);
    put_number_item(exporter, action == ACTION_OOM ? "device_free" : "addr", entry->address);
    put_number_item(exporter, "size", entry->size);
    put_number_item(exporter, "stream", 0);
    put_number_item(exporter, "time_us", (began + entry->time) / 1000 + 1);
    put_frames_item(exporter, entry->stack);
    put_opcode(exporter, PICKLE_SETITEMS);
}

static void put_history(struct exporter *exporter, int number)
{
    uint64_t count = 0, kept = exporter->changes->len;

    begin(exporter, PICKLE_EMPTY_LIST);
    for (uint64_t at = exporter->change_count - kept;
         exporter->numbered[number] && at < exporter->change_count; at++) {
        const struct entry *entry = &g_array_index(exporter->changes, struct entry, at % MOST_CHANGES);
        if (entry->number != number)
            continue;
        exporter->items_written++;
        put_entry(exporter, &count, entry, entry->action);
        if (entry->action == ACTION_FREE_REQUESTED)
            put_entry(exporter, &count, entry, ACTION_FREE_COMPLETED);
    }
    put_opcode(exporter, PICKLE_APPENDS);
}

static void put_snapshot(struct exporter *exporter)
{
    uint64_t segment_count = 0;
    int devices = 1;

    put_opcode(exporter, PICKLE_PROTO);
    put_unsigned(exporter, PROTOCOL, 1);
    begin(exporter, PICKLE_EMPTY_DICT);
    put_text_item(exporter, SNAPSHOT_EXPORT_KEY, GPUTRACE_VERSION);
    put_word(exporter, "segments");
    begin(exporter, PICKLE_EMPTY_LIST);
    for (int number = 0; number < MOST_DEVICES; number++) {
        if (exporter->numbered[number]) {
            put_segments_of(exporter, exporter->numbered[number], &segment_count);
            devices = number + 1;
        }
    }
    put_opcode(exporter, PICKLE_APPENDS);
    put_word(exporter, "device_traces");
    begin(exporter, PICKLE_EMPTY_LIST);
    for (int number = 0; number < devices; number++)
        put_history(exporter, number);
    put_opcode(exporter, PICKLE_APPENDS);
    put_opcode(exporter, PICKLE_SETITEMS);
    put_opcode(exporter, PICKLE_STOP);
    flush(exporter);
}

static void free_portion(gpointer portion)
{
    space_clear(portion);
    g_free(portion);
}

static struct portion *portion_for(struct exporter *exporter, const struct process *process, uint16_t device)
{
    struct portion *portion = g_hash_table_lookup(exporter->portion_index, pair_key(process->id, device));

    if (!portion) {
        portion = g_new(struct portion, 1);
        *portion = (struct portion){
            .process = process, .device = job_device(exporter->analysis->job, device), .number = -1};
        space_init(&portion->space);
        g_ptr_array_add(exporter->portions, portion);
        g_hash_table_insert(exporter->portion_index, pair_key(process->id, device), portion);
    }
    return portion;
}

static void give_number(struct exporter *exporter, struct portion *portion, unsigned number)
{
    if (portion->number < 0 && number < MOST_DEVICES && !exporter->numbered[number]) {
        exporter->numbered[number] = portion;
        portion->number = (int)number;
    }
}

/* The pool that lies directly in a driver's memory is the one that is shown. */
static bool is_shown(const struct site *site)
{
    return site_is_memory(site) && site->on_device && (!site->heap || site->heap->depth == 1);
}

/* A device keeps its own number where it can. */
static void number_portions(struct exporter *exporter)
{
    struct job *job = exporter->analysis->job;
    unsigned next = 0;

    FOR_EACH (const struct site, site, exporter->analysis->model->sites) {
        if (is_shown(site) && site->allocations) {
            struct portion *portion = portion_for(exporter, site->process->process, site->device);
            give_number(exporter, portion, portion->device->number);
        }
    }
    FOR_EACH (struct portion, portion, exporter->portions) {
        if (portion->number >= 0)
            continue;
        while (portion->number < 0 && next < MOST_DEVICES)
            give_number(exporter, portion, next++);
        if (portion->number < 0)
            job_warn(
                job,
                "the snapshot has room for %d devices, one for each process on a device; choose with --pid",
                MOST_DEVICES);
        else
            job_warn(job, "device %d of the snapshot is %s of pid %u", portion->number,
                     portion->device->label, portion->process->pid);
    }
}

static struct site_spaces spaces_of(void *state, const struct site *site)
{
    struct exporter *exporter = state;
    struct portion *portion =
        g_hash_table_lookup(exporter->portion_index, pair_key(site->process->process->id, site->device));

    if (!is_shown(site) || !portion || portion->number < 0)
        return (struct site_spaces){0};
    if (site->tenant && !site->heap)
        return (struct site_spaces){.as_segment = &portion->space};
    return (struct site_spaces){.as_block = &portion->space};
}

static void add_entry(struct exporter *exporter, struct entry entry)
{
    if (exporter->changes->len < MOST_CHANGES)
        g_array_append_val(exporter->changes, entry);
    g_array_index(exporter->changes, struct entry, exporter->change_count++ % MOST_CHANGES) = entry;
}

static void changed(void *state, struct space *space, const struct extent *extent, bool has_come,
                    uint64_t time, uint32_t stack)
{
    enum snapshot_action action = has_come ? ACTION_ALLOC : ACTION_FREE_REQUESTED;

    if (extent->is_segment && extent->is_mapped)
        action = has_come ? ACTION_SEGMENT_MAP : ACTION_SEGMENT_UNMAP;
    else if (extent->is_segment)
        action = has_come ? ACTION_SEGMENT_ALLOC : ACTION_SEGMENT_FREE;
    add_entry(state, (struct entry){extent->address, extent->size, time, stack, (uint8_t)action,
                                    (uint8_t)((struct portion *)space)->number});
}

static void failed(void *state, const struct event *event, uint64_t size)
{
    struct exporter *exporter = state;
    const struct job *job = exporter->analysis->job;
    struct portion *portion =
        portion_for(exporter, job_thread(job, event->thread)->process, event_device(job, event));

    /* A pool does not say what was free, but the driver has just done so. */
    if (event->other || !job_heap(job, event->heap)->pool)
        exporter->last_free_bytes = event->other - (event->other != 0);
    /* The request may have been the process's first. */
    give_number(exporter, portion, portion->device->number);
    if (portion->number >= 0)
        add_entry(exporter, (struct entry){exporter->last_free_bytes, size, event->time, event->stack,
                                           ACTION_OOM, (uint8_t)portion->number});
}

void export_torch(FILE *out, struct analysis *analysis)
{
    g_autoptr(GPtrArray) portions = g_ptr_array_new_with_free_func(free_portion);
    g_autoptr(GArray) changes = g_array_new(false, false, sizeof(struct entry));
    g_autoptr(GHashTable) portion_index = g_hash_table_new(hash_pair, NULL),
                          stack_slots = g_hash_table_new(NULL, NULL),
                          text_slots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                          frame_slots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct exporter exporter = {out,
                                analysis,
                                portions,
                                portion_index,
                                .changes = changes,
                                .text_slots = text_slots,
                                .frame_slots = frame_slots,
                                .stack_slots = stack_slots};

    number_portions(&exporter);
    layout_replay(analysis, &(struct layout_follower){&exporter, spaces_of, changed, failed});
    if (exporter.change_count > MOST_CHANGES)
        job_warn(analysis->job,
                 "the snapshot's history has only the last %s of %s; --at chooses an earlier end",
                 COUNT_TEXT(MOST_CHANGES, ""), COUNT_TEXT(exporter.change_count, "change"));
    FOR_EACH (const struct portion, portion, portions)
        if (portion->space.has_made_up_places)
            job_warn(analysis->job,
                     "the trace does not say where some blocks lie in their pool, so their places in "
                     "the snapshot are made up");
    exporter.items = changes->len;
    FOR_EACH (const struct portion, portion, portions)
        exporter.items += (guint)g_tree_nnodes(portion->space.segments);
    put_snapshot(&exporter);
}
