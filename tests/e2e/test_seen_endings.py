"""gputrace run records the end of a program that cannot mark its own, and tells of a failure last."""

import json
import re
import shlex
from xml.etree import ElementTree

import pytest

from harness import GPUTRACE, PROGRAMS, SIM, need, only
from test_launcher import run

# Each argument is a step. Exits and execs are raw system calls, as Go's are.
APP = r"""#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
#include "blocks.h"

static long calls_returned;

static void pairs(long count)
{
    for (CUdeviceptr block; count-- && cuMemAlloc(&block, 64) == CUDA_SUCCESS; calls_returned++) {
        calls_returned++;
        cuMemFree(block);
    }
}

/* The shim's next write of events ends the process, after this share of its bytes. It prints how many
 * allocations and frees had returned. */
static long percent_written;
ssize_t pwrite(int descriptor, const void *bytes, size_t size, off_t offset)
{
    int is_last = percent_written && ((const char *)bytes)[4] == 2; /* the type of a chunk of events */
    size = is_last ? size * percent_written / 100 : size;
    long written = syscall(SYS_pwrite64, descriptor, bytes, size, offset);
    if (!is_last)
        return written;
    dprintf(STDOUT_FILENO, "%ld\n", calls_returned);
    return syscall(SYS_exit_group, 0);
}

int main(int argc, char **argv)
{
    use_device(0);
    for (int i = 1; i < argc; i++) {
        long number = atol(argv[i] + strcspn(argv[i], "0123456789"));
        if (strstr(argv[i], "pairs"))
            pairs(number);
        if (strstr(argv[i], "leak"))
            ALLOCATE(number);
        if (strstr(argv[i], "tear"))
            percent_written = number;
        if (strstr(argv[i], "signal"))
            raise(number);
        if (strstr(argv[i], "exec"))
            syscall(SYS_execve, "/proc/self/exe", (argv[i] = "app", argv + i), environ);
        if (strstr(argv[i], "wait"))
            close(open("started", O_CREAT, 0600)), pause();
        if (strstr(argv[i], "status"))
            syscall(SYS_exit_group, number);
        if (strstr(argv[i], "shell") && system(argv[++i]))
            return 99;
    }
}
"""
GO = """package main

// #cgo LDFLAGS: -lcuda
// int cuInit(unsigned), cuDevicePrimaryCtxRetain(void **, int), cuCtxSetCurrent(void *);
// int cuMemAlloc_v2(unsigned long *, unsigned long), cuMemFree_v2(unsigned long);
// static void work(int leaks) {
//     void *context; unsigned long block;
//     cuInit(0); cuDevicePrimaryCtxRetain(&context, 0); cuCtxSetCurrent(context);
//     cuMemAlloc_v2(&block, 4096);
//     if (!leaks) cuMemFree_v2(block);
// }
import "C"
import "os"

func main() { C.work(C.int(len(os.Args) - 1)) }
"""


@pytest.fixture
def app(work):
    return work.compile("app", APP, "-rdynamic")


def ends(work):
    processes = work.json("summary", status=0)["processes"]
    return sorted((process["end"], process["exit_status"]) for process in processes)


def test_a_go_program(work):
    (work.path / "main.go").write_text(GO)
    work.run(need("go"), "build", "main.go", status=0, HOME=work.path, GOCACHE=work.path / "cache",
             CGO_LDFLAGS=f"-L{SIM}", timeout=300)
    assert "PASS" in run(work, "--check", "--", "./main", status=0).stdout
    run(work, "--check", "--", "./main", "leak", status=1)
    assert only(work.json("check"), "unfreed")["bytes"] == 4096


@pytest.mark.parametrize("pairs", [1, 2048, 20_000])
@pytest.mark.parametrize("last, status, end", [("status0", 0, ("exited", 0)), ("status7", 7, ("exited", 7)),
                                               ("signal9", 137, ("died", None))])
def test_the_trace_is_whole_without_its_ring(work, app, pairs, last, status, end):
    run(work, "--", app, f"pairs{pairs}", "leak1000", last, status=status)
    totals = work.totals()
    assert (totals["allocations"], totals["frees"], ends(work)) == (pairs + 1, pairs, [end])
    assert "trace.bin.ring" not in work.files()
    work.report("check", status=3 if end[0] == "died" else 1)


