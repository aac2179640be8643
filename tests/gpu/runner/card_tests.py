"""gputrace's split of the card, against cuMemGetInfo and NVML."""

import subprocess

from trial import MIB, Stopped, add_test

# The driver hands out memory in pages of 2 MiB, and takes a few for itself between two questions.
TOLERANCE_BYTES = 16 * MIB


def split(trial):
    program = trial.program("card")
    tenant = trial.start([program, "tenant"], {}, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    if tenant.stdout.readline() != "ready\n":
        raise Stopped("the other tenant did not start")
    recording = trial.trace(program)
    recording.expect_clean()
    told = recording.output.announced()
    device = recording.report("summary")["devices"][0]
    trial.log.append(recording.text("summary"))
    trial.expect_equal("capacity", device["capacity"], told["total"])
    trial.expect_equal("peak", device["peak_bytes"], told["blocks"])


def add_tests():
    add_test("card-split", split, alone=True)
