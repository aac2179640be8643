"""The gauges of `export --follow`, against what a running program says that it holds."""

import re
import subprocess
import time

from framework_tests import SETTINGS
from trial import GPUTRACE, REPORT, add_test, shortened

# The last is a fall, after which the pool keeps memory idle.
TENSOR_COUNTS = (4, 12, 2)
INTERVAL_SECONDS = 0.2
PATIENCE_SECONDS = 10


def read_gauges(path, names):
    """The sum of each gauge's samples, or None for one that has none."""
    text = path.read_text() if path.exists() else ""
    samples = {name: re.findall(rf"^gputrace_{re.escape(name)}(?:{{.*}})? (\S+)$", text, re.MULTILINE)
               for name in names}
    return {name: sum(map(int, values)) if values else None for name, values in samples.items()}


def expect_gauges(trial, path, expected):
    deadline = min(time.monotonic() + PATIENCE_SECONDS, trial.deadline)
    while read_gauges(path, expected) != expected and time.monotonic() < deadline:
        time.sleep(INTERVAL_SECONDS / 2)
    trial.expect_equal("gauges", read_gauges(path, expected), expected)


def follow(trial):
    command = trial.script("holding", "torch")
    trace, gauges = trial.new_trace(), trial.folder / "gauges.prom"
    program = trial.converse(GPUTRACE, "run", "-o", trace, "--", *command, **SETTINGS["torch"])
    program.answer()
    follower = trial.start([REPORT, "export", "--format", "openmetrics", "--follow", "--interval",
                            INTERVAL_SECONDS, "-o", gauges, trace], {},
                           stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    for count in TENSOR_COUNTS:
        told = program.ask(count)
        expect_gauges(trial, gauges, {'processes{state="running"}': 1,
                                      **{f"{owner}_{name}": told[name] for name in told
                                         for owner in ("device", "pool")}})
    program.finish()
    expect_gauges(trial, gauges, {'processes{state="running"}': 0, "device_used_bytes": 0})
    trial.expect_equal("the follower's status before it is stopped", follower.poll(), None)
    follower.terminate()
    trial.log.append(shortened(follower.communicate()[0]))


def add_tests():
    add_test("follow-gauges", follow)
