/* gputrace-attach, which `gputrace attach` becomes. It is a program of its own so that `gputrace run` needs
 * neither libbpf nor libdw. */
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/utsname.h>

#include "attach/libraries.h"
#include "attach/options.h"
#include "attach/python_target.h"
#include "attach/replay.h"
#include "cli/cli.h"
#include "record/clock.h"
#include "record/definitions.h"
#include "record/message.h"
#include "record/open.h"
#include "record/switches.h"

enum {
    READ_EVERY_MS = 20,
    SURVEY_EVERY_NS = 250 * 1000 * 1000,
    READER_NICENESS = -10,
};

#define LINUX(major, minor, patch) ((major)*1000000U + (minor)*1000U + (patch))

struct session {
    struct options options;
    struct target target;
    struct kernel *kernel;
    struct recorder *recorder;
    int signals;
};

/* These kernels leave a return probe through a system call that a seccomp filter, such as Docker's, refuses;
 * the target then crashes. */
static bool return_probes_would_harm(const struct target *target)
{
    unsigned major = 0, minor = 0, patch = 0;
    struct utsname system;

    uname(&system);
    sscanf(system.release, "%u.%u.%u", &major, &minor, &patch);
    unsigned version = LINUX(major, minor, patch);
    bool affected = (version >= LINUX(6, 11, 0) && version < LINUX(6, 12, 14)) ||
                    (version >= LINUX(6, 13, 0) && version < LINUX(6, 13, 3));
    if (!affected || target_status(target, "Seccomp:") <= 0)
        return false;
    return complain("process %d has a seccomp filter, with which return probes would crash it on Linux %s; "
                    "use Linux 6.12.14, 6.13.3 or later, or `gputrace run`",
                    target->pid, system.release);
}

static void prepare_self(struct session *session)
{
    struct rlimit files;
    sigset_t endings;

    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    /* Under nohup it is meant to go on. */
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN)
        sigaddset(&endings, SIGHUP);
    sigprocmask(SIG_BLOCK, &endings, NULL);
    session->signals = signalfd(-1, &endings, SFD_CLOEXEC);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* One descriptor for each of the target's libraries, and on older kernels two for each probe. */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    message_remember_stderr();
}

/* The kernel only shows the environment with which the target started. */
static void define_target_switches(const struct session *session)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/environ", session->target.pid);
    g_autoptr(GPtrArray) environment = g_ptr_array_new();
    g_autofree char *entries = NULL;
    gsize size;

    if (!g_file_get_contents(path, &entries, &size, NULL))
        return;
    for (char *entry = entries; entry < entries + size; entry += strlen(entry) + 1)
        g_ptr_array_add(environment, entry);
    g_ptr_array_add(environment, NULL);
    define_switches(session->recorder, (char **)environment->pdata);
}

static bool begin_recording(struct session *session)
{
    bool quiet = g_strcmp0(getenv("GPUTRACE_QUIET"), "1") == 0;

    /* Scripts wait for the line that names the trace, so it must not come before the probes are live. */
    setenv("GPUTRACE_QUIET", "1", 1);
    unsetenv("GPUTRACE_FAIL");
    unsetenv("GPUTRACE_DEVICE_MEMORY");
    unsetenv(RUN_VARIABLE);
    session->recorder = recorder_open(session->options.output, current_run());
    if (!session->recorder)
        return false;
    define_process(session->recorder, session->target.pid, PROCESS_ATTACHED, clock_read(CLOCK_MONOTONIC));
    define_target_switches(session);
    replay_begin(&session->target, session->recorder);
    /* The target never waits for us, so falling behind loses events. */
    setpriority(PRIO_PROCESS, 0, READER_NICENESS);
    python_look_for(&session->target, session->kernel);
    kernel_set_recording(session->kernel, true);
    if (!quiet)
        message("attached to pid %d; recording to %s%s", session->target.pid,
                session->recorder->output.file.path, session->options.duration_ns ? "" : " until Ctrl-C");
    libraries_note_limits(&session->target);
    python_say_if_unreadable();
    return true;
}

/* Returns whether the target has gone. */
static bool record_until_end(struct session *session)
{
    struct pollfd watched[] = {{.fd = session->target.watcher, .events = POLLIN},
                               {.fd = session->signals, .events = POLLIN},
                               {.fd = kernel_descriptor(session->kernel), .events = POLLIN}};
    uint64_t duration = session->options.duration_ns, began = clock_read(CLOCK_MONOTONIC);

    for (int status;;) {
        bool more = kernel_read(session->kernel);
        uint64_t now = clock_read(CLOCK_MONOTONIC);

        poll(watched, G_N_ELEMENTS(watched), more ? 0 : READ_EVERY_MS);
        if (watched[0].revents || watched[1].revents || (duration && now - began >= duration) ||
            replay_end(&status) == END_EXEC || kernel_lost(session->kernel) || session->recorder->stopped)
            return watched[0].revents;
        if (now > session->target.surveyed_at + SURVEY_EVERY_NS)
            target_survey(&session->target);
        libraries_probe(&session->target, session->kernel, true);
        python_look_for(&session->target, session->kernel);
        python_say_if_unreadable();
    }
}

static void end_recording(struct session *session, bool gone)
{
    int status;

    kernel_set_recording(session->kernel, false);
    while (kernel_read(session->kernel))
        continue;
    enum process_end end = replay_end(&status);
    /* A library that came in the last moments must not go unmentioned. */
    if (!gone && end != END_EXEC && target_survey(&session->target) == 0)
        libraries_probe(&session->target, session->kernel, true);
    uint64_t lost = kernel_lost(session->kernel);
    if (lost)
        message("the kernel dropped %" PRIu64 " events, so the trace ends early; give a larger --buffer",
                lost);
    session->recorder->ring.header->lost_events += lost;
    recorder_close(session->recorder, end != END_OPEN ? end : gone ? END_UNKNOWN : END_DETACHED, status);
}

int main(int argc, char **argv)
{
    static struct session session;

    if (argc < 1 || options_read(&session.options, argv + 1))
        return EXIT_OWN_FAILURE;
    prepare_self(&session);
    if (!target_open(&session.target, session.options.pid) || !libraries_present(&session.target) ||
        return_probes_would_harm(&session.target))
        return EXIT_OWN_FAILURE;
    session.kernel = kernel_open(session.options.pid, session.options.buffer_bytes, replay_record);
    if (!session.kernel)
        return EXIT_OWN_FAILURE;
    bool began = libraries_probe(&session.target, session.kernel, false) && begin_recording(&session);
    if (began)
        end_recording(&session, record_until_end(&session));
    kernel_close(session.kernel);
    return began ? 0 : EXIT_OWN_FAILURE;
}
