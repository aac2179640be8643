/* A block that has lived long has left the processor's caches, and so has each step of the way to it. So each
 * step is asked for some events before the next needs it. GCC drops a call of a function that only
 * prefetches, so these are always inlined. */
#ifndef SHIM_LEDGER_PREFETCH_H
#define SHIM_LEDGER_PREFETCH_H

#include "gputrace/format.h"
#include "ledger/store.h"

enum {
    BUCKETS_AHEAD = 24,
    BLOCKS_AHEAD = 12,
};

/* Asks for `size` bytes, which are about to be written. */
static inline __attribute__((always_inline)) void prefetch_piece(const void *piece, size_t size)
{
#pragma GCC unroll 8
    for (size_t offset = 0; offset < size; offset += CACHE_LINE)
        __builtin_prefetch((const char *)piece + offset, 1);
}

/* Returns the first node in the chain of `name`, or else the store's node of nothing. Asking for NULL would
 * cost a walk of the page tables each time, and a branch could not be foreseen. */
static inline const struct node *first_node(const struct store *store, uint64_t name)
{
    return *store_chain(store, name) ?: &store->nothing;
}

/* Asks for the blocks, each of about `size` bytes, that the events between `event` and `end` will name. */
static inline __attribute__((always_inline)) void
prefetch_blocks(const struct store *store, const struct event *event, const struct event *end, size_t size)
{
    if (end - event <= BUCKETS_AHEAD)
        return;
    __builtin_prefetch(store_chain(store, event[BUCKETS_AHEAD].handle));
    prefetch_piece(first_node(store, event[BLOCKS_AHEAD].handle), size);
}

#endif
