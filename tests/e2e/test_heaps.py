"""Pools as heaps: in the driver's memory and in each other's, on several devices and in several processes."""

import csv
import json
import re

import pytest

import synthetic
from harness import GIB, KIB, MIB, REPORT, kinds, only, top
from synthetic import Trace

BASE = 1 << 40
PROLOGUE = """#include <gputrace.h>
#include <sys/wait.h>
#include "blocks.h"
#define TAKE(pool, at, size) gputrace_pool_alloc(pool, (void *)(at), size)
#define GIVE(pool, at) gputrace_pool_free(pool, (void *)(at))
"""


def record(work, body, faulty=False, helpers="", status=0, **variables):
    """Runs `body` as a program's main(), in which `faulty` chooses between a fault and its innocent twin."""
    source = f"{PROLOGUE}{helpers}\nint main(void) {{ int faulty = {int(faulty)}; use_device(0);\n{body} }}"
    work.trace(work.compile("app", source), status=status, **variables)


def pools(work, *options):
    return {pool["name"]: pool for pool in work.json("summary", *options)["pools"]}


def figures(pool):
    """In MiB: used and reserved at their peaks, and at the end."""
    keys = "peak_used_bytes", "peak_reserved_bytes", "used_bytes", "reserved_bytes"
    return tuple(pool[key] / MIB for key in keys)


def leaks(work, *options):
    """The kind, function and MiB of each finding."""
    return sorted((f["kind"], top(f)["function"], f["bytes"] / MIB)
                  for f in work.json("leaks", *options)["findings"])


@pytest.mark.parametrize("faulty", [True, False])
def test_an_inner_pool_at_the_outer_pools_address(work, faulty):
    record(work, """CUdeviceptr slab = ALLOCATE(128 * MIB);
        TAKE("outer", slab, 64 * MIB);
        TAKE("inner", slab, MIB);
        GIVE("inner", slab);
        if (!faulty) GIVE("outer", slab);""", faulty)
    document = work.json("check", status=int(faulty))
    assert [(f["kind"], f["bytes"]) for f in document["findings"]] == \
        [("unfreed", 64 * MIB)] * faulty + [("cached", 128 * MIB)]
    assert {name: figures(pool) for name, pool in pools(work).items()} == \
        {"outer": (64, 128, 64 * faulty, 128), "inner": (1, 64, 0, 64 * faulty)}
    assert work.totals()["allocated_bytes"] == work.totals()["peak_bytes"] == 128 * MIB


def test_a_leak_inside_excuses_only_the_block_that_it_lies_in(work):
    trace = Trace()
    trace.allocate(256 * MIB, "slab:1", BASE)
    for chunk in BASE, BASE + 64 * MIB:
        trace.pool_allocate("outer", chunk, 64 * MIB, "chunk:1")
        trace.pool_allocate("inner", chunk, MIB, "tensor:1")
    trace.pool_free("inner", BASE + 64 * MIB)
    trace.write(work.path / "trace.bin")
    assert leaks(work) == \
        [("cached", "chunk", 64), ("cached", "slab", 256), ("unfreed", "chunk", 64), ("unfreed", "tensor", 1)]


@pytest.mark.parametrize("goes", ["outer block", "slab", "nothing"])
def test_blocks_go_with_their_slab(work, goes):
    trace = Trace()
    trace.allocate(256 * MIB, "slab:1", BASE)
    trace.pool_allocate("outer", BASE + MIB, 64 * MIB, "chunk:1")
    trace.pool_allocate("inner", BASE + 2 * MIB, MIB, "tensor:1")
    if goes == "slab":
        trace.free(BASE)
    elif goes == "outer block":
        trace.pool_free("outer", BASE + MIB)
    trace.write(work.path / "trace.bin")
    assert [leak for leak in leaks(work) if leak[0] != "cached"] == \
        [("unfreed", "tensor", 1)] * (goes == "nothing")


