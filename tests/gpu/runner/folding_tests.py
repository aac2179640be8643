"""PyTorch in a trace so small that the shim must fold it. No figure and no verdict may change."""

from framework_tests import Script, expect_statistics
from trial import Stopped, add_test

# The whole trace would take about twice this.
KEEP = "128K"


def trace_folded(trial, script):
    """Returns the Recording, and the time at which its coarse part ends."""
    script.variables["GPUTRACE_KEEP"] = KEEP
    recording = script.trace(trial)
    coarse_until_ns = recording.report("summary")["processes"][0]["coarse_until_ns"]
    if not coarse_until_ns:
        raise Stopped(f"the trace was not folded at {KEEP}")
    expect_statistics(trial, script, recording)
    return recording, coarse_until_ns


def healthy(trial):
    recording, _ = trace_folded(trial, Script("torch", "long-training"))
    recording.expect_clean(notices=["is coarse for its first", "a coarse part has"])


def leaking(trial):
    script = Script("torch", "long-leak")
    recording, coarse_until_ns = trace_folded(trial, script)
    recording.expect_failure(["growing"], script.source, script.scenario)
    trial.expect_equal("leaked bytes", sum(finding["bytes"] for finding in recording.failing),
                       recording.output.announced()["kept_bytes"])
    trial.expect(any(finding["from_ns"] < coarse_until_ns for finding in recording.failing),
                 "the leak does not begin in the coarse part")


def add_tests():
    add_test("folding-healthy", healthy, slow=True)
    add_test("folding-leak", leaking, slow=True)
