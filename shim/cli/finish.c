/* Finishes the trace of a program that did not mark its own end. Go and others exit by a raw system call,
 * which the shim never sees, and a killed process has no say at all. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/cli.h"
#include "gputrace/in_use.h"
#include "record/clock.h"
#include "record/encode.h"
#include "record/recorder.h"
#include "record/settings.h"
#include "record/succession.h"

#define RING_FILE_BYTES (ring_bytes(RING_SLOTS) + sizeof(struct ring_note))

struct leftover {
    struct trace_file file;
    struct ring ring;
    struct ring_note *note;
};

static int open_unused(const char *path, struct stat *status)
{
    int descriptor = open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

    if (descriptor < 0)
        return -1;
    if (fstat(descriptor, status) == 0 && S_ISREG(status->st_mode) && !file_is_locked(descriptor))
        return descriptor;
    close(descriptor);
    return -1;
}

/* The mapping is private, so the ring file stays whole if the trace cannot be finished. */
static bool map_ring(struct leftover *leftover)
{
    struct stat status;
    int descriptor = open_unused(leftover->file.ring_path, &status);
    void *memory = MAP_FAILED;

    if (descriptor < 0)
        return false;
    if ((uint64_t)status.st_size == RING_FILE_BYTES)
        memory = mmap(NULL, RING_FILE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (memory == MAP_FAILED)
        return false;
    leftover->ring = ring_at(memory, RING_SLOTS);
    leftover->note = (struct ring_note *)(leftover->ring.slots + RING_SLOTS);
    return true;
}

/* Once the program had ended, its pid was free for one of its surviving descendants. */
static bool was_written_by(const struct ring_note *note, const struct ending *ending)
{
    struct process_identity program = identify_process(ending->pid);

    return memcmp(&note->writer, &program, sizeof program) == 0 && note->opened_at <= ending->time;
}

/* False unless the program left this trace open, with its ring. Without the ring, events may be missing, and
 * the trace must not look whole. */
static bool open_leftover(struct leftover *leftover, const char *path, const struct ending *ending)
{
    struct trace_file *file = &leftover->file;
    struct stat status;

    *leftover = (struct leftover){.file.descriptor = -1};
    snprintf(file->path, sizeof file->path, "%s", path);
    snprintf(file->ring_path, sizeof file->ring_path, "%s" RING_SUFFIX, path);
    if (!map_ring(leftover) || !was_written_by(leftover->note, ending))
        return false;
    file->descriptor = open_unused(path, &status);
    if (file->descriptor < 0)
        return false;
    file->device = status.st_dev;
    file->inode = status.st_ino;
    leftover->note->length = leftover->note->length ?: (uint64_t)status.st_size;
    return pread(file->descriptor, &file->header, sizeof file->header, 0) == sizeof file->header &&
           file->header.checksum == header_checksum(&file->header) && file->header.version == TRACE_VERSION &&
           file->header.end == END_OPEN && file->header.token == leftover->ring.header->token &&
           leftover->note->length >= file->header.length &&
           (uint64_t)status.st_size >= leftover->note->length;
}

static void close_leftover(struct leftover *leftover)
{
    if (leftover->ring.header)
        munmap(leftover->ring.header, RING_FILE_BYTES);
    if (leftover->file.descriptor >= 0)
        close(leftover->file.descriptor);
}

/* The end may have come in the middle of a write, or after it and before the ring was told. Either way, what
 * is cut off is still in the ring, or belongs to a call that had not returned. */
static bool cut_to_whole_chunks(struct leftover *leftover)
{
    const struct ring_note *note = leftover->note;
    bool repeats_ring = note->events_offset && note->events_position == ring_tail(&leftover->ring);

    leftover->file.header.length = repeats_ring ? note->events_offset : note->length;
    return ftruncate(leftover->file.descriptor, (off_t)leftover->file.header.length) == 0;
}

static bool append_ring(struct leftover *leftover)
{
    static struct encoder *encoder;
    const struct ring *ring = &leftover->ring;

    encoder = encoder ?: encoder_create();
    if (!encoder)
        return false;
    leftover->file.max_size = settings()->max_size;
    /* Positions more than a lap ahead belong to writers that were waiting for room. */
    if (ring_head(ring) - ring_tail(ring) > ring->slot_count)
        ring->header->head = ring_tail(ring) + ring->slot_count;
    while (ring_tail(ring) < ring_head(ring)) {
        size_t count = ring_peek(ring, CHUNK_MAX_EVENTS);
        if (count &&
            trace_file_append(&leftover->file, encode_events(encoder, ring, ring_tail(ring), &count, NULL)))
            return false;
        /* A slot that its writer never finished is stepped over. */
        ring_consume(ring, count ?: 1);
    }
    return true;
}

/* Until the header is written, the trace and its ring read as they did before. */
static void finish(struct leftover *leftover, enum process_end end, int status, uint64_t time)
{
    struct trace_header *header = &leftover->file.header;

    succession_remove_leftover(leftover->file.path);
    if (!cut_to_whole_chunks(leftover) || (!header->loss_error && !append_ring(leftover)))
        return;
    header->end = (uint16_t)end;
    header->exit_status = status;
    header->end_time = time;
    header->end_wall = clock_read(CLOCK_REALTIME) - (clock_read(CLOCK_MONOTONIC) - time);
    header->lost_events = leftover->ring.header->lost_events;
    if (trace_file_write_header(&leftover->file) == 0)
        trace_file_remove_ring(&leftover->file);
}

/* Returns the index of the trace that the program began last among those it left open, or `count`. */
static size_t last_left_open(char *const *paths, size_t count, const struct ending *ending)
{
    struct leftover leftover;
    uint64_t latest = 0;
    size_t last = count;

    for (size_t i = 0; i < count; i++) {
        if (open_leftover(&leftover, paths[i], ending) && leftover.note->opened_at > latest) {
            latest = leftover.note->opened_at;
            last = i;
        }
        close_leftover(&leftover);
    }
    return last;
}

/* A program that execs by a raw system call leaves a trace for each image, and only the last one ended. */
void finish_traces(char *const *paths, size_t count, const struct ending *ending)
{
    size_t last = last_left_open(paths, count, ending);
    struct leftover leftover;

    for (size_t i = 0; last < count && i < count; i++) {
        if (open_leftover(&leftover, paths[i], ending)) {
            if (i == last)
                finish(&leftover, end_of(ending), status_in_trace(ending), ending->time);
            else
                finish(&leftover, END_EXEC, 0, ending->time);
        }
        close_leftover(&leftover);
    }
}
