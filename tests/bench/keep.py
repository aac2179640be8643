"""GPUTRACE_KEEP: a long run that ends in a failure and a kill, what folding costs, and its longest pause.

    keep.py [SCALE]     a SCALE such as 0.05 makes every run and size that much smaller
"""
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from bounded import ROUND, SERVICE  # noqa: E402
from harness import BUILD, GPUTRACE, KIB, MIB, Workspace, line_of, top  # noqa: E402

EVENTS, KEEP, LIVE_BLOCKS, ROUNDS = 200_000_000, 64 * MIB, 2_000_000, 5
CACHED_BLOCKS, BUSY_PROCESSES_A_CORE = 60_000, 4
MOST_SIZE, MOST_CHECK_SECONDS, MOST_COST, MOST_PAUSE_MS = 1.25, 5, 1.25, 50


def tell(text: str, is_miss: bool) -> bool:
    print(f"keep: {text}{' MISS' if is_miss else ''}", flush=True)
    return is_miss


def size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def long_run(work: Workspace, scale: float) -> bool:
    rounds, keep = int(EVENTS * scale) // 2 // ROUND, int(KEEP * scale)
    run = work.start(GPUTRACE, "run", "--keep", keep, "--", SERVICE, rounds * ROUND, "die", preload=False)
    largest = together = 0
    while run.poll() is None:
        successor, trace = size_of(work.path / "trace.bin.fold"), size_of(work.path / "trace.bin")
        largest, together = max(largest, trace), max(together, trace + successor)
        time.sleep(0.002)
    began = time.monotonic()
    findings = work.json("check", status=1)["findings"]
    seconds = time.monotonic() - began
    lines = {top(finding)["line"] for finding in findings
             if "failed_pid" in finding or (finding["kind"], finding["count"]) == ("growing", rounds)}
    is_named = lines == {line_of("tests/keep/service.c", f"/* the {what} */") for what in ("leak", "failure")}
    return any([
        tell(f"{2 * rounds * ROUND:,} events with --keep {keep / MIB:.3g}M make a trace of at most "
             f"{largest / keep:.2f} times that (target {MOST_SIZE}), or {together / keep:.2f} with its "
             "successor", largest > keep * MOST_SIZE),
        tell(f"check {'names' if is_named else 'does NOT name'} the leak and the failure in {seconds:.2f} s "
             f"(target {MOST_CHECK_SECONDS})", not is_named or seconds > MOST_CHECK_SECONDS)])


def cpu_seconds(work: Workspace, command: list[object], keep: int) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    work.trace(*command, GPUTRACE_KEEP=keep)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def cost_of(work: Workspace, title: str, command: list[object], pairs: int, keep: int) -> bool:
    times = [(cpu_seconds(work, command, keep), cpu_seconds(work, command, 0)) for _ in range(ROUNDS)]
    ratio = statistics.median(bounded / whole for bounded, whole in times)
    added = statistics.median(bounded - whole for bounded, whole in times) / pairs
    return tell(f"{title}: folding adds {added * 1e9:.0f} ns to a pair, so the run takes {ratio:.2f} times "
                f"the CPU time (target {MOST_COST})", ratio > MOST_COST)


def cost(work: Workspace, scale: float) -> bool:
    """The runs are so long for their sizes that nearly every event is folded, as in a run of months.
    Each fold writes all the live blocks again, so the last row shows what a larger size saves."""
    pairs = int(EVENTS * scale) // 20
    missed = cost_of(work, "blocks that are freed at once", [SERVICE, pairs, "exit"], pairs, pairs // 10)
    for live in 200, 20_000:
        command: list[object] = [BUILD / "bench/workload", "gpu", 256, live, pairs, 1]
        missed |= cost_of(work, f"256 stacks and {live:,} live blocks", command, pairs, pairs)
    pairs = int(EVENTS * scale) // 4
    command = [BUILD / "bench/workload", "gpu", 256, 20_000, pairs, 1]
    keep = int(KEEP * scale)
    return cost_of(work, f"the same with --keep {keep / MIB:.3g}M", command, pairs, keep) or missed


def timed(work: Workspace, arguments: list[object], keep: int) -> tuple[float, float, int]:
    """Returns the most CPU time and wall time of a call, in milliseconds, and the most memory."""
    with work.start(SERVICE, *arguments, GPUTRACE_KEEP=keep, TIMED=1) as run:
        cpu, wall = map(float, run.stdout.readline().split())
        status = Path(f"/proc/{run.pid}/status").read_text()
    return cpu / 1000, wall / 1000, int(status.split("VmHWM:")[1].split()[0]) * KIB


def pauses(work: Workspace, scale: float) -> bool:
    missed, pairs, keep = False, int(EVENTS * scale) // 8, int(KEEP * scale) // 4
    for threads, held, cached in ((1, 0, 0), (os.cpu_count() or 1, 0, 0), (1, int(LIVE_BLOCKS * scale), 0),
                                  (1, 0, int(CACHED_BLOCKS * scale))):
        arguments: list[object] = [pairs // threads, "wait", threads, held, cached]
        cpu, wall, memory = timed(work, arguments, keep)
        _, usual, least = timed(work, arguments, 0)
        live = held + cached
        added = f"{(memory - least) // live} bytes a block" if live else f"{(memory - least) / MIB:.1f} MiB"
        missed |= tell(f"threads {threads}, {held:,} blocks held, {cached:,} replaced: the longest call "
                       f"takes {wall:.1f} ms "
                       f"(target {MOST_PAUSE_MS}; {usual:.1f} without) and {cpu:.1f} ms of CPU; folding "
                       f"takes {added}", wall > MOST_PAUSE_MS)
    return missed


def crowded_pause(work: Workspace, scale: float) -> bool:
    arguments: list[object] = [int(EVENTS * scale) // 32, "wait", 1, 0, int(CACHED_BLOCKS * scale)]
    crowd = [subprocess.Popen([sys.executable, "-c", "while True: pass"])
             for _ in range(BUSY_PROCESSES_A_CORE * (os.cpu_count() or 1))]
    try:
        cpu, wall, _ = timed(work, arguments, int(KEEP * scale) // 8)
        _, usual, _ = timed(work, arguments, 0)
    finally:
        for process in crowd:
            process.kill()
            process.wait()
    return tell(f"beside {len(crowd)} busy processes, the longest call takes {wall:.1f} ms (target "
                f"{MOST_PAUSE_MS}; {usual:.1f} without) and {cpu:.1f} ms of CPU", wall > MOST_PAUSE_MS)


def main() -> int:
    scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1
    with tempfile.TemporaryDirectory() as folder:
        parts = long_run, cost, pauses, crowded_pause
        return int(any([part(Workspace(Path(folder)), scale) for part in parts]))


if __name__ == "__main__":
    sys.exit(main())
