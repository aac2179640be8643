/* gputrace run. */
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"
#include "gputrace/fold.h"
#include "gputrace/size.h"
#include "ranges/injection.h"
#include "record/clock.h"
#include "record/definitions.h"
#include "record/open.h"
#include "record/switches.h"
#include "record/trace_path.h"

static const char help[] =
    "Usage: gputrace run [-o PATH] [--keep SIZE] [--device-memory SIZE] [--check [REPORT OPTION...]] -- "
    "PROGRAM...\n"
    "\n"
    "Runs PROGRAM with the shim preloaded, and exits as it did.\n"
    "\n"
    "Options:\n"
    "  -o, --output PATH     the trace (default trace.bin); %p is the pid, %h the host, %q{VAR} a variable,\n"
    "                        and a path ending in / a folder with one trace a process\n"
    "  --keep SIZE           keep each trace about this large, however long the program runs (default 4G)\n"
    "  --device-memory SIZE  make each device seem this small\n"
    "  --check [OPTION...]   then run `gputrace-report check`, whose status counts if the program's was 0\n"
    "\n"
    "Examples:\n"
    "  gputrace run -- ./app input.dat\n"
    "  gputrace run --device-memory 4G --check -- python train.py\n"
    "  gputrace run -o traces/ --check --baseline gputrace.baseline -- make test\n";

struct plan {
    const char *output, *keep, *device_memory;
    char **program, **check_options;
    size_t check_option_count;
    bool checks;
    char shim[PATH_MAX], report[PATH_MAX];
    struct run run;
};

static int read_check_options(struct plan *plan, char **argv)
{
    plan->checks = true;
    plan->check_options = argv;
    while (*argv && strcmp(*argv, "--") != 0)
        argv++;
    plan->check_option_count = (size_t)(argv - plan->check_options);
    plan->program = argv + (*argv != NULL);
    if (!*argv && plan->check_option_count && plan->check_options[0][0] != '-') {
        plan->program = plan->check_options;
        plan->check_option_count = 0;
    }
    return *plan->program ? 0 : complain("--check and its options must be followed by -- and the program");
}

static int read_arguments(struct plan *plan, char **argv)
{
    const char *value;
    uint64_t size;

    while (*argv && **argv == '-' && strcmp(*argv, "--") != 0) {
        if (strcmp(*argv, "--check") == 0)
            return read_check_options(plan, argv + 1);
        if ((value = option_value(&argv, "-o") ?: option_value(&argv, "--output"))) {
            if (!*value)
                return complain("-o needs a path");
            plan->output = value;
        } else if ((value = option_value(&argv, "--keep"))) {
            if (!parse_size(value, &size))
                return complain("--keep %s: expected 0, or a size " SIZE_EXAMPLES, value);
            plan->keep = value;
        } else if ((value = option_value(&argv, "--device-memory"))) {
            if (!parse_size(value, &size) || !size)
                return complain("--device-memory %s: expected a size " SIZE_EXAMPLES, value);
            plan->device_memory = value;
        } else {
            return complain_of_unknown(
                "option", *argv,
                (const char *[]){"--output", "--keep", "--device-memory", "--check", "--help", NULL});
        }
    }
    plan->program = argv + (*argv && strcmp(*argv, "--") == 0);
    return *plan->program ? 0 : complain("run needs a program, as in: gputrace run -- ./app");
}

static void extend_variable(const char *name, const char *addition)
{
    const char *old = getenv(name) ?: "";
    char *value;

    if (asprintf(&value, "%s%s%s", old, *old ? ":" : "", addition) < 0 || setenv(name, value, 1))
        _exit(complain("out of memory"));
    free(value);
}

/* Ours goes last: a sanitizer's runtime in the list insists on being first. */
static void prepare_program(void *argument)
{
    struct plan *plan = argument;
    char *name = plan->shim;

    /* LD_PRELOAD is split at spaces, and LD_LIBRARY_PATH is not. */
    if (strchr(name, ' ')) {
        name = strrchr(name, '/');
        *name++ = '\0';
        extend_variable("LD_LIBRARY_PATH", plan->shim);
    }
    if (!strstr(getenv("LD_PRELOAD") ?: "", "libgputrace.so"))
        extend_variable("LD_PRELOAD", name);
    extend_variable("ASAN_OPTIONS", "verify_asan_link_order=0");
    /* The shim sets this too, but only after the constructors of the program's libraries have run. */
    if (strcmp(getenv("GPUTRACE_RANGES") ?: "", "0") != 0)
        setenv(NVTX_VARIABLE, SHIM_SONAME, 0);
    setenv("GPUTRACE_OUTPUT", plan->output, 1);
    if (plan->keep)
        setenv("GPUTRACE_KEEP", plan->keep, 1);
    if (plan->device_memory)
        setenv("GPUTRACE_DEVICE_MEMORY", plan->device_memory, 1);
}

static char *put_literally(char *out, char character)
{
    if (strchr("*?[\\", character))
        *out++ = '\\';
    *out++ = character;
    return out;
}

