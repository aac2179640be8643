"""Runs a kind of program under the shim, in each of the ways that a seed asks for."""

import json
import os
import random
import shutil
import signal
import struct
import subprocess
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from kind import BUILD, Kind, Plan

SITE = BUILD / "score/site-packages"
TALLY = struct.Struct("qq")
MOST_THREADS = 6
LONGEST_RUN_SECONDS = 300


class BrokenRun(Exception):
    """A program did not do what its label says, or a tool failed. No score can be given."""


@dataclass(frozen=True)
class Run:
    """One recorded run. It is kept as run.json beside its trace."""

    kind: str
    seed: int
    threads: int
    was_killed: bool
    points: int
    faulty_rounds: int
    seconds: float
    # The folder's name, within the kind's and the seed's.
    variant: str

    def folder(self, traces: Path) -> Path:
        return seed_folder(traces, self.kind, self.seed) / self.variant


def seed_folder(traces: Path, kind: str, seed: int) -> Path:
    return traces / kind.replace(":", "-") / str(seed)


def clean_environment() -> dict[str, str]:
    prefixes = ("GPUTRACE_", "SCORE_", "SIM_CUDA_", "CUDA_", "LD_PRELOAD", "DEBUGINFOD_", "MAKE")
    return {name: value for name, value in os.environ.items() if not name.startswith(prefixes)}


def environment(kind: Kind, seed: int, threads: int, kill_at: int) -> dict[str, str]:
    return {
        **clean_environment(),
        "LD_PRELOAD": "" if kind.prints_log else str(BUILD / "libgputrace.so"),
        "LD_LIBRARY_PATH": f"{SITE}:{BUILD / 'sim'}:{BUILD / 'sim/runtime'}",
        "PYTHONPATH": str(SITE),
        "PYTHONHASHSEED": "0",
        "OPENBLAS_NUM_THREADS": "1",
        "GPUTRACE_QUIET": "1",
        "SIM_CUDA_DEVICES": str(threads if kind.device_each else 1),
        "SIM_CUDA_MEMORY": str(80 << 30),
        "SCORE_SEED": str(random.Random(f"{kind.program} {seed}").getrandbits(48)),
        "SCORE_FAULTY": str(int(kind.is_faulty)),
        "SCORE_THREADS": str(threads),
        "SCORE_KILL_AT": str(kill_at),
        "SCORE_TALLY": "tally",
        **kind.environment,
    }


def run_once(
    kind: Kind, seed: int, traces: Path, threads: int, kill_at: int = 0, kill_after: float | None = None
) -> Run:
    """Runs the program until it ends, passes `kill_at` points, or has had `kill_after` seconds."""
    is_to_be_killed = kill_at > 0 or kill_after is not None
    variant = f"{'killed' if is_to_be_killed else 'ended'}-{threads}"
    folder = seed_folder(traces, kind.name, seed) / variant
    folder.mkdir(parents=True)
    (folder / "tally").write_bytes(TALLY.pack(0, 0))
    start = time.monotonic()
    process = subprocess.Popen(
        kind.command,
        cwd=folder,
        env=environment(kind, seed, threads, kill_at),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    try:
        output, _ = process.communicate(timeout=kill_after or LONGEST_RUN_SECONDS)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        output, _ = process.communicate()
        if kill_after is None:
            raise BrokenRun(f"{kind.name} hung with seed {seed} ({variant})") from None
    seconds = time.monotonic() - start
    (folder / "output.log").write_bytes(output)
    was_killed = is_to_be_killed and process.returncode == -signal.SIGKILL
    if not was_killed and process.returncode != kind.status:
        raise BrokenRun(
            f"{kind.name} exited with {process.returncode} rather than {kind.status} with seed {seed} "
            f"({variant}):\n{output[-2000:].decode(errors='replace')}"
        )
    points, faulty_rounds = TALLY.unpack((folder / "tally").read_bytes())
    run = Run(kind.name, seed, threads, was_killed, points, faulty_rounds, seconds, variant)
    (folder / "run.json").write_text(json.dumps(asdict(run)))
    return run


def record_unchanged(kind: Kind, seed: int, traces: Path, chance: random.Random) -> list[Run]:
    """The first run may be slowed by cold caches, so the timer is set anew from any run that beats it."""
    ended = run = run_once(kind, seed, traces, 1)
    while not run.was_killed:
        if run is not ended:
            shutil.rmtree(run.folder(traces))
        # The first half of such a run goes on loading libraries, before any GPU call.
        run = run_once(kind, seed, traces, 1, kill_after=run.seconds * chance.uniform(0.5, 0.95))
    return [ended, run]


def record(kind: Kind, seed: int, traces: Path) -> list[Run]:
    """Records all the runs of one seed into `traces`, in place of any that were there."""
    chance = random.Random(f"{kind.program} {seed} ending")
    if kind.plan is Plan.UNCHANGED and seed > 0:
        return []
    shutil.rmtree(seed_folder(traces, kind.name, seed), ignore_errors=True)
    if kind.plan is Plan.UNCHANGED:
        return record_unchanged(kind, seed, traces, chance)
    many = chance.randint(2, MOST_THREADS) if kind.has_threads else 1
    if kind.plan is Plan.ONE_RUN:
        threads = many if seed % 4 >= 2 else 1
        kill_at = chance.randint(1, kind.points * threads) if seed % 2 else 0
        return [run_once(kind, seed, traces, threads, kill_at)]
    thread_counts = sorted({1, many}) if kind.plan is Plan.FOUR_RUNS else [many if seed % 2 else 1]
    runs = []
    for threads in thread_counts:
        ended = run_once(kind, seed, traces, threads)
        runs += [ended, run_once(kind, seed, traces, threads, kill_at=chance.randint(1, ended.points))]
    return runs


def recorded(kind: Kind, seed: int, traces: Path) -> list[Run]:
    """Returns the runs that `record` left in `traces`."""
    if kind.plan is Plan.UNCHANGED and seed > 0:
        return []
    paths = sorted(seed_folder(traces, kind.name, seed).glob("*/run.json"))
    if not paths:
        raise BrokenRun(f"{traces} has no run of {kind.name} with seed {seed}; record it first")
    return [Run(**json.loads(path.read_text())) for path in paths]


def compact(kind: Kind, seed: int, traces: Path) -> None:
    """A killed process leaves a ring of 1 MiB that is mostly zeros, and there are thousands of them."""
    for ring in seed_folder(traces, kind.name, seed).glob("*/*.ring"):
        subprocess.run(["fallocate", "--dig-holes", ring], stderr=subprocess.DEVNULL)
