"""Which rank a process is, and which rank is the odd one out."""
import pytest
from harness import GIB, KIB, MIB, kinds, only, top
from ranks import build_ranked, check_rank, new_rank, train
from synthetic import DIED, EXITED

SRUN = {"SLURM_PROCID": 1, "SLURM_NTASKS": 16, "SLURM_STEP_NUM_TASKS": 2, "SLURM_JOB_ID": 77,
        "SLURM_STEP_ID": 3, "ENVIRONMENT": "BATCH"}
LAUNCHERS = {
    "torchrun": ({"RANK": 5, "WORLD_SIZE": 8, "TORCHELASTIC_RUN_ID": "abc"}, (5, 8, "abc")),
    "Open MPI": ({"OMPI_COMM_WORLD_RANK": 5, "OMPI_COMM_WORLD_SIZE": 8, "PMIX_RANK": 5,
                  "PMIX_NAMESPACE": "n"}, (5, 8, "n")),
    "MPICH": ({"PMI_RANK": 5, "PMI_SIZE": 8}, (5, 8, None)),
    "MVAPICH": ({"MV2_COMM_WORLD_RANK": 5, "MV2_COMM_WORLD_SIZE": 8}, (5, 8, None)),
    "Flux": ({"FLUX_TASK_RANK": 5, "FLUX_JOB_SIZE": 8, "FLUX_JOB_ID": "f"}, (5, 8, "f")),
    "PMIx alone": ({"PMIX_RANK": 5, "PMIX_NAMESPACE": "n"}, (5, None, "n")),
    "srun": (SRUN, (1, 2, "77.3")),
    "srun with PMIx": ({**SRUN, "PMIX_RANK": 1}, (1, 2, "77.3")),
    "torchrun under srun": ({**SRUN, "RANK": 13, "WORLD_SIZE": 16, "TORCHELASTIC_RUN_ID": "none"},
                            (13, 16, "77")),
    "MPICH under Slurm": ({**SRUN, "PMI_RANK": 9, "PMI_SIZE": 16}, (9, 16, "77")),
    "a batch script": ({"SLURM_PROCID": 0, "SLURM_NTASKS": 16, "SLURM_JOB_ID": 77, "ENVIRONMENT": "BATCH"},
                       (None, None, None)),
    "a world of one": ({"OMPI_COMM_WORLD_RANK": 0, "OMPI_COMM_WORLD_SIZE": 1, "PMIX_RANK": 0},
                       (None, None, None)),
    "no number": ({"RANK": "captain", "WORLD_SIZE": 8}, (None, None, None)),
    "not distributed": ({"RANK": -1, "WORLD_SIZE": 1}, (None, None, None)),
}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build_ranked(tmp_path_factory.mktemp("ranked"))


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_the_rank_is_recorded(work, program, launcher):
    variables, expected = LAUNCHERS[launcher]
    work.trace(program, **variables)
    [process] = work.json("check")["processes"]
    assert (process["rank"], process["world_size"], process["launch"]) == expected


def test_reports_name_ranks_beside_pids(work):
    for rank in range(2):
        trace = train(new_rank(rank, 2), leak=MIB * rank)
        if rank:
            trace.fail(9 * GIB)
        trace.write(work.path / f"{rank}.bin", end=DIED if rank else EXITED)
    text = work.report("check", trace=".", status=1).stdout
    for words in ("app  (rank 0, pid 1000 on node0,", 'thread "main" of rank 1 (pid 1001)',
                  "(rank 1, pid 1001) ran out of memory", "rank 1 (pid 1001) was killed"):
        assert words in text
    assert [process["rank"] for process in work.json("summary", trace=".")["processes"]] == [0, 1]
    assert "app (rank 1)" in work.report("export", "--format", "perfetto", trace=".", status=0).stdout


def judge(work, way, traces, *options):
    """`check` over all the traces and `merge` over their reports must agree."""
    names = [check_rank(work, trace, name=f"process{number}") for number, trace in enumerate(traces)]
    if way == "check":
        names = [name.replace(".json", ".bin") for name in names]
    return work.json(way, *options, *names, trace=None)


def ranks_with_shards(mebibytes):
    return [train(new_rank(rank, len(mebibytes)), shard=size * MIB) for rank, size in enumerate(mebibytes)]


