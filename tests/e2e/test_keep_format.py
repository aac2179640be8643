"""Folded traces that the shim did not write."""
import os

import pytest

from harness import MIB
from synthetic import Trace
from synthetic_folds import NOTE, NOTES, fold, note, senseless_notes


def test_notes_add_what_was_left_out_to_the_totals(work):
    trace = Trace()
    note(trace, "BIRTH", size=1, duration=1)
    trace.allocate(MIB)
    for name, figure in dict(SITE=1, SITE_BLOCKS=40, SITE_BYTES=80 * MIB, FAILURES=7, END=0).items():
        note(trace, name, size=figure)
    fold(trace).write(work.path / "trace.bin")
    totals = work.totals()
    assert [totals[key] for key in ("allocations", "frees", "allocated_bytes", "live_bytes", "failures")] == [
        41, 40, 81 * MIB, MIB, 7]


def test_an_unknown_note_is_inconclusive(work):
    trace = Trace()
    trace.free(trace.allocate(MIB))
    trace.event(NOTE, result=len(NOTES))
    fold(trace).write(work.path / "trace.bin")
    assert "upgrade it" in work.report("check", status=3).stdout


@pytest.mark.parametrize("seed", range(int(os.environ.get("KEEP_SEEDS", 4))))
def test_senseless_notes_crash_no_report(work, seed):
    senseless_notes(seed).write(work.path / "trace.bin")
    assert "incomplete" not in work.report("summary", status=0).stdout
    for words in "check", "peak", "html -o it", "export --format openmetrics", "export --format torch -o it":
        assert work.report(*words.split(), G_DEBUG="fatal-criticals").returncode in (0, 1)
