"""What filled the device at a PyTorch script's peak, and the advice on it."""
import pytest

from harness import GIB, MIB, advice, only
from rig import TORCH, printed
from torch_runs import HIDDEN_STATE, OLD, Run, runs


def peak_of(recorded):
    device, = recorded.json("peak", status=0)["devices"]
    roles = device["roles"]
    assert sum(roles.values()) - roles["idle"] - roles["driver"] == device["bytes"]
    assert sum(site["bytes"] for site in device["sites"]) == device["bytes"]
    return device


# Adam keeps two numbers for each parameter, and SGD one if it has momentum.
@runs(Run("large_batch", ("16", "AdamW")), Run("large_batch", ("16", "momentum")),
      Run("large_batch", ("20000", "SGD")), Run("large_batch", ("16", "AdamW"), frameworks=OLD))
def test_the_peak_has_parameters_and_state_of_their_arithmetic_size(recorded, run):
    figures, peak = printed(recorded.result), peak_of(recorded)
    rows, copies = int(run.arguments[0]), {"AdamW": 2, "momentum": 1, "SGD": 0}[run.arguments[1]]
    assert peak["roles"]["parameters"] == pytest.approx(figures["parameters"], rel=0.05)
    assert peak["roles"]["optimizer"] == pytest.approx(copies * figures["parameters"], rel=0.05)
    assert sum(site["bytes"] for site in peak["sites"] if site["pool"]) == figures["peak"]
    assert "a loaded checkpoint" not in advice(peak)
    if rows > 1000:
        # Each of the 24 layers keeps its output, and a few more are in flight.
        assert 24 <= peak["roles"]["activations"] / (rows * 512 * 4) <= 30
        assert "a smaller batch would help most" in advice(peak) and "no_grad" not in advice(peak)
    else:
        assert peak["roles"]["gradients"] == pytest.approx(figures["parameters"], rel=0.05)
        assert ("a lighter optimizer" in advice(peak)) == (copies == 2)


@runs(Run("handmade"))
def test_weights_outside_a_module_are_parameters_and_a_data_set_is_not(recorded):
    assert peak_of(recorded)["roles"]["parameters"] == (1024 * 256 + 256 * 512) * 4


@runs(Run("constructors", frameworks=(TORCH, "transformers")))
def test_of_what_constructors_make_only_parameters_count_as_such(recorded):
    assert peak_of(recorded)["roles"]["parameters"] == pytest.approx(printed(recorded.result), rel=0.05)


@runs(Run("handmade_table"))
def test_a_table_with_the_size_of_a_modules_is_parameters_if_it_has_a_gradient(recorded):
    assert peak_of(recorded)["roles"]["parameters"] == pytest.approx(2 * 10000 * 1024 * 4, rel=0.05)


@runs(Run("kept_checkpoint"))
def test_a_copy_of_the_weights_is_no_parameters(recorded):
    assert peak_of(recorded)["roles"]["parameters"] == pytest.approx(3 * 4096 * 4096 * 4, rel=0.05)
    assert "a loaded checkpoint" in advice(peak_of(recorded))


@runs(Run("resumed"), Run("resumed", ("deleted",)))
def test_a_checkpoint_that_stays_on_the_device_is_named(recorded, run):
    # The perceptron has three square layers of 16 MiB, and 0.1 MiB besides.
    told = "48.1 MiB of tensors that were loaded from a file was still live"
    assert (told in advice(peak_of(recorded))) == (not run.arguments)
    excess = only(recorded.json("oversub", "--capacity", "100M"), "over-capacity")
    assert ('map_location="cpu"' in advice(excess)) == (not run.arguments)


@runs(Run("resumed"))
def test_the_slabs_of_a_first_call_that_loads_a_file_are_told_with_the_others(recorded):
    assert sum("Slabs of pool" in advice(finding) for finding in recorded.json("leaks")["findings"]) == 1


@runs(Run("summed_loss"), Run("summed_loss", allocator="uncached"))
def test_the_peak_of_an_evaluation_with_graphs_advises_no_grad(recorded):
    peak = peak_of(recorded)
    # Each graph keeps the output of three layers.
    assert peak["roles"]["activations"] == pytest.approx(40 * 3 * HIDDEN_STATE, rel=0.05)
    assert "torch.no_grad() would help most" in advice(peak)


@runs(Run("long_step", ("first",)))
def test_a_first_step_without_modules_has_activations(recorded):
    roles = peak_of(recorded)["roles"]
    assert roles["activations"] > 7 * GIB > 8 * roles["other"]


@runs(Run("handmade_giant"))
def test_handmade_weights_are_no_activations(recorded):
    assert peak_of(recorded)["roles"]["activations"] < MIB


@runs(Run("kept_hidden_states"), Run("large_batch", ("20000", "SGD")))
def test_the_peak_of_a_leak_is_not_put_down_to_the_batch(recorded, run):
    said = advice(recorded.json("peak")["devices"][0])
    leaks = run.script == "kept_hidden_states"
    assert ("gputrace-report leaks" in said, "smaller batch" in said) == (leaks, not leaks)
