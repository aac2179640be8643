#include "stack/stack.h"

#include <time.h>

#include "record/aside.h"
#include "record/settings.h"
#include "stack/managed.h"
#include "stack/modules.h"
#include "stack/unwind.h"

enum {
    PAUSE_NS = 100 * 1000,
    /* Both sides of a fork give up waiting in the end, since either may hold the loader's lock. */
    MOST_PAUSES = 10000,
    RUNTIME_SHIFT = 32, /* a remembered stack is its id, with the runtimes seen in it above that */
};

static unsigned unloading, unwinding, forking;

static void wait_until_zero(const unsigned *counter)
{
    for (unsigned pauses = 0; __atomic_load_n(counter, __ATOMIC_SEQ_CST) && pauses < MOST_PAUSES; pauses++)
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
}

static void wait_for_unwinders(void *unused)
{
    (void)unused;
    wait_until_zero(&unwinding);
}

void stack_before_fork(void)
{
    __atomic_add_fetch(&forking, 1, __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&unwinding, __ATOMIC_SEQ_CST))
        run_aside(wait_for_unwinders, NULL);
}

void stack_after_fork(void)
{
    __atomic_sub_fetch(&forking, 1, __ATOMIC_SEQ_CST);
}

void stack_after_fork_in_child(void)
{
    forking = unwinding = 0;
}

static void keep_forks_out(void)
{
    for (bool waited = false;; waited = true) {
        __atomic_add_fetch(&unwinding, 1, __ATOMIC_SEQ_CST);
        if (!__atomic_load_n(&forking, __ATOMIC_SEQ_CST) || waited)
            return;
        __atomic_sub_fetch(&unwinding, 1, __ATOMIC_SEQ_CST);
        wait_until_zero(&forking);
    }
}

static void let_forks_in(void)
{
    __atomic_sub_fetch(&unwinding, 1, __ATOMIC_SEQ_CST);
}

void stack_before_unload(void)
{
    __atomic_add_fetch(&unloading, 1, __ATOMIC_SEQ_CST);
}

static void forget_unloaded(void *argument)
{
    struct recorder *recorder = argument;

    keep_forks_out();
    unwind_forget_code();
    managed_forget_unloaded();
    if (modules_one_was_unloaded(recorder) && recorder->stack_cache) {
        pthread_mutex_lock(&recorder->tables_lock);
        cache_forget_all(recorder->stack_cache);
        pthread_mutex_unlock(&recorder->tables_lock);
    }
    let_forks_in();
}

void stack_after_unload(void)
{
    struct recorder *recorder = recorder_if_started();

    if (recorder)
        run_aside(forget_unloaded, recorder);
    else
        unwind_forget_code();
    __atomic_sub_fetch(&unloading, 1, __ATOMIC_SEQ_CST);
}

/* How far the cache may read from `frame`: 0 on a stack of unknown extent, such as a fiber's. */
static uint32_t readable_bytes(const struct recorder *recorder, uintptr_t frame)
{
    if (frame < this_thread.stack_low || frame >= this_thread.stack_high || !recorder->stack_cache ||
        __atomic_load_n(&unloading, __ATOMIC_ACQUIRE))
        return 0;
    uintptr_t bytes = this_thread.stack_high - frame - (sizeof(uint64_t) - 1);
    return bytes < CHECK_END ? (uint32_t)bytes : CHECK_END;
}

struct capture {
    struct recorder *recorder;
    uintptr_t frame;
    const struct managed_stack *managed; /* NULL for the native stack alone */
    uint64_t result;
};

static void capture_fully(void *argument)
{
    struct capture *capture = argument;
    struct recorder *recorder = capture->recorder;
    struct frame frames[STACK_MAX_FRAMES];
    struct walk walk;

    unwind_prepare();
    keep_forks_out();
    if (__atomic_load_n(&unloading, __ATOMIC_ACQUIRE))
        unwind_forget_code();
    walk.frame = capture->frame;
    walk.repeatable = readable_bytes(recorder, capture->frame);
    unwind(&walk, settings()->depth);
    modules_locate(recorder, walk.addresses, walk.count, frames);
    uint64_t runtimes = capture->managed ? 0 : managed_runtimes_in(recorder, &walk);
    let_forks_in();
    if (capture->managed) {
        capture->result = managed_define_stack(recorder, &walk, frames, capture->managed);
        return;
    }
    capture->result = define_stack(recorder, frames, walk.count, walk.cut) | runtimes << RUNTIME_SHIFT;
    if (walk.repeatable) {
        pthread_mutex_lock(&recorder->tables_lock);
        cache_insert(recorder->stack_cache, walk.checks, walk.check_count, capture->result);
        pthread_mutex_unlock(&recorder->tables_lock);
    }
    /* A new call site is a cheap moment to notice that the thread has been named. */
    thread_record_name(recorder);
}

static __attribute__((noinline)) uint64_t capture_aside(struct recorder *recorder, uintptr_t frame,
                                                        const struct managed_stack *managed)
{
    struct capture capture = {recorder, frame, managed, 0};

    /* The loader and the unwinder call malloc, which a program may have built on GPU calls. */
    if (!this_thread.aside)
        run_aside(capture_fully, &capture);
    return capture.result;
}

static uint32_t capture_with_managed(struct recorder *recorder, uintptr_t frame,
                                     const struct managed_stack *managed)
{
    return (uint32_t)capture_aside(recorder, frame, managed);
}

uint32_t stack_capture(struct recorder *recorder, void *const *frame)
{
    uint32_t limit = readable_bytes(recorder, (uintptr_t)frame);
    uint64_t native = limit ? cache_find(recorder->stack_cache, (uintptr_t)frame, limit) : 0;

    native = native ?: capture_aside(recorder, (uintptr_t)frame, NULL);
    if (native >> RUNTIME_SHIFT)
        return managed_capture(recorder, (uint32_t)native, native >> RUNTIME_SHIFT, (uintptr_t)frame,
                               capture_with_managed);
    return (uint32_t)native;
}
