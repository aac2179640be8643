"""The simulated driver is the oracle of other tests, so its ledger is checked here, with no tracer loaded."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
SIM = Path(os.environ.get("BUILD", HERE.parents[1] / "build")).resolve() / "sim"
MIB = 1 << 20
LEFT_OVER = ("live_count", "live_bytes", "reclaimed_count", "reclaimed_bytes")
MODES = ("clean", "leak")
ROUTES = [route + suffix for route in ("linked", "dlsym", "procaddress", "procaddress-v1")
          for suffix in ("", "-ptsz")]


@pytest.fixture
def run(tmp_path):
    """Runs a command on the simulated driver, and returns its output and the ledger."""
    def run_command(*command, **variables):
        path = tmp_path / "ledger.json"
        path.unlink(missing_ok=True)
        environment = {"LD_LIBRARY_PATH": str(SIM), "SIM_CUDA_LEDGER": str(path), "PATH": os.environ["PATH"]}
        output = subprocess.check_output(command, env=environment | variables, text=True, timeout=120)
        return output, json.loads(path.read_text())
    return run_command


def assert_as_announced(output, ledger):
    announced = [json.loads(line) for line in output.splitlines()]
    assert announced
    for key in LEFT_OVER:
        assert ledger[key] == sum(line.get(key, 0) for line in announced), (key, output)
    assert ledger["allocations"] == ledger["frees"] + ledger["live_count"] + ledger["reclaimed_count"]


def without_calls(ledger):
    return {key: value for key, value in ledger.items() if key != "calls"}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("client", ["driver_families", "runtime_families"])
def test_each_family_leaves_what_it_announces(run, client, mode):
    program = SIM / "bin" / client
    for family in subprocess.check_output([program, "--list"], env={"LD_LIBRARY_PATH": SIM}).split():
        assert_as_announced(*run(program, family, mode))
    assert_as_announced(*run(program, "all", mode))
    assert_as_announced(*run(program, "all", mode, CUDA_VISIBLE_DEVICES="1"))


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_reaches_the_same_functions(run, route):
    client = "driver_families" if route.startswith("linked") else "driver_families_unlinked"
    _, expected = run(SIM / "bin/driver_families", "all", "leak")
    _, ledger = run(SIM / "bin" / client, "all", "leak", route)
    assert without_calls(ledger) == without_calls(expected)
    assert ("cuMemAllocAsync_ptsz" in ledger["calls"]) == route.endswith("-ptsz")
    assert {"cuCtxCreate_v3", "cuCtxCreate_v4", "cuDevicePrimaryCtxReset"} <= ledger["calls"].keys()


@pytest.mark.parametrize("build", ["12", "ptsz", "static"])
def test_every_runtime_behaves_the_same(run, build):
    _, expected = run(SIM / "bin/runtime_families", "all", "leak")
    _, ledger = run(SIM / f"bin/runtime_families_{build}", "all", "leak")
    assert without_calls(ledger) == without_calls(expected)
    assert ("cuMemAllocAsync_ptsz" in ledger["calls"]) == (build == "ptsz")


@pytest.mark.parametrize("family, allocations, allocated_bytes, device_peaks", [
    ("managed", 2, 6 * MIB, [0, 0]),
    ("pool", 2, 8 * MIB, [MIB, 7 * MIB]),
    ("vmm", 4, 24 * MIB, [10 * MIB, 4 * MIB]),
    ("ipc", 1, 9 * MIB, [9 * MIB, 0]),
    ("capture", 4, 20 * MIB, [MIB, 17 * MIB]),
    ("auto-free", 6, 108 * MIB, [18 * MIB, 0]),
    ("graph-unlaunched", 0, 0, [0, 0]),
    ("mipmap", 4, 4 * ((256 + 32 + 8 + 2) + 5 * 340 + 6 * 85 + 2688), [4 * 2688, 0]),
])
def test_totals_match_arithmetic(run, family, allocations, allocated_bytes, device_peaks):
    _, ledger = run(SIM / "bin/driver_families", family, "clean")
    assert (ledger["allocations"], ledger["allocated_bytes"]) == (allocations, allocated_bytes)
    assert [device["peak_bytes"] for device in ledger["devices"]] == device_peaks


@pytest.mark.parametrize("client", ["driver_families", "runtime_families"])
def test_bad_frees_are_refused(run, client):
    _, ledger = run(SIM / "bin" / client, "misuse", "clean")
    assert (ledger["frees"], ledger["failures"], ledger["live_count"]) == (2, 0, 0)


def test_a_free_after_shutdown_is_refused(run):
    _, ledger = run(SIM / "bin/driver_families", "shutdown", "clean")
    assert (ledger["frees"], ledger["live_count"]) == (0, 1)


def test_a_million_allocations_from_sixteen_threads(run):
    output, ledger = run(SIM / "bin/driver_families", "stress", "leak")
    assert_as_announced(output, ledger)
    assert ledger["allocations"] == 1_000_000


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("per_thread", ["", "1"])
def test_cuda_bindings(run, mode, per_thread):
    output, ledger = run(sys.executable, HERE / "clients/bindings_client.py", mode,
                         CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM=per_thread)
    assert_as_announced(output, ledger)
    assert ("cuMemAllocAsync_ptsz" in ledger["calls"]) == (per_thread == "1")


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("uses_bindings", ["0", "1"])
def test_numba(run, mode, uses_bindings):
    output, ledger = run(sys.executable, HERE / "clients/numba_client.py", mode,
                         NUMBA_CUDA_USE_NVIDIA_BINDING=uses_bindings)
    assert ledger["allocations"] == json.loads(output)["allocations"]
    assert ("cuGetProcAddress_v2" in ledger["calls"]) == (uses_bindings == "1")


def test_ffmpeg_gets_its_frames_back(run):
    command = ["ffmpeg", "-v", "error", "-nostdin", "-f", "lavfi", "-i", "testsrc=size=320x240",
               "-frames:v", "5", "-f", "framemd5", "-vf"]
    output, ledger = run(*command, "format=nv12,hwupload_cuda,hwdownload,format=nv12", "-")
    assert output == subprocess.check_output([*command, "format=nv12", "-"], text=True)
    assert (ledger["allocations"], ledger["allocated_bytes"], ledger["frees"]) == (1, 184320, 1)
