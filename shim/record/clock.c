#include "record/clock.h"

#ifdef __x86_64__

enum {
    /* Long enough that the gap between reading the two clocks is a small error in the rate. */
    CALIBRATION_NS = 2 * 1000 * 1000,
    UNDISTURBED_TICKS = 2000,
};

uint64_t clock_scale;

/* The rate is measured once, between the first reading and the first that is CALIBRATION_NS later. */
static void calibrate(uint64_t ticks, uint64_t time)
{
    static uint64_t claimed, first_ticks, first_time;

    if (!__atomic_exchange_n(&claimed, 1, __ATOMIC_RELAXED)) {
        first_ticks = ticks;
        __atomic_store_n(&first_time, time, __ATOMIC_RELEASE);
    }
    uint64_t since = __atomic_load_n(&first_time, __ATOMIC_ACQUIRE);
    if (since && time > since + CALIBRATION_NS && ticks > first_ticks) {
        unsigned __int128 scaled = (unsigned __int128)(time - since) << CLOCK_SCALE_BITS;
        __atomic_store_n(&clock_scale, (uint64_t)(scaled / (ticks - first_ticks)), __ATOMIC_RELAXED);
    }
}

static uint64_t read_with_counter(void)
{
    uint64_t before = __builtin_ia32_rdtsc();
    uint64_t time = clock_read_with(CLOCK_MONOTONIC, COUNTER_ON);
    uint64_t ticks = __builtin_ia32_rdtsc();

    if (ticks - before > UNDISTURBED_TICKS)
        return time;
    if (!__atomic_load_n(&clock_scale, __ATOMIC_RELAXED)) {
        calibrate(ticks, time);
        return time;
    }
    this_thread.anchor_time = time;
    this_thread.anchor_ticks = ticks;
    return time;
}

#endif

uint64_t clock_anchor(void)
{
    if (this_thread.counter_state == COUNTER_UNKNOWN)
        clock_assume(clock_counter_state());
#ifdef __x86_64__
    if (this_thread.counter_state == COUNTER_ON)
        return read_with_counter();
#endif
    return clock_read_with(CLOCK_MONOTONIC, this_thread.counter_state);
}
