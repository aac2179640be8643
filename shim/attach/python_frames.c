#include "attach/python_frames.h"

#include "attach/python_target.h"
#include "stack/managed.h"
#include "stack/python.h"
#include "stack/python_lines.h"
#include "stack/python_string.h"

enum {
    /* Naming a frame again costs little, so this only has to bound the memory. */
    MOST_REMEMBERED = 1 << 16,
    /* A character of one byte takes two in UTF-8. */
    TEXT_ROOM = 2 * MOST_FILE_BYTES + 8,
};

/* What has come of one thread's frames. */
struct gathered {
    GArray *frames; /* of struct python_frame */
    size_t activations_ended;
    bool has_more; /* the last record's frame has a caller */
};

static struct {
    GHashTable *by_thread;
    GHashTable *named; /* the hash of a code's copy and an instruction, to a struct frame */
    const struct gathered *merging;
} python;

static void free_gathered(gpointer data)
{
    struct gathered *gathered = data;

    g_array_unref(gathered->frames);
    g_free(gathered);
}

static struct gathered *gathered_of(uint32_t tid)
{
    if (!python.by_thread) {
        python.by_thread = g_hash_table_new_full(NULL, NULL, NULL, free_gathered);
        python.named = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    }
    struct gathered *gathered = g_hash_table_lookup(python.by_thread, GUINT_TO_POINTER(tid));
    if (!gathered) {
        gathered = g_new0(struct gathered, 1);
        gathered->frames = g_array_new(false, false, sizeof(struct python_frame));
        g_hash_table_insert(python.by_thread, GUINT_TO_POINTER(tid), gathered);
    }
    return gathered;
}

static void encode(const char *data, struct copied_string copied, char text[TEXT_ROOM])
{
    if (!copied.width || copied.width > sizeof(uint32_t))
        g_strlcpy(text, "<not in memory>", TEXT_ROOM);
    else
        python_string_encode((struct python_string){data, copied.bytes / copied.width, copied.width}, text,
                             TEXT_ROOM);
}

/* Of a table that was too long to copy, only the whole entries count. */
static unsigned line_of(const struct python_layout *layout, const struct python_record *record,
                        int instruction)
{
    struct line_table table = {layout->minor, record->first_line, record->table, record->table_bytes};

    if (table.size < record->whole_table_bytes) {
        if (layout->minor <= 10)
            return 0;
        while (table.size && !(table.bytes[--table.size] & ENTRY_BEGINS))
            continue;
    }
    return python_line_of(table, instruction);
}

static uint64_t hash_of(const struct python_record *record, int instruction)
{
    const char *numbers = (const char *)&record->first_line;
    uint64_t hash = XXH3_64bits_withSeed(numbers, (size_t)(record->name - numbers), (uint32_t)instruction);

    hash = stamp_with(hash, XXH3_64bits(record->name, record->name_copied.bytes));
    hash = stamp_with(hash, XXH3_64bits(record->file, record->file_copied.bytes));
    return stamp_with(hash, XXH3_64bits(record->table, record->table_bytes));
}

static struct frame frame_for(const struct python_layout *layout, const struct python_record *record,
                              int instruction)
{
    gpointer key = (gpointer)hash_of(record, instruction);
    const struct frame *known = g_hash_table_lookup(python.named, key);
    char name[TEXT_ROOM], file[TEXT_ROOM];

    if (known)
        return *known;
    encode(record->name, record->name_copied, name);
    encode(record->file, record->file_copied, file);
    struct frame frame = {line_of(layout, record, instruction),
                          define_function(recorder_get(), LANGUAGE_PYTHON, name, file)};
    if (g_hash_table_size(python.named) == MOST_REMEMBERED)
        g_hash_table_remove_all(python.named);
    g_hash_table_insert(python.named, key, g_memdup2(&frame, sizeof frame));
    return frame;
}

/* Stores the offset of the frame's instruction in bytes. Returns false for a frame that has not begun, which
 * Python's own tracebacks leave out too. */
static bool find_instruction(const struct python_layout *layout, const struct python_record *record,
                             int *instruction)
{
    if (layout->minor <= 10) {
        *instruction = (int)record->instruction * (layout->minor == 10 ? INSTRUCTION_BYTES : 1);
        return true;
    }
    *instruction = (int)(record->instruction - record->instructions);
    return record->owner == OWNED_BY_GENERATOR || *instruction >= record->first_traceable * INSTRUCTION_BYTES;
}

/* The frame that ends an activation lies on the native stack, and so shows which call of the evaluator it is.
 */
static void end_activation_at(struct gathered *gathered, uint64_t anchor)
{
    struct python_frame *frames = (struct python_frame *)(void *)gathered->frames->data;

    for (guint i = gathered->frames->len; i-- && frames[i].activation == gathered->activations_ended;)
        frames[i].anchor = anchor;
    gathered->activations_ended++;
}

void python_take_frame(const struct python_record *record)
{
    const struct python_layout *layout = python_of_target()->layout;
    struct gathered *gathered = gathered_of(record->tid);
    int instruction;

    gathered->has_more = record->previous;
    if (layout->minor >= 12 && record->owner == OWNED_BY_C_STACK) {
        end_activation_at(gathered, record->address);
        return;
    }
    if (record->instructions && find_instruction(layout, record, &instruction)) {
        struct python_frame frame = {frame_for(layout, record, instruction), gathered->activations_ended, 0};
        g_array_append_val(gathered->frames, frame);
    }
    gathered->activations_ended += layout->minor <= 10 || (layout->frame_is_entry && record->is_entry);
}

/* The shim's own merging asks for the frames with this. */
size_t python_define_frames(struct recorder *recorder, const struct interpreter *interpreter,
                            struct python_frame *frames, size_t most)
{
    size_t count = MIN(python.merging->frames->len, most);

    (void)recorder, (void)interpreter;
    if (count)
        memcpy(frames, python.merging->frames->data, count * sizeof *frames);
    return count;
}

static void say_if_missed(const struct interpreter *interpreter, const struct unwound *native)
{
    static bool has_said;

    for (size_t i = 0; !has_said && i < native->count; i++) {
        has_said = range_holds(interpreter->evaluator, native->addresses[i]);
        if (has_said)
            recorder_notice(false, "the Python frames of some calls could not be found, so their stacks are "
                                   "native only; `gputrace run` would have them");
    }
}

uint32_t python_stack_of(const struct probe_record *entry, const struct unwound *native)
{
    static struct walk walk;
    const struct interpreter *interpreter = python_of_target();

    if (!interpreter)
        return 0;
    python.merging = gathered_of(entry->tid);
    walk.frame = entry->stack_pointer;
    walk.count = native->count;
    walk.cut = native->cut || python.merging->has_more;
    memcpy(walk.addresses, native->addresses, native->count * sizeof *walk.addresses);
    memcpy(walk.ends, native->ends, native->count * sizeof *walk.ends);
    uint32_t stack = managed_define_stack(recorder_get(), &walk, native->frames,
                                          &(struct managed_stack){.interpreter = interpreter});
    if (!stack)
        say_if_missed(interpreter, native);
    g_hash_table_remove(python.by_thread, GUINT_TO_POINTER(entry->tid));
    return stack;
}
