"""Events that are packed as doc/format.md says read as they do when they are plain."""

import random

import pytest

from synthetic import Trace
from synthetic_packing import packed


def random_trace(seed):
    dice, trace, live = random.Random(seed), Trace(), []
    for _ in range(1500):
        trace.pace = dice.choice([0, 256, 30 * 256, 31 * 256, 1000, 10**9])
        stack = f"f:{dice.randrange(1, 2 + 600 * seed)} main:1"
        thread = dice.choice(["main"] * 5 + ["worker"])
        if live and dice.random() < 0.4:
            trace.free(live.pop(dice.randrange(len(live))), stack, thread=thread)
        elif dice.random() < 0.2:
            trace.event(7, dice.getrandbits(64), dice.getrandbits(40), stack, thread,
                        other=dice.getrandbits(64), flags=dice.randrange(16), device=1,
                        result=dice.randrange(1, 9), duration=dice.choice([0, 256, 6 * 256, 7 * 256, 999]))
        else:
            live.append(trace.allocate(dice.choice([1, 48, 512, 4096, 3 << 20]), stack, thread=thread))
    return trace


@pytest.mark.parametrize("seed", [0, 1, 9])
def test_packed_events_read_as_plain_ones(work, seed):
    random_trace(seed).write(work.path / "trace.bin")
    plain = work.events()
    packed(random_trace(seed)).write(work.path / "trace.bin")
    assert len(plain) >= 1500 and work.events() == plain
