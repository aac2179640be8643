"""One test's run: its folder, its log, its time limit, and what it found wrong."""

import importlib.util
import json
import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections import defaultdict
from dataclasses import dataclass

import toolkit
from machine import KIT

GPUTRACE = KIT / "bin/gputrace"
REPORT = KIT / "bin/gputrace-report"
MIB = 1 << 20
# The status by which a program says that this machine cannot do what was asked.
UNSUPPORTED = 77
# These change how gputrace records or how the frameworks allocate, and with it the arithmetic.
OVERRIDDEN_SETTINGS = ("GPUTRACE_", "PYTORCH_", "CUPY_GPU_MEMORY_LIMIT", "XLA_PYTHON_CLIENT_", "DEBUGINFOD_")
MOST_LOGGED_CHARACTERS = 40_000

TESTS = []


@dataclass
class Test:
    name: str
    function: object
    arguments: tuple
    alone: bool
    slow: bool
    needs_hardware: str
    seconds: int


def add_test(name, function, *arguments, alone=False, slow=False, needs_hardware="", seconds=90):
    """Registers function(trial, *arguments).

    A test is `alone` if it fills the card, reads the card's totals or measures time. A `slow` one starts
    first. `needs_hardware` says why the simulator cannot run it.
    """
    TESTS.append(Test(name, function, arguments, alone, slow, needs_hardware, seconds))


class Skipped(Exception):
    """The machine lacks something that the test needs."""


class Stopped(Exception):
    """The test failed, and cannot go on."""


def shortened(text):
    half = MOST_LOGGED_CHARACTERS // 2
    if len(text) <= MOST_LOGGED_CHARACTERS:
        return text
    return f"{text[:half]}\n[{len(text) - 2 * half} characters left out]\n{text[-half:]}"


def end_group(process):
    """Kills a process that a test started, with its children."""
    try:
        os.killpg(process.pid, signal.SIGKILL)
    except ProcessLookupError:
        pass


@dataclass
class Output:
    status: int
    stdout: str
    stderr: str

    def complaint(self):
        """The last line that names an error, or else the last of all. Libraries go on talking at exit."""
        lines = self.stderr.strip().splitlines() or self.stdout.strip().splitlines() or [""]
        return ([line for line in lines if "error" in line.lower()] or lines)[-1]

    def announced(self):
        """What the program says of itself: the last line of its output that is a JSON object."""
        lines = [line for line in self.stdout.splitlines() if line.startswith("{")]
        if not lines:
            raise Stopped("the program announced nothing")
        return json.loads(lines[-1])


class Conversation:
    """A running program that answers with one JSON object when it has started, and one for each line."""

    def __init__(self, trial, command, variables):
        self.trial = trial
        self.process = trial.start(command, variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                   stderr=subprocess.STDOUT)

    def answer(self):
        line = ""
        for line in self.process.stdout:
            self.trial.log.append(line.rstrip())
            if line.startswith("{"):
                return json.loads(line)
        raise Stopped(f"the program ended without an answer: {line.strip()}")

    def ask(self, request):
        print(request, file=self.process.stdin, flush=True)
        return self.answer()

    def finish(self):
        """Ends the program's input, at which it must exit with 0."""
        self.process.stdin.close()
        self.trial.log.append(shortened(self.process.stdout.read()))
        self.trial.expect_equal("the program's status", self.process.wait(), 0)


