"""OpenCL drivers other than PoCL, and drivers that call themselves."""

from pathlib import Path

import pytest

from harness import KIB, MIB, PROGRAMS, PYTHON, ROOT, SHIM, line_of, missing, only, top

CASES = PROGRAMS / "opencl_cases"
CLIENTS = ROOT / "tests/e2e/clients"
OCLGRIND = Path("/usr/lib/oclgrind")
VENDORS = {"Oclgrind": OCLGRIND / "liboclgrind-rt-icd.so", "Intel": ROOT / ".venv/lib/libintelocl.so"}


def on_driver(work, driver):
    """The variables under which a program finds this driver and no other."""
    library = VENDORS.get(driver, OCLGRIND / "liboclgrind-rt.so")
    if not library.exists():
        missing(library.name)
    if driver == "preloaded":
        return {"LD_PRELOAD": f"{SHIM} {library}"}
    (work.path / "vendors").mkdir(exist_ok=True)
    (work.path / "vendors/only.icd").write_text(f"{library}\n")
    return {"OCL_ICD_VENDORS": work.path / "vendors"}


def sizes(work, event="allocate"):
    return [found["bytes"] for found in work.events() if found["event"] == event]


def assert_clean(work):
    document = work.json("check", status=0)
    assert (document["findings"], document["warnings"], work.totals()["live_count"]) == ([], [], 0)


@pytest.mark.parametrize("driver", VENDORS)
def test_a_loader_opened_through_ctypes(work, driver):
    client = CLIENTS / "ctypes_opencl.py"
    assert driver in work.trace(PYTHON, client, "clean", **on_driver(work, driver)).stdout
    assert sizes(work) == [KIB, 2 * KIB, 3 * KIB] and sizes(work, "retain") == []
    assert len(sizes(work, "create")) == 2 and len(sizes(work, "release")) == 5
    assert_clean(work)
    work.trace(PYTHON, client, "leak", **on_driver(work, driver))
    finding = only(work.json("leaks", status=1), "unfreed")
    assert (finding["bytes"], top(finding)["line"]) == (3 * KIB, line_of(client, "# the buffer"))


@pytest.mark.parametrize("driver", [*VENDORS, "preloaded"])
@pytest.mark.parametrize("scenario, size", [("extra_retain", MIB), ("image_over_buffer", KIB)])
def test_leaks_and_their_fixed_twins(work, driver, scenario, size):
    work.trace(CASES, scenario, **on_driver(work, driver))
    (finding,) = work.json("leaks", status=1)["findings"]
    assert (finding["kind"], finding["count"], finding["bytes"]) == ("unfreed", 1, size)
    work.trace(CASES, scenario, "fixed", **on_driver(work, driver))
    assert_clean(work)


@pytest.mark.parametrize("driver", [*VENDORS, "preloaded"])
def test_each_event_is_counted_once(work, driver):
    """The program makes a context, a queue and 503 events, and releases 500 events and a buffer."""
    work.trace(CASES, "piling_events", "fixed", **on_driver(work, driver))
    assert [len(sizes(work, event)) for event in ("create", "retain", "release")] == [505, 0, 501]


@pytest.mark.parametrize("driver", [*VENDORS, "preloaded"])
def test_a_release_from_a_callback_is_the_programs(work, driver):
    work.trace(CASES, "release_in_callback", "fixed", **on_driver(work, driver))
    assert_clean(work)


KERNELS = """import numpy, pyopencl, pyopencl.array
queue = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False))
for length in range(100, 110):
    numbers = pyopencl.array.to_device(queue, numpy.ones(length, numpy.float32))
    assert (numbers + numbers).get().sum() == 2 * length
"""


@pytest.mark.parametrize("driver", ["Oclgrind", "preloaded"])
def test_the_references_that_oclgrind_takes_for_a_kernel_are_not_the_programs(work, driver):
    work.trace(PYTHON, "-c", KERNELS, PYOPENCL_NO_CACHE=1, **on_driver(work, driver))
    assert sizes(work) == [4 * length for length in range(100, 110) for _ in range(2)]
    modules = {frame["module"] or "" for event in work.events() for frame in event["stack"]}
    assert not [module for module in modules if "liboclgrind" in module]
    assert work.json("leaks", status=0)["findings"] == []


UNIFIED = """#define CL_TARGET_OPENCL_VERSION 300
#include "../../samples/opencl_setup.h"
#include <CL/cl_ext.h>
#define FIND(name) ((name##_fn)clGetExtensionFunctionAddressForPlatform(platform, #name))
int main(int count, char **arguments) {
    cl_platform_id platform;
    cl_int status;
    open_device();
    clGetPlatformIDs(1, &platform, NULL);
    void *on_host = FIND(clHostMemAllocINTEL)(context, NULL, 1 * MIB, 0, NULL);
    void *shared = FIND(clSharedMemAllocINTEL)(context, device, NULL, 2 * MIB, 0, NULL);
    void *on_device = FIND(clDeviceMemAllocINTEL)(context, device, NULL, 4 * MIB, 0, &status);
    if (status)
        return -status;
    check(FIND(clEnqueueMemcpyINTEL)(queue, CL_TRUE, on_device, on_host, MIB, 0, NULL, NULL), "a copy");
    check(FIND(clMemFreeINTEL)(context, on_host), "a free");
    check(FIND(clMemBlockingFreeINTEL)(context, shared), "a blocking free");
    if (count > 1)
        check(FIND(clMemFreeINTEL)(context, on_device), "the last free");
    close_device();
}"""


