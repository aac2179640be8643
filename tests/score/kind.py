"""A kind of program: how to start it, and what is true of it."""

import enum
import functools
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from labels import MARKER, Label, Leak, Line

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = ROOT / os.environ.get("BUILD", "build")
PYTHON = ROOT / ".venv/bin/python"
CLASS_PATH = f"{os.environ.get('JNA_JAR', '/usr/share/java/jna.jar')}:{BUILD / 'score/classes'}"
# These flags only shorten the start-up, and keep a killed VM from leaving a file in /tmp.
JAVA = ("java", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-cp", CLASS_PATH)
WRAPPERS = ("DeviceBuffer", "DeviceArray.")


class Plan(enum.Enum):
    """The runs that each seed gets."""

    # On one thread and on many, each to its end and killed.
    FOUR_RUNS = enum.auto()
    # To its end and killed, on one thread or on many.
    TWO_RUNS = enum.auto()
    # One of the four.
    ONE_RUN = enum.auto()
    # The program takes no seed and has no points. Seed 0 alone runs it, to its end and killed by a timer.
    UNCHANGED = enum.auto()


@dataclass(frozen=True)
class Kind:
    name: str
    # Twins share this, and with it their random numbers.
    program: str
    command: tuple[str | Path, ...]
    label: Label
    plan: Plan
    source: Path | None = None
    is_faulty: bool = False
    # The exit status of a run that is not killed.
    status: int = 0
    environment: dict[str, str] = field(default_factory=dict)
    has_threads: bool = True
    # Whether each worker uses a device of its own.
    device_each: bool = False
    # For ONE_RUN, which has no earlier run to count them: about how many points each worker passes.
    points: int = 0
    helpers: tuple[str, ...] = ()
    roles: tuple[str, ...] = ()
    marker: str = MARKER
    # Whether what is judged is the ArrayFire log that the program prints, rather than a trace.
    prints_log: bool = False
    # Whether the fault is in something that the tracer does not follow yet.
    is_unseen: bool = False
    # Whether it is healthy only by what it does at its end, so that a killed run's trace is that of a leak.
    must_end: bool = False

    @functools.cached_property
    def line(self) -> Line | None:
        """The one line of the source whose comment begins with the marker, if there is one."""
        if self.source is None:
            return None
        comment = re.compile(r"(#|//|/\*) " + re.escape(self.marker))
        lines = self.source.read_text().splitlines()
        numbers = [number for number, text in enumerate(lines, 1) if comment.search(text)]
        if len(numbers) > 1 or (isinstance(self.label, Leak) and not numbers):
            raise ValueError(f"{self.source} must have the marker on one line, and has it on {numbers}")
        return Line(self.source.name, numbers[0], WRAPPERS + self.helpers, self.roles) if numbers else None
