"""Adds the results up, holds them against the targets, and lists what went wrong."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Callable

from judge import Measure, Result


@dataclass(frozen=True)
class Row:
    measure: Measure
    title: str
    # The largest share of runs that may go wrong, in thousandths, or None for a figure without a target.
    allowed_per_mille: int | None
    counts_mistakes: bool = False

    def target(self) -> str:
        if self.allowed_per_mille is None:
            return ""
        if not self.counts_mistakes:
            return f"at least {100 - self.allowed_per_mille / 10:g}%"
        return f"at most {self.allowed_per_mille / 10:g}%" if self.allowed_per_mille else "none"

    def counts(self, results: list[Result]) -> tuple[int, int]:
        """Returns the number of runs that went wrong by this measure, and the number that it counts."""
        own = [result for result in results if result.measure is self.measure]
        return sum(result.mistake is not None for result in own), len(own)

    def is_missed(self, results: list[Result]) -> bool:
        wrong, total = self.counts(results)
        return self.allowed_per_mille is not None and wrong * 1000 > self.allowed_per_mille * total

    def text(self, results: list[Result]) -> str:
        wrong, total = self.counts(results)
        shown = wrong if self.counts_mistakes else total - wrong
        share = f"{shown / total:.2%}" if total else "-"
        outcome = "MISSED" if self.is_missed(results) else "met"
        if self.allowed_per_mille is None or total == 0:
            outcome = ""
        return f"{self.title:<44}{shown:>5} of {total:<5}{share:>8}  {self.target():<14}{outcome}".rstrip()


ROWS = [
    Row(Measure.QUIET_WHEN_ENDED, "False alarms on runs that ended", 0, counts_mistakes=True),
    Row(Measure.QUIET_WHEN_KILLED, "False alarms on runs that were killed", 5, counts_mistakes=True),
    Row(Measure.LEAK_FOUND, "Leaks found, as one finding on its line", 20),
    Row(Measure.FAULT_TOLD, "Other faults told rightly", None),
    Row(Measure.FIRST_LINE, "First finding names the right line", None),
    Row(Measure.UNSEEN_FAULT_TOLD, "Faults that the tracer cannot see yet, told", None),
]


def missed_targets(results: list[Result]) -> list[str]:
    return [row.title for row in ROWS if row.is_missed(results)]


def figures(results: list[Result]) -> str:
    return "\n".join(row.text(results) for row in ROWS)


def mistakes(results: list[Result], how_to_repeat: Callable[[Result], str], list_all: bool = False) -> str:
    """Lists the kinds and seeds that went wrong by each measure, with each kind's first mistake or all."""
    lines = []
    for row in ROWS:
        by_kind = defaultdict(list)
        for result in results:
            if result.measure is row.measure:
                by_kind[result.run.kind].append(result)
        section = []
        for kind, own in by_kind.items():
            wrong = [result for result in own if result.mistake]
            if not wrong:
                continue
            seeds = ",".join(str(seed) for seed in sorted({result.run.seed for result in wrong}))
            section.append(f"  {kind}: {len(wrong)} of {len(own)} wrong, with seeds {seeds}")
            for result in wrong if list_all else wrong[:1]:
                section.append(f"      seed {result.run.seed}, {result.run.variant}: {result.mistake}")
                section.append(f"      {how_to_repeat(result)}")
        if section:
            lines += [f"{row.title}:", *section, ""]
    return "\n".join(lines)
