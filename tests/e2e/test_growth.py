"""The growth rules at their edges, on written traces. Each leak stands beside the healthy program that looks
most like it, and every verdict must hold at any speed and with pauses anywhere."""

import random

import pytest

import synthetic
from harness import GIB, KIB, MIB, advice, kinds, only, top
from synthetic import CUDA_CONTEXT, CUDA_STREAM, DIED, EXITED, Trace

LAUNCHES = 19
POOL = "c10::cuda::CUDACachingAllocator::malloc:1 main:1"


class PausingTrace(Trace):
    """Stands still now and then for a million times its pace."""

    def __init__(self, seed):
        super().__init__(uuids=(1,), pace=1000 if seed else 10)
        self.chance = random.Random(seed) if seed else None

    def event(self, *arguments, **options):
        if self.chance and self.chance.random() < 0.03:
            self.wait(10**6)
        super().event(*arguments, **options)

    def write(self, *arguments, **options):
        self.wait(10**6 if self.chance else 0)
        return super().write(*arguments, **options)


def work_once(trace, stack="scratch:1 main:6", **options):
    trace.free(trace.allocate(KIB + len(trace.events) * 7919 % 10007, stack, **options), **options)


def working(trace, steps, **options):
    for _ in range(steps):
        work_once(trace, **options)


def keeping(trace, steps=50, stack="keep:1 main:5", size=lambda step: MIB, **options):
    kept = []
    for step in range(steps):
        kept.append(trace.allocate(size(step), stack, **options))
        work_once(trace, thread=options.get("thread", "main"))
    return kept


def free_all(trace, blocks, stack="main:9"):
    for block in blocks:
        trace.free(block, stack)


def in_a_row(trace, count, stack="make:1 main:2", size=lambda index: MIB, **options):
    return [trace.allocate(size(index), stack, **options) for index in range(count)]


def several_sizes(index):
    return (1 + index % 3) * MIB


def only_launching(trace, launches):
    for power in range(launches.bit_length()):
        trace.event(LAUNCHES, size=1 << power, kind=0)


def keeping_among_launches(trace, launches):
    for _ in range(50):
        keeping(trace, 1)
        only_launching(trace, launches)


def in_contexts(trace, count, blocks):
    for _ in range(count):
        context = trace.allocate(0, "open:1 main:4", kind=CUDA_CONTEXT)
        for _ in range(blocks):
            trace.allocate(MIB, "keep:1 main:5", other=context)
            work_once(trace)
        trace.free(context, kind=CUDA_CONTEXT)


def launching(trace, count, launches_after):
    for index in range(count):
        trace.allocate(several_sizes(index), "make:1 main:2")
        trace.event(LAUNCHES, size=1, kind=0)
    for power in range(1, launches_after.bit_length()):
        trace.event(LAUNCHES, size=1 << power, kind=0)


def launching_in_rounds(trace, rounds, blocks, **options):
    for _ in range(rounds):
        in_a_row(trace, blocks, **options)
        only_launching(trace, 1)


