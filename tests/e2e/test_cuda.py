"""CUDA by every route, against the simulated driver's own ledger."""

import json
import re

import pytest

from harness import KIB, MIB, PROGRAMS, PYTHON, ROOT, SIM, kinds, line_of, need, only, top

DRIVER_CLIENT, RUNTIME_CLIENT = SIM / "bin/driver_families", SIM / "bin/runtime_families"
COMPARED = (
    "allocations",
    "allocated_bytes",
    "frees",
    "failures",
    "peak_bytes",
    "live_count",
    "live_bytes",
    "reclaimed_count",
    "reclaimed_bytes",
)
FFMPEG = (
    "ffmpeg -v error -nostdin -f lavfi -i testsrc=size=320x240 -frames:v 5 "
    "-vf format=nv12,hwupload_cuda,hwdownload,format=nv12 -f framemd5 -"
).split()


def read_ledger(work):
    return json.loads((work.path / "ledger.json").read_text())


def check_against_ledger(work, *command, **variables):
    plain = work.run(*command, status=0, SIM_CUDA_LEDGER="ledger.json", **variables)
    undisturbed = read_ledger(work)
    traced = work.trace(*command, SIM_CUDA_LEDGER="ledger.json", **variables)
    assert (traced.stdout, traced.stderr) == (plain.stdout, plain.stderr)
    ledger, summary = read_ledger(work), work.json("summary", status=0)
    assert {key: summary["totals"][key] for key in COMPARED} == {key: ledger[key] for key in COMPARED}
    assert {device["id"]: device["peak_bytes"] for device in summary["devices"] if device["peak_bytes"]} == {
        f"cuda:{device['ordinal']}": device["peak_bytes"]
        for device in ledger["devices"]
        if device["peak_bytes"]
    }
    # The shim only ever asks questions: it starts nothing, and makes no context.
    extra = {name for name, count in ledger["calls"].items() if count != undisturbed["calls"].get(name)}
    assert all(re.search("Get|IsCapturing|TotalMem", name) for name in extra), extra
    assert summary["warnings"] == []
    return ledger


STREAM_ORDERED = """#include <cuda.h>
int main(void) {
    CUcontext context;
    cuInit(0); cuDevicePrimaryCtxRetain(&context, 0); cuCtxSetCurrent(context);
    for (int i = 0; i < 500; i++) {
        CUdeviceptr block;
        cuMemAllocAsync(&block, 1 << 20, 0);
        cuMemFreeAsync(block, 0);
    }
}"""


@pytest.mark.parametrize("devices", [1, 2])
def test_the_driver_is_asked_for_a_blocks_device_only_if_there_are_several(work, devices):
    program = work.compile("program", STREAM_ORDERED)
    calls = check_against_ledger(work, program, SIM_CUDA_DEVICES=devices)["calls"]
    for question in "cuPointerGetAttribute", "cuCtxGetDevice":
        assert (calls.get(question, 0) >= 500) == (devices > 1)


def check_verdict(work, ledger):
    document = work.json("check")
    leaked = sum(
        finding["bytes"]
        for finding in document["findings"]
        if finding["kind"] in ("unfreed", "growing", "reclaimed")
    )
    assert leaked == ledger["live_bytes"] + ledger["reclaimed_bytes"]
    assert set(kinds(document, failing=True)) <= (
        {"unfreed", "growing", "reclaimed", "objects"} if leaked else set()
    )


@pytest.mark.parametrize("mode", ["clean", "leak"])
@pytest.mark.parametrize(
    "route",
    ["linked", "dlsym", "procaddress", "procaddress-v1", "linked-ptsz", "dlsym-ptsz", "procaddress-ptsz"],
)
def test_every_driver_family_by_every_route(work, route, mode):
    client = DRIVER_CLIENT if route.startswith("linked") else f"{DRIVER_CLIENT}_unlinked"
    ledger = check_against_ledger(work, client, "all", mode, route)
    assert ("cuMemAllocAsync_ptsz" in ledger["calls"]) == route.endswith("ptsz")
    check_verdict(work, ledger)


@pytest.mark.parametrize("mode", ["clean", "leak"])
@pytest.mark.parametrize("build", ["", "_12", "_ptsz", "_static"])
def test_a_runtime_call_is_one_allocation(work, build, mode):
    check_verdict(work, check_against_ledger(work, f"{RUNTIME_CLIENT}{build}", "all", mode))


@pytest.mark.parametrize("client", [DRIVER_CLIENT, RUNTIME_CLIENT], ids=["driver", "runtime"])
def test_each_family_alone_so_that_errors_cannot_cancel(work, client):
    families = work.run(client, "--list", status=0).stdout.split()
    assert len(families) > 10
    for family in families:
        check_against_ledger(work, client, family, "leak")