@pytest.mark.parametrize("given_back, expected", [
    ("never", [("cached", 64), ("cached", 128), ("growing", 40)]),
    ("all but one", [("cached", 64), ("cached", 128), ("reclaimed", 1)]),
    ("in time", [("cached", 128)]),
    ("after the reset", [("cached", 128)])])
def test_a_reset_of_the_device_hides_no_leak_in_a_pool(work, given_back, expected):
    give_all = 'GIVE("inner", slab); GIVE("outer", slab);'
    record(work, f"""CUdeviceptr slab = ALLOCATE(128 * MIB);
        TAKE("outer", slab, 64 * MIB);
        for (int i = 0; i < 40; i++) {{
            TAKE("inner", slab + i * MIB, MIB);
            if (i && {int(given_back != "never")}) GIVE("inner", slab + i * MIB);
            gputrace_step();
        }}
        {give_all if given_back == "in time" else ""}
        cuDevicePrimaryCtxReset(0);
        {give_all if given_back == "after the reset" else ""}""")
    assert [(kind, size) for kind, _, size in leaks(work)] == expected
    rows = csv.DictReader(work.report("export", "--format", "csv").stdout.splitlines())
    assert sum(int(row["reclaimed_bytes"]) for row in rows) == work.totals()["reclaimed_bytes"] == 128 * MIB


@pytest.mark.parametrize("refused", [True, False])
def test_a_peak_while_a_slabs_free_is_under_way(work, refused):
    trace = Trace()
    trace.allocate(8 * MIB, "slab:1", BASE)
    trace.pool_allocate("cache", BASE, 2 * MIB, "tensor:1")
    trace.event(synthetic.RELEASE, BASE)
    if refused:
        trace.event(synthetic.RESULT, result=1)
    trace.allocate(16 * MIB, "other:1", thread="worker")
    if not refused:
        trace.event(synthetic.RESULT)
    trace.write(work.path / "trace.bin")
    sites = work.json("summary")["devices"][0]["at_peak"]["sites"]
    assert {top(site)["function"]: site["bytes"] / MIB for site in sites} == \
        {"other": 16, **({"slab": 6, "tensor": 2} if refused else {})}


@pytest.mark.parametrize("faulty", [True, False])
def test_two_pools_with_one_call_site(work, faulty):
    record(work, """const char *names[] = {"small", "large"};
        CUdeviceptr slabs[2];
        for (int i = 0; i < 2; i++) slabs[i] = ALLOCATE((16 << 2 * i) * MIB);
        for (int i = 0; i < 2; i++) TAKE(names[i], slabs[i], (1 + 7 * i) * MIB);
        for (int i = 0; i < 2 && !faulty; i++) GIVE(names[i], slabs[i]);""", faulty)
    assert {name: figures(pool) for name, pool in pools(work).items()} == \
        {"small": (1, 16, faulty, 16), "large": (8, 64, 8 * faulty, 64)}
    found = [f for f in work.json("leaks", status=int(faulty))["findings"] if f["fails"]]
    assert [(f["bytes"], re.search('pool "(\\w+)"', json.dumps(f).replace("\\", ""))[1]) for f in found] == \
        [(8 * MIB, "large"), (MIB, "small")] * faulty


@pytest.mark.parametrize("second, others", [("first", False), ("second", True)])
def test_slabs_of_two_pools_are_not_called_those_of_one(work, second, others):
    trace = Trace()
    for at, pool in enumerate(["first", second]):
        slab = trace.allocate(32 * MIB, "slab:1", BASE + at * GIB)
        trace.pool_free(pool, trace.pool_allocate(pool, slab, MIB))
    trace.write(work.path / "trace.bin")
    advice, = only(work.json("leaks", status=0), "cached")["advice"]
    assert advice.startswith('Slabs of pool "first"') and ("other pools" in advice) == others


