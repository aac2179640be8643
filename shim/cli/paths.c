/* gputrace --print-shim and --print-include, for installations whose folders a user does not know. */
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"

int find_shim(char path[PATH_MAX])
{
    static const char *const folders[] = {".", "../lib", "../lib/gputrace", "../lib64", NULL};

    if (!find_beside("libgputrace.so", folders, path))
        return complain("libgputrace.so is neither beside this program nor in ../lib");
    return 0;
}

int print_shim(void)
{
    char path[PATH_MAX];

    return find_shim(path) ?: puts(path) < 0;
}

int print_include(void)
{
    char path[PATH_MAX];

    if (!find_beside("gputrace.h", (const char *[]){"../include", NULL}, path))
        return complain("gputrace.h is not in ../include from this program");
    *strrchr(path, '/') = '\0';
    return puts(path) < 0;
}
