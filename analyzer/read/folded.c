#include "read/folded.h"

#include <sys/stat.h>
#include <unistd.h>

#include "read/files.h"
#include "text/units.h"

/* Each takes four bytes here, whether or not the trace still tells of it. */
#define MOST_THREADS (CHECKSUMS_MATTER ? 1U << 28 : 1U << 16)

enum {
    MOST_NAMED_TRACES = 3,
};

bool folded_read_header(struct source *source, struct cursor payload)
{
    struct fold_header header;

    if (cursor_left(&payload) < sizeof header)
        return false;
    memcpy(&header, payload.at, sizeof header);
    if (header.threads > MOST_THREADS || !header.keep)
        return false;
    source->fold = header;
    source->next_position = header.position;
    return true;
}

/* A late destructor or a driver can still name a thread that had ended and was forgotten. */
static void stand_in_for_forgotten_threads(struct source *source)
{
    g_array_set_size(source->threads, MAX(source->threads->len, (guint)source->fold.threads + 1));
    for (guint id = 1; id <= source->fold.threads; id++) {
        uint32_t *known = &g_array_index(source->threads, uint32_t, id);
        if (!*known && !source->forgotten_thread)
            source->forgotten_thread = job_add_thread(source->job, source->process, 0)->id;
        *known = *known ?: source->forgotten_thread;
    }
}

uint64_t job_coarse_until(const struct job *job)
{
    uint64_t until = 0;

    FOR_EACH (const struct process, process, job->processes)
        if (process->folded.keep && process_is_selected(job, process))
            until = MAX(until, process->folded.until);
    return until;
}

/* A host with many ranks must not crowd the other warnings out. */
static bool is_among_first_folded(const struct source *source)
{
    unsigned earlier = 0;

    FOR_EACH (const struct process, process, source->job->processes) {
        if (process == source->process)
            break;
        earlier += process->folded.keep && process_is_selected(source->job, process);
    }
    return earlier < MOST_NAMED_TRACES;
}

/* The sentences that name no trace are the same for all, so each is listed once, also by `merge`. */
static void warn_of_fold(const struct source *source)
{
    const struct process *process = source->process;
    const struct folded_part *part = &process->folded;
    bool is_named = is_among_first_folded(source);

    if (!process_is_selected(source->job, process))
        return;
    if (is_named)
        job_warn(source->job, "%s" COARSE_FOR_ITS_FIRST "%s, whose %s were folded to keep it near %s",
                 process->trace_path, DURATION_TEXT(part->until - MIN(part->until, process->start_time)),
                 COUNT_TEXT(part->events, "event"), SIZE_TEXT(part->keep));
    else
        job_warn(source->job, "more traces have a coarse part; `summary --format json` tells of each");
    job_warn(source->job,
             "a coarse part has each process's live blocks, totals and peaks exactly; it is not judged for "
             "thrash, and it understates ranges, deferred releases, repeated errors, thread budgets and what "
             "several processes held together");
    if (source->fold.flags & FOLD_OUTGROWN)
        job_warn(source->job,
                 "%s outgrows GPUTRACE_KEEP, because so many blocks, stacks or names must be kept; it keeps "
                 "them all",
                 is_named ? process->trace_path : "a further trace");
    if ((process->from && process->from <= part->until) || process->to < part->until)
        job_warn(source->job,
                 "--from or --to lies in a coarse part, so totals and peaks lack the blocks that "
                 "were freed there");
}

/* A note names a thread, a stack, a heap and a kind as any event does. */
static bool translate_note(struct source *source, struct event *note)
{
    note->operation = note->result == NOTE_THREAD_RANGE ? OPERATION_MARK : OPERATION_NOTHING;
    if (note->result < 0 || note->result >= NOTE_COUNT || !translate_event(source, note))
        return false;
    note->operation = OPERATION_NOTE;
    if (note->result == NOTE_END) {
        stand_in_for_forgotten_threads(source);
        warn_of_fold(source);
    }
    return true;
}

