/* How a chunk of events is packed, and the one way to unpack it. doc/format.md describes the layout, and
 * shim/record/encode.c writes it. The bytes cannot be trusted: an overrun sets `failed` and yields zeros. */
#ifndef GPUTRACE_PACKING_H
#define GPUTRACE_PACKING_H

#include <string.h>

#include "gputrace/format.h"

#define PACKING_INLINE static inline __attribute__((always_inline))

/* Like bytes compress better together. The first two columns have one for each event. */
enum packed_column {
    PACKED_LEADS,
    PACKED_TIMINGS,
    PACKED_LONG_TIMES,
    PACKED_STACKS,
    PACKED_SIZES,
    PACKED_STEPS,
    PACKED_DISTANCES,
    PACKED_REST,
    PACKED_BITS,
    PACKED_COLUMNS,
};

/* A lead has its event's form, and says what could not be foreseen. */
enum lead {
    LEAD_FORM = 7, /* a mask; with all its bits set, the form's number is in PACKED_REST */
    LEAD_REST = 1 << 3,
    LEAD_STACK = 1 << 4,
    LEAD_SIZE = 1 << 5,
    LEAD_STEP = 1 << 6,     /* the handle is given by its difference from the last */
    LEAD_DISTANCE = 1 << 7, /* the handle is that of an earlier event */
};

/* With LEAD_REST, a byte says which of these follow. */
enum rest {
    REST_ACTION = 1 << 0,
    REST_RESULT = 1 << 1,
    REST_OTHER = 1 << 2,
    REST_THREAD = 1 << 3,
};

enum {
    FORMS = 256,
    /* A timing has two counts of ticks. The highest of each means that the value is in PACKED_LONG_TIMES. */
    TICK_NANOSECONDS = 256,
    LONG_DURATION = 7,
    LONG_WAIT = 31,
    TIMING_WAIT_SHIFT = 3,
    /* A code has a number's count of bits below the highest one, and above that its count of zero nibbles. */
    CODE_BITS = 63,
    CODE_NIBBLE_SHIFT = 6,
    CODE_OF_ZERO = 255,
    /* Bits are moved a word at a time, so their column ends in so many spare bytes. */
    SPARE_BYTES = 8,
    MOST_BITS_AT_ONCE = 56,
};

/* The fields that many events have in common. */
struct form {
    uint64_t action, other;
    uint32_t result;
};

/* What the chunk's events so far let both sides foresee. It starts as zeros. */
struct foresight {
    struct form forms[FORMS];
    uint64_t sizes[PREDICTORS];      /* of the last event with each stack */
    uint32_t successors[PREDICTORS]; /* the stack that last came after each stack */
};

struct packed_bytes {
    const uint8_t *at, *end;
};

struct unpacker {
    struct packed_bytes columns[PACKED_COLUMNS];
    uint64_t position, count;
    uint64_t next_bit, last_bit;
    /* Those of the last event. */
    uint64_t time, handle, size;
    uint32_t duration, stack, thread;
    bool failed;
};

/* Returns the next unsigned LEB128 number, or UINT64_MAX if there is none. */
static inline uint64_t unpack_varint(struct packed_bytes *bytes)
{
    uint64_t value = 0;

    for (unsigned shift = 0; bytes->at < bytes->end && shift < 64; shift += 7) {
        value |= (uint64_t)(*bytes->at & 0x7f) << shift;
        if (*bytes->at++ < 0x80)
            return value;
    }
    return UINT64_MAX;
}

/* Returns whether the payload is packed as here. The first packing has its count of events for the 0. */
static inline bool is_packed_in_bits(struct packed_bytes payload)
{
    unpack_varint(&payload);
    return unpack_varint(&payload) == 0;
}

/* Finds the columns in `payload`. Returns false if it makes no sense. */
PACKING_INLINE bool unpack_begin(struct unpacker *unpacker, struct packed_bytes payload)
{
    uint64_t position = unpack_varint(&payload), zero = unpack_varint(&payload), sizes[PACKED_COLUMNS];

    for (unsigned column = 0; column < PACKED_COLUMNS; column++)
        sizes[column] = unpack_varint(&payload);
    *unpacker = (struct unpacker){.position = position,
                                  .count = sizes[PACKED_LEADS],
                                  .last_bit = (sizes[PACKED_BITS] - SPARE_BYTES) * 8};
    /* Unrolled, so that the unpacker can live in registers. */
#pragma GCC unroll 16
    for (unsigned column = 0; column < PACKED_COLUMNS; column++) {
        if (sizes[column] > (size_t)(payload.end - payload.at))
            return false;
        unpacker->columns[column] = (struct packed_bytes){payload.at, payload.at + sizes[column]};
        payload.at += sizes[column];
    }
    return !zero && sizes[PACKED_LEADS] <= CHUNK_MAX_EVENTS && sizes[PACKED_TIMINGS] == sizes[PACKED_LEADS] &&
           sizes[PACKED_BITS] >= SPARE_BYTES;
}

