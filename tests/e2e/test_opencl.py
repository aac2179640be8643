"""OpenCL's kinds of memory and its reference counts, on PoCL."""

import pytest

from harness import MIB, PROGRAMS, PYTHON, SHIM, kinds, line_of, only, top

CASES = PROGRAMS / "opencl_cases"
WITH_EXTENSIONS = {"LD_PRELOAD": f"{SHIM} {PROGRAMS}/liblazy_opencl.so"}


def line(marker):
    return line_of("tests/programs/opencl_cases.c", f"/* {marker} */")


def blamed(finding):
    return [(related["role"], top(related)["line"]) for related in finding["related"]]


@pytest.mark.parametrize(
    "scenario",
    [
        "every_owner",
        "shared_virtual_memory",
        "extensions",
        "extra_retain",
        "sub_buffer",
        "image_over_buffer",
        "never_unmapped",
        "piling_events",
        "piling_objects",
        "release_in_callback",
        "release_twice",
    ],
)
def test_the_fixed_twin_is_clean(work, scenario):
    work.trace(CASES, scenario, "fixed", **WITH_EXTENSIONS)
    document = work.json("check", status=0)
    assert (document["findings"], document["warnings"], work.totals()["live_count"]) == ([], [], 0)


@pytest.mark.parametrize(
    "scenario, sizes",
    [
        ("every_owner", [1, 2, 4096] + [4 * pixels for pixels in (16, 32, 64, 128, 256, 16, 512, 2048)]),
        ("shared_virtual_memory", [1000, 3000]),
        ("extensions", [5000, 1600]),
        ("image_over_buffer", [1024]),
    ],
)
def test_sizes(work, scenario, sizes):
    work.trace(CASES, scenario, **WITH_EXTENSIONS)
    assert [event["bytes"] for event in work.events() if event["event"] == "allocate"] == sizes
    assert sum(finding["bytes"] for finding in work.json("leaks", status=1)["findings"]) == sum(sizes)


def test_host_pointer_memory_leaks_but_does_not_fill_the_device(work):
    work.trace(CASES, "every_owner")
    summary = work.json("summary")
    assert summary["totals"]["peak_bytes"] - summary["devices"][0]["peak_bytes"] == 4096


def test_an_extra_retain_is_named(work):
    work.trace(CASES, "extra_retain")
    finding = only(work.json("leaks", status=1), "unfreed")
    assert blamed(finding) == [("retain", line("the extra retain"))]
    assert any("a release of its own, with clReleaseMemObject" in sentence for sentence in finding["advice"])


def test_a_sub_buffer_keeps_its_parent(work):
    work.trace(CASES, "sub_buffer")
    (finding,) = work.json("check", status=1)["findings"]
    assert (finding["bytes"], top(finding)["line"]) == (64 * MIB, line("the parent"))
    assert blamed(finding) == [("view", line("the view"))] and work.totals()["allocations"] == 1
    assert "kept alive by a 4 KiB sub-buffer from sub_buffer" in work.report("leaks").stdout


def test_the_sub_buffers_that_keep_a_parent_are_counted(work):
    work.trace(work.compile("app", """
        #define CL_TARGET_OPENCL_VERSION 120
        #include <CL/cl.h>
        int main(void) {
            cl_context context = clCreateContextFromType(NULL, CL_DEVICE_TYPE_ALL, NULL, NULL, NULL);
            cl_mem parent = clCreateBuffer(context, 0, 1 << 20, NULL, NULL);
            for (int i = 0; i < 300; i++)
                clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, (size_t[]){0, 4096}, NULL);
            clReleaseMemObject(parent);
        }""", "-lOpenCL"))
    assert "kept alive by 300 sub-buffers, such as one of 4 KiB" in work.report("leaks", status=1).stdout


def test_a_buffer_released_while_mapped(work):
    work.trace(CASES, "never_unmapped")
    finding = only(work.json("leaks", status=1), "unfreed")
    assert blamed(finding) == [("map", line("the map"))]
    assert "Some drivers never destroy" in finding["advice"][0]


def test_events_pile_up(work):
    work.trace(CASES, "piling_events")
    finding = only(work.json("leaks", status=1), "objects")
    assert (finding["count"], finding["bytes"], top(finding)["line"]) == (500, 0, line("the event"))


def test_other_objects_pile_up(work):
    work.trace(CASES, "piling_objects")
    found = {finding["call"]: finding["count"] for finding in work.json("leaks", status=1)["findings"]}
    assert found == dict.fromkeys(
        [
            "clCreateContext",
            "clCreateCommandQueueWithProperties",
            "clCreateProgramWithSource",
            "clCreateKernelsInProgram",
        ],
        50,
    )


