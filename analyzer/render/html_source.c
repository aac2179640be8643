/* Source lines for the page. */
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "read/files.h"
#include "render/html.h"

enum {
    LINES_AROUND = 2,
    LONGEST_LINE = 200,
    LARGEST_SOURCE = 8 << 20,
};

/* A trace chooses the path, and the page is made to be sent on: it must not carry off a key or a password. */
static bool is_source_name(const char *path)
{
    return g_regex_match_simple(
        "\\.(c|cc|cpp|cxx|c\\+\\+|h|hh|hpp|hxx|inl|ipp|tcc|cu|cuh|cl|py|pyx|java|kt|scala|"
        "rs|go|zig|d|jl|swift|f|f90|f95|f03|cuf)\\z",
        path, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* It is the name at the end of any links that counts. */
static int open_if_source(const char *path)
{
    char real[PATH_MAX];

    return realpath(path, real) && is_source_name(real) ? open_regular_file(real) : -1;
}

static int open_source(const char *sysroot, const char *path)
{
    g_autofree char *rooted = sysroot ? g_build_filename(sysroot, path, NULL) : NULL;
    int descriptor = rooted ? open_if_source(rooted) : -1;

    return descriptor >= 0 ? descriptor : open_if_source(path);
}

/* A snapshot or a log may not say when its run began. */
static bool is_after_start(const struct job *job, time_t seconds)
{
    const struct process *first = job->processes->pdata[0];
    uint64_t began = job->began_wall ?: first->began_wall;

    return began && (uint64_t)seconds > began / 1000000000;
}

cJSON *source_excerpt(const struct analysis *analysis, const struct symbol *symbol)
{
    int descriptor = symbol->path && symbol->line ? open_source(analysis->options.sysroot, symbol->path) : -1;
    struct stat status = {0};

    if (descriptor < 0)
        return NULL;
    fstat(descriptor, &status);
    g_autofree char *text = read_text(descriptor, LARGEST_SOURCE);
    close(descriptor);
    g_auto(GStrv) lines = g_strsplit(text ?: "", "\n", -1);
    guint count = g_strv_length(lines), first = MAX(symbol->line, LINES_AROUND + 1) - LINES_AROUND;
    if (symbol->line > count)
        return NULL;
    cJSON *excerpt = cJSON_CreateObject(), *shown = cJSON_AddArrayToObject(excerpt, "lines");
    json_integer(excerpt, "first", first);
    json_integer(excerpt, "line", symbol->line);
    cJSON_AddBoolToObject(excerpt, "edited", is_after_start(analysis->job, status.st_mtime));
    for (guint number = first; number <= MIN(symbol->line + LINES_AROUND, count); number++) {
        g_autoptr(GString) line = g_string_new(lines[number - 1]);
        g_string_replace(line, "\t", "    ", 0);
        cJSON_AddItemToArray(shown, page_text(line->str, LONGEST_LINE));
    }
    return excerpt;
}
