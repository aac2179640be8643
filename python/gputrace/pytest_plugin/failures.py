"""Turns a broken limit into an ordinary failure of the test."""
from __future__ import annotations

from typing import Any, Callable

import pytest

from .._words import format_size
from .limits import Limit, Limits
from .meter import Reading

_STRICT_XPASS = "[XPASS(strict)] "


def exceeds(count: int, limit: Limit | None) -> bool:
    return limit is not None and count > limit.bytes


def complaint_about(reading: Reading, limits: Limits) -> str:
    """Returns why the test fails, or nothing."""
    if reading.obstacle:
        return f"The GPU memory limits could not be checked: {reading.obstacle}." if any(limits) else ""
    parts = []
    if limits.memory and exceeds(reading.peak_bytes, limits.memory):
        held, allowed = _sizes(reading.peak_bytes, limits.memory.bytes)
        parts.append(f"The test held {held} of GPU memory at once, and {limits.memory.origin} allows "
                     f"{allowed}.\n{reading.peak.text}")
    if limits.leaks and exceeds(reading.left_bytes, limits.leaks):
        left, allowed = _sizes(reading.left_bytes, limits.leaks.bytes)
        parts.append(f"The test left {left} of GPU memory behind, and {limits.leaks.origin} allows "
                     f"{allowed}.\n{reading.left.text}")
    return "\n".join(parts).rstrip()


def _sizes(found: int, allowed: int) -> tuple[str, str]:
    if format_size(found) == format_size(allowed):
        return f"{found:,} B", f"{allowed:,} B"
    return format_size(found), format_size(allowed)


def fail_report(item: pytest.Item, report: pytest.TestReport, complaint: str, may_be_expected: bool) -> None:
    """Changes the report of a phase that raised nothing. Under an xfail marker it may become xfailed."""
    if isinstance(report.longrepr, str) and report.longrepr.startswith(_STRICT_XPASS):
        setattr(report, "wasxfail", report.longrepr[len(_STRICT_XPASS):])
    if not may_be_expected:
        vars(report).pop("wasxfail", None)
    report.outcome = "skipped" if hasattr(report, "wasxfail") else "failed"
    report.longrepr = _failure(item, complaint)


def _failure(item: pytest.Item, complaint: str) -> Any:
    """Returns what pytest shows for a failure without a traceback, placed at the test's first line."""
    try:
        raise pytest.fail.Exception(complaint)
    except pytest.fail.Exception:
        raised = pytest.ExceptionInfo.from_current()
    # In pytest 7, only the styles with a traceback give the line for the short summary.
    crash = getattr(raised.getrepr(style="line"), "reprcrash")
    crash.path, crash.lineno = str(item.path), (item.location[1] or 0) + 1
    failure = raised.getrepr(style="value")
    setattr(failure, "reprcrash", crash)
    return failure


class HeldReport:
    """Keeps the report of a test's call from pytest's reporters until the test's fixtures are gone.

    What a test leaves is only known then, and a failure found in the teardown would be an error beside a
    pass. Taking over pytest_runtest_protocol would do too, but plugins that rerun or fork tests need that.
    """

    def __init__(self, item: pytest.Item) -> None:
        self.report: pytest.TestReport | None = None
        self._item = item
        self._is_waiting = False
        hooks_for = item.session.gethookproxy
        setattr(item.session, "gethookproxy", lambda path: _Hooks(hooks_for(path), self._holds))

    def _holds(self, report: pytest.TestReport) -> bool:
        self._is_waiting |= report is self.report
        return report is self.report

    def release(self) -> None:
        """Passes the report on, if pytest has tried to."""
        vars(self._item.session).pop("gethookproxy", None)
        report, self.report = self.report, None
        if report and self._is_waiting:
            self._item.ihook.pytest_runtest_logreport(report=report)


class _Hooks:
    """pytest's hooks, but for the reports that `holds` takes."""

    def __init__(self, hooks: Any, holds: Callable[[pytest.TestReport], bool]) -> None:
        self._hooks = hooks
        self._holds = holds

    def __getattr__(self, name: str) -> Any:
        return getattr(self._hooks, name)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not self._holds(report):
            self._hooks.pytest_runtest_logreport(report=report)
