"""Each rule at its edges, on written traces, at two speeds a hundredfold apart."""

import signal

import pytest

import synthetic
from harness import GIB, MIB, kinds, only, top
from synthetic import DIED, EXITED, Trace


def leak_loop(trace, steps=50):
    for _ in range(steps):
        trace.allocate(MIB, "keep:1 main:5")
        trace.free(trace.allocate(2 * MIB, "scratch:1 main:6"))
        trace.wait(10)


def collections(rounds, freeing, callers=("main:1",), workers=3):
    def program(trace):
        ballast, cached = trace.allocate(GIB, "load:1"), trace.allocate(MIB, "get:5 main:1", thread="other")
        for step in range(rounds):
            caller, thread = callers[step % len(callers)], f"worker-{step % workers}"
            trace.free(cached, f"{freeing} {caller}", thread=thread)
            cached = trace.allocate(MIB, f"get:5 {caller}", thread=thread)
        trace.free(cached)
        trace.free(ballast)

    return program


def trim_every_step(trace):
    for _ in range(50):
        trace.free(trace.allocate(MIB, "get:5 main:1"), "release_cached_blocks:3 emptyCache:2 main:2")


def retries(rounds):
    def program(trace):
        cached = trace.allocate(MIB, "get:5")
        for step in range(rounds):
            trace.fail(MIB + step, "get:5")
            trace.free(cached, "get:6")
            cached = trace.allocate(MIB + step, "get:5")
        trace.free(cached)

    return program


def ramps(thread):
    def program(trace):
        for _ in range(5):
            for block in [trace.allocate(MIB, "forward:1") for _ in range(16)]:
                trace.free(block, "backward:1", thread=thread)

    return program


def peaks_apart(alive_together):
    def program(trace):
        for thread in "ab":
            trace.free(trace.allocate(5 * GIB, thread=thread), thread=thread)
            if not alive_together:
                trace.event(synthetic.THREAD_END, thread=thread)

    return program


def crowd(devices):
    def program(trace):
        for block in [trace.allocate(MIB, thread=str(n), device=n % devices) for n in range(4)]:
            trace.free(block)

    return program


CASES = {
    "a named collector": (collections(20, "collect:9 get:4"), EXITED, ["gc-loop"]),
    "a step that cleans up after itself": (collections(50, "collect:9 get:6"), EXITED, []),
    "a function that collects results": (collections(50, "collect_results:9 get:4", workers=1), EXITED, []),
    "too few collections": (collections(19, "collect:9 get:4"), EXITED, []),
    "a nameless collector": (collections(40, "f:9 get:4", ("main:1", "main:2")), EXITED, ["gc-loop"]),
    "a plain resize": (collections(150, "f:9 get:4", workers=1), EXITED, ["churn"]),
    "the program's own trim": (trim_every_step, EXITED, []),
    "five retries": (retries(5), EXITED, ["flush-retry", "recovered"]),
    "four retries": (retries(4), EXITED, ["recovered"]),
    "a finalizer": (ramps("finalizer"), EXITED, ["sawtooth"]),
    "forward and backward": (ramps("main"), EXITED, []),
    "peaks that miss": (peaks_apart(True), EXITED, ["latent"]),
    "threads in turn": (peaks_apart(False), EXITED, []),
    "all on one device": (crowd(1), EXITED, ["imbalance"]),
    "spread over devices": (crowd(2), EXITED, []),
}


@pytest.mark.parametrize("pace", [1000, 100_000])
@pytest.mark.parametrize("name", CASES)
def test_kinds(work, name, pace):
    program, end, expected = CASES[name]
    # Two devices would make every crowd of threads an imbalance.
    trace = Trace(pace=pace, uuids=(1, 2) if "device" in name else (1,))
    program(trace)
    trace.write(work.path / "trace.bin", end)
    assert kinds(work.json("check")) == expected


