/* A trace's header and chunks. Files are read with pread, never mapped: a live one changes and can shrink. */
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "gputrace/in_use.h"
#include "read/format1.h"

enum {
    HEADER_ATTEMPTS = 3,
};

static bool read_exactly(int descriptor, void *into, size_t size, uint64_t offset)
{
    return offset <= INT64_MAX && pread(descriptor, into, size, (off_t)offset) == (ssize_t)size;
}

static bool checksums_matter(void)
{
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
    return false;
#else
    return true;
#endif
}

static bool read_header(struct job *job, const char *path, int descriptor, uint64_t base,
                        struct trace_header *header)
{
    /* A process that ends rewrites its header, and we may have read half of that. */
    for (unsigned attempt = 0; attempt < HEADER_ATTEMPTS; attempt++) {
        *header = (struct trace_header){0};
        bool whole = read_exactly(descriptor, header, sizeof *header, base);
        if (header->version > TRACE_VERSION && memcmp(header->magic, TRACE_MAGIC, MAGIC_SIZE) == 0)
            return job_fail(job,
                            "%s: trace format %u is newer than this gputrace-report reads (%d); upgrade it",
                            path, header->version, TRACE_VERSION);
        if (whole && (header->checksum == header_checksum(header) || !checksums_matter()) &&
            header->length >= sizeof *header)
            return true;
    }
    return false;
}

static void note_loss(struct source *source, uint64_t lost_in_ring)
{
    const struct trace_header *header = &source->header;

    source->process->lost_events = MAX(header->lost_events, lost_in_ring);
    if (!header->loss_error && !source->process->lost_events)
        return;
    const char *reason = header->loss_error == EOVERFLOW ? "the trace reached GPUTRACE_MAX_SIZE"
                         : header->loss_error            ? g_strerror(header->loss_error)
                                                         : "the recorder could not keep up";
    if (header->loss_error == EBADMSG)
        source_note_gap(source, "it was damaged or cut short before it was packed");
    source_note_gap(source, "%" PRIu64 " events were lost (%s)", source->process->lost_events, reason);
    if (header->loss_error) {
        source->limit = MIN(source->limit, header->length);
        g_clear_pointer(&source->ring_slots, g_array_unref);
    }
}

/* The ring is read before the trace's size is taken, so an event that moves between them is not missed. */
static void survey_unfinished(struct source *source, int descriptor, uint64_t *lost_in_ring)
{
    const char *path = source->process->trace_path;
    struct trace_header later;
    bool locked = false;

    source->ring_slots =
        ring_file_read(path, source->header.token, source->followed_position, &locked, lost_in_ring);
    locked |= file_is_locked(descriptor);
    if (read_header(source->job, path, descriptor, source->base, &later) &&
        later.token == source->header.token)
        source->header = later;
    if (source->header.end == END_OPEN)
        source->process->end = locked ? END_RUNNING : source->ring_slots ? END_DIED : END_UNKNOWN;
}

/* Finds how the process ended, and how much there is to read. */
static void survey(struct source *source, int descriptor, bool packed)
{
    struct process *process = source->process;
    struct stat status = {0};
    uint64_t lost_in_ring = 0;

    if (source->header.end == END_OPEN || source->is_followed)
        survey_unfinished(source, descriptor, &lost_in_ring);
    if (source->header.end != END_OPEN)
        process->end = source->header.end <= END_DETACHED ? source->header.end : END_UNKNOWN;
    process->exit_status = source->header.exit_status;
    fstat(descriptor, &status);
    source->file_device = status.st_dev;
    source->file_inode = status.st_ino;
    source->limit = (uint64_t)status.st_size > source->base ? (uint64_t)status.st_size - source->base : 0;
    if (packed || source->header.end != END_OPEN)
        source->limit = MIN(source->limit, source->header.length);
    if (source->limit < source->header.length)
        source_note_gap(source, "the trace is cut short, at %" PRIu64 " of %" PRIu64 " bytes", source->limit,
                        source->header.length);
    note_loss(source, lost_in_ring);
}

static void open_member(struct source *source, int descriptor, bool packed)
{
    struct process *process = source->process;

    if (source->header.version == 1)
        format1_define(source);
    survey(source, descriptor, packed);
    /* The first chunk says who the process is. */
    source_rewind(source);
    source->descriptor = dup(descriptor);
    trace_read_chunk(source);
    source_rewind(source);
    /* What was killed is gputrace attach, which says nothing about its target. */
    if (source->header.end == END_OPEN && process->end == END_DIED && (process->flags & PROCESS_ATTACHED))
        process->end = END_UNKNOWN;
    if (source->has_process_record)
        source->job->began_wall =
            MIN(source->job->began_wall ?: UINT64_MAX, MIN(source->header.run, process->began_wall));
}