/* Matches whatever name a process of the run can have made of the output pattern. */
static void make_glob(const struct plan *plan, char *out)
{
    for (const char *in = plan->output[0] == '/' ? "" : plan->run.folder; *in; in++)
        out = put_literally(out, *in);
    if (plan->output[0] != '/')
        *out++ = '/';
    for (const char *in = plan->output; *in; in++) {
        bool is_variable = in[0] == '%' && in[1] == 'q' && in[2] == '{' && strchr(in, '}');
        if (is_variable || (in[0] == '%' && (in[1] == 'p' || in[1] == 'h'))) {
            *out++ = '*';
            in = is_variable ? strchr(in, '}') : in + 1;
        } else {
            in += in[0] == '%' && in[1] == '%';
            out = put_literally(out, *in);
        }
    }
    memcpy(out, "*", sizeof "*");
}

static bool is_trace_of(const char *path, const struct run *run)
{
    struct trace_header header;
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);

    if (descriptor < 0)
        return false;
    bool ours = pread(descriptor, &header, sizeof header, 0) == sizeof header &&
                memcmp(header.magic, TRACE_MAGIC, MAGIC_SIZE) == 0 && header.run == run->began;
    close(descriptor);
    return ours;
}

/* Moves this run's traces to the front of `found`, and returns how many they are. */
static size_t find_traces(const struct plan *plan, glob_t *found)
{
    char pattern[4 * PATH_MAX + 8];
    size_t count = 0;

    make_glob(plan, pattern);
    glob(pattern, GLOB_PERIOD, NULL, found);
    for (size_t i = 0; i < found->gl_pathc; i++) {
        char *path = found->gl_pathv[i];
        if (is_trace_of(path, &plan->run) && !is_successor(path)) {
            found->gl_pathv[i] = found->gl_pathv[count];
            found->gl_pathv[count++] = path;
        }
    }
    return count;
}

/* So that a gate finds today's run empty, rather than nothing, or yesterday's. */
static bool leave_empty_trace(const struct plan *plan, uint64_t started, const char *reason,
                              const struct ending *ending)
{
    setenv("GPUTRACE_QUIET", "1", 1);
    struct recorder *recorder = recorder_open(plan->output, &plan->run);

    if (!recorder)
        return false;
    define_process(recorder, getpid(), 0, started);
    define_switches(recorder, environ);
    if (reason)
        define_notice(recorder, true, reason);
    recorder_close(recorder, end_of(ending), status_in_trace(ending));
    return true;
}

static int run_report(const struct plan *plan, const char *option, char **traces, size_t count)
{
    char **argv = calloc(plan->check_option_count + count + 4, sizeof *argv), **out = argv;

    if (!argv)
        return complain("out of memory");
    *out++ = (char *)plan->report;
    *out++ = "check";
    *out++ = (char *)option;
    out = mempcpy(out, plan->check_options, plan->check_option_count * sizeof *out);
    if (count)
        memcpy(out, traces, count * sizeof *out);
    int status = launch(argv, NULL, NULL).status;
    free(argv);
    return status;
}

static int check(const struct plan *plan, char **traces, size_t count)
{
    enum {
        NO_TRACE = 2
    };
    char option[48];

    snprintf(option, sizeof option, "--run=%" PRIu64, plan->run.began);
    return count ? run_report(plan, option, traces, count) : NO_TRACE;
}

static int find_parts(struct plan *plan)
{
    if (find_shim(plan->shim) != 0)
        return EXIT_OWN_FAILURE;
    if (strchr(plan->shim, ':'))
        return complain("the loader cannot preload from a path with a colon in it: %s", plan->shim);
    if (!plan->checks)
        return 0;
    if (!find_beside("gputrace-report", (const char *[]){".", NULL}, plan->report))
        return complain("--check needs gputrace-report beside this program");
    /* A mistyped option should not be found out after a run of hours. */
    return run_report(plan, "--validate", NULL, 0);
}

static int run_program(struct plan *plan)
{
    const char *obstacle = why_untraceable(plan->program[0]);
    uint64_t started = clock_read(CLOCK_MONOTONIC);
    char path[PATH_MAX], reason[PATH_MAX + 128];
    glob_t found = {0};

    run_begin(&plan->run);
    putenv(plan->run.variable);
    if (trace_path_expand(plan->output, &plan->run, path))
        return complain("the trace's path is too long");
    if (path[strlen(path) - 1] != '/')
        trace_path_clear(path, &plan->run);
    if (obstacle) {
        snprintf(reason, sizeof reason, "%s cannot be traced: %s", plan->program[0], obstacle);
        complain("%s; only its children may be", reason);
    }
    struct ending ending = launch(plan->program, prepare_program, plan);
    size_t count = find_traces(plan, &found);
    finish_traces(found.gl_pathv, count, &ending);
    if (!count && leave_empty_trace(plan, started, obstacle ? reason : NULL, &ending)) {
        globfree(&found);
        count = find_traces(plan, &found);
    }
    int verdict = plan->checks ? check(plan, found.gl_pathv, count) : 0;
    globfree(&found);
    if (plan->checks && ending.status)
        tell_of_failure(plan->program[0], &ending, plan->check_options, plan->check_option_count);
    return ending.status ?: verdict;
}

int command_run(char **argv)
{
    static struct plan plan;
    const char *output = getenv("GPUTRACE_OUTPUT");

    if (*argv && (strcmp(*argv, "--help") == 0 || strcmp(*argv, "-h") == 0))
        return fputs(help, stdout) < 0;
    plan.output = output && *output ? output : "trace.bin";
    int status = read_arguments(&plan, argv);
    if (!status && strlen(plan.output) >= PATH_MAX)
        status = complain("the trace's path is too long");
    return status ?: find_parts(&plan) ?: run_program(&plan);
}
