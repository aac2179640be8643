"""Work that is piled on one device, and contexts on devices where a process does no work."""

import pytest

from harness import MIB, kinds, only, top
from synthetic import CUDA_CONTEXT, DIED, EXITED, Trace

PROGRAM = """#include "blocks.h"
static void open_device(const char *number) { use_device(atoi(number)); }
int main(int argc, char **argv) {
    void *staging;
    CUdeviceptr block;
    open_device(argv[2]);
    if (!strcmp(argv[1], "pinned"))
        EXPECT(!cuMemAllocHost(&staging, MIB) && !cuMemFreeHost(staging));
    if (!strcmp(argv[1], "managed"))
        EXPECT(!cuMemAllocManaged(&block, MIB, CU_MEM_ATTACH_GLOBAL) && !cuMemFree(block));
    if (argc > 3) {
        open_device(argv[3]);
        churn(1, MIB);
    }
}
"""


def check(work, *arguments):
    work.trace(work.compile("app", PROGRAM), *arguments, SIM_CUDA_DEVICES=2)
    return work.json("check", status=0)


@pytest.mark.parametrize("first, told", [("pinned", "only pinned host"), ("none", "allocated nothing")])
def test_a_context_is_left_on_the_first_device(work, first, told):
    note = only(check(work, first, 0, 1), "imbalance")
    assert (note["count"], note["devices"], top(note)["function"]) == (1, ["cuda:0"], "use_device")
    assert [frame["line"] for frame in note["stack"] if frame["function"] == "main"] == [6]
    assert told in note["message"] and "own device first, with cudaSetDevice" in note["advice"][0]


@pytest.mark.parametrize(
    "arguments", [("pinned", 1, 1), ("pinned", 0), ("pinned", 1), ("managed", 1), ("managed", 0, 1)]
)
def test_a_context_that_serves_memory_is_no_note(work, arguments):
    assert kinds(check(work, *arguments)) == []


@pytest.mark.parametrize("end, expected", [(EXITED, ["imbalance"]), (DIED, [])])
def test_a_thread_that_is_killed_before_its_first_allocation_left_no_stray(work, end, expected):
    trace = Trace()
    trace.free(trace.allocate(MIB))
    trace.allocate(0, kind=CUDA_CONTEXT, device=1, thread="worker")
    trace.write(work.path / "trace.bin", end)
    assert kinds(work.json("oversub")) == expected


@pytest.mark.parametrize("other_device, expected", [(1, []), (0, ["imbalance"])])
def test_ranks_with_a_device_each_are_spread_whatever_their_threads(work, other_device, expected):
    busy, other = Trace(), Trace(pid=200)
    for thread in "abcde":
        busy.allocate(MIB, thread=thread)
    other.allocate(MIB, device=other_device)
    other.wait(10)
    traces = [busy.write(work.path / "busy.bin"), other.write(work.path / "other.bin")]
    assert kinds(work.json("oversub", *traces, trace=None)) == expected


@pytest.mark.parametrize("end, expected", [(EXITED, ["imbalance"]), (DIED, [])])
def test_a_device_may_be_idle_because_its_rank_was_killed_while_starting(work, end, expected):
    busy, late = Trace(), Trace(pid=200)
    for thread in "abcde":
        busy.allocate(MIB, thread=thread)
    traces = [busy.write(work.path / "busy.bin", end), late.write(work.path / "late.bin", end)]
    assert kinds(work.json("oversub", *traces, trace=None)) == expected


def test_a_block_and_the_slab_that_it_lies_in_count_once(work):
    ranks = [Trace(), Trace(pid=200)]
    for rank in ranks:
        rank.pool_allocate("cache", rank.allocate(8 * MIB), 6 * MIB)
        rank.wait(10)
    traces = [rank.write(work.path / f"{number}.bin") for number, rank in enumerate(ranks)]
    note = only(work.json("oversub", *traces, trace=None), "imbalance")
    assert [thread["bytes"] for thread in note["threads"]] == [8 * MIB] * 2


def test_shares_that_add_up_to_more_than_the_device_held_are_told_as_peaks(work):
    trace = Trace()
    for thread in "abcde" * 2:
        trace.free(trace.allocate(MIB, thread=thread), thread=thread)
    trace.write(work.path / "trace.bin")
    note = only(work.json("oversub"), "imbalance")
    assert (note["bytes"], [share["bytes"] for share in note["threads"]]) == (MIB, [MIB] * 5)
    assert "the most that its thread held" in note["advice"][0]


def test_the_thread_that_bought_a_pools_slab_is_not_charged_with_it(work):
    trace = Trace()
    slab = trace.allocate(100 * MIB, thread="a")
    for thread in "abcde" * 2:
        trace.pool_free("cache", trace.pool_allocate("cache", slab, MIB, thread=thread), thread=thread)
    trace.write(work.path / "trace.bin")
    assert [share["bytes"] for share in only(work.json("oversub"), "imbalance")["threads"]] == [MIB] * 5


@pytest.mark.parametrize("model, helper, is_noted", [(100 * MIB, 1024, False), (100 * MIB, 65536, True),
                                                     (MIB, 1024, True)])
def test_threads_that_take_next_to_nothing_are_no_pile(work, model, helper, is_noted):
    trace = Trace(uuids=(1, 2))
    blocks = [trace.allocate(model), *(trace.allocate(helper, thread=str(index)) for index in range(6))]
    for block in blocks:
        trace.free(block)
    trace.write(work.path / "trace.bin")
    assert kinds(work.json("oversub")) == ["imbalance"] * is_noted