def test_two_pools_with_one_call_site_stay_apart_among_holders(work):
    trace = Trace(capacity=100 * MIB)
    for at in range(3):
        trace.allocate(32 * MIB, "slab:1", BASE + at * GIB)
    trace.pool_allocate("small", BASE, MIB)
    trace.pool_allocate("large", BASE + GIB, 8 * MIB)
    trace.fail(50 * MIB)
    trace.write(work.path / "trace.bin", status=1)
    holders = only(work.json("oom"), "fatal")["related"]
    assert [(h["bytes"] / MIB, h.get("pool"), h.get("idle_in_pool")) for h in holders] == \
        [(87, None, "small, large"), (8, "large", None), (1, "small", None)]
    # Nothing says whose the third slab is.
    assert [figures(pool) for pool in pools(work).values()] == [(1, 32, 1, 32), (8, 32, 8, 32)]


def test_two_pools_side_by_side_in_one_slab(work):
    trace = Trace()
    trace.allocate(32 * MIB, "slab:1", BASE)
    trace.pool_allocate("left", BASE, MIB, "first:1")
    trace.pool_allocate("right", BASE + MIB, 8 * MIB, "second:1")
    trace.pool_free("left", BASE)
    trace.write(work.path / "trace.bin")
    assert leaks(work) == [("cached", "slab", 32), ("unfreed", "second", 8)]
    assert sorted(work.report("export", "--format", "folded", "--measure", "live").stdout.splitlines()) == \
        [f"second;[pool right] {8 * MIB}", f"slab;[idle in pool left] {24 * MIB}"]


@pytest.mark.parametrize("together", [True, False])
def test_a_pool_loses_the_bytes_of_a_process_that_has_ended(work, together):
    for number in range(3):
        trace = Trace(pid=100 + number, start=1 if together else 1 + number * 10**6)
        trace.allocate(GIB, "slab:1", BASE)
        trace.pool_allocate("cache", BASE, GIB)
        trace.write(work.path / f"trace.bin{f'.p{trace.pid}' if number else ''}")
    peak = 3072 if together else 1024
    assert figures(pools(work)["cache"]) == (peak, peak, 3072, 3072)
    assert work.totals()["peak_bytes"] == peak * MIB


def test_pools_of_forked_workers_that_run_in_turn(work):
    source = PROLOGUE + """int main(void) {
        for (int i = 0; i < 3; i++, wait(NULL))
            if (!fork()) {
                use_device(0);
                CUdeviceptr slab = ALLOCATE(1024 * MIB);
                TAKE("cache", slab, 1024 * MIB);
                return 0;
            }
    }"""
    work.trace(work.compile("app", source), GPUTRACE_OUTPUT="trace.bin")
    (pool,) = work.json("summary", trace=".")["pools"]
    assert figures(pool)[:2] == (1024, 1024)


@pytest.mark.parametrize("pool_device, blame", [(0, "cache"), (1, "demand")])
def test_only_a_pool_on_the_failing_device_is_blamed(work, pool_device, blame):
    record(work, f"""use_device({pool_device});
        CUdeviceptr slab = ALLOCATE(100 * MIB), more;
        TAKE("cache", slab + 10 * MIB, MIB);
        use_device(0);
        ALLOCATE({100 + 100 * pool_device} * MIB);
        return cuMemAlloc(&more, 80 * MIB) != CUDA_SUCCESS;""", status=1, SIM_CUDA_DEVICES=2,
           GPUTRACE_DEVICE_MEMORY="256M")
    fatal = only(work.json("oom", status=1), "fatal")
    assert (fatal["blame"], fatal.get("idle_bytes"), fatal.get("largest_gap_bytes")) == \
        ((blame, 99 * MIB, 89 * MIB) if blame == "cache" else (blame, None, None))


