"""Prints what following PyTorch's pool costs, beside PyTorch's own memory history. Usage: tensors.py

Each worker runs the real wheel on the simulator and times itself in CPU time. They take short turns, so
that a busy spell falls on all of them. Exits with 1 if a target is missed."""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / os.environ.get("BUILD", "build")
TURNS = 41
COST_TARGET, CHECK_TARGET, FOLDING_TARGET = 0.4, 1.0, 1.25
EVENTS = 1_000_000


def start(tool: str, folder: str) -> subprocess.Popen:
    options = {"gputrace": ["-o", f"{folder}/trace.bin"],
               "folding": ["-o", f"{folder}/folded.bin", "--keep", "256K"]}
    tracing = [BUILD / "gputrace", "run", *options[tool], "--"] if tool in options else []
    command = [BUILD / "sim/run", *tracing, "python", HERE / "tensor_loops.py", tool]
    return subprocess.Popen(command, text=True,
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def ask(worker: subprocess.Popen, request: str) -> float:
    assert worker.stdin and worker.stdout
    print(request, file=worker.stdin, flush=True)
    return float(worker.stdout.readline())


def judge(title: str, value: float, target: float, detail: str) -> bool:
    print(f"{'met ' if value <= target else 'MISS'} {title}: {value:.3g}, target {target}\n       {detail}",
          flush=True)
    return value <= target


def recording(folder: str) -> bool:
    workers = {tool: start(tool, folder) for tool in ("plain", "gputrace", "history")}
    met = True
    for loop in ("empty", "training"):
        turns = [{tool: ask(worker, loop) for tool, worker in workers.items()} for _ in range(TURNS)]
        ours, theirs = (statistics.median(turn[tool] - turn["plain"] for turn in turns)
                        for tool in ("gputrace", "history"))
        met &= judge(f"a tensor in the loop '{loop}', against PyTorch's history", ours / theirs, COST_TARGET,
                     f"{ours:.0f} ns against {theirs:.0f} ns")
    for worker in workers.values():
        worker.communicate()
    return met


def folding(folder: str) -> bool:
    """Folds come in bursts, so the turns are added up. The size is so small that nearly all is folded."""
    workers = [start(tool, folder) for tool in ("folding", "gputrace")]
    turns = [[ask(worker, f"fill {EVENTS * turn // TURNS}") for worker in workers]
             for turn in range(1, TURNS + 1)]
    for worker in workers:
        worker.communicate()
    bounded, whole = map(sum, zip(*turns))
    return judge("a training loop with --keep, against one without", bounded / whole, FOLDING_TARGET,
                 f"{bounded:.2f} s against {whole:.2f} s")


def checking(folder: str) -> bool:
    traced, history = start("gputrace", folder), start("history", folder)
    for worker in (traced, history):
        ask(worker, f"fill {EVENTS}")
    theirs = ask(history, f"dump {folder}/snapshot.pickle")
    for worker in (traced, history):
        worker.communicate()
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([BUILD / "gputrace-report", "check", f"{folder}/trace.bin"], stdout=subprocess.DEVNULL,
                   check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    ours = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return judge("checking a million tensor events, against PyTorch's dump of them", ours / theirs,
                 CHECK_TARGET, f"{ours:.2f} s against {theirs:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not all([recording(scratch), folding(scratch), checking(scratch)]))
