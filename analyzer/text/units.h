/* Numbers as people read them. Each text is held in a temporary, so it lasts for the call that it is passed
 * to. */
#ifndef ANALYZER_UNITS_H
#define ANALYZER_UNITS_H

#include <stdint.h>

struct short_text {
    char text[64];
};

/* Returns a text such as "1.5 GiB". */
struct short_text format_size(uint64_t bytes);
/* Returns a text such as "20 ms". */
struct short_text format_duration(uint64_t nanoseconds);
/* Returns the text that COUNT_TEXT describes. */
struct short_text format_count(uint64_t count, const char *noun);

#define SIZE_TEXT(bytes) (format_size(bytes).text)
#define DURATION_TEXT(nanoseconds) (format_duration(nanoseconds).text)
/* "1 block", "2,016 blocks"; with an empty noun, the number alone. */
#define COUNT_TEXT(count, noun) (format_count(count, noun).text)

#endif
