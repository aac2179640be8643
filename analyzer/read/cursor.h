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

static inline uint64_t take_number(struct cursor *cursor)
{
    uint64_t value = 0;

    if (__builtin_expect(cursor->at < cursor->end && *cursor->at < 0x80, 1))
        return *cursor->at++;

    for (unsigned shift = 0; cursor->at < cursor->end && shift < 64; shift += 7) {
        uint8_t byte = *cursor->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor->failed = true;
    return 0;
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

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
