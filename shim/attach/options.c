#include "attach/options.h"

#include <glib.h>

#include "cli/cli.h"
#include "gputrace/size.h"

enum {
    LEAST_BUFFER = 256 << 10,
    DEFAULT_BUFFER = 64 << 20,
    MOST_BUFFER = 1 << 30,
    MOST_SECONDS = 1000 * 1000 * 1000,
};

static int read_duration(struct options *options, const char *value)
{
    char *end;
    double seconds = g_ascii_strtod(value, &end);

    if (*end || !(seconds > 0 && seconds <= MOST_SECONDS))
        return complain("--duration %s: expected a number of seconds above 0", value);
    options->duration_ns = (uint64_t)(seconds * 1e9) ?: 1;
    return 0;
}

static int read_buffer(struct options *options, const char *value)
{
    uint64_t size;

    if (!parse_size(value, &size) || size < LEAST_BUFFER || size > MOST_BUFFER)
        return complain("--buffer %s: expected a size from 256K to 1G", value);
    /* The kernel takes only powers of two. */
    options->buffer_bytes = 1ULL << g_bit_storage(size - 1);
    return 0;
}

static int read_pid(struct options *options, const char *value)
{
    guint64 pid;

    if (options->pid)
        return complain("attach takes one pid; start one attach for each process");
    if (!g_ascii_string_to_unsigned(value, 10, 1, INT_MAX, &pid, NULL))
        return complain("\"%s\" is no pid; `pgrep %s` may find it", value, value);
    options->pid = (pid_t)pid;
    return 0;
}

static int read_argument(struct options *options, char ***argv)
{
    const char *value;

    if ((value = option_value(argv, "-o") ?: option_value(argv, "--output"))) {
        options->output = value;
        return *value ? 0 : complain("-o needs a path");
    }
    if ((value = option_value(argv, "--duration")))
        return read_duration(options, value);
    if ((value = option_value(argv, "--buffer")))
        return read_buffer(options, value);
    value = *(*argv)++;
    if (*value != '-')
        return read_pid(options, value);
    return complain_of_unknown("option", value,
                               (const char *[]){"--output", "--duration", "--buffer", "--help", NULL});
}

/* The recorder would put in our own pid. */
static const char *with_pid(const char *pattern, pid_t pid)
{
    GString *out = g_string_new("");

    for (const char *in = pattern; *in; in++) {
        bool escapes = in[0] == '%' && in[1];
        if (escapes && in[1] == 'p')
            g_string_append_printf(out, "%d", pid);
        else
            g_string_append_len(out, in, 1 + escapes);
        in += escapes;
    }
    return g_string_free(out, false);
}

int options_read(struct options *options, char **argv)
{
    const char *output = getenv("GPUTRACE_OUTPUT");

    *options =
        (struct options){.output = output && *output ? output : "trace.bin", .buffer_bytes = DEFAULT_BUFFER};
    while (*argv)
        if (read_argument(options, &argv))
            return EXIT_OWN_FAILURE;
    if (!options->pid)
        return complain("attach needs a pid, as in: gputrace attach --duration 60 4121");
    options->output = with_pid(options->output, options->pid);
    return strlen(options->output) < PATH_MAX ? 0 : complain("the trace's path is too long");
}
