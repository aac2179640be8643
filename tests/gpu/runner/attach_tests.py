"""`gputrace attach` on a running CUDA program, against that program's arithmetic."""

import signal
import subprocess

from native_tests import RUNTIMES
from trial import GPUTRACE, Recording, Skipped, Stopped, add_test

# With these words attach says that the build, the kernel or the privileges rule it out. Any other complaint
# may be a fault of its own, such as a probe that the kernel's verifier rejects.
REFUSALS = ("was not built", "only on x86-64", "not allowed", "has no BTF", "Function not implemented",
            "has a seccomp filter")


def attach(trial, pid):
    """Returns attach's process and the path of its trace, once the probes are in place."""
    trace = trial.new_trace()
    tracer = trial.start([GPUTRACE, "attach", "-o", trace, pid], {}, stdin=subprocess.DEVNULL,
                         stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    line = ""
    for line in map(str.strip, tracer.stdout):
        trial.log.append(line)
        if f"attached to pid {pid};" in line:
            return tracer, trace
    trial.traces.remove(trace)
    if any(words in line for words in REFUSALS):
        raise Skipped(line)
    raise Stopped(f"attach exited with {tracer.wait()}: {line}")


def record(trial, runtime, *arguments):
    """Records one batch of the service's requests, and returns the Recording and the service's account."""
    service = trial.converse(trial.program("service", runtime), *arguments)
    service.answer()
    tracer, trace = attach(trial, service.process.pid)
    told = service.ask("serve")
    tracer.send_signal(signal.SIGINT)
    trial.log.append(tracer.stdout.read())
    trial.expect_equal("attach's status", tracer.wait(), 0)
    # The service must go on working once the probes are gone.
    service.ask("serve")
    service.finish()
    recording = Recording(trial, trial.pack(trace), None)
    totals = recording.report("summary")["totals"]
    for key, expected in told.items():
        trial.expect_equal(key, totals[key], expected)
    return recording, told


def healthy(trial, runtime):
    recording, _ = record(trial, runtime, "fixed")
    recording.expect_clean(notices=["its totals start at the attach"])


def leaking(trial, runtime):
    recording, told = record(trial, runtime)
    recording.expect_failure(["growing"], "programs/service.cu", "growing")
    trial.expect_equal("leaked bytes", sum(finding["bytes"] for finding in recording.failing),
                       told["live_bytes"])


def add_tests():
    for runtime in RUNTIMES:
        add_test(f"attach-{runtime}-healthy", healthy, runtime)
        add_test(f"attach-{runtime}-leak", leaking, runtime)
