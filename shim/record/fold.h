/* Keeps a trace at about one size. A fold writes a successor beside the trace, with the oldest events thinned
 * out by the ledger and the newest as they are, and then gives it the trace's name in one step. So the trace
 * itself is only ever appended to, and is whole wherever the process stops.
 *
 * The ledger follows the newest events, since those cost the least to take in. So a fold lists it early, and
 * then waits. What the trace gains meanwhile is the detail that the successor keeps.
 *
 * Call these on the side stack, with the output's lock held. */
#ifndef SHIM_FOLD_H
#define SHIM_FOLD_H

#include "record/trace_file.h"

struct batch;
struct encoder;

struct folding {
    uint64_t keep; /* 0: the trace is never folded */
    uint64_t due;  /* the trace's length at which there may be work to do */
    /* The next fold begins, or one that waits goes on, when the trace has this length or the ring has reached
     * this position. */
    uint64_t awaited_length, awaited_position;
    struct fold *fold; /* NULL until the first fold, so that a short run pays nothing */
};

/* Sets a zeroed `folding` up for a trace that is to stay at about `keep` bytes, or with 0 to grow. */
void folding_init(struct folding *folding, uint64_t keep);

/* Returns a batch for the events of the trace's next chunk, or NULL if the ledger is not ready for them. */
struct batch *folding_offer_batch(struct folding *folding);

/* Notes that this batch was filled, and that its chunk has been appended. */
void folding_accept_batch(struct folding *folding);

/* Does a turn of the work, in proportion to the `events` that were just packed. Call it while the trace is at
 * least as long as `due` and all that was packed has left the ring. Returns 0, or a negative errno once the
 * trace can no longer be kept near its size. */
int folding_take_turn(struct folding *folding, struct trace_file *file, struct encoder *encoder,
                      size_t events);

/* Removes a successor that is not finished. A later turn would begin it again. */
void folding_pause(struct folding *folding);

/* Closes a forked child's copies of the descriptors, and leaves the files alone. It needs no lock. */
void folding_forget(struct folding *folding);

#endif
