"""The figures of `ranges`, on traces whose every event is given, against arithmetic."""

import random

import pytest

from harness import MIB, REPORT
from ranged import FOR_PROFILER, OF_PROCESS, Ranged, figures
from synthetic import DIED, HEARTBEAT, THREAD_END
from terminal import Terminal

SLAB = 1 << 40


def table(work, trace, *arguments, **ending):
    trace.write(work.path / "trace.bin", **ending)
    return figures(work.json("ranges", *arguments, status=0))


def test_a_range_includes_those_inside_it(work):
    trace = Ranged()
    trace.allocate(1000)
    trace.push("epoch")
    for size in (10, 30, 20):
        trace.push("batch")
        trace.allocate(1)
        trace.free(trace.allocate(size))
        trace.pop()
    trace.pop()
    assert table(work, trace) == {"epoch": (1, 6, 32, 3), "batch": (3, 6, 31, 3)}
    assert work.json("ranges")["warnings"] == []


def test_what_is_freed_later_was_left_and_what_was_freed_first_makes_room(work):
    trace = Ranged()
    trace.push("load")
    old = trace.allocate(100)
    trace.pop()
    trace.push("reload")
    trace.free(old)
    trace.allocate(130)
    trace.pop()
    assert table(work, trace) == {"load": (1, 1, 100, 100), "reload": (1, 1, 30, 130)}


def test_threads_count_apart_and_a_range_of_the_process_counts_them_all(work):
    trace = Ranged()
    trace.push("job", 7, OF_PROCESS)
    trace.push("produce")
    trace.push("consume", thread="other")
    for _ in range(5):
        trace.free(trace.allocate(100), thread="other")
    trace.allocate(8, thread="other")
    trace.allocate(1000, thread="third")
    trace.pop(thread="other")
    trace.pop()
    trace.pop(7, OF_PROCESS, thread="third")
    assert table(work, trace) == {"job": (1, 7, 1008, 1008), "produce": (1, 5, 100, 0),
                                  "consume": (1, 1, 8, 8)}


def test_a_thread_makes_room_by_freeing_an_older_block_of_another(work):
    trace = Ranged()
    old = trace.allocate(100, thread="loader")
    trace.push("swap")
    trace.free(old)
    trace.allocate(120)
    trace.pop()
    assert table(work, trace) == {"swap": (1, 1, 20, 120)}


def test_processes_share_a_row(work):
    for pid, size in ((100, 10), (200, 70)):
        trace = Ranged(pid=pid)
        trace.push("step")
        trace.allocate(size)
        trace.pop()
        trace.write(work.path / f"{pid}.bin")
    assert figures(work.json("ranges", "100.bin", trace="200.bin")) == {"step": (2, 2, 70, 80)}
    alone = work.json("ranges", "--pid", "100", "100.bin", trace="200.bin")
    assert figures(alone) == {"step": (1, 1, 10, 10)}


def test_a_tensor_and_its_slab_count_once(work):
    trace = Ranged()
    trace.push("all")
    trace.free(trace.allocate(3 * MIB))
    trace.push("first")
    trace.allocate(20 * MIB, "buy:1 main:3", 3 * SLAB)
    trace.allocate(20 * MIB, "buy:1 main:3", SLAB)
    trace.pool_free("pool", trace.pool_allocate("pool", SLAB, MIB))
    trace.pop()
    trace.push("second")
    trace.allocate(20 * MIB, "buy:1 main:3", 2 * SLAB)
    trace.pool_allocate("pool", 2 * SLAB, 2 * MIB)
    trace.free(SLAB)
    trace.pop()
    trace.pop()
    assert table(work, trace) == {"all": (1, 3, 3 * MIB, 2 * MIB), "first": (1, 1, MIB, 0),
                                  "second": (1, 1, 2 * MIB, 2 * MIB)}


def test_a_slab_that_is_divided_late_takes_nothing_from_later_ranges(work):
    trace = Ranged()
    trace.push("all")
    trace.push("set-up")
    trace.allocate(20 * MIB, "buy:1 main:3", SLAB)
    trace.pop()
    trace.push("work")
    trace.pool_allocate("pool", SLAB, MIB)
    trace.pop()
    trace.pop()
    assert table(work, trace) == {"all": (1, 1, MIB, MIB), "set-up": (1, 1, 20 * MIB, 20 * MIB),
                                  "work": (1, 1, MIB, MIB)}


@pytest.mark.parametrize("names_waiter", [True, False])
def test_a_worker_counts_in_the_range_of_the_thread_that_waits(work, names_waiter):
    trace = Ranged()
    trace.push("backward")
    if names_waiter:
        trace.push("unrelated", thread="other")
        trace.event(HEARTBEAT, trace.pid, kind=0, thread="autograd")
    stack = trace.joined("apply:1", "main:9")
    trace.free(trace.allocate(50, stack, thread="autograd"), stack, thread="autograd")
    trace.allocate(20, stack, thread="autograd")
    trace.allocate(1000, "prefetch:1", thread="loader")
    trace.pop()
    assert table(work, trace, end=DIED).items() >= {"backward": (1, 2, 50, 20)}.items()


