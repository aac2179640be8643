#include "record/side_stack.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "record/thread.h"

enum {
    SIDE_STACK_SIZE = 512 << 10,
    GUARD_SIZE = 64 << 10,
    SPARE_STACKS = 8,
    PAUSE_NS = 100 * 1000,
    ONCE_DONE = -1,
};

__thread struct thread this_thread;

/* In switch_stack.S. */
void call_on_stack(void *argument, void (*work)(void *), void *top);

/* The first needs no mapping, so that there is a stack on which to say that memory has run out. */
static _Alignas(16) char first_stack[SIDE_STACK_SIZE];
static char *spare_stacks[SPARE_STACKS] = {first_stack};

void *map_pages(size_t size)
{
    void *pages =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

static char *take_stack(void)
{
    for (unsigned i = 0; i < SPARE_STACKS; i++) {
        char *stack = __atomic_exchange_n(&spare_stacks[i], NULL, __ATOMIC_ACQUIRE);
        if (stack)
            return stack;
    }
    char *stack = map_pages(SIDE_STACK_SIZE);
    if (stack)
        mprotect(stack, GUARD_SIZE, PROT_NONE);
    return stack;
}

static void return_stack(char *stack)
{
    for (unsigned i = stack == first_stack ? 0 : 1; i < SPARE_STACKS; i++) {
        char *empty = NULL;
        if (__atomic_compare_exchange_n(&spare_stacks[i], &empty, stack, false, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED))
            return;
    }
    munmap(stack, SIDE_STACK_SIZE);
}

bool run_on_side_stack(void (*work)(void *), void *argument)
{
    int error = errno, cancel_state;
    sigset_t all, before;

    if (this_thread.on_side_stack) {
        work(argument);
        errno = error;
        return true;
    }
    sigfillset(&all);
    /* The kernel kills a process that blocks the signal with which a seccomp filter traps a call. */
    sigdelset(&all, SIGSYS);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    this_thread.on_side_stack = true;
    char *stack = take_stack();
    if (stack) {
        call_on_stack(argument, work, stack + SIDE_STACK_SIZE);
        return_stack(stack);
    }
    this_thread.on_side_stack = false;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_setcancelstate(cancel_state, NULL);
    errno = error;
    return stack != NULL;
}

void pause_briefly(void)
{
    nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
}

/* While the work is being done, the state is the id of the process that does it. */
void run_once(pid_t *state, void (*work)(void))
{
    pid_t seen;

    while ((seen = __atomic_load_n(state, __ATOMIC_ACQUIRE)) != ONCE_DONE) {
        if (seen == getpid()) {
            pause_briefly();
        } else if (__atomic_compare_exchange_n(state, &seen, getpid(), false, __ATOMIC_ACQUIRE,
                                               __ATOMIC_RELAXED)) {
            work();
            __atomic_store_n(state, ONCE_DONE, __ATOMIC_RELEASE);
        }
    }
}

void absorb_write_signal(int error)
{
    sigset_t raised;

    if (error != EFBIG && error != EPIPE)
        return;
    sigemptyset(&raised);
    sigaddset(&raised, error == EFBIG ? SIGXFSZ : SIGPIPE);
    sigtimedwait(&raised, NULL, &(struct timespec){0});
}
