#include "stack/cache.h"

#include "gputrace/format.h"
#include "loaded/peek.h"
#include "record/side_stack.h"

struct cache_part cache_part;

/* What is still to be inserted of a stack. */
struct rest {
    const struct check *checks;
    const uint64_t *layouts;
    size_t count;
};

uint32_t cache_find_carefully(struct stack_cache *cache, uintptr_t frame, uintptr_t limit)
{
    uint64_t epoch = __atomic_load_n(&cache->epoch, __ATOMIC_ACQUIRE);
    uintptr_t first_frame = frame, readable_page = frame / SMALLEST_PAGE;
    struct search search = {cache->checks, 0};
    uintptr_t offset;

    while ((offset = check_offset(search.check)) != CHECK_END) {
        uintptr_t address = frame + offset % CHECK_REACH;

        if (address % sizeof(uintptr_t) ||
            (address - first_frame >= limit && address / SMALLEST_PAGE != readable_page &&
             !page_is_readable(address)))
            return 0;
        readable_page = address / SMALLEST_PAGE;
        uint64_t found = stack_word(address) - (offset & CHECK_RELATIVE ? frame : 0);
        if (offset & CHECK_JUMP)
            frame = found + search.check++->value;
        else if (!(offset & CHECK_SHARED ? cache_step_shared(cache, &search, found)
                                         : cache_step(cache, &search, found)))
            return 0;
    }
    return cache_confirm(cache, epoch, cache_result(cache, search));
}

static void forget_all(struct stack_cache *cache)
{
    /* A reader that sees the new epoch must find no way into the old stacks, and one that sees their space in
     * new use must see the new epoch. */
    __atomic_store_n(&cache->checks[0].link, 0, __ATOMIC_RELAXED);
    for (size_t i = 0; i < 1 << CACHE_START_BITS; i++)
        __atomic_store_n(&cache->starts[i], 0, __ATOMIC_RELAXED);
    __atomic_store_n(&cache->epoch, cache->epoch + 1, __ATOMIC_RELEASE);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    for (size_t i = 1 << CACHE_FIRST_EDGE_BITS; i < 2U << cache->edge_bits; i++)
        __atomic_store_n(&cache->edges[i].to, 0, __ATOMIC_RELAXED);
    for (size_t i = 0; i < 1 << CACHE_ALIKE_BITS; i++)
        if (cache->alikes[i].check)
            __atomic_store_n(&cache->alikes[i].check, NULL, __ATOMIC_RELAXED);
    __atomic_store_n(&cache->edge_bits, CACHE_FIRST_EDGE_BITS, __ATOMIC_RELEASE);
    cache->edge_count = 0;
    cache->check_count = 1;
}

static bool create(void)
{
    struct stack_cache *cache = map_pages(sizeof *cache);

    if (cache) {
        /* No stack has this return address. */
        cache->checks[0] = (struct check){.value = UINT64_MAX, .offset = FIRST_CHECK_OFFSET};
        cache->checks[CACHE_CHECKS].offset = CHECK_END;
        cache->check_count = 1;
        cache->edge_bits = CACHE_FIRST_EDGE_BITS;
        cache_part.cache = cache;
    }
    return cache != NULL;
}

/* A reader from an earlier epoch may still be here, and must never see half of an offset or a link. */
static void append(struct stack_cache *cache, struct check check, uint64_t layout)
{
    struct check *place = &cache->checks[cache->check_count];

    __atomic_store_n(&place->value, check.value, __ATOMIC_RELAXED);
    __atomic_store_n(&place->offset, check.offset, __ATOMIC_RELAXED);
    __atomic_store_n(&place->link, check.link, __ATOMIC_RELAXED);
    cache->layouts[cache->check_count++] = layout;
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

    if (++cache->edge_count > (1U << bits) / 4 && bits < CACHE_EDGE_BITS) {
        for (size_t i = 1U << bits; i < 2U << bits; i++)
            if (cache->edges[i].to)
                put_edge(cache, bits + 1, cache->edges[i]);
        __atomic_store_n(&cache->edge_bits, ++bits, __ATOMIC_RELEASE);
    }
    put_edge(cache, bits, edge);
}

