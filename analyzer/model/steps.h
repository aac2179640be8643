/* Clocks that count a program's work, so that no verdict depends on its speed or its pauses.
 *
 * A thread has taken a step when it allocates after one of its blocks was freed, or after it marked a step.
 * Another thread's mark counts once this one has freed something. So loading takes no steps, and neither does
 * idling. The frees after a thread's last allocation are its clean-up, and are set aside: what it held at the
 * end of its work can then still be told. */
#ifndef ANALYZER_STEPS_H
#define ANALYZER_STEPS_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Programs make and release events while they load, so objects take no steps on the clock of memory. */
enum clock_id {
    MEMORY_CLOCK,
    OBJECT_CLOCK,
    CLOCK_COUNT,
};

enum {
    AGE_CLASSES = 33,
    KEPT_PLAN_RUNS = 16,
    LAST_COMPANION = (1 << 24) - 1,
};

/* It leaves room for one byte of a block's flags. */
struct __attribute__((packed)) birth {
    uint64_t ordinal; /* among its process's creations */
    uint64_t time;
    uint32_t step, process_step;
    uint32_t count_before;   /* of its site's live blocks */
    uint32_t companion : 24; /* 1 + the index of the site whose block the thread last saw freed, or 0 */
};

/* A block that was live at its thread's last allocation and has been freed since. */
struct late_free {
    struct site *site;
    const struct thread_state *thread;
    uint64_t size;
    struct birth born;
    uint32_t free_stack;
    uint32_t range : 31;
    bool went_with_slab : 1; /* or an object with its context; nobody gave it back */
};

struct step_clock {
    uint32_t step, companion;
    bool is_due; /* the next creation begins a step */
    struct late_free *late_frees;
    uint32_t late_count, late_room;
};

struct thread_steps {
    struct step_clock clocks[CLOCK_COUNT];
    uint64_t marked_steps_seen;
    uint64_t launches;       /* of kernels; it may be short by half */
    uint64_t last_ordinal;   /* of its latest creation */
    uint64_t end_ordinal;    /* its process's, when the thread ended */
    uint64_t descriptor;     /* its pthread_t if it ended joinable, or else 0 */
    bool has_costly_objects; /* its launches are then steps on the clock of objects */
    uint32_t open_ranges;
    const char *outer_range, *last_outer_range;
};

/* A failure for want of memory. */
struct shortage {
    uint64_t ordinal; /* its process's count of creations */
    uint64_t size;
    uint32_t stack;
    uint16_t device;
    bool is_of_pool;
};

/* A process's shortages, as far as a fold keeps them. */
struct shortages {
    GArray *first;         /* struct shortage, of those among its first failures; NULL until there is one */
    uint64_t failures;     /* of any kind */
    uint64_t count;        /* without those that a fold left out */
    uint64_t last_ordinal; /* of any shortage */
};

struct process_steps {
    struct shortages shortages;
    /* Any thread's step is one here, and so is a thread's end. The blocks of threads that have ended go by
     * this clock. */
    struct step_clock clock;
    /* The steps that the program marked itself. The last three are counts of creations. */
    uint64_t marked, first_mark, last_mark, longest_marked;
    /* The count of creations at each of the first runs of a plan that came after a new plan. */
    uint64_t plan_runs[KEPT_PLAN_RUNS];
    unsigned plan_run_count;
    bool has_new_plan;
};

struct site_steps {
    uint64_t first_ordinal, last_ordinal;
    /* How many blocks were freed in the course of the work, by age_class(); NULL until one was. */
    uint32_t *lifetimes;
    uint32_t last_free_stack;
    /* How each block compared with the one that the same thread made here before it. */
    const struct thread_state *last_thread;
    uint64_t comparisons, enlargements, halvings, launches_between, most_launches_between;
    uint64_t last_size, last_launches;
    uint64_t first_size, largest_size, most_live;
    /* Each rise of `most_live` adds the `comparisons` so far, so this tells how late those rises came. */
    uint64_t lateness;
    uint64_t last_height; /* the `comparisons` at the last of those rises */
};

/* Returns 0 for an age of 0 steps, 1 for 1, 2 for 2 and 3, 3 for 4 to 7, and so on. */
static inline unsigned age_class(uint32_t steps)
{
    return steps ? 32 - (unsigned)__builtin_clz(steps) : 0;
}

#endif
