"""What a CUDA program must destroy is followed, piles up as `objects`, and can run out of memory."""

import re

import pytest

from harness import GIB, MIB, PYTHON, ROOT, SIM, Workspace, advice, kinds, only, top
from test_attach import built, finish, scene  # noqa: F401

RUNTIME = (SIM / "runtime/libcudart.so.13", f"-Wl,-rpath,{SIM}/runtime")

# By the client's name for a kind: the call that makes it, its noun, and the function that destroys it.
KINDS = {
    "module": ("cuModuleLoadData", "modules", "cuModuleUnload"),
    "linked_module": ("cuModuleLoadDataEx", "modules", "cuModuleUnload"),
    "library": ("cuLibraryLoadData", "library modules", "cuLibraryUnload"),
    "linker": ("cuLinkCreate", "linkers", "cuLinkDestroy"),
    "texture": ("cuTexObjectCreate", "texture objects", "cuTexObjectDestroy"),
    "runtime_texture": ("cuTexObjectCreate", "texture objects", "cudaDestroyTextureObject"),
    "surface": ("cuSurfObjectCreate", "surface objects", "cuSurfObjectDestroy"),
    "graph": ("cuStreamEndCapture", "graphs", "cuGraphDestroy"),
    "lent_graph": ("cuGraphCreate", "graphs", "cuGraphDestroy"),
    "clone": ("cuGraphClone", "graphs", "cuGraphDestroy"),
    "executable": ("cuGraphInstantiateWithFlags", "graph executables", "cuGraphExecDestroy"),
    "runtime_executable": ("cuGraphInstantiateWithFlags", "graph executables", "cudaGraphExecDestroy"),
    "pool": ("cuMemPoolCreate", "stream-ordered pools", "cuMemPoolDestroy"),
    "reservation": ("cuMemAddressReserve", "address reservations", "cuMemAddressFree"),
    "graphics": ("cuGraphicsGLRegisterBuffer", "graphics registrations", "cuGraphicsUnregisterResource"),
    "external_memory": ("cuImportExternalMemory", "external memory objects", "cuDestroyExternalMemory"),
    "semaphore": ("cuImportExternalSemaphore", "external semaphores", "cuDestroyExternalSemaphore"),
    "multicast": ("cuMulticastCreate", "multicast objects", "cuMemRelease"),
    "green_context": ("cuGreenCtxCreate", "green contexts", "cuGreenCtxDestroy"),
}

# Every function of NVIDIA's headers that seems to create something is either in symbols.def or here.
LEFT_OUT = {
    "belongs to a graph, and goes with it": r"cuGraphAdd\w+Node|cuGraphConditionalHandleCreate",
    "finds something that exists already": r"\w+(Get|Enumerate)\w*|cuGraphNodeFindInClone",
    "names a context that exists already": r"cuCtxFromGreenCtx|cuCtxPopCurrent",
    "counts references on the host": r"cuUserObject(Create|Retain)|cuGraphRetainUserObject",
    "only registers a callback": r"cuDeviceRegisterAsyncNotification|cuLogsRegisterCallback",
    "makes a description on the host, which has no destroy function": r"cuDevResourceGenerateDesc",
    "is deprecated, and holds no memory": r"cuTexRefCreate|cuCtxAttach",
    "was replaced by the graphics registrations in CUDA 3.0": r"cuGLRegisterBufferObject",
    "makes a context in a way that was deprecated in CUDA 5.0": r"cu(GL|VDPAU)CtxCreate",
    "exchanges frames that another API owns": r"cuEGLStream\w+",
    "only asks whether code is loaded": r"cuFuncIsLoaded",
}


