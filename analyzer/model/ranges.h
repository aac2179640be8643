/* The named stretches of a program's work: which are open, and in which one each block was made.
 *
 * A thread's range covers that thread, and a framework's workers while the thread waits for them. A process's
 * range covers all its threads. Memory follows the open runs and the distinct paths, never the runs. */
#ifndef ANALYZER_RANGES_H
#define ANALYZER_RANGES_H

#include "model/block.h"

struct model;

/* A name in one place: all the runs that have this name and lie inside the same names. */
struct range {
    const char *name;              /* equal names of one job have the same address */
    const struct range *parent;    /* NULL for an outermost one */
    const struct range *outermost; /* which may be itself */
    uint32_t id;                   /* from 1 */
    uint32_t depth;                /* 0 for an outermost one */
    /* The `ordinal` of its latest run, and of the one before. They mean little if several processes ran it.
     */
    uint64_t latest_run, earlier_run;
};

/* What one run did, with the runs inside it. A pool's slabs do not count, since the blocks in them do. */
struct range_use {
    uint64_t allocations, allocated_bytes;
    uint64_t peak_bytes;             /* the most that it added to what was live at its start */
    uint64_t left_count, left_bytes; /* what it made and had not freed by its end */
};

/* What happened between the beginning of a run and that of the next open one. Only range_use.c reads it. */
struct range_stretch {
    struct range_use use; /* without its peak */
    int64_t added;
    /* The most that `added` was, before and since the last block from a driver, which may yet prove to be a
     * slab. The first means nothing unless there was such a block. */
    int64_t earlier_peak, recent_peak;
    bool has_driver_block;
};

/* One run of a range, from its beginning to its end. */
struct range_run {
    const struct range *range;
    struct thread_state *thread; /* that began it */
    uint64_t handle;
    uint64_t start_time;
    uint64_t serial;  /* the model's count of events, when it began */
    uint64_t ordinal; /* its process's count of creations, when it began; its blocks' are higher */
    uint32_t stack;   /* from which it was begun, or 0 */
    bool is_of_process, is_for_profiler;
    /* The rest is set at its end. */
    bool is_unfinished; /* its thread, its process or the trace ended first */
    bool is_outlived;   /* by a later run of its thread or process, so the two do not nest */
    uint64_t end_time;
    struct range_use use; /* zeros unless range_use_start() was called */
    struct range_stretch stretch;
};

/* Ranges that were ended too often or not at all. */
struct range_faults {
    uint64_t extra_ends, missing_ends;
};

/* What the model knows of one process's ranges, from the first of them on. */
struct process_ranges {
    GArray *open;                /* struct range_run: those of the whole process, oldest first */
    uint64_t left_out;           /* the runs that are open but not in `open`, which was full */
    struct thread_state *latest; /* the last thread to begin or end a range that still had one open */
    struct range_faults faults;
    const char *last_ended, *before_extra_end, *first_unended; /* names, for the warnings */
};

struct model_ranges {
    GPtrArray *all; /* struct range by id; NULL until the first one begins */
    GHashTable *index;
    struct range_faults faults;
    GArray *counted; /* range_use.c's entry for each block; NULL unless the runs are measured */
};

/* Returns the range that has this id, which a block's `range` is. It is NULL for 0. */
const struct range *model_range(const struct model *model, uint32_t id);

/* Returns the innermost range in which the call of the present event is made, or NULL. */
const struct range *model_range_of_call(struct model *model, const struct event *event);

/* Returns the names from the outermost range to this one as a new string, with " > " between them. The middle
 * of a long path and the end of a long name are left out. */
char *range_path(const struct range *range);

/* Whether some of a run that has ended lies between --from and --to. */
static inline bool range_run_is_selected(const struct range_run *run)
{
    const struct process *process = run->thread->process->process;

    return run->end_time >= process->from && run->start_time <= process->to;
}

/* Makes the model fill in the `use` of each run that ends. Call it before the replay. */
void range_use_start(struct model *model);

#endif
