"""Measures each test, in the process that runs it.

A test's stretch begins with its first function-scoped fixture, or else with its call. It ends when those
fixtures are torn down, and before any wider one is: the end of a shared context would hide every leak.
"""
from __future__ import annotations

import contextlib
import gc
import os
from pathlib import Path
from typing import Any, Callable, Generator, Iterator

import pytest

from .. import _shim
from .._words import format_size, is_out_of_memory
from .caches import Caches
from .failures import HeldReport, complaint_about, exceeds, fail_report
from .hooks import hookimpl
from .limits import Limits, limits_of_suite, limits_of_test
from .meter import Lines, Meter, Reading
from .references import PytestsReferences
from .summary import Leaders, Measurement


class _Test:
    """One run of one test."""

    def __init__(self, item: pytest.Item, limits: Limits) -> None:
        self.item = item
        self.limits = limits
        self.references = PytestsReferences(item)
        self.range = contextlib.ExitStack()
        self.is_counting = False
        self.is_paused = False
        self.is_being_called = False
        self.has_raised = False
        self.call_report: pytest.TestReport | None = None
        self.is_call_reported = False
        self.held = HeldReport(item) if any(limits) else None
        self.reading: Reading | None = None


@contextlib.contextmanager
def _process_range(name: str) -> Iterator[None]:
    """Unlike gputrace.range(), it covers the threads that a test starts."""
    shim = _shim.functions()
    handle = shim.range_start(_shim.encode(name)) if shim else 0
    try:
        yield
    finally:
        if shim:
            shim.range_end(handle)


def _way_to(folder: Path, start: Path) -> str:
    return "" if folder == start else os.path.relpath(folder, start) + "/"


