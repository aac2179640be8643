/* A run of survivors, and the plain facts about it that the rules on trends ask for. */
#ifndef ANALYZER_RUN_H
#define ANALYZER_RUN_H

#include "detect/survivors.h"

/* Survivors, oldest first. They are one thread's unless said otherwise. */
struct run {
    const survivor_list *list;
    guint first, count;
    uint64_t widest_gap; /* between two neighbours, in creations of their process */
    guint size_count;    /* how many different sizes the blocks have */
};

/* Returns the run of a list's `count` survivors from `first` on, which it reads once. */
struct run run_of(const survivor_list *list, guint first, guint count);
/* Returns the run from `first` on of one thread's survivors, in a list that is sorted by thread. */
struct run run_of_thread(const survivor_list *list, guint first);

/* Returns the survivor at `index`. The oldest is 0. */
static inline __attribute__((always_inline)) struct survivor member_of(struct run run, guint index)
{
    return survivor_in(run.list, run.first + index);
}

/* Returns the last survivor. A run is never empty. */
static inline struct survivor newest_of(struct run run)
{
    return member_of(run, run.count - 1);
}

/* Returns the clock of its thread by which the survivor ages. */
static inline const struct step_clock *survivor_clock(const struct survivor *survivor)
{
    return &survivor->thread->steps.clocks[site_clock(survivor->site)];
}

/* Returns the step that the run's thread has reached. */
uint32_t run_step_now(struct run run);
/* Whether nine blocks in ten have the size of the one in the middle. */
bool run_is_mostly_one_size(struct run run);
/* Whether each block is larger than the one before, and the last at least twice the first. */
bool run_ascends(struct run run);
/* If no size comes twice, although chance would have repeated some, returns how many sizes their range has. A
 * cache by size looks like that. Returns 0 otherwise. */
uint64_t run_sizes_to_choose_from(struct run run);
/* Whether the sizes differ, and come round in a fixed order, as those of a model's layers do. */
bool run_has_layers(struct run run);
/* Whether kernels ran between most of the blocks, as they do in a loop of work and seldom while loading. */
bool run_has_launches_between(struct run run);
/* Returns how many kernels the thread has launched since the line's last block. */
uint64_t run_launches_after(struct run run);
/* Whether the thread has gone on creating things for as long as the widest gap since the newest block. */
bool run_thread_has_moved_on(struct run run);

#endif
