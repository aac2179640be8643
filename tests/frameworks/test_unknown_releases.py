"""What the hooks do with a framework that they do not know, and with what a real one cannot be made to do."""
import sysconfig
from pathlib import Path

import pytest

from harness import MIB, PYTHON, Workspace
from pool_checks import Usage, pool_events, usage_by_device

LIBRARY = Path(__file__).with_name("mocks") / "bfc_library.cpp"
LOADER = """
#include <dlfcn.h>
int main(int count, char **words)
{
    void *library = dlopen(words[count - 1], RTLD_NOW);
    return ((void *(*)(void))dlsym(library, "GetPjrtApi"))() != 0 || dlerror();
}
"""
FRAMEWORKS = {"JAX": ("xla_cuda_plugin.so", "-fvisibility=hidden"),
              "TensorFlow": ("libtensorflow_framework.so.2", "-DTENSORFLOW")}
OTHER_MEMORY_MODULE = """
#include <Python.h>
static int execute(PyObject *module) { return PyModule_AddIntConstant(module, "MemoryPool", 7); }
static PyModuleDef_Slot slots[] = {{Py_mod_exec, execute}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "memory", .m_slots = IN_PHASES ? slots : NULL};
PyMODINIT_FUNC PyInit_memory(void)
{
    PyObject *module = IN_PHASES ? PyModuleDef_Init(&definition) : PyModule_Create(&definition);
    return IN_PHASES || execute(module) == 0 ? module : NULL;
}
"""


@pytest.fixture
def work(tmp_path):
    return Workspace(tmp_path)


def run_mock(work, pool, *flags):
    """Returns what the shim said, once the program is seen to do the same with it as without."""
    name, flag = FRAMEWORKS[pool]
    library = work.compile(name, LIBRARY.read_text(), "-shared", "-fPIC", "-Wl,-z,relro,-z,now", flag, *flags,
                           compiler="c++", suffix=".cpp")
    loader = work.compile("loader", LOADER)
    traced = work.trace(loader, library)
    alone = work.run(loader, library, status=0)
    assert traced.stdout == alone.stdout == "caught no alignment\nerrno 33\n" * 2
    return traced.stderr


@pytest.mark.parametrize("pool", FRAMEWORKS)
def test_exceptions_pass_and_only_a_request_that_matters_is_a_failure(work, pool):
    assert run_mock(work, pool) == ""
    events = pool_events(work, pool)
    assert usage_by_device(events) == {"cuda:0": Usage(1, 0, 1024), "cuda:1": Usage(1, 0, 1024)}
    assert [(event["device"], event["bytes"]) for event in events if event["result"]] == [
        ("cuda:0", 3 * MIB), ("cuda:1", 3 * MIB)]


@pytest.mark.parametrize("pool, flag, reason", [
    ("JAX", "-DCHANGED", "this release has an allocator that is not known"),
    ("TensorFlow", "-DCHANGED", "this release has an allocator that is not known"),
    ("JAX", "-s", "its CUDA plugin has no symbols"),
])
def test_an_unknown_allocator_is_left_alone_with_a_note(work, pool, flag, reason):
    note = f"the blocks inside {pool}'s pool are not followed, because {reason}"
    assert run_mock(work, pool, flag).count(note) == 1
    assert pool_events(work, pool) == [] and work.totals()["allocations"] == 2
    assert note in str(work.json("check")["warnings"])


@pytest.mark.parametrize("in_phases", [0, 1])
@pytest.mark.parametrize("package, notes", [("cupy.cuda", 1), ("other.cuda", 0)])
def test_an_unknown_memory_module_is_left_alone(work, package, notes, in_phases):
    folder = package.replace(".", "/")
    (work.path / folder).mkdir(parents=True)
    work.compile(f"{folder}/memory.so", OTHER_MEMORY_MODULE, "-shared", "-fPIC", f"-DIN_PHASES={in_phases}",
                 "-I" + sysconfig.get_path("include"))
    result = work.trace(PYTHON, "-c", f"from {package} import memory; print(memory.MemoryPool)")
    assert result.stdout == "7\n"
    assert result.stderr.count("the blocks inside CuPy's pool are not followed") == notes
