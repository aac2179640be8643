"""Lines that free their blocks as they go, and still hold ever more. Each case is beside its twin."""

import collections
import math

import pytest

from harness import MIB, advice, kinds, only
from synthetic import DIED, EXITED, NATIVE, PYTHON_CODE, Trace
from test_growth import check, free_all, in_a_row, working
from test_growth_evidence import AT_EXIT


def with_hooks(trace, requests=60, most_hooks=math.inf, size_of=lambda hook: MIB):
    """Each request adds a hook, and every hook replaces its own block."""
    tapped = {}
    for request in range(requests):
        for hook in range(min(request + 1, most_hooks)):
            old, tapped[hook] = tapped.get(hook), trace.allocate(size_of(hook), "tap:1 main:5")
            free_all(trace, [old] if old else [])
    return tapped.values()


def with_longer_work(trace, size=MIB):
    """Each request needs one more block than the last, whose blocks it frees first."""
    blocks = []
    for request in range(60):
        free_all(trace, blocks)
        blocks = in_a_row(trace, request + 1, "tap:1 main:5", lambda _: size)
    return blocks


def with_copies(trace, longest=math.inf, stack="tap:1 main:5"):
    """Each request copies the whole list, drops the old one, and adds a block."""
    blocks = []
    for request in range(60):
        old, blocks = blocks, in_a_row(trace, min(request + 1, longest), stack)
        free_all(trace, old)
        trace.free(trace.allocate(MIB, "answer:1 main:6"))
    return blocks


def through_a_queue(trace, moves):
    queue = collections.deque()
    for joins in moves:
        if joins:
            queue += in_a_row(trace, 1, "tap:1 main:5")
        elif queue:
            trace.free(queue.popleft())
    return queue


ONE_MORE = [True, False] * 14 + [True]


