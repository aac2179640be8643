"""CuPy's memory pools, held to CuPy's own figures."""
import pytest

from harness import GIB, MIB, advice, kinds, only
from pool_checks import Usage, failing, failures, fatal_line, marked_line, pool_events, usage_by_device
from rig import Rig, printed

pytestmark = pytest.mark.frameworks

# CuPy keeps neither a count nor a peak, so its own hook gives them. That also shows that it still works.
COUNTED = """
    import json, os, sys, threading
    import cupy

    usage, kept = {device: [0, 0, 0] for device in (0, 1)}, []
    pool, lock = cupy.get_default_memory_pool(), threading.Lock()

    class Counter(cupy.cuda.MemoryHook):
        name = "counter"

        def malloc_postprocess(self, mem_size, mem_ptr, **rest):
            device_id = cupy.cuda.Device().id  # The hook is told 0 on every device.
            with lock:
                count, in_use, peak = usage[device_id]
                usage[device_id] = [count + bool(mem_ptr), in_use + mem_size, max(peak, in_use + mem_size)]

        def free_preprocess(self, device_id, mem_size, **rest):
            with lock:
                usage[device_id][1] -= mem_size

    def work(device):
        with cupy.cuda.Device(device), Counter():
            for size in range(1, 60):
                square = cupy.ones((size * 3, size * 3))
                kept.append(((square * 2 + 1) @ square).sum(axis=0))
            cupy.empty(0)
            cupy.cuda.alloc(1000).mem.free()
            del square

    threads = [threading.Thread(target=work, args=(n % 2,)) for n in range(int(sys.argv[1]))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for device in usage:
        with cupy.cuda.Device(device):
            assert pool.used_bytes() == usage[device][1]
    print(json.dumps({f"cuda:{device}": figures for device, figures in usage.items()}), flush=True)
    os._exit(0)
"""


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path, "cupy")


def test_figures_equal_cupys_with_a_thread_on_each_device(rig):
    expected = {device: Usage(*row) for device, row in printed(rig.record(rig.script(COUNTED), 2)).items()}
    assert all(usage.allocations > 200 and usage.peak > usage.in_use > 0 for usage in expected.values())
    assert usage_by_device(pool_events(rig, "CuPy")) == expected


def test_figures_equal_cupys_when_threads_share_a_device(rig):
    expected = printed(rig.record(rig.script(COUNTED), 6))
    recorded = usage_by_device(pool_events(rig, "CuPy"))
    assert {device: [usage.allocations, usage.in_use] for device, usage in recorded.items()} == {
        device: row[:2] for device, row in expected.items()}


@pytest.mark.parametrize("setting, pool", [("", "CuPy"), ("cupy.cuda.set_allocator(None)", None)])
def test_a_growing_list_fails_on_its_line(rig, setting, pool):
    script = rig.script(f"""
        import cupy
        {setting}
        weights, kept = cupy.ones((256, 256)), []
        for step in range(200):
            hidden = weights * 2 + 1
            kept.append(hidden @ weights)  # leak
    """)
    rig.record(script, flags=["--check"], status=1)
    assert failing(rig) == [("growing", pool, marked_line(script, "leak"))]


@pytest.mark.parametrize("statement, are_plans", [("cupy.fft.fft(signal)", True),
                                                  ("kept.append(cupy.fft.fft(signal[:1_000_000]))", False)])
def test_fft_plans_that_fill_the_device_are_told_as_plans(rig, statement, are_plans):
    rig.record(rig.script(f"""
        import cupy
        kept = []
        for track in range(40):
            signal = cupy.ones(1_000_000 + 1000 * track, "complex64")
            {statement}
    """), status=1, GPUTRACE_DEVICE_MEMORY="160M")
    said = advice(only(rig.json("leaks"), "growing"))
    assert ("get_plan_cache()" in said) == are_plans == ("A slice" not in said)


def test_a_layer_with_its_own_backward_excuses_no_list(rig):
    script = rig.script("""
        import cupy
        class Layer:
            def backward(self, output):
                return output * 2
        kept = []
        for step in range(200):
            output = cupy.ones(1 << 24)  # leak
            kept.append(output)
            Layer().backward(output)
    """)
    rig.record(script, status=1)
    assert ("growing", "CuPy", marked_line(script, "leak")) in failing(rig)


@pytest.mark.parametrize("joined, kind", [("frames", "accumulating"), ("frames[:4]", "growing")])
def test_a_list_that_is_stacked_whole_was_gathered(rig, joined, kind):
    rig.record(rig.script(f"""
        import cupy
        frames = []
        for index in range(64):
            frames.append((cupy.ones((256, 256)) - 0.1) / 0.9)
        stack = cupy.stack({joined})
    """))
    assert only(rig.json("leaks"), kind)["count"] == 64


