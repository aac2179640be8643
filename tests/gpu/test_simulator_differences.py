"""The simulator's answers to the probe, line by line against those of a real H100."""

import re

import pytest

from test_kit import ROOT, simulate

REAL_ANSWERS = ROOT / "tests/data/h100/probe.txt"
# The simulator invents its sizes, and has no vendor libraries to measure.
UNCOMPARED_SECTIONS = ("costs: ", "vendors: ")

# The questions that the simulator is known to answer otherwise, as regular expressions, under the reason.
KNOWN_DIFFERENCES = {
    "No call spoils a simulated capture, and none is refused during one.": [
        r"captures: (cuStreamGetDevice|cuMemPoolGetAttribute|cuMemAlloc|cuMemFree)",
        r"captures: cuStreamIsCapturing of the default stream",
        r"beside-captures: (cuMemPool\w+|cuMemAlloc.*?|cuStreamSynchronize)( on another thread)?(?<!relaxed)",
    ],
    "The simulated driver does not shut down at exit unless it is told to.": [
        r"exit-.*: in (a handler from before the first call|the program's destructor), .*",
    ],
    "A forked child can go on using the simulator.": [
        r"fork: (cuCtxGetCurrent|cuMemAlloc|cuMemFree of the parent's block|cuInit)",
    ],
    "A real pool reserves 32 MiB at a time, and keeps it until the next synchronization.": [
        r"pools: reserved (for 1 MiB|after the free)",
        r"pools: kept (of 100 MiB under a high threshold|after a trim to 40 MiB)",
    ],
    "The simulator refuses what the driver lets pass.": [
        r"contexts: cuCtxGetDevice after the last release",
        r"errors: cuMemAllocHost of 0 bytes",
        r"virtual: (unmapping where nothing is mapped|one unmap over a mapping and a gap)",
    ],
    "The simulator allows what the driver does not support.": [
        r"graphs: a second executable of a graph that allocates",
        r"virtual: mapping half of a handle",
    ],
    "Both refuse, with different errors.": [
        r"contexts: cuMemFree after a reset",
        r"exit-reset: in a handler from after the first call, cuMemFree",
        r"errors: (cuMemFreeAsync of managed memory|cuMemHostRegister of pinned memory)",
    ],
    "The driver overwrites the output of an allocation that fails.": [
        r"errors: (its|that) output is untouched",
    ],
}
PATTERNS = [pattern for patterns in KNOWN_DIFFERENCES.values() for pattern in patterns]


def read_answers(path):
    return dict(line.split(" = ", 1) for line in path.read_text().splitlines()
                if not line.startswith(UNCOMPARED_SECTIONS))


@pytest.fixture(scope="module")
def differences(tmp_path_factory):
    """The real and the simulated answer to each question on which they disagree."""
    output = tmp_path_factory.mktemp("probe")
    result = simulate(output, "probe")
    assert result.returncode == 0, result.stdout + result.stderr
    real, simulated = read_answers(REAL_ANSWERS), read_answers(output / "probe.txt")
    assert len(real) > 100
    return {question: (answer, simulated.get(question)) for question, answer in real.items()
            if answer != simulated.get(question)}


def test_the_simulator_answers_as_the_h100_did_except_where_it_is_known_not_to(differences):
    assert {question: answers for question, answers in differences.items()
            if not any(re.fullmatch(pattern, question) for pattern in PATTERNS)} == {}


def test_a_difference_that_has_been_mended_is_no_longer_listed(differences):
    assert [pattern for pattern in PATTERNS
            if not any(re.fullmatch(pattern, question) for question in differences)] == []
