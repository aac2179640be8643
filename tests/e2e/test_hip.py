"""HIP by every route, against the simulated runtime's own ledger."""

import json
import re

import pytest

from harness import GIB, MIB, PYTHON, kinds, missing, only, top
from hip_harness import EACH_RULE_FOR_ERRORS, FAMILIES, RUNTIME, SIM_HIP, line_in
from test_attach import built, finish, scene  # noqa: F401
from test_cuda import COMPARED, check_verdict, read_ledger

ROUTES = [
    "linked",
    "dlsym",
    "hipGetProcAddress",
    "hipGetProcAddress_spt",
    "hipGetDriverEntryPoint",
    "hipGetDriverEntryPoint_spt",
]


def check_against_ledger(work, *command):
    plain = work.run(*command, status=0, SIM_CUDA_LEDGER="ledger.json")
    undisturbed = read_ledger(work)
    traced = work.trace(*command, SIM_CUDA_LEDGER="ledger.json")
    assert (traced.stdout, traced.stderr) == (plain.stdout, plain.stderr)
    ledger, summary = read_ledger(work), work.json("summary", status=0)
    assert {key: summary["totals"][key] for key in COMPARED} == {key: undisturbed[key] for key in COMPARED}
    assert {key: ledger[key] for key in COMPARED} == {key: undisturbed[key] for key in COMPARED}
    assert {device["id"]: device["peak_bytes"] for device in summary["devices"] if device["peak_bytes"]} == {
        f"hip:{device['ordinal']}": device["peak_bytes"]
        for device in ledger["devices"]
        if device["peak_bytes"]
    }
    assert "stale pool" not in ledger["calls"]
    assert summary["warnings"] == []
    return ledger


@pytest.mark.parametrize("mode", ["clean", "leak"])
@pytest.mark.parametrize("route", ROUTES)
def test_every_family_by_every_route(hip, route, mode):
    ledger = check_against_ledger(hip, FAMILIES, "all", mode, route)
    assert ("cuGraphLaunch_ptsz" in ledger["calls"]) == route.endswith("_spt")
    check_verdict(hip, ledger)
    assert not re.search(
        r"\bcu(da)?[A-Z]|cuda:|CUDA", hip.report("check").stdout + hip.report("summary").stdout
    )


def test_each_family_alone_so_that_errors_cannot_cancel(hip):
    families = hip.run(FAMILIES, "--list", status=0).stdout.split()
    assert len(families) >= 10
    for family in families:
        check_against_ledger(hip, FAMILIES, family, "leak")


def test_devices_have_their_names_and_sizes(hip):
    hip.trace(FAMILIES, "reset", "clean")
    assert [
        (device["id"], device["name"], device["capacity"]) for device in hip.json("summary")["devices"]
    ] == [(f"hip:{n}", f"Simulated HIP device {n}", 8 * GIB) for n in range(2)]


def test_cards_without_a_serial_number_stay_apart(hip):
    hip.trace(FAMILIES, "reset", "clean", SIM_HIP_WITHOUT_SERIAL=1)
    assert [(device["id"], device["peak_bytes"]) for device in hip.json("summary")["devices"]] == [
        ("hip:0", MIB),
        ("hip:1", 9 * MIB),
    ]


FREED_BY = {
    "hipFree": "hipMalloc hipExtMallocWithFlags hipMallocPitch hipMemAllocPitch hipMalloc3D hipMallocManaged",
    "hipHostFree": "hipHostMalloc hipHostAlloc hipMallocHost hipMemAllocHost",
    "hipHostUnregister": "hipHostRegister",
    "hipFreeAsync": "hipMallocAsync hipMallocFromPoolAsync",
    "hipFreeArray": "hipMallocArray hipMalloc3DArray",
    "hipArrayDestroy": "hipArrayCreate hipArray3DCreate",
    "hipFreeMipmappedArray": "hipMallocMipmappedArray",
    "hipMipmappedArrayDestroy": "hipMipmappedArrayCreate",
    "hipStreamDestroy": "hipStreamCreateWithPriority hipExtStreamCreateWithCUMask",
    "hipEventDestroy": "hipEventCreateWithFlags",
    "hipModuleUnload": "hipModuleLoadData",
    "hipDestroyTextureObject": "hipCreateTextureObject",
    "hipTexObjectDestroy": "hipTexObjectCreate",
    "hipDestroySurfaceObject": "hipCreateSurfaceObject",
    "hipGraphDestroy": "hipGraphClone",
    "hipGraphExecDestroy": "hipGraphInstantiate",
    "hipMemPoolDestroy": "hipMemPoolCreate",
    "hipDestroyExternalMemory": "hipImportExternalMemory",
    "hipDestroyExternalSemaphore": "hipImportExternalSemaphore",
}


