"""What the shim adds to a Vulkan allocation and to a bind, against what it adds to a CUDA allocation."""
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import BUILD, Workspace  # noqa: E402

CALLS, ROUNDS, TARGET = 1 << 20, 7, 1.0
TITLES = {"allocate": "an allocation", "bind": "a bind"}
# A call that is not followed never enters the shim, so only noise can differ.
UNFOLLOWED_NANOSECONDS = 0.5


def added(work: Workspace, sort: str) -> float:
    """Returns the nanoseconds that the shim adds to one call."""
    command = BUILD / "bench/vulkan_calls", sort, CALLS
    plain = work.run(*command, status=0, LD_LIBRARY_PATH=None)
    traced = work.trace(*command, LD_LIBRARY_PATH=None, GPUTRACE_OUTPUT=sort)
    return float(traced.stdout) - float(plain.stdout)


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        work = Workspace(Path(folder))
        rounds = [{sort: added(work, sort) for sort in ("cuda", *TITLES, "dispatch")} for _ in range(ROUNDS)]
        assert work.json("summary", trace="allocate")["totals"]["allocations"] == CALLS + 1
        assert work.json("summary", trace="bind")["pools"][0]["allocations"] == CALLS
    costs = {sort: statistics.median(each[sort] for each in rounds) for sort in rounds[0]}
    missed = costs["dispatch"] > UNFOLLOWED_NANOSECONDS
    print(f"vulkan: a call that is not followed gains {costs['dispatch']:.2f} ns "
          f"(target {UNFOLLOWED_NANOSECONDS}){' MISS' if missed else ''}")
    for sort, title in TITLES.items():
        ratio = statistics.median(each[sort] / each["cuda"] for each in rounds)
        print(f"vulkan: {title} gains {costs[sort]:.0f} ns, {ratio:.2f} times the {costs['cuda']:.0f} ns of "
              f"a CUDA allocation (target {TARGET}){' MISS' if ratio > TARGET else ''}")
        missed |= ratio > TARGET
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
