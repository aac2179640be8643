#include "stack/python.h"

#include <string.h>

#include "gputrace/format.h"
#include "loaded/objects.h"
#include "stack/python_attribute.h"
#include "stack/python_lines.h"
#include "stack/python_string.h"

enum {
    LONGEST_NAME = 1024,
    LONG_LINE_TABLE = 128,
    REMEMBERED_CODES = 8,
};

struct cursor {
    const struct interpreter *interpreter;
    const char *next;
    const char *innermost_activation;
    size_t activations_ended;
    /* The frame that advance() found. */
    const char *frame, *code;
    int instruction; /* in bytes */
    size_t activation;
};

static inline const char *pointer_at(const char *object, size_t offset)
{
    return *(const char *const *)(object + offset);
}

/* Returns the object that a frame refers to at `offset`. */
static inline const char *reference_at(const char *frame, size_t offset)
{
    return (const char *)((uintptr_t)pointer_at(frame, offset) & ~(uintptr_t)REFERENCE_TAGS);
}

static inline int number_at(const char *object, size_t offset)
{
    return *(const int *)(object + offset);
}

/* Finalization frees the state of threads that still run, and in 3.8 their innermost frame. It announces
 * itself first, so what was read before this says "no" was not yet freed. */
static inline bool is_finalizing(const struct interpreter *interpreter)
{
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return interpreter->is_finalizing();
}

static inline struct cursor start(const struct interpreter *interpreter)
{
    const struct python_layout *layout = interpreter->layout;
    const char *thread = interpreter->thread_state();
    struct cursor cursor = {.interpreter = interpreter};

    if (!thread || is_finalizing(interpreter))
        return cursor;
    const char *activation = layout->thread_activation ? pointer_at(thread, layout->thread_activation) : NULL;
    const char *frame = layout->thread_frame ? pointer_at(thread, layout->thread_frame) : NULL;
    if (is_finalizing(interpreter))
        return cursor;
    cursor.innermost_activation = activation;
    cursor.next =
        layout->thread_frame || !activation ? frame : pointer_at(activation, layout->activation_frame);
    return cursor;
}

/* From 3.12 an activation ends in a frame that runs no code, and lies on the native stack. */
static inline bool is_entry_marker(const struct python_layout *layout, const char *frame)
{
    return layout->minor >= 12 && frame[layout->frame_owner] == OWNED_BY_C_STACK;
}

/* In a free-threaded 3.14 each thread but the first runs a copy of the instructions. A copy lasts as long as
 * its code, but another thread may replace the list of copies with a longer one, so an entry counts only if
 * its list is still in use afterwards. */
static inline const char *instructions_of(const struct cursor *cursor)
{
    const struct python_layout *layout = cursor->interpreter->layout;
    size_t index = layout->code_copies ? (size_t)number_at(cursor->frame, layout->frame_code_copy) : 0;
    const char *const *list = (const char *const *)(cursor->code + layout->code_copies);

    while (index) {
        const char *copies = __atomic_load_n(list, __ATOMIC_ACQUIRE);
        const char *copy = pointer_at(copies, CODE_COPIES_DATA + index * sizeof copy);
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        if (__atomic_load_n(list, __ATOMIC_RELAXED) == copies)
            return copy;
    }
    return cursor->code + layout->code_size;
}

/* False for a frame that has not begun, which Python's own tracebacks leave out too. */
static inline bool find_instruction(struct cursor *cursor)
{
    const struct python_layout *layout = cursor->interpreter->layout;

    if (layout->minor <= 10) {
        cursor->instruction = number_at(cursor->frame, layout->frame_instruction) *
                              (layout->minor == 10 ? INSTRUCTION_BYTES : 1);
        return true;
    }
    cursor->instruction =
        (int)(pointer_at(cursor->frame, layout->frame_instruction) - instructions_of(cursor));
    return cursor->frame[layout->frame_owner] == OWNED_BY_GENERATOR ||
           cursor->instruction >= number_at(cursor->code, layout->code_first_traceable) * INSTRUCTION_BYTES;
}

