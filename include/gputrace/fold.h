/* The part of the format that a folded trace adds. doc/format.md describes it.
 * Every number here is on disk, so lists only ever grow at their end. */
#ifndef GPUTRACE_FOLD_H
#define GPUTRACE_FOLD_H

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "gputrace/format.h"

/* The file in which a trace's successor is written has the trace's name and this. */
#define FOLD_SUFFIX ".fold"

enum {
    CHUNK_FOLD = 4,        /* a struct fold_header, as the second chunk of its trace */
    CHUNK_FOLDED_ROWS = 5, /* the events that outlived the fold, and notes on the others */
    /* A note on what was left out. Its `result` says which note it is. */
    OPERATION_NOTE = FIRST_OPTIONAL - 1,
};

enum {
    /* A fold keeps at least this many of a process's first failures. */
    FOLD_FIRST_FAILURES = 256,
};

enum fold_flag {
    FOLD_OUTGROWN = 1 << 0, /* what must be kept no longer fits into the size that was asked for */
};

struct fold_header {
    uint64_t keep;          /* the size that was asked for */
    uint64_t detail_offset; /* where the chunks begin that were copied as they were */
    uint64_t origin_offset; /* where they would begin if the trace had never been folded */
    uint64_t position;      /* in the ring, after the last event that was folded */
    uint64_t time;          /* of that event, on the monotonic clock */
    uint64_t events;        /* how many were folded */
    uint64_t threads;       /* the highest id of a thread, some of whose records may be gone */
    uint64_t flags;
};

/* Sites are numbered from 1, and a note's `size` is its figure unless something else is said. */
enum note {
    NOTE_THREAD_START,
    /* It comes before a creation or a bind with the same stack. size: its ordinal; other: the steps of its
     * thread and, in the upper half, of its process; handle: its site's count of live blocks and, in the
     * upper half, the site of its companion; duration: its site. */
    NOTE_BIRTH,
    /* The live block that it names has gone, because its handle was given out again. */
    NOTE_DISPLACED,
    /* A point of the history: the process held `size` bytes on the device of `heap`. */
    NOTE_LEVEL,
    /* The same before a reading. other: the thread's launches; handle: its steps on the clock of memory. */
    NOTE_BEFORE_READING,

    /* The rest follow the last event, and tell how things stood then. */
    NOTE_SITE, /* the site `size`, whose last block `thread` made and `stack` freed, and which those below
                  mean */
    NOTE_SITE_BLOCKS,    /* that were left out */
    NOTE_SITE_BYTES,     /* of those */
    NOTE_SITE_BINDS,     /* left out too, each of which gave one object a whole block in the pool `heap` */
    NOTE_SITE_LIFETIMES, /* of the age class `handle` */
    NOTE_SITE_PEAK,
    NOTE_SITE_LAST_ORDINAL,
    NOTE_SITE_COMPARISONS,
    NOTE_SITE_ENLARGEMENTS,
    NOTE_SITE_HALVINGS,
    NOTE_SITE_LAUNCHES_BETWEEN,
    NOTE_SITE_MOST_LAUNCHES_BETWEEN,
    NOTE_SITE_LAST_SIZE,
    NOTE_SITE_LAST_LAUNCHES,
    NOTE_SITE_LARGEST_SIZE,
    NOTE_SITE_MOST_LIVE,
    NOTE_SITE_LATENESS,

    /* The thread's clock `handle`, or with NOTED_PROCESS_CLOCK its process's. size: its step and, in the
     * upper half, its companion's site; other: how many frees have come since its last creation; duration:
     * whether a step is due. */
    NOTE_CLOCK,
    NOTE_THREAD_MARKED_STEPS,
    NOTE_THREAD_LAUNCHES,
    NOTE_THREAD_LAST_ORDINAL,
    NOTE_THREAD_END_ORDINAL,
    NOTE_THREAD_COSTLY, /* whether it has made a costly object */
    NOTE_THREAD_PEAK,
    NOTE_THREAD_BLOCKS,    /* from drivers, in all */
    NOTE_THREAD_LAST_CALL, /* how long before the fold's time that was */
    NOTE_THREAD_RANGE, /* other: the text of its last outermost range, or with `handle` 1 the one before */

