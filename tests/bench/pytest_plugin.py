"""Prints what `pytest --gputrace` adds to a test. Usage: pytest_plugin.py

Each suite runs in turns with and without the flag, on the simulator. The time is the CPU time of a whole
session, with the restart and the analyzer. Exits with 1 if a target is missed."""

import contextlib
import ctypes
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BUILD", "build")
TURNS = 3
TESTS = 1000
LONG_RUN = 5 * TESTS
MILLISECONDS_TARGET, GROWTH_TARGET = 5.0, 1.5
PR_SET_CHILD_SUBREAPER = 36

sys.path.insert(0, str(ROOT / "tests/e2e"))
from pytest_suites import DEVICE  # noqa: E402

# Each test leaves a reference cycle, so the plugin must collect garbage after every one.
SUITE = """
import pytest
{prelude}

@pytest.mark.parametrize("n", range({tests}))
def test_n(n):
    cycle = [{make} for _ in range(20)]
    cycle.append(cycle)
"""
CLIENTS = {
    "the driver": ("from device import Buffer", "Buffer(0.01)"),
    "PyTorch": ("import torch", "torch.ones(1024, device='cuda') * 2"),
}


def childrens_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def session_seconds(folder: str, flags: list[str]) -> float:
    environment = {**os.environ, "PYTHONPATH": f"{ROOT}/python:{ROOT}/.venv/newest-pytest",
                   "BUILD": str(BUILD), "RIG_FRAMEWORKS": "torch-2.11"}
    command = [str(BUILD / "sim/run"), "python", "-m", "pytest", "-p", "gputrace.pytest_plugin", *flags]
    began = childrens_seconds()
    subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    return childrens_seconds() - began


def added_milliseconds(client: str, tests: int) -> float:
    prelude, make = CLIENTS[client]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "device.py").write_text(DEVICE)
        Path(folder, "test_it.py").write_text(SUITE.format(prelude=prelude, tests=tests, make=make))
        limits = ["--gputrace-limit-leaks=0", "--gputrace-limit-memory=1G"]
        added = [session_seconds(folder, limits) - session_seconds(folder, []) for _ in range(TURNS)]
    return statistics.median(added) * 1000 / tests


def judge(title: str, value: float, target: float) -> bool:
    print(f"{'met ' if value <= target else 'MISS'} {title}: {value:.3g}, target {target}", flush=True)
    return value <= target


def main() -> int:
    # The analyzer is no child of pytest, so its time only counts if this process adopts it.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    costs = {client: added_milliseconds(client, TESTS) for client in CLIENTS}
    met = [judge(f"milliseconds that the plugin adds to each of {TESTS} tests on {client}", cost,
                 MILLISECONDS_TARGET) for client, cost in costs.items()]
    growth = added_milliseconds("the driver", LONG_RUN) / costs["the driver"]
    met.append(judge(f"the same on the driver for {LONG_RUN} tests, against {TESTS}", growth, GROWTH_TARGET))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
