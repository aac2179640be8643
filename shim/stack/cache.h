/* Remembered stacks. An unwinder's answer depends only on the stack words that it reads, so the cache keeps
 * those words, in order, and compares them with the live stack. Stacks that begin alike share their first
 * checks, and an edge leads from a check that fails to the rest of the stack that has the word found there.
 *
 * Readers hold no lock, and the cache may be emptied and filled again beneath them. Whatever they find there
 * is safe to follow, and they drop their answer if the epoch has changed. */
#ifndef SHIM_CACHE_H
#define SHIM_CACHE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "record/part.h"

enum {
    CACHE_CHECKS = 1 << 20,
    CACHE_FIRST_EDGE_BITS = 8,
    CACHE_EDGE_BITS = 17,
    CACHE_MOST_EDGES = 3 << (CACHE_EDGE_BITS - 2),
};

/* In an offset, this marks the end of a stack. */
#define CHECK_END UINT32_MAX
/* In an offset, this marks a word that points elsewhere. Later offsets count from there, plus the check's
 * value. */
#define CHECK_JUMP (1U << 31)
/* In a link, this marks a word that points into the stack. It is kept less the frame, so threads share it. */
#define CHECK_RELATIVE (1U << 31)

struct check {
    uint64_t value;  /* with CHECK_END, what was remembered */
    uint32_t offset; /* from the frame */
    /* CHECK_RELATIVE, and the first check that has another value in this place. That spares most forks the
     * cache miss of an edge. */
    uint32_t link;
};

struct edge {
    uint64_t value;
    uint32_t from, to;
};

struct stack_cache {
    uint64_t epoch;
    uint32_t check_count, edge_count;
    uint32_t edge_bits;
    /* The table in use is the 2^edge_bits from that index on. It is no larger than it must be, since a
     * program that works between its calls leaves little of it near the processor. */
    _Alignas(64) struct edge edges[2 << CACHE_EDGE_BITS];
    /* The first is where every search starts, and the last ends any search that runs on. */
    struct check checks[CACHE_CHECKS + 1];
};

/* The recording's cache, and the lock that writers take. */
extern struct cache_part {
    struct part part;
    struct stack_cache *cache;
} cache_part __attribute__((visibility("hidden")));

/* Returns the edge from check number `from` for `value` in the table of 2^`bits`, or the empty place for it,
 * and sets `*to`. */
static inline struct edge *cache_edge(struct stack_cache *cache, unsigned bits, uint32_t from, uint64_t value,
                                      uint32_t *to)
{
    uint64_t size = 1ULL << bits;

    for (uint64_t at = (value + ((uint64_t)from << 20)) * 0x9e3779b97f4a7c15 >> (64 - bits);; at++) {
        struct edge *edge = &cache->edges[size + (at & (size - 1))];
        /* Acquire: pairs with cache_insert(), and makes the edge and the checks behind it visible. */
        *to = __atomic_load_n(&edge->to, __ATOMIC_ACQUIRE);
        if (!*to || (edge->from == from && edge->value == value))
            return edge;
    }
}

/* Compares `*check` with the word at `frame + offset`, and moves it on. Returns false on a miss. */
static inline bool cache_step(struct stack_cache *cache, const struct check **check, uintptr_t frame,
                              uintptr_t offset)
{
    /* CHECK_RELATIVE is the link's sign, and so makes a mask. */
    int64_t link = (int32_t)(*check)->link;
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a frame is never at address 0
    uint64_t found = *(const uint64_t *)(frame + offset) - (frame & (uint64_t)(link >> 63));

    if (__builtin_expect(found == (*check)->value, 1)) {
        ++*check;
        return true;
    }
    /* Acquire: pairs with cache_insert(), as for an edge. */
    uint32_t to = __atomic_load_n(&(*check)->link, __ATOMIC_ACQUIRE) & ~CHECK_RELATIVE;
    if (to && cache->checks[to].value != found)
        cache_edge(cache, __atomic_load_n(&cache->edge_bits, __ATOMIC_ACQUIRE),
                   (uint32_t)(*check - cache->checks), found, &to);
    *check = &cache->checks[to + 1];
    return to;
}

/* Goes on from `check` through memory of unknown extent, such as a fiber's stack, and tests each page before
 * it reads there. Returns what was remembered, or 0. */
uint64_t cache_find_carefully(struct stack_cache *cache, const struct check *check, uintptr_t frame);

/* Returns what was remembered for the stack at `frame`, or 0. The words at offsets below `limit`, which is at
 * most CHECK_JUMP, must be readable. */
static inline uint64_t cache_find(struct stack_cache *cache, uintptr_t frame, uint32_t limit)
{
    uint64_t epoch = __atomic_load_n(&cache->epoch, __ATOMIC_ACQUIRE);
    const struct check *check = cache->checks;
    uintptr_t offset;

    while ((offset = __atomic_load_n(&check->offset, __ATOMIC_RELAXED)) < limit)
        if (!cache_step(cache, &check, frame, offset))
            return 0;
    uint64_t result =
        __builtin_expect(offset == CHECK_END, 1) ? check->value : cache_find_carefully(cache, check, frame);
    /* Pairs with cache_forget_all(): if anything above came from a later epoch, this load sees that epoch. */
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return __atomic_load_n(&cache->epoch, __ATOMIC_RELAXED) == epoch ? result : 0;
}

/* The rest run on the side stack. */

/* Returns the present epoch of the recorder's cache. Take it before a walk, for cache_insert(). */
uint64_t cache_epoch(struct recorder *recorder);

/* Remembers `result` for the stacks that pass `checks`, unless the cache has been emptied since `epoch`. A
 * full cache is emptied first. */
void cache_insert(struct recorder *recorder, uint64_t epoch, const struct check *checks, size_t count,
                  uint64_t result);

/* Empties the recorder's cache, and makes all its space free again. */
void cache_forget_all(struct recorder *recorder);

#endif
