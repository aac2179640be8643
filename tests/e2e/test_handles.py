"""Vendor libraries' handles and plans: all that one call makes is one thing, and a bounded number never fails."""
import pytest

from harness import KIB, MIB, kinds, only, top
from synthetic import CUDA_STREAM, DIED, EXITED, Trace

HANDLE_BYTES = 128 * KIB + 8 * MIB


def make_handle(trace, function, line=5, blocks=1, streams=18):
    """As in the real libraries, some parts are made once and others in a loop."""
    caller = f"{function}:1 main:{line}"
    made = [trace.allocate(128 * KIB, f"constants:1 {caller}")] if blocks else []
    for _ in range(streams):
        trace.allocate(0, f"queues:1 {caller}", kind=CUDA_STREAM)
    made += [trace.allocate(8 * MIB // blocks, f"channels:1 {caller}") for _ in range(blocks)]
    return made


def work_once(trace):
    trace.free(trace.allocate(KIB + len(trace.events), "scratch:1 main:6"))


def check(work, trace, end=EXITED):
    trace.write(work.path / "trace.bin", end)
    return work.json("check")


@pytest.mark.parametrize("end", [EXITED, DIED])
@pytest.mark.parametrize("function, destroy", [
    ("cublasCreate_v2", "cublasDestroy"), ("cublasLtCreate", "cublasLtDestroy"), ("cudnnCreate", "cudnnDestroy"),
    ("cusparseCreate", "cusparseDestroy"), ("cusolverDnCreate", "cusolverDnDestroy"),
    ("curandGenerateUniform", "curandDestroyGenerator"), ("ncclCommInitRank", "ncclCommDestroy"),
    ("cufftPlan1d", "cufftDestroy"), ("clfftBakePlan", "clfftDestroyPlan")])
def test_a_handle_for_each_call_is_one_finding(work, function, destroy, end):
    trace = Trace()
    trace.allocate(MIB, f"tables:1 {function}:1 main:5")
    for _ in range(40):
        make_handle(trace, function)
        work_once(trace)
    document = check(work, trace, end)
    assert kinds(document, failing=True) == ["objects"]
    finding = only(document, "objects")
    assert (finding["count"], finding["bytes"]) == (40, MIB + 40 * HANDLE_BYTES)
    assert destroy in finding["advice"][0] and top(finding)["line"] == 5


@pytest.mark.parametrize("does_work", [False, True])
@pytest.mark.parametrize("blocks, streams", [(1, 18), (64, 100), (0, 18)])
@pytest.mark.parametrize("count", [1, 2])
def test_a_few_handles_never_fail_however_many_parts_they_have(work, count, blocks, streams, does_work):
    trace = Trace()
    trace.free(trace.allocate(MIB))
    for _ in range(count):
        make_handle(trace, "ncclCommInitRank", blocks=blocks, streams=streams)
        if does_work:
            work_once(trace)
    assert set(kinds(check(work, trace))) <= {"cached"}


def test_handles_that_hold_only_streams_pile_up_too(work):
    trace = Trace()
    for _ in range(5):
        trace.allocate(0, "first_queue:1 cudnnCreate:1 main:5", kind=CUDA_STREAM)
        make_handle(trace, "cudnnCreate", blocks=0)
        work_once(trace)
    finding = only(check(work, trace), "objects")
    assert (finding["count"], finding["bytes"]) == (5, 0) and "cudnnDestroy" in finding["advice"][0]


def test_a_plan_for_each_of_a_few_sizes_is_a_cache(work):
    trace = Trace()
    for step in range(200):
        if step < 12:
            make_handle(trace, "cufftPlan1d", streams=0)
        work_once(trace)
    assert kinds(check(work, trace)) == ["cached"]


def test_handles_that_are_destroyed_are_no_finding(work):
    trace = Trace()
    for _ in range(40):
        for block in make_handle(trace, "cublasCreate_v2", streams=0):
            trace.free(block)
    assert kinds(check(work, trace)) == []
