#include "record/thread.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "record/clock.h"
#include "record/definitions.h"
#include "record/forks.h"
#include "record/recorder.h"
#include "record/side_stack.h"

static pthread_key_t end_key;
static bool has_end_key;
static void (*register_handler)(struct recorder *recorder);

void thread_on_register(void (*handler)(struct recorder *recorder))
{
    __atomic_store_n(&register_handler, handler, __ATOMIC_RELAXED);
}

static void record_name(struct recorder *recorder, bool even_if_unchanged)
{
    char name[THREAD_NAME_BYTES] = "";

    prctl(PR_GET_NAME, name);
    if (!even_if_unchanged && memcmp(name, this_thread.name, sizeof name) == 0)
        return;
    memcpy(this_thread.name, name, sizeof name);
    define_thread(recorder, this_thread.id, gettid(), name, false);
}

void thread_record_name(struct recorder *recorder)
{
    if (!this_thread.has_own_name)
        record_name(recorder, false);
}

/* A thread may be detached at any time, so this is asked at its end. No other thread ever gets the main
 * one's descriptor, and asking for its attributes would read a file. */
static bool is_joinable(void)
{
    pthread_attr_t attributes;
    int state = PTHREAD_CREATE_DETACHED;

    if (gettid() == getpid() || !forks_left_malloc_usable() ||
        pthread_getattr_np(pthread_self(), &attributes))
        return false;
    pthread_attr_getdetachstate(&attributes, &state);
    pthread_attr_destroy(&attributes);
    return state == PTHREAD_CREATE_JOINABLE;
}

static void describe_end(void *argument)
{
    struct event *end = argument;

    thread_record_name(this_thread.recorder);
    end->handle = is_joinable() ? (uintptr_t)pthread_self() : 0;
}

static void thread_ends(void *unused)
{
    struct recorder *recorder = recorder_if_started();
    struct event end = {.operation = OPERATION_THREAD_END};
    int error = errno;

    (void)unused;
    if (!recorder || recorder != this_thread.recorder)
        return;
    run_on_side_stack(describe_end, &end);
    end.time = clock_now();
    recorder_write(recorder, &end);
    errno = error;
}

static void create_end_key(void)
{
    has_end_key = pthread_key_create(&end_key, thread_ends) == 0;
}

static void read_stack_extent(void)
{
    pthread_attr_t attributes;
    void *low;
    size_t size;

    if (pthread_getattr_np(pthread_self(), &attributes))
        return;
    if (pthread_attr_getstack(&attributes, &low, &size) == 0) {
        this_thread.stack_high = (uintptr_t)low + size;
        this_thread.stack_low = this_thread.stack_high - (size < LARGEST_STACK ? size : LARGEST_STACK);
    }
    pthread_attr_destroy(&attributes);
}

void thread_register(struct recorder *recorder)
{
    static pid_t once;
    void (*handler)(struct recorder *) = __atomic_load_n(&register_handler, __ATOMIC_RELAXED);

    this_thread.working_for = this_thread.waiter = 0;
    this_thread.id = __atomic_add_fetch(&recorder->ids.last_thread, 1, __ATOMIC_RELAXED);
    this_thread.has_own_name = false;
    record_name(recorder, true);
    /* Set before anything that may call malloc, which a program may have built on GPU calls. */
    this_thread.recorder = recorder;
    if (handler)
        handler(recorder);
    run_once(&once, create_end_key);
    /* Both of these may call malloc. A stack whose extent is not known only costs a little time. */
    if (!forks_left_malloc_usable())
        return;
    if (has_end_key)
        pthread_setspecific(end_key, recorder);
    if (!this_thread.stack_high)
        read_stack_extent();
}

static void record_name_of(struct recorder *recorder, int tasks, const char *tid)
{
    char path[NAME_MAX + sizeof "/comm"], name[THREAD_NAME_BYTES + 1];

    snprintf(path, sizeof path, "%s/comm", tid);
    int descriptor = openat(tasks, path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return;
    ssize_t length = read(descriptor, name, THREAD_NAME_BYTES);
    close(descriptor);
    if (length <= 0)
        return;
    name[length - 1] = '\0';
    define_thread(recorder, 0, (pid_t)strtol(tid, NULL, 10), name, false);
}

/* Not opendir: _exit comes here, also from signal handlers, where malloc is forbidden. */
void thread_record_all_names(struct recorder *recorder)
{
    _Alignas(struct dirent64) char entries[4096];
    int tasks = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    ssize_t size;

    if (tasks < 0)
        return;
    while ((size = getdents64(tasks, entries, sizeof entries)) > 0) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            if (entry->d_name[0] != '.')
                record_name_of(recorder, tasks, entry->d_name);
            at += entry->d_reclen;
        }
    }
    close(tasks);
}
