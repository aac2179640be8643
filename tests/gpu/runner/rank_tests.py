"""Four ranks under torchrun, each of which checks itself, and what `merge` makes of their reports."""

import json
import sys

from framework_tests import SETTINGS
from trial import GPUTRACE, MIB, REPORT, add_test, planted_lines, user_line

RANKS, ODD_RANK = 4, 2
# Every rank has a shard and one scratch tensor at a time.
USUAL_BYTES, EXTRA_BYTES = (32 + 2) * MIB, 64 * MIB


def outlier(trial):
    command = trial.script("with_ranks", "torch")
    trial.traces += [trial.folder / f"trace-{rank}.bin" for rank in range(RANKS)]
    # The port is any free one, and the address is given because the host's own name may not resolve.
    trial.run(sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={RANKS}",
              "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", "--no-python",
              GPUTRACE, "run", "-o", "trace-%q{RANK}.bin", "--check", "--format", "json", "-o", "reports/",
              "--", *command, ODD_RANK, **SETTINGS["torch"])
    trial.run(REPORT, "merge", "reports", statuses=(0, 1, 3))
    merged = json.loads(trial.run(REPORT, "merge", "--format", "json", "reports", statuses=(0, 1, 3),
                                  is_logged=False).stdout)
    trial.expect_equal("verdict and warnings", (merged["verdict"], merged["warnings"]), ("clean", []))
    trial.expect_equal("ranks", sorted((process["rank"], process["world_size"])
                                       for process in merged["processes"]),
                       [(rank, RANKS) for rank in range(RANKS)])
    outliers = [finding for finding in merged["findings"] if finding["kind"] == "outlier"]
    trial.expect_equal("the outlier's rank, its peak and the median",
                       [(found["rank"], found["peak_bytes"], found["median_bytes"]) for found in outliers],
                       [(ODD_RANK, USUAL_BYTES + EXTRA_BYTES, USUAL_BYTES)])
    trial.expect_equal("blamed lines", set(map(user_line, outliers)),
                       planted_lines("scripts/with_ranks.py", "outlier"))


def add_tests():
    add_test("ranks-outlier", outlier, slow=True)
