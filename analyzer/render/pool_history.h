/* Each pool's use over time, and where its blocks lay, in bounded space. A moment is named by how many
 * changes the pool had seen. */
#ifndef ANALYZER_POOL_HISTORY_H
#define ANALYZER_POOL_HISTORY_H

#include "render/layout.h"

struct pool_moment {
    uint64_t changes, time, used, reserved;
    uint64_t failed_size; /* of a request that failed then, or 0 */
    bool is_mapped;       /* the history has every segment and block of this moment */
};

/* A segment or a block, which was there from the moment `from` until just before `to`. */
struct stay {
    uint64_t address, size, from, to;
    uint32_t stack;
    bool is_segment, is_mapped;
};

/* One pool of one process on one device. */
struct pool_history {
    const struct heap_state *heap;
    GArray *moments;  /* in order. They include the peak, the end, and the first and the last failure. */
    GArray *stays;    /* by address */
    uint64_t ceiling; /* what lies at this address or higher is left out */
    bool is_thinned;  /* not every moment is there */
    bool has_made_up_places;
};

/* Returns the struct pool_history of the `most_pools` largest pools, which have about `most_stays` in all,
 * and sets `*count` to how many pools there are. */
GPtrArray *pool_histories_record(struct analysis *analysis, guint most_pools, guint most_stays, guint *count);

#endif
