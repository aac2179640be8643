"""Which frees after a failure make a `flush-retry`, and which a healthy program makes too."""

import random

import pytest

from harness import GIB, MIB, advice, kinds, only
from synthetic import HOST, Trace, trace_of_script


def judge(work, trace):
    trace.write(work.path / "trace.bin")
    return work.json("check")


@pytest.mark.parametrize("freer, is_collector", [("run_gc", True), ("drop_cached", False)])
def test_memory_that_is_only_collected_when_the_device_is_full(work, freer, is_collector):
    trace = Trace(uuids=(1,))
    dead = []
    for _ in range(400):
        if len(dead) == 30:
            trace.fail(MIB, "new_array:1 main:1")
            while dead:
                trace.free(dead.pop(), f"{freer}:1 new_array:2 main:1")
            dead.append(trace.allocate(MIB, "new_array:3 main:1"))
        else:
            dead.append(trace.allocate(MIB, "new_array:1 main:1"))
    for block in dead:
        trace.free(block)
    document = judge(work, trace)
    first = document["findings"][0]
    assert first["kind"] == "flush-retry" and kinds(document) == ["flush-retry", "recovered"]
    assert ("only collected when the device is full" in first["advice"][0]) == is_collector
    assert ("Collect earlier" in advice(first)) == is_collector


@pytest.mark.parametrize("has_index", [False, True])
@pytest.mark.parametrize("second_size, expected", [(6 * GIB, ["flush-retry"]), (3 * GIB, [])])
def test_a_fallback_to_a_smaller_size_is_no_retry(work, has_index, second_size, expected):
    trace = Trace()
    for _ in range(40):
        earlier = trace.allocate(4 * GIB, "take:1 main:2")
        trace.fail(6 * GIB, "data:1 main:3")
        trace.free(earlier, "drop:1 main:3")
        blocks = [trace.allocate(MIB, "index:1 main:3")] if has_index else []
        for block in *blocks, trace.allocate(second_size, "data:1 main:3"):
            trace.free(block, "drop:1 main:4")
        trace.free(trace.allocate(7 * GIB, "later:1 main:5"))
    assert kinds(judge(work, trace), failing=True) == expected


SERVER = """#include "blocks.h"
enum { PLACES = 64 };
static CUdeviceptr sessions[PLACES];
static void close_session(int place) {
    if (sessions[place])
        cuMemFree(sessions[place]);
    sessions[place] = 0;
}
int main(void) {
    use_device(0);
    for (int tick = 0; tick < 2000; tick++) {
        int place = rand() % PLACES;
        if (sessions[place] && !FREES_ONLY_WHEN_FULL) {
            close_session(place);
        } else if (!sessions[place] && cuMemAlloc(&sessions[place], 64 * MIB) && FREES_ONLY_WHEN_FULL) {
            for (int dead = 0; dead < PLACES; dead++)
                close_session(dead);
            EXPECT(!cuMemAlloc(&sessions[place], 64 * MIB));
        }
    }
    for (int place = 0; place < PLACES; place++)
        close_session(place);
}
"""


@pytest.mark.parametrize("frees_only_when_full, expected", [(True, ["flush-retry"]), (False, [])])
def test_a_full_server_that_turns_requests_away_makes_no_retries(work, frees_only_when_full, expected):
    server = work.compile("server", SERVER, f"-DFREES_ONLY_WHEN_FULL={frees_only_when_full:d}")
    work.trace(server, SIM_CUDA_MEMORY=GIB)
    document = work.json("check")
    assert kinds(document, failing=True) == expected and "recovered" in kinds(document)
    if frees_only_when_full:
        assert "before the device is full" in advice(only(document, "flush-retry"))


@pytest.mark.parametrize("frees_a_kept_block, expected", [(True, ["flush-retry"]), (False, [])])
def test_freeing_a_refused_requests_own_input_is_no_flush(work, frees_a_kept_block, expected):
    trace = Trace(uuids=(1,))
    kept = [trace.allocate(256 * MIB, "keep:1 main:2") for _ in range(20)]
    for request in range(40):
        block = trace.allocate(GIB, "serve:1 main:3")
        if request % 2:
            trace.fail(GIB, "serve:2 main:3")
            if frees_a_kept_block:
                trace.free(kept.pop(), "serve:8 main:3")
        else:
            trace.free(trace.allocate(GIB, "serve:2 main:3"), "serve:3 main:3")
        trace.free(block, "serve:9 main:3" if request % 2 else "serve:4 main:3")
    for block in kept:
        trace.free(block)
    assert kinds(judge(work, trace), failing=True) == expected


