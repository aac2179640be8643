"""Runs programs under the shim, and reads reports, the way a user does."""
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BUILD", "build")
SHIM = BUILD / "libgputrace.so"
REPORT = BUILD / "gputrace-report"
GPUTRACE = BUILD / "gputrace"
PROGRAMS = BUILD / "programs"
SAMPLES = BUILD / "samples"
SIM = BUILD / "sim"
PYTHON = ROOT / ".venv/bin/python"
KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30


def missing(what):
    """Under CI a missing dependency is a failure."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing; run `make deps`")
    pytest.skip(f"{what} is missing")


def need(program):
    return shutil.which(program) or missing(program)


def line_of(source, marker):
    """The number of the one line of a source file that holds `marker`."""
    numbers = [n for n, line in enumerate((ROOT / source).read_text().splitlines(), 1) if marker in line]
    assert len(numbers) == 1, f"{marker!r} is on lines {numbers} of {source}"
    return numbers[0]


def kinds(document, failing=None):
    return sorted(f["kind"] for f in document["findings"] if failing in (None, f["fails"]))


def only(document, kind):
    found = [f for f in document["findings"] if f["kind"] == kind]
    assert len(found) == 1, [(f["kind"], f["message"]) for f in document["findings"]]
    return found[0]


def top(finding):
    """The innermost frame of the user's own."""
    return next(frame for frame in finding["stack"] if frame["user"])


def advice(finding):
    return " ".join(finding["advice"])


class Workspace:
    """An empty folder to run in. The simulated CUDA driver is on the library path."""

    def __init__(self, path):
        self.path = path

    def environment(self, preload=False, **variables):
        inherited = {k: v for k, v in os.environ.items()
                     if not k.startswith(("GPUTRACE_", "LD_PRELOAD", "DEBUGINFOD_", "MAKE"))}
        inherited["LD_LIBRARY_PATH"] = str(SIM)
        if preload:
            inherited.update(LD_PRELOAD=str(SHIM), GPUTRACE_QUIET="1")
        inherited.update(variables)
        return {k: str(v) for k, v in inherited.items() if v is not None}

    def run(self, *command, preload=False, status=None, timeout=120, input=None, **variables):
        result = subprocess.run([str(word) for word in command], cwd=self.path, capture_output=True,
                                text=True, errors="replace", timeout=timeout, input=input or "",
                                env=self.environment(preload, **variables))
        assert status in (None, result.returncode), (result.returncode, result.stdout[-3000:],
                                                     result.stderr[-3000:])
        return result

    def trace(self, *command, status=0, **options):
        return self.run(*command, preload=True, status=status, **options)

    def start(self, *command, preload=True, **variables):
        return subprocess.Popen([str(word) for word in command], cwd=self.path, text=True,
                                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                                env=self.environment(preload, **variables))

    def report(self, command, *arguments, trace="trace.bin", **options):
        return self.run(REPORT, command, *arguments, *([trace] if trace else []), **options)

    def json(self, command, *arguments, **options):
        result = self.report(command, "--format", "json", *arguments, **options)
        assert result.returncode != 2, result.stderr
        return json.loads(result.stdout)

    def totals(self, *arguments, **options):
        return self.json("summary", *arguments, status=0, **options)["totals"]

    def events(self, *arguments, **options):
        lines = self.report("dump", "--format", "json", *arguments, status=0, **options).stdout.splitlines()
        return [event for event in map(json.loads, lines) if "event" in event]

    def compile(self, name, source, *flags, compiler="cc", suffix=".c"):
        """Builds `source` against the simulated driver."""
        (self.path / (name + suffix)).write_text(source)
        self.run(compiler, "-g", "-D_GNU_SOURCE", f"-I{ROOT}/include", f"-I{ROOT}/tests/programs", "-isystem",
                 ROOT / ".venv/cuda/include", name + suffix, "-o", name, *flags, "-pthread", f"-L{SIM}",
                 "-Wl,--as-needed", "-lcuda", status=0)
        return self.path / name

    def files(self):
        return sorted(entry.name for entry in self.path.iterdir())
