/* Makes items of all the young blocks, and puts their events among the entries in the order of the trace. */
#ifndef SHIM_LEDGER_PROMOTION_H
#define SHIM_LEDGER_PROMOTION_H

#include "ledger/young.h"

/* A young block that has events left to promote. */
struct candidate {
    uint64_t when; /* the count of its next event */
    struct young_block *block;
    struct young_release *release; /* or NULL */
};

struct promotion {
    enum {
        NOT_PROMOTING,
        FINDING_OPEN_RELEASES,
        FINDING_ENDED_RELEASES,
        FINDING_LIVE_BLOCKS,
        PLACING_EVENTS,
    } stage;
    uint64_t steps;
    struct thread *next_thread;
    size_t next_block;
    struct entry *place; /* after which the next event goes, once it has been moved there */
    size_t count;
    struct candidate candidates[MOST_YOUNG_BLOCKS]; /* a binary heap, with the earliest first */
};

/* Begins a promotion, if there are young blocks. No event may be taken in until it is over. */
void promotion_begin(struct ledger *ledger);

/* Takes one step of the promotion that is under way. */
void promotion_continue(struct ledger *ledger);

#endif