static bool translate_row(struct source *source, struct event *event)
{
    if (event->operation == OPERATION_NOTE)
        return translate_note(source, event);
    if (!translate_event(source, event))
        return false;
    /* A plan's run is kept as its blocks. Each device has its own pool for those. */
    if (event->operation == OPERATION_CREATE && (event->flags & EVENT_FROM_POOL) && event->other == PLAN_POOL)
        event->other += event_device(source->job, event);
    return true;
}

bool folded_read_rows(struct source *source, struct cursor payload)
{
    g_autofree struct row_coder *coder = g_new0(struct row_coder, 1);

    if (!source->fold.keep)
        return false;
    source_reserve(source, CHUNK_MAX_EVENTS);
    while (cursor_left(&payload)) {
        uint64_t lead = take_number(&payload);
        if (lead >= ROW_LEADS)
            return source_meets_unknown(source, "a note of type", lead - FIRST_NOTE_LEAD);
        coder->time += take_number(&payload);
        struct cursor changes = take_exactly(&payload, 1);
        for (unsigned field = 0; !payload.failed && field < ROW_FIELDS; field++) {
            uint64_t zigzag = *changes.at >> field & 1 ? take_number(&payload) : 0;
            coder->fields[lead][field] += zigzag >> 1 ^ -(zigzag & 1);
        }
        if (payload.failed || source->count == CHUNK_MAX_EVENTS)
            return false;
        source->events[source->count] = row_event(coder->time, coder->fields[lead]);
        if (!translate_row(source, &source->events[source->count]))
            return false;
        source->count++;
    }
    return true;
}

void folded_note_cut(struct source *source)
{
    if (source->process->cut_time < source->process->folded.until)
        source_note_gap(source,
                        "--at lies in the part that was folded, which has lost most blocks of that moment");
}

int folded_open_successor(const struct source *source)
{
    struct stat status;
    struct trace_header header;

    if (stat(source->process->trace_path, &status) != 0 ||
        (status.st_dev == source->file_device && status.st_ino == source->file_inode))
        return -1;
    int descriptor = open_regular_file(source->process->trace_path);
    if (descriptor < 0 ||
        (read_exactly(descriptor, &header, sizeof header, 0) && header.token == source->header.token))
        return descriptor;
    close(descriptor);
    return -1;
}

/* Reads the fold's header from a live trace, where it is the second chunk and is not compressed. */
static bool peek_at_fold(int descriptor, struct fold_header *fold)
{
    struct chunk_header chunk;
    uint64_t offset = sizeof(struct trace_header);

    if (!read_exactly(descriptor, &chunk, sizeof chunk, offset))
        return false;
    offset += sizeof chunk + chunk.stored_size;
    return read_exactly(descriptor, &chunk, sizeof chunk, offset) && chunk.type == CHUNK_FOLD &&
           read_exactly(descriptor, fold, sizeof *fold, offset + sizeof chunk);
}

/* Whether the follower has read all of the file that it holds, to which nothing is added any more. */
static bool has_read_predecessor(struct source *source)
{
    struct stat status;

    return !source_open(source) || fstat(source->descriptor, &status) != 0 ||
           source->offset >= (uint64_t)status.st_size ||
           (source->is_superseded && source->offset >= source->limit);
}

/* The newest chunks are copied as they are, so a place among them has one in the successor too. */
void folded_follow(struct source *source)
{
    struct fold_header next;
    int descriptor = folded_open_successor(source);

    if (descriptor < 0)
        return;
    uint64_t origin = source->offset - source->fold.detail_offset + source->fold.origin_offset;
    if (peek_at_fold(descriptor, &next) && source->offset >= source->fold.detail_offset &&
        origin >= next.origin_offset) {
        source_move_to(source, descriptor);
        source->offset = source->defined_until = origin - next.origin_offset + next.detail_offset;
        source->fold = next;
    } else if (has_read_predecessor(source)) {
        source->is_overtaken = true;
        source_note_gap(source, "it was folded faster than it was read; give GPUTRACE_KEEP a larger size");
    }
    close(descriptor);
}
