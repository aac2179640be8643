"""A leak stops growing once it has filled the device. Each case is beside a program that stops for itself."""

import pytest

from bounded import assert_folding_changes_no_verdict
from harness import GIB, KIB, MIB, kinds, only, top
from synthetic import DIED, EXITED
from test_growth import check, free_all, working
from test_growth_evidence import AT_EXIT


def serving(trace, losses=40, calm=0, failures=200, afterwards=0, scratch="scratch:1 main:6"):
    """Each request loses a block, then `calm` ones lose none, and then each is refused its block."""
    kept = []
    for _ in range(losses):
        kept.append(trace.allocate(200 * MIB, "keep:1 main:5"))
        trace.free(trace.allocate(KIB, scratch))
    working(trace, calm)
    for _ in range(failures):
        trace.fail(200 * MIB, "keep:1 main:5")
        working(trace, 1)
    working(trace, afterwards)
    return kept


@pytest.mark.parametrize("ending", [EXITED, DIED])
@pytest.mark.parametrize("options, is_leak", [
    ({}, True),
    ({"calm": 30}, False),
    ({"failures": 20, "afterwards": 200}, False),
    ({"failures": 3, "afterwards": 5}, False),
    ({"failures": 4, "afterwards": 5}, True),
    ({"scratch": "staging:1 main:4"}, False),
])
def test_a_line_that_stops_when_requests_begin_to_fail_for_good_leaks(work, options, is_leak, ending):
    def program(trace):
        kept = serving(trace, **options)
        free_all(trace, kept if ending == EXITED else [], AT_EXIT)

    found = [finding for finding in check(work, program, ending)["findings"] if finding["kind"] == "growing"]
    assert [top(finding)["function"] for finding in found] == ["keep"] * is_leak


SERVICE = """#include "blocks.h"
int main(void) {
    use_device(0);
    for (int request = 0; request < 20000; request++) {
        CUdeviceptr input, workspace, reply;
        EXPECT(!cuMemAlloc(&input, 4096));
        if (!cuMemAlloc(&workspace, 16 * MIB)) {
            cuMemAlloc(&reply, 16 * MIB);
            cuMemFree(workspace);
        }
        cuMemFree(input);
    }
}
"""


def test_the_failures_and_retries_of_a_full_device_follow_from_its_leak_also_after_a_fold(work):
    work.trace(work.compile("service", SERVICE), SIM_CUDA_MEMORY=GIB)
    document = work.json("check", status=1)
    leak = only(document, "growing")
    assert (leak["count"], top(leak)["line"]) == (GIB // (16 * MIB) - 2, 8)
    assert "flush-retry" in kinds(document)
    assert all(f["caused_by"] == leak["fingerprint"] for f in document["findings"] if f["fails"] and f != leak)
    assert_folding_changes_no_verdict(work)
