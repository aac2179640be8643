/* The part that runs in the kernel. It copies what a call was given and what it gave back, and knows nothing
 * of what calls mean. It never writes to the target and never makes it wait. */
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "attach/records.h"

/* The kernel lends the helpers that read memory only to programs that may be used under the GPL. */
char licence[] SEC("license") = "Dual MIT/GPL";

/* Only the fields that are read. libbpf finds their places in the running kernel's BTF. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct pt_regs {
    unsigned long di, si, dx, cx, r8, r9, ax, bp, sp;
};
struct ns_common {
    unsigned inum;
};
struct pid_namespace {
    struct ns_common ns;
};
struct upid {
    int nr;
    struct pid_namespace *ns;
};
struct pid {
    unsigned level;
    struct upid numbers[];
};
struct mm_struct {
    unsigned long start_stack;
};
struct thread_struct {
    unsigned long fsbase;
};
struct signal_struct {
    unsigned flags;
};
struct task_struct {
    int exit_code;
    struct mm_struct *mm;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct signal_struct *signal;
    struct thread_struct thread;
};
#pragma clang attribute pop

enum {
    MOST_OPEN_CALLS = 16384,
    MOST_NAMESPACE_LEVELS = 8,
    SIGNAL_GROUP_EXIT = 4,
    STACK_PIECE = 512,
    LEAST_STACK_ROOM = 1024,
};

/* Keeps the compiler from reasoning away a bound that the verifier has to see. */
#define OPAQUE(variable) __asm__ volatile("" : "+r"(variable))

struct call_key {
    __u64 stack_pointer;
    __u32 tid, cookie;
};

struct arguments {
    __u64 words[ARGUMENT_WORDS];
};

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} records SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct probe_state);
} shared_state SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, MOST_FUNCTIONS);
    __type(key, __u32);
    __type(value, struct capture_plan);
} plans SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MOST_OPEN_CALLS);
    __type(key, struct call_key);
    __type(value, struct arguments);
} open_calls SEC(".maps");

static __always_inline struct task_struct *current_task(void)
{
    return (struct task_struct *)bpf_get_current_task();
}

/* Tracer and target may each be in a container. 0 for a task that the tracer cannot see. */
static __noinline __u32 id_of(struct task_struct *task, __u32 namespace_inode)
{
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    __u32 deepest = BPF_CORE_READ(pid, level);
    char *numbers = (char *)pid + bpf_core_field_offset(pid->numbers);

    for (__u32 level = 0; level < MOST_NAMESPACE_LEVELS && level <= deepest; level++) {
        struct upid *number = (struct upid *)(numbers + level * bpf_core_type_size(struct upid));
        if (BPF_CORE_READ(number, ns, ns.inum) == namespace_inode)
            return BPF_CORE_READ(number, nr);
    }
    return 0;
}

/* NULL unless this is a thread of the target, and the recording is on. */
static __always_inline struct probe_state *state_if_wanted(void)
{
    struct probe_state *state = bpf_map_lookup_elem(&shared_state, &(__u32){0});
    struct task_struct *task = current_task();

    if (!state || !state->recording)
        return NULL;
    return id_of(BPF_CORE_READ(task, group_leader), state->namespace_inode) == state->pid ? state : NULL;
}

/* After the first loss everything is only counted: a whole prefix can be judged, a trace with holes cannot.
 */
static __always_inline void *reserve_bytes(struct probe_state *state, __u64 bytes)
{
    void *room = state->lost ? NULL : bpf_ringbuf_reserve(&records, bytes, 0);

    if (!room)
        __sync_fetch_and_add(&state->lost, 1);
    return room;
}

static __always_inline struct probe_record *reserve(struct probe_state *state, __u16 type, __u32 tid,
                                                    __u64 stack_room)
{
    struct probe_record *record = reserve_bytes(state, sizeof *record + stack_room);

    if (!record)
        return NULL;
    record->type = type;
    record->tid = tid;
    record->stack_bytes = 0;
    bpf_get_current_comm(record->name, sizeof record->name);
    return record;
}

