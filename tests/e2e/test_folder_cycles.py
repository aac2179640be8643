"""The check of `make lint` that folders are layers."""
import sys

import pytest
from harness import ROOT


def check(work, includes, status):
    """`includes` gives each file of a part the names that it includes."""
    for name, included in includes.items():
        path = work.path / "part" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f'#include "{other}"\n' for other in included))
    return work.run(sys.executable, ROOT / "tests/lint/folder_cycles.py", "part", status=status).stderr


def test_layers_pass(work):
    assert check(work, {"main.c": ["a/a.h", "b/b.h"], "a/a.h": ["b/b.h", "a/inner/x.h", "elsewhere/y.h"],
                        "a/inner/x.h": ["a/a.h"], "b/b.h": []}, status=0) == ""


def test_a_cycle_fails_and_its_lines_are_named(work):
    lines = check(work, {"a/a.c": ["a.h", "b/b.h"], "a/a.h": [], "b/b.h": ["c/c.h"], "c/c.h": [],
                         "c/c.c": ["../a/a.h"], "d/d.c": ["a/a.h"]}, status=1).splitlines()
    assert sorted(lines[1:]) == ['  part/a/a.c:2: #include "b/b.h"', '  part/b/b.h:1: #include "c/c.h"',
                                 '  part/c/c.c:1: #include "../a/a.h"']


@pytest.mark.parametrize("includes, complaint", [
    ({"main.c": ["a/a.h"], "a/a.h": ["units.h"], "units.h": []}, "folders include each other"),
    ({"notes.txt": []}, "part has no sources"),
])
def test_the_top_counts_as_a_folder_and_an_empty_part_does_not_pass(work, includes, complaint):
    assert complaint in check(work, includes, status=1)
