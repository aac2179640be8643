/* The trace format: all that recorder and analyzer share. doc/format.md describes it.
 * Every number here is on disk, so lists only ever grow at their end. */
#ifndef GPUTRACE_FORMAT_H
#define GPUTRACE_FORMAT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "traces are little-endian");

#define TRACE_MAGIC "GPUTRACE"
#define RING_MAGIC "GPUTRING"
#define RING_SUFFIX ".ring"

enum {
    TRACE_VERSION = 2,
    MAGIC_SIZE = 8,
    CHUNK_MAX_BYTES = 4 << 20,
    CHUNK_MAX_EVENTS = 8192,
    RING_MAX_SLOTS = 1 << 18,
    STACK_MAX_FRAMES = 1024,
    /* A reader may skip a chunk type, record type or operation that it does not know from this number on.
     * An unknown one below it could change a verdict, so the reader must call the run inconclusive. */
    FIRST_OPTIONAL = 128,
    /* A heap with a lower id is the driver of the device that has this id. */
    FIRST_POOL_HEAP = 256,
    /* A first reading that shows more bytes than this has more in it than the process's own context. */
    LARGEST_CONTEXT = 768 << 20,
    /* The handle of the driver's pool from which a device's plans allocate. */
    PLAN_POOL = 1,
};

enum process_end {
    END_OPEN,
    END_EXITED,
    END_EXEC,
    END_DIED,
    END_RUNNING,
    END_UNKNOWN,
    END_DETACHED,
    END_CUT, /* by --at, and so only in a packed file */
};

/* Rewritten in place when the process ends or loses events, which needs no room on the disk. */
struct trace_header {
    char magic[MAGIC_SIZE];
    uint32_t version;
    uint32_t following; /* traces after this one in a packed file */
    uint64_t run;       /* wall clock when the run began */
    uint64_t token;     /* ties the chunks and the ring to this trace */
    uint64_t length;    /* bytes known to be written, this header included */
    uint64_t end_time;
    uint64_t end_wall;
    uint64_t lost_events;
    int32_t exit_status; /* negative: the signal that killed it */
    uint16_t end;
    uint16_t loss_error; /* errno behind lost_events */
    uint64_t checksum;
};

enum chunk_type {
    CHUNK_RECORDS = 1,
    CHUNK_EVENTS,
    CHUNK_PLAIN_EVENTS,
};

enum {
    CHUNK_COMPRESSED = 1,
};

struct chunk_header {
    uint32_t checksum;
    uint16_t type;
    uint16_t flags;
    uint32_t stored_size;
    uint32_t plain_size;
};

enum record_type {
    RECORD_PROCESS = 1,
    RECORD_THREAD,
    RECORD_DEVICE,
    RECORD_MODULE,
    RECORD_FUNCTION,
    RECORD_STACK,
    RECORD_TEXT,
    RECORD_NOTICE,
    RECORD_SYMBOL,
    RECORD_KIND,
    RECORD_CALL,
    RECORD_HEAP,
    RECORD_SETTING,
    RECORD_JOINED_STACK,
    RECORD_TYPE_COUNT,
    RECORD_CELL = FIRST_OPTIONAL,
};

enum {
    PROCESS_FORKED = 1,
    PROCESS_ATTACHED = 2,
};

enum language {
    LANGUAGE_NATIVE,
    LANGUAGE_PYTHON,
    LANGUAGE_JAVA,
};

