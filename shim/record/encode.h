/* Turns a stretch of the ring into a chunk of the trace. */
#ifndef SHIM_ENCODE_H
#define SHIM_ENCODE_H

#include "record/ring.h"

struct encoder;

/* Returns a new encoder, or NULL without memory. It takes nothing from malloc. */
struct encoder *encoder_create(void);

/* Returns a chunk with the `count` slots from position `first`, at most CHUNK_MAX_EVENTS. The chunk is good
 * until the next call. */
struct chunk_header *encode_events(struct encoder *encoder, const struct ring *ring, uint64_t first,
                                   size_t count);

/* Returns a chunk of this type with `size` bytes, at most half a mebibyte, that is as good for as long. */
struct chunk_header *encode_bytes(struct encoder *encoder, unsigned type, const uint8_t *bytes, size_t size);

#endif
