"""Binds in any order, valid or not, as a damaged trace or a wrong program gives them."""
import random

import pytest
from harness import KIB
from synthetic import Trace

CREATE, RELEASE, RESULT, FAILURE, BIND, NAME = 1, 3, 4, 7, 25, 26
MEMORY, BUFFER, DEVICE, BOTH = 101, 102, 103, 104
OBJECT, RECLAIMS, BINDABLE, DIVISIBLE = 1, 16, 8192, 16384
OUT_OF_MEMORY, VIEW, HOST, COMPLETE = 1, 4, 8, 16


def write_disorder(path, seed, count=4000):
    choose, trace = random.Random(seed), Trace()
    traits = {MEMORY: DIVISIBLE, BUFFER: OBJECT | BINDABLE, DEVICE: OBJECT | RECLAIMS,
              BOTH: OBJECT | BINDABLE | DIVISIBLE}
    for kind in traits:
        trace.record(10, kind, f"KIND_{kind}", "Test", "thing", "destroy", 0, traits[kind])
    for _ in range(count):
        memory, buffer, action = choose.randrange(1, 7), choose.randrange(5, 40), choose.randrange(100)
        where = dict(stack=f"make:{choose.randrange(4)} main:1", thread=choose.choice(["main", "other"]))
        kind = BUFFER if choose.randrange(20) else choose.choice(list(traits))
        ending = choose.choice([COMPLETE, COMPLETE, COMPLETE, 0])
        if action < 6:
            trace.event(CREATE, memory, 64 * KIB, other=99, kind=MEMORY, device=1,
                        flags=choose.choice([0, 0, 0, VIEW, HOST]), **where)
        elif action < 30:
            trace.event(CREATE, buffer, kind=kind, pool=None if choose.randrange(20) else "parts", **where)
        elif action < 65:
            trace.event(BIND, buffer, choose.randrange(40 * KIB), other=memory, kind=kind, pool="parts",
                        result=choose.randrange(70 * KIB), **where)
        elif action < 82:
            trace.event(RELEASE, buffer, kind=kind, flags=ending, **where)
        elif action < 85:
            trace.event(RELEASE, memory, kind=MEMORY, flags=ending, **where)
        elif action < 92:
            trace.event(RESULT, kind=0, result=choose.choice([0, 0, 1]), **where)
        elif action < 98:
            trace.event(NAME, buffer, other=trace.text(f"name {action}"), kind=kind, **where)
        elif action < 99:
            trace.event(FAILURE, size=KIB, kind=MEMORY, device=1, result=-2, flags=OUT_OF_MEMORY, **where)
        else:
            trace.event(RELEASE, 99, kind=DEVICE, flags=COMPLETE, **where)
    trace.write(path)


@pytest.mark.parametrize("seed", range(8))
def test_no_order_of_binds_breaks_the_accounts(work, seed):
    write_disorder(work.path / "trace.bin", seed)
    summary = work.json("summary")
    (pool,) = summary["pools"]
    assert pool["allocations"] > 100
    assert pool["used_bytes"] <= pool["peak_used_bytes"] <= summary["totals"]["peak_bytes"]
    for command in ["check"], ["peak"], ["html", "-o", "page"], ["export", "--format", "torch", "-o", "out"]:
        assert work.report(*command).returncode in (0, 1)
