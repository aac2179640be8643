"""Each way in which preloaded tools have harmed programs or lost data."""

import os
import random
import shutil
import struct
import time

import pytest

from harness import GPUTRACE, PROGRAMS, SHIM, line_of, missing, need, top

PROCESSES, THREADS, LOADING = (PROGRAMS / name for name in ("processes", "threads", "loading"))
DRIVER = PROGRAMS / "libcounter_driver.so"
PLUGINS = [PROGRAMS / "libplugin_first.so", PROGRAMS / "libplugin_other.so"]


def allocations_by_process(work):
    summary = work.json("summary", status=0)
    counts = [0] * len(summary["processes"])
    for thread in summary["threads"]:
        counts[thread["process"]] += thread["allocations"]
    return sorted((count, process["end"]) for count, process in zip(counts, summary["processes"]))


def assert_whole_and_clean(work, allocations):
    totals = work.totals()
    assert (totals["allocations"], totals["frees"], totals["lost_events"]) == (allocations, allocations, 0)
    assert work.json("leaks", status=0)["warnings"] == []


def test_fork_while_other_threads_record(work):
    own = int(work.trace(PROCESSES, "fork_while_recording").stdout)
    assert allocations_by_process(work) == sorted([(7, "exited")] * 10 + [(own, "exited")])
    assert_whole_and_clean(work, own + 70)


def test_a_child_forked_in_a_signal_handler_finishes_the_interrupted_call(work):
    own = int(work.trace(PROCESSES, "fork_in_a_handler").stdout)
    assert allocations_by_process(work)[-1] == (own, "exited") and work.totals()["lost_events"] == 0


def test_fork_that_runs_no_handlers(work):
    work.trace(PROCESSES, "fork_past_libc")
    assert allocations_by_process(work) == [(2, "exited"), (5, "exited")]


def test_posix_spawn_vfork_failed_exec_and_exec(work):
    work.trace(PROCESSES, "spawn_in_every_way")
    assert allocations_by_process(work) == [(2, "exec"), (3, "exited"), (3, "exited"), (5, "exited")]
    assert_whole_and_clean(work, 13)


def test_a_failed_exec_is_no_end(work):
    work.trace(PROCESSES, "killed_after_failed_exec", status=-9)
    assert work.totals()["allocations"] == 3
    work.report("check", status=3)


def test_daemon(work):
    work.trace(PROCESSES, "become_daemon")
    assert allocations_by_process(work) == [(1, "exited"), (2, "exited")]


def test_chdir_does_not_move_the_trace(work):
    work.trace(PROCESSES, "change_folder")
    assert os.listdir(work.path / "elsewhere") == [] and work.totals()["allocations"] == 3


def test_closing_and_reusing_every_descriptor(work):
    work.trace("sh", "-c", f"ulimit -n 4096; exec {PROCESSES} reuse_descriptors")
    assert (work.path / "own").read_text() == "data"
    assert_whole_and_clean(work, 10001)


def test_the_lowest_descriptors_stay_free(work):
    work.trace(PROCESSES, "lowest_descriptor")


def assert_one_warning_and_inconclusive(work, result, cause, events):
    assert result.stdout == "done\n" and result.stderr.count("\n") == 1 and cause in result.stderr
    totals = work.totals()
    assert 0 < totals["lost_events"] <= events and totals["allocations"] < events // 3
    assert "events were lost" in work.report("check", status=3).stdout


@pytest.mark.parametrize("limit, pairs", [(4096, 20000), (1_100_000, 4_500_000)])
def test_file_size_limit(work, limit, pairs):
    result = work.trace(PROCESSES, "limit_file_size", limit, pairs)
    assert_one_warning_and_inconclusive(work, result, "File too large", 3 * pairs)


def test_file_size_limit_on_stderr_too(work):
    work.trace("sh", "-c", f"exec {PROCESSES} limit_file_size 0 100 2>log", GPUTRACE_QUIET=None)
    assert (work.path / "log").read_text() == ""


def test_size_cap(work):
    result = work.trace(PROCESSES, "pairs", 500000, GPUTRACE_MAX_SIZE="20 KiB")
    assert (work.path / "trace.bin").stat().st_size <= 20 * 1024
    assert_one_warning_and_inconclusive(work, result, "GPUTRACE_MAX_SIZE", 1500000)


