"""Colour, sparklines and the progress bar: on a terminal, and nowhere else."""
import re
import subprocess

import pytest

from harness import MIB, REPORT
from pictured import known_run, spiky_run
from synthetic import Trace
from terminal import Terminal

BLOCKS = "▁▂▃▄▅▆▇█"
SLOW_DISK = """
#include <sys/syscall.h>
#include <unistd.h>
ssize_t pread(int descriptor, void *into, size_t size, off_t offset)
{
    usleep(size > 100000 ? 150000 : 0);
    return syscall(SYS_pread64, descriptor, into, size, offset);
}
"""
FAST_CLOCK = """
#include <stdint.h>
int64_t g_get_monotonic_time(void)
{
    static int64_t microseconds;
    return microseconds += 1000000;
}
"""


@pytest.fixture
def run(work):
    known_run(work.path / "trace.bin")

    def on_terminal(*words, **options):
        with Terminal(work, REPORT, *words, "trace.bin", rows=60, **options) as terminal:
            terminal.status = terminal.finish()
        return terminal
    return on_terminal


def test_colour_tells_failing_from_passing(run):
    failing = run("leaks")
    assert failing.style_of("growing") == failing.style_of("FAIL") == ("red", True)
    assert failing.style_of("keep_frame") == ("default", False)
    assert run("misuse").style_of("PASS") == ("green", True)


def test_no_color_leaves_the_sparkline(run):
    plain = run("leaks", NO_COLOR="1")
    assert b"\033" not in plain.output and plain.text() == run("leaks").text()
    assert b"\033" in run("leaks", NO_COLOR="").output


def test_a_steady_leak_is_an_even_slope(run):
    line = re.search(f"growing: .*  ([{BLOCKS}]+)$", run("leaks").text(), re.M)[1]
    assert list(line) == sorted(line) and set(line) == set(BLOCKS)
    assert re.search(r"growing: .*  _.{22}#$", run("leaks", LC_ALL="C").text(), re.M)


def test_summary_shows_each_devices_shape(run):
    first, second = re.findall(f"over time  ([{BLOCKS}]+)", run("summary").text())
    # Eighths of the 202 MiB peak, rounded up: 64 MiB is 3, and 84 MiB is 4.
    assert re.fullmatch("▃{20,}█{1,2}▃*▄{15,}", first) and set(second) == {"█"}


@pytest.mark.parametrize("command", ["check", "summary"])
def test_pipes_files_and_dumb_terminals_get_plain_text(work, run, command):
    piped = work.report(command, TERM="xterm", LC_ALL="C.UTF-8").stdout
    assert piped.isascii() and "\033" not in piped and "over time" not in piped
    assert run(command, TERM="dumb").output.decode().replace("\r\n", "\n") == piped
    run(command, "-o", "report.txt")
    assert (work.path / "report.txt").read_text() == piped


def test_a_name_cannot_drive_the_terminal(work, run):
    trace = Trace()
    trace.allocate(MIB, ("\033[2Jwipe:1",), thread="\033]0;title\a")
    trace.write(work.path / "trace.bin")
    for command in ("leaks", "summary"):
        terminal = run(command)
        assert "\\x1b[2Jwipe" in terminal.text() and terminal.screen.title == ""


def test_a_page_or_a_profile_is_not_poured_on_the_terminal(work, run):
    assert run("html").text().strip() == "The report is in gputrace.html"
    assert (work.path / "gputrace.html").read_text().startswith("<!DOCTYPE html>")
    assert run("export", "--format", "pprof").status == 2


def test_progress_shows_on_a_slow_read_and_goes_away(work, run):
    # Ten chunks, at 0.15 s each.
    spiky_run(work.path / "trace.bin", pairs=40_960, spikes=1)
    slow = work.compile("slow.so", SLOW_DISK, "-shared", "-fPIC")
    terminal = run("summary", LD_PRELOAD=slow)
    percentages = [int(text) for text in re.findall(rb"reading \[[# ]+\] +(\d+)%", terminal.output)]
    assert percentages == sorted(percentages) and percentages[-1] == 100
    assert terminal.text().startswith("app  (pid 100") and "reading" not in terminal.text()
    piped = run("summary", stdout=subprocess.PIPE, LD_PRELOAD=slow)
    piped.process.stdout.close()
    assert (piped.status, piped.output) == (0, b"")


@pytest.mark.parametrize("command, stage", [(("top",), b"reading"), (("html",), b"naming"),
                                            (("export", "--format", "folded"), b"naming"),
                                            (("export", "--format", "csv"), b"naming"),
                                            (("export", "--format", "pprof"), b"writing")])
def test_progress_shows_in_each_long_stage_and_goes_away(work, run, command, stage):
    terminal = run(*command, "-o", "out", LD_PRELOAD=work.compile("fast.so", FAST_CLOCK, "-shared", "-fPIC"))
    assert re.search(stage + rb" \[[# ]+\] +\d+%", terminal.output)
    assert (terminal.status, terminal.text().strip()) == (0, "")
