"""Buffers that a driver keeps after their last release, on three real drivers."""

import pytest

from harness import MIB, PYTHON, ROOT, SHIM, Workspace, kinds, line_of, only, top
from test_drivers import on_driver

SOURCE = "tests/e2e/clients/opencl_queues.c"
DRIVERS = ["PoCL", "Oclgrind", "Intel"]
# Oclgrind's device has 128 MiB, and PoCL's and Intel's have the size of the machine.
ROOMY = ("--capacity", "8G")


@pytest.fixture(scope="module")
def queues(tmp_path_factory):
    folder = Workspace(tmp_path_factory.mktemp("queues"))
    return folder.compile("opencl_queues", (ROOT / SOURCE).read_text(), "-lOpenCL")


def on(work, driver):
    return {} if driver == "PoCL" else on_driver(work, driver)


def count(work, name):
    return sum(event["event"] == name for event in work.events())


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_host_that_never_waits(work, queues, driver):
    work.trace(queues, "batches", 1, 90, 2048, **on(work, driver))
    (finding,) = work.json("check", *ROOMY, status=0)["findings"]
    assert (finding["kind"], finding["count"], finding["bytes"]) == ("deferred", 90, 180 * MIB)
    assert finding["real_peak_bytes"] == 180 * MIB and "never waits" in finding["advice"][1]
    assert top(finding)["line"] == line_of(SOURCE, "/* the buffer */")
    assert top(finding["related"][0])["line"] == line_of(SOURCE, "/* the release */")
    summary = work.json("summary")
    assert (summary["totals"]["peak_bytes"], summary["totals"]["live_count"]) == (2 * MIB, 0)
    assert len({event["tid"] for event in work.events()}) == 1, "the driver's threads are not the program's"
    work.report("oversub", "--fail-on", "+deferred", status=1)


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_host_that_waits_in_each_round(work, queues, driver):
    work.trace(queues, "batches", 90, 1, 2048, **on(work, driver))
    assert work.json("check", status=0)["findings"] == []


@pytest.mark.parametrize(
    "batches, rounds, kib, capacity, is_told",
    [
        (10, 50, 256, "8G", False),
        (10, 50, 256, "64M", True),
        (1, 50, 256, "8G", True),
        (1, 40, 256, "8G", False),
        (1, 20, 4096, "8G", True),
        (1, 100, 1, "8G", False),
        (1, 3, 4096, "8M", False),
        (20, 4, 4096, "8M", True),
    ],
)
def test_which_backlogs_matter(work, queues, batches, rounds, kib, capacity, is_told):
    work.trace(queues, "batches", batches, rounds, kib)
    assert kinds(work.json("oversub", "--capacity", capacity, status=0)) == ["deferred"] * is_told


def test_a_process_that_is_killed_before_any_is_destroyed(work, queues):
    work.trace(queues, "killed", status=-9)
    assert only(work.json("oversub"), "deferred")["bytes"] == 180 * MIB


def test_what_a_process_left_waiting_is_gone_with_it(work, queues):
    for name in "ab":
        work.trace(queues, "killed", status=-9, GPUTRACE_OUTPUT=name)
    assert only(work.json("oversub", "a", "b", trace=None), "deferred")["bytes"] == 180 * MIB


def test_releases_at_the_end_add_nothing_to_the_peak(work, queues):
    work.trace(queues, "released_at_the_end")
    # PoCL's threads destroy buffers after clFinish has returned, so the exit may come before the last few.
    story = [event.get("call") or event["event"] for event in work.events()]
    assert story[: story.index("destroy")].count("clReleaseMemObject") == 90, "all 90 waited at once"
    assert kinds(work.json("oversub", status=0)) == []


@pytest.mark.parametrize("driver", DRIVERS)
@pytest.mark.parametrize("scenario", [("views", "images"), ("views", "sub-buffers"), ("own_callbacks",)])
def test_buffers_that_go_inside_another_call(work, queues, driver, scenario):
    printed = work.trace(queues, *scenario, **on(work, driver)).stdout
    assert printed == "destroyed\n" * 90 * (scenario[0] == "own_callbacks")
    assert kinds(work.json("oversub", "--capacity", "8M", status=0)) == []
    assert work.totals()["live_count"] == 0


@pytest.mark.parametrize("driver, is_destroyed", [("PoCL", False), ("Oclgrind", True), ("Intel", True)])
def test_the_driver_settles_a_release_while_mapped(work, queues, driver, is_destroyed):
    printed = work.trace(queues, "released_while_mapped", **on(work, driver)).stdout
    assert ("destroyed" in printed) == is_destroyed
    assert kinds(work.json("check")) == ([] if is_destroyed else ["unfreed"])


def test_a_buffer_that_goes_at_its_release_costs_no_event(work):
    work.trace(PYTHON, ROOT / "tests/e2e/clients/ctypes_opencl.py", "clean")
    assert (count(work, "allocate"), count(work, "destroy")) == (3, 0)


def test_a_forked_child_says_nothing_of_its_parents_buffers(work, queues):
    work.trace(queues, "destroyed_in_a_child")
    traces = [name for name in work.files() if name.startswith("trace")]
    document = work.json("check", *traces, trace=None, status=0)
    assert len(traces) == 2 and document["findings"] == []
    assert sum(event["event"] == "destroy" for event in work.events(*traces, trace=None)) == 1


OTHER_PLATFORM = """#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info what, size_t room, void *text,
                         size_t *size) {
    snprintf(text, room, "%s", getenv(what == CL_PLATFORM_NAME ? "NAME" : "VERSION"));
    return CL_SUCCESS;
}
cl_int clSetMemObjectDestructorCallback(cl_mem memory, void (*callback)(cl_mem, void *), void *argument) {
    puts("asked");
    return CL_OUT_OF_HOST_MEMORY;
}"""


@pytest.mark.parametrize(
    "name, version, is_asked",
    [
        ("Intel(R) OpenCL Graphics", "OpenCL 3.0 ", False),
        ("Intel(R) OpenCL HD Graphics", "OpenCL 2.1 ", False),
        ("Any", "OpenCL 1.0 embedded", False),
        ("Any", "OpenCL 1.1 ", True),
    ],
)
def test_platforms_that_are_not_asked_or_that_refuse(work, queues, name, version, is_asked):
    library = work.compile("other.so", OTHER_PLATFORM, "-shared", "-fPIC", "-w")
    platform = {"LD_PRELOAD": f"{SHIM} {library}", "NAME": name, "VERSION": version}
    result = work.trace(queues, "batches", 1, 90, 2048, **platform)
    assert result.stdout == "asked\n" * 90 * is_asked
    assert work.json("check", status=0)["findings"] == []


PYOPENCL = """import sys, numpy, pyopencl
queue = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False))
slow = pyopencl.UserEvent(queue.context)
for _ in range(60):
    buffer = pyopencl.Buffer(queue.context, pyopencl.mem_flags.READ_WRITE, 1 << 20)
    pyopencl.enqueue_fill_buffer(queue, buffer, numpy.int32(0), 0, 4, wait_for=[slow])
del buffer
slow.set_status(pyopencl.command_execution_status.COMPLETE)
queue.finish()
"""


def test_pyopencl_is_told_to_wait_in_its_own_words(work):
    work.trace(PYTHON, "-c", PYOPENCL)
    finding = only(work.json("check", status=0), "deferred")
    assert finding["bytes"] == 60 * MIB and "queue.finish()" in finding["advice"][1]
