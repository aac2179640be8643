/* The part of probes.bpf.c that copies the calling thread's Python frames. They stand still while the thread
 * is in the probe. The functions that are not static are so because the verifier then checks each only once.
 */
#ifndef ATTACH_PYTHON_BPF_H
#define ATTACH_PYTHON_BPF_H

enum {
    /* On x86-64, glibc keeps the values of the first thread-specific keys here in a thread's control block.
     */
    FIRST_KEY_VALUE = 0x318,
    KEY_STRIDE = 16,
    KEYS_IN_BLOCK = 32,
    LEAST_TABLE_ROOM = 128,
};

/* Each gives 0 for what cannot be read. */
#define TARGET_VALUE(type, address)                                                                          \
    ({                                                                                                       \
        type value_;                                                                                         \
        bpf_probe_read_user(&value_, sizeof value_, (const void *)(address));                                \
        value_;                                                                                              \
    })
#define TARGET_WORD(address) TARGET_VALUE(__u64, address)

static __always_inline struct copied_string copy_string(const struct python_plan *plan, __u64 string,
                                                        char *text, __u64 room)
{
    __u32 state = TARGET_VALUE(__u32, string + plan->string_state) >> plan->string_width_bit;
    __u16 width = state & plan->string_width_mask;
    __u64 data = string + (state & plan->string_is_ascii ? plan->ascii_data : plan->string_data);
    __u64 bytes = TARGET_WORD(string + plan->object_size) * width;

    if (TARGET_WORD(string + plan->object_type) != plan->string_type || !(state & plan->string_is_compact))
        return (struct copied_string){0};
    bytes = bytes < room ? bytes : room;
    OPAQUE(bytes);
    if (bytes > room || bpf_probe_read_user(text, bytes, (const void *)data))
        return (struct copied_string){0};
    return (struct copied_string){bytes, width};
}

/* In a free-threaded 3.14 each thread but the first runs a copy of the instructions. Returns 0 if another
 * thread has just replaced the list of copies. */
static __always_inline __u64 instructions_of(const struct python_plan *plan, __u64 frame, __u64 code)
{
    __u64 index = plan->code_copies ? TARGET_VALUE(__u32, frame + plan->frame_code_copy) : 0;

    if (!index)
        return code + plan->code_size;
    __u64 copies = TARGET_WORD(code + plan->code_copies);
    __u64 copy = TARGET_WORD(copies + plan->code_copies_data + index * sizeof copy);
    return TARGET_WORD(code + plan->code_copies) == copies ? copy : 0;
}

static __always_inline __u64 copy_frame_itself(const struct python_plan *plan, struct python_record *record,
                                               __u32 tid, __u64 frame)
{
    record->type = PROBE_PYTHON_FRAME;
    record->tid = tid;
    record->address = frame;
    record->owner = TARGET_VALUE(__u8, frame + plan->frame_owner);
    record->is_entry = TARGET_VALUE(__u8, frame + plan->frame_is_entry);
    record->instruction = TARGET_WORD(frame + plan->frame_instruction);
    record->instructions = 0;
    return record->previous = TARGET_WORD(frame + plan->frame_previous);
}

static __always_inline __u64 copy_frame_with_code(struct probe_state *state, __u32 tid, __u64 frame,
                                                  __u64 code, __u64 instructions)
{
    const struct python_plan *plan = &state->python;
    __u64 table = TARGET_WORD(code + plan->code_lines);
    __u64 whole = TARGET_WORD(table + plan->object_size), room = LEAST_TABLE_ROOM;

    /* The verifier wants each reservation's size to be a constant. */
    while (room < whole && room < MOST_TABLE_BYTES)
        room *= 2;
    struct python_record *record = reserve_bytes(state, sizeof *record + room);
    if (!record)
        return 0;
    __u64 previous = copy_frame_itself(plan, record, tid, frame), bytes = whole < room ? whole : room;
    OPAQUE(bytes);
    if (bytes > room || bpf_probe_read_user(record->table, bytes, (const void *)(table + plan->bytes_data)))
        bytes = 0;
    record->table_bytes = bytes;
    record->whole_table_bytes = whole;
    record->instructions = instructions;
    record->first_line = TARGET_VALUE(__s32, code + plan->code_first_line);
    record->first_traceable = TARGET_VALUE(__s32, code + plan->code_first_traceable);
    record->name_copied =
        copy_string(plan, TARGET_WORD(code + plan->code_name), record->name, MOST_NAME_BYTES);
    record->file_copied =
        copy_string(plan, TARGET_WORD(code + plan->code_file), record->file, MOST_FILE_BYTES);
    submit(state, record);
    return previous;
}

/* Makes the record of one frame. Returns its caller's frame, or 0. */
__noinline __u64 copy_python_frame(__u32 tid, __u64 frame)
{
    struct probe_state *state = bpf_map_lookup_elem(&shared_state, &(__u32){0});

    if (!state)
        return 0;
    const struct python_plan *plan = &state->python;
    __u64 code = TARGET_WORD(frame + plan->frame_code) & ~(__u64)plan->reference_tags;
    if (TARGET_WORD(code + plan->object_type) == plan->code_type) {
        __u64 instructions = instructions_of(plan, frame, code) ?: instructions_of(plan, frame, code);
        return copy_frame_with_code(state, tid, frame, code, instructions);
    }
    struct python_record *record = reserve_bytes(state, __builtin_offsetof(struct python_record, first_line));
    if (!record)
        return 0;
    __u64 previous = copy_frame_itself(plan, record, tid, frame);
    submit(state, record);
    return previous;
}

/* Python keeps a thread's state under a thread-specific key, also while the thread is without the GIL. That
 * value is the one which holds the thread's own pthread_t, which is the address of its control block. */
__noinline __u64 find_python_thread(__u64 control_block, __u64 thread_id)
{
    for (__u64 key = 0; key < KEYS_IN_BLOCK; key++) {
        __u64 value = TARGET_WORD(control_block + FIRST_KEY_VALUE + key * KEY_STRIDE);
        if (value && TARGET_WORD(value + thread_id) == control_block)
            return value;
    }
    return 0;
}

/* Makes a record for each of this thread's frames. */
__noinline int copy_python_frames(__u32 tid, __u64 control_block)
{
    const struct probe_state *state = bpf_map_lookup_elem(&shared_state, &(__u32){0});

    if (!state)
        return 0;
    const struct python_plan *plan = &state->python;
    __u64 thread = find_python_thread(control_block, plan->thread_id);
    if (!thread)
        return 0;
    __u64 frame = plan->thread_frame
                      ? TARGET_WORD(thread + plan->thread_frame)
                      : TARGET_WORD(TARGET_WORD(thread + plan->thread_activation) + plan->activation_frame);
    for (__u32 count = 0; frame && count < MOST_PYTHON_RECORDS && count < plan->most_records; count++)
        frame = copy_python_frame(tid, frame);
    return 0;
}

#endif
