/* Remembered stacks. An unwinder's answer depends only on the stack words that it reads, so the cache keeps
 * those words, in order, and compares them with the live stack. Stacks that begin alike share their first
 * checks, and an edge leads from a check that fails to the rest of the stack that has the word found there.
 *
 * The processor cannot foresee which way such a fork goes, and a wrong guess costs more than ten checks. But
 * two return addresses whose frames are laid out alike send the unwinder to the same places. So they share
 * all later checks, and the search only notes which of them it saw. Those notes add up to its route, which
 * picks the stack at the end. The route tells every shared word, so layouts that were wrongly taken for alike
 * could cause a miss, but never a wrong stack.
 *
 * Readers hold no lock, and the cache may be emptied and filled again beneath them. Whatever they find there
 * is safe to follow, and they drop their answer if the epoch has changed. */
#ifndef SHIM_CACHE_H
#define SHIM_CACHE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "gputrace/hashing.h"
#include "record/part.h"

enum {
    CACHE_CHECKS = 1 << 20,
    CACHE_FIRST_EDGE_BITS = 8,
    CACHE_EDGE_BITS = 17,
    CACHE_MOST_EDGES = 3 << (CACHE_EDGE_BITS - 2),
    CACHE_ALIKE_BITS = 12,
    CACHE_START_BITS = 10,
};

/* Every stack begins with the return address. */
#define FIRST_CHECK_OFFSET sizeof(void *)
/* In an offset, this marks the end of a stack. */
#define CHECK_END UINT32_MAX
/* In an offset, this marks a word that points elsewhere. Later offsets count from there, plus the check's
 * value. */
#define CHECK_JUMP (1U << 31)
/* In an offset, this marks a word that points into the stack. It is kept less the frame, so threads share it.
 */
#define CHECK_RELATIVE (1U << 30)
/* In an offset, this marks a check that several return addresses pass. */
#define CHECK_SHARED (1U << 29)
/* An offset without its marks is below this. */
#define CHECK_REACH CHECK_SHARED

struct check {
    uint64_t value;  /* with CHECK_END, what was remembered for the route 0 */
    uint32_t offset; /* from the frame */
    /* The first check that has another value in this place. That spares most forks the cache miss of an edge.
     */
    uint32_t link;
};

/* A return address that passes a shared check. */
struct alike {
    _Alignas(16) const struct check *check; /* NULL in an unused place */
    uint64_t value;
};

/* From the end of a stack, an edge has a route for its value, and what was remembered for that as its `to`.
 */
struct edge {
    uint64_t value;
    uint32_t from; /* a check_key() */
    uint32_t to;   /* a check's number */
};

struct stack_cache {
    uint64_t epoch;
    uint32_t check_count, edge_count;
    uint32_t edge_bits;
    /* The table in use is the 2^edge_bits from that index on. It is no larger than it must be, since a
     * program that works between its calls leaves little of it near the processor. */
    _Alignas(64) struct edge edges[2 << CACHE_EDGE_BITS];
    /* Each has only one place. If that is taken, it makes a fork like any other value. */
    struct alike alikes[1 << CACHE_ALIKE_BITS];
    /* Every stack forks at the first check. This has the newest branch from there for each hash of the word.
     */
    uint32_t starts[1 << CACHE_START_BITS];
    /* The first is where every search starts, and the last ends any search that runs on. */
    struct check checks[CACHE_CHECKS + 1];
    uint64_t layouts[CACHE_CHECKS]; /* of each check, as for cache_insert(); only writers read them */
};

struct search {
    const struct check *check;
    uint64_t route;
};

/* The recording's cache, and the lock that writers take. */
extern struct cache_part {
    struct part part;
    struct stack_cache *cache;
} cache_part __attribute__((visibility("hidden")));

/* Returns what tells `check` from the cache's others in an edge. */
static inline uint32_t check_key(const struct check *check)
{
    return (uint32_t)(uintptr_t)check;
}

/* Returns the edge from the check with the key `from` for `value` in the table of 2^`bits`, or the empty
 * place for it, and sets `*to`. */