def test_intels_unified_memory(work):
    program, intel = work.compile("unified", UNIFIED, "-w", "-lOpenCL"), on_driver(work, "Intel")
    work.trace(program, "fixed", **intel)
    assert sizes(work) == [MIB, 2 * MIB, 4 * MIB]
    assert [device["peak_bytes"] for device in work.json("summary")["devices"]] == [4 * MIB]
    assert_clean(work)
    work.trace(program, **intel)
    finding = only(work.json("leaks", status=1), "unfreed")
    assert (finding["bytes"], finding["call"], top(finding)["line"]) == (4 * MIB, "clDeviceMemAllocINTEL", 12)
    assert "clMemFreeINTEL" in " ".join(finding["advice"])
    work.trace(program, GPUTRACE_DEVICE_MEMORY=3 * MIB, status=4, **intel)


def test_the_other_tests_still_get_pocl(work):
    assert work.run(PYTHON, CLIENTS / "ctypes_opencl.py", "clean").stdout == "Portable Computing Language\n"


CLIENT = """#include <cuda.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#ifdef LINKED
#define FIND(name) name
#else
#define FIND(name) ((__typeof__(name) *)dlsym(driver, #name))
#endif
static void *driver;
static CUdeviceptr first, second;
static __typeof__(cuMemFree_v2) *release;
static void callback(void *block) { release((CUdeviceptr)block); }
static void handler(int signal) { release(second); }
int main(void) {
    driver = dlopen("./libcuda.so.1", RTLD_LAZY);
    release = FIND(cuMemFree_v2);
    signal(SIGUSR1, handler);
    FIND(cuInit)(0);
    FIND(cuMemAllocManaged)(&first, 1000, 0);
    FIND(cuMemAlloc_v2)(&second, 2000);
    FIND(cuLaunchHostFunc)(NULL, callback, (void *)first);
    FIND(cuStreamSynchronize)(NULL);
    printf("%d %d", *(int *)dlsym(driver, "allocations"), *(int *)dlsym(driver, "frees"));
}"""


def build_driver(work, *flags):
    source = ROOT / "tests/programs/self_calling_driver.c"
    command = "cc -D_GNU_SOURCE -O2 -shared -fPIC -Wl,-soname,libcuda.so.1 -o libcuda.so.1".split()
    work.run(*command, source, *flags, status=0)


@pytest.mark.parametrize("binding", ["-Wl,-z,lazy", "-Wl,-z,now,-z,relro"])
@pytest.mark.parametrize("route", [["-DLINKED", "libcuda.so.1"], []], ids=["linked", "dlsym"])
def test_a_drivers_calls_to_itself_are_not_the_programs(work, route, binding):
    """Both frees are tail calls from within a wrapped call: one by a callback, and one by a handler."""
    build_driver(work, binding)
    result = work.trace(work.compile("app", CLIENT, "-O2", *route), LD_LIBRARY_PATH=".")
    assert result.stdout == "7 3" and result.stderr == ""
    assert [(event["call"], event["bytes"]) for event in work.events() if event["event"] != "heartbeat"] == [
        ("cuMemAllocManaged", 1000),
        ("cuMemAlloc", 2000),
        ("cuMemFree", None),
        ("cuMemFree", None),
    ]
    assert work.json("check", status=0)["findings"] == []


RUNTIME = """#include <cuda.h>
#include <signal.h>
int cudaMalloc(CUdeviceptr *block, size_t size) { raise(SIGUSR1); return cuMemAlloc(block, size); }"""
INTERRUPTED = """#include <signal.h>
#include "blocks.h"
int cudaMalloc(CUdeviceptr *, size_t);
static CUdeviceptr block;
static void handler(int signal) { cuMemFree(block); }
int main(void) {
    use_device(0);
    block = ALLOCATE(1000);
    signal(SIGUSR1, handler);
    return cudaMalloc(&block, 2000) || cuMemFree(block);
}"""


def test_a_handlers_driver_call_in_the_middle_of_a_runtime_call_is_the_programs(work):
    runtime = work.compile("libcudart.so", RUNTIME, "-O2", "-shared", "-fPIC")
    work.trace(work.compile("app", INTERRUPTED, "-O2", runtime))
    calls = [event["call"] for event in work.events()]
    assert calls[1:] == ["cuMemAlloc", "cuMemFree", "cudaMalloc", "cuMemFree"]
    assert_clean(work)


def test_a_driver_that_calls_itself_before_the_program_has_looked_anything_up(work):
    build_driver(work, "-fno-optimize-sibling-calls")
    script = """from ctypes import *
driver = CDLL("./libcuda.so.1")
driver.cuInit(0)
driver.cuMemAlloc_v2(byref(c_uint64()), c_size_t(1000))
print(c_int.in_dll(driver, "allocations").value)"""
    assert work.trace(PYTHON, "-c", script).stdout == "2\n"
    assert sizes(work) == [1000]
