/* A wrapper does part of its work before the real call and part after it, and other threads' calls fall in
 * between. So each of the target's threads is a coroutine here. An entry record starts the wrapper; the
 * stand-in for the real function waits for the matching return record, and replays nested calls meanwhile. */
#include "attach/replay.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "attach/coroutine.h"
#include "attach/python_frames.h"
#include "attach/signatures.h"
#include "attach/unwind.h"
#include "link/hooks.h"
#include "record/clock.h"
#include "record/definitions.h"
#include "record/side_stack.h"
#include "stack/stack.h"

enum {
    /* As deep as the kernel nests return probes. */
    MOST_NESTED_CALLS = 64,
    COROUTINE_STACK_BYTES = 4 << 20,
};

struct open_call {
    struct open_call *outer;
    unsigned depth;
    uint32_t cookie;
    struct diversion diversion;
    uint64_t words[ARGUMENT_WORDS]; /* with pointers turned to `pointees` */
    _Alignas(16) uint8_t pointees[POINTEE_ROOM];
    struct unwound stack;
    uint32_t stack_with_python; /* 0 if the thread has no Python frames */
};

struct replayed_thread {
    char name[THREAD_NAME_SIZE];
    struct thread shim; /* its this_thread, while another is being replayed */
    struct open_call *innermost;
    void *coroutine;
    char *stack;
};

static struct {
    struct target *target;
    GHashTable *threads;
    struct replayed_thread *thread;
    const struct probe_record *record;
    void *reader;
    enum process_end end;
    int status;
} replay;

/* The shim's clock, stacks and recorder, as the wrappers see them. */

static struct process_state state;
struct process_state *process_state = &state;
uint64_t clock_scale;

/* No thread is ever anchored, so every reading comes here. */
uint64_t clock_anchor(void)
{
    return replay.record->time;
}

struct stack_guess stack_search(struct recorder *recorder, void *const *frame)
{
    (void)recorder, (void)frame;
    return (struct stack_guess){0};
}

uint32_t stack_complete(struct recorder *recorder, void *const *frame, struct stack_guess guess)
{
    const struct open_call *call = replay.thread->innermost;

    (void)frame, (void)guess;
    return call->stack_with_python
               ?: define_stack(recorder, call->stack.frames, call->stack.count, call->stack.cut);
}

struct recorder *recorder_join(void)
{
    return state.recorder;
}

static const struct probe_record *next_record(void)
{
    coroutine_switch(&replay.thread->coroutine, replay.reader);
    return replay.record;
}

static void notice_once(const struct open_call *call, bool blind, const char *what)
{
    static bool noticed[MOST_FUNCTIONS][2];
    unsigned function = call->cookie % MOST_FUNCTIONS;

    if (noticed[function][blind])
        return;
    noticed[function][blind] = true;
    g_autofree char *text = g_strdup_printf("%s: %s", signature_of(function)->symbol, what);
    recorder_notice(blind, text);
}

/* A probe cannot wait for a page to come in. What was not in memory has not just been written either, so it
 * is as good when read now. */
static void take_pointees(struct open_call *call, const struct probe_record *record)
{
    const struct capture_plan *plan = &signature_of(call->cookie % MOST_FUNCTIONS)->plan;

    for (unsigned i = 0; i < plan->pointee_count; i++) {
        const struct pointee *pointee = &plan->pointees[i];
        uint8_t *copy = call->pointees + pointee->offset;
        uint64_t address = record->words[pointee->word];
        if (!address)
            continue;
        memcpy(copy, record->pointees + pointee->offset, pointee->bytes);
        if ((record->unread >> i & 1) &&
            pread(replay.target->memory, copy, pointee->bytes, (off_t)address) <= 0)
            notice_once(call, false, "an argument could not be read, so a size may be wrong");
        call->words[pointee->word] = (uintptr_t)copy;
    }
}

static void shorten_arrays(struct open_call *call, const struct signature *signature)
{
    for (unsigned i = 0; i < signature->plan.pointee_count; i++) {
        const struct pointee *pointee = &signature->plan.pointees[i];
        unsigned most = pointee->bytes / sizeof(uint64_t);
        if (!pointee->is_array || !call->words[pointee->word] ||
            (uint32_t)call->words[pointee->word - 1] <= most)
            continue;
        call->words[pointee->word - 1] = most;
        notice_once(call, true, "a list of handles was too long for attach to copy, and its end is not seen");
    }
}

static void replay_call(const struct probe_record *record);

/* It needs no arguments: the wrapper's outputs point into the open call. */
static uint64_t real_function(void)
{
    struct open_call *call = replay.thread->innermost;
    const struct signature *signature = signature_of(call->cookie % MOST_FUNCTIONS);
    const struct probe_record *record;

    while ((record = next_record())->type == PROBE_ENTRY)
        replay_call(record);
    take_pointees(call, record);
    if ((int)record->result == 0 && signature->probed->overhear)
        signature->probed->overhear(signature->index, call->words, signature->parameter_count);
    return record->result;
}

void *hook_link(struct hook *hook, unsigned entry)
{
    (void)hook, (void)entry;
    return real_function;
}