/* Returns the column's next byte. */
PACKING_INLINE unsigned unpack_byte(struct unpacker *unpacker, enum packed_column column)
{
    if (__builtin_expect(unpacker->columns[column].at < unpacker->columns[column].end, 1))
        return *unpacker->columns[column].at++;
    unpacker->failed = true;
    return 0;
}

/* Returns the next `count` bits, at most MOST_BITS_AT_ONCE, with a 1 above them. */
PACKING_INLINE uint64_t unpack_bits(struct unpacker *unpacker, unsigned count)
{
    uint64_t first = unpacker->next_bit, highest = 1ULL << count, word;

    unpacker->next_bit += count;
    if (__builtin_expect(unpacker->next_bit > unpacker->last_bit, 0)) {
        unpacker->failed = true;
        return 0;
    }
    memcpy(&word, unpacker->columns[PACKED_BITS].at + first / 8, sizeof word);
    return highest | (word >> first % 8 & (highest - 1));
}

/* Returns the number whose code is next in the column. */
PACKING_INLINE uint64_t unpack_number(struct unpacker *unpacker, enum packed_column column)
{
    unsigned code = unpack_byte(unpacker, column), count = code & CODE_BITS;
    unsigned zeros = (code >> CODE_NIBBLE_SHIFT) * 4;

    if (__builtin_expect(count <= MOST_BITS_AT_ONCE, 1))
        return unpack_bits(unpacker, count) << zeros;
    if (code == CODE_OF_ZERO)
        return 0;
    uint64_t low = (uint32_t)unpack_bits(unpacker, 32);
    return (unpack_bits(unpacker, count - 32) << 32 | low) << zeros;
}

/* Returns the difference whose code is next in the column. It is a number, and a bit for its sign. */
PACKING_INLINE uint64_t unpack_difference(struct unpacker *unpacker, enum packed_column column)
{
    uint64_t magnitude = unpack_number(unpacker, column), sign = -(unpack_bits(unpacker, 1) & 1);

    return (magnitude ^ sign) - sign;
}

/* Unpacks event number `index`, once those before it are in `events`, of which it reads only the handles.
 * Returns the number of the event's form, and leaves its other fields in the unpacker. It sets `*changes` to
 * those of enum rest. */
PACKING_INLINE unsigned unpack_event(struct unpacker *unpacker, struct foresight *foresight,
                                     const struct event *events, size_t index, unsigned *changes)
{
    unsigned lead = unpacker->columns[PACKED_LEADS].at[index], form = lead & LEAD_FORM;
    unsigned timing = unpacker->columns[PACKED_TIMINGS].at[index];
    unsigned wait = timing >> TIMING_WAIT_SHIFT, duration = timing & LONG_DURATION;

    if (form == LEAD_FORM)
        form = unpack_byte(unpacker, PACKED_REST);
    *changes = 0;
    if (__builtin_expect(lead & LEAD_REST, 0)) {
        *changes = unpack_byte(unpacker, PACKED_REST);
        if (*changes & REST_ACTION)
            foresight->forms[form].action = unpack_number(unpacker, PACKED_REST);
        if (*changes & REST_RESULT)
            foresight->forms[form].result = (uint32_t)unpack_number(unpacker, PACKED_REST);
        if (*changes & REST_OTHER)
            foresight->forms[form].other += unpack_difference(unpacker, PACKED_REST);
        if (*changes & REST_THREAD)
            unpacker->thread = (uint32_t)unpack_number(unpacker, PACKED_REST);
    }
    unpacker->time +=
        wait == LONG_WAIT ? unpack_number(unpacker, PACKED_LONG_TIMES) : wait * TICK_NANOSECONDS;
    unpacker->duration = duration == LONG_DURATION ? (uint32_t)unpack_number(unpacker, PACKED_LONG_TIMES)
                                                   : duration * TICK_NANOSECONDS;

    uint32_t *successor = &foresight->successors[unpacker->stack % PREDICTORS];
    unpacker->stack = lead & LEAD_STACK ? (uint32_t)unpack_number(unpacker, PACKED_STACKS) : *successor;
    *successor = unpacker->stack;
    uint64_t *size = &foresight->sizes[unpacker->stack % PREDICTORS];
    unpacker->size = lead & LEAD_SIZE ? unpack_number(unpacker, PACKED_SIZES) : *size;
    *size = unpacker->size;

    if (lead & LEAD_STEP) {
        unpacker->handle += unpack_difference(unpacker, PACKED_STEPS);
    } else if (lead & LEAD_DISTANCE) {
        uint64_t distance = unpack_number(unpacker, PACKED_DISTANCES);
        if (distance - 1 < index)
            unpacker->handle = events[index - distance].handle;
        else
            unpacker->failed = true;
    }
    return form;
}

#endif
