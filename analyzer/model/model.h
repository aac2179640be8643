/* The replay: which blocks live in which heap, and what each site, thread and device holds. Its memory
 * follows the live blocks and the sites, never the number of events. */
#ifndef ANALYZER_MODEL_H
#define ANALYZER_MODEL_H

#include "model/bindings.h"
#include "model/names.h"
#include "model/observer.h"
#include "model/selection.h"
#include "read/stream.h"

struct mark {
    const char *name;
    const struct process *process;
    uint64_t time;
};

struct model {
    struct job *job;
    struct selection selection;
    struct totals totals;
    uint64_t now, events;
    GPtrArray *processes, *threads, *devices; /* by the job's ids; an entry is NULL until it is needed */
    GPtrArray *sites, *sites_by_stack;
    GPtrArray *pools;
    GHashTable *pools_by_name;
    GPtrArray *driver_pools; /* struct pool: the drivers' own, whose blocks count as the drivers' */
    bool hears_driver_pools, has_bindings;
    uint32_t indexed_depths; /* a bit for each depth of nesting whose blocks are kept in order of address */
    struct block_table blocks;
    struct model_ranges ranges;
    GArray *marks;
    uint64_t marks_left_out;
    GArray *observers;
    GArray *hear_allocated, *hear_freed; /* struct block_listener */
    bool observes_levels;
};

/* Returns an empty model of a job whose selection has been resolved. */
struct model *model_new(struct job *job, const struct selection *selection);
void model_free(struct model *model);
/* Adds an observer, which hears of every later event. */
void model_observe(struct model *model, struct observer observer);
/* Applies one event of `process`. */
void model_apply(struct model *model, const struct process *process, const struct event *event);
/* Starts loading what the batch's events after `at` will need. It is for a loop that applies them one by one.
 */
void model_prefetch(const struct model *model, const struct batch *batch, size_t at);
/* Applies all the events of the job. */
void model_replay(struct model *model);

/* Returns the state of a process, which is made at its first use. */
struct process_state *model_process(struct model *model, const struct process *process);
/* These two serve the inline functions below. */
struct device_state *model_new_device(struct model *model, uint32_t id);
struct thread_state *model_new_thread(struct model *model, uint32_t id);

/* Returns the state of the job's device `id`. */
static inline struct device_state *model_device(struct model *model, uint32_t id)
{
    return id < model->devices->len && model->devices->pdata[id] ? model->devices->pdata[id]
                                                                 : model_new_device(model, id);
}

/* Returns the state of the job's thread `id`. */
static inline struct thread_state *model_thread(struct model *model, uint32_t id)
{
    return id < model->threads->len && model->threads->pdata[id] ? model->threads->pdata[id]
                                                                 : model_new_thread(model, id);
}

/* Returns the block with this index. The pointer is good until the next event. */
static inline struct block *model_block(const struct model *model, uint32_t index)
{
    return &model->blocks.all[index];
}

/* Returns the block that a view keeps alive, or NULL. */
static inline struct block *view_parent(const struct model *model, const struct block *block)
{
    return block->view && block_details(block)->parent ? model_block(model, block_details(block)->parent)
                                                       : NULL;
}

/* Returns the clock on which the site's blocks age. */
static inline enum clock_id site_clock(const struct site *site)
{
    return site_is_memory(site) ? MEMORY_CLOCK : OBJECT_CLOCK;
}

#define FOR_EACH_BLOCK(item, model)                                                                          \
    for (struct block *item = (model)->blocks.all + 1; item < (model)->blocks.all + (model)->blocks.count;   \
         item++)

/* Returns where the index of a slab's newest block is kept, which is 0 while it is empty. A driver's slab is
 * in no list itself, so its own entry serves. Some pool must have had a block. */
static inline uint32_t *newest_inside(const struct model *model, const struct block *slab)
{
    return slab->site->heap ? &block_details(slab)->nesting->first_inside
                            : &model->blocks.older[slab - model->blocks.all];
}

/* Returns the newest block that lies in `slab`, or NULL. */
static inline struct block *slab_first_block(const struct model *model, const struct block *slab)
{
    uint32_t newest = block_details(slab)->nesting && model->blocks.older ? *newest_inside(model, slab) : 0;

    return newest ? model_block(model, newest) : NULL;
}

/* Returns the next older block in the same slab, or NULL. */
static inline struct block *slab_next_block(const struct model *model, const struct block *block)
{
    uint32_t next = model->blocks.older[block - model->blocks.all];

    return next ? model_block(model, next) : NULL;
}

#define FOR_EACH_INSIDE(item, model, slab)                                                                   \
    for (struct block *item = slab_first_block(model, slab); item; item = slab_next_block(model, item))

/* Whether the thread, which frees `block`, has never allocated one of its sort. `block` may be NULL. */
static inline bool thread_only_frees(const struct thread_state *thread, const struct block *block)
{
    return !thread->allocations_at[block && block_details(block)->heap];
}

#endif
