/* Gives the ledger the trace's events, in order and a few at a time. While the ledger keeps up, the packer
 * hands each chunk's events over as it packs them. Otherwise they are read back from the trace, which costs
 * about as much again. */
#ifndef SHIM_INTAKE_H
#define SHIM_INTAKE_H

#include "ledger/ledger.h"
#include "record/reread.h"

struct intake {
    struct ledger *ledger;
    uint64_t offset;  /* in the trace; the chunks before it are in the ledger or in the batch */
    size_t remaining; /* of the batch's events, which the ledger has yet to take */
    struct batch batch;
};

/* Returns whether the ledger lacks anything that lies before `offset` in the trace. */
static inline bool intake_is_behind(const struct intake *intake, uint64_t offset)
{
    return intake->remaining || intake->offset < offset;
}

/* Notes that the batch now holds the events of the next chunk, which ends at `offset`. */
static inline void intake_accept_batch(struct intake *intake, uint64_t offset)
{
    intake->offset = offset;
    intake->remaining = intake->batch.count;
}

/* Gives the ledger some of the batch's remaining events, for at most `effort`. Returns the effort that it
 * took. */
int64_t intake_feed(struct intake *intake, int64_t effort);

/* Takes in the next chunk, which `reader` has loaded. No events may remain. Returns 0, or a negative errno.
 */
int intake_take_chunk(struct intake *intake, struct rereader *reader);

#endif