@pytest.mark.parametrize("options, pairs", [("size=16k", 20000), ("size=1100k", 500000), ("ro", 10)])
def test_full_or_read_only_disk(work, options, pairs):
    (work.path / "disk").mkdir()
    mount = f"mount -t tmpfs -o {options} none disk"
    if work.run("unshare", "-rm", "sh", "-c", mount).returncode:
        missing("permission to mount a tmpfs in a new namespace")
    result = work.run(
        "unshare",
        "-rm",
        "sh",
        "-c",
        f"{mount} && LD_PRELOAD={SHIM} {PROCESSES} pairs {pairs} && cp -r disk/. .",
        GPUTRACE_OUTPUT="disk/trace.bin",
        GPUTRACE_QUIET=1,
        status=0,
    )
    if options == "ro":
        assert result.stdout == "done\n" and result.stderr.count("\n") == 1 and "Read-only" in result.stderr
    else:
        assert_one_warning_and_inconclusive(work, result, "No space left", 3 * pairs)


@pytest.mark.parametrize("kib", [0, 1500, 6000, 12000, 100000])
def test_address_space_limit(work, kib):
    result = work.trace(PROCESSES, "limit_address_space", kib)
    assert result.stdout == "done\n"
    if work.files():
        assert_whole_and_clean(work, 20000)
    else:
        assert kib < 100000 and result.stderr.count("\n") == 1 and "allocate memory" in result.stderr


@pytest.mark.parametrize("fault, lines", [("mmap", 1), ("locks", 0), ("writes", 0), ("index", 0)])
def test_a_system_that_lacks_something(work, fault, lines):
    preload = f"{SHIM} {PROGRAMS}/libhostile_system.so"
    result = work.trace(PROCESSES, "keep_and_end", 5000, "kill", LD_PRELOAD=preload, HOSTILE=fault, status=-9)
    assert result.stderr.count("\n") == lines and work.totals()["allocations"] == 5000
    assert [frame["function"] for frame in work.json("leaks")["findings"][0]["stack"]][0] == "keep_and_end"


@pytest.mark.parametrize(
    "damage", ["rm trace.bin", ": > trace.bin", "echo other > new; cp new trace.bin", "rm trace.bin*"]
)
def test_the_trace_is_damaged_mid_run(work, damage):
    with work.start(PROCESSES, "pairs_around_a_pause") as program:
        program.stdout.readline()
        work.run("sh", "-c", damage, status=0)
        left = {name: (work.path / name).read_bytes() for name in work.files() if not name.endswith(".ring")}
        output, errors = program.communicate("\n")
    assert (program.returncode, output, errors.count("\n")) == (
        0,
        "done\n",
        1,
    ) and "removed or changed" in errors
    assert {name: (work.path / name).read_bytes() for name in work.files()} == left
    work.report("check", status=2)


def test_a_closed_pipe_as_stderr(work):
    with work.start("sh", "-c", f"read go; exec {PROCESSES} pairs 5", GPUTRACE_QUIET=None) as program:
        program.stderr.close()
        program.stdin.close()
        assert (program.stdout.read(), program.wait()) == ("done\n", 0)


@pytest.mark.parametrize("variables", [{}, {"GPUTRACE_DEVICE_MEMORY": "1M"}])
def test_errno_and_null_outputs(work, variables):
    work.trace(THREADS, "keep_errno", **variables)
    assert work.totals()["failures"] == 1
    work.report("check", status=0)


@pytest.mark.parametrize("scenario", ["interrupt_with_calls", "suspend_a_writer"])
def test_signals(work, scenario):
    assert_whole_and_clean(work, int(work.trace(THREADS, scenario).stdout))


def test_cancellation(work):
    work.trace(THREADS, "cancel")
    assert_whole_and_clean(work, 20000)


