#include "record/encode.h"

#include <string.h>

#ifdef WITHOUT_ZSTD
#include "compat/without_zstd.h"
#else
#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>
#endif

#include "record/side_stack.h"

enum {
    /* COLUMN_REST is the widest, with four numbers an event. */
    COLUMN_BYTES = CHUNK_MAX_EVENTS * 4 * VARINT_MAX_BYTES,
    PREFIX_BYTES = (2 + COLUMN_COUNT) * VARINT_MAX_BYTES,
    PLAIN_BYTES = PREFIX_BYTES + CHUNK_MAX_EVENTS * (1 + 9 * VARINT_MAX_BYTES),
    WORKSPACE_BYTES = 2 << 20,
    WORTH_COMPRESSING = 256,
    HASTY_LEVEL = -30,
    PLAIN_LEVEL = 1,
    ALWAYS_HUFFMAN = 1, /* its name changed in zstd 1.5.1 */
};

struct encoder {
    ZSTD_CCtx *compressor;
    struct predictor predictors[PREDICTORS];
    uint8_t columns[COLUMN_COUNT][COLUMN_BYTES];
    struct chunk_header chunk;
    uint8_t payload[ZSTD_COMPRESSBOUND(PLAIN_BYTES) + 1024];
    _Alignas(64) char workspace[WORKSPACE_BYTES];
};

struct encoder *encoder_create(void)
{
    struct encoder *encoder = map_pages(sizeof *encoder);

    if (encoder)
        encoder->compressor = ZSTD_initStaticCCtx(encoder->workspace, sizeof encoder->workspace);
    if (encoder && encoder->compressor) {
        /* Times and addresses seldom repeat, so the search for matches is cut short and entropy coding kept.
         */
        ZSTD_CCtx_setParameter(encoder->compressor, ZSTD_c_compressionLevel, HASTY_LEVEL);
        ZSTD_CCtx_setParameter(encoder->compressor, ZSTD_c_literalCompressionMode, ALWAYS_HUFFMAN);
    }
    return encoder;
}

static uint64_t zigzag(int64_t value)
{
    return (uint64_t)value << 1 ^ (uint64_t)(value >> 63);
}

/* Most releases are followed at once by their result, and take half the room as one event. */
static bool absorb_result(struct event *release, const struct event *next)
{
    if (next->operation != OPERATION_RESULT || next->thread != release->thread)
        return false;
    release->flags |= next->flags | EVENT_COMPLETE | EVENT_PAIRED;
    release->result = next->result;
    release->duration = next->duration;
    return true;
}

/* Fills the columns, leaves their ends in `out`, and returns how many events they hold. */
static size_t fill_columns(struct encoder *encoder, const struct ring *ring, uint64_t first, size_t count,
                           uint8_t *out[COLUMN_COUNT])
{
    uint64_t time = 0, handle = 0;
    uint32_t thread = 0;

    memset(encoder->predictors, 0, sizeof encoder->predictors);
    for (unsigned column = 0; column < COLUMN_COUNT; column++)
        out[column] = encoder->columns[column];
    for (size_t i = 0; i < count; i++) {
        struct event event = ring_slot(ring, first + i)->event;
        struct predictor *predicted = &encoder->predictors[event.stack % PREDICTORS];
        unsigned changes = 0;

        if (event.operation == OPERATION_RELEASE && !(event.flags & EVENT_COMPLETE) && i + 1 < count)
            i += absorb_result(&event, &ring_slot(ring, first + i + 1)->event);
#define PUT_IF_CHANGED(last, value, change, column)                                                          \
    if ((last) != (value)) {                                                                                 \
        (last) = (value);                                                                                    \
        changes |= (change);                                                                                 \
        out[column] = put_varint(out[column], value);                                                        \
    }
        PUT_IF_CHANGED(predicted->action, event.action, CHANGE_ACTION, COLUMN_REST)
        PUT_IF_CHANGED(predicted->result, (uint32_t)event.result, CHANGE_RESULT, COLUMN_REST)
        PUT_IF_CHANGED(predicted->size, event.size, CHANGE_SIZE, COLUMN_SIZE)
        PUT_IF_CHANGED(predicted->other, event.other, CHANGE_OTHER, COLUMN_REST)
        PUT_IF_CHANGED(thread, event.thread, CHANGE_THREAD, COLUMN_REST)
        if (event.handle != handle && event.operation != OPERATION_RESULT) {
            int64_t step = (int64_t)(event.handle - handle);
            bool aligned = step % HANDLE_ALIGNMENT == 0;
            changes |= aligned ? CHANGE_HANDLE_ALIGNED : CHANGE_HANDLE;
            out[COLUMN_HANDLE] =
                put_varint(out[COLUMN_HANDLE], zigzag(aligned ? step / HANDLE_ALIGNMENT : step));
            handle = event.handle;
        }
        /* Threads read the clock before they reserve, so times can be a little out of order. */
        uint64_t elapsed = event.time > time ? event.time - time : 0;
        time += elapsed;
        *out[COLUMN_CHANGES]++ = (uint8_t)changes;
        out[COLUMN_STACK] = put_varint(out[COLUMN_STACK], event.stack);
        out[COLUMN_TIME] = put_varint(out[COLUMN_TIME], elapsed);
        out[COLUMN_DURATION] = put_varint(out[COLUMN_DURATION], event.duration);
    }
    return (size_t)(out[COLUMN_CHANGES] - encoder->columns[COLUMN_CHANGES]);
}

