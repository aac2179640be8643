#include "stack/python_string.h"

#include <string.h>

enum {
    LONGEST_SEQUENCE = 4,
    /* How Python holds the bytes of a file name that were not UTF-8. */
    FIRST_ESCAPE = 0xdc80,
    LAST_ESCAPE = 0xdcff,
};

static char *put_character(char *out, uint32_t character)
{
    static const uint8_t leads[LONGEST_SEQUENCE] = {0, 0xc0, 0xe0, 0xf0};

    if (character >= FIRST_ESCAPE && character <= LAST_ESCAPE) {
        *out++ = (char)character;
        return out;
    }
    unsigned following = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    *out++ = (char)(leads[following] | character >> 6 * following);
    while (following--)
        *out++ = (char)(0x80 | (character >> 6 * following & 0x3f));
    return out;
}

void python_string_encode(struct python_string string, char *text, size_t size)
{
    char *out = text;

    for (size_t i = 0; string.width && i < string.length && out + LONGEST_SEQUENCE < text + size; i++) {
        uint32_t character = 0;
        memcpy(&character, string.data + i * string.width, string.width);
        out = put_character(out, character);
    }
    *out = '\0';
}
