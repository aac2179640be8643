"""gputrace's split of the card, against cuMemGetInfo and NVML."""

import os
import subprocess

from machine import KIT
from trial import MIB, Skipped, Stopped, add_test

# The driver hands out memory in pages of 2 MiB, and takes a few for itself between two questions.
TOLERANCE_BYTES = 16 * MIB
SIMULATED_TENANT_BYTES = 512 * MIB


def card_settings(machine):
    """Simulated processes do not share a card, so the simulator is told what the others take."""
    if not machine.is_simulated:
        return {}
    return {"SIM_CUDA_TENANT_BYTES": str(SIMULATED_TENANT_BYTES), "SIM_CUDA_CONTEXT_BYTES": str(300 * MIB),
            "LD_LIBRARY_PATH": f"{KIT / 'simulator/nvml'}:{os.environ.get('LD_LIBRARY_PATH', '')}"}


def split(trial):
    program = trial.program("card")
    tenant = trial.start([program, "tenant"], {}, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    if tenant.stdout.readline() != "ready\n":
        raise Stopped("the other tenant did not start")
    recording = trial.trace(program, **card_settings(trial.machine))
    recording.expect_clean()
    trial.log.append(recording.text("summary"))
    told, device = recording.output.announced(), recording.report("summary")["devices"][0]
    trial.expect_equal("capacity", device["capacity"], told["total"])
    if not device.get("card"):
        raise Stopped("the summary has no split of the card")
    found = device["card"]["fullest"]
    trial.expect_equal("the program's blocks", found["blocks_bytes"], told["blocks"])
    trial.expect_equal("idle in pools", found["idle_bytes"], told["idle"])
    trial.expect_near("in use, by cuMemGetInfo", found["used_bytes"], told["used"], TOLERANCE_BYTES)
    if trial.machine.is_simulated:
        others = SIMULATED_TENANT_BYTES
    elif told["nvml_used"] >= 0:
        others = told["nvml_others"]
        trial.expect_near("in use, by NVML", found["used_bytes"], told["nvml_used"], TOLERANCE_BYTES)
    else:
        raise Skipped("NVML does not answer, so nothing says how much is other processes'")
    trial.expect_near("other processes'", found["other_bytes"], others, TOLERANCE_BYTES)
    trial.expect_near("the driver's own", found["driver_bytes"],
                      told["used"] - others - told["blocks"] - told["idle"], TOLERANCE_BYTES)


def add_tests():
    add_test("card-split", split, alone=True)