static inline struct edge *cache_edge(struct stack_cache *cache, unsigned bits, uint32_t from, uint64_t value,
                                      uint32_t *to)
{
    /* The highest bit comes down to 2^bits, which is where the table begins. */
    uint64_t at = ((value + ((uint64_t)from << 16)) * HASH_MULTIPLIER | 1ULL << 63) >> (63 - bits);

    for (;; at = (at + 1) >> bits == 1 ? at + 1 : 1ULL << bits) {
        struct edge *edge = &cache->edges[at];
        /* Acquire: pairs with cache_insert(), and makes the edge and the checks behind it visible. */
        *to = __atomic_load_n(&edge->to, __ATOMIC_ACQUIRE);
        if (__builtin_expect(!*to || (edge->from == from && edge->value == value), 1))
            return edge;
    }
}

/* Returns where the edge from `check` for `value` leads, or 0 if there is none. */
static inline uint32_t cache_follow(struct stack_cache *cache, const struct check *check, uint64_t value)
{
    uint32_t to;

    cache_edge(cache, __atomic_load_n(&cache->edge_bits, __ATOMIC_ACQUIRE), check_key(check), value, &to);
    return to;
}

/* Returns the one place for `value` at a shared check. */
static inline struct alike *cache_alike(struct stack_cache *cache, const struct check *check, uint64_t value)
{
    return &cache->alikes[(value + ((uintptr_t)check << 16)) * HASH_MULTIPLIER >> (64 - CACHE_ALIKE_BITS)];
}

/* Returns the one place in `starts` for a stack whose first word is `value`. */
static inline uint32_t *cache_start(struct stack_cache *cache, uint64_t value)
{
    return &cache->starts[value * HASH_MULTIPLIER >> (64 - CACHE_START_BITS)];
}

/* Moves the search past its check, in whose place the stack has `found`. Returns false on a miss. */
static inline __attribute__((always_inline)) bool cache_step(struct stack_cache *cache, struct search *search,
                                                             uint64_t found)
{
    if (__builtin_expect(found == search->check->value, 1)) {
        search->check++;
        return true;
    }
    /* Acquire: pairs with cache_insert(), as for an edge. */
    uint32_t to = __atomic_load_n(&search->check->link, __ATOMIC_ACQUIRE);
    if (to && cache->checks[to].value != found)
        to = cache_follow(cache, search->check, found);
    /* A reader from an earlier epoch can come upon the edge of a result. */
    if (!to || to >= CACHE_CHECKS)
        return false;
    search->check = &cache->checks[to + 1];
    return true;
}

/* Moves the search past a shared check, and adds to its route 0 for the check's own value, or else a hash.
 * The first product is linear in the check's place, so alone it would give many routes the same sum. */
static inline void cache_take_turn(struct search *search, uint64_t found)
{
    uint64_t turn = (found ^ search->check->value) * (((uintptr_t)search->check + 1) * HASH_MULTIPLIER);
    unsigned __int128 square = (unsigned __int128)turn * (turn ^ HASH_MULTIPLIER);

    search->route += (uint64_t)(square >> 64) ^ (uint64_t)square;
    search->check++;
}

/* Is cache_step() at a shared check. */
static inline __attribute__((always_inline)) bool cache_step_shared(struct stack_cache *cache,
                                                                    struct search *search, uint64_t found)
{
    const struct alike *alike = cache_alike(cache, search->check, found);

    if (__builtin_expect(
            __atomic_load_n(&alike->check, __ATOMIC_ACQUIRE) != search->check || alike->value != found, 0))
        return cache_step(cache, search, found);
    cache_take_turn(search, found);
    return true;
}

/* Returns what was remembered for a search that has come to the end of a stack, or 0. */
static inline uint32_t cache_result(struct stack_cache *cache, struct search search)
{
    return search.route ? cache_follow(cache, search.check, search.route)
                        : (uint32_t)__atomic_load_n(&search.check->value, __ATOMIC_RELAXED);
}

