"""Ranges from NVTX, ROCTx and gputrace.h in real programs, against arithmetic."""

import shutil

import pytest

from harness import GPUTRACE, KIB, MIB, PYTHON, ROOT, SHIM, kinds, missing, only
from ranged import figures

VARIABLE = "NVTX_INJECTION64_PATH"
PRELUDE = """#include <cuda.h>
#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
static CUcontext context;
static void open_device(void) { cuInit(0); cuDevicePrimaryCtxRetain(&context, 0); cuCtxSetCurrent(context); }
static CUdeviceptr take(size_t kib) { CUdeviceptr at; if (cuMemAlloc(&at, kib << 10)) abort(); return at; }
"""
NVTX = PRELUDE + "#include <nvtx3/nvToolsExt.h>\n"

# It begins before the first GPU call, and a thread ends a range that another began.
WORK = """
static void *finish(void *id) { cuCtxSetCurrent(context); cuMemFree(take(500));
    END(*(uint64_t *)id); return 0; }
int main(void) {
    CUdeviceptr kept[5];
    pthread_t thread;
    PUSH("main");
    PUSH("parse"); POP();
    uint64_t job = START("job");
    open_device();
    for (int i = 0; i < 5; i++) {
        PUSH("load");
        kept[i] = take(10);
        PUSH("convert"); cuMemFree(take(100 + i)); POP();
        POP();
    }
    pthread_create(&thread, 0, finish, &job);
    pthread_join(thread, 0);
    for (int i = 0; i < 5; i++)
        cuMemFree(kept[i]);
    errno = EDOM;
    POP();
    return errno != EDOM;
}"""
FIGURES = {"main": (1, 10, 154 * KIB, 0), "parse": (1, 0, 0, 0), "job": (1, 11, 550 * KIB, 50 * KIB),
           "load": (5, 10, 114 * KIB, 50 * KIB), "convert": (5, 5, 104 * KIB, 0)}

ATTRIBUTES = """#define WITH(type, field, value) (&(nvtxEventAttributes_t){.version = NVTX_VERSION, \\
    .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE, .messageType = NVTX_MESSAGE_TYPE_##type, .message.field = value})
#define DOMAIN nvtxDomainCreateA("library")
#define REGISTERED(x) WITH(REGISTERED, registered, nvtxDomainRegisterStringA(DOMAIN, x))
"""
# What PUSH(x), POP(), START(x) and END(x) stand for.
FORMS = {
    "narrow": ("nvtxRangePushA(x)", "nvtxRangePop()", "nvtxRangeStartA(x)", "nvtxRangeEnd(x)"),
    "wide": ("nvtxRangePushW(L##x)", "nvtxRangePop()", "nvtxRangeStartW(L##x)", "nvtxRangeEnd(x)"),
    "attributes": ("nvtxRangePushEx(WITH(ASCII, ascii, x))", "nvtxRangePop()",
                   "nvtxRangeStartEx(WITH(UNICODE, unicode, L##x))", "nvtxRangeEnd(x)"),
    "domain": ("nvtxDomainRangePushEx(DOMAIN, REGISTERED(x))",
               'nvtxDomainRangePop(nvtxDomainCreateW(L"library"))',
               "nvtxDomainRangeStartEx(DOMAIN, "
               "WITH(REGISTERED, registered, nvtxDomainRegisterStringW(0, L##x)))",
               "nvtxDomainRangeEnd(DOMAIN, x)"),
    "payload": ("nvtxDomainRangePushEx(DOMAIN, REGISTERED(x))", "nvtxRangePopPayload(DOMAIN, 0, 0)",
                "nvtxDomainRangeStartEx(DOMAIN, REGISTERED(x))", "nvtxRangeEndPayload(DOMAIN, x, 0, 0)"),
    "own": ("gputrace_range_push(x)", "gputrace_range_pop()", "gputrace_range_start(x)",
            "gputrace_range_end(x)"),
    "roctx": ("roctxRangePushA(x)", "roctxRangePop()", "roctxRangeStartA(x)", "roctxRangeStop(x)"),
}


def source(form, header):
    macros = zip(("PUSH(x)", "POP()", "START(x)", "END(x)"), FORMS[form])
    return PRELUDE + header + "\n" + "".join(f"#define {name} {text}\n" for name, text in macros) + WORK


def table(work):
    document = work.json("ranges", status=0)
    assert document["warnings"] == []
    return figures(document)


