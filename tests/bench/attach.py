"""Prints what a call costs under gputrace attach, beside the shim. Usage: attach.py [BUILD]

The program allocates and frees on the simulated driver and times that itself, in its own CPU time, which
includes the kernel's. The tracer's time is spent on another core."""

import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "attach"))
import services  # noqa: E402

ROUNDS, PAIRS = 7, 20_000
CALLS = 2 * PAIRS


class Refused(Exception):
    pass


def start(program, build, **variables):
    environment = {**os.environ, "LD_LIBRARY_PATH": str(build / "sim"), "GPUTRACE_QUIET": "1", **variables}
    process = subprocess.Popen([program], env=environment, text=True, stdin=subprocess.PIPE,
                               stdout=subprocess.PIPE)
    services.answer(process)
    return process


def per_call(process):
    return int(services.ask(process, "time", PAIRS)[0]) / CALLS


def cpu_time(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])


def measure(program, build, folder):
    """The three take turns, so that a busy spell falls on all."""
    trace = folder / "attach.bin"
    plain, attached = start(program, build), start(program, build)
    shim = start(program, build, LD_PRELOAD=str(build / "libgputrace.so"),
                 GPUTRACE_OUTPUT=str(folder / "shim.bin"))
    tracer = subprocess.Popen([build / "gputrace", "attach", "-o", trace, str(attached.pid)], text=True,
                              stderr=subprocess.PIPE, env={**os.environ, "GPUTRACE_QUIET": "0"})
    try:
        line = tracer.stderr.readline()
        if "attached to" not in line:
            raise (Refused if services.refusal(line) or "not built" in line else RuntimeError)(line.strip())
        before = cpu_time(tracer.pid)
        rounds = [(per_call(plain), per_call(shim), per_call(attached)) for _ in range(ROUNDS)]
        tracers = (cpu_time(tracer.pid) - before) / (ROUNDS * CALLS)
    finally:
        tracer.send_signal(signal.SIGINT)
        for process in tracer, plain, shim, attached:
            process.communicate()
    summary = subprocess.check_output([build / "gputrace-report", "summary", "--format", "json", trace])
    return (statistics.median(shim - plain for plain, shim, _ in rounds),
            statistics.median(attached - plain for plain, _, attached in rounds), tracers,
            json.loads(summary)["totals"]["allocations"] == ROUNDS * PAIRS)


def main():
    build = Path(sys.argv[1] if len(sys.argv) > 1 else os.environ.get("BUILD", "build")).resolve()
    whole = True
    print(f"{'ns added to a call':<28}{'shim':>8}{'attach':>8}{'tracer':>8}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for api, label in (("driver", "CUDA driver"), ("runtime", "CUDA runtime over driver"),
                           ("opencl", "OpenCL on PoCL")):
            try:
                *costs, complete = measure(services.build_service(api, build, folder), build, folder)
            except Refused as reason:
                print(f"attach is not measured: {reason}")
                return 0
            whole &= complete
            print(f"{label:<28}" + "".join(f"{cost:>8.0f}" for cost in costs),
                  "" if complete else " VOID: events were lost", flush=True)
    return int(not whole)


if __name__ == "__main__":
    sys.exit(main())
