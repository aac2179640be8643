"""PyTorch snapshots as input. tests/frameworks has those that PyTorch itself wrote."""
import collections
import gzip
import lzma
import os
import pickle
import subprocess

import pytest

from harness import GIB, KIB, MIB, REPORT, kinds, only, top
from pictured import HOSTILE
from snapshots import Snapshot, frames

BASE = 0x7F00_0000_0000
MODULE = "<module> /home/me/train.py:30"
BACKWARD = ("_make_grads /env/site-packages/torch/autograd/__init__.py:220",
            "backward /env/site-packages/torch/autograd/__init__.py:340",
            "backward /env/site-packages/torch/_tensor.py:620", "<module> /home/me/train.py:33")


def loop(leaks, **options):
    """In one segment of 64 MiB, 8 MiB of weights that are older than the history. Each of 40 rounds then
    makes a temporary of 4 MiB and a result of 64 KiB, which it keeps if it `leaks`."""
    snapshot = Snapshot(**options)
    snapshot.recorded = False
    snapshot.add_segment(BASE, 64 * MIB)
    snapshot.allocate(BASE, 8 * MIB)
    snapshot.recorded = True
    for step in range(40):
        scratch = snapshot.allocate(BASE + 8 * MIB, 4 * MIB, "forward /home/me/train.py:12", MODULE)
        result = snapshot.allocate(BASE + 32 * MIB + step * 64 * KIB, 64 * KIB,
                                   "keep /home/me/train.py:20", MODULE)
        snapshot.free(scratch)
        if not leaks:
            snapshot.free(result)
    return snapshot


def pool(work, *options, trace="trace.bin"):
    [row] = work.json("summary", *options, trace=trace, status=0)["pools"]
    assert row["name"] == "PyTorch"
    return [row[key] for key in ("allocations", "peak_used_bytes", "used_bytes", "reserved_bytes")]


def refusal(work, data):
    (work.path / "bad.pickle").write_bytes(data)
    result = work.report("check", trace="bad.pickle", status=2, timeout=20)
    assert result.stdout == "" and "bad.pickle" in result.stderr
    return result.stderr


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_every_protocol_gives_the_same_figures(work, protocol):
    loop(leaks=True).write(work.path / "trace.bin", protocol)
    assert pool(work) == [80, 12 * MIB + 40 * 64 * KIB, 8 * MIB + 40 * 64 * KIB, 64 * MIB]


@pytest.mark.parametrize("has_times", [True, False])
def test_a_leak_fails_on_its_line_and_its_twin_passes(work, has_times):
    loop(leaks=False, has_times=has_times).write(work.path / "trace.bin")
    assert kinds(work.json("check", status=0), failing=True) == []
    loop(leaks=True, has_times=has_times).write(work.path / "trace.bin")
    leak = only(work.json("check", status=1), "growing")
    assert (leak["bytes"], top(leak)["file"], top(leak)["line"]) == (40 * 64 * KIB, "/home/me/train.py", 20)
    assert ("/s" in leak["message"]) == has_times


@pytest.mark.parametrize("kept, rounds, status", [(60, 6, 3), (2, 6, 0), (60, 30, 1), (20, 30, 0)])
def test_a_history_that_is_too_short_for_a_leak_is_not_clean(work, kept, rounds, status):
    """Of 60 rounds, the history has the last few. The line keeps its latest tensors."""
    snapshot = Snapshot()
    snapshot.recorded = False
    snapshot.add_segment(BASE, 128 * MIB)
    snapshot.recorded = True
    for step in range(60):
        if step == 60 - rounds:
            snapshot.history.clear()
        scratch = snapshot.allocate(BASE, 4 * MIB, "forward /home/me/train.py:12", MODULE)
        snapshot.allocate(BASE + (8 + step) * MIB, MIB, "keep /home/me/train.py:20", MODULE)
        snapshot.free(scratch)
        if step >= kept:
            snapshot.free(BASE + (8 + step - kept) * MIB)
    snapshot.write(work.path / "trace.bin")
    assert ("max_entries" in work.report("check", status=status).stdout) == (status == 3)


def test_every_command_reads_one(work):
    loop(leaks=True).write(work.path / "trace.bin")
    loop(leaks=False).write(work.path / "before.pickle")
    for command, status in ("leaks", 1), ("check", 1), ("dump", 0), ("top", 0), ("html", 0):
        assert "train.py:20" in work.report(command, status=status).stdout
    for command in "thrash", "oom", "misuse":
        assert "PASS" in work.report(command, status=0).stdout
    assert kinds(work.json("oversub", "--capacity", "32M", status=1)) == ["over-capacity"]
    assert "train.py:20" in work.report("diff", "before.pickle").stdout
    assert f"keep;[pool PyTorch] {40 * 64 * KIB}" in \
        work.report("export", "--format", "folded", "--measure", "live", status=0).stdout.replace(
            " (/home/me/train.py:20)", "")
    assert "needs no packing" in work.report("pack", "-o", "packed", status=2).stderr


