"""Makes the fuzzers' first inputs in the folder named, from the committed samples and a few fresh traces."""

import pickle
import shutil
import struct
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TESTS / "e2e"))

import harness  # noqa: E402
import snapshots  # noqa: E402
import synthetic  # noqa: E402
import synthetic_folds  # noqa: E402
import synthetic_packing  # noqa: E402


def every_operation():
    """Uncompressed, so that a changed byte is a changed field."""
    trace = synthetic.Trace(capacity=4096)
    trace.record(7, 1, "a pool")
    for round_number in range(10):
        trace.allocate(1024, "leak:3 main:1", other=77)
        trace.fail(2048, "get:5 main:1", thread="worker")
        trace.free(
            trace.allocate(512, "get:5 main:1", thread="worker"), "collect:9 get:4 main:1", thread="worker"
        )
    slab = trace.allocate(1024, "grow:7 main:1", 1 << 20)
    for pool, address, size in ("outer", slab, 512), ("inner", slab, 64), ("beside", slab + 512, 64):
        trace.pool_allocate(pool, address, size)
    trace.fail(256)
    trace.pool_free("outer", slab)
    for operation in range(1, 20):
        trace.event(
            operation, handle=256, size=64, other=1, kind=operation % 16 + 4, device=1, flags=operation & 4
        )
    return trace


def with_ring(path):
    trace = every_operation()
    events, trace.events = trace.events[:16], trace.events[16:]
    ring = struct.pack("<8s3Q", b"GPUTRING", trace.pid, 16, 0).ljust(128, b"\0")
    ring += struct.pack("<Q", 16).ljust(256, b"\0")
    ring += b"".join(struct.pack("<Q", at + 1) + event for at, event in enumerate(events))
    path.write_bytes(trace.write(path, end=0).read_bytes() + ring)


def every_action():
    snapshot, megabyte = snapshots.Snapshot(), 1 << 20
    backward = ("backward torch/autograd/__init__.py:3", "<module> train.py:9")
    snapshot.recorded = False
    snapshot.add_segment(1 << 40, 20 * megabyte)
    older = snapshot.allocate(1 << 40, 2 * megabyte)
    snapshot.recorded = True
    snapshot.add_segment(1 << 41, 2 * megabyte, "<module> train.py:8")
    for step in range(3):
        seed = snapshot.allocate(1 << 41, 4, *backward, block_size=512)
        snapshot.allocate((1 << 41) + 512 * (step + 1), 512, "torch::autograd::Engine::thread_init() ??:0")
        snapshot.free(seed)
    snapshot.free(older)
    snapshot.free_segment(1 << 40)
    snapshot.entry("segment_map", addr=1 << 42, size=40 * megabyte)
    snapshot.entry("segment_unmap", addr=1 << 42, size=20 * megabyte)
    snapshot.entry("snapshot")
    snapshot.entry("oom", size=1 << 30, device_free=0)
    annotation = {"name": "step", "stage": "START", "time_us": snapshot.history[2]["time_us"]}
    return {**snapshot.data(), "external_annotations": [annotation],
            "allocator_settings": {"PYTORCH_CUDA_ALLOC_CONF": "a:b", "more": (1.5, None, True, -1, 1 << 70)}}


def main():
    corpus = Path(sys.argv[1]).resolve()
    patterns = {
        "trace": "*.bin",
        "packed": "*.packed",
        "arrayfire": "*.log",
        "suppressions": "*.supp",
        "baseline": "*.baseline",
    }
    for target, pattern in patterns.items():
        (corpus / target).mkdir(parents=True, exist_ok=True)
        for sample in (TESTS / "data").rglob(pattern):
            shutil.copy(sample, corpus / target)
    every_operation().write(corpus / "trace/operations")
    synthetic_packing.packed(every_operation()).write(corpus / "trace/packed-events")
    with_ring(corpus / "trace/ring")
    synthetic_folds.senseless_notes(0).write(corpus / "trace/folded")
    (corpus / "snapshot").mkdir(exist_ok=True)
    for protocol in 2, 4:
        (corpus / f"snapshot/protocol-{protocol}").write_bytes(pickle.dumps(every_action(), protocol))
    (corpus / "packed/two").write_bytes(b"")
    subprocess.run(
        [
            harness.REPORT,
            "pack",
            "-o",
            corpus / "packed/two",
            corpus / "trace/operations",
            synthetic.Trace(pid=7).write(corpus / "trace/empty"),
        ],
        check=True,
        capture_output=True,
    )


if __name__ == "__main__":
    main()
