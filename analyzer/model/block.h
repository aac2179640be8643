/* One allocation, view or object, from its creation until some time after its end. */
#ifndef ANALYZER_BLOCK_H
#define ANALYZER_BLOCK_H

#include "model/accounts.h"

enum block_state {
    BLOCK_UNUSED,
    BLOCK_LIVE,
    BLOCK_RECLAIMED,
    BLOCK_FREED, /* kept for a while, to explain a second free */
};

/* A stack that retained, released or mapped a block, and how often. */
struct touch {
    struct touch *next;
    uint32_t stack, count;
    uint8_t operation;
    /* Each release is taken to close the latest retain that is still open. The latest retain comes first. */
    uint32_t open;
    bool was_closed_last;
};

struct block {
    uint64_t handle;
    uint32_t next; /* in its hash chain */
    uint32_t process;
    uint16_t heap; /* the job's id of its pool; 0 for every driver, since a free names no device */
    uint8_t kind, state;
    bool selected, accounted, view;
    bool listed : 1;
    bool watched : 1; /* the trace will tell when its driver destroys it, and has not yet */
    uint32_t references;
    uint32_t holders; /* views and mappings that keep it alive */
    uint64_t size;
    struct site *site;
    struct share *share;
    struct birth born;
    union {
        uint64_t scope;  /* the context whose end reclaims it */
        uint32_t parent; /* of a view */
    };
    uint32_t range; /* the id of the innermost range in which it was made, or 0 */
    uint32_t free_stack;
    int32_t free_error;
    uint16_t open_releases;
    union {
        uint16_t maps;
        uint16_t freed_slot; /* its place among the recently freed */
    };
    struct touch *touches;
    struct nesting *nesting; /* NULL unless it is a pool's block, a slab, or part of a binding */
};

_Static_assert(sizeof(struct block) == 128, "the replay's speed depends on two cache lines a block");

/* The blocks, by process, heap, kind and handle. */
struct block_table {
    struct block *all; /* index 0 is never used, and stays all zeros */
    uint32_t count, room, first_unused, listed_count;
    uint32_t *buckets;
    unsigned bucket_bits;
    uint32_t *recently_freed;
    uint64_t frees;
    /* By process and pool, how many blocks have ended that the pool may yet say it takes back. */
    GHashTable *unreturned;
    GPtrArray *nesting_arrays;
    union nesting_place *spare_nestings;
};

enum suspicion {
    SUSPECT_NOTHING,
    SUSPECT_DOUBLE_FREE,
    SUSPECT_UNKNOWN_FREE,
    SUSPECT_WRONG_FREE,
};

/* A release whose result has not come yet. */
struct open_release {
    struct event event;
    uint32_t block;
    uint8_t suspicion;
    uint64_t ordinal;
    /* With a suspicion, these describe the block that the handle names or last named. */
    uint32_t site_stack, earlier_free_stack;
    uint64_t block_size;
    const char *block_name; /* or NULL */
    uint8_t block_kind;
    uint16_t block_device;
};

/* Returns whose the block is, and what holds it or lies in it. */
static inline const struct block *block_details(const struct block *block)
{
    return block;
}

/* Whether it is selected and the program never freed it. */
static inline bool block_survives(const struct block *block)
{
    return block->selected && (block->state == BLOCK_LIVE || block->state == BLOCK_RECLAIMED);
}

#endif
