"""How `pytest --gputrace` gets its shim, and what it does when it cannot see."""
import os
import select

import pytest

from harness import GPUTRACE, MIB, PYTHON, REPORT, SHIM, need
from pytest_suites import Suite

TWO_TESTS = """
    kept = []
    pytestmark = pytest.mark.gpu_limit_leaks(0)

    @pytest.fixture(scope="module")
    def weights():
        return Buffer(8)

    def test_tidy(weights):
        Buffer(1)

    def test_leak():
        kept.append(Buffer(2))
"""


@pytest.fixture
def suite(work):
    suite = Suite(work)
    suite.tests(TWO_TESTS)
    return suite


def assert_judged(outcome):
    assert outcome.passed == ["test_tidy"] and "left 2 MiB" in outcome.failed["test_leak"], outcome.output
    assert outcome.output.count("test session starts") == 1 and "gputrace:" not in outcome.output


def test_the_flag_may_come_from_addopts(suite):
    assert_judged(suite.run(status=1, PYTEST_ADDOPTS="--gputrace"))
    suite.write("pytest.ini", "[pytest]\naddopts = --gputrace\n")
    assert_judged(suite.run(status=1, command=[PYTHON, need("pytest-3")]))
    suite.run("--no-gputrace", status=0)


def test_a_conftest_may_name_the_plugin(suite):
    suite.write("conftest.py", 'pytest_plugins = ["gputrace.pytest_plugin"]\n')
    assert_judged(suite.run("--gputrace", status=1, PYTEST_PLUGINS=None))


def test_a_conftest_runs_once_with_the_shim_and_the_interpreters_options(suite):
    suite.write("conftest.py", """
        import gputrace, sys
        open("log", "a").write(f"{gputrace.is_tracing()} {sys._xoptions['mine']}")
    """)
    assert_judged(suite.run("--gputrace", status=1, command=[PYTHON, "-X", "mine=7", "-m", "pytest"]))
    assert (suite.work.path / "log").read_text() == "True 7"


def test_without_the_flag_little_is_imported_and_nothing_is_traced(suite):
    suite.tests("""
        import gputrace, sys

        def test_idle():
            assert not gputrace.is_tracing()
            assert "gputrace.pytest_plugin.measuring" not in sys.modules
    """)
    suite.run(status=0)


def test_under_gputrace_run_each_test_is_a_range_of_that_trace(suite):
    command = [GPUTRACE, "run", "-o", "run.%p", "--", PYTHON, "-m", "pytest"]
    assert_judged(suite.run("--gputrace", status=1, command=command, GPUTRACE_QUIET=1))
    [trace] = suite.work.path.glob("run.*")
    ranges = suite.work.json("ranges", trace=trace)["ranges"]
    assert {row["name"]: (row["count"], row["peak_bytes"], row["left_bytes"]) for row in ranges} == {
        "fixture weights": (1, 8 * MIB, 8 * MIB),
        "test_it.py::test_tidy": (1, MIB, 0),
        "test_it.py::test_leak": (1, 2 * MIB, 2 * MIB)}


def test_the_trace_can_be_kept(suite):
    assert_judged(suite.run("--gputrace-output=kept.bin", status=1))
    assert suite.work.totals(trace="kept.bin")["allocated_bytes"] == 11 * MIB


def test_the_temporary_trace_goes_even_if_the_session_is_killed(suite):
    temporary = suite.work.path / "100% temporary"
    temporary.mkdir()
    suite.tests("""
        import glob, os, pathlib

        def test_killed():
            [folder] = glob.glob(os.environ["TMPDIR"] + "/gputrace-*")
            assert os.listdir(folder)
            for command in pathlib.Path("/proc").glob("[0-9]*/cmdline"):
                try:
                    if command.read_bytes().endswith(folder.encode() + b"\\0"):
                        pathlib.Path("remover").write_text(command.parent.name)
                except OSError:
                    pass
            os.kill(os.getpid(), 9)
    """)
    suite.run("--gputrace", status=128 + 9, TMPDIR=temporary)
    try:
        remover = os.pidfd_open(int((suite.work.path / "remover").read_text()))
        select.select([remover], [], [], 120)
        os.close(remover)
    except ProcessLookupError:
        pass
    assert not list(temporary.iterdir())


PROGRAM = """
    import gputrace, pytest, sys
    print("own work")
    status = pytest.main(sys.argv[1:], plugins={})
    print("went on")
    sys.exit(status)
"""


