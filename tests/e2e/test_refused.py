"""Requests that fail for a reason other than memory."""

import re
import signal
from pathlib import Path

import pytest

import synthetic
from harness import GIB, MIB, PYTHON, ROOT, kinds, only, top
from synthetic import ADDRESSED, CREATE, DIED, FAILURE, HOST, RELEASE, COMPLETE, Trace
from test_drivers import on_driver

REGISTERED, HOST_REGISTER, ADDRESS = 30, 200, 1 << 40
INVALID_VALUE, ALREADY_REGISTERED, NOT_SUPPORTED = 1, 712, 801


def registering():
    trace = Trace()
    trace.record(
        10,
        REGISTERED,
        "CUDA_REGISTERED",
        "CUDA",
        "block",
        "cuMemHostUnregister or cudaHostUnregister",
        0,
        ADDRESSED,
    )
    trace.record(11, HOST_REGISTER, "cudaHostRegister", "")
    # Its frames are a library's, since that is where pip would put this file.
    trace.places["probe"] = 1
    trace.record(5, 1, 1, "probe", "/venv/lib/python3.12/site-packages/library/probe.py")
    return trace


def register(trace, address, size, stack, result=0, **options):
    trace.event(
        FAILURE if result else CREATE,
        address,
        size,
        stack,
        kind=REGISTERED,
        call=HOST_REGISTER,
        flags=HOST,
        device=1,
        result=result,
        **options,
    )


def unregister(trace, address):
    trace.event(RELEASE, address, kind=REGISTERED, flags=COMPLETE)


def refuse(trace, size, stack, result=INVALID_VALUE, **options):
    trace.event(FAILURE, 0, size, stack, call=synthetic.CU_MEM_ALLOC, device=1, result=result, **options)


def judge(work, trace, *options, **ending):
    trace.write(work.path / "trace.bin", **ending)
    return work.json("misuse", "--allow-empty", *options)["findings"]


@pytest.mark.parametrize(
    "offset, size, is_cause",
    [(0, MIB, True), (MIB - 1, 9, True), (-9, 10, True), (MIB, 9, False), (-9, 9, False)],
)
def test_an_earlier_registration_is_the_cause_if_it_overlaps(work, offset, size, is_cause):
    trace = registering()
    register(trace, ADDRESS, MIB, "first:7 main:1")
    register(trace, ADDRESS + offset, size, "second:9 main:2", ALREADY_REGISTERED)
    (finding,) = judge(work, trace)
    assert (finding["kind"], finding["fails"], finding["bytes"], top(finding)["line"]) == (
        "refused",
        False,
        size,
        9,
    )
    assert (
        finding["error"] == "cudaErrorHostMemoryAlreadyRegistered" and finding["error"] in finding["message"]
    )
    assert [top(related)["line"] for related in finding["related"]] == [7] * is_cause
    assert ("cudaHostUnregister" in " ".join(finding["advice"])) == is_cause


def test_a_registration_that_was_undone_is_no_cause(work):
    trace = registering()
    register(trace, ADDRESS, MIB, "first:7")
    unregister(trace, ADDRESS)
    register(trace, ADDRESS, MIB, "second:9", INVALID_VALUE)
    assert judge(work, trace)[0]["related"] == []


@pytest.mark.parametrize("is_undone", [False, True])
def test_a_library_may_find_that_a_range_is_registered_already(work, is_undone):
    trace = registering()
    register(trace, ADDRESS, MIB, "first:7")
    register(trace, ADDRESS, MIB, "probe:3 main:2", ALREADY_REGISTERED)
    if is_undone:
        unregister(trace, ADDRESS)
    assert len(judge(work, trace)) == (not is_undone)


