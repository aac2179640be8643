/* All that the probes in the kernel and the attach process share. */
#ifndef ATTACH_RECORDS_H
#define ATTACH_RECORDS_H

#include <linux/types.h>

#include "attach/python_records.h"

enum {
    /* A call's arguments as x86-64 passes them: six registers, then the words above the return address. */
    REGISTER_WORDS = 6,
    ARGUMENT_WORDS = 14,
    MOST_POINTEES = 4,
    MOST_POINTEE_BYTES = 512,
    MOST_POINTEE_OFFSET = 640,
    POINTEE_ROOM = MOST_POINTEE_OFFSET + MOST_POINTEE_BYTES,
    MOST_STACK_BYTES = 32 << 10,
    THREAD_NAME_SIZE = 16,
    /* A probe's cookie is the number of its function, with that of its library above. */
    MOST_FUNCTIONS = 512,
};

/* Memory behind a pointer argument, which is copied when the call begins and again when it returns. */
struct pointee {
    __u16 word;
    __u16 offset; /* in a record's `pointees` */
    __u16 bytes;
    __u16 is_array; /* of handles, as many as the argument before it says */
};

struct capture_plan {
    __u32 wants_stack;
    __u32 pointee_count;
    struct pointee pointees[MOST_POINTEES];
};

enum probe_record_type {
    PROBE_ENTRY,
    PROBE_RETURN,
    PROBE_THREAD_END,
    PROBE_PROCESS_END, /* one for each thread that is left */
    PROBE_EXEC,
    PROBE_PYTHON_FRAME, /* a struct python_record */
};

struct probe_record {
    __u16 type;
    __u16 unread; /* a bit for each pointee that was not in memory */
    __u32 tid;
    __u64 time;
    __u64 stack_pointer; /* at the entry, where it points to the return address */
    __u64 frame_pointer;
    __u64 result; /* of the call, or the wait status of the thread */
    __u32 cookie;
    __u32 stack_bytes;
    char name[THREAD_NAME_SIZE];
    __u64 words[ARGUMENT_WORDS];
    __u8 pointees[POINTEE_ROOM];
    __u8 stack[];
};

/* Mapped into both. */
struct probe_state {
    __u64 lost;
    __u64 wake_at_bytes;
    __u32 namespace_inode; /* of the pid namespace in which `pid` and every tid count */
    __u32 pid;
    __u32 recording;
    struct python_plan python;
};

#endif
