#include "record/encode.h"

#include <string.h>

#ifdef WITHOUT_ZSTD
#include "compat/without_zstd.h"
#else
#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>
#endif

#include "gputrace/hashing.h"
#include "gputrace/packing.h"
#include "record/side_stack.h"
#include "record/tickets.h"

enum {
    /* An event has at most nine numbers, with a byte of code and eight of bits each, and four other bytes. */
    COLUMN_BYTES = CHUNK_MAX_EVENTS * 6,
    BITS_BYTES = CHUNK_MAX_EVENTS * 9 * 8 + 2 * SPARE_BYTES,
    PREFIX_BYTES = (2 + PACKED_COLUMNS) * VARINT_MAX_BYTES,
    PLAIN_BYTES = PREFIX_BYTES + CHUNK_MAX_EVENTS * 13 + BITS_BYTES,
    FLAGS_SHIFT = 8 * (offsetof(struct event, flags) - offsetof(struct event, action)),
    FORM_HASH_BITS = 9,
    HANDLE_HASH_BITS = 13,
    WORKSPACE_BYTES = 2 << 20,
    SLOTS_AHEAD = 16,
    WORTH_COMPRESSING = 256,
    PLAIN_LEVEL = 1,
    /* Their names changed in zstd 1.5.1. */
    ALWAYS_HUFFMAN = 1,
    NEVER_HUFFMAN = 2,
    /* A loop repeats its columns, so a short search for matches pays. Times and bits are noise. */
    HASTY_LEVEL = -30,
    NO_SEARCH_LEVEL = -100000,
    SHORTEST_MATCH = 7, /* a column has so few different bytes that shorter ones are chance */
};

struct packer {
    uint8_t *ends[PACKED_COLUMNS];
    uint64_t pending_bits; /* that do not fill a byte yet */
    unsigned pending_count;
    uint32_t thread; /* of the last event */
};

/* The other fields of the last event. They change at every event, so they are kept apart, in registers. */
struct latest {
    uint64_t time, handle;
    uint32_t stack;
};

struct encoder {
    ZSTD_CCtx *compressor;
    struct packer packer;
    struct foresight foresight;
    unsigned form_count;
    uint8_t forms_by_action[1 << FORM_HASH_BITS];     /* one more than a form's number, or 0 */
    uint16_t events_by_handle[1 << HANDLE_HASH_BITS]; /* a guess at the last event with each */
    uint64_t handles[CHUNK_MAX_EVENTS];
    uint8_t columns[PACKED_BITS][COLUMN_BYTES];
    uint8_t bits[BITS_BYTES];
    struct chunk_header chunk;
    uint8_t payload[ZSTD_COMPRESSBOUND(PLAIN_BYTES) + 1024];
    _Alignas(64) char workspace[WORKSPACE_BYTES];
};

struct encoder *encoder_create(void)
{
    struct encoder *encoder = map_pages(sizeof *encoder);

    if (encoder)
        encoder->compressor = ZSTD_initStaticCCtx(encoder->workspace, sizeof encoder->workspace);
    return encoder;
}

PACKING_INLINE void put_bits(struct packer *packer, uint64_t bits, unsigned count)
{
    uint64_t word = packer->pending_bits | bits << packer->pending_count;
    unsigned total = packer->pending_count + count;
    uint8_t *end = packer->ends[PACKED_BITS];

    packer->ends[PACKED_BITS] = end + total / 8;
    packer->pending_bits = word >> total / 8 * 8;
    packer->pending_count = total % 8;
    memcpy(end, &word, sizeof word);
}

PACKING_INLINE void put_number(struct packer *packer, enum packed_column column, uint64_t number)
{
    if (__builtin_expect(!number, 0)) {
        *packer->ends[column]++ = CODE_OF_ZERO;
        return;
    }
    unsigned nibbles = (unsigned)__builtin_ctzll(number | 1 << 12) / 4;
    uint64_t bits = number >> nibbles * 4;
    unsigned count = 63 ^ (unsigned)__builtin_clzll(bits);

    *packer->ends[column]++ = (uint8_t)(nibbles << CODE_NIBBLE_SHIFT | count);
    bits ^= 1ULL << count;
    if (__builtin_expect(count > MOST_BITS_AT_ONCE, 0)) {
        put_bits(packer, (uint32_t)bits, 32);
        bits >>= 32;
        count -= 32;
    }
    put_bits(packer, bits, count);
}

PACKING_INLINE void put_difference(struct packer *packer, enum packed_column column, uint64_t difference)
{
    uint64_t sign = -(difference >> 63);

    put_number(packer, column, (difference ^ sign) - sign);
    put_bits(packer, sign & 1, 1);
}

