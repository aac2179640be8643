"""Tests gputrace on this machine's NVIDIA GPU, and leaves a summary, the logs and the packed traces."""

import argparse
import fnmatch
import os
import signal
import sys
import tempfile
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import attach_tests
import card_tests
import cost_tests
import folding_tests
import follow_tests
import framework_tests
import interop_tests
import native_tests
import plugin_tests
import probe_tests
import range_tests
import rank_tests
import results
import vulkan_tests
from machine import Machine, NoDevice
from trial import TESTS, Skipped, Stopped, Trial

NOT_RUN = 77
PACKING_SECONDS = 10
# The rest of the time is kept for the tests that run alone, which come last.
SIDE_BY_SIDE_SHARE = 0.65
# A framework's process takes about this much of the card, so a small card runs few at once.
CARD_BYTES_PER_JOB = 4 << 30


def parse_arguments():
    parser = argparse.ArgumentParser(prog="run", description=__doc__)
    parser.add_argument("output", type=Path, metavar="OUTPUT_FOLDER", nargs="?")
    parser.add_argument("patterns", metavar="PATTERN", nargs="*",
                        help="run only the tests whose names contain one of these; * and ? are wildcards")
    parser.add_argument("--skip", metavar="PATTERN", action="append", default=[], help="leave these out")
    parser.add_argument("--list", action="store_true", help="print the tests' names, and run nothing")
    parser.add_argument("--jobs", type=int, help="how many tests run side by side (default: one a core)")
    parser.add_argument("--time-limit", type=float, default=450, metavar="SECONDS",
                        help="stop the tests after this long, and write the results so far (default: 450)")
    arguments = parser.parse_intermixed_args()
    if not arguments.list and not arguments.output:
        parser.error("name a folder for the results")
    if arguments.jobs is not None and arguments.jobs < 1:
        parser.error("--jobs must be at least 1")
    for pattern in arguments.patterns:
        if not any(matches(test, [pattern]) for test in TESTS):
            parser.error(f"no test's name contains {pattern!r}; --list prints them")
    return arguments


def matches(test, patterns):
    return any(fnmatch.fnmatch(test.name, f"*{pattern}*") for pattern in patterns)


def pack_traces(trial):
    """Packs even the trace of a program that hung or crashed, since that is the one most wanted."""
    trial.deadline = max(trial.deadline, time.monotonic() + PACKING_SECONDS)
    for path in trial.traces:
        try:
            trial.pack(path)
        except Stopped as error:
            trial.faults.append(f"{path.name} could not be packed: {error}")


class Session:
    def __init__(self, trials, seconds):
        self.trials, self.began = trials, time.monotonic()
        self.seconds = seconds

    def stop(self, *_):
        """Ends the tests under way and starts no more, so that the results so far get written."""
        self.seconds = 0
        for trial in self.trials:
            trial.deadline = 0
            trial.end_processes()

    def run(self, trial, share=1.0):
        """Runs a test, within this share of the whole run's time."""
        began = time.monotonic()
        deadline = self.began + share * self.seconds
        if began >= deadline:
            return
        trial.deadline, trial.reason = min(began + trial.test.seconds, deadline), ""
        trial.folder.mkdir()
        # A test that waits on a pipe has no limit of its own, and this ends the wait.
        watchdog = threading.Timer(trial.deadline - began + 1, trial.end_processes)
        watchdog.start()
        try:
            if trial.machine.is_simulated and trial.test.needs_hardware:
                raise Skipped(f"the simulator {trial.test.needs_hardware}")
            trial.test.function(trial, *trial.test.arguments)
        except Skipped as error:
            trial.reason = str(error)
        except Stopped as error:
            trial.faults.append(str(error))
        except Exception as error:
            trial.log.append(traceback.format_exc())
            trial.faults.append(f"the test itself raised {error!r}")
        watchdog.cancel()
        trial.end_processes()
        pack_traces(trial)
        trial.seconds = time.monotonic() - began
        trial.outcome = "skipped" if trial.reason else "ok"
        if trial.faults:
            trial.outcome = "FAILED"
        print(f"{time.monotonic() - self.began:4.0f} s  {trial.outcome:<8}{trial.test.name}\n", end="",
              file=sys.stderr, flush=True)

    def run_all(self, jobs):
        together = [trial for trial in self.trials if not trial.test.alone]
        together.sort(key=lambda trial: not trial.test.slow)
        share = 1.0 if len(together) == len(self.trials) else SIDE_BY_SIDE_SHARE
        with ThreadPoolExecutor(jobs) as pool:
            list(pool.map(lambda trial: self.run(trial, share), together))
        for trial in self.trials:
            if trial.test.alone:
                self.run(trial)


def main():
    for module in (probe_tests, native_tests, card_tests, framework_tests, vulkan_tests, interop_tests,
                   folding_tests, range_tests, plugin_tests, follow_tests, rank_tests, attach_tests,
                   cost_tests):
        module.add_tests()
    arguments = parse_arguments()
    tests = [test for test in TESTS
             if matches(test, arguments.patterns or [""]) and not matches(test, arguments.skip)]
    if arguments.list:
        print("\n".join(test.name for test in tests))
        return 0
    try:
        arguments.output.mkdir(parents=True, exist_ok=True)
        results.clear(arguments.output)
    except OSError as error:
        print(f"run: cannot write to {arguments.output}: {error.strerror}", file=sys.stderr)
        return 2
    try:
        machine = Machine()
    except NoDevice as error:
        text = f"NOT RUN: nothing was tested, because {error}\n"
        (arguments.output / "summary.txt").write_text(text)
        print(text, end="")
        return NOT_RUN
    jobs = min(len(os.sched_getaffinity(0)), max(machine.device_bytes // CARD_BYTES_PER_JOB, 1))
    with tempfile.TemporaryDirectory(prefix="gpu-kit-") as scratch:
        trials = [Trial(test, machine, Path(scratch)) for test in tests]
        session = Session(trials, arguments.time_limit)
        signal.signal(signal.SIGTERM, session.stop)
        signal.signal(signal.SIGINT, session.stop)
        session.run_all(arguments.jobs or jobs)
        print(results.write(arguments.output, machine, trials, time.monotonic() - session.began), end="")
    return 0 if results.is_success(trials) else 1


if __name__ == "__main__":
    sys.exit(main())
