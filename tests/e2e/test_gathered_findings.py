"""The gate on a leak that one line makes by several call paths."""
import pytest
from harness import MIB, only
from synthetic import DIED, Trace

NEAR = "keep:1 {}:2 main:3"
FAR = "keep:1 store:2 run:3 {}:4 main:5"


def record(work, name, stack, callers, size=MIB):
    """Each of the 120 steps leaks one block, and the callers take turns."""
    trace = Trace()
    for step in range(120):
        trace.free(trace.allocate(4096, "scratch:9 main:3"))
        trace.allocate(size, stack.format(callers[step % len(callers)]))
    trace.write(work.path / name)


def leak(work, name, *options, status=1):
    return only(work.json("check", *options, trace=name, status=status), "growing")


@pytest.mark.parametrize("stack, first, second", [(NEAR, "aaabcdef", "fffghijk"), (FAR, "a", "abcdef")])
def test_the_fingerprint_does_not_follow_the_commonest_path(work, stack, first, second):
    record(work, "first", stack, first)
    record(work, "second", stack, second)
    assert leak(work, "first")["fingerprint"] == leak(work, "second")["fingerprint"]


@pytest.mark.parametrize("stack", [NEAR, FAR])
@pytest.mark.parametrize("old, new", [("aaabcdef", "fffghijk"), ("a", "abcdef"), ("abcdef", "g")])
@pytest.mark.parametrize("size, status", [(MIB, 0), (MIB + 1, 1)])
def test_a_baseline_and_diff_hold_whichever_paths_are_taken(work, stack, old, new, size, status):
    record(work, "old", stack, old)
    record(work, "new", stack, new, size)
    work.report("check", "--write-baseline", "known", trace="old", status=0)
    assert leak(work, "new", "--baseline", "known", status=status)["baseline_bytes"] == 120 * MIB
    assert work.json("diff", "old", trace="new", status=status)["fixed"] == []


@pytest.mark.parametrize("old_stack, old, new", [(NEAR, "a", "bcdefg"), ("keep:1", "a", "a"),
                                                 ("other:1 {}:2 main:3", "abcdef", "abcdef")])
def test_a_line_for_another_leak_does_not_stand_in(work, old_stack, old, new):
    record(work, "old", old_stack, old)
    record(work, "new", NEAR, new)
    work.report("check", "--write-baseline", "known", trace="old", status=0)
    assert leak(work, "new", "--baseline", "known")["baseline_bytes"] is None


def test_a_rule_for_the_commonest_path_hides_no_other(work):
    record(work, "run", NEAR, "aaabcdef")
    (work.path / "rules").write_text("leak:^a$")
    finding = leak(work, "run", "--suppressions", "rules")
    assert finding["fails"] and not finding["suppressed"] and finding["stack"][1]["function"] != "a"
    work.report("check", "--suppressions", "rules", "--write-baseline", "known", trace="run", status=0)
    assert (work.path / "known").read_text().splitlines()[-1].split()[2:4] == [str(75 * MIB), "75"]
    leak(work, "run", "--suppressions", "rules", "--baseline", "known", status=0)
    leak(work, "run", "--baseline", "known", status=1)


def test_the_last_line_leaves_out_the_paths_that_are_excused(work):
    record(work, "run", NEAR, "aaabcdef")
    (work.path / "rules").write_text("leak:^a$")
    whole = work.report("check", trace="run", status=1).stdout
    rest = work.report("check", "--suppressions", "rules", trace="run", status=1).stdout
    assert whole.endswith("FAIL: 120 MiB leaked at 1 site\n")
    assert rest.endswith("FAIL: 75 MiB leaked at 1 site\n")


def test_a_generated_rule_covers_every_path(work):
    record(work, "run", NEAR, "aaabcdef")
    work.report("check", "--gen-suppressions", "-o", "rules", trace="run", status=1)
    assert leak(work, "run", "--suppressions", "rules", status=0)["suppressed"]


@pytest.mark.parametrize("stack, expected", [("job:9 main:1", [("growing", 60 + 10)]),
                                             ("job:9 main:2", [("growing", 60), ("held", 10)])])
def test_a_worker_that_did_little_belongs_to_the_leak_of_its_line(work, stack, expected):
    busy, idle = Trace(), Trace(pid=200)
    for trace, rounds, made_by in (busy, 60, "job:9 main:1"), (idle, 10, stack):
        for _ in range(rounds):
            trace.free(trace.allocate(MIB, "job:8 main:1"))
            trace.allocate(MIB, made_by)
    traces = [busy.write(work.path / "busy.bin", DIED), idle.write(work.path / "idle.bin", DIED)]
    findings = work.json("leaks", *traces, trace=None)["findings"]
    assert [(finding["kind"], finding["count"]) for finding in findings] == expected


@pytest.mark.parametrize("callers, shown", [
    (["vendor", "vendor", "mine"], "mine"), (["vendor"] * 3, "vendor"),
    (["vendor"] * 5 + ["mine"], "vendor")])
def test_a_known_leak_that_has_grown_shows_its_new_caller(work, callers, shown):
    for name, leaking in ("old", ["vendor"]), ("new", callers):
        trace = Trace()
        for _ in range(40):
            trace.free(trace.allocate(MIB, "scratch:1 main:3"))
            for caller in leaking:
                trace.allocate(MIB, f"make:1 {caller}:2 main:3")
        trace.write(work.path / name)
    work.report("check", "--write-baseline", "known", trace="old")
    finding = only(work.json("check", "--baseline", "known", trace="new", status=1), "growing")
    assert (finding["count"], finding["stack"][1]["function"]) == (40 * len(callers), shown)
