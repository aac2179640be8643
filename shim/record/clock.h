/* CLOCK_MONOTONIC at the price of a cycle counter. Each thread extrapolates from its last true reading for a
 * fraction of a millisecond, which also bounds the error where counters disagree between processors. */
#ifndef SHIM_CLOCK_H
#define SHIM_CLOCK_H

#include <time.h>

#include "record/thread.h"

enum {
    CLOCK_WINDOW_TICKS = 1 << 19,
    CLOCK_SCALE_BITS = 32,
};

/* Nanoseconds a tick, times 2^CLOCK_SCALE_BITS. */
extern uint64_t clock_scale __attribute__((visibility("hidden")));

uint64_t clock_anchor(void);

static inline uint64_t clock_read(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static inline uint64_t clock_now(void)
{
#ifdef __x86_64__
    uint64_t ticks = __builtin_ia32_rdtsc() - this_thread.anchor_ticks;

    if (__builtin_expect(ticks >= CLOCK_WINDOW_TICKS, 0))
        return clock_anchor();
    return this_thread.anchor_time +
           (ticks * __atomic_load_n(&clock_scale, __ATOMIC_RELAXED) >> CLOCK_SCALE_BITS);
#else
    return clock_read(CLOCK_MONOTONIC);
#endif
}

#endif