enum operation {
    OPERATION_NOTHING,
    OPERATION_CREATE, /* other: the parent of a view, else the context whose end reclaims it */
    OPERATION_RETAIN,
    OPERATION_RELEASE, /* the intent, stored before the call; size: the length of an unmapped range */
    OPERATION_RESULT,  /* of the thread's newest open release */
    OPERATION_MAP,
    OPERATION_UNMAP,
    /* other: bytes that the driver called free, plus one; or, if it was not for want of memory, the limit for
     * one block that `size` is above. It is 0 if not known. */
    OPERATION_FAILURE,
    OPERATION_THREAD_END, /* handle: its pthread_t if it is joinable, or 0 */
    OPERATION_HEARTBEAT,
    OPERATION_MARK,        /* other: a text */
    OPERATION_PLAN_CREATE, /* other: the plan (a CUDA graph) that does this whenever it runs */
    OPERATION_PLAN_RELEASE,
    OPERATION_PLAN_COPY, /* handle: the new plan; other: its source */
    OPERATION_PLAN_RUN,
    OPERATION_PLAN_END,
    OPERATION_RANGE_BEGIN, /* other: a text */
    OPERATION_RANGE_END,   /* of the thread's innermost open range */
    OPERATION_STEP,        /* the program's main loop has gone round once */
    /* size: how many kernels the thread has launched since it last allocated. It is written when that is a
     * power of two. */
    OPERATION_LAUNCHES,
    /* The driver has destroyed a watched `handle`, outside a release of it. A thread of the driver's own
     * writes this as the thread that made the handle. */
    OPERATION_DESTROY,
    /* The next three are readings: the shim's own questions to a driver, and no calls of the program's. */
    /* size: the bytes in use on the whole device. The object `handle`, if any, has just been made, and
     * `other` is the use before that plus one, or 0. */
    OPERATION_CARD_USE,
    /* One of a list of the device's processes, whose last has EVENT_COMPLETE. handle: its pid; size: its
     * bytes, or 0 if not known; other: a text, its name. */
    OPERATION_TENANT,
    /* size: the bytes that the driver's pool `handle` has reserved. `call` is the one that trims it. With
     * EVENT_COMPLETE the pool is being destroyed. */
    OPERATION_POOL_SIZE,
    OPERATION_POOL_THRESHOLD, /* size: how much the driver's pool `handle` may keep from now on */
    /* The object `handle` now takes `size` bytes of the memory `other`, as a block of the pool `heap`.
     * event_offset() gives where. It does so until it is released. */
    OPERATION_BIND,
    OPERATION_NAME, /* other: a text, which is what the program calls `handle` from now on, or 0 */
    OPERATION_COUNT,
};

enum event_flag {
    EVENT_OUT_OF_MEMORY = 1 << 0,
    EVENT_INJECTED = 1 << 1,
    EVENT_VIEW = 1 << 2,      /* owns no memory */
    EVENT_HOST = 1 << 3,      /* does not count against the device */
    EVENT_COMPLETE = 1 << 4,  /* a release with no result to follow */
    EVENT_SHUT_DOWN = 1 << 5, /* failed because the driver had shut down */
    EVENT_UNCHECKED = 1 << 6, /* the call has no way to refuse; on a failure, its reason is not known */
    EVENT_AUTO_FREE = 1 << 7, /* a plan that frees its last run's blocks */
    EVENT_PAIRED = 1 << 8,    /* a release and its result, packed as one */
    EVENT_LATE = 1 << 9, /* a failure at the use of `handle`; on a heartbeat, the first success after one */
    EVENT_FORCED = 1 << 10, /* injected by count, not for want of room */
    /* On a creation, the trace will tell when the driver destroys the block. On a release's result, the
     * driver did so in that call. */
    EVENT_WATCHED = 1 << 11,
    EVENT_FROM_POOL = 1 << 12, /* the block is from the driver's own pool `other` */
};

/* What a kind of handle is like. A trace describes each kind that it uses, and the analyzer reads nothing
 * else about an API. */
enum kind_trait {
    TRAIT_OBJECT = 1 << 0,    /* it holds no memory that the trace can count */
    TRAIT_ADDRESSED = 1 << 1, /* its handle is the address of its first byte */
    TRAIT_STREAM = 1 << 2,    /* work is queued on it */
    TRAIT_CONTEXT = 1 << 3,   /* it is a program's whole presence on a device */
    TRAIT_RECLAIMS = 1 << 4,  /* its end frees what was made in it */
    /* It maps memory to an address: neighbours form one stretch, and one release may cover several. */
    TRAIT_MAPPING = 1 << 5,
    TRAIT_REOPENS = 1 << 6,  /* importing the same memory again gives the same handle another reference */
    TRAIT_TRUSTED = 1 << 7,  /* drivers accept a stale handle, so an accepted release proves nothing */
    TRAIT_COMPILED = 1 << 8, /* it is code, which libraries build at its first use and keep */
    TRAIT_COSTLY = 1 << 9,   /* it is an object on which a driver can spend memory of its own */
    TRAIT_DRAFT = 1 << 10,   /* it is made on the way to another object, so its end is no sign of work */
    TRAIT_ADDRESS_SPACE = 1 << 11, /* its size is a range of addresses, with no memory behind them */
    TRAIT_PLAN = 1 << 12,          /* it holds work that the program records once and runs many times */
    TRAIT_BINDABLE = 1 << 13,      /* it is an object that takes a part of some memory once it is bound */
    TRAIT_DIVISIBLE = 1 << 14,     /* it is memory to which the program itself binds such objects */
    KNOWN_TRAITS = (1 << 15) - 1,
};

/* A reader that does not know one of these traits cannot judge the kind. It may ignore the higher ones. */
#define REQUIRED_TRAITS 0xffffffffULL

