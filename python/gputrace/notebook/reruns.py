"""Finds the cells whose runs pile up. A person runs a cell too few times for the detectors to see growth."""
import collections
from typing import Any, Dict, List, NamedTuple

FEWEST_RUNS = 3
# What one run leaves is no more than its peak, so this much must be from several.
FEWEST_PEAKS = 2.5
SMALLEST_PILE = 1 << 20
KINDS_OF_LIVE_BLOCKS = ("held", "growing", "accumulating")

Report = Dict[str, Any]


class Pile(NamedTuple):
    """What is still live of all the runs of one cell."""

    cell: str
    runs: int
    size: int


def candidates(ranges: Report) -> List[Report]:
    """The rows of the `ranges` report that may be piles."""
    return [row for row in ranges["ranges"] if row["name"].startswith("cell ") and row["count"] >= FEWEST_RUNS
            and row["left_bytes"] >= SMALLEST_PILE]


def piles(rows: List[Report], leaks: Report) -> List[Pile]:
    """Those of the rows whose blocks the `leaks` report shows to be still there, the largest first."""
    live: Dict[str, int] = collections.Counter()
    for finding in leaks["findings"]:
        if finding["kind"] in KINDS_OF_LIVE_BLOCKS:
            for share in finding["ranges"]:
                live[share["path"].split(" > ")[0]] += share["bytes"]
    found = [Pile(row["name"], row["count"], live[row["name"]]) for row in rows
             if live[row["name"]] >= max(FEWEST_PEAKS * row["peak_bytes"], SMALLEST_PILE)]
    return sorted(found, key=lambda pile: -pile.size)