def test_a_pipe_is_read_and_two_files_are_two_devices(work):
    data = loop(leaks=True).write(work.path / "rank0.pickle").read_bytes()
    assert subprocess.run([REPORT, "check", "-"], input=data, capture_output=True).returncode == 1
    (work.path / "rank1.pickle").write_bytes(data)
    devices = work.json("summary", "rank0.pickle", trace="rank1.pickle", status=0)["devices"]
    assert [(device["id"], device["peak_bytes"]) for device in devices] == \
        [("cuda:0", 64 * MIB), ("cuda:1", 64 * MIB)]


def test_what_is_older_than_the_history_is_there_from_the_start(work):
    snapshot = Snapshot()
    snapshot.recorded = False
    for index in range(3):
        snapshot.add_segment(BASE + index * GIB, 20 * MIB)
    freed = snapshot.allocate(BASE, 20 * MIB)
    for index in range(3000):
        snapshot.allocate(BASE + GIB + index * 512, 512)
    snapshot.recorded = True
    snapshot.free(freed)
    snapshot.free_segment(BASE)
    snapshot.write(work.path / "trace.bin")
    # The third segment has never held a block, and is the pool's all the same.
    assert pool(work) == [0, 20 * MIB + 3000 * 512, 3000 * 512, 40 * MIB]
    report = work.json("check", status=0)
    assert any("3,001 tensors" in warning for warning in report["warnings"])


def test_a_freed_tensor_counts_as_its_whole_block(work):
    snapshot = Snapshot()
    snapshot.add_segment(BASE, 20 * MIB)
    snapshot.add_segment(BASE + GIB, 2 * MIB)
    # The first is only rounded. The second leaves under 1 MiB of its segment, and so is given that too.
    made = [snapshot.allocate(BASE, 10 * MIB - 511), snapshot.allocate(BASE + 10 * MIB, 9 * MIB + 1),
            snapshot.allocate(BASE + GIB, 1)]
    for address in made:
        snapshot.free(address)
    snapshot.write(work.path / "trace.bin")
    assert pool(work) == [3, 20 * MIB + 512, 0, 22 * MIB]


def test_mappings_are_followed_whatever_their_stretches(work):
    snapshot = Snapshot()
    snapshot.entry("segment_map", addr=BASE + 40 * MIB, size=60 * MIB)
    snapshot.entry("alloc", addr=BASE + 10 * MIB, size=80 * MIB)
    snapshot.entry("free_requested", addr=BASE + 10 * MIB, size=80 * MIB)
    snapshot.entry("segment_unmap", addr=BASE + 20 * MIB, size=60 * MIB)
    snapshot.segments = {BASE: 20 * MIB, BASE + 80 * MIB: 20 * MIB}
    data = snapshot.data()
    for segment in data["segments"]:
        segment["is_expandable"] = True
    (work.path / "trace.bin").write_bytes(pickle.dumps(data))
    assert pool(work) == [1, 80 * MIB, 0, 40 * MIB]
    assert work.totals()["peak_bytes"] == 100 * MIB


@pytest.mark.parametrize("recovers", [False, True])
def test_a_failure_is_fatal_unless_an_allocation_follows(work, recovers):
    snapshot = loop(leaks=False)
    held = snapshot.allocate(BASE + 8 * MIB, 4 * MIB, MODULE)
    snapshot.entry("oom", ["grow /home/me/train.py:25"], size=2 * GIB, device_free=MIB)
    snapshot.free(held)
    if recovers:
        snapshot.allocate(held, 4 * MIB, MODULE)
    snapshot.write(work.path / "trace.bin")
    failure = only(work.json("oom", status=int(not recovers)), "recovered" if recovers else "fatal")
    assert top(failure)["line"] == 25 and "2 GiB" in failure["message"]


@pytest.mark.parametrize("autograd_stack", [
    (), ("torch::autograd::generated::AddmmBackward0::apply() ??:0",
         "torch::autograd::Engine::thread_init() ??:0",
         "execute_native_thread_routine /build/thread.cc:82")])
