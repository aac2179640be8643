"""PyTorch's pool on ROCm and AMD's libraries, as stand-ins with the real names. Their wheels need a GPU."""

import re

import pytest

from harness import MIB, kinds, only, top
from hip_harness import line_in

REPORT_USAGE = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
REPORT_FAILURE = "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"
C10 = f"void {REPORT_USAGE}(void) {{}}\nvoid {REPORT_FAILURE}(void) {{}}"

# One slab of 64 slots. A tensor takes a run of them.
C10_HIP = f"""void {REPORT_USAGE}(void *block, long bytes, size_t used, size_t reserved, short device);
void {REPORT_FAILURE}(long bytes, size_t used, size_t reserved, short device);
static char *slab, sizes[64];
static size_t used;
void *tensor_make(int slots)
{{
    if (!slab)
        OK(hipMalloc((void **)&slab, 64 * MIB));
    for (int at = 0, run = 0; at < 64; at += sizes[at] ?: 1) {{
        run = sizes[at] ? 0 : run + 1;
        if (run < slots)
            continue;
        at -= slots - 1;
        sizes[at] = slots;
        {REPORT_USAGE}(slab + at * MIB, slots * MIB, used += slots * MIB, 64 * MIB, DEVICE_TYPE | 1 << 8);
        return slab + at * MIB;
    }}
    void *more;
    hipMalloc(&more, slots * MIB);
    {REPORT_FAILURE}(slots * MIB, used, 64 * MIB, DEVICE_TYPE | 1 << 8);
    return NULL;
}}
void tensor_drop(char *tensor)
{{
    long bytes = sizes[(tensor - slab) / MIB] * MIB;
    sizes[(tensor - slab) / MIB] = 0;
    {REPORT_USAGE}(tensor, -bytes, used -= bytes, 64 * MIB, DEVICE_TYPE | 1 << 8);
}}"""

TRAINING = """#include <cuda.h>
#include <string.h>
void *tensor_make(int slots), tensor_drop(void *tensor);
int main(int count, char **words)
{
    void *tensors[64];
    CUcontext context;
    if (strstr(words[1], "beside-cuda") && (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0)))
        return 9;
    OK(hipSetDevice(1));
    if (strstr(words[1], "fragment")) {
        for (int i = 0; i < 64; i++)
            tensors[i] = tensor_make(1);
        for (int i = 0; i < 64; i++)
            if (i % 8)
                tensor_drop(tensors[i]);
        return !tensor_make(16);
    }
    for (int step = 0; step < 60; step++) {
        void *loss = tensor_make(1); /* the leak */
        tensor_drop(tensor_make(2));
        if (strstr(words[1], "fixed"))
            tensor_drop(loss);
    }
}"""


def build_training(hip, device_type):
    c10 = hip.build("libc10.so", C10, "-shared", "-fPIC")
    c10_hip = hip.build("libc10_hip.so", C10_HIP, "-shared", "-fPIC", f"-DDEVICE_TYPE={device_type}", c10)
    return hip.build("train", TRAINING, c10_hip)


# PyTorch 2.0's own hipify turns the allocator's DeviceType::CUDA into HIP, and that of 2.11 leaves it.
@pytest.mark.parametrize("device_type", [6, 1], ids=["torch-2.0", "torch-2.11"])
@pytest.mark.parametrize("company", ["alone", "beside-cuda"])
def test_a_leak_of_tensors_on_rocm_fails_on_its_line(hip, device_type, company):
    program = build_training(hip, device_type)
    hip.trace(program, company)
    leak = only(hip.json("check", status=1), "growing")
    assert (leak["bytes"], leak["devices"], top(leak)["line"]) == (
        60 * MIB,
        ["hip:1"],
        line_in(TRAINING, "the leak"),
    )
    summary = hip.json("summary")
    assert [(pool["name"], pool["peak_reserved_bytes"]) for pool in summary["pools"]] == [
        ("PyTorch", 64 * MIB)
    ]
    assert any(device["id"].startswith("cuda") for device in summary["devices"]) == (company == "beside-cuda")
    hip.trace(program, f"{company},fixed")
    assert kinds(hip.json("check", status=0), failing=True) == []


def test_the_switches_in_the_advice_are_those_of_rocm(hip):
    program = build_training(hip, 6)
    hip.trace(program, "fragment", status=1, SIM_CUDA_MEMORY=70 * MIB)
    assert "PYTORCH_HIP_ALLOC_CONF=expandable_segments" in hip.report("oom").stdout
    hip.trace(
        program,
        "fragment",
        status=1,
        SIM_CUDA_MEMORY=70 * MIB,
        PYTORCH_HIP_ALLOC_CONF="expandable_segments:True",
    )
    assert "ALLOC_CONF" not in hip.report("oom").stdout
    hip.trace(program, "fixed", GPUTRACE_POOLS=0)
    assert "PYTORCH_NO_HIP_MEMORY_CACHING=1" in hip.report("leaks", status=0).stdout


HANDLES = """int CREATE(void **handle), DESTROY(void *handle);
int main(int count, char **words)
{
    for (int request = 0; request < 60; request++) {
        void *handle, *scratch;
        OK(CREATE(&handle)); /* the leak */
        OK(hipMalloc(&scratch, MIB));
        OK(hipFree(scratch));
        if (count > 1)
            OK(DESTROY(handle));
    }
}"""


@pytest.mark.parametrize(
    "library, create, destroy, noun",
    [
        ("libhipblas.so", "hipblasCreate", "hipblasDestroy", "hipBLAS handle"),
        ("libhipblaslt.so", "hipblasLtCreate", "hipblasLtDestroy", "hipBLASLt handle"),
        ("librocblas.so", "rocblas_create_handle", "rocblas_destroy_handle", "rocBLAS handle"),
        ("libMIOpen.so", "miopenCreate", "miopenDestroy", "MIOpen handle"),
        ("librccl.so", "ncclCommInitRank", "ncclCommDestroy", "RCCL communicator"),
        ("libhipfft.so", "hipfftPlan1d", "hipfftDestroy", "hipFFT plan"),
    ],
)
def test_a_librarys_handles_are_named_with_their_destroy_function(hip, library, create, destroy, noun):
    names = f"-DCREATE={create}", f"-DDESTROY={destroy}"
    stand_in = hip.build(
        library,
        """int CREATE(void **handle) { return hipMalloc(handle, 32 * MIB); }
                                     int DESTROY(void *handle) { return hipFree(handle); }""",
        "-shared",
        "-fPIC",
        *names,
    )
    program = hip.build("handles", HANDLES, *names, stand_in)
    hip.trace(program)
    (leak,) = [finding for finding in hip.json("check", status=1)["findings"] if finding["fails"]]
    assert top(leak)["line"] == line_in(HANDLES, "the leak")
    assert re.search(f"{noun}.* {destroy}", " ".join(leak["advice"]))
    hip.trace(program, "fixed")
    assert kinds(hip.json("check", status=0), failing=True) == []