@pytest.mark.parametrize("used", [(0,), (1,), (0, 1)])
def test_one_stack_buys_slabs_on_two_devices(work, used):
    uses = "".join(f'TAKE("cache", slabs[{device}], MIB); GIVE("cache", slabs[{device}]);' for device in used)
    record(work, """CUdeviceptr slabs[2];
        for (int i = 0; i < 2; i++) { use_device(i); slabs[i] = ALLOCATE(8 * MIB); }""" + uses,
           SIM_CUDA_DEVICES=2)
    for command in "leaks", "check":
        assert [(f["kind"], f["bytes"]) for f in work.json(command, status=0)["findings"]] == \
            [("cached", 16 * MIB)]
    assert {part["id"]: figures(part) for part in pools(work)["cache"]["devices"]} == \
        {f"cuda:{device}": (1, 8, 0, 8) for device in used}


@pytest.mark.parametrize("count", [100_000, 100_500])
def test_many_marks(work, count):
    record(work, f"""char name[32];
        for (int i = 1; i <= {count}; i++) {{
            if (i >= {count - 1}) ALLOCATE(i);
            sprintf(name, "m%d", i);
            gputrace_mark(name);
        }}""")
    summary = work.json("summary")
    assert (len(summary["marks"]), summary["marks"][-1]["name"], summary["warnings"]) == \
        (count, f"m{count}", [])
    assert work.totals("--from", f"m{count - 1}")["live_bytes"] == count
    assert work.totals("--at", f"m{count - 1}")["live_bytes"] == count - 1


def test_marks_past_a_million_are_told_of_and_still_found(work):
    record(work, """for (int i = 0; i < 1000000; i++) gputrace_mark("step");
        ALLOCATE(1); gputrace_mark("last"); ALLOCATE(2);""")
    text = work.report("summary", "--from", "last", status=0).stdout
    assert "only the first million marks are listed" in text and "2 B in 1 block" in text


MAPPED_SLAB = """static void map(CUdeviceptr at) {
    CUmemAllocationProp where = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE}};
    CUmemGenericAllocationHandle piece;
    EXPECT(!cuMemCreate(&piece, 2 * MIB, &where, 0) && !cuMemMap(at, 2 * MIB, 0, piece, 0));
    if (RELEASES_HANDLES) EXPECT(!cuMemRelease(piece));
}"""


@pytest.mark.parametrize("releases_handles", [0, 1])
@pytest.mark.parametrize("hole, gap", [(-1, 13), (7, 7)])
def test_virtual_memory_mapped_piece_by_piece(work, hole, gap, releases_handles):
    """Ten pieces of 2 MiB. One block lies across the first three, and another inside the fourth."""
    record(work, f"""CUdeviceptr start, more;
        EXPECT(!cuMemAddressReserve(&start, 64 * MIB, 0, 0, 0));
        for (int i = 0; i < 10 + ({hole} > 0); i++) if (i != {hole}) map(start + i * 2 * MIB);
        TAKE("cache", start + MIB, 4 * MIB);
        TAKE("cache", start + 6 * MIB, MIB);
        return cuMemAlloc(&more, 14 * MIB) != CUDA_SUCCESS;""", status=1, GPUTRACE_DEVICE_MEMORY="32M",
           helpers=MAPPED_SLAB.replace("RELEASES_HANDLES", str(releases_handles)))
    fatal = only(work.json("oom", status=1), "fatal")
    assert (fatal["idle_bytes"], fatal["largest_gap_bytes"]) == (15 * MIB, gap * MIB)
    assert figures(pools(work)["cache"]) == (5, 20, 5, 20)


@pytest.mark.parametrize("releases_handles", [0, 1])
@pytest.mark.parametrize("faulty", [True, False])
def test_a_pool_that_grows_by_mapping_pieces(work, faulty, releases_handles):
    record(work, """CUdeviceptr start;
        EXPECT(!cuMemAddressReserve(&start, 1024 * MIB, 0, 0, 0));
        for (int i = 0; i < 100; i++) {
            map(start + i * 2 * MIB);
            TAKE("cache", start, (i + 1) * 2 * MIB - MIB);
            GIVE("cache", start);
        }
        if (faulty) TAKE("cache", start + MIB, 150 * MIB);""", faulty,
           helpers=MAPPED_SLAB.replace("RELEASES_HANDLES", str(releases_handles)))
    assert [(f["kind"], f["bytes"]) for f in work.json("check")["findings"] if f["fails"]] == \
        [("unfreed", 150 * MIB)] * faulty
    assert figures(pools(work)["cache"]) == (199, 200, 150 * faulty, 200)


