"""Traces and reports of made-up ranks, and what it costs to merge many."""
import json
import os
import subprocess
from pathlib import Path

from harness import MIB, REPORT, ROOT, Workspace
from synthetic import EXITED, Trace

SETTING = 13
LEAK = "lose:7 step:20 main:30"
RANKED = "tests/e2e/clients/ranked.c"


def build_ranked(folder):
    return Workspace(folder).compile("ranked", (ROOT / RANKED).read_text())


def new_rank(rank, size, settings=None, **options):
    trace = Trace(**{"pid": 1000 + rank, "host": f"node{rank // 8}", "uuids": (rank % 8 + 1,), **options})
    for name, value in ({"RANK": rank, "WORLD_SIZE": size} if settings is None else settings).items():
        trace.record(SETTING, 0, name, str(value))
    return trace


def train(trace, shard=10 * MIB, leak=0, weights=80 * MIB):
    """Its peak is the weights, the shard, 10 MiB for one step, and what it has lost by then."""
    held = [trace.allocate(weights, "load:5 main:25"), trace.allocate(shard, "shard:6 main:26")]
    for _ in range(20):
        trace.free(trace.allocate(10 * MIB, "step:19 main:30"))
        if leak:
            trace.allocate(leak, LEAK)
    for handle in held:
        trace.free(handle)
    return trace


def check_rank(work, trace, *options, name=None, end=EXITED):
    """Checks the trace as its host would, and returns the name of the report."""
    name = name or f"rank{trace.pid - 1000}"
    trace.write(work.path / f"{name}.bin", end=end)
    result = work.report("check", "--format", "json", "-o", f"{name}.json", *options, trace=f"{name}.bin")
    assert result.returncode != 2, result.stderr
    return f"{name}.json"


def write_many_reports(work: Workspace, count: int) -> Path:
    """Every rank loses 20 MiB at one line and 1 KiB at a line of its own, and rank 37 has a large shard. Two
    real reports are copied with other ranks, since a thousand checks would take long."""
    folder = work.path / f"reports-{count}"
    folder.mkdir()
    templates = []
    for shard in 10 * MIB, 320 * MIB:
        trace = train(new_rank(0, count), shard=shard, leak=MIB)
        trace.allocate(1024, "own_line_of_RANK:1 main:40")
        templates.append((work.path / check_rank(work, trace)).read_text())
    for rank in range(count):
        text = templates[rank == 37].replace("own_line_of_RANK", f"own_line_of_{rank}")
        text = text.replace('"rank":\t0', f'"rank":\t{rank}').replace('"node0"', f'"node{rank // 8}"')
        assert json.loads(text)["processes"][0]["rank"] == rank
        (folder / f"{rank}.json").write_text(text)
    return folder


def cpu_seconds_of_merge(folder: Path) -> float:
    process = subprocess.Popen([REPORT, "merge", "--format", "json", "-o", os.devnull, folder])
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 1
    return usage.ru_utime + usage.ru_stime


def peak_bytes_of_merge(work: Workspace, folder: Path) -> int:
    """GNU time is the parent, because a child's figure starts from the memory of the process that forked."""
    work.run("/usr/bin/time", "-f", "%M", "-o", "peak", REPORT, "merge", "--format", "json", "-o", os.devnull,
             folder, status=1)
    return int((work.path / "peak").read_text().split()[-1]) * 1024
