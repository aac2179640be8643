/* The events of one process, from a trace or an imported log. It can be read again, and then gives the same
 * events even if the file has grown. */
#ifndef ANALYZER_SOURCE_H
#define ANALYZER_SOURCE_H

#include "gputrace/fold.h"
#include "read/cursor.h"
#include "read/id_map.h"
#include "read/job.h"

/* A fuzzer could never guess a checksum. */
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
#define CHECKSUMS_MATTER false
#else
#define CHECKSUMS_MATTER true
#endif

struct dated_totals {
    uint64_t time;
    struct reported_totals totals;
};

struct source {
    struct job *job;
    struct process *process;

    /* The batch being handed out. */
    struct event *events;
    size_t count, next, room;
    struct order *order; /* for the next batches, if ahead.c is reading those; else NULL */

    /* A trace: offsets are from `base`, where it starts in its file. */
    int descriptor;
    int held_open; /* a running process's file, which a fold may take the name from; or -1 */
    dev_t file_device;
    ino_t file_inode;
    struct trace_header header;
    uint64_t base, offset, limit;
    uint64_t defined_until; /* records before this offset are in the job */
    uint64_t next_position; /* in the ring, after the last chunk read */
    uint64_t anchor_time, anchor_wall, start_monotonic, last_time;
    uint64_t cut_offset; /* of the first chunk whose events all lie after --at; 0 if none was reached */
    uint64_t seen_running_wall; /* when its process was last found running; 0 if it never was */
    bool has_process_record;
    GArray *threads, *devices, *heaps, *kinds, *calls, *stacks, *texts; /* the trace's ids to the job's */
    GArray *pools_by_text;                                              /* for format 1, or NULL */
    GPtrArray *places;
    GHashTable *thread_by_tid;
    GArray *ring_slots; /* finished events that were in the ring, by position */

    /* For folded.c. */
    struct fold_header fold;   /* zeros if the trace was never folded */
    uint32_t forgotten_thread; /* the job's id for all whose records were left out, or 0 */
    bool is_superseded;        /* a fold has put another file in the place of this one */
    bool is_overtaken;         /* it is followed, and events were folded before they could be read */

    GArray *log_events;
    GArray *log_totals; /* struct dated_totals, oldest first */

    /* For follow.c: a running process's events pause instead of ending. */
    bool is_followed;
    uint64_t followed_position; /* after the last event taken from the ring */
    GArray *awaited; /* the positions of the releases among those that may yet be amended, or NULL */

    enum {
        READING_CHUNKS,
        READING_RING,
        READING_END,
        READ_WHOLE,
    } stage;
};

/* Adds an empty source and its process to the job, which owns them, and returns the source. */
struct source *source_new(struct job *job, const char *path);
/* Frees the source, and closes its file. */
void source_free(struct source *source);
/* Goes back to the first event. */
void source_rewind(struct source *source);
/* Fills the batch; false when there is nothing more. The last event is OPERATION_PROCESS_END. */
bool source_refill(struct source *source);

/* Notes why the process's events stop early. The first reason stands. */
void source_note_gap(struct source *source, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Makes room for `count` events in the batch. */
void source_reserve(struct source *source, size_t count);
/* Opens the trace's file unless it is open. False with errno set, to ESTALE if it has become another file. */
bool source_open(struct source *source);
/* Makes the source read the file that `descriptor` has open from now on, whatever becomes of its name. */
void source_move_to(struct source *source, int descriptor);
/* Closes it if the job holds many descriptors: thousands of its processes may have been alive together. */
void source_close_if_crowded(struct source *source);

/* trace.c */

/* Adds every trace in the file to the job. False, with job->error set, if one is of a later format. */
bool trace_open(struct job *job, const char *path, int descriptor);
/* Looks again at the trace of a process that was running, to read on. */
void trace_resume(struct source *source);

/* chunks.c */

/* Reads the next chunk, which may fill the batch. False if there is none, or it is damaged. */
bool trace_read_chunk(struct source *source);
/* Room for one chunk, as it is stored and decompressed. Each thread that reads needs its own. */
struct chunk_space *chunk_space_new(void);
void chunk_space_free(struct chunk_space *space);
/* Fills the batch from the open file's next chunk. False unless that is a sound chunk of events. */
bool trace_read_events(struct source *source, struct chunk_space *space);
/* Reads the definitions in the remaining chunks, and none of their events. */
void trace_read_definitions(struct source *source);
/* Fills the batch with the events that only the ring has. */
void trace_read_ring(struct source *source);
/* Returns the offset at which the sound chunks that begin at `offset` end, which is at most `limit`. */
uint64_t trace_end_of_chunks(const struct source *source, int descriptor, uint64_t offset, uint64_t limit);

/* ring_file.c. The slots from a position on; null if there is no ring of this trace. */
GArray *ring_file_read(const char *trace_path, uint64_t token, uint64_t from, bool *locked,
                       uint64_t *lost_events);

/* records.c and decode.c: false if the payload makes no sense. */
bool records_read(struct source *source, struct cursor payload);
bool decode_events(struct source *source, struct cursor payload);
/* Notes that the trace's kind `id` is this one. Its parent is an id of the trace too. */
void source_define_kind(struct source *source, unsigned id, struct kind kind);
/* Notes that the trace holds something that a later release wrote, and that could change a verdict. Returns
 * false, since nothing after it can be judged. */
bool source_meets_unknown(struct source *source, const char *what, uint64_t number);
/* Brings an event that was copied byte for byte from the trace's terms to the job's. */
bool translate_event(struct source *source, struct event *event);

/* arrayfire.c: false if the text has no line of the log. */
bool arrayfire_import(struct job *job, const char *path, const char *text);

/* Returns the reading of the process's own clock at `time` nanoseconds since the run began. */
static inline uint64_t source_monotonic(const struct source *source, uint64_t time)
{
    return time + source->job->began_wall - source->anchor_wall + source->anchor_time;
}

/* The inverse of that. */
static inline uint64_t source_time(const struct source *source, uint64_t monotonic)
{
    int64_t since =
        (int64_t)(monotonic - source->anchor_time + source->anchor_wall - source->job->began_wall);

    return since > 0 ? (uint64_t)since : 0;
}

#endif
