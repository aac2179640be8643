/* Load, first GPU call, fork and end of the traced process. */
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "record/clock.h"
#include "record/definitions.h"
#include "record/forks.h"
#include "record/message.h"
#include "record/open.h"
#include "record/settings.h"
#include "record/side_stack.h"
#include "record/switches.h"

static struct process_state not_started;
struct process_state *process_state = &not_started;

static pid_t loaded_pid;
static uint64_t started_at;
static bool prepared, hears_of_exit, exiting, exited;
static int exit_status;
static struct recorder *latest_recorder; /* outlives the wipe at a fork */
static void (*exit_handler)(void);

void recorder_on_exit(void (*handler)(void))
{
    exit_handler = handler;
}

bool recorder_heard_exit(void)
{
    return __atomic_load_n(&exiting, __ATOMIC_RELAXED);
}

bool recorder_listens_for_exit(void)
{
    return __atomic_load_n(&hears_of_exit, __ATOMIC_RELAXED);
}

static void exit_begins(void)
{
    __atomic_store_n(&exiting, true, __ATOMIC_RELAXED);
    if (exit_handler)
        exit_handler();
}

static void exit_ends(int status, void *unused)
{
    (void)unused;
    if (!exiting)
        exit_begins();
    exit_status = status & 0xff;
    exited = true;
    recorder_end(END_EXITED, exit_status);
}

/* A signal handler may have forked in the middle of a wrapped call, which the child will finish. A ring's
 * file is not mapped in a child, so that call gets blank pages in its place. */
static void stand_in_for_ring(struct ring_header *header)
{
    size_t size = ring_bytes(RING_SLOTS);
    /* Not MAP_FIXED, since another fork handler may have mapped something here. */
    void *pages = mmap(header, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    /* Nobody will pack this ring, so it must have room for any position. */
    if (pages == header)
        header->tail = UINT64_MAX - RING_SLOTS;
    else if (pages != MAP_FAILED)
        munmap(pages, size);
}

static void forget_parent(void)
{
    struct recorder *inherited = latest_recorder;
    int error = errno;

    if (!prepared)
        return;
    *process_state = (struct process_state){0};
    started_at = clock_read(CLOCK_MONOTONIC);
    latest_recorder = NULL;
    if (inherited) {
        trace_file_close(&inherited->output.file);
        folding_forget(&inherited->output.folding);
        inherited->stopped = true;
        if (this_thread.recorder == inherited)
            stand_in_for_ring(inherited->ring.header);
    }
    errno = error;
}

/* A handler registered before main runs after the program's handlers and every library's destructors. */
__attribute__((constructor)) static void loaded(void)
{
    int error = errno;

    loaded_pid = getpid();
    started_at = clock_read(CLOCK_MONOTONIC);
    message_remember_stderr();
    settings_remember();
    current_run();
    on_exit(exit_ends, NULL);
    forks_watch(forget_parent);
    errno = error;
}

static void prepare_process(void)
{
    struct process_state *state = map_pages(sizeof *state);

    prepared = true;
    if (state) {
        madvise(state, sizeof *state, MADV_WIPEONFORK);
        __atomic_store_n(&process_state, state, __ATOMIC_RELEASE);
    }
    __atomic_store_n(&hears_of_exit, atexit_if_safe(exit_begins), __ATOMIC_RELAXED);
}

static void start(struct process_state *state)
{
    /* A setuid program must not make files with its privileges where its caller chooses to stand. */
    struct recorder *recorder =
        getauxval(AT_SECURE) ? NULL : recorder_open(settings()->output, current_run());

    if (!recorder) {
        __atomic_store_n(&state->failed, true, __ATOMIC_RELAXED);
        return;
    }
    define_process(recorder, recorder->pid, loaded_pid && loaded_pid != recorder->pid ? PROCESS_FORKED : 0,
                   started_at ?: clock_read(CLOCK_MONOTONIC));
    define_switches(recorder, environ);
    if (exited)
        recorder_close(recorder, END_EXITED, exit_status);
    latest_recorder = recorder;
    __atomic_store_n(&state->recorder, recorder, __ATOMIC_RELEASE);
}

static void join(void *unused)
{
    static pid_t once;

    (void)unused;
    run_once(&once, prepare_process);
    struct process_state *state = process_state;
    pthread_mutex_lock(&state->start_lock);
    if (!state->recorder && !state->failed)
        start(state);
    pthread_mutex_unlock(&state->start_lock);
    if (state->recorder && state->recorder != this_thread.recorder)
        thread_register(state->recorder);
}

struct recorder *recorder_join(void)
{
    /* The thread is on a side stack and has not joined, so our own start-up has reached a GPU call, through
     * the program's malloc. */
    if (__atomic_load_n(&process_state->failed, __ATOMIC_RELAXED) ||
        (this_thread.on_side_stack && !recorder_if_started()))
        return NULL;
    while (!run_on_side_stack(join, NULL))
        sched_yield();
    return recorder_if_started();
}

struct ending {
    struct recorder *recorder;
    enum process_end end;
    int status;
};

static void close_trace(void *argument)
{
    struct ending *ending = argument;

    if (ending->end != END_OPEN)
        thread_record_all_names(ending->recorder);
    /* A handler that ends the process may have interrupted this thread's own write. */
    this_thread.writing++;
    recorder_close(ending->recorder, ending->end, ending->status);
    this_thread.writing--;
}

void recorder_end(enum process_end end, int status)
{
    struct ending ending = {recorder_if_started(), end, status};

    /* A vfork child shares our memory, and its end is not ours. */
    if (ending.recorder && ending.recorder->pid == getpid())
        run_on_side_stack(close_trace, &ending);
}

struct notice {
    struct recorder *recorder;
    bool blind;
    const char *text;
};

static void write_notice(void *argument)
{
    struct notice *notice = argument;

    message("%s", notice->text);
    define_notice(notice->recorder, notice->blind, notice->text);
}

void recorder_notice(bool blind, const char *text)
{
    struct notice notice = {recorder_get(), blind, text};

    if (notice.recorder)
        run_on_side_stack(write_notice, &notice);
}
