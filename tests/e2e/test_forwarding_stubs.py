"""A library bound to a stub that reaches the driver through the shim is seen, and so is no bypass."""

import pytest

from harness import PROGRAMS, only

DRIVER = PROGRAMS / "libcounter_driver.so"

# As in TensorFlow, the stub opens the driver at its first call.
STUB = f"""#include <dlfcn.h>
#include <stddef.h>
int cuMemAlloc_v2(void *block, size_t size)
{{
    int (*real)(void *, size_t) = dlsym(dlopen("{DRIVER}", RTLD_NOW), "cuMemAlloc_v2");
    return real(block, size);
}}
"""
# Like NVIDIA's libraries this one uses dlsym, but it does the work itself.
IMPLEMENTATION = """#include <dlfcn.h>
#include <stddef.h>
int cuMemAlloc_v2(size_t *block, size_t size) { *block = 4096; return !dlsym(RTLD_DEFAULT, "puts"); }
"""
USER = """#include <stddef.h>
int cuMemAlloc_v2(void *block, size_t size);
int use(void) { size_t block; return cuMemAlloc_v2(&block, 1000); }
"""
# Each argument is a library to open, after "=" with RTLD_DEEPBIND, or the word "use" to call the last one.
HOST = f"""#include <dlfcn.h>
#include "scenario.h"
int main(int argc, char **argv)
{{
    void *library = NULL;
    size_t block;
    for (char **word = argv + 1; *word; word++)
        if (strcmp(*word, "use") == 0)
            EXPECT(((int (*)(void))dlsym(library, "use"))() == 0);
        else
            library = dlopen(*word + (**word == '='), RTLD_NOW | (**word == '=' ? RTLD_DEEPBIND : 0));
    return ((int (*)(void *, size_t))dlsym(dlopen("{DRIVER}", RTLD_NOW), "cuMemAlloc_v2"))(&block, 1);
}}
"""


def trace(work, definer, version, *steps):
    flags = ["-shared", "-fPIC"]
    (work.path / "versions").write_text(f"{version} {{ global: *; }};")
    work.compile("definer.so", definer, *flags, *(["-Wl,--version-script=versions"] if version else []))
    work.compile("user.so", USER, *flags, "./definer.so")
    return work.trace(work.compile("host", HOST), *steps)


@pytest.mark.parametrize(
    "version, steps, seen",
    [
        ("tensorflow", ["./user.so", "use"], 1001),
        ("tensorflow", ["./user.so"], 1),
        (None, ["./definer.so", "=./user.so", "use"], 1001),
    ],
)
def test_a_stub_that_comes_through_the_shim_is_no_bypass(work, version, steps, seen):
    assert trace(work, STUB, version, *steps).stderr == ""
    assert work.totals()["allocated_bytes"] == seen
    work.report("leaks", "--max-bytes", seen, status=0)


@pytest.mark.parametrize(
    "definer, version, steps, culprit",
    [
        (STUB, "tensorflow", ["=./user.so", "use"], "user.so"),
        (IMPLEMENTATION, None, ["./definer.so", "=./user.so", "use"], "user.so"),
        (IMPLEMENTATION, "libcudart.so.99", ["./user.so", "use"], "user.so"),
        (STUB, "tensorflow", ["./user.so", f"={PROGRAMS}/libplugin_first.so"], "libplugin_first.so"),
    ],
    ids=["deeply bound stub", "deeply bound caller", "unknown release", "bypass beside a stub"],
)
def test_a_real_bypass_is_still_caught(work, definer, version, steps, culprit):
    assert f"{culprit} is bound straight" in trace(work, definer, version, *steps).stderr
    assert only(work.json("leaks"), "unfreed")["bytes"] == 1
    work.report("leaks", "--max-bytes", 1, status=3)


# The stub's first use needs the loader's lock, which the constructor holds while it waits.
QUESTION_STUB = """#include <dlfcn.h>
#define STUB(name) int name(void *first, void *second) \\
    { return ((int (*)(void *, void *))dlsym(dlopen("libcuda.so.1", RTLD_NOW), #name))(first, second); }
STUB(cuCtxGetCurrent) STUB(cuCtxGetDevice) STUB(cuDeviceGetCount) STUB(cuMemAlloc_v2)
"""
WAITING_USER = """#include <cuda.h>
#include "scenario.h"
static void *allocate(void *unused)
{
    CUcontext context;
    CUdeviceptr block;
    EXPECT(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context));
    EXPECT(!cuMemAlloc(&block, 1000));
    return NULL;
}
__attribute__((constructor)) static void start(void) { run_threads(1, allocate); }
"""
OPENER = """#include <dlfcn.h>
int main(void) { return !dlopen("./stub.so", RTLD_NOW) || !dlopen("./waiting.so", RTLD_NOW); }
"""


def test_no_call_is_sent_to_a_stub_that_the_program_would_not_have_called(work):
    (work.path / "versions").write_text("tensorflow { global: *; };")
    work.compile("stub.so", QUESTION_STUB, "-shared", "-fPIC", "-Wl,--version-script=versions")
    work.compile("waiting.so", WAITING_USER, "-shared", "-fPIC")
    opener = work.compile("opener", OPENER)
    work.run(opener, status=0)
    work.trace(opener, timeout=10)
    assert work.totals()["allocated_bytes"] == 1000
