"""CUDA C++ programs, against their own arithmetic and against Compute Sanitizer.

One block from each family of allocation calls is made with the static and with the shared runtime, and the
program's output must be as it is without the shim. Each planted fault has a fixed twin. An import must own no
memory. For leaked objects and library handles, the advice must name the function that destroys them.
"""

import re

from trial import MIB, Skipped, Stopped, add_test

RUNTIMES = ("static", "shared")
OUT_OF_MEMORY, SHUT_DOWN = 2, 4

# Each fault's kind, and the bytes of its finding where they are a leak's.
FAULTS = {
    "growing": ("growing", 60 * MIB),
    "growing-async": ("growing", 60 * MIB),
    "unfreed": ("unfreed", 3 * MIB),
    "context": ("objects", None),
    "double-free": ("double-free", None),
    "wrong-free": ("wrong-free", None),
    "unknown-free": ("unknown-free", None),
}
# Each kind of object, and the function that the advice must name, without the runtime's or driver's prefix.
OBJECTS = {
    "stream": "StreamDestroy",
    "event": "EventDestroy",
    "module": "ModuleUnload",
    "library": "LibraryUnload",
    "linker": "LinkDestroy",
    "texture": "TexObjectDestroy",
    "surface": "SurfObjectDestroy",
    "graph": "GraphDestroy",
    "executable": "GraphExecDestroy",
    "pool": "MemPoolDestroy",
    "reservation": "MemAddressFree",
    "green-context": "GreenCtxDestroy",
    "multicast": "MemRelease",
}
HANDLES = {
    "cublas": "cublasDestroy",
    "cufft": "cufftDestroy",
    "curand": "curandDestroyGenerator",
    "cusolver": "cusolverDnDestroy",
}
SIMULATED_LIBRARY = "cublas"


def count_and_bytes(findings):
    return sum(finding["count"] for finding in findings), sum(finding["bytes"] for finding in findings)


def families(trial, runtime, mode):
    program = trial.program("families", runtime)
    recording = trial.trace(program, mode)
    announced, totals = recording.output.announced(), recording.report("summary")["totals"]
    leaked = announced["leaked"]
    trial.expect_equal("output without the shim", trial.run(program, mode).stdout, recording.output.stdout)
    for key in ("allocations", "allocated_bytes"):
        trial.expect_equal(key, totals[key], announced[key])
    trial.expect_equal("frees", totals["frees"], announced["allocations"] - len(leaked))
    trial.expect_equal("failures and lost events", (totals["failures"], totals["lost_events"]), (0, 0))
    trial.expect_equal("leaked blocks and bytes", count_and_bytes(recording.failing),
                       (len(leaked), sum(leaked)))
    if leaked:
        recording.expect_failure(["reclaimed"], "programs/families.cu", "leak")
    else:
        recording.expect_clean()


def sanitizer(trial, runtime, mode):
    tool = trial.need_tool("compute-sanitizer")
    program = trial.program("families", runtime)
    output = trial.run(tool, "--leak-check", "full", program, mode, statuses=None, LC_ALL="C").stdout
    if "Device not supported" in output:
        raise Skipped("Compute Sanitizer does not support this device")
    match = re.search(r"LEAK SUMMARY: ([\d,]+) bytes leaked in ([\d,]+) allocation", output)
    if not match:
        raise Stopped("Compute Sanitizer gave no leak summary")
    leaked_bytes, leaked_count = (int(number.replace(",", "")) for number in match.groups())
    trial.expect_equal("leaked blocks and bytes", count_and_bytes(trial.trace(program, mode).failing),
                       (leaked_count, leaked_bytes))


def sharing(trial, scenario):
    recording = trial.trace(trial.program("sharing"), scenario)
    recording.expect_clean()
    totals = recording.report("summary")["totals"]
    trial.expect_equal("allocations, their bytes and frees",
                       (totals["allocations"], totals["allocated_bytes"], totals["frees"]), (1, 4 * MIB, 1))


