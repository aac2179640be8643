"""gputrace against heaptrack. Usage: bench.py [SECTION...]; doc/performance.md explains the method."""

import ctypes
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable, NamedTuple, Optional

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / os.environ.get("BUILD", "build")
ROUNDS = int(os.environ.get("ROUNDS", "5"))
PAIRS = 2_000_000
TRACED = {"LD_PRELOAD": str(BUILD / "libgputrace.so"), "GPUTRACE_QUIET": "1"}
REPORT = str(BUILD / "gputrace-report")
MANY_STACKS = (256, 20_000)

Run = tuple[list[str], dict[str, str]]


class Cost(NamedTuple):
    cpu: float
    megabytes: float
    wall: float


def measure(command: list[str], variables: dict[str, str]) -> Cost:
    """The cost of the command and of every process that it leaves behind."""
    with tempfile.NamedTemporaryFile("r") as peak:
        # GNU time is small, so the peak is the command's own and not this interpreter's.
        settings = [f"{name}={value}" for name, value in variables.items()]
        begun = time.perf_counter()
        subprocess.Popen(
            ["/usr/bin/time", "-o", peak.name, "-f", "%x %M", "env", *settings, *command],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ).returncode = 0
        cpu = 0.0
        try:
            while True:
                usage = os.wait4(-1, 0)[2]
                cpu += usage.ru_utime + usage.ru_stime
        except ChildProcessError:
            wall = time.perf_counter() - begun
            status, kilobytes = peak.read().split()[-2:]
    if int(status) not in ((0, 1) if command[0] == REPORT else (0,)):
        sys.exit(f"{command} exited with {status}")
    return Cost(cpu, int(kilobytes) / 1024, wall)


def interleave(runs: dict[str, Run], rounds: int = ROUNDS) -> dict[str, list[Cost]]:
    costs: dict[str, list[Cost]] = {name: [] for name in runs}
    for _ in range(rounds):
        for name, run in runs.items():
            costs[name].append(measure(*run))
    return costs


def added(costs: dict[str, list[Cost]], traced: str, plain: str, scale: float) -> list[float]:
    return [(with_it.cpu - without.cpu) * scale for with_it, without in zip(costs[traced], costs[plain])]


def show(values: list[float], unit: str) -> str:
    return f"{statistics.median(values):.4g} {unit} ({min(values):.4g} to {max(values):.4g})"


def judge(title: str, value: float, target: float, detail: str, goal: Optional[float] = None) -> None:
    further = "" if goal is None else f", goal {goal} ({'met' if value <= goal else 'not met'})"
    print(
        f"{'met ' if value <= target else 'MISS'} {title}: {value:.3g}, target {target}{further}"
        f"\n       {detail}",
        flush=True,
    )


def ratio(
    title: str,
    ours: list[float],
    theirs: list[float],
    unit: str,
    target: float,
    peer: str,
    goal: Optional[float] = None,
) -> None:
    judge(
        title,
        statistics.median(ours) / statistics.median(theirs),
        target,
        f"{show(ours, unit)} against {peer} {show(theirs, unit)}",
        goal,
    )


def workload(mode: str, shape: tuple[int, int], pairs: int, threads: int = 1) -> list[str]:
    return [str(word) for word in (BUILD / "bench/workload", mode, *shape, pairs, threads)]


def under_heaptrack(command: list[str]) -> Run:
    return ["heaptrack", "-o", "heap", *command], {}


def recording() -> None:
    for title, shape in ("one stack", (1, 1)), ("256 stacks", MANY_STACKS):
        gpu, heap = workload("gpu", shape, PAIRS), workload("heap", shape, PAIRS)
        # heaptrack's start-up is taken off, so that only its cost per pair is compared.
        costs = interleave(
            {
                "gpu": (gpu, {}),
                "ours": (gpu, TRACED),
                "heap": (heap, {}),
                "theirs": under_heaptrack(heap),
                "start": under_heaptrack(workload("heap", shape, 1)),
            },
            3 * ROUNDS,
        )
        start = statistics.median(cost.cpu for cost in costs["start"]) * 1e9 / PAIRS
        theirs = [value - start for value in added(costs, "theirs", "heap", 1e9 / PAIRS)]
        ratio(
            f"{title}, added cost",
            added(costs, "ours", "gpu", 1e9 / PAIRS),
            theirs,
            "ns a pair",
            0.25,
            "heaptrack's",
            goal=0.15,
        )
    size = os.path.getsize("trace.bin") / (2 * PAIRS)
    judge("trace bytes an event", size, 4, "on the 256-stack workload", goal=2)


def threads() -> None:
    runs: dict[str, Run] = {}
    for count in 1, 2, 8, 64:
        command = workload("gpu", MANY_STACKS, PAIRS, count)
        runs.update({f"plain {count}": (command, {}), f"ours {count}": (command, TRACED)})
    costs = interleave(runs)
    one, *others = (added(costs, f"ours {count}", f"plain {count}", 0.5e9 / PAIRS) for count in (1, 2, 8, 64))
    for count, values in zip((2, 8, 64), others):
        ratio(f"{count} threads, cost an event", values, one, "ns", 1.3, "one thread's", goal=1.1)


