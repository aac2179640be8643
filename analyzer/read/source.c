#include "read/source.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "read/ahead.h"
#include "read/files.h"
#include "read/folded.h"
#include "read/follow.h"

struct source *source_new(struct job *job, const char *path)
{
    struct source *source = g_new0(struct source, 1);

    source->job = job;
    source->process = job_add_process(job, path);
    source->descriptor = source->held_open = -1;
    source->threads = id_map_new();
    source->devices = id_map_new();
    source->heaps = id_map_new();
    source->kinds = id_map_new();
    source->calls = id_map_new();
    source->stacks = id_map_new();
    source->texts = id_map_new();
    source->places = g_ptr_array_new();
    g_ptr_array_add(source->places, NULL);
    source->thread_by_tid = g_hash_table_new(NULL, NULL);
    g_ptr_array_add(job->sources, source);
    return source;
}

static void close_file(struct source *source)
{
    if (source->descriptor < 0)
        return;
    close(source->descriptor);
    source->descriptor = -1;
    source->job->open_traces--;
}

bool source_open(struct source *source)
{
    struct stat status;

    if (source->descriptor >= 0)
        return true;
    source->descriptor = source->held_open >= 0 ? fcntl(source->held_open, F_DUPFD_CLOEXEC, 0)
                                                : open_regular_file(source->process->trace_path);
    if (source->descriptor < 0)
        return false;
    source->job->open_traces++;
    if (fstat(source->descriptor, &status) == 0 && status.st_dev == source->file_device &&
        status.st_ino == source->file_inode)
        return true;
    close_file(source);
    errno = ESTALE;
    return false;
}

/* The other half of the descriptors is left for binaries, debug files and the output. */
static bool is_crowded(const struct job *job)
{
    static struct rlimit limit;

    if (!limit.rlim_cur)
        getrlimit(RLIMIT_NOFILE, &limit);
    return job->open_traces > limit.rlim_cur / 2;
}

void source_close_if_crowded(struct source *source)
{
    if (is_crowded(source->job))
        close_file(source);
}

static void let_go_of_file(struct source *source)
{
    if (source->held_open < 0)
        return;
    close(source->held_open);
    source->held_open = -1;
    source->job->open_traces--;
}

void source_move_to(struct source *source, int descriptor)
{
    struct stat status = {0};

    close_file(source);
    let_go_of_file(source);
    fstat(descriptor, &status);
    source->file_device = status.st_dev;
    source->file_inode = status.st_ino;
    if (!is_crowded(source->job))
        source->held_open = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    source->job->open_traces += source->held_open >= 0;
}

static void release_buffers(struct source *source)
{
    close_file(source);
    g_clear_pointer(&source->events, g_free);
    source->count = source->next = source->room = 0;
}

void source_free(struct source *source)
{
    GArray *arrays[] = {source->threads,    source->devices,    source->stacks,        source->heaps,
                        source->kinds,      source->calls,      source->pools_by_text, source->texts,
                        source->ring_slots, source->log_events, source->log_totals,    source->awaited};

    release_buffers(source);
    let_go_of_file(source);
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        if (arrays[i])
            g_array_unref(arrays[i]);
    g_ptr_array_unref(source->places);
    g_hash_table_unref(source->thread_by_tid);
    g_free(source);
}

void source_rewind(struct source *source)
{
    release_buffers(source);
    source->offset = sizeof source->header;
    source->next_position = source->last_time = 0;
    source->stage = source->log_events ? READING_RING : READING_CHUNKS;
    if (source->has_process_record)
        source->process->start_time = source_time(source, source->start_monotonic);
    if (source->fold.keep)
        source->process->folded = (struct folded_part){
            source->fold.keep, source_time(source, source->fold.time), source->fold.events};
    if (source->header.end == END_CUT)
        source->process->cut_time =
            MIN(source->process->cut_time, source_time(source, source->header.end_time));
}

void source_reserve(struct source *source, size_t count)
{
    if (count > source->room) {
        source->room = count;
        source->events = g_renew(struct event, source->events, count);
    }
}

