"""What the analyzer is given: damaged traces, old and new formats, logs, and mistyped commands."""

import gzip
import json
import os
import random
import shutil
import threading

import pytest

import synthetic
from harness import GIB, MIB, PROGRAMS, REPORT, ROOT, kinds, only, top

DATA = ROOT / "tests/data"
LOG = (DATA / "arrayfire.log").read_text()


@pytest.mark.parametrize(
    "content, cause",
    [
        (None, "No such file"),
        (b"", "empty"),
        (b"hello\n", "not a gputrace trace"),
        (b"\x7fELF" + bytes(100), "not a gputrace trace"),
    ],
)
def test_no_trace(work, content, cause):
    if content is not None:
        (work.path / "trace.bin").write_bytes(content)
    result = work.report("leaks", status=2)
    assert (
        result.stdout == ""
        and result.stderr.count("\n") == 1
        and cause in result.stderr
        and "trace.bin" in result.stderr
    )


def test_a_fifo_an_empty_folder_and_a_huge_file_are_refused_quickly(work):
    os.mkfifo(work.path / "fifo")
    (work.path / "folder").mkdir()
    with open(work.path / "huge", "wb") as huge:
        huge.truncate(50 * GIB)
    for name, cause in ("fifo", "empty"), ("folder", "no trace"), ("huge", "too large"):
        assert cause in work.report("check", trace=name, status=2, timeout=20).stderr


def healthy_trace(work, pairs):
    work.trace(PROGRAMS / "processes", "pairs", pairs)
    work.report("check", status=0)
    return (work.path / "trace.bin").read_bytes()


def assert_never_clean(work, variants):
    for variant in variants:
        (work.path / "bad.bin").write_bytes(variant)
        result = work.report("check", trace="bad.bin")
        assert result.returncode in (2, 3), (len(variant), result.stdout)
        assert result.stdout.count("INCONCLUSIVE") + result.stderr.count("\n") == 1


def test_a_trace_cut_at_any_byte(work):
    whole = healthy_trace(work, 3)
    assert_never_clean(work, (whole[:size] for size in range(len(whole))))


def test_any_byte_flipped(work):
    whole, bit = healthy_trace(work, 3), random.Random(1).randrange
    assert_never_clean(
        work, (whole[:at] + bytes([whole[at] ^ 1 << bit(8)]) + whole[at + 1 :] for at in range(len(whole)))
    )


