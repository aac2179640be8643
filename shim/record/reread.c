#include "record/reread.h"

#include <errno.h>
#include <string.h>

#ifdef WITHOUT_ZSTD
#include "compat/without_zstd.h"
#else
#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>
#endif

int reread_chunk(struct rereader *reader, struct trace_file *file, uint64_t offset)
{
    struct chunk_header *chunk = &reader->chunk;
    int error = trace_file_read(file, chunk, sizeof *chunk, offset);

    if (!error && (chunk->stored_size > CHUNK_MAX_BYTES || chunk->plain_size > CHUNK_MAX_BYTES))
        return -EBADMSG;
    error = error ?: trace_file_read(file, reader->payload, chunk->stored_size, offset + sizeof *chunk);
    if (error)
        return error;
    uint32_t checksum = chunk_checksum(reader, chunk_size(chunk), file->header.token, offset);
    return chunk->checksum == checksum ? 0 : -EBADMSG;
}

struct bytes reread_payload(struct rereader *reader)
{
    const struct chunk_header *chunk = &reader->chunk;

    if (!(chunk->flags & CHUNK_COMPRESSED))
        return (struct bytes){reader->payload, reader->payload + chunk->stored_size, false};
    if (!reader->decompressor)
        reader->decompressor = ZSTD_initStaticDCtx(reader->workspace, sizeof reader->workspace);
    bool is_whole =
        reader->decompressor && ZSTD_decompressDCtx(reader->decompressor, reader->plain, chunk->plain_size,
                                                    reader->payload, chunk->stored_size) == chunk->plain_size;
    return (struct bytes){reader->plain, reader->plain + (is_whole ? chunk->plain_size : 0), !is_whole};
}

static struct bytes next_bytes(struct bytes *bytes, uint64_t size)
{
    if (size > (size_t)(bytes->end - bytes->at)) {
        bytes->failed = true;
        size = 0;
    }
    bytes->at += size;
    return (struct bytes){bytes->at - size, bytes->at, bytes->failed};
}

struct bytes next_string(struct bytes *bytes)
{
    return next_bytes(bytes, next_number(bytes));
}

struct record next_record(struct bytes *records)
{
    struct record record = {.type = next_number(records)};

    record.body = next_string(records);
    record.id = next_number(&record.body);
    return record;
}

bool reread_events(struct rereader *reader, struct batch *batch)
{
    struct bytes payload = reread_payload(reader);
    struct unpacker unpacker;
    struct event *events = batch->events;
    uint64_t paired = 0;

    if (reader->chunk.type != CHUNK_EVENTS ||
        !unpack_begin(&unpacker, (struct packed_bytes){payload.at, payload.end}))
        return false;
    memset(&reader->foresight, 0, sizeof reader->foresight);
    for (size_t i = 0; i < unpacker.count; i++) {
        unsigned changes;
        const struct form *form =
            &reader->foresight.forms[unpack_event(&unpacker, &reader->foresight, events, i, &changes)];

        events[i] = (struct event){.time = unpacker.time,
                                   .handle = unpacker.handle,
                                   .size = unpacker.size,
                                   .other = form->other,
                                   .stack = unpacker.stack,
                                   .thread = unpacker.thread,
                                   .result = (int32_t)form->result,
                                   .duration = unpacker.duration,
                                   .action = form->action};
        paired += (events[i].flags & EVENT_PAIRED) != 0;
    }
    if (unpacker.failed)
        return false;
    batch->count = unpacker.count;
    batch->end_position = unpacker.position + unpacker.count + paired;
    return true;
}
