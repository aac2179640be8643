"""What the first sentences of an out-of-memory finding say of its cause, on devices of 8 GiB."""

import pytest

from harness import GIB, MIB, advice, kinds, only
from synthetic import DIED, FAILURE, HOST, OUT_OF_MEMORY, POOL_BLOCK, Trace


def told(work, trace, kind="fatal"):
    trace.write(work.path / "trace.bin", status=1)
    return advice(only(work.json("check", status=1), kind))


@pytest.mark.parametrize("size, is_negative", [((1 << 64) - 3 * GIB, True), (200 * GIB, False)])
def test_a_negative_size_is_told_as_an_overflow(work, size, is_negative):
    trace = Trace()
    trace.fail(size)
    said = told(work, trace)
    assert ("is -3 GiB as a signed number" in said) == is_negative == ("Sheer demand" not in said)


@pytest.mark.parametrize("leaks, expected", [(True, "held only 50 MiB"), (False, "shown to keep growing")])
def test_demand_does_not_deny_a_small_leak(work, leaks, expected):
    trace = Trace()
    trace.allocate(7 * GIB, "load:1")
    for _ in range(50):
        trace.free(trace.allocate(MIB, "scratch:2"))
        if leaks:
            trace.allocate(MIB, "keep:3")
    trace.fail(2 * GIB)
    said = told(work, trace)
    assert "Sheer demand" in said and expected in said


@pytest.mark.parametrize("lost, batch, blame", [(1000, 20, "leak"), (200, 820, "demand")])
def test_a_leak_is_to_blame_if_it_took_much_of_the_room_that_the_weights_left(work, lost, batch, blame):
    trace = Trace()
    trace.allocate(7 * GIB, "load:1")
    for _ in range(lost):
        trace.free(trace.allocate(MIB, "scratch:2"))
        trace.allocate(MIB, "keep:3")
    trace.allocate(batch * MIB, "scratch:2")
    trace.fail(8 * MIB, "scratch:2")
    trace.write(work.path / "trace.bin", status=1)
    assert only(work.json("oom"), "fatal")["blame"] == blame


@pytest.mark.parametrize("second_device, worker_device, is_told",
                         [(3 * GIB, 0, True), (3 * GIB, 1, False), (7 * GIB, 0, False), (0, 0, False)])
