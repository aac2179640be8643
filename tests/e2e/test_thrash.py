"""Which loops are an allocator's fault, and the advice that each user gets."""

import random

import pytest

from harness import GIB, KIB, MIB, ROOT, Workspace, advice, kinds, line_of, only, top
from synthetic import PYTHON_CODE, Trace

# Threads, and whether they run one after the other.
SCHEDULES = [(4, 0), (2, 0), (2, 1)]
CACHES = ["cache", "cache_in_lockstep", "cache_of_two_sizes", "cache_of_three_sizes"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    work = Workspace(tmp_path_factory.mktemp("caches"))
    flags = ["-O2", "-fno-optimize-sibling-calls"]
    source = f'#include "{ROOT}/tests/programs/caches.c"\n'
    work.compile("caches", source, *flags)
    work.compile("stripped", source, *flags, "-s")
    work.run("cc", "-D_GNU_SOURCE", "-O2", "-s", "-shared", "-fPIC", "-o", "libafopencl.so",
             ROOT / "tests/score/stand_ins/afopencl.c", "-lOpenCL", status=0)
    work.compile("arrayfire", f'#include "{ROOT}/tests/programs/arrayfire_user.c"\n',
                 work.path / "libafopencl.so")
    return work.path


@pytest.mark.parametrize("program", ["caches", "stripped"])
@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("scenario", CACHES)
def test_a_nameless_shared_cache_is_one_loop(work, built, scenario, schedule, program):
    work.trace(built / program, scenario, *schedule, SIM_CUDA_DEVICES=1)
    (loop,) = work.json("check", status=1)["findings"]
    assert loop["kind"] == "gc-loop" and "use a pool" not in advice(loop)
    assert program == "stripped" or top(loop)["line"] == line_of("tests/programs/caches.c", "the cache buys")


def test_every_cycle_of_the_cache_is_in_its_loop(work, built):
    work.trace(built / "caches", "cache_of_three_sizes", 1, 0)
    (loop,) = work.json("check", status=1)["findings"]
    assert (loop["kind"], loop["count"], loop["bytes"]) == ("gc-loop", 149 * 3, 149 * 6 * MIB)


@pytest.mark.parametrize("program", ["caches", "stripped"])
def test_a_local_scratch_buffer_is_not_taken_for_a_cache(work, built, program):
    work.trace(built / program, "local_scratch", 1, 0)
    (churn,) = work.json("check", status=0)["findings"]
    assert "Allocate once outside the loop" in advice(churn) and "cache" not in advice(churn)


@pytest.mark.parametrize("freer, fails", [("refine", []), ("discard", ["gc-loop"])])
def test_a_deeper_call_of_a_recursion_is_no_collector(work, freer, fails):
    trace = Trace()
    trace.allocate(GIB, "load:1")
    for _ in range(4):
        for depth in range(40, 0, -1):
            callers = "refine:10 " * depth + "main:5"
            trace.free(trace.allocate(MIB, f"refine:14 {callers}"), f"{freer}:20 {callers}")
    trace.write(work.path / "trace.bin")
    assert kinds(work.json("thrash"), failing=True) == fails


def test_one_block_on_one_thread_fits_two_stories(work, built):
    work.trace(built / "caches", "cache", 1, 0)
    (churn,) = work.json("check", status=0)["findings"]
    assert churn["kind"] == "churn" and "Two stories fit" in advice(churn) and "pool" not in advice(churn)


INNOCENTS = ["ring_of_two", "small_lru", "lru_by_bytes", "shared_workspace", "buffer_for_each_thread",
             "buffers_for_each_request", "mailbox", "work_queue", "blocks_for_each_frame"]


@pytest.mark.parametrize("schedule", [(1, 0), (8, 0), (2, 1)])
@pytest.mark.parametrize(
    "program, scenario",
    [(program, scenario) for program in ("caches", "stripped") for scenario in INNOCENTS]
    + [("caches", "resize_to_the_same_size")],
)
def test_other_frees_on_the_way_are_no_loop(work, built, program, scenario, schedule):
    work.trace(built / program, scenario, *schedule, SIM_CUDA_DEVICES=1)
    assert set(kinds(work.json("thrash", status=0))) <= {"churn"}


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize(
    "scenario, held", [("three_at_once", 1000), ("two_in_turn", 1000), ("large_arrays", 4)]
)
def test_stripped_arrayfire_over_a_limit_is_one_loop(work, built, scenario, held, threads):
    work.trace(built / "arrayfire", scenario, threads, held, POCL_MEMORY_LIMIT=1)
    (loop,) = work.json("thrash", status=1)["findings"]
    assert loop["kind"] == "gc-loop" and "1,000 buffers (AF_MAX_BUFFERS)" in advice(loop)


def test_arrayfires_limit_is_told_as_it_was_set(work, built):
    work.trace(built / "arrayfire", "two_in_turn", 1, 10, AF_MAX_BUFFERS=10)
    (loop,) = work.json("thrash", status=1)["findings"]
    assert (loop["count"], loop["bytes"]) == (119 * 2, 119 * 24 * KIB)
    assert " 10 buffers (AF_MAX_BUFFERS)" in advice(loop)


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("scenario", ["three_at_once", "two_in_turn", "own_collections", "scratch_buffers"])
def test_arrayfire_within_its_limits_is_no_loop(work, built, scenario, threads):
    work.trace(built / "arrayfire", scenario, threads, 100)
    document = work.json("thrash", status=0)
    assert set(kinds(document)) <= {"churn"}
    assert all("use a pool" not in advice(finding) for finding in document["findings"])


def test_churn_with_the_cache_switched_off_is_the_switchs_doing(work, built):
    work.trace(built / "arrayfire", "two_in_turn", 1, 1000, AF_MEM_DEBUG=1)
    document = work.json("thrash", status=0)
    assert kinds(document) == ["churn", "churn"]
    for finding in document["findings"]:
        assert "the doing of AF_MEM_DEBUG" in advice(finding) and "pool" not in advice(finding)


def judge(work, trace):
    trace.write(work.path / "trace.bin")
    return work.json("check")


@pytest.mark.parametrize(
    "stack, has_pool",
    [("step:1 main:1", False), ("ThreadPool::run:1 main:1", False), ("cache_get:1 main:1", True),
     ("c10::cuda::CUDACachingAllocator::malloc:1 main:1", True), ("cublasCreate_v2:1 main:1", True)],
)
def test_a_pool_is_only_advised_to_those_without_one(work, stack, has_pool):
    trace = Trace(uuids=(1,))
    for _ in range(150):
        trace.free(trace.allocate(MIB, stack))
    assert ("use a pool" not in advice(only(judge(work, trace), "churn"))) == has_pool


def test_stream_ordered_allocations_are_not_told_to_use_a_pool(work):
    work.trace(work.compile("app", """
        #include "blocks.h"
        int main(void) {
            use_device(0);
            for (int i = 0; i < 150; i++) {
                CUdeviceptr block;
                EXPECT(!cuMemAllocAsync(&block, MIB, NULL) && !cuMemFreeAsync(block, NULL));
            }
        }"""))
    text = advice(only(work.json("check", status=0), "churn"))
    assert "Stream-ordered" in text and "pool" not in text


def nested_pools(inner_frees_at):
    """An inner pool takes one slab after another from an outer pool, which has one block of the driver."""
    trace = Trace(uuids=(1,))
    base = trace.allocate(64 * MIB, "grow:1 main:1", handle=1 << 32)
    for step in range(150):
        if step == 0 or inner_frees_at:
            if step:
                trace.pool_free("outer", base, f"give:1 {inner_frees_at}")
            trace.pool_allocate("outer", base, MIB, "lend:1 f:5 main:3")
        trace.pool_allocate("inner", base, KIB, "f:6 main:3")
        trace.pool_free("inner", base, "g:1 main:4")
    trace.pool_free("outer", base, "give:1 main:9")
    trace.free(base)
    return trace


@pytest.mark.parametrize(
    "inner_frees_at, expected", [(None, []), ("h:1 main:2", []), ("f:4 main:3", ["gc-loop"])],
    ids=["keeps its slab", "is trimmed by the program", "empties itself"],
)
def test_a_pool_in_a_pool(work, inner_frees_at, expected):
    document = judge(work, nested_pools(inner_frees_at))
    assert kinds(document) == expected
    assert all('"inner"' in advice(finding) and finding["count"] == 149 for finding in document["findings"])


def test_a_pool_that_is_trimmed_every_step_is_told_to_keep_its_slabs(work):
    trace = Trace(uuids=(1,))
    for _ in range(150):
        slab = trace.allocate(MIB, "f:5 main:3", handle=1 << 32)
        trace.pool_free("tensors", trace.pool_allocate("tensors", slab, KIB, "f:6 main:3"))
        trace.free(slab, "h:1 main:5")
    (churn,) = judge(work, trace)["findings"]
    assert churn["kind"] == "churn" and '"tensors"' in advice(churn) and "use a pool" not in advice(churn)


@pytest.mark.parametrize("blocks, expected", [(1, ["gc-loop"]), (20, ["churn"])])
def test_a_named_collector_that_takes_the_oldest_block_is_an_lru_cache(work, blocks, expected):
    trace = Trace(uuids=(1,))
    held = [trace.allocate(MIB, "get:5 main:1") for _ in range(blocks)]
    for _ in range(150):
        trace.free(held.pop(0), "collect_garbage:9 get:4 main:1")
        held.append(trace.allocate(MIB, "get:5 main:1"))
    for block in held:
        trace.free(block)
    assert kinds(judge(work, trace)) == expected


@pytest.mark.parametrize("blocks, expected", [(4, ["gc-loop"]), (100, ["churn"])])
def test_a_cache_that_is_seldom_emptied_is_doing_its_job(work, blocks, expected):
    trace = Trace(uuids=(1,))
    for _ in range(40):
        for block in [trace.allocate(MIB, "get:5 main:1") for _ in range(blocks)]:
            trace.free(block, "collect_garbage:9 get:4 main:1")
    assert kinds(judge(work, trace)) == expected


@pytest.mark.parametrize("collects, expected", [(True, ["gc-loop"]), (False, [])])
def test_a_loop_is_found_at_a_site_that_has_followed_many_other_frees(work, collects, expected):
    trace = Trace(uuids=(1,))
    for round in range(200):
        for freer in f"drop:1 main:{10 + round}", "collect_garbage:9 get:4 main:1":
            block = trace.allocate(MIB, "get:5 main:1")
            trace.free(block, freer if collects and round >= 100 else f"drop:1 main:{10 + round}")
    assert kinds(judge(work, trace), failing=True) == expected


@pytest.mark.parametrize("holder, is_collector", [("main", True), ("other", False)])
def test_a_collector_spares_blocks_of_its_own_thread(work, holder, is_collector):
    """In the twin the program clears its list, while another thread is in the middle of its own round."""
    trace = Trace(uuids=(1,))
    trace.define(trace.places, "train", 5, lambda: (1, "train", "train.py"))
    in_use = trace.allocate(MIB, "train:5", thread=holder)
    for _ in range(6):
        for block in [trace.allocate(MIB, "train:5") for _ in range(20)]:
            trace.free(block, "train:6")
    trace.free(in_use, "train:6", thread=holder)
    assert ("sawtooth" in kinds(judge(work, trace))) == is_collector


@pytest.mark.parametrize("freer, folder, is_collector", [
    ("compute", "site-packages", True), ("reset", "site-packages", False), ("reset", "src", True)])
def test_a_librarys_metric_that_is_reset_is_no_collector(work, freer, folder, is_collector):
    trace = Trace(uuids=(1,), language=PYTHON_CODE)
    trace.define(trace.places, freer, 5, lambda: (PYTHON_CODE, freer, f"/{folder}/metric.py"))
    trace.allocate(MIB, "train:5")
    for _ in range(6):
        for block in [trace.allocate(MIB, "train:5") for _ in range(20)]:
            trace.free(block, f"{freer}:1 train:6")
    assert ("sawtooth" in kinds(judge(work, trace))) == is_collector


@pytest.mark.parametrize("maker, is_collector", [("main", True), ("reader", False)])
def test_a_consumer_that_drains_a_queue_is_no_collector(work, maker, is_collector):
    trace = Trace(uuids=(1,))
    trace.define(trace.places, "show", 5, lambda: (1, "show", "show.py"))
    trace.free(trace.allocate(MIB, "show:4"))
    trace.allocate(MIB, "show:5", thread=maker)
    for _ in range(6):
        for block in [trace.allocate(MIB, "show:5", thread=maker) for _ in range(20)]:
            trace.free(block, "show:6")
    assert ("sawtooth" in kinds(judge(work, trace))) == is_collector


@pytest.mark.parametrize("freed_in_between, is_collector", [(0, True), (3, False)])
def test_a_collector_spares_a_block_after_nothing_was_freed_for_long(work, freed_in_between, is_collector):
    """The twin replaces its sessions' caches as it goes, and now and then drops most sessions."""
    trace = Trace(uuids=(1,))
    trace.define(trace.places, "serve", 5, lambda: (1, "serve", "serve.py"))
    trace.allocate(MIB, "serve:5")
    for _ in range(6):
        kept = []
        for _ in range(20):
            kept.append(trace.allocate(MIB, "serve:5"))
            for _ in range(freed_in_between):
                trace.free(trace.allocate(MIB, "serve:5"), "serve:6")
        for block in kept:
            trace.free(block, "serve:7")
    assert ("sawtooth" in kinds(judge(work, trace))) == is_collector


@pytest.mark.parametrize("frees_first, expected", [(True, [("churn", 149)]), (False, [])])
def test_a_scratch_buffer_churns_whatever_its_size_and_a_reallocation_does_not(work, frees_first, expected):
    trace = Trace(uuids=(1,))
    block = trace.allocate(MIB, "sort:5 main:9")
    for size in random.Random(1).sample(range(MIB + 1, 2 * MIB), 149):
        if frees_first:
            trace.free(block, "sort:7 main:9")
        old, block = block, trace.allocate(size, "sort:5 main:9")
        if not frees_first:
            trace.free(old, "sort:7 main:9")
    trace.free(block, "sort:7 main:9")
    assert [(finding["kind"], finding["count"]) for finding in judge(work, trace)["findings"]] == expected


@pytest.mark.parametrize("freer, expected", [("reap", ["sawtooth"]), ("stream_executor::Deallocate", [])])
def test_the_frees_of_xlas_own_threads_are_no_sawtooth(work, freer, expected):
    trace = Trace(uuids=(1,))
    for _ in range(5):
        for block in [trace.allocate(MIB + index, "step:1 main:2") for index in range(20)]:
            trace.free(block, f"{freer}:1", thread="worker")
    trace.write(work.path / "trace.bin")
    assert kinds(work.json("thrash")) == expected


@pytest.mark.parametrize("caller, expected", [("xla::Execute", ["churn"]), ("xla::Autotuner::Tune", [])])
def test_the_scratch_buffers_of_xlas_tuner_are_no_churn(work, caller, expected):
    trace = Trace(uuids=(1,))
    for _ in range(150):
        trace.free(trace.allocate(8, f"take:1 {caller}:2"), f"give:1 {caller}:3")
    assert kinds(judge(work, trace)) == expected


@pytest.mark.parametrize("frees_labels", [True, False])
def test_a_large_block_that_goes_alone_is_no_burst(work, frees_labels):
    trace = Trace(uuids=(1,))
    for _ in range(5):
        labels = [trace.allocate(512, "upload:1 main:2") for _ in range(8)]
        for block in labels * frees_labels + [trace.allocate(MIB, "upload:1 main:2")]:
            trace.free(block, "reap:1", thread="worker")
    trace.write(work.path / "trace.bin")
    assert kinds(work.json("thrash")) == ["sawtooth"] * frees_labels


@pytest.mark.parametrize("free_line, may_be_cache", [(4, True), (8, False)])
def test_a_function_that_first_frees_its_last_block_may_be_a_cache(work, free_line, may_be_cache):
    """The twin frees its own scratch buffer before it returns."""
    trace = Trace(uuids=(1,))
    for call in range(300):
        trace.free(trace.allocate((1 + call % 3) * MIB, "a:6 main:9"), f"a:{free_line} main:9")
    words = advice(only(judge(work, trace), "churn"))
    assert ("raise its limit" in words, "use a pool" in words) == (may_be_cache, not may_be_cache)


def test_resized_cycles_are_told_beside_those_of_one_size(work):
    trace = Trace(uuids=(1,))
    for size in [MIB] * 151 + list(range(2 * MIB, 2 * MIB + 700)):
        trace.free(trace.allocate(size, "sort:5 main:9"), "sort:7 main:9")
    churn = only(judge(work, trace), "churn")
    assert churn["count"] == 150 and "Another 700 cycles" in advice(churn)