def launching_then_working(trace, blocks_after, launches_after, file="<ipython-input-2-5f0c>"):
    trace.define(trace.places, "make", 5, lambda: (1, "make", file))
    for _ in range(90):
        trace.allocate(MIB, "make:1 main:2")
        only_launching(trace, 1)
    for _ in range(blocks_after):
        work_once(trace)
        only_launching(trace, launches_after // blocks_after)


def replacing(trace, choose_slot, steps=400):
    slots = {}
    for step in range(steps):
        slot = choose_slot(step)
        if slot in slots:
            trace.free(slots[slot])
        slots[slot] = trace.allocate(MIB + step * 7919 % 10007, "insert:1")


def filling_late(trace, evicted, added, fill=keeping):
    """Keeps 64 blocks, and then evicts some in each of ten rounds. The shutdown frees the rest."""
    cached = fill(trace, 64, "keep:1 main:5")
    for _ in range(10):
        free_all(trace, [cached.pop(0) for _ in range(evicted)])
        cached += keeping(trace, added)
    free_all(trace, cached, "drop:1 exit:1")


def after_a_burst(trace, loses):
    """Serves 200 sessions at once, and then 300 in turn. The shutdown frees those that it lost."""
    lost = []
    for turn, count in enumerate([200] + [1] * 300):
        sessions = in_a_row(trace, count, "keep:1 main:5")
        for _ in range(8):
            trace.free(trace.allocate(MIB + turn, "scratch:1 main:4"))
        if loses and turn % 2:
            lost += sessions
        else:
            free_all(trace, sessions)
    free_all(trace, lost, "drop:1 exit:1")


def cache_by_shape(trace, shapes, steps):
    chance, seen = random.Random(1), set()
    for _ in range(steps):
        shape = chance.randrange(shapes)
        if shape not in seen:
            seen.add(shape)
            trace.allocate(MIB + shape, "plan:1 main:5")
        work_once(trace)


def drawn_once(count, choices):
    return random.Random(1).sample(range(1, choices + 1), count)


def with_sizes(trace, units):
    keeping(trace, len(units), size=lambda step: units[step] * 64 * KIB)


def beside_a_worker(trace, weights):
    """A thread does nothing but allocate, while another that began with the same line works."""
    in_a_row(trace, weights, thread="first")
    for _ in range(100):
        in_a_row(trace, 1, thread="second")
        work_once(trace, thread="first")


def requests(trace, lengths):
    for length in lengths[:-1]:
        free_all(trace, keeping(trace, length))
    keeping(trace, lengths[-1])


def error_path(trace, one_in):
    for step in range(400):
        block = trace.allocate(MIB + step % 97, "handle:1 main:5")
        if step % one_in:
            trace.free(block)


def workers(trace, count, ending):
    for worker in map(str, range(count)):
        trace.allocate(MIB, "serve:1", thread=worker)
        work_once(trace, thread=worker)
        if ending:
            trace.event(synthetic.THREAD_END, thread=worker, kind=0)


def script(trace):
    """Each buffer comes from a line of its own, through one helper."""
    for line in range(40):
        trace.allocate(MIB, f"buffer:1 main:{100 + line}")
        work_once(trace)


def enlarging(trace, sizes):
    block = trace.allocate(sizes[0], "append:1 main:5")
    for size in sizes[1:]:
        block, old = trace.allocate(size, "append:1 main:5"), block
        trace.free(old)
    trace.free(block)


def enlarging_in_pool(trace, mebibytes):
    for index, size in enumerate(mebibytes):
        trace.pool_allocate("arena", GIB + index % 2 * GIB, size * MIB, "append:1 main:5")
        if index:
            trace.pool_free("arena", 2 * GIB - index % 2 * GIB)
    trace.pool_free("arena", 2 * GIB - len(mebibytes) % 2 * GIB)


def contexts(trace, count, device=lambda index: 0):
    for index in range(count):
        trace.allocate(0, "encoder:1 main:5", kind=CUDA_CONTEXT, device=device(index))
        work_once(trace)


def context_a_thread(trace, count, one_by_one):
    for worker in map(str, range(count)):
        trace.allocate(0, "encoder:1 serve:5", kind=CUDA_CONTEXT, thread=worker)
        work_once(trace, thread=worker)
        if one_by_one:
            trace.event(synthetic.THREAD_END, thread=worker, kind=0)
    for worker in map(str, range(0 if one_by_one else count)):
        trace.event(synthetic.THREAD_END, thread=worker, kind=0)


def with_marked_steps(trace, before, during):
    keeping(trace, before, "make:1 main:2")
    for _ in range(20):
        trace.step()
        in_a_row(trace, during, "keep:1 main:5")


def in_ranges(trace, name_of):
    for index in range(20):
        trace.event(synthetic.RANGE_BEGIN, other=trace.text(name_of(index)), kind=0)
        trace.allocate(several_sizes(index), "keep:1")
        trace.event(synthetic.RANGE_END, kind=0)


def beside_requests(trace, keeps):
    """Nothing is freed within a request, so three requests are three steps."""
    for _ in range(3):
        cache = []
        for _ in range(30):
            cache.append(trace.allocate(KIB, "attend:1 main:5"))
            (cache if not keeps else []).append(trace.allocate(MIB, "sample:1 main:5"))
        free_all(trace, cache)


def loaded_on_first_use(trace, choices):
    chance, loaded = random.Random(1), set()
    for _ in range(100):
        choice = chance.randrange(choices)
        if choice not in loaded:
            loaded.add(choice)
            trace.allocate(MIB, "expert:1 main:5")
        work_once(trace)


def reloading(trace):
    in_a_row(trace, 12, "layers:1 main:2")
    for _ in range(10):
        working(trace, 5)
        in_a_row(trace, 12, "layers:1 main:5")


def on_threads(trace, count, blocks):
    """The threads load one after another, and an exit handler frees it all."""
    made = [in_a_row(trace, blocks, thread=f"worker {index}") for index in range(count)]
    free_all(trace, sum(made, []), "drop:1 exit:1")


def one_of_four_workers(trace, leaks):
    work_once(trace)
    for step in range(300):
        for worker in range(4):
            if step < 20 or (leaks and worker == 0):
                trace.allocate(MIB, "keep:1", thread=str(worker))
            work_once(trace, thread=str(worker))


def jobs_of_a_pool(trace, late_losses):
    """Of two workers, the first loses 45 blocks and then 15. The second loses 20 and then `late_losses`."""
    for losses in (45, 20), (15, late_losses):
        for step in range(180):
            for worker, count in enumerate(losses):
                if (step + 1) * count // 180 > step * count // 180:
                    trace.allocate(MIB + len(trace.events), "keep:1", thread=str(worker))
                work_once(trace, thread=str(worker))


def handle_a_thread(trace, count):
    for worker in map(str, range(count)):
        trace.allocate(MIB, "cublasCreate_v2:1 serve:1", thread=worker)
        work_once(trace, thread=worker)
        trace.event(synthetic.THREAD_END, thread=worker, kind=0)


def copying(trace, function):
    for _ in range(50):
        trace.allocate(MIB, f"{function}:2 main:5")
        work_once(trace, f"{function}:1 main:5")


def by_depth(trace, count):
    for depth in range(count):
        trace.allocate(MIB, "keep:1 " + "descend:3 " * (depth % 100) + "main:5")
        work_once(trace)


def then(*programs):
    return lambda trace: [program(trace) for program in programs]


def freed_from(stack):
    return lambda trace: free_all(trace, keeping(trace), stack)


LEAK, HELD = ["growing"], ["held"]
CASES = {
    "a loop": (keeping, EXITED, LEAK),
    "a killed loop": (keeping, DIED, LEAK),
    "seven blocks": (lambda t: keeping(t, 7), EXITED, ["unfreed"]),
    "eight blocks": (lambda t: keeping(t, 8), EXITED, LEAK),
    "killed after nineteen": (lambda t: keeping(t, 19), DIED, HELD),
    "killed after twenty": (lambda t: keeping(t, 20), DIED, LEAK),
    "a warm-up": (then(keeping, lambda t: working(t, 10)), DIED, HELD),
    "one more cell": (then(keeping, lambda t: working(t, 10, stack="cell:1")), DIED, LEAK),
    "staged loading, then work": (then(keeping, lambda t: working(t, 100, stack="train:1")), DIED, HELD),
    "staged loading, then launches": (then(keeping, lambda t: only_launching(t, 1024)), DIED, HELD),
    "a loop, then a few launches": (then(keeping, lambda t: only_launching(t, 128)), DIED, LEAK),
    "a loop of many launches": (lambda t: keeping_among_launches(t, 1024), DIED, LEAK),
    "a block left in each context": (lambda t: in_contexts(t, 30, 1), EXITED, ["reclaimed"]),
    "a loop in one context": (lambda t: in_contexts(t, 1, 30), EXITED, LEAK),
    "a leak that begins late": (then(lambda t: working(t, 200), keeping), EXITED, LEAK),
    "results at the end": (then(lambda t: working(t, 2000), lambda t: keeping(t, 10)), EXITED, ["unfreed"]),
    "freed by a static destructor": (freed_from("drop:1 exit:1"), EXITED, LEAK),
    "freed by the interpreter's end": (freed_from("dealloc:1 Py_FinalizeEx:1"), EXITED, LEAK),
    "freed by the program": (freed_from("drop:1 main:9"), EXITED, ["accumulating"]),
    "freed by a thread's destructors": (freed_from("drop:1 __call_tls_dtors:1"), EXITED, LEAK),
    "a loop, then much other work": (
        lambda t: free_all(t, then(keeping, lambda t: working(t, 100, stack="cell:1"))(t)[0], "exit:1"),
        EXITED,
        ["accumulating"],
    ),
    "the main thread loads for a worker": (then(keeping, lambda t: working(t, 90, thread="w")), DIED, HELD),
    "a leak in three long requests": (lambda t: beside_requests(t, keeps=True), EXITED, LEAK),
    "the same leak, killed": (lambda t: beside_requests(t, keeps=True), DIED, LEAK),
    "three long requests": (lambda t: beside_requests(t, keeps=False), EXITED, []),
    "experts loaded on first use": (lambda t: loaded_on_first_use(t, 64), DIED, HELD),
    "ever new experts": (lambda t: loaded_on_first_use(t, 10**6), DIED, LEAK),
    "a model and its reloads": (reloading, EXITED, LEAK),
    "five threads with 30 blocks each": (lambda t: on_threads(t, 5, 30), EXITED, ["accumulating"]),
    "five threads with 100 blocks each": (lambda t: on_threads(t, 5, 100), EXITED, LEAK),
    "one of four workers leaks": (lambda t: one_of_four_workers(t, leaks=True), DIED, LEAK),
    "four workers warm up": (lambda t: one_of_four_workers(t, leaks=False), DIED, HELD),
    "a handle for each of twelve threads": (lambda t: handle_a_thread(t, 12), EXITED, ["cached"]),
    "a handle for each of fifty threads": (lambda t: handle_a_thread(t, 50), EXITED, ["objects"]),
    "loading weights through a copy": (lambda t: copying(t, "load_weights"), DIED, HELD),
    "updating weights": (lambda t: copying(t, "update_weights"), DIED, LEAK),
    "many paths, then much other work": (
        then(lambda t: by_depth(t, 200), lambda t: working(t, 200, stack="cell:1")), EXITED, ["unfreed"]),
    "an error path": (lambda t: error_path(t, 20), EXITED, LEAK),
    "a ring": (lambda t: replacing(t, lambda step: step % 64), DIED, HELD),
    "a ring that has just filled": (lambda t: replacing(t, lambda step: step % 64, 100), DIED, HELD),
    "a cache that fills late": (lambda t: filling_late(t, 1, 1), EXITED, []),
    "a cache that fills in one go": (lambda t: filling_late(t, 1, 1, in_a_row), EXITED, []),
    "a cache that evicts too little": (lambda t: filling_late(t, 1, 2), EXITED, LEAK),
    "a leak that stays below an early burst": (lambda t: after_a_burst(t, True), EXITED, LEAK),
    "no leak after an early burst": (lambda t: after_a_burst(t, False), EXITED, []),
    "random replacement": (lambda t: replacing(t, lambda _, c=random.Random(1): c.randrange(64)), DIED, HELD),
    "a cache by shape, still filling": (lambda t: cache_by_shape(t, 200, 200), DIED, HELD),
    "ever new shapes": (lambda t: cache_by_shape(t, 10**6, 200), DIED, LEAK),
    # The 435 pairs of 30 blocks would be alike 7 times by chance among 60 sizes, and 0.07 times among 6,000.
    "30 of 60 sizes, each once": (lambda t: with_sizes(t, drawn_once(30, 60)), DIED, HELD),
    "the same, left at exit": (lambda t: with_sizes(t, drawn_once(30, 60)), EXITED, LEAK),
    "one of those sizes twice": (lambda t: with_sizes(t, (drawn_once(30, 60) * 2)[:31]), DIED, LEAK),
    "30 of 6,000 sizes": (lambda t: with_sizes(t, drawn_once(30, 6000)), DIED, LEAK),
    "65 of 130 sizes": (lambda t: with_sizes(t, drawn_once(65, 130)), DIED, LEAK),
    "sizes that count up": (lambda t: with_sizes(t, range(1, 31)), DIED, LEAK),
    "a thread that only allocates": (lambda t: beside_a_worker(t, 0), DIED, LEAK),
    "workers that share 65 and then 50": (lambda t: jobs_of_a_pool(t, 35), EXITED, LEAK),
    "workers that share 65 and then 35": (lambda t: jobs_of_a_pool(t, 20), EXITED, ["unfreed"]),
    "a worker that loads late": (lambda t: beside_a_worker(t, 100), DIED, HELD),
    "in mid-request": (lambda t: requests(t, [40, 60, 30, 70]), DIED, HELD),
    "one block a live thread": (lambda t: workers(t, 24, ending=False), DIED, HELD),
    "one block an ended thread": (lambda t: workers(t, 24, ending=True), DIED, LEAK),
    "a script": (script, DIED, HELD),
    "weights and one short step": (then(lambda t: in_a_row(t, 60), work_once), EXITED, ["unfreed"]),
    "killed while loading": (lambda t: in_a_row(t, 200), DIED, HELD),
    "killed after thousands": (lambda t: in_a_row(t, 3000), DIED, LEAK),
    "nothing but allocations": (lambda t: in_a_row(t, 20), EXITED, LEAK),
    "nothing but loading": (lambda t: in_a_row(t, 200, "load_layer:1 main:2"), EXITED, ["unfreed"]),
    "nothing but several sizes": (lambda t: in_a_row(t, 200, size=several_sizes), EXITED, ["unfreed"]),
    "a kernel for each block": (lambda t: launching(t, 20, 1), EXITED, LEAK),
    "a kernel for every three blocks": (lambda t: launching_in_rounds(t, 129, 3), DIED, LEAK),
    "keys and values for 128 layers": (lambda t: launching_in_rounds(t, 128, 2), DIED, HELD),
    "a kernel for every nine blocks": (lambda t: launching_in_rounds(t, 140, 9), DIED, HELD),
    "layers of three sizes": (lambda t: launching_in_rounds(t, 140, 3, size=several_sizes), DIED, HELD),
    "filled by kernels, then used": (lambda t: launching(t, 20, 64), EXITED, ["unfreed"]),
    "a kernel for each block, and one more cell": (lambda t: launching_then_working(t, 4, 4), DIED, LEAK),
    "shards, and a first few queries": (lambda t: launching_then_working(t, 4, 4, "app.py"), DIED, HELD),
    "filled by kernels, then a pass through them": (lambda t: launching_then_working(t, 90, 90), DIED, HELD),
    "filled by kernels, then used in place": (lambda t: launching_then_working(t, 1, 90), DIED, HELD),
    "marked steps": (lambda t: with_marked_steps(t, 0, 1), DIED, LEAK),
    "set-up before marked steps": (lambda t: with_marked_steps(t, 100, 0), DIED, HELD),
    "a repeated range": (lambda t: in_ranges(t, lambda index: "round"), DIED, LEAK),
    "a range for each part": (lambda t: in_ranges(t, str), DIED, HELD),
    "ever larger": (lambda t: enlarging(t, [4 * MIB << n for n in range(10)]), EXITED, ["accumulating"]),
    "larger until it is flushed": (
        lambda t: enlarging(t, [(1 + n % 24) * MIB for n in range(96)]), EXITED, []),
    "rounded up as it grows": (lambda t: enlarging_in_pool(t, [1 + n // 5 for n in range(100)]), EXITED,
                               ["accumulating"]),
    "rounded up until it is full": (lambda t: enlarging_in_pool(t, [min(1 + n // 5, 10) for n in range(200)]),
                                    EXITED, []),
    "sizes that vary after a small first": (
        lambda t: enlarging_in_pool(t, [1, *random.Random(1).sample(range(50, 99), 40), 99]), EXITED, []),
    "a sweep of sizes": (lambda t: enlarging(t, [MIB << n // 5 for n in range(55)]), EXITED, []),
    "sizes at random": (lambda t: enlarging(t, random.Random(1).sample(range(MIB, GIB), 50)), EXITED, []),
    "three contexts": (lambda t: contexts(t, 3), EXITED, ["objects"]),
    "two contexts": (lambda t: contexts(t, 2), EXITED, []),
    "a context for each of six jobs": (lambda t: context_a_thread(t, 6, True), EXITED, ["accumulating"]),
    "a context for each of fifty": (lambda t: context_a_thread(t, 50, True), EXITED, ["objects"]),
    "a context for each of twelve workers": (lambda t: context_a_thread(t, 12, False), EXITED, []),
    "twenty streams": (lambda t: in_a_row(t, 20, size=lambda _: 0, kind=CUDA_STREAM), EXITED, ["objects"]),
    "twenty streams, then work": (
        then(lambda t: in_a_row(t, 20, size=lambda _: 0, kind=CUDA_STREAM), lambda t: working(t, 3)),
        EXITED,
        [],
    ),
    "a framework's streams": (lambda t: in_a_row(t, 32, POOL, lambda _: 0, kind=CUDA_STREAM), EXITED, []),
    "three communicators": (lambda t: keeping(t, 3, "ncclCommInitRank:1 main:5"), EXITED, ["objects"]),
    "three handles at once": (lambda t: in_a_row(t, 3, "cublasCreate_v2:1 main:1"), EXITED, ["cached"]),
    "a known pool": (lambda t: in_a_row(t, 300, POOL), EXITED, ["cached"]),
    "a known pool that grows": (lambda t: keeping(t, 30, POOL), EXITED, ["accumulating", "cached"]),
}


def check(work, program, end=EXITED, seed=0, **options):
    trace = PausingTrace(seed)
    program(trace)
    trace.write(work.path / "trace.bin", end, **options)
    return work.json("check")


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("name", CASES)
def test_kinds(work, name, seed):
    program, end, expected = CASES[name]
    found = set(kinds(check(work, program, end, seed))) - {"sudden-end", "churn"}
    assert sorted(found) == expected


def recursion(step):
    return " ".join(["keep:1"] + ["descend:2"] * (step % 100) + ["main:5"])


def branches(step):
    return " ".join(["keep:1"] + [f"turn:{1 + (step >> bit & 1)}" for bit in range(10)] + ["main:5"])


@pytest.mark.parametrize("end", [EXITED, DIED])
@pytest.mark.parametrize("stack_of, steps, paths", [(recursion, 100, 100), (recursion, 2000, 100),
                                                    (branches, 1024, 1024), (recursion, 24, 24)])
def test_one_line_is_one_finding_by_however_many_paths(work, stack_of, steps, paths, end):
    def program(trace):
        for step in range(steps):
            keeping(trace, 1, stack_of(step))

    (leak,) = [f for f in check(work, program, end)["findings"] if f["kind"] in ("growing", "unfreed")]
    assert (leak["kind"], top(leak)["function"], leak["paths"]) == ("growing", "keep", paths)
    assert leak["bytes"] == steps * MIB


@pytest.mark.parametrize("end", [EXITED, DIED])
@pytest.mark.parametrize("launches_after, growing", [(4, [300]), (1024, [])])
def test_a_kernel_for_each_block_by_a_path_of_its_own(work, end, launches_after, growing):
    def program(trace):
        for step in range(300):
            trace.allocate(MIB, branches(step))
            only_launching(trace, 4 if step < 299 else launches_after)

    found = [f["count"] for f in check(work, program, end)["findings"] if f["kind"] == "growing"]
    assert found == growing


def test_the_callers_of_a_wrapper_are_judged_apart(work):
    def program(trace):
        in_a_row(trace, 30, "buffer:1 main:2", several_sizes)
        trace.allocate(5 * MIB, "buffer:1 main:3")
        for _ in range(40):
            trace.allocate(MIB, "buffer:1 main:5")
            trace.allocate(2 * MIB, "buffer:1 main:6")
            work_once(trace, "buffer:1 main:7")

    leaks = [f for f in check(work, program, DIED)["findings"] if f["fails"]]
    assert [(f["stack"][1]["line"], f["bytes"]) for f in leaks] == [(6, 80 * MIB), (5, 40 * MIB)]


@pytest.mark.parametrize("callers_of_temporaries, counts", [((5, 6), [80]), ((7,), [40, 40])])
def test_temporaries_of_leaking_callers_do_not_make_a_line_a_wrapper(work, callers_of_temporaries, counts):
    def program(trace):
        for function in ("linear", "softmax", "route", "main"):
            file = "app.py" if function in ("route", "main") else "/env/site-packages/library.py"
            trace.define(trace.places, function, 5, lambda: (1, function, file))
        for _ in range(40):
            for caller in (5, 6):
                trace.allocate(MIB, f"softmax:1 route:2 main:{caller}")
            for caller in callers_of_temporaries:
                work_once(trace, f"linear:1 route:2 main:{caller}")

    assert [f["count"] for f in check(work, program, DIED)["findings"] if f["fails"]] == counts


@pytest.mark.parametrize("own_size, expected", [(MIB, [("growing", 64)]),
                                                (GIB, [("growing", 63), ("unfreed", 1)])])
def test_the_main_threads_share_of_a_leak_is_part_of_it(work, own_size, expected):
    def program(trace):
        trace.allocate(own_size, "serve:1 main:5")
        workers(trace, 63, ending=True)

    assert [(found["kind"], found["count"]) for found in check(work, program)["findings"]] == expected


def test_a_thread_is_judged_by_its_own_steps(work):
    """The leaking worker is done before the other begins, as the scheduler may have it."""
    program = then(work_once, lambda t: keeping(t, thread="one"), lambda t: working(t, 2000, thread="other"))
    assert only(check(work, program), "growing")["bytes"] == 50 * MIB


@pytest.mark.parametrize("devices", [4, 8, 16])
def test_a_context_for_each_device_is_no_leak(work, devices):
    trace = Trace(uuids=range(1, devices + 1))
    contexts(trace, devices, device=lambda index: index)
    trace.write(work.path / "trace.bin")
    assert kinds(work.json("leaks", status=0)) == []


def test_a_killed_leak_by_a_thousand_paths_needs_no_steps(work):
    def program(trace):
        for path in range(1024):
            trace.allocate(MIB, "keep:1" + "".join(f" walk:{2 + (path >> bit & 1)}" for bit in range(10)))

    assert only(check(work, program, DIED), "growing")["count"] == 1024


def test_a_run_without_steps_says_so(work):
    held = only(check(work, lambda trace: in_a_row(trace, 200), DIED), "held")
    assert "showed no step" in held["advice"][-1] and "Two stories" in held["advice"][-1]


@pytest.mark.parametrize("end, is_said", [(DIED, True), (EXITED, False)])
def test_a_process_stopped_in_its_first_growth_gets_the_other_story_too(work, end, is_said):
    sentences = only(check(work, keeping, end), "growing")["advice"]
    assert ("fills a cache of bounded size, or gathers results" in sentences[-1]) == is_said


@pytest.mark.parametrize("size, blame", [(MIB, "elsewhere"), (150 * MIB, "leak")])
def test_a_leak_is_blamed_for_a_death_only_if_it_is_large(work, size, blame):
    """Fifty blocks lie on a device of 8 GiB."""
    document = check(work, lambda trace: keeping(trace, size=lambda step: size), DIED)
    assert only(document, "sudden-end")["blame"] == blame


def test_the_last_line_mentions_what_accumulates(work):
    check(work, freed_from("drop:1 main:9"))
    assert "50 MiB accumulating" in work.report("check", status=0).stdout.splitlines()[-1]


@pytest.mark.parametrize("value, expected", [(None, "cached"), ("1", "growing")])
def test_a_pool_that_is_switched_off_is_judged_like_the_program(work, value, expected):
    def program(trace):
        if value:
            trace.record(13, 0, "PYTORCH_NO_CUDA_MEMORY_CACHING", value)
        keeping(trace, 30, POOL)

    said = advice(only(check(work, program), expected))
    assert ("PYTORCH_NO_CUDA_MEMORY_CACHING=1" in said) == (value is None)


def fill(trace):
    keeping(trace, 60, size=lambda step: 128 * MIB)


def crowd(trace):
    for worker in map(str, range(24)):
        trace.allocate(340 * MIB, "serve:1", thread=worker)


def two_copies(trace):
    in_a_row(trace, 16, "build:1", lambda _: 128 * MIB)
    in_a_row(trace, 16, "resume:1", lambda _: 128 * MIB)
    in_a_row(trace, 32, "victim:1", lambda _: 128 * MIB)


@pytest.mark.parametrize(
    "program, first, blame",
    [
        (fill, "growing", "leak"),
        (crowd, "over-capacity", "demand"),
        (two_copies, "fatal", "demand"),
        (lambda trace: in_a_row(trace, 60, POOL, lambda _: 128 * MIB), "fatal", "cache"),
    ],
)
def test_one_diagnosis_leads_after_a_failure(work, program, first, blame):
    document = check(work, then(program, lambda trace: trace.fail(GIB, "victim:1")), status=1)
    assert document["findings"][0]["kind"] == first and "unfreed" not in kinds(document)
    assert [f["kind"] for f in document["findings"] if f["fails"] and not f["caused_by"]] == [first]
    assert only(work.json("oom"), "fatal")["blame"] == blame
    assert only(work.json("oversub"), "over-capacity")["blame"] == blame
    text = work.report("check", status=1).stdout
    assert "by site:" in text and "larger device" not in text
    assert work.report("oom", status=1).stdout.endswith("FAIL: fatal out-of-memory failure\n")


@pytest.mark.parametrize(
    "afterwards, end, status, expected",
    [
        ("free", EXITED, 0, "recovered"),
        ("free", EXITED, 1, "fatal"),
        ("free", DIED, 0, "recovered"),
        ("nothing", DIED, 0, "fatal"),
        ("nothing", DIED, -9, None),
        ("nothing", EXITED, 0, "fatal"),
        ("another thread works", EXITED, 0, "fatal"),
        ("cache", EXITED, 0, "recovered"),
    ],
)
def test_a_failure_is_fatal_if_it_stopped_the_program(work, afterwards, end, status, expected):
    def program(trace):
        stack = POOL if afterwards == "cache" else "main:1"
        block = trace.allocate(7 * GIB, stack)
        trace.fail(2 * GIB, stack)
        if afterwards == "free":
            trace.free(block)
        if afterwards == "another thread works":
            work_once(trace, thread="other")

    found = set(kinds(check(work, program, end, status=status)))
    assert found & {"fatal", "recovered"} == {expected} - {None}
    assert ("over-capacity" in found) == (expected == "fatal")


@pytest.mark.parametrize("end", [EXITED, DIED])
@pytest.mark.parametrize(
    "marker, has_temporaries, fails", [("main", False, False), ("main", True, True), ("worker", False, True)]
)
def test_marks_are_no_steps_of_another_thread_that_only_loads(work, end, marker, has_temporaries, fails):
    def program(trace):
        weights = []
        for index in range(40):
            trace.step(thread=marker)
            work_once(trace)
            weights.append(trace.allocate(several_sizes(index), "weight:1", thread="worker"))
            working(trace, int(has_temporaries), thread="worker")
        free_all(trace, weights if end == EXITED else [], "drop:1 exit:1")

    assert kinds(check(work, program, end), failing=True) == (["growing"] if fails else [])


@pytest.mark.parametrize("rounds, blocks, is_doubted", [(40, 1, True), (2, 20, False)])
def test_a_loader_that_runs_all_through_the_work_is_a_suspect(work, rounds, blocks, is_doubted):
    document = check(work, lambda t: launching_in_rounds(t, rounds, blocks, stack="load:1 main:2"), DIED)
    assert ("Two stories fit" in advice(only(document, "held"))) == is_doubted