def test_a_stack_does_not_excuse_raw_pointers_of_the_same_size(rig):
    script = rig.script("""
        import cupy
        frames = []
        for index in range(64):
            frames.append((cupy.ones((256, 256)) - 0.1) / 0.9)
            cupy.cuda.runtime.malloc(frames[-1].nbytes)  # leak
        stack = cupy.stack(frames)
    """)
    rig.record(script)
    assert failing(rig) == [("growing", None, marked_line(script, "leak"))]


@pytest.mark.parametrize("allocation, cure", [("cupy.cuda.runtime.malloc(1 << 20)", "Give each back with"),
                                              ("cupy.cuda.Memory(1 << 20)", "Look for the reference")])
def test_a_raw_pointer_must_be_freed_and_an_object_dropped(rig, allocation, cure):
    rig.record(rig.script(f"""
        import cupy
        kept = []
        for step in range(100):
            kept.append({allocation})
            cupy.ones(256).sum()
    """))
    assert cure in advice(only(rig.json("leaks"), "growing"))


@pytest.mark.parametrize("keeping, freeing, is_collector", [
    ("pending.append(position)", "pending.clear()", False),
    ("pending.append(position)", "pending, others = [], []", False),
    ("cycle = [position]; cycle.append(cycle)", "del cycle; gc.collect()", True)])
def test_a_list_that_is_cleared_is_not_taken_for_the_collector(rig, keeping, freeing, is_collector):
    rig.record(rig.script(f"""
        import gc, cupy
        position, pending = cupy.ones(256), []
        for step in range(1, 600):
            position = position + 1
            {keeping}
            if step % 100 == 0:
                {freeing}
    """))
    assert ("sawtooth" in kinds(rig.json("thrash"))) == is_collector


@pytest.mark.parametrize("stream, is_noted", [("cupy.cuda.Stream()", True), ("shared", False)])
def test_slabs_that_a_stream_for_each_request_leaves_idle_are_a_note(rig, stream, is_noted):
    rig.record(rig.script(f"""
        import cupy
        shared = cupy.cuda.Stream()
        for request in range(100):
            with {stream}:
                batch = cupy.ones(1 << 20)
                float(cupy.exp(batch).mean())
    """))
    notes = [f for f in rig.json("check", status=0)["findings"] if f["kind"] == "accumulating"]
    assert len(notes) == is_noted and all("reuse streams" in advice(f) for f in notes)


def test_slabs_that_a_growing_array_leaves_idle_are_not_put_down_to_streams(rig):
    rig.record(rig.script("""
        import cupy
        results = cupy.empty(0)
        for batch in range(100):
            results = cupy.concatenate([results, cupy.ones(1 << 14)])
    """))
    said = rig.report("check", status=0).stdout
    assert "still buying memory" in said and "kept getting larger" in said and "streams" not in said


@pytest.mark.parametrize("count, is_told", [(80, True), (2, False)])
def test_slabs_that_a_fixed_number_of_streams_leaves_idle_are_explained(rig, count, is_told):
    rig.record(rig.script(f"""
        import cupy
        streams = [cupy.cuda.Stream() for _ in range({count})]
        for request in range(800):
            with streams[request % {count}]:
                cupy.exp(cupy.ones(1 << 20))
    """))
    assert ("so reuse a few" in rig.report("check", status=0).stdout) == is_told


@pytest.mark.parametrize("size, window",
                         [("256", 1), ("256", 20), ("32 + step * 37 % 400", 1), ("32 + step", 1)])
def test_a_healthy_loop_passes(rig, size, window):
    rig.record(rig.script(f"""
        import collections, cupy
        kept = collections.deque(maxlen={window})
        weights = cupy.ones((256, 256))
        for step in range(200):
            batch = cupy.ones(({size}, 256))
            kept.append((batch * 2 + 1) @ weights)
    """), flags=["--check"])


@pytest.mark.parametrize("count, floats, kind",
                         [(100, 1, "accumulating"), (100, 129, "growing"), (70_000, 1, "growing")])
def test_numbers_are_a_note_until_they_take_64_mib(rig, count, floats, kind):
    rig.record(rig.script(f"""
        import cupy
        log = []

        def note():
            log.append(cupy.empty({floats}, "float32"))

        for step in range({count}):
            batch = cupy.empty(1024)
            note()
            note()
    """))
    assert only(rig.json("leaks"), kind)["count"] == 2 * count


