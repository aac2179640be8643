"""A cgo call has its goroutine's frames."""

import pytest

from go_frames import build_go, recorded_and_expected
from harness import PROGRAMS, SHIM

DRIVER = PROGRAMS / "libcounter_driver.so"


@pytest.mark.parametrize("flags", [[], ["-ldflags=-buildid="]])
def test_go_frames_equal_those_of_gos_own_runtime_and_are_remembered(work, flags):
    build_go(work, DRIVER, *flags)
    result = work.trace("./app", LD_PRELOAD=f"{SHIM} {PROGRAMS}/libslow_paths.so")
    recorded, expected = recorded_and_expected(work, result.stdout)
    assert recorded == expected
    assert 0 < int(result.stderr) < 200, "the count of slow paths, for 4,002 calls from 32 stacks"


def test_the_report_says_so_if_the_goroutine_cannot_be_found(work):
    """Go's code has no unwind tables, and a program with cgo exports this symbol of its runtime."""
    source = """int cuMemAlloc_v2(long *, long);
        void _cgo_topofstack(void) {}
        void exit(int);
        int main(void) { long block; __asm__("xor %ebp, %ebp"); exit(cuMemAlloc_v2(&block, 100)); }"""
    flags = "-O1", "-fno-asynchronous-unwind-tables", "-fomit-frame-pointer", "-rdynamic"
    work.trace(work.compile("app", source, *flags, DRIVER), LD_LIBRARY_PATH=PROGRAMS)
    assert "cannot follow all of Go's frames" in work.report("leaks", "--max-bytes", 100, status=0).stdout
