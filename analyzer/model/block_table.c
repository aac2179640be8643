#include "model/block_table.h"

#include <sys/mman.h>

#include "model/heaps.h"

enum {
    FIRST_ROOM = 1024,
    FIRST_BUCKET_BITS = 12,
    MOST_TOUCHES = 32,
    NESTINGS_AT_ONCE = 1024,
    HUGE_PAGE_BYTES = 2 << 20,
    RETIRE_AHEAD = 8,
};

/* Blocks and buckets are visited in no order, so with small pages most visits begin with a walk of the page
 * tables. A small table is spared the memory of a huge page. */
static void prefer_huge_pages(void *pages, size_t size)
{
    if (size >= HUGE_PAGE_BYTES)
        madvise(pages, size, MADV_HUGEPAGE);
}

static uint32_t *map_buckets(unsigned bits)
{
    size_t size = sizeof(uint32_t) << bits;
    uint32_t *buckets = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (buckets == MAP_FAILED)
        g_error("no memory for the table of blocks");
    prefer_huge_pages(buckets, size);
    return buckets;
}

static void unmap_buckets(const struct block_table *table)
{
    munmap(table->buckets, sizeof(uint32_t) << table->bucket_bits);
}

/* Mapped pages keep each block on two cache lines, and grow without being copied. They begin as zeros. */
static void set_room(struct block_table *table, uint32_t room)
{
    size_t before = table->room * sizeof *table->all, size = room * sizeof *table->all;

    table->all = before ? mremap(table->all, before, size, MREMAP_MAYMOVE)
                        : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (table->all == MAP_FAILED)
        g_error("no memory for %u blocks", room);
    prefer_huge_pages(table->all, size);
    table->room = room;
}

void block_table_init(struct block_table *table)
{
    table->count = 1;
    set_room(table, FIRST_ROOM);
    table->bucket_bits = FIRST_BUCKET_BITS;
    table->buckets = map_buckets(table->bucket_bits);
    table->recently_freed = g_new0(uint32_t, RECENTLY_FREED);
    table->nesting_arrays = g_ptr_array_new_with_free_func(g_free);
    table->unreturned = g_hash_table_new(NULL, NULL);
}

/* A nesting that no block uses is in the list of spare ones. */
union nesting_place {
    struct nesting nesting;
    union nesting_place *next_spare;
};

static void spare_nesting(struct block_table *table, union nesting_place *place)
{
    place->next_spare = table->spare_nestings;
    table->spare_nestings = place;
}

struct nesting *nesting_new(struct block_table *table)
{
    if (!table->spare_nestings) {
        union nesting_place *places = g_new(union nesting_place, NESTINGS_AT_ONCE);
        g_ptr_array_add(table->nesting_arrays, places);
        for (size_t i = NESTINGS_AT_ONCE; i--;)
            spare_nesting(table, &places[i]);
    }
    union nesting_place *place = table->spare_nestings;
    table->spare_nestings = place->next_spare;
    place->nesting = (struct nesting){0};
    return &place->nesting;
}

static void free_touches(struct block *block)
{
    while (block->touches) {
        struct touch *touch = block->touches;
        block->touches = touch->next;
        g_free(touch);
    }
}

void block_table_free(struct block_table *table)
{
    for (struct block *block = table->all + 1; block < table->all + table->count; block++)
        free_touches(block);
    g_ptr_array_unref(table->nesting_arrays);
    munmap(table->all, table->room * sizeof *table->all);
    unmap_buckets(table);
    g_free(table->recently_freed);
    g_hash_table_unref(table->unreturned);
}

static void list(struct block_table *table, struct block *block)
{
    uint32_t *bucket = block_bucket(table, block->process, block->handle);

    block->next = *bucket;
    *bucket = block_index(table, block);
}

static void grow_buckets(struct block_table *table)
{
    unmap_buckets(table);
    table->buckets = map_buckets(++table->bucket_bits);
    for (struct block *block = table->all + 1; block < table->all + table->count; block++)
        if (block->listed)
            list(table, block);
}

struct block *block_add(struct block_table *table, struct block_key key)
{
    uint32_t at = table->first_unused;

    if (++table->listed_count > 1U << (table->bucket_bits - 2))
        grow_buckets(table);
    if (at) {
        table->first_unused = table->all[at].next;
    } else {
        if (table->count == table->room)
            set_room(table, table->room * 2);
        at = table->count++;
    }
    struct block *block = &table->all[at];
    block_init(table, block, key, 0);
    list(table, block);
    return block;
}

