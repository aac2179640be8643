"""Snapshots that PyTorch wrote, read by gputrace, and gputrace's export, read by PyTorch."""
import importlib.util
import re

import pytest

from harness import GIB, MIB, ROOT, Workspace, kinds, line_of, only, top
from pictured import known_run, mapped_run, pooled_run
from rig import FRAMEWORKS, TORCH, Rig, printed
from snapshots import viewed

SCRIPT = "tests/frameworks/torch_snapshots.py"
HEALTHY = ["training", "two_devices", "expandable", "window", "older_blocks", "probing"]
LEAKS = {"kept_outputs": "the kept output", "kept_gradients": "the backward pass",
         "leak_in_a_ring": "the leak that outlasts"}
SCENARIOS = [*HEALTHY, *LEAKS, "out_of_memory"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """One run saves every snapshot, and is traced as well."""
    rig = Rig(tmp_path_factory.mktemp("snapshots"))
    rig.figures = printed(rig.record(ROOT / SCRIPT, *SCENARIOS, SIM_CUDA_MEMORY=GIB, SIM_CUDA_DEVICES=2))
    return rig


@pytest.fixture(scope="module")
def memory_viz(saved):
    """It needs nothing else of PyTorch."""
    path = FRAMEWORKS / TORCH / "site-packages/torch/cuda/_memory_viz.py"
    specification = importlib.util.spec_from_file_location("memory_viz", path)
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


def exported(work, *options, trace="trace.bin"):
    work.report("export", "--format", "torch", "-o", "exported", *options, trace=trace, status=0)
    return viewed((work.path / "exported").read_bytes())


def stats(memory_viz, snapshot):
    return dict(re.findall(r"^(segments|total_\w+): (\S+)", memory_viz.segsum(snapshot), re.M))


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_figures_are_pytorchs_own(saved, name):
    [pool] = saved.json("summary", trace=f"{name}.pickle", status=0)["pools"]
    expected = {device: dict(figures) for device, figures in saved.figures[name].items()
                if figures["peak_reserved_bytes"]}
    if name in ("older_blocks", "leak_in_a_ring"):
        # Their histories begin late. The ring's 500 entries are 125 rounds of two allocations and one free.
        expected["cuda:0"]["allocations"] = 40 if name == "older_blocks" else 250
    assert {device.pop("id"): device for device in pool["devices"]} == expected


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_snapshot_passes(saved, name):
    assert kinds(saved.json("check", trace=f"{name}.pickle", status=0), failing=True) == []


@pytest.mark.parametrize("name", LEAKS)
def test_a_leak_fails_on_the_users_line(saved, name):
    leak = only(saved.json("check", trace=f"{name}.pickle", status=1), "growing")
    assert top(leak)["line"] == line_of(SCRIPT, LEAKS[name])


def test_an_error_names_the_request_and_the_holder(saved):
    failure = only(saved.json("oom", trace="out_of_memory.pickle", status=1), "fatal")
    assert top(failure)["line"] == line_of(SCRIPT, "the request that fails")
    holder = next(related for related in failure["related"] if related["role"] == "holder")
    assert (holder["bytes"], top(holder)["line"]) == (300 * MIB, line_of(SCRIPT, "the holder"))


def test_the_export_of_a_trace_has_pytorchs_peaks(saved):
    snapshot, curves = exported(saved, "--device", "cuda:0")
    in_pool = max(figures["cuda:0"]["peak_used_bytes"] for figures in saved.figures.values())
    # What the libraries took from the driver is in the export too, as segments that one block fills.
    outside = sum(segment["total_size"] for segment in snapshot["segments"]
                  if segment["device"] == 0 and not any("Allocator" in f["name"] for f in segment["frames"]))
    assert max(used for used, _ in curves[0]) == in_pool + outside
    actions = [entry["action"] for entry in snapshot["device_traces"][0]]
    assert "segment_map" in actions and actions.count("oom") == 3


@pytest.mark.parametrize("name", ["training", "expandable"])
def test_a_snapshot_survives_the_export(saved, name):
    _, curves = exported(saved, trace=f"{name}.pickle")
    figures = saved.figures[name]["cuda:0"]
    assert curves[0][-1] == (figures["used_bytes"], figures["reserved_bytes"])
    assert tuple(map(max, zip(*curves[0]))) == (figures["peak_used_bytes"], figures["peak_reserved_bytes"])


def test_memory_viz_reads_the_export(tmp_path, memory_viz):
    work = Workspace(tmp_path)
    pooled_run(work.path / "trace.bin")
    snapshot, _ = exported(work)
    assert stats(memory_viz, snapshot) == {"segments": "1", "total_reserved": "256.0MiB",
                                           "total_allocated": "96.0MiB", "total_free": "160.0MiB"}
    assert f"app.c:2:main;app.c:20:load_weights {32 * MIB}" in memory_viz.memory(snapshot, str)

    mapped_run(work.path / "trace.bin")
    assert stats(memory_viz, exported(work)[0]) == {"segments": "1", "total_reserved": "40.0MiB",
                                                    "total_allocated": "25.0MiB", "total_free": "15.0MiB"}

    known_run(work.path / "trace.bin")
    snapshot, _ = exported(work)
    text = memory_viz.trace(snapshot)
    assert (text.count("cudaMalloc("), text.count("cudaFree(")) == (23, 3)
    assert "raise OutOfMemoryError # 100.0MiB requested" in text
    assert stats(memory_viz, snapshot)["total_allocated"] == "20.0MiB"