@pytest.mark.parametrize("trim_stack", ["flush:1 take:7 main:3", "flush:1 main:4"])
def test_one_trim_does_not_excuse_a_cache_that_flushes_on_a_full_device(work, trim_stack):
    trace = Trace(uuids=(1,))
    for round in range(30):
        cached = [trace.allocate(GIB, "take:5 main:3") for _ in range(8)]
        if round:
            trace.fail(GIB, "take:5 main:3")
        for block in cached:
            trace.free(block, "flush:1 take:7 main:3" if round else trim_stack)
    assert only(judge(work, trace), "flush-retry")["count"] == 28


@pytest.mark.parametrize("quiet_rounds, refusals, expected", [
    (0, 1, ["flush-retry"]), (0, 3, ["flush-retry"]), (0, 10, []), (40, 1, [])])
@pytest.mark.parametrize("has_input", [False, True])
def test_a_server_is_known_by_its_many_refusals_or_by_a_quiet_time(
        work, quiet_rounds, refusals, has_input, expected):
    trace = Trace(uuids=(1,))
    sessions = [trace.allocate(GIB, "open:1 main:3") for _ in range(7)]
    for round in range(500):
        for _ in range(refusals if round >= quiet_rounds else 0):
            inputs = [trace.allocate(MIB, "read:1 main:3")] if has_input else []
            trace.fail(GIB, "open:1 main:3")
            for block in inputs:
                trace.free(block, "refuse:1 main:3")
        trace.free(sessions.pop(0), "close:1 main:4")
        sessions.append(trace.allocate(GIB, "open:1 main:3"))
    for session in sessions:
        trace.free(session, "close:1 main:5")
    assert kinds(judge(work, trace), failing=True) == expected


@pytest.mark.parametrize("retries, expected", [(True, ["flush-retry"]), (False, [])])
def test_a_node_that_admits_jobs_until_one_is_refused_makes_no_retries(work, retries, expected):
    """The twin makes room for the very job that was refused."""
    trace, chance = Trace(uuids=(1,)), random.Random(1)
    running = [trace.allocate(GIB, "admit:1 main:3")]
    for _ in range(60):
        refused, following = (chance.randrange(200, 700) * MIB for _ in range(2))
        trace.fail(refused, "admit:1 main:3")
        trace.free(running.pop(), "finish:1 main:4")
        running.append(trace.allocate(refused if retries else following, "admit:1 main:3"))
    trace.free(running.pop(), "finish:1 main:5")
    assert kinds(judge(work, trace), failing=True) == expected


@pytest.mark.parametrize("evictions, pitch, first_block", [(8, 1, 0), (1, 1.2, 0), (1, 1, 2 * GIB)])
def test_a_retry_may_follow_small_evictions_gain_a_pitch_or_begin_with_a_larger_block(
        work, evictions, pitch, first_block):
    trace = Trace(uuids=(1,))
    for _ in range(20):
        for block in [trace.allocate(MIB, "tile:1 main:2") for _ in range(evictions)]:
            trace.fail(GIB, "scratch:1 main:3")
            trace.free(block, "evict:1 main:3")
        blocks = [trace.allocate(first_block, "input:1 main:3")] if first_block else []
        for block in *blocks, trace.allocate(int(GIB * pitch), "scratch:1 main:3"):
            trace.free(block, "done:1 main:5")
    assert kinds(judge(work, trace), failing=True) == ["flush-retry"]


@pytest.mark.parametrize("buffers", [2, 6])
@pytest.mark.parametrize("load", [0.25, 0.5, 1])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("ends_sessions, expected", [(True, []), (False, ["flush-retry"])])
def test_undoing_a_half_made_session_is_no_flush(work, ends_sessions, seed, load, buffers, expected):
    """The twin keeps the sessions that are over until a request is refused."""
    trace, chance, sessions = Trace(uuids=(1,)), random.Random(seed), []

    def end_sessions(tick, stack):
        for session in [session for session in sessions if session[0] <= tick]:
            sessions.remove(session)
            for block in session[1]:
                trace.free(block, stack)

    for tick in range(1000):
        if ends_sessions:
            end_sessions(tick, "close:1 main:2")
        if chance.random() > load:
            continue
        is_full = len(sessions) == 8
        blocks = [trace.allocate(40 * MIB, "open:1 main:3") for _ in range(buffers - is_full)]
        if not is_full:
            sessions.append((tick + chance.randrange(10, 60), blocks))
            continue
        trace.fail(40 * MIB, "open:1 main:3")
        for block in blocks:
            trace.free(block, "open:5 main:3")
        if not ends_sessions:
            end_sessions(2000, "close:1 main:4")
    end_sessions(2000, "close:1 main:9")
    assert kinds(judge(work, trace), failing=True) == expected


@pytest.mark.parametrize("size, frame_line, expected", [
    (128 * MIB, 2, []), (200 * MIB, 2, []), (128 * MIB, 4, ["flush-retry"])])
