/* CLOCK_MONOTONIC at the price of a cycle counter. Each thread extrapolates from its last true reading for a
 * fraction of a millisecond, which also bounds the error where counters disagree between processors.
 *
 * A thread can turn its counter off with PR_SET_TSC, and its new threads and children inherit that. Reading
 * the counter then raises SIGSEGV, also inside libc's clock_gettime, so such a thread asks the kernel for the
 * time. */
#ifndef SHIM_CLOCK_H
#define SHIM_CLOCK_H

#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "gputrace/packing.h"
#include "record/thread.h"

enum {
    CLOCK_WINDOW_TICKS = 1 << 19,
    CLOCK_SCALE_BITS = 32,
};

/* Nanoseconds a tick, times 2^CLOCK_SCALE_BITS. */
extern uint64_t clock_scale __attribute__((visibility("hidden")));

/* Returns a true reading in nanoseconds, and makes it the one that the thread extrapolates from. */
uint64_t clock_anchor(void);

/* Sets what the calling thread believes about its counter. With COUNTER_UNKNOWN it will ask the kernel. */
static inline void clock_assume(enum counter_state state)
{
    this_thread.counter_state = (uint8_t)state;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    this_thread.anchor_ticks = 0;
}

/* Asks the kernel about the calling thread's counter, and keeps errno. A kernel that cannot say has no
 * switch. */
static inline enum counter_state clock_counter_state(void)
{
    int error = errno, setting = PR_TSC_ENABLE;

    syscall(SYS_prctl, PR_GET_TSC, &setting, 0, 0, 0);
    errno = error;
    return setting == PR_TSC_SIGSEGV ? COUNTER_OFF : COUNTER_ON;
}

/* Returns the time of `clock` in nanoseconds, on a thread whose counter is in `state`. */
static inline uint64_t clock_read_with(clockid_t clock, enum counter_state state)
{
    struct timespec now = {0};

    if (state == COUNTER_ON)
        clock_gettime(clock, &now);
    else
        syscall(SYS_clock_gettime, clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Returns the time of `clock` in nanoseconds. It costs a system call, so events use clock_now(). */
static inline uint64_t clock_read(clockid_t clock)
{
    return clock_read_with(clock, clock_counter_state());
}

/* Returns the time of CLOCK_MONOTONIC in nanoseconds. */
static inline uint64_t clock_now_exactly(void)
{
#ifdef __x86_64__
    if (__builtin_expect(this_thread.anchor_ticks != 0, 1)) {
        uint64_t ticks = __builtin_ia32_rdtsc() - this_thread.anchor_ticks;
        if (__builtin_expect(ticks < CLOCK_WINDOW_TICKS, 1))
            return this_thread.anchor_time +
                   (ticks * __atomic_load_n(&clock_scale, __ATOMIC_RELAXED) >> CLOCK_SCALE_BITS);
    }
#endif
    return clock_anchor();
}

/* Returns that time in whole ticks of the trace. Anything finer is noise, and would be a third of its size.
 */
static inline uint64_t clock_now(void)
{
    return clock_now_exactly() / TICK_NANOSECONDS * TICK_NANOSECONDS;
}

/* Returns once the present tick is over, so that what follows has a later time. A clock that stands still is
 * not waited for. */
static inline void clock_await_tick(void)
{
    enum {
        MOST_READINGS = 1000
    };
    uint64_t now = clock_now();

    for (unsigned readings = 0; readings < MOST_READINGS && clock_now() <= now; readings++)
        continue;
}

#endif
