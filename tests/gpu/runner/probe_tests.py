"""The driver's answers to what the simulator and the shim assume. They go to probe.txt, one a line."""

from toolkit import find_library
from trial import add_test

# Each section is a process of its own, since some end their context and any may crash.
SECTIONS = ("errors", "lookups", "contexts", "pools", "virtual", "graphs", "captures", "exit-return",
            "exit-reset", "fork")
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


def probe_vendors(trial):
    paths = {f"LIB{name.upper()}": find_library(name) for name in VENDOR_LIBRARIES}
    probe(trial, ["vendors"], "static", **{name: str(path) for name, path in paths.items() if path})


def add_tests():
    for section in SECTIONS:
        add_test(f"probe-{section}", probe, [section], "static")
    add_test("probe-exit-shared", probe, ["exit-return"], "shared")
    add_test("probe-sizes", probe, MEASURING_SECTIONS, "static", alone=True)
    add_test("probe-vendors", probe_vendors, alone=True, needs_hardware="has no vendor libraries")
