/* A release and its result, and the frees that should not have been made. */
#ifndef SHIM_LEDGER_RELEASES_H
#define SHIM_LEDGER_RELEASES_H

#include "ledger/blocks.h"

/* A release whose result has not come yet. */
struct open_release {
    struct open_release *outer;
    struct entry *entry; /* NULL for a pool's, which is settled already */
    struct block *block; /* held; what its handle named, or NULL */
    uint64_t ordinal;
    bool is_known; /* that block could be released */
};

/* Returns whether there is a block, and it has a reference that no release under way has taken. */
static inline bool can_be_released(const struct block *block)
{
    return block && block->state == BLOCK_LIVE && block->references > block->open_releases;
}

/* Makes a release the thread's newest open one. The other arguments are as in struct open_release. */
void release_open(struct ledger *ledger, struct thread *thread, struct entry *entry, struct block *block,
                  bool is_known);

/* These two apply a release and its result. */
void release_begin(struct ledger *ledger, struct thread *thread, const struct event *event);
void release_finish(struct ledger *ledger, struct thread *thread, const struct event *result);

#endif