bool trace_open(struct job *job, const char *path, int descriptor)
{
    for (uint64_t base = 0;;) {
        struct trace_header header;
        bool sound = read_header(job, path, descriptor, base, &header);

        if (job->error)
            return false;
        if (sound && job->only_run && header.run != job->only_run)
            return true;
        if (sound && !g_hash_table_add(job->tokens, (gpointer)(header.token + header.run))) {
            job_warn(job,
                     "%s repeats a process that is in another file, as a copy or a packed trace does; it is "
                     "read once",
                     path);
            if (!header.following || header.length > INT64_MAX - base)
                return true;
            base += header.length;
            continue;
        }
        struct source *source = source_new(job, path);
        source->base = base;
        if (!sound) {
            source_note_gap(source, "the trace's header is damaged or cut short");
            return true;
        }
        source->header = header;
        open_member(source, descriptor, base || header.following);
        if (!header.following || source->limit < header.length)
            return true;
        base += header.length;
    }
}

static bool reopen(struct source *source)
{
    struct stat status;

    source->descriptor = open(source->process->trace_path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return source->descriptor >= 0 && fstat(source->descriptor, &status) == 0 &&
           status.st_dev == source->file_device && status.st_ino == source->file_inode;
}

void trace_resume(struct source *source)
{
    if (source->descriptor < 0 && !reopen(source)) {
        source->process->end = END_UNKNOWN;
        return;
    }
    /* Destructors may free after the end is marked. That is asked first, so the size taken is the last. */
    bool locked = file_is_locked(source->descriptor);
    g_clear_pointer(&source->ring_slots, g_array_unref);
    survey(source, source->descriptor, false);
    source->process->end = locked ? END_RUNNING : source->process->end;
    source->stage = source->process->gap && source->stage != READING_CHUNKS ? READING_END : READING_CHUNKS;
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

static bool read_payload(struct source *source, const struct chunk_header *chunk, const uint8_t *stored)
{
    static uint8_t plain[CHUNK_MAX_BYTES];
    static ZSTD_DCtx *decompressor;
    struct cursor payload = {stored, stored + chunk->stored_size, false};

    if (chunk->type >= FIRST_OPTIONAL ||
        (chunk->type == CHUNK_RECORDS && source->offset < source->defined_until))
        return true;
    if (chunk->type < CHUNK_RECORDS || chunk->type > CHUNK_PLAIN_EVENTS)
        return source_meets_unknown(source, "a chunk of type", chunk->type);
    if (chunk->flags & CHUNK_COMPRESSED) {
        decompressor = decompressor ?: ZSTD_createDCtx();
        if (ZSTD_decompressDCtx(decompressor, plain, chunk->plain_size, stored, chunk->stored_size) !=
            chunk->plain_size)
            return false;
        payload = (struct cursor){plain, plain + chunk->plain_size, false};
    }
    if (chunk->type == CHUNK_RECORDS)
        return records_read(source, payload);
    return source->has_process_record &&
           (chunk->type == CHUNK_EVENTS ? decode_events : read_plain_events)(source, payload);
}

bool trace_read_chunk(struct source *source)
{
    static struct {
        struct chunk_header header;
        uint8_t payload[CHUNK_MAX_BYTES];
    } chunk;

    if (source->offset >= source->limit)
        return false;
    uint64_t left = source->limit - source->offset, at = source->base + source->offset;
    if (left < sizeof chunk.header)
        return stop_at_torn_end(source);
    if ((source->descriptor < 0 && !reopen(source)) ||
        !read_exactly(source->descriptor, &chunk.header, sizeof chunk.header, at)) {
        source_note_gap(source, "the trace was removed or changed while it was being read");
        return stop_at_damage(source);
    }
    size_t size = sizeof chunk.header + chunk.header.stored_size;
    if (chunk.header.stored_size > CHUNK_MAX_BYTES || chunk.header.plain_size > CHUNK_MAX_BYTES)
        return stop_at_damage(source);
    if (size > left)
        return stop_at_torn_end(source);
    if (!read_exactly(source->descriptor, chunk.payload, chunk.header.stored_size,
                      at + sizeof chunk.header) ||
        (checksums_matter() &&
         chunk.header.checksum != chunk_checksum(&chunk, size, source->header.token, source->offset)) ||
        !read_payload(source, &chunk.header, chunk.payload))
        return stop_at_damage(source);
    source->offset += size;
    source->defined_until = MAX(source->defined_until, source->offset);
    return true;
}

void trace_read_ring(struct source *source)
{
    if (!source->ring_slots || !source->has_process_record || source->process->gap)
        return;
    source_reserve(source, source->ring_slots->len);
    FOR_EACH_VALUE (struct ring_slot, slot, source->ring_slots) {
        uint64_t position = MAX(source->next_position, source->followed_position);
        if (slot->sequence <= position)
            continue;
        /* A slot that is still being written will be there at the next look. */
        if (source->is_followed && source->process->end == END_RUNNING && slot->sequence > position + 1)
            return;
        source->followed_position = source->is_followed ? slot->sequence : 0;
        source->events[source->count] = slot->event;
        if (!translate_event(source, &source->events[source->count])) {
            source_note_gap(source, "the ring is damaged, or the trace beside it is cut short");
            source->count = 0;
            return;
        }
        source->count++;
    }
}
