#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "record/clock.h"

bool find_beside(const char *name, const char *const *folders, char path[PATH_MAX])
{
    char own[PATH_MAX], candidate[2 * PATH_MAX];

    if (!realpath("/proc/self/exe", own))
        return false;
    *strrchr(own, '/') = '\0';
    for (; *folders; folders++) {
        snprintf(candidate, sizeof candidate, "%s/%s/%s", own, *folders, name);
        if (realpath(candidate, path))
            return true;
    }
    return false;
}

/* The terminal signals the whole foreground group, so only what was sent to us alone is passed on. */
static int wait_passing_signals(pid_t child, const sigset_t *signals)
{
    for (int status;;) {
        siginfo_t info;
        int number = sigwaitinfo(signals, &info);

        if (number == SIGCHLD && waitpid(child, &status, WNOHANG) == child)
            return status;
        bool from_terminal = info.si_code == SI_KERNEL && !(number == SIGHUP && getsid(0) == getpid());
        if (number > 0 && number != SIGCHLD && !from_terminal && info.si_pid != child)
            kill(child, number);
    }
}

struct ending launch(char *const *argv, void (*prepare)(void *), void *argument)
{
    static const int passed[] = {SIGCHLD, SIGHUP,  SIGINT,   SIGQUIT, SIGTERM, SIGUSR1,
                                 SIGUSR2, SIGALRM, SIGWINCH, SIGABRT, SIGXCPU, SIGCONT};
    sigset_t signals, before;
    pid_t parent = getpid();

    sigemptyset(&signals);
    for (size_t i = 0; i < sizeof passed / sizeof *passed; i++)
        sigaddset(&signals, passed[i]);
    sigprocmask(SIG_BLOCK, &signals, &before);
    /* Where SIGCHLD is ignored there would be no status to wait for. */
    sighandler_t inherited = signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();
    if (child == 0) {
        /* SIGKILL cannot be passed on, and must not leave the program holding the device. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != parent)
            _exit(EXIT_OWN_FAILURE);
        signal(SIGCHLD, inherited);
        sigprocmask(SIG_SETMASK, &before, NULL);
        if (prepare)
            prepare(argument);
        execvp(argv[0], argv);
        int error = errno;
        complain("cannot run %s: %s", argv[0], strerror(error));
        _exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
    }
    if (child < 0)
        return (struct ending){.status = complain("cannot start %s: %s", argv[0], strerror(errno))};
    int status = wait_passing_signals(child, &signals);
    struct ending ending = {.pid = child, .status = WEXITSTATUS(status), .time = clock_read(CLOCK_MONOTONIC)};
    /* What is still pending was meant for the program. */
    while (sigtimedwait(&signals, NULL, &(struct timespec){0}) > 0)
        continue;
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (WIFSIGNALED(status)) {
        ending.signal = WTERMSIG(status);
        ending.status = 128 + ending.signal;
    }
    return ending;
}
