/* A block's creation, its references, and its end. */
#ifndef SHIM_LEDGER_BLOCKS_H
#define SHIM_LEDGER_BLOCKS_H

#include "ledger/items.h"

enum block_state {
    BLOCK_LIVE,
    BLOCK_RECLAIMED,
    BLOCK_FREED,
};

/* How things stood when a block was made. NOTE_BIRTH says what each figure means. */
struct birth {
    uint64_t ordinal;
    uint32_t step, process_step, companion, count_before;
};

struct block {
    struct item item;
    struct site *site;
    struct share *share;
    struct nesting *nesting;
    struct birth birth;
    uint32_t references, holders, maps, open_releases, free_stack;
    uint8_t state, touches, refusals;
    bool is_accounted, is_demand, is_watched, is_view;
};

/* The end of a context, while the search for what was made in it goes on. */
struct reclaiming {
    struct entry *at;
    struct item *cause;
    uint64_t scope, ordinal;
    uint32_t stack;
};

/* Returns the event that made the block. */
static inline const struct event *creation_of(const struct block *block)
{
    return &block->item.first.event;
}

/* Returns the block that the entry makes, or NULL. */
static inline struct block *entry_block(const struct entry *entry)
{
    struct item *item = entry->item;

    return item && item->type == ITEM_BLOCK && entry == &item->first ? (struct block *)item : NULL;
}

/* Returns a driver's live memory or view with this handle, of any kind but `except`, or NULL. */
struct block *block_find_memory(const struct ledger *ledger, uint64_t handle, unsigned except);
/* Returns whether a reference, a view, a map or a release under way keeps the block alive. */
static inline bool block_is_held(const struct block *block)
{
    return block->references || block->holders || block->maps || block->open_releases;
}
/* Applies a creation. */
void block_create(struct ledger *ledger, struct thread *thread, const struct event *event);
/* Begins the block of a creation or a bind, which lies in `slab` unless that is NULL. `piece` is the slab's
 * mapping in which the block begins, or NULL. */
struct block *block_begin(struct ledger *ledger, struct thread *thread, const struct event *event,
                          struct block *slab, struct block *piece);
/* Ends a block, what lay in it, and the parents that only it kept alive. */
void block_end(struct ledger *ledger, struct block *block, uint32_t free_stack);
/* Applies a retain, a map, an unmap, a name or a destruction. */
void block_touch(struct ledger *ledger, struct thread *thread, const struct event *event);
/* Forgets the retain that a release has just undone, if the block has enough of such. Returns whether it did.
 */
bool block_forget_retain(struct ledger *ledger, struct block *block);
/* Returns the count of the live blocks that the end of the context `scope` would reclaim. */
uint64_t *scope_count(struct ledger *ledger, uint64_t scope);
/* Begins to end what was made in the context that `release` ends, which must then stay with `cause`. */
void reclaim_begin(struct ledger *ledger, const struct event *release, uint64_t ordinal, struct item *cause);
/* Goes on with that for one entry. */
void reclaim_continue(struct ledger *ledger);

#endif
