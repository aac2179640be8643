/* Most of a driver's blocks are made, freed once and then forgotten. Such a block needs no item and no place
 * in the list of entries, which are most of what the ledger costs. So a block begins young, as a small record
 * that the same accounts and clocks count. When an event needs more of one than that, or a listing begins,
 * all young blocks are promoted to items. promotion.h does that.
 *
 * A process that has pools has no young blocks, since any of its driver's blocks may turn out to be a slab.
 */
#ifndef SHIM_LEDGER_YOUNG_H
#define SHIM_LEDGER_YOUNG_H

#include "ledger/blocks.h"

enum {
    MOST_YOUNG_BLOCKS = 1 << 17,
};

struct young_block {
    /* It is listed until its release. Once it is dropped or promoted, its link leads to the next unused block
     * or to its item. */
    struct node node;
    struct site *site;
    struct thread *thread;
    uint64_t began;
    struct birth birth;
    struct event creation;
};

/* The release of a young block. Its result is an event of its own unless the release is complete. */
struct young_release {
    struct young_release *next;
    struct young_block *block;
    uint64_t began, ended; /* `ended` is 0 until the result has come */
    uint32_t age;          /* the block's at its end */
    struct event release, result;
};

/* Releases that have ended, the oldest first. */
struct release_queue {
    struct young_release *first, *last;
};

struct young {
    uint64_t paused_until;       /* no block is young before this count of events */
    uint64_t dropped;            /* since the last promotion */
    size_t used;                 /* of the blocks; the rest are untouched */
    struct young_block *unused;  /* among the used ones, linked by their nodes */
    struct release_queue recent; /* not yet looked at */
    struct release_queue spared; /* needed when they were last looked at */
    _Alignas(2 * CACHE_LINE) struct young_block blocks[MOST_YOUNG_BLOCKS];
};

/* Takes in a few of the events up to `end`, for as long as they are one thread's and each makes or ends a
 * young block. Returns how many it took, which may be none. The store's reserve must be whole. */
size_t young_take(struct ledger *ledger, struct event *events, const struct event *end);

/* Returns whether the young blocks must be promoted before an event that young_take() has left. */
bool young_stand_in_way(const struct ledger *ledger, const struct thread *thread, const struct event *event);

/* Returns whether the block's thread has yet to go on with its work after this release. */
bool young_is_late(const struct young_release *release);

#endif
