"""A device that GPUTRACE_DEVICE_MEMORY makes small, against a simulated device that really is that small."""

import pytest

from harness import MIB, SIM

ROOM = SIM / "bin/room"


@pytest.mark.parametrize("scenario", ["refused_frees", "context_ends", "mappings", "graph_memory"])
def test_each_step_has_the_result_and_leaves_the_room_that_the_ledger_says(work, scenario):
    real = work.run(ROOM, scenario, SIM_CUDA_MEMORY=10 * MIB, status=0).stdout.splitlines()
    assert any(step.startswith("2 ") for step in real), "some step must run out of memory"
    assert work.trace(ROOM, scenario, GPUTRACE_DEVICE_MEMORY=10 * MIB).stdout.splitlines() == real


def test_a_refused_launch_names_the_allocation_that_did_not_fit(work):
    work.trace(ROOM, "graph_memory", GPUTRACE_DEVICE_MEMORY=10 * MIB)
    failures = [(event["call"], event["bytes"]) for event in work.events() if event["event"] == "failure"]
    assert failures == [("cuMemAlloc", 5 * MIB), ("cuGraphLaunch", 7 * MIB)]