def test_numbers_prove_nothing_about_the_arrays_of_their_line_in_another_process(rig):
    script = rig.script("""
        import cupy
        log = []
        for step in range(600):
            batch = cupy.empty(4096)
            for floats in [1, 1 << 22] if step % 100 == 99 else [1]:
                log.append(cupy.empty(floats, "float32"))
    """)
    for name in "ab":
        rig.record(script)
        (rig.path / "trace.bin").rename(rig.path / name)
    notes = rig.json("leaks", "a", "b", trace=None, status=0)["findings"]
    assert sorted(note["count"] for note in notes if note["kind"] == "accumulating") == [2 * 6, 2 * 600]


def test_the_pools_own_limit_is_seen_and_the_error_is_unchanged(rig):
    script = rig.script("""
        import cupy
        with cupy.cuda.Device(1):
            cupy.get_default_memory_pool().set_limit(64 << 20)
            held = cupy.empty(40 << 20, "uint8")
            try:
                cupy.empty(30 << 20, "uint8")  # too much
            except cupy.cuda.memory.OutOfMemoryError as error:
                print(error)
            try:
                cupy.get_default_memory_pool().malloc("no number")
            except TypeError as error:
                print(error)
    """)
    assert rig.record(script).stdout == rig.python(script).stdout != ""
    assert failures(pool_events(rig, "CuPy")) == [("cuda:1", 30 * MIB, marked_line(script, "too much"))]


def test_an_uncaught_error_fails_the_gate(rig):
    script = rig.script(f"""
        import cupy
        cupy.empty({9 * GIB}, "uint8")  # too much
    """)
    rig.record(script, status=1)
    assert fatal_line(rig, "CuPy") == marked_line(script, "too much")


def test_a_pool_of_the_programs_own_is_followed_and_pinned_memory_is_not(rig):
    rig.record(rig.script("""
        import cupy, cupyx
        pool = cupy.cuda.MemoryPool()
        cupy.cuda.set_allocator(pool.malloc)
        assert cupy.cuda.get_allocator() == pool.malloc
        cupy.empty(1 << 20, "uint8")
        cupyx.empty_pinned(2 << 20, "uint8")
        single = cupy.cuda.memory.SingleDeviceMemoryPool()
        single.malloc(3 << 20)
    """))
    assert usage_by_device(pool_events(rig, "CuPy")) == {"cuda:0": Usage(2, 0, 3 * MIB)}


def test_pools_can_be_left_alone(rig):
    rig.record(rig.script("import cupy; cupy.empty(1 << 20)"), GPUTRACE_POOLS=0)
    assert pool_events(rig, "CuPy") == [] and rig.totals()["allocations"] == 1


@pytest.mark.parametrize("calls, leaks", [("kept = load(60)", False),
                                          ("kept = tuple(load(60))", False),
                                          ("for _ in range(20): kept += load(3)", True),
                                          ("kept = sum(map(load, [3] * 20), [])", True)])
def test_a_comprehension_that_converts_weights_once_is_no_leak(rig, calls, leaks):
    rig.record(rig.script(f"""
        import cupy, numpy
        def load(count):
            return [cupy.asarray(numpy.ones((512, 512))).astype("f") for _ in range(count)]
        kept = []
        {calls}
        (kept[0] + kept[-1]).get()
    """))
    assert rig.report("check").returncode == int(leaks)


def test_a_comprehension_that_fills_the_device_is_to_blame(rig):
    rig.record(rig.script("""
        import cupy
        kept = [(cupy.ones(1 << 18) * step + 1).cumsum() for step in range(1000)]
    """), status=1, SIM_CUDA_MEMORY=300 * MIB)
    assert only(rig.json("check"), "fatal")["blame"] == "leak"


@pytest.mark.parametrize("mebibytes, has_grown", [("8 + 8 * step", True), ("800 if step else 400", False)])
def test_a_pool_that_one_growing_array_fills_with_slabs_says_so(rig, mebibytes, has_grown):
    rig.record(rig.script(f"""
        import cupy
        for step in range(40):
            cupy.empty(({mebibytes}) << 20, "uint8")
    """), SIM_CUDA_MEMORY=GIB)
    said = advice(only(rig.json("check"), "recovered"))
    assert "A cache is to blame" in said and ("kept getting larger" in said) == has_grown


@pytest.mark.parametrize("owner, expected", [("job", ["flush-retry"]), ("None", [])])
def test_arrays_that_are_collected_only_when_the_device_is_full_fail(rig, owner, expected):
    rig.record(rig.script(f"""
        import cupy
        for step in range(400):
            job = [cupy.ones(10 << 20, "float32")]
            job.append({owner})
            (job[0] * 2).sum()
    """), SIM_CUDA_MEMORY=GIB)
    assert kinds(rig.json("check"), failing=True) == expected
