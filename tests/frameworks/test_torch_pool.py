"""PyTorch's real allocator under the shim: the figures, the steps, and healthy scripts."""
import pytest

from bounded import assert_folding_changes_no_verdict
from harness import KIB, MIB, advice, kinds, only
from rig import DISTILGPT2, TORCH, printed
from torch_runs import OLD, Run, runs

FINE_TUNING = Run("fine_tuning", (str(DISTILGPT2),), frameworks=(TORCH, "transformers"))


def pool_of(recorded):
    pool, = recorded.json("summary")["pools"]
    assert pool["name"] == "PyTorch"
    return pool


def assert_equals_statistics(figures, statistics):
    assert figures["allocations"] == statistics["allocation.all.allocated"]
    assert figures["peak_used_bytes"] == statistics["allocated_bytes.all.peak"]
    assert figures["peak_reserved_bytes"] == statistics["reserved_bytes.all.peak"]


@runs(Run("threads_and_devices"), Run("threads_and_devices", allocator="expandable"),
      Run("threads_and_devices", frameworks=OLD))
def test_figures_equal_pytorchs_own_on_two_devices_and_four_threads(recorded):
    devices = {device["id"]: device for device in pool_of(recorded)["devices"]}
    assert sorted(devices) == ["cuda:0", "cuda:1"]
    for ordinal, statistics in enumerate(printed(recorded.result)):
        assert_equals_statistics(devices[f"cuda:{ordinal}"], statistics)
        assert devices[f"cuda:{ordinal}"]["used_bytes"] == statistics["allocated_bytes.all.current"]


@runs(*map(Run, ["training", "ragged_batches", "window_of_results", "one_step", "one_training_step",
                 "thawing", "decoding", "batch_size_search", "graph_capture", "loader_workers",
                 "threads_and_devices", "handmade", "retained_sequence"]),
      Run("threads_and_devices", allocator="expandable"), Run("one_step", allocator="uncached"),
      Run("decoding", allocator="async"), Run("training", frameworks=OLD), Run("one_step", frameworks=OLD),
      Run("thawing", ("fused",)), FINE_TUNING)
def test_a_healthy_script_passes(recorded, run):
    assert recorded.result.returncode == 0, recorded.result.stderr
    report = recorded.json("check")
    assert report["verdict"] == "clean", [finding["message"] for finding in report["findings"]]
    notes = {"cached", "recovered"}
    if run.allocator in ("uncached", "async"):
        notes.add("churn")
    assert set(kinds(report)) <= notes
    assert kinds(report).count("cached") <= 5


@runs(Run("training"), Run("training", frameworks=OLD))
def test_each_backward_pass_and_each_optimizer_step_is_a_step(recorded):
    steps = [event["call"] for event in recorded.events() if event["event"] == "step"]
    assert steps == ["backward", "Optimizer.step"] * 40


@runs(Run("training"))
def test_a_training_job_counts_as_one_worker_with_its_backward_thread(recorded):
    needed, = (device["peak_bytes"] for device in recorded.json("summary")["devices"]
               if device["id"] == "cuda:0")
    roomy = recorded.json("oversub", "--capacity", needed * 5 // 2)
    assert [(entry["worker"], entry["workers_that_fit"]) for entry in roomy["room"]] == [("process", 2)]
    assert not [warning for warning in roomy["warnings"] if "ended and left" in warning]
    excess = only(recorded.json("oversub", "--capacity", needed - 1), "over-capacity")
    assert excess["threads_that_fit"] == 0 and "such thread" not in advice(excess)


@runs(Run("handmade", allocator="unfollowed"))
def test_the_pool_and_its_steps_can_be_left_alone(recorded):
    assert recorded.json("summary")["pools"] == []
    assert "step" not in {event["event"] for event in recorded.events()}
    assert "PYTORCH_NO_CUDA_MEMORY_CACHING" in recorded.report("check", status=0).stdout


@runs(Run("own_tools"))
def test_results_errors_the_profiler_and_the_history_are_unchanged(recorded):
    assert printed(recorded.result) == {"profiled": MIB, "first in history": MIB, "last value": 256 * KIB - 1,
                                        "error": "from the backward pass"}


@runs(FINE_TUNING)
def test_a_real_model_has_exact_figures_and_roles(recorded):
    figures, peak = printed(recorded.result), recorded.json("peak")["devices"][0]
    assert_equals_statistics(pool_of(recorded), figures["statistics"])
    assert peak["roles"]["parameters"] == pytest.approx(figures["parameters"], rel=0.05)
    assert peak["roles"]["optimizer"] == pytest.approx(2 * figures["parameters"], rel=0.05)


@runs(*map(Run, ["training", "threads_and_devices", "graph_capture", "kept_gradients"]),
      Run("threads_and_devices", allocator="expandable"), Run("decoding", allocator="async"))
def test_folding_changes_no_verdict(recorded):
    assert_folding_changes_no_verdict(recorded)
