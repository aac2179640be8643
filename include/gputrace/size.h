/* SIZE as users write it, in a variable or an option: 4096, 512M, 1.5 GiB, 2gb. */
#ifndef GPUTRACE_SIZE_H
#define GPUTRACE_SIZE_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define SIZE_EXAMPLES "such as 512M or 1.5 GiB"

/* Not strtod or tolower: the traced program's locale must not change the meaning. */
static inline bool parse_size(const char *text, uint64_t *size)
{
    static const char blanks[] = " \t\r\n", units[] = "kmgtp";
    unsigned __int128 value = 0, divisor = 1;
    unsigned digits = 0;
    bool in_fraction = false;

    for (text += strspn(text, blanks);; text++) {
        if (*text == '.' && !in_fraction) {
            in_fraction = true;
        } else if (*text >= '0' && *text <= '9' && digits++ < 20) {
            value = value * 10 + (unsigned)(*text - '0');
            divisor *= in_fraction ? 10 : 1;
        } else {
            break;
        }
    }
    text += strspn(text, blanks);
    const char *unit = strchr(units, *text | 0x20);
    if (unit) {
        value <<= 10 * (unit - units + 1);
        text += (text[1] | 0x20) == 'i' ? 2 : 1;
    }
    text += (*text | 0x20) == 'b';
    if (!digits || text[strspn(text, blanks)] || value / divisor > INT64_MAX || (in_fraction && !unit))
        return false;
    *size = (uint64_t)(value / divisor);
    return true;
}

#endif
