/* Counts cycles: a free, followed on that thread by an allocation of the same size and kind. A site that only
 * ever holds one block goes round at any size. thrash.c judges them. */
#ifndef ANALYZER_CYCLES_H
#define ANALYZER_CYCLES_H

#include "gputrace/hashing.h"
#include "model/model.h"

enum occasion {
    FREED_EARLIER,
    FREED_ON_THE_WAY,      /* in the thread's last burst of frees */
    FREED_AFTER_FAILURE,   /* retries.c counts these */
    FREED_AT_ANOTHER_SIZE, /* the site's only block */
    OCCASION_COUNT,
};

/* The cycles between one freeing and one allocating place in one process. */
struct loop {
    const struct site *site; /* that allocates */
    uint32_t free_stack;     /* of a block of the same size, whichever site made it */
    /* Whether each cycle has a free of one of the site's own blocks to go with it. A site that keeps its
     * blocks only happens to follow another's frees. */
    bool gives_back;
    uint32_t failure_stack; /* of the latest call that failed, for FREED_AFTER_FAILURE */
    enum occasion occasion;
    uint64_t from;
    /* Every cycle changes the rest. */
    uint32_t own_free_stack; /* of the latest free of one of the site's own blocks */
    uint64_t cycles, bytes, driver_time, to;
    uint64_t collections; /* retries before which the thread had to free blocks inside a pool */
};

struct cycles;

/* Returns a count of no cycles yet. */
struct cycles *cycles_start(struct model *model);
/* These two take what the model's observers hear. A burst is a thread's frees between two of its allocations,
 * and the second returns the number of the free's burst. */
void cycles_allocated(struct cycles *cycles, const struct block *block, const struct event *event,
                      bool is_retry);
uint64_t cycles_freed(struct cycles *cycles, const struct block *block, const struct event *event);
/* Returns the struct loop so far. Their counts are up to date only until the next event. */
const GPtrArray *cycles_loops(struct cycles *cycles);
/* Calls `each` for the threads that went round loops that allocate at `site`. */
void cycles_each_thread(const struct cycles *cycles, const struct site *site,
                        void (*each)(const struct thread *, uint64_t bytes, void *), void *state);
void cycles_free(struct cycles *cycles);

/* Tells the user that only the first `most` loops are followed. */
void warn_of_too_many_loops(struct job *job, int most);

/* Returns the table's entry at `index`, or NULL if it has none. */
static inline gpointer known_entry(const GPtrArray *table, uint32_t index)
{
    return index < table->len ? table->pdata[index] : NULL;
}

/* Returns what block_depth() does, for a request that failed. A pool that refuses does not say its depth, and
 * is taken to be the outermost. */
static inline unsigned failure_depth(const struct job *job, const struct event *event)
{
    return job_heap(job, event->heap)->pool != NULL;
}

/* Returns the place of a thread's or a process's record for one depth. A pool's own frees and allocations lie
 * between those that it makes of its parent, so each depth is followed by itself. */
static inline uint32_t depth_index(uint32_t id, unsigned depth)
{
    enum {
        DEPTHS = 4
    };

    return id * DEPTHS + MIN(depth, DEPTHS - 1);
}

/* The record of a thread and a depth that was last looked up. Most events need the same one again. */
struct latest_record {
    void *record;
    uint64_t key;
};

/* Returns the key of a thread's record for one depth, which is never 0. */
static inline uint64_t record_key(uint32_t thread, unsigned depth)
{
    return (uint64_t)(depth + 1) << 32 | thread;
}

/* Whether it is the record of this thread and depth. */
static inline bool is_latest_record(const struct latest_record *latest, uint32_t thread, unsigned depth)
{
    return G_LIKELY(latest->key == record_key(thread, depth));
}

/* Returns the place of a size in a table of 2 to the power of `bits` entries. */
static inline unsigned size_slot(uint64_t size, unsigned bits)
{
    return (unsigned)(size * HASH_MULTIPLIER >> (64 - bits));
}

#endif
