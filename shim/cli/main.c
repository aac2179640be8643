#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"
#include "gputrace/format.h"
#include "gputrace/hint.h"

static const char usage[] =
    "Usage: gputrace run [-o PATH] [--device-memory SIZE] [--check [REPORT OPTION...]] -- PROGRAM...\n"
    "\n"
    "Records the GPU allocations of a program and its children. gputrace-report reads the trace.\n"
    "\n"
    "Examples:\n"
    "  gputrace run -- ./app\n"
    "  gputrace run --check -- python train.py\n"
    "  gputrace run --help\n";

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

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs(usage, stderr);
        return EXIT_OWN_FAILURE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "help") == 0)
        return fputs(usage, stdout) < 0;
    if (strcmp(argv[1], "--version") == 0)
        return printf("gputrace " GPUTRACE_VERSION " (trace format %d)\n", TRACE_VERSION) < 0;
    if (strcmp(argv[1], "run") == 0)
        return command_run(argv + 2);
    return complain_of_unknown("command", argv[1], (const char *[]){"run", "--help", "--version", NULL});
}