def test_a_workspace_that_never_fits_is_not_retried_by_the_next_frame(work, size, frame_line, expected):
    """The twin drops its last block, and then asks again on a later line."""
    trace = Trace(uuids=(1,))
    for _ in range(50):
        frame = trace.allocate(size, f"main:{frame_line}")
        trace.fail(128 * MIB, "convolve:1 main:3")
        trace.free(frame, "main:5")
    assert kinds(judge(work, trace), failing=True) == expected


@pytest.mark.parametrize("files", [4, 5, 9, 12, 40])
@pytest.mark.parametrize("activations", [32 * MIB, 480 * MIB])
def test_halving_a_batch_is_no_retry_however_often_it_is_done(work, files, activations):
    trace = Trace(uuids=(1,))
    for _ in range(files):
        whole = trace.allocate(2 * activations, "run:1 main:3")
        trace.fail(32 * MIB, "run:2 main:3")
        trace.free(whole, "run:3 main:3")
        for block in trace.allocate(activations, "run:1 main:3"), trace.allocate(16 * MIB, "run:2 main:3"):
            trace.free(block, "run:4 main:3")
    assert kinds(judge(work, trace), failing=True) == []


@pytest.mark.parametrize("scratch", [MIB, 16 * MIB, GIB])
@pytest.mark.parametrize("evicts, expected", [(True, ["flush-retry"]), (False, [])])
def test_a_frame_that_is_run_again_retries_whatever_its_own_scratch_takes(work, scratch, evicts, expected):
    """The twin's second try succeeds because another process has made room."""
    trace = Trace(uuids=(1,))
    tiles = [trace.allocate(16 * MIB, "frame:2 main:3") for _ in range(10)]
    for _ in range(40):
        block = trace.allocate(scratch, "frame:1 main:3")
        trace.fail(16 * MIB, "frame:2 main:3")
        trace.free(block, "frame:4 main:3")
        if evicts:
            trace.free(tiles.pop(0), "main:4")
        block = trace.allocate(scratch, "frame:1 main:3")
        tiles.append(trace.allocate(16 * MIB, "frame:2 main:3"))
        trace.free(block, "frame:4 main:3")
        if not evicts:
            trace.free(tiles.pop(0), "main:5")
        trace.free(trace.allocate(512, "show:1 main:6"))
    for block in tiles:
        trace.free(block)
    assert kinds(judge(work, trace), failing=True) == expected


@pytest.mark.parametrize("freer, expected, blame", [
    ("collect_garbage", ["flush-retry"], "collector"), ("consume", [], "demand")])
def test_a_collector_on_another_thread_makes_room_and_a_consumer_does_not(work, freer, expected, blame):
    trace = Trace(uuids=(1,))
    for _ in range(10):
        blocks = [trace.allocate(2 * GIB, "new_array:1 main:1") for _ in range(4)]
        trace.fail(2 * GIB, "new_array:1 main:1")
        for block in blocks:
            trace.free(block, f"{freer}:1 worker:2", thread="worker")
    document = judge(work, trace)
    assert (kinds(document, failing=True), only(document, "recovered")["blame"]) == (expected, blame)


def test_a_pitch_does_not_hide_a_retry(work):
    work.trace(work.compile("app", """
        #include "blocks.h"
        int main(void) {
            CUdeviceptr images[100];
            size_t pitch, count = 0;
            use_device(0);
            for (int i = 0; i < 100; i++, count++)
                while (cuMemAllocPitch(&images[count], &pitch, 640, 100 * KIB, 4))
                    while (count)
                        cuMemFree(images[--count]);
            while (count)
                cuMemFree(images[--count]);
        }"""), SIM_CUDA_MEMORY=GIB)
    assert only(work.json("check", status=1), "flush-retry")["count"] == 9


@pytest.mark.parametrize("second_flush, causes", [("flush:1 main:9", 1), ("drop_fonts:1 main:9", 2)])
def test_the_retries_that_one_flush_serves_are_one_cause(work, second_flush, causes):
    trace = Trace(uuids=(1,))
    for round in range(20):
        caller, flush = ("draw:1 main:3", second_flush) if round % 2 else ("load:1 main:2", "flush:1 main:9")
        cached = [trace.allocate(MIB, "keep:1 main:1") for _ in range(3)]
        trace.fail(GIB, caller)
        for block in cached:
            trace.free(block, flush)
        trace.free(trace.allocate(GIB, caller), "done:1 main:5")
    failing = [finding for finding in judge(work, trace)["findings"] if finding["fails"]]
    assert (len(failing), sum(not finding["caused_by"] for finding in failing)) == (2, causes)


