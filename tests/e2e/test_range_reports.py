"""Ranges in findings, on the page and in the Perfetto export."""

import pytest

import trace_processor
from browser import Page, chromium
from harness import MIB, kinds, only
from pictured import HOSTILE, MILLISECOND
from ranged import FOR_PROFILER, OF_PROCESS, Ranged
from synthetic import DIED


def training(path, with_ranges=True, name="validate"):
    """Each of 30 epochs keeps 1 MiB from its validation."""
    trace = Ranged(pace=MILLISECOND)
    push, pop = (trace.push, trace.pop) if with_ranges else (lambda *_: None,) * 2
    push("job", 1, OF_PROCESS)
    for _ in range(30):
        push("epoch")
        push("train")
        trace.free(trace.allocate(8 * MIB, "forward:5 main:2"))
        pop()
        push(name)
        trace.allocate(MIB, "keep:9 main:3")
        pop()
        pop()
    pop(1, OF_PROCESS)
    trace.write(path)


def parts(finding):
    return [(part["name"], part["bytes"], part["count"]) for part in finding["ranges"]]


def test_a_leak_names_its_range_in_every_format_and_keeps_its_fingerprint(work):
    training(work.path / "trace.bin", with_ranges=False)
    plain = only(work.json("check"), "growing")
    assert plain["ranges"] == [] and "range" not in work.report("check").stdout
    training(work.path / "trace.bin")
    finding = only(work.json("check"), "growing")
    assert finding["ranges"] == [
        {"name": "validate", "path": "job > epoch > validate", "bytes": 30 * MIB, "count": 30}]
    assert finding["fingerprint"] == plain["fingerprint"]
    for form in ("text", "markdown", "junit", "sarif"):
        text = work.report("check", "--format", form, status=1).stdout
        assert "Made in the range" in text and " validate" in text


def test_a_leak_spread_over_many_ranges_names_the_largest(work):
    trace = Ranged()
    trace.allocate(3 * MIB)
    for size in range(4, 10):
        trace.push(f"test_{size}")
        trace.allocate(size * MIB)
        trace.pop()
    trace.write(work.path / "trace.bin")
    (finding,) = work.json("leaks")["findings"]
    assert parts(finding) == [(f"test_{size}" if size > 3 else None, size * MIB, 1)
                              for size in range(9, 2, -1)]
    assert ('Made in the range "test_9" (9 MiB), in the range "test_8" (8 MiB), '
            'in the range "test_7" (7 MiB) and in 4 more ranges (18 MiB).') in work.report("leaks").stdout


def test_blocks_that_were_freed_at_the_end_keep_their_range(work):
    trace, kept = Ranged(), []
    for _ in range(100):
        trace.push("step")
        trace.free(trace.allocate(MIB, "scratch:1"))
        kept.append(trace.allocate(MIB, "keep:1"))
        trace.pop()
    for handle in kept:
        trace.free(handle)
    trace.write(work.path / "trace.bin")
    assert parts(only(work.json("leaks"), "accumulating")) == [("step", 100 * MIB, 100)]


def test_a_failure_names_its_range_and_a_deep_path_is_shortened(work):
    trace = Ranged()
    for depth in range(1000):
        trace.push(f"level {depth}")
    trace.fail(MIB)
    trace.write(work.path / "trace.bin", end=DIED)
    assert ('It failed in the range "level 0 > ... > level 997 > level 998 > level 999".'
            in work.report("oom", status=1).stdout)


@pytest.mark.parametrize("traits, fails", [(0, True), (FOR_PROFILER, False), (OF_PROCESS, False)])
def test_only_a_threads_own_ranges_are_steps(work, traits, fails):
    """The same events are a leak in a server's loop, and healthy where a library marks each layer."""
    trace = Ranged()
    for _ in range(200):
        trace.push("again", 0, traits)
        trace.allocate(MIB)
        trace.pop(0, traits)
    trace.write(work.path / "trace.bin", end=DIED)
    assert kinds(work.json("leaks"), failing=True) == (["growing"] if fails else [])


def test_perfetto_nests_a_threads_ranges_and_lets_the_others_overlap(work):
    trace = Ranged()
    trace.push("first", 1, OF_PROCESS)
    trace.push("outer")
    trace.push("second", 2, OF_PROCESS)
    trace.push("inner")
    trace.allocate(5)
    trace.pop(1, OF_PROCESS, thread="other")
    trace.push("library", 9, FOR_PROFILER)
    trace.pop()
    trace.pop(9, FOR_PROFILER)
    trace.pop()
    trace.pop(2, OF_PROCESS)
    trace.write(work.path / "trace.bin")
    slices, errors = trace_processor.query(
        work.report("export", "--format", "perfetto", status=0).stdout.encode(),
        ("name, ts, dur, depth, extract_arg(arg_set_id, 'args.left_bytes')", "from slice order by ts"),
        ("name", "from stats where value > 0 and severity != 'info'"))
    assert errors == []
    assert slices == [["first", 1000, 5000, 0, 5], ["outer", 2000, 8000, 0, 5], ["second", 3000, 8000, 0, 5],
                      ["inner", 4000, 4000, 0, 5], ["library", 7000, 2000, 1, 0]]


def test_the_page_has_bars_a_table_and_the_findings_range(work):
    training(work.path / "trace.bin", name=HOSTILE)
    work.report("html", "-o", "report.html", status=0)
    many = Ranged()
    for number in range(20_000):
        many.push(f"request {number}")
        many.free(many.allocate(9 * MIB if number == 12_345 else MIB))
        many.pop()
    work.report("html", "-o", "many.html", trace=many.write(work.path / "many.bin"), status=0)
    with chromium() as driver:
        page = Page(driver, work.path / "report.html")
        assert page.texts(".finding .ranges")[0].startswith('Made in the range "job > epoch > ')
        assert page.rows("#ranges tbody")[:3] == [["job", "1", "60", "37 MiB", "30 MiB"],
                                                  ["epoch", "30", "60", "8 MiB", "30 MiB"],
                                                  ["train", "30", "30", "8 MiB", "0 B"]]
        assert len(page.texts("#chart .range-bars rect")) == 1 + 3 * 30
        assert page.texts("#moment")[0].endswith("during job, epoch > train")
        assert page.console() == [] and page.requests() == [page.address]
        page = Page(driver, work.path / "many.html")
        assert 100 < len(page.texts("#chart .range-bars rect")) <= 800
        assert "request 12345" in page.texts("#moment")[0]
        assert page.rows("#ranges tbody")[0] == ["request 12345", "1", "1", "9 MiB", "0 B"]
        assert page.console() == []
    assert (work.path / "many.html").stat().st_size < MIB
