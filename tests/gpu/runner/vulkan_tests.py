"""Vulkan on the machine's card, or on whatever other driver it has."""

from trial import Recording, Trial, add_test

SOURCE = "scripts/with_vulkan.py"


def trace(trial: Trial, scenario: str) -> Recording:
    return trial.trace_if_supported(*trial.script("with_vulkan"), scenario)


def loop(trial: Trial, scenario: str) -> None:
    recording = trace(trial, scenario)
    if scenario.startswith("kept-"):
        recording.expect_failure(["growing"], SOURCE, scenario)
    else:
        recording.expect_clean()
    announced, totals = recording.output.announced(), recording.report("summary")["totals"]
    for key, value in announced.pop("pool", {}).items():
        trial.expect_equal(f"the pool's {key}", recording.pool("Vulkan")[key], value)
    for key, value in announced.items():
        trial.expect_equal(key, totals[key], value)


def beside_cuda(trial: Trial) -> None:
    """The two APIs have one device if they give one UUID, and the host's heap counts against none."""
    recording = trace(trial, "beside-cuda")
    recording.expect_clean()
    peaks = {device["uuid"].replace("-", ""): device["peak_bytes"]
             for device in recording.report("summary")["devices"] if device["peak_bytes"]}
    trial.expect_equal("peaks by UUID", peaks, recording.output.announced()["peaks"])


def add_tests() -> None:
    for scenario in "blocks", "kept-blocks", "buffers", "kept-buffers":
        add_test(f"vulkan-{scenario}", loop, scenario)
    add_test("vulkan-beside-cuda", beside_cuda)
