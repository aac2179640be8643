#include "model/block_table.h"

#include <sys/mman.h>

enum {
    FIRST_ROOM = 1024,
    FIRST_BUCKET_BITS = 12,
    /* A second free is explained if it comes within this many frees of the first. */
    RECENTLY_FREED = 1 << 14,
    MOST_TOUCHES = 32,
};

/* Mapped pages keep each block on two cache lines, and grow without being copied. They begin as zeros. */
static void set_room(struct block_table *table, uint32_t room)
{
    size_t before = table->room * sizeof *table->all, size = room * sizeof *table->all;

    table->all = before ? mremap(table->all, before, size, MREMAP_MAYMOVE)
                        : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (table->all == MAP_FAILED)
        g_error("no memory for %u blocks", room);
    table->room = room;
}

void block_table_init(struct block_table *table)
{
    table->count = 1;
    set_room(table, FIRST_ROOM);
    table->bucket_bits = FIRST_BUCKET_BITS;
    table->buckets = g_new0(uint32_t, 1U << table->bucket_bits);
    table->recently_freed = g_new0(uint32_t, RECENTLY_FREED);
    table->unreturned = g_hash_table_new(NULL, NULL);
}

static void free_attachments(struct block *block)
{
    while (block->touches) {
        struct touch *touch = block->touches;
        block->touches = touch->next;
        g_free(touch);
    }
    if (block->nesting)
        g_clear_pointer(&block->nesting, g_free);
}

void block_table_free(struct block_table *table)
{
    for (struct block *block = table->all + 1; block < table->all + table->count; block++)
        free_attachments(block);
    munmap(table->all, table->room * sizeof *table->all);
    g_free(table->buckets);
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
    g_free(table->buckets);
    table->buckets = g_new0(uint32_t, (size_t)1 << ++table->bucket_bits);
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

void block_retire(struct block_table *table, struct block *block)
{
    uint32_t *slot = &table->recently_freed[table->frees++ % RECENTLY_FREED];

    /* A block that was given out again has left its slot empty. */
    if (*slot)
        block_unlist(table, &table->all[*slot]);
    *slot = block_index(table, block);
    block->freed_slot = (uint16_t)(slot - table->recently_freed);
    block->state = BLOCK_FREED;
    free_attachments(block);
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