def test_the_declarations_match_nvidias_header(work):
    work.run("cc", "-fsyntax-only", f"-I{ROOT}/shim", "-isystem", ROOT / ".venv/cuda/include",
             ROOT / "tests/abi/nvtx_abi.c", status=0)


@pytest.mark.parametrize("form", ["narrow", "wide", "attributes", "domain"])
def test_nvtx_from_the_header(work, form):
    work.trace(work.compile("program", source(form, "#include <nvtx3/nvToolsExt.h>\n" + ATTRIBUTES)))
    assert table(work) == FIGURES


def test_ranges_that_end_with_a_payload_as_nccls_do(work):
    header = "#include <nvtx3/nvToolsExtPayload.h>\n" + ATTRIBUTES
    work.trace(work.compile("program", source("payload", header)))
    assert table(work) == FIGURES


def test_a_range_that_begins_with_a_payload_does_not_end_the_one_around_it(work):
    work.trace(work.compile("program", PRELUDE + """#include <nvtx3/nvToolsExtPayload.h>
        int main(void) {
            open_device();
            nvtxRangePushA("outer");
            nvtxRangePushPayload(0, 0, 0);
            nvtxRangePop();
            nvtxRangeEnd(nvtxRangeStartPayload(0, 0, 0));
            cuMemFree(take(10));
            nvtxRangePop();
        }"""))
    assert table(work)["outer"] == (1, 1, 10 * KIB, 0)


@pytest.mark.parametrize("form", ["narrow", "domain"])
def test_nvtx_from_the_old_library(work, form):
    folder = next(ROOT.glob(".venv/lib/*/site-packages/nvidia/nvtx"), None) or missing("nvidia-nvtx-cu12")
    program = work.compile("program", source(form, "#include <nvToolsExt.h>\n" + ATTRIBUTES),
                           f"-I{folder}/include", folder / "lib/libnvToolsExt.so.1",
                           f"-Wl,-rpath,{folder}/lib")
    work.run(GPUTRACE, "run", "--", program, status=0)
    assert table(work) == FIGURES


def test_gputraces_own_header(work):
    program = work.compile("program", source("own", "#include <gputrace.h>"))
    work.run(program, status=0)
    work.trace(program)
    assert table(work) == FIGURES


def test_nvidias_python_package(work):
    (work.path / "script.py").write_text("""
import nvtx
from cuda.bindings import driver

@nvtx.annotate(domain="model", color="red")
def forward(size):
    driver.cuMemFree(driver.cuMemAlloc(size)[1])

with nvtx.annotate("set-up"):
    driver.cuInit(0)
    driver.cuCtxSetCurrent(driver.cuDevicePrimaryCtxRetain(0)[1])
    driver.cuMemAlloc(64 << 20)
epoch = nvtx.start_range("epoch \\u00e9")
for step in range(1, 21):
    nvtx.push_range("step", payload=step)
    forward(step << 20)
    driver.cuMemAlloc(1 << 20)
    nvtx.pop_range()
nvtx.end_range(epoch)
""")
    work.trace(PYTHON, "script.py")
    assert table(work) == {"set-up": (1, 1, 64 * MIB, 64 * MIB), "epoch \u00e9": (1, 40, 39 * MIB, 20 * MIB),
                           "step": (20, 40, 20 * MIB, 20 * MIB), "forward": (20, 20, 20 * MIB, 0)}
    assert [part["path"] for part in only(work.json("leaks"), "growing")["ranges"]] == ["epoch \u00e9 > step"]


def test_each_domain_has_its_own_stack_and_odd_names_are_survived(work):
    work.trace(work.compile("program", NVTX + ATTRIBUTES + r"""int main(void) {
        static char endless[100000] = {[0 ... 99998] = 'x'};
        open_device();
        nvtxRangePushW(L"caf\u00e9 \u20ac \U0001F600");
        nvtxDomainRangePushEx(DOMAIN, REGISTERED("inner"));
        take(1);
        nvtxRangePop();
        take(2);
        nvtxDomainRangePop(DOMAIN);
        nvtxRangePushA(NULL); nvtxRangePushW(NULL); nvtxRangePushEx(NULL); nvtxRangePushA(endless);
        nvtxRangePushEx(&(nvtxEventAttributes_t){0});
        for (int i = 0; i < 5; i++)
            nvtxRangePop();
        nvtxRangeEnd(0);
    }"""))
    assert table(work) == {"caf\u00e9 \u20ac \U0001F600": (1, 1, KIB, KIB), "inner": (1, 2, 3 * KIB, 3 * KIB),
                           "": (4, 0, 0, 0), "x" * 1000: (1, 0, 0, 0)}


