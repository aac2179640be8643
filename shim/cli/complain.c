/* Reading a command line, and saying what is wrong with it. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"
#include "gputrace/hint.h"

int complain(const char *format, ...)
{
    va_list arguments;

    fputs("gputrace: ", stderr);
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    return EXIT_OWN_FAILURE;
}

int complain_of_unknown(const char *what, const char *typed, const char *const *known)
{
    struct hint hint = {.typed = typed};

    for (; *known; known++)
        hint_consider(&hint, *known);
    return hint.best ? complain("unknown %s \"%s\"; did you mean \"%s\"?", what, typed, hint.best)
                     : complain("unknown %s \"%s\"; see gputrace --help", what, typed);
}

const char *option_value(char ***argv, const char *name)
{
    const char *argument = **argv;
    size_t length = strlen(name);

    if (strncmp(argument, name, length) != 0 || (argument[length] && argument[length] != '='))
        return NULL;
    ++*argv;
    if (argument[length])
        return argument + length + 1;
    return **argv && strcmp(**argv, "--") != 0 ? *(*argv)++ : "";
}