OPENCL_POOL = """#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <gputrace.h>
int main(void) {
    cl_platform_id platform; cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_mem slab = DIVIDES ? clCreateBuffer(context, 0, 4 << 20, NULL, NULL) : NULL, blocks[4];
    for (int i = 0; i < 4; i++) {
        cl_buffer_region region = {i << 20, 1 << 20};
        blocks[i] = DIVIDES ? clCreateSubBuffer(slab, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL)
                            : clCreateBuffer(context, 0, 1 << 20, NULL, NULL);
    }
    for (int i = 0; i < 3; i++) gputrace_pool_alloc("buffers", blocks[i], 512 << 10);
    for (int i = FAULTY; i < 3; i++) gputrace_pool_free("buffers", blocks[i]);
}"""


@pytest.mark.parametrize("divides", [0, 1], ids=["buffers", "sub-buffers"])
@pytest.mark.parametrize("faulty", [1, 0])
def test_a_pool_of_opencl_buffers(work, faulty, divides):
    work.trace(work.compile("app", OPENCL_POOL, f"-DDIVIDES={divides}", f"-DFAULTY={faulty}", "-lOpenCL"))
    assert leaks(work) == [("cached", "main", 4)] + [("unfreed", "main", 0.5)] * faulty
    assert {part["id"]: figures(part) for part in pools(work)["buffers"]["devices"]} == \
        {"opencl:0": (1.5, 4, 0.5 * faulty, 4)}


@pytest.mark.parametrize("faulty", [True, False])
def test_a_pool_of_pinned_memory_counts_against_no_device(work, faulty):
    record(work, """char *slab;
        EXPECT(!cuMemAllocHost((void **)&slab, 8 * MIB));
        TAKE("staging", slab + KIB, MIB);
        if (!faulty) GIVE("staging", slab + KIB);""", faulty)
    assert leaks(work) == [("cached", "main", 8)] + [("unfreed", "main", 1)] * faulty
    summary = work.json("summary")
    assert [(device["peak_bytes"], device["at_peak"]["sites"]) for device in summary["devices"]] == [(0, [])]
    assert {part["id"]: figures(part) for part in summary["pools"][0]["devices"]} == \
        {"host": (1, 8, faulty, 8)}


@pytest.mark.parametrize("declared, label", [(2, "cuda:1"), (0, None)])
def test_a_pool_in_memory_that_was_never_seen(work, declared, label):
    trace = Trace()
    trace.allocate(MIB, "other:1", device=1)
    trace.pool_allocate("cache", BASE, 2 * MIB, "tensor:1", device=declared)
    trace.allocate(MIB, "other:1", device=1)
    trace.write(work.path / "trace.bin")
    assert ("unfreed", "tensor", 2) in leaks(work)
    summary = work.json("summary")
    assert {part["id"]: figures(part) for part in summary["pools"][0]["devices"]} == {label: (2, 0, 2, 0)}
    (device,) = summary["devices"]
    assert device["peak_bytes"] == summary["totals"]["live_bytes"] == 2 * MIB
    assert work.report("export", "--format", "folded", "--measure", "live").stdout == \
        f"other;cuMemAlloc {2 * MIB}\n"
    assert work.report("export", "--format", "folded", "--measure", "pooled").stdout == \
        f"tensor;[pool cache] {2 * MIB}\n"


