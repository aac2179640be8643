/* Remembered stacks. An unwinder's answer depends only on the stack words that it reads, so the cache keeps
 * those words, in order, and compares them with the live stack. Stacks that begin alike share their first
 * checks, and an edge leads from a check that fails to the rest of the stack that has the word found there.
 */
#ifndef SHIM_CACHE_H
#define SHIM_CACHE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    CACHE_CHECKS = 1 << 20,
    CACHE_EDGE_BITS = 17,
};

#define CHECK_END UINT32_MAX
/* The word points into the stack, and is kept less the frame so that threads share it. */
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
    uint32_t root;
    uint32_t check_count, edge_count;
    struct edge edges[1 << CACHE_EDGE_BITS];
    struct check checks[CACHE_CHECKS];
};

static inline uint64_t check_read(uint32_t offset, uint32_t link, uintptr_t frame)
{
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a frame is never at address 0
    return *(const uint64_t *)(frame + offset) - (frame & (uint64_t)((int64_t)(int32_t)link >> 31));
}

/* The edge, or the empty place for it. */
static inline struct edge *cache_edge(struct stack_cache *cache, uint32_t from, uint64_t value, uint32_t *to)
{
    for (uint64_t at = (value + ((uint64_t)from << 20)) * 0x9e3779b97f4a7c15 >> (64 - CACHE_EDGE_BITS);;
         at++) {
        struct edge *edge = &cache->edges[at % (1 << CACHE_EDGE_BITS)];
        /* Acquire: pairs with cache_insert(), and makes the edge and the checks behind it visible. */
        *to = __atomic_load_n(&edge->to, __ATOMIC_ACQUIRE);
        if (!*to || (edge->from == from && edge->value == value))
            return edge;
    }
}

/* 0 on a miss. Reads nothing at or past `frame + limit`. */
static inline uint64_t cache_find(struct stack_cache *cache, uintptr_t frame, uint32_t limit)
{
    const struct check *check = &cache->checks[__atomic_load_n(&cache->root, __ATOMIC_ACQUIRE)];

    while (check->offset < limit) {
        /* Acquire: pairs with cache_insert(), as for an edge. */
        uint32_t link = __atomic_load_n(&check->link, __ATOMIC_ACQUIRE), to = link & ~CHECK_RELATIVE;
        uint64_t found = check_read(check->offset, link, frame);

        if (__builtin_expect(found == check->value, 1)) {
            check++;
            continue;
        }
        if (to && cache->checks[to].value != found)
            cache_edge(cache, (uint32_t)(check - cache->checks), found, &to);
        if (!to)
            return 0;
        check = &cache->checks[to + 1];
    }
    return check->offset == CHECK_END ? check->value : 0;
}

/* These two need the tables lock. A full cache only costs time. */
void cache_insert(struct stack_cache *cache, const struct check *checks, size_t count, uint64_t result);
void cache_forget_all(struct stack_cache *cache);

#endif
