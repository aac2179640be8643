#include "gate/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "read/files.h"

enum {
    LARGEST_FILE = 16 << 20,
};

/* A # inside a word is no comment: C++ names a lambda {lambda()#1}. */
static void strip(char *line)
{
    for (char *at = line; *at; at++) {
        if (*at == '#' && (at == line || g_ascii_isspace(at[-1]))) {
            *at = '\0';
            break;
        }
    }
    g_strstrip(line);
}

char *read_lines_of(const char *path, char *text, line_reader *read, void *state)
{
    unsigned number = 0;

    for (char *line; (line = strsep(&text, "\n"));) {
        number++;
        strip(line);
        g_autofree char *shown = g_strndup(line, 200);
        const char *problem = *line ? read(line, number, state) : NULL;
        if (problem)
            return g_strdup_printf("%s:%u: %s, found \"%s\"", path, number, problem, shown);
    }
    return NULL;
}

char *read_lines(const char *path, line_reader *read, void *state)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    g_autofree char *text = descriptor < 0 ? NULL : read_text(descriptor, LARGEST_FILE);
    int error = errno;

    if (descriptor >= 0)
        close(descriptor);
    if (!text)
        return error == EFBIG ? g_strdup_printf("%s: larger than %d MiB", path, LARGEST_FILE >> 20)
                              : g_strdup_printf("%s: %s", path, g_strerror(error));
    return read_lines_of(path, text, read, state);
}
