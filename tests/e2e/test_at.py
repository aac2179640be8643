"""`--at`: every command answers as if the trace ended there."""

import csv
import gzip
import json
import re

import pytest

from harness import MIB, ROOT, kinds, only, top
from synthetic import DIED, Trace

MILLISECOND = 10**6
PROGRAM = """#include <gputrace.h>
#include <signal.h>
#include "blocks.h"
FRAME CUdeviceptr keep(void) { return ALLOCATE(MIB); }
int main(int count, char **arguments) {
    CUdeviceptr kept[40];
    use_device(0);
    for (int i = 0; i < 40; i++) {
        kept[i] = keep();
        churn(atoi(arguments[1]), 1024);
        gputrace_step();
        if (i == 29) gputrace_mark("half");
    }
    for (int i = 0; i < 40; i++) RELEASE(kept[i]);
    return count > 2 ? raise(SIGKILL) : 7;
}"""


def simple_run(path):
    """One event a millisecond: 64 MiB at 1 ms, a mark, 32 MiB at 3 ms, a mark, and frees at 5 and 6 ms."""
    trace = Trace(pace=MILLISECOND)
    first = trace.allocate(64 * MIB, "first:1")
    trace.mark("one")
    second = trace.allocate(32 * MIB, "second:1")
    trace.mark("two")
    trace.free(first)
    trace.free(second)
    return trace.write(path)


@pytest.mark.parametrize("when, live", [("one", 64), ("two", 96), ("0.001", 64), ("0.002999999", 64),
                                        ("0.003", 96), (".005s", 32), ("0.006", 0), ("100", 0)])
def test_later_frees_do_not_count(work, when, live):
    simple_run(work.path / "trace.bin")
    summary = work.json("summary", "--at", when)
    assert summary["totals"]["live_bytes"] == live * MIB
    assert summary["processes"][0]["end"] == ("exited" if when == "100" else "cut")


def test_a_time_from_dump_includes_its_event(work):
    trace = Trace(pace=33_333_337)
    for _ in range(30):
        trace.allocate(1)
    trace.write(work.path / "trace.bin")
    times = [line.split()[0] for line in work.report("dump").stdout.splitlines()]
    assert [work.totals("--at", time)["allocations"] for time in times] == list(range(1, 31))


def test_every_command(work):
    simple_run(work.path / "trace.bin")
    at = "--at", "one"
    for command in "leaks", "check":
        assert [(f["kind"], f["bytes"]) for f in work.json(command, *at, status=0)["findings"]] == \
            [("held", 64 * MIB)]
    for command in "thrash", "oom", "misuse":
        assert kinds(work.json(command, *at, status=0)) == []
    assert kinds(work.json("oversub", "--capacity", "80M", *at, status=0)) == []
    assert kinds(work.json("oversub", "--capacity", "80M", "--at", "two", status=1)) == ["over-capacity"]
    assert [event["event"] for event in work.events(*at)] == ["allocate", "mark"]
    assert work.report("export", "--format", "folded", "--measure", "live", *at).stdout == \
        f"first;cuMemAlloc {64 * MIB}\n"
    (row,) = csv.DictReader(work.report("export", "--format", "csv", *at).stdout.splitlines())
    assert int(row["live_bytes"]) == 64 * MIB
    work.report("export", "--format", "pprof", "-o", "profile", *at, status=0)
    assert re.findall(b"first|second", gzip.decompress((work.path / "profile").read_bytes())) == [b"first"]
    assert counters(work, *at) == [64]
    page = json.loads(re.search('id="data">(.*?)</script>', work.report("html", *at).stdout, re.S)[1])
    assert (page["live"], page["lanes"][0]["totals"]) == (64 * MIB, [64 * MIB])


def counters(work, *options):
    events = json.loads(work.report("export", *options, status=0).stdout)["traceEvents"]
    return [event["args"]["bytes"] / MIB for event in events if event["ph"] == "C"]


def test_top_shows_that_moment(work):
    simple_run(work.path / "trace.bin")
    text = work.report("top", "--at", "0.0055", status=0).stdout
    assert text.startswith("app: cut, 5.5 ms") and re.search("cuda:0 +32 MiB of", text)
    assert re.search("Biggest sites\n +32 MiB .* second", text) and "first" not in text