static inline __attribute__((always_inline)) bool advance(struct cursor *cursor)
{
    const struct python_layout *layout = cursor->interpreter->layout;

    while (cursor->next) {
        const char *frame = cursor->frame = cursor->next;

        cursor->next = pointer_at(frame, layout->frame_previous);
        cursor->code = reference_at(frame, layout->frame_code);
        if (layout->minor == 8 && is_finalizing(cursor->interpreter))
            return false;
        if (is_entry_marker(layout, frame)) {
            cursor->activations_ended++;
            continue;
        }
        cursor->activation = cursor->activations_ended;
        cursor->activations_ended +=
            layout->minor <= 10 || (layout->frame_is_entry && frame[layout->frame_is_entry]);
        if (cursor->code &&
            pointer_at(cursor->code, layout->longer_header + OBJECT_TYPE) == cursor->interpreter->code_type &&
            find_instruction(cursor))
            return true;
    }
    return false;
}

static inline struct python_string code_string(const struct cursor *cursor, size_t offset)
{
    const char *object = pointer_at(cursor->code, offset);

    return python_string_at(cursor->interpreter->layout, object, object);
}

static inline struct line_table line_table_of(const struct cursor *cursor)
{
    const struct python_layout *layout = cursor->interpreter->layout;
    const char *table = pointer_at(cursor->code, layout->code_lines) + layout->longer_header;

    return (struct line_table){layout->minor, number_at(cursor->code, layout->code_first_line),
                               (const uint8_t *)table + BYTES_DATA, *(const size_t *)(table + OBJECT_SIZE)};
}

static inline uint64_t hash_string(struct python_string string)
{
    return XXH3_64bits(string.data, string.length * string.width) + string.width;
}

/* XXH3 has a set-up cost for longer inputs, which a line table is too short to repay. */
static inline __attribute__((flatten)) uint64_t hash_in_pieces(const uint8_t *data, size_t size)
{
    enum {
        PIECE = 128
    };
    uint64_t hash = 0;

    for (; size > PIECE; data += PIECE, size -= PIECE)
        hash = hash * 0x9e3779b97f4a7c15 + XXH3_64bits(data, PIECE);
    return hash * 0x9e3779b97f4a7c15 + XXH3_64bits(data, size);
}

/* An installed package is not edited while it runs, and its functions' line tables can be long. */
static inline bool is_installed(struct python_string file)
{
    static const char folder[] = "-packages/";

    return file.width == 1 && memmem(file.data, file.length, folder, sizeof folder - 1);
}

/* The interpreter compiles the script that it was started with only once. What it reads from a person has a
 * name such as <stdin>. */
static inline bool is_main_script(const struct cursor *cursor, struct python_string name,
                                  struct python_string file)
{
    static const char top_level[] = "<module>";
    const char *caller = cursor->next;
    const struct python_layout *layout = cursor->interpreter->layout;

    if (caller && is_entry_marker(layout, caller))
        caller = pointer_at(caller, layout->frame_previous);
    return !caller && cursor->interpreter->program_is_python && name.width == 1 &&
           name.length == sizeof top_level - 1 && memcmp(name.data, top_level, name.length) == 0 &&
           file.length && *(const char *)file.data != '<';
}

/* By content: code that is freed and compiled anew comes back at the same addresses, strings and all. */
static inline __attribute__((flatten)) uint64_t hash_code(const struct cursor *cursor)
{
    const struct python_layout *layout = cursor->interpreter->layout;
    struct python_string name = code_string(cursor, layout->code_name),
                         file = code_string(cursor, layout->code_file);
    struct line_table lines = line_table_of(cursor);
    uint64_t hash = stamp_with(hash_string(name), lines.size);

    hash = stamp_with(stamp_with(hash, hash_string(file)), (uint32_t)lines.first_line);
    if (lines.size > LONG_LINE_TABLE && (is_main_script(cursor, name, file) || is_installed(file)))
        return hash;
    return stamp_with(hash, hash_in_pieces(lines.bytes, lines.size));
}

