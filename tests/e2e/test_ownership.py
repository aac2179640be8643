"""Which frames are the user's own."""
import os
import shutil
import sysconfig

import pytest
from harness import PYTHON, ROOT, SIM, Workspace, line_of, missing, need, only, top
from synthetic import Trace

SET_UP = """import ctypes
cuda, context, block = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.byref(ctypes.c_uint64())
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0), cuda.cuCtxSetCurrent(context)
"""


def own_frames(work, *options):
    (event,) = [event for event in work.events(*options) if event["event"] == "allocate"]
    return [(frame["function"], frame["line"]) for frame in event["stack"] if frame["user"]]


@pytest.mark.parametrize("name, is_own", [
    ("<string>", False), ("<pyopencl invoker for 'twice'>", False), ("<eval_with_key>.0", False),
    ("<attrs generated init Buffer>", False), ("<__array_function__ internals>", False),
    ("/opt/runtime/python311.zip/queue.py", False),
    (f"/tmp/torchinductor_me/x4/cx4{'a' * 49}.py", False), (f"/scratch/cache/x4/cx4{'a' * 49}.py", False),
    ("/home/me/torchinductor_bench/train.py", True),
    ("/tmp/torch_geometric.nn.conv.sage_conv_SAGEConv_propagate_md152_gf.py", False),
    ("/home/me/.cache/huggingface/modules/transformers_modules/lab/model/modeling.py", False),
    ("/home/me/torch_geometric_demo/train.py", True),
    ("<stdin>", True), ("<python-input-3>", True), ("<ipython-input-7-0c1d2e3f>", True),
    ("/tmp/ipykernel_77/1234.py", True), ("/home/me/app/threading.py", True),
])
def test_compiled_text(work, name, is_own):
    (work.path / "app.py").write_text(
        SET_UP + f"exec(compile('def helper(): cuda.cuMemAlloc_v2(block, 100)', {name!r}, 'exec'))\nhelper()")
    work.trace(PYTHON, "app.py")
    assert own_frames(work) == [("helper", 1)] * is_own + [("<module>", 5)]


@pytest.mark.parametrize("given_by", ["-c", "stdin"])
def test_a_script_that_has_no_file_is_the_users(work, given_by):
    script = SET_UP + """import dataclasses
def lose(): cuda.cuMemAlloc_v2(block, 100)
@dataclasses.dataclass
class Holder: memory: int = dataclasses.field(default_factory=lose)
Holder()
"""
    work.trace(PYTHON, *(["-c", script] if given_by == "-c" else ["-"]), input=script)
    assert own_frames(work) == [("lose", 5), ("<module>", 8)]
    assert top(only(work.json("check", status=1), "unfreed"))["line"] == 5


def test_the_script_that_starts_a_worker_is_not_the_users(work):
    (work.path / "app.py").write_text(f"""import multiprocessing
def lose():
    {SET_UP.strip().replace(chr(10), "; ")}; cuda.cuMemAlloc_v2(block, 100)
if __name__ == "__main__":
    multiprocessing.get_context("spawn").Process(target=lose).start()
""")
    work.trace(PYTHON, "app.py", GPUTRACE_DEPTH=128)
    assert own_frames(work) == [("lose", 3)]