def test_a_pool_that_declares_each_blocks_device(work):
    trace = Trace()
    for device in 0, 1:
        trace.allocate(8 * MIB, "slab:1", BASE + device * GIB, device)
        trace.pool_allocate("cache", BASE + device * GIB, (1 + device) * MIB, device=device + 1)
    trace.pool_free("cache", BASE, device=1)
    trace.write(work.path / "trace.bin")
    (pool,) = pools(work).values()
    assert figures(pool) == (3, 16, 2, 16)
    assert [(part["id"], figures(part)) for part in pool["devices"]] == \
        [("cuda:0", (1, 8, 0, 8)), ("cuda:1", (2, 8, 2, 8))]


@pytest.mark.parametrize("faulty", [True, False])
def test_nested_pools_in_format_1(work, faulty):
    trace = Trace(version=1)
    trace.allocate(128 * MIB, "slab:1", BASE)
    trace.pool_allocate("outer", BASE, 64 * MIB, "chunk:1")
    trace.pool_free("inner", trace.pool_allocate("inner", BASE, MIB))
    if not faulty:
        trace.pool_free("outer", BASE)
    trace.write(work.path / "trace.bin")
    assert leaks(work) == [("cached", "slab", 128)] + [("unfreed", "chunk", 64)] * faulty


@pytest.mark.parametrize("worker_mib, found", [(600, [("worker", 600 * MIB, "tensor")]), (400, [])])
def test_a_threads_budget_counts_its_blocks_and_not_the_pools_slabs(work, worker_mib, found):
    trace = Trace()
    for number in range(2):
        trace.allocate(GIB, "slab:1", BASE + number * GIB)
    trace.free(trace.allocate(KIB, "scratch:1"))
    trace.pool_allocate("cache", BASE, 100 * MIB, "tensor:1")
    trace.pool_allocate("cache", BASE + GIB, worker_mib * MIB, "tensor:1", thread="worker")
    trace.write(work.path / "trace.bin")
    assert [(f["threads"][0]["name"], f["bytes"], top(f)["function"])
            for f in work.json("oversub", "--thread-budget", "512M")["findings"]] == found


def test_an_overrun_beside_a_slab_that_is_not_yet_used(work):
    trace = Trace()
    trace.allocate(GIB, "slab:1", BASE)
    trace.free(trace.allocate(600 * MIB, "scratch:1"))
    trace.pool_allocate("cache", BASE, MIB)
    trace.write(work.path / "trace.bin")
    finding = only(work.json("oversub", "--thread-budget", "512M", status=1), "thread-budget")
    assert (finding["bytes"], top(finding)["function"]) == (600 * MIB, "scratch")


@pytest.mark.parametrize("block_mib, expected", [(5000, ["latent"]), (10, [])])
def test_peaks_that_could_meet_are_those_of_blocks_and_not_of_slabs(work, block_mib, expected):
    trace = Trace(uuids=(1,))
    trace.allocate(7 * GIB, "slab:1", BASE)
    trace.free(trace.allocate(KIB, "scratch:1"))
    for thread, mib in ("main", block_mib), ("worker", 5000):
        trace.pool_free("cache", trace.pool_allocate("cache", BASE, mib * MIB, thread=thread), thread=thread)
    trace.write(work.path / "trace.bin")
    assert kinds(work.json("oversub")) == expected


@pytest.mark.parametrize("thread, expected", [("finalizer", ["sawtooth"]), ("main", [])])
def test_a_sawtooth_inside_a_pool(work, thread, expected):
    trace = Trace()
    trace.allocate(GIB, "slab:1", BASE)
    for _ in range(5):
        for block in [trace.pool_allocate("cache", BASE + n * MIB, MIB, "forward:1") for n in range(16)]:
            trace.pool_free("cache", block, "backward:1", thread=thread)
    trace.write(work.path / "trace.bin")
    assert kinds(work.json("thrash")) == expected


