"""Prints what Python and Java frames add to an allocation. Usage: languages.py [BUILD]

Each program allocates and frees on the simulated driver, and times that itself in CPU time. Both calls take a
stack, so a call's cost is half of a pair's. Exits with 1 if a target is missed."""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "languages"))
import runtimes  # noqa: E402

ROUNDS = 5
PYTHON_TARGET_NS, JAVA_TARGET_NS = 2_000, 10_000


def added_per_pair(command, build, folder):
    """Plain and traced runs alternate, so that a busy spell falls on both."""
    plain = {**os.environ, "LD_LIBRARY_PATH": str(build / "sim"), "PYTHONDONTWRITEBYTECODE": "1"}
    traced = {**plain, "LD_PRELOAD": str(build / "libgputrace.so"), "GPUTRACE_QUIET": "1",
              "GPUTRACE_OUTPUT": str(folder / "trace.bin")}

    def nanoseconds(environment):
        return float(subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout)

    return statistics.median(nanoseconds(traced) - nanoseconds(plain) for _ in range(ROUNDS))


def cases(build, folder):
    for python in runtimes.pythons():
        if python.is_supported:
            yield f"Python {python.name}", [python.path, runtimes.HERE / "python/cost.py"], PYTHON_TARGET_NS
    if not runtimes.jdks():
        print("no JDK is installed, so Java is not measured")
        return
    runtimes.build_java(folder, build / "sim/libcuda.so.1")
    for jdk in runtimes.jdks():
        yield f"Java {jdk.release}", jdk.command(folder, "fixture.Cost"), JAVA_TARGET_NS


def main():
    build = Path(sys.argv[1] if len(sys.argv) > 1 else os.environ.get("BUILD", "build")).resolve()
    missed = False
    print(f"{'added, with 20 frames':<24}{'ns a pair':>10}{'ns a call':>11}{'target':>8}")
    with tempfile.TemporaryDirectory() as folder:
        for name, command, target in cases(build, Path(folder)):
            pair = added_per_pair(command, build, Path(folder))
            missed |= pair / 2 >= target
            verdict = "met" if pair / 2 < target else "MISSED"
            print(f"{name:<24}{pair:>10.0f}{pair / 2:>11.0f}{target:>8}  {verdict}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
