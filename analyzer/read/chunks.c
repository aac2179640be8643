/* A trace's chunks, and the events in its ring. Files are read with pread, never mapped: a live one changes
 * and can shrink. */
#include <errno.h>
#include <inttypes.h>
#include <zstd.h>

#include "gputrace/amending.h"
#include "read/files.h"
#include "read/folded.h"
#include "read/follow.h"

struct chunk_space {
    struct chunk_header header;
    uint8_t payload[CHUNK_MAX_BYTES];
    uint8_t plain[CHUNK_MAX_BYTES];
    ZSTD_DCtx *decompressor; /* NULL until it is needed */
};

/* That of the replay's thread. */
static struct chunk_space main_space;

struct chunk_space *chunk_space_new(void)
{
    struct chunk_space *space = g_new(struct chunk_space, 1);

    space->decompressor = NULL;
    return space;
}

void chunk_space_free(struct chunk_space *space)
{
    ZSTD_freeDCtx(space->decompressor);
    g_free(space);
}

/* Nothing after damage is read: a block whose free was in the hole would look leaked. */
static bool stop_at_damage(struct source *source)
{
    source_note_gap(source, "the trace is damaged at byte %" PRIu64, source->base + source->offset);
    source->limit = source->offset;
    source->count = 0;
    g_clear_pointer(&source->ring_slots, g_array_unref);
    return false;
}

/* A kill can tear the last write. Its events are still in the ring, or their calls had not returned. */
static bool stop_at_torn_end(struct source *source)
{
    if (source->offset < source->header.length && source->limit >= source->header.length)
        return stop_at_damage(source);
    source->limit = source->offset;
    return false;
}

static bool read_plain_events(struct source *source, struct cursor payload)
{
    size_t count = cursor_left(&payload) / sizeof(struct event);

    if (count > CHUNK_MAX_EVENTS || cursor_left(&payload) % sizeof(struct event))
        return false;
    source_reserve(source, count);
    for (; source->count < count; source->count++) {
        memcpy(&source->events[source->count], take_exactly(&payload, sizeof(struct event)).at,
               sizeof(struct event));
        if (!translate_event(source, &source->events[source->count]))
            return false;
    }
    return true;
}

static bool read_payload(struct source *source, struct chunk_space *space)
{
    static bool (*const readers[])(struct source *,
                                   struct cursor) = {[CHUNK_EVENTS] = decode_events,
                                                     [CHUNK_PLAIN_EVENTS] = read_plain_events,
                                                     [CHUNK_FOLD] = folded_read_header,
                                                     [CHUNK_FOLDED_ROWS] = folded_read_rows};
    const struct chunk_header *header = &space->header;
    struct cursor payload = {space->payload, space->payload + header->stored_size, false};

    if (header->type >= FIRST_OPTIONAL ||
        (header->type == CHUNK_RECORDS && source->offset < source->defined_until))
        return true;
    if (header->type < CHUNK_RECORDS || header->type > CHUNK_FOLDED_ROWS)
        return source_meets_unknown(source, "a chunk of type", header->type);
    if (header->flags & CHUNK_COMPRESSED) {
        space->decompressor = space->decompressor ?: ZSTD_createDCtx();
        if (ZSTD_decompressDCtx(space->decompressor, space->plain, header->plain_size, space->payload,
                                header->stored_size) != header->plain_size)
            return false;
        payload = (struct cursor){space->plain, space->plain + header->plain_size, false};
    }
    if (header->type == CHUNK_RECORDS)
        return records_read(source, payload);
    return source->has_process_record && readers[header->type](source, payload);
}

static size_t size_in_file(const struct chunk_header *header)
{
    return sizeof *header + header->stored_size;
}

enum loading {
    LOADED,
    TORN, /* it reaches past the limit */
    DAMAGED,
    VANISHED,
};