def test_a_double_release_is_told_even_if_it_kills(work):
    work.trace(CASES, "release_twice", status=None)
    finding = only(work.json("misuse", status=1), "double-free")
    assert top(finding)["line"] == line("released again")
    assert blamed(finding) == [("allocation", line("made once")), ("free", line("released once"))]


def test_devices_with_one_name_are_told_apart(work):
    work.trace(CASES, "each_device", POCL_DEVICES="pthread pthread basic", POCL_MEMORY_LIMIT=1)
    devices = work.json("summary")["devices"]
    assert [(device["id"], device["peak_bytes"]) for device in devices] == [
        (f"opencl:{i}", (i + 1) * MIB) for i in range(3)
    ]
    assert len({device["name"] for device in devices}) == 2 and devices[0]["capacity"] == 1024 * MIB
    assert work.totals("--device", "opencl:1")["allocated_bytes"] == 2 * MIB


def test_a_smaller_device(work):
    assert work.trace(CASES, "until_refused", GPUTRACE_DEVICE_MEMORY="95 mib").stdout == "9 -4 95\n"
    assert work.trace(CASES, "until_refused", GPUTRACE_FAIL="4").stdout.startswith("2 -4 ")
    assert kinds(work.json("oom", status=0)) == ["recovered"]


KERNEL_A_FRAME = """
    #define CL_TARGET_OPENCL_VERSION 120
    #include <CL/cl.h>
    #include <stdlib.h>
    int main(int argc, char **argv) {
        const char *source = "kernel void draw() {}";
        cl_device_id device;
        cl_context context = clCreateContextFromType(NULL, CL_DEVICE_TYPE_ALL, NULL, NULL, NULL);
        clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof device, &device, NULL);
        cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
        cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
        clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
        clReleaseMemObject(clCreateBuffer(context, CL_MEM_READ_WRITE, 64, NULL, NULL));
        for (int frame = 0; frame < atoi(argv[1]); frame++) {
            cl_kernel kernel = clCreateKernel(program, "draw", NULL);
            for (int run = 0; run < atoi(argv[2]); run++)
                clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL);
        }
        return clFinish(queue);
    }"""


def test_a_kernel_for_each_frame_piles_up_if_each_is_run_once(work):
    program = work.compile("frames", KERNEL_A_FRAME, "-lOpenCL")
    cases = (1500, 1, ["objects"]), (100, 1, ["accumulating"]), (1500, 0, []), (100, 20, [])
    for count, runs, expected in cases:
        work.trace(program, count, runs)
        assert [finding["kind"] for finding in work.json("leaks")["findings"]] == expected


BUFFER_A_FRAME = """
    #define CL_TARGET_OPENCL_VERSION 120
    #include <CL/cl.h>
    #include <signal.h>
    int main(int argc, char **argv) {
        cl_device_id device;
        cl_context context = clCreateContextFromType(NULL, CL_DEVICE_TYPE_ALL, NULL, NULL, NULL);
        clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof device, &device, NULL);
        cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
        cl_mem buffer;
        for (int frame = 0; frame < 60; frame++) {
            buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 4096, NULL, NULL);
            clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, sizeof frame, &frame, 0, NULL, NULL);
            if (argc > 1)
                clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof frame, &frame, 0, NULL, NULL);
        }
        for (int row = 0; argc > 2 && row < 4096; row++)
            clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof argc, &(int){0}, 0, NULL, NULL);
        raise(SIGKILL);
    }"""


@pytest.mark.parametrize("arguments, expected", [(["reads"], "growing"), (["reads", "fetches"], "growing"),
                                                 ([], "held")])
def test_buffers_that_are_each_read_back_were_not_being_loaded(work, arguments, expected):
    work.trace(work.compile("frames", BUFFER_A_FRAME, "-lOpenCL"), *arguments, status=None)
    assert [(found["kind"], found["count"]) for found in work.json("leaks")["findings"]] == [(expected, 60)]


@pytest.mark.parametrize("kept, failing", [("array", []), ("array.events[0]", ["objects"])])
def test_the_events_of_arrays_that_may_be_loading_are_no_leak_of_their_own(work, kept, failing):
    (work.path / "app.py").write_text(f"""import os, numpy, pyopencl, pyopencl.array
queue, kept = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False)), []
for size in range(1000, 1300):
    array = pyopencl.array.to_device(queue, numpy.ones(size))
    kept.append({kept})
queue.finish()
os.kill(os.getpid(), 9)
""")
    work.trace(PYTHON, "app.py", status=None)
    assert kinds(work.json("check"), failing=True) == failing
