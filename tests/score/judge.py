"""Asks `gputrace-report check` about a run, and holds the answer against the label."""

import enum
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from kind import Kind
from labels import Healthy, Leak, describe
from record import BrokenRun, Run, clean_environment

# A killed run has shown its fault once this many rounds have, for each worker.
ROUNDS_THAT_SHOW_A_FAULT = 24


class Measure(enum.Enum):
    QUIET_WHEN_ENDED = enum.auto()
    QUIET_WHEN_KILLED = enum.auto()
    LEAK_FOUND = enum.auto()
    FAULT_TOLD = enum.auto()
    FIRST_LINE = enum.auto()
    UNSEEN_FAULT_TOLD = enum.auto()


@dataclass(frozen=True)
class Result:
    """How one run did by one measure."""

    run: Run
    measure: Measure
    mistake: str | None


def judged_file(kind: Kind, run: Run, traces: Path) -> Path:
    return run.folder(traces) / ("output.log" if kind.prints_log else "trace.bin")


def check(path: Path, report: Path) -> list[dict]:
    """Returns the findings, in the order in which they are told."""
    command = [report, "check", "--format", "json", path]
    answer = subprocess.run(command, capture_output=True, text=True, env=clean_environment())
    if answer.returncode not in (0, 1, 3):
        raise BrokenRun(f"check exited with {answer.returncode} on {path}:\n{answer.stderr[-2000:]}")
    return json.loads(answer.stdout)["findings"]


def has_begun(path: Path) -> bool:
    """A run that is killed before its first GPU call leaves nothing to judge."""
    return path.exists() and path.stat().st_size > 0


def judge(kind: Kind, run: Run, traces: Path, report: Path) -> list[Result]:
    """Returns a result for each measure that the run counts towards."""
    label, path = kind.label, judged_file(kind, run, traces)
    shows_fault = not run.was_killed or run.faulty_rounds >= ROUNDS_THAT_SHOW_A_FAULT * run.threads
    is_too_early = isinstance(label, Leak) and not shows_fault
    if is_too_early or (run.was_killed and (kind.must_end or not has_begun(path))):
        return []
    findings = check(path, report)
    if run.was_killed:
        # This note is about the runner's own kill, so it is not the first thing said of the program.
        findings = [finding for finding in findings if finding["fails"] or finding["kind"] != "sudden-end"]
    if kind.is_unseen:
        if not shows_fault:
            return []
        mistake = label.mistake(findings, kind.line, not run.was_killed)
        return [Result(run, Measure.UNSEEN_FAULT_TOLD, mistake)]

    results = []
    if not isinstance(label, Leak):
        alarms = label.false_alarms(findings)
        measure = Measure.QUIET_WHEN_KILLED if run.was_killed else Measure.QUIET_WHEN_ENDED
        results.append(Result(run, measure, f"false alarm: {describe(alarms)}" if alarms else None))
    if isinstance(label, Healthy) or not shows_fault:
        return results
    measure = Measure.LEAK_FOUND if isinstance(label, Leak) else Measure.FAULT_TOLD
    results.append(Result(run, measure, label.mistake(findings, kind.line, not run.was_killed)))
    if kind.line:
        is_right = bool(findings) and kind.line.is_named_by(findings[0])
        mistake = None if is_right else f"wanted {kind.line} first, got {describe(findings)}"
        results.append(Result(run, Measure.FIRST_LINE, mistake))
    return results