def test_the_autograd_thread_works_for_the_line_that_called_backward(work, autograd_stack):
    snapshot = Snapshot()
    snapshot.add_segment(BASE, 64 * MIB)
    for step in range(40):
        loss = snapshot.allocate(BASE, 512, "forward /home/me/train.py:12", MODULE)
        seed = snapshot.allocate(BASE + 512, 512, *BACKWARD)
        snapshot.allocate(BASE + MIB + step * KIB, KIB, *autograd_stack)
        snapshot.entry("alloc", autograd_stack, addr=BASE + 32 * MIB, size=MIB)
        snapshot.entry("free_requested", autograd_stack, addr=BASE + 32 * MIB, size=MIB)
        snapshot.free(seed), snapshot.free(loss)
    snapshot.write(work.path / "trace.bin")
    assert top(only(work.json("check", status=1), "growing"))["line"] == 33
    assert work.json("peak", status=0)["devices"][0]["roles"]["activations"] >= MIB
    assert sum(event["event"] == "step" for event in work.events()) == 40


def test_native_frames_are_not_the_users(work):
    snapshot = Snapshot()
    snapshot.add_segment(BASE, 2 * MIB)
    snapshot.allocate(BASE, 512, "torch::unwind::unwind() ??:0", "at::empty() RegisterCUDA.cpp:0",
                      "cfunction_call /src/python/Objects/methodobject.c:543", f"{HOSTILE} /home/me/train:7",
                      "do_call_core /src/python/Python/ceval.c:5945", "main /src/python/Programs/python.c:15")
    snapshot.write(work.path / "trace.bin")
    stack = only(work.json("leaks", status=0), "held")["stack"]
    assert [(frame["function"], frame["user"]) for frame in stack] == \
        [("at::empty()", False), (HOSTILE, True)]


def test_pytorch_2_0_has_a_blocks_frames_in_its_history(work):
    block = {"size": 2 * MIB, "state": "active_allocated",
             "history": [{"addr": BASE, "real_size": 2 * MIB, "frames": frames(MODULE)}]}
    segment = {"device": 0, "address": BASE, "total_size": 2 * MIB, "blocks": [block]}
    (work.path / "trace.bin").write_bytes(pickle.dumps({"segments": [segment], "device_traces": [[]]}))
    assert top(only(work.json("leaks", status=3), "held"))["line"] == 30


def test_earlier_snapshots_are_marks_and_annotations_are_ranges(work):
    snapshot = loop(leaks=True)
    snapshot.history.insert(40, {**snapshot.history[39], "action": "snapshot"})
    times = [entry["time_us"] for entry in snapshot.history]
    data = snapshot.data()
    data["external_annotations"] = [
        {"name": "evaluate", "stage": stage, "time_us": time}
        for stage, time in (("END", times[0] + 1), ("START", times[8] - 1), ("END", times[12] - 1))]
    (work.path / "trace.bin").write_bytes(pickle.dumps(data))
    assert pool(work, "--at", "snapshot-1")[2] == 8 * MIB + 10 * 64 * KIB
    names = [event["event"] for event in work.events()]
    assert names.count("range-end") == 1
    assert names[names.index("range-begin"):names.index("range-end")] == \
        ["range-begin", "allocate", "allocate", "release"]


@pytest.mark.parametrize("only_segments", [False, True])
def test_without_a_history_nothing_is_called_clean(work, only_segments):
    data = {**loop(leaks=True).data(), "device_traces": [[]]}
    (work.path / "trace.bin").write_bytes(pickle.dumps(data["segments"] if only_segments else data))
    assert pool(work)[2:] == [8 * MIB + 40 * 64 * KIB, 64 * MIB]
    assert "_record_memory_history" in work.report("check", status=3).stdout


@pytest.mark.parametrize("last_action", ["alloc", "free_completed"])
def test_the_one_entry_that_pytorch_keeps_with_enabled_state_is_no_history(work, last_action):
    snapshot = loop(leaks=True)
    block = snapshot.allocate(BASE + 63 * MIB, MIB)
    if last_action == "free_completed":
        snapshot.free(block)
    del snapshot.history[:-1]
    snapshot.write(work.path / "trace.bin")
    assert "_record_memory_history" in work.report("check", status=3).stdout


@pytest.mark.parametrize("skipped, statuses", [(["free_requested"], [0, 1]), (["free_completed"], [0, 1]),
                                               (["free_requested", "free_completed"], [3, 3]),
                                               (["alloc"], [3, 3])])
def test_skipped_actions_neither_make_a_leak_nor_hide_one(work, skipped, statuses):
    for leaks, status in zip((False, True), statuses):
        snapshot = loop(leaks)
        snapshot.history = [entry for entry in snapshot.history if entry["action"] not in skipped]
        snapshot.write(work.path / "trace.bin")
        work.report("check", status=status)


class Command:
    def __reduce__(self):
        return os.mkdir, ("it-ran",)


