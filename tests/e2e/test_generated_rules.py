"""A generated suppression excuses its own finding, and no later leak beside it."""

import pytest

from harness import MIB, kinds
from synthetic import PYTHON_CODE, Trace


def record(work, leaks, scratch, is_freed_at_exit=False, **options):
    trace, kept = Trace(**options), []
    for _ in range(50):
        trace.free(trace.allocate(MIB, scratch))
        kept += [trace.allocate(MIB, stack) for stack in leaks]
    for block in kept * is_freed_at_exit:
        trace.free(block, "drop:1 exit:1")
    trace.write(work.path / "trace.bin")


def failing(work, *options):
    return kinds(work.json("leaks", "--suppressions", "rules", *options), failing=True)


PYTHON = {"language": PYTHON_CODE}


@pytest.mark.parametrize("known, new, scratch, options, ending", [
    ("main:5", "helper:2 main:6", "main:4", {}, ":5$"),
    ("main:5", "main:50", "main:4", {}, ":5$"),
    ("worker:5", "helper:2 worker:6", "worker:4", {}, ":5$"),
    ("<module>:5", "<module>:6", "<module>:4", PYTHON, ":5$"),
    ("main:5 <module>:9", "main:6 <module>:9", "main:4 <module>:9", PYTHON, ":5$"),
    ("wrap:1 load:2 main:5", "wrap:1 serve:3 main:6", "wrap:1 main:4", {}, "^load$"),
    ("wrap:1 load:2 main:5", "wrap:1 serve:3 main:6", "wrap:1 main:4", {"is_freed_at_exit": True}, "^load$"),
    ("wrap:1 main:5", "wrap:1 main:6", "wrap:1 main:4", {}, ":5$"),
    ("gpu_malloc:1 load:2 main:5", "gpu_malloc:1 serve:3 main:6", "main:4", {}, "^load$"),
    ("load:2 main:5", "serve:3 main:6", "load:1 main:5", {}, "^load$"),
])
def test_a_generated_rule_hides_no_other_leak(work, known, new, scratch, options, ending):
    record(work, [known], scratch, **options)
    work.report("leaks", "--gen-suppressions", "-o", "rules", status=1)
    rule, = [line for line in (work.path / "rules").read_text().splitlines() if not line.startswith("#")]
    assert rule.endswith(ending) and failing(work) == []
    record(work, [known, new], scratch, **options)
    assert failing(work) == ["growing"]


@pytest.mark.parametrize("constructor, rule", [
    ("Buffer::Buffer(unsigned long)", "leak:^load$"), ("Scene::Scene()", "leak:^Scene::Scene()$")])
def test_a_constructor_that_is_given_a_size_is_a_wrapper(work, constructor, rule):
    record(work, [(f"{constructor}:1", "load:2", "main:5")], "main:4")
    assert rule in work.report("leaks", "--gen-suppressions", status=1).stdout.splitlines()


@pytest.mark.parametrize("pattern, excuses", [(":25", True), (":25$", True), (":2", False), ("25", False)])
def test_only_a_whole_line_number_after_a_colon_matches_a_line(work, pattern, excuses):
    record(work, ["main:25"], "main:4")
    (work.path / "rules").write_text(f"leak:*{pattern}\nleak:other.c:1\n")
    assert failing(work) == ([] if excuses else ["growing"])


def test_a_rule_for_a_line_may_be_tied_to_the_start_of_its_file(work):
    work.trace(work.compile("app", """#include "blocks.h"
        int main(void) { use_device(0); ALLOCATE(100); }"""))
    (work.path / "rules").write_text("leak:^app.c:2\n")
    assert (kinds(work.json("leaks"), failing=True), failing(work)) == (["unfreed"], [])


@pytest.mark.parametrize("pattern, excuses", [("stage:1", True), ("stage:1$", False)])
def test_a_pattern_that_ends_like_a_line_still_matches_the_middle_of_a_name(work, pattern, excuses):
    (work.path / "stage:12").mkdir()
    work.trace(work.compile("stage:12/app", """#include "blocks.h"
        int main(void) { use_device(0); ALLOCATE(100); }"""))
    (work.path / "rules").write_text(f"leak:{pattern}\n")
    assert failing(work) == ([] if excuses else ["unfreed"])