def test_the_advice_names_the_function_that_belongs_with_the_call(hip):
    hip.trace(FAMILIES, "all", "leak")
    advised = {
        (finding["call"], name)
        for finding in hip.json("check", status=1)["findings"]
        for name in re.findall(r"back with (\w+)", " ".join(finding["advice"]))
    }
    assert advised == {(call, free) for free, calls in FREED_BY.items() for call in calls.split()}


def test_a_reset_reclaims_the_devices_memory_and_that_of_its_pools(hip):
    hip.trace(FAMILIES, "reset", "leak")
    assert sorted(
        (finding["kind"], finding["bytes"]) for finding in hip.json("check", status=1)["findings"]
    ) == [("reclaimed", size * MIB) for size in (2, 3, 4)]


LOOP = """int main(int count, char **words)
{
    for (int frame = 0; frame < 200; frame++) {
        void *scratch, *result;
        OK(hipMalloc(&scratch, 4 * MIB));
        OK(hipMalloc(&result, MIB)); /* the leak */
        OK(hipFree(scratch));
        if (count > 1)
            OK(hipFree(result));
    }
}"""


def test_a_leak_in_c_fails_on_its_line(hip):
    program = hip.build("loop", LOOP)
    hip.trace(program)
    leak = only(hip.json("check", status=1), "growing")
    assert (leak["bytes"], leak["call"], top(leak)["line"]) == (
        200 * MIB,
        "hipMalloc",
        line_in(LOOP, "the leak"),
    )
    hip.trace(program, "fixed")
    assert kinds(hip.json("check", status=0), failing=True) == []


SCRIPT = """import sys
from hip import hip

def ok(answer):
    assert answer[0] == hip.hipError_t.hipSuccess, answer
    return answer[-1]

stream = ok(hip.hipStreamCreate())
for frame in range(200):
    scratch = ok(hip.hipMallocAsync(4 << 20, stream))
    result = ok(hip.hipMalloc(1 << 20))  # the leak
    pinned = ok(hip.hipHostMalloc(4096, 0))
    ok(hip.hipFreeAsync(scratch, stream))
    ok(hip.hipHostFree(pinned))
    if len(sys.argv) > 1:
        ok(hip.hipFree(result))
ok(hip.hipStreamDestroy(stream))
"""


@pytest.fixture
def python(hip):
    """Writes a script for AMD's bindings, which look for the runtime under ROCM_PATH first."""
    if hip.run(PYTHON, "-c", "import hip").returncode:
        missing("hip-python")
    (hip.path / "lib").symlink_to(SIM_HIP)

    def command(source):
        (hip.path / "script.py").write_text(source)
        return "env", f"ROCM_PATH={hip.path}", PYTHON, "script.py"

    return command


def test_a_leak_under_hip_python_fails_on_its_line(hip, python):
    check_against_ledger(hip, *python(SCRIPT))
    leak = only(hip.json("check", status=1), "growing")
    assert (leak["bytes"], top(leak)["line"]) == (200 * MIB, line_in(SCRIPT, "the leak"))
    assert "with hipFree" in " ".join(leak["advice"])
    check_against_ledger(hip, *python(SCRIPT), "fixed")
    assert kinds(hip.json("check", status=0), failing=True) == []


# Debian's headers are too old for these, and the bindings are made from AMD's newest.
NEWER_CALLS = SCRIPT[: SCRIPT.index("stream =")] + """
def on_device(location, ordinal):
    location.type, location.id = hip.hipMemLocationType.hipMemLocationTypeDevice, ordinal

pinned = hip.hipMemAllocationType.hipMemAllocationTypePinned
properties = hip.hipMemAllocationProp()
properties.type = pinned
on_device(properties.location, 1)
ok(hip.hipMemCreate(6 << 20, properties, 0))

node = hip.hipMemAllocNodeParams()
node.poolProps.allocType, node.bytesize = pinned, 5 << 20
on_device(node.poolProps.location, 0)
graph = ok(hip.hipGraphCreate(0))
ok(hip.hipGraphAddMemAllocNode(graph, None, 0, node))
parameters = hip.hipGraphInstantiateParams()
parameters.flags = 1
executable = ok(hip.hipGraphInstantiateWithParams(graph, parameters))
for launch in range(3):
    ok(hip.hipGraphLaunch(executable, None))
"""