def test_a_worker_may_have_forgotten_to_choose_its_device(work, second_device, worker_device, is_told):
    trace = Trace()
    trace.allocate(3 * GIB, "load:1")
    if second_device:
        trace.allocate(second_device, "load:1", device=1)
    trace.allocate(4 * GIB, "run:2", thread="first")
    trace.allocate(GIB // 2, "run:2", thread="second", device=worker_device)
    trace.fail(2 * GIB, "run:2", thread="first")
    said = told(work, trace, "over-capacity")
    assert ("belongs on cuda:1, choose that in the worker, with cudaSetDevice" in said) == is_told


@pytest.mark.parametrize("copies", [True, False])
def test_a_block_that_grows_by_copying_needs_room_for_two(work, copies):
    trace, old = Trace(), None
    trace.allocate(3 * GIB, "load:1")
    for size in range(100, 2600, 100):
        if old and not copies:
            trace.free(old)
        new = trace.allocate(size * MIB, "append:2")
        if old and copies:
            trace.free(old)
        old = new
    if not copies:
        trace.free(old)
    trace.fail((2700 if copies else 5200) * MIB, "append:2")
    assert ("room for both" in told(work, trace)) == copies


@pytest.mark.parametrize("freed_before", [0, 1])
def test_a_suspect_is_said_to_have_freed_nothing_only_if_it_has(work, freed_before):
    trace = Trace()
    for _ in range(freed_before):
        trace.free(trace.allocate(GIB, "keep:3"))
    for _ in range(7):
        trace.free(trace.allocate(MIB, "scratch:2"))
        trace.allocate(GIB, "keep:3")
    trace.fail(2 * GIB, "keep:3")
    said = told(work, trace)
    assert "Two stories fit" in said and ("freed none of it" in said) == (not freed_before)
    assert "longer run" not in advice(only(work.json("check"), "held"))


def test_blocks_that_were_taken_until_one_was_refused_are_not_called_little(work):
    trace = Trace()
    slots = [trace.allocate(GIB // 2, "take:1") for _ in range(15)]
    trace.fail(GIB, "take:1")
    for slot in slots:
        trace.free(slot)
    trace.write(work.path / "trace.bin")
    assert "no line was shown to leak" in only(work.json("check"), "recovered")["advice"][0]


@pytest.mark.parametrize("pool, blocks_after, stack_after, status, expected", [
    ("JAX", 200, "batch:2", 1, "fatal"), ("JAX", 200, "batch:2", 0, "recovered"),
    ("JAX", 5000, "batch:2", 1, "recovered"), ("JAX", 200, "step:3", 1, "recovered"),
    ("JAX", 200, "upload:5", 1, "fatal"), ("CuPy", 200, "batch:2", 1, "recovered")])
def test_jax_dispatches_more_work_before_it_raises(work, pool, blocks_after, stack_after, status, expected):
    trace = Trace()
    slab = trace.allocate(6 * GIB)
    for stack in ["batch:2", "step:3"] * 50:
        trace.pool_free(pool, trace.pool_allocate(pool, slab, MIB, stack))
    trace.event(FAILURE, 0, 7 * GIB, stack="step:3", flags=OUT_OF_MEMORY, kind=POOL_BLOCK, pool=pool,
                result=2)
    for _ in range(blocks_after):
        trace.pool_free(pool, trace.pool_allocate(pool, slab, MIB, stack_after))
    trace.write(work.path / "trace.bin", status=status)
    assert kinds(work.json("oom")) == [expected]


@pytest.mark.parametrize("is_freed", [False, True])
def test_growth_that_the_program_then_freed_may_have_been_loading(work, is_freed):
    trace, volumes = Trace(), []
    for _ in range(60):
        trace.free(trace.allocate(MIB, "decode:2"))
        volumes.append(trace.allocate(130 * MIB, "read:3"))
    trace.fail(500 * MIB, "read:3")
    for volume in volumes * is_freed:
        trace.free(volume)
    said = told(work, trace)
    assert ("A leak is to blame" in said) == (not is_freed) == ("loads more than" not in said)


@pytest.mark.parametrize("reserved, used, had_room",
                         [(2 * GIB, 2 * GIB, True), (6 * GIB, 6 * GIB, False), (6 * GIB, MIB, True)])
def test_a_pool_at_its_limit_leaves_room_only_if_it_uses_little(work, reserved, used, had_room):
    trace = Trace()
    trace.pool_allocate("JAX", trace.allocate(reserved), used)
    trace.event(FAILURE, 0, reserved - used + GIB, flags=OUT_OF_MEMORY, kind=POOL_BLOCK, pool="JAX", device=1,
                result=2)
    said = told(work, trace)
    assert "MEM_FRACTION" in said and ("had room" in said) == had_room == ("hold less" not in said)


@pytest.mark.parametrize("used, threads, expected", [
    (100, "aaaa", ["Fragmentation"]), (1500, "aaaa", ["Fragmentation", "may simply need more"]),
    (1500, "abcd", ["too many threads"]), (100, "abcd", ["Fragmentation"])])
def test_fragmentation_is_doubted_if_most_of_the_device_is_in_use(work, used, threads, expected):
    trace = Trace()
    for number, thread in enumerate(threads):
        slab = trace.allocate(2 * GIB, "grow:1", handle=(number + 1) << 40)
        trace.pool_allocate("cache", slab, used * MIB, thread=thread)
    trace.fail(2 * GIB, "grow:1", thread="a")
    trace.event(FAILURE, 0, 2 * GIB, flags=OUT_OF_MEMORY, kind=POOL_BLOCK, pool="cache", device=1, result=2,
                thread="a")
    said = told(work, trace)
    phrases = "Fragmentation", "may simply need more", "too many threads"
    assert [phrase for phrase in phrases if phrase in said] == expected


@pytest.mark.parametrize("own_gib, others_gib, expected", [
    (1, 6, ["another process, pid 2"]), (3, 4, ["too many"]), (6, 1, ["largest holders"])])
def test_a_process_that_holds_nearly_all_is_named_when_another_fails(work, own_gib, others_gib, expected):
    own, other = Trace(pid=1), Trace(pid=2)
    weights = other.allocate(others_gib * GIB + 900 * MIB, "load:1")
    other.wait(10)
    other.free(weights)
    other.write(work.path / "trace.bin.p2")
    own.wait(3)
    own.allocate(own_gib * GIB, "train:1")
    own.fail(200 * MIB, "train:2")
    own.write(work.path / "trace.bin.p1", status=1)
    said = advice(only(work.json("oom", trace="."), "fatal"))
    phrases = "another process, pid 2", "too many", "largest holders"
    assert [phrase for phrase in phrases if phrase in said] == expected


@pytest.mark.parametrize("lines", [1, 2])
def test_the_memory_of_several_suspects_is_not_put_down_to_one(work, lines):
    trace = Trace()
    for _ in range(7):
        trace.free(trace.allocate(MIB, "scratch:2"))
        for line in range(lines):
            trace.allocate(GIB // lines, f"keep:{3 + line}")
    trace.fail(2 * GIB, "keep:3")
    assert ("and lines like it took 7 GiB" in told(work, trace)) == (lines == 2)


def test_fragmentation_in_a_pool_with_a_low_limit_is_not_doubted_for_the_devices_size(work):
    trace = Trace()
    for number in range(8):
        trace.pool_allocate("cache", trace.allocate(256 * MIB, handle=(number + 1) << 40), 16 * MIB)
    trace.event(FAILURE, 0, 400 * MIB, flags=OUT_OF_MEMORY, kind=POOL_BLOCK, pool="cache", device=1, result=2)
    said = told(work, trace)
    assert "Fragmentation" in said and "may simply need more" not in said


@pytest.mark.parametrize("fails_again, expected", [(True, "fatal"), (False, "recovered")])
def test_the_work_after_a_repeated_failure_counts_from_its_last_time(work, fails_again, expected):
    trace = Trace()
    slab = trace.allocate(6 * GIB)
    for blocks, stack, fails in (100, "step:3", True), (1, "handler:5", fails_again):
        if fails:
            trace.event(FAILURE, 0, 7 * GIB, "step:3", flags=OUT_OF_MEMORY, kind=POOL_BLOCK, pool="JAX",
                        result=2)
        for _ in range(blocks):
            trace.pool_free("JAX", trace.pool_allocate("JAX", slab, MIB, stack))
    trace.write(work.path / "trace.bin", status=1)
    assert kinds(work.json("oom")) == [expected]


@pytest.mark.parametrize("later_jobs, status, expected",
                         [(2, 1, "fatal"), (2, 0, "recovered"), (40, 1, "recovered")])
def test_an_executor_runs_its_other_jobs_before_the_error_is_raised(work, later_jobs, status, expected):
    trace = Trace()
    slab = trace.allocate(6 * GIB)
    trace.event(FAILURE, 0, 7 * GIB, "step:3", flags=OUT_OF_MEMORY, kind=POOL_BLOCK, pool="CuPy", result=2)
    for _ in range(later_jobs):
        trace.pool_free("CuPy", trace.pool_allocate("CuPy", slab, GIB, "step:3"))
    trace.write(work.path / "trace.bin", status=status)
    assert kinds(work.json("oom")) == [expected]


@pytest.mark.parametrize("request_size", [9 * GIB, 7 * GIB])
@pytest.mark.parametrize("stack, size, is_unusual", [
    ("attend:3", 50 * MIB, True), ("attend:3", 2 * GIB, False), ("embed:2", MIB, False)])
def test_an_outsized_request_is_set_beside_its_lines_blocks(work, request_size, stack, size, is_unusual):
    trace = Trace()
    trace.allocate(2 * GIB, "load:1")
    for _ in range(20):
        trace.free(trace.allocate(size, stack))
    trace.fail(request_size, "attend:3")
    said = told(work, trace)
    assert ("unusually large" in said) == is_unusual == ("largest block was 50 MiB" in said)


@pytest.mark.parametrize("pinned, signal, words", [
    (12 * GIB, 0, "also held 12 GiB of pinned"), (12 * GIB, 9, "also held 12 GiB of pinned"),
    (12 * GIB, 11, "unlikely"), (MIB, 9, "unlikely")])
def test_a_death_with_room_on_the_device_may_come_from_the_hosts_memory(work, pinned, signal, words):
    trace = Trace()
    trace.allocate(GIB)
    trace.allocate(pinned, "stage:1", flags=HOST)
    trace.write(work.path / "trace.bin", DIED, -signal)
    assert words in only(work.json("oom"), "sudden-end")["advice"][0]


def test_a_line_that_holds_by_many_stacks_is_listed_with_all_of_them(work):
    trace = Trace()
    trace.allocate(2 * GIB, "load:1 main:2")
    for layer in range(300):
        trace.allocate(20 * MIB, f"linear:1 forward:2 layer:{layer + 1} main:3")
    trace.fail(GIB)
    trace.write(work.path / "trace.bin", status=1)
    holders = only(work.json("oom"), "fatal")["related"]
    assert [holder["bytes"] for holder in holders] == [300 * 20 * MIB, 2 * GIB]


@pytest.mark.parametrize("weights, is_to_blame", [(7 * GIB, True), (MIB, False)])
def test_old_slabs_that_are_idle_are_no_set_up_beside_a_leak(work, weights, is_to_blame):
    trace = Trace()
    slab = trace.allocate(7 * GIB, "grow:1 load:1", handle=GIB)
    trace.pool_allocate("cache", slab, weights, "load:1")
    for number in range(1000):
        trace.free(trace.allocate(MIB, "scratch:2", handle=9 * GIB))
        trace.allocate(MIB, "keep:3", handle=10 * GIB + number * MIB)
    trace.fail(32 * MIB, "scratch:2")
    trace.write(work.path / "trace.bin", status=1)
    assert (only(work.json("oom"), "fatal")["blame"] == "leak") == is_to_blame


@pytest.mark.parametrize("weights, blame", [(4 * GIB, "elsewhere"), (15 * GIB // 2, "leak")])
def test_a_small_leak_beside_a_model_is_blamed_for_a_death_only_on_a_full_device(work, weights, blame):
    trace = Trace()
    trace.allocate(weights, "load:1")
    for _ in range(200):
        trace.free(trace.allocate(MIB, "scratch:2"))
        trace.allocate(MIB, "keep:3")
    trace.write(work.path / "trace.bin", DIED)
    assert only(work.json("oom"), "sudden-end")["blame"] == blame
    assert ("Perhaps hence sudden-end" in work.report("check").stdout) == (blame == "leak")


@pytest.mark.parametrize("peak_gib, fitting", [(2, 8 // 2), (1, 8 // 1)])
def test_the_threads_that_fit_go_by_a_workers_peak(work, peak_gib, fitting):
    trace = Trace()
    trace.free(trace.allocate(MIB))
    trace.free(trace.allocate(peak_gib * GIB, "serve:1", thread="worker 0"))
    for worker in range(8):
        trace.allocate(GIB, "serve:1", thread=f"worker {worker}")
    trace.fail(GIB, "serve:1", thread="worker 8")
    trace.write(work.path / "trace.bin", status=1)
    assert only(work.json("check"), "over-capacity")["threads_that_fit"] == fitting


@pytest.mark.parametrize("front, is_told", [(GIB, True), (6 * GIB, False), (MIB, False)])
def test_a_model_that_is_split_unevenly_is_told_of_the_device_with_room(work, front, is_told):
    trace = Trace()
    trace.allocate(front, "front:1", device=0)
    trace.allocate(7 * GIB, "back:2", device=1)
    trace.fail(2 * GIB, "step:3", device=1)
    assert ("also worked on cuda:0, which never held more than 1 GiB" in told(work, trace)) == is_told
    assert ("even the load" in told(work, trace)) == is_told


@pytest.mark.parametrize("in_use, blame", [(7, "demand"), (1, "elsewhere")])
def test_a_pool_that_is_mostly_idle_does_not_explain_a_death(work, in_use, blame):
    trace = Trace(uuids=(1,))
    for index in range(8):
        slab = trace.allocate(GIB, "grow:1", handle=(1 + index) << 32)
        trace.pool_allocate("arena", slab, GIB)
    for index in range(in_use, 8):
        trace.pool_free("arena", (1 + index) << 32)
    trace.write(work.path / "trace.bin", DIED)
    end = only(work.json("oom"), "sudden-end")
    assert end["blame"] == blame and ('Most of that was idle in pool "arena"' in advice(end)) == (in_use == 1)


@pytest.mark.parametrize("stack, is_handle", [("cublasCreate_v2:1 stream_executor::Init:2 main:3", True),
                                              ("load:1 main:3", False)])
def test_a_small_first_step_is_advised_if_a_frameworks_handle_is_refused(work, stack, is_handle):
    trace = Trace(uuids=(1,))
    slab = trace.allocate(8 * GIB - MIB, "grow:1", handle=1 << 40)
    trace.pool_allocate("arena", slab, GIB)
    trace.fail(64 * MIB, stack)
    said = told(work, trace)
    assert "A cache is to blame" in said and ("one small step first" in said) == is_handle