def creating_functions():
    """Goes by a function's name, or by its first parameter being a place for a new opaque handle."""
    include = ROOT / ".venv/cuda/include"
    text = "".join(
        (include / name).read_text() for name in ("cuda.h", "cudaGL.h", "cudaEGL.h", "cudaVDPAU.h")
    )
    handles = re.findall(r"typedef struct \w+_st\s*\*\s*(\w+);", text)
    verbs = "Create|Alloc|Load|Import|Register|Open|Reserve|Instantiate|Clone|Retain|Attach$|EndCapture"
    declared = re.findall(r"CUresult CUDAAPI (cu\w+?)(?:_v\d)?(?:_pt..)?\s*\(\s*(\w+)\s*(\*?)", text)
    return {name for name, first, star in declared if re.search(verbs, name) or (star and first in handles)}


def test_each_function_that_creates_something_is_followed_or_left_out_for_a_reason():
    rows = (ROOT / "shim/apis/cuda/symbols.def").read_text()
    followed = set(re.findall(r"^DRIVER\(\w+, (\w+),", rows, re.MULTILINE))
    creating = creating_functions()
    assert {"cuMemAlloc", "cuModuleLoadData", "cuTexObjectCreate", "cuGraphicsGLRegisterBuffer"} <= creating
    others = creating - followed
    assert {name for name in others if not re.fullmatch("|".join(LEFT_OUT.values()), name)} == set()
    assert [
        why for why, names in LEFT_OUT.items() if not any(re.fullmatch(names, name) for name in others)
    ] == []


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    source = (ROOT / "tests/e2e/clients/cuda_objects.c").read_text()
    return Workspace(tmp_path_factory.mktemp("objects")).compile("cuda_objects", source, *RUNTIME)


@pytest.mark.parametrize("kind", KINDS)
def test_one_for_each_round_piles_up_unless_it_is_destroyed(work, client, kind):
    call, noun, destroy = KINDS[kind]
    work.trace(client, kind, "buffers", 60)
    finding = only(work.json("check", status=1), "objects")
    assert (finding["call"], finding["count"], top(finding)["file"].endswith("cuda_objects.c")) == (
        call,
        60,
        True,
    )
    assert finding["message"].startswith(f"60 {noun} never released")
    assert f" {destroy} " in work.report("check").stdout.replace("\n", " ")
    work.trace(client, kind, "buffers,destroy", 60)
    assert work.json("check", status=0)["findings"] == []


@pytest.mark.parametrize("kind", ["module", "texture", "executable", "graph"])
def test_launches_are_the_steps_of_a_loop_that_frees_nothing(work, client, kind):
    work.trace(client, kind, "launches", 40)
    assert only(work.json("check", status=1), "objects")["count"] == 40
    work.trace(client, kind, "launches,destroy", 40)
    assert work.json("check", status=0)["findings"] == []


@pytest.mark.parametrize(
    "kind, pattern, count",
    [
        ("module", "start-up", 500),
        ("module", "warm start-up", 500),
        ("linked_module", "start-up", 500),
        ("executable", "start-up", 200),
        ("executable", "warm start-up", 64),
        ("texture", "start-up", 100),
        ("executable", "cache", 32),
        ("executable", "cache", 200),
        ("executable", "evicting cache", 128),
        ("module", "cache", 200),
    ],
)
def test_a_bounded_number_passes(work, client, kind, pattern, count):
    work.trace(client, kind, pattern, count)
    assert work.json("check", status=0)["findings"] == []


@pytest.mark.parametrize("kind", ["module", "executable"])
def test_a_warm_up_before_very_little_work_has_two_stories(work, client, kind):
    work.trace(client, kind, "warm short start-up", 500)
    finding = only(work.json("check", status=0), "accumulating")
    assert finding["count"] == 500 and "Two stories fit" in advice(finding)
    work.trace(client, kind, "buffers,epilogue", 500)
    assert only(work.json("check", status=1), "objects")["count"] == 500


