"""Traces with pools that earlier builds wrote. The figures follow from tests/data/format-2/README.md."""

import gzip
import shutil
from collections import Counter

import pytest

from harness import KIB, MIB, ROOT, kinds, only, top

DATA = ROOT / "tests/data"


def unpacked(work, name):
    shutil.copy(DATA / name, work.path / "trace.bin")
    ring = DATA / f"{name}.ring.gz"
    if ring.exists():
        (work.path / "trace.bin.ring").write_bytes(gzip.decompress(ring.read_bytes()))


@pytest.mark.parametrize("name, steps, end", [("format-2/exited.bin", 50, "exited"),
                                              ("format-2/in-bits.bin", 50, "exited"),
                                              ("format-2/folded.bin", 50, "exited"),
                                              ("format-2/killed.bin", 50, "died"),
                                              ("format-2/run.packed", 50, "exited"),
                                              ("format-2/cut.packed", 40, "cut"),
                                              ("format-1-pools/exited.bin", 50, "exited"),
                                              ("format-1-pools/run.packed", 50, "exited")])
def test_they_are_read_whole(work, name, steps, end):
    unpacked(work, name)
    summary = work.json("summary")
    assert [summary["totals"][key] for key in ("allocations", "frees", "peak_bytes", "live_bytes")] == \
        [1 + 50 * steps, 50 * steps, 128 * MIB + 4 * KIB, 128 * MIB]
    assert [process["end"] for process in summary["processes"]] == [end]
    assert [mark["name"] for mark in summary["marks"]] == ["loaded", "forty"]
    keys = "allocations", "used_bytes", "peak_used_bytes", "reserved_bytes"
    assert {pool["name"]: [pool[key] for key in keys] for pool in summary["pools"]} == \
        {"arena": [1 + steps, 64 * MIB, 66 * MIB, 128 * MIB],
         "frames": [steps, steps * MIB, steps * MIB, 64 * MIB]}
    events = Counter((event["event"], event.get("name")) for event in work.events())
    ranges = steps if name.startswith("format-2") else 0
    assert [events["range-begin", "decode"], events["range-end", None]] == [ranges] * 2
    # A fold only counts the steps.
    assert events["step", None] == (0 if "folded" in name else ranges)
    assert only(work.json("leaks", status=1), "growing")["bytes"] == steps * MIB


@pytest.mark.parametrize("name", ["format-2/run.packed", "format-2/cut.packed", "format-1-pools/run.packed"])
def test_packed_ones_name_the_leak_without_the_program(work, name):
    document = work.json("leaks", "--at", "forty", trace=DATA / name, status=1)
    assert (kinds(document, failing=True), document["warnings"]) == (["growing"], [])
    leak = only(document, "growing")
    assert (leak["bytes"], top(leak)["function"], top(leak)["line"]) == (40 * MIB, "keep_frame", 15)
