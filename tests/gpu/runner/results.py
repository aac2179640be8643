"""The files that a run leaves: at most eight, of at most 16 MiB each."""

import tarfile
from collections import Counter

from trial import MIB

MOST_FILE_BYTES = 16 * MIB
# With the summary, the logs and the probe, these stay within eight files and 64 MiB.
MOST_ARCHIVES = 3
# A member takes a header, and is padded to a whole block, as is the archive.
MEMBER_OVERHEAD_BYTES = 16 << 10


def line_for(trial):
    lines = [f"{trial.outcome:<8}{trial.test.name} ({trial.seconds:.0f} s)"]
    if trial.reason:
        lines[0] += f": {trial.reason}"
    lines += [f"        {fault[:300]}" for fault in trial.faults]
    return "\n".join(lines)


def is_success(trials):
    outcomes = {trial.outcome for trial in trials}
    return "ok" in outcomes and not outcomes & {"FAILED", "NOT RUN"}


def summary(machine, trials, seconds):
    counts = Counter(trial.outcome for trial in trials)
    verdict = "PASSED" if is_success(trials) else "FAILED"
    where = "SIMULATED, not on a GPU" if machine.is_simulated else f"On {machine.device_name}"
    lines = [f"{where}: {verdict}: {counts['ok']} ok, {counts['FAILED']} failed, "
             f"{counts['skipped']} skipped, {counts['NOT RUN']} not run, in {seconds:.0f} s",
             *machine.describe(), ""]
    lines += [f"{trial.test.name}: {figure}" for trial in trials for figure in trial.figures] + [""]
    lines += [line_for(trial) for trial in failed_first(trials)]
    return "\n".join(lines) + "\n"


def failed_first(trials):
    return sorted(trials, key=lambda trial: (trial.outcome != "FAILED", trial.test.name))


def write_traces(folder, trials):
    """Archives the packed traces, those of failed tests first. Returns the names of those that do not fit."""
    archives, left_out = [[] for _ in range(MOST_ARCHIVES)], []
    room = [MOST_FILE_BYTES] * MOST_ARCHIVES
    for trial in failed_first(trials):
        for path in sorted(trial.folder.glob("*.packed")):
            name, size = f"{trial.test.name}/{path.name}", path.stat().st_size + MEMBER_OVERHEAD_BYTES
            index = next((index for index, free in enumerate(room) if size <= free), None)
            if index is None:
                left_out.append(name)
                continue
            room[index] -= size
            archives[index].append((path, name))
    for number, members in enumerate(filter(None, archives), 1):
        with tarfile.open(folder / f"traces-{number}.tar", "w") as archive:
            for path, name in members:
                archive.add(path, name)
    return left_out


def clear(folder):
    """Takes away an earlier run's results, so that none is mistaken for this run's."""
    for name in ["summary.txt", "logs.txt", "probe.txt",
                 *(f"traces-{number + 1}.tar" for number in range(MOST_ARCHIVES))]:
        (folder / name).unlink(missing_ok=True)


def write(folder, machine, trials, seconds):
    """Writes every file, and returns the summary."""
    clear(folder)
    text = summary(machine, trials, seconds)
    text += "".join(f"The trace {name} was too large to keep.\n" for name in write_traces(folder, trials))
    (folder / "summary.txt").write_text(text)
    logs = "".join(f"======== {line_for(trial)}\n" + "\n".join(trial.log) + "\n\n"
                   for trial in failed_first(trials))
    (folder / "logs.txt").write_bytes(logs.encode(errors="replace")[:MOST_FILE_BYTES])
    answers = "".join(trial.answers for trial in sorted(trials, key=lambda trial: trial.test.name))
    if answers:
        (folder / "probe.txt").write_text(answers)
    return text
