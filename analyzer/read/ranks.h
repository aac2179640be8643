/* A process's place in a parallel job, from the variables that its launcher set. */
#ifndef ANALYZER_RANKS_H
#define ANALYZER_RANKS_H

#include "read/job.h"
#include "text/units.h"

enum {
    LARGEST_WORLD = 1 << 24,
};

struct rank {
    bool is_known; /* if not, the rest is empty */
    uint32_t number;
    uint32_t world_size;   /* 0: not known */
    char launch[96];       /* tells one launch of a job from another; empty if the launcher gives no name */
    bool launch_is_unique; /* the next launch has another name, even in the same allocation */
};

/* Returns the rank that the process's settings show. A process that is alone in its world has none. */
struct rank rank_of(const struct process *process);
/* Gives a process without settings those that show `rank`. */
void rank_assign(struct job *job, struct process *process, const struct rank *rank);

/* Returns "rank 3 (pid 12)", or for use inside brackets "rank 3, pid 12". Without a rank it is "pid 12". */
struct short_text format_process(const struct process *process, bool is_in_brackets);
#define PROCESS_TEXT(process) (format_process(process, false).text)
#define BRACKETED_PROCESS_TEXT(process) (format_process(process, true).text)

/* Sorts `numbers`, an array of uint32_t, and drops its repeats. */
void ranks_sort(GArray *numbers);
/* Appends "rank 3" or "ranks 0-3, 7" for sorted `numbers`. A long list is cut short, and counted. */
void append_ranks(GString *text, const GArray *numbers);

#endif
