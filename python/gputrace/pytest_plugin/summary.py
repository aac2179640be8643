"""The summary at the end of a session. With pytest-xdist it is made from the reports of all the workers."""
from __future__ import annotations

from typing import Any, NamedTuple

import pytest

from .._words import format_size
from .meter import Reading


class Measurement(NamedTuple):
    """What a test's report carries to the process that writes the summary."""

    test: str
    peak_bytes: int
    peak_place: str
    left_bytes: int
    left_place: str
    saw_allocations: bool
    obstacle: str | None
    notes: list[str]

    @classmethod
    def of(cls, test: str, reading: Reading) -> Measurement:
        peak, left = (0, 0) if reading.obstacle else (reading.peak_bytes, reading.left_bytes)
        return cls(test, peak, reading.peak.place, left, reading.left.place, reading.allocations > 0,
                   reading.obstacle, list(reading.notes))

    def attach_to(self, report: pytest.TestReport) -> None:
        """pytest sends a report's attributes along, if they are plain data."""
        setattr(report, "gputrace", self._asdict())


class Leaders:
    """The few tests with the largest figures. Of equal ones the first stays."""

    def __init__(self, room: int) -> None:
        self._room = room
        self.rows: list[tuple[int, Measurement]] = []

    def admits(self, figure: int) -> bool:
        return figure > 0 and self._room > 0 and (len(self.rows) < self._room or figure > self.rows[-1][0])

    def add(self, measurement: Measurement, figure: int) -> None:
        if self.admits(figure):
            # A test that is run again has one row.
            others = [row for row in self.rows if row[1].test != measurement.test]
            self.rows = sorted([*others, (figure, measurement)], key=lambda row: -row[0])[:self._room]


class Summary:
    """The hooks that gather the measurements and print them."""

    def __init__(self, config: pytest.Config) -> None:
        if config.option.gputrace_top < 0:
            raise pytest.UsageError("--gputrace-top cannot be negative")
        self._hungriest = Leaders(config.option.gputrace_top)
        self._leakiest = Leaders(config.option.gputrace_top)
        self._measured = 0
        self._saw_allocations = False
        self._obstacles: dict[str, int] = {}
        self._notes: dict[str, None] = {}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not hasattr(report, "gputrace"):
            return
        measurement = Measurement(**report.gputrace)
        if measurement.obstacle:
            self._obstacles[measurement.obstacle] = self._obstacles.get(measurement.obstacle, 0) + 1
            return
        self._measured += 1
        self._saw_allocations |= measurement.saw_allocations
        self._notes.update(dict.fromkeys(measurement.notes))
        self._hungriest.add(measurement, measurement.peak_bytes)
        self._leakiest.add(measurement, measurement.left_bytes)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if not self._measured and not self._obstacles:
            return
        write = terminalreporter.write_line
        terminalreporter.section("GPU memory")
        if self._hungriest.rows:
            write("Held most at once:")
        for size, measurement in self._hungriest.rows:
            write(_row(size, measurement.test, measurement.peak_place))
        if self._leakiest.rows:
            write("Left most behind:", yellow=True)
        for size, measurement in self._leakiest.rows:
            write(_row(size, measurement.test, measurement.left_place))
        if self._measured and not self._saw_allocations:
            write(f"No GPU allocation was seen in {_tests(self._measured)}.", yellow=True)
        elif self._measured:
            write(f"Measured {_tests(self._measured)}.")
        for obstacle, count in self._obstacles.items():
            write(f"Could not measure {_tests(count)}: {obstacle}.", red=True)
        for note in self._notes:
            write(note, yellow=True)


def _tests(count: int) -> str:
    return "1 test" if count == 1 else f"{count:,} tests"


def _row(size: int, test: str, place: str) -> str:
    name = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in test)
    return f"{format_size(size):>10}  {name}" + (f", most in {place}" if place else "")