/* Returns the `result` of a search that began in `epoch`, or 0 if the cache has been emptied since. */
static inline uint32_t cache_confirm(struct stack_cache *cache, uint64_t epoch, uint32_t result)
{
    /* Pairs with cache_forget_all(): if the search read anything of a later epoch, this load sees that epoch.
     */
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return __atomic_load_n(&cache->epoch, __ATOMIC_RELAXED) == epoch ? result : 0;
}

/* Returns the word at this address. */
static inline uint64_t stack_word(uintptr_t address)
{
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a frame is never at address 0
    return *(const uint64_t *)address;
}

/* Returns the offset of `check`, with its marks. */
static inline uintptr_t check_offset(const struct check *check)
{
    return __atomic_load_n(&check->offset, __ATOMIC_RELAXED);
}

/* Passes the search's shared check, whose word is at `offset`, and those that follow it. Without a fork any
 * value may pass, since the route of one that is not known has no result. Returns false on a miss. */
static inline bool cache_pass_shared(struct stack_cache *cache, struct search *search, uintptr_t frame,
                                     uintptr_t offset, uintptr_t limit)
{
    do {
        if (__builtin_expect(__atomic_load_n(&search->check->link, __ATOMIC_RELAXED), 0))
            return cache_step_shared(cache, search, stack_word(frame + offset));
        cache_take_turn(search, stack_word(frame + offset));
    } while ((offset = check_offset(search->check) - CHECK_SHARED) < limit);
    return true;
}

/* Returns what was remembered for the stack at `frame`, or 0. The words at offsets below `limit`, which is at
 * most CHECK_REACH, must be readable. A stack that has a jump, or reaches further, is not found. */
static inline uint32_t cache_find(struct stack_cache *cache, uintptr_t frame, uintptr_t limit)
{
    uint64_t epoch = __atomic_load_n(&cache->epoch, __ATOMIC_ACQUIRE);
    struct search search = {cache->checks, 0};

    if (__builtin_expect(limit <= FIRST_CHECK_OFFSET, 0))
        return 0;
    uint64_t first = stack_word(frame + FIRST_CHECK_OFFSET);
    /* Acquire: pairs with cache_insert(), as for an edge. */
    const struct check *start = &cache->checks[__atomic_load_n(cache_start(cache, first), __ATOMIC_ACQUIRE)];
    if (__builtin_expect(start->value == first, 1))
        search.check = start + 1;
    /* An offset that lacks a mark wraps round when that is subtracted, so one comparison tests the mark and
     * the limit. */
    for (bool goes_on = true; goes_on;) {
        uintptr_t offset = check_offset(search.check);

        if (__builtin_expect(offset < limit, 1))
            goes_on = cache_step(cache, &search, stack_word(frame + offset));
        else if (offset - CHECK_SHARED < limit)
            goes_on = cache_pass_shared(cache, &search, frame, offset - CHECK_SHARED, limit);
        else if (offset - CHECK_RELATIVE < limit)
            goes_on = cache_step(cache, &search, stack_word(frame + offset - CHECK_RELATIVE) - frame);
        else
            return offset == CHECK_END ? cache_confirm(cache, epoch, cache_result(cache, search)) : 0;
    }
    return 0;
}

/* Is cache_find() for any stack, such as a fiber's. Beyond `limit` it tests each page before it reads there.
 */
uint32_t cache_find_carefully(struct stack_cache *cache, uintptr_t frame, uintptr_t limit);

/* The rest run on the side stack. */

/* Returns the present epoch of the recorder's cache. Take it before a walk, for cache_insert(). */
uint64_t cache_epoch(struct recorder *recorder);

/* Remembers `result` for the stacks that pass `checks`, unless the cache has been emptied since `epoch`. A
 * full cache is emptied first. Each check has one of `layouts`. That is 0, or for a return address a hash of
 * all that the rest of the walk took from it. */
void cache_insert(struct recorder *recorder, uint64_t epoch, const struct check *checks,
                  const uint64_t *layouts, size_t count, uint32_t result);

/* Empties the recorder's cache, and makes all its space free again. */
void cache_forget_all(struct recorder *recorder);

#endif