def cliffs() -> None:
    """These programs time their own loop, which leaves out Node's start and the reloads themselves."""
    if not shutil.which("node"):
        sys.exit("node is missing; run `make deps bench`")
    program, plugin, pairs = BUILD / "bench/cliffs", BUILD / "bench/libpairs.so", PAIRS // 2
    commands: dict[str, list[object]] = {
        "usual": [program, "usual", pairs],
        "on a fiber": [program, "fiber", pairs],
        "under generated code": [program, "generated", pairs],
        "from a Node addon": ["node", HERE / "node_loop.js", BUILD / "bench/addon.node", pairs],
        "first load": [program, "plugin", pairs, plugin, 0],
        "after 6,000 reloads": [program, "plugin", pairs, plugin, 6000],
    }

    def time_of(command: list[object], variables: dict[str, str]) -> float:
        return float(subprocess.check_output([str(word) for word in command], env=os.environ | variables))

    costs: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(ROUNDS):
        for name, command in commands.items():
            costs[name].append(time_of(command, TRACED) - time_of(command, {}))
    for name in "on a fiber", "under generated code", "from a Node addon":
        ratio(f"{name}, added cost", costs[name], costs["usual"], "ns a pair", 10, "the usual")
    name = "after 6,000 reloads"
    ratio(f"{name}, added cost", costs[name], costs["first load"], "ns a pair", 1.1, "the first load's")


def column(costs: list[Cost], field: str) -> list[float]:
    return [getattr(cost, field) for cost in costs]


def analysis() -> None:
    measure(workload("gpu", MANY_STACKS, 5_000_000), TRACED)
    measure(*under_heaptrack(workload("heap", MANY_STACKS, 5_000_000)))
    theirs = [
        "heaptrack_print",
        "-f",
        str(next(Path().glob("heap.*"))),
        "-l",
        "1",
        "-p",
        "0",
        "-a",
        "0",
        "-T",
        "0",
    ]
    costs = interleave(
        {
            "leaks": ([REPORT, "leaks", "trace.bin"], {}),
            "theirs": (theirs, {}),
            "check": ([REPORT, "check", "trace.bin"], {}),
        }
    )
    for field, unit, what, target, goal in (
        ("wall", "s", "wall time", 0.5, 0.25),
        ("cpu", "s", "CPU time", 1.0, None),
        ("megabytes", "MiB", "memory", 1.0, None),
    ):
        ratio(
            f"leaks on 10 million events, {what}",
            column(costs["leaks"], field),
            column(costs["theirs"], field),
            unit,
            target,
            "heaptrack_print's",
            goal,
        )
    ratio(
        "check, time", column(costs["check"], "cpu"), column(costs["leaks"], "cpu"), "s", 2, "that of leaks,"
    )
    measure(workload("crossed", (512, 1), 5_000_000), {**TRACED, "GPUTRACE_OUTPUT": "crossed"})
    costs = interleave({name: ([REPORT, name, "crossed"], {}) for name in ("leaks", "check")})
    check, leaks = column(costs["check"], "cpu"), column(costs["leaks"], "cpu")
    ratio("check on 512 by 512 stacks, time", check, leaks, "s", 2, "that of leaks,")


def scale() -> None:
    cases = {"small": (5_000_000, 1), "large": (50_000_000, 1), "crowded": (5_000_000, 1000)}
    shim = interleave(
        {
            name: (workload("gpu", MANY_STACKS, *case), {**TRACED, "GPUTRACE_OUTPUT": name})
            for name, case in cases.items()
        },
        min(ROUNDS, 3),
    )
    check = interleave({name: ([REPORT, "check", name], {}) for name in cases}, min(ROUNDS, 3))
    for part, costs, case, title in (
        ("shim", shim, "large", "100 million events"),
        ("check", check, "large", "100 million events"),
        ("check", check, "crowded", "1,000 threads"),
    ):
        for field, unit, what, target in ("cpu", "s", "time", 11), ("megabytes", "MiB", "memory", 1.5):
            ratio(
                f"{title}, {part} {what}",
                column(costs[case], field),
                column(costs["small"], field),
                unit,
                target,
                "10 million in one thread,",
            )


def programs() -> None:
    ffmpeg = (
        "ffmpeg -nostdin -init_hw_device opencl=o:0.0 -filter_hw_device o "
        "-f lavfi -i testsrc=s=320x240:r=25:d=4 "
        "-vf format=yuv420p,hwupload,avgblur_opencl,hwdownload,format=yuv420p -f null -"
    )
    for title, command in (
        ("CLBlast", ["clblast_test_xaxpy"]),
        ("FFmpeg", ffmpeg.split()),
        ("PyOpenCL", ["/usr/bin/python3", str(HERE / "pyopencl_loop.py")]),
    ):
        measure(command, {})  # fills PoCL's kernel cache
        costs = interleave({"plain": (command, {}), "ours": (command, TRACED)}, 3 * ROUNDS)
        ratio(
            f"{title}, time",
            column(costs["ours"], "cpu"),
            column(costs["plain"], "cpu"),
            "s",
            1.02,
            "the plain run's",
        )


def startup() -> None:
    def once(variables: dict[str, str]) -> float:
        begun = time.perf_counter()
        os.waitpid(os.posix_spawn("/bin/true", ["true"], variables), 0)
        return (time.perf_counter() - begun) * 1e3

    extra = [once(TRACED) - once({}) for _ in range(200 * ROUNDS)]
    judge(
        "start-up, ms added",
        statistics.median(extra),
        0.5,
        "quartiles " + ", ".join(f"{value:.3f}" for value in statistics.quantiles(extra)),
    )


def main() -> None:
    sections: list[Callable[[], None]] = [recording, threads, cliffs, analysis, scale, programs, startup]
    for program in "heaptrack", "/usr/bin/time":
        if not shutil.which(program):
            sys.exit(f"{program} is missing; run `make deps bench`")
    set_child_subreaper = 36
    ctypes.CDLL(None).prctl(set_child_subreaper, 1, 0, 0, 0)
    for section in sections:
        if section.__name__ in sys.argv or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as folder:
                os.chdir(folder)
                section()


if __name__ == "__main__":
    main()
