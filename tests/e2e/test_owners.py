"""Lines that grow in step are one fault only if something shows that their blocks have one owner."""

import pytest

from harness import MIB, advice, top
from synthetic import DIED, EXITED
from test_growth import check, work_once

ROUNDS = 40


def pairs(trace, function="main", outside=""):
    kept = []
    for _ in range(ROUNDS):
        kept.append([trace.allocate(size * MIB, f"{function}:{size}{outside}") for size in (1, 2)])
        work_once(trace)
    return kept


def losing(trace, first_rounds, second_rounds, temporaries=0):
    """Both lines run in every round, and each loses its block in the rounds of its own."""
    for step in range(5 * ROUNDS):
        blocks = [trace.allocate(size * MIB + step, f"handle:{size} main:5") for size in (1, 2)]
        for _ in range(temporaries):
            trace.free(trace.allocate(MIB, "handle:2 main:5"))
        for block, lost in zip(blocks, (first_rounds, second_rounds)):
            if step % 5 not in lost:
                trace.free(block)
        work_once(trace)


def free_by_turns(trace, kept, lines=(1, 2)):
    for pair in kept:
        for block, line in zip(pair, lines):
            trace.free(block, f"destroy:{line} exit:1")


def last_pair_freed_in_the_middle(trace):
    """A variable still has one block of the last pair, and goes first."""
    *kept, last = pairs(trace)
    free_by_turns(trace, [*kept[:5], last[:1], *kept[5:]])
    trace.free(last[1], "destroy:2 exit:1")


def freed_list_by_list(trace):
    for line, blocks in enumerate(zip(*pairs(trace))):
        for block in blocks:
            trace.free(block, f"destroy:{line + 1} exit:1")


def overlapping_pairs(trace):
    """Several requests make their first block before any of them makes its second."""
    kept = []
    for together in [1, 3, 2, 4] * 4:
        firsts = [trace.allocate(MIB, "main:1") for _ in range(together)]
        for first in firsts:
            kept.append([first, trace.allocate(2 * MIB, "main:2")])
            work_once(trace)
    return kept


def layers(trace):
    for _ in range(ROUNDS):
        for _ in range(3):
            trace.allocate(MIB, "Net::Net():2 main:5")
        trace.allocate(MIB, "Net::Net():1 main:5")
        work_once(trace)


CASES = {
    "one constructor": (lambda t: pairs(t, "Session::Session(int)", " main:5"), DIED, 1),
    "one constructor in C": (lambda t: pairs(t, "session_create", " main:5"), EXITED, 1),
    "a constructor with a loop": (layers, EXITED, 1),
    "two lines of a loop": (pairs, DIED, 2),
    "two lines of a function": (lambda t: pairs(t, "handle", " main:5"), EXITED, 2),
    "an error path that skips both frees": (lambda t: losing(t, {0}, {0}), DIED, 1),
    "an error path, beside temporaries": (lambda t: losing(t, {0}, {0}, 1), DIED, 1),
    "two error paths, beside temporaries": (lambda t: losing(t, {0}, {3}, 1), DIED, 2),
    "two error paths": (lambda t: losing(t, {0}, {3}), DIED, 2),
    "two error paths, one of them commoner": (lambda t: losing(t, {0}, {0, 3}), EXITED, 2),
    "a list of pairs at exit": (lambda t: free_by_turns(t, pairs(t)), EXITED, 1),
    "a list of pairs, and a variable": (last_pair_freed_in_the_middle, EXITED, 1),
    "a registry of all blocks at exit": (lambda t: free_by_turns(t, pairs(t), (1, 1)), EXITED, 2),
    "two lists at exit": (freed_list_by_list, EXITED, 2),
    "a list of overlapping requests": (lambda t: free_by_turns(t, overlapping_pairs(t)), EXITED, 1),
    "a registry of their blocks": (lambda t: free_by_turns(t, overlapping_pairs(t), (1, 1)), EXITED, 2),
}


@pytest.mark.parametrize("name", CASES)
def test_faults(work, name):
    program, end, faults = CASES[name]
    larger, smaller = [finding for finding in check(work, program, end)["findings"] if finding["fails"]]
    assert (top(larger)["line"], top(smaller)["line"]) == (2, 1)
    assert larger["caused_by"] is None
    assert smaller["caused_by"] == (larger["fingerprint"] if faults == 1 else None)


@pytest.mark.parametrize("function, is_said", [("session_create", True), ("handle", False)])
def test_the_time_until_the_device_is_full_says_when_it_counts_other_lines(work, function, is_said):
    def program(trace):
        for _ in range(ROUNDS):
            for line in 1, 2:
                trace.allocate(MIB, f"{function}:{line} main:5")
            work_once(trace)

    assert ("counting its effects" in check(work, program)["findings"][0]["message"]) == is_said


CONTEXTS = """#include "blocks.h"
int main(void) {
    use_device(0);
    for (int job = 0; job < 30; job++) {
        CUcontext context;
        CUstream stream;
        EXPECT(!cuCtxCreate(&context, NULL, 0, 0));
        if (!WORKS_IN_IT)
            EXPECT(!cuCtxPopCurrent(&context));
        EXPECT(!cuStreamCreate(&stream, 0));
        ALLOCATE(MIB);
        churn(1, KIB);
    }
}
"""


@pytest.mark.parametrize("works_in_it, lines", [(True, [7]), (False, [7, 10, 11])])
def test_what_is_left_in_leaked_contexts_is_told_with_them(work, works_in_it, lines):
    work.trace(work.compile("contexts", CONTEXTS, f"-DWORKS_IN_IT={works_in_it:d}"))
    failing = [finding for finding in work.json("check")["findings"] if finding["fails"]]
    assert len(failing) == 3
    assert sorted(top(finding)["line"] for finding in failing if not finding["caused_by"]) == lines
    assert any("Free those too" in advice(finding) for finding in failing) == works_in_it