def test_later_faults_do_not_count(work):
    trace = Trace()
    block = trace.allocate(MIB)
    trace.free(block)
    trace.mark("sound")
    trace.free(block, result=1)
    trace.fail(MIB)
    trace.write(work.path / "trace.bin", status=1)
    assert kinds(work.json("check", status=1)) == ["double-free", "fatal"]
    assert kinds(work.json("check", "--at", "sound", status=0)) == []


@pytest.mark.parametrize("options, live", [(("--from", "one", "--at", "two"), 32),
                                           (("--to", "one", "--at", "two"), 64),
                                           (("--from", "0.002", "--to", "two", "--at", "0.005"), 32),
                                           (("--to", "two", "--at", "one"), 64)])
def test_with_a_window(work, options, live):
    simple_run(work.path / "trace.bin")
    assert work.totals(*options)["live_bytes"] == live * MIB


@pytest.mark.parametrize("options, words", [(("--at", "three"), "no mark has that name"),
                                            (("--at", "-1"), "no mark has that name"),
                                            (("--from", "two", "--at", "one"), "lies before --from"),
                                            (("--from", "0.004", "--at", "0.002"), "lies before --from")])
def test_bad_moments(work, options, words):
    simple_run(work.path / "trace.bin")
    assert words in work.report("check", *options, status=2).stderr


def three_processes(work):
    """Pid 1 has ended by 3 ms, pid 2 runs until 23 ms, and pid 3 begins at 10 ms."""
    early = Trace(pid=1, pace=MILLISECOND)
    early.allocate(MIB, "early:1")
    early.write(work.path / "trace.bin")
    for pid, start in (2, 1), (3, 10 * MILLISECOND):
        trace = Trace(pid=pid, pace=MILLISECOND, start=start)
        trace.wait(3)
        block = trace.allocate(pid * 10 * MIB, f"work{pid}:1")
        trace.mark("ready")
        trace.wait(16)
        trace.free(block)
        trace.write(work.path / f"trace.bin.p{pid}")


@pytest.mark.parametrize("when, ends, live", [("0.008", ["exited", "cut"], 21),
                                              ("0.012", ["exited", "cut", "cut"], 21),
                                              ("0.025", ["exited", "exited", "cut"], 31),
                                              ("ready", ["exited", "cut", "cut"], 51)])
def test_several_processes(work, when, ends, live):
    three_processes(work)
    work.report("pack", "--at", when, "-o", "packed", status=0)
    for summary in work.json("summary", "--at", when), work.json("summary", trace="packed"):
        assert [process["end"] for process in summary["processes"]] == ends
        assert summary["totals"]["live_bytes"] == live * MIB
        assert max(counters(work, "--at", when)) * MIB == summary["totals"]["peak_bytes"]
    assert only(work.json("leaks", "--at", when, status=1), "unfreed")["bytes"] == MIB


def test_a_process_that_has_not_begun(work):
    three_processes(work)
    assert work.totals("--from", "ready", "--at", "0.012")["allocations"] == 0
    refusal = work.report("check", "--pid", 3, "--at", "0.008", status=2)
    assert "before the start of that process" in refusal.stderr


def test_diff_cuts_both_runs(work):
    for name, count in ("old.bin", 1), ("new.bin", 40):
        trace = Trace()
        blocks = []
        for _ in range(count):
            blocks.append(trace.allocate(MIB, "keep:1"))
            trace.free(trace.allocate(1024, "scratch:1"))
            trace.step()
        trace.mark("done")
        for block in blocks:
            trace.free(block)
        trace.write(work.path / name)
    finding = only(work.json("diff", "--at", "done", "old.bin", trace="new.bin", status=1), "growing")
    assert (finding["bytes"], finding["baseline_bytes"]) == (40 * MIB, MIB)
    work.json("diff", "old.bin", trace="new.bin", status=0)


