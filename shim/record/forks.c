#include "record/forks.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "loaded/symbols.h"
#include "record/side_stack.h"

enum {
    /* Both sides of a fork give up waiting in the end, since either may hold a lock of the allocator's. */
    MOST_PAUSES = 10000,
};

/* These are the last process that fork() or exec made, and the last that inherited no lock at all. */
static pid_t handled_pid, unburdened_pid;
static bool forked_alone;
static unsigned forking, registering;
static void (*child_handler)(void);

static void wait_until_zero(void *counter)
{
    for (unsigned pauses = 0; __atomic_load_n((unsigned *)counter, __ATOMIC_SEQ_CST) && pauses < MOST_PAUSES;
         pauses++)
        pause_briefly();
}

/* glibc says so from 2.32. */
static bool has_one_thread(void)
{
    static const char unknown = false;
    static void *flag;

    if (!find_in_libc(&flag, "__libc_single_threaded"))
        __atomic_store_n(&flag, (void *)&unknown, __ATOMIC_RELAXED);
    return *(const char *)find_in_libc(&flag, "__libc_single_threaded");
}

static void before_fork(void)
{
    __atomic_add_fetch(&forking, 1, __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&registering, __ATOMIC_SEQ_CST))
        run_on_side_stack(wait_until_zero, &registering);
    __atomic_store_n(&forked_alone, unburdened_pid == getpid() && has_one_thread(), __ATOMIC_RELAXED);
}

static void after_fork(void)
{
    __atomic_sub_fetch(&forking, 1, __ATOMIC_SEQ_CST);
}

static void after_fork_in_child(void)
{
    forking = registering = 0;
    handled_pid = getpid();
    if (forked_alone)
        unburdened_pid = handled_pid;
    child_handler();
}

void forks_watch(void (*in_child)(void))
{
    handled_pid = unburdened_pid = getpid();
    child_handler = in_child;
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

/* Another library's constructor can make a GPU call before ours has run. */
static bool is_this_process(pid_t pid)
{
    return !pid || pid == getpid();
}

bool forks_left_malloc_usable(void)
{
    return is_this_process(handled_pid);
}

/* A child forked in the middle of our atexit() would hang in its exit(). */
bool atexit_if_safe(void (*handler)(void))
{
    if (!is_this_process(unburdened_pid))
        return false;
    __atomic_store_n(&registering, 1, __ATOMIC_SEQ_CST);
    for (unsigned pauses = 0; __atomic_load_n(&forking, __ATOMIC_SEQ_CST) && pauses < MOST_PAUSES; pauses++) {
        __atomic_store_n(&registering, 0, __ATOMIC_SEQ_CST);
        pause_briefly();
        __atomic_store_n(&registering, 1, __ATOMIC_SEQ_CST);
    }
    bool registered = atexit(handler) == 0;
    __atomic_store_n(&registering, 0, __ATOMIC_SEQ_CST);
    return registered;
}