@pytest.mark.parametrize("kind", ["module", "texture", "executable"])
def test_objects_that_are_only_destroyed_after_their_loop_accumulate(work, client, kind):
    work.trace(client, kind, "buffers,clean-up", 60)
    (finding,) = work.json("check", status=0)["findings"]
    assert finding["kind"] == "accumulating"
    assert finding["message"].startswith(f"60 {KINDS[kind][1]} kept until the end")
    work.trace(client, kind, "buffers,partial clean-up", 60)
    assert only(work.json("check", status=1), "objects")["count"] == 20


@pytest.mark.parametrize(
    "pattern, count, failing",
    [
        ("launches", 1000, ["objects"]),
        ("launches", 100, ["objects"]),
        ("launches,destroy", 1000, []),
        ("launches", 8, []),
        ("launches", 32, []),
        ("launches,waits", 20, ["objects"]),
        ("launches,waits,destroy", 20, []),
        ("launches,waits", 16, []),
        ("warm start-up,waits", 20, []),
        ("start-up", 128, []),
    ],
)
def test_a_stream_for_each_round_of_launches_piles_up(work, client, pattern, count, failing):
    work.trace(client, "stream", pattern, count)
    assert kinds(work.json("check"), failing=True) == failing


@pytest.mark.parametrize(
    "pattern, count, failing",
    [("launches", 70, ["objects"]), ("launches", 5000, ["objects"]), ("launches,destroy", 5000, []),
     ("launches,clean-up", 500, []), ("start-up", 128, []), ("cache", 200, []),
     # The launches pass 256 after the last event, as they would after a ring had filled.
     ("launches,epilogue", 125, [])],
)
def test_an_event_for_each_round_of_launches_piles_up(work, client, pattern, count, failing):
    work.trace(client, "event", pattern + ",own code", count)
    assert kinds(work.json("check"), failing=True) == failing


EVENT_OWNER = """
#include <cuda.h>
namespace c10::cuda::CUDAEvent { void create() { CUevent event; cuEventCreate(&event, 0); } }
namespace OWNER { void record() { c10::cuda::CUDAEvent::create(); } }
int main() {
    CUcontext context;
    cuInit(0); cuDevicePrimaryCtxRetain(&context, 0); cuCtxSetCurrent(context);
    for (int step = 0; step < 100; step++) {
        CUdeviceptr scratch;
        cuMemAlloc(&scratch, 1 << 20);
        OWNER::record();
        cuMemFree(scratch);
    }
}
"""


@pytest.mark.parametrize("owner, failing", [
    ("c10d::ProcessGroupNCCL", []),
    ("c10::cuda::DeviceCachingAllocator::insert_events", []),
    ("at::CachingHostAllocatorImpl", []),
    ("THCPEvent", ["objects"]),
])
def test_pytorchs_pools_of_events_are_no_leak_but_a_scripts_own_events_are(work, owner, failing):
    work.trace(work.compile("program", EVENT_OWNER.replace("OWNER", owner), compiler="c++", suffix=".cpp"))
    assert kinds(work.json("check"), failing=True) == failing


@pytest.mark.parametrize("owner, is_shared", [("THPStorage_shareCuda", True), ("THCPEvent", False)])
def test_the_events_of_tensors_that_are_sent_to_another_process_are_explained(work, owner, is_shared):
    work.trace(work.compile("program", EVENT_OWNER.replace("OWNER", owner), compiler="c++", suffix=".cpp"))
    said = advice(only(work.json("check"), "objects"))
    assert ("the tensors that you send" in said) == is_shared


def test_the_code_that_nvcc_built_in_is_loaded_lazily_and_never_a_leak(work, client):
    work.trace(client, "built_in", "buffers", 60)
    assert work.json("check", status=0)["findings"] == []


LOADER = """
import ctypes
driver = ctypes.CDLL("libcuda.so.1")

def start():
    assert driver.cuInit(0) == 0 and driver.cuCtxCreate_v2(ctypes.byref(ctypes.c_void_p()), 0, 0) == 0

def run_new_kernel():
    module, buffer = ctypes.c_void_p(), ctypes.c_void_p()
    assert driver.cuModuleLoadData(ctypes.byref(module), b"code") == 0
    assert driver.cuMemAlloc_v2(ctypes.byref(buffer), 4096) == 0 and driver.cuMemFree_v2(buffer) == 0
"""