def test_the_newer_layouts_under_hip_python(hip, python):
    ledger = check_against_ledger(hip, *python(NEWER_CALLS))
    assert [device["live_bytes"] for device in ledger["devices"]] == [5 * MIB, 6 * MIB]
    assert ledger["allocations"] == 4


def test_misuse(hip):
    hip.trace(
        hip.build(
            "misuse",
            """int main(void)
        {
            void *block;
            OK(hipMalloc(&block, MIB));
            OK(hipFree(block));
            hipFree(block);
            hipFree((void *)0x1000);
        }""",
        )
    )
    assert kinds(hip.json("check", status=1)) == ["double-free", "unknown-free"]


ROOM = """hipError_t hipGetDevicePropertiesR0600(void *properties, int device);
int main(void)
{
    size_t free_bytes, total, newer[200];
    hipDeviceProp_t properties;
    void *block;
    for (int i = 0; i < 5; i++) {
        int result = i % 2 ? hipMallocAsync(&block, 3 * MIB, NULL) : hipMalloc(&block, 3 * MIB);
        int last = hipGetLastError();
        OK(hipMemGetInfo(&free_bytes, &total));
        printf("%d %d %zu %zu\\n", result, last, free_bytes, total);
    }
    OK(hipHostMalloc(&block, 64 * MIB, 0));
    OK(hipDeviceTotalMem(&total, 1));
    OK(hipGetDeviceProperties(&properties, 1));
    OK(hipGetDevicePropertiesR0600(newer, 1));
    printf("%zu %zu %zu\\n", total, properties.totalGlobalMem, newer[36]);
    OK(hipDeviceReset());
    printf("%d\\n", hipMalloc(&block, 10 * MIB));
}"""


@EACH_RULE_FOR_ERRORS
def test_a_device_made_small_answers_as_a_small_one_does(hip, rule):
    program = hip.build("room", ROOM)
    small = hip.run(program, status=0, SIM_CUDA_MEMORY=10 * MIB, **rule).stdout
    assert small.splitlines()[3] == f"2 2 {MIB} {10 * MIB}"
    for variables in {"GPUTRACE_DEVICE_MEMORY": 10 * MIB}, {"SIM_CUDA_MEMORY": 10 * MIB}:
        assert hip.trace(program, **variables, **rule).stdout == small
        assert hip.totals()["failures"] == 2
        assert "hip:0" in hip.report("oom").stdout


@EACH_RULE_FOR_ERRORS
@pytest.mark.parametrize("number", [1, 2])
def test_the_chosen_allocation_fails(hip, rule, number):
    lines = hip.trace(hip.build("room", ROOM), GPUTRACE_FAIL=number, **rule).stdout.splitlines()
    assert [line[:3] for line in lines[:5]] == ["2 2" if n == number else "0 0" for n in range(1, 6)]


ERRORS = """int main(void)
{
    hipMemPool_t pool;
    hipStream_t stream;
    hipModule_t module;
    void *block;
    SHOW(hipMalloc(NULL, MIB));
    SHOW(hipMalloc(&block, MIB));
    SHOW(hipGetLastError());
    SHOW(hipStreamCreate(&stream));
    SHOW(hipSetDevice(1));
    SHOW(hipMalloc(&block, (size_t)1 << 40));
    SHOW(hipMallocAsync(&block, MIB, NULL));
    SHOW(hipMallocAsync(&block, MIB, (hipStream_t)0x1000));
    SHOW(hipStreamCreateWithFlags(&stream, 99)); /* refused */
    SHOW(hipModuleLoadData(&module, NULL));
    SHOW(hipDeviceGetDefaultMemPool(&pool, 1));
    SHOW(hipMemPoolDestroy(pool));
    SHOW(hipDeviceSynchronize());
    SHOW(hipFree((void *)0x1000));
}"""


@EACH_RULE_FOR_ERRORS
def test_the_last_error_is_what_it_would_have_been(hip, rule):
    program = hip.build("errors", ERRORS)
    plain = hip.run(program, status=0, **rule).stdout
    assert {"1 1", "2 2", "400 400"} <= set(plain.splitlines()) and ("0 1" in plain) == bool(rule)
    assert hip.trace(program, **rule).stdout == plain
    assert hip.trace(program, GPUTRACE_DEVICE_MEMORY=GIB, **rule).stdout == plain
    (refusal,) = [
        finding
        for finding in hip.json("misuse")["findings"]
        if top(finding)["line"] == line_in(ERRORS, "refused")
    ]
    assert "on hip:1 failed with hipErrorInvalidValue" in refusal["message"]


