#include "text/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Three digits at most, and no zeros after the point. */
static struct short_text with_unit(double value, const char *unit)
{
    struct short_text out;

    snprintf(out.text, sizeof out.text, value >= 99.95 ? "%.0f %s" : "%.3g %s", value, unit);
    return out;
}

struct short_text format_size(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double value = (double)bytes;
    unsigned unit = 0;

    for (; value >= 1023.5; unit++)
        value /= 1024;
    return with_unit(value, units[unit]);
}

struct short_text format_duration(uint64_t nanoseconds)
{
    static const struct {
        double length;
        const char *name;
    } units[] = {{1, "ns"},     {1e3, "us"},   {1e6, "ms"},      {1e9, "s"},
                 {60e9, "min"}, {3600e9, "h"}, {86400e9, "days"}};
    unsigned unit = 0;

    while (unit + 1 < sizeof units / sizeof *units &&
           (double)nanoseconds >= units[unit + 1].length * (unit < 3 ? 1 : 3))
        unit++;
    return with_unit((double)nanoseconds / units[unit].length, units[unit].name);
}

struct short_text format_count(uint64_t count, const char *noun)
{
    struct short_text out;
    char digits[24];
    size_t length = (size_t)snprintf(digits, sizeof digits, "%" PRIu64, count), at = 0;

    for (size_t i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            out.text[at++] = ',';
        out.text[at++] = digits[i];
    }
    const char *plural = !*noun || count == 1 ? "" : noun[strlen(noun) - 1] == 's' ? "es" : "s";
    snprintf(out.text + at, sizeof out.text - at, "%s%s%s", *noun ? " " : "", noun, plural);
    return out;
}