@pytest.mark.parametrize("is_launched", [False, True])
@pytest.mark.parametrize("percent", [50, 100])
def test_an_exit_during_a_write_neither_loses_nor_repeats_events(work, app, percent, is_launched):
    steps = "pairs5000", f"tear{percent}", "pairs9000", "status9"
    result = run(work, "--", app, *steps, status=0) if is_launched else work.trace(app, *steps)
    returned, totals = int(result.stdout), work.totals()
    assert 2 * 5000 < returned < 2 * 14_000
    # The call that was writing may count or not.
    assert totals["allocations"] + totals["frees"] - returned in (0, 1)
    assert totals["allocations"] - totals["frees"] in (0, 1)
    assert ends(work) == [("exited", 0) if is_launched else ("died", None)]


def test_only_the_last_image_gets_the_status(work, app):
    run(work, "--", app, "pairs1", "exec", "pairs1", "status4", status=4)
    assert ends(work) == [("exec", None), ("exited", 4)]


def test_a_program_reached_through_a_shells_exec(work, app):
    run(work, "--check", "--", "sh", "-c", "exec ./app pairs1 status0", status=0)


def test_a_child_that_died_keeps_its_ring(work, app):
    run(work, "--check", "--", app, "pairs1", "shell", "./app pairs1 signal9; true", "status0", status=3)
    assert ends(work) == [("died", None), ("exited", 0)]


def test_a_child_that_still_runs_is_left_alone(work, app):
    child = "./app pairs1 wait >/dev/null 2>&1 & echo $! >pid; until [ -e started ]; do sleep 0.01; done"
    try:
        run(work, "--check", "--", app, "pairs1", "shell", child, "status0", status=3)
        assert ends(work) == [("exited", 0), ("running", None)]
    finally:
        work.run("sh", "-c", "kill $(cat pid)", status=0)


def test_the_same_pid_in_another_namespace_is_another_process(work, app):
    sandbox = [need("unshare"), "--user", "--map-root-user", "--pid", "--fork"]
    if work.run(*sandbox, "true").returncode:
        pytest.skip("namespaces are refused here")
    # Both the launched shell and the app are the second process of their namespaces.
    inner = shlex.join([*sandbox, "sh", "-c", "./app pairs1 signal9; true"])
    script = f"echo $$; {inner}; true"
    result = work.run(*sandbox, GPUTRACE, "run", "--", "sh", "-c", script, status=0)
    (process,) = work.json("summary")["processes"]
    assert (process["pid"], process["end"]) == (int(result.stdout), "died")


@pytest.mark.parametrize("damage", ["rm trace.bin.ring", "truncate -s -1 trace.bin"])
def test_a_trace_that_lacks_events_is_not_made_to_look_whole(work, app, damage):
    run(work, "--check", "--", app, "pairs3000", "shell", damage, "status0", status=3)


@pytest.mark.parametrize("ending, status, words", [("exit 5", 5, "failed with status 5"),
                                                   ("kill -KILL $$", 137, "killed by signal 9")])
def test_the_last_line_tells_of_the_programs_failure(work, ending, status, words):
    script = f"{PROGRAMS}/processes pairs 1 >/dev/null; {ending}"
    line = rf"FAIL: sh .*{words}.* exits with status {status} [^\n]*\n\Z"
    result = run(work, "--check", "--", "sh", "-c", script, status=status)
    assert re.search(r"PASS.*\n" + line, result.stdout) and re.search(line, result.stderr)
    joined = work.run("sh", "-c", '"$@" 2>&1', "sh", GPUTRACE, "run", "--check", "--", "sh", "-c", script)
    assert re.search(r"PASS.*\n" + line, joined.stdout)
    for options, parse in (("--format json", json.loads), ("--form=sarif", json.loads),
                           ("--format junit -o -", ElementTree.fromstring)):
        result = run(work, "--check", *options.split(), "--", "sh", "-c", script, status=status)
        assert len(parse(result.stdout)) and re.search(line, result.stderr)


def test_a_program_that_passed_gets_no_such_line(work):
    result = run(work, "--check", "--", PROGRAMS / "processes", "pairs", 1, status=0)
    assert result.stdout.splitlines()[-1].startswith("PASS") and result.stderr == ""
