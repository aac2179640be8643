"""The driver's answers to what the simulator and the shim assume. They go to probe.txt, one a line."""

from itertools import zip_longest

from toolkit import find_library
from trial import add_test

# Each section is a process of its own, since some end their context and any may crash.
SECTIONS = ("errors", "lookups", "contexts", "pools", "virtual", "graphs", "captures", "beside-captures",
            "exit-return", "exit-reset", "fork")
# These read how much of the card is free.
MEASURING_SECTIONS = ("teardown", "costs")
VENDOR_LIBRARIES = ("cublas", "cublasLt", "cusparse", "cusolver", "cudnn")


def probe(trial, sections, runtime, **variables):
    program = trial.program("probe", runtime)
    for section in sections:
        output = trial.run(program, section, statuses=None, **variables)
        name = section if runtime == "static" else f"{section}-{runtime}"
        trial.answers += "".join(f"{name}: {line}\n" for line in output.stdout.splitlines())
        trial.expect_equal(f"status of {section}", output.status, 0)


def probe_twice(trial, section, runtime):
    """The shim must change no answer, not even that to a wrong call."""
    probe(trial, [section], runtime)
    plain = [line.partition(": ")[2] for line in trial.answers.splitlines()]
    trial.expect(plain, "the probe gave no answers")
    traced = trial.trace(trial.program("probe", runtime), section).output.stdout.splitlines()
    trial.expect_equal("answers without and with the shim, where they differ",
                       [pair for pair in zip_longest(plain, traced) if pair[0] != pair[1]], [])


def probe_vendors(trial):
    paths = {f"LIB{name.upper()}": find_library(name) for name in VENDOR_LIBRARIES}
    probe(trial, ["vendors"], "static", **{name: str(path) for name, path in paths.items() if path})


def add_tests():
    for section in SECTIONS:
        add_test(f"probe-{section}", probe_twice, section, "static")
    add_test("probe-exit-shared", probe_twice, "exit-return", "shared")
    add_test("probe-sizes", probe, MEASURING_SECTIONS, "static", alone=True)
    add_test("probe-vendors", probe_vendors, alone=True, needs_hardware="has no vendor libraries")
