#include "render/terminal.h"

#include <langinfo.h>
#include <locale.h>
#include <unistd.h>

bool is_terminal(FILE *out)
{
    const char *name = g_getenv("TERM");

    return name && *name && strcmp(name, "dumb") != 0 && isatty(fileno(out));
}

bool wants_colour(FILE *out)
{
    return !*(g_getenv("NO_COLOR") ?: "") && is_terminal(out);
}

void paint(FILE *out, GString *text, size_t from, enum style style)
{
    static const char *const codes[] = {[STYLE_HEADING] = "\033[1m",
                                        [STYLE_BAD] = "\033[1;31m",
                                        [STYLE_UNSURE] = "\033[33m",
                                        [STYLE_GOOD] = "\033[1;32m"};

    if (style == STYLE_PLAIN || !wants_colour(out))
        return;
    g_string_insert(text, (gssize)from, codes[style]);
    g_string_append(text, "\033[0m");
}

static bool locale_is_utf8(void)
{
    locale_t locale = newlocale(LC_CTYPE_MASK, "", (locale_t)0);
    bool is_utf8 = locale && strcmp(nl_langinfo_l(CODESET, locale), "UTF-8") == 0;

    if (locale)
        freelocale(locale);
    return is_utf8;
}

void say_sparkline(GString *text, const uint64_t *values, size_t count)
{
    static const char ascii[] = "_.:-=+*#";
    const gunichar lowest_block = 0x2581;
    const unsigned levels = sizeof ascii - 1;
    bool is_utf8 = locale_is_utf8();
    uint64_t most = 0;

    for (size_t i = 0; i < count; i++)
        most = MAX(most, values[i]);
    for (size_t i = 0; i < count; i++) {
        unsigned level = values[i] ? (unsigned)(((unsigned __int128)values[i] * levels - 1) / most) : 0;
        g_string_append_unichar(text, !values[i] ? ' '
                                      : is_utf8  ? lowest_block + level
                                                 : (gunichar)ascii[level]);
    }
}