@pytest.mark.parametrize("in_pool, expected", [(True, []), (False, ["churn"])])
def test_reuse_is_churn_only_at_the_driver(work, in_pool, expected):
    trace = Trace()
    trace.allocate(GIB, "slab:1", BASE)
    for _ in range(2000):
        if in_pool:
            trace.pool_free("cache", trace.pool_allocate("cache", BASE, MIB, duration=900), duration=900)
        else:
            trace.free(trace.allocate(MIB, duration=900), duration=900)
    trace.write(work.path / "trace.bin")
    assert kinds(work.json("thrash")) == expected


def bytes_read(work, *arguments):
    """The kernel adds a child's reads to its parent's once it has been waited for."""
    script = '"$@" > /dev/null; grep rchar /proc/$$/io'
    return int(work.run("sh", "-c", script, "sh", REPORT, *arguments, status=0).stdout.split()[1])


@pytest.mark.parametrize("options, most", [((), 1), (("--from", "begin", "--to", "end", "--at", "last"), 2)])
def test_check_reads_a_trace_at_most_twice(work, options, most):
    trace = Trace(uuids=range(1, 9), capacity=GIB)
    trace.mark("begin")
    for device in range(8):
        for _ in range(5000):
            trace.free(trace.allocate(MIB, "scratch:1", device=device))
        trace.allocate(2 * GIB, "load:1", device=device, thread=f"t{device}")
        trace.fail(GIB, device=device, thread=f"t{device}")
    trace.mark("end")
    trace.mark("last")
    size = trace.write(work.path / "trace.bin", status=1).stat().st_size
    assert kinds(work.json("check", *options, status=1)).count("over-capacity") == 8
    start_up = bytes_read(work, "--version")
    assert size <= bytes_read(work, "check", *options, "trace.bin") - start_up < (most + 0.1) * size


@pytest.mark.parametrize("rounds, expected", [(5, ["flush-retry", "recovered"]), (4, ["recovered"])])
def test_a_pool_that_refuses_until_blocks_come_back(work, rounds, expected):
    trace = Trace(uuids=(1,))
    trace.allocate(2 * MIB, "slab:1", BASE)
    trace.pool_allocate("cache", BASE, MIB, "get:5", device=1)
    for step in range(rounds):
        trace.event(synthetic.FAILURE, 0, MIB + step, "get:5", flags=synthetic.OUT_OF_MEMORY, device=1,
                    kind=synthetic.POOL_BLOCK, call=synthetic.POOL_ALLOC, pool="cache")
        trace.pool_free("cache", BASE, "get:6", device=1)
        trace.pool_allocate("cache", BASE, MIB + step, "get:5", device=1)
    trace.free(BASE)
    trace.write(work.path / "trace.bin")
    assert kinds(work.json("check")) == expected
    assert work.totals()["failures"] == 0


@pytest.mark.parametrize("devices, expected", [(1, ["imbalance"]), (2, [])])
def test_threads_that_crowd_one_devices_pool(work, devices, expected):
    trace = Trace()
    for device in range(devices):
        trace.allocate(GIB, "slab:1", BASE + device * GIB, device)
    for number in range(4):
        trace.pool_allocate("cache", BASE + number % devices * GIB + number * MIB, MIB, thread=f"t{number}")
    trace.write(work.path / "trace.bin")
    assert kinds(work.json("oversub")) == expected


def test_many_failures_beside_a_large_pool_leave_the_last_one_its_holders(work):
    trace = Trace()
    trace.allocate(GIB, "slab:1", BASE)
    for block in range(20_000):
        trace.pool_allocate("cache", BASE + 512 * block, 256)
    for _ in range(3000):
        trace.fail(MIB)
        trace.free(trace.allocate(KIB))
    trace.allocate(6 * GIB, "hog:1", 2 * BASE)
    trace.fail(2 * GIB, "last:1")
    trace.write(work.path / "trace.bin", status=1)
    largest = next(r for r in only(work.json("oom", status=1), "fatal")["related"] if r["role"] == "holder")
    assert (top(largest)["function"], largest["bytes"]) == ("hog", 6 * GIB)
