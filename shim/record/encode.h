/* Turns a stretch of the ring into a chunk of the trace. */
#ifndef SHIM_ENCODE_H
#define SHIM_ENCODE_H

#include "record/batch.h"
#include "record/ring.h"

struct encoder;

/* Returns a new encoder, or NULL without memory. It takes nothing from malloc. */
struct encoder *encoder_create(void);

/* Returns a chunk with the slots from position `first`, which is finished, up to the first that cannot be
 * packed yet. `*count` is the most to take, up to CHUNK_MAX_EVENTS, and becomes how many it took. The chunk
 * is good until the next call. Unless `batch` is NULL, it gets the chunk's events. */
struct chunk_header *encode_events(struct encoder *encoder, const struct ring *ring, uint64_t first,
                                   size_t *count, struct batch *batch);

/* Returns a chunk of this type with `size` bytes, at most half a mebibyte, that is as good for as long. */
struct chunk_header *encode_bytes(struct encoder *encoder, unsigned type, const uint8_t *bytes, size_t size);

#endif
