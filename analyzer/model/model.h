/* The replay: which blocks live, and what each site, thread and device holds. Its memory follows the live
 * blocks and the sites, never the number of events. */
#ifndef ANALYZER_MODEL_H
#define ANALYZER_MODEL_H

#include "model/growth.h"
#include "read/job.h"

/* Which blocks count. Those left out are still followed, so that their frees make sense. */
struct selection {
    uint32_t pid;
    const char *device;
    const char *from, *to; /* seconds, or a mark's name */
};

/* Bytes held over time. What it held at its device's peak is saved lazily, before its next change. */
struct level {
    uint64_t bytes, count, peak_bytes;
    uint64_t bytes_at_peak, count_at_peak, peak_stamp;
};

struct device_state {
    struct device *device;
    uint64_t bytes, peak_bytes, peak_time;
    uint64_t peak_moment; /* for model_revisit() */
    uint64_t peak_stamp;  /* changes with every new peak */
    bool selected, touched;
};

struct pool {
    const char *name;
    uint64_t used_bytes, peak_used_bytes, reserved_bytes, peak_reserved_bytes, allocations, live_count;
    uint32_t last_slab;
    unsigned fruitless_searches;
};

/* One process's use of one site on one device. */
struct site {
    uint32_t stack;
    uint16_t call, device;
    uint8_t kind;
    uint64_t traits; /* of its kind */
    bool in_pool;
    bool on_device;
    bool counted; /* memory from a driver, as opposed to an object, a view or a pool's block */
    uint32_t index;
    struct process_state *process;
    struct site *next; /* with the same stack */
    const struct thread *first_thread;
    struct pool *pool; /* that its blocks come from, or are the slabs of */
    struct level level;
    uint64_t allocations, allocated_bytes, frees;
    struct growth growth;
};

/* One thread's use of one device. */
struct share {
    struct thread_state *thread;
    struct share *next;
    uint16_t device;
    struct level level;
    uint64_t allocations, streams_made;
    uint64_t streams, contexts, peak_streams, peak_contexts;
};

struct thread_state {
    struct thread *thread;
    struct process_state *process;
    struct share *shares;
    uint64_t start_time, end_time;
    uint64_t allocations, bytes, peak_bytes;
    uint64_t bytes_at_end;
    bool ended;
    uint32_t last_block; /* for finding a pool's slab */
    struct open_release *open_releases;
    unsigned open_count, open_room;
};

struct process_state {
    struct process *process;
    GPtrArray *sites, *threads;
    GHashTable *plans, *scopes;
    uint64_t last_scope, *last_scope_count;
    uint64_t from, to;
    /* A second clock that ticks once a creation, and does not depend on the machine's speed. */
    uint64_t ordinal;
    struct instant first, last; /* creations */
    uint64_t frees, unknown_frees;
    bool ended;
};

enum block_state {
    BLOCK_UNUSED,
    BLOCK_LIVE,
    BLOCK_RECLAIMED,
    BLOCK_FREED, /* kept for a while, to explain a second free */
};

/* The stacks that retained, released or mapped a block. */
struct touch {
    struct touch *next;
    uint32_t stack, count;
    uint8_t operation;
};

struct block {
    uint64_t handle;
    uint32_t next; /* in its hash chain */
    uint32_t process;
    uint8_t kind, state;
    bool listed, selected, accounted, view;
    uint16_t open_releases;
    uint32_t references;
    uint32_t holders; /* views and mappings that keep it alive */
    uint64_t size;
    struct site *site;
    struct share *share;
    struct instant born;
    uint64_t scope; /* its context; for a pool's block, its slab's ordinal */
    uint32_t parent;
    uint32_t thread_ordinal; /* its thread's allocations before it */
    uint32_t free_stack;
    int32_t free_error;
    union {
        uint16_t maps;
        uint16_t grave; /* once it is freed */
    };
    struct touch *touches;
};

/* A release whose result has not come yet. */
struct open_release {
    struct event event;
    uint32_t block;
    uint8_t suspicion;
    uint64_t ordinal;
    uint32_t site_stack, earlier_free_stack;
    uint64_t block_size;
    uint8_t block_kind;
    uint16_t block_device;
};

enum suspicion {
    SUSPECT_NOTHING,
    SUSPECT_DOUBLE_FREE,
    SUSPECT_UNKNOWN_FREE,
    SUSPECT_WRONG_FREE,
};

struct misuse {
    const struct open_release *release;
    bool accepted, returned;
};

