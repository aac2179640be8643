"""Ranks under Open MPI's real launcher, on this host alone, all writing to one folder."""
import json

import pytest
from harness import GPUTRACE, MIB, REPORT, SHIM, line_of, need, only, top
from ranks import RANKED, build_ranked

CHECKED = (GPUTRACE, "run", "-o", "traces/", "--check", "--format", "json", "-o")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build_ranked(tmp_path_factory.mktemp("ranked"))


def mpirun(work, *command, ranks=4):
    """The first setting keeps a rank with findings from ending the others. The rest keep it to this host."""
    return work.run(need("mpirun.openmpi"), "--mca", "orte_abort_on_non_zero_status", "0", "--mca", "plm",
                    "isolated", "--mca", "oob_tcp_if_include", "lo", "--allow-run-as-root", "--oversubscribe",
                    "--bind-to", "none", "-n", ranks, *command)


def merge(work, *arguments, status):
    return work.json("merge", *arguments, trace=None, status=status)


def names_in(folder):
    return sorted(entry.name for entry in folder.iterdir())


def test_each_rank_checks_itself_and_merge_names_the_leak_and_the_odd_one(work, program):
    mpirun(work, *CHECKED, "reports/", "--", program, "leak=1", "heavy=2")
    assert names_in(work.path / "reports") == [f"rank-{rank}.json" for rank in range(4)]
    document = merge(work, "reports", status=1)
    leak, odd = only(document, "growing"), only(document, "outlier")
    assert (leak["bytes"], top(leak)["line"]) == (20 * MIB, line_of(RANKED, "the leak"))
    assert leak["message"].startswith("on rank 1, 20 MiB")
    assert (odd["rank"], top(odd)["line"]) == (2, line_of(RANKED, "the shard"))
    assert only(work.json("check", trace="traces", status=1), "outlier")["message"] == odd["message"]


def test_a_healthy_job_passes_each_time_in_the_same_folders(work, program):
    for _ in range(2):
        mpirun(work, *CHECKED, "reports/", "--", program)
        document = merge(work, "reports", status=0)
        assert (document["findings"], document["warnings"]) == ([], [])


def test_a_host_checks_all_its_ranks_at_once(work, program):
    mpirun(work, "-x", f"LD_PRELOAD={SHIM}", "-x", "GPUTRACE_OUTPUT=traces/", program, "leak=all")
    mpirun(work, REPORT, "check", "--format", "json", "-o", "%h.json", "traces", ranks=1)
    [report] = work.path.glob("*.json")
    assert only(merge(work, report, status=1), "growing")["bytes"] == 4 * 20 * MIB


@pytest.mark.parametrize("pattern", ["gpu.json", "gpu-%r.json", "gpu-%q{OMPI_COMM_WORLD_RANK}.json"])
def test_ranks_with_one_command_line_keep_their_traces_and_reports(work, program, pattern):
    for _ in range(2):
        mpirun(work, GPUTRACE, "run", "--check", "--format", "json", "-o", pattern, "--", program)
        reports = list(work.path.glob("gpu*.json"))
        ranks = [json.loads(path.read_text())["processes"][0]["rank"] for path in reports]
        assert sorted(ranks) == [0, 1, 2, 3]
        assert merge(work, *reports, status=0)["warnings"] == []


@pytest.mark.parametrize("variables", [("PMIX_NAMESPACE", "PMIX_RANK"), ("SLURM_STEP_ID", "SLURM_PROCID")])
def test_a_rank_that_starts_after_another_has_ended_spares_its_files(work, program, variables):
    for launch in 1, 2:
        for rank in range(3):
            work.run(GPUTRACE, "run", "--check", "--format", "json", "-o", "gpu.json", "--", program,
                     status=0, SLURM_JOB_ID=7, **dict(zip(variables, (launch, rank))))
        assert sorted(process["rank"] for process in work.json("check", status=0)["processes"]) == [0, 1, 2]
        assert merge(work, *work.path.glob("*.json"), status=0)["warnings"] == []


def test_a_killed_rank_is_inconclusive(work, program):
    mpirun(work, *CHECKED, "reports/", "--", program, "killed=3")
    [obstacle] = merge(work, "reports", status=3)["obstacles"]
    assert "rank 3 (pid" in obstacle and "killed by signal 9" in obstacle


def test_a_rank_without_gpu_calls_needs_allow_empty(work, program):
    mpirun(work, *CHECKED, "reports/", "--", program, "idle=0")
    assert "no allocation was seen" in merge(work, "reports", status=3)["obstacles"][0]
    merge(work, "--allow-empty", "reports", status=0)


def test_yesterdays_report_does_not_stand_in_for_a_missing_one(work, program):
    mpirun(work, *CHECKED, "reports/", "--", program)
    old = (work.path / "reports/rank-2.json").read_bytes()
    mpirun(work, *CHECKED, "reports/", "--", program)
    (work.path / "reports/rank-2.json").write_bytes(old)
    assert "no report covers rank 2 of 4 in launch" in merge(work, "reports", status=3)["obstacles"][0]