@pytest.mark.parametrize("folder, failing", [("site-packages", []), ("mine", ["objects"])])
def test_a_library_may_load_code_all_through_a_run(work, folder, failing):
    (work.path / folder).mkdir()
    (work.path / folder / "jit.py").write_text(LOADER)
    (work.path / "app.py").write_text(
        "import jit\njit.start()\nfor _ in range(200):\n    jit.run_new_kernel()\n"
    )
    work.trace(PYTHON, "app.py", PYTHONPATH=work.path / folder, SIM_CUDA_MODULE_BYTES=MIB // 8)
    assert kinds(work.json("leaks")) == failing


@pytest.mark.parametrize(
    "kind, price, call",
    [
        ("module", "SIM_CUDA_MODULE_BYTES", "cuModuleLoadData"),
        ("built_in", "SIM_CUDA_MODULE_BYTES", "cuLibraryLoadData"),
        ("texture", "SIM_CUDA_OBJECT_BYTES", "cuTexObjectCreate"),
        ("executable", "SIM_CUDA_OBJECT_BYTES", "cuGraphInstantiateWithFlags"),
        ("graphics", "SIM_CUDA_OBJECT_BYTES", "cuGraphicsGLRegisterBuffer"),
        ("linker", "SIM_CUDA_STREAM_BYTES", "cuStreamCreate"),
        ("linker", "SIM_CUDA_LAUNCH_BYTES", "cuLaunchKernel"),
    ],
)
def test_running_out_of_memory_there_is_a_failure(work, client, kind, price, call):
    work.trace(client, kind, "launches", 3, status=1, SIM_CUDA_MEMORY=GIB, **{price: 2 * GIB})
    assert only(work.json("oom", status=1), "fatal")["call"] == call
    work.trace(client, kind, "launches", 3, SIM_CUDA_MEMORY=GIB, **{price: MIB})
    assert work.json("oom", status=0)["findings"] == []


RETRY = """#include <cuda_runtime_api.h>
int main(void)
{
    void *cache;
    dim3 one = {1, 1, 1};
    if (cudaMalloc(&cache, 900 << 20) ||
        cudaLaunchKernel(main, one, one, 0, 0, 0) != cudaErrorMemoryAllocation)
        return 9;
    cudaFree(cache);
    return RETRIES && cudaLaunchKernel(main, one, one, 0, 0, 0) ? 9 : 1;
}"""


@pytest.mark.parametrize("retries, kind", [(1, "recovered"), (0, "fatal")])
def test_a_launch_that_succeeds_is_a_recovery(work, retries, kind):
    program = work.compile("app", RETRY, f"-DRETRIES={retries}", *RUNTIME)
    work.trace(program, status=1, SIM_CUDA_MEMORY=GIB, SIM_CUDA_LAUNCH_BYTES=200 * MIB)
    assert kinds(work.json("oom")) == [kind]


def test_a_refused_object_is_recorded_but_is_no_failed_allocation(work):
    source = """#include <cuda.h>
    CUcontext context;
    CUmodule module;
    int main(void) { cuInit(0); cuCtxCreate(&context, 0, 0, 0); return cuModuleLoadData(&module, 0); }"""
    work.trace(work.compile("app", source), status=1)
    assert [(e["call"], e["result"]) for e in work.events() if e["event"] == "failure"] == [
        ("cuModuleLoadData", 1)
    ]
    assert work.totals()["failures"] == 0


def test_launches_leave_few_events(work, client):
    """They are written at the powers of two, of which there are 7 up to 100."""
    work.trace(client, "module", "start-up", 1)
    assert [event["bytes"] for event in work.events() if event["event"] == "launches"] == [
        1 << n for n in range(7)
    ]


def test_attach_follows_objects_too(scene, client):  # noqa: F811
    for kind, pattern, failing in [
        ("executable", "buffers", ["objects"]),
        ("executable", "buffers,destroy", []),
        ("library", "buffers", ["objects"]),
        ("built_in", "buffers", []),
    ]:
        program = scene.gated(SIM / "libcuda.so.1", client, kind, pattern, 60)
        tracer = scene.attach(program.pid)
        program.communicate("\n", timeout=60)
        finish(tracer)
        assert (program.returncode, kinds(scene.json("leaks"), failing=True)) == (0, failing)


@pytest.mark.parametrize("kind", ["module", "texture", "executable", "graphics", "external_memory"])
def test_a_closing_reset_hides_no_pile(work, client, kind):
    for pattern in "buffers", "launches":
        work.trace(client, kind, f"{pattern},reset", 60)
        finding = only(work.json("check", status=1), "objects")
        assert (finding["call"], finding["count"]) == (KINDS[kind][0], 60)
    for pattern in "buffers,destroy", "start-up", "cache":
        work.trace(client, kind, f"{pattern},reset", 60)
        assert work.json("check", status=0)["findings"] == []


BLAS = """#include <cuda.h>
int cublasCreate_v2(CUdeviceptr *handle) { return cuMemAlloc(handle, 4 << 20); }"""
MODELS = """#include <cuda.h>
#include <stdlib.h>
int cublasCreate_v2(CUdeviceptr *handle);
int main(int argc, char **argv)
{
    CUcontext context;
    CUdeviceptr handle, temporary;
    cuInit(0);
    cuCtxCreate(&context, 0, 0, 0);
    for (int round = 0; round < atoi(argv[1]); round++) {
        if (round < 4)
            cublasCreate_v2(&handle);
        cuMemAlloc(&temporary, 4096);
        cuMemFree(temporary);
    }
    return 0;
}"""


@pytest.mark.parametrize("rounds, failing", [(4, ["objects"]), (1000, [])])
def test_a_few_handles_may_be_made_and_tried_out_at_start_up(work, rounds, failing):
    library = work.compile("libcublas.so.13", BLAS, "-shared", "-fPIC", "-g0")
    work.trace(work.compile("app", MODELS, library), rounds)
    assert kinds(work.json("check"), failing=True) == failing


@pytest.mark.parametrize(
    "count, size, failing",
    [(8, 8, []), (35, 35, []), (70, 35, []), (8, 1, ["objects"]), (99, 1, ["objects"]), (80, 8, ["objects"])],
)
def test_graphs_may_be_captured_ahead_but_not_for_each_round(work, client, count, size, failing):
    work.trace(client, "executable", f"{size} in sets", count)
    assert kinds(work.json("check"), failing=True) == failing


LOADS_AND_SERVES = """
    #include "blocks.h"
    int main(int argc, char **argv) {
        CUgraph graph;
        CUgraphExec executable;
        use_device(0);
        EXPECT(!cuGraphCreate(&graph, 0) && !cuGraphInstantiate(&executable, graph, 0));
        for (int i = 0; i < 80; i++) {
            ALLOCATE(MIB);
            RELEASE(ALLOCATE(2 * MIB));
            EXPECT(*argv[1] != 'g' || !cuGraphLaunch(executable, NULL));
            for (int kernel = 0; *argv[1] == 'k' && kernel < 200; kernel++)
                EXPECT(!cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
        }
        for (int token = 0; token < 200; token++)
            EXPECT(!cuGraphLaunch(executable, NULL));
    }"""


@pytest.mark.parametrize("meanwhile, kind",
                         [("nothing", "unfreed"), ("graphs", "growing"), ("kernels", "growing")])
def test_blocks_that_were_made_before_any_graph_ran_were_loaded(work, meanwhile, kind):
    work.trace(work.compile("app", LOADS_AND_SERVES), meanwhile)
    assert kinds(work.json("check"), failing=True) == [kind]
