"""Steps and ranges from C and from ctypes, and the allocator switches that a trace keeps."""

import re

import pytest

from harness import PROGRAMS, PYTHON, ROOT

LOOP = """#include <errno.h>
#include <gputrace.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int count, char **arguments) {
    errno = EDOM;
    gputrace_range_push("epoch");
    for (int i = 0; i < 2; i++) {
        gputrace_range_push(i ? NULL : "batch");
        gputrace_range_pop();
        gputrace_step();
    }
    gputrace_range_pop();
    if (count > 1 && fork() == 0) {
        gputrace_range_push("batch");
        return 0;
    }
    return count > 1 ? wait(NULL) < 0 : errno != EDOM;
}"""
LOOP_EVENTS = [
    ("range-begin", "epoch", 7),
    ("range-begin", "batch", 9),
    ("range-end", None, 10),
    ("step", None, 11),
    ("range-begin", "", 9),
    ("range-end", None, 10),
    ("step", None, 11),
    ("range-end", None, 13),
]


def annotations(work):
    return [
        (event["event"], event.get("name"), next(frame for frame in event["stack"] if frame["user"])["line"])
        for event in work.events()
    ]


@pytest.mark.parametrize("flags", [["-O0"], ["-O2", "-no-pie", "-fno-pie"]])
def test_steps_and_ranges_from_c(work, flags):
    program = work.compile("loop", LOOP, *flags)
    work.run(program, status=0)
    assert "trace.bin" not in work.files()
    work.trace(program)
    assert annotations(work) == LOOP_EVENTS


def test_a_forked_child_names_its_ranges_afresh(work):
    work.trace(work.compile("loop", LOOP), "fork")
    assert annotations(work) == LOOP_EVENTS + [("range-begin", "batch", 15)]


def test_steps_and_ranges_from_ctypes(work):
    (work.path / "loop.py").write_text(
        "import ctypes\nshim = ctypes.CDLL(None)\n"
        "shim.gputrace_range_push(b'load')\nshim.gputrace_range_pop()\nshim.gputrace_step()\n"
    )
    work.trace(PYTHON, "loop.py")
    assert annotations(work) == [("range-begin", "load", 3), ("range-end", None, 4), ("step", None, 5)]


def setting(name, value):
    """A setting record as the trace holds it: type 13, its length, id 0, and two counted strings."""
    body = bytes([0, len(name)]) + name.encode() + bytes([len(value)]) + value.encode()
    return bytes([13, len(body)]) + body


def test_allocator_switches_are_kept_and_no_other_variable(work):
    documented = re.findall(r"`((?!GPUTRACE)[A-Z]+_[A-Z_]+)=(\w+)`", (ROOT / "doc/pools.md").read_text())
    switches = dict(documented, PYTORCH_CUDA_ALLOC_CONF="expandable_segments:True", AF_MAX_BUFFERS="")
    assert len(switches) >= 7
    others = {"API_TOKEN": "hunter2", "AF_MEM_DEBUG_TOKEN": "hunter2", "PYTORCH_ALLOC_CONF": None}
    work.trace(PROGRAMS / "patterns", "plain_loop", **switches, **others)
    trace = (work.path / "trace.bin").read_bytes()
    assert [name for name, value in switches.items() if trace.count(setting(name, value)) != 1] == []
    assert b"hunter2" not in trace and b"PYTORCH_ALLOC_CONF" not in trace
    assert work.json("summary", status=0)["warnings"] == []