uint64_t python_hash_frames(const struct interpreter *interpreter, size_t most)
{
    /* A framework's stack runs through the same few functions at every level, and none is freed meanwhile. */
    struct {
        const char *code;
        uint64_t hash;
    } met[REMEMBERED_CODES] = {0};
    struct cursor cursor = start(interpreter);
    uint64_t hash = 0;

    for (size_t count = 0; count < most && advance(&cursor); count++) {
        size_t slot = stamp_with(0, (uintptr_t)cursor.code) % REMEMBERED_CODES;
        if (met[slot].code != cursor.code) {
            met[slot].code = cursor.code;
            met[slot].hash = hash_code(&cursor);
        }
        hash = stamp_with(stamp_with(hash, met[slot].hash),
                          cursor.activation << 32 | (uint32_t)cursor.instruction);
    }
    return is_finalizing(interpreter) ? 0 : hash;
}

static struct frame define_frame(struct recorder *recorder, const struct cursor *cursor)
{
    const struct python_layout *layout = cursor->interpreter->layout;
    char name[LONGEST_NAME], file[PATH_MAX];

    python_string_encode(code_string(cursor, layout->code_name), name, sizeof name);
    python_string_encode(code_string(cursor, layout->code_file), file, sizeof file);
    return (struct frame){python_line_of(line_table_of(cursor), cursor->instruction),
                          define_function(recorder, LANGUAGE_PYTHON, name, file)};
}

static bool is_on_own_stack(const char *address)
{
    return (uintptr_t)address >= this_thread.stack_low && (uintptr_t)address < this_thread.stack_high;
}

/* The next activation's own piece of the native stack, given the last one's or NULL. */
static const char *next_anchor(const struct cursor *first, const char *anchor)
{
    const struct python_layout *layout = first->interpreter->layout;

    if (layout->thread_activation)
        return anchor ? pointer_at(anchor, layout->activation_previous) : first->innermost_activation;
    if (!layout->frame_owner)
        return NULL;
    const char *frame = anchor ? pointer_at(anchor, layout->frame_previous) : first->next;
    while (frame && !is_entry_marker(layout, frame))
        frame = pointer_at(frame, layout->frame_previous);
    return frame;
}

static void add_anchors(const struct cursor *first, struct python_frame *frames, size_t count)
{
    const char *anchor = next_anchor(first, NULL);

    for (size_t i = 0, activation = 0; i < count && is_on_own_stack(anchor); activation++) {
        for (; i < count && frames[i].activation == activation; i++)
            frames[i].anchor = (uintptr_t)anchor;
        anchor = next_anchor(first, anchor);
    }
}

size_t python_define_frames(struct recorder *recorder, const struct interpreter *interpreter,
                            struct python_frame *frames, size_t most)
{
    struct cursor first = start(interpreter), cursor = first;
    size_t count = 0;

    for (; count < most && advance(&cursor); count++)
        frames[count] = (struct python_frame){define_frame(recorder, &cursor), cursor.activation, 0};
    if (is_finalizing(interpreter))
        return 0;
    add_anchors(&first, frames, count);
    return count;
}

static bool is_thread_bootstrap(const struct cursor *cursor)
{
    const struct python_layout *layout = cursor->interpreter->layout;
    char name[LONGEST_NAME], file[PATH_MAX];

    python_string_encode(code_string(cursor, layout->code_name), name, sizeof name);
    python_string_encode(code_string(cursor, layout->code_file), file, sizeof file);
    return strcmp(name, "_bootstrap") == 0 && strstr(file, "threading");
}

/* The thread's outermost frame is Thread._bootstrap(self), which keeps `self` alive. */
bool python_thread_name(const struct interpreter *interpreter, char *name, size_t size)
{
    struct cursor cursor = start(interpreter), outermost = {0};

    while (advance(&cursor))
        outermost = cursor;
    return outermost.frame && !is_finalizing(interpreter) && is_thread_bootstrap(&outermost) &&
           python_text_attribute(interpreter,
                                 reference_at(outermost.frame, interpreter->layout->frame_locals), "_name",
                                 name, size);
}
