"""A leak stops growing once it has filled the device. Each case is beside a program that stops for itself."""

import pytest

import synthetic
from bounded import assert_folding_changes_no_verdict
from harness import GIB, KIB, MIB, advice, kinds, only, top
from synthetic import DIED, EXITED
from test_growth import check, free_all, only_launching, working
from test_growth_evidence import AT_EXIT

WORKSPACE, KEEP = "workspace:1 main:7", "keep:1 main:5"


def serving(trace, size=200 * MIB, weights=KIB, early=0, calm=0, failures=200, request=KIB, refused=WORKSPACE,
            afterwards=0, scratch="scratch:1 main:6", launches=0, served=0,
            thread=lambda index: "main"):
    """Each of 40 requests loses a block, then `calm` ones lose none, and then each is refused one."""
    kept = [trace.allocate(weights, "load:1 main:2")]
    for _ in range(early):
        trace.fail(MIB, WORKSPACE)
    for index in range(40):
        kept.append(trace.allocate(size, KEEP, thread=thread(index)))
        trace.free(trace.allocate(KIB, scratch, thread=thread(index)), thread=thread(index))
        if thread(index) != "main":
            trace.event(synthetic.THREAD_END, thread=thread(index), kind=0)
    working(trace, calm)
    for _ in range(failures):
        trace.fail(request, refused)
        working(trace, 1 + served)
        only_launching(trace, launches)
    working(trace, afterwards)
    return kept


def judge(work, ending, **options):
    def program(trace):
        kept = serving(trace, **options)
        free_all(trace, kept if ending == EXITED else [], AT_EXIT)

    return check(work, program, ending)


@pytest.mark.parametrize("ending", [EXITED, DIED])
@pytest.mark.parametrize("options, is_leak", [
    ({}, True),
    ({"launches": 8}, True),
    ({"early": 5}, True),
    ({"thread": str}, True),
    ({"size": 20 * MIB, "weights": 5 * GIB}, True),
    ({"size": 16 * MIB, "weights": 5 * GIB}, False),
    ({"request": 9 * GIB}, False),
    ({"calm": 30}, False),
    ({"failures": 20, "afterwards": 200}, False),
    ({"failures": 4, "afterwards": 5}, True),
    ({"failures": 3, "afterwards": 5}, False),
    ({"scratch": "staging:1 main:4"}, False),
    ({"refused": KEEP}, False),
    ({"served": 2}, True),
    ({"served": 5}, False),
    ({"refused": "scratch:1 main:6"}, False),
])
def test_a_line_that_stops_when_requests_begin_to_fail_for_good_leaks(work, options, is_leak, ending):
    findings = judge(work, ending, **options)["findings"]
    assert [top(f)["function"] for f in findings if f["kind"] == "growing"] == ["keep"] * is_leak


def test_a_line_that_alone_is_refused_may_be_a_cache_that_takes_what_fits(work):
    note = only(judge(work, EXITED, refused=KEEP), "accumulating")
    assert top(note)["function"] == "keep" and "Two stories fit" in advice(note)


@pytest.mark.parametrize("fallbacks, is_refused, is_leak",
                         [(12, False, False), (12, True, True), (4, False, True)])
def test_failures_that_a_line_has_grown_through_did_not_stop_it(work, fallbacks, is_refused, is_leak):
    def program(trace):
        for index in range(40):
            trace.allocate(200 * MIB, KEEP)
            if index >= 40 - fallbacks:
                trace.fail(MIB, WORKSPACE)
            working(trace, 1)
        for _ in range(200):
            if is_refused:
                trace.fail(200 * MIB, KEEP)
                working(trace, 1)
            trace.fail(MIB, WORKSPACE)
            working(trace, 1)

    assert ("growing" in kinds(check(work, program, DIED))) == is_leak


SERVICE = """#include "blocks.h"
int main(void) {
    CUdeviceptr cached = (use_device(0), FLUSHES ? ALLOCATE(16 * MIB) : 0);
    for (int request = 0; request < 20000; request++) {
        CUdeviceptr input, reply, workspace;
        EXPECT(!cuMemAlloc(&input, 16 * MIB));
        if (!cuMemAlloc(&workspace, 16 * MIB)) {
            cuMemFree(workspace);
            cuMemAlloc(&reply, 16 * MIB);
        } else if (FLUSHES) {
            cuMemFree(cached);
            EXPECT(!cuMemAlloc(&cached, 16 * MIB));
        }
        cuMemFree(input);
    }
    cuMemFree(cached);
}
"""


@pytest.mark.parametrize("flushes", [True, False])
def test_the_failures_and_retries_of_a_full_device_follow_from_its_leak_also_after_a_fold(work, flushes):
    work.trace(work.compile("service", SERVICE, f"-DFLUSHES={flushes:d}"), SIM_CUDA_MEMORY=GIB)
    document = work.json("check", status=1)
    leak = only(document, "growing")
    assert (leak["count"], top(leak)["line"]) == (GIB // (16 * MIB) - 1 - flushes, 9)
    assert "full)" in leak["message"]
    assert ("flush-retry" in kinds(document)) == flushes
    assert [f for f in document["findings"] if f["fails"] and not f["caused_by"]] == [leak]
    assert_folding_changes_no_verdict(work)


@pytest.mark.parametrize("last_request, kept, blame", [
    (256 * MIB, 8 * MIB, "leak"), (512 * MIB, 8 * MIB, "demand"), (256 * MIB, 3 * MIB, "demand")])
def test_a_leak_is_to_blame_if_it_tips_over_a_step_that_used_to_fit(work, last_request, kept, blame):
    """One twin's last step is larger than any before, and the other's leak is too small to matter."""
    def program(trace):
        step = [0] * 8
        for _ in range(100):
            trace.allocate(kept, "remember:1 main:2")
            for layer, old in enumerate(step):
                if old:
                    trace.free(old)
                step[layer] = trace.allocate(896 * MIB, "forward:1 main:3")
            trace.free(trace.allocate(256 * MIB, "update:1 main:4"))
        trace.fail(last_request, "update:1 main:4")

    assert only(check(work, program, DIED), "fatal")["blame"] == blame


@pytest.mark.parametrize("tiles, tile, blame", [(10, 700 * MIB, "leak"), (70, 100 * MIB, "demand")])
def test_a_small_leak_is_not_to_blame_for_a_request_with_far_more_blocks(work, tiles, tile, blame):
    def program(trace):
        for _ in range(100):
            free_all(trace, [trace.allocate(tile, "tile:1 main:3") for _ in range(10)])
            trace.allocate(12 * MIB, "remember:1 main:2")
        for _ in range(tiles - 1):
            trace.allocate(tile, "tile:1 main:3")
        trace.fail(tile, "tile:1 main:3")

    assert only(check(work, program, DIED), "fatal")["blame"] == blame
