#include "symbols/source_text.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "read/files.h"

enum {
    LARGEST_SOURCE = 8 << 20,
};

/* A trace chooses the path, and a report is made to be sent on: it must not carry off a key or a password. */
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

struct source_text *source_text_read(const struct job *job, const char *sysroot, const char *path)
{
    struct source_text *source = g_new0(struct source_text, 1);
    int descriptor = open_source(sysroot, path);
    struct stat status = {0};

    if (descriptor < 0)
        return source;
    fstat(descriptor, &status);
    g_autofree char *text = read_text(descriptor, LARGEST_SOURCE);
    close(descriptor);
    source->lines = g_strsplit(text ?: "", "\n", -1);
    source->count = g_strv_length(source->lines);
    source->was_edited = job->began_wall && (uint64_t)status.st_mtime > job->began_wall / 1000000000;
    return source;
}

struct source_text *source_text_of_cell(const struct cell *cell)
{
    struct source_text *source = g_new0(struct source_text, 1);
    g_autofree char *text = g_utf8_make_valid(cell->text->str, (gssize)cell->text->len);

    source->lines = g_strsplit(text, "\n", -1);
    source->count = g_strv_length(source->lines);
    return source;
}

void source_text_free(struct source_text *text)
{
    g_strfreev(text->lines);
    g_free(text);
}