struct event {
    uint64_t time; /* CLOCK_MONOTONIC, in nanoseconds */
    uint64_t handle;
    uint64_t size;
    uint64_t other;
    uint32_t stack;
    uint32_t thread;
    int32_t result;
    uint32_t duration; /* as duration_encode() gives it */
    union {
        struct {
            uint8_t operation;
            uint8_t kind;
            uint16_t call;
            uint16_t heap; /* 0 for a driver's, on a device that is not known */
            uint16_t flags;
        };
        uint64_t action; /* the five as one word, for the codec */
    };
};

#define DURATION_IN_MILLISECONDS 0x80000000U

/* Fits nanoseconds into 32 bits: exactly up to two seconds, and in whole milliseconds beyond that. */
static inline uint32_t duration_encode(uint64_t nanoseconds)
{
    if (__builtin_expect(nanoseconds < DURATION_IN_MILLISECONDS, 1))
        return (uint32_t)nanoseconds;
    return (uint32_t)(nanoseconds / 1000000) | DURATION_IN_MILLISECONDS;
}

/* Returns whether the event is one of the shim's own readings. */
static inline bool event_is_reading(const struct event *event)
{
    return event->operation >= OPERATION_CARD_USE && event->operation <= OPERATION_POOL_SIZE;
}

/* A bind cannot fail and is not timed, so its offset is kept in place of its result and its duration. */
static inline void event_set_offset(struct event *bind, uint64_t offset)
{
    bind->result = (int32_t)(uint32_t)offset;
    bind->duration = (uint32_t)(offset >> 32);
}

/* Returns the offset in its memory at which a bind begins. */
static inline uint64_t event_offset(const struct event *bind)
{
    return (uint64_t)bind->duration << 32 | (uint32_t)bind->result;
}

/* Returns how long the event's call took, in nanoseconds. */
static inline uint64_t event_duration(const struct event *event)
{
    if (__builtin_expect(event->duration & DURATION_IN_MILLISECONDS, 0))
        return (uint64_t)(event->duration & ~DURATION_IN_MILLISECONDS) * 1000000;
    return event->duration;
}

/* A packed chunk holds one column per field, because like values compress better together. */
enum column {
    COLUMN_CHANGES,
    COLUMN_STACK,
    COLUMN_TIME,
    COLUMN_DURATION,
    COLUMN_HANDLE,
    COLUMN_SIZE,
    COLUMN_REST,
    COLUMN_COUNT,
};

/* What differs from the chunk's last event with the same stack modulo PREDICTORS; thread and handle are
 * compared with the event just before. */
enum change {
    CHANGE_ACTION = 1 << 0,
    CHANGE_RESULT = 1 << 1,
    CHANGE_SIZE = 1 << 2,
    CHANGE_OTHER = 1 << 3,
    CHANGE_THREAD = 1 << 4,
    CHANGE_HANDLE = 1 << 5,
    CHANGE_HANDLE_ALIGNED = 1 << 6, /* the handle's difference is stored divided by HANDLE_ALIGNMENT */
};

enum {
    PREDICTORS = 1024,
    HANDLE_ALIGNMENT = 16,
    VARINT_MAX_BYTES = 10,
};

struct predictor {
    uint64_t action;
    uint64_t result;
    uint64_t size;
    uint64_t other;
};

/* head and tail have a cache line each: every writer changes one and reads the other. */
struct ring_header {
    char magic[MAGIC_SIZE];
    uint64_t token;
    uint64_t slot_count;
    uint64_t lost_events;
    _Alignas(128) uint64_t head;
    _Alignas(128) uint64_t tail;
};

struct ring_slot {
    uint64_t sequence; /* position + 1 once the event is whole */
    struct event event;
};

_Static_assert(sizeof(struct trace_header) == 80, "on disk");
_Static_assert(sizeof(struct ring_header) == 384, "on disk");
_Static_assert(sizeof(struct ring_slot) == 64, "on disk, and one cache line");

static inline uint64_t header_checksum(const struct trace_header *header)
{
    return XXH3_64bits(header, offsetof(struct trace_header, checksum));
}

/* Covers a chunk whose payload follows its header. The seed exposes a chunk moved or from another trace. */
static inline uint32_t chunk_checksum(const void *chunk, size_t size, uint64_t token, uint64_t offset)
{
    const char *covered = (const char *)chunk + sizeof(uint32_t);
    return (uint32_t)XXH3_64bits_withSeed(covered, size - sizeof(uint32_t), token + offset);
}

static inline uint8_t *put_varint(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

#endif
