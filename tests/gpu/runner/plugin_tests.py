"""The pytest plugin, which restarts pytest under the shim and fails a test that leaves memory behind."""

import re
from xml.etree import ElementTree

from framework_tests import SETTINGS
from trial import Recording, Stopped, add_test, planted_lines, with_package

SOURCE = "scripts/with_pytest.py"


def run_pytest(trial, test, status):
    """Runs one test, and returns the Recording and what pytest's report has against that test."""
    *python, source = trial.script("with_pytest", "torch", "pytest")
    trace, results = trial.new_trace(), trial.folder / "results.xml"
    # The package is not installed, so the plugin must be named. The machine's own plugins stay out, as does
    # the configuration of any project that the kit lies in.
    output = trial.run(*python, "-m", "pytest", "-p", "gputrace.pytest_plugin", "-p", "no:cacheprovider",
                       "-c", "/dev/null", f"--rootdir={source.parent}", "--noconftest", "--gputrace",
                       f"--gputrace-output={trace}", f"--junitxml={results}", f"{source}::{test}",
                       statuses=(0, 1), PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", PYTEST_ADDOPTS="",
                       **SETTINGS["torch"], **with_package())
    trial.expect_equal("pytest's status", output.status, status)
    case = ElementTree.parse(results).find(f".//testcase[@name='{test}']")
    if case is None:
        raise Stopped(f"pytest did not run {test}")
    return Recording(trial, trial.pack(trace), output), [(part.tag, part.text) for part in case]


def healthy(trial):
    recording, complaints = run_pytest(trial, "test_healthy", 0)
    trial.expect_equal("complaints", complaints, [])
    # A plugin that measured nothing would pass the test too.
    trial.expect(re.search(r"MiB +\S*::test_healthy", recording.output.stdout),
                 "the plugin's summary does not list the test")
    recording.expect_clean()


def leaking(trial):
    _, complaints = run_pytest(trial, "test_leak", 1)
    trial.expect_equal("kinds of complaint", [kind for kind, _ in complaints], ["failure"])
    text = "".join(text for _, text in complaints)
    trial.expect_equal("left behind and allowed", re.findall(r"left (.+) of GPU .* allows (.+)\.", text),
                       [("64 MiB", "1 MiB")])
    trial.expect_equal("blamed lines", set(re.findall(r"with_pytest\.py:\d+", text)),
                       planted_lines(SOURCE, "leak"))


def add_tests():
    add_test("pytest-healthy", healthy)
    add_test("pytest-leak", leaking)
