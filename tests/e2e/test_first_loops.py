"""A program's first loop may be a loader, a first pass or a cache that fills. Each is beside a leak."""

import random

import pytest

from harness import GIB, KIB, MIB, kinds, only
from synthetic import DIED, EXITED, PYTHON_CODE
from test_growth import check, free_all, in_a_row, keeping, work_once, working

AT_EXIT = "drop:1 exit:1"
LAYER = [12 * MIB, 12 * KIB, 4 * MIB, 4 * KIB, 16 * MIB, 16 * MIB]


def in_order(step):
    return LAYER[step % len(LAYER)]


def batches(step):
    return MIB if step % 5 == 4 else 4 * MIB


def by_chance(step):
    return random.Random(step).choice(LAYER)


@pytest.mark.parametrize("size, before, blocks, after, end, is_leak", [
    (in_order, 0, 96, 16, EXITED, False),
    (by_chance, 0, 96, 16, EXITED, True),
    (in_order, 20, 96, 16, EXITED, True),
    (in_order, 0, 96, 0, EXITED, True),
    (in_order, 0, 1500, 16, EXITED, True),
    (batches, 0, 96, 16, EXITED, True),
    (in_order, 0, 60, 0, DIED, False),
    (by_chance, 0, 60, 0, DIED, True),
    (in_order, 0, 200, 0, DIED, True),
])
def test_weights_that_are_staged_come_first_and_in_layers(work, size, before, blocks, after, end, is_leak):
    def program(trace):
        working(trace, before, stack="early:1 main:2")
        weights = keeping(trace, blocks, size=size)
        working(trace, after, stack="answer:1 main:8")
        free_all(trace, weights if end == EXITED else [], AT_EXIT)

    assert ("growing" in kinds(check(work, program, end))) == is_leak


@pytest.mark.parametrize("weights, made_after, blame", [(32, 50, "demand"), (32, 2, "leak"), (2, 50, "leak")])
def test_a_first_pass_that_had_ended_is_not_blamed_as_a_leak(work, weights, made_after, blame):
    def program(trace):
        in_a_row(trace, weights)
        keeping(trace, 32, size=lambda _: 200 * MIB)
        in_a_row(trace, made_after, "moments:1 main:7", lambda _: 1500 * MIB // made_after)
        trace.fail(GIB, "moments:1 main:7")

    document = check(work, program, DIED)
    assert (only(document, "fatal")["blame"], "growing" in kinds(document)) == (blame, blame == "leak")


@pytest.mark.parametrize("end", [EXITED, DIED])
@pytest.mark.parametrize("shapes, has_hits, is_leak", [
    (512, True, False), (512, False, True), (4096, True, True)])
def test_a_cache_by_shape_shows_its_limit_once_it_has_many_shapes(work, shapes, has_hits, is_leak, end):
    """Without hits, the sizes differ only because the program walks through them in a shuffled order."""
    def program(trace):
        chance, cache, asked = random.Random(1), {}, range(1, shapes + 1)
        for shape in chance.choices(asked, k=150) if has_hits else chance.sample(asked, 150):
            cache[shape] = cache.get(shape) or trace.allocate(shape * 16 * KIB, "plan:1 main:5")
            work_once(trace)
        free_all(trace, cache.values() if end == EXITED else [], AT_EXIT)

    assert ("growing" in kinds(check(work, program, end))) == is_leak


@pytest.mark.parametrize("is_one_cell", [True, False])
def test_the_runs_of_one_cell_in_ipython_are_one_line_and_other_cells_are_not(work, is_one_cell):
    def program(trace):
        kept = []
        for run in range(1, 40):
            file = f"<ipython-input-{run}-5f0c{0 if is_one_cell else run}>"
            trace.define(trace.places, f"run{run}", 5, lambda: (PYTHON_CODE, "<module>", file))
            kept += keeping(trace, 1, f"run{run}:2")
        free_all(trace, kept, AT_EXIT)

    assert kinds(check(work, program), failing=True) == ["growing"] * is_one_cell