def test_a_program_that_calls_pytest_main_does_its_own_work_once(suite):
    suite.write("program.py", PROGRAM.format([]))
    outcome = suite.run("--gputrace", status=1, command=[PYTHON, "program.py"])
    assert_judged(outcome)
    assert (outcome.output.count("own work"), outcome.output.count("went on")) == (1, 1)
    assert "warning" not in outcome.output


def test_a_program_with_plugins_of_its_own_is_told_how_to_get_the_shim(suite):
    suite.write("program.py", PROGRAM.format("[object()]"))
    assert "`gputrace run --" in suite.run("--gputrace", status=4, command=[PYTHON, "program.py"]).output
    assert_judged(suite.run("--gputrace", status=1, command=[PYTHON, "program.py"], LD_PRELOAD=SHIM,
                            GPUTRACE_QUIET=1))


def test_a_missing_or_unloadable_shim_stops_the_session(suite):
    assert "gputrace is missing" in suite.run("--gputrace", status=4, BUILD=suite.work.path).output
    broken = suite.work.path / "libgputrace.so"
    broken.write_text("no library")
    assert "could not load its shim" in suite.run("--gputrace", status=4, LD_PRELOAD=broken).output


BEFORE_AND_AFTER = """
    @pytest.mark.gpu_limit_leaks(0)
    def test_before():
        Buffer(1)

    def test_trouble():
        {}

    @pytest.mark.xfail
    @pytest.mark.gpu_limit_memory("1G")
    def test_after():
        Buffer(1)
"""
KILL_ANALYZER = """import gputrace, os, pathlib
        own = b"meter\\0" + bytes(gputrace._shim.functions().trace()) + b"\\0"
        for command in pathlib.Path("/proc").glob("[0-9]*/cmdline"):
            try:
                if command.read_bytes().endswith(own):
                    os.kill(int(command.parent.name), 9)
            except OSError:
                pass"""


@pytest.mark.parametrize("trouble, variables, reason", [
    ("for n in range(20000): Buffer(1 + n % 7)", {"GPUTRACE_MAX_SIZE": "32K"}, "reached GPUTRACE_MAX_SIZE"),
    (KILL_ANALYZER, {}, "which reads the trace, has died"),
], ids=["lost events", "dead analyzer"])
def test_no_limit_passes_on_what_was_not_seen(suite, trouble, variables, reason):
    suite.tests(BEFORE_AND_AFTER.format(trouble))
    outcome = suite.run("--gputrace", status=1, **variables)
    assert outcome.passed == ["test_before", "test_trouble"]
    assert "could not be checked" in outcome.failed["test_after"] and reason in outcome.failed["test_after"]
    assert "Could not measure 2 tests" in outcome.summary


def test_a_test_finds_no_child_that_it_did_not_start(suite):
    suite.tests("""
        import os

        def test_childless():
            with pytest.raises(ChildProcessError):
                os.waitpid(-1, os.WNOHANG)
    """)
    assert suite.run("--gputrace-limit-leaks=0", status=0).passed == ["test_childless"]


def test_the_figures_stay_exact_while_the_trace_is_folded(suite):
    suite.tests("""
        import random
        kept = []

        @pytest.mark.parametrize("n", range(150))
        def test_n(n):
            for _ in range(300):
                Buffer(random.random() + 0.01)
            if n == 149:
                kept.append(Buffer(3))
    """)
    outcome = suite.run("--gputrace-limit-leaks=0", "--gputrace-output=kept.bin", status=1,
                        GPUTRACE_KEEP="256K")
    assert list(outcome.failed) == ["test_n[149]"] and "left 3 MiB" in outcome.failed["test_n[149]"]


def test_no_limit_passes_if_the_trace_cannot_be_written(suite):
    outcome = suite.run("--gputrace-output=device.py/trace.bin", status=1)
    assert not outcome.passed and "could not write its trace" in outcome.failed["test_tidy"]


def test_a_suite_without_gpu_calls_passes_and_says_so(suite):
    suite.tests("def test_nothing(): pass", prelude="")
    assert "No GPU allocation was seen in 1 test." in suite.run("--gputrace-limit-leaks=0", status=0).summary


def test_the_meter_refuses_bad_input(suite):
    suite.run("--gputrace-output=kept.bin", status=1)
    work = suite.work
    assert "not the trace of one process" in work.run(REPORT, "meter", "device.py", status=2).stderr
    assert "No such file" in work.run(REPORT, "meter", "absent", status=2).stderr
    result = work.run(REPORT, "meter", "kept.bin", input="read\r\n\nfrobnicate\n", status=2)
    assert "no longer being written" in result.stdout and '"frobnicate" is not start' in result.stderr
