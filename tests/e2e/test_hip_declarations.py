"""The shim's rows against AMD's headers, bindings and real runtimes, which load without a GPU."""

import re
from pathlib import Path

import pytest

from harness import PYTHON, ROOT, SHIM, kinds, missing
from hip_harness import HEADER

ROW = re.compile(r'^HIP\((\w+), \w+, "([\w.]+)",\s*\w+,\s*([^)]*)\)', re.MULTILINE)
ROWS = {
    symbol: (version, types)
    for symbol, version, types in ROW.findall((ROOT / "shim/apis/hip/symbols.def").read_text())
}

# Every function of AMD's that seems to create something is either in symbols.def or here.
LEFT_OUT = {
    "belongs to a graph, and goes with it": r"hip(Drv)?GraphAdd\w*Node\w*",
    "finds something that exists already": r"\w+Get\w*|hipGraphNodeFindInClone|hipLibraryEnumerateKernels",
    "only names a device, and holds nothing": r"hipCtx(Create|PopCurrent)|hipDevicePrimaryCtxRetain",
    "counts references on the host": r"hipUserObject(Create|Retain)|hipGraphRetainUserObject",
    "only registers a callback": r"hipRegister(Api|Activity)Callback",
    "describes something, and has no destroy function": r"hipCreateChannelDesc|hipDevResourceGenerateDesc",
}


def bindings():
    """The declarations that AMD generates from its newest header, by name."""
    found = list((ROOT / ".venv").glob("lib/python3*/site-packages/rocm/bindings/cyhip.pxd")) or missing(
        "hip-python"
    )
    return dict(re.findall(r"^cdef \w+ (hip\w+)\((.*)\)", found[0].read_text(), re.MULTILINE))


def declarations():
    text = re.sub(r"/\*.*?\*/|//[^\n]*", "", HEADER.read_text(), flags=re.DOTALL)
    return {**dict(re.findall(r"^hipError_t\s+(hip\w+)\s*\(([^)]*)", text, re.MULTILINE)), **bindings()}


def test_each_function_that_creates_something_is_followed_or_left_out_for_a_reason(hip):
    """Goes by a function's name, or by its first parameter being a place for a new opaque handle."""
    verbs = "Create|[aA]lloc|Load|Import|Register|Open|Reserve|Instantiate|Clone|Retain|EndCapture"
    handles = "Stream|Event|Module|Library|Graph|GraphExec|GraphNode|MemPool|Array|Ctx|Kernel|DevResourceDesc"
    creating = {
        name
        for name, parameters in declarations().items()
        if re.search(verbs, name) or re.match(rf"\s*hip({handles})_t\s*\*", parameters)
    }
    assert {"hipMalloc", "hipHostMalloc", "hipLibraryLoadData", "hipGraphicsGLRegisterBuffer"} <= creating
    others = creating - set(ROWS)
    assert {name for name in others if not re.fullmatch("|".join(LEFT_OUT.values()), name)} == set()
    assert [
        why for why, names in LEFT_OUT.items() if not any(re.fullmatch(names, name) for name in others)
    ] == []


def test_each_row_has_the_parameters_of_amds_newest_bindings():
    """tests/abi/hip_abi.cpp is stricter, and lacks the functions that came after Debian's headers."""

    def widths(parameters, narrow):
        return [
            "*" not in text and bool(re.match(narrow, text.strip()))
            for text in parameters.split(",")
            if text.strip() not in ("", "cuda_nothing")
        ]

    theirs = bindings()
    narrow = r"(int|unsigned int|uint32_t|hip\w+(Type|Mode|Attr)|hipLimit_t) "
    compared = [symbol for symbol in ROWS if symbol in theirs]
    assert {symbol: widths(ROWS[symbol][1], r"(int|unsigned|uint32_t)$") for symbol in compared} == {
        symbol: widths(theirs[symbol], narrow) for symbol in compared
    }
    assert set(ROWS) - set(compared) == {
        "hipGetDevicePropertiesR0000",
        "hipGetDevicePropertiesR0600",
        "hipGraphicsGLRegisterBuffer",
        "hipGraphicsGLRegisterImage",
    }


@pytest.fixture(params=["debian", "conda-forge"])
def real_runtime(request):
    if request.param == "debian":
        found = list(Path("/usr/lib").glob("*/libamdhip64.so"))
    else:
        found = list((ROOT / ".venv/hip-runtimes").glob("*/lib/libamdhip64.so"))
    return found[0] if found else missing(f"{request.param}'s libamdhip64")


def versions_in(work, library):
    return set(
        re.findall(
            r" (hip\w+)@@?(hip_[\d.]+)", work.run("nm", "-D", "--defined-only", library, status=0).stdout
        )
    )


def test_each_export_has_the_version_that_the_real_runtime_gives_it(hip, real_runtime):
    theirs = {(symbol, version) for symbol, version in versions_in(hip, real_runtime) if symbol in ROWS}
    assert len(theirs) > 90
    assert theirs <= versions_in(hip, SHIM)


WITHOUT_DEVICE = """#include <dlfcn.h>
int main(int count, char **words)
{
    hipError_t (*looked_up)(void **, size_t) = dlsym(RTLD_DEFAULT, "hipMalloc");
    void *block = &count;
    hipStream_t stream;
    size_t bytes;
    if (count > 1)
        SHOW(hipMallocAsync(&block, MIB, NULL));
    SHOW(hipMalloc(&block, MIB));
    SHOW(looked_up(&block, MIB));
    SHOW(hipHostMalloc(&block, MIB, 0));
    SHOW(hipStreamCreate(&stream));
    SHOW(hipMemGetInfo(&bytes, &bytes));
    SHOW(hipSetDevice(0));
    SHOW(hipFree(NULL));
    SHOW(hipDeviceSynchronize());
    SHOW(hipDeviceReset());
    return block != &count;
}"""


@pytest.mark.parametrize("first", [[], ["stream-ordered"]], ids=["linear", "stream-ordered"])
def test_the_real_runtime_without_a_device_answers_as_it_does_untraced(hip, real_runtime, first):
    hidden = {"LD_LIBRARY_PATH": None, "HIP_VISIBLE_DEVICES": "-1"}
    program = hip.build("probe", WITHOUT_DEVICE, runtime=real_runtime)
    plain = hip.run(program, *first, status=0, **hidden).stdout
    assert re.match("10[01] ", plain)
    for variables in {}, {"GPUTRACE_DEVICE_MEMORY": "1G"}:
        assert hip.trace(program, *first, **hidden, **variables).stdout == plain
        summary = hip.json("summary")
        assert (summary["totals"]["failures"], summary["devices"]) == (3 + len(first), [])
        assert kinds(hip.json("check", status=3), failing=True) == []


def test_hip_python_on_the_real_runtime_without_a_device(hip, real_runtime):
    bindings()
    (hip.path / "lib").symlink_to(real_runtime.parent)
    command = PYTHON, "-c", "from hip import hip; print(hip.hipMalloc(64)[0], hip.hipGetLastError())"
    variables = {"ROCM_PATH": hip.path, "LD_LIBRARY_PATH": None, "HIP_VISIBLE_DEVICES": "-1"}
    assert hip.trace(*command, **variables).stdout == hip.run(*command, status=0, **variables).stdout
    assert hip.totals()["failures"] == 1
