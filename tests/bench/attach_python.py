"""Prints what a call with 20 Python frames costs under gputrace attach. Usage: attach_python.py [BUILD]

The program times its own calls in CPU time, which includes the kernel's. The tracer's time is its own."""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(TESTS / "attach"))
import services  # noqa: E402

SCRIPTS = TESTS / "languages/python"
ROUNDS, CALLS = 3, 2 * 100_000


def start(build):
    environment = {**os.environ, "LD_LIBRARY_PATH": str(build / "sim")}
    program = subprocess.Popen([sys.executable, "-B", SCRIPTS / "when_told.py", SCRIPTS / "cost.py"],
                               env=environment, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    services.answer(program)
    return program


def per_call(program):
    return float(program.communicate("\n")[0]) / 2


def time_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1e9


def measure(build, trace):
    """Returns what is added in the program and what the tracer takes, or the reason why it has no figures."""
    plain, program = per_call(start(build)), start(build)
    tracer = subprocess.Popen([build / "gputrace", "attach", "-o", trace, str(program.pid)], text=True,
                              stderr=subprocess.PIPE, env={**os.environ, "GPUTRACE_QUIET": "0"})
    line = tracer.stderr.readline()
    attached, before = per_call(program), time_of_children()
    tracer.communicate()
    if "attached to" not in line:
        return line.strip()
    tracers = (time_of_children() - before) / CALLS
    summary = subprocess.check_output([build / "gputrace-report", "summary", "--format", "json", trace])
    is_whole = json.loads(summary)["totals"]["allocations"] == CALLS // 2
    return (attached - plain, tracers) if is_whole else "VOID: events were lost"


def main():
    build = Path(sys.argv[1] if len(sys.argv) > 1 else os.environ.get("BUILD", "build")).resolve()
    with tempfile.TemporaryDirectory() as folder:
        rounds = [measure(build, Path(folder) / f"{number}.bin") for number in range(ROUNDS)]
    for reason in (result for result in rounds if isinstance(result, str)):
        print(f"attach with Python is not measured: {reason}")
        return int(not services.refusal(reason) and "not built" not in reason)
    added, tracers = map(statistics.median, zip(*rounds))
    print(f"attach with 20 Python frames: {added:.0f} ns added to a call, and {tracers:.0f} ns in the tracer")
    return 0


if __name__ == "__main__":
    sys.exit(main())
