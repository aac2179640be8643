/* Pools. A pool divides blocks of a driver or of another pool, which are then its slabs. */
#ifndef ANALYZER_HEAPS_H
#define ANALYZER_HEAPS_H

#include "model/block.h"

struct model;

/* What a pool has handed out and what it has taken for that, summed over processes. */
struct pool_figures {
    uint64_t allocations;
    uint64_t used, peak_used;
    /* The other blocks from a slab's site are taken to be slabs too, before the pool has used them. */
    uint64_t reserved, peak_reserved;
    uint64_t proven, peak_proven;      /* the same for the slabs in which a block was seen */
    bool guessed_wrong;                /* one of the others went to another pool */
    uint64_t left_used, left_reserved; /* by the processes that have ended */
};

struct pool_device {
    uint16_t device;
    bool on_device;
    struct pool_figures figures;
};

/* Everything that goes by one name. */
struct pool {
    const char *name;
    uint32_t number; /* from 1 */
    struct pool_figures figures;
    GPtrArray *devices; /* struct pool_device */
};

/* The addresses from `start` on for `length` bytes are in this block, while their index has this version. */
struct address_answer {
    uint64_t start, length;
    uint64_t version;
    uint32_t block;
};

/* One pool of one process on one device. */
struct heap_state {
    struct pool *pool;
    struct pool_device *place;
    struct process_state *process;
    struct heap_state *parent;   /* the pool that its first slab came from; NULL for a driver */
    struct heap_state *namesake; /* a ring of the process's heaps of this pool */
    GHashTable *sites;           /* by stack, the address of the first struct site pointer */
    unsigned depth;              /* 1 for a pool in a driver's memory */
    bool is_of_bindings;         /* its blocks are the parts of memory that bound objects take */
    bool is_backed;              /* a block of it was seen to lie in memory that a driver gave */
    uint64_t used, reserved, proven, live_count;
    uint64_t sole_used, sole_reserved; /* by the objects that have a block to themselves, which is no slab */
    /* What is reserved but not used is put down to the site and thread that bought the first slab. */
    uint64_t idle;
    struct site *idle_site;
    struct share *idle_share;
    /* What its latest block had, and its next is likely to. */
    struct block_details *latest_details;
    struct address_answer latest_answer; /* among the driver's blocks */
    struct site **latest_sites;          /* those of `latest_stack`, or NULL */
    uint32_t latest_stack;
};

/* What lies in a block, and what else only few blocks have to do with pools. */
struct nesting {
    uint32_t first_inside;     /* only of a pool's block; see newest_inside() */
    bool is_proven;            /* a block of its tenant was seen in it */
    struct heap_state *tenant; /* the pool whose slab it is, or NULL */
    struct heap_state *lender; /* the pool whose slab it lies in, if that is not its own */
    union {
        struct binding *binding;   /* of a bound object, and of the block that stands for it */
        struct division *division; /* of memory to which objects are bound */
    };
};

struct process_pools {
    GPtrArray *heaps;          /* struct heap_state */
    GHashTable *latest;        /* by the name of a pool, the struct heap_state of its last block */
    struct heap_state *newest; /* the last of those to be used, or NULL */
    struct binding *arriving;  /* the binding whose block is just being made, or NULL */
    GPtrArray *addresses;      /* an ordered index for each depth; NULL until one is needed */
};

/* Whether a pool of this process has handed out a block. */
static inline bool process_has_pools(const struct process_state *process)
{
    return process->pools && process->pools->heaps->len;
}

/* Returns the pool whose slab the block is, or NULL. */
static inline struct heap_state *block_tenant(const struct block *block)
{
    return block_details(block)->nesting ? block_details(block)->nesting->tenant : NULL;
}

/* Returns the name of the pool that the site's blocks come from, or NULL for a driver. */
static inline const char *site_pool(const struct site *site)
{
    return site->heap ? site->heap->pool->name : NULL;
}

/* Returns the name of the pool whose idle memory the site's level is, or NULL. If the site bought slabs for
 * several pools, their names are joined by commas. */
const char *site_idle_in(const struct site *site);

/* Returns a number that is the same for the sites that have one call and one pool. */
static inline uint32_t site_origin(const struct site *site)
{
    return (site->heap ? site->heap->pool->number << 16 : 0) | site->call;
}

/* Whether the site's level is part of what the drivers hold. That of a pool is not if the trace never showed
 * which memory the pool divides. */
static inline bool site_is_backed(const struct site *site)
{
    return site_is_memory(site) && (!site->heap || site->heap->is_backed);
}

/* Returns the label of the device that this part of a pool is on, or "host". */
static inline const char *pool_device_label(const struct job *job, const struct pool_device *place)
{
    return place->on_device ? job_device(job, place->device)->label : "host";
}

/* Returns the most that the pool had reserved at once. */
static inline uint64_t pool_peak_reserved(const struct pool_figures *figures)
{
    return figures->guessed_wrong ? figures->peak_proven : figures->peak_reserved;
}

/* Returns the slab that a pool's live block lies in, or NULL. It is quick for a slab's newest block. The
 * table of blocks must not be closed. */
struct block *block_slab(const struct model *model, const struct block *block);

/* Returns the longest run of addresses in the heap's slabs that no block uses. Pieces of virtual memory that
 * are mapped side by side count as one slab. It is 0 if the slabs have no addresses. */
uint64_t heap_largest_gap(struct model *model, const struct heap_state *heap);

/* Whether the pool took most of a device of this size in one slab, as JAX and TensorFlow do at their start.
 * Such a pool does not grow, and what it has reserved says nothing of how full it is. */
bool heap_is_preallocated(const struct heap_state *heap, uint64_t capacity);

#endif
