"""Growth that only the other blocks or the launches can confirm or clear. Each case is beside its twin."""

import collections
import random

import pytest

from harness import GIB, KIB, MIB, advice, kinds, only, top
from synthetic import CUDA_STREAM, DIED, EXITED, JAVA_CODE, NATIVE, PYTHON_CODE, THREAD_END, Trace
from test_growth import LAUNCHES, check, free_all, in_a_row, keeping, only_launching, then, work_once, working

AT_EXIT = "drop:1 exit:1"


def converting(trace, frees_old, temporaries=0, steps_before=0, old_size=MIB):
    old, new = in_a_row(trace, 100, "read:1 main:2", lambda _: old_size), []
    working(trace, steps_before)
    for block in old:
        working(trace, temporaries)
        new.append(trace.allocate(MIB, "convert:1 main:5"))
        if frees_old:
            trace.free(block)
        elif not temporaries:
            work_once(trace)
    free_all(trace, new if frees_old else old + new, AT_EXIT)


def leaking_past_a_swap(trace):
    old = in_a_row(trace, 100, "read:1 main:2")
    keeping(trace, 40)
    free_all(trace, old)
    keeping(trace, 40)


def on_demand(trace, choices):
    """Nothing is ever freed, so only the launches show how the misses thin out."""
    chance, loaded = random.Random(1), set()
    for _ in range(100 if choices > 1000 else 400):
        choice = chance.randrange(choices)
        if choice not in loaded:
            loaded.add(choice)
            trace.allocate(MIB, "expert:1 main:5")
        trace.event(LAUNCHES, size=1, kind=0)


def at_random(trace, chance_of_rise, rounds, size=lambda round: MIB):
    chance = random.Random(1)
    for round in range(rounds):
        if chance.random() < chance_of_rise(round):
            trace.allocate(size(round), "keep:1 main:5")
        work_once(trace)


def with_long_lives(trace, loses):
    """Two of the line's first blocks are freed at the very end, which is no sign of a full ring."""
    early = keeping(trace, 2)
    for round in range(60):
        blocks = keeping(trace, 1)
        working(trace, 4)
        free_all(trace, [] if loses and round % 2 else blocks)
    free_all(trace, early)
    work_once(trace)


def in_bursts(trace, pauses):
    for pause in pauses:
        keeping(trace, 10)
        working(trace, pause)


