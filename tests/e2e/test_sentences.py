"""Sentences of a report that must be true of the program in hand."""

import re

import pytest

import synthetic
from harness import GIB, KIB, MIB, PYTHON, SIM, advice, kinds, only, top
from synthetic import COMPLETE, CREATE, CUDA_STREAM, DIED, FAILURE, OPENCL_MEMORY, PYTHON_CODE, RELEASE, Trace

RUNTIMES = {"shared": [SIM / "runtime/libcudart.so.13", f"-Wl,-rpath,{SIM}/runtime"],
            "static": [SIM / "runtime/libcudart_static.a"]}


def judge(work, trace):
    trace.write(work.path / "trace.bin")
    return work.json("check")


def text_of(work, trace, *options):
    trace.write(work.path / "trace.bin")
    return work.report("check", *options).stdout


def by_function(document):
    """Returns the findings by the function that main called."""
    def called(finding):
        functions = [frame["function"] for frame in finding["stack"]]
        return functions[functions.index("main") - 1]

    return {called(finding): finding for finding in document["findings"]}


def free_functions(finding):
    return re.findall(r"\bcu(?:da)?[A-Z]\w+", advice(finding))


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_only_the_free_that_pairs_with_the_call_is_named(work, runtime):
    work.trace(work.compile("app", """
        #include <cuda_runtime_api.h>
        #include "blocks.h"
        void *pointer;
        CUdeviceptr address;
        void device(void) { cudaMalloc(&pointer, MIB); }
        void pinned(void) { cudaMallocHost(&pointer, MIB); }
        void ordered(void) { cudaMallocAsync(&pointer, MIB, 0); }
        void stream(void) { cudaStream_t made; cudaStreamCreate(&made); }
        void driver_device(void) { cuMemAlloc(&address, MIB); }
        void driver_pinned(void) { cuMemAllocHost(&pointer, MIB); }
        void driver_ordered(void) { cuMemAllocAsync(&address, MIB, 0); }
        void driver_stream(void) { CUstream made; cuStreamCreate(&made, 0); }
        int main(void) {
            use_device(0);
            for (int i = 0; i < 50; i++) {
                device(), pinned(), ordered(), stream();
                driver_device(), driver_pinned(), driver_ordered(), driver_stream();
                churn(1, KIB);
            }
        }""", *RUNTIMES[runtime]))
    named = {name: free_functions(finding) for name, finding in by_function(work.json("leaks")).items()}
    assert named == {
        "device": ["cudaFree"], "pinned": ["cudaFreeHost"], "ordered": ["cudaFreeAsync"],
        "stream": ["cudaStreamDestroy"], "driver_device": ["cuMemFree"], "driver_pinned": ["cuMemFreeHost"],
        "driver_ordered": ["cuMemFreeAsync"], "driver_stream": ["cuStreamDestroy"]}


def test_a_stripped_program_could_use_either_api(work):
    source = "#include <cuda_runtime_api.h>\nint main(void) { void *block; return cudaMalloc(&block, 100); }"
    work.trace(work.compile("app", source, "-s", *RUNTIMES["static"]))
    assert free_functions(only(work.json("check"), "unfreed")) == ["cuMemFree", "cudaFree"]


def test_a_wrong_free_is_told_the_right_one_of_its_own_api(work):
    work.trace(work.compile("app", """
        #include <cuda_runtime_api.h>
        int main(void) { void *block; cudaMallocHost(&block, 100); cudaFree(block); cudaFreeHost(block); }
        """, *RUNTIMES["shared"]))
    assert free_functions(only(work.json("check"), "wrong-free")) == ["cudaFreeHost"]