def test_filters(work):
    trace = Ranged()
    for name, size in (("early", 1), ("middle", 20), ("late", 300)):
        trace.mark(name)
        trace.push("step")
        trace.allocate(size)
        trace.mark(name + " half")
        trace.allocate(1000 * size, device=1)
        trace.pop()
    assert table(work, trace, "--device", "cuda:0") == {"step": (3, 3, 300, 321)}
    assert table(work, trace, "--from", "middle", "--to", "late") == {"step": (1, 2, 20020, 20020)}
    assert table(work, trace, "--at", "middle half") == {"step": (2, 3, 1001, 1021)}
    assert work.json("ranges", "--at", "middle half")["warnings"] == []


def test_a_range_popped_twice_or_never_is_mentioned(work):
    trace = Ranged()
    trace.push("twice")
    trace.pop()
    trace.pop()
    trace.push("never", thread="other")
    trace.allocate(5, thread="other")
    trace.event(THREAD_END, kind=0, thread="other")
    trace.push("fine")
    trace.free(trace.allocate(7))
    trace.pop()
    assert table(work, trace) == {"twice": (1, 0, 0, 0), "never": (1, 1, 5, 5), "fine": (1, 1, 7, 0)}
    document = work.json("ranges")
    assert (document["extra_pops"], document["missing_pops"]) == (1, 1)
    for command in ("ranges", "check"):
        text = work.report(command).stdout
        assert 'after the end of "twice"; was a range popped twice?' in text
        assert 'the range "never" was never popped' in text


def test_a_killed_program_is_not_blamed_for_its_open_ranges(work):
    trace = Ranged()
    trace.push("train")
    trace.allocate(5)
    assert table(work, trace, end=DIED) == {"train": (1, 1, 5, 5)}
    text = work.report("ranges").stdout
    assert "train  (still open)" in text and "never popped" not in text


@pytest.mark.parametrize("seed", range(10))
def test_overlapping_ranges_agree_with_a_plain_count(work, seed):
    """The runs of a process, and those of several NVTX domains on one thread, end in any order."""
    choose, trace, traits = random.Random(seed), Ranged(), OF_PROCESS if seed % 2 else FOR_PROFILER
    live, open_runs, expected = {}, {}, {}
    for number in range(1, 1500):
        action = choose.random()
        if action < 0.12:
            open_runs[number] = {"start": sum(live.values()), "peak": 0, "made": []}
            trace.push(str(number), number, traits)
        elif action < 0.24 and open_runs:
            run = open_runs.pop(key := choose.choice(list(open_runs)))
            expected[str(key)] = (1, len(run["made"]), run["peak"], sum(live.get(h, 0) for h in run["made"]))
            trace.pop(key, traits)
        elif action < 0.6 and live:
            del live[handle := choose.choice(list(live))]
            trace.free(handle)
        else:
            size = choose.randrange(1, 200)
            live[handle := trace.allocate(size)] = size
            for run in open_runs.values():
                run["made"].append(handle)
                run["peak"] = max(run["peak"], sum(live.values()) - run["start"])
    assert len(expected) > 100 and table(work, trace).items() >= expected.items()


def test_100000_names_one_inside_the_other(work):
    trace, count = Ranged(), 100_000
    for depth in range(count):
        trace.push(f"level {depth}")
        trace.allocate(2)
    for _ in range(count):
        trace.pop()
    assert table(work, trace) == {f"level {count - blocks}": (1, blocks, 2 * blocks, 2 * blocks)
                                  for blocks in range(1, count + 1)}
    text = work.report("ranges", status=0).stdout
    assert "level 0\n" in text and "and 99,960 more ranges" in text


def test_a_long_table_keeps_the_hungriest_and_the_leakiest(work):
    trace = Ranged()
    for number in range(500):
        trace.push(f"test_{number}")
        trace.free(trace.allocate(9000 if number == 300 else 1000))
        if number == 400:
            trace.allocate(1)
        trace.pop()
    trace.write(work.path / "trace.bin")
    text = work.report("ranges", status=0).stdout
    assert "test_300\n" in text and "test_400\n" in text and "test_499\n" not in text


def test_names_stay_text_and_no_ranges_is_no_error(work):
    trace = Ranged()
    trace.allocate(1)
    assert table(work, trace) == {} and "No range was recorded" in work.report("ranges").stdout
    trace.push("a\x1b[2Jb\nc")
    trace.pop()
    assert list(table(work, trace)) == ["a\x1b[2Jb\nc"] and "\x1b" not in work.report("ranges").stdout


def test_a_terminal_shows_when_each_range_ran(work):
    """The ranges last for 24 times the pace of the events, which is one column each."""
    trace = Ranged()
    trace.push("first")
    block = trace.allocate(MIB)
    trace.wait(3)
    trace.free(block)
    trace.pop()
    trace.wait(11)
    trace.push("second")
    trace.wait(4)
    trace.pop()
    trace.write(work.path / "trace.bin")
    with Terminal(work, REPORT, "ranges", "trace.bin", LC_ALL="C") as terminal:
        assert terminal.finish() == 0
    lines = [line[48:].rstrip() for line in terminal.screen.display]
    assert lines[2:6] == ["when                      range", "#######                   first",
                          "                  ######  second", " #####                    23 us"]
