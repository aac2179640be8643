/* The ledger's memory and its one hash table. Neither ever pauses to reorganise itself. */
#ifndef SHIM_LEDGER_STORE_H
#define SHIM_LEDGER_STORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "gputrace/hashing.h"

enum {
    STORE_GRAIN = 32,
    CACHE_LINE = 64,
    LARGEST_PIECE = 16 << 10,
    LARGEST_REUSED = 512,
    /* With so many, a search seldom passes another node, which would be a cache miss. */
    BUCKETS_A_NODE = 4,
};

/* The first member of whatever is in the table. Nodes with the same `name` share a chain. */
struct node {
    struct node *next;
    uint64_t name, qualifier;
};

struct store {
    char *spare, *spare_end;
    struct node *unused[LARGEST_REUSED / STORE_GRAIN + 1]; /* by size */
    /* Linear hashing: the buckets are divided one by one. A name whose bucket by the wide mask does not exist
     * yet goes by one bit less. */
    struct node **buckets;
    size_t wide_mask, bucket_count, bucket_room, count;
    bool failed;
    struct node nothing; /* all zeros */
};

/* Returns zeroed pages that a forked child does not inherit, or NULL. */
void *store_map(size_t size);

/* Makes a zeroed store ready. Returns false without memory. */
bool store_init(struct store *store);

/* Serves store_reserve(). */
bool store_extend(struct store *store);

/* Makes sure of enough memory for one event, so that store_take() cannot fail. Returns false if it could not.
 */
static inline bool store_reserve(struct store *store)
{
    return store->spare_end - store->spare >= 4 * LARGEST_PIECE || store_extend(store);
}

/* Returns `size` bytes, which are not cleared. */
static inline void *store_take_raw(struct store *store, size_t size)
{
    size_t grains = (size + STORE_GRAIN - 1) / STORE_GRAIN;
    struct node *piece = size <= LARGEST_REUSED ? store->unused[grains] : NULL;

    if (piece) {
        store->unused[grains] = piece->next;
        return piece;
    }
    /* A piece of whole cache lines begins on one, so that it touches no more than it must. */
    if (grains * STORE_GRAIN % CACHE_LINE == 0)
        store->spare += -(uintptr_t)store->spare % CACHE_LINE;
    store->spare += grains * STORE_GRAIN;
    return store->spare - grains * STORE_GRAIN;
}

/* Returns `size` zeroed bytes. */
static inline void *store_take(struct store *store, size_t size)
{
    return __builtin_memset(store_take_raw(store, size), 0, size);
}

/* Takes back a piece of at most LARGEST_REUSED bytes. */
static inline void store_give_back(struct store *store, void *piece, size_t size)
{
    struct node **unused = &store->unused[(size + STORE_GRAIN - 1) / STORE_GRAIN];

    ((struct node *)piece)->next = *unused;
    *unused = piece;
}

/* Returns a number whose every bit depends on all of `name`. */
static inline size_t store_hash(uint64_t name)
{
    unsigned __int128 product = (unsigned __int128)name * HASH_MULTIPLIER;

    return (size_t)((uint64_t)(product >> 64) ^ (uint64_t)product);
}

/* Returns the head of the chain that has every node with this name. */
static inline struct node **store_chain(const struct store *store, uint64_t name)
{
    size_t wide = store_hash(name) & store->wide_mask;

    /* It is a shift, because a branch here could not be foreseen. */
    return &store->buckets[wide & store->wide_mask >> (wide >= store->bucket_count)];
}

/* Returns what is listed under this key, or NULL. */
static inline void *store_find(const struct store *store, uint64_t name, uint64_t qualifier)
{
    struct node *node = *store_chain(store, name);

    while (node && (node->name != name || node->qualifier != qualifier))
        node = node->next;
    return node;
}

/* Returns whether anything is listed under this name. */
static inline bool store_has_name(const struct store *store, uint64_t name)
{
    const struct node *node = *store_chain(store, name);

    while (node && node->name != name)
        node = node->next;
    return node;
}

/* Serves store_list(). */
void store_split_buckets(struct store *store);

/* Lists a node under a key that no other has, at a link in the chain of its name. */
static inline void store_list_at(struct store *store, struct node **link, struct node *node, uint64_t name,
                                 uint64_t qualifier)
{
    *node = (struct node){*link, name, qualifier};
    *link = node;
    if (BUCKETS_A_NODE * ++store->count > store->bucket_count)
        store_split_buckets(store);
}

/* Lists a node under a key that no other has. */
static inline void store_list(struct store *store, struct node *node, uint64_t name, uint64_t qualifier)
{
    store_list_at(store, store_chain(store, name), node, name, qualifier);
}

/* Takes the node that `link` leads to out of the table. Only a listed node has a qualifier. */
static inline void store_unlist_at(struct store *store, struct node **link)
{
    struct node *node = *link;

    *link = node->next;
    node->qualifier = 0;
    store->count--;
}

/* Takes a node out of the table, if it is listed. */
static inline void store_unlist(struct store *store, struct node *node)
{
    if (!node->qualifier)
        return;
    struct node **link = store_chain(store, node->name);
    while (*link != node)
        link = &(*link)->next;
    store_unlist_at(store, link);
}

/* Returns what is listed under this key. If nothing is, it lists `size` zeroed bytes there. */
void *store_find_or_add(struct store *store, uint64_t name, uint64_t qualifier, size_t size);

#endif
