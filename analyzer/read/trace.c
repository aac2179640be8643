/* Finds the traces in a file, and for each how its process ended and how much there is to read. */
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gputrace/in_use.h"
#include "read/files.h"
#include "read/folded.h"
#include "read/follow.h"
#include "read/format1.h"

enum {
    HEADER_ATTEMPTS = 3,
};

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
        if (whole && (header->checksum == header_checksum(header) || !CHECKSUMS_MATTER) &&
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
    const char *reason =
        header->loss_error ? g_strerror(header->loss_error) : "the recorder could not keep up";
    if (header->loss_error == EOVERFLOW)
        reason = "the trace reached GPUTRACE_MAX_SIZE";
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
    uint64_t now = (uint64_t)g_get_real_time() * 1000;

    source->ring_slots =
        ring_file_read(path, source->header.token, follow_first_needed(source), &locked, lost_in_ring);
    locked |= file_is_locked(descriptor);
    if (read_header(source->job, path, descriptor, source->base, &later) &&
        later.token == source->header.token)
        source->header = later;
    if (source->header.end != END_OPEN)
        return;
    /* The ring may have gone on far beyond a file that a fold has replaced. */
    int successor = folded_open_successor(source);
    source->is_superseded = successor >= 0;
    if (source->is_superseded) {
        close(successor);
        g_clear_pointer(&source->ring_slots, g_array_unref);
    }
    if (locked || source->is_superseded) {
        source->process->end = END_RUNNING;
        source->seen_running_wall = now;
    } else {
        source->process->end = source->ring_slots ? END_DIED : END_UNKNOWN;
    }
}

/* Finds how the process ended, and how much there is to read. */
static void survey(struct source *source, int descriptor, bool packed)
{
    struct process *process = source->process;
    struct stat status = {0};
    uint64_t lost_in_ring = 0;

    fstat(descriptor, &status);
    source->file_device = status.st_dev;
    source->file_inode = status.st_ino;
    source->is_superseded = false;
    if (source->header.end == END_OPEN || source->is_followed)
        survey_unfinished(source, descriptor, &lost_in_ring);
    if (source->header.end != END_OPEN)
        process->end = source->header.end <= END_CUT ? source->header.end : END_UNKNOWN;
    process->exit_status = source->header.exit_status;
    fstat(descriptor, &status);
    source->limit = (uint64_t)status.st_size > source->base ? (uint64_t)status.st_size - source->base : 0;
    /* A destructor's events come after the end is marked, and the process can die before it counts them. */
    if ((packed || source->header.end != END_OPEN) && source->limit > source->header.length)
        source->limit = trace_end_of_chunks(source, descriptor, source->header.length, source->limit);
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
    if (process->end == END_RUNNING)
        source_move_to(source, descriptor);
    /* The first chunk says who the process is, and a second may say how much is folded. */
    struct chunk_header second;
    source_rewind(source);
    if (trace_read_chunk(source) &&
        read_exactly(descriptor, &second, sizeof second, source->base + source->offset) &&
        second.type == CHUNK_FOLD)
        trace_read_chunk(source);
    source_rewind(source);
    /* Where a packed trace was cut is only known once the run's start is. */
    process->cut_time = UINT64_MAX;
    /* What was killed is gputrace attach, which says nothing about its target. */
    if (source->header.end == END_OPEN && process->end == END_DIED && (process->flags & PROCESS_ATTACHED))
        process->end = END_UNKNOWN;
    if (source->has_process_record)
        source->job->began_wall =
            MIN(source->job->began_wall ?: UINT64_MAX, MIN(source->header.run, process->began_wall));
}

static bool is_wanted(struct job *job, const char *path, const struct trace_header *header)
{
    if (job->only_run && header->run != job->only_run)
        return false;
    if (g_hash_table_add(job->tokens, (gpointer)(header->token + header->run)))
        return true;
    job_warn(job,
             "%s repeats a process that was read already, as a copy or a packed trace does; it is read once",
             path);
    return false;
}

/* Returns where the next trace would begin, if the one at `base` of a file of `size` bytes is passed over. */
static uint64_t end_of_unwanted(const struct trace_header *header, int descriptor, uint64_t base,
                                uint64_t size)
{
    const struct source unwanted = {.header = *header, .base = base};

    if (header->length >= size - base)
        return size;
    uint64_t end = base + trace_end_of_chunks(&unwanted, descriptor, header->length, size - base);
    bool may_be_torn = header->end == END_OPEN || header->loss_error || file_is_locked(descriptor);
    return may_be_torn && !begins_with(descriptor, end, TRACE_MAGIC) ? size : end;
}

/* Adds the trace at `base`, and returns where the next would begin, or UINT64_MAX if that is not known. */
static uint64_t add_trace(struct job *job, const char *path, int descriptor,
                          const struct trace_header *header, uint64_t base)
{
    struct source *source = source_new(job, path);

    source->base = base;
    source->header = *header;
    open_member(source, descriptor, base || header->following);
    uint64_t end = base + source->limit;
    if (source->limit < header->length)
        return UINT64_MAX;
    /* A failed write leaves half a chunk, and so does a process that is writing one now. */
    if ((source->header.loss_error || file_is_locked(descriptor)) && !header->following &&
        !begins_with(descriptor, end, TRACE_MAGIC))
        return UINT64_MAX;
    return end;
}

/* A file holds several traces if it was packed, or if somebody joined files with cat. */
bool trace_open(struct job *job, const char *path, int descriptor)
{
    struct stat status = {0};
    struct trace_header header;
    uint64_t base = 0;
    bool is_promised = true;

    if (is_successor(path))
        return true;
    fstat(descriptor, &status);
    const uint64_t size = (uint64_t)status.st_size;
    while (read_header(job, path, descriptor, base, &header)) {
        bool wanted = is_wanted(job, path, &header);
        base = wanted ? add_trace(job, path, descriptor, &header, base)
                      : end_of_unwanted(&header, descriptor, base, size);
        is_promised = wanted && header.following;
        if (base == UINT64_MAX || (base >= size && !is_promised))
            return true;
    }
    if (job->error)
        return false;
    if (is_promised)
        source_note_gap(source_new(job, path), "the trace's header is damaged or cut short");
    else
        source_note_gap(source_new(job, path), "the %" PRIu64 " bytes after the trace's end are no trace",
                        size - base);
    return true;
}

void trace_resume(struct source *source)
{
    folded_follow(source);
    if (source->is_overtaken || !source_open(source)) {
        source->process->end = END_UNKNOWN;
        return;
    }
    /* Destructors may free after the end is marked. That is asked first, so the size taken is the last. */
    bool locked = file_is_locked(source->descriptor);
    g_clear_pointer(&source->ring_slots, g_array_unref);
    survey(source, source->descriptor, false);
    source_close_if_crowded(source);
    source->process->end = locked ? END_RUNNING : source->process->end;
    source->stage = source->process->gap && source->stage != READING_CHUNKS ? READING_END : READING_CHUNKS;
}