/* Passing the same registers and stack words makes the same call, whatever its parameters' types. */
static void call_wrapper(const struct signature *signature, const uint64_t *word)
{
    void (*wrapper)(uint64_t, ...) = signature->api->entry_point(signature->index, ENTRY_COUNT - 1);

    _Static_assert(ARGUMENT_WORDS == 14, "all are passed");
    wrapper(word[0], word[1], word[2], word[3], word[4], word[5], word[6], word[7], word[8], word[9],
            word[10], word[11], word[12], word[13]);
}

static void replay_call(const struct probe_record *record)
{
    struct replayed_thread *thread = replay.thread;
    const struct signature *signature = signature_of(record->cookie % MOST_FUNCTIONS);
    struct open_call call;

    call.outer = thread->innermost;
    call.depth = call.outer ? call.outer->depth + 1 : 1;
    call.cookie = record->cookie;
    call.diversion.outer = call.outer ? &call.outer->diversion : NULL;
    memcpy(call.words, record->words, sizeof call.words);
    take_pointees(&call, record);
    shorten_arrays(&call, signature);
    unwind_record(replay.target, record, &call.diversion, &call.stack);
    call.stack_with_python = signature->plan.wants_stack ? python_stack_of(record, &call.stack) : 0;
    thread->innermost = &call;
    if (signature->index < signature->api->hook_count)
        call_wrapper(signature, call.words);
    else
        real_function();
    thread->innermost = call.outer;
}

static void replay_thread(void)
{
    for (const struct probe_record *record = replay.record;; record = next_record())
        replay_call(record);
}

/* Forgets any open calls. They hold nothing but the coroutine's stack. */
static void start_coroutine(struct replayed_thread *thread)
{
    thread->coroutine = coroutine_create(thread->stack + COROUTINE_STACK_BYTES, replay_thread);
    thread->innermost = NULL;
    thread->shim.in_runtime = false;
    thread->shim.forwarding = 0;
}

static void free_thread(void *data)
{
    struct replayed_thread *thread = data;

    munmap(thread->stack, COROUTINE_STACK_BYTES);
    g_free(thread);
}

static struct replayed_thread *add_thread(uint32_t tid)
{
    struct replayed_thread *thread = g_new0(struct replayed_thread, 1);

    thread->stack = map_pages(COROUTINE_STACK_BYTES);
    if (!thread->stack)
        g_error("out of memory");
    thread->shim = (struct thread){.recorder = state.recorder, .id = ++state.recorder->ids.last_thread};
    start_coroutine(thread);
    g_hash_table_insert(replay.threads, GUINT_TO_POINTER(tid), thread);
    return thread;
}

static bool is_same_call(const struct open_call *call, const struct probe_record *record)
{
    return call && call->cookie == record->cookie && call->diversion.place == record->stack_pointer;
}

/* A longjmp out of a callback leaves a call that never returns. */
static bool has_left(const struct open_call *call, const struct probe_record *entry)
{
    return call && (entry->stack_pointer > call->diversion.place || is_same_call(call, entry) ||
                    call->depth == MOST_NESTED_CALLS);
}

static void resume(struct replayed_thread *thread, const struct probe_record *record)
{
    if (record->type == PROBE_RETURN && !is_same_call(thread->innermost, record))
        return;
    if (record->type == PROBE_ENTRY && has_left(thread->innermost, record))
        start_coroutine(thread);
    replay.thread = thread;
    this_thread = thread->shim;
    coroutine_switch(&replay.reader, thread->coroutine);
    thread->shim = this_thread;
}

static void end_thread(struct replayed_thread *thread, const struct probe_record *record)
{
    this_thread = thread->shim;
    recorder_write(state.recorder, &(struct event){.operation = OPERATION_THREAD_END, .time = record->time});
    for (const struct api *const *api = apis; *api; api++) {
        const struct probed_api *probed = probed_api_of(*api);
        if (probed && probed->forget_thread)
            probed->forget_thread();
    }
    g_hash_table_remove(replay.threads, GUINT_TO_POINTER(record->tid));
}

static void end_process(const struct probe_record *record)
{
    int status = (int)record->result;

    if (record->type == PROBE_EXEC)
        replay.end = END_EXEC;
    else
        replay.end = WIFSIGNALED(status) ? END_DIED : END_EXITED;
    replay.status = WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

void replay_record(const struct probe_record *record)
{
    struct replayed_thread *thread = g_hash_table_lookup(replay.threads, GUINT_TO_POINTER(record->tid));
    bool is_new = !thread;

    /* The same pid goes on, with another program. */
    if (replay.end == END_EXEC)
        return;
    if (record->type == PROBE_PYTHON_FRAME) {
        python_take_frame((const struct python_record *)record);
        return;
    }
    if (record->type == PROBE_PROCESS_END || record->type == PROBE_EXEC) {
        end_process(record);
        return;
    }
    if (is_new && record->type != PROBE_ENTRY)
        return;
    thread = thread ?: add_thread(record->tid);
    if (is_new || strncmp(thread->name, record->name, sizeof thread->name) != 0) {
        g_strlcpy(thread->name, record->name, sizeof thread->name);
        define_thread(state.recorder, thread->shim.id, (pid_t)record->tid, thread->name, false);
    }
    replay.record = record;
    if (record->type == PROBE_THREAD_END)
        end_thread(thread, record);
    else
        resume(thread, record);
}

void replay_begin(struct target *target, struct recorder *recorder)
{
    state.recorder = recorder;
    replay.target = target;
    replay.threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread);
}

enum process_end replay_end(int *status)
{
    *status = replay.status;
    return replay.end;
}