class Measuring:
    """The hooks around each test."""

    def __init__(self, config: pytest.Config) -> None:
        self._suite_limits = limits_of_suite(config)
        # The folders whose paths are shortened, each with the way to it from where pytest was started.
        self._folders = [(os.path.join(folder, ""), _way_to(folder, config.invocation_params.dir))
                         for folder in (config.invocation_params.dir, config.rootpath) if folder.name]
        self._hungriest = Leaders(config.option.gputrace_top)
        self._leakiest = Leaders(config.option.gputrace_top)
        self._meter = Meter()
        self._caches = Caches()
        self._allocations_at_last_end = 0
        self._test: _Test | None = None

    def pytest_unconfigure(self) -> None:
        self._meter.close()

    @hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self) -> Iterator[None]:
        yield
        # Ctrl-C or pytest.exit() can end a test before its teardown is reported.
        self._close_test()

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._close_test()
        try:
            limits = limits_of_test(item, self._suite_limits)
        except ValueError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        self._test = _Test(item, limits)

    @hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: pytest.FixtureRequest) -> Iterator[None]:
        test = self._test
        if test and fixturedef.scope == "function":
            test.references.note_function_fixture(fixturedef.argname)
            self._begin(test)
            yield
            return
        with _process_range(f"fixture {fixturedef.argname}"), self._paused():
            yield
        if test:
            test.references.note_wider_fixture(request)

    @hookimpl(hookwrapper=True)
    def pytest_runtest_call(self) -> Iterator[None]:
        test = self._test
        if test:
            self._begin(test)
            test.is_being_called = True
        yield
        if test:
            test.is_being_called = False

    @hookimpl(hookwrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item, nextitem: pytest.Item | None) -> Iterator[None]:
        test, parent = self._test, item.parent
        if test and test.call_report and parent and not (nextitem and parent in nextitem.listchain()):
            # The newest finalizer of the class or module runs first.
            parent.addfinalizer(self._end)
        yield

    @hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        outcome = yield
        test = self._test
        if not test or outcome.excinfo:
            return
        report = outcome.get_result()
        if call.when == "call" and report.failed and call.excinfo and is_out_of_memory(call.excinfo.value):
            self._explain_peak(report)
        if test.is_being_called:
            # This is a subtest's report. The test goes on, and is still judged if the subtest was skipped.
            test.has_raised |= report.failed
            return
        test.has_raised |= call.excinfo is not None
        if call.when == "call":
            test.call_report = report
            if test.held and not test.has_raised:
                test.held.report = report
        elif call.when == "teardown":
            self._end()
            self._judge(test, report)
            self._close_test()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._test and report is self._test.call_report:
            self._test.is_call_reported = True

    def _ask(self, request: str) -> Reading:
        # pytest-forked runs each test in a child, which has a trace of its own.
        if self._meter.pid != os.getpid():
            self._meter = Meter()
        reading = self._meter.ask(request)
        return reading._replace(peak=Lines(*map(self._shorten, reading.peak)),
                                left=Lines(*map(self._shorten, reading.left)))

    def _shorten(self, text: str) -> str:
        """Makes the paths relative, as pytest's own are."""
        for folder, way in self._folders:
            text = text.replace("(" + folder, "(" + way).replace("  " + folder, "  " + way)
        return text

    def _begin(self, test: _Test) -> None:
        if not test.is_counting and not test.reading:
            test.range.enter_context(_process_range(test.item.nodeid))
            test.references.note_beginning()
            test.is_counting = True
            if self._ask("start").allocations > self._allocations_at_last_end:
                # An import or a wider fixture may have left idle blocks, which the test would take unseen.
                self._caches.find_pools()
                self._caches.empty()

    @contextlib.contextmanager
    def _paused(self) -> Iterator[None]:
        """A test can ask for a wider fixture in mid-course, and that fixture for another."""
        test = self._test
        if not test or not test.is_counting or test.is_paused:
            yield
            return
        self._ask("pause")
        test.is_paused = True
        try:
            yield
        finally:
            test.is_paused = False
            self._ask("resume")

    def _end(self) -> None:
        test = self._test
        if not test or not test.is_counting:
            return
        test.is_counting = False
        reading = self._ask("read")
        if test.has_raised:
            # The traceback holds the test's variables.
            reading = reading._replace(left_bytes=0)
        elif reading.left_bytes:
            reading = self._without_garbage(test)
        if (exceeds(reading.peak_bytes, test.limits.memory) or self._hungriest.admits(reading.peak_bytes)
                or self._leftovers_matter(test, reading)):
            explained = self._ask("explain")
            reading = explained._replace(left_bytes=min(reading.left_bytes, explained.left_bytes))
        test.reading = reading
        self._allocations_at_last_end = reading.allocations
        test.range.close()

    def _leftovers_matter(self, test: _Test, reading: Reading) -> bool:
        return exceeds(reading.left_bytes, test.limits.leaks) or self._leakiest.admits(reading.left_bytes)

    def _without_garbage(self, test: _Test) -> Reading:
        """A full collection takes a tenth of a second beside a framework, so it is the last resort."""
        test.references.drop()
        reading = self._read_after(lambda: gc.collect(1))
        # A finalizer that one collection runs can make garbage for the next.
        efforts: list[Callable[[], object]] = [gc.collect, self._caches.find_pools, gc.collect]
        for effort in efforts:
            if self._leftovers_matter(test, reading):
                reading = self._read_after(effort)
        return reading

    def _read_after(self, effort: Callable[[], object]) -> Reading:
        effort()
        self._caches.empty()
        return self._ask("read")

    def _explain_peak(self, report: pytest.TestReport) -> None:
        reading = self._ask("explain")
        if reading.peak_bytes and not reading.obstacle:
            title = f"GPU memory at the test's peak of {format_size(reading.peak_bytes)}"
            report.sections.append((title, reading.peak.text))

    def _judge(self, test: _Test, teardown: pytest.TestReport) -> None:
        reading = test.reading
        if not reading:
            return
        if test.has_raised:
            reading = reading._replace(left_bytes=0)
        complaint = "" if test.has_raised or not test.call_report else complaint_about(reading, test.limits)
        if complaint and test.call_report:
            # Another plugin may have told of the call in a way of its own.
            report = teardown if test.is_call_reported else test.call_report
            fail_report(test.item, report, complaint, may_be_expected=not reading.obstacle)
        measurement = Measurement.of(test.item.nodeid, reading)
        self._hungriest.add(measurement, measurement.peak_bytes)
        self._leakiest.add(measurement, measurement.left_bytes)
        measurement.attach_to(teardown)

    def _close_test(self) -> None:
        test, self._test = self._test, None
        if test:
            test.range.close()
            if test.held:
                test.held.release()