@pytest.mark.parametrize("family", ["host-pools", "host-nodes"])
def test_pools_of_host_and_managed_memory_do_not_fill_the_device(work, family):
    """Each takes 15 MiB in such blocks, and 1 KiB on a device."""
    work.trace(DRIVER_CLIENT, family, "leak", GPUTRACE_DEVICE_MEMORY=KIB)
    summary = work.json("summary", status=0)
    assert summary["totals"]["live_bytes"] == 15 * MIB
    assert [device["peak_bytes"] for device in summary["devices"] if device["peak_bytes"]] == [KIB]


@pytest.mark.parametrize("build, call", [("", "cudaMalloc"), ("_static", "cuMemAlloc")])
def test_the_outermost_call_is_named_and_the_users_frame_is_first(work, build, call):
    work.trace(f"{RUNTIME_CLIENT}{build}", "linear", "leak")
    finding = only(work.json("leaks"), "unfreed")
    assert finding["call"] == call and not any("libgputrace" in frame["module"] for frame in finding["stack"])
    assert build or finding["stack"][0]["file"].endswith("runtime_families.c")


@pytest.mark.parametrize("family", ["context-destroy", "primary-release", "device-reset"])
def test_teardown_reclaims(work, family):
    work.trace(DRIVER_CLIENT, family, "leak")
    assert set(kinds(work.json("leaks", status=1))) == {"reclaimed"}


@pytest.mark.parametrize("client", [DRIVER_CLIENT, RUNTIME_CLIENT], ids=["driver", "runtime"])
def test_streams_and_events_pile_up(work, client):
    work.trace(client, "objects", "leak")
    assert [(finding["kind"], finding["count"]) for finding in work.json("leaks", status=1)["findings"]] == [
        ("objects", 20)
    ] * 2
    work.trace(client, "objects", "clean")
    work.report("leaks", "--allow-empty", status=0)


def test_misuse(work):
    work.trace(DRIVER_CLIENT, "misuse", "clean")
    document = work.json("check", status=1)
    assert kinds(document) == ["double-free", "unknown-free", "wrong-free"]
    assert [related["role"] for related in only(document, "double-free")["related"]] == ["allocation", "free"]
    assert (
        only(document, "wrong-free")["related"][0]["stack"][0]["line"]
        < only(document, "wrong-free")["stack"][0]["line"]
    )


def test_a_free_after_the_driver_shut_down_is_a_free(work):
    work.trace(DRIVER_CLIENT, "shutdown", "clean")
    assert work.json("check", status=0)["findings"] == []


def test_a_million_allocations_from_sixteen_threads(work):
    work.trace(DRIVER_CLIENT, "stress", "clean", SIM_CUDA_LEDGER="ledger.json")
    totals, ledger = work.totals(), read_ledger(work)
    assert totals["allocations"] == totals["frees"] == ledger["allocations"] >= 10**6
    assert (
        totals["allocated_bytes"] == ledger["allocated_bytes"]
        and work.json("leaks", status=0)["warnings"] == []
    )


def test_two_runtimes_in_one_process(work):
    work.trace(
        PROGRAMS / "loading",
        "versioned_runtimes",
        SIM / "runtime/libcudart.so.12",
        SIM / "runtime/libcudart.so.13",
    )
    assert [(event["call"], event["result"]) for event in work.events() if event["bytes"]] == [
        ("cudaMalloc", 0),
        ("cudaMalloc", 2),
    ] * 2


def test_ffmpeg(work):
    need("ffmpeg")
    ledger = check_against_ledger(work, *FFMPEG)
    assert (ledger["allocations"], ledger["allocated_bytes"]) == (1, 184_320)
    work.report("check", status=0)


@pytest.mark.parametrize("variables", [{}, {"CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM": 1}])
@pytest.mark.parametrize("mode", ["clean", "leak"])
def test_cuda_bindings(work, variables, mode):
    client = ROOT / "tests/sim/clients/bindings_client.py"
    ledger = check_against_ledger(work, PYTHON, client, mode, **variables)
    assert bool(ledger["live_count"] + ledger["reclaimed_count"]) == (mode == "leak")
    check_verdict(work, ledger)


@pytest.mark.parametrize("variables", [{}, {"NUMBA_CUDA_USE_NVIDIA_BINDING": 0}])
@pytest.mark.parametrize("mode", ["clean", "leak"])
def test_numba(work, variables, mode):
    """Numba queues its frees and drops the queue at exit, so a healthy run leaves blocks too."""
    client = "tests/sim/clients/numba_client.py"
    assert check_against_ledger(work, PYTHON, ROOT / client, mode, **variables)["live_count"]
    failing = [f for f in work.json("check", status=int(mode == "leak"))["findings"] if f["fails"]]
    expected = [("growing", 40 * MIB, line_of(client, "result = "))] if mode == "leak" else []
    assert [(f["kind"], f["bytes"], top(f)["line"]) for f in failing] == expected


