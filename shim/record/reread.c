/* The inverse of encode.c. The analyzer has its own, which also brings the events into a job's terms. */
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
    uint32_t checksum =
        chunk_checksum(reader, sizeof *chunk + chunk->stored_size, file->header.token, offset);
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

/* Returns whether the columns had all that the events needed. */
static bool decode_columns(struct predictor *predictors, const struct bytes *columns, struct event *events,
                           size_t count)
{
    struct bytes stacks = columns[COLUMN_STACK], times = columns[COLUMN_TIME], sizes = columns[COLUMN_SIZE],
                 durations = columns[COLUMN_DURATION], handles = columns[COLUMN_HANDLE],
                 rest = columns[COLUMN_REST];
    uint64_t time = 0, handle = 0;
    uint32_t thread = 0;

    for (size_t i = 0; i < count; i++) {
        unsigned changes = columns[COLUMN_CHANGES].at[i];
        uint32_t stack = (uint32_t)next_number(&stacks);
        struct predictor *predicted = &predictors[stack % PREDICTORS];

        if (changes & CHANGE_ACTION)
            predicted->action = next_number(&rest);
        if (changes & CHANGE_RESULT)
            predicted->result = next_number(&rest);
        if (changes & CHANGE_OTHER)
            predicted->other = next_number(&rest);
        if (changes & CHANGE_THREAD)
            thread = (uint32_t)next_number(&rest);
        if (changes & CHANGE_SIZE)
            predicted->size = next_number(&sizes);
        if (changes & (CHANGE_HANDLE | CHANGE_HANDLE_ALIGNED)) {
            uint64_t step = next_number(&handles);
            handle += (step >> 1 ^ -(step & 1)) * (changes & CHANGE_HANDLE ? 1 : HANDLE_ALIGNMENT);
        }
        time += next_number(&times);
        events[i] = (struct event){.time = time,
                                   .handle = handle,
                                   .size = predicted->size,
                                   .other = predicted->other,
                                   .stack = stack,
                                   .thread = thread,
                                   .result = (int32_t)predicted->result,
                                   .duration = (uint32_t)next_number(&durations),
                                   .action = predicted->action};
    }
    return !(stacks.failed || times.failed || sizes.failed || durations.failed || handles.failed ||
             rest.failed);
}

bool reread_events(struct rereader *reader, struct event events[CHUNK_MAX_EVENTS], size_t *count,
                   uint64_t *position)
{
    struct bytes payload = reread_payload(reader), columns[COLUMN_COUNT];
    uint64_t sizes[COLUMN_COUNT], first = next_number(&payload), stored = next_number(&payload);

    *count = 0;
    for (unsigned column = 0; column < COLUMN_COUNT; column++)
        sizes[column] = next_number(&payload);
    for (unsigned column = 0; column < COLUMN_COUNT; column++)
        columns[column] = next_bytes(&payload, sizes[column]);
    memset(reader->predictors, 0, sizeof reader->predictors);
    if (reader->chunk.type != CHUNK_EVENTS || payload.failed || stored > CHUNK_MAX_EVENTS ||
        sizes[COLUMN_CHANGES] != stored || !decode_columns(reader->predictors, columns, events, stored))
        return false;
    *count = stored;
    *position = first + stored;
    for (size_t i = 0; i < stored; i++)
        *position += (events[i].flags & EVENT_PAIRED) != 0;
    return true;
}
