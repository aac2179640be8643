/* Objects that a program binds to parts of its own memory.
 *
 * A block that has only ever had one object bound to it is that object's memory, and stays a plain block of
 * the driver's. With a second it becomes a slab, and each object in it gets a block of the pool. Objects may
 * overlap, and each byte then belongs to the latest that covers it. An object may also outlive its memory. */
#ifndef ANALYZER_BINDINGS_H
#define ANALYZER_BINDINGS_H

#include "model/heaps.h"

/* One object's place in one block of memory. Blocks are named by their indexes. */
struct binding {
    uint32_t object;
    uint32_t memory; /* 0 once that has been freed */
    uint32_t block;  /* the pool's; 0 while the object is alone in its memory */
    uint64_t offset, size;
    uint64_t aliased;        /* how many of its bytes belong to later bindings */
    GList among_aliased;     /* its link in the division's queue, while `aliased` is not 0 */
    uint64_t orphaned_after; /* its thread's count of allocations when the memory was freed */
    struct binding *next;    /* of the same object, whose planes may be bound one by one */
    struct event creation;   /* of its block */
};

/* What is bound to one block of memory. */
struct division {
    struct heap_state *heap;
    struct binding *sole; /* NULL unless the only object that it has ever had is still there */
    GTree *stretches;     /* the bytes that are taken, by offset; NULL until it is a slab */
    GQueue aliased;       /* the bindings that have lost bytes to later ones, latest first */
};

/* Whether the site's blocks are the parts of memory that bound objects take. */
static inline bool site_is_bound(const struct site *site)
{
    return site->class == SITE_POOL_MEMORY && site_has(site, TRAIT_OBJECT);
}

/* Returns the bytes that count as the block's own, which are all but those that a later one has aliased. */
static inline uint64_t block_bytes(const struct block *block)
{
    return block->size - (site_is_bound(block->site) ? block_details(block)->nesting->binding->aliased : 0);
}

/* Whether the site has made no block since its pool was refused a slab. An allocator then gives each object
 * memory of its own, so the site's growth ends although the program's does not. */
static inline bool site_was_cut_off(const struct site *site)
{
    return site->last_before_full && site->last_before_full == site->steps.last_ordinal;
}

/* Returns what is bound to a block of memory, or NULL if nothing ever was. */
static inline struct division *block_division(const struct block *block)
{
    return block_details(block)->nesting && block->site->class == SITE_DRIVER_MEMORY
               ? block_details(block)->nesting->division
               : NULL;
}

/* Whether the block is an object that has been bound, even if its memory is gone. */
static inline bool block_was_bound(const struct block *block)
{
    return block_details(block)->nesting && block->site->class == SITE_OBJECTS &&
           block_details(block)->nesting->binding;
}

/* Whether the block stands for an object whose memory was freed under it. */
static inline bool block_is_orphan(const struct block *block)
{
    return block_details(block)->nesting && site_is_bound(block->site) &&
           !block_details(block)->nesting->binding->memory;
}

/* A bound object is one thing with two blocks. Returns whether a report should pass over this one, because
 * the other tells of it. */
bool block_has_stand_in(const struct model *model, const struct block *block);

/* aliases.c */

/* Returns the longest run of a slab's bytes that nothing is bound to. */
uint64_t division_largest_gap(const struct block *slab);

/* Returns the size of the heap's slabs that have nothing bound to them. */
uint64_t heap_empty_bytes(const struct model *model, const struct heap_state *heap);

#endif