@pytest.mark.parametrize(
    "scenario, marker",
    [
        ("small_stack", "on a small stack"),
        ("fiber", "in a fiber"),
        ("generated_code", "beneath generated code"),
    ],
)
def test_unusual_stacks(work, scenario, marker):
    work.trace(THREADS, scenario)
    lines = {top(finding)["line"] for finding in work.json("leaks", status=1)["findings"]}
    assert lines == {line_of("tests/programs/threads.c", f"/* {marker} */")}


def test_short_lived_threads_cost_no_lasting_memory(work):
    growth_kib = int(work.trace(THREADS, "short_lived_threads", 100_000).stdout)
    assert growth_kib < 80_000 * 16 / 1024, "more than 16 bytes a thread"
    summary = work.json("summary")
    assert len(summary["threads"]) == summary["totals"]["frees"] == 100_000, "a reused tid is a new thread"


def test_constructors_before_ours_and_destructors_after(work):
    work.trace(THREADS, "first_call_at_exit", LD_PRELOAD=f"{SHIM} {PLUGINS[0]}", PLUGIN_BUSY=1)
    assert [event["bytes"] for event in work.events() if event["event"] == "allocate"] == [11, 17, 13]
    assert_whole_and_clean(work, 3)


def test_exit_while_other_threads_record(work):
    for _ in range(10):
        work.trace(THREADS, "exit_while_recording")
        document = work.json("leaks")
        assert document["warnings"] == [] and sum(finding["count"] for finding in document["findings"]) <= 4
        assert work.files() == ["trace.bin"]


def test_exceptions_and_backtrace_are_the_programs_own(work):
    plain = work.run(PROGRAMS / "exceptions", status=0).stdout
    assert work.trace(PROGRAMS / "exceptions").stdout == plain and "unwound\nthrown" in plain


def test_dlsym_and_dlerror_answer_as_without_the_shim(work):
    plain = work.run(LOADING, "answers", DRIVER, status=0).stdout
    assert work.trace(LOADING, "answers", DRIVER).stdout == plain
    assert "cuMemAlloc_v2: missing" in plain and "cuMemAlloc_v2: found" in plain and work.files() == []


@pytest.mark.parametrize("scenario", ["pending_error", "weak_reference"])
def test_the_loader_is_undisturbed(work, scenario):
    work.trace(LOADING, scenario, DRIVER)


def test_lookups_through_every_kind_of_handle(work):
    work.trace(LOADING, "every_handle", DRIVER)
    assert work.totals()["allocated_bytes"] == 1 + 2 + 4 + 8


@pytest.mark.parametrize("order", ["{shim} {other}", "{other} {shim}"])
def test_another_preloaded_hook_still_chains(work, order):
    other = PROGRAMS / "libother_hook.so"
    for command in (PROCESSES, "pairs", 3), (LOADING, "every_handle", DRIVER):
        alone = work.run(*command, LD_PRELOAD=other, status=0)
        together = work.trace(*command, LD_PRELOAD=order.format(shim=SHIM, other=other))
        assert (together.stdout, together.stderr) == (
            alone.stdout,
            alone.stderr,
        ) and "1 lines" in alone.stderr
        assert work.totals()["allocations"] == (3 if command[0] == PROCESSES else 4)


@pytest.mark.parametrize("scenario, each", [("plugins_in_turn", 3), ("plugins_racing", 400)])
def test_plugins_at_one_address_keep_their_own_names(work, scenario, each):
    work.trace(LOADING, scenario, DRIVER, *PLUGINS, PLUGIN_BUSY=1)
    named = [
        (event["bytes"], event["stack"][0]["function"])
        for event in work.events()
        if (event["bytes"] or 0) >= 1000
    ]
    assert sorted(named) == [(1000, "plugin_first")] * each + [(1001, "plugin_other")] * each


def test_a_driver_can_be_unloaded_and_loaded_again(work):
    work.trace(LOADING, "reload_driver", DRIVER)
    assert_whole_and_clean(work, 20)


@pytest.mark.parametrize("program", ["processes_asan", "processes_tsan"])
def test_sanitizer_builds(work, program):
    # These sanitizers' shadow memory collides with the widest address randomisation.
    result = work.run(
        GPUTRACE, "run", "--", "setarch", "-R", PROGRAMS / program, "pairs", 20000, GPUTRACE_QUIET=1, status=0
    )
    assert (result.stdout, result.stderr) == ("done\n", "")
    assert_whole_and_clean(work, 20000)


