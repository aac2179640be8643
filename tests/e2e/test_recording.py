"""The main job, the trace's files, and settings."""

import os
import signal
import stat
import time

import pytest

from harness import MIB, PROGRAMS, SAMPLES, SHIM, kinds, line_of, only, top

PROCESSES = PROGRAMS / "processes"


def test_the_demo_leak_is_named_by_file_and_line(work):
    work.trace(SAMPLES / "decode")
    finding = only(work.json("leaks", status=1), "growing")
    assert (finding["count"], finding["bytes"], finding["call"]) == (200, 600 * MIB, "clCreateBuffer")
    assert finding["devices"] == ["opencl:0"] and finding["threads"][0]["name"] == "main"
    frame = finding["stack"][0]
    line = line_of("samples/decode.c", "the fault")
    assert (frame["function"], frame["file"], frame["line"]) == ("decode_frame", "samples/decode.c", line)
    text = work.report("leaks", status=1).stdout
    assert "growing: 600 MiB in 200 blocks of 3 MiB" in text and f"samples/decode.c:{line}" in text
    assert text.endswith("FAIL: 600 MiB leaked at 1 site\n")


def test_its_fixed_twin_passes(work):
    work.trace(SAMPLES / "decode_fixed")
    assert work.json("leaks", status=0)["findings"] == []


def test_a_million_allocations_from_sixteen_threads(work):
    work.trace(PROGRAMS / "opencl_cases", "million_from_sixteen_threads", MALLOC_ARENA_MAX=1)
    totals = work.totals()
    assert (totals["allocations"], totals["frees"], totals["live_count"], totals["lost_events"]) == (
        10**6,
        10**6,
        0,
        0,
    )
    document = work.json("check", status=0)
    assert document["warnings"] == [] and set(kinds(document)) <= {"churn"}


@pytest.mark.parametrize("count", [1, 4095, 4096, 50_000])
@pytest.mark.parametrize(
    "how, number", [("kill", signal.SIGKILL), ("crash", signal.SIGSEGV), ("abort", signal.SIGABRT)]
)
def test_every_event_outlives_a_death(work, how, number, count):
    work.trace(PROCESSES, "keep_and_end", count, how, status=-number)
    summary = work.json("summary", status=0)
    assert (summary["totals"]["allocations"], summary["totals"]["live_bytes"]) == (count, 1000 * count)
    assert summary["processes"][0]["end"] == "died" and work.files() == ["trace.bin", "trace.bin.ring"]


@pytest.mark.parametrize("how", ["exit", "_exit", "quick_exit"])
def test_an_ordinary_end_is_marked_and_removes_the_ring(work, how):
    work.trace(PROCESSES, "keep_and_end", 3, how, status=7)
    (process,) = work.json("summary")["processes"]
    assert (process["end"], process["exit_status"], process["argv"][1:]) == (
        "exited",
        7,
        ["keep_and_end", "3", how],
    )
    assert work.files() == ["trace.bin"] and kinds(work.json("leaks", status=1)) == ["unfreed"]


def test_a_killed_process_is_held_not_leaked(work):
    work.trace(PROCESSES, "keep_and_end", 3, "kill", status=-9)
    assert kinds(work.json("leaks", status=3)) == ["held"]
    work.report("leaks", "--allow-incomplete", status=0)


def test_a_running_process_can_be_read(work):
    with work.start(PROCESSES, "pairs_around_a_pause") as program:
        program.stdout.readline()
        summary = work.json("summary")
        assert (summary["totals"]["allocations"], summary["processes"][0]["end"]) == (10, "running")
        assert "still running" in work.report("check", status=3).stdout
        program.communicate("\n")
    assert work.totals()["allocations"] == 20010


def test_a_process_with_no_gpu_call_is_left_alone(work):
    result = work.trace(PROCESSES, "no_call", GPUTRACE_QUIET=None, GPUTRACE_DEPTH="nonsense")
    assert (result.stdout, result.stderr, work.files()) == ("done\n", "", [])
    status = work.trace("cat", "/proc/self/status", "/proc/self/maps").stdout
    assert "Threads:\t1\n" in status and "libgputrace" in status


def test_the_shim_needs_libc_alone(work):
    needed = [
        line.split("[")[1].rstrip("]")
        for line in work.run("readelf", "-d", SHIM).stdout.splitlines()
        if "NEEDED" in line
    ]
    assert needed and all(
        name.startswith(("libc.so", "ld-linux", "libdl.so", "libpthread.so")) for name in needed
    )


def test_one_line_says_where_the_private_trace_went(work):
    result = work.trace(PROCESSES, "pairs", 1, GPUTRACE_QUIET=None)
    assert result.stderr == f"gputrace: recording to {work.path}/trace.bin\n"
    assert stat.S_IMODE((work.path / "trace.bin").stat().st_mode) == 0o600


def test_event_times_follow_the_clock(work):
    with work.start(PROCESSES, "pairs_around_a_pause") as program:
        program.stdout.readline()
        time.sleep(0.2)
        program.communicate("\n")
    times = [event["time_ns"] for event in work.events() if event["event"] == "allocate"]
    assert times == sorted(times) and times[10] - times[9] >= 0.2e9
    assert times[-1] <= work.json("summary")["processes"][0]["end_ns"]
    # No machine makes twenty pairs in one tick of 256 ns.
    assert len(set(times)) > len(times) // 20