/* Reads the chunk at `offset` of the trace into `space`, and checks it. */
static enum loading load_chunk(const struct source *source, struct chunk_space *space, int descriptor,
                               uint64_t offset, uint64_t limit)
{
    uint64_t left = limit - offset, at = source->base + offset;

    if (left < sizeof space->header)
        return TORN;
    if (!read_exactly(descriptor, &space->header, sizeof space->header, at))
        return VANISHED;
    size_t size = size_in_file(&space->header);
    if (space->header.stored_size > CHUNK_MAX_BYTES || space->header.plain_size > CHUNK_MAX_BYTES)
        return DAMAGED;
    if (size > left)
        return TORN;
    if (!read_exactly(descriptor, space->payload, space->header.stored_size, at + sizeof space->header))
        return VANISHED;
    bool sound = !CHECKSUMS_MATTER ||
                 space->header.checksum == chunk_checksum(space, size, source->header.token, offset);
    return sound ? LOADED : DAMAGED;
}

uint64_t trace_end_of_chunks(const struct source *source, int descriptor, uint64_t offset, uint64_t limit)
{
    while (offset < limit && load_chunk(source, &main_space, descriptor, offset, limit) == LOADED)
        offset += size_in_file(&main_space.header);
    return offset;
}

static void move_past(struct source *source, const struct chunk_header *header)
{
    source->offset += size_in_file(header);
    source->defined_until = MAX(source->defined_until, source->offset);
}

bool trace_read_chunk(struct source *source)
{
    if (source->offset >= source->limit)
        return false;
    if (!source_open(source) && errno != ENOENT && errno != ESTALE)
        source_note_gap(source, "the trace cannot be opened again: %s", g_strerror(errno));
    enum loading loading = load_chunk(source, &main_space, source->descriptor, source->offset, source->limit);
    source_close_if_crowded(source);
    if (loading == TORN)
        return stop_at_torn_end(source);
    if (loading == VANISHED)
        source_note_gap(source, "the trace was removed or changed while it was being read");
    if (loading != LOADED || !read_payload(source, &main_space))
        return stop_at_damage(source);
    move_past(source, &main_space.header);
    return true;
}

static bool holds_events(const struct chunk_header *header)
{
    return header->type == CHUNK_EVENTS || header->type == CHUNK_PLAIN_EVENTS;
}

bool trace_read_events(struct source *source, struct chunk_space *space)
{
    struct chunk_header header;

    if (!read_exactly(source->descriptor, &header, sizeof header, source->base + source->offset) ||
        !holds_events(&header))
        return false;
    /* The file may have changed in between. */
    if (load_chunk(source, space, source->descriptor, source->offset, source->limit) != LOADED ||
        !holds_events(&space->header) || !read_payload(source, space))
        return false;
    move_past(source, &space->header);
    return true;
}

void trace_read_definitions(struct source *source)
{
    struct chunk_header header;

    while (source->offset < source->limit && source_open(source) &&
           read_exactly(source->descriptor, &header, sizeof header, source->base + source->offset)) {
        if (header.type == CHUNK_RECORDS) {
            if (!trace_read_chunk(source))
                break;
        } else if (size_in_file(&header) <= source->limit - source->offset) {
            source->offset += size_in_file(&header);
        } else {
            break;
        }
    }
    source_close_if_crowded(source);
}

void trace_read_ring(struct source *source)
{
    if (!source->ring_slots || !source->has_process_record || source->process->gap)
        return;
    source_reserve(source, source->ring_slots->len);
    FOR_EACH_VALUE (struct ring_slot, slot, source->ring_slots) {
        uint64_t position = MAX(source->next_position, source->followed_position);
        bool was_seen = slot->sequence <= position;
        if (was_seen && !follow_finds_amended(source, slot))
            continue;
        /* A slot that is still being written will be there at the next look. */
        if (source->is_followed && source->process->end == END_RUNNING && slot->sequence > position + 1)
            return;
        if (source->is_followed && !was_seen)
            follow_take_slot(source, slot);
        source->events[source->count] = event_without_ticket(slot->event);
        if (was_seen)
            source->events[source->count].operation = OPERATION_RESULT;
        if (!translate_event(source, &source->events[source->count])) {
            source_note_gap(source, "the ring is damaged, or the trace beside it is cut short");
            source->count = 0;
            return;
        }
        source->count++;
    }
}