def test_a_range_popped_twice_or_never(work):
    work.trace(work.compile("program", NVTX + """int main(void) {
        open_device();
        nvtxRangePushA("twice"); nvtxRangePop(); nvtxRangePop();
        nvtxRangePushA("never"); cuMemFree(take(1));
    }"""))
    document = work.json("ranges")
    assert figures(document) == {"twice": (1, 0, 0, 0), "never": (1, 1, KIB, 0)}
    assert len(document["warnings"]) == 2 and work.json("check", status=0)["warnings"] == document["warnings"]


CPU_ONLY = NVTX + """int main(int count, char **arguments) {
    char name[32];
    for (int i = 0; i < 300000; i++) {
        sprintf(name, "item %d", i % 50000);
        nvtxRangeEnd(nvtxRangeStartA(name));
        nvtxRangePushA(name); nvtxRangePop();
    }
    printf("%d ", nvtxRangePushA("late"));
    if (count > 1) { open_device(); take(1); }
    printf("%d %d", nvtxRangePop(), nvtxDomainCreateA("TSL") != NULL);
}"""


def test_ranges_alone_start_no_trace_and_a_late_device_still_finds_the_open_one(work):
    program = work.compile("program", CPU_ONLY)
    before, alone = work.files(), work.run(program, status=0)
    traced = work.trace(program, GPUTRACE_QUIET=None)
    assert (traced.stdout, traced.stderr, work.files()) == (alone.stdout, "", before)
    work.trace(program, "with a device")
    assert table(work)["late"] == (1, 1, KIB, KIB)


def test_numbered_names_are_bounded(work):
    work.trace(work.compile("program", NVTX + """int main(void) {
        char name[32];
        open_device();
        for (int i = 0; i < 260000; i++) { sprintf(name, "%d", i); nvtxRangePushA(name); nvtxRangePop(); }
    }"""))
    rows = table(work)
    assert len(rows) == 250_001 and rows["(too many names)"] == (10_000, 0, 0, 0)


def test_threads_and_forked_children_keep_what_they_began_before_the_device(work):
    work.trace(work.compile("program", NVTX + """
        static pthread_barrier_t all_begun;
        static void *serve(void *size) {
            nvtxRangePushA("serve");
            pthread_barrier_wait(&all_begun);
            cuInit(0);
            CUcontext own; cuDevicePrimaryCtxRetain(&own, 0); cuCtxSetCurrent(own);
            take((size_t)size);
            nvtxRangePop();
            return 0;
        }
        int main(void) {
            pthread_t threads[8];
            nvtxRangePushA("parse"); nvtxRangePop();
            nvtxRangePushA("worker");
            if (fork() == 0) { open_device(); take(100); nvtxRangePop(); return 0; }
            wait(NULL);
            nvtxRangePop();
            pthread_barrier_init(&all_begun, 0, 8);
            for (size_t i = 0; i < 8; i++) pthread_create(&threads[i], 0, serve, (void *)(i + 1));
            for (size_t i = 0; i < 8; i++) pthread_join(threads[i], 0);
        }"""))
    assert table(work) == {"parse": (1, 0, 0, 0), "worker": (2, 1, 100 * KIB, 100 * KIB),
                           "serve": (8, 8, 8 * KIB, 36 * KIB)}


def test_a_librarys_ranges_around_each_layer_change_no_verdict(work):
    program = work.compile("program", NVTX + """static CUdeviceptr layers[300];
        static void unload(void) { for (int i = 0; i < 300; i++) cuMemFree(layers[i]); }
        int main(void) {
            open_device();
            atexit(unload);
            for (int i = 0; i < 300; i++) { nvtxRangePushA("copy"); layers[i] = take(999); nvtxRangePop(); }
            cuMemFree(take(1));
        }""")
    work.trace(program, GPUTRACE_RANGES="0")
    assert table(work) == {}
    without = kinds(work.json("check", status=0))
    work.trace(program)
    assert table(work)["copy"][0] == 300 and kinds(work.json("check", status=0)) == without


def test_a_pop_on_the_way_out_of_a_failure_is_no_recovery(work):
    work.trace(work.compile("program", NVTX + """int main(void) {
        CUdeviceptr block;
        open_device();
        nvtxRangePushA("validate");
        cuMemAlloc(&block, 1ULL << 45);
        nvtxRangePop();
        abort();
    }"""), status=-6)
    assert only(work.json("oom", status=1), "fatal")["ranges"][0]["name"] == "validate"