@pytest.mark.parametrize("optimization", ["-O0", "-O2"])
def test_a_block_of_the_users_own_class_is_not_to_be_freed_by_hand(work, optimization):
    work.trace(work.compile("app", """
        #include <cuda_runtime_api.h>
        #include <memory>
        #include <vector>
        static void *checked_malloc(size_t size) { void *block; cudaMalloc(&block, size); return block; }
        namespace gpu {
        template <class T> struct Array {
            void *block;
            Array(size_t size) { cudaMalloc(&block, size); }
            ~Array() { cudaFree(block); }
        };
        }
        struct Image {
            void *block;
            Image(size_t size) : block(checked_malloc(size)) {}
            ~Image() { cudaFree(block); }
        };
        struct Level {
            Image sky{5000};
        };
        struct Solver {
            Solver() { iterate(); }
            void iterate() { void *scratch; cudaMalloc(&scratch, 4000); }
        };
        int main() {
            cudaSetDevice(0);
            new gpu::Array<std::vector<int>>(1000);
            new Image(2000);
            (new std::vector<std::unique_ptr<Image>>)->push_back(std::make_unique<Image>(3000));
            new auto(std::make_shared<Level>());
            Solver solver;
        }""", optimization, *RUNTIMES["shared"], compiler="c++", suffix=".cpp"))
    said = {finding["bytes"]: advice(finding) for finding in work.json("check")["findings"]}
    assert "class Array," in said[1000] and "delete each object" in said[1000]
    assert "class Image," in said[2000] and "delete each object" in said[2000]
    assert "reset the smart pointer" in said[3000] and "delete" not in said[3000]
    assert sorted(size for size in said if "release()" in said[size]) == [3000, 5000]
    assert "shared_ptrs that form a cycle" in said[3000]
    assert [size for size in said if "then ~Level must delete it" in said[size]] == [5000]
    assert [size for size in said if "Give each back with cudaFree" in said[size]] == [4000]


def freeing_lines(finding):
    return [top(related)["line"] for related in finding["related"] if related["role"] == "free"]


def test_churn_shows_only_the_frees_of_its_own_blocks(work):
    trace = Trace(uuids=(1,))
    for _ in range(30):
        basis = []
        for _ in range(10):
            product = trace.allocate(MIB, "main:1")
            basis.append(trace.allocate(MIB, "main:2"))
            trace.free(product, "main:3")
        for vector in basis:
            trace.free(vector, "main:4")
    churn = only(judge(work, trace), "churn")
    assert (top(churn)["line"], freeing_lines(churn)) == (1, [3])


def test_churn_counts_every_cycle_however_many_places_free(work):
    trace = Trace(uuids=(1,))
    for step in range(300):
        trace.free(trace.allocate(MIB, "main:1"), f"main:{2 + step % 100}")
    churn = only(judge(work, trace), "churn")
    assert churn["count"] == 299 and set(freeing_lines(churn)) <= set(range(2, 102))


def test_each_kind_of_memory_has_cycles_of_its_own(work):
    trace = Trace(uuids=(1,))
    for _ in range(150):
        first = trace.allocate(MIB, "first:1 main:1")
        second = trace.allocate(MIB, "second:2 main:2", kind=OPENCL_MEMORY)
        trace.free(first, "main:3")
        trace.free(second, "main:4", kind=OPENCL_MEMORY)
    found = {name: (finding["count"], freeing_lines(finding))
             for name, finding in by_function(judge(work, trace)).items()}
    assert found == {"first": (149, [3]), "second": (149, [4])}


def test_a_line_that_keeps_its_blocks_does_not_churn(work):
    trace = Trace(uuids=(1,))
    for _ in range(150):
        trace.free(trace.allocate(MIB, "main:1"), "main:2")
        trace.allocate(MIB, "main:3")
    assert kinds(judge(work, trace)) == ["growing"]


@pytest.mark.parametrize("count", [1, 500])
def test_only_a_few_blocks_are_said_to_show_no_growth(work, count):
    trace = Trace(uuids=(1,))
    for _ in range(count):
        trace.allocate(MIB, "upload:1 main:3")
    assert ("no steady growth" in advice(only(judge(work, trace), "unfreed"))) == (count == 1)


