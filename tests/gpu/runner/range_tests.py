"""The ranges of the Python package and of NVTX, against arithmetic."""

from framework_tests import SETTINGS
from trial import MIB, add_test, with_package

STEPS = 60
COLUMNS = ("count", "left_bytes", "allocations", "peak_bytes")
# How many temporary blocks a backward pass takes is PyTorch's own affair, so its row has two columns.
ROWS = {
    "load": (1, 4 * MIB, 1, 4 * MIB),
    "backward": (STEPS, STEPS * 4 * MIB),
    "validate": (STEPS, STEPS * 2 * MIB, 2 * STEPS, 8 * MIB),
    "scratch": (STEPS, 0, STEPS, 8 * MIB),
    "log": (STEPS, STEPS * 2 * MIB, STEPS, 2 * MIB),
}


def ranges(trial, kind):
    recording = trial.trace(*trial.script("with_ranges", "torch"), kind, **SETTINGS["torch"],
                            **with_package())
    trial.log.append(recording.text("ranges"))
    report = recording.report("ranges")
    rows = {row["name"]: row for row in report["ranges"]}
    for name, figures in ROWS.items():
        for column, expected in zip(COLUMNS, figures):
            trial.expect_equal(f"{column} of {name}", rows.get(name, {}).get(column), expected)
    trial.expect_equal("extra and missing pops", (report["extra_pops"], report["missing_pops"]), (0, 0))
    recording.expect_failure(["growing"], "scripts/with_ranges.py", "log")
    trial.expect_equal("the leak's ranges", [(part["name"], part["bytes"]) for finding in recording.failing
                                             for part in finding["ranges"]], [("log", STEPS * 2 * MIB)])


def add_tests():
    for kind in ("gputrace", "nvtx"):
        add_test(f"ranges-{kind}", ranges, kind)