PACKING_INLINE size_t hash_of(uint64_t word, unsigned bits)
{
    return word * HASH_MULTIPLIER >> (64 - bits);
}

/* Each action gets the next form, and those that come too late share the last. */
static unsigned form_for(struct encoder *encoder, uint64_t action)
{
    for (size_t at = hash_of(action, FORM_HASH_BITS);; at++) {
        uint8_t *known = &encoder->forms_by_action[at % sizeof encoder->forms_by_action];
        if (*known && encoder->foresight.forms[*known - 1].action == action)
            return *known - 1U;
        if (*known)
            continue;
        if (encoder->form_count == FORMS - 1)
            return FORMS - 1;
        *known = (uint8_t)++encoder->form_count;
        return *known - 1U;
    }
}

/* Each of the next four writes a part of an event, and returns its bits of the lead. */

static __attribute__((noinline)) unsigned put_any_form(struct encoder *encoder, const struct event *event,
                                                       uint64_t action, uint64_t other, uint32_t result)
{
    struct packer *packer = &encoder->packer;
    unsigned number = form_for(encoder, action), lead = number;
    struct form *form = &encoder->foresight.forms[number];
    unsigned changes = (form->action != action ? REST_ACTION : 0) |
                       (form->result != result ? REST_RESULT : 0) | (form->other != other ? REST_OTHER : 0) |
                       (packer->thread != event->thread ? REST_THREAD : 0);

    if (number >= LEAD_FORM) {
        *packer->ends[PACKED_REST]++ = (uint8_t)number;
        lead = LEAD_FORM;
    }
    if (!changes)
        return lead;
    *packer->ends[PACKED_REST]++ = (uint8_t)changes;
    if (changes & REST_ACTION)
        put_number(packer, PACKED_REST, action);
    if (changes & REST_RESULT)
        put_number(packer, PACKED_REST, result);
    if (changes & REST_OTHER)
        put_difference(packer, PACKED_REST, other - form->other);
    if (changes & REST_THREAD)
        put_number(packer, PACKED_REST, event->thread);
    *form = (struct form){action, other, result};
    packer->thread = event->thread;
    return lead | LEAD_REST;
}

/* Most events have one of the first forms as it stands, and then nothing is written. */
PACKING_INLINE unsigned put_form(struct encoder *encoder, const struct event *event, uint64_t action,
                                 uint64_t other, uint32_t result)
{
    size_t number = encoder->forms_by_action[hash_of(action, FORM_HASH_BITS)] - (size_t)1;

    if (__builtin_expect(number < LEAD_FORM, 1)) {
        const struct form *form = &encoder->foresight.forms[number];
        if (__builtin_expect(form->action == action && form->other == other && form->result == result &&
                                 encoder->packer.thread == event->thread,
                             1))
            return (unsigned)number;
    }
    return put_any_form(encoder, event, action, other, result);
}

PACKING_INLINE unsigned put_stack_and_size(struct encoder *encoder, struct latest *latest, uint32_t stack,
                                           uint64_t size)
{
    uint32_t *successor = &encoder->foresight.successors[latest->stack % PREDICTORS];
    uint64_t *last_size = &encoder->foresight.sizes[stack % PREDICTORS];
    unsigned lead = 0;

    if (*successor != stack) {
        put_number(&encoder->packer, PACKED_STACKS, *successor = stack);
        lead |= LEAD_STACK;
    }
    if (*last_size != size) {
        put_number(&encoder->packer, PACKED_SIZES, *last_size = size);
        lead |= LEAD_SIZE;
    }
    latest->stack = stack;
    return lead;
}

/* Most blocks are freed soon, and an allocator soon gives their addresses out again. */
PACKING_INLINE unsigned put_handle(struct encoder *encoder, struct latest *latest, uint64_t handle,
                                   size_t index)
{
    uint64_t step = handle - latest->handle;

    if (!step)
        return 0;
    uint16_t *guess = &encoder->events_by_handle[hash_of(handle, HANDLE_HASH_BITS)];
    size_t earlier = *guess;

    *guess = (uint16_t)index;
    latest->handle = encoder->handles[index] = handle;
    if ((earlier < index) & (encoder->handles[earlier] == handle)) {
        put_number(&encoder->packer, PACKED_DISTANCES, index - earlier);
        return LEAD_DISTANCE;
    }
    put_difference(&encoder->packer, PACKED_STEPS, step);
    return LEAD_STEP;
}

