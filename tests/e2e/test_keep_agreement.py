"""Random programs, killed at random moments: the bounded trace must agree with the unbounded one."""

import os
import random
import re
import signal

import pytest

from bounded import STATE, summary, verdicts
from harness import BUILD, KIB

PROGRAM = BUILD / "keep/random_program"
SEEDS = range(int(os.environ.get("KEEP_SEEDS", 14)))
LAST_CALL = re.compile(r"last call (\d+)")


def record_both(work, seed):
    """Records one program with a bound, and again without one as far as it came. Returns the bound."""
    dice = random.Random(seed)
    keep = dice.choice([128, 256, 512]) * KIB
    events = dice.randrange(250_000, 400_000)
    # Every other program dies inside a call to the file system, mostly in a fold.
    deadly = dice.randrange(30, 120) if seed % 2 else 0
    quiet = {"GPUTRACE_QUIET": 1, "status": -signal.SIGKILL}
    work.run(PROGRAM, seed, events, deadly, GPUTRACE_KEEP=keep, GPUTRACE_OUTPUT="bounded", **quiet)
    reached = work.json("summary", trace="bounded")["processes"][0]["end_ns"] // 1000
    assert reached == events or (deadly and reached > 10_000)
    work.run(PROGRAM, seed, reached, GPUTRACE_KEEP=0, GPUTRACE_OUTPUT="whole", **quiet)
    return keep


def assert_same_state(work):
    (bounded, bounded_calls), (whole, whole_calls) = state(work, "bounded"), state(work, "whole")
    assert bounded == whole and any(line.startswith("block") for line in whole)
    # Packing joins a release to its result, so a kill just before that moves the call by one event.
    assert bounded_calls == pytest.approx(whole_calls, abs=1000)


def state(work, trace):
    """The lines of the model's state, and apart from them when each thread made its last call."""
    text = "\n".join(sorted(work.run(STATE, trace, status=0).stdout.splitlines()))
    return LAST_CALL.sub("", text).splitlines(), [int(time) for time in LAST_CALL.findall(text)]


def peaks(work, trace):
    """The ranges are left out: an unbounded trace takes them at the end of a graph's launch."""
    return [device | {"ranges": None} for device in work.json("peak", trace=trace)["devices"]]


def wrong_frees(work, trace):
    return [verdict for verdict in verdicts(work, "check", trace) if verdict[0].endswith("-free")]


@pytest.mark.parametrize("seed", SEEDS)
def test_bounded_and_unbounded_traces_agree(work, seed):
    record_both(work, seed)
    assert_same_state(work)
    assert summary(work, "bounded") == summary(work, "whole")
    assert peaks(work, "bounded") == peaks(work, "whole")
    for command in "leaks", "oom":
        assert verdicts(work, command, "bounded") == verdicts(work, command, "whole")
    assert wrong_frees(work, "bounded") == wrong_frees(work, "whole")
    if seed % 2 == 0:
        assert work.json("summary", trace="bounded")["processes"][0]["coarse_until_ns"] > 0


@pytest.mark.parametrize("keep", [0, "128K"])
@pytest.mark.parametrize("seed", range(3))
def test_the_holes_of_stalled_writers_change_nothing(work, seed, keep):
    killed = {"GPUTRACE_QUIET": 1, "status": -signal.SIGKILL}
    work.run(PROGRAM, seed, 150_000, STALLS=1, GPUTRACE_KEEP=keep, GPUTRACE_OUTPUT="bounded", **killed)
    work.run(PROGRAM, seed, 150_000, GPUTRACE_KEEP=0, GPUTRACE_OUTPUT="whole", **killed)
    assert_same_state(work)
    assert summary(work, "bounded") == summary(work, "whole")
    for command in "leaks", "oom":
        assert verdicts(work, command, "bounded") == verdicts(work, command, "whole")
    assert bool(work.json("summary", trace="bounded")["processes"][0]["coarse_until_ns"]) == bool(keep)


def test_a_kill_at_any_call_of_a_fold_loses_nothing(work):
    """The calls up to the 70th are those of at least one whole fold, as the last assertion shows."""
    seen = set()
    for deadly in range(1, 70):
        for name in work.files():
            (work.path / name).unlink()
        quiet = {"GPUTRACE_QUIET": 1, "status": -signal.SIGKILL}
        work.run(PROGRAM, 2, 10**6, deadly, GPUTRACE_KEEP="128K", GPUTRACE_OUTPUT="bounded", **quiet)
        process, = work.json("summary", trace=".")["processes"]
        seen.add((process["coarse_until_ns"] is not None, "bounded.fold" in work.files()))
        work.run(PROGRAM, 2, process["end_ns"] // 1000, GPUTRACE_KEEP=0, GPUTRACE_OUTPUT="whole", **quiet)
        assert process["end"] == "died"
        assert_same_state(work)
    assert seen == {(False, False), (False, True), (True, False), (True, True)}


@pytest.mark.parametrize("call", range(1, 40, 6))
def test_a_fold_that_finds_the_disk_full_is_tried_again(work, call):
    killed = {"GPUTRACE_QUIET": 1, "status": -signal.SIGKILL}
    result = work.run(PROGRAM, 2, 200_000, call, "full", GPUTRACE_KEEP="128K", GPUTRACE_OUTPUT="bounded",
                      **killed)
    work.run(PROGRAM, 2, 200_000, GPUTRACE_KEEP=0, GPUTRACE_OUTPUT="whole", **killed)
    assert result.stderr.count("cannot fold") == 1 and "No space left on device" in result.stderr
    assert work.json("summary", trace="bounded")["processes"][0]["coarse_until_ns"] > 0
    assert_same_state(work)
