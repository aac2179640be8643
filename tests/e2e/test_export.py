"""`export`: each format through the tool that it is for."""
import csv
import gzip
import io
import json
import re
import shutil
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest

import trace_processor
from harness import MIB, SAMPLES, SIM, missing, need
from pictured import HOSTILE, MILLISECOND, known_run, pooled_run, spiky_run, whole_card_run
from synthetic import Trace

FLAMEGRAPH = Path(shutil.which("flamegraph.pl") or "/usr/share/perl5/Devel/NYTProf/flamegraph.pl")


def export(work, form, *options):
    work.report("export", "--format", form, "-o", "exported", *options, status=0)
    return (work.path / "exported").read_bytes()


def rows(work, *options):
    return list(csv.DictReader(io.StringIO(export(work, "csv", *options).decode(), newline="")))


def pprof(work, sample_type, *options):
    """The total, and each function's own share."""
    unit = ["-unit=B"] if sample_type.endswith("space") else []
    text = work.run(need("go"), "tool", "pprof", "-top", "-nodefraction=0", f"-sample_index={sample_type}",
                    *unit, *options, "exported", status=0, HOME=work.path).stdout
    flat = {name: int(value) for value, name in re.findall(r"^ *([1-9]\d*)B? .*%  (.+)$", text, re.M)}
    return int(re.search(r"of (\d+)B? total", text)[1]), flat


