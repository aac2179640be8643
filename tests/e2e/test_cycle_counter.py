"""A program that turns its cycle counter off is traced, and its events keep true times."""

import time

import pytest

from harness import PROGRAMS

SCENARIOS = """before_the_shim_starts from_the_start by_a_raw_call in_mid_run on_one_thread
    inherited_by_a_thread inherited_by_a_child"""


@pytest.mark.parametrize("scenario", SCENARIOS.split())
def test_the_counter_is_turned_off(work, scenario):
    began = time.monotonic_ns()
    work.trace(PROGRAMS / "cycle_counter", scenario)
    elapsed = time.monotonic_ns() - began
    times = [event["time_ns"] for event in work.events() if event["event"] == "allocate"]
    assert len(times) == 300 and times[-1] - times[0] < elapsed
    assert times[100] - times[99] >= 20e6 and times[200] - times[199] >= 20e6
    work.report("leaks", status=0)
