#include "text/progress.h"

#include <glib.h>
#include <unistd.h>

enum {
    FIRST_AFTER = G_USEC_PER_SEC,
    NEXT_AFTER = G_USEC_PER_SEC / 10,
    BAR_WIDTH = 20,
};

static gint64 next_time; /* 0 while the bar is not allowed */
static bool is_shown;

void progress_allow(void)
{
    next_time = g_get_monotonic_time() + FIRST_AFTER;
}

bool progress_is_due(void)
{
    return next_time && g_get_monotonic_time() >= next_time;
}

char *progress_text(const char *doing, uint64_t done, uint64_t whole)
{
    int percent = done < whole ? (int)(100 * done / whole) : 100;

    return g_strdup_printf("%s [%-*.*s] %3d%%", doing, BAR_WIDTH, percent * BAR_WIDTH / 100,
                           "####################", percent);
}

void progress_show(const char *doing, uint64_t done, uint64_t whole)
{
    if (!progress_is_due())
        return;
    g_autofree char *text = progress_text(doing, done, whole);

    fprintf(stderr, "\r%s\033[K", text);
    is_shown = true;
    next_time = g_get_monotonic_time() + NEXT_AFTER;
}

void progress_show_writing(FILE *out, uint64_t done, uint64_t whole)
{
    if (progress_is_due() && !isatty(fileno(out)))
        progress_show("writing", done, whole);
}

void progress_wipe(void)
{
    if (is_shown)
        fputs("\r\033[K", stderr);
    is_shown = false;
}