def test_what_is_sound_of_a_cut_trace_is_read_and_stays_cut_when_packed(work):
    whole = healthy_trace(work, 30000)
    (work.path / "trace.bin").write_bytes(whole[: len(whole) // 2])
    sound = work.totals()["allocations"]
    assert 0 < sound < 30000 and "cut short" in work.report("leaks", status=3).stdout
    work.report("pack", "-o", "packed", status=0)
    assert (
        work.totals(trace="packed")["allocations"] == sound
        and "cut short" in work.report("leaks", trace="packed", status=3).stdout
    )


def test_a_packed_run_cut_between_its_processes(work):
    work.trace("sh", "-c", f"{PROGRAMS}/processes pairs 1; {PROGRAMS}/processes pairs 2")
    work.report("pack", "-o", "packed", status=0)
    whole = (work.path / "packed").read_bytes()
    assert_never_clean(work, [whole[: whole.rindex(b"GPUTRACE")], whole[:-1]])


def test_a_damaged_sibling_or_a_missing_ring_is_inconclusive(work):
    healthy_trace(work, 1)
    (work.path / "trace.bin.p77").write_bytes(b"garbage")
    assert "trace.bin.p77" in work.report("check", status=3).stdout
    work.trace(PROGRAMS / "processes", "keep_and_end", 3, "kill", status=-9, GPUTRACE_OUTPUT="killed")
    (work.path / "killed.ring").unlink()
    assert ".ring" in work.report("check", "--allow-empty", trace="killed", status=3).stdout


@pytest.mark.parametrize("version", [1, 2])
def test_what_is_optional_or_appended_is_skipped(work, version):
    trace = synthetic.Trace(version=version)
    trace.record(199, "from the future")
    trace.chunks.append((177, b"so is this"))
    trace.record(7, 1, "a text", "with a further field")
    trace.event(200, handle=5, kind=77)
    trace.allocate(MIB)
    trace.write(work.path / "trace.bin")
    document = work.json("leaks", status=1)
    assert (only(document, "unfreed")["bytes"], document["warnings"]) == (MIB, [])


def unknown_trait(trace):
    trace.record(10, 200, "NEW", "Next", "block", "nextFree", 0, 1 << 31)
    trace.allocate(5 * GIB, kind=200)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    "novelty",
    [
        lambda trace: trace.allocate(5 * GIB, kind=200),
        lambda trace: trace.allocate(5 * GIB, kind=0),
        unknown_trait,
        lambda trace: trace.event(100, handle=5, size=5 * GIB),
        lambda trace: trace.record(99, "from the future"),
        lambda trace: trace.chunks.append((77, b"so is this")),
    ],
    ids="kind no-kind trait operation record chunk".split(),
)
def test_what_cannot_be_judged_is_inconclusive(work, novelty, version):
    trace = synthetic.Trace(version=version)
    trace.free(trace.allocate(MIB))
    novelty(trace)
    trace.write(work.path / "trace.bin")
    assert "does not know; upgrade it" in work.report("check", status=3).stdout
    work.report("pack", "-o", "packed", status=0)
    work.report("check", trace="packed", status=3)


def test_a_trace_describes_its_own_kinds_and_calls(work):
    trace = synthetic.Trace()
    trace.record(10, 200, "NEW", "Next", "slab", "nextFree", 0, 1 << 40)
    trace.record(11, 999, "nextAlloc", "")
    trace.event(synthetic.CREATE, 16, 5 * GIB, kind=200, call=999, device=1, duration=5 * 10**9)
    trace.event(synthetic.FAILURE, 0, 1, kind=200, call=999, device=1, result=0x70000003)
    trace.write(work.path / "trace.bin")
    leak = only(work.json("check", status=1), "unfreed")
    assert (leak["bytes"], leak["call"]) == (5 * GIB, "nextAlloc") and "nextFree" in leak["advice"][0]
    assert [(e["result"], e["duration_ns"]) for e in work.events()] == [(0, 5 * 10**9), (0x70000003, 0)]


def test_a_trace_that_lost_all_its_events_does_not_blame_the_loading_of_the_shim(work):
    whole = healthy_trace(work, 1)
    (work.path / "trace.bin").write_bytes(whole[:-1])
    text = work.report("check", status=3).stdout
    assert "in the missing part of its trace" in text and "did not load" not in text


def test_a_newer_format_is_refused(work):
    synthetic.Trace(version=3).write(work.path / "trace.bin")
    assert "format 3 is newer" in work.report("summary", status=2).stderr


def test_the_shim_writes_a_version_that_readers_of_format_1_refuse(work):
    assert healthy_trace(work, 1)[8:12] == (2).to_bytes(4, "little")


def test_both_formats_pack_into_one_file(work):
    healthy_trace(work, 7)
    work.report("pack", "-o", "packed", DATA / "format-1/exited.bin", status=0)
    assert work.totals(trace="packed")["allocations"] == 400 + 7


def test_format_1_is_read_whole(work):
    """The figures are the arithmetic of what tests/data/format-1/README.md says was run."""
    folder = DATA / "format-1"
    totals = work.totals(trace=folder / "exited.bin")
    assert [
        totals[key] for key in ("allocations", "frees", "allocated_bytes", "peak_bytes", "live_bytes")
    ] == [400, 200, 800 * MIB, 601 * MIB, 600 * MIB]
    shutil.copy(folder / "killed.bin", work.path)
    (work.path / "killed.bin.ring").write_bytes(gzip.decompress((folder / "killed.bin.ring.gz").read_bytes()))
    summary = work.json("summary", trace="killed.bin")
    assert (summary["totals"]["live_bytes"], summary["processes"][0]["end"]) == (5000 * 1000, "died")
    finding = only(work.json("leaks", trace=folder / "run.packed", status=1), "growing")
    assert (finding["bytes"], top(finding)["function"], top(finding)["line"]) == (
        600 * MIB,
        "decode_frame",
        13,
    )
    assert (
        work.json("leaks", "--baseline", folder / "run.baseline", trace=folder / "run.packed", status=0)[
            "warnings"
        ]
        == []
    )


def test_dump_has_every_field(work):
    work.trace(PROGRAMS / "patterns", "ten_tries", GPUTRACE_FAIL=2)
    context, allocation, release, failure = work.events()[:4]
    assert [event["event"] for event in (context, allocation, release, failure)] == [
        "create",
        "allocate",
        "release",
        "failure",
    ]
    assert (allocation["bytes"], allocation["device"], allocation["result"], allocation["thread"]) == (
        1024,
        "cuda:0",
        0,
        "main",
    )
    assert (
        allocation["handle"] == release["handle"] and allocation["duration_ns"] > 0 and failure["result"] == 2
    )
    assert release["stack"][0]["function"] == "ten_tries"
    calls = [line for line in work.report("dump").stdout.splitlines() if " card-use " not in line]
    assert len(calls) == 1 + 9 * 2 + 1


@pytest.mark.parametrize(
    "arguments, words",
    [
        (["leeks", "trace.bin"], 'did you mean "leaks"'),
        (["leak", "trace.bin"], 'did you mean "leaks"'),
        (["peaks", "trace.bin"], 'did you mean "peak"'),
        (["leaks", "--formt=json", "trace.bin"], 'did you mean "--format"'),
        (["check", "--fail-on", "growng", "trace.bin"], 'did you mean "growing"'),
        (["trace.bin"], "a command comes first"),
        (["leaks"], "needs a trace"),
        (["leaks", "trace.bin", "--format"], "needs a value"),
        (["summary", "--format", "sarif", "trace.bin"], "text|json"),
        (["check", "--max-bytes", "much", "trace.bin"], "--max-bytes"),
        (["check", "--tolerance", "-5", "trace.bin"], "--tolerance"),
        (["leaks", "--pid", "1", "trace.bin"], "no such process"),
        (["leaks", "--device", "cuda:9", "trace.bin"], "no such device"),
        (["leaks", "--from", "2", "--to", "1", "trace.bin"], "before"),
        (["diff", "trace.bin"], "two runs"),
        (["pack", "trace.bin"], "-o"),
        (["leaks", "-o", "no/folder", "trace.bin"], "cannot write"),
        (["leaks", "-o", "/dev/full", "trace.bin"], "No space"),
        (["leaks", "-o", "trace.bin", "trace.bin"], "will not write over"),
        (["leaks", "--suppressions", "absent", "trace.bin"], "absent"),
    ],
)
def test_bad_usage_gets_one_line(work, arguments, words):
    whole = healthy_trace(work, 1)
    result = work.run(REPORT, *arguments, status=2)
    assert (
        result.stderr.count("\n") == 1
        and words in result.stderr
        and (work.path / "trace.bin").read_bytes() == whole
    )


def test_options_may_follow_the_trace(work):
    healthy_trace(work, 1)
    assert (
        json.loads(
            work.run(REPORT, "leaks", "trace.bin", "--format=JSON", status=0, POSIXLY_CORRECT=1).stdout
        )["verdict"]
        == "clean"
    )


@pytest.mark.parametrize(
    "saved",
    [
        LOG.encode(),
        LOG.replace("\n", "\r\n").encode(),
        LOG.replace("\n", "\r").encode(),
        b"\xef\xbb\xbf" + LOG.encode(),
        LOG.replace("\n", "\r\n").encode("utf-16"),
        LOG.encode("utf-16-be"),
        LOG.replace("\n", "\n> ").encode(),
        LOG.replace(" ", "\xa0").encode(),
        LOG.replace("why", "wh\xff").encode("latin-1"),
        LOG.upper().encode(),
        LOG.replace("[1700000049]", "")
        .replace("[1700000050]", "")
        .replace(".cpp(", ".cpp:")
        .replace(") ]", " ]")
        .encode(),
    ],
    ids="plain crlf cr bom utf-16 utf-16-no-mark quoted no-break-spaces latin-1 capitals version-3.6".split(),
)
def test_an_arrayfire_log_as_people_post_it(work, saved):
    (work.path / "pasted.txt").write_bytes(saved)
    document = work.json("check", trace="pasted.txt", status=1)
    loop, excess = only(document, "gc-loop"), only(document, "over-capacity")
    assert (loop["count"], loop["bytes"], loop["driver_ns"], top(loop)["line"]) == (
        3,
        3 * round(3.82 * MIB),
        None,
        155,
    )
    assert (excess["bytes"], excess["capacity"]) == (30 * 10**9, 3 * GIB) and kinds(
        document, failing=True
    ) == ["gc-loop", "over-capacity"]
    assert "no stacks" in document["warnings"][0] and "2 cut-off lines" in document["warnings"][1]


@pytest.mark.parametrize("command", ["summary", "peak"])
def test_a_log_has_no_time_for_its_peak(work, command):
    said = work.report(command, trace="-", input=LOG, status=0).stdout
    assert "3.82 MiB" in said and "into the run" not in said


def test_a_healthy_log_on_standard_input(work):
    prefix = "[mem][1700000000][77] [ ../src/backend/opencl/memory.cpp:180 ] "
    lines = [
        "nativeAlloc: 1e+03 KB 0x100",
        "Pinned::nativeAlloc: 0.978 MB 0x200",
        "GC: Clearing 1 buffers 1e+03 KB",
        "nativeFree:          0x100",
        "nativeAlloc:    2 KB 0x100",
        "Pinned::nativeFree: 0x200",
        "nativeFree: 0x1",
    ]
    log = "\n".join("output " + prefix + line for line in lines)
    assert work.json("thrash", trace="-", input=log, status=0)["findings"] == []
    summary = work.json("summary", trace="-", input=log)
    assert (summary["totals"]["allocated_bytes"], summary["totals"]["live_bytes"]) == (
        1002 * 1024 + round(0.978 * MIB),
        2048,
    )
    assert summary["devices"][0]["id"] == "opencl:0"
    assert "cannot show" in work.report("leaks", trace="-", input=log, status=3).stdout


def test_a_run_beside_its_packed_copy_is_read_once(work):
    work.trace("sh", "-c", f"{PROGRAMS}/processes pairs 1; {PROGRAMS}/processes pairs 2")
    work.report("pack", "-o", "packed", status=0)
    assert (
        work.totals(trace=".")["allocations"] == work.totals("trace.bin", trace="packed")["allocations"] == 3
    )


@pytest.mark.parametrize("gets_header, status", [(True, 0), (False, 3)])
def test_a_sibling_that_is_still_empty_is_waited_for(work, gets_header, status):
    for pid, name in (100, "trace.bin"), (101, "later"):
        trace = synthetic.Trace(pid=pid)
        trace.free(trace.allocate(1024))
        trace.write(work.path / name)
    with open(work.path / "trace.bin.p101", "wb", buffering=0) as sibling:
        writer = threading.Timer(0.2, sibling.write, [(work.path / "later").read_bytes() * gets_header])
        writer.start()
        work.report("check", status=status)
        writer.join()