@EACH_RULE_FOR_ERRORS
def test_a_question_that_fails_leaves_no_error(hip, rule):
    program = hip.build(
        "quiet", "int main(void) { void *block; hipMalloc(&block, MIB); return hipGetLastError(); }"
    )
    hip.trace(program, SIM_HIP_HIDES_FREE_MEMORY=1, **rule)
    assert hip.totals()["allocations"] == 1


CAPTURE = """#include <pthread.h>
static void *work(void *other)
{
    void *block;
    for (int round = 0; round < 100; round++) {
        if (hipMallocAsync(&block, MIB, other) == hipSuccess)
            OK(hipFreeAsync(block, other));
        OK(hipStreamSynchronize(other));
    }
    printf("%d\\n", hipMallocAsync(&block, (size_t)1 << 40, other));
    return NULL;
}
int main(void)
{
    hipStream_t captured, other;
    hipGraph_t graph;
    pthread_t thread;
    OK(hipStreamCreate(&captured));
    OK(hipStreamCreate(&other));
    work(other);
    OK(hipStreamBeginCapture(captured, hipStreamCaptureModeGlobal));
    pthread_create(&thread, NULL, work, other);
    pthread_join(thread, NULL);
    OK(hipStreamEndCapture(captured, &graph));
}"""


@pytest.mark.parametrize("variables", [{}, {"GPUTRACE_DEVICE_MEMORY": GIB}, {"GPUTRACE_FAIL": 150}])
def test_work_beside_a_capture_does_not_spoil_it(hip, variables):
    assert hip.trace(hip.build("capture", CAPTURE), **variables).stdout == "2\n2\n"
    assert hip.totals()["failures"] == 2 + ("GPUTRACE_FAIL" in variables)


def test_a_form_that_is_not_known_makes_the_run_inconclusive(hip):
    program = hip.build(
        "newer",
        """int main(int count, char **words)
        {
            hipError_t (*allocate)(void **, size_t), (*describe)(void *, int);
            size_t properties[200];
            void *block;
            OK(hipMalloc(&block, MIB));
            OK(hipFree(block));
            OK(hipGetProcAddress("hipMalloc", (void **)&allocate, atoi(words[1]), 0, NULL));
            OK(hipGetProcAddress("hipGetDeviceProperties", (void **)&describe, atoi(words[1]), 0, NULL));
            OK(describe(properties, 0));
            printf("%zu", properties[36]);
        }""",
    )
    assert hip.trace(program, 700, GPUTRACE_DEVICE_MEMORY=GIB).stdout == str(GIB)
    hip.report("check", status=0)
    hip.trace(program, 9900)
    assert "a form of hipMalloc that gputrace does not know" in json.dumps(hip.json("check", status=3))


def test_cuda_and_hip_in_one_process_give_one_report(hip):
    hip.trace(
        hip.build(
            "both",
            """#include <cuda.h>
        int main(void)
        {
            CUcontext context;
            CUdeviceptr theirs;
            void *ours;
            cuInit(0);
            cuDevicePrimaryCtxRetain(&context, 0);
            cuCtxSetCurrent(context);
            OK(hipMalloc(&ours, 2 * MIB));
            return cuMemAlloc(&theirs, MIB);
        }""",
        )
    )
    assert {
        (finding["call"], finding["bytes"], *finding["devices"]) for finding in hip.json("leaks")["findings"]
    } == {("hipMalloc", 2 * MIB, "hip:0"), ("cuMemAlloc", MIB, "cuda:0")}


@pytest.mark.parametrize("family", ["all", "second-device"])
def test_attach_counts_what_the_ledger_does(scene, family):  # noqa: F811
    program = scene.gated(
        RUNTIME, FAMILIES, family, "leak", SIM_CUDA_LEDGER="ledger.json", LD_LIBRARY_PATH=SIM_HIP
    )
    tracer = scene.attach(program.pid)
    program.communicate("\n", timeout=60)
    finish(tracer)
    ledger, summary = read_ledger(scene), scene.json("summary")
    assert program.returncode == 0
    assert {key: summary["totals"][key] for key in COMPARED} == {key: ledger[key] for key in COMPARED}
    assert "hip:1" in [device["id"] for device in summary["devices"] if device["peak_bytes"]]