@pytest.mark.parametrize("statement, is_collector", [("gc.collect()", True), ("jobs.clear()", False)])
def test_a_script_that_collects_when_it_is_refused_is_told_to_break_its_cycle(work, statement, is_collector):
    trace = trace_of_script(work.path / "job.py", f"Job()\n{statement}\n")
    in_use = trace.allocate(MIB, "main:1")
    for _ in range(10):
        dead = [trace.allocate(MIB, "main:1") for _ in range(20)]
        trace.fail(MIB, "main:1")
        for block in dead:
            trace.free(block, "main:2")
    trace.free(in_use)
    document = judge(work, trace)
    (cause,) = (finding for finding in document["findings"] if not finding["caused_by"])
    assert ("sawtooth" in kinds(document)) == ("reference cycle" in advice(cause)) == is_collector


@pytest.mark.parametrize("second_try, expected", [
    ({}, ["flush-retry"]), ({"device": 1}, []), ({"flags": HOST}, [])])
def test_a_fallback_to_other_memory_is_no_retry(work, second_try, expected):
    trace = Trace()
    for _ in range(30):
        kept = [trace.allocate(MIB, "keep:1 main:2") for _ in range(2)]
        trace.fail(GIB, "job:1 main:3")
        for block in kept:
            trace.free(block, "job:2 main:3")
        trace.free(trace.allocate(GIB, "job:3 main:3", **second_try), "job:4 main:3")
    assert kinds(judge(work, trace), failing=True) == expected


@pytest.mark.parametrize("buffer_flags, expected", [(HOST, ["flush-retry"]), (0, [])])
def test_making_a_host_buffer_for_what_is_evicted_does_not_hide_the_retry(work, buffer_flags, expected):
    """The twin goes on with other work on the device, and a page ends by itself meanwhile."""
    trace = Trace(uuids=(1,))
    pages = [trace.allocate(GIB, "page:1 main:3") for _ in range(7)]
    for _ in range(30):
        trace.fail(GIB, "page:1 main:3")
        buffer = trace.allocate(MIB, "spill:1 main:4", flags=buffer_flags)
        trace.free(pages.pop(0), "spill:2 main:4")
        pages.append(trace.allocate(GIB, "page:1 main:3"))
        trace.free(buffer, "written:1 main:5")
    for page in pages:
        trace.free(page)
    assert kinds(judge(work, trace), failing=True) == expected


@pytest.mark.parametrize("drops_cached_block, expected", [(True, ["flush-retry"]), (False, [])])
def test_a_slower_method_that_asks_for_as_much_is_no_retry(work, drops_cached_block, expected):
    trace = Trace(uuids=(1,))
    cached = [trace.allocate(MIB, "keep:1 main:2") for _ in range(30 * drops_cached_block)]
    for _ in range(30):
        block = trace.allocate(5 * GIB, "sort_fast:1 main:3")
        trace.fail(5 * GIB, "sort_fast:2 main:3")
        trace.free(block, "sort_fast:3 main:3")
        if drops_cached_block:
            trace.free(cached.pop(), "evict:1 main:4")
        trace.free(trace.allocate(5 * GIB, "sort_in_place:1 main:5"), "sort_in_place:2 main:5")
    assert kinds(judge(work, trace), failing=True) == expected


@pytest.mark.parametrize("dropped, expected", [(1, ["flush-retry"]), (8, [])])
def test_a_cache_is_excused_only_if_it_drops_a_fair_part_of_its_entries_by_itself(work, dropped, expected):
    trace = Trace(uuids=(1,))
    for _ in range(50):
        entries = [trace.allocate(MIB, "insert:1 main:2") for _ in range(20)]
        for _ in range(dropped):
            trace.free(entries.pop(), "invalidate:1 main:3")
        entries.append(trace.allocate(MIB, "insert:1 main:2"))
        trace.fail(MIB, "insert:1 main:2")
        for entry in entries:
            trace.free(entry, "flush:1 main:4")
    assert kinds(judge(work, trace), failing=True) == expected


@pytest.mark.parametrize("evicts, expected", [(True, ["flush-retry"]), (False, [])])
def test_a_pass_that_always_fails_is_not_retried_by_the_first_layer_of_the_next(work, evicts, expected):
    trace = Trace(uuids=(1,))
    cached = [trace.allocate(MIB, "keep:1 main:2") for _ in range(30 * evicts)]
    for _ in range(30):
        blocks = [trace.allocate(MIB, "input:1 main:3")]
        blocks += [trace.allocate(GIB, "layer:1 main:4") for _ in range(7)]
        trace.fail(GIB, "layer:1 main:4")
        for block in blocks + [cached.pop() for _ in range(evicts)]:
            trace.free(block, "main:5")
    assert kinds(judge(work, trace), failing=True) == expected