class Trial:
    """A wrong value is noted and the test goes on, so that one run on a scarce machine shows every fault."""

    build_locks = defaultdict(threading.Lock)

    def __init__(self, test, machine, scratch):
        self.test, self.machine, self.scratch = test, machine, scratch
        self.folder = scratch / test.name
        self.log, self.faults, self.figures, self.traces, self.processes = [], [], [], [], []
        self.answers = ""
        self.outcome, self.reason, self.seconds, self.deadline = "NOT RUN", "the time was up", 0.0, 0.0

    def expect(self, holds, fault):
        if not holds:
            self.faults.append(fault)

    def expect_equal(self, what, found, expected):
        self.log.append(f"{what}: {found}, expected {expected}")
        self.expect(found == expected, f"{what}: {found}, expected {expected}")

    def expect_near(self, what, found, expected, tolerance):
        self.log.append(f"{what}: {found}, expected {expected} within {tolerance}")
        self.expect(found is not None and abs(found - expected) <= tolerance, self.log[-1])

    def start(self, command, variables, **streams):
        """Starts a command in the test's folder. It is killed when the test ends."""
        words = [str(word) for word in command]
        inherited = {name: value for name, value in os.environ.items()
                     if not name.startswith(OVERRIDDEN_SETTINGS)}
        # Without compiled modules an import of PyTorch is slow, and its own folder may be read-only.
        inherited.update(PYTHONPYCACHEPREFIX=str(self.scratch / "bytecode"), PYTHONDONTWRITEBYTECODE="")
        self.log.append("$ " + shlex.join([f"{name}={value}" for name, value in variables.items()] + words))
        process = subprocess.Popen(words, cwd=self.folder, env={**inherited, **variables}, text=True,
                                   start_new_session=True, **streams)
        self.processes.append(process)
        return process

    def converse(self, *command, **variables):
        """Starts a program that does its next piece of work whenever it reads a line."""
        return Conversation(self, command, variables)

    def end_processes(self):
        for process in self.processes:
            if process.returncode is None:
                end_group(process)

    def run(self, *command, statuses=(0,), is_logged=True, **variables):
        """Runs a command to its end. Any status but those given stops the test; None allows all."""
        paths = [self.folder / f"{stream}-{len(self.processes)}.txt" for stream in ("stdout", "stderr")]
        began = time.monotonic()
        with open(paths[0], "w") as stdout, open(paths[1], "w") as stderr:
            process = self.start(command, variables, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)
        try:
            status = process.wait(max(self.deadline - began, 0))
        except subprocess.TimeoutExpired:
            end_group(process)
            process.wait()
            status = None
        output = Output(status, *(path.read_text(errors="replace") for path in paths))
        shown = (output.stdout if is_logged else "") + output.stderr
        self.log.append(f"{shortened(shown)}[status {status} after {time.monotonic() - began:.1f} s]")
        name = "the traced program" if command[0] == GPUTRACE else os.path.basename(command[0])
        if status is None:
            raise Stopped(f"{name} ran past the time limit")
        if statuses is not None and status not in statuses:
            raise Stopped(f"{name} exited with {status}: {output.complaint()}")
        return output

    def need_tool(self, name):
        """The path of one of the CUDA toolkit's programs."""
        path = toolkit.find_tool(name)
        if not path:
            raise Skipped(f"{name} is not on PATH")
        return path

    def need_library(self, name):
        """The path of one of NVIDIA's libraries."""
        path = toolkit.find_library(name)
        if not path:
            raise Skipped(f"the toolkit has no lib{name}")
        return path

    def program(self, name, runtime="static", libraries=()):
        """Builds programs/NAME.cu, unless another test has, and returns its path."""
        source, path = KIT / f"programs/{name}.cu", self.scratch / f"{name}_{runtime}"
        if self.machine.is_simulated:
            command = toolkit.simulator_command(self.machine, source, runtime, libraries)
        else:
            self.need_tool("nvcc")
            command = toolkit.nvcc_command(self.machine, source, runtime, map(self.need_library, libraries))
        with self.build_locks[path]:
            if not path.exists():
                self.run(*command, "-o", path)
        return path

    def script(self, name, *modules):
        """The command that runs scripts/NAME.py, which needs these modules."""
        for module in modules:
            if not importlib.util.find_spec(module):
                raise Skipped(f"this Python has no {module}")
        return [sys.executable, "-X", "faulthandler", KIT / f"scripts/{name}.py"]

    def new_trace(self):
        """The path for one more trace, which comes back packed with the results."""
        self.traces.append(self.folder / f"trace-{len(self.traces) + 1}.bin")
        return self.traces[-1]

    def trace(self, *command, statuses=(0,), **variables):
        """Runs a command under gputrace, logs the text of `check`, and returns the Recording."""
        path = self.new_trace()
        output = self.run(GPUTRACE, "run", "-o", path, "--", *command, statuses=statuses, **variables)
        return Recording(self, self.pack(path), output)

    def trace_if_supported(self, *command):
        """Is trace(), but skips the test if the program says that this machine lacks what it needs."""
        recording = self.trace(*command, statuses=(0, UNSUPPORTED))
        if recording.output.status == UNSUPPORTED:
            raise Skipped(recording.output.complaint())
        return recording

    def pack(self, trace):
        """Returns the packed trace. It holds its symbols, which each report would otherwise look up."""
        packed = trace.with_suffix(".packed")
        if not packed.exists():
            self.run(REPORT, "pack", "-o", packed, trace)
        return packed


