#include "model/block_details.h"

#include "model/heaps.h"

enum {
    MOST_TOUCHES = 32,
    PIECES_AT_ONCE = 1024,
};

static void stock_give_back(struct stock *stock, void *piece)
{
    memcpy(piece, &stock->first_spare, sizeof stock->first_spare);
    stock->first_spare = piece;
}

static void *stock_take(struct stock *stock, size_t size)
{
    if (!stock->first_spare) {
        char *pieces = g_malloc_n(PIECES_AT_ONCE, size);
        g_ptr_array_add(stock->arrays, pieces);
        for (size_t i = PIECES_AT_ONCE; i--;)
            stock_give_back(stock, pieces + i * size);
    }
    void *piece = stock->first_spare;
    memcpy(&stock->first_spare, piece, sizeof stock->first_spare);
    return piece;
}

static guint hash_details(gconstpointer key)
{
    const struct block_details *details = key;
    uint64_t mixed = ((uintptr_t)details->share * 31 + details->scope) * 31 +
                     ((uint64_t)details->range << 8) + details->kind;

    return (guint)(mixed * 0x9e3779b97f4a7c15 >> 32);
}

static gboolean same_details(gconstpointer left, gconstpointer right)
{
    const struct block_details *a = left, *b = right;

    return a->share == b->share && a->kind == b->kind && a->scope == b->scope && a->range == b->range;
}

void details_init(struct block_table *table)
{
    table->no_details.is_shared = true;
    table->shared_details = g_hash_table_new_full(hash_details, same_details, g_free, NULL);
    table->own_details.arrays = g_ptr_array_new_with_free_func(g_free);
    table->nestings.arrays = g_ptr_array_new_with_free_func(g_free);
}

void details_free(struct block_table *table)
{
    for (uint32_t at = 1; table->own_details.arrays->len && at < table->count; at++)
        if (table->all[at].details->touches)
            details_empty(table, table->all[at].details);
    g_hash_table_unref(table->shared_details);
    g_ptr_array_unref(table->own_details.arrays);
    g_ptr_array_unref(table->nestings.arrays);
}

struct block_details *details_for(struct block_table *table, struct share *share, unsigned kind,
                                  uint64_t scope, uint32_t range)
{
    struct block_details wanted = {.process = share->thread->process->process->id,
                                   .kind = (uint8_t)kind,
                                   .is_shared = true,
                                   .share = share,
                                   .scope = scope,
                                   .range = range};
    struct shared_details *shared = g_hash_table_lookup(table->shared_details, &wanted);

    if (!shared) {
        shared = g_new(struct shared_details, 1);
        shared->held = shared->released = wanted;
        shared->held.references = 1;
        g_hash_table_add(table->shared_details, shared);
    }
    return &shared->held;
}

struct block_details *details_copy(struct block_table *table, const struct block_details *details)
{
    struct block_details *copy = stock_take(&table->own_details, sizeof *copy);

    *copy = *details;
    copy->is_shared = false;
    return copy;
}

void details_empty(struct block_table *table, struct block_details *details)
{
    while (details->touches) {
        struct touch *touch = details->touches;
        details->touches = touch->next;
        g_free(touch);
    }
    if (details->nesting)
        stock_give_back(&table->nestings, g_steal_pointer(&details->nesting));
}

void details_give_back(struct block_table *table, struct block_details *details)
{
    stock_give_back(&table->own_details, details);
}

struct nesting *block_make_nesting(struct block_table *table, struct block *block)
{
    struct block_details *details = block_own_details(table, block);

    if (!details->nesting) {
        details->nesting = stock_take(&table->nestings, sizeof *details->nesting);
        *details->nesting = (struct nesting){0};
    }
    return details->nesting;
}

static void close_latest_retain(struct block_details *details)
{
    bool is_closed = false;

    for (struct touch *touch = details->touches; touch; touch = touch->next) {
        touch->was_closed_last = !is_closed && touch->open;
        touch->open -= touch->was_closed_last;
        is_closed |= touch->was_closed_last;
    }
}

/* Unlinks and returns the touch for this call, which may be a new one; NULL if the block has no room. */
static struct touch *take_touch(struct block_details *details, unsigned operation, uint32_t stack)
{
    struct touch **link = &details->touches, **oldest_closed = NULL;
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

void block_touch(struct block_table *table, struct block *block, unsigned operation, uint32_t stack)
{
    struct block_details *details = block_own_details(table, block);

    if (operation == OPERATION_RELEASE)
        close_latest_retain(details);
    struct touch *touch = take_touch(details, operation, stack);

    if (!touch)
        return;
    touch->stack = stack;
    touch->operation = (uint8_t)operation;
    touch->count++;
    touch->open += operation == OPERATION_RETAIN;
    touch->next = details->touches;
    details->touches = touch;
}