struct totals {
    uint64_t allocations, allocated_bytes, frees, failures;
    uint64_t bytes, peak_bytes, peak_time;
    uint64_t live_count, live_bytes, reclaimed_count, reclaimed_bytes;
    uint64_t seen; /* allocations on the selected devices, whenever they were made */
};

struct mark {
    const char *name;
    const struct process *process;
    uint64_t time;
};

struct model;

/* Any of these may be NULL. They hear of selected memory only, after the model has changed. */
struct observer {
    void *state;
    void (*allocated)(void *state, struct model *model, const struct block *block, const struct event *event);
    /* `block` is NULL for one that an imported log never showed being made. */
    void (*freed)(void *state, struct model *model, const struct block *block, const struct event *event);
    void (*failed)(void *state, struct model *model, const struct event *event, uint64_t size);
    /* A command has succeeded on a thread whose last one ran out of memory. */
    void (*recovered)(void *state, struct model *model, const struct event *event);
    void (*misused)(void *state, struct model *model, const struct misuse *misuse);
    /* What the process still held is off the devices, and `changed` is not called for it. */
    void (*process_ended)(void *state, struct model *model, const struct process_state *process);
    /* Every other change in what a site holds, whatever its cause. */
    void (*changed)(void *state, struct model *model, const struct site *site, const struct share *share,
                    int64_t bytes);
};

enum {
    MOST_OBSERVERS = 8,
    MOST_MARKS = 100000,
};

struct model {
    struct job *job;
    struct selection selection;
    struct totals totals;
    uint64_t now, events;
    GPtrArray *processes, *threads, *devices; /* by the job's ids; an entry is NULL until it is needed */
    GPtrArray *sites, *sites_by_stack, *pools;
    GArray *marks;
    struct observer observers[MOST_OBSERVERS];
    unsigned observer_count;
    bool observes_changes;
    bool is_followed; /* its events come as they happen, so model_revisit() cannot find a moment again */
    void (*progress)(const struct model *model); /* now and then during model_replay(), and last with NULL */

    /* blocks.c */
    struct block *blocks; /* 0 is never used */
    uint32_t block_count, block_room, unused_blocks, listed_count;
    uint32_t *buckets;
    unsigned bucket_bits;
    uint32_t *graves; /* the latest freed blocks */
    uint64_t burials;
};

#define NOTIFY(model, callback, ...)                                                                         \
    for (struct observer *observer_ = (model)->observers;                                                    \
         observer_ < (model)->observers + (model)->observer_count; observer_++)                              \
        if (observer_->callback)                                                                             \
    observer_->callback(observer_->state, model, __VA_ARGS__)

/* replay.c */

/* NULL, with job->error set, if the selection names what the job does not have. */
struct model *model_new(struct job *job, const struct selection *selection);
void model_free(struct model *model);
void model_observe(struct model *model, struct observer observer);
void model_apply(struct model *model, const struct process *process, const struct event *event);
/* Replays the whole job. */
void model_replay(struct model *model);
/* Replays the job anew, and calls `visit` when model->events reaches each of `moments`, which ascend. */
void model_revisit(const struct model *model, const uint64_t *moments, size_t count,
                   void (*visit)(struct model *then, size_t index, void *state), void *state);

/* accounts.c */

struct process_state *model_process(struct model *model, const struct process *process);
struct device_state *model_new_device(struct model *model, uint32_t id);
struct thread_state *model_new_thread(struct model *model, uint32_t id);

static inline struct device_state *model_device(struct model *model, uint32_t id)
{
    return id < model->devices->len && model->devices->pdata[id] ? model->devices->pdata[id]
                                                                 : model_new_device(model, id);
}

static inline struct thread_state *model_thread(struct model *model, uint32_t id)
{
    return id < model->threads->len && model->threads->pdata[id] ? model->threads->pdata[id]
                                                                 : model_new_thread(model, id);
}

static inline uint64_t level_at_peak(const struct level *level, const struct device_state *device)
{
    return level->peak_stamp == device->peak_stamp ? level->bytes_at_peak : level->bytes;
}

static inline uint64_t level_count_at_peak(const struct level *level, const struct device_state *device)
{
    return level->peak_stamp == device->peak_stamp ? level->count_at_peak : level->count;
}

static inline bool site_has(const struct site *site, uint64_t traits)
{
    return site->traits & traits;
}

/* Whether the program never freed it. A pool's block goes with its slab. */
bool block_survives(const struct model *model, const struct block *block);

#define FOR_EACH_BLOCK(item, model)                                                                          \
    for (struct block *item = (model)->blocks + 1; item < (model)->blocks + (model)->block_count; item++)

#endif
