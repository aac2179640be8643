#include "record/message.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "record/side_stack.h"

static struct stat first_stderr;
static bool remembered;

void message_remember_stderr(void)
{
    if (!remembered)
        fstat(STDERR_FILENO, &first_stderr);
    remembered = true;
}

static bool stderr_takes_a_line(void)
{
    struct pollfd writable = {.fd = STDERR_FILENO, .events = POLLOUT};
    struct stat now;

    message_remember_stderr();
    if (fstat(STDERR_FILENO, &now) || poll(&writable, 1, 100) != 1)
        return false;
    return (now.st_dev == first_stderr.st_dev && now.st_ino == first_stderr.st_ino) || isatty(STDERR_FILENO);
}

void message(const char *format, ...)
{
    char line[PATH_MAX + 512] = "gputrace: ";
    size_t length = strlen(line);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length - 1, format, arguments);
    va_end(arguments);
    for (; line[length]; length++)
        if ((unsigned char)line[length] < ' ')
            line[length] = '?';
    line[length++] = '\n';
    if (stderr_takes_a_line() && write(STDERR_FILENO, line, length) < 0)
        absorb_write_signal(errno);
}

const char *error_text(int error)
{
    const char *text = strerrordesc_np(error);
    return text ? text : "unknown error";
}