/* Stores the rest of a stack, from the check `from` at which it leaves the known ones. It has no result yet.
 */
static void add_branch(struct stack_cache *cache, uint32_t from, struct rest rest)
{
    uint32_t first = cache->check_count;

    for (size_t i = 0; i < rest.count; i++)
        append(cache, rest.checks[i], rest.layouts[i]);
    append(cache, (struct check){.offset = CHECK_END}, 0);
    if (!from)
        __atomic_store_n(cache_start(cache, rest.checks->value), first, __ATOMIC_RELEASE);
    if (cache->checks[from].link)
        add_edge(cache, (struct edge){rest.checks->value, check_key(&cache->checks[from]), first});
    else
        __atomic_store_n(&cache->checks[from].link, first, __ATOMIC_RELEASE);
}

/* Returns false if the place is taken. */
static bool add_alike(struct stack_cache *cache, const struct check *check, uint64_t value)
{
    struct alike *alike = cache_alike(cache, check, value);

    if (alike->check)
        return false;
    alike->value = value;
    __atomic_store_n(&alike->check, check, __ATOMIC_RELEASE);
    return true;
}

/* Makes a way past check number `at` for the first value of the rest, which has none. */
static void add_way(struct stack_cache *cache, uint32_t at, struct rest rest)
{
    struct check *check = &cache->checks[at];

    if (*rest.layouts && *rest.layouts == cache->layouts[at] && add_alike(cache, check, rest.checks->value)) {
        add_alike(cache, check, check->value);
        __atomic_store_n(&check->offset, check->offset | CHECK_SHARED, __ATOMIC_RELAXED);
    } else {
        add_branch(cache, at, rest);
    }
}

static void add_result(struct stack_cache *cache, struct search search, uint32_t result)
{
    if (search.route)
        add_edge(cache, (struct edge){search.route, check_key(search.check), result});
    else
        __atomic_store_n(&cache->checks[search.check - cache->checks].value, result, __ATOMIC_RELAXED);
}

/* A stack takes at most one branch, an edge to that, and one for its result. */
static void insert(struct stack_cache *cache, struct rest rest, uint32_t result)
{
    struct search search = {cache->checks, 0};

    if (cache->edge_count + 2 > CACHE_MOST_EDGES || cache->check_count + rest.count >= CACHE_CHECKS)
        forget_all(cache);
    while (rest.count) {
        struct search next = search;

        if ((search.check->offset & ~CHECK_SHARED) != rest.checks->offset)
            return;
        if (cache_step_shared(cache, &next, rest.checks->value)) {
            search = next;
            rest = (struct rest){rest.checks + 1, rest.layouts + 1, rest.count - 1};
        } else {
            add_way(cache, (uint32_t)(search.check - cache->checks), rest);
        }
    }
    if (search.check->offset == CHECK_END && !cache_result(cache, search))
        add_result(cache, search, result);
}

uint64_t cache_epoch(struct recorder *recorder)
{
    if (!part_lock(&cache_part.part, recorder, create))
        return 0;
    uint64_t epoch = cache_part.cache->epoch;
    part_unlock(&cache_part.part);
    return epoch;
}

void cache_insert(struct recorder *recorder, uint64_t epoch, const struct check *checks,
                  const uint64_t *layouts, size_t count, uint32_t result)
{
    if (!part_lock(&cache_part.part, recorder, create))
        return;
    if (cache_part.cache->epoch == epoch)
        insert(cache_part.cache, (struct rest){checks, layouts, count}, result);
    part_unlock(&cache_part.part);
}

void cache_forget_all(struct recorder *recorder)
{
    if (!part_lock(&cache_part.part, recorder, create))
        return;
    forget_all(cache_part.cache);
    part_unlock(&cache_part.part);
}
