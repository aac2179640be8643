"""What the shim records of Vulkan: its routes, its devices and heaps, and a smaller card."""
import pytest
from harness import BUILD, GPUTRACE, MIB, PYTHON, ROOT, kinds, need, only
from lavapipe import CASES, LINKED, VALIDATION, driver, is_on_line, on_card, settings, trace_case

SCRIPT = ROOT / "tests/gpu/scripts/with_vulkan.py"
ROUTES = ["linked", "exports", "lookups", "past the loader"]


def by_route(route):
    return {"program": LINKED} if route == "linked" else {"ROUTE": driver() if " " in route else route}


def expect_families(work, output):
    summary = work.json("summary")
    totals, (pool,) = summary["totals"], summary["pools"]
    assert (totals["allocations"], totals["allocated_bytes"], totals["peak_bytes"], totals["live_bytes"]) == (
        2, 10 * MIB, 10 * MIB, 0)
    assert (pool["name"], pool["allocations"], pool["peak_used_bytes"], pool["peak_reserved_bytes"]) == (
        "Vulkan", 6, 5 * MIB + int(output), 10 * MIB)
    assert (pool["used_bytes"], pool["reserved_bytes"]) == (0, 0)
    events = work.events()
    assert [event["bytes"] for event in events if event["event"] == "view"] == [MIB]
    assert [event["offset"] // MIB for event in events if event["event"] == "bind"] == [0, 0, 1, 2, 4, 5]
    check = work.json("check", status=0)
    assert (kinds(check), check["warnings"]) == ([], [])


@pytest.mark.parametrize("route", ROUTES)
def test_each_route_is_seen_once(work, route):
    expect_families(work, trace_case(work, "families", **by_route(route)))


@pytest.mark.parametrize("route", ROUTES[:3])
def test_the_validation_layer_changes_nothing_and_has_nothing_to_say(work, route):
    complaints = trace_case(work, "left_at_the_end", VK_INSTANCE_LAYERS=VALIDATION, **by_route(route))
    assert "has not been destroyed" in complaints
    expect_families(work, trace_case(work, "families", VK_INSTANCE_LAYERS=VALIDATION, **by_route(route)))


def test_an_instance_of_1_0_is_asked_nothing_newer(work):
    assert trace_case(work, "one_buffer", VK_INSTANCE_LAYERS=VALIDATION, VULKAN_1_0=1) == ""
    (device,) = work.json("summary")["devices"]
    assert (device["id"], device["uuid"], device["peak_bytes"]) == ("vulkan:0", None, MIB)


def test_a_program_that_only_lists_the_cards_leaves_no_trace(work):
    trace_case(work, "nothing")
    assert work.files() == []


def test_a_probe_for_vulkan_does_not_find_the_shim(work):
    probe = "import ctypes; print(hasattr(ctypes.CDLL(None), 'vkGetInstanceProcAddr'))"
    assert work.trace(PYTHON, "-c", probe).stdout == "False\n"


def test_calls_that_are_not_followed_never_enter_the_shim(work):
    program = work.compile("owners", r"""
        #include <dlfcn.h>
        #include <stdio.h>
        #include <vulkan/vulkan.h>
        static void show(void *function) { Dl_info about; dladdr(function, &about); puts(about.dli_fname); }
        int main(void)
        {
            VkInstance instance;
            vkCreateInstance(&(VkInstanceCreateInfo){VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO}, 0, &instance);
            show(vkCmdDraw), show(vkGetInstanceProcAddr(instance, "vkCmdDispatch"));
            show(vkFreeMemory), show(vkGetInstanceProcAddr(instance, "vkAllocateMemory"));
        }""", "-lvulkan")
    owners = work.trace(program, **settings(work)).stdout.split()
    assert ["libgputrace" in owner for owner in owners] == [False, False, True, True]


META_LOADER = r"""
    #include <dlfcn.h>
    void *(*vkGetInstanceProcAddr)(void *, const char *);
    int (*vkCreateInstance)(void *, void *, void *);
    void load_from(void *lookup)
    {
        vkGetInstanceProcAddr = lookup;
        vkCreateInstance = vkGetInstanceProcAddr(0, "vkCreateInstance");
    }
    void load(void) { load_from(dlsym(dlopen("libvulkan.so.1", RTLD_NOW), "vkGetInstanceProcAddr")); }"""
ITS_USER = r"""
    extern int (*vkCreateInstance)(void *, void *, void *);
    void load(void), load_from(void *);
    int run(void *lookup)
    {
        long request[8] = {1}, instance;
        lookup ? load_from(lookup) : load();
        return vkCreateInstance(request, 0, &instance);
    }"""


@pytest.mark.parametrize("script", [
    "print(ctypes.CDLL('./libuser.so').run(None))",
    "lookup = ctypes.CDLL('libvulkan.so.1').vkGetInstanceProcAddr\n"
    "print(ctypes.CDLL('./libmeta.so').load_from(lookup) * 0 + ctypes.CDLL('./libuser.so').run(lookup))",
])
def test_variables_that_are_named_like_vulkans_functions_stay_variables(work, script):
    work.compile("libmeta.so", META_LOADER, "-shared", "-fPIC")
    work.compile("libuser.so", ITS_USER, "-shared", "-fPIC", "-L.", "-lmeta", f"-Wl,-rpath,{work.path}")
    assert work.trace(PYTHON, "-c", "import ctypes\n" + script, **settings(work)).stdout == "0\n"


def test_a_library_that_is_loaded_with_deep_binding_is_seen(work):
    work.compile("libcases.so", (ROOT / "tests/vulkan/cases.c").read_text(), "-shared", "-fPIC",
                 f"-I{ROOT}/tests/vulkan")
    script = ("import ctypes, os; arguments = (ctypes.c_char_p * 2)(b'cases', b'families')\n"
              "ctypes.CDLL('./libcases.so', os.RTLD_DEEPBIND).main(2, arguments)")
    expect_families(work, work.trace(PYTHON, "-c", script, **settings(work)).stdout)


def test_the_device_has_the_name_the_uuid_and_the_size_that_the_program_is_told(work):
    name, uuid, heap = trace_case(work, "identity").splitlines()
    (device,) = work.json("summary")["devices"]
    assert (device["id"], device["name"], device["uuid"].replace("-", ""), device["capacity"]) == (
        "vulkan:0", name, uuid, int(heap.split()[0]))


def test_a_hosts_heap_does_not_count_against_the_card(work):
    trace_case(work, "heaps", GPUTRACE_DEVICE_MEMORY="10M", **on_card(work))
    trace_case(work, "heaps", **on_card(work))
    summary = work.json("summary")
    (device,) = summary["devices"]
    assert (device["peak_bytes"], device["capacity"], device["budget"]) == (10 * MIB, 256 * MIB, 160 * MIB)
    assert summary["totals"]["peak_bytes"] == 42 * MIB
    assert "of 256 MiB (4%), with a budget of 160 MiB" in work.report("summary").stdout


def test_a_smaller_device_shrinks_the_cards_heaps_and_budgets(work):
    heaps = trace_case(work, "identity", GPUTRACE_DEVICE_MEMORY="80M", **on_card(work)).splitlines()[2:]
    # The program holds 4 MiB. The small heap's own budget leaves less than the device does.
    assert [[int(figure) // MIB for figure in heap.split()] for heap in heaps] == [
        [80, 80, 80, 4], [1024, 1024, 1024, 0], [64, 64, 60, 0]]
    assert work.json("summary")["devices"][0]["capacity"] == 80 * MIB


@pytest.mark.parametrize("fail, results", [("2", "0 -2 0 0 "), ("3+", "0 0 -2 -2 ")])
def test_failures_can_be_asked_for(work, fail, results):
    assert trace_case(work, "retries", GPUTRACE_FAIL=fail) == results
    assert only(work.json("oom"), "recovered")["blame"] == "injected"


def test_a_leak_that_fills_a_smaller_device_is_blamed(work):
    assert trace_case(work, "until_full", GPUTRACE_DEVICE_MEMORY="40M", status=1) == "error -2\n"
    check = work.json("check", status=1)
    assert is_on_line(check["findings"][0], "until_full")
    assert (only(check, "growing")["bytes"], only(check, "fatal")["blame"]) == (40 * MIB, "leak")


def test_a_real_failure_tells_what_was_left_of_the_budget(work):
    trace_case(work, "scripted", ARENA=101 * MIB, status=1, **on_card(work))
    assert "The driver said that 160 MiB was free." in work.report("oom", status=1).stdout


def test_a_card_that_cuda_shows_too_is_one_device(work):
    work.trace(PYTHON, SCRIPT, "beside-cuda", **settings(work, **on_card(work)))
    (device,) = work.json("summary")["devices"]
    assert (device["id"], device["other_ids"], device["peak_bytes"]) == ("cuda:0", ["vulkan:0"], 12 * MIB)
    assert work.totals("--device", "vulkan:0") == work.totals("--device", "cuda:0") == work.totals()
    refused = work.trace(PYTHON, SCRIPT, "beside-cuda", GPUTRACE_DEVICE_MEMORY="11M", status=1,
                         **settings(work, **on_card(work)))
    assert "Vulkan error -2" in refused.stderr


def test_cards_with_different_uuids_stay_apart(work):
    work.trace(PYTHON, SCRIPT, "beside-cuda", GPUTRACE_DEVICE_MEMORY="11M", **settings(work))
    assert {device["id"]: device["peak_bytes"] for device in work.json("summary")["devices"]} == {
        "cuda:0": 4 * MIB, "vulkan:0": 8 * MIB}


def test_opencl_and_vulkan_in_one_process_give_one_report(work):
    both = "import with_opencl, with_vulkan; with_opencl.kept_buffers(); with_vulkan.kept_blocks()"
    work.trace(PYTHON, "-c", both, PYTHONPATH=SCRIPT.parent, **settings(work))
    assert work.files() == ["trace.bin"]
    leaks = [finding for finding in work.json("check", status=1)["findings"] if finding["fails"]]
    assert sorted((leak["call"], leak["devices"], leak["bytes"]) for leak in leaks) == [
        ("clCreateBuffer", ["opencl:0"], 120 * MIB), ("vkAllocateMemory", ["vulkan:0"], 120 * MIB)]


def test_threads_lose_nothing(work):
    trace_case(work, "threads")
    summary = work.json("summary")
    assert (summary["totals"]["allocations"], summary["totals"]["frees"]) == (4001, 4001)
    assert (summary["pools"][0]["allocations"], summary["pools"][0]["used_bytes"]) == (8000, 0)
    assert kinds(work.json("check"), failing=True) == []


def test_without_pools_only_the_blocks_are_followed(work):
    trace_case(work, "inside", GPUTRACE_POOLS=0)
    assert (work.json("summary")["pools"], kinds(work.json("check", status=0))) == ([], [])


def test_each_presented_frame_is_a_step(work):
    work.run(need("xvfb-run"), "-a", GPUTRACE, "run", "--", need("vkcube"), "--c", 7, status=0,
             **settings(work))
    events = work.events()
    assert sum(event["event"] == "step" for event in events) == 7
    assert {event["event"] for event in events if "Swapchain" in str(event["call"])} >= {"create", "release"}


@pytest.mark.skipif(not (BUILD / "gputrace-attach").exists(), reason="attach is only built on x86-64")
def test_attach_says_that_it_cannot_follow_vulkan(work):
    target = work.start(CASES, "waits", preload=False, **settings(work))
    try:
        assert target.stdout.readline() == "ready\n"
        result = work.run(GPUTRACE, "attach", target.pid)
    finally:
        target.communicate("")
    assert result.returncode and "attach cannot follow" in result.stderr and "gputrace run" in result.stderr


def test_the_output_is_that_of_a_run_without_the_shim(work):
    assert trace_case(work, "identity") == work.run(CASES, "identity", status=0, **settings(work)).stdout
