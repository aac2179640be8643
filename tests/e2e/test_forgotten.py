"""Blocks that a C++ owner frees at its end, which may have been forgotten or gathered."""

import collections
import random

import pytest

from harness import MIB, kinds, only
from test_growth import check, free_all, in_a_row, keeping, working


def losing_some(trace):
    kept = []
    for _ in range(50):
        working(trace, 3, stack="Buffer::Buffer(int):1 main:5")
        kept += keeping(trace, 1, "Buffer::Buffer(int):1 main:5")
    return kept


def keeping_at_random(trace, count=50):
    chance, kept = random.Random(1), []
    for _ in range(count):
        working(trace, chance.randrange(20))
        kept += keeping(trace, 1, "Buffer::Buffer(int):1 main:5")
    return kept


@pytest.mark.parametrize(
    "program, caller, kind",
    [
        (losing_some, "Tracker::~Tracker():1 main:9", "growing"),
        (keeping_at_random, "Tracker::~Tracker():1 main:9", "growing"),
        (lambda t: keeping(t, 50, "Buffer::Buffer(int):1 main:5"), "Tracker::~Tracker():1 main:9",
         "accumulating"),
        (losing_some, "main:9", "accumulating"),
        (losing_some, "Tracker::clear():1 main:9", "accumulating"),
        (losing_some, "Tracker::~Tracker():1 run:1 main:9", "accumulating"),
    ],
)
def test_blocks_that_an_object_in_main_frees_leak_unless_they_were_gathered(work, program, caller, kind):
    document = check(work, lambda trace: free_all(trace, program(trace), "Buffer::~Buffer():1 " + caller))
    assert only(document, kind)["count"] == 50


@pytest.mark.parametrize("at_random, kind", [(True, "growing"), (False, "accumulating")])
def test_ten_blocks_are_enough_to_show_that_they_came_at_random(work, at_random, kind):
    def program(trace):
        stack = "Buffer::Buffer(int):1 main:5"
        kept = keeping_at_random(trace, 10) if at_random else keeping(trace, 10, stack)
        free_all(trace, kept, "Buffer::~Buffer():1 Tracker::~Tracker():1 main:9")

    assert only(check(work, program), kind)["count"] == 10


@pytest.mark.parametrize("first_burst, kind", [(1, "growing"), (12, "accumulating")])
def test_a_free_list_in_main_gets_most_of_its_blocks_early(work, first_burst, kind):
    def program(trace):
        kept = in_a_row(trace, first_burst, "Buffer::Buffer(int):1 main:5") + keeping_at_random(trace, 10)
        free_all(trace, kept, "Buffer::~Buffer():1 Staging::~Staging():1 main:9")

    assert only(check(work, program), kind)["count"] == first_burst + 10


@pytest.mark.parametrize("overlap, window, fails", [(True, 6, ["growing"]), (False, 6, []), (True, 0, [])])
def test_an_owner_on_each_thread_leaks_if_it_evicts_and_all_hold_at_once(work, overlap, window, fails):
    """One twin's threads each finish their job before the next begins. The other's only filter."""
    def drop(trace, thread, blocks, caller):
        for block in blocks:
            trace.free(block, f"Buffer::~Buffer():1 {caller}", thread=thread)

    def program(trace):
        kept = collections.defaultdict(list)
        for thread in "abcd":
            recent = []
            for index in range(150):
                block = trace.allocate(MIB, "Buffer::Buffer(int):1 serve:5", thread=thread)
                (recent if index % 5 else kept[thread]).append(block)
                if len(recent) > window:
                    drop(trace, thread, [recent.pop(0)], "serve:6")
            kept[thread] += recent
            if not overlap:
                drop(trace, thread, kept.pop(thread), "Cache::~Cache():1 serve:9")
        for thread, blocks in kept.items():
            drop(trace, thread, blocks, "Cache::~Cache():1 serve:9")

    assert kinds(check(work, program), failing=True) == fails
