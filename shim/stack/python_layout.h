/* Where each CPython version keeps what the shim reads, in bytes, on any 64-bit platform.
 * tests/languages/python_layout.c holds these numbers to each version's own headers. */
#ifndef SHIM_PYTHON_LAYOUT_H
#define SHIM_PYTHON_LAYOUT_H

#include <stdint.h>

enum {
    PYTHON_OLDEST = 8,
    PYTHON_NEWEST = 13,
};

/* The same in every version that has them. */
enum {
    OBJECT_TYPE = 8,
    OBJECT_SIZE = 16,
    TYPE_BASIC_SIZE = 32,
    TYPE_FLAGS = 168,
    TYPE_DICT_OFFSET = 288,
    TYPE_HAS_INLINE_VALUES = 1 << 2,
    TYPE_HAS_MANAGED_DICT = 1 << 4,
    BYTES_DATA = 32,
    STRING_STATE = 32,
    STRING_WIDTH_SHIFT = 2,
    STRING_WIDTH_MASK = 7,
    STRING_IS_COMPACT = 1 << 5,
    STRING_IS_ASCII = 1 << 6,
    DICT_KEYS = 32,
    DICT_VALUES = 40,
    MANAGED_DICT = -24,
    MANAGED_VALUES = -32, /* in 3.11 */
    INLINE_VALUES = 16,   /* from 3.13 */
    INSTRUCTION_BYTES = 2,
    OWNED_BY_GENERATOR = 1,
    OWNED_BY_C_STACK = 3,
};

/* An activation is one native call of the evaluator. It runs one Python frame, and from 3.11 that frame's
 * callees too. From 3.10 to 3.12 each has a record on the native stack, and the thread heads their list. */
struct python_layout {
    uint16_t minor;
    uint16_t thread_frame, thread_activation;
    uint16_t activation_frame, activation_previous;
    uint16_t frame_previous, frame_code, frame_instruction, frame_is_entry, frame_owner, frame_locals;
    uint16_t code_size, code_first_line, code_file, code_name, code_lines, code_first_traceable;
    uint16_t ascii_data, string_data;
    uint16_t type_shared_keys, values_data;
};

// clang-format off
static const struct python_layout python_layouts[PYTHON_NEWEST - PYTHON_OLDEST + 1] = {
    {.minor = 8, .thread_frame = 24,
     .frame_previous = 24, .frame_code = 32, .frame_instruction = 104, .frame_locals = 360,
     .code_size = 176, .code_first_line = 40, .code_file = 104, .code_name = 112, .code_lines = 120,
     .ascii_data = 48, .string_data = 72},
    {.minor = 9, .thread_frame = 24,
     .frame_previous = 24, .frame_code = 32, .frame_instruction = 104, .frame_locals = 360,
     .code_size = 176, .code_first_line = 40, .code_file = 104, .code_name = 112, .code_lines = 120,
     .ascii_data = 48, .string_data = 72},
    {.minor = 10, .thread_frame = 24, .thread_activation = 48, .activation_previous = 8,
     .frame_previous = 24, .frame_code = 32, .frame_instruction = 96, .frame_locals = 352,
     .code_size = 176, .code_first_line = 40, .code_file = 104, .code_name = 112, .code_lines = 120,
     .ascii_data = 48, .string_data = 72},
    {.minor = 11, .thread_activation = 56, .activation_frame = 8, .activation_previous = 16,
     .frame_previous = 48, .frame_code = 32, .frame_instruction = 56, .frame_locals = 72,
     .frame_is_entry = 68, .frame_owner = 69,
     .code_size = 184, .code_first_line = 72, .code_file = 112, .code_name = 120, .code_lines = 136,
     .code_first_traceable = 168, .ascii_data = 48, .string_data = 72, .type_shared_keys = 872},
    {.minor = 12, .thread_activation = 56, .activation_frame = 0, .activation_previous = 8,
     .frame_previous = 8, .frame_code = 0, .frame_instruction = 56, .frame_locals = 72, .frame_owner = 70,
     .code_size = 192, .code_first_line = 68, .code_file = 112, .code_name = 120, .code_lines = 136,
     .code_first_traceable = 176, .ascii_data = 40, .string_data = 56, .type_shared_keys = 880},
    {.minor = 13, .thread_frame = 72,
     .frame_previous = 8, .frame_code = 0, .frame_instruction = 56, .frame_locals = 72, .frame_owner = 70,
     .code_size = 200, .code_first_line = 68, .code_file = 112, .code_name = 120, .code_lines = 136,
     .code_first_traceable = 184, .ascii_data = 40, .string_data = 56, .type_shared_keys = 880,
     .values_data = 8},
};
// clang-format on

#endif
