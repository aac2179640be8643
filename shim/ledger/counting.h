/* What the birth and the end of a block do to the accounts and the clocks. Young blocks and items share these
 * rules, which are inline because they are most of what a young block costs. `class` is always the site's,
 * which the compiler then knows for a young block. */
#ifndef SHIM_LEDGER_COUNTING_H
#define SHIM_LEDGER_COUNTING_H

#include "ledger/state.h"

#define COUNTING_INLINE static inline __attribute__((always_inline))

/* Adds `bytes` to a gauge, and notes a new peak. */
COUNTING_INLINE void raise_gauge(struct ledger *ledger, struct gauge *gauge, uint64_t bytes)
{
    gauge->bytes += bytes;
    if (gauge->bytes > gauge->peak.bytes) {
        gauge->peak.bytes = gauge->bytes;
        moment_set(ledger, gauge->peak.moment);
    }
}

/* Adds a block of memory to its site, its gauges, its thread and that thread's share. */
COUNTING_INLINE void add_bytes(struct ledger *ledger, struct site *site, enum site_class class,
                               struct thread *thread, struct share *share, uint64_t bytes)
{
    site->live_bytes += bytes;
    site->peak_bytes = MAX(site->peak_bytes, site->live_bytes);
#pragma GCC unroll SITE_GAUGES
    for (unsigned i = 0; i < SITE_GAUGES; i++) {
        if (!site->gauges[i])
            break;
        raise_gauge(ledger, site->gauges[i], bytes);
    }
    if (site->history)
        history_note(site->history, ledger->time);
    share->demand += site->is_demand ? bytes : 0;
    thread->bytes += class == SITE_DRIVER_MEMORY ? bytes : 0;
    thread->peak_bytes = MAX(thread->peak_bytes, thread->bytes);
}

/* Undoes add_bytes(). `is_demand` says whether the block still counts in the share. */
COUNTING_INLINE void take_off_bytes(const struct ledger *ledger, struct site *site, enum site_class class,
                                    struct thread *thread, struct share *share, uint64_t bytes,
                                    bool is_demand)
{
    site->live_bytes -= bytes;
#pragma GCC unroll SITE_GAUGES
    for (unsigned i = 0; i < SITE_GAUGES; i++) {
        if (!site->gauges[i])
            break;
        site->gauges[i]->bytes -= bytes;
    }
    /* The peak is only taken before a free, since a block may yet turn out to be a slab. */
    if (share->demand > share->peak_demand) {
        share->peak_demand = share->demand;
        share->peak_ordinal = ledger->ordinal;
    }
    share->demand -= is_demand ? bytes : 0;
    thread->bytes -= class == SITE_DRIVER_MEMORY ? bytes : 0;
}

/* Counts a new block of the site for its thread and that thread's share. */
COUNTING_INLINE void count_creation(const struct site *site, enum site_class class, struct thread *thread,
                                    struct share *share)
{
    share->streams_made += (site->traits & TRAIT_STREAM) != 0;
    share->allocations += class_is_memory(class);
    share->device_allocations += site->on_device;
    thread->allocations += class == SITE_DRIVER_MEMORY;
}

/* Counts a block that the fold leaves out. */
COUNTING_INLINE void count_dropped_block(struct site *site, uint64_t bytes)
{
    site->dropped_count++;
    site->dropped_bytes += bytes;
}

/* Returns the site's count of the blocks that ended at about this age. */
COUNTING_INLINE uint64_t *lifetimes_at(struct site *site, uint32_t age)
{
    return &site->lifetimes[63 ^ __builtin_clzll(2ULL * age + 1)];
}

/* Notes that work goes on by this clock, so that its frees are no longer late. */
COUNTING_INLINE void advance(struct ledger *ledger, struct clock *clock)
{
    if (clock->late_frees)
        steps_age_late_frees(ledger, clock);
    clock->late_count = 0;
    clock->step += clock->is_due;
    clock->is_due = false;
}

/* Returns the thread's clock by which blocks of this class age. */
COUNTING_INLINE struct clock *clock_of(struct thread *thread, enum site_class class)
{
    return &thread->clocks[class_is_memory(class) ? MEMORY_CLOCK : OBJECT_CLOCK];
}

/* Notes how a new block of memory differs from the site's last. */
COUNTING_INLINE void compare_with_last(struct site *site, const struct thread *thread, uint64_t size)
{
    if (site->last_thread == thread->id) {
        uint64_t launches = thread->launches - site->last_launches;
        site->comparisons++;
        site->enlargements += size > site->last_size;
        site->halvings += size < site->last_size / 2;
        site->launches_between += launches != 0;
        site->most_launches_between = MAX(site->most_launches_between, launches);
    }
    site->last_thread = thread->id;
    site->last_size = size;
    site->last_launches = thread->launches;
    site->largest_size = MAX(site->largest_size, size);
}

/* Moves the clocks for a new block of the site, and fills in its birth. Call it before the block counts as
 * live. */
COUNTING_INLINE void note_birth(struct ledger *ledger, struct thread *thread, struct site *site,
                                enum site_class class, uint64_t size, struct birth *birth)
{
    struct clock *clock = clock_of(thread, class);

    if (thread->marked_steps_seen != ledger->marked)
        steps_follow_marks(ledger, thread);
    advance(ledger, &thread->clocks[OBJECT_CLOCK]);
    if (class_is_memory(class)) {
        ledger->clock.is_due |= clock->is_due;
        advance(ledger, clock);
        compare_with_last(site, thread, size);
        thread->last_memory_event = ledger->now;
    } else {
        thread->has_costly_objects |= (site->traits & TRAIT_COSTLY) != 0;
        ledger->has_new_plan |= (site->traits & TRAIT_PLAN) != 0;
    }
    advance(ledger, &ledger->clock);
    if (site->live_count >= site->most_live) {
        site->most_live = site->live_count + 1;
        site->lateness += site->comparisons;
        site->last_height = site->comparisons;
    }
    *birth = (struct birth){.ordinal = site->last_ordinal = thread->last_ordinal = ++ledger->ordinal,
                            .step = clock->step,
                            .process_step = ledger->clock.step,
                            .companion = clock->companion,
                            .count_before = (uint32_t)site->live_count};
}

/* Notes the end of one of the thread's blocks. `keeper` is the clock whose next step will tell its age. */
COUNTING_INLINE void note_death(struct thread *thread, struct site *site, enum site_class class,
                                struct clock *keeper, uint32_t free_stack)
{
    struct clock *objects = &thread->clocks[OBJECT_CLOCK];

    keeper->late_count++;
    site->last_free_stack = free_stack;
    if (site->traits & TRAIT_DRAFT)
        return;
    objects->is_due = keeper->is_due = true;
    clock_of(thread, class)->companion = objects->companion = site->number;
}

#endif
