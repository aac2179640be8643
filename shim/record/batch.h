/* The events of one chunk, as a reader of the trace gets them. */
#ifndef SHIM_BATCH_H
#define SHIM_BATCH_H

#include "gputrace/format.h"

struct batch {
    size_t count;
    uint64_t end_position; /* in the ring, after the last event */
    struct event events[CHUNK_MAX_EVENTS];
};

#endif
