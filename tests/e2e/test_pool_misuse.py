"""A pool's double and unknown frees."""

import pytest

from harness import KIB, MIB, kinds, only, top
from synthetic import COMPLETE, POOL_BLOCK, RELEASE, Trace

SLAB = 1 << 40
PROGRAM = """#include <cuda.h>
#include <gputrace.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int count, char **arguments) {
    CUcontext context;
    CUdeviceptr slab;
    cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
    cuMemAlloc(&slab, 1 << 20);
    gputrace_pool_alloc("arena", (void *)slab, 4096);
    if (!strcmp(arguments[1], "inherited") && !fork()) {
        gputrace_pool_free("arena", (void *)slab);
        _exit(0);
    }
    wait(NULL);
    gputrace_pool_free("arena", (void *)slab);
    if (!strcmp(arguments[1], "twice"))
        gputrace_pool_free("arena", (void *)slab);
    if (!strcmp(arguments[1], "inside"))
        gputrace_pool_free("arena", (void *)(slab + 8));
    cuMemFree(slab);
}"""


def test_a_double_free_is_told_and_does_not_fail(work):
    work.trace(work.compile("pool", PROGRAM), "twice")
    (finding,) = work.json("check", status=0)["findings"]
    assert (finding["kind"], finding["fails"], finding["bytes"]) == ("double-free", False, 4 * KIB)
    assert [top(place)["line"] for place in (finding, *finding["related"])] == [19, 11, 17]
    assert 'in pool "arena" on cuda:0' in finding["message"]
    assert "does not fail the gate: a pool may announce" in work.report("misuse", status=0).stdout


def test_a_pointer_into_a_block(work):
    work.trace(work.compile("pool", PROGRAM), "inside")
    document = work.json("check", status=0)
    assert top(only(document, "unknown-free"))["line"] == 21 and document["warnings"] == []


@pytest.mark.parametrize("scenario, processes", [("once", 1), ("inherited", 2)])
def test_right_frees_are_silent(work, scenario, processes):
    work.trace(work.compile("pool", PROGRAM), scenario)
    traces = [name for name in work.files() if name.startswith("trace")]
    assert len(traces) == processes and work.json("check", *traces, trace=None, status=0)["findings"] == []


def with_blocks(count, version=2):
    trace = Trace(version=version)
    trace.allocate(64 * MIB, "grow:1", SLAB)
    return trace, [trace.pool_allocate("arena", SLAB + KIB * index, KIB) for index in range(count)]


def judge(work, trace, **ending):
    trace.write(work.path / "trace.bin", **ending)
    return [(finding["kind"], finding["count"]) for finding in work.json("misuse")["findings"]]


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("lost, expected", [(0, [("double-free", 1)]), (5, [])])
def test_lost_events_could_explain_it(work, version, lost, expected):
    trace, (block,) = with_blocks(1, version)
    trace.pool_free("arena", block)
    trace.pool_free("arena", block)
    assert judge(work, trace, lost=lost) == expected


@pytest.mark.parametrize("count", [3, 20_000], ids=["remembered", "forgotten"])
@pytest.mark.parametrize("again", [0, 1])
def test_blocks_that_went_with_their_slab_may_be_freed_once(work, count, again):
    trace, blocks = with_blocks(count)
    trace.free(SLAB)
    for block in blocks + blocks[:1] * again:
        trace.pool_free("arena", block)
    assert judge(work, trace) == [("double-free", 1)] * again


def test_a_late_free_may_come_after_its_address_was_used_again(work):
    trace, (block,) = with_blocks(1)
    trace.free(SLAB)
    trace.allocate(64 * MIB, "grow:1", SLAB)
    trace.pool_free("arena", trace.pool_allocate("arena", block, KIB))
    trace.pool_free("arena", block)
    assert judge(work, trace) == []


def test_an_empty_block_may_share_its_address(work):
    trace, _ = with_blocks(0)
    for block in [trace.pool_allocate("arena", SLAB, size) for size in (0, KIB)]:
        trace.pool_free("arena", block)
    assert judge(work, trace) == []


def test_a_block_of_another_pool(work):
    trace, (block,) = with_blocks(1)
    trace.pool_free("other", block)
    assert judge(work, trace) == [("unknown-free", 1)]
    assert kinds(work.json("check"), failing=True) == ["unfreed"]


def test_a_frameworks_pool_may_free_what_it_made_before_it_was_watched(work):
    trace, _ = with_blocks(1)
    trace.record(11, 200, "PyTorch's allocator", "")
    trace.event(RELEASE, SLAB + MIB, flags=COMPLETE, kind=POOL_BLOCK, call=200, pool="arena")
    assert judge(work, trace) == []