def test_a_state_that_each_round_replaces_is_not_part_of_the_rate(work):
    rates = []
    for state_size in KIB, 64 * MIB:
        trace, state = Trace(uuids=(1,)), None
        for _ in range(200):
            trace.allocate(KIB, "step:1 main:3")
            old, state = state, trace.allocate(state_size, "step:1 main:3")
            if old:
                trace.free(old)
        rates.append(only(judge(work, trace), "growing")["bytes_per_second"])
    assert rates[1] == pytest.approx(rates[0], rel=0.1)


def test_a_leak_that_gets_faster_at_its_end_has_all_its_bytes_in_the_rate(work):
    rates = []
    for last_size in KIB, 200 * KIB:
        trace = Trace(uuids=(1,))
        for number in range(201):
            trace.free(trace.allocate(KIB, "scratch:1 main:2"))
            trace.allocate(last_size if number > 198 else KIB, "step:1 main:3")
        rates.append(only(judge(work, trace), "growing")["bytes_per_second"])
    assert rates[1] == pytest.approx(rates[0] * (198 + 2 * 200) / 200, rel=0.01)


def test_a_small_share_of_the_run_is_not_called_none(work):
    trace = Trace(uuids=(1,), pace=10**6)
    for _ in range(150):
        trace.free(trace.allocate(MIB, duration=10))
    assert "under 0.1% of the run" in advice(only(judge(work, trace), "churn"))


@pytest.mark.parametrize("made, may_be_pooled", [
    ("pyopencl.Buffer(context, 1, 4096)", False), ("pyopencl.array.empty(queue, 4096, 'B')", True)])
def test_only_an_array_of_pyopencl_may_come_from_a_pool(work, made, may_be_pooled):
    (work.path / "app.py").write_text(f"""import pyopencl, pyopencl.array
context = pyopencl.create_some_context(interactive=False)
queue, kept = pyopencl.CommandQueue(context), []
for _ in range(60):
    kept.append({made})
    pyopencl.Buffer(context, 1, 100)
""")
    work.trace(PYTHON, "app.py")
    assert ("MemoryPool" in advice(only(work.json("check"), "growing"))) == may_be_pooled


@pytest.mark.parametrize("made, is_array",
                         [("pyopencl.Buffer(context, 1, 4096)", False), ("start + 1", True)])
def test_only_the_churn_of_pyopencls_arrays_is_advised_its_pool(work, made, is_array):
    (work.path / "app.py").write_text(f"""import pyopencl, pyopencl.array
context = pyopencl.create_some_context(interactive=False)
start = pyopencl.array.zeros(pyopencl.CommandQueue(context), 4096, "f")
for _ in range(150):
    {made}
start.queue.finish()  # PoCL may crash if the process exits while kernels are queued.
""")
    work.trace(PYTHON, "app.py")
    assert ("MemoryPool" in advice(only(work.json("check"), "churn"))) == is_array


def streams(count, are_destroyed):
    trace = Trace(uuids=(1,))
    for handle in range(1, count + 1):
        trace.event(CREATE, handle, kind=CUDA_STREAM, device=1)
        if are_destroyed:
            trace.event(RELEASE, handle, kind=CUDA_STREAM, flags=COMPLETE)
    return trace


def test_leaked_streams_are_counted_and_the_shim_is_not_doubted(work):
    text = text_of(work, streams(50, are_destroyed=False))
    assert "warning" not in text and text.endswith("\nFAIL: 50 objects leaked at 1 site\n")


@pytest.mark.parametrize("count", [0, 50])
def test_the_shim_is_doubted_only_if_it_saw_nothing(work, count):
    text = text_of(work, streams(count, are_destroyed=True))
    assert "INCONCLUSIVE: no allocation was seen" in text and ("did not load" in text) == (count == 0)


