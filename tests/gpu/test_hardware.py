"""The tracer on a real GPU, against each program's own arithmetic and against Compute Sanitizer."""

import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hardware import why_no_device

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("BUILD", HERE.parents[1] / "build")).resolve()
TIMEOUT_SECONDS = 300
# Which of these a leak is depends on whether the runtime releases its context at exit, and on who owns it.
LEAK_KINDS = {"unfreed", "reclaimed", "cached", "growing"}
# These change how the frameworks allocate, and with it the arithmetic.
ALLOCATOR_SETTINGS = ("PYTORCH_", "CUPY_GPU_MEMORY_LIMIT")

NATIVE = [f"{runtime}-{mode}" for runtime in ("static", "shared") for mode in ("clean", "leak")]
FRAMEWORKS = ["torch", "cupy"]


@pytest.fixture(autouse=True, scope="module")
def require_device():
    reason = why_no_device()
    if reason:
        pytest.skip(f"NOT RUN on a GPU: {reason}")


def command_for(client):
    if client in NATIVE:
        runtime, mode = client.split("-")
        return [BUILD / "gpu" / f"families_{runtime}", mode]
    if not importlib.util.find_spec(client):
        pytest.skip(f"NOT RUN: {sys.executable} has no {client}")
    return [sys.executable, HERE / f"{client}_client.py"]


def run(command, statuses=(0,), **variables):
    environment = {name: value for name, value in os.environ.items()
                   if not name.startswith(ALLOCATOR_SETTINGS)}
    process = subprocess.run(command, env=environment | variables, capture_output=True, text=True,
                             timeout=TIMEOUT_SECONDS)
    assert process.returncode in statuses, process.stdout + process.stderr
    return process.stdout


def trace(client, folder):
    """Returns what the client announced, the summary and the leak findings."""
    path = folder / "trace.bin"
    output = run(command_for(client), LD_PRELOAD=str(BUILD / "libgputrace.so"), GPUTRACE_OUTPUT=str(path))
    report = BUILD / "gputrace-report"
    summary = json.loads(run([report, "summary", "--format", "json", path]))
    leaks = json.loads(run([report, "leaks", "--format", "json", path], statuses=(0, 1)))
    findings = [finding for finding in leaks["findings"] if finding["kind"] in LEAK_KINDS]
    return json.loads(output.splitlines()[-1]), summary, findings


def count_and_bytes(findings):
    return sum(finding["count"] for finding in findings), sum(finding["bytes"] for finding in findings)


@pytest.mark.parametrize("client", NATIVE)
def test_every_runtime_family_is_counted_once(client, tmp_path):
    announced, summary, findings = trace(client, tmp_path)
    totals = summary["totals"]
    assert totals["allocations"] == announced["allocations"]
    assert totals["allocated_bytes"] == announced["allocated_bytes"]
    assert totals["frees"] == announced["allocations"] - len(announced["leaked"])
    assert (totals["failures"], totals["lost_events"]) == (0, 0)
    assert count_and_bytes(findings) == (len(announced["leaked"]), sum(announced["leaked"]))


@pytest.mark.parametrize("client", FRAMEWORKS)
def test_framework_figures_match_its_own_allocator(client, tmp_path):
    announced, summary, findings = trace(client, tmp_path)
    assert max(device["peak_bytes"] for device in summary["devices"]) == announced["device_peak_bytes"]
    assert count_and_bytes(findings) == (len(announced["leaked"]), sum(announced["leaked"]))


@pytest.mark.parametrize("client", NATIVE + FRAMEWORKS)
def test_leaks_match_compute_sanitizer(client, tmp_path):
    if not shutil.which("compute-sanitizer"):
        pytest.skip("NOT RUN: compute-sanitizer is not on PATH")
    _, _, findings = trace(client, tmp_path)
    output = run(["compute-sanitizer", "--leak-check", "full", *command_for(client)], LC_ALL="C")
    match = re.search(r"LEAK SUMMARY: ([\d,]+) bytes leaked in ([\d,]+) allocation", output)
    assert match, output
    leaked_bytes, leaked_count = (int(number.replace(",", "")) for number in match.groups())
    assert count_and_bytes(findings) == (leaked_count, leaked_bytes), output