TOOL = """#include <stdio.h>
int InitializeInjectionNvtx2(void *table) { return puts("the other tool") > 0; }"""
ONE_RANGE = NVTX + """int main(void) {
    open_device(); nvtxRangePushA("one"); cuMemFree(take(1)); nvtxRangePop();
    printf("%d", nvtxDomainCreateA("any") != NULL);
}"""


@pytest.mark.parametrize("launcher", [[GPUTRACE, "run", "--"], ["env", f"LD_PRELOAD={SHIM}"]])
def test_another_tools_variable_is_left_alone(work, launcher):
    tool = work.compile("tool.so", TOOL, "-shared", "-fPIC")
    result = work.run(*launcher, work.compile("program", ONE_RANGE), status=0, **{VARIABLE: tool})
    assert result.stdout == "the other tool\n0" and table(work) == {}


@pytest.mark.parametrize("is_installed", [False, True])
def test_a_child_that_drops_the_preload_runs_as_without_us(work, is_installed):
    program = work.compile("program", ONE_RANGE)
    if is_installed:
        shutil.copy(SHIM, work.path)
    before, folders = work.files(), f"{work.environment()['LD_LIBRARY_PATH']}:{work.path}"
    result = work.trace("env", "-u", "LD_PRELOAD", "sh", "-c", f'test "${VARIABLE}" && {program}',
                        LD_LIBRARY_PATH=folders, GPUTRACE_QUIET=None)
    assert (result.stdout, result.stderr, work.files()) == ("0", "", before)


def test_the_launcher_reaches_a_librarys_constructor(work):
    library = work.compile("libearly.so", NVTX + """__attribute__((constructor)) static void load(void) {
        nvtxRangePushA("constructor"); open_device(); take(3); nvtxRangePop();
    }""", "-shared", "-fPIC")
    program = work.compile("program", "int main(void) {}", "-Wl,--no-as-needed", library)
    work.run(GPUTRACE, "run", "--", program, status=0)
    assert table(work) == {"constructor": (1, 1, 3 * KIB, 3 * KIB)}


ROCTX_HEADER = """#include <stdint.h>
int roctxRangePushA(const char *); int roctxRangePop(void);
uint64_t roctxRangeStartA(const char *); void roctxRangeStop(uint64_t);
"""
ROCTX = ROCTX_HEADER + """#include <stdio.h>
static int depth;
int roctxRangePushA(const char *text) { printf("push %s\\n", text); return depth++; }
int roctxRangePop(void) { puts("pop"); return --depth; }
uint64_t roctxRangeStartA(const char *text) { printf("start %s\\n", text); return 41; }
void roctxRangeStop(uint64_t id) { printf("stop %d\\n", (int)id); }
"""


def roctx_library(work, name):
    """A stand-in that prints its calls. As with AMD's two, only libroctx64 has a symbol version."""
    (work.path / "versions").write_text(("ROCTX_4.1" if name == "libroctx64.so.4" else "") + "{ roctx*; };")
    return work.compile(name, ROCTX, "-shared", "-fPIC", "-Wl,--version-script=versions")


@pytest.mark.parametrize("name", ["libroctx64.so.4", "librocprofiler-sdk-roctx.so.1"])
def test_roctx_is_recorded_and_forwarded(work, name):
    program = work.compile("program", source("roctx", ROCTX_HEADER), roctx_library(work, name))
    output = work.run(program, status=0).stdout
    assert "stop 41" in output and work.trace(program).stdout == output
    assert table(work) == FIGURES


def test_roctx_through_dlsym_and_a_probe_for_it(work):
    (work.path / "script.py").write_text(f"""
import ctypes
from cuda.bindings import driver
assert not hasattr(ctypes.CDLL(None), "roctxRangePushA")
roctx = ctypes.CDLL("{roctx_library(work, "libroctx64.so.4")}")
driver.cuInit(0)
driver.cuCtxSetCurrent(driver.cuDevicePrimaryCtxRetain(0)[1])
assert [roctx.roctxRangePushA(b"outer"), roctx.roctxRangePushA(b"inner"), roctx.roctxRangePop()] == [0, 1, 1]
job = roctx.roctxRangeStartA(b"job")
driver.cuMemAlloc(4096)
roctx.roctxRangeStop(job)
assert roctx.roctxRangePop() == 0
""")
    work.trace(PYTHON, "script.py")
    assert table(work) == {"outer": (1, 1, 4096, 4096), "inner": (1, 0, 0, 0), "job": (1, 1, 4096, 4096)}
