/* Who holds how much: devices, sites, threads and processes. */
#ifndef ANALYZER_ACCOUNTS_H
#define ANALYZER_ACCOUNTS_H

#include "model/steps.h"
#include "read/job.h"

/* Bytes held over time. What it held at its device's peak is saved lazily, before its next change. */
struct level {
    uint64_t bytes, count, peak_bytes;
    uint64_t bytes_at_peak, count_at_peak, peak_stamp;
};

/* A device's driver, which is the outermost heap there. */
struct device_state {
    struct device *device;
    uint64_t bytes, peak_bytes, peak_time;
    uint64_t peak_stamp; /* changes with every new peak */
    bool selected, touched;
    struct card *card; /* NULL until the driver has told something of the device */
};

enum site_class {
    SITE_DRIVER_MEMORY,
    SITE_POOL_MEMORY,
    SITE_VIEWS,
    SITE_OBJECTS,
};

/* How much a device's use rose while some of a site's objects were made. */
struct site_cost {
    uint64_t measured, bytes, largest;
    uint64_t guess; /* for a process's first context, which cannot be measured */
};

/* What one process has asked of the drivers on one device, and so with its pools' slabs. */
struct footprint {
    struct footprint *next;
    uint16_t device;
    uint64_t bytes, peak_bytes;
};

/* One process's use of one stack and call, in one heap. */
struct site {
    uint32_t stack;
    uint16_t call, device;
    uint8_t kind;
    uint8_t class;  /* enum site_class */
    bool on_device; /* its memory counts against the device, unlike pinned or managed memory */
    bool has_several_tenants;
    uint32_t index;
    uint64_t traits;        /* of its kind */
    uint64_t latest_action; /* of the latest creation here */
    struct process_state *process;
    struct device_state *device_state;
    struct footprint *footprint;
    struct site *next;         /* with the same stack */
    struct heap_state *heap;   /* the pool that its blocks come from; NULL for a driver */
    struct heap_state *tenant; /* the first pool that was seen to divide one of its blocks, or NULL */
    struct site_names *names;  /* NULL unless the program has named one of its blocks */
    uint64_t allocations, allocated_bytes, frees;
    uint64_t live_count, live_bytes; /* they stay as they were when the process ends */
    /* Its part of the memory in use. A slab's bytes belong to the blocks inside it, and only what the pool
     * keeps idle stays with a slab's site. So the levels of a device's sites add up to the device's bytes. */
    struct level level;
    struct site_steps steps;
    /* For bound objects: its thread's step when a new slab was first refused after its latest block, and that
     * block's ordinal. */
    uint32_t step_when_full;
    uint64_t last_before_full;
    const struct thread *first_thread;
    struct site_cost *cost; /* NULL unless it makes objects, and one was measured */
};

/* One thread's use of one device. */
struct share {
    struct thread_state *thread;
    struct share *next;
    uint16_t device;
    struct level level;           /* divided as a site's level is */
    uint64_t demand, peak_demand; /* the same without slabs, which only happen to be this thread's */
    uint64_t peak_demand_ordinal; /* how many creations its process had made by then */
    uint64_t allocations, device_allocations, streams_made;
    uint64_t streams, contexts, peak_streams, peak_contexts;
    struct block_details *latest_details[SITE_OBJECTS + 1]; /* the shared ones, by the class of the site */
};

/* Its bytes and allocations are those that it asked of a driver. */
struct thread_state {
    struct thread *thread;
    struct process_state *process;
    struct share *shares;
    uint64_t start_time, end_time;
    uint64_t last_call_time;
    uint64_t allocations, bytes, peak_bytes;
    uint64_t bytes_at_end;
    bool ended;
    uint32_t allocations_at[2]; /* from drivers and from pools; they wrap around */
    uint32_t last_block;        /* the last one from a driver, which a pool may have asked for */
    struct open_release *open_releases;
    unsigned open_count, open_room;
    struct thread_steps steps;
    uint64_t work_at_reading;    /* its steps and launches when it last read a device */
    GArray *open_ranges;         /* struct range_run, outermost first; or NULL */
    struct thread_state *waiter; /* the thread that it last said it works for, or NULL */
    GArray *listed;              /* the struct tenants of a list that it has not finished, or NULL */
};

struct process_state {
    struct process *process;
    GPtrArray *sites, *threads;
    struct footprint *footprints;
    struct process_pools *pools;   /* NULL until a pool of the job needs it */
    struct process_ranges *ranges; /* NULL until it begins or ends one */
    struct folded_state *folded;   /* NULL unless its trace was folded */
    GHashTable *plans, *scopes;
    GHashTable *driver_pools; /* struct driver_pool by handle, or NULL */
    uint64_t last_scope, *last_scope_count;
    uint64_t ordinal;    /* counts its creations */
    uint64_t first_time; /* of its first selected creation */
    uint64_t unknown_frees;
    bool ended;
    struct process_steps steps;
};

/* What was asked of the drivers. */
struct totals {
    uint64_t allocations, allocated_bytes, frees, failures;
    uint64_t bytes, peak_bytes, peak_time;
    uint64_t live_count, live_bytes, reclaimed_count, reclaimed_bytes;
    uint64_t seen; /* allocations of any heap on the selected devices, whenever they were made */
};

/* Whether the site's kind has one of `traits`. */
static inline bool site_has(const struct site *site, uint64_t traits)
{
    return site->traits & traits;
}

/* Whether its blocks own memory, which views and objects do not. */
static inline bool site_is_memory(const struct site *site)
{
    return site->class <= SITE_POOL_MEMORY;
}

/* Returns how many of its blocks were freed in the course of the work, at an age_class() of `least_class` or
 * more. */
static inline uint64_t site_count_freed_from(const struct site *site, unsigned least_class)
{
    uint64_t freed = 0;

    for (unsigned class = least_class; site->steps.lifetimes && class < AGE_CLASSES; class ++)
        freed += site->steps.lifetimes[class];
    return freed;
}

/* Returns the bytes that the level held when `device` was at its peak. */
static inline uint64_t level_at_peak(const struct level *level, const struct device_state *device)
{
    return level->peak_stamp == device->peak_stamp ? level->bytes_at_peak : level->bytes;
}

/* Returns the number of blocks that it held then. */
static inline uint64_t level_count_at_peak(const struct level *level, const struct device_state *device)
{
    return level->peak_stamp == device->peak_stamp ? level->count_at_peak : level->count;
}

/* Returns the process's footprint on a device, or NULL if it has made nothing there. */
static inline struct footprint *process_footprint(const struct process_state *process, uint16_t device)
{
    struct footprint *footprint = process->footprints;

    while (footprint && footprint->device != device)
        footprint = footprint->next;
    return footprint;
}

/* Returns the most that the thread has needed at once on the device. */
static inline uint64_t share_peak_demand(const struct share *share)
{
    return MAX(share->peak_demand, share->demand);
}

#endif
