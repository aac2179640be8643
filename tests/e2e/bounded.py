"""Programs whose traces are folded, and the comparison of a folded trace with the whole one."""
import shutil
from pathlib import Path
from typing import Any, Callable

from harness import BUILD, KIB, Workspace

SERVICE, REFOLD, STATE = (BUILD / "keep" / name for name in ("service", "refold", "model_state"))
# The service loses one block in each round.
ROUND, BLOCK = 10_000, 4096
KEEP = 256 * KIB


class Service:
    """The service, which makes one round at its start and one for each order."""

    def __init__(self, work: Workspace, threads: int = 1, live: int = 0, **variables: Any) -> None:
        self.trace, self.successor = work.path / "trace.bin", work.path / "trace.bin.fold"
        variables.setdefault("GPUTRACE_KEEP", KEEP)
        self.process = work.start(SERVICE, ROUND, "wait", threads, live, **variables)
        assert self.process.stdout.readline()
        self.rounds, self.folds, self.largest = 1, 0, 0

    def __enter__(self) -> "Service":
        return self

    def __exit__(self, *error: Any) -> None:
        self.process.kill()
        self.process.wait()

    def advance(self, order: str = "") -> None:
        before = self.trace.stat()
        print(order, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline()
        self.rounds += 1
        self.folds += self.trace.stat().st_ino != before.st_ino
        self.largest = max(self.largest, self.trace.stat().st_size)

    def advance_until(self, condition: Callable[[], Any]) -> None:
        for _ in range(10_000):
            if condition():
                return
            self.advance()
        raise AssertionError("it never came about")

    def fold(self, times: int = 1) -> None:
        wanted = self.folds + times
        self.advance_until(lambda: self.folds >= wanted)

    def finish(self) -> str:
        """Lets it exit, and returns what the shim has said."""
        _, errors = self.process.communicate("", timeout=120)
        assert self.process.returncode == 0
        return errors


def assert_counts(totals: dict[str, int], rounds: int) -> None:
    assert (totals["allocations"], totals["frees"], totals["live_bytes"]) == (
        rounds * ROUND, rounds * (ROUND - 1), rounds * BLOCK)


def refold(work: Workspace) -> None:
    """Makes `whole` and `bounded` of the one process in trace.bin, the second with all events folded."""
    shutil.copy(work.path / "trace.bin", work.path / "whole")
    work.run(REFOLD, "whole", "bounded", status=0)


def verdicts(work: Workspace, command: str, trace: str | Path) -> list[Any]:
    document = work.json(command, trace=trace)
    keys = "kind", "fails", "bytes", "count", "message", "advice", "stack", "ranges", "related", "blame"
    for finding in document["findings"]:
        finding["ranges"].sort(key=str)
    # Of the failures that a program got past, a fold keeps the first few hundred.
    return sorted(([finding.get(key) for key in keys] for finding in document["findings"]
                   if finding["kind"] != "recovered"), key=str)


def summary(work: Workspace, trace: str) -> tuple[Any, ...]:
    document = work.json("summary", trace=trace)
    devices = [(device["id"], device["peak_bytes"], device["at_peak"]) for device in document["devices"]]
    return document["totals"], document["pools"], document["marks"], devices


def assert_folding_changes_no_verdict(work: Workspace, nor_any_age: bool = True) -> None:
    refold(work)
    assert work.json("summary", trace="bounded")["processes"][0]["coarse_until_ns"]
    assert len(work.events(trace="bounded")) != len(work.events(trace="whole"))
    for view in (lambda trace: nor_any_age and sorted(work.run(STATE, trace, status=0).stdout.splitlines()),
                 lambda trace: summary(work, trace),
                 lambda trace: work.json("peak", trace=trace)["devices"],
                 lambda trace: verdicts(work, "leaks", trace),
                 lambda trace: verdicts(work, "oom", trace)):
        bounded, whole = view("bounded"), view("whole")
        assert bounded == whole, (bounded, whole)
