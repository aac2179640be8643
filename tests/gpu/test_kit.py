"""The GPU kit on the simulator, so that its tests are known to work before they meet hardware."""

import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BUILD", "build")
KIT = BUILD / "gpu-kit"
MIB = 1 << 20
NOT_RUN = 77
OPENGL_TEST = "interop-registration"
ATTACH_TESTS = "attach-"


def run(*command, **variables):
    inherited = {name: value for name, value in os.environ.items()
                 if name not in ("PYTHON", "LD_LIBRARY_PATH")}
    return subprocess.run(command, env=inherited | variables, capture_output=True, text=True, timeout=600)


def simulate(output, *arguments, build=BUILD, **variables):
    return run(ROOT / "tests/gpu/simulate.sh", build, ROOT / ".venv/cuda/include", output, *arguments,
               **variables)


def outcomes(output):
    """Each test's outcome and its reason, by the summary."""
    rows = re.findall(r"^(ok|FAILED|skipped|NOT RUN) +(\S+) \(\d+ s\):? ?(.*)",
                      (output / "summary.txt").read_text(), re.MULTILINE)
    return {name: (outcome, reason) for outcome, name, reason in rows}


def build_with_edit(folder, source, old, new):
    """A build whose kit has one change in one of its sources."""
    shutil.copytree(KIT, folder / "gpu-kit")
    for name in ("sim", "gputrace", "gputrace-report", "libgputrace.so"):
        (folder / name).symlink_to(BUILD / name)
    path = folder / "gpu-kit" / source
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    return folder


@pytest.mark.parametrize("arguments, variables", [
    pytest.param(["--skip", "numba", "--skip", OPENGL_TEST, "--skip", ATTACH_TESTS],
                 {"PYTHONPATH": str(ROOT / ".venv/newest-pytest")}, id="rig"),
    # Numba needs an older NumPy than the rig has.
    pytest.param(["numba"], {"PYTHON": str(ROOT / ".venv/bin/python")}, id="numba"),
])
def test_every_test_passes_but_those_that_need_hardware(tmp_path, arguments, variables):
    result = simulate(tmp_path, *arguments, **variables)
    assert result.returncode == 0, f"{result.stdout}{result.stderr[-200:]}\nSee {tmp_path}/logs.txt."
    assert result.stdout == (tmp_path / "summary.txt").read_text()
    assert result.stdout.startswith("SIMULATED, not on a GPU: PASSED")
    found = outcomes(tmp_path)
    assert sorted(found) == sorted(run(KIT / "run", "--list", tmp_path, *arguments).stdout.split())
    assert {name: reason for name, (outcome, reason) in found.items()
            if outcome != "ok" and not reason.startswith("the simulator ")} == {}
    sizes = [path.stat().st_size for path in tmp_path.iterdir()]
    assert len(sizes) <= 8 and max(sizes) <= 16 * MIB


def test_interop_with_mesas_opengl(tmp_path):
    """Mesa needs libelf, so this one runs with nothing hidden."""
    result = run(KIT / "run", tmp_path, OPENGL_TEST, LD_LIBRARY_PATH=str(BUILD / "sim"))
    assert outcomes(tmp_path) == {OPENGL_TEST: ("ok", "")}, result.stdout


def test_attach_works_from_the_kit(tmp_path):
    """These tests have a run of their own, since attach may be refused where all the others work."""
    result = simulate(tmp_path, ATTACH_TESTS)
    found = outcomes(tmp_path).values()
    if {outcome for outcome, _ in found} == {"skipped"}:
        pytest.skip(min(reason for _, reason in found))
    assert set(found) == {("ok", "")}, result.stdout


def test_the_kit_is_small_and_its_analyzer_loads_nothing_from_outside():
    assert sum(path.stat().st_size for path in KIT.rglob("*")) < 40 * MIB
    loading = run(KIT / "bin/gputrace-report", "--version", LD_DEBUG="libs").stderr
    # The shell that starts the analyzer comes first.
    loaded = re.findall(r"calling init: (\S+)", loading.partition("find library=libglib")[2])
    assert len(loaded) > 5
    assert [path for path in loaded if not Path(path).resolve().is_relative_to(KIT.resolve())] == []


def test_with_no_device_it_says_not_run_and_fails(tmp_path):
    (tmp_path / "logs.txt").write_text("from an earlier run")
    result = run(KIT / "run", tmp_path, CUDA_VISIBLE_DEVICES="")
    assert result.returncode == NOT_RUN
    assert result.stdout.startswith("NOT RUN: ")
    assert [path.name for path in tmp_path.iterdir()] == ["summary.txt"]
    assert (tmp_path / "summary.txt").read_text() == result.stdout


def test_a_driver_without_a_device_is_not_run_either(tmp_path):
    result = run(KIT / "run", tmp_path, LD_LIBRARY_PATH=str(BUILD / "sim"), CUDA_VISIBLE_DEVICES="")
    assert (result.returncode, result.stdout[:8]) == (NOT_RUN, "NOT RUN:")
    assert "cuInit gave error 100" in result.stdout


def test_a_pattern_that_picks_nothing_is_refused(tmp_path):
    result = run(KIT / "run", tmp_path, "torch", "no-such-test")
    assert result.returncode == 2
    assert "no test's name contains 'no-such-test'" in result.stderr


def test_a_finding_on_another_line_fails_that_test_alone_and_leaves_all_its_evidence(tmp_path):
    build = build_with_edit(tmp_path / "build", "programs/faults.cu", " /* planted: unfreed */",
                            "\n/* planted: unfreed */")
    output = tmp_path / "results"
    result = simulate(output, "fault-shared-unfreed", "fault-shared-double-free", "--jobs", "1", build=build)
    assert result.returncode == 1
    assert outcomes(output) == {"fault-shared-unfreed": ("FAILED", ""),
                                "fault-shared-double-free": ("ok", "")}
    assert "blamed lines" in result.stdout
    assert "unfreed: 3 MiB in 1 block" in (output / "logs.txt").read_text()
    with tarfile.open(output / "traces-1.tar") as archive:
        (tmp_path / "packed").write_bytes(archive.extractfile("fault-shared-unfreed/trace-1.packed").read())
    assert "faults.cu:" in run(BUILD / "gputrace-report", "leaks", tmp_path / "packed").stdout


def test_a_program_that_hangs_is_stopped_and_its_trace_is_kept(tmp_path):
    build = build_with_edit(tmp_path / "build", "scripts/with_opencl.py", "    announce(",
                            "    __import__('time').sleep(600)\n    announce(")
    output = tmp_path / "results"
    result = simulate(output, "opencl", "--jobs", "1", "--time-limit", "8", build=build)
    assert result.returncode == 1
    assert outcomes(output) == {"opencl-buffers": ("FAILED", ""),
                                "opencl-kept-buffers": ("NOT RUN", "the time was up")}
    assert "ran past the time limit" in result.stdout
    with tarfile.open(output / "traces-1.tar") as archive:
        assert archive.getnames() == ["opencl-buffers/trace-1.packed"]
