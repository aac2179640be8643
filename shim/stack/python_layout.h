/* Where each CPython version keeps what the shim reads, in bytes, on any 64-bit platform.
 * tests/languages/python_layout.c holds these numbers to each version's own headers. */
#ifndef SHIM_PYTHON_LAYOUT_H
#define SHIM_PYTHON_LAYOUT_H

#include <stddef.h>
#include <stdint.h>

enum {
    PYTHON_OLDEST = 8,
    PYTHON_NEWEST = 14,
    PYTHON_OLDEST_FREE_THREADED = 13,
};

/* Places in objects. A free-threaded build has a longer object header, which moves each of them on by the
 * layout's `longer_header`. */
enum {
    FREE_THREADED_LONGER_HEADER = 16,
    OBJECT_TYPE = 8,
    OBJECT_SIZE = 16,
    TYPE_NAME = 24,
    TYPE_BASIC_SIZE = 32,
    TYPE_DESTRUCTOR = 48,
    TYPE_FLAGS = 168,
    TYPE_DICT_OFFSET = 288,
    BYTES_DATA = 32,
    STRING_HASH = 24,
    STRING_STATE = 32,
    DICT_KEYS = 32,
    DICT_VALUES = 40,
    DESCRIPTOR_DEFINITION = 40,
    FUNCTION_DEFINITION = 16,
    MODULE_DEFINITION_SLOTS = 72,
};

/* The same in every version that has them. */
enum {
    TYPE_HAS_INLINE_VALUES = 1 << 2,
    TYPE_HAS_MANAGED_DICT = 1 << 4,
    /* The bits of a string's state, from the layout's `string_width_bit` on. */
    STRING_WIDTH_MASK = 7,
    STRING_IS_COMPACT = 1 << 3,
    STRING_IS_ASCII = 1 << 4,
    MANAGED_DICT = -24,
    FREE_THREADED_MANAGED_DICT = -8,
    MANAGED_VALUES = -32, /* in 3.11 */
    REFERENCE_TAGS = 3,   /* from 3.14 a frame keeps flags in these bits of its pointers to objects */
    CODE_COPIES_DATA = 8,
    INSTRUCTION_BYTES = 2,
    OWNED_BY_GENERATOR = 1,
    OWNED_BY_C_STACK = 3,
};

/* An activation is one native call of the evaluator. It runs one Python frame, and from 3.11 that frame's
 * callees too. From 3.10 to 3.12 each has a record on the native stack, and the thread heads their list. */
struct python_layout {
    uint16_t minor, longer_header;
    uint16_t thread_id, thread_frame, thread_activation;
    uint16_t activation_frame, activation_previous;
    uint16_t frame_previous, frame_code, frame_instruction, frame_is_entry, frame_owner, frame_locals;
    uint16_t code_size, code_first_line, code_file, code_name, code_lines, code_first_traceable;
    uint16_t code_copies, frame_code_copy; /* where each thread runs a copy of the instructions */
    uint16_t ascii_data, string_data, string_width_bit;
    uint16_t type_shared_keys, values_data;
};