void source_note_gap(struct source *source, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (!source->process->gap)
        source->process->gap = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

bool source_meets_unknown(struct source *source, const char *what, uint64_t number)
{
    source_note_gap(source,
                    "it holds %s %" G_GUINT64_FORMAT ", which this gputrace-report does not know; upgrade it",
                    what, number);
    return false;
}

static void read_log(struct source *source)
{
    source_reserve(source, source->log_events->len);
    FOR_EACH_VALUE (struct event, event, source->log_events) {
        source->events[source->count++] = *event;
        source->last_time = event->time;
    }
    source->process->reported.locked_bytes = source->process->reported.buffers = 0;
    FOR_EACH_VALUE (const struct dated_totals, dated, source->log_totals)
        if (dated->time <= source->process->cut_time)
            source->process->reported = dated->totals;
}

/* A process with no known end may have made no call since --at, and still be known to have lived that long.
 */
static bool has_no_end_before_cut(const struct source *source)
{
    const struct process *process = source->process;
    uint64_t began = source->job->began_wall;

    if (source->header.end_time || source->log_events || process->gap)
        return false;
    return source->last_time >= process->cut_time ||
           (source->seen_running_wall > began && source->seen_running_wall - began >= process->cut_time);
}

static void read_end(struct source *source)
{
    struct process *process = source->process;

    process->end_time = MAX(source->last_time, process->start_time);
    if (source->header.end_time && !process->gap)
        process->end_time = MAX(process->end_time, source_time(source, source->header.end_time));
    if (process->end_time > process->cut_time || has_no_end_before_cut(source)) {
        process->end_time = process->cut_time;
        process->end = END_CUT;
    }
    if (process->end == END_CUT)
        process->exit_status = 0;
    folded_note_cut(source);
    source_reserve(source, 1);
    /* A process that still runs holds its memory while the others come and go. */
    source->events[source->count++] =
        (struct event){.operation = OPERATION_PROCESS_END,
                       .time = process->end == END_RUNNING ? UINT64_MAX : process->end_time};
}

/* Drops the batch's events from after --at. Returns whether there were any. */
static bool cut_batch(struct source *source)
{
    if (source->last_time <= source->process->cut_time)
        return false;
    while (source->count && source->events[source->count - 1].time > source->process->cut_time)
        source->count--;
    source->process->end = END_CUT;
    return true;
}

/* A packed trace has its symbols at its end. Damage that lies after --at takes nothing from what came before,
 * but lost events may have been lost at any time. */
static void skip_past_cut(struct source *source)
{
    size_t count = source->count;

    read_ahead_stop(source);
    source->cut_offset = source->offset;
    trace_read_definitions(source);
    source->count = count;
    if (!source->process->lost_events)
        g_clear_pointer(&source->process->gap, g_free);
    source->stage = READING_END;
}

bool source_refill(struct source *source)
{
    source->count = source->next = 0;
    while (!source->count) {
        switch (source->stage) {
        case READING_CHUNKS: {
            uint64_t position = source->next_position;
            if (!read_ahead_take(source) && !trace_read_chunk(source))
                source->stage = READING_RING;
            if (source->stage == READING_RING && source->is_followed && source->is_superseded &&
                !source->process->gap)
                trace_resume(source);
            if (position < source->followed_position && position != source->next_position)
                follow_drop_seen(source);
            if (cut_batch(source))
                skip_past_cut(source);
            break;
        }
        case READING_RING:
            (source->log_events ? read_log : trace_read_ring)(source);
            cut_batch(source);
            source->stage = READING_END;
            break;
        case READING_END:
            if (source->is_followed && source->process->end == END_RUNNING && !has_no_end_before_cut(source))
                return false;
            read_end(source);
            source->stage = READ_WHOLE;
            break;
        case READ_WHOLE:
            if (source->is_followed)
                let_go_of_file(source);
            release_buffers(source);
            return false;
        }
    }
    return true;
}
