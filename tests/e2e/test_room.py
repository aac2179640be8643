"""How many threads and processes fit on a device of 8 GiB."""
import pytest

import synthetic
from harness import GIB, only
from synthetic import Trace


def room(work, *options):
    keys = "worker", "worker_bytes", "shared_bytes", "workers_that_fit"
    entries = work.json("oversub", *options, status=0).get("room", [])
    return [[entry[key] for key in keys] for entry in entries]


def write_jobs(work, jobs):
    for index, job in enumerate(jobs):
        job.wait(1000)
        job.write(work.path / ("trace.bin" if not index else f"trace.bin.p{job.pid}"))


def pooled_job(pid, reserved, used, loaded=0):
    """A loader's thread takes `loaded` bytes of the slab too."""
    job = Trace(pid=pid)
    slab = job.allocate(reserved, "grow:1")
    job.pool_allocate("cache", slab, used)
    if loaded:
        job.pool_allocate("cache", slab + used, loaded, "take:1 load:2", thread="loader")
    return job


def test_a_run_that_fits_is_told_how_many_threads_and_copies_would(work):
    trace = Trace()
    trace.allocate(2 * GIB, "load:1")
    for thread in "ab":
        trace.allocate(GIB // 2, "work:1", thread=thread)
    write_jobs(work, [trace])
    assert room(work) == [["thread", GIB // 2, 2 * GIB, (8 - 2) * 2], ["process", 3 * GIB, 0, 8 // 3]]
    told = "At 512 MiB each, 12 such threads fit on cuda:0, which has 8 GiB, beside 2 GiB that they share."
    assert told in work.report("oversub", status=0).stdout
    assert "fit on" not in work.report("check").stdout and "room" not in work.json("check")


@pytest.mark.parametrize("loaded", [0, GIB // 8])
@pytest.mark.parametrize("reserved", [[3], [3, 1], [1, 3]])
def test_jobs_count_with_all_that_the_largest_ones_pool_reserves(work, reserved, loaded):
    write_jobs(work, [pooled_job(100 * (1 + index), size * GIB, GIB // 2, loaded)
                      for index, size in enumerate(reserved)])
    assert room(work) == [["process", 3 * GIB, 0, 8 // 3]]


@pytest.mark.parametrize("loaded", [0, GIB // 8])
def test_jobs_that_do_not_fit_are_counted_as_jobs_even_with_a_loader_each(work, loaded):
    write_jobs(work, [pooled_job(pid, 3 * GIB, 2 * GIB, loaded) for pid in (100, 200, 300)])
    excess = only(work.json("oversub", status=1), "over-capacity")
    assert [line.split(".")[0] for line in excess["advice"] if "such" in line] == [
        "At 3 GiB each, 2 such processes fit"]


def test_no_room_is_promised_after_lost_events(work):
    trace = Trace()
    trace.allocate(GIB)
    trace.write(work.path / "trace.bin", lost=5)
    assert "room" not in work.json("oversub", status=3)


@pytest.mark.parametrize("recovers", [False, True])
def test_no_room_is_promised_to_a_job_that_died_of_memory(work, recovers):
    trace = Trace()
    trace.allocate(GIB)
    trace.fail(GIB)
    if recovers:
        trace.allocate(GIB)
    trace.write(work.path / "trace.bin", status=int(not recovers))
    assert room(work) == ([["process", 2 * GIB, 0, 4]] if recovers else [])


def test_no_room_is_promised_for_a_stretch_of_the_run(work):
    trace = Trace()
    trace.allocate(GIB)
    trace.mark("loaded")
    trace.allocate(GIB)
    write_jobs(work, [trace])
    assert room(work) == [["process", 2 * GIB, 0, 4]] and room(work, "--from", "loaded") == []


@pytest.mark.parametrize("frees_its_block", [False, True])
def test_a_thread_that_ended_has_left_its_block_and_not_the_slab_that_it_bought(work, frees_its_block):
    trace = Trace()
    trace.allocate(GIB, "load:1")
    slab = trace.allocate(2 * GIB, "grow:1", handle=1 << 40, thread="a")
    block = trace.pool_allocate("cache", slab, GIB // 2, thread="a")
    if frees_its_block:
        trace.pool_free("cache", block, thread="a")
    trace.event(synthetic.THREAD_END, thread="a")
    write_jobs(work, [trace])
    warnings = work.json("oversub", status=0)["warnings"]
    told = [text.split(" that")[0] for text in warnings if "ended" in text]
    assert told == ([] if frees_its_block else ["1 thread ended and left 512 MiB"])
