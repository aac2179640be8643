/* Reads back what this process wrote to its trace, in the trace's own terms. */
#ifndef SHIM_REREAD_H
#define SHIM_REREAD_H

#include "gputrace/packing.h"
#include "record/batch.h"
#include "record/trace_file.h"

enum {
    DECOMPRESSOR_BYTES = 256 << 10,
};

/* It starts as zeros. Only the pages that a chunk reaches are ever touched. */
struct rereader {
    struct chunk_header chunk;
    uint8_t payload[CHUNK_MAX_BYTES];
    uint8_t plain[CHUNK_MAX_BYTES];
    struct foresight foresight;
    void *decompressor;
    _Alignas(64) char workspace[DECOMPRESSOR_BYTES];
};

/* What is left to read. Reading past the end sets `failed`. */
struct bytes {
    const uint8_t *at, *end;
    bool failed;
};

struct record {
    uint64_t type, id;
    struct bytes body; /* after the id */
};

/* Returns how many bytes of the trace the chunk takes. */
static inline uint64_t chunk_size(const struct chunk_header *chunk)
{
    return sizeof *chunk + chunk->stored_size;
}

/* Loads the chunk at `offset` into the reader, and checks it. Returns 0, or a negative errno. */
int reread_chunk(struct rereader *reader, struct trace_file *file, uint64_t offset);

/* Returns that chunk's payload, decompressed. */
struct bytes reread_payload(struct rereader *reader);

/* Decodes that chunk's events into `batch`. Returns false if it is no sound chunk of packed events. */
bool reread_events(struct rereader *reader, struct batch *batch);

/* Returns the next unsigned LEB128 number. */
static inline uint64_t next_number(struct bytes *bytes)
{
    uint64_t value = 0;

    for (unsigned shift = 0; bytes->at < bytes->end && shift < 64; shift += 7) {
        uint8_t byte = *bytes->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    bytes->failed = true;
    return 0;
}

/* Returns the next string, which is a length and that many bytes. */
struct bytes next_string(struct bytes *bytes);

/* Returns the next record of a chunk of records. */
struct record next_record(struct bytes *records);

#endif
