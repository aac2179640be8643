"""A failure has the same blame whether or not the process that held its device has folded its trace."""
import pytest

from bounded import REFOLD
from harness import GIB, MIB, advice, only
from synthetic import COMPLETE, CREATE, CUDA_CONTEXT, Trace

CARD_USE, TENANT = 21, 22
VICTIM, STRANGER = 200, 300
FAILS_AT = 5000


def read_card(trace, readings, used):
    """`used` has the bytes of each process on the card."""
    if readings != "none":
        trace.event(CARD_USE, size=sum(used.values()), device=1, kind=0)
    for place, (pid, size) in enumerate(used.items() if readings == "listed" else (), 1):
        trace.event(TENANT, pid, size, device=1, kind=0, flags=COMPLETE if place == len(used) else 0)


def neighbour(pid, held, readings):
    """It holds `held` at the failure. Its peak comes much later, so no fold keeps those blocks."""
    trace = Trace(pid=pid)
    read_card(trace, readings, {pid: 0})
    for size, rounds in (MIB, 2000), (held, 1000), (MIB, 2000), (7 * GIB, 1), (MIB, 2000):
        for _ in range(rounds):
            block = trace.allocate(size)
            trace.wait(2 * FAILS_AT * (size == held and trace.time < FAILS_AT * trace.pace))
            trace.free(block)
    return trace


def victim(leaked, readings, others):
    trace = Trace(pid=VICTIM)
    read_card(trace, readings, {VICTIM: 0})
    for _ in range(leaked // (8 * MIB)):
        trace.allocate(8 * MIB, "remember:7 main:3")
        trace.free(trace.allocate(MIB))
    trace.time = FAILS_AT * trace.pace
    read_card(trace, readings, {**others, VICTIM: leaked})
    trace.fail(3 * GIB)
    return trace


@pytest.mark.parametrize("readings", ["none", "total", "listed"])
@pytest.mark.parametrize("held, leaked, untraced, blame", [
    ([6 * GIB], 0, 0, "demand"),
    ([GIB] * 6, 0, 0, "demand"),
    ([6 * GIB], GIB, 0, "demand"),
    ([2 * GIB], 4 * GIB, 0, "leak"),
    ([2 * MIB], 0, 6 * GIB, "elsewhere"),
])
def test_a_neighbours_fold_changes_no_blame(work, readings, held, leaked, untraced, blame):
    others = dict(enumerate(held, 100))
    failing = victim(leaked, readings, {**others, STRANGER: untraced})
    for folder in "whole", "bounded":
        (work.path / folder).mkdir()
        failing.write(work.path / folder / "victim", status=1)
    for pid, size in others.items():
        neighbour(pid, size, readings).write(work.path / f"whole/{pid}")
        work.run(REFOLD, f"whole/{pid}", f"bounded/{pid}", status=0)
    whole, bounded = (only(work.json("oom", trace=folder), "fatal") for folder in ("whole", "bounded"))
    assert (whole["blame"], bounded["blame"]) == (blame, blame)
    assert "also used this device" not in advice(whole)
    assert ("pid 100, also used this device" in advice(bounded)) == (not untraced)


def test_a_neighbours_blocks_are_not_taken_for_the_context_of_a_process_that_starts_beside_it(work):
    (work.path / "bounded").mkdir()
    neighbour(100, 500 * MIB, "total").write(work.path / "whole")
    work.run(REFOLD, "whole", "bounded/100", status=0)
    failing = Trace(pid=VICTIM, start=FAILS_AT * 1000)
    failing.event(CREATE, 1, kind=CUDA_CONTEXT, device=1)
    read_card(failing, "total", {100: 500 * MIB})
    failing.fail(8 * GIB - 400 * MIB)
    failing.write(work.path / "bounded/victim", status=1)
    fatal = only(work.json("oom", trace="bounded"), "fatal")
    assert fatal["blame"] == "demand" and "Up to 500 MiB more than is shown" in advice(fatal)
