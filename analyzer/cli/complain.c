#include "cli/complain.h"

#include <stdio.h>

#include "render/prose.h"

int complain(const char *format, ...)
{
    g_autoptr(GString) line = g_string_new("");
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    say(line, "gputrace-report: %s", text);
    fprintf(stderr, "%s\n", line->str);
    return STATUS_ERROR;
}

void complain_of_unknown(const char *what, const char *prefix, const struct hint *hint, const char *otherwise)
{
    if (hint->best)
        complain("unknown %s \"%s%s\"; did you mean \"%s%s\"?", what, prefix, hint->typed, prefix,
                 hint->best);
    else
        complain("unknown %s \"%s%s\"; %s", what, prefix, hint->typed, otherwise);
}