/* Each part is a zstd frame of its own, so that each column gets its own entropy tables. */
static void append_part(struct encoder *encoder, const uint8_t *part, size_t size)
{
    struct chunk_header *chunk = &encoder->chunk;
    uint8_t *out = encoder->payload + chunk->stored_size;
    size_t stored = size;

    if (!(chunk->flags & CHUNK_COMPRESSED))
        memcpy(out, part, size);
    else if (size)
        stored = ZSTD_compress2(encoder->compressor, out, sizeof encoder->payload - chunk->stored_size, part,
                                size);
    chunk->plain_size += (uint32_t)size;
    if (ZSTD_isError(stored))
        encoder->compressor = NULL;
    else
        chunk->stored_size += (uint32_t)stored;
}

struct chunk_header *encode_events(struct encoder *encoder, const struct ring *ring, uint64_t first,
                                   size_t count)
{
    uint8_t *ends[COLUMN_COUNT], prefix[PREFIX_BYTES], *out = prefix;
    size_t events = fill_columns(encoder, ring, first, count, ends);

    out = put_varint(out, first);
    out = put_varint(out, events);
    for (unsigned column = 0; column < COLUMN_COUNT; column++)
        out = put_varint(out, (uint64_t)(ends[column] - encoder->columns[column]));
    do {
        bool compress = encoder->compressor && count >= WORTH_COMPRESSING;
        encoder->chunk =
            (struct chunk_header){.type = CHUNK_EVENTS, .flags = compress ? CHUNK_COMPRESSED : 0};
        append_part(encoder, prefix, (size_t)(out - prefix));
        for (unsigned column = 0; column < COLUMN_COUNT && (!compress || encoder->compressor); column++)
            append_part(encoder, encoder->columns[column], (size_t)(ends[column] - encoder->columns[column]));
    } while ((encoder->chunk.flags & CHUNK_COMPRESSED) && !encoder->compressor);
    return &encoder->chunk;
}

struct chunk_header *encode_bytes(struct encoder *encoder, unsigned type, const uint8_t *bytes, size_t size)
{
    if (encoder->compressor)
        ZSTD_CCtx_setParameter(encoder->compressor, ZSTD_c_compressionLevel, PLAIN_LEVEL);
    do {
        encoder->chunk = (struct chunk_header){.type = (uint16_t)type,
                                               .flags = encoder->compressor ? CHUNK_COMPRESSED : 0};
        append_part(encoder, bytes, size);
    } while ((encoder->chunk.flags & CHUNK_COMPRESSED) && !encoder->compressor);
    if (encoder->compressor)
        ZSTD_CCtx_setParameter(encoder->compressor, ZSTD_c_compressionLevel, HASTY_LEVEL);
    return &encoder->chunk;
}
