"""What `check` takes for a million blocks in pools, against as many blocks from the driver."""
import resource
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import BUILD, Workspace  # noqa: E402
from synthetic import Trace  # noqa: E402

BLOCKS, PROCESSES, ROUNDS, TARGET = 1_000_000, 2000, 3, 2.0
LAYOUTS = {
    "few-slabs": "in 10 slabs",
    "small-slabs": "in 100,000 slabs",
    "slab-each": "in a slab each",
    "nested": "in 10,000 blocks of another pool",
    "many-pools": "in 1,000 pools with one call site",
}
RECYCLING_LAYOUTS = {"segments": "in 313 slabs of 2 MiB"}


def record(work: Workspace, layout: str, fate: str) -> int:
    """Returns how many allocations and frees the trace has, those of slabs included."""
    work.trace(BUILD / "bench/pools", layout, fate, BLOCKS, LD_LIBRARY_PATH=None, GPUTRACE_OUTPUT=layout)
    summary = work.json("summary", trace=layout)
    blocks = summary["totals"]["allocations"] + sum(pool["allocations"] for pool in summary["pools"])
    assert blocks >= BLOCKS
    return blocks + BLOCKS * (fate != "live")


def cpu_seconds(work: Workspace, layout: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    result = work.report("check", "-o", "/dev/null", trace=layout)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert result.returncode in (0, 1), result.stderr
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def write_processes(folder: Path, in_pool: bool) -> None:
    """They run in turn, and each leaves its blocks behind."""
    folder.mkdir()
    for pid in range(1, PROCESSES + 1):
        trace = Trace(pid=pid, start=pid * 10**6)
        slab = trace.allocate(1 << 20, "grow:1", 1 << 40)
        for block in range(BLOCKS // PROCESSES):
            if in_pool:
                trace.pool_allocate("cache", slab + 64 * block, 64)
            else:
                trace.allocate(64)
        trace.write(folder / f"{pid}.bin")


def compare(work: Workspace, layout: str, label: str, events_ratio: float) -> bool:
    """Prints a row, and returns whether it missed the target."""
    pairs = [(cpu_seconds(work, layout), cpu_seconds(work, "driver")) for _ in range(ROUNDS)]
    ratio = statistics.median(pooled / plain for pooled, plain in pairs) / events_ratio
    print(f"pools: {BLOCKS:,} {label} take {min(pairs)[0]:.2f} s, {ratio:.2f} times the driver's CPU time "
          f"an event (target {TARGET}){' MISS' if ratio > TARGET else ''}")
    return ratio > TARGET


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        work = Workspace(Path(folder))
        write_processes(work.path / "driver", in_pool=False)
        write_processes(work.path / "pooled", in_pool=True)
        missed = compare(work, "pooled", f"live blocks in {PROCESSES:,} processes", 1)
    for fate in "live", "freed", "recycled":
        with tempfile.TemporaryDirectory() as folder:
            work = Workspace(Path(folder))
            driver_events = record(work, "driver", fate)
            for layout, label in (RECYCLING_LAYOUTS if fate == "recycled" else LAYOUTS).items():
                events = record(work, layout, fate)
                missed |= compare(work, layout, f"{fate} blocks {label}", events / driver_events)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