def fault(trial, runtime, name):
    kind, leaked_bytes = FAULTS[name]
    program = trial.program("faults", runtime)
    recording = trial.trace(program, name)
    recording.expect_failure([kind], "programs/faults.cu", name)
    if leaked_bytes:
        trial.expect_equal("leaked bytes", count_and_bytes(recording.failing)[1], leaked_bytes)
    trial.trace(program, name, "fixed").expect_clean()


def late_free(trial, runtime):
    """NVIDIA's static runtime refuses the free by itself, so nothing that gputrace can see hears of it."""
    recording = trial.trace(trial.program("faults", runtime), "late-free")
    if runtime == "static" and recording.output.announced()["error"] == SHUT_DOWN:
        recording.expect_failure(["unfreed"], "programs/faults.cu", "late-free")
        expect_advice(trial, recording, "static CUDA runtime")
    else:
        recording.expect_clean()


def full_card(trial):
    program = trial.program("faults")
    recording = trial.trace(program, "full-card", statuses=(1,))
    announced = recording.output.announced()
    trial.expect_equal("the program's error", announced["error"], OUT_OF_MEMORY)
    recording.expect_full_card("programs/faults.cu", "full-card")
    trial.expect_equal("held bytes", [finding["held_bytes"] for finding in recording.findings("fatal")],
                       [announced["blocks"] * announced["block_bytes"]])
    trial.expect_equal("over-capacity", bool(recording.findings("over-capacity")),
                       (announced["blocks"] + 1) * announced["block_bytes"] > announced["total"])
    twin = trial.trace(program, "full-card", "fixed")
    twin.expect_clean()
    trial.expect_equal("recovered failures", len(twin.findings("recovered")), 1)


def expect_advice(trial, recording, words):
    advice = " ".join(line for finding in recording.failing for line in finding["advice"])
    trial.expect(words in advice, f"the advice does not say {words}")


def expect_piled_up(trial, recording, source, fault, destroyer):
    """The planted line has left one object in each round."""
    recording.expect_failure(["objects"], source, fault)
    trial.expect_equal("objects", count_and_bytes(recording.failing)[0],
                       recording.output.announced()["rounds"])
    expect_advice(trial, recording, destroyer)


def objects(trial, kind):
    program = trial.program("objects")
    expect_piled_up(trial, trial.trace_if_supported(program, "leak", kind), "programs/objects.cu", kind,
                    OBJECTS[kind])
    trial.trace(program, "fixed", kind).expect_clean()


def vendor_libraries(trial):
    return [SIMULATED_LIBRARY] if trial.machine.is_simulated else [*HANDLES, "cusparse"]


def handles_program(trial):
    return trial.program("handles", "shared", vendor_libraries(trial))


def leaked_handles(trial, library):
    recording = trial.trace(handles_program(trial), "leak", library)
    recording.expect_failure(["objects"], "programs/handles.cu", library)
    trial.expect_equal("failing findings", len(recording.failing), 1)
    expect_advice(trial, recording, HANDLES[library])


def healthy_handles(trial, mode):
    trial.trace(handles_program(trial), mode, *vendor_libraries(trial)).expect_clean()


def add_tests():
    for runtime in RUNTIMES:
        for mode in ("clean", "leak"):
            add_test(f"families-{runtime}-{mode}", families, runtime, mode)
            add_test(f"sanitizer-{runtime}-{mode}", sanitizer, runtime, mode,
                     needs_hardware="cannot run Compute Sanitizer")
        for name in FAULTS:
            add_test(f"fault-{runtime}-{name}", fault, runtime, name)
        add_test(f"exit-{runtime}-late-free", late_free, runtime)
    add_test("sharing-ipc", sharing, "ipc", needs_hardware="shares no memory between processes")
    add_test("sharing-descriptor", sharing, "descriptor")
    for kind in OBJECTS:
        add_test(f"objects-{kind}", objects, kind)
    for library in HANDLES:
        add_test(f"handles-{library}", leaked_handles, library,
                 needs_hardware="" if library == SIMULATED_LIBRARY else f"has no {library}")
    for mode in ("fixed", "once"):
        add_test(f"handles-{mode}", healthy_handles, mode)
    add_test("full-card", full_card, alone=True)
