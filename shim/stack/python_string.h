/* CPython's strings, read without its help. */
#ifndef SHIM_PYTHON_STRING_H
#define SHIM_PYTHON_STRING_H

#include <stddef.h>

#include "stack/python_layout.h"

struct python_string {
    const char *data;
    size_t length, width; /* in characters, and the bytes in each */
};

/* Returns the STRING_ bits of a string, or of a copy of its beginning. */
static inline unsigned python_string_state(const struct python_layout *layout, const char *header)
{
    return *(const uint32_t *)(header + layout->longer_header + STRING_STATE) >> layout->string_width_bit;
}

/* Returns where the characters of the string at `object` lie. `header` is that string, or a copy of its
 * beginning. */
static inline struct python_string python_string_at(const struct python_layout *layout, const char *object,
                                                    const char *header)
{
    unsigned state = python_string_state(layout, header);
    struct python_string string = {.length = *(const size_t *)(header + layout->longer_header + OBJECT_SIZE),
                                   .width = state & STRING_WIDTH_MASK};

    if (state & STRING_IS_COMPACT)
        string.data = object + (state & STRING_IS_ASCII ? layout->ascii_data : layout->string_data);
    else
        string.data = *(const char *const *)(header + layout->string_data);
    return string;
}

/* Writes as much of `string` as fits into the `size` bytes at `text`, in UTF-8. */
void python_string_encode(struct python_string string, char *text, size_t size);

#endif
