/* Reads numbers and strings from bytes that cannot be trusted. An overrun sets `failed` and yields zeros. */
#ifndef ANALYZER_CURSOR_H
#define ANALYZER_CURSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cursor {
    const uint8_t *at, *end;
    bool failed;
};

/* Returns the next unsigned LEB128 number. */
static inline uint64_t take_number(struct cursor *cursor)
{
    uint64_t value = 0;

    /* Most numbers take one byte or two, in no order that a processor could predict, so neither branches. */
    if (__builtin_expect(cursor->end - cursor->at >= 2, 1)) {
        unsigned first = cursor->at[0], is_longer = first >> 7, second = cursor->at[1] & -is_longer;
        if (__builtin_expect(second < 0x80, 1)) {
            cursor->at += 1 + is_longer;
            return (first & 0x7f) | second << 7;
        }
        /* The distance between two addresses mostly takes three. */
        if (cursor->end - cursor->at >= 3 && cursor->at[2] < 0x80) {
            cursor->at += 3;
            return (first & 0x7f) | (second & 0x7f) << 7 | (unsigned)cursor->at[-1] << 14;
        }
    }
    for (unsigned shift = 0; cursor->at < cursor->end && shift < 64; shift += 7) {
        uint8_t byte = *cursor->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor->failed = true;
    return 0;
}

/* Returns how many bytes are still unread. */
static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

/* Returns a cursor over the next `size` bytes, and moves past them. */
static inline struct cursor take_exactly(struct cursor *cursor, uint64_t size)
{
    if (size > cursor_left(cursor)) {
        cursor->failed = true;
        size = 0;
    }
    cursor->at += size;
    return (struct cursor){cursor->at - size, cursor->at, cursor->failed};
}

/* A length, then that many bytes. */
static inline struct cursor take_bytes(struct cursor *cursor)
{
    return take_exactly(cursor, take_number(cursor));
}

#endif