/* Returns the ticks in `nanoseconds`, or writes them out and returns `too_many`. */
PACKING_INLINE unsigned put_ticks(struct packer *packer, uint64_t nanoseconds, unsigned too_many)
{
    if (__builtin_expect(
            nanoseconds < (uint64_t)too_many * TICK_NANOSECONDS && nanoseconds % TICK_NANOSECONDS == 0, 1))
        return (unsigned)(nanoseconds / TICK_NANOSECONDS);
    put_number(packer, PACKED_LONG_TIMES, nanoseconds);
    return too_many;
}

PACKING_INLINE unsigned put_timing(struct packer *packer, struct latest *latest, uint64_t time,
                                   uint32_t duration)
{
    /* Threads read the clock before they reserve, so times can be a little out of order. */
    uint64_t now = time > latest->time ? time : latest->time;
    unsigned wait = put_ticks(packer, now - latest->time, LONG_WAIT);

    latest->time = now;
    return wait << TIMING_WAIT_SHIFT | put_ticks(packer, duration, LONG_DURATION);
}

/* A release that was not amended is mostly followed at once by its result, and the two take half the room as
 * one event. */
PACKING_INLINE bool is_paired(const struct event *release, const struct ring *ring, uint64_t position)
{
    const struct event *next = &ring_slot(ring, position)->event;

    return !(release->flags & EVENT_COMPLETE) && ring_is_finished(ring, position) &&
           next->operation == OPERATION_RESULT && next->thread == release->thread;
}

/* The fields of an event that a release has only once its call has returned. */
struct outcome {
    uint64_t action, other;
    int32_t result;
    uint32_t duration;
};

/* Returns those of the event at `*position`, and moves that on if the next is packed with it. */
PACKING_INLINE struct outcome outcome_of(struct event *event, const struct ring *ring, uint64_t *position,
                                         uint64_t end)
{
    if (event->operation != OPERATION_RELEASE)
        return (struct outcome){event->action, event->other, event->result, event->duration};
    uint64_t other = ticket_close(event);

    if (other & TICKET)
        return (struct outcome){event->action | (uint64_t)EVENT_COMPLETE << FLAGS_SHIFT, 0, 0,
                                ticket_duration(other)};
    if (*position + 1 >= end || !is_paired(event, ring, *position + 1))
        return (struct outcome){event->action, other, event->result, event->duration};
    const struct event *result = &ring_slot(ring, ++*position)->event;
    uint64_t flags = result->flags | EVENT_COMPLETE | EVENT_PAIRED;
    return (struct outcome){event->action | flags << FLAGS_SHIFT, other, result->result, result->duration};
}

/* Returns what a reader will make of the event that was just packed. */
PACKING_INLINE struct event as_unpacked(const struct event *event, const struct outcome *outcome,
                                        const struct latest *latest)
{
    return (struct event){.time = latest->time,
                          .handle = latest->handle,
                          .size = event->size,
                          .other = outcome->other,
                          .stack = event->stack,
                          .thread = event->thread,
                          .result = outcome->result,
                          .duration = outcome->duration,
                          .action = outcome->action};
}

static uint8_t *start_of(struct encoder *encoder, unsigned column)
{
    return column == PACKED_BITS ? encoder->bits : encoder->columns[column];
}

/* Fills the columns, and sets their sizes. Returns the position at which it stopped. */
PACKING_INLINE uint64_t fill_columns(struct encoder *encoder, const struct ring *shared, uint64_t position,
                                     uint64_t end, size_t sizes[PACKED_COLUMNS], struct batch *batch)
{
    /* A copy can stay in registers across the acquires. */
    const struct ring ring = *shared;
    struct packer *packer = &encoder->packer;
    struct latest latest = {0};
    struct event nothing = {0};
    size_t index = 0;

    memset(&encoder->foresight, 0, sizeof encoder->foresight);
    memset(encoder->forms_by_action, 0, sizeof encoder->forms_by_action);
    /* Stale guesses would do no harm, but this brings the table back to the processor in one sweep. */
    memset(encoder->events_by_handle, 0, sizeof encoder->events_by_handle);
    /* Every guess is now the first event, whose handle is 0 unless it has a step. */
    encoder->handles[0] = 0;
    encoder->form_count = 0;
    *packer = (struct packer){0};
    for (unsigned column = 0; column < PACKED_COLUMNS; column++)
        packer->ends[column] = start_of(encoder, column);
    for (; position < end; position++, index++) {
        struct event *event = &ring_slot(&ring, position)->event;

        ring_prefetch(ring_slot(&ring, position), SLOTS_AHEAD);
        if (__builtin_expect(!ring_is_finished(&ring, position), 0)) {
            if (!ring_is_hole(shared, position))
                break;
            nothing.thread = packer->thread;
            event = &nothing;
        }
        struct outcome outcome = outcome_of(event, &ring, &position, end);
        unsigned lead = put_form(encoder, event, outcome.action, outcome.other, (uint32_t)outcome.result);
        encoder->columns[PACKED_TIMINGS][index] =
            (uint8_t)put_timing(packer, &latest, event->time, outcome.duration);
        lead |= put_stack_and_size(encoder, &latest, event->stack, event->size);
        if (event->operation != OPERATION_RESULT)
            lead |= put_handle(encoder, &latest, event->handle, index);
        encoder->columns[PACKED_LEADS][index] = (uint8_t)lead;
        if (batch)
            batch->events[index] = as_unpacked(event, &outcome, &latest);
    }
    if (batch) {
        batch->count = index;
        batch->end_position = position;
    }
    put_bits(packer, 0, 7);
    memset(packer->ends[PACKED_BITS], 0, SPARE_BYTES);
    packer->ends[PACKED_BITS] += SPARE_BYTES;
    for (unsigned column = 0; column < PACKED_COLUMNS; column++)
        sizes[column] = (size_t)(packer->ends[column] - start_of(encoder, column));
    sizes[PACKED_LEADS] = sizes[PACKED_TIMINGS] = index;
    return position;
}

