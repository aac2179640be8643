/* Turns a stretch of the ring into a chunk of the trace. */
#ifndef SHIM_ENCODE_H
#define SHIM_ENCODE_H

#include "record/ring.h"

struct encoder;

/* NULL without memory. Takes nothing from malloc. */
struct encoder *encoder_create(void);

/* Encodes `count` slots, at most CHUNK_MAX_EVENTS. The chunk is good until the next call. */
struct chunk_header *encode_events(struct encoder *encoder, const struct ring *ring, uint64_t first,
                                   size_t count);

#endif