def crowded_job(work, failing):
    """Three threads of 2 GiB beside 1 GiB of the main thread's, and another process."""
    trace, neighbour = Trace(uuids=(1,)), Trace(pid=200, uuids=(1,))
    neighbour.allocate(GIB // 2, "neighbour:1")
    neighbour.wait(1000)
    trace.wait(10)
    trace.allocate(GIB, "load:1")
    for thread in "abc":
        trace.allocate(2 * GIB, "work:1", thread=thread)
    trace.event(synthetic.THREAD_END, thread="a")
    if failing:
        trace.fail(2 * GIB, "work:1", thread="d")
    trace.write(work.path / "trace.bin", status=int(failing))
    neighbour.write(work.path / "trace.bin.p200")


def test_a_fatal_request_counts_as_demand(work):
    crowded_job(work, failing=True)
    excess = only(work.json("oversub", status=1), "over-capacity")
    assert excess["bytes"] == 9.5 * GIB and excess["threads_that_fit"] == (8 - 1.5) // 2
    assert [(t["name"], t["bytes"] / GIB, t["ended"]) for t in excess["threads"][:4]] == [
        (n, 2, n == "a") for n in "abcd"
    ]
    fatal = only(work.json("oom", status=1), "fatal")
    assert (fatal["bytes"], fatal["blame"], fatal["other_processes_bytes"]) == (2 * GIB, "demand", GIB // 2)
    assert [(top(r)["function"], r["bytes"] / GIB) for r in fatal["related"]] == [
        ("work", 6),
        ("load", 1),
        ("neighbour", 0.5),
    ]


def test_capacity_and_thread_budget(work):
    crowded_job(work, failing=False)
    assert kinds(work.json("oversub", "--thread-budget", "2G", "--capacity", "7.5G", status=0)) == []
    assert only(work.json("oversub", "--capacity", "7 GiB", status=1), "over-capacity")["bytes"] == 7.5 * GIB
    assert only(work.json("oversub", "--thread-budget", "1.5G", status=1), "thread-budget")["count"] == 3


@pytest.mark.parametrize(
    "stack, held, blame",
    [("DefaultMemoryManager::alloc:1", 7, "cache"), ("load:1", 7, "demand"), ("load:1", 1, "elsewhere")],
)
def test_blame(work, stack, held, blame):
    trace = Trace()
    trace.allocate(held * GIB, stack)
    trace.fail(2 * GIB)
    trace.write(work.path / "trace.bin")
    assert only(work.json("oom", status=1), "fatal")["blame"] == blame


def test_a_death_with_no_failed_call(work):
    trace = Trace()
    trace.allocate(8 * GIB, "load:1")
    trace.write(work.path / "trace.bin", DIED)
    (finding,) = work.json("oom", status=3)["findings"]
    assert (finding["kind"], finding["blame"], top(finding["related"][0])["function"]) == (
        "sudden-end",
        "demand",
        "load",
    )


@pytest.mark.parametrize("carries_on", [False, True])
def test_a_kill_that_follows_a_failure_is_told_with_it(work, carries_on):
    trace = Trace()
    trace.allocate(GIB, "load:1")
    scratch = trace.allocate(MIB, "scratch:1")
    trace.fail(9 * GIB)
    if carries_on:
        trace.free(scratch)
    trace.write(work.path / "trace.bin", DIED, status=-9)
    document = work.json("oom", status=3)
    assert kinds(document, failing=False) == ["recovered"] * carries_on + ["sudden-end"]
    assert only(document, "sudden-end")["bytes"] == (GIB if carries_on else 9 * GIB)
    text = work.report("oom", status=3).stdout
    assert ("was killed after it ran out of memory" in text) != carries_on
    assert ("last call before the process was killed" in text) != carries_on
    assert ("GPU memory is unlikely to be the cause" in text) == carries_on


@pytest.mark.parametrize(
    "signal_name, kind",
    [("SIGABRT", "fatal"), ("SIGSEGV", "fatal"), (None, "fatal"), ("SIGINT", "sudden-end"),
     ("SIGHUP", "sudden-end"), ("SIGUSR1", "sudden-end"), ("SIGXCPU", "sudden-end")],
)
def test_a_failure_is_not_fatal_if_a_signal_from_outside_ended_the_process(work, signal_name, kind):
    trace = Trace()
    trace.allocate(GIB, "load:1")
    trace.fail(9 * GIB)
    trace.write(work.path / "trace.bin", DIED, status=-signal.Signals[signal_name] if signal_name else 0)
    (finding,) = work.json("oom", status=1 if kind == "fatal" else 3)["findings"]
    assert finding["kind"] == kind
    assert ("the trace lacks the signal" in " ".join(finding["advice"])) == (signal_name is None)


@pytest.mark.parametrize("full", [0, 1])
def test_growth_is_told_in_the_sizes_of_the_device_that_was_full(work, full):
    trace = Trace()
    for device in 0, 1:
        row, cache = (50 if device == full else 10) * MIB, None
        for rows in range(1, 101):
            larger = trace.allocate(rows * row, "append:1 main:1", device=device, thread=f"worker{device}")
            if cache:
                trace.free(cache, thread=f"worker{device}")
            cache = larger
    trace.fail(101 * 50 * MIB, "append:1 main:1", device=full, thread=f"worker{full}")
    trace.write(work.path / "trace.bin", status=1)
    assert "grew from 50 MiB to 4.88 GiB" in work.report("oom", status=1).stdout


def test_what_lost_events_could_explain_does_not_fail(work):
    trace = Trace()
    leak_loop(trace)
    trace.fail(MIB)
    trace.write(work.path / "trace.bin", lost=5)
    assert kinds(work.json("check", status=3), failing=False) == ["fatal", "growing"]


def test_hosts_merge_by_site_and_keep_their_devices(work):
    for pid, host in (1, "left"), (2, "right"):
        trace = Trace(pid=pid, host=host, uuids=(1,))
        trace.allocate(5 * GIB, "keep:1")
        trace.write(work.path / host)
    (finding,) = work.json("check", trace=".", status=1)["findings"]
    assert (finding["kind"], finding["bytes"], finding["devices"]) == (
        "unfreed",
        10 * GIB,
        ["cuda:0", "cuda:1"],
    )
    assert work.totals("--pid", 2, trace=".")["allocations"] == 1


def rows_by_site(work, *stacks):
    trace = Trace()
    for index, stack in enumerate(stacks):
        trace.allocate((len(stacks) - index) * GIB, stack)
    trace.write(work.path / "trace.bin", DIED)
    text = work.report("oom", status=3).stdout
    rows = text.partition("by site:\n")[2].partition("  by thread:")[0].splitlines()
    return [row.partition("GiB  ")[2].replace("/src/", "").replace("src/", "") for row in rows]


def test_a_holders_row_names_the_caller_beyond_a_chain_of_constructors(work):
    chain = "Array.<init>:1 Array.<init>:2 "
    assert rows_by_site(work, chain + "load:3", chain + "train:4", "make:5 load:6 main:7") == [
        "Array.<init> (app.c:1) < load (app.c:3)",
        "Array.<init> (app.c:1) < train (app.c:4)",
        "make (app.c:5) < load (app.c:6)",
    ]


@pytest.mark.parametrize(
    "function, shown",
    [
        ("Map<int, std::pair<int, int> >::add(std::function<void (int)> const&) const", "Map::add"),
        ("(anonymous namespace)::work(int)::{lambda(int)#1}::operator()(int) const",
         "work::{lambda#1}::operator()"),
        ("Stream::operator<<(Image const&)", "Stream::operator<<"),
        ("Handle::operator->() const", "Handle::operator->"),
        ("main.(*Model).Load", "main.(*Model).Load"),
        ("<app::Grid as core::clone::Clone>::clone", "<app::Grid as core::clone::Clone>::clone"),
    ],
)
def test_a_holders_row_leaves_out_parameters_and_template_arguments(work, function, shown):
    assert rows_by_site(work, (f"{function}:1", "serve(int):2")) == [f"{shown} (app.c:1) < serve (app.c:2)"]


@pytest.mark.parametrize("is_refused", [False, True])
def test_peaks_that_missed_each_other_by_a_refusal_did_not_fit(work, is_refused):
    trace = Trace(uuids=(1,))
    first = trace.allocate(5 * GIB, thread="a")
    if is_refused:
        trace.fail(5 * GIB, thread="b")
    trace.free(first, thread="a")
    trace.free(trace.allocate(5 * GIB, thread="b"), thread="b")
    trace.write(work.path / "trace.bin")
    assert ("It fitted" in only(work.json("oversub"), "latent")["advice"][0]) != is_refused


def test_a_sudden_end_names_the_line_that_holds_most_by_all_its_calls(work):
    trace = Trace(uuids=(1,))
    trace.allocate(3 * MIB, "main:1")
    trace.allocate(2 * MIB, "main:2")
    trace.event(synthetic.CREATE, GIB, 2 * MIB, "main:2", device=1, call=synthetic.POOL_ALLOC)
    trace.write(work.path / "trace.bin", DIED)
    assert top(only(work.json("oom"), "sudden-end"))["line"] == 2
