"""`export --format torch`. tests/frameworks also reads it with PyTorch's own _memory_viz.py."""
import pickle

from harness import MIB, SAMPLES
from pictured import HOSTILE, crowded_run, known_run, mapped_run, pooled_run
from snapshots import viewed
from synthetic import COMPLETE, CREATE, CUDA_CONTEXT, OPENCL_MEMORY, RELEASE, VIEW, Trace


def export(work, *options):
    result = work.report("export", "--format", "torch", "-o", "exported", *options, status=0)
    return (*viewed((work.path / "exported").read_bytes()), result.stderr)


def live(snapshot):
    return sorted((block["frames"][0]["name"], block["size"]) for segment in snapshot["segments"]
                  for block in segment["blocks"] if block["state"] == "active_allocated")


def peaks(curve):
    return tuple(map(max, zip(*curve)))


def test_a_drivers_block_fills_a_segment(work):
    known_run(work.path / "trace.bin")
    snapshot, curves, _ = export(work)
    assert [peaks(curve) for curve in curves] == [(202 * MIB, 202 * MIB), (8 * MIB, 8 * MIB)]
    assert live(snapshot) == [("keep_frame", MIB)] * 20
    [failure] = [entry for entry in snapshot["device_traces"][0] if entry["action"] == "oom"]
    assert failure["size"] == 100 * MIB
    assert failure["frames"] == [{"name": "scratch", "filename": "src/app.c", "line": 31},
                                 {"name": "work", "filename": "src/app.c", "line": 3}]
    assert live(export(work, "--at", "halfway")[0]) == \
        [("keep_frame", MIB)] * 10 + [("load_weights", 64 * MIB), ("make_table", 8 * MIB)]


def test_a_pools_slabs_are_its_segments(work):
    pooled_run(work.path / "trace.bin")
    snapshot, [curve], _ = export(work)
    assert peaks(curve) == ((32 + 64 + 8) * MIB, (256 + 8) * MIB)
    assert live(snapshot) == [("grow_tensors", 64 * MIB), ("load_weights", 32 * MIB)]
    assert [segment["address"] for segment in snapshot["segments"]] == [1 << 40]


def test_pieces_mapped_side_by_side_are_one_expandable_segment(work):
    mapped_run(work.path / "trace.bin")
    snapshot, [curve], _ = export(work)
    assert peaks(curve) == (50 * MIB, 60 * MIB)
    [segment] = snapshot["segments"]
    assert segment["is_expandable"] and [block["size"] // MIB for block in segment["blocks"]] == [5, 25, 10]


def test_handles_that_are_no_addresses_get_places(work):
    trace = Trace()
    trace.event(CREATE, 0x100, 16 * MIB, "slab:1", device=1, kind=OPENCL_MEMORY)
    trace.event(CREATE, 0x110, 4 * MIB, f"{HOSTILE.replace(' ', '')}:2", device=1, kind=OPENCL_MEMORY)
    for handle in 0x120, 0x130, 0x140:
        trace.event(CREATE, handle, 5 * MIB, "divide:3", other=0x100, device=1, kind=OPENCL_MEMORY,
                    flags=VIEW)
        trace.pool_allocate("buffers", handle, 5 * MIB)
    trace.pool_free("buffers", 0x120)
    trace.pool_allocate("buffers", 0x120, 3 * MIB)
    trace.write(work.path / "trace.bin")
    snapshot, [curve], warnings = export(work)
    assert peaks(curve) == (19 * MIB, 20 * MIB) and curve[-1] == (17 * MIB, 20 * MIB)
    assert live(snapshot)[0] == (HOSTILE.replace(" ", ""), 4 * MIB) and "made up" in warnings


def test_blocks_go_with_their_context(work):
    trace = Trace()
    trace.event(CREATE, 7, device=1, kind=CUDA_CONTEXT)
    trace.allocate(8 * MIB, handle=1 << 40, other=7)
    trace.event(RELEASE, 7, kind=CUDA_CONTEXT, flags=COMPLETE)
    trace.allocate(2 * MIB, "later:1", handle=1 << 41)
    trace.write(work.path / "trace.bin")
    snapshot, [curve], _ = export(work)
    assert peaks(curve) == (8 * MIB, 8 * MIB) and live(snapshot) == [("later", 2 * MIB)]


def test_processes_on_one_device_are_told_apart(work):
    crowded_run(work.path)
    _, curves, warnings = export(work)
    assert [peaks(curve)[0] for curve in curves] == [100 * MIB, 180 * MIB]
    assert "device 1 of the snapshot is cuda:0 of pid 2" in warnings


def test_a_real_opencl_program_comes_back_with_its_leak(work):
    work.trace(SAMPLES / "training", status=1, GPUTRACE_DEVICE_MEMORY="256M")
    snapshot, [curve], _ = export(work)
    totals, [leak] = work.totals(), [f for f in work.json("leaks")["findings"] if f["kind"] == "growing"]
    assert peaks(curve)[0] == totals["peak_bytes"] and curve[-1][0] == totals["live_bytes"]
    [again] = [f for f in work.json("leaks", trace="exported")["findings"] if f["kind"] == "growing"]
    assert again["bytes"] == leak["bytes"] and again["stack"][0]["line"] == leak["stack"][0]["line"]


def test_a_long_history_keeps_its_end(work):
    trace = Trace()
    trace.free(trace.allocate(MIB))
    trace.events *= 250_001
    trace.allocate(3 * MIB, "last:1")
    trace.write(work.path / "trace.bin")
    result = work.report("export", "--format", "torch", "-o", "exported", status=0)
    assert "the last 1,000,000 of 1,000,006 changes" in result.stderr
    [history] = pickle.loads((work.path / "exported").read_bytes())["device_traces"]
    assert (len(history), history[-1]["size"]) == (1_250_000, 3 * MIB)
