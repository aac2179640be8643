/* family.c: the command line of the driver and runtime clients. */
#include "family.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool leaking;

void expect_result(int result, int expected, const char *call, const char *file, int line)
{
    if (result == expected)
        return;
    fprintf(stderr, "%s:%d: %s gave %d, not %d\n", file, line, call, result, expected);
    exit(1);
}

static bool is_chosen(const struct family *family, const char *choice)
{
    return strcmp(choice, "all") == 0 ? !family->is_special : strcmp(choice, family->name) == 0;
}

static bool names_a_family(const struct family *families, const char *choice)
{
    while (families->name && !is_chosen(families, choice))
        families++;
    return families->name;
}

static void run(const struct family *family)
{
    struct amount live = leaking ? family->live : (struct amount){0};
    struct amount reclaimed = leaking ? family->reclaimed : (struct amount){0};

    family->run();
    printf("{\"family\": \"%s\", \"live_count\": %zu, \"live_bytes\": %zu, \"reclaimed_count\": %zu, "
           "\"reclaimed_bytes\": %zu}\n",
           family->name, live.count, live.bytes, reclaimed.count, reclaimed.bytes);
}

int family_main(int argc, char **argv, const struct family *families, bool (*set_up)(const char *route))
{
    if (argc == 2 && strcmp(argv[1], "--list") == 0) {
        for (; families->name; families++)
            if (!families->is_special)
                puts(families->name);
        return 0;
    }
    leaking = argc >= 3 && strcmp(argv[2], "leak") == 0;
    if (argc < 3 || argc > 4 || (!leaking && strcmp(argv[2], "clean") != 0) ||
        !names_a_family(families, argv[1]) || !set_up(argv[3])) {
        fprintf(stderr, "usage: %s FAMILY|all clean|leak [ROUTE]\n       %s --list\n", argv[0], argv[0]);
        return 2;
    }
    for (; families->name; families++)
        if (is_chosen(families, argv[1]))
            run(families);
    return 0;
}