@pytest.mark.parametrize(
    "stack, result, then, ending, is_told",
    [
        ("main:5", INVALID_VALUE, None, {}, True),
        ("main:5", INVALID_VALUE, (2 * MIB, "main:6"), {}, True),
        ("main:5", INVALID_VALUE, (MIB // 2, "main:5"), {}, False),
        ("main:5", INVALID_VALUE, (MIB, "fallback:6"), {}, False),
        ("main:5", NOT_SUPPORTED, None, {}, False),
        ("main:5", NOT_SUPPORTED, None, {"status": 1}, True),
        ("probe:3 main:5", INVALID_VALUE, None, {}, False),
        ("probe:3 main:5", INVALID_VALUE, None, {"status": 1}, True),
        ("probe:3 main:5", INVALID_VALUE, None, {"end": DIED, "status": -signal.SIGABRT}, True),
        ("probe:3 main:5", INVALID_VALUE, None, {"end": DIED, "status": -signal.SIGKILL}, False),
        ("probe:3 main:5", INVALID_VALUE, None, {"end": DIED, "status": -signal.SIGINT}, False),
        ("probe:3 main:5", INVALID_VALUE, None, {"status": 1, "lost": 5}, False),
        ("probe:3 main:5", INVALID_VALUE, (2 * MIB, "main:6"), {"status": 1}, False),
    ],
)
def test_probes_are_not_told_unless_they_stopped_the_program(work, stack, result, then, ending, is_told):
    trace = registering()
    refuse(trace, MIB, stack, result)
    if then:
        trace.free(trace.allocate(*then))
    assert [finding["kind"] for finding in judge(work, trace, **ending)] == ["refused"] * is_told


def test_a_probe_is_not_blamed_for_a_later_want_of_memory(work):
    trace = registering()
    refuse(trace, MIB, "probe:3 main:5")
    trace.fail(9 * GIB, thread="worker")
    assert judge(work, trace, status=1) == []


def test_a_failure_of_unknown_reason_is_not_called_a_refusal(work):
    trace, unchecked = registering(), 64
    refuse(trace, MIB, "main:5", flags=unchecked)
    assert judge(work, trace, status=1) == []


def test_each_error_of_a_line_is_one_finding_over_all_threads(work):
    trace = registering()
    for thread in "abc":
        refuse(trace, MIB, "main:5", thread=thread)
        refuse(trace, MIB, "main:5", 12345, thread=thread)
    found = {finding["error"]: finding for finding in judge(work, trace)}
    assert {error: finding["count"] for error, finding in found.items()} == {
        "CUDA_ERROR_INVALID_VALUE": 3,
        None: 3,
    }
    assert "error 12345" in found[None]["message"]
    assert "refused (6 requests)" in work.report("misuse", "--fail-on", "+refused", status=1).stdout


def test_the_refusal_that_stopped_the_program_comes_first(work):
    trace = registering()
    register(trace, ADDRESS, MIB, "load:7")
    register(trace, ADDRESS, MIB, "load:7", ALREADY_REGISTERED)
    trace.write(work.path / "trace.bin", status=1)
    assert [finding["kind"] for finding in work.json("check")["findings"]] == ["refused", "unfreed"]
    text = work.report("check", "--fail-on", "unfreed").stdout
    assert text.index("refused:") < text.index("unfreed:")


def test_each_errors_name_has_its_number_in_the_vendors_headers():
    headers = [
        ROOT / ".venv/cuda/include/cuda.h",
        ROOT / ".venv/cuda/include/driver_types.h",
        Path("/usr/include/CL/cl.h"),
        Path("/usr/include/hip/hip_runtime_api.h"),
        Path("/usr/include/vulkan/vulkan_core.h"),
    ]
    text = "".join(header.read_text(errors="replace") for header in headers)
    prefixes = "CUDA_ERROR_|cudaError|CL_|hipError|VK_ERROR_"
    numbers = dict(re.findall(rf"\b((?:{prefixes})\w+) +=?\s*(-?\d+)\b", text))
    rows = re.findall(r'\{(-?\d+), "?(\w+)"?,\s+"?(\w+)"?,', (ROOT / "analyzer/known/errors.c").read_text())
    assert len(rows) > 50
    for number, *names in rows:
        assert {numbers[name] for name in names if name != "NULL"} == {number}


CHECKPOINTS = """#include <cuda.h>
#include <sys/mman.h>
int main(int count, char **arguments) {
    CUcontext context;
    cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
    void *file = 0;
    for (int round = 0; round < 4; round++) {
        file = mmap(file, 64 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (cuMemHostRegister(file, 64 << 20, 0))
            return 1;
        if (count > 1)
            cuMemHostUnregister(file);
        munmap(file, 64 << 20);
    }
}"""


def test_a_mapping_that_was_never_unregistered(work):
    program = work.compile("checkpoints", CHECKPOINTS)
    work.trace(program, status=1)
    finding = work.json("check", status=1)["findings"][0]
    assert (finding["error"], finding["bytes"]) == ("CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED", 64 * MIB)
    assert top(finding["related"][0])["line"] == 9 and "Call cuMemHostUnregister" in finding["advice"][1]
    work.trace(program, "fixed")
    assert work.json("check", status=0)["findings"] == []


TOO_LARGE = """#include "../../samples/opencl_setup.h"
int main(int count, char **arguments) {
    cl_ulong limit;
    open_device();
    clGetDeviceInfo(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof limit, &limit, NULL);
    printf("%lu", limit);
    cl_mem buffer = NULL;
    for (size_t size = limit + 1; !buffer && size; size = count > 1 ? MIB : 0)
        buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, size, NULL, NULL);
    if (buffer)
        clReleaseMemObject(buffer);
    clReleaseMemObject(clCreateBuffer(context, CL_MEM_READ_WRITE, 1, NULL, NULL));
    close_device();
}"""


@pytest.mark.parametrize("driver", ["PoCL", "Intel"])
def test_a_size_above_the_devices_limit_for_one_buffer(work, driver):
    program = work.compile("large", TOO_LARGE, "-lOpenCL")
    variables = {"POCL_MEMORY_LIMIT": 1} if driver == "PoCL" else on_driver(work, driver)
    limit = int(work.trace(program, **variables).stdout)
    (finding,) = work.json("check", status=0)["findings"]
    assert (finding["error"], finding["bytes"], top(finding)["line"]) == (
        "CL_INVALID_BUFFER_SIZE",
        limit + 1,
        9,
    )
    assert "since one buffer may have" in finding["message"]
    assert driver != "PoCL" or f"may have {limit // MIB} MiB at most" in finding["message"]
    work.trace(program, "and then smaller", **variables)
    assert work.json("check", status=0)["findings"] == []


PYOPENCL = """import pyopencl
context = pyopencl.create_some_context(interactive=False)
pyopencl.Buffer(context, pyopencl.mem_flags.READ_WRITE, 16)
pyopencl.Buffer(context, pyopencl.mem_flags.READ_WRITE, 0)
"""


def test_an_uncaught_error_of_pyopencl(work):
    work.trace(PYTHON, "-c", PYOPENCL, status=1)
    document = work.json("check", status=0)
    finding = only(document, "refused")
    assert kinds(document) == ["refused"] and top(finding)["line"] == 4
    assert "above 0" in finding["advice"][0] and "exited with status 1" in finding["advice"][1]


@pytest.mark.parametrize("free, is_refused", [("cuMemFree((CUdeviceptr)block)", True), ("(void)0", False)])
def test_a_leak_whose_frees_were_refused_is_not_advised_to_free(work, free, is_refused):
    work.trace(work.compile("app", f"""#include "blocks.h"
        int main(void) {{
            use_device(0);
            for (int i = 0; i < 40; i++) {{
                void *block;
                RELEASE(ALLOCATE(100));
                cuMemAllocHost(&block, 4096);
                {free};
            }}
        }}"""))
    said = " ".join(only(work.json("leaks"), "growing")["advice"])
    assert ("did try to free" in said) == is_refused == ("cuMemFreeHost" not in said)