def with_package():
    """The variables with which Python imports the kit's copy of the gputrace package."""
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(KIT / "python"), os.environ.get("PYTHONPATH")]))}


def user_line(finding):
    """The file's name and the line of a finding's innermost frame that is the user's own."""
    for frame in finding["stack"] or []:
        if frame["user"]:
            return f"{os.path.basename(frame['file'] or '?')}:{frame['line']}"
    return "no line of the user's"


def planted_lines(source, fault):
    """The lines of one of the kit's sources whose comment says `planted: FAULT`."""
    lines = (KIT / source).read_text().splitlines()
    found = {f"{os.path.basename(source)}:{number}" for number, line in enumerate(lines, 1)
             if fault in line.partition("planted:")[2].split()}
    if not found:
        raise Stopped(f"{source} marks no line for {fault}")
    return found


class Recording:
    """A traced run, and what the analyzer says of it."""

    def __init__(self, trial, path, output):
        self.trial, self.path, self.output = trial, path, output
        self.status = trial.run(REPORT, "check", path, statuses=(0, 1, 3)).status
        self.check = self.report("check")
        self.failing = [finding for finding in self.check["findings"] if finding["fails"]]

    def report(self, command, *options):
        return json.loads(self.trial.run(REPORT, command, "--format", "json", *options, self.path,
                                         statuses=(0, 1, 3), is_logged=False).stdout)

    def text(self, command):
        return self.trial.run(REPORT, command, self.path, is_logged=False).stdout

    def findings(self, kind):
        return [finding for finding in self.check["findings"] if finding["kind"] == kind]

    def pool(self, name, *options):
        """The row of `summary` for a framework's pool."""
        for pool in self.report("summary", *options)["pools"]:
            if pool["name"] == name:
                return pool
        raise Stopped(f"the summary has no pool {name}")

    def failures(self):
        return sorted({f"{finding['kind']} at {user_line(finding)}" for finding in self.failing})

    def expect_clean(self, notices=()):
        """Nothing fails, and each warning has the words of one of the notices."""
        self.trial.expect_equal("status and failing findings", (self.status, self.failures()), (0, []))
        self.trial.expect_equal("warnings", [warning for warning in self.check["warnings"]
                                             if not any(words in warning for words in notices)], [])

    def expect_failure(self, kinds, source, fault):
        """The gate fails with each of these kinds and no other, on the planted lines and on no other."""
        self.trial.expect_equal("status", self.status, 1)
        self.trial.expect_equal("failing kinds", sorted({finding["kind"] for finding in self.failing}),
                                sorted(kinds))
        self.trial.expect_equal("blamed lines", sorted({user_line(finding) for finding in self.failing}),
                                sorted(planted_lines(source, fault)))

    def expect_full_card(self, source, fault):
        """The planted line's leak leads the report, and is blamed for the fatal failure.

        The demand need not be over the capacity, since the context's own memory may be what fills the card.
        """
        consequences = ["over-capacity"] if self.findings("over-capacity") else []
        self.expect_failure(["fatal", "growing", *consequences], source, fault)
        self.trial.expect_equal("first finding", [finding["kind"] for finding in self.failing[:1]],
                                ["growing"])
        self.trial.expect_equal("blame", [finding["blame"] for finding in self.findings("fatal")], ["leak"])