@pytest.mark.parametrize("build", ["shared", "static"])
def test_nvidias_runtime_is_handed_our_hooks(work, build):
    """It needs private tables that the simulated driver lacks, so its cudaMalloc fails."""
    program = PROGRAMS / f"real_runtime_{build}"
    plain = work.run(program, status=0).stdout
    assert work.trace(program).stdout == plain
    if build == "shared":
        (failure,) = work.events()
        assert (failure["call"], failure["bytes"], failure["result"]) == (
            "cudaMalloc",
            12345,
            int(plain.split()[0]),
        )
    result = work.run(
        need("gdb"),
        "-batch",
        "-ex",
        f"set exec-wrapper env LD_PRELOAD={PROGRAMS}/../libgputrace.so",
        "-ex",
        "set breakpoint pending on",
        "-ex",
        "break exit",
        "-ex",
        "run",
        "-ex",
        "info symbol cuda_api.hooks[HOOK_cuMemAlloc_v2].reals[1]",
        program,
        status=0,
    )
    assert re.search(
        r"^cuMemAlloc_v2 in section .* of .*libcuda", result.stdout, re.MULTILINE
    ), "no wrapper was bound"


def test_devices_are_numbered_by_uuid_across_processes(work):
    work.trace(
        "sh",
        "-c",
        f"for n in 3 1 3; do CUDA_VISIBLE_DEVICES=$n {PROGRAMS}/patterns plain_loop; done",
        SIM_CUDA_DEVICES=4,
        SIM_CUDA_MEMORY=512 * MIB,
    )
    devices = work.json("summary")["devices"]
    assert [(device["id"], device["capacity"]) for device in devices] == [
        ("cuda:0", 512 * MIB),
        ("cuda:1", 512 * MIB),
    ]
    assert devices[0]["uuid"] != devices[1]["uuid"] and devices[0]["name"]
    assert work.totals("--device", "cuda:0")["allocations"] == 2000


def test_a_smaller_device(work):
    assert (
        work.trace(PROGRAMS / "patterns", "allocate_until_refused", GPUTRACE_DEVICE_MEMORY="0.125gb").stdout
        == "12 8 128 128\n"
    )
    assert kinds(work.json("check", status=0), failing=True) == []


@pytest.mark.parametrize("setting, results", [("3", "0020000000"), ("8+", "0000000222"), ("11", "0" * 10)])
def test_failing_the_nth_allocation(work, setting, results):
    assert work.trace(PROGRAMS / "patterns", "ten_tries", GPUTRACE_FAIL=setting).stdout == results
    assert work.totals()["allocated_bytes"] == results.count("0") * KIB
    assert kinds(work.json("oom", status=0)) == ["recovered"] * ("2" in results)


def test_an_injected_failure_sets_the_runtimes_last_error(work):
    source = """#include <cuda_runtime_api.h>
    int main(void) { void *p; int first = cudaMalloc(&p, 2048); return first * 10 + cudaGetLastError(); }"""
    program = work.compile("app", source, SIM / "runtime/libcudart.so.13", f"-Wl,-rpath,{SIM}/runtime")
    work.trace(program, GPUTRACE_DEVICE_MEMORY="1K", status=22)
    assert work.totals()["failures"] == 1 and only(work.json("oom", status=1), "fatal")["blame"] == "demand"


def test_a_smaller_device_follows_every_kind_of_free(work):
    """With exactly the room that the ledger says is needed, nothing more is refused."""
    for family in "vmm", "context-destroy", "device-reset", "linear":
        work.run(DRIVER_CLIENT, family, "clean", SIM_CUDA_LEDGER="ledger.json", status=0)
        needed = max(device["peak_bytes"] for device in read_ledger(work)["devices"])
        work.trace(DRIVER_CLIENT, family, "clean", GPUTRACE_DEVICE_MEMORY=needed)
        assert work.trace(
            DRIVER_CLIENT, family, "clean", GPUTRACE_DEVICE_MEMORY=needed // 2, status=None
        ).returncode


@pytest.mark.parametrize("variables", [{}, {"GPUTRACE_FAIL": 9}])
def test_a_device_is_named_although_the_first_call_starts_the_driver(work, variables):
    source = "#include <cuda_runtime_api.h>\nint main(void) { void *p; return cudaMallocAsync(&p, 64, 0); }"
    program = work.compile("app", source, SIM / "runtime/libcudart.so.13", f"-Wl,-rpath,{SIM}/runtime")
    work.trace(program, SIM_CUDA_MEMORY=MIB, **variables)
    (device,) = work.json("summary")["devices"]
    assert device["uuid"] and (device["capacity"], device["peak_bytes"]) == (MIB, 64)