static void choose_effort(struct encoder *encoder, __attribute__((unused)) int level,
                          __attribute__((unused)) int literals)
{
    if (!encoder->compressor)
        return;
    ZSTD_CCtx_setParameter(encoder->compressor, ZSTD_c_compressionLevel, level);
    ZSTD_CCtx_setParameter(encoder->compressor, ZSTD_c_minMatch, level == PLAIN_LEVEL ? 0 : SHORTEST_MATCH);
    ZSTD_CCtx_setParameter(encoder->compressor, ZSTD_c_literalCompressionMode, literals);
}

/* Each part is a zstd frame of its own, so that each column gets its own entropy tables. */
static void append_part(struct encoder *encoder, const uint8_t *part, size_t size)
{
    struct chunk_header *chunk = &encoder->chunk;
    uint8_t *out = encoder->payload + chunk->stored_size;
    size_t stored = size;

    if (!(chunk->flags & CHUNK_COMPRESSED))
        memcpy(out, part, size);
    else if (size)
        stored = ZSTD_compress2(encoder->compressor, out, sizeof encoder->payload - chunk->stored_size, part,
                                size);
    chunk->plain_size += (uint32_t)size;
    if (ZSTD_isError(stored))
        encoder->compressor = NULL;
    else
        chunk->stored_size += (uint32_t)stored;
}

struct chunk_header *encode_events(struct encoder *encoder, const struct ring *ring, uint64_t first,
                                   size_t *count, struct batch *batch)
{
    uint8_t prefix[PREFIX_BYTES], *out = put_varint(put_varint(prefix, first), 0);
    size_t sizes[PACKED_COLUMNS];

    /* Each call is compiled apart, so a run that is never folded pays nothing for the batch. */
    if (batch)
        *count = fill_columns(encoder, ring, first, first + *count, sizes, batch) - first;
    else
        *count = fill_columns(encoder, ring, first, first + *count, sizes, NULL) - first;
    for (unsigned column = 0; column < PACKED_COLUMNS; column++)
        out = put_varint(out, sizes[column]);
    do {
        bool compress = encoder->compressor && *count >= WORTH_COMPRESSING;
        encoder->chunk =
            (struct chunk_header){.type = CHUNK_EVENTS, .flags = compress ? CHUNK_COMPRESSED : 0};
        append_part(encoder, prefix, (size_t)(out - prefix));
        for (unsigned column = 0; column < PACKED_COLUMNS && (!compress || encoder->compressor); column++) {
            bool is_noise = column == PACKED_TIMINGS || column == PACKED_LONG_TIMES || column == PACKED_BITS;
            choose_effort(encoder, is_noise ? NO_SEARCH_LEVEL : HASTY_LEVEL,
                          column == PACKED_BITS ? NEVER_HUFFMAN : ALWAYS_HUFFMAN);
            append_part(encoder, start_of(encoder, column), sizes[column]);
        }
    } while ((encoder->chunk.flags & CHUNK_COMPRESSED) && !encoder->compressor);
    return &encoder->chunk;
}

struct chunk_header *encode_bytes(struct encoder *encoder, unsigned type, const uint8_t *bytes, size_t size)
{
    choose_effort(encoder, PLAIN_LEVEL, ALWAYS_HUFFMAN);
    do {
        encoder->chunk = (struct chunk_header){.type = (uint16_t)type,
                                               .flags = encoder->compressor ? CHUNK_COMPRESSED : 0};
        append_part(encoder, bytes, size);
    } while ((encoder->chunk.flags & CHUNK_COMPRESSED) && !encoder->compressor);
    return &encoder->chunk;
}
