"""What `ranges` takes for 100,000 names, against `check` on the same trace."""
import resource
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import Workspace  # noqa: E402
from ranged import Ranged  # noqa: E402

NAMES, PAIRS, ROUNDS, TARGET = 100_000, 5, 3, 3.0


def write(path: Path, is_nested: bool) -> None:
    trace = Ranged()
    for number in range(NAMES):
        trace.push(f"request {number}")
        for _ in range(PAIRS):
            trace.free(trace.allocate(1024))
        if not is_nested:
            trace.pop()
    for _ in range(NAMES if is_nested else 0):
        trace.pop()
    trace.write(path)


def cpu_seconds(work: Workspace, command: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    work.report(command, status=0)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> int:
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        work = Workspace(Path(folder))
        for is_nested, label in (False, "side by side"), (True, "one inside the other"):
            write(work.path / "trace.bin", is_nested)
            pairs = [(cpu_seconds(work, "ranges"), cpu_seconds(work, "check")) for _ in range(ROUNDS)]
            ratio = statistics.median(table / check for table, check in pairs)
            print(f"ranges: {NAMES:,} names {label} take {min(pairs)[0]:.2f} s, {ratio:.2f} times the CPU "
                  f"time of check (target {TARGET}){' MISS' if ratio > TARGET else ''}")
            missed |= ratio > TARGET
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
