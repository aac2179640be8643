/* gputrace attach, which is done by a program of its own; see shim/attach/. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"

static const char help[] =
    "Usage: gputrace attach [-o PATH] [--duration SECONDS] [--buffer SIZE] PID\n"
    "\n"
    "Records a process that is already running, from outside, until Ctrl-C or its end. Needs root.\n"
    "\n"
    "Options:\n"
    "  -o PATH             the trace (default trace.bin); %p is PID, %h the host, %q{VAR} a variable\n"
    "  --duration SECONDS  stop after this long\n"
    "  --buffer SIZE       the kernel's room for calls that are not yet in the trace (default 64M)\n"
    "\n"
    "Examples:\n"
    "  sudo gputrace attach --duration 60 4121 && sudo gputrace-report leaks trace.bin\n"
    "  sudo gputrace attach -o service.bin $(pidof service)\n";

int command_attach(char **argv)
{
    static const char *const folders[] = {".", "../libexec/gputrace", "../lib/gputrace", NULL};
    char path[PATH_MAX];

    if (argv[1] && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0))
        return fputs(help, stdout) < 0;
    if (find_beside("gputrace-attach", folders, path)) {
        argv[0] = path;
        execv(path, argv);
        return complain("cannot run %s: %s", path, strerror(errno));
    }
    if (strstr(ATTACH_LACKS, "x86-64"))
        return complain("attach works only on x86-64; restart the program under `gputrace run`");
    if (*ATTACH_LACKS)
        return complain(
            "attach was not built, for want of: " ATTACH_LACKS
            "; install libbpf 1.0 or later and clang (Debian: libbpf-dev clang), and run make again");
    return complain("gputrace-attach is neither beside this program nor in ../libexec/gputrace");
}
