"""Threads that allocate at full speed lose nothing, whatever their frees do."""

import signal
from collections import Counter

import pytest

from harness import ROOT

CLIENTS = ROOT / "tests/e2e/clients"
THREADS, ROUNDS, ODD_ROUNDS = 4, 20_000, 20
PLAIN, IN_CALLBACK, SLOW, CALLS_BACK, REFUSED_ONCE, STUCK = 16, 24, 32, 48, 64, 80


@pytest.fixture
def program(work, busy_driver):
    work.run("cc", "-O1", "-g", CLIENTS / "busy_threads.c", busy_driver, "-pthread", "-o", "busy", status=0)
    return work.path / "busy"


@pytest.mark.parametrize("is_killed", [False, True])
@pytest.mark.parametrize("odd_size", [PLAIN, SLOW, CALLS_BACK, REFUSED_ONCE])
def test_every_block_is_made_and_freed_once(work, program, odd_size, is_killed):
    work.trace(program, ROUNDS, odd_size, *["kill"] * is_killed, status=-signal.SIGKILL if is_killed else 0)
    nested = ODD_ROUNDS if odd_size == CALLS_BACK else 0
    totals = work.json("summary")["totals"]
    assert totals["allocations"] == totals["frees"] == THREADS * (ROUNDS + nested)
    assert totals["allocated_bytes"] == THREADS * (
        (ROUNDS - ODD_ROUNDS) * PLAIN + ODD_ROUNDS * odd_size + nested * IN_CALLBACK)


def test_every_refusal_is_kept(work, program):
    work.trace(program, ROUNDS, REFUSED_ONCE)
    assert sum(bool(event["result"]) for event in work.events()) == THREADS * ODD_ROUNDS


def test_a_result_comes_after_the_calls_of_its_callback(work, program):
    work.trace(program, ROUNDS, CALLS_BACK)
    open_releases, depths = Counter(), []
    for event in work.events():
        is_open = event["event"] == "release" and event["result"] is None
        open_releases[event["tid"]] += is_open - (event["event"] == "result")
        if event["event"] == "allocate" and event["bytes"] == IN_CALLBACK:
            depths.append(open_releases[event["tid"]])
    assert depths == [1] * THREADS * ODD_ROUNDS


def test_threads_that_are_stuck_in_a_free_stop_neither_the_others_nor_the_exit(work, program):
    work.trace(program, 10 * ROUNDS, STUCK, timeout=30)
    totals = work.json("summary")["totals"]
    assert 10 * ROUNDS <= totals["allocations"] <= 10 * ROUNDS + (THREADS - 1) * 1000
    assert totals["allocations"] - totals["frees"] <= THREADS - 1
