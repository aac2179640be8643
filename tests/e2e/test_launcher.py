"""gputrace run, on whole runs."""

import os
import pty
import shutil
import signal

import pytest

from harness import GPUTRACE, PROGRAMS, PYTHON, REPORT, ROOT, SHIM, need, only

PROCESSES = PROGRAMS / "processes"
LEAK = f"{PROCESSES} leak_one 1000"


def run(work, *arguments, **options):
    return work.run(GPUTRACE, "run", *arguments, GPUTRACE_QUIET=1, **options)


@pytest.mark.parametrize(
    "command, status",
    [
        (["true"], 0),
        (["sh", "-c", "exit 42"], 42),
        (["sh", "-c", "kill -TERM $$"], 143),
        (["no-such-program"], 127),
        (["/etc/passwd"], 126),
    ],
)
def test_it_exits_as_the_program_did(work, command, status):
    run(work, "--", *command, status=status)


@pytest.mark.parametrize(
    "arguments, words",
    [
        ([], "needs a program"),
        (["--chek", "--", "true"], 'did you mean "--check"'),
        (["--device-memory", "x", "--", "true"], "expected a size"),
        (["-o"], "needs a path"),
    ],
)
def test_bad_usage(work, arguments, words):
    assert words in run(work, *arguments, status=125).stderr


def test_a_report_that_is_asked_of_the_launcher_leads_to_the_analyzer(work):
    assert "gputrace-report check" in work.run(GPUTRACE, "check", "trace.bin", status=125).stderr
    assert "gputrace-report" not in work.run(GPUTRACE, "--verison", status=125).stderr


def test_a_bad_report_option_is_refused_before_the_run(work):
    assert (
        "absent" in run(work, "--check", "--baseline", "absent", "--", "touch", "ran", status=2).stderr
        and work.files() == []
    )


@pytest.mark.parametrize(
    "command, options, status",
    [
        (f"{PROCESSES} pairs 1", [], 0),
        (LEAK, [], 1),
        (LEAK, ["--max-bytes", "1K"], 0),
        (f"{LEAK}; exit 9", [], 9),
        ("true", [], 3),
        ("true", ["--allow-empty"], 0),
        (f"unset LD_PRELOAD; {LEAK}", [], 3),
        (f"{PROCESSES} keep_and_end 1 kill; true", [], 3),
    ],
)
def test_the_gate_counts_if_the_program_passed(work, command, options, status):
    run(work, "--check", *options, "--", "sh", "-c", command, status=status)


@pytest.mark.parametrize("output", ["trace.bin", "traces/", "run-%p.bin"])
def test_yesterdays_trace_cannot_pass_todays_gate(work, output):
    run(work, "-o", output, "--check", "--", PROCESSES, "pairs", 1, status=0)
    assert "no allocation was seen" in run(work, "-o", output, "--check", "--", "true", status=3).stdout
    if output == "trace.bin":
        work.report("check", status=3)


def test_an_unwritable_trace_does_not_pass(work):
    result = run(work, "-o", "absent/trace.bin", "--check", "--", PROCESSES, "pairs", 1, status=2)
    assert result.stdout == "done\n" and "No such file" in result.stderr


def test_it_keeps_an_existing_preload_and_sets_the_device_size(work):
    result = run(
        work,
        "--device-memory=25M",
        "--",
        PROGRAMS / "patterns",
        "allocate_until_refused",
        LD_PRELOAD=PROGRAMS / "libother_hook.so",
        status=0,
    )
    assert result.stdout == "2 5 25 25\n" and "3 allocations" in result.stderr


def test_it_finds_the_shim_in_a_folder_with_a_space(work):
    folder = work.path / "my tools"
    folder.mkdir()
    for part in GPUTRACE, REPORT, SHIM:
        shutil.copy(part, folder)
    work.run(folder / "gputrace", "run", "--check", "--", *LEAK.split(), status=1)


def test_programs_that_cannot_be_traced(work):
    (work.path / "app.c").write_text("int main(void) { return 0; }")
    work.run("cc", "-static", "app.c", "-o", "static", status=0)
    work.run(need("aarch64-linux-gnu-gcc"), "app.c", "-o", "foreign", status=0)
    assert "linked statically" in run(work, "--check", "--allow-empty", "--", "./static", status=3).stderr
    assert "another architecture" in run(work, "--", "./foreign").stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_signals_are_passed_on(work, number):
    script = f"import signal, sys, time\nsignal.signal({number}, lambda *_: sys.exit(5))\n"
    script += "print(flush=True)\nwhile True: time.sleep(0.01)"
    with work.start(GPUTRACE, "run", "--", PYTHON, "-c", script, preload=False) as launcher:
        launcher.stdout.readline()
        launcher.send_signal(number)
        assert launcher.wait(30) == 5


def test_the_terminal_is_passed_through_and_ctrl_c_comes_once(work):
    script = (
        "import signal, sys, time\nseen = []\nsignal.signal(2, lambda *_: seen.append(1))\n"
        "print(sys.stdin.isatty())\n"
        "while not seen: time.sleep(0.01)\ntime.sleep(0.3)\nsys.exit(10 + len(seen))"
    )
    child, terminal = pty.fork()
    if child == 0:
        os.chdir(work.path)
        os.execv(GPUTRACE, [GPUTRACE, "run", "--", PYTHON, "-c", script])
    assert os.read(terminal, 4) == b"True"
    os.write(terminal, b"\x03")
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 11
    os.close(terminal)


@pytest.mark.parametrize(
    "command, processes",
    [
        (["make", "-j3", "a", "b", "c", "d", "e"], 5),
        ([PYTHON, ROOT / "tests/e2e/clients/pool_workers.py", "fork"], 3),
        ([PYTHON, ROOT / "tests/e2e/clients/pool_workers.py", "spawn"], 3),
        (
            [
                "mpirun",
                "--allow-run-as-root",
                "--oversubscribe",
                "--mca",
                "plm",
                "isolated",
                "--mca",
                "oob_tcp_if_include",
                "lo",
                "-n",
                "4",
                *LEAK.split(),
            ],
            4,
        ),
    ],
    ids="make fork spawn mpirun".split(),
)
def test_a_whole_run_is_one_report(work, command, processes):
    need(str(command[0]))
    (work.path / "Makefile").write_text(f"a b c d e:\n\tmkdir $@ && cd $@ && {LEAK}\n")
    run(work, "--", *command, status=0)
    finding = only(work.json("check", status=1), "unfreed")
    assert (
        finding["bytes"] == 1000 * processes
        and len({thread["pid"] for thread in finding["threads"]}) == processes
    )
