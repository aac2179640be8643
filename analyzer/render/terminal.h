/* What only a terminal gets: colour and sparklines. */
#ifndef ANALYZER_TERMINAL_H
#define ANALYZER_TERMINAL_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum style {
    STYLE_PLAIN,
    STYLE_HEADING,
    STYLE_BAD,
    STYLE_UNSURE,
    STYLE_GOOD,
};

enum {
    SPARKLINE_WIDTH = 24,
};

/* One that can do more than print lines. */
bool is_terminal(FILE *out);
/* And NO_COLOR is not set. */
bool wants_colour(FILE *out);

/* Styles what has been appended since the text was `from` bytes long, if `out` wants colour. */
void paint(FILE *out, GString *text, size_t from, enum style style);
/* A character for each value, in ASCII unless the locale is UTF-8. Only 0 is blank. */
void say_sparkline(GString *text, const uint64_t *values, size_t count);

#endif