// clang-format off
static const struct python_layout python_layouts[] = {
    {.minor = 8, .thread_id = 176, .thread_frame = 24,
     .frame_previous = 24, .frame_code = 32, .frame_instruction = 104, .frame_locals = 360,
     .code_size = 176, .code_first_line = 40, .code_file = 104, .code_name = 112, .code_lines = 120,
     .ascii_data = 48, .string_data = 72, .string_width_bit = 2},
    {.minor = 9, .thread_id = 176, .thread_frame = 24,
     .frame_previous = 24, .frame_code = 32, .frame_instruction = 104, .frame_locals = 360,
     .code_size = 176, .code_first_line = 40, .code_file = 104, .code_name = 112, .code_lines = 120,
     .ascii_data = 48, .string_data = 72, .string_width_bit = 2},
    {.minor = 10, .thread_id = 176, .thread_frame = 24, .thread_activation = 48, .activation_previous = 8,
     .frame_previous = 24, .frame_code = 32, .frame_instruction = 96, .frame_locals = 352,
     .code_size = 176, .code_first_line = 40, .code_file = 104, .code_name = 112, .code_lines = 120,
     .ascii_data = 48, .string_data = 72, .string_width_bit = 2},
    {.minor = 11, .thread_id = 152, .thread_activation = 56, .activation_frame = 8, .activation_previous = 16,
     .frame_previous = 48, .frame_code = 32, .frame_instruction = 56, .frame_locals = 72,
     .frame_is_entry = 68, .frame_owner = 69,
     .code_size = 184, .code_first_line = 72, .code_file = 112, .code_name = 120, .code_lines = 136,
     .code_first_traceable = 168, .ascii_data = 48, .string_data = 72, .string_width_bit = 2,
     .type_shared_keys = 872},
    {.minor = 12, .thread_id = 136, .thread_activation = 56, .activation_frame = 0, .activation_previous = 8,
     .frame_previous = 8, .frame_code = 0, .frame_instruction = 56, .frame_locals = 72, .frame_owner = 70,
     .code_size = 192, .code_first_line = 68, .code_file = 112, .code_name = 120, .code_lines = 136,
     .code_first_traceable = 176, .ascii_data = 40, .string_data = 56, .string_width_bit = 2,
     .type_shared_keys = 880},
    {.minor = 13, .thread_id = 152, .thread_frame = 72,
     .frame_previous = 8, .frame_code = 0, .frame_instruction = 56, .frame_locals = 72, .frame_owner = 70,
     .code_size = 200, .code_first_line = 68, .code_file = 112, .code_name = 120, .code_lines = 136,
     .code_first_traceable = 184, .ascii_data = 40, .string_data = 56, .string_width_bit = 2,
     .type_shared_keys = 880, .values_data = 8},
    {.minor = 13, .thread_id = 152, .longer_header = FREE_THREADED_LONGER_HEADER, .thread_frame = 72,
     .frame_previous = 8, .frame_code = 0, .frame_instruction = 56, .frame_locals = 72, .frame_owner = 70,
     .code_size = 216, .code_first_line = 84, .code_file = 128, .code_name = 136, .code_lines = 152,
     .code_first_traceable = 200, .ascii_data = 56, .string_data = 72, .string_width_bit = 2,
     .type_shared_keys = 896, .values_data = 8},
    {.minor = 14, .thread_id = 152, .thread_frame = 72,
     .frame_previous = 8, .frame_code = 0, .frame_instruction = 56, .frame_locals = 80, .frame_owner = 74,
     .code_size = 208, .code_first_line = 68, .code_file = 112, .code_name = 120, .code_lines = 136,
     .code_first_traceable = 192, .ascii_data = 40, .string_data = 56, .string_width_bit = 2,
     .type_shared_keys = 880, .values_data = 8},
    {.minor = 14, .thread_id = 152, .longer_header = FREE_THREADED_LONGER_HEADER, .thread_frame = 72,
     .frame_previous = 8, .frame_code = 0, .frame_instruction = 56, .frame_locals = 80, .frame_owner = 78,
     .code_size = 232, .code_first_line = 84, .code_file = 128, .code_name = 136, .code_lines = 152,
     .code_first_traceable = 208, .code_copies = 224, .frame_code_copy = 72,
     .ascii_data = 56, .string_data = 72, .string_width_bit = 8, .type_shared_keys = 896, .values_data = 8},
};
// clang-format on

/* Returns the layout of Python 3.`minor` with an object header that is longer by so much, or NULL. */
static inline const struct python_layout *python_layout_of(unsigned long minor, unsigned longer_header)
{
    for (unsigned i = 0; i < sizeof python_layouts / sizeof *python_layouts; i++)
        if (python_layouts[i].minor == minor && python_layouts[i].longer_header == longer_header)
            return &python_layouts[i];
    return NULL;
}

/* Returns by how much this build's object header is longer, given the type of all types, which is its own
 * type. The caller has still to check that a build with the usual header is one. */
static inline unsigned python_longer_header(const char *type_type)
{
    return *(const char *const *)(type_type + OBJECT_TYPE + FREE_THREADED_LONGER_HEADER) == type_type
               ? FREE_THREADED_LONGER_HEADER
               : 0;
}

#endif