@pytest.mark.parametrize(
    "program, freer, expected",
    [
        (with_hooks, AT_EXIT, ["growing"]),
        (lambda t: with_hooks(t, requests=128), None, ["growing"]),
        (lambda t: with_hooks(t, requests=120), None, ["held"]),
        (lambda t: with_hooks(t, size_of=lambda hook: MIB + hook), AT_EXIT, ["accumulating"]),
        (with_hooks, "main:9", []),
        (lambda t: with_hooks(t, most_hooks=54), AT_EXIT, ["accumulating"]),
        (lambda t: with_hooks(t, most_hooks=35), AT_EXIT, []),
        (with_copies, AT_EXIT, ["accumulating"]),
        (lambda t: with_copies(t, longest=45), AT_EXIT, []),
        (with_longer_work, AT_EXIT, ["accumulating"]),
        (lambda t: with_longer_work(t, 512), AT_EXIT, []),
        (lambda t: through_a_queue(t, ONE_MORE * 60), AT_EXIT, ["accumulating"]),
        (lambda t: through_a_queue(t, ONE_MORE * 60 + [False, True] * 400), AT_EXIT, ["accumulating"]),
        (lambda t: through_a_queue(t, [move for length in range(60) for move in
                                       [False, False, True, True] * (length // 2) + [True]]),
         AT_EXIT, ["accumulating"]),
    ],
)
def test_a_line_grows_if_each_round_replaces_its_blocks_and_adds_more(work, program, freer, expected):
    def ending(trace):
        blocks = program(trace)
        free_all(trace, blocks if freer else [], freer)

    document = check(work, ending, EXITED if freer else DIED)
    found = [finding for finding in document["findings"] if finding["kind"] not in ("churn", "sudden-end")]
    assert [finding["kind"] for finding in found] == expected
    assert all(("a hook" if f["fails"] else "kept rising") in advice(f) for f in found)
    assert all("bytes_per_second" not in finding for finding in found)


def with_loaders(trace, count=12, depth=5, drains=False, steps_a_batch=3):
    """Each epoch has a thread of its own, which keeps a queue full for the main one."""
    left = []
    for loader in map(str, range(count)):
        queue = in_a_row(trace, depth, "fetch:1", thread=loader)
        for _ in range(5):
            working(trace, steps_a_batch)
            trace.free(queue.pop(0))
            queue += in_a_row(trace, 1, "fetch:1", thread=loader)
        free_all(trace, queue if drains else [])
        left += [] if drains else queue
    return left


def with_lasting_loaders(trace):
    """They all begin together, and run out of work one after another."""
    queues = [in_a_row(trace, 5, "fetch:1", thread=str(loader)) for loader in range(12)]
    for finished in range(12):
        working(trace, 30)
        for loader, queue in list(enumerate(queues))[finished:]:
            trace.free(queue.pop(0))
            queue += in_a_row(trace, 1, "fetch:1", thread=str(loader))
    return sum(queues, [])


@pytest.mark.parametrize(
    "program, expected",
    [
        (with_loaders, [("growing", 60)]),
        (lambda t: with_loaders(t, drains=True), []),
        (lambda t: with_loaders(t, count=4), []),
        (lambda t: with_loaders(t, depth=1), []),
        (lambda t: with_loaders(t, steps_a_batch=0), [("accumulating", 60)]),
        (lambda t: (with_loaders(t), working(t, 300))[0], [("accumulating", 60)]),
        (with_lasting_loaders, []),
    ],
)
def test_queues_that_abandoned_threads_leave_full_are_growth(work, program, expected):
    document = check(work, lambda trace: free_all(trace, program(trace), AT_EXIT))
    found = [finding for finding in document["findings"] if finding["kind"] != "churn"]
    assert [(finding["kind"], finding["count"]) for finding in found] == expected
    assert all("never ended" in advice(finding) for finding in found if finding["fails"])


@pytest.mark.parametrize("count, fails", [(24, ["growing"]), (16, [])])
def test_a_killed_process_needs_more_abandoned_threads(work, count, fails):
    assert kinds(check(work, lambda trace: with_loaders(trace, count), DIED), failing=True) == fails


@pytest.mark.parametrize("package, function, is_told", [
    ("torchmetrics", "update", True), ("torchmetrics", "compute", False), ("metrics", "update", False)])
def test_a_metric_that_gathers_is_to_be_reset(work, package, function, is_told):
    def program(trace):
        place = PYTHON_CODE, function, f"/site-packages/{package}/metric.py"
        trace.define(trace.places, "copy", 5, lambda: place)
        free_all(trace, with_copies(trace, stack="copy:1 main:5"), AT_EXIT)

    assert ("reset()" in advice(only(check(work, program), "accumulating"))) == is_told


@pytest.mark.parametrize("language, caller, is_advised", [
    (PYTHON_CODE, "__init__", True), (PYTHON_CODE, "answer", False), (NATIVE, "__init__", False)])
def test_a_cycle_is_suspected_only_of_blocks_that_a_python_object_holds(work, language, caller, is_advised):
    trace = Trace(uuids=(1,), language=language)
    with_copies(trace, stack=f"take:1 {caller}:3 main:5")
    trace.write(work.path / "trace.bin", DIED)
    said = " ".join(map(advice, work.json("leaks")["findings"]))
    assert "kept rising" in said and ("gc.collect()" in said) == is_advised


@pytest.mark.parametrize("moves, is_queue", [(([True] * 9 + [False]) * 40, True), ([True] * 300, False)])
def test_a_leak_whose_oldest_blocks_are_freed_may_be_a_queue(work, moves, is_queue):
    leak = only(check(work, lambda trace: through_a_queue(trace, moves), EXITED), "growing")
    assert ("bound its length" in advice(leak)) == is_queue


def test_a_leak_beside_blocks_that_are_freed_young_is_no_queue(work):
    def swapping(trace):
        first = in_a_row(trace, 20, "tap:1 main:5")
        for step in range(100):
            in_a_row(trace, 5, "tap:1 main:5")
            free_all(trace, first if step == 2 else in_a_row(trace, 1, "tap:1 main:5"))

    assert "queue" not in advice(only(check(work, swapping, EXITED), "growing"))
