#include "stack/stack.h"

#include <unistd.h>

#include "record/settings.h"
#include "record/side_stack.h"
#include "stack/managed.h"
#include "stack/modules.h"
#include "stack/registers.h"

enum {
    PID_SHIFT = 32,
};

/* The number of threads inside dlclose, with their process's id above it. A forked child has none of those
 * threads, and so starts counting anew. */
static uint64_t unloading;

static void count_unloading(int change)
{
    uint64_t pid = (uint64_t)getpid(), before = __atomic_load_n(&unloading, __ATOMIC_RELAXED), after;

    do {
        int64_t count = (before >> PID_SHIFT == pid ? (int64_t)(uint32_t)before : 0) + change;
        after = pid << PID_SHIFT | (uint64_t)(count > 0 ? count : 0);
    } while (
        !__atomic_compare_exchange_n(&unloading, &before, after, false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED));
}

void stack_before_unload(void)
{
    count_unloading(1);
}

static void forget_unloaded(void *recorder)
{
    managed_forget_unloaded();
    modules_forget_unloaded(recorder);
}

void stack_after_unload(void)
{
    struct recorder *recorder = recorder_if_started();

    if (recorder)
        run_on_side_stack(forget_unloaded, recorder);
    count_unloading(-1);
}

static bool cache_is_usable(const struct recorder *recorder)
{
    return part_belongs_to(&cache_part.part, recorder) &&
           !(uint32_t)__atomic_load_n(&unloading, __ATOMIC_ACQUIRE);
}

_Static_assert(LARGEST_STACK <= CHECK_REACH, "a limit must be below the marks of an offset");

/* How far the cache may read from `frame` without testing: 0 on a stack of unknown extent, such as a fiber's.
 */
static uintptr_t readable_bytes(uintptr_t frame)
{
    if (frame < this_thread.stack_low || frame >= this_thread.stack_high)
        return 0;
    return this_thread.stack_high - frame - (sizeof(uint64_t) - 1);
}

struct capture {
    struct recorder *recorder;
    uintptr_t frame;
    const struct managed_stack *managed; /* NULL for the native stack alone */
    uint64_t result;                     /* the stack's id, above the bits of the runtimes seen in it */
};

static void capture_fully(void *argument)
{
    struct capture *capture = argument;
    struct recorder *recorder = capture->recorder;
    uint64_t epoch = cache_epoch(recorder);
    struct frame frames[STACK_MAX_FRAMES];
    struct walk walk;

    unwind(&walk, capture->frame, settings()->depth);
    modules_locate(recorder, &walk, frames);
    if (capture->managed) {
        capture->result = (uint64_t)managed_define_stack(recorder, &walk, frames, capture->managed)
                          << RUNTIME_BITS;
        return;
    }
    unsigned runtimes = managed_runtimes_in(recorder, &walk);
    capture->result =
        (uint64_t)define_stack(recorder, frames, walk.count, walk.cut) << RUNTIME_BITS | runtimes;
    /* A count that was inherited at a fork would keep the cache out of use for good. */
    if (!cache_is_usable(recorder))
        count_unloading(0);
    /* In a later epoch the table of modules may have dropped this stack's. */
    if (walk.repeatable && capture->result <= UINT32_MAX && cache_is_usable(recorder))
        cache_insert(recorder, epoch, walk.checks, walk.layouts, walk.check_count, (uint32_t)capture->result);
    /* A new call site is a cheap moment to notice that the thread has been named. */
    thread_record_name(recorder);
}

static __attribute__((noinline)) uint64_t capture_slowly(struct recorder *recorder, uintptr_t frame,
                                                         const struct managed_stack *managed)
{
    struct capture capture = {recorder, frame, managed, 0};

    /* Some slow paths call malloc, which a program may have built on GPU calls. */
    if (!this_thread.on_side_stack)
        run_on_side_stack(capture_fully, &capture);
    return capture.result;
}

static uint32_t capture_with_managed(struct recorder *recorder, uintptr_t frame,
                                     const struct managed_stack *managed)
{
    return (uint32_t)(capture_slowly(recorder, frame, managed) >> RUNTIME_BITS);
}

/* On x86-64 it makes no call, so that it has few registers to save. */
struct stack_guess stack_search(struct recorder *recorder, void *const *frame)
{
    uintptr_t origin = registers_origin((uintptr_t)frame);
    uint32_t native = 0;

    if (__builtin_expect(origin && cache_is_usable(recorder), 1))
        native = cache_find(cache_part.cache, origin, readable_bytes(origin));
    bool is_whole = native % (1 << RUNTIME_BITS) == 0 && !this_thread.working_for;
    return (struct stack_guess){__builtin_expect(is_whole, 1) ? native >> RUNTIME_BITS : 0, native};
}

uint32_t stack_complete(struct recorder *recorder, void *const *frame, struct stack_guess guess)
{
    uint64_t native = guess.native;
    uintptr_t origin = native ? 0 : registers_origin((uintptr_t)frame);

    if (origin && cache_is_usable(recorder))
        native = cache_find_carefully(cache_part.cache, origin, readable_bytes(origin));
    if (!native)
        native = capture_slowly(recorder, (uintptr_t)frame, NULL);
    uint32_t id = (uint32_t)(native >> RUNTIME_BITS);
    unsigned runtimes = native % (1 << RUNTIME_BITS);
    if (runtimes)
        id = managed_capture(recorder, id, runtimes, (uintptr_t)frame, capture_with_managed);
    if (this_thread.working_for)
        return managed_join(recorder, id, this_thread.working_for);
    return id;
}