@pytest.mark.parametrize("protocol", [2, 4])
def test_nothing_is_imported_or_called(work, protocol):
    data = loop(leaks=False).data()
    assert "would import posix.mkdir" in refusal(work, pickle.dumps({**data, "more": Command()}, protocol))
    ordered = pickle.dumps(collections.OrderedDict(data), protocol)
    assert "would import collections.OrderedDict" in refusal(work, ordered)
    assert not (work.path / "it-ran").exists()


def nested(depth):
    inner = []
    for _ in range(depth - 2):
        inner = [inner]
    return {**loop(leaks=False).data(), "more": inner}


def looped():
    segments = []
    segments.append({"blocks": segments})
    return {"segments": segments}


def with_entry(**fields):
    return {"segments": [], "device_traces": [[{"action": "alloc", "addr": BASE, "size": 512, **fields}]]}


BAD = {
    "call": (b"\x80\x02NNR.", "would call"),
    "state": (b"\x80\x02NNb.", "would call"),
    "extension": (b"\x80\x02\x82\x01.", "would call"),
    "persistent id": (b"\x80\x02NQ.", "would call"),
    "protocol 0": (pickle.dumps({"segments": []}, 0), "protocol 0 or 1"),
    "protocol 1": (pickle.dumps({"segments": []}, 1), "protocol 0 or 1"),
    "protocol 6": (b"\x80\x06}.", "protocol 6"),
    "deep": (pickle.dumps(nested(33)), "more than 32 deep"),
    "open marks": (b"\x80\x04" + b"(" * 10**6, "more than 32 deep"),
    "deep tuples": (b"\x80\x04N" + b"\x85" * 10**6, "more than 32 deep"),
    "loose values": (b"\x80\x04" + b"N" * (2 << 20), "outside any list"),
    "loop": (pickle.dumps(looped()), "contains itself"),
    "huge string": (b"\x80\x04\x8d" + bytes([255] * 8), "cut short"),
    "huge memo": (b"\x80\x04Nr\xff\xff\xff\xff.", "damaged at byte 3"),
    "unknown memo": (b"\x80\x04h\x05.", "damaged at byte 2"),
    "cut": (pickle.dumps(loop(leaks=False).data())[:-40], "cut short"),
    "two in one": (pickle.dumps({"segments": []}) * 2, "follow its end"),
    "something else": (pickle.dumps({"weights": [1.5, None, b"x", {1}]}), "no list of segments"),
    "negative size": (pickle.dumps(with_entry(size=-1)), "no size"),
    "endless address": (pickle.dumps(with_entry(addr=1 << 70)), "no address"),
    "overfull": (pickle.dumps([{"address": 0, "total_size": 1, "blocks": [{"size": 2}]}]), "larger than"),
    "device": (pickle.dumps([{"address": 0, "total_size": 1, "device": 10**9}]), "255 devices"),
    "xz": (lzma.compress(pickle.dumps([])), "xz -dc"),
    "gzip": (gzip.compress(pickle.dumps([])), "gzip -dc"),
}


@pytest.mark.parametrize("name", BAD)
def test_bad_files_are_refused_with_the_reason(work, name):
    data, reason = BAD[name]
    assert reason in refusal(work, data)


def test_the_deepest_allowed_nesting_is_read(work):
    (work.path / "trace.bin").write_bytes(pickle.dumps(nested(32)))
    assert pool(work)[0] == 80


def test_a_file_that_is_too_large_is_refused_unread(work):
    with open(work.path / "trace.bin", "wb") as file:
        file.write(b"\x80\x04")
        file.truncate(4 * GIB + 1)
    assert "over 4 GiB" in work.report("check", status=2).stderr


def test_shared_references_cannot_blow_up(work):
    block = {"size": 0, "state": "active_allocated"}
    segment = {"address": BASE, "total_size": MIB, "blocks": [block] * 10**5}
    assert "twice" in refusal(work, pickle.dumps([segment] * 10**5))
    # Written out, these would be 2,000 million frames and 2**28 lists.
    stack, doubled = frames("f" * 10**6 + " a.py:1") * 10**5, []
    for _ in range(28):
        doubled = [doubled, doubled]
    history = [{"action": "alloc", "addr": BASE + 512 * index, "size": 512, "frames": stack}
               for index in range(20000)]
    data = {"segments": [], "device_traces": [history], "more": doubled}
    (work.path / "trace.bin").write_bytes(pickle.dumps(data))
    assert work.report("summary", status=0, timeout=20).stdout.count("f" * 1025) == 0


def test_mappings_in_millions_of_pieces_are_refused(work):
    history = [{"action": "segment_map", "addr": BASE + index, "size": 4000} for index in range(4000)]
    assert "millions of pieces" in refusal(work, pickle.dumps({"segments": [], "device_traces": [history]}))
