#include "stack/cache.h"

#include "loaded/peek.h"
#include "record/side_stack.h"

struct cache_part cache_part;

uint64_t cache_find_carefully(struct stack_cache *cache, const struct check *check, uintptr_t frame)
{
    uintptr_t readable_page = frame / SMALLEST_PAGE;
    uint32_t offset;

    while ((offset = __atomic_load_n(&check->offset, __ATOMIC_RELAXED)) != CHECK_END) {
        uintptr_t address = frame + (offset & ~CHECK_JUMP);

        if (address % sizeof(uintptr_t) ||
            (address / SMALLEST_PAGE != readable_page && !page_is_readable(address)))
            return 0;
        readable_page = address / SMALLEST_PAGE;
        if (offset & CHECK_JUMP) {
            frame = *(const uintptr_t *)address + check->value;
            check++;
        } else if (!cache_step(cache, &check, frame, offset)) {
            return 0;
        }
    }
    return check->value;
}

static void forget_all(struct stack_cache *cache)
{
    /* A reader that sees the new epoch must find no way into the old stacks, and one that sees their space in
     * new use must see the new epoch. */
    __atomic_store_n(&cache->checks[0].link, 0, __ATOMIC_RELAXED);
    __atomic_store_n(&cache->epoch, cache->epoch + 1, __ATOMIC_RELEASE);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    for (size_t i = 1 << CACHE_FIRST_EDGE_BITS; i < 2U << cache->edge_bits; i++)
        __atomic_store_n(&cache->edges[i].to, 0, __ATOMIC_RELAXED);
    __atomic_store_n(&cache->edge_bits, CACHE_FIRST_EDGE_BITS, __ATOMIC_RELEASE);
    cache->edge_count = 0;
    cache->check_count = 1;
}

static bool create(void)
{
    struct stack_cache *cache = map_pages(sizeof *cache);

    if (cache) {
        /* Every stack begins with the return address, and none with this one. */
        cache->checks[0] = (struct check){.value = UINT64_MAX, .offset = sizeof(void *)};
        cache->checks[CACHE_CHECKS].offset = CHECK_END;
        cache->check_count = 1;
        cache->edge_bits = CACHE_FIRST_EDGE_BITS;
        cache_part.cache = cache;
    }
    return cache != NULL;
}

/* A reader from an earlier epoch may still be here, and must never see half of an offset or a link. */
static void append(struct stack_cache *cache, struct check check)
{
    struct check *place = &cache->checks[cache->check_count++];

    __atomic_store_n(&place->value, check.value, __ATOMIC_RELAXED);
    __atomic_store_n(&place->offset, check.offset, __ATOMIC_RELAXED);
    __atomic_store_n(&place->link, check.link, __ATOMIC_RELAXED);
}

/* Stores the rest of a stack, from the check at which it leaves the known ones. */
static uint32_t add_branch(struct stack_cache *cache, const struct check *checks, size_t count,
                           uint64_t result)
{
    uint32_t first = cache->check_count;

    for (size_t i = 0; i < count; i++)
        append(cache, checks[i]);
    append(cache, (struct check){.value = result, .offset = CHECK_END});
    return first;
}

static void put_edge(struct stack_cache *cache, unsigned bits, struct edge edge)
{
    uint32_t none;
    struct edge *place = cache_edge(cache, bits, edge.from, edge.value, &none);

    place->from = edge.from;
    place->value = edge.value;
    __atomic_store_n(&place->to, edge.to, __ATOMIC_RELEASE);
}

/* A reader that is still in the smaller table only misses the newest stacks. */
static void add_edge(struct stack_cache *cache, struct edge edge)
{
    unsigned bits = cache->edge_bits;

    if (++cache->edge_count > (1U << bits) / 2 && bits < CACHE_EDGE_BITS) {
        for (size_t i = 1U << bits; i < 2U << bits; i++)
            if (cache->edges[i].to)
                put_edge(cache, bits + 1, cache->edges[i]);
        __atomic_store_n(&cache->edge_bits, ++bits, __ATOMIC_RELEASE);
    }
    put_edge(cache, bits, edge);
}

static void insert(struct stack_cache *cache, const struct check *checks, size_t count, uint64_t result)
{
    uint32_t at = 0;

    if (cache->edge_count == CACHE_MOST_EDGES || cache->check_count + count >= CACHE_CHECKS)
        forget_all(cache);
    for (size_t i = 0; i < count; i++, at++) {
        struct check *known = &cache->checks[at];
        uint32_t from = at;

        if (known->offset != checks[i].offset || (known->link & CHECK_RELATIVE) != checks[i].link)
            return;
        if (known->value == checks[i].value)
            continue;
        at = known->link & ~CHECK_RELATIVE;
        if (!at) {
            __atomic_or_fetch(&known->link, add_branch(cache, &checks[i], count - i, result),
                              __ATOMIC_RELEASE);
            return;
        }
        if (cache->checks[at].value == checks[i].value)
            continue;
        cache_edge(cache, cache->edge_bits, from, checks[i].value, &at);
        if (!at) {
            add_edge(cache,
                     (struct edge){checks[i].value, from, add_branch(cache, &checks[i], count - i, result)});
            return;
        }
    }
}

uint64_t cache_epoch(struct recorder *recorder)
{
    if (!part_lock(&cache_part.part, recorder, create))
        return 0;
    uint64_t epoch = cache_part.cache->epoch;
    part_unlock(&cache_part.part);
    return epoch;
}

void cache_insert(struct recorder *recorder, uint64_t epoch, const struct check *checks, size_t count,
                  uint64_t result)
{
    if (!part_lock(&cache_part.part, recorder, create))
        return;
    if (cache_part.cache->epoch == epoch)
        insert(cache_part.cache, checks, count, result);
    part_unlock(&cache_part.part);
}

void cache_forget_all(struct recorder *recorder)
{
    if (!part_lock(&cache_part.part, recorder, create))
        return;
    forget_all(cache_part.cache);
    part_unlock(&cache_part.part);
}
