"""Asks `gputrace-report meter` about this process, which it follows as the trace is written."""
from __future__ import annotations

import json
import os
import select
import subprocess
from typing import Any, NamedTuple, Sequence

from .. import _shim, binaries
from .detached import start_detached

# The analyzer reads millions of events a second, so only one that hangs takes this long.
_PATIENCE_MILLISECONDS = 600_000


class Lines(NamedTuple):
    """The lines behind a figure: the worst one, and a text with all of them."""

    place: str = ""
    text: str = ""


class Reading(NamedTuple):
    """The figures since the last `start`. They mean nothing if there is an obstacle."""

    peak_bytes: int = 0
    left_bytes: int = 0
    left_count: int = 0
    allocations: int = 0
    obstacle: str | None = None
    notes: Sequence[str] = ()
    peak: Lines = Lines()
    left: Lines = Lines()


class _Unanswered(Exception):
    """Its text says why."""


class Meter:
    """One analyzer for one process. It never raises: trouble becomes the obstacle of every later reading."""

    def __init__(self) -> None:
        self.pid = os.getpid()
        self._analyzer: subprocess.Popen[bytes] | None = None
        self._obstacle: str | None = None
        self._requests = 0
        self._received = b""

    def ask(self, request: str) -> Reading:
        """Sends start, pause, resume, read or explain. Only the last fills in the lines."""
        if not self._obstacle:
            try:
                return self._exchange(request)
            except _Unanswered as error:
                self._obstacle = str(error)
                self.close()
        return Reading(obstacle=self._obstacle)

    def close(self) -> None:
        """The analyzer ends when its input does."""
        analyzer, self._analyzer = self._analyzer, None
        if analyzer and analyzer.stdin and analyzer.stdout:
            analyzer.stdin.close()
            analyzer.stdout.close()

    def _exchange(self, request: str) -> Reading:
        self._analyzer = analyzer = self._analyzer or _start_analyzer()
        assert analyzer.stdin and analyzer.stdout
        try:
            self._requests += 1
            os.write(analyzer.stdin.fileno(), request.encode() + b"\n")
            answer: dict[str, Any] = {"request": 0}
            # Ctrl-C or a test's timeout may have left an earlier answer unread.
            while answer["request"] < self._requests:
                line = self._read_line(analyzer.stdout.fileno())
                if not line.startswith(b"{"):
                    raise _Unanswered(line.decode(errors="replace"))
                answer = json.loads(line)
        except (OSError, EOFError):
            raise _Unanswered("gputrace-report, which reads the trace, has died") from None
        answer.update(peak=Lines(**answer.get("peak", {})), left=Lines(**answer.get("left", {})))
        return Reading(*(answer[name] for name in Reading._fields))

    def _read_line(self, descriptor: int) -> bytes:
        while b"\n" not in self._received:
            waiting = select.poll()
            waiting.register(descriptor)
            if not waiting.poll(_PATIENCE_MILLISECONDS):
                raise _Unanswered("gputrace-report, which reads the trace, does not answer")
            more = os.read(descriptor, 1 << 16)
            if not more:
                raise EOFError
            self._received += more
        line, _, self._received = self._received.partition(b"\n")
        return line


def _start_analyzer() -> subprocess.Popen[bytes]:
    shim = _shim.functions()
    if not shim:
        raise _Unanswered("the shim is not loaded in the process that runs the tests")
    trace = shim.trace()
    if not trace:
        raise _Unanswered("the shim could not write its trace, so check that its folder is writable")
    try:
        command = [str(binaries.analyzer()), "meter", str(trace)]
        return start_detached("os.execv(sys.argv[1], sys.argv[1:])", command, stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    except OSError as error:
        raise _Unanswered(f"gputrace-report cannot be started: {error}") from None