@pytest.mark.parametrize(
    "program, end, fails",
    [
        (lambda t: converting(t, frees_old=True), EXITED, False),
        (lambda t: converting(t, frees_old=False), EXITED, True),
        (lambda t: converting(t, frees_old=True, temporaries=2), EXITED, False),
        (lambda t: converting(t, frees_old=False, temporaries=2), EXITED, True),
        (lambda t: converting(t, frees_old=True, steps_before=300), EXITED, False),
        (lambda t: converting(t, frees_old=False, steps_before=300), EXITED, True),
        (lambda t: converting(t, frees_old=True, old_size=MIB // 8), EXITED, True),
        (lambda t: in_bursts(t, [20, 25, 15, 30, 20, 45, 50, 40, 55, 45, 50, 5]), DIED, True),
        (lambda t: in_bursts(t, [0, 0, 0, 2, 5, 10, 20, 30, 40, 50, 60, 5]), DIED, False),
        (lambda t: in_bursts(t, [150] * 4), DIED, True),
        (lambda t: in_bursts(t, [150] * 2), DIED, False),
        (lambda t: at_random(t, lambda _: 0.8, 60, lambda round: MIB + round), EXITED, True),
        (lambda t: at_random(t, lambda round: 0.98**round, 100, lambda round: MIB + round), DIED, False),
        (lambda t: with_long_lives(t, loses=True), DIED, True),
        (lambda t: with_long_lives(t, loses=False), DIED, False),
        (leaking_past_a_swap, DIED, True),
        (lambda t: on_demand(t, 64), DIED, False),
        (lambda t: on_demand(t, 10**6), DIED, True),
    ],
)
def test_whether_a_line_grows(work, program, end, fails):
    assert kinds(check(work, program, end), failing=True) == (["growing"] if fails else [])


def in_epochs(trace, rounds, keeps, size=GIB):
    kept = []
    for _ in range(rounds):
        working(trace, 20)
        kept.append(trace.allocate(size, "evaluate:1 main:5"))
        if not keeps and len(kept) > 1:
            trace.free(kept.pop(0))
    return kept


@pytest.mark.parametrize("keeps", [True, False])
def test_a_killed_process_gets_a_note_of_a_few_steady_rises(work, keeps):
    check(work, lambda trace: in_epochs(trace, 6, keeps), DIED)
    text = work.report("check", status=3).stdout
    assert ("held: 6 GiB in 6 blocks" in text and "not for long enough to prove growth" in text) == keeps
    assert ("held:" in text) == keeps


@pytest.mark.parametrize("quiet, is_noted", [(5, True), (400, False)])
def test_a_killed_process_gets_a_note_of_rises_that_only_slowed(work, quiet, is_noted):
    document = check(work, lambda trace: in_bursts(trace, [0, 0, 0, 0, 0, 2, 5, 10, 20, 30, 40, quiet]), DIED)
    assert ("Two stories fit" in advice(only(document, "held"))) == is_noted


@pytest.mark.parametrize("size, expected", [(GIB, ["accumulating"]), (MIB, [])])
def test_a_few_blocks_that_the_shutdown_frees_are_noted_if_they_are_large(work, size, expected):
    def program(trace):
        weights = trace.allocate(GIB, "main:1")
        free_all(trace, [weights, *in_epochs(trace, 6, True, size)], AT_EXIT)

    assert [kind for kind in kinds(check(work, program)) if kind != "churn"] == expected


def queueing(trace, limit):
    """Three blocks join for each two that leave."""
    queue = collections.deque()
    for step in range(600):
        if len(queue) < limit:
            queue.append(trace.allocate(36 * MIB, "produce:1 main:5"))
        if step % 3:
            trace.free(queue.popleft())


def draining(trace):
    for block in in_a_row(trace, 220, "produce:1 main:5", lambda _: 36 * MIB)[:20]:
        work_once(trace)
        trace.free(block)
    work_once(trace)


@pytest.mark.parametrize(
    "program, is_backlog",
    [(lambda t: queueing(t, 1000), True), (lambda t: queueing(t, 150), False), (draining, False)],
)
def test_a_queue_that_kept_getting_longer_is_named_after_a_failure(work, program, is_backlog):
    document = check(work, then(program, lambda trace: trace.fail(3 * GIB, "victim:1")), status=1)
    assert ("A backlog is to blame: produce" in advice(only(document, "fatal"))) == is_backlog
    assert "growing" not in kinds(document)


def lists_of(trace, *lengths):
    for length in lengths:
        free_all(trace, keeping(trace, length))


def filled_early(trace):
    cache = keeping(trace, 40)
    working(trace, 160)
    free_all(trace, cache)


def drained(trace):
    for block in in_a_row(trace, 200):
        work_once(trace)
        trace.free(block)


@pytest.mark.parametrize(
    "program, is_noted",
    [
        (lambda t: lists_of(t, 200), True),
        (lambda t: lists_of(t, 100, 100), False),
        (lambda t: (lists_of(t, 40), working(t, 400)), False),
        (filled_early, False),
        (drained, False),
    ],
)
def test_a_pile_that_is_dropped_before_other_work_is_a_note(work, program, is_noted):
    document = check(work, then(program, lambda trace: working(trace, 30, stack="evaluate:1")))
    notes = [(top(f)["function"], f["bytes"]) for f in document["findings"] if f["kind"] == "accumulating"]
    assert notes == ([("keep", 200 * MIB)] if is_noted else [])
    assert kinds(document, failing=True) == []


@pytest.mark.parametrize("rounds, expected", [(50, ["accumulating"]), (0, [])])
def test_a_loop_on_several_threads_that_ended_long_ago_is_a_note(work, rounds, expected):
    def program(trace):
        kept = []
        for worker in "abcd":
            kept += keeping(trace, rounds or 10, thread=worker)
            working(trace, 0 if rounds else 40, thread=worker)
            working(trace, 100, stack="cell:1", thread=worker)
        free_all(trace, kept, AT_EXIT)

    assert [kind for kind in kinds(check(work, program)) if kind != "churn"] == expected


@pytest.mark.parametrize("steps_after", [0, 3])
def test_a_loop_that_other_code_follows_gets_the_story_of_a_loader_too(work, steps_after):
    def program(trace):
        kept = keeping(trace)
        working(trace, steps_after, stack="query:1")
        free_all(trace, kept, AT_EXIT)

    assert ("only loads" in advice(only(check(work, program), "growing"))) == bool(steps_after)


def test_a_freed_block_makes_up_for_one_line_only(work):
    def program(trace):
        outputs = []
        for block in in_a_row(trace, 100, "read:1 main:2"):
            trace.allocate(MIB, "scratch:1 main:4")
            outputs.append(trace.allocate(MIB, "convert:1 main:5"))
            trace.free(block)
        free_all(trace, outputs, AT_EXIT)

    assert top(only(check(work, program), "growing"))["function"] == "scratch"


@pytest.mark.parametrize("evicts", [True, False])
def test_a_ring_that_is_killed_just_after_it_has_filled_passes(work, evicts):
    def program(trace):
        ring = keeping(trace, 100)
        for oldest in ring[:4]:
            if evicts:
                trace.free(oldest)
            keeping(trace, 1)

    assert kinds(check(work, program, DIED), failing=True) == ([] if evicts else ["growing"])


@pytest.mark.parametrize("marks_steps", [False, True])
@pytest.mark.parametrize("keeps", [True, False])
def test_five_models_that_are_kept_get_a_note_whatever_builds_them(work, keeps, marks_steps):
    def program(trace):
        kept = []
        for _ in range(5):
            kept += in_a_row(trace, 6, "build_model:1 main:5")
            for _ in range(20):
                work_once(trace)
                if marks_steps:
                    trace.step()
            while kept and not keeps:
                trace.free(kept.pop())
        free_all(trace, kept, AT_EXIT)

    notes = [f["bytes"] for f in check(work, program)["findings"] if f["kind"] != "churn"]
    assert notes == ([30 * MIB] if keeps else [])


@pytest.mark.parametrize("language, kind", [(2, "held"), (0, "unfreed")], ids=["java", "c"])
def test_a_cleaner_is_known_when_the_jvm_no_longer_gives_its_frames(work, language, kind):
    trace = Trace()
    trace.define(trace.places, "step", 5, lambda: (language, "step", "Train.java"))
    for block in in_a_row(trace, 4, "step:1")[:2]:
        trace.free(block, "ffi_call:1", thread="cleaner")
    trace.write(work.path / "trace.bin")
    assert kinds(work.json("leaks")) == [kind]


@pytest.mark.parametrize("earlier, fails", [([50, 50], False), ([10] * 10, True), ([], True)])
def test_a_killed_line_may_be_in_a_higher_pile_than_those_that_it_gave_back(work, earlier, fails):
    document = check(work, then(lambda trace: lists_of(trace, *earlier), lambda t: keeping(t, 200)), DIED)
    assert kinds(document, failing=True) == (["growing"] if fails else [])


def test_a_few_blocks_with_a_step_each_are_not_said_to_have_shown_no_step(work):
    said = advice(only(check(work, lambda trace: keeping(trace, 12), DIED), "held"))
    assert "not for long enough to prove growth" in said and "no step" not in said


@pytest.mark.parametrize(
    "function, is_bounded", [("lru_insert", True), ("generate", True), ("stringify", False)]
)
def test_a_function_that_is_named_as_bounded_may_be_in_its_first_filling(work, function, is_bounded):
    def fails(rises, end):
        document = check(work, lambda trace: keeping(trace, rises, f"{function}:1 main:5"), end)
        return kinds(document, failing=True)

    assert fails(64, DIED) == ([] if is_bounded else ["growing"])
    assert fails(65, DIED) == fails(64, EXITED) == ["growing"]


@pytest.mark.parametrize("weights, blame", [(60, "demand"), (10, "leak")])
def test_a_forward_pass_may_keep_a_block_for_each_weight(work, weights, blame):
    def program(trace):
        in_a_row(trace, weights)
        keeping(trace, 40, "forward:1 main:5", lambda step: 200 * MIB)
        trace.fail(200 * MIB, "forward:1 main:5")

    assert only(check(work, program, status=1), "fatal")["blame"] == blame


@pytest.mark.parametrize("keeps_slowing, kind", [(True, "unfreed"), (False, "growing")])
def test_equal_blocks_that_come_ever_more_seldom_are_a_cache(work, keeps_slowing, kind):
    """Both begin in every round. The leak then settles at a slower pace."""
    def program(trace):
        for pause in [0] * 12 + ([2] * 12 + [5] * 12 + [12] * 12 if keeps_slowing else [6] * 36):
            working(trace, pause)
            keeping(trace, 1)

    assert kinds(check(work, program), failing=True) == [kind]


def test_threads_that_end_are_no_steps_of_one_that_is_loading(work):
    def program(trace):
        for worker in "abc":
            in_a_row(trace, 25, thread="loader")
            trace.free(trace.allocate(MIB, thread=worker), thread=worker)
            trace.event(THREAD_END, thread=worker, kind=0)

    assert kinds(check(work, program, DIED), failing=True) == []


@pytest.mark.parametrize("loses, kind", [(True, "growing"), (False, "unfreed")])
def test_what_a_clean_up_leaves_is_lost_however_young_it_is(work, loses, kind):
    """Blocks live for half of the run. The twin loses none, but leaves its last ones to the exit."""
    def program(trace):
        ring = collections.deque()
        for round in range(140):
            ring += keeping(trace, 1)
            if len(ring) > 70:
                trace.free(ring.popleft())
            if loses and round % 2:
                keeping(trace, 1)
        free_all(trace, ring if loses else [])

    found = only(check(work, program), kind)
    assert found["count"] == 70 and kinds(check(work, program), failing=True) == [kind]


@pytest.mark.parametrize("loses, fails", [(True, ["growing"]), (False, [])])
def test_a_ring_that_loses_blocks_is_found_after_three_turns(work, loses, fails):
    def program(trace):
        ring = keeping(trace, 40)
        for round in range(80):
            oldest = ring.pop(0)
            if not (loses and round % 2):
                trace.free(oldest)
            ring += keeping(trace, 1)

    assert kinds(check(work, program, DIED), failing=True) == fails


@pytest.mark.parametrize("frees_others, fails", [(True, ["growing"]), (False, [])])
def test_a_killed_line_that_frees_its_other_blocks_may_slow_down_a_little(work, frees_others, fails):
    """Twice as many blocks stay in the first half. So it is in a cache that is filling, and frees none."""
    def program(trace):
        for round in range(80):
            keeping(trace, 1 if round < 40 or round % 2 else 0)
            session = keeping(trace, 1, "keep:1 main:5" if frees_others else "other:1")
            working(trace, 6 if round < 40 or round % 2 else 7)
            free_all(trace, session)

    assert kinds(check(work, program, DIED), failing=True) == fails


@pytest.mark.parametrize(
    "steps_for_each, is_noted", [(lambda kept: kept, True), (lambda kept: kept**3 // 50, False)]
)
def test_blocks_of_many_sizes_that_slow_down_gently_get_a_note(work, steps_for_each, is_noted):
    """A leak slows its own loop if each round visits all that was lost. A cache slows far more."""
    def program(trace):
        for kept in range(30):
            trace.allocate(MIB + kept, "keep:1 main:5")
            working(trace, 1 + steps_for_each(kept))

    assert ("Two stories fit" in advice(only(check(work, program, DIED), "held"))) == is_noted


@pytest.mark.parametrize(
    "before, is_destroyed, expected",
    [(1, True, [("growing", 41)]), (3, True, [("growing", 43)]),
     (1, False, [("growing", 40), ("unfreed", 1), ("unfreed", 1)])],
)
def test_the_objects_from_before_the_loop_are_part_of_the_loops_leak(work, before, is_destroyed, expected):
    """Whatever destroys an object forgets its second block. The twin keeps its first object to the end."""
    def program(trace):
        for round, caller in enumerate(["main:3"] * before + ["main:7"] * 40):
            pixels = trace.allocate(8 * MIB, f"create:1 {caller}")
            trace.allocate((1 + round % 3) * MIB, f"create:2 {caller}")
            if round or is_destroyed:
                trace.free(pixels)

    assert [(f["kind"], f["count"]) for f in check(work, program)["findings"] if f["fails"]] == expected


def test_a_weight_from_the_wrapper_of_a_leak_is_no_part_of_it(work):
    def program(trace):
        staging = trace.allocate(GIB, "stage:1 load:1 main:3")
        trace.allocate(GIB, "buffer:1 load:2 main:3")
        trace.free(staging)
        keeping(trace, 40, "buffer:1 main:7")

    found = check(work, program)["findings"]
    assert [(f["kind"], f["count"]) for f in found] == [("growing", 40), ("unfreed", 1)]


def test_a_note_on_one_caller_of_a_wrapper_has_only_that_callers_blocks(work):
    def program(trace):
        in_a_row(trace, 30, "buffer:1 main:2")
        in_use = []
        for round in range(10):
            for block in in_use:
                trace.free(block)
            in_use = [trace.allocate(MIB, f"buffer:1 main:{line}") for line in (5, 6, 7)]
            trace.allocate(GIB // 2, "buffer:1 main:8")

    (note,) = [f for f in check(work, program, DIED)["findings"] if "Two stories fit" in advice(f)]
    assert (note["stack"][1]["line"], note["bytes"]) == (8, 5 * GIB)


@pytest.mark.parametrize("rounds_before, is_said", [(0, True), (5, False)])
@pytest.mark.parametrize("fails", [False, True])
def test_a_first_filling_may_take_many_steps_for_its_first_block(work, rounds_before, is_said, fails):
    def program(trace):
        working(trace, 10 * rounds_before)
        for _ in range(40):
            working(trace, 10)
            trace.allocate(200 * MIB, "keep:1 main:5")
        if fails:
            trace.fail(200 * MIB, "keep:1 main:5")

    said = advice(only(check(work, program, EXITED if fails else DIED, status=int(fails)), "growing"))
    assert ("it is no leak" in said, "needs more memory" in said) == (is_said, is_said and fails)


@pytest.mark.parametrize("goes_on_marking", [False, True])
def test_results_that_follow_the_marked_steps_may_be_gathered(work, goes_on_marking):
    def program(trace):
        for step in range(100):
            if step < 60 or goes_on_marking:
                trace.step()
            in_a_row(trace, step >= 60, "predict:1 main:5")
            working(trace, 1)

    said = advice(only(check(work, program, DIED), "growing"))
    assert ("gathers results for later" in said) != goes_on_marking


@pytest.mark.parametrize("works, reason", [(True, "adding objects up to the end"), (False, "showed no step")])
def test_a_few_streams_on_each_of_three_threads_are_told_by_their_own_steps(work, works, reason):
    def program(trace):
        for _ in range(9):
            for thread in "abc":
                trace.allocate(0, "serve:1", kind=CUDA_STREAM, thread=thread)
                working(trace, works, thread=thread)

    assert reason in " ".join(only(check(work, program, DIED), "accumulating")["advice"])


@pytest.mark.parametrize("freer, blame", [("main:9", "demand"), (None, "leak")])
def test_taking_as_many_blocks_as_fit_is_no_leak_if_they_are_freed(work, freer, blame):
    def program(trace):
        slots = in_a_row(trace, 15, "keep:1 main:5", lambda _: GIB // 2)
        trace.fail(GIB, "keep:1 main:5")
        free_all(trace, slots if freer else [], freer)

    findings = check(work, program)["findings"]
    assert {finding["blame"] for finding in findings if "blame" in finding} == {blame}


@pytest.mark.parametrize("file, noted", [
    ("<ipython-input-2-5f0c>", ["accumulating"]), ("/tmp/ipykernel_77/1234.py", ["accumulating"]),
    ("app.py", []), ("/home/me/ipykernel_tools/app.py", [])])
def test_a_cell_that_only_allocates_is_noted_after_one_more_cell(work, file, noted):
    def program(trace):
        trace.define(trace.places, "make", 5, lambda: (1, "make", file))
        kept = in_a_row(trace, 70)
        working(trace, 2)
        free_all(trace, kept, "exit:1")

    assert kinds(check(work, program)) == noted


@pytest.mark.parametrize("has_table", [False, True])
def test_the_last_leaves_of_a_recursion_belong_to_its_leak_and_a_table_does_not(work, has_table):
    chance, leaves = random.Random(3), []

    def refine(trace, depth, callers):
        cell = trace.allocate(MIB, f"allocate:1 refine:7 {callers}")
        if depth == 7 or (depth > 3 and chance.random() < 0.25):
            leaves.append(cell)
            return
        for side in "left:4", "right:5":
            refine(trace, depth + 1, f"{side} refine:10 {callers}")
        trace.free(cell)

    def program(trace):
        for _ in range(5):
            refine(trace, 0, "main:11")
        if has_table:
            for last in False, False, True:
                table = trace.allocate(MIB, "allocate:1 main:12")
                if not last:
                    trace.free(table)

    found = [(f["kind"], f["count"]) for f in check(work, program)["findings"] if f["fails"]]
    assert found == [("growing", len(leaves))] + [("unfreed", 1)] * has_table


@pytest.mark.parametrize("launches_after, file, failing", [
    (1, "app.py", ["growing"]), (64, "app.py", []), (64, "<ipython-input-3-9f2c>", ["growing"])])
def test_a_script_that_is_killed_in_later_kernels_had_stopped_growing(work, launches_after, file, failing):
    def program(trace):
        trace.define(trace.places, "main", 5, lambda: (PYTHON_CODE, "main", file))
        for _ in range(80):
            staging = trace.allocate(4 * MIB, "stage:1 main:4")
            trace.allocate(MIB, "layer:1 main:5")
            trace.event(LAUNCHES, size=1, kind=0)
            trace.free(staging)
        trace.allocate(MIB, "input:1 main:6")
        only_launching(trace, launches_after)

    assert kinds(check(work, program, DIED), failing=True) == failing


@pytest.mark.parametrize("language, call",
                         [(PYTHON_CODE, "gputrace.step()"), (JAVA_CODE, "through JNI or JNA")])
def test_the_story_of_a_loader_names_the_step_call_of_its_language(work, language, call):
    trace = Trace(language=language)
    in_a_row(trace, 200)
    trace.write(work.path / "trace.bin", DIED)
    assert call in advice(only(work.json("leaks"), "held"))


@pytest.mark.parametrize("is_outgrown", [True, False])
def test_a_buffer_that_is_outgrown_ever_more_seldom_is_a_suspect_and_a_cache_is_not(work, is_outgrown):
    def program(trace):
        room, chance = 0, random.Random(1)
        for need in range(100, 3000):
            if need > room:
                room = need * 11 // 10
                size = room if is_outgrown else chance.randrange(100, 3000)
                trace.allocate(size * KIB, "regrow:1 main:4")
            work_once(trace)

    said = " ".join(map(advice, check(work, program, DIED)["findings"]))
    assert ("free the old one" in said) == ("Two stories" in said) == is_outgrown


@pytest.mark.parametrize("language", [NATIVE, PYTHON_CODE])
@pytest.mark.parametrize("caller, counts", [("load", [15]), ("load_{depth}", [1, 2, 4, 8])])
def test_a_tree_that_is_left_at_exit_is_one_finding_whatever_its_depths(work, caller, counts, language):
    def program(trace):
        trace.language = language
        for depth in range(4):
            callers = f"{caller}:3 ".format(depth=depth) * depth
            in_a_row(trace, 1 << depth, f"load:1 {callers}main:7")

    assert sorted(finding["count"] for finding in check(work, program)["findings"]) == counts


def test_a_python_constructor_that_calls_another_is_no_recursion(work):
    def program(trace):
        trace.language = PYTHON_CODE
        trace.allocate(MIB, "__init__:5 __init__:8 <module>:10")
        trace.allocate(500 * MIB, "__init__:5 __init__:9 <module>:10")

    assert [finding["bytes"] for finding in check(work, program)["findings"]] == [500 * MIB, MIB]


@pytest.mark.parametrize("paths, is_leak", [(400, True), (100, False)])
def test_blocks_of_any_sizes_leak_if_hundreds_of_paths_reach_their_line(work, paths, is_leak):
    def program(trace):
        for path in range(paths):
            turns = " ".join(f"visit:{2 + (path >> bit & 1)}" for bit in range(10))
            trace.allocate((64 + path % 9) * KIB, f"leaf:1 {turns} main:5")

    assert ("growing" in kinds(check(work, program, DIED))) == is_leak


@pytest.mark.parametrize("frees, is_leak", [(False, True), (True, False)])
def test_threads_that_come_in_batches_and_leave_a_block_each_are_found_after_a_kill(work, frees, is_leak):
    def program(trace):
        for batch in range(10):
            threads = [f"connection {batch} {index}" for index in range(5)]
            blocks = [trace.allocate(MIB, "scratch:1 serve:2", thread=thread) for thread in threads]
            for thread, block in zip(threads, blocks):
                work_once(trace, thread=thread)
                if frees:
                    trace.free(block, thread=thread)
                trace.event(THREAD_END, thread=thread)

    assert ("growing" in kinds(check(work, program, DIED))) == is_leak
