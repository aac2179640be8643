"""Baselines and suppressions that gputrace 0.1.0 wrote excuse what they did, and no more."""
import pytest
from harness import MIB, ROOT, only, top

DATA = ROOT / "tests/data/first-release"
CASES = ["paths", "recursion", "shutdown", "pooled", "capacity", "fatal", "generated", "go"]
WORSE = [f"{case}-more" for case in CASES if case != "go"] + ["paths-other", "generated-other"]
CALLERS = ["read_input", "decode", "resize", "filter", "encode", "write_output"]


def check(work, trace, *options, status):
    capacity = ["--capacity", "1G"] if trace.startswith("capacity") else []
    return work.json("check", *capacity, *options, trace=DATA / f"{trace}.packed", status=status)


def caller(finding):
    return [frame["function"] for frame in finding["stack"] if frame["user"]][1]


@pytest.mark.parametrize("case", CASES)
def test_the_files_excuse_the_run_that_they_were_written_from(work, case):
    check(work, case, status=1)
    for option, suffix in ("--baseline", "baseline"), ("--suppressions", "supp"):
        warnings = check(work, case, option, DATA / f"{case}.{suffix}", status=0)["warnings"]
        assert [text for text in warnings if "matched nothing" in text or "unused" in text] == []


@pytest.mark.parametrize("trace", WORSE)
def test_a_baseline_excuses_no_growth_and_no_new_path(work, trace):
    check(work, trace, "--baseline", DATA / f"{trace.split('-')[0]}.baseline", status=1)


def test_the_cases_are_told_otherwise_today(work):
    """Without this, the tests above could pass on findings that had never changed."""
    assert only(check(work, "paths", status=1), "growing")["paths"] == 6
    assert only(check(work, "recursion", status=1), "growing")["paths"] == 40
    assert only(check(work, "shutdown", status=1), "growing")["bytes"] == 40 * MIB
    assert top(only(check(work, "pooled", status=1), "growing"))["function"] == "lose_array"
    assert top(only(check(work, "generated", status=1), "growing"))["function"] == "step"


@pytest.mark.parametrize("trace, function", [("paths-more", "decode"), ("paths-other", "preview")])
def test_the_path_that_is_not_excused_is_shown(work, trace, function):
    finding = only(check(work, trace, "--baseline", DATA / "paths.baseline", status=1), "growing")
    assert caller(finding) == function and finding["baseline_bytes"] is None


@pytest.mark.parametrize("most, status", [("10M", 0), ("9M", 1)])
def test_max_bytes_counts_only_the_new_path(work, most, status):
    check(work, "paths-other", "--baseline", DATA / "paths.baseline", "--max-bytes", most, status=status)


def test_rules_for_some_paths_and_lines_for_the_others_add_up(work):
    lines = (DATA / "paths.baseline").read_text().splitlines(keepends=True)
    (work.path / "known").write_text("".join(line for line in lines if "decode" not in line))
    (work.path / "rules").write_text("leak:^decode$")
    check(work, "paths", "--baseline", "known", status=1)
    check(work, "paths", "--baseline", "known", "--suppressions", "rules", status=0)


@pytest.mark.parametrize("left_out", CALLERS)
def test_rules_for_all_paths_but_one_leave_that_one(work, left_out):
    (work.path / "rules").write_text("".join(f"leak:^{name}$\n" for name in CALLERS if name != left_out))
    document = check(work, "paths", "--suppressions", "rules", status=1)
    assert caller(only(document, "growing")) == left_out and document["warnings"] == []


def test_library_does_not_change_what_an_old_baseline_excuses(work):
    check(work, "paths", "--library", "^keep$", "--baseline", DATA / "paths.baseline", status=0)


@pytest.mark.parametrize("case", CASES)
def test_a_baseline_can_be_written_anew_and_diff_agrees(work, case):
    check(work, case, "--baseline", DATA / f"{case}.baseline", "--write-baseline", "known", status=0)
    warnings = check(work, case, "--baseline", "known", status=0)["warnings"]
    assert warnings == check(work, case, status=1)["warnings"]
    trace = DATA / f"{case}.packed"
    assert work.json("diff", trace, trace=trace, status=0)["fixed"] == []