/* A wake-up costs the target more than the record does, so the reader mostly comes by its own clock. */
static __always_inline void submit(const struct probe_state *state, void *record)
{
    __u64 waiting = bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA);
    __u64 beyond = waiting - state->wake_at_bytes;

    bpf_ringbuf_submit(record, beyond < 4 * MOST_STACK_BYTES ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

#include "attach/python.bpf.h"

static __always_inline void copy_pointees(struct probe_record *record, const struct capture_plan *plan)
{
    record->unread = 0;
    for (__u32 i = 0; i < MOST_POINTEES && i < plan->pointee_count; i++) {
        __u64 word = plan->pointees[i].word, offset = plan->pointees[i].offset;
        __u64 bytes = plan->pointees[i].bytes, before = word - 1;

        OPAQUE(word);
        OPAQUE(before);
        if (plan->pointees[i].is_array && before < ARGUMENT_WORDS) {
            __u64 given = (__u64)(__u32)record->words[before] * sizeof(__u64);
            bytes = given < bytes ? given : bytes;
        }
        OPAQUE(bytes);
        OPAQUE(offset);
        if (word < ARGUMENT_WORDS && offset <= MOST_POINTEE_OFFSET && bytes <= MOST_POINTEE_BYTES &&
            record->words[word] &&
            bpf_probe_read_user(record->pointees + offset, bytes, (void *)record->words[word]))
            record->unread |= 1 << i;
    }
}

/* The main thread's frames end at its arguments, and another thread's below its control block. */
static __always_inline __u64 stack_bytes_above(__u64 stack_pointer)
{
    struct task_struct *task = current_task();
    __u64 below_arguments = BPF_CORE_READ(task, mm, start_stack) - stack_pointer;
    __u64 below_block = BPF_CORE_READ(task, thread.fsbase) - stack_pointer;
    __u64 bytes = below_arguments < below_block ? below_arguments : below_block;

    return bytes < MOST_STACK_BYTES ? bytes : MOST_STACK_BYTES;
}

static __always_inline void copy_stack(struct probe_record *record, __u64 bytes, __u64 room)
{
    const char *from = (const char *)record->stack_pointer;

    OPAQUE(bytes);
    if (bytes > room)
        return;
    record->stack_bytes = bytes;
    if (bpf_probe_read_user(record->stack, bytes, from) == 0)
        return;
    /* A page is missing, such as one of a large array that was never touched. No piece spans two pages, and
     * those that fail are zeroed. The last reaches up to a piece beyond `room`. */
    __u64 head = -(__u64)from % STACK_PIECE;
    bpf_probe_read_user(record->stack, head, from);
    for (__u64 at = 0; at < room; at += STACK_PIECE)
        bpf_probe_read_user(record->stack + head + at, STACK_PIECE, from + head + at);
}

/* Most calls have fewer, and what lies beyond theirs may be such a missing page. */
static __always_inline void copy_stack_arguments(struct arguments *arguments, __u64 stack_pointer)
{
    const __u64 *from = (const __u64 *)stack_pointer + 1;
    __u64 *to = &arguments->words[REGISTER_WORDS];

    if (bpf_probe_read_user(to, (ARGUMENT_WORDS - REGISTER_WORDS) * sizeof *to, from))
        for (__u32 i = 0; i < ARGUMENT_WORDS - REGISTER_WORDS; i++)
            bpf_probe_read_user(to + i, sizeof *to, from + i);
}

static __always_inline struct capture_plan *plan_of(__u32 cookie)
{
    return bpf_map_lookup_elem(&plans, &(__u32){cookie % MOST_FUNCTIONS});
}

SEC("uprobe")
int call_begins(struct pt_regs *registers)
{
    struct probe_state *state = state_if_wanted();

    if (!state)
        return 0;
    struct call_key key = {registers->sp, id_of(current_task(), state->namespace_inode),
                           bpf_get_attach_cookie(registers)};
    struct arguments arguments = {
        {registers->di, registers->si, registers->dx, registers->cx, registers->r8, registers->r9}};
    const struct capture_plan *plan = plan_of(key.cookie);
    if (!plan)
        return 0;
    if (plan->wants_stack && state->python.code_type)
        copy_python_frames(key.tid, BPF_CORE_READ(current_task(), thread.fsbase));
    /* Any call may have another nested in it, whose stack will lack this return address. */
    __u64 bytes = plan->wants_stack ? stack_bytes_above(key.stack_pointer) : sizeof(__u64);
    __u64 room = LEAST_STACK_ROOM;
    /* The verifier wants each reservation's size to be a constant. */
    while (room < bytes && room < MOST_STACK_BYTES)
        room *= 2;
    struct probe_record *record = reserve(state, PROBE_ENTRY, key.tid, room + STACK_PIECE);
    if (!record)
        return 0;
    copy_stack_arguments(&arguments, key.stack_pointer);
    __builtin_memcpy(record->words, arguments.words, sizeof arguments);
    record->cookie = key.cookie;
    record->stack_pointer = key.stack_pointer;
    record->frame_pointer = registers->bp;
    copy_stack(record, bytes, room);
    copy_pointees(record, plan);
    if (bpf_map_update_elem(&open_calls, &key, &arguments, BPF_ANY))
        __sync_fetch_and_add(&state->lost, 1);
    /* Last, because the copying is not the driver's time. */
    record->time = bpf_ktime_get_ns();
    submit(state, record);
    return 0;
}

SEC("uretprobe")
int call_returns(struct pt_regs *registers)
{
    __u64 time = bpf_ktime_get_ns();
    struct probe_state *state = state_if_wanted();

    if (!state)
        return 0;
    struct call_key key = {registers->sp - sizeof(__u64), id_of(current_task(), state->namespace_inode),
                           bpf_get_attach_cookie(registers)};
    const struct arguments *arguments = bpf_map_lookup_elem(&open_calls, &key);
    const struct capture_plan *plan = plan_of(key.cookie);
    /* The call began before the recording did, or is among the lost. */
    if (!arguments || !plan)
        return 0;
    struct probe_record *record = reserve(state, PROBE_RETURN, key.tid, 0);
    if (record) {
        __builtin_memcpy(record->words, arguments->words, sizeof *arguments);
        record->time = time;
        record->cookie = key.cookie;
        record->stack_pointer = key.stack_pointer;
        record->result = registers->ax;
        copy_pointees(record, plan);
        submit(state, record);
    }
    bpf_map_delete_elem(&open_calls, &key);
    return 0;
}

static __always_inline int report_end(__u16 type)
{
    struct probe_state *state = state_if_wanted();
    struct task_struct *task = current_task();

    if (!state)
        return 0;
    struct probe_record *record = reserve(state, type, id_of(task, state->namespace_inode), 0);
    if (record) {
        record->time = bpf_ktime_get_ns();
        record->result = BPF_CORE_READ(task, exit_code);
        submit(state, record);
    }
    return 0;
}

SEC("raw_tp/sched_process_exit")
int thread_ends(void)
{
    struct task_struct *task = current_task();

    return report_end(BPF_CORE_READ(task, signal, flags) & SIGNAL_GROUP_EXIT ? PROBE_PROCESS_END
                                                                             : PROBE_THREAD_END);
}

SEC("raw_tp/sched_process_exec")
int program_is_replaced(void)
{
    return report_end(PROBE_EXEC);
}