both_ways = pytest.mark.parametrize("way", ["check", "merge"])


@both_ways
def test_the_odd_rank_is_a_note_at_the_line_that_differs(work, way):
    # 210 MiB against 100 MiB. The weights are no part of the excess, though most ranks have nothing larger.
    document = judge(work, way, ranks_with_shards([10, 10, 120, 10, 10]))
    finding = only(document, "outlier")
    assert finding["message"] == "rank 2 holds 2.1 times the median, from this line"
    assert (top(finding)["function"], top(finding)["line"]) == ("shard", 6)
    assert (finding["rank"], finding["peak_bytes"], finding["median_bytes"]) == (2, 210 * MIB, 100 * MIB)
    assert document["verdict"] == "clean"


@both_ways
def test_the_line_need_not_be_the_ranks_largest(work, way):
    assert top(only(judge(work, way, ranks_with_shards([1, 1, 60])), "outlier"))["function"] == "shard"


@both_ways
def test_it_can_be_made_to_fail_and_be_suppressed(work, way):
    traces = ranks_with_shards([10, 10, 120])
    assert judge(work, way, traces, "--fail-on", "+outlier")["verdict"] == "findings"
    (work.path / "rules").write_text("oversub:^shard$")
    assert judge(work, way, traces, "--fail-on", "+outlier", "--suppressions", "rules")["verdict"] == "clean"


@both_ways
def test_odd_ranks_with_one_line_are_one_note(work, way):
    finding = only(judge(work, way, ranks_with_shards([120, 10, 10, 10, 210, 10, 10, 10])), "outlier")
    assert finding["message"] == "ranks 0, 4 hold up to 3.0 times the median, from this line"


@both_ways
@pytest.mark.parametrize("shards", [[10, 10, 10, 10], [10, 14, 9, 50], [10, 500], [900, 600, 300, 1],
                                    [10] * 5 + [300] * 3],
                         ids=["even", "a little more", "only two", "a pipeline", "two roles"])
def test_ranks_that_differ_by_design_have_no_odd_one(work, way, shards):
    assert "outlier" not in kinds(judge(work, way, ranks_with_shards(shards)))


@both_ways
def test_a_few_kibibytes_are_no_excess(work, way):
    traces = [new_rank(rank, 3) for rank in range(3)]
    for trace, size in zip(traces, (KIB, KIB, 500 * KIB)):
        trace.free(trace.allocate(size))
    assert "outlier" not in kinds(judge(work, way, traces))


@both_ways
def test_helper_processes_and_other_programs_are_no_peers(work, way):
    helpers = [new_rank(rank, 4, pid=2000 + 10 * rank + number) for rank in range(3) for number in range(2)]
    for helper in helpers:
        helper.free(helper.allocate(MIB))
    ranks = [train(new_rank(rank, 4)) for rank in range(3)]
    server = train(new_rank(3, 4, argv=("server",)), shard=GIB)
    assert "outlier" not in kinds(judge(work, way, [*helpers, *ranks, server]))


@both_ways
def test_what_a_pool_keeps_idle_is_not_held(work, way):
    traces = [new_rank(rank, 4) for rank in range(4)]
    for trace, slab, used in zip(traces, (4 * GIB, GIB, GIB, GIB), (100, 100, 100, 300)):
        address = trace.allocate(slab, "reserve:3 main:9", handle=1 << 40)
        trace.pool_free("arena", trace.pool_allocate("arena", address, used * MIB, "tensor:4 main:10"))
        trace.free(address)
    finding = only(judge(work, way, traces), "outlier")
    assert (finding["rank"], finding["peak_bytes"], top(finding)["function"]) == (3, 300 * MIB, "tensor")


def test_the_odd_rank_is_told_by_a_line_that_holds_little_by_each_of_many_stacks(work):
    (work.path / "traces").mkdir()
    for rank in range(4):
        trace = new_rank(rank, 4)
        for path in range(600):
            trace.allocate(2 * MIB, f"model:3 walk:5 walk:6 main:{path + 1}")
        for path in range(2000 if rank == 2 else 0):
            trace.allocate(MIB, f"gather:4 walk:5 walk:6 main:{path + 1}")
        trace.write(work.path / f"traces/{rank}.bin")
    assert top(only(work.json("oversub", trace="traces"), "outlier"))["function"] == "gather"
