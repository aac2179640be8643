"""A seccomp filter that the program lives with is one that the shim must live with too."""
import platform
import signal

import pytest

from harness import PROGRAMS, PYTHON, need, only, top

FILTERED = PROGRAMS / "filtered"
PROCESS_VM_READV = {"x86_64": 310, "aarch64": 270}[platform.machine()]
ACTIONS = ["kill", "trap", "refuse"]

LEAK = f"""import ctypes, threading
driver = ctypes.CDLL("{PROGRAMS}/libcounter_driver.so")
def lose():
    driver.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), 1000)
threading.Thread(target=lose, name="loader").start()
"""


def test_the_filter_kills_a_program_that_makes_the_call(work):
    script = f"import ctypes; ctypes.CDLL(None).syscall({PROCESS_VM_READV}, 0, 0, 0, 0, 0, 0)"
    work.run(FILTERED, "kill", PROCESS_VM_READV, PYTHON, "-c", script, status=-signal.SIGSYS)


@pytest.mark.parametrize("action", ACTIONS)
def test_a_program_with_many_libraries_and_no_gpu_call(work, action):
    work.trace(FILTERED, action, PROCESS_VM_READV, need("ffmpeg"), "-version")
    assert work.files() == []


@pytest.mark.parametrize("action", ACTIONS)
def test_a_driver_that_is_opened_later(work, action):
    (work.path / "leak.py").write_text(LEAK)
    work.trace(FILTERED, action, PROCESS_VM_READV, PYTHON, "leak.py")
    leak = only(work.json("leaks"), "unfreed")
    assert (leak["bytes"], top(leak)["function"]) == (1000, "lose")
    assert "loader" in work.report("summary", status=0).stdout