def test_a_first_allocation_that_fails_does_not_doubt_the_shim(work):
    trace = Trace(uuids=(1,))
    trace.fail(16 * GIB)
    trace.write(work.path / "trace.bin", status=1)
    assert "did not load" not in work.report("check", status=1).stdout


def test_the_last_line_counts_cycles_and_bad_frees(work):
    trace = Trace(uuids=(1,))
    for _ in range(150):
        trace.free(trace.allocate(MIB))
    for handle in (1, 2, 3):
        trace.free(handle, "main:7", result=1)
    last = text_of(work, trace, "--fail-on", "+churn").splitlines()[-1]
    assert "churn (149 cycles)" in last and "(3 frees)" in last


def test_an_effect_names_the_caller_of_an_allocating_wrapper(work):
    trace = Trace(uuids=(1,), capacity=100 * MIB)
    for _ in range(99):
        trace.free(trace.allocate(MIB // 2, "device_alloc:1 scratch:5 main:9"))
        trace.allocate(MIB, "device_alloc:1 keep:6 main:9")
    trace.fail(2 * MIB, "device_alloc:1 render:7 main:9")
    trace.write(work.path / "trace.bin", status=1)
    assert re.search(r"Hence fatal: .* at device_alloc \(src/app.c:1\) < render \(src/app.c:7\)\.\n",
                     work.report("check", status=1).stdout)


def test_a_retry_on_another_line_is_one_cause(work):
    trace = Trace(uuids=(1,), capacity=100 * MIB)
    held = trace.allocate(60 * MIB, "take:5 main:1")
    for step in range(20):
        caller = f"main:{2 + step % 2}"
        trace.fail(60 * MIB, f"take:3 {caller}")
        trace.free(held, f"take:4 {caller}")
        held = trace.allocate(60 * MIB, f"take:5 {caller}")
    trace.fail(90 * MIB, "take:3 probe:1 main:8")
    trace.free(trace.allocate(MIB, "main:9"))
    trace.free(held)
    text = text_of(work, trace)
    assert text.count("\nflush-retry:") == 1 and text.count("Hence recovered:") == 2
    (unrelated,) = re.findall(r"\nrecovered:.*", text)
    assert "90 MiB" in unrelated


def test_a_librarys_frames_do_not_crowd_out_the_users(work):
    trace = Trace(uuids=(1,))
    inside = " ".join(f"std::layer{depth}:1" for depth in range(20))
    trace.allocate(MIB, f"make:1 {inside} handle:2 std::invoke:1 main:3")
    lines = [line.split()[0] for line in text_of(work, trace).splitlines() if line.startswith("    ")]
    assert lines == ["make", "...", "handle", "std::invoke", "main"]


def test_holders_that_read_the_same_share_a_row(work):
    trace = Trace(uuids=(1,))
    for caller in range(3):
        trace.allocate(GIB, f"buffer:1 layer:2 main:{10 + caller}")
    trace.allocate(2 * GIB, "table:1 main:20")
    trace.write(work.path / "trace.bin", DIED)
    rows = work.report("oom").stdout.split("by site:")[1].split("by thread:")[0]
    assert re.findall(r"(\d) GiB  (\w+)", rows) == [("3", "buffer"), ("2", "table")]


PINNED_LOOP = r"""
#include <cuda.h>
int main(int argc, char **argv)
{
    CUcontext context;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    for (int i = 0; i < 40; i++) {
        void *pinned;
        cuMemAllocHost(&pinned, 1 << 20);
        if (argc > 1)
            cuMemFree((CUdeviceptr)pinned);
    }
    return 0;
}
"""


@pytest.mark.parametrize("tries", [True, False])
def test_a_leak_says_that_the_wrong_function_was_tried(work, tries):
    work.trace(work.compile("pinned", PINNED_LOOP), *["try"] * tries)
    document = work.json("check", status=1)
    assert ("did try to free it" in advice(only(document, "growing"))) == tries
    assert not tries or "with cuMemFreeHost instead" in advice(only(document, "wrong-free"))


def test_a_librarys_frame_between_two_of_the_users_is_folded_if_its_name_is_long(work):
    work.trace(work.compile("owned", """
        #include <cuda_runtime.h>
        #include <memory>
        struct Image {
            void *pixels;
            Image(size_t size) { cudaMalloc(&pixels, size); }
        };
        int main() { std::make_unique<Image>(3000).release(); }""", *RUNTIMES["shared"], compiler="c++",
                            suffix=".cpp"))
    text = work.report("check", status=1).stdout
    assert re.search(r"Image::Image.*\n    \.\.\. 1 frame in libraries\n    main ", text)
    assert "make_unique" in work.report("check", "--format", "json").stdout


@pytest.mark.parametrize("duration", [0, 500])
def test_time_in_the_driver_is_told_only_if_the_calls_reached_it(work, duration):
    trace = Trace(uuids=(1,))
    for _ in range(200):
        trace.free(trace.allocate(MIB, duration=duration))
    assert ("in the driver" in advice(only(judge(work, trace), "churn"))) == bool(duration)


def test_a_holder_that_is_a_librarys_handle_has_a_row_of_its_own(work):
    trace = Trace(uuids=(1,))
    trace.allocate(64 * MIB, "cublasCreate_v2:1 train:5")
    trace.allocate(7 * GIB, "train:5")
    trace.fail(2 * GIB, "train:6")
    trace.write(work.path / "trace.bin", status=1)
    text = work.report("oom", status=1).stdout
    assert re.search(r"7 GiB  train \(src/app.c:5\)\n +64 MiB  for a cuBLAS handle, from train ", text)


@pytest.mark.parametrize("fails", [False, True])
def test_the_stack_of_a_sudden_end_is_not_told_as_where_the_process_died(work, fails):
    trace = Trace(uuids=(1,))
    trace.allocate(GIB, "load:5")
    if fails:
        trace.fail(7 * GIB + 1, "train:6")
    trace.write(work.path / "trace.bin", DIED)
    assert ("largest holder: cuMemAlloc\n    load" in work.report("oom").stdout) == (not fails)


@pytest.mark.parametrize("frees_in_batches", [True, False])
def test_a_line_showed_no_step_only_if_nothing_was_freed_meanwhile(work, frees_in_batches):
    trace = Trace()
    for batch in range(4):
        queued = [trace.allocate(MIB, "input:1") for _ in range(10)]
        for block in queued * frees_in_batches:
            trace.free(block)
        for row in range(20):
            trace.allocate(MIB + KIB * (batch * 20 + row), "join:2")
    trace.write(work.path / "trace.bin", DIED)
    [joined] = [finding for finding in work.json("leaks")["findings"] if top(finding)["function"] == "join"]
    assert "Two stories fit" in advice(joined)
    assert ("showed no step" in advice(joined)) == (not frees_in_batches)


def test_a_suspect_in_a_killed_process_comes_before_its_larger_weights(work):
    trace = Trace()
    trace.allocate(GIB, "load:1")
    for _ in range(10):
        trace.free(trace.allocate(MIB, "scratch:2"))
        trace.allocate(MIB, "keep:3")
    trace.write(work.path / "trace.bin", DIED)
    assert [top(finding)["function"] for finding in work.json("leaks")["findings"]] == ["keep", "load"]


@pytest.mark.parametrize("function, growth, expected", [
    ("Pool::alloc()", KIB, "outgrown"), ("Pool::alloc()", 0, "never gives its block back"),
    ("device_alloc()", KIB, "class Lease, whose destructor"), ("ThreadPool::alloc()", 0, "class Lease"),
    ("max_pool_forward()", 0, "Give each back"), ("Pool::Pool()", 0, "class Pool, whose destructor"),
    ("gpu_new()", 0, "class Lease"), ("renew()", 0, "Give each back")])
def test_a_leak_in_a_pool_is_not_put_down_to_the_object_that_borrows(work, function, growth, expected):
    trace = Trace()
    for number in range(50):
        trace.free(trace.allocate(MIB, "scratch:2"))
        trace.allocate(MIB + number * growth, (f"{function}:1", "Lease::Lease():2", "main:3"))
    assert expected in advice(only(judge(work, trace), "growing"))


@pytest.mark.parametrize("call, words", [
    ("cuMemAllocHost((void **)&block, MIB)", "of pinned host memory"),
    ("cuMemAllocManaged(&block, MIB, CU_MEM_ATTACH_GLOBAL)", "of managed memory")])
def test_pinned_and_managed_memory_are_told_apart(work, call, words):
    work.trace(work.compile("app", f"""
        #include "blocks.h"
        int main(void) {{ CUdeviceptr block; use_device(0); return {call}; }}"""))
    assert words in only(work.json("check"), "unfreed")["message"]


@pytest.mark.parametrize("is_refused, freer, cure", [
    (False, "release", "trim it less often"), (True, "release", "by itself"),
    (False, "empty_cache", "out of the loop")])
def test_the_churn_of_slabs_has_the_cure_for_what_frees_them(work, is_refused, freer, cure):
    trace = Trace(uuids=(1,))
    trace.fail(9 * GIB, "probe:1 main:2")
    for _ in range(3):
        slabs = [trace.allocate(MIB, "grow:1 main:3", handle=(number + 1) * MIB) for number in range(100)]
        for slab in slabs:
            trace.pool_free("cache", trace.pool_allocate("cache", slab, MIB))
        if is_refused:
            trace.fail(MIB, "grow:1 main:3")
        for slab in slabs:
            trace.free(slab, f"{freer}:1 main:9")
    assert cure in advice(only(judge(work, trace), "churn")).rsplit("again. ", 1)[1]


def test_leaked_sub_buffers_are_called_that(work):
    (work.path / "app.py").write_text("""import os, pyopencl
context = pyopencl.create_some_context(interactive=False)
whole, kept = pyopencl.Buffer(context, 1, 4096), []
for _ in range(60):
    kept.append(whole.get_sub_region(0, 1024))
    pyopencl.Buffer(context, 1, 100)
os.kill(os.getpid(), 9)
""")
    work.trace(PYTHON, "app.py", status=None)
    finding = only(work.json("check"), "objects")
    assert finding["message"].startswith("60 sub-buffers never released")
    assert "a fixed number of objects" in advice(finding) and "model" not in advice(finding)


@pytest.mark.parametrize("lost, verdict", [
    (KIB, "FAIL: fatal out-of-memory failure, 64 KiB leaked at 1 site"),
    (96 * MIB, "FAIL: 6 GiB leaked at 1 site, ")])
def test_the_verdict_begins_with_a_leak_only_if_that_is_to_blame(work, lost, verdict):
    trace = Trace()
    trace.allocate(7 * GIB - 64 * lost, "weights:1")
    for _ in range(64):
        trace.free(trace.allocate(MIB, "scratch:2"))
        trace.allocate(lost, "keep:3")
    trace.fail(2 * GIB, "batch:4")
    trace.write(work.path / "trace.bin", status=1)
    assert work.report("check").stdout.splitlines()[-1].startswith(verdict)


@pytest.mark.parametrize("inner, outer, captions", [(1, 1, 1), (1, 2, 1), (2, 1, 2)])
def test_stacks_that_read_the_same_are_shown_once(work, inner, outer, captions):
    trace, callers = Trace(), " ".join(f"caller{depth}:1" for depth in range(12))
    for round_ in range(20):
        cached = trace.allocate(7 * GIB, "take:1")
        trace.fail(2 * GIB, "grow:2")
        trace.free(cached, f"flush:{inner if round_ % 2 else 1} {callers} main:{outer if round_ % 2 else 1}")
        trace.free(trace.allocate(2 * GIB, "grow:2"))
    trace.write(work.path / "trace.bin")
    assert work.report("thrash").stdout.count("  freed at\n") == captions


@pytest.mark.parametrize("ending, status", [("", 3), ("may_end.set(), pool.close(), pool.join()", 0)])
def test_workers_that_their_pool_killed_are_told_how_to_end(work, ending, status):
    (work.path / "app.py").write_text(f"""import multiprocessing, pyopencl
forking = multiprocessing.get_context("fork")
has_worked, may_end = forking.Event(), forking.Event()
def job():
    pyopencl.Buffer(pyopencl.create_some_context(interactive=False), 1, 4096)
    has_worked.set()
    may_end.wait()
with forking.Pool(1) as pool:
    pool.apply_async(job)
    has_worked.wait()
    {ending}
""")
    work.trace(PYTHON, "app.py", GPUTRACE_OUTPUT="run/")
    assert ("close() and join()" in work.report("check", trace="run", status=status).stdout) == bool(status)


@pytest.mark.parametrize("signal, said", [(15, "close() and join()"), (9, "killed by signal 9")])
def test_a_pools_worker_that_something_else_killed_keeps_its_signal(work, signal, said):
    trace = Trace(language=PYTHON_CODE)
    trace.define(trace.places, "worker", 5, lambda: (PYTHON_CODE, "worker", "/lib/multiprocessing/pool.py"))
    trace.define(trace.places, "run", 5, lambda: (PYTHON_CODE, "run", "/lib/multiprocessing/process.py"))
    trace.allocate(MIB, "job:1 worker:2 run:3")
    trace.write(work.path / "trace.bin", end=DIED, status=-signal)
    assert said in " ".join(work.report("check", status=3).stdout.split())


def test_a_refusal_that_stopped_the_program_is_not_told_as_out_of_memory(work):
    trace = Trace()
    for _ in range(64):
        trace.free(trace.allocate(MIB, "scratch:2"))
        trace.allocate(MIB, "keep:3")
    trace.event(FAILURE, 0, MIB, "batch:4", result=1)
    trace.write(work.path / "trace.bin", status=1)
    verdict = work.report("check", "--fail-on", "+refused").stdout.splitlines()[-1]
    assert verdict == "FAIL: 64 MiB leaked at 1 site, refused (1 request)"


@pytest.mark.parametrize("caller, holder", [("stream_executor::Init", "keep"), ("set_up", "set_up")])
def test_a_frameworks_own_handle_is_not_shown_as_the_largest_holder(work, caller, holder):
    trace = Trace(uuids=(1,))
    trace.allocate(64 * MIB, f"cublasCreate_v2:1 {caller}:2 main:3")
    trace.allocate(32 * MIB, "keep:1 main:4")
    trace.write(work.path / "trace.bin", DIED)
    assert top(only(work.json("oom"), "sudden-end"))["function"] == holder


@pytest.mark.parametrize("first_line, where", [(5, "in all"), (6, "here")])
def test_failures_in_a_row_name_the_first_if_it_was_on_another_line(work, first_line, where):
    trace = Trace(uuids=(1,))
    trace.allocate(7 * GIB, "load:1")
    trace.fail(4 * GIB, f"main:{first_line}")
    trace.fail(2 * GIB, "main:6")
    trace.write(work.path / "trace.bin", status=1)
    fatal = only(work.json("oom"), "fatal")
    earlier = [top(related)["line"] for related in fatal["related"] if related["role"] == "failure"]
    assert f"It failed 2 times {where}." in fatal["advice"] and earlier == [5] * (first_line == 5)


@pytest.mark.parametrize("function, is_borrowed", [("pool_get", True), ("pool_init", False)])
def test_what_a_pools_set_up_loses_is_not_put_down_to_a_borrower(work, function, is_borrowed):
    trace = Trace(uuids=(1,))
    for _ in range(30):
        trace.allocate(MIB, f"{function}:1 main:2")
        trace.free(trace.allocate(KIB, "main:3"))
    assert ("never gives its block back" in advice(only(judge(work, trace), "growing"))) == is_borrowed


@pytest.mark.parametrize("members, left_out", [(4, []), (6, ["2 smaller effects"])])
def test_effects_that_are_not_listed_are_counted(work, members, left_out):
    trace = Trace(uuids=(1,))
    for _ in range(30):
        for line in range(1, members + 1):
            trace.allocate(line * MIB, f"session_create:{line} main:9")
        trace.free(trace.allocate(KIB, "main:10"))
    text = text_of(work, trace)
    assert text.count("Hence growing") == 3 and re.findall(r"and (.*), which the JSON", text) == left_out


@pytest.mark.parametrize("have_ended", [False, True])
def test_threads_that_have_ended_do_not_crowd_the_device(work, have_ended):
    trace = Trace(uuids=(1,))
    for worker in "abcd":
        trace.allocate(2 * GIB, "load:1", thread=worker)
        if have_ended:
            trace.event(synthetic.THREAD_END, thread=worker, kind=0)
    trace.fail(MIB, "load:1", thread="e")
    trace.write(work.path / "trace.bin", status=1)
    assert ("too many threads" in advice(only(work.json("oom"), "fatal"))) == (not have_ended)


@pytest.mark.parametrize("sizes, doubles", [(range(MIB, 100 * MIB, MIB), False),
                                            ([MIB << power for power in range(10)], True)])
def test_doubling_is_advised_only_for_a_buffer_that_grows_by_small_steps(work, sizes, doubles):
    trace, block = Trace(), None
    for size in sizes:
        old, block = block, trace.allocate(size, "push:1 main:2")
        if old:
            trace.free(old)
    trace.free(block)
    trace.write(work.path / "trace.bin")
    assert ("double it" in advice(only(work.json("leaks"), "accumulating"))) != doubles


@pytest.mark.parametrize("size, words", [(GIB + 1, "just over 1 GiB"), (GIB + GIB // 2, "1.5 GiB")])
def test_a_demand_that_rounds_to_the_devices_size_is_said_to_be_over_it(work, size, words):
    trace = Trace(uuids=(1,), capacity=GIB)
    trace.free(trace.allocate(size))
    assert f"asked for {words} at once on cuda:0, which has 1 GiB" in text_of(work, trace)


@pytest.mark.parametrize("layers", [1, 12])
def test_a_growing_block_is_told_with_the_others_of_its_line(work, layers):
    trace, caches = Trace(uuids=(1,)), [0] * layers
    for token in range(1, 50):
        for layer, old in enumerate(caches):
            caches[layer] = trace.allocate(token * MIB + layer, "extend:1 main:2")
            if old:
                trace.free(old)
    for block in caches:
        trace.free(block)
    text = text_of(work, trace)
    assert "one block grew" in text
    assert ("up to 13 such blocks" in text) == ("such blocks" in text) == (layers > 1)


@pytest.mark.parametrize("has_temporaries", [False, True])
def test_a_loop_that_ended_early_is_told_so_although_its_line_has_temporaries(work, has_temporaries):
    trace, kept = Trace(uuids=(1,)), []
    for _ in range(50):
        temporary = trace.allocate(4 * MIB, "layer:1 main:2" if has_temporaries else "input:1 main:2")
        kept.append(trace.allocate(4 * MIB, "layer:1 main:2"))
        trace.free(temporary)
    for _ in range(200):
        trace.free(trace.allocate(512, "total:1 main:4"))
    for block in kept:
        trace.free(block, "drop:1 exit:1")
    assert "that loop was loading, or it leaks" in text_of(work, trace)