void block_unlist(struct block_table *table, struct block *block)
{
    if (block->listed) {
        uint32_t *link = block_bucket(table, block->process, block->handle);
        while (*link != block_index(table, block))
            link = &table->all[*link].next;
        *link = block->next;
        block->listed = false;
        table->listed_count--;
    }
    if (block->state == BLOCK_FREED) {
        table->recently_freed[block->freed_slot] = 0;
        block->state = BLOCK_UNUSED;
        block->next = table->first_unused;
        table->first_unused = block_index(table, block);
    }
}

/* Returns the freed block that will be forgotten after this many more frees, or block 0. */
static const struct block *block_pushed_out(const struct block_table *table, unsigned frees)
{
    return &table->all[table->recently_freed[(table->frees + frees) % RECENTLY_FREED]];
}

void block_retire(struct block_table *table, struct block *block)
{
    uint32_t *slot = &table->recently_freed[table->frees++ % RECENTLY_FREED];

    /* The blocks that are pushed out next are cold by now, and so are their buckets. */
    const struct block *soon = block_pushed_out(table, RETIRE_AHEAD);
    __builtin_prefetch(block_pushed_out(table, 2 * RETIRE_AHEAD));
    __builtin_prefetch(block_bucket(table, soon->process, soon->handle));
    /* A block that was given out again has left its slot empty. */
    if (*slot)
        block_unlist(table, &table->all[*slot]);
    *slot = block_index(table, block);
    block->freed_slot = (uint16_t)(slot - table->recently_freed);
    block->state = BLOCK_FREED;
    free_touches(block);
    if (block->nesting)
        spare_nesting(table, (union nesting_place *)block->nesting);
    block->nesting = NULL;
}

static gpointer pool_key(uint32_t process, uint16_t heap)
{
    return GSIZE_TO_POINTER((uint64_t)process << 16 | heap);
}

void block_note_unreturned(struct block_table *table, const struct block *block)
{
    gpointer pool = pool_key(block->process, block->heap);
    gsize count = GPOINTER_TO_SIZE(g_hash_table_lookup(table->unreturned, pool));

    g_hash_table_insert(table->unreturned, pool, GSIZE_TO_POINTER(count + 1));
}

bool block_take_unreturned(struct block_table *table, struct block_key key)
{
    gpointer pool = pool_key(key.process, key.heap);
    gsize count = GPOINTER_TO_SIZE(g_hash_table_lookup(table->unreturned, pool));

    if (count)
        g_hash_table_insert(table->unreturned, pool, GSIZE_TO_POINTER(count - 1));
    return count != 0;
}

struct block *block_find_memory(const struct block_table *table, uint32_t process, uint64_t handle,
                                unsigned except)
{
    for (uint32_t at = *block_bucket(table, process, handle); at; at = table->all[at].next) {
        struct block *block = &table->all[at];
        if (block->handle == handle && block->process == process && block->state == BLOCK_LIVE &&
            block->kind != except && !block->heap && block->site->class != SITE_OBJECTS)
            return block;
    }
    return NULL;
}

static void close_latest_retain(struct block *block)
{
    bool is_closed = false;

    for (struct touch *touch = block->touches; touch; touch = touch->next) {
        touch->was_closed_last = !is_closed && touch->open;
        touch->open -= touch->was_closed_last;
        is_closed |= touch->was_closed_last;
    }
}

/* Unlinks and returns the touch for this call, which may be a new one; NULL if the block has no room. */
static struct touch *take_touch(struct block *block, unsigned operation, uint32_t stack)
{
    struct touch **link = &block->touches, **oldest_closed = NULL;
    unsigned count = 0;

    for (; *link && ((*link)->operation != operation || (*link)->stack != stack); link = &(*link)->next) {
        oldest_closed = (*link)->open || (*link)->operation == OPERATION_MAP ? oldest_closed : link;
        count++;
    }
    if (!*link && count < MOST_TOUCHES)
        return g_new0(struct touch, 1);
    if (!*link && !oldest_closed)
        return NULL;
    bool is_known = *link;
    link = is_known ? link : oldest_closed;
    struct touch *touch = *link;
    *link = touch->next;
    touch->count = is_known ? touch->count : 0;
    return touch;
}

void block_touch(struct block *block, unsigned operation, uint32_t stack)
{
    if (operation == OPERATION_RELEASE)
        close_latest_retain(block);
    struct touch *touch = take_touch(block, operation, stack);

    if (!touch)
        return;
    touch->stack = stack;
    touch->operation = (uint8_t)operation;
    touch->count++;
    touch->open += operation == OPERATION_RETAIN;
    touch->next = block->touches;
    block->touches = touch;
}
