#include "stack/cache.h"

#include <string.h>

#include "record/aside.h"
#include "stack/stack.h"

enum {
    NO_ROOM = 0, /* a check that ends every search in a miss */
};

/* Readers hold no lock, so nothing is reused: the old stacks just become unreachable. */
void cache_forget_all(struct stack_cache *cache)
{
    uint32_t root = NO_ROOM;

    if (cache->check_count < CACHE_CHECKS) {
        root = cache->check_count++;
        /* Every stack begins with the return address, and none with this one. */
        cache->checks[root] = (struct check){.value = UINT64_MAX, .offset = sizeof(void *)};
    }
    __atomic_store_n(&cache->root, root, __ATOMIC_RELEASE);
}

struct stack_cache *stack_cache_create(void)
{
    struct stack_cache *cache = map_pages(sizeof *cache);

    if (cache) {
        cache->checks[cache->check_count++] = (struct check){.offset = CHECK_END};
        cache_forget_all(cache);
    }
    return cache;
}

/* Stores the rest of a stack, from the check at which it leaves the known ones. */
static uint32_t add_branch(struct stack_cache *cache, const struct check *checks, size_t count,
                           uint64_t result)
{
    uint32_t first = cache->check_count;

    memcpy(&cache->checks[first], checks, count * sizeof *checks);
    cache->checks[first + count] = (struct check){.value = result, .offset = CHECK_END};
    cache->check_count += (uint32_t)count + 1;
    return first;
}

void cache_insert(struct stack_cache *cache, const struct check *checks, size_t count, uint64_t result)
{
    uint32_t at = cache->root;

    if (cache->edge_count >= 3U << (CACHE_EDGE_BITS - 2) || cache->check_count + count >= CACHE_CHECKS)
        return;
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
        struct edge *edge = cache_edge(cache, from, checks[i].value, &at);
        if (!at) {
            cache->edge_count++;
            edge->from = from;
            edge->value = checks[i].value;
            __atomic_store_n(&edge->to, add_branch(cache, &checks[i], count - i, result), __ATOMIC_RELEASE);
            return;
        }
    }
}