def without_paths(document):
    for process in document.get("processes", ()):
        process.pop("trace", None)
    return document


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize("churn", [1, 3000], ids=["in-the-ring", "in-chunks"])
def test_a_file_packed_at_a_moment_reads_as_the_cut_run(work, churn, killed):
    program = work.compile("app", PROGRAM)
    work.trace(program, churn, *["kill"] * killed, status=-9 if killed else 7)
    seconds = f"{work.json('summary')['marks'][0]['time_ns'] / 1e9:.9f}"
    expected = {name: without_paths(work.json(name, "--at", "half")) for name in ("summary", "check")}
    finding = only(expected["check"], "growing")
    assert (finding["bytes"], top(finding)["function"]) == (30 * MIB, "keep")
    assert expected["check"]["warnings"] == []
    work.report("pack", "--at", "half", "-o", "cut", status=0)
    work.report("pack", "-o", "whole", status=0)
    work.report("pack", "--at", seconds, "-o", "cut-later", trace="whole", status=0)
    program.unlink()
    for command, document in expected.items():
        assert without_paths(work.json(command, trace="cut")) == document
        assert without_paths(work.json(command, trace="cut-later")) == document
        assert without_paths(work.json(command, "--at", seconds, trace="whole")) == document
        assert without_paths(work.json(command, "--at", "1000", trace="cut")) == document


@pytest.mark.parametrize("harm", ["cut short", "damaged"])
def test_harm_after_the_moment_takes_nothing_from_it(work, harm):
    trace = Trace()
    trace.allocate(MIB)
    trace.mark("early")
    for _ in range(10_000):
        trace.free(trace.allocate(1))
    content = trace.write(work.path / "trace.bin").read_bytes()
    (work.path / "trace.bin").write_bytes(content[:-100] + (b"" if harm == "cut short" else b"\xff" * 100))
    work.report("leaks", status=3)
    work.report("leaks", "--at", "0.019", status=3)
    for when in "early", "0.000002":
        assert work.json("leaks", "--at", when, status=0)["warnings"] == []


def test_lost_events_may_have_come_before_the_moment(work):
    trace = Trace()
    block = trace.allocate(MIB)
    trace.mark("early")
    trace.free(block)
    trace.write(work.path / "trace.bin", lost=1)
    work.report("leaks", "--at", "early", status=3)


def test_a_log(work):
    sample = (ROOT / "tests/data/arrayfire.log").read_text()
    calm = "[mem][1700000040][4120] [ memory.cpp(155) ] nativeAlloc: 4 MB 0x7b10000000\n"
    (work.path / "run.log").write_text(calm + sample[sample.index("[mem]"):])
    assert "over-capacity" in kinds(work.json("oversub", trace="run.log", status=1))
    assert kinds(work.json("oversub", "--at", "5", trace="run.log", status=0)) == []
    assert work.totals("--at", "5", trace="run.log")["allocations"] == 1


def test_a_program_that_still_runs(work):
    program = work.compile("app", PROGRAM.replace("raise(SIGKILL)", 'dprintf(1, "done\\n") + getchar()'))
    with work.start(program, 1, "wait") as running:
        assert running.stdout.readline() == "done\n"
        assert only(work.json("leaks", "--at", "half", status=1), "growing")["bytes"] == 30 * MIB
        assert re.search("cuda:0 +30 MiB of", work.report("top", "--at", "half", status=0).stdout)
        assert work.json("summary", "--at", "1000")["processes"][0]["end"] == "running"


@pytest.mark.parametrize("end", [DIED, 0], ids=["killed", "no end"])
def test_a_mark_that_is_the_last_event(work, end):
    trace = Trace()
    trace.allocate(MIB)
    trace.mark("ready")
    trace.write(work.path / "trace.bin", end=end)
    assert kinds(work.json("check", "--at", "ready", status=0)) == ["held"]
    work.report("pack", "--at", "ready", "-o", "packed", status=0)
    assert kinds(work.json("check", trace="packed", status=0)) == ["held"]
    work.report("check", "--at", "1", status=3)


def test_a_program_that_has_been_idle_since_the_moment(work):
    ending = 'gputrace_mark("idle"), dprintf(1, "done\\n") + getchar()'
    program = work.compile("app", PROGRAM.replace("count > 2 ? raise(SIGKILL) : 7", ending))
    with work.start(program, 1) as running:
        assert running.stdout.readline() == "done\n"
        just_after = f"{(work.json('summary')['marks'][-1]['time_ns'] + 1) / 1e9:.9f}"
        for when in "idle", just_after:
            assert work.json("summary", "--at", when)["processes"][0]["end"] == "cut"
            assert work.json("check", "--at", when, status=0)["warnings"] == []
            assert work.report("top", "--at", when, status=0).stdout.startswith("app: cut")
        work.report("check", "--at", "1000", status=3)