@pytest.mark.parametrize(
    "name, value",
    [
        ("DEVICE_MEMORY", "lots"),
        ("DEVICE_MEMORY", "-1G"),
        ("FAIL", "0"),
        ("FAIL", "3++"),
        ("DEPTH", "9999"),
        ("QUIET", "maybe"),
        ("MAX_SIZE", "1 parsec"),
    ],
)
def test_a_bad_setting_gets_one_line(work, name, value):
    result = work.trace(PROCESSES, "pairs", 5, **{f"GPUTRACE_{name}": value})
    assert result.stdout == "done\n" and result.stderr.count(f"GPUTRACE_{name}") == 1
    assert work.totals()["allocations"] == 5


def test_a_deep_stack_is_cut_and_says_so(work):
    work.trace(SAMPLES / "decode", GPUTRACE_DEPTH=2)
    finding = only(work.json("leaks"), "growing")
    assert finding["stack_cut"] and {frame["function"] for frame in finding["stack"]} <= {
        "decode_frame",
        "main",
        None,
    }
    assert "cut at GPUTRACE_DEPTH" in work.report("leaks").stdout


def test_output_patterns(work):
    with work.start(PROCESSES, "pairs", 1, GPUTRACE_OUTPUT="%h-%q{RANK}-%p-100%%-%z", RANK=3) as program:
        program.communicate()
    assert work.files() == [f"{os.uname().nodename}-3-{program.pid}-100%-%z"]


def test_a_folder_is_made_and_never_cleared(work):
    for count in 1, 2:
        work.trace(PROCESSES, "pairs", count, GPUTRACE_OUTPUT="deep/traces/")
    (work.path / "deep/traces/notes.txt").write_text("not a trace")
    assert work.totals(trace="deep/traces")["allocations"] == 3


def test_a_new_run_clears_the_old_one_whole(work):
    work.trace("sh", "-c", f"{PROCESSES} pairs 1; {PROCESSES} keep_and_end 2 kill; {PROCESSES} pairs 4")
    assert len(work.files()) == 4 and work.totals()["allocations"] == 7
    assert work.totals("trace.bin", *work.files())["allocations"] == 7, "a file named twice is read once"
    work.trace(PROCESSES, "pairs", 100)
    assert work.files() == ["trace.bin"] and work.totals()["allocations"] == 100


def test_a_second_instance_neither_waits_nor_clobbers(work):
    with work.start(PROCESSES, "pairs_around_a_pause") as first:
        first.stdout.readline()
        work.trace(PROCESSES, "pairs", 5)
        first.communicate("\n")
    assert len(work.files()) == 2 and work.totals()["allocations"] == 20015


def test_instances_started_together_each_get_a_file(work):
    work.trace(PROCESSES, "pairs", 1000)
    programs = [work.start(PROCESSES, "pairs_around_a_pause") for _ in range(8)]
    for program in programs:
        program.stdout.readline()
    for program in programs:
        program.communicate("\n")
    assert len(work.files()) == 8 and work.totals()["allocations"] == 8 * 20010


@pytest.mark.parametrize("plant", ["file", "symlink", "dangling", "hard link", "ring link"])
def test_other_files_are_never_overwritten(work, plant):
    victim, trace = work.path / "victim", work.path / "trace.bin"
    victim.write_text("" if plant == "hard link" else "precious")
    before = victim.read_text()
    {
        "file": lambda: victim.rename(trace),
        "symlink": lambda: trace.symlink_to(victim),
        "dangling": lambda: trace.symlink_to("nowhere"),
        "hard link": lambda: os.link(victim, trace),
        "ring link": lambda: (work.path / "trace.bin.ring").symlink_to(victim),
    }[plant]()
    result = work.trace(PROCESSES, "pairs", 5)
    assert (trace if plant == "file" else victim).read_text() == before and "nowhere" not in work.files()
    assert result.stderr.count("\n") == 1
    written = next((name for name in work.files() if ".p" in name), "trace.bin")
    assert work.totals(trace=written)["allocations"] == 5


def test_an_empty_file_is_taken(work):
    (work.path / "trace.bin").touch()
    work.trace(PROCESSES, "pairs", 5)
    assert work.files() == ["trace.bin"] and work.totals()["allocations"] == 5


@pytest.mark.parametrize(
    "output, cause",
    [
        ("no/such/folder/trace.bin", "No such file"),
        ("/dev/null", "not a regular file"),
        ("fifo", "not a regular file"),
        (".", "Is a directory"),
        ("/proc/trace.bin", "/proc/trace.bin"),
    ],
)
def test_an_unwritable_output_gets_one_line_and_the_program_runs(work, output, cause):
    os.mkfifo(work.path / "fifo")
    result = work.trace(PROCESSES, "pairs", 20000, GPUTRACE_OUTPUT=output)
    assert result.stdout == "done\n" and result.stderr.count("\n") == 1 and cause in result.stderr


def test_a_thread_named_late_keeps_its_name(work):
    work.trace(PROGRAMS / "threads", "named_thread", "decoder-0")
    finding = only(work.json("leaks"), "unfreed")
    assert finding["threads"][0]["name"] == "decoder-0" and top(finding)["function"] == "name_late"
