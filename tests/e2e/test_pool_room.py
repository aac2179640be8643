"""How much room a pool has left, and what is blamed when it has none."""

import re

import pytest

import synthetic
from harness import GIB, MIB, only, top
from synthetic import Trace
from test_heaps import BASE


def leak_in_pool(work, slab, failing_size=0, **options):
    """One block of 16 MiB is lost in each second, for 65 seconds."""
    trace = Trace(pace=0, uuids=(1,))
    trace.allocate(slab, "slab:1", BASE)
    for index in range(65):
        trace.time += 10**9
        trace.pool_free("arena", trace.pool_allocate("arena", BASE + 16 * MIB * index, MIB, "scratch:1"))
        trace.pool_allocate("arena", BASE + 16 * MIB * index, 16 * MIB, "keep:1")
    if failing_size:
        trace.fail(failing_size)
    trace.write(work.path / "trace.bin", **options)
    return work.json("check", status=1)


@pytest.mark.parametrize("slab, limit", [(2 * GIB, 8 * GIB), (6 * GIB, 6 * GIB)])
def test_the_time_until_full_counts_a_pools_idle_memory(work, slab, limit):
    """A pool that took most of the device at once can only fill what it has."""
    minutes = re.search(r"full in about ([\d.]+) min", only(leak_in_pool(work, slab), "growing")["message"])
    assert float(minutes[1]) == pytest.approx((limit / (16 * MIB) - 65) / 60, abs=0.05)


@pytest.mark.parametrize("failing_size, has_outlook", [(16 * MIB, False), (7 * GIB, False), (20 * GIB, True)])
def test_a_leak_gets_no_time_until_full_once_the_device_has_run_out(work, failing_size, has_outlook):
    leak = only(leak_in_pool(work, 2 * GIB, failing_size, status=1), "growing")
    assert ("full" in leak["message"]) == has_outlook


@pytest.mark.parametrize("size, device, is_full", [(MIB, 0, True), (20 * GIB, 0, False), (MIB, 1, False)])
def test_a_device_is_full_only_if_an_ordinary_request_failed_there(work, size, device, is_full):
    trace = Trace()
    for _ in range(30):
        trace.allocate(100 * MIB, "keep:1")
        trace.free(trace.allocate(MIB, "scratch:1"))
    trace.fail(size, "probe:1", device=device)
    trace.free(trace.allocate(MIB, "scratch:1"))
    trace.write(work.path / "trace.bin")
    assert ("full)" in only(work.json("leaks"), "growing")["message"]) == is_full


@pytest.mark.parametrize("in_use, blame", [(GIB, "elsewhere"), (7 * GIB + 400 * MIB, "demand")])
def test_a_kill_is_not_blamed_on_memory_that_a_pool_only_set_aside(work, in_use, blame):
    trace = Trace(uuids=(1,))
    trace.allocate(7 * GIB + 512 * MIB, "slab:1", BASE)
    trace.pool_allocate("arena", BASE, in_use)
    trace.write(work.path / "trace.bin", synthetic.DIED)
    end = only(work.json("oom"), "sudden-end")
    assert (end["blame"], top(end)["function"]) == (blame, "take")


@pytest.mark.parametrize("leaks, request_size", [(True, 16 * MIB), (False, 16 * MIB), (False, 3 * GIB)])
def test_a_pools_own_limit_is_named_whatever_reached_it(work, leaks, request_size):
    trace = Trace(uuids=(1,))
    trace.allocate(GIB, "slab:1", BASE)
    for index in range(64 if leaks else 1):
        trace.pool_free("arena", trace.pool_allocate("arena", BASE + 16 * MIB * index, MIB, "scratch:1"))
        trace.pool_allocate("arena", BASE + 16 * MIB * index, 16 * MIB if leaks else GIB, "keep:1")
    trace.fail(request_size, "keep:1", kind=synthetic.POOL_BLOCK, pool="arena")
    trace.write(work.path / "trace.bin", status=1)
    fatal = only(work.json("oom", status=1), "fatal")
    said = " ".join(fatal["advice"])
    assert fatal["blame"] == ("leak" if leaks else "demand") and "a limit of its own" in said
    assert ("make it smaller first" in said) == (request_size > GIB)


@pytest.mark.parametrize("used, size, is_doubted",
                         [(768 * MIB, 1900 * MIB, True), (768 * MIB, GIB, True), (400 * MIB, GIB, False)])
def test_a_request_that_would_hardly_have_fitted_may_be_sheer_demand(work, used, size, is_doubted):
    """Each of eight slabs of 1 GiB has `used` bytes in use."""
    trace = Trace(uuids=(1,))
    for index in range(8):
        trace.pool_allocate("arena", trace.allocate(GIB, "slab:1", BASE + 2 * GIB * index), used,
                            f"layer:{index + 1}")
    trace.fail(size, "attend:1", kind=synthetic.POOL_BLOCK, pool="arena")
    trace.write(work.path / "trace.bin", status=1)
    fatal = only(work.json("oom", status=1), "fatal")
    assert fatal["blame"] == "fragmentation"
    assert ("may simply need more" in " ".join(fatal["advice"])) == is_doubted
