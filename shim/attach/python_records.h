/* What the probes and the attach process share about Python's frames. */
#ifndef ATTACH_PYTHON_RECORDS_H
#define ATTACH_PYTHON_RECORDS_H

#include <linux/types.h>

enum {
    MOST_PYTHON_RECORDS = 512,
    MOST_NAME_BYTES = 256,
    MOST_FILE_BYTES = 512,
    MOST_TABLE_BYTES = 32 << 10,
};

/* Where the target keeps what the probes copy, in bytes. stack/python_layout.h explains the names. */
struct python_plan {
    __u64 code_type; /* 0: the target has no Python that can be read */
    __u64 string_type;
    __u16 most_records;
    __u16 object_type, object_size, bytes_data;
    __u16 thread_id, thread_frame, thread_activation, activation_frame;
    __u16 frame_previous, frame_code, frame_instruction, frame_is_entry, frame_owner, frame_code_copy;
    __u16 code_size, code_first_line, code_file, code_name, code_lines, code_first_traceable, code_copies;
    __u16 code_copies_data, reference_tags;
    __u16 string_state, string_width_bit, string_width_mask, string_is_compact, string_is_ascii;
    __u16 ascii_data, string_data;
};

/* How much of a string was copied. Both are 0 if it could not be. */
struct copied_string {
    __u16 bytes, width;
};

/* One frame of a thread, as it was at a call. A thread's frames come innermost first, just before the record
 * of that call's entry. Code may be freed before attach reads this, so the record holds all that names it. */
struct python_record {
    __u16 type; /* it begins as a struct probe_record does */
    __u8 owner, is_entry;
    __u32 tid;
    __u64 address, previous;
    __u64 instruction;  /* the frame's own field: an address from 3.11, and before that a number */
    __u64 instructions; /* where the code begins that this thread runs; 0 if the frame has none */
    /* The record of a frame without code ends here. */
    __s32 first_line, first_traceable;
    __u32 table_bytes, whole_table_bytes;
    struct copied_string name_copied, file_copied;
    char name[MOST_NAME_BYTES], file[MOST_FILE_BYTES];
    __u8 table[];
};

#endif
