/* A log that ends in the report's PASS would hide that the program itself failed. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"

/* The report takes any unambiguous start of an option's name, as getopt_long() does. */
static bool abbreviates(const char *argument, const char *option)
{
    size_t length = strcspn(argument, "=");

    return length > strlen("--") && strncmp(argument, option, length) == 0;
}

static bool report_is_text_on_stdout(char *const *options, size_t count)
{
    bool is_text = true;

    for (size_t i = 0; i < count; i++) {
        const char *option = options[i];
        if (strncmp(option, "-o", 2) == 0 || abbreviates(option, "--output") ||
            abbreviates(option, "--gen-suppressions"))
            return false;
        if (!abbreviates(option, "--format"))
            continue;
        const char *equals = strchr(option, '=');
        if (equals)
            is_text = strcasecmp(equals + 1, "text") == 0;
        else if (i + 1 < count)
            is_text = strcasecmp(options[i + 1], "text") == 0;
    }
    return is_text;
}

static bool stdout_is_stderr(void)
{
    struct stat out, err;

    return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 && out.st_dev == err.st_dev &&
           out.st_ino == err.st_ino;
}

static void put_line(FILE *out, const char *program, const struct ending *ending)
{
    if (ending->signal)
        fprintf(out, "FAIL: %s was killed by signal %d (%s)", program, ending->signal,
                strsignal(ending->signal));
    else
        fprintf(out, "FAIL: %s failed with status %d", program, ending->status);
    fprintf(out, ", so gputrace exits with status %d whatever the report says\n", ending->status);
}

void tell_of_failure(const char *program, const struct ending *ending, char *const *options, size_t count)
{
    /* A reader that has gone, such as head, must not cost us the program's status. */
    signal(SIGPIPE, SIG_IGN);
    if (report_is_text_on_stdout(options, count) && !stdout_is_stderr())
        put_line(stdout, program, ending);
    put_line(stderr, program, ending);
}
