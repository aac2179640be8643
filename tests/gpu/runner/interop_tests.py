"""What CUDA borrows from Vulkan and OpenGL.

On a GPU these need NVIDIA's drivers for both, which a container often lacks.
"""

from native_tests import expect_piled_up
from trial import Trial, add_test

SOURCE = "scripts/with_interop.py"
# Each scenario, and the function that the advice must name.
BORROWED = {
    "memory": "cuDestroyExternalMemory",
    "semaphore": "cuDestroyExternalSemaphore",
    "registration": "cuGraphicsUnregisterResource",
}


def borrowing(trial: Trial, scenario: str) -> None:
    """What is borrowed adds no bytes to those that its lender allocated."""
    script = trial.script("with_interop")
    expect_piled_up(trial, trial.trace_if_supported(*script, f"kept-{scenario}"), SOURCE, f"kept-{scenario}",
                    BORROWED[scenario])
    twin = trial.trace(*script, scenario)
    twin.expect_clean()
    announced, totals = twin.output.announced(), twin.report("summary")["totals"]
    for key in ("allocations", "allocated_bytes"):
        trial.expect_equal(key, totals[key], announced[key])


def add_tests() -> None:
    for scenario in BORROWED:
        add_test(f"interop-{scenario}", borrowing, scenario)
