"""Traces from a real H100, against the lines that were planted and the figures that each program printed."""

import json

import pytest

from harness import MIB, ROOT, only, top

DATA = ROOT / "tests/data/h100"
EXPECTED = json.loads((DATA / "expected.json").read_text())
POOLS = {"torch": "PyTorch", "jax": "JAX", "cupy": "CuPy"}
POOL_FIGURES = {"allocations", "peak_used_bytes", "peak_reserved_bytes", "used_bytes", "reserved_bytes"}


def report(work, command, name, *options):
    return work.json(command, *options, trace=DATA / f"{name}.packed")


def failing(document):
    return [finding for finding in document["findings"] if finding["fails"]]


def line(finding):
    frame = top(finding)
    return f"{frame['file'].rpartition('/')[2]}:{frame['line']}"


def test_every_trace_has_its_expectation():
    assert sorted(path.stem for path in DATA.glob("*.packed")) == sorted(EXPECTED)


@pytest.mark.parametrize("name", EXPECTED)
def test_only_the_planted_lines_fail(work, name):
    document, expected = report(work, "check", name), EXPECTED[name]
    assert (document["verdict"], document["warnings"]) == ("findings" if expected["kinds"] else "clean", [])
    assert sorted({finding["kind"] for finding in failing(document)}) == expected["kinds"]
    assert sorted({line(finding) for finding in failing(document)}) == expected["lines"]


@pytest.mark.parametrize("name", [name for name in EXPECTED if name.partition("-")[0] in POOLS])
def test_a_pools_figures_are_the_frameworks_own(work, name):
    announced = {key: value for key, value in EXPECTED[name]["announced"].items() if key in POOL_FIGURES}
    pools = {pool["name"]: pool for pool in report(work, "summary", name, "--at", "announced")["pools"]}
    assert len(announced) >= 2
    assert {key: pools[POOLS[name.partition("-")[0]]][key] for key in announced} == announced


@pytest.mark.parametrize("name", ["families-static-leak", "families-shared-leak"])
def test_each_family_is_counted_once_under_nvidias_runtimes(work, name):
    announced, totals = EXPECTED[name]["announced"], report(work, "summary", name)["totals"]
    assert totals["allocations"] == announced["allocations"]
    assert totals["allocated_bytes"] == announced["allocated_bytes"]
    assert sorted(finding["bytes"] for finding in failing(report(work, "check", name))) == sorted(
        announced["leaked"])


def test_the_static_runtimes_first_call_belongs_to_the_same_leak_as_its_others(work):
    finding = only(report(work, "check", "fault-static-growing-async"), "growing")
    assert (finding["count"], finding["bytes"]) == (60, 60 * MIB)


def test_a_free_that_the_static_runtime_refused_at_exit_is_explained(work):
    finding = only(report(work, "check", "exit-static-late-free"), "unfreed")
    assert "static CUDA runtime" in " ".join(finding["advice"])


def test_twelve_cublas_handles_are_one_finding(work):
    (finding,) = failing(report(work, "check", "handles-cublas"))
    assert finding["count"] == 12
    assert "cublasDestroy" in " ".join(finding["advice"])


def test_a_full_card_is_blamed_on_the_blocks_that_the_program_got(work):
    announced, finding = EXPECTED["full-card"]["announced"], only(report(work, "check", "full-card"), "fatal")
    assert finding["blame"] == "leak"
    assert finding["held_bytes"] == announced["blocks"] * announced["block_bytes"]


def test_adamw_keeps_two_numbers_for_each_parameter(work):
    parameter_bytes = EXPECTED["torch-training"]["announced"]["parameter_bytes"]
    roles = report(work, "peak", "torch-training")["devices"][0]["roles"]
    assert roles["parameters"] == pytest.approx(parameter_bytes, rel=0.05)
    assert roles["optimizer"] == pytest.approx(2 * parameter_bytes, rel=0.05)
