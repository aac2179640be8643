"""What `check` takes for a million blocks in pools, against as many blocks from the driver."""
import resource
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import BUILD, Workspace  # noqa: E402

BLOCKS, ROUNDS, TARGET = 1_000_000, 3, 2.0
LAYOUTS = {
    "few-slabs": "in 10 slabs",
    "small-slabs": "in 100,000 slabs",
    "slab-each": "in a slab each",
    "nested": "in 10,000 blocks of another pool",
    "many-pools": "in 1,000 pools with one call site",
}


def record(work: Workspace, layout: str, fate: str) -> int:
    """Returns how many allocations and frees the trace has, those of slabs included."""
    work.trace(BUILD / "bench/pools", layout, fate, BLOCKS, LD_LIBRARY_PATH=None, GPUTRACE_OUTPUT=layout)
    summary = work.json("summary", trace=layout)
    blocks = summary["totals"]["allocations"] + sum(pool["allocations"] for pool in summary["pools"])
    assert blocks >= BLOCKS
    return blocks + BLOCKS * (fate == "freed")


def cpu_seconds(work: Workspace, layout: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    result = work.report("check", "-o", "/dev/null", trace=layout)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert result.returncode in (0, 1), result.stderr
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> int:
    missed = False
    for fate in "live", "freed":
        with tempfile.TemporaryDirectory() as folder:
            work = Workspace(Path(folder))
            driver_events = record(work, "driver", fate)
            for layout, label in LAYOUTS.items():
                events = record(work, layout, fate)
                pairs = [(cpu_seconds(work, layout), cpu_seconds(work, "driver")) for _ in range(ROUNDS)]
                ratio = statistics.median(pooled / plain for pooled, plain in pairs) * driver_events / events
                missed |= ratio > TARGET
                print(f"pools: {BLOCKS:,} {fate} blocks {label} take {min(pairs)[0]:.2f} s, "
                      f"{ratio:.2f} times the driver's CPU time an event (target {TARGET})"
                      f"{' MISS' if ratio > TARGET else ''}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