def test_a_standard_library_in_a_folder_of_any_name(work):
    for name in "os.py", "encodings/__init__.py", "sched.py":
        (work.path / "runtime" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(f"{sysconfig.get_path('stdlib')}/{name}", work.path / "runtime" / name)
    (work.path / "app.py").write_text(
        SET_UP + "import sched; s = sched.scheduler(); "
        "s.enter(0, 0, cuda.cuMemAlloc_v2, (block, 100)); s.run()")
    work.trace(PYTHON, "-c", "import sys, runpy; sys.path.insert(0, sys.argv[1]); runpy.run_path('app.py')",
               work.path / "runtime")
    assert "runtime/sched.py" in work.report("dump", "--format", "json").stdout
    assert own_frames(work)[0] == ("<module>", 4)


def test_rules_from_healthy_tinygrad_do_not_hide_a_leak(work):
    (work.path / "app.py").write_text("""import sys
from tinygrad import Tensor
history = []
def step(number):
    output = Tensor([float(number)] * 256).reshape(-1, 4).sum(axis=1).realize()
    history.append(output if sys.argv[1:] else output.tolist()[0])
for number in range(60):
    step(number)
""")
    work.trace(PYTHON, "app.py", CL=1, CACHELEVEL=0)
    gate = "--fail-on", "+accumulating"
    work.report("check", *gate, "--gen-suppressions", "-o", "rules", status=0)
    work.trace(PYTHON, "app.py", "keep", CL=1, CACHELEVEL=0)
    findings = work.json("check", *gate, "--suppressions", "rules", status=1)["findings"]
    assert [(top(f)["function"], top(f)["line"]) for f in findings if f["fails"]] == [("step", 5)]


@pytest.mark.parametrize("flags", [[], ["-ldflags=-w"]], ids=["with lines", "without"])
def test_a_go_leak_names_the_users_line(work, tmp_path_factory, flags):
    source = "tests/data/first-release/cache.go"
    # In a file that uses cgo, Go 1.19 writes a wrong line for the call of an inlined function.
    work.run(need("go"), "build", "-gcflags=-l", *flags, "-o", "app", ROOT / source, status=0, timeout=300,
             HOME=work.path, GOCACHE=tmp_path_factory.getbasetemp() / "go", CGO_ENABLED=1,
             CGO_LDFLAGS=f"-L{SIM} -lcuda")
    work.trace("./app")
    lines = [None, None] if flags else [line_of(source, "// the leak"), line_of(source, "new(Cache)")]
    assert own_frames(work) == list(zip(["main.(*Cache).Grow", "main.main"], lines))


def test_rusts_library_is_not_the_users_without_debug_information(work):
    (work.path / "app.rs").write_text("""#[link(name = "cuda")]
    extern "C" {
        fn cuInit(flags: u32) -> i32;
        fn cuDevicePrimaryCtxRetain(context: *mut usize, device: i32) -> i32;
        fn cuCtxSetCurrent(context: usize) -> i32;
        fn cuMemAlloc_v2(address: *mut u64, size: usize) -> i32;
    }
    fn lose(size: usize) -> i32 { unsafe { cuMemAlloc_v2(&mut 0, size) } }
    fn main() {
        let mut context = 0;
        unsafe { cuInit(0); cuDevicePrimaryCtxRetain(&mut context, 0); cuCtxSetCurrent(context); }
        let _: Vec<i32> = (100..101).map(lose).collect();
    }""")
    rustc = os.environ.get("RUSTC", "/usr/bin/rustc")
    work.run(rustc if os.path.exists(rustc) else missing(rustc), "app.rs", f"-L{SIM}", status=0)
    work.trace("./app")
    assert [function for function, _ in own_frames(work) if function != "main"] == ["app::lose", "app::main"]


@pytest.mark.parametrize("patterns, innermost", [
    ([], "gpu_malloc"), (["^gpu_"], "make_tensor"), (["^gpu_", " *_tensor$ "], "train"),
    (["^malloc"], "gpu_malloc"),
])
def test_library(work, patterns, innermost):
    trace = Trace()
    trace.allocate(100, "gpu_malloc:1 make_tensor:2 train:3 main:4")
    trace.write(work.path / "trace.bin")
    options = [word for pattern in patterns for word in ("--library", pattern)]
    assert top(only(work.json("check", *options, status=1), "unfreed"))["function"] == innermost
    ruled = "make_tensor" if innermost == "gpu_malloc" else innermost
    assert f"leak:^{ruled}$" in work.report("check", "--gen-suppressions", *options).stdout


def test_library_matches_a_file_and_needs_a_pattern(work):
    (work.path / "vendor").mkdir()
    (work.path / "vendor/pool.h").write_text("static void take(void) { ALLOCATE(100); }")
    source = '#include "blocks.h"\n#include "vendor/pool.h"\nint main(void) { use_device(0); take(); }'
    work.trace(work.compile("app", source))
    assert own_frames(work, "--library", "vendor/*.h") == [("main", 3)]
    assert "needs a pattern" in work.report("check", "--library", "", status=2).stderr


def test_generated_code_does_not_own_what_the_user_asked_it_for(work):
    (work.path / "app.py").write_text(
        SET_UP + "exec('def helper(): cuda.cuMemAlloc_v2(block, 100)')\nhelper()")
    work.trace(PYTHON, "app.py")
    assert top(only(work.json("check", status=1), "unfreed"))["line"] == 5


@pytest.mark.parametrize("folder, is_short", [(".", True), ("jobs", True), ("job", False)])
def test_text_names_a_script_from_the_current_folder(work, folder, is_short):
    script = work.path / "jobs/app.py"
    for name in "jobs", "job":
        (work.path / name).mkdir()
    script.write_text(SET_UP + "cuda.cuMemAlloc_v2(block, 100)")
    work.trace(PYTHON, script)
    reader, trace = Workspace(work.path / folder), work.path / "trace.bin"
    shown = script.relative_to(reader.path) if is_short else script
    assert f"<module>   {shown}:4\n" in reader.report("leaks", trace=trace).stdout
    assert top(only(reader.json("leaks", trace=trace), "unfreed"))["file"] == str(script)


@pytest.mark.parametrize("keeper, expected", [("Scan", ["growing"]), ("pair", ["growing", "objects"])])
def test_a_queue_that_a_leaked_object_keeps_is_no_second_finding(work, keeper, expected):
    (work.path / "app.py").write_text(f"""import pyopencl
context, scans = pyopencl.create_some_context(interactive=False), []
class Scan:
    def __init__(self, queue):
        self.queue, self.data = queue, pyopencl.Buffer(context, 1, 1 << 20)
def pair(queue):
    return queue, pyopencl.Buffer(context, 1, 1 << 20)
for _ in range(100):
    scans.append({keeper}(pyopencl.CommandQueue(context)))
    pyopencl.Buffer(context, 1, 4096).release()
""")
    work.trace(PYTHON, "app.py")
    assert [finding["kind"] for finding in work.json("leaks", status=1)["findings"]] == expected