    /* The thread's use of the device of `heap`, in all. */
    NOTE_SHARE_BLOCKS,
    NOTE_SHARE_DEVICE_BLOCKS,
    NOTE_SHARE_STREAMS,
    NOTE_SHARE_PEAK,

    NOTE_ORDINAL, /* the count of creations; it also comes before each failure, with the count until then */
    NOTE_MARKED_STEPS,
    NOTE_FIRST_MARK,
    NOTE_LAST_MARK,
    NOTE_LONGEST_MARKED,
    NOTE_PLAN_RUN,      /* one for each of the first runs of new plans, with the ordinal at that time */
    NOTE_NEW_PLAN,      /* whether a plan has been made since the last run */
    NOTE_FAILURES,      /* of drivers, that were left out */
    NOTE_UNKNOWN_FREES, /* that a driver accepted, and that were left out */
    NOTE_SHORTAGES,     /* failures for want of memory, of drivers and of pools, that were left out */
    NOTE_END,           /* it is the last row */

    NOTE_SITE_LAST_HEIGHT,
    NOTE_COUNT,
};

enum {
    NOTED_PROCESS_CLOCK = 2,
    /* A row begins with its operation, or with this plus its note. */
    FIRST_NOTE_LEAD = 256,
    ROW_LEADS = FIRST_NOTE_LEAD + NOTE_COUNT,
    ROW_FIELDS = 8,
    ROW_MAX_BYTES = (3 + ROW_FIELDS) * VARINT_MAX_BYTES,
};

/* A row is its lead, the nanoseconds since the row before, a bit for each field that differs from the chunk's
 * last row with the same lead, and the zigzag differences of those fields. Each chunk starts from zeros. */
struct row_coder {
    uint64_t time;
    uint64_t fields[ROW_LEADS][ROW_FIELDS];
};

/* Writes `event` as a row at `out`, and returns the row's end. */
static inline uint8_t *row_put(struct row_coder *coder, uint8_t *out, const struct event *event)
{
    const uint64_t fields[ROW_FIELDS] = {
        event->handle, event->size,   event->other,  event->duration,
        event->stack,  event->thread, event->action, (uint32_t)event->result};
    unsigned lead =
        event->operation == OPERATION_NOTE ? FIRST_NOTE_LEAD + (unsigned)event->result : event->operation;
    uint64_t *last = coder->fields[lead], elapsed = event->time > coder->time ? event->time - coder->time : 0;
    uint8_t *changes = put_varint(put_varint(out, lead), elapsed);

    coder->time += elapsed;
    *changes = 0;
    out = changes + 1;
    for (unsigned field = 0; field < ROW_FIELDS; field++) {
        uint64_t difference = fields[field] - last[field];
        if (!difference)
            continue;
        *changes |= (uint8_t)(1 << field);
        out = put_varint(out, difference << 1 ^ -(difference >> 63));
        last[field] = fields[field];
    }
    return out;
}

/* Returns the event that a row with these fields stands for. */
static inline struct event row_event(uint64_t time, const uint64_t fields[ROW_FIELDS])
{
    return (struct event){.time = time,
                          .handle = fields[0],
                          .size = fields[1],
                          .other = fields[2],
                          .duration = (uint32_t)fields[3],
                          .stack = (uint32_t)fields[4],
                          .thread = (uint32_t)fields[5],
                          .action = fields[6],
                          .result = (int32_t)fields[7]};
}

/* Returns whether the file at `path` is no trace of its own, but a successor beside one. */
static inline bool is_successor(const char *path)
{
    char trace[PATH_MAX];
    size_t length = strlen(path), suffix = sizeof FOLD_SUFFIX - 1;

    if (length <= suffix || length >= sizeof trace || strcmp(path + length - suffix, FOLD_SUFFIX) != 0)
        return false;
    *(char *)mempcpy(trace, path, length - suffix) = '\0';
    return access(trace, F_OK) == 0;
}

#endif