def test_perfetto_has_counters_slow_calls_marks_and_failures(work):
    known_run(work.path / "trace.bin")
    counters, slices, errors = trace_processor.query(
        export(work, "perfetto"),
        ("name, ts, value", "from counter join counter_track on track_id = counter_track.id order by ts"),
        ("name, ts, dur, owner, extract_arg(arg_set_id, 'args.bytes')",
         "from slice left join (select thread_track.id as track, thread.name as owner from thread_track"
         " join thread using (utid)) on track = track_id order by ts"),
        ("name", "from stats where value > 0 and severity != 'info'"))
    assert errors == []
    assert [value / MIB for name, _, value in counters if name == "cuda:0 bytes"] == \
        [*range(64, 75), 202, *range(74, 85), 20, 0]
    for device in work.json("summary")["devices"]:
        assert max((value, time) for name, time, value in counters if name == f"{device['id']} bytes") == \
            (device["peak_bytes"], device["at_peak"]["time_ns"])
    assert slices == [["cuMemAlloc", MILLISECOND // 2, MILLISECOND // 2, "main", 64 * MIB],
                      ["halfway", 113 * MILLISECOND, 0, None, None],
                      ["cuMemAlloc failed", 115 * MILLISECOND, 0, "worker", 100 * MIB],
                      ["cuMemFree", 116 * MILLISECOND, MILLISECOND // 4, "worker", 128 * MIB]]


def test_perfetto_keeps_every_peak_when_it_thins(work):
    spiky_run(work.path / "trace.bin", pairs=160_000, spikes=10)
    values = [event["args"]["bytes"] for event in json.loads(export(work, "perfetto"))["traceEvents"]
              if event["ph"] == "C"]
    assert len(values) < 320_000 / 2
    assert [value // MIB for value in values if value > MIB] == list(range(101, 111))


def test_pprof_site_by_site(work):
    known_run(work.path / "trace.bin")
    assert b"load_weights" in gzip.decompress(export(work, "pprof"))
    sizes = {"load_weights": 64 * MIB, "make_table": 8 * MIB, "keep_frame": 20 * MIB, "scratch": 128 * MIB}
    assert pprof(work, "alloc_space") == (220 * MIB, sizes)
    assert pprof(work, "alloc_objects") == (23, {**dict.fromkeys(sizes, 1), "keep_frame": 20})
    assert pprof(work, "inuse_space", "-lines") == (20 * MIB, {"keep_frame src/app.c:20": 20 * MIB})
    assert pprof(work, "peak_space") == (210 * MIB, {**sizes, "keep_frame": 10 * MIB})
    assert pprof(work, "alloc_space", "-tagfocus=device=cuda:1")[1] == {"make_table": 8 * MIB}


@pytest.mark.parametrize("measure, total, frames",
                         [("allocated", 220, 20), ("peak", 210, 10), ("live", 20, 20)])
def test_folded_through_flamegraph(work, measure, total, frames):
    known_run(work.path / "trace.bin")
    lines = export(work, "folded", "--measure", measure).decode().splitlines()
    assert f"main;keep_frame;cuMemAlloc {frames * MIB}" in lines
    tool = FLAMEGRAPH if FLAMEGRAPH.exists() else missing("flamegraph.pl")
    picture = work.run(need("perl"), tool, "exported", status=0)
    titles = [title.text for title in ElementTree.fromstring(picture.stdout).findall(".//{*}title")]
    assert picture.stderr == "" and f"all ({total * MIB:,} samples, 100%)" in titles


@pytest.mark.parametrize("command", [(SAMPLES / "instances",), (SIM / "bin/driver_families", "all", "leak")],
                         ids=["processes", "every-family"])
def test_totals_equal_the_summarys(work, command):
    work.trace(*command)
    summary = work.json("summary")
    totals, table = summary["totals"], rows(work)
    assert totals["allocations"]
    keys = ("allocations", "allocated_bytes", "live_count", "live_bytes")
    for key in (*keys, "reclaimed_count", "reclaimed_bytes"):
        assert sum(int(row[key]) for row in table) == totals[key], key
    peaks = Counter()
    for row in table:
        peaks[row["device"]] += int(row["peak_bytes"])
    assert +peaks == +Counter({device["id"]: device["peak_bytes"] for device in summary["devices"]})
    folded = export(work, "folded").splitlines()
    assert sum(int(line.split()[-1]) for line in folded) == totals["allocated_bytes"]
    export(work, "pprof")
    for sample_type, key in zip(("alloc_objects", "alloc_space", "inuse_objects", "inuse_space"), keys):
        assert pprof(work, sample_type)[0] == totals[key], key


def test_selection_applies(work):
    known_run(work.path / "trace.bin")
    assert [(row["function"], row["live_count"]) for row in rows(work, "--from", "halfway")] == \
        [("scratch", "0"), ("keep_frame", "10")]


def test_names_stay_text(work):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", " =1"]
    trace = Trace()
    for name in [*formulas, "\t=1", 'a,"b"\nc;d']:
        trace.allocate(MIB, (f"{name}:1",), thread=HOSTILE + '"\n')
    trace.write(work.path / "trace.bin")
    table = rows(work)
    assert [row["function"] for row in table] == \
        [*("'" + name for name in formulas), "\\x09=1", 'a,"b"\\x0ac;d']
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for row in table for cell in row.values())
    assert [line.count(";") for line in export(work, "folded").decode().splitlines()] == [1] * 7
    events = json.loads(export(work, "perfetto"))["traceEvents"]
    assert {"name": HOSTILE + '"\n'} in [event["args"] for event in events]


@pytest.mark.parametrize("command, words", [
    (("export", "--format", "svg"), "perfetto|pprof|folded|csv"),
    (("export", "--format", "folded", "--measure", "all"), "allocated, peak, live or pooled"),
    (("export", "--format", "csv", "--measure", "peak"), "only to --format folded"),
    (("export", "--device", "cuda:7", "-o", "exported"), "no such device"),
    (("export", "-o", "/dev/full"), "cannot write"),
    (("html", "-o", "trace.bin"), "it is a trace"),
    (("top", "--from", "1"), "do not apply"),
    (("top", "--device", "cuda:7"), "no such device"),
])
def test_bad_usage(work, command, words):
    known_run(work.path / "trace.bin")
    assert words in work.report(*command, status=2).stderr
    assert work.files() == ["trace.bin"]


LEFT_IN_POOLS = {"grow_arena": 160 * MIB, "load_weights": 32 * MIB, "grow_tensors": 44 * MIB,
                 "keep_frame": 20 * MIB}


def test_csv_names_pools_and_counts_no_byte_twice(work):
    pooled_run(work.path / "trace.bin")
    keys = "allocated_bytes", "pooled_bytes", "peak_bytes", "live_bytes"
    assert {row["function"]: (row["pool"], row["idle_in_pool"], *(int(row[key]) / MIB for key in keys))
            for row in rows(work)} == {"grow_arena": ("", "arena", 256, 0, 160, 160),
                                       "load_weights": ("arena", "", 0, 32, 32, 32),
                                       "grow_tensors": ("arena", "tensors", 0, 64, 44, 44),
                                       "keep_frame": ("tensors", "", 0, 20, 20, 20),
                                       "scratch": ("tensors", "", 0, 200, 0, 0),
                                       "save": ("", "", 8, 0, 8, 0)}


def test_pprof_of_pools(work):
    pooled_run(work.path / "trace.bin")
    export(work, "pprof")
    assert pprof(work, "alloc_space") == (264 * MIB, {"grow_arena": 256 * MIB, "save": 8 * MIB})
    assert pprof(work, "inuse_space") == (256 * MIB, LEFT_IN_POOLS)
    assert pprof(work, "inuse_space", "-tagfocus=idle_in_pool=tensors")[1] == {"grow_tensors": 44 * MIB}
    assert pprof(work, "pooled_objects", "-tagfocus=pool=tensors")[1] == {"keep_frame": 20, "scratch": 20}


def test_folded_stacks_end_in_their_pool(work):
    pooled_run(work.path / "trace.bin", outer="a;b")
    assert export(work, "folded").decode().splitlines() == \
        [f"main;grow_arena;cuMemAlloc {256 * MIB}", f"main;save;cuMemAlloc {8 * MIB}"]
    assert export(work, "folded", "--measure", "live").decode().splitlines() == \
        [f"main;grow_arena;[idle in pool a:b] {160 * MIB}",
         f"main;grow_tensors;[idle in pool tensors] {44 * MIB}",
         f"main;keep_frame;[pool tensors] {20 * MIB}", f"main;load_weights;[pool a:b] {32 * MIB}"]


def test_a_window_shows_what_was_left_in_an_older_slab(work):
    pooled_run(work.path / "trace.bin")
    assert {row["function"]: row["live_count"] for row in rows(work, "--from", "0.0335")} == \
        {"keep_frame": "10", "scratch": "0", "save": "0"}


def test_perfetto_has_counters_for_each_pool(work):
    pooled_run(work.path / "trace.bin")
    (counters,) = trace_processor.query(
        export(work, "perfetto"),
        ("name, value", "from counter join counter_track on track_id = counter_track.id"))
    assert {name: most / MIB for name, most in sorted(counters)} == \
        {"cuda:0 bytes": 264, "cuda:0 pool arena used": 32, "cuda:0 pool arena idle": 256,
         "cuda:0 pool tensors used": 30, "cuda:0 pool tensors idle": 64}


def test_thinning_keeps_a_peak_inside_a_pool(work):
    trace = Trace()
    trace.allocate(256 * MIB, "grow:1", 1 << 40)
    for pair in range(160_000):
        trace.pool_free("cache", trace.pool_allocate("cache", 1 << 40, 200 * MIB if pair == 77_777 else MIB))
    trace.write(work.path / "trace.bin")
    events = json.loads(export(work, "perfetto"))["traceEvents"]
    used = [event["args"]["used"] for event in events if "used" in event.get("args", ())]
    assert len(used) < 320_000 / 2 and max(used) == 200 * MIB


def test_perfetto_has_the_parts_of_the_whole_card(work):
    blocks, idle, driver, _ = whole_card_run(work, 24, 0)
    [counters] = trace_processor.query(
        export(work, "perfetto"),
        ("name, value", "from counter join counter_track on track_id = counter_track.id order by value"))
    assert dict(map(tuple, counters)) == {
        "cuda:0 bytes": blocks, "cuda:0 card: the program's blocks": blocks,
        "cuda:0 card: idle in pools": idle, "cuda:0 card: the driver's own (an estimate)": driver}
