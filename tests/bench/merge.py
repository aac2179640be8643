"""Whether the time and the memory of `merge` grow faster than the number of reports."""
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import MIB, Workspace  # noqa: E402
from ranks import cpu_seconds_of_merge, peak_bytes_of_merge, write_many_reports  # noqa: E402

COUNTS, ROUNDS = (128, 1024, 8192), 7
# CPU time varies by about this much from run to run.
NOISE = 1.15


def main() -> int:
    missed = False
    with tempfile.TemporaryDirectory() as path:
        work = Workspace(Path(path))
        folders = [write_many_reports(work, count) for count in COUNTS]
        rounds = [[cpu_seconds_of_merge(folder) for folder in folders] for _ in range(ROUNDS)]
        seconds = [statistics.median(column) for column in zip(*rounds)]
        peaks = [peak_bytes_of_merge(work, folder) for folder in folders]
    for at in range(1, len(COUNTS)):
        factor = COUNTS[at] // COUNTS[at - 1]
        time_factor, memory_factor = seconds[at] / seconds[at - 1], peaks[at] / peaks[at - 1]
        is_miss = time_factor > factor * NOISE or memory_factor > factor
        missed |= is_miss
        print(f"merge: {COUNTS[at]:,} reports take {seconds[at]:.2f} s of CPU and {peaks[at] / MIB:.0f} MiB, "
              f"which is {time_factor:.1f} and {memory_factor:.1f} times what {COUNTS[at - 1]:,} take "
              f"(target {factor}){' MISS' if is_miss else ''}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