@pytest.mark.parametrize("order", ["{shim} libjemalloc.so.2", "libjemalloc.so.2 {shim}"])
def test_jemalloc(work, order):
    result = work.trace(PROCESSES, "fork_while_recording", LD_PRELOAD=order.format(shim=SHIM))
    assert result.stderr == ""
    assert_whole_and_clean(work, int(result.stdout) + 70)


def test_gdb(work):
    result = work.run(
        need("gdb"),
        "-batch",
        "-ex",
        f"set exec-wrapper env LD_PRELOAD={SHIM}",
        "-ex",
        "set breakpoint pending on",
        "-ex",
        "tbreak counter_driver.c:cuMemAlloc_v2",
        "-ex",
        "run",
        "-ex",
        "backtrace",
        "-ex",
        "continue",
        "--args",
        PROCESSES,
        "pairs",
        5,
        status=0,
    )
    assert " main (" in result.stdout and "exited normally" in result.stdout
    assert_whole_and_clean(work, 5)


def test_settings_are_ignored_in_secure_mode(work):
    """A setgid program ignores LD_PRELOAD, but /etc/ld.so.preload or linking still brings the shim in."""
    if os.geteuid():
        missing("root, to make a setgid program")
    source = '#include <gputrace.h>\nint main(void) { gputrace_mark("here"); }'
    program = work.compile("secure", source, f"-Wl,--no-as-needed,-rpath,{SHIM.parent}", SHIM)
    work.run(program, GPUTRACE_OUTPUT="chosen", status=0)
    (work.path / "chosen").unlink()
    shutil.chown(program, group=65534)
    program.chmod(0o2755)
    work.run(program, GPUTRACE_OUTPUT="chosen", status=0)
    assert work.files() == ["secure", "secure.c"]
    assert "setuid, setgid" in work.run(GPUTRACE, "run", "--", program, status=0).stderr


def test_killed_at_a_thousand_random_moments(work):
    """Thread t's nth allocation has the size n << 8 | t, so count and sum show any hole or invention."""
    moments = random.Random(9)
    for _ in range(1000):
        (work.path / "progress").write_bytes(bytes(128))
        with work.start(PROCESSES, "run_until_killed") as program:
            program.stdout.readline()
            time.sleep(moments.random() ** 2 * 0.01)
            program.kill()
        returned = struct.unpack("16Q", (work.path / "progress").read_bytes())
        summary = work.json("summary", status=0)
        assert len(summary["warnings"]) == 1 and "killed" in summary["warnings"][0]
        seen = {thread["peak_bytes"] & 255: thread for thread in summary["threads"] if thread["allocations"]}
        total = seen.pop(255)["peak_bytes"]
        for index, count in enumerate(returned):
            recorded = seen[index]["allocations"] if index in seen else 0
            assert recorded in (count, count + 1) and (
                not recorded or seen[index]["peak_bytes"] >> 8 == recorded
            )
            total += (recorded * (recorded + 1) // 2 << 8) + recorded * index
        assert summary["totals"]["allocated_bytes"] == total
        for name in "trace.bin", "trace.bin.ring":
            (work.path / name).unlink()


def test_without_locks_a_trace_in_use_is_still_left_alone(work):
    variables = {"LD_PRELOAD": f"{SHIM} {PROGRAMS}/libhostile_system.so", "HOSTILE": "locks"}
    with work.start(PROCESSES, "pairs_around_a_pause", **variables) as first:
        first.stdout.readline()
        work.trace(PROCESSES, "pairs", 5, **variables)
        first.communicate("\n")
    assert_whole_and_clean(work, 20015)


@pytest.mark.parametrize("closed", [[], ["closed"]])
def test_a_library_bound_past_the_shim_keeps_the_run_from_passing(work, closed):
    result = work.trace(LOADING, "deep_binding", DRIVER, PLUGINS[0], *closed)
    assert result.stderr.count("\n") == 1 and "libplugin_first.so is bound straight" in result.stderr
    assert "RTLD_DEEPBIND" in work.report("leaks", "--max-bytes", 100, status=3).stdout
