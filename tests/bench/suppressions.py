"""What 1,000 suppression rules add to a check of 1,000 leaking sites."""
import resource
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import Workspace  # noqa: E402
from synthetic import Trace  # noqa: E402

SITES, DEPTH, ROUNDS, TARGET = 1000, 12, 15, 1.5
RULES = {
    "whole names": "leak:^project::site_{}$",
    "stars": "leak:project*::site_{}$",
    "that match nothing": "leak:vendor_{}_*init",
}


def cpu_seconds(work: Workspace, *options: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    # JSON lists suppressed findings too, so both sides print as much.
    result = work.report("check", "--format", "json", "-o", "/dev/null", *options)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert result.returncode in (0, 1), result.stderr
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> int:
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        work, trace = Workspace(Path(folder)), Trace()
        callers = [f"project::caller_{level}:{level + 1}" for level in range(DEPTH - 1)]
        for site in range(SITES):
            trace.allocate(1024, (f"project::site_{site}:1", *callers))
        trace.write(work.path / "trace.bin")
        for label, rule in RULES.items():
            (work.path / "rules").write_text("\n".join(rule.format(site) for site in range(SITES)))
            ratio = statistics.median(cpu_seconds(work, "--suppressions", "rules") / cpu_seconds(work)
                                      for _ in range(ROUNDS))
            missed |= ratio > TARGET
            print(f"suppressions: {SITES:,} rules ({label}) on {SITES:,} sites take {ratio:.2f} times the "
                  f"CPU time of none (target {TARGET}){' MISS' if ratio > TARGET else ''}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
